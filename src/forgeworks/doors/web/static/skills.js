// An archive goes to the server as it is, where every other form sends JSON.

import { upload } from "./server.js";

async function sendArchive(event) {
  const form = event.target;
  if (!form.matches("[data-uploads]")) return;
  event.preventDefault();
  event.stopPropagation();
  if (form.ariaBusy) return;
  const { archive, ...fields } = Object.fromEntries([...new FormData(form)].filter(([, value]) => value));
  form.ariaBusy = "true";
  try {
    const pack = await upload(`${form.getAttribute("action")}?${new URLSearchParams({ ...fields, file: archive.name })}`, archive);
    location.assign(`/skills/packs/${encodeURIComponent(pack.name)}`);
  } catch (problem) {
    form.querySelector(".error").textContent = problem.message;
    form.ariaBusy = null;
  }
}

document.addEventListener("submit", sendArchive);
