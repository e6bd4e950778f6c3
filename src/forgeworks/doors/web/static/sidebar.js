// Searching the sessions, and walking through them with the arrow keys.

import { refresh } from "./parts.js";

const [sidebar, search, list] = ["sidebar", "session-search", "session-list"].map((id) => document.getElementById(id));

function filter() {
  const address = new URL(list.dataset.source, location.href);
  address.searchParams.set("q", search.value);
  list.dataset.source = address.pathname + address.search;
  refresh(list);
}

function walk(event) {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  const stops = [search, ...list.querySelectorAll("a.row")];
  if (!step || !stops.includes(event.target)) return;
  event.preventDefault();
  stops[stops.indexOf(event.target) + step]?.focus();
}

function searchOnShortcut(event) {
  if (event.key !== "k" || !(event.ctrlKey || event.metaKey)) return;
  event.preventDefault();
  if (!search.checkVisibility()) sidebar.showPopover();
  search.focus();
  search.select();
}

search.addEventListener("input", filter);
sidebar.addEventListener("keydown", walk);
addEventListener("keydown", searchOnShortcut);
list.querySelector("[aria-current]")?.scrollIntoView({ block: "nearest" });
