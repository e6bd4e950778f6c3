// Commenting on a line of a diff: click its number, or reach it with the arrow keys.

const LONGEST_QUOTE = 500;
const box = document.getElementById("comment");
const numbersIn = (patch) => [...patch.querySelectorAll("[data-side]")].filter((number) => number.checkVisibility());

function begin({ target: number }) {
  if (!number.matches("[data-side]")) return;
  const about = JSON.parse(number.closest(".patch").dataset.about);
  const line = Number(number.textContent);
  box.querySelector("form").dataset.sends = JSON.stringify({ ...about, line, side: number.dataset.side, code: codeBeside(number) });
  document.getElementById("commented-line").textContent = `${about.path}:${line}`;
  box.querySelector(".error").textContent = "";
  box.showPopover({ source: number });
}

/** As it is in the file. The agent may change that before the comment is written. */
function codeBeside(number) {
  const code = number.parentElement.querySelector("code").cloneNode(true);
  for (const spelt of code.querySelectorAll(".control")) spelt.replaceWith(String.fromCodePoint(spelt.textContent.replace("U+", "0x")));
  return [...code.textContent.replace(/\r$/, "")].slice(0, LONGEST_QUOTE).join("");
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
