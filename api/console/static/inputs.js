// The inputs for single values.

import { typedValue } from "./api.js";
import { element } from "./dom.js";

const LONG_TEXTS = { script: 10, body: 3, statement: 3 };

/** A value of any type as it is typed: text stands bare unless it would be read as something else. */
function typed(value) {
  return typeof value === "string" && value && typedValue(value) === value && !value.includes("\n") ? value : JSON.stringify(value);
}

function textBox(slot, text, read, attributes, rows) {
  const oninput = ({ target }) => slot.set(target.value === "" ? undefined : read(target.value));
  const box = element(rows ? "textarea" : "input", { oninput, rows, spellcheck: "false", autocapitalize: "none", ...attributes });
  box.value = text ?? "";
  return box;
}

export function textInput(slot, schema) {
  const text = slot.get() == null ? "" : String(slot.get());
  return textBox(slot, text, String, { placeholder: schema.default }, LONG_TEXTS[slot.key] ?? (text.includes("\n") && 3));
}

/** Also for numbers. What is no number goes to the server as text, which then says what is wrong. */
export function valueInput(slot, schema) {
  const placeholder = schema.default != null ? typed(schema.default) : !schema.type && 'Such as 42, true, text or "42"';
  return textBox(slot, slot.get() === undefined ? "" : typed(slot.get()), typedValue, { placeholder });
}

export function flagInput(slot, schema) {
  const onchange = ({ target }) => slot.set(target.checked === schema.default ? undefined : target.checked);
  return element("input", { type: "checkbox", checked: Boolean(slot.get() ?? schema.default), onchange });
}

/** `choices` are pairs of value and label. A value that is not among them is kept as one more. */
export function select(choices, chosen, choose) {
  const all = choices.some(([value]) => value === chosen) ? choices : [...choices, [chosen, String(chosen ?? "")]];
  const options = all.map(([value, label]) => element("option", { selected: value === chosen }, label));
  return element("select", { onchange: ({ target }) => choose(all[target.selectedIndex][0]) }, options);
}

export function choiceInput(slot, schema) {
  const choices = (schema.enum ?? [true, false]).map((value) => [value, String(value)]);
  if (schema.default == null) choices.unshift([undefined, ""]);
  return select(choices, slot.get() ?? schema.default ?? undefined, (value) => slot.set(value === schema.default ? undefined : value));
}

/** Either the name of a secret on the appliance, or the text itself. */
export function secretInput(slot, isPassword) {
  const given = slot.get();
  let isNamed = given == null ? isPassword : typeof given === "object";
  // A stored password comes as stars, which must not be saved in its place.
  const isWithheld = isPassword && /^\*+$/.test(given);
  const box = textBox(slot, isNamed ? given?.secret : isWithheld ? "" : given, (text) => (isNamed ? { secret: text } : text), {
    required: isWithheld,
    placeholder: isWithheld && "Type it again",
    autocomplete: "new-password",
  });
  const dress = () => (box.type = isPassword && !isNamed ? "password" : "text");
  const how = select([[true, "Secret named"], [false, "As typed"]], isNamed, (named) => {
    isNamed = named;
    box.value = "";
    slot.set(undefined);
    dress();
  });
  dress();
  how.className = "short";
  how.ariaLabel = "How it is given";
  return element("div", { class: "entry" }, how, box);
}
