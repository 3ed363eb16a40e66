// Log lines. Showing a value never fails, and takes no more work than the log has room for.

const SHOWN_DEPTH = 6;

function show(value, room, parents = []) {
  if (typeof value === "string") return parents.length ? quote(value.slice(0, room)) : value.slice(0, room);
  if (typeof value === "function") return `[function ${value.name}]`;
  if (typeof value !== "object" || value === null) return String(value);
  if (value === tags) return "[tags]";
  if (parents.includes(value)) return "[circular]";
  const kind = kindOf(value);
  if (kind === "Date") return value.toJSON() ?? "Invalid Date";
  if (kind === "Error" || kind === "RegExp") return String(value);
  if (parents.length === SHOWN_DEPTH) return `[${kind}]`;
  const isList = kind.endsWith("Array") || kind === "Set" || kind === "Map";
  const inside = [...parents, value];
  const parts = [];
  for (const item of isList ? value : Object.keys(value)) {
    if (room <= 0) break;
    const part = isList ? show(item, room, inside) : `${quote(item)}:${show(value[item], room, inside)}`;
    parts.push(part);
    room -= part.length + 1;
  }
  const label = kind === "Array" || kind === "Object" ? "" : `${kind} `;
  return isList ? `${label}[${parts}]` : `${label}{${parts}}`;
}

function format(values, room) {
  const parts = [];
  if (typeof values[0] === "string" && values.length > 1) {
    const fill = (mark) => (mark === "%%" ? "%" : values.length ? show(values.shift(), room) : mark);
    parts.push(values.shift().slice(0, room).replace(/%[sdifoOj%]/g, fill));
  }
  for (const value of values) parts.push(show(value, room));
  return parts.join(" ");
}

// Text that the worker can take: it would stop at a NUL, and refuse half a surrogate pair.
function printable(text) {
  return text.toWellFormed().replaceAll("\0", "\ufffd");
}

function keepLine(line) {
  run.logs.push(line);
  host.log(line);
}

function log(prefix, values) {
  if (run.logs === null) {
    run.logs = [];
    run.logRoom = limits.log_chars;
  }
  if (run.logRoom < 0) return;
  // One more than fits, so that a line that is too long is seen to be.
  const line = prefix + format(values, run.logRoom + 1);
  const room = run.logs.length < limits.log_lines ? run.logRoom : -1;
  if (room > 0 || room === line.length) keepLine(printable(line.slice(0, room)));
  run.logRoom = room - line.length;
  if (run.logRoom < 0) {
    keepLine(`The log was cut here: its limit is ${limits.log_lines} lines or ${limits.log_chars} characters.`);
  }
}

globalThis.console = {
  log: (...values) => log("", values),
  info: (...values) => log("", values),
  debug: (...values) => log("", values),
  warn: (...values) => log("Warning: ", values),
  error: (...values) => log("Error: ", values),
};
