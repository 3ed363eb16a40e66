// Calls to the same routes that any client uses.

export class Refusal extends Error {
  constructor(sentence, problems = []) {
    super(sentence[0].toUpperCase() + sentence.slice(1));
    this.problems = problems;
  }
}

/** As JSON.parse, but a 64-bit integer keeps its digits. It is never rounded on its way to a machine. */
export function parseJson(text) {
  return JSON.parse(text, (_key, value, context) => {
    if (typeof value !== "number" || Math.abs(value) <= Number.MAX_SAFE_INTEGER) return value;
    return context ? JSON.rawJSON(context.source) : String(value);
  });
}

/** What someone typed where any value may stand: JSON if it is that, and else text. */
export function typedValue(text) {
  try {
    return parseJson(text);
  } catch {
    return text;
  }
}

export function signInAgain() {
  location.assign(`/signin?next=${encodeURIComponent(location.pathname + location.search)}`);
}

/** Gives the response, or throws a Refusal with the server's sentence. */
export async function request(method, url, body) {
  let response;
  try {
    const content = body === undefined ? {} : { body: JSON.stringify(body), headers: { "Content-Type": "application/json" } };
    response = await fetch(url, { method, ...content });
  } catch {
    throw new Refusal(`The service did not answer${method === "GET" ? "" : ", so it is not known whether this was done"}.`);
  }
  if (response.ok) return response;
  if (response.status === 401 && location.pathname !== "/signin") {
    throw new Refusal("You are signed out. Sign in again in another tab to keep what you typed here.");
  }
  const answer = await response.json().catch(() => ({ error: `The service answered ${response.status}.` }));
  throw new Refusal(answer.error, answer.problems);
}

/** api("PUT", "/tags/Oven.Fan/value", {value: true}) gives the JSON answer. */
export async function api(method, path, body) {
  const text = await (await request(method, `/api/v1${path}`, body)).text();
  return text ? parseJson(text) : null;
}
