// Inputs that know the plant. A field gets one by its name, whatever kind of trigger or step it is in.

import { api } from "./api.js";
import { debounced, element } from "./dom.js";
import { select, textInput } from "./inputs.js";
import { scheduleInput } from "./schedule.js";

const SUGGESTIONS = 30;
let listCount = 0;

/** `find` gives pairs of value and remark for what has been typed. Other text stays allowed. */
export function suggesting(input, find) {
  const list = element("datalist", { id: `suggestions-${++listCount}` });
  const update = async () => {
    const typed = input.value, found = await find(typed).catch(() => []);
    if (typed === input.value) list.replaceChildren(...found.map(([value, remark]) => element("option", { value }, remark)));
  };
  input.setAttribute("list", list.id);
  input.addEventListener("focus", update);
  input.addEventListener("input", debounced(update, 120));
  return element("div", { class: "entry" }, input, list);
}

async function search(section, text) {
  return (await api("GET", `/${section}?limit=${SUGGESTIONS}&search=${encodeURIComponent(text.slice(0, 200))}`))[section];
}

export async function findTags(text) {
  return (await search("tags", text)).map((tag) => [tag.path, [tag.type, tag.unit, tag.description].filter(Boolean).join(" · ")]);
}

async function findWorkflows(text) {
  return (await search("workflows", text)).map((workflow) => [workflow.id, workflow.name]);
}

function oneOf(slot, names, afterwards) {
  return select([[undefined, ""], ...names.map((name) => [name, name])], slot.get() || undefined, (name) => {
    slot.set(name);
    afterwards?.();
  });
}

function tickList(slot, names) {
  const chosen = new Set(slot.get());
  const tick = (name) => {
    const onchange = ({ target }) => {
      chosen[target.checked ? "add" : "delete"](name);
      slot.keep([...chosen]);
    };
    return element("label", {}, element("input", { type: "checkbox", checked: chosen.has(name), onchange }), name);
  };
  return element("div", { class: "ticks", "data-group": true }, [...new Set([...names, ...chosen])].map(tick));
}

const tagPicker = (slot, schema) => suggesting(textInput(slot, schema), findTags);

export const PICKERS = {
  path: tagPicker,
  failureTag: tagPicker,
  workflow: (slot, schema) => suggesting(textInput(slot, schema), findWorkflows),
  timeZone: (slot) =>
    suggesting(textInput(slot, { default: document.body.dataset.zone }), async () => Intl.supportedValuesOf("timeZone").map((zone) => [zone])),
  schedule: scheduleInput,
  cron: scheduleInput,
  device: (slot, _schema, form) => oneOf(slot, form.devices.map((device) => device.name)),
  connection(slot, _schema, form) {
    const connections = form.devices.filter((device) => device.streams).map((device) => device.name);
    return oneOf(slot, connections, () => {
      slot.parent.at("stream").set(undefined);
      form.render(slot.path);
    });
  },
  stream(slot, _schema, form) {
    const connection = form.devices.find((device) => device.name === slot.parent.get().connection);
    return oneOf(slot, (connection?.streams ?? []).map((stream) => stream.name));
  },
  users: (slot, _schema, form) => tickList(slot, form.setup.users),
};
