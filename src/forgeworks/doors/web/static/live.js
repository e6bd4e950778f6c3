// A settings page reads itself again every few seconds, and after each change. What is being typed stays.

import { fill, oneAtATime, parse } from "./parts.js";
import { read } from "./server.js";

const BEAT_MILLISECONDS = 1000;
const IDLE_BEATS = 4;
const page = document.getElementById("live");
const all = (selector) => page.querySelectorAll(selector);
let beats = 0;

async function refresh() {
  const html = await read(location.pathname + location.search).catch(({ status }) => {
    if (status === 403 || status === 404) location.assign("/settings");
  });
  const fresh = html && parse(html).getElementById("live");
  if (!fresh) return;
  const focused = document.activeElement;
  const topic = focused.closest(".topic");
  fill(page, fresh.innerHTML);
  showChosen();
  if (focused === document.activeElement) return;
  [focused, topic, page.querySelector(".topic")].find((place) => place?.isConnected).focus({ preventScroll: true });
}

const saved = new Set();
const catchUp = oneAtATime(async () => {
  const forms = [...saved];
  saved.clear();
  await refresh();
  for (const form of forms) if (!("edited" in form.dataset)) showAsStored(form);
});

function showAsStored(form) {
  const output = form.querySelector("output");
  const said = output?.value;
  form.reset();
  showChosen();
  if (output) output.value = said;
  form.querySelector("[data-copies]")?.focus();
}

function onSent({ target: form }) {
  dropDraft(form);
  if (form.dataset.then) return;
  const drawer = form.closest("details");
  if (drawer && !form.matches(".action, [data-done]")) {
    drawer.open = false;
    drawer.querySelector("summary").focus();
  }
  saved.add(form);
  catchUp();
}

/** A part with `data-when` is there only while its form's `data-chooses` control has one of those values. */
function showChosen() {
  for (const part of all("[data-when]")) {
    const { value } = part.closest("form").querySelector("select[data-chooses], [data-chooses]:checked");
    part.hidden = part.disabled = !part.dataset.when.split(" ").includes(value || "other");
  }
}

const draftKey = (form) => `${page.dataset.person} ${form.getAttribute("action")} ${form.id}`;
const draftFields = (form) => [...form.querySelectorAll(":is(input, select, textarea):not([type=hidden])")];
const isTicked = (field) => field.matches("[type=checkbox], [type=radio]");
const isSecret = (field) => field.matches("[type=password], [data-secret]") || /:\/\/[^/]*@/.test(field.value);

/** For this tab alone, so that it outlives a reload or signing in again. Secrets are never kept. */
function onInput({ target: { form } }) {
  if (!form) return;
  form.dataset.edited = "";
  const draft = draftFields(form).map((field) => (isSecret(field) ? null : isTicked(field) ? field.checked : field.value));
  if (draft.some((value) => value !== null)) sessionStorage.setItem(draftKey(form), JSON.stringify(draft));
  for (const said of form.querySelectorAll("output.success")) said.value = "";
  showChosen();
}

function dropDraft(form) {
  delete form.dataset.edited;
  sessionStorage.removeItem(draftKey(form));
}

function restoreDraft(form) {
  const draft = JSON.parse(sessionStorage.getItem(draftKey(form)));
  if (draft?.length !== draftFields(form).length) return;
  for (const [index, field] of draftFields(form).entries()) {
    if (draft[index] != null) field[isTicked(field) ? "checked" : "value"] = draft[index];
  }
  form.dataset.edited = "";
  form.closest("details")?.toggleAttribute("open", true);
}

function copySecret({ target }) {
  const button = target.closest("[data-copies]");
  if (!button) return;
  // The newer clipboard API is missing from a server that is reached over plain HTTP.
  getSelection().selectAllChildren(button.parentElement.querySelector("output"));
  if (!document.execCommand("copy") || button.textContent === button.dataset.copies) return;
  const label = button.textContent;
  button.textContent = button.dataset.copies;
  setTimeout(() => (button.textContent = label), 2 * BEAT_MILLISECONDS);
}

function beat() {
  const due = ++beats % IDLE_BEATS === 0 || page.querySelector("[data-polls]");
  if (due && !document.hidden && !page.querySelector("[data-still]")) catchUp();
}

page.addEventListener("sent", onSent);
page.addEventListener("input", onInput);
page.addEventListener("reset", ({ target }) => dropDraft(target));
page.addEventListener("click", copySecret);
setInterval(beat, BEAT_MILLISECONDS);
for (const form of all("form:not(.action)")) restoreDraft(form);
showChosen();
document.querySelector(".sections [aria-current]")?.scrollIntoView({ block: "nearest", inline: "center" });
