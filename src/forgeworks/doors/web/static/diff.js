// The Diff tab: the changed files, and the patch of the chosen one.

import { fill, oneAtATime } from "./parts.js";
import { read } from "./server.js";

const [panel, changes, patch] = ["diff", "changes", "patch"].map((id) => document.getElementById(id));
let chosenId = "";

const load = (element, address) =>
  read(address).then(
    (html) => fill(element, html),
    (problem) => (element.textContent = problem.message),
  );

const showPatch = oneAtATime(async () => {
  const file = document.getElementById(chosenId) ?? changes.querySelector("button");
  changes.querySelector("[aria-current]")?.removeAttribute("aria-current");
  if (!file) return fill(patch, "");
  file.ariaCurrent = "true";
  chosenId = file.id;
  await load(patch, file.dataset.source);
});

export const refreshDiff = oneAtATime(async () => {
  if (panel.hidden) return;
  await load(changes, changes.dataset.source);
  await showPatch();
});

changes.addEventListener("click", ({ target }) => {
  const file = target.closest("button");
  if (!file) return;
  chosenId = file.id;
  patch.scrollTo(0, 0);
  showPatch();
});
panel.addEventListener("opened", refreshDiff);
