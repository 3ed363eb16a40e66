// Compiles scripts and takes runs from start to finish. This file is the last, and exports to engine.py.

const IDENTIFIER = /[\p{ID_Start}$_][\p{ID_Continue}$]*/gu;
const PADDING = "\n".repeat(ownLines);
const OUT_OF_MEMORY = Symbol();
const evaluate = eval;
const { create, hasOwn } = Object;

let run = create(null);

// Variables come from a `with` around the script. So it compiles once whatever variables a run has, and its
// own declarations win. Each run gets a new function object, and nothing in it can name the maker.
function compile(source) {
  const words = new Set(source.match(IDENTIFIER));
  const script = {
    source,
    make: null,
    problem: null,
    usesEvent: words.delete("event"),
    usesTrigger: words.delete("$trigger"),
    names: [...words].filter((word) => !hasOwn(globalThis, word)),
  };
  const wrap = (body) => `${words.has("await") ? "async " : ""}function(){"use strict";${body}\n}`;
  const compileSource = (body) => evaluate(`${PADDING}(function(){with(this)return ${wrap(body)}})`);
  begin(script);
  try {
    script.make = compileSource(source);
    if (Function.prototype.toString.call(script.make.call(create(null))) !== wrap(source)) {
      script.problem = "SyntaxError: the script has a } that closes nothing";
    }
  } catch (error) {
    if (isOutOfMemory(error, script)) throw error;
    script.problem = describeSyntaxError(error, source, compileSource);
  }
  return script;
}

// Making an object costs more than most scripts do, so `run` is reused until a script that waits keeps it.
function begin(script) {
  run.script = script;
  run.value = "null";
  run.notes = "";
  run.error = run.logs = run.calls = run.unhandled = null;
  run.noteCount = run.outputChars = run.callCount = 0;
  run.hasEnded = false;
}

function scopeFor(script, variables, trigger) {
  const scope = create(null);
  const own = script.usesEvent ? copy(variables) : null;
  const { names } = script;
  for (let index = 0; index < names.length; index++) {
    const name = names[index];
    if (!hasOwn(variables, name)) continue;
    const value = (own ?? variables)[name];
    scope[name] = own === null && typeof value === "object" ? copy(value) : value;
  }
  if (own !== null) scope.event = { parameters: own };
  if (script.usesTrigger) scope.$trigger = decode(trigger);
  return scope;
}

function start(script, variables, trigger) {
  begin(script);
  if (script.problem !== null || variables === null) {
    run.error = script.problem;
    run.hasEnded = true;
    return;
  }
  try {
    const body = script.make.call(scopeFor(script, variables, trigger));
    const result = body();
    if (result === undefined) run.hasEnded = true;
    else if (typeof result?.then === "function") Promise.resolve(result).then(succeed).catch(fail);
    else succeed(result);
  } catch (thrown) {
    fail(thrown);
  }
}

function succeed(value) {
  if (value !== undefined) run.value = encode(value, "The returned value");
  run.hasEnded = true;
}

function fail(thrown) {
  run.hasEnded = true;
  if (run.error !== null) return;
  // It stays so if there is no memory left to describe what was thrown.
  run.error = OUT_OF_MEMORY;
  try {
    if (!isOutOfMemory(thrown, run.script)) run.error = describe(thrown);
  } catch (error) {
    if (!isOutOfMemory(error, run.script)) run.error = "The script threw something that cannot be shown";
  }
}

// A script may come to await a promise after it was rejected, so this is judged only at its end.
host.rejections.track = (promise, ...reason) => {
  if (reason.length) (run.unhandled ??= new Map()).set(promise, reason[0]);
  else run.unhandled?.delete(promise);
};

function resume(suspended) {
  run = suspended;
}

function expectCalls(count) {
  if (run.hasEnded || run.callCount !== count) {
    fail(new Error("The script lost its worker while it waited, and could not be restored"));
  }
}

function answer(text) {
  if (run.hasEnded) return;
  const [number, refusal, value] = decode(text);
  const { resolve, reject, error } = run.calls.get(number);
  run.calls.delete(number);
  if (refusal === null) resolve(value);
  else reject(Object.defineProperty(error, "message", { value: refusal, writable: true, configurable: true }));
}

// Gives the fields of an Outcome as JSON. Of a run that goes on waiting, only the logs count.
function finish() {
  const isWaiting = !run.hasEnded && run.calls?.size > 0;
  if (!isWaiting && run.unhandled?.size) fail(run.unhandled.values().next().value);
  // A promise's rejection gets lost if there is no memory to pass it on.
  if (run.error === OUT_OF_MEMORY || (!run.hasEnded && !isWaiting && host.wasMemoryFull())) throw null;
  if (isWaiting) host.suspend(run);
  else if (!run.hasEnded) run.error = "The script awaits a promise that nothing can settle";
  else if (run.calls !== null && run.error === null) {
    for (const { label } of run.calls.values()) log("Warning: ", [`the script ended without awaiting ${label}`]);
  }
  const { error, value, logs, notes } = run;
  if (isWaiting) run = create(null);
  else run.calls = run.unhandled = null;
  const lines = logs === null ? "[]" : quote(logs);
  if (error === null && !isWaiting) return "[null," + value + "," + lines + ",[" + notes + "]]";
  return `[${quote(error?.toWellFormed() ?? null)},null,${lines},[]]`;
}

lockDown();
return (name) => ({ compile, decode, start, resume, expectCalls, answer, finish })[name];
