// The Terminal tab: the arrow keys bring back earlier commands.

const [screen, form] = ["screen", "command"].map((id) => document.getElementById(id));
let back = 0;
let typed = "";

function recall(event) {
  const step = { ArrowUp: 1, ArrowDown: -1 }[event.key];
  if (!step) return;
  event.preventDefault();
  if (!back) typed = event.target.value;
  const earlier = [...screen.querySelectorAll(".run > header code")].map(({ textContent }) => textContent);
  const choices = [typed, ...new Set(earlier.reverse())];
  back = Math.max(0, Math.min(back + step, choices.length - 1));
  event.target.value = choices[back];
}

form?.elements.command.addEventListener("keydown", recall);
form?.addEventListener("sent", () => {
  back = 0;
  screen.scrollTop = 0; // it is laid out from the bottom
});
