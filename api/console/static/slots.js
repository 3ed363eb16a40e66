// A slot is one place in the definition that is being edited. What holds it is made when it gets a value.

export class Slot {
  /** `path` is as the server names the field in a problem: steps[0].then[1].path. */
  constructor(parent, key) {
    this.parent = parent;
    this.key = key;
    this.path = typeof key === "number" ? `${parent.path}[${key}]` : parent?.path ? `${parent.path}.${key}` : key;
  }

  static root(draft, onChange) {
    return Object.assign(new Slot(null, ""), {
      get: () => draft,
      set(value) {
        draft = value ?? {};
        onChange();
      },
    });
  }

  at(key) {
    return new Slot(this, key);
  }

  get() {
    return this.parent.get()?.[this.key];
  }

  /** Undefined leaves the field out, and so does a list or a mapping that has become empty. */
  set(value) {
    const holder = this.parent.get() ?? (typeof this.key === "number" ? [] : {});
    if (value === undefined && !Array.isArray(holder)) delete holder[this.key];
    else holder[this.key] = value;
    this.parent.keep(holder);
  }

  keep(container) {
    this.set(Object.keys(container).length || typeof this.key === "number" ? container : undefined);
  }
}
