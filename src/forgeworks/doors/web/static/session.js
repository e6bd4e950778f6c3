// The session page.

import { addEvent, addText, followTheEnd } from "./conversation.js";
import { refreshDiff } from "./diff.js";
import { announce, refresh } from "./parts.js";
import { read } from "./server.js";
import { follow } from "./stream.js";

const MAY_CHANGE_FILES = ["workspace_ready", "tool_finished", "command_finished", "turn_finished", "checkpoint_restored", "base_merged"];
const [heading, connection, conversation, obstacle] = ["heading", "gone", "conversation", "obstacle"].map((id) =>
  document.getElementById(id),
);
const tabs = document.querySelectorAll(".tabs button");
const title = () => heading.querySelector("h1").textContent;
const agent = () => heading.querySelector("h1").dataset.agent;
const refreshHeading = () => refresh(heading);

function onFrame({ text, kind, html }) {
  if (!kind) return addText(text);
  addEvent(kind, html);
  refreshHeading();
  announce("sessions");
  if (MAY_CHANGE_FILES.includes(kind)) refreshDiff();
}

function onOpen() {
  connection.textContent = "";
  refreshHeading();
}

/** A stream does not say why it ended, so a plain request asks. */
async function onLost() {
  const problem = await read(heading.dataset.source).then(() => null, (problem) => problem);
  const gone = problem?.status === 404;
  connection.textContent = gone ? problem.message : "";
  return !gone;
}

function toggle(clicked) {
  for (const tab of tabs) {
    const panel = document.getElementById(tab.getAttribute("aria-controls"));
    panel.hidden = tab !== clicked || !panel.hidden;
    tab.ariaExpanded = String(!panel.hidden);
    if (!panel.hidden) panel.dispatchEvent(new Event("opened"));
  }
}

function offerTitle() {
  const field = document.querySelector("#rename input");
  field.value = title();
  field.select();
}

function offerAgent() {
  const form = document.querySelector("#switch form");
  form.reset();
  form.elements.agent.value = agent();
}

function onHeading() {
  document.title = `${title()} · ForgeWorks`;
  if (obstacle) obstacle.hidden = obstacle.dataset.agent !== agent();
}

for (const tab of tabs) tab.addEventListener("click", () => toggle(tab));
document.querySelector("[data-opens=rename]")?.addEventListener("click", offerTitle);
document.querySelector("[data-opens=switch]")?.addEventListener("click", offerAgent);
document.getElementById("send")?.addEventListener("submit", followTheEnd);
heading.addEventListener("filled", onHeading);
follow(conversation.dataset.source, conversation.dataset.after, { onFrame, onOpen, onLost });
