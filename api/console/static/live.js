// Keeps a page current.
//
// An element with an id and data-live is replaced by its twin from a fresh copy of the page: after each
// action, every few seconds (data-every="2" for sooner), and on the events it lists (data-live="run device").
// A ticked checkbox with the id "hold" stops that. The tags named by data-tag arrive as "tag" events on the document.

import { parseJson, signInAgain } from "./api.js";
import { dropBlanks, morph, parseHtml } from "./dom.js";

const EVERY_S = 10;
const MAX_QUERY_CHARS = 60000;
// The service also runs a plant, so a page that is slow to make is asked for less often.
const MIN_REST_MS = 1000;
const REST_PER_WORK = 20;

let source, timer, newest = 0, dueAt = Infinity, restUntil = 0;

const all = (selector) => [...document.querySelectorAll(selector)];
const showLost = (isLost) => (document.getElementById("lost").hidden = !isLost);

export async function refresh() {
  const mine = ++newest, began = performance.now();
  clearTimeout(timer);
  dueAt = Infinity;
  restUntil = began + MIN_REST_MS;
  try {
    const response = await fetch(location.href, { headers: { Accept: "text/html" }, signal: AbortSignal.timeout(10000) });
    const page = parseHtml(await response.text());
    if (mine !== newest) return;
    if (response.status === 401 || response.redirected) {
      // Leaving would lose what someone is typing into an editor.
      return document.querySelector("[data-unsaved]") ? undefined : signInAgain();
    }
    if (response.status === 403 || response.status === 404) return location.reload();
    showLost(response.status >= 500);
    for (const region of all("[data-live]")) {
      const twin = page.getElementById(region.id);
      if (twin) morph(region, twin);
    }
    document.dispatchEvent(new Event("refreshed"));
    restUntil = began + Math.max(MIN_REST_MS, Math.min(5000, (performance.now() - began) * REST_PER_WORK));
  } catch {
    showLost(true);
  } finally {
    if (mine === newest) keepWatch();
  }
}

function refreshWithin(delayMs) {
  if (document.getElementById("hold")?.checked) return;
  const at = Math.max(restUntil, performance.now() + delayMs);
  if (document.hidden || at >= dueAt) return;
  clearTimeout(timer);
  dueAt = at;
  timer = setTimeout(refresh, at - performance.now());
}

function keepWatch() {
  // A hidden tab gives its connection back: a browser has only six for each host.
  if (document.hidden) return source?.close();
  refreshWithin(1000 * Math.min(EVERY_S, ...all("[data-every]").map((region) => region.dataset.every)));
  const kinds = new Set(all("[data-live]").flatMap((region) => region.dataset.live.split(" ")));
  const url = new URL("/api/v1/events", location);
  for (const path of new Set(all("[data-tag]").map((each) => each.dataset.tag))) {
    if (url.search.length < MAX_QUERY_CHARS) url.searchParams.append("tags", path);
  }
  if (source?.url === url.href && source.readyState !== EventSource.CLOSED) return;
  source?.close();
  source = new EventSource(url);
  source.addEventListener("error", () => refreshWithin(200));
  source.addEventListener("open", () => showLost(false));
  source.addEventListener("tag", (event) => document.dispatchEvent(new CustomEvent("tag", { detail: parseJson(event.data) })));
  for (const kind of kinds) source.addEventListener(kind, () => refreshWithin(0));
}

if (document.getElementById("lost")) {
  dropBlanks(document);
  restUntil = performance.now() + MIN_REST_MS;
  keepWatch();
  document.addEventListener("visibilitychange", () => (document.hidden ? keepWatch() : refresh()));
  document.getElementById("hold")?.addEventListener("change", refresh);
  window.addEventListener("pagehide", () => source?.close());
}
