// What scripts can call. Each of these acts on `run`, the run that is being processed.

const MAX_NAME_CHARS = 1000;
const QUOTED_NAMES_BYTES = 4 << 20;

// A limit fails the run even if the script catches the error.
function exceeded(message) {
  const error = new Error(message);
  fail(error);
  return error;
}

// Checking and quoting a name is the dearest part of a write, and scripts use the same names again and again.
const quotedNames = new Map();
let quotedBytes = 0;

function quoteName(name, what) {
  const known = quotedNames.get(name);
  if (known !== undefined) return known;
  if (typeof name !== "string" || name === "" || name.length > MAX_NAME_CHARS || name !== printable(name)) {
    throw new TypeError(`${what} must be text of 1 to ${MAX_NAME_CHARS} characters, not ${show(name, 40, [name])}`);
  }
  if ((quotedBytes += 150 + 4 * name.length) > QUOTED_NAMES_BYTES) {
    quotedNames.clear();
    quotedBytes = 0;
  }
  const quoted = quote(name);
  quotedNames.set(name, quoted);
  return quoted;
}

function encodeFields(fields, what, name) {
  const text = encode(fields ?? {}, what, name);
  if (text[0] !== "{") throw new TypeError(`${what} "${name}" must be an object`);
  return text;
}

function encodeMessage(name, payload, options) {
  const quoted = quoteName(name, "A message's name");
  const data = encode(payload === undefined ? {} : payload, "The payload of", name);
  return `${quoted},${data},${encodeFields(options, "The options of", name)}`;
}

function countOutput(text) {
  if ((run.outputChars += text.length) > limits.output_chars) {
    throw exceeded(`The script's writes, messages and calls pass the limit of ${limits.output_chars} characters`);
  }
}

function note(text) {
  if (++run.noteCount > limits.notes) throw exceeded(`The script makes more than ${limits.notes} writes and messages`);
  countOutput(text);
  run.notes = run.notes === "" ? text : `${run.notes},${text}`;
}

function call(text, label) {
  run.calls ??= new Map();
  if (run.callCount === limits.calls) {
    throw exceeded(`The script makes more than ${limits.calls} requests and workflow calls`);
  }
  countOutput(text);
  const { promise, resolve, reject } = Promise.withResolvers();
  // The error is made now, while the stack still shows the script's line.
  run.calls.set(run.callCount++, { resolve, reject, label, error: new Error() });
  host.call(text);
  return promise;
}

// Gives value, quality, timestamp and reason, or the text of a refusal.
function lookUp(path) {
  quoteName(path, "A tag's path");
  return decode(host.readTag(path));
}

function read(path) {
  const info = lookUp(path);
  if (typeof info === "string") throw new Error(info);
  return info;
}

function refuseChange() {
  throw new TypeError("tags cannot be assigned to: use writeTag(path, value)");
}

const tags = new Proxy(Object.create(null), {
  get(_, path) {
    if (typeof path === "symbol") return undefined;
    const info = read(path);
    return info[1] === "bad" ? null : info[0];
  },
  has: (_, path) => typeof path === "string" && typeof lookUp(path) !== "string",
  set: refuseChange,
  deleteProperty: refuseChange,
});

Object.assign(globalThis, {
  tags,
  tag(path) {
    const info = read(path);
    if (info[1] === "bad") throw new Error(`Tag "${path}" has bad quality${info[3] ? `: ${info[3]}` : ""}`);
    return info[0];
  },
  tagInfo(path) {
    const [value, quality, timestamp, reason] = read(path);
    return { value, quality, timestamp, reason };
  },
  writeTag(path, value) {
    note('["write",' + quoteName(path, "A tag's path") + "," + encode(value, "The value for", path) + "]");
  },
  messages: {
    send(name, payload, options) {
      note(`["send",${encodeMessage(name, payload, options)}]`);
    },
    sendRequest(name, payload, options) {
      return call(`["request",${encodeMessage(name, payload, options)}]`, `the request "${name}"`);
    },
  },
  workflows: {
    run(name, parameters) {
      const quoted = quoteName(name, "A workflow's name");
      const fields = encodeFields(parameters, "The parameters of", name);
      return call(`["workflow",${quoted},${fields}]`, `the workflow "${name}"`);
    },
  },
  queueMicrotask(callback) {
    Promise.resolve().then(() => callback()).catch(fail);
  },
});

// Time and chance come from the worker, which follows the plant's clock and can repeat what it gave.
Math.random = () => host.random();

const EngineDate = globalThis.Date;
const nowMs = () => Math.floor(host.now() * 1000 + 0.001);
globalThis.Date = function Date(...parts) {
  if (new.target === undefined) return new EngineDate(nowMs()).toString();
  return Reflect.construct(EngineDate, parts.length ? parts : [nowMs()], new.target);
};
Object.assign(Date, { prototype: EngineDate.prototype, now: nowMs, parse: EngineDate.parse, UTC: EngineDate.UTC });
Date.prototype.constructor = Date;
