// Buttons and forms that call the API, written as attributes:
//
//   data-call="POST /workflows/oven-hot/run"   a form sends its fields; data-json on a field reads it as JSON
//   data-chooses-call                          on a select in the form: its value, if any, is the call
//   data-body='{"value": true}'                what a button sends
//   data-confirm="Delete it?"                  asked first
//   data-done="Saved."                         shown afterwards
//   data-then="/runs/{id}"                     where to go, with fields of the answer; else the page refreshes
//
// The element gets a "done" event with the answer. A form with data-filter keeps its fields in the query.

import { api, parseJson, Refusal, typedValue } from "./api.js";
import { debounced, element, toast } from "./dom.js";
import { refresh } from "./live.js";

export function confirmed(question, verb) {
  const dialog = document.getElementById("confirm");
  dialog.querySelector("p").textContent = question;
  dialog.querySelector("[value=yes]").textContent = verb;
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes"), { once: true }));
}

export function clearProblems(form) {
  for (const note of form.querySelectorAll(".problem")) note.remove();
  for (const input of form.querySelectorAll("[aria-invalid]")) input.removeAttribute("aria-invalid");
}

let problemCount = 0;

/** Put a message at the end of `place`, and mark the input that it is about. */
export function showProblem(place, message, input) {
  const id = `problem-${++problemCount}`;
  place.append(element("p", { id, class: "problem", role: "alert" }, message[0].toUpperCase() + message.slice(1)));
  input?.setAttribute("aria-invalid", "true");
  input?.setAttribute("aria-describedby", id);
}

/** Do something for a button, which takes no second press meanwhile. */
export async function whileBusy(button, action) {
  if (button.hasAttribute("aria-busy")) return;
  button.setAttribute("aria-busy", "true");
  try {
    await action();
  } finally {
    button.removeAttribute("aria-busy");
  }
}

export function fieldsOf(form) {
  const given = [...form.elements].filter((input) => input.name && (input.value || !input.hasAttribute("data-optional")));
  const read = (input) => (input.type === "checkbox" ? input.checked : input.hasAttribute("data-json") ? typedValue(input.value) : input.value);
  return Object.fromEntries(given.map((input) => [input.name, read(input)]));
}

export function showRefusal(form, refusal) {
  for (const { field, message } of refusal.problems.length ? refusal.problems : [refusal]) {
    const input = field ? form.elements.namedItem(field) : null;
    showProblem(input?.closest(".field") ?? form, input || !field ? message : `${field}: ${message}`, input);
  }
  form.querySelector("[aria-invalid]")?.focus();
}

async function perform(source, button) {
  const { body, confirm, done, then } = source.dataset, isForm = source !== button;
  const call = source.querySelector("[data-chooses-call]")?.value || source.dataset.call;
  if (confirm && !(await confirmed(confirm, button.textContent))) return;
  clearProblems(source);
  let answer;
  try {
    answer = await api(...call.split(" "), isForm ? fieldsOf(source) : body && parseJson(body));
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    return isForm ? showRefusal(source, error) : toast(error.message, "bad");
  }
  if (then) return location.assign(then.replace(/\{(\w+)\}/g, (_, name) => encodeURIComponent(answer?.[name])));
  if (isForm) source.reset();
  source.closest("dialog")?.close();
  if (done) toast(done);
  source.dispatchEvent(new CustomEvent("done", { detail: answer, bubbles: true }));
  await refresh();
}

const refreshSoon = debounced(refresh, 150);

function filter(form) {
  history.replaceState(null, "", `?${new URLSearchParams([...new FormData(form)].filter(([, value]) => value))}`);
  refreshSoon();
}

function switchTheme() {
  const { dataset } = document.documentElement;
  const systemTheme = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  dataset.theme = (dataset.theme || systemTheme) === "dark" ? "light" : "dark";
  // Choosing what the system has means following the system again.
  document.cookie = `theme=${dataset.theme}; path=/; samesite=lax; max-age=${dataset.theme === systemTheme ? 0 : 365 * 86400}`;
}

document.addEventListener("click", ({ target }) => {
  const button = target.closest("button");
  if (button?.dataset.call) whileBusy(button, () => perform(button, button));
  else if (button?.dataset.opens) document.getElementById(button.dataset.opens).showModal();
  else if (button?.hasAttribute("data-closes")) button.closest("dialog").close();
  else if (button?.id === "theme") switchTheme();
});

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (form.method !== "dialog") event.preventDefault();
  if (form.dataset.call) whileBusy(event.submitter ?? form, () => perform(form, event.submitter));
  else if (form.hasAttribute("data-filter")) filter(form);
});

document.addEventListener("input", ({ target }) => target.form?.hasAttribute("data-filter") && filter(target.form));

document.addEventListener("keydown", (event) => {
  const search = document.querySelector("input[type=search]");
  if (event.key !== "/" || !search || event.target.matches("input, textarea, select")) return;
  event.preventDefault();
  search.select();
});
