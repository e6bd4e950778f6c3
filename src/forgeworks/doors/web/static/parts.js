// A part is an element that the server fills from `data-source`: when it comes into view, and again on each topic in `data-on`.

import { morph } from "./morph.js";
import { read } from "./server.js";

const REST_MILLISECONDS = 100;
const shown = new WeakMap();
const loaders = new WeakMap();

export function parse(html) {
  const template = document.createElement("template");
  template.innerHTML = html;
  showTimes(template.content);
  return template.content;
}

export function showTimes(root) {
  for (const time of root.querySelectorAll("time")) {
    const moment = new Date(time.dateTime);
    const text = moment.toLocaleString(document.documentElement.lang, styleOf(moment, time.dateTime));
    if (time.textContent !== text) time.textContent = text;
  }
}

function styleOf(moment, written) {
  if (!written.includes("T")) return { month: "short", day: "numeric", timeZone: "UTC" };
  return moment.toDateString() === new Date().toDateString() ? { timeStyle: "short" } : { dateStyle: "medium", timeStyle: "short" };
}

export function fill(element, html) {
  if (shown.get(element) === html) return;
  shown.set(element, html);
  morph(element, parse(html));
  element.dispatchEvent(new Event("filled", { bubbles: true }));
}

export function refresh(part) {
  if (!loaders.has(part)) loaders.set(part, oneAtATime(() => load(part), REST_MILLISECONDS));
  return loaders.get(part)();
}

export function refreshWithin(root, selector = "[data-source]") {
  for (const part of root.querySelectorAll(selector)) {
    const outer = part.parentElement.closest(selector);
    const comesWithOuter = outer && outer !== root && root.contains(outer);
    if ((part.checkVisibility() || "evenUnseen" in part.dataset) && !comesWithOuter) refresh(part);
  }
}

export const announce = (topic) => refreshWithin(document, `[data-on~="${topic}"]`);

/** Point a part at something else. */
export function open(part, source) {
  if (part.dataset.source !== source) fill(part, "");
  part.dataset.source = source;
  return load(part);
}

async function load(part) {
  const { source } = part.dataset;
  if (!source) return;
  const html = await read(source).catch((problem) => noticeOf(problem, part));
  if (html === null || source !== part.dataset.source) return;
  fill(part, html);
  refreshWithin(part);
}

/** What a part shows is worth keeping while the server is away. */
function noticeOf(problem, part) {
  if ("keeps" in part.dataset || (!problem.status && part.firstElementChild)) return null;
  return Object.assign(document.createElement("p"), { className: "empty", textContent: problem.message }).outerHTML;
}

/** Calls that come while `work` runs are answered by one more run after it, so the last answer is the newest. */
export function oneAtATime(work, restMilliseconds = 0) {
  let running = false;
  let wanted = false;
  return async () => {
    wanted = true;
    if (running) return;
    running = true;
    try {
      while (wanted) {
        wanted = false;
        await work();
        if (wanted) await new Promise((resolve) => setTimeout(resolve, restMilliseconds));
      }
    } finally {
      running = false;
    }
  };
}

addEventListener("toggle", ({ target, newState }) => newState === "open" && refreshWithin(target), { capture: true });
