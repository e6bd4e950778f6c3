// The session page.

import "./attachments.js";
import "./comments.js";
import "./tabs.js";
import "./terminal.js";
import "./viewers.js";
import { addEvent, followTheEnd, showDraft } from "./conversation.js";
import { announce, refreshWithin } from "./parts.js";
import { read } from "./server.js";
import { follow } from "./stream.js";

const MAY_CHANGE_FILES = ["workspace_ready", "tool_finished", "command_finished", "turn_finished", "checkpoint_restored", "base_merged"];
const [heading, gone, conversation, send] = ["heading", "gone", "conversation", "send"].map((id) => document.getElementById(id));
const h1 = heading.querySelector("h1");
const { role } = h1.dataset;

function onFrame({ draft, kind, html }) {
  if (draft) return showDraft(draft);
  addEvent(kind, html);
  announce(kind);
  if (kind !== "command_output") announce("event");
  if (MAY_CHANGE_FILES.includes(kind)) announce("files");
}

/** A stream does not say why it ended, so a plain request asks. */
async function onLost() {
  const problem = await read(heading.dataset.source).then(() => null, (problem) => problem);
  gone.textContent = problem?.status === 404 ? problem.message : "";
}

function offerTitle() {
  const field = document.querySelector("#rename input");
  field.value = h1.textContent;
  field.select();
}

function showHeading() {
  document.title = `${h1.textContent} · ForgeWorks`;
  for (const echo of document.querySelectorAll("[data-shows]")) echo.textContent = h1.dataset[echo.dataset.shows];
  if (h1.dataset.role !== role) location.reload(); // the role decides which controls the whole page has
}

document.querySelector("[data-opens=rename]")?.addEventListener("click", offerTitle);
send?.addEventListener("submit", followTheEnd);
document.getElementById("publish")?.addEventListener("sent", followTheEnd);
addEventListener("sent", () => refreshWithin(document.getElementById("inspector")));
heading.addEventListener("filled", showHeading);
showHeading();
follow(conversation.dataset.stream, conversation.dataset.after, { onOpen: () => gone.replaceChildren(), onFrame, onLost });
