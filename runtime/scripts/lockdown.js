// All runs share one context, so everything that two of them could both reach is frozen.
// The .js files here are joined into one function: they see each other's names, and scripts see none.

const host = {};
for (const name of hostNames) {
  host[name] = globalThis[name];
  delete globalThis[name];
}

// These block, depend on the garbage collector or call back during another run. `performance` would
// bypass the plant's clock, and hide a variable of that name.
for (const name of ["Atomics", "SharedArrayBuffer", "WeakRef", "FinalizationRegistry", "performance"]) {
  delete globalThis[name];
}

// The engine keeps these two settings outside any object, where freezing does not reach.
for (const name of ["prepareStackTrace", "stackTraceLimit"]) {
  const value = Error[name];
  Object.defineProperty(Error, name, { get: () => value, set() {} });
}

// A frozen property also refuses assignment on objects that inherit it, as in `this.name = "Jam"`.
function allowOverriding(prototype, names, reach) {
  for (const name of names) {
    const { value, writable } = Object.getOwnPropertyDescriptor(prototype, name) ?? {};
    if (!writable) continue;
    Object.defineProperty(prototype, name, {
      get: () => value,
      set(own) {
        Object.defineProperty(this, name, { value: own, writable: true, enumerable: true, configurable: true });
      },
    });
    reach(value);
  }
}

// Prototypes that no global leads to, each behind an object that has it.
function hiddenIntrinsics() {
  const iterator = [].values();
  return [
    function* () {},
    async function () {},
    async function* () {},
    iterator,
    ""[Symbol.iterator](),
    "".matchAll(/x/g),
    new Map().keys(),
    new Set().keys(),
    iterator.map(String),
    Iterator.from({ next() {} }),
    Iterator.concat(),
    Iterator.zip([]),
    Iterator.zipKeyed({}),
    (function () { return arguments; })(),
  ];
}

function lockDown() {
  const reached = new Set([globalThis, ...hiddenIntrinsics()]);
  const reach = (value) => Object(value) === value && reached.add(value);
  for (const name of Object.getOwnPropertyNames(globalThis)) {
    if (typeof globalThis[name] !== "function" || !globalThis[name].prototype) continue;
    const { prototype } = globalThis[name];
    const isOftenExtended = name === "Object" || name === "Function" || name.endsWith("Error");
    const names = isOftenExtended ? Reflect.ownKeys(prototype) : ["toString", "toJSON", "valueOf"];
    allowOverriding(prototype, names, reach);
  }
  for (const object of reached) {
    Object.freeze(object);
    reach(Object.getPrototypeOf(object));
    for (const key of Reflect.ownKeys(object)) {
      const { value, get, set } = Object.getOwnPropertyDescriptor(object, key);
      reach(value);
      reach(get);
      reach(set);
    }
  }
}
