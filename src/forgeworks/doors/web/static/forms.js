// Forms are sent to the JSON API. What was typed stays until the server has taken it.

import { act } from "./server.js";

const all = (selector) => document.querySelectorAll(selector);

const withValues = (text, values, encode = String) => text.replace(/\{(\w+)\}/, (_, name) => encode(values[name]));

async function submit(form, button) {
  if (form.ariaBusy || (form.dataset.confirms && !confirm(form.dataset.confirms))) return;
  const { _name, ...fields } = fieldsOf(form, button);
  const address = withValues(form.getAttribute("action"), { _name }, encodeURIComponent);
  const error = form.querySelector(".error");
  form.ariaBusy = "true";
  error.textContent = "";
  if (form.dataset.done) form.querySelector("output").value = "";
  try {
    await succeed(form, fields, await act(form.dataset.method ?? "POST", address, fields));
  } catch (problem) {
    error.textContent = problem.message;
    form.ariaBusy = null;
  }
}

/** What is filled in, over `data-sends`. `x[]` makes a list of words and `x[lines]` of lines; `_name` goes in the address. */
function fieldsOf(form, button) {
  const fields = Object.assign(...[form, button].map((part) => JSON.parse(part?.dataset.sends ?? "{}")));
  for (const [name, value] of new FormData(form)) {
    if (name.endsWith("[]")) (fields[name.slice(0, -2)] ??= []).push(...(value.match(/[^\s,]+/g) ?? []));
    else if (name.endsWith("[lines]")) fields[name.slice(0, -7)] = value.match(/\S(.*\S)?/g) ?? [];
    else if (value) fields[name] = value;
  }
  return fields;
}

async function succeed(form, sent, reply) {
  const { then, done, thenSubmits } = form.dataset;
  for (const field of form.querySelectorAll("[data-draft]")) dropSent(field, sent[field.name] ?? "");
  form.dispatchEvent(new CustomEvent("sent", { bubbles: true, detail: sent }));
  if ("resets" in form.dataset) form.reset();
  if (then) return location.assign(withValues(then, reply, encodeURIComponent));
  if (thenSubmits) document.getElementById(thenSubmits).requestSubmit();
  if (done) form.querySelector("output").value = withValues(done, reply);
  form.ariaBusy = null;
  form.closest("dialog")?.close();
  form.closest("[popover]:not(nav)")?.hidePopover();
}

/** The next message may have been begun while this one was on its way. */
function dropSent(field, text) {
  if (field.value.startsWith(text)) field.value = field.value.slice(text.length);
  saveDraft(field);
}

const draftKey = (field) => `draft/${field.dataset.draft}`;

function saveDraft(field) {
  if (field.value) localStorage.setItem(draftKey(field), field.value);
  else localStorage.removeItem(draftKey(field));
}

function restoreDrafts(root) {
  for (const field of root.querySelectorAll("[data-draft]")) field.value ||= localStorage.getItem(draftKey(field)) ?? "";
}

function submitOnEnter(event) {
  // A phone's keyboard has no Shift+Enter, so there Enter has to start a new line.
  if (event.key !== "Enter" || event.shiftKey || event.isComposing || matchMedia("(hover: none)").matches) return;
  event.preventDefault();
  if (event.target.value.trim() || event.target.form.querySelector(".attachment")) event.target.form.requestSubmit();
}

function checkRepeat(field) {
  const same = field.value === field.form.elements[field.dataset.repeats].value;
  field.setCustomValidity(same ? "" : field.dataset.mismatch);
}

function showObstacle(picker) {
  for (const obstacle of all("[data-when-agent]")) obstacle.hidden = obstacle.dataset.whenAgent !== picker.value;
}

addEventListener("submit", (event) => {
  if (event.target.getAttribute("method") === "get") return;
  event.preventDefault();
  submit(event.target, event.submitter);
});
// By the second click of a double one, a live update may have put another form's button under the pointer.
addEventListener("click", (event) => event.detail > 1 && event.target.closest("button")?.form && event.preventDefault());
// Going back can restore a page exactly as it was left: with its form still busy.
addEventListener("pageshow", ({ persisted }) => persisted && location.reload());

addEventListener("keydown", (event) => event.target.matches("[data-enter-submits]") && submitOnEnter(event));
for (const field of all("[data-repeats]")) field.form.addEventListener("input", () => checkRepeat(field));
for (const picker of all("select[name=agent]")) {
  showObstacle(picker);
  picker.addEventListener("change", () => showObstacle(picker));
}
addEventListener("input", ({ target }) => {
  if (target.dataset.draft) saveDraft(target);
});
addEventListener("filled", ({ target }) => restoreDrafts(target));
restoreDrafts(document);
