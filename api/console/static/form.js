// A form for a definition, made from its JSON Schema. It knows no kind of trigger, step or device.

import { element } from "./dom.js";
import { choiceInput, flagInput, secretInput, select, textInput, valueInput } from "./inputs.js";
import { listInput, mappingInput } from "./lists.js";
import { PICKERS } from "./pickers.js";

const MAIN_FIELDS = 5;
// `file` works only in plant files, wherever it stands in for `script`.
const isHidden = (name, fields) => name === "kind" || (name === "file" && "script" in fields);
const SECONDARY = ["timeoutMs", "retry", "values"];
const WIDE = ["name", "value", "description", "message", "condition", "when", "url", "address", "piPath", "subject", "payload", "json", "items"];
const LABELS = { path: "Tag", as: "Store as", while: "Only while", of: "Of (empty: any)", users: "Users (none ticked: anyone)", ms: "Milliseconds" };
const HINTS = {
  id: "Made from the name if empty.",
  catchUp: "After downtime, run once for the last missed time.",
  failureTag: "Set to true after a failed run, and to false after a good one.",
  script: "JavaScript, with tag(path), writeTag(path, value), console.log and return.",
};

let inputCount = 0;

/** Those that mean nothing with what is chosen in another field, by the model's `fields_by_choice`. */
function unusedFields({ "x-choice": choice, properties }, given) {
  if (!choice) return [];
  const used = choice.fields[given[choice.of] ?? properties[choice.of].default] ?? [];
  return Object.values(choice.fields).flat().filter((name) => !used.includes(name));
}

export class Form {
  /** Called after each change, until the next `render`. */
  watchers = [];
  #opened = new Set();

  constructor(place, plantSchema, root, setup, devices) {
    Object.assign(this, { place, root, setup, devices, definitions: plantSchema.$defs });
    this.schema = this.resolve(plantSchema.properties[setup.section].items);
  }

  /** Without references, and without null as an alternative. */
  resolve(schema) {
    if (typeof schema !== "object") return {};
    const { $ref, anyOf, ...rest } = schema;
    if ($ref) return { ...this.resolve(this.definitions[$ref.split("/").pop()]), description: undefined, ...rest };
    const options = anyOf?.filter((option) => option.type !== "null");
    return options?.length === 1 ? { ...this.resolve(options[0]), ...rest } : schema;
  }

  /** The schema of each kind, if this is a choice of kinds. */
  kindsOf(schema) {
    const mapping = schema.discriminator?.mapping;
    return mapping && Object.fromEntries(Object.entries(mapping).map(([kind, $ref]) => [kind, this.resolve({ $ref })]));
  }

  /** As the server's `words` filter. */
  words(name) {
    const { spellings } = this.setup, known = new RegExp(`\\b(${Object.keys(spellings).join("|")})\\b`, "g");
    const text = name.replace(/(?<=[a-z])(?=[A-Z])/g, " ").toLowerCase().replace(known, (word) => spellings[word]);
    return text[0].toUpperCase() + text.slice(1);
  }

  /** Draw all of it again, after a change of shape, and put the focus into the field at `focusPath`. */
  render(focusPath, selector = "input, select, textarea") {
    this.watchers = [];
    const parts = [...this.place.querySelectorAll("[data-fields]")];
    const placed = parts.flatMap((part) => part.dataset.fields.split(" "));
    for (const part of parts) {
      if (this.kindsOf(this.schema)) {
        part.replaceChildren(this.#oneKind(this.root, this.schema, true));
        continue;
      }
      const fields = this.schema.properties, rest = Object.keys(fields).filter((name) => !placed.includes(name) && !isHidden(name, fields));
      const names = part.dataset.fields === "*" ? rest : part.dataset.fields.split(" ");
      part.replaceChildren(element("div", { class: "fields" }, names.map((name) => this.field(this.root.at(name), this.schema, names.length === 1))));
    }
    const field = focusPath === undefined ? null : this.find(focusPath);
    (field?.querySelector(selector) ?? field?.querySelector("summary, button:enabled"))?.focus();
  }

  /** The field at a path, or else the nearest one around it. Whatever hides it is opened. */
  find(path) {
    const field = this.place.querySelector(`[data-field="${CSS.escape(path)}"]`);
    if (!field) return path ? this.find(path.replace(/(^|[.[])[^.[]*$/, "")) : null;
    for (let fold = field.closest("details"); fold; fold = fold.parentElement.closest("details")) fold.open = true;
    return field;
  }

  /** An object's fields. What all its `kinds` have, and what is seldom needed, folds away until it is set. */
  fields(slot, schema, kinds = {}, ...first) {
    const all = schema.properties, given = slot.get() ?? {}, others = Object.values(kinds);
    const unused = unusedFields(schema, given).filter((name) => given[name] == null);
    const names = Object.keys(all).filter((name) => !isHidden(name, all) && !("const" in all[name]) && !unused.includes(name));
    const isCommon = (name) => others.length > 1 && others.every((kind) => name in kind.properties);
    const choice = schema["x-choice"], chosen = choice ? [choice.of, ...Object.values(choice.fields).flat()] : [];
    names.sort((one, other) => chosen.includes(other) - chosen.includes(one));
    const room = Math.max(MAIN_FIELDS, names.filter((name) => chosen.includes(name)).length + 2);
    const usual = names.filter((name) => !isCommon(name) && !SECONDARY.includes(name)).slice(0, room);
    const isMain = (name) => usual.includes(name) || schema.required?.includes(name) || given[name] != null;
    const [main, more] = [true, false].map((wanted) => names.filter((name) => Boolean(isMain(name)) === wanted));
    const rank = (name) => (schema.required?.includes(name) && isCommon(name) ? 0 : this.resolve(all[name]).type === "array" ? 3 : usual.includes(name) ? 1 : 2);
    const draw = (name) => this.field(slot.at(name), schema);
    const ontoggle = ({ target }) => this.#opened[target.open ? "add" : "delete"](slot.path);
    const fold = more.length > 0 && element("details", { class: "more", open: this.#opened.has(slot.path), ontoggle }, element("summary", {}, "More options"), element("div", { class: "fields" }, more.map(draw)));
    return element("div", { class: "fields" }, first, main.toSorted((one, other) => rank(one) - rank(other)).map(draw), fold);
  }

  /** One labelled field of the object that `holder` describes. Alone in its part, it needs no heading. */
  field(slot, holder, isAlone = false) {
    const name = slot.key, schema = this.resolve(holder.properties[name]);
    const isKey = slot.parent === this.root && name === this.setup.keyField, isRequired = holder.required?.includes(name);
    const picker = !isKey && Object.hasOwn(PICKERS, name) && PICKERS[name];
    const control = picker ? picker(slot, schema, this) : this.control(slot, schema, isRequired);
    if (holder["x-choice"]?.of === name) {
      control.addEventListener("change", () => {
        for (const unused of unusedFields(holder, slot.parent.get())) slot.parent.at(unused).set(undefined);
        this.render(slot.path);
      });
    }
    const label = (!isKey && LABELS[name]) || this.words(name);
    const hint = isKey && this.setup.key ? "It cannot be changed." : (schema.description ?? HINTS[name]);
    if (control.hasAttribute("data-group")) {
      const attributes = { class: "field full", role: "group", "aria-label": label, "data-field": slot.path };
      return element("div", attributes, !isAlone && element("span", {}, label), control);
    }
    const input = control.matches("div") ? control.querySelector("input, textarea") : control;
    const id = (input.id = `input-${++inputCount}`);
    if (isKey && this.setup.key) input.readOnly = true;
    if (isRequired) input.ariaRequired = "true";
    const isWide = WIDE.includes(name) || control.querySelector("select") || (name !== "id" && (hint || isKey));
    const size = input.matches("textarea") ? "full" : isWide ? "double" : "";
    const attributes = { class: `field ${size} ${input.type === "checkbox" ? "flag" : ""}`, "data-field": slot.path };
    return element("div", attributes, element("label", { for: id }, label), control, hint && element("small", {}, hint));
  }

  /** What edits one value. One that has several inputs is marked with data-group. */
  control(slot, schema, isRequired) {
    const options = schema.anyOf?.map((option) => this.resolve(option)) ?? [];
    const grouped = (made) => (made.toggleAttribute("data-group", true), made);
    if (schema.discriminator) return grouped(this.#oneKind(slot, schema, isRequired));
    if (options.some((option) => option.properties?.secret)) return secretInput(slot, options.some((option) => option.format === "password"));
    if (schema.type === "array") return grouped(listInput(slot, this.resolve(schema.items), this));
    if (schema.properties) {
      const fields = grouped(this.fields(slot, schema));
      fields.classList.add("nested");
      return fields;
    }
    if (schema.type === "object") {
      const values = Object.values(schema.patternProperties ?? {})[0] ?? schema.additionalProperties;
      return grouped(mappingInput(slot, this.resolve(values), this));
    }
    if (schema.enum || (schema.type === "boolean" && schema.default === null)) return choiceInput(slot, schema);
    if (schema.type === "boolean") return flagInput(slot, schema);
    const isText = schema.type === "string" || (options[0]?.type === "string" && typeof slot.get() !== "object");
    return isText ? textInput(slot, schema) : valueInput(slot, schema);
  }

  #oneKind(slot, schema, isRequired) {
    const kinds = this.kindsOf(schema), chosen = slot.get()?.kind, kindPath = slot.at("kind").path;
    const choices = [...(isRequired ? [] : [[undefined, "None"]]), ...Object.keys(kinds).map((kind) => [kind, this.words(kind)])];
    const chooser = select(choices, chosen, (kind) => {
      const kept = Object.entries(slot.get() ?? {}).filter(([name]) => name in (kinds[kind]?.properties ?? {}));
      slot.set(kind && { ...Object.fromEntries(kept), kind });
      this.render(kindPath);
    });
    const field = element("div", { class: "field", "data-field": kindPath }, element("label", { for: (chooser.id = `input-${++inputCount}`) }, "Kind"), chooser);
    return chosen in kinds ? this.fields(slot, kinds[chosen], kinds, field) : element("div", { class: "fields" }, field);
  }
}
