// The steps of the recipe that is being written. forms.js sends them with the rest, from `data-sends`.

const form = document.getElementById("recipe");
const steps = document.getElementById("steps");
const add = document.getElementById("add-step");

function valueOf(field) {
  if (field.type === "checkbox") return field.checked;
  return field.dataset.field === "expect" ? (field.value.match(/\S(.*\S)?/g) ?? []) : field.value;
}

function gather() {
  const read = (step) => [...step.querySelectorAll("[data-field]")].map((field) => [field.dataset.field, valueOf(field)]);
  const gathered = [...steps.children].map((step) => Object.fromEntries(read(step)));
  form.dataset.sends = JSON.stringify({ ...JSON.parse(form.dataset.sends), steps: gathered });
}

function onClick({ target }) {
  if (target.closest("#add-step")) {
    steps.append(document.getElementById("blank-step").content.cloneNode(true));
    steps.lastElementChild.querySelector("select").focus();
  } else if (target.closest("[data-removes]")) {
    target.closest("li").remove();
    add.disabled = false;
    add.focus();
  }
  add.disabled = steps.children.length >= form.dataset.mostSteps;
}

form?.addEventListener("submit", gather);
form?.addEventListener("click", onClick);
