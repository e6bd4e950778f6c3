// What every page does.

import "./forms.js";
import "./preferences.js";
import { open, showTimes } from "./parts.js";

/** `data-opens` names a dialog, and `data-loads` what its part is to show. */
function openOrCloseDialog({ target }) {
  target.closest("[data-closes]")?.closest("dialog").close();
  const opener = target.closest("[data-opens]");
  if (!opener) return;
  const dialog = document.getElementById(opener.dataset.opens);
  for (const error of dialog.querySelectorAll(".error")) error.textContent = "";
  if (opener.dataset.loads) open(dialog.querySelector(".part"), opener.dataset.loads);
  opener.closest(".menu")?.hidePopover(); // first, so that the focus has the menu's button to come back to
  dialog.showModal();
}

addEventListener("click", openOrCloseDialog);
showTimes(document);
