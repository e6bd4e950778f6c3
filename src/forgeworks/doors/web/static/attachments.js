// Files for the next message. Each is uploaded as it is picked, pasted or dropped, and so outlives a reload with the draft.

import { upload } from "./server.js";

const MOST = 10;
const [form, list, picker, chip] = ["send", "attached", "file-picker", "attachment-chip"].map((id) => document.getElementById(id));
const storageKey = () => `attached/${form.elements.text.dataset.draft}`;
const uploads = new Map(); // by the chip that shows each

function addChip(name) {
  const item = chip.content.firstElementChild.cloneNode(true);
  item.querySelector("span").textContent = name;
  item.querySelector("button").addEventListener("click", () => {
    drop(item);
    form.elements.text.focus();
  });
  list.append(item);
  return item;
}

function drop(item) {
  item.remove();
  uploads.delete(item);
  save();
}

function save() {
  const attachments = [...uploads.values()];
  form.dataset.sends = JSON.stringify({ attachments });
  form.elements.text.required = !attachments.length;
  if (attachments.length) localStorage.setItem(storageKey(), JSON.stringify(attachments));
  else localStorage.removeItem(storageKey());
}

async function attach(file) {
  const error = form.querySelector(".error");
  error.textContent = list.children.length < MOST ? "" : form.dataset.tooMany;
  if (error.textContent) return;
  const item = addChip(file.name);
  item.ariaBusy = "true";
  try {
    const uploaded = await upload(`${form.dataset.uploads}?${new URLSearchParams({ name: file.name })}`, file);
    if (item.isConnected) uploads.set(item, uploaded);
    item.ariaBusy = null;
  } catch (problem) {
    error.textContent = `${file.name}: ${problem.message}`;
    item.remove();
  }
  save();
}

function take(event, files) {
  if (!files.length) return;
  event.preventDefault();
  for (const file of files) attach(file);
}

/** A message must not leave without the file that it speaks of. */
function waitForUploads(event) {
  if (!list.querySelector("[aria-busy]")) return;
  event.preventDefault();
  event.stopPropagation();
  form.querySelector(".error").textContent = form.dataset.stillUploading;
}

function dropSent({ detail }) {
  const sent = new Set(detail.attachments.map(({ digest }) => digest));
  for (const [item, { digest }] of uploads) if (sent.has(digest)) drop(item);
}

if (form) {
  for (const kept of JSON.parse(localStorage.getItem(storageKey()) ?? "[]")) uploads.set(addChip(kept.name), kept);
  save();
  document.getElementById("attach").addEventListener("click", () => picker.click());
  picker.addEventListener("change", (event) => {
    take(event, [...picker.files]);
    picker.value = "";
  });
  // A spreadsheet's cells come as text and as a picture of them; the text is what was meant.
  form.addEventListener("paste", (event) => event.clipboardData.types.includes("text/plain") || take(event, event.clipboardData.files));
  addEventListener("dragover", (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
  addEventListener("drop", (event) => take(event, event.dataTransfer.files));
  form.addEventListener("submit", waitForUploads);
  form.addEventListener("sent", dropSent);
}
