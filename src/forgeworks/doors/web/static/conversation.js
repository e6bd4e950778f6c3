// The conversation on screen. The server renders each event (see events.html); this puts it in its place.

import { morph } from "./morph.js";
import { parse } from "./parts.js";
import { read } from "./server.js";

const NEAR_THE_END_PIXELS = 40;
const [scroller, thread, streaming, queue, toTheEnd, copyButton] = [
  "conversation", "thread", "streaming", "queue", "to-the-end", "copy-button",
].map((id) => document.getElementById(id));
let following = true;
let lastTop = 0;
let settledDraft = "";

export function showDraft({ begins, settled, unsettled }) {
  settledDraft = (begins ? "" : settledDraft) + settled;
  morph(streaming, parse(settledDraft + unsettled));
}

export function addEvent(kind, html) {
  if (kind === "agent_message") streaming.replaceChildren();
  thread.append(unseen(html));
  settle();
}

export function followTheEnd() {
  following = true;
  keepAtTheEnd();
}

function unseen(html) {
  const fragment = parse(html);
  for (const element of [...fragment.children]) if (document.getElementById(element.id)) element.remove();
  return fragment;
}

/** A template whose subject is further back than what is loaded waits for it. */
function settle() {
  for (const template of thread.querySelectorAll(":scope > template")) {
    const { fills, starts } = template.dataset;
    const subject = document.getElementById(fills ?? starts);
    if (!subject) continue;
    if (fills) {
      subject.replaceChildren(template.content);
      template.remove();
    } else {
      subject.classList.remove("pending");
      template.replaceWith(subject);
    }
  }
  queue.append(...thread.querySelectorAll(":scope > .pending"));
  for (const code of thread.querySelectorAll(".prose pre > code:only-child")) code.after(copyButton.content.cloneNode(true));
}

async function showEarlier(button) {
  if (button.ariaBusy) return;
  button.ariaBusy = "true";
  try {
    const html = await read(button.dataset.earlier);
    const fromTheEnd = scroller.scrollHeight - scroller.scrollTop;
    button.replaceWith(unseen(html));
    settle();
    scroller.scrollTop = scroller.scrollHeight - fromTheEnd;
    scroller.focus();
  } catch (problem) {
    button.textContent = problem.message;
    button.ariaBusy = null;
  }
}

/** The clipboard is closed to a page served without TLS; the code is then left selected. */
function copy(code) {
  getSelection().selectAllChildren(code);
  navigator.clipboard?.writeText(code.textContent);
}

function keepAtTheEnd() {
  if (following) scroller.scrollTop = scroller.scrollHeight;
  lastTop = scroller.scrollTop;
}

/** Only going up means that the reader has left the end: it also recedes when text arrives. */
function noteScroll() {
  const atTheEnd = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < NEAR_THE_END_PIXELS;
  following = atTheEnd || (following && scroller.scrollTop >= lastTop);
  lastTop = scroller.scrollTop;
  toTheEnd.hidden = following;
}

/** A step that is opened stays under the pointer, even if that pushes the end out of view. */
function holdStill() {
  following = false;
  requestAnimationFrame(noteScroll);
}

thread.addEventListener("click", ({ target }) => {
  if (target.matches(".earlier")) showEarlier(target);
  else if (target.closest("pre > button")) copy(target.closest("pre").firstElementChild);
  else if (target.closest("summary")) holdStill();
});
thread.addEventListener("filled", holdStill);
toTheEnd.addEventListener("click", followTheEnd);
scroller.addEventListener("scroll", noteScroll);
const sizes = new ResizeObserver(keepAtTheEnd);
sizes.observe(scroller);
sizes.observe(scroller.firstElementChild);
settle();
keepAtTheEnd();
