// Commenting on a line of a diff: click its number, or reach it with the arrow keys.

const box = document.getElementById("comment");
const numbersIn = (patch) => [...patch.querySelectorAll("[data-side]")].filter((number) => number.checkVisibility());

function begin({ target: number }) {
  if (!number.matches("[data-side]")) return;
  const about = JSON.parse(number.closest(".patch").dataset.about);
  const line = Number(number.textContent);
  box.querySelector("form").dataset.sends = JSON.stringify({ ...about, line, side: number.dataset.side });
  document.getElementById("commented-line").textContent = `${about.path}:${line}`;
  box.querySelector(".error").textContent = "";
  box.showPopover({ source: number });
}

function walk(event) {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!step || !event.target.matches("[data-side]")) return;
  event.preventDefault();
  const numbers = numbersIn(event.target.closest(".patch"));
  numbers[numbers.indexOf(event.target) + step]?.focus();
}

/** One stop for Tab in each diff, however long it is. */
function offerFirstLine({ target }) {
  target.querySelector(":scope > .patch .line:not(.same) > [data-side]")?.setAttribute("tabindex", 0);
}

addEventListener("click", begin);
addEventListener("keydown", walk);
addEventListener("filled", offerFirstLine);
