// Values cross as JSON. JSON.stringify turns much into null without a word, so this has its own encoder.

const LONG_INTEGER = /(?:^|[[:,])-?\d{16,}(?![.\d])/;
const MIN_INTEGER = -(2n ** 63n);
const MAX_INTEGER = 2n ** 64n - 1n;
const { isSafeInteger } = Number;
const quote = JSON.stringify;

// A whole number that a Number would round becomes a BigInt.
function decode(text) {
  if (text.length < 16 || !LONG_INTEGER.test(text)) return JSON.parse(text);
  return JSON.parse(text, (_, value, { source }) =>
    typeof value === "number" && !isSafeInteger(value) && /^-?\d+$/.test(source) ? BigInt(source) : value,
  );
}

function copy(value) {
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) return value.map(copy);
  const result = { ...value };
  for (const key in result) {
    if (typeof result[key] === "object") result[key] = copy(result[key]);
  }
  return result;
}

// Not an Error: the one that the script sees is made at the top, where its stack shows the script's line.
class Unfit {
  keys = [];
  constructor(problem, isLimit = false) {
    this.problem = problem;
    this.isLimit = isLimit;
  }
}

function kindOf(object) {
  return Object.prototype.toString.call(object).slice("[object ".length, -1);
}

// `what` and `name` say which value this is, for an error.
function encode(value, what, name) {
  if (isSafeInteger(value)) return "" + value;
  try {
    return encodeWithin(value, limits.value_chars, []);
  } catch (error) {
    if (!(error instanceof Unfit)) throw error;
    const subject = name === undefined ? what : `${what} "${name}"`;
    if (error.isLimit) throw exceeded(`${subject} ${error.problem}`);
    const place = error.keys.length ? ` at ${error.keys.join(".")}` : "";
    throw new TypeError(`${subject}${place} ${error.problem}`);
  }
}

function tooLarge() {
  return new Unfit(`is larger than the limit of ${limits.value_chars} characters of JSON`, true);
}

function encodeWithin(value, room, parents) {
  switch (typeof value) {
    case "number":
      if (!Number.isFinite(value)) throw new Unfit(`is ${value}, which is not a finite number`);
      // Past 2 ** 53 the last digits mean nothing, so it must not pass for an exact whole number.
      return Number.isInteger(value) && !isSafeInteger(value) ? value.toExponential() : `${value}`;
    case "boolean":
      return `${value}`;
    case "string": {
      if (value.length > room) throw tooLarge();
      if (!value.isWellFormed()) throw new Unfit("holds a broken Unicode character");
      const text = quote(value);
      if (text.length > room) throw tooLarge();
      return text;
    }
    case "bigint":
      if (value < MIN_INTEGER || value > MAX_INTEGER) throw new Unfit("does not fit in 64 bits");
      return `${value}`;
    case "object":
      return value === null ? "null" : encodeObject(value, room, parents);
    case "undefined":
      throw new Unfit("is undefined");
    default:
      throw new Unfit(`is a ${typeof value}, which is not JSON data`);
  }
}

function encodeObject(object, room, parents) {
  if (parents.includes(object)) throw new Unfit("contains itself");
  if (parents.length === limits.value_depth) {
    throw new Unfit(`is nested more than ${limits.value_depth} deep`, true);
  }
  const kind = kindOf(object);
  if (kind === "Date" && Number.isNaN(object.getTime())) throw new Unfit("is an invalid date");
  parents.push(object);
  let text;
  if (typeof object.toJSON === "function") text = encodeWithin(object.toJSON(), room, parents);
  else if (kind.endsWith("Array")) text = `[${encodeMembers(object, null, room, parents)}]`;
  else if (kind === "Object") text = `{${encodeMembers(object, Object.keys(object), room, parents)}}`;
  else if (kind === "Error") text = encodeWithin(String(object), room, parents);
  else if (kind === "Promise") throw new Unfit("is a promise: await it first");
  else throw new Unfit(`is a ${kind}, which is not JSON data`);
  parents.pop();
  return text;
}

// An array has no `keys`. As in JSON, a property that is undefined is left out.
function encodeMembers(object, keys, room, parents) {
  const parts = [];
  const count = (keys ?? object).length;
  for (let index = 0; index < count; index++) {
    const key = keys ? keys[index] : index;
    const member = object[key];
    if (keys && member === undefined) continue;
    try {
      const text = encodeWithin(member, room, parents);
      const part = keys ? `${encodeWithin(key, room, parents)}:${text}` : text;
      parts.push(part);
      room -= part.length + 1;
    } catch (error) {
      if (error instanceof Unfit) error.keys.unshift(key);
      throw error;
    }
    if (room < 1) throw tooLarge();
  }
  return parts.join(",");
}
