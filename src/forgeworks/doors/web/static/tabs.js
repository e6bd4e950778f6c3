// The tabs below the conversation, and the inspector beside it. A second click closes either.

import { announce, refreshWithin } from "./parts.js";

const tabs = [...document.querySelectorAll("#tab-strip button")];
const enlarge = document.getElementById("enlarge");
const panelOf = (button) => document.getElementById(button.getAttribute("aria-controls"));

function show(button, wanted) {
  const panel = panelOf(button);
  panel.hidden = !wanted;
  button.ariaExpanded = String(wanted);
  if (wanted) refreshWithin(panel);
}

function choose(chosen) {
  for (const tab of tabs) show(tab, tab === chosen && panelOf(tab).hidden);
  if (panelOf(chosen).hidden) enlarge.ariaPressed = "false";
  else if (matchMedia("(hover: hover)").matches) panelOf(chosen).querySelector("#command input")?.focus();
}

/** Alt and a digit picks a tab; Escape closes whatever holds the keyboard. */
function onKey(event) {
  const tab = event.altKey && !event.ctrlKey && event.key === event.code.at(-1) && tabs[event.key - 1];
  if (tab) {
    event.preventDefault();
    tab.focus();
    choose(tab);
  } else if (event.key === "Escape" && !document.querySelector(":popover-open, :modal")) {
    const open = [...document.querySelectorAll("[aria-controls][aria-expanded=true]")];
    const holder = open.find((button) => button === event.target || panelOf(button).contains(event.target));
    holder?.click();
    holder?.focus();
  }
}

for (const tab of tabs) tab.addEventListener("click", () => choose(tab));
document.querySelector("[aria-controls=inspector]").addEventListener("click", ({ currentTarget: button }) => {
  show(button, panelOf(button).hidden);
});
enlarge.addEventListener("click", () => (enlarge.ariaPressed = String(enlarge.ariaPressed !== "true")));
// A request for review shows in the conversation, which an enlarged tab hides.
document.getElementById("publish")?.addEventListener("sent", () => (enlarge.ariaPressed = "false"));
addEventListener("click", ({ target }) => target.closest("[data-announces]") && announce(target.closest("button").dataset.announces));
addEventListener("keydown", onKey);
