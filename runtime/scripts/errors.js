// Turns what a script threw into a sentence with the script's own line.
// The engine gives all code one file name, so scripts are compiled below the sandbox's `ownLines`.

const MAX_ERROR_CHARS = 2000;
const SYNTAX_FRAME = /^ +at <input>:(\d+)/;
const CALL_FRAME = /^ +at (.*) \(<input>:(\d+):\d+\)$/gm;
const HINTS = [
  [/^Maximum call stack size exceeded/, "the script recurses too deeply"],
  [/not extensible/, "nothing can be added to a built-in or frozen object"],
  [/^(setTimeout|setInterval) is not defined/, "scripts have no timers, so use a delay step"],
  [/^(require|fetch|process) is not defined|^could not load module/, "scripts cannot reach outside the plant"],
  [/ is not defined$/, "it is neither a variable of this run nor declared with let or const"],
  [/cannot convert bigint to number/i, "whole numbers past 2 ** 53 are BigInts, so write 1n for 1"],
];

function linesOf(source) {
  return source.trimEnd().split(/\r\n?|\n/);
}

function syntaxLine(error) {
  return SYNTAX_FRAME.exec(error.stack)?.[1] - ownLines;
}

// The engine gives no line for a bad regular expression, so find the shortest beginning that has the error.
function searchLine(error, lines, compileSource) {
  let [low, high] = [1, lines.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    let isFound = false;
    try {
      compileSource(lines.slice(0, middle).join("\n"));
    } catch (other) {
      isFound = other.message === error.message && !syntaxLine(other);
    }
    if (isFound) high = middle;
    else low = middle + 1;
  }
  return low;
}

function describeSyntaxError(error, source, compileSource) {
  if (!(error instanceof SyntaxError)) return "SyntaxError: the script is nested too deeply, or its brackets do not match";
  const lines = linesOf(source);
  const line = syntaxLine(error) || searchLine(error, lines, compileSource);
  if (line <= lines.length) return `SyntaxError: ${error.message} (line ${line})`;
  return `SyntaxError: the script is unfinished, or its brackets do not match (line ${lines.length})`;
}

function lineOf(error) {
  // The line that matters is the one with `new Jam()`, not the one inside Jam's constructor.
  const constructors = [];
  for (let type = error.constructor; Error.isPrototypeOf(type); type = Object.getPrototypeOf(type)) {
    constructors.push(type.name);
  }
  for (const [, name, line] of String(error.stack).matchAll(CALL_FRAME)) {
    if (line > ownLines && !constructors.includes(name)) return line - ownLines;
  }
}

function describe(thrown) {
  if (!(thrown instanceof Error)) return `The script threw ${show(thrown, MAX_ERROR_CHARS)}`;
  const message = show(thrown.message, MAX_ERROR_CHARS);
  let text = thrown.name === "Error" ? message || "Error" : `${thrown.name}: ${message}`;
  const hint = thrown.name === "Error" ? undefined : HINTS.find(([pattern]) => pattern.test(message));
  if (hint) text += `; ${hint[1]}`;
  const line = lineOf(thrown);
  return text.slice(0, MAX_ERROR_CHARS) + (line ? ` (line ${line})` : "");
}

// With no memory left even for an error, the engine throws null.
function isOutOfMemory(thrown, script) {
  if (thrown === null) return !/(throw\s+|reject\w*\(\s*)null/.test(script.source);
  return thrown instanceof InternalError && thrown.message.startsWith("out of memory");
}
