// The inputs for lists, such as steps, and for mappings of names to values.

import { element } from "./dom.js";
import { findTags, suggesting } from "./pickers.js";
import { Slot } from "./slots.js";

const button = (text, label, onclick, more = {}) => element("button", { type: "button", class: "bare", title: label, "aria-label": label, onclick, ...more }, text);
const addButton = (text, onclick) => element("button", { type: "button", class: "add", onclick }, text);

export function listInput(slot, itemSchema, form) {
  const items = slot.get() ?? [], kinds = form.kindsOf(itemSchema);
  const isBlock = kinds || itemSchema.properties || itemSchema.type === "array";
  const noun = kinds ? (slot.key === "triggers" ? "trigger" : "step") : isBlock ? String(slot.key).replace(/(?<=ch)es$|s$/, "") : "value";

  function change(edit, focusPath, selector) {
    const list = slot.get() ?? [];
    edit(list);
    slot.keep(list);
    form.render(focusPath, selector);
  }
  const add = (item) => change((list) => list.push(item), slot.at(items.length).path);
  const move = (from, to, direction) => change((list) => list.splice(to, 0, ...list.splice(from, 1)), slot.at(to).path, `[data-${direction}]:enabled`);

  function entry(item, at) {
    const place = slot.at(at), title = form.words(kinds ? String(item?.kind) : `${noun} ${at + 1}`);
    const remove = button("✕", `Remove ${title}`, () => change((list) => list.splice(at, 1), slot.path, ":scope > * > :is(.add, .kinds > summary)"));
    if (!isBlock) {
      const control = form.control(place, itemSchema);
      control.ariaLabel = title;
      return element("div", { class: "entry", "data-field": place.path }, control, remove);
    }
    const up = button("↑", `Move ${title} up`, () => move(at, at - 1, "up"), { disabled: at === 0, "data-up": true });
    const down = button("↓", `Move ${title} down`, () => move(at, at + 1, "down"), { disabled: at === items.length - 1, "data-down": true });
    const schema = kinds ? kinds[item?.kind] : itemSchema;
    const body = schema && (schema.properties ? form.fields(place, schema, kinds) : form.control(place, schema));
    return element("div", { class: "item", role: "group", "aria-label": title, "data-field": place.path }, element("header", {}, element("b", {}, title), up, down, remove), body);
  }

  const offer = ([kind, schema]) => element("button", { type: "button", title: schema.description, onclick: () => add({ kind }) }, form.words(kind));
  const adder = kinds
    ? element("details", { class: "kinds" }, element("summary", {}, `Add a ${noun}`), element("div", {}, Object.entries(kinds).map(offer)))
    : addButton(`Add a ${noun}`, () => add(itemSchema.type === "array" ? [] : isBlock ? {} : undefined));
  return element("div", { class: "field", role: "group" }, items.map(entry), adder);
}

export function mappingInput(slot, valueSchema, form) {
  const rows = [], holder = element("div", { class: "field", role: "group" });

  function store() {
    for (const row of rows) {
      const isRepeated = rows.find((other) => other.name.value === row.name.value) !== row && row.name.value;
      const isNameless = !row.name.value && row.value !== undefined;
      row.name.setCustomValidity(isRepeated ? "This name is given twice." : isNameless ? "Give it a name." : "");
    }
    slot.keep(Object.fromEntries(rows.filter((row) => row.name.value).map((row) => [row.name.value, row.value === undefined ? "" : row.value])));
  }

  function addRow(name, value) {
    const isTag = slot.key === "values";
    const row = { name: element("input", { value: name, placeholder: isTag ? "Tag" : "Name", "aria-label": isTag ? "Tag" : "Name", oninput: store }), value };
    const place = Object.assign(new Slot(slot, ""), { get: () => row.value, set: (given) => ((row.value = given), store()) });
    const control = form.control(place, valueSchema);
    (control.querySelector("input") ?? control).ariaLabel = "Value";
    const remove = button("✕", "Remove this entry", () => {
      rows.splice(rows.indexOf(row), 1);
      line.remove();
      adder.focus();
      store();
    });
    const line = element("div", { class: "entry" }, isTag ? suggesting(row.name, findTags) : row.name, control, remove);
    rows.push(row);
    adder.before(line);
    return row;
  }

  const adder = holder.appendChild(addButton("Add an entry", () => addRow("").name.focus()));
  for (const [name, value] of Object.entries(slot.get() ?? {})) addRow(name, value);
  return holder;
}
