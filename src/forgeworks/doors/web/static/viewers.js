// A tree of files beside a viewer. A button's `value` goes to the viewer that `data-viewer` names, or to the one it is in.

import { open, refresh } from "./parts.js";

const chosen = new Map();

function choose(button) {
  const viewer = document.getElementById(button.dataset.viewer);
  chosen.set(viewer, button.value);
  markChoice(viewer);
  viewer.scrollTo(0, 0);
  open(viewer, button.value);
}

function markChoice(viewer) {
  const buttons = [...document.querySelectorAll(`[data-viewer=${viewer.id}]`)];
  for (const button of buttons) button.ariaCurrent = button.value === chosen.get(viewer) ? "true" : null;
  if ("opensFirst" in viewer.dataset && !buttons.some(({ ariaCurrent }) => ariaCurrent)) choose(buttons[0]);
}

function onClick({ target }) {
  const button = target.closest("[data-viewer]");
  if (button?.dataset.viewer) choose(button);
  else if (button) unfold(button);
  const view = target.closest("[data-view]")?.dataset.view;
  if (view) localStorage.setItem("diff-view", view);
  if (view) showView();
}

function unfold(button) {
  const part = button.closest("[data-source]");
  part.dataset.source = button.value;
  refresh(part);
}

function showView() {
  const view = (document.body.dataset.diffView = localStorage.getItem("diff-view") ?? "split");
  for (const button of document.querySelectorAll("[data-view]")) button.ariaPressed = String(button.dataset.view === view);
}

function walkTree(event) {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  const tree = event.target.closest(".tree");
  if (!step || !tree) return;
  event.preventDefault();
  const rows = [...tree.querySelectorAll("button, summary")].filter((row) => row.checkVisibility());
  rows[rows.indexOf(event.target) + step]?.focus();
}

addEventListener("click", onClick);
addEventListener("keydown", walkTree);
addEventListener("filled", ({ target }) => {
  if (!target.querySelector(":is(.tree, .tree *) [data-viewer]")) return;
  markChoice(target.closest(".panel").querySelector(".viewer"));
  showView();
});
showView();
