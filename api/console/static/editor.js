// The page that makes or changes a definition: its form, and where it has them, YAML, a graph and a trial.

import { clearProblems, fieldsOf, showProblem, showRefusal, whileBusy } from "./actions.js";
import { api, parseJson, Refusal, request } from "./api.js";
import { debounced, element, parseHtml } from "./dom.js";
import { Form } from "./form.js";
import { Slot } from "./slots.js";

const [place, saving, source, trial, preview] = ["editor", "saving", "source", "trial", "preview"].map((id) => document.getElementById(id));
const setup = parseJson(place.dataset.setup);
const yaml = source?.querySelector("textarea");
const draws = preview?.hasAttribute("data-draws");
let form, yamlOfDraft, newestPreview = 0;

const ask = (what, body) => request("POST", `/editor/${setup.section}/${what}`, body);
const root = Slot.root(setup.draft, () => {
  place.toggleAttribute("data-unsaved", true);
  for (const watcher of form.watchers) watcher();
  preview?.classList.toggle("stale", Boolean(preview.querySelector(".badge")));
  if (draws) drawSoon();
});

function showProblems(refusal) {
  const problems = refusal.problems?.length ? refusal.problems : [refusal];
  for (const { field, message, line } of problems) {
    const holder = field && (!source || source.hidden) ? form.find(field) : null;
    const input = holder?.matches("[role=group]") ? null : holder?.querySelector("input, select, textarea");
    const prefix = line ? `Line ${line}: ` : field && !holder ? `${field}: ` : "";
    showProblem(holder ?? (source && !source.hidden ? source : saving), prefix + message, input);
  }
  const first = place.querySelector(".problem");
  first.parentElement.querySelector("[aria-invalid]")?.focus();
  first.scrollIntoView({ block: "nearest" });
}

/** Do something for a button, and put what the server refuses at its field. */
function attempt(button, action) {
  return whileBusy(button, async () => {
    clearProblems(document);
    try {
      await action();
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      if (error.problems.some(({ field }) => field && trial?.elements.namedItem(field))) {
        trial.querySelector("details").open = true;
        showRefusal(trial, error);
      } else {
        showProblems(error);
      }
    }
  });
}

/** The definition as it stands, taken from the YAML if that is showing and was changed. */
async function draft() {
  if (source && !source.hidden && yaml.value !== yamlOfDraft) {
    const { workflow, problems } = parseJson(await (await ask("definition", { text: yaml.value })).text());
    if (problems) throw new Refusal("the YAML has problems", problems);
    yamlOfDraft = yaml.value;
    root.set(workflow);
    form.render();
  }
  return root.get();
}

async function showView(asYaml) {
  const workflow = await draft();
  if (asYaml) yaml.value = yamlOfDraft = (await (await ask("yaml", { workflow })).json()).text;
  source.hidden = !asYaml;
  document.getElementById("parts").hidden = asYaml;
  for (const tab of place.querySelectorAll("[aria-pressed]")) tab.ariaPressed = String((tab.id === "as-yaml") === asYaml);
}

async function showPreview(what, body) {
  const mine = ++newestPreview, shown = parseHtml(await (await ask(what, body)).text()).body.firstElementChild;
  if (mine !== newestPreview) return;
  // While the form is incomplete, the last graph stays.
  const last = shown.querySelector("#incomplete") && preview.querySelector(".graph");
  preview.replaceChildren(...shown.children, ...(last ? [last] : []));
  preview.classList.toggle("stale", Boolean(last));
}

function offerTriggers() {
  const chooser = trial.elements.trigger, chosen = chooser.value;
  const triggers = (root.get().triggers ?? []).map((trigger, at) => [at, `Trigger ${at}: ${trigger.label || form.words(trigger.kind)}`]);
  chooser.replaceChildren(...[["", "All chains, as Run now"], ...triggers].map(([value, label]) => element("option", { value, selected: String(value) === chosen }, label)));
}

let triedAt = 0, changedAt = 0;
const drawLater = debounced(() => {
  offerTriggers();
  // A trial of the same draft has drawn more than this would.
  if (triedAt <= changedAt) showPreview("graph", { workflow: root.get() }).catch(() => preview.classList.add("stale"));
}, 300);

function drawSoon() {
  changedAt = performance.now();
  drawLater();
}

place.addEventListener("submit", (event) =>
  attempt(event.submitter, async () => {
    const address = setup.key ? `${setup.apiPath}/${encodeURIComponent(setup.key)}` : setup.apiPath;
    const saved = await api(setup.key ? "PUT" : "POST", address, await draft());
    place.removeAttribute("data-unsaved");
    location.assign(`/${setup.section}/${encodeURIComponent(saved[setup.keyField])}`);
  }),
);

trial?.addEventListener("submit", (event) =>
  attempt(event.submitter, async () => {
    const definition = await draft();
    triedAt = performance.now();
    await showPreview("trial", draws ? { workflow: definition, ...fieldsOf(trial) } : definition);
    preview.scrollIntoView({ block: "nearest" });
  }),
);

for (const tab of place.querySelectorAll("[aria-pressed]")) {
  tab.addEventListener("click", () => attempt(tab, () => showView(tab.id === "as-yaml")));
}
yaml?.addEventListener("input", () => place.toggleAttribute("data-unsaved", true));
yaml?.addEventListener("input", debounced(() => attempt(yaml, draft), 800));

preview?.addEventListener("click", ({ target }) => {
  const address = target.closest("[data-address]")?.dataset.address;
  if (address) form.find(address)?.querySelector("input, select, textarea")?.focus();
});
window.addEventListener("beforeunload", (event) => place.hasAttribute("data-unsaved") && event.preventDefault());

await attempt(saving.firstElementChild, async () => {
  const [schema, { devices }] = await Promise.all([api("GET", "/schema"), api("GET", "/devices")]);
  for (const button of document.querySelectorAll("button:disabled")) button.disabled = false;
  form = new Form(place, schema, root, setup, devices);
  form.render();
  if (!setup.key) place.querySelector("#parts :is(input, select)").focus();
  if (draws) drawSoon();
});
