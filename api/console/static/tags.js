// Live values, their trends, and the dialog that writes one.

import { clearProblems } from "./actions.js";
import { element } from "./dom.js";

const SVG = "http://www.w3.org/2000/svg";
const MIN_SPAN_MS = 5_000;
const MAX_SPAN_MS = 300_000;
const TONES = { good: "good", uncertain: "warn", bad: "bad" };

const timeZone = document.body.dataset.zone;
const clock = new Intl.DateTimeFormat("en-GB", { timeZone, timeStyle: "medium" });
const latest = new Map();
const histories = new Map();

/** As the server's `value` filter. */
function shown(value) {
  if (typeof value === "number") return String(Number(Math.abs(value) >= 1 ? value.toFixed(3) : value.toPrecision(4)));
  const text = value === null ? "–" : typeof value === "string" ? value : JSON.stringify(value);
  return text.length <= 200 ? text : `${text.slice(0, 200)}…`;
}

function show(sample) {
  const holder = `[data-tag="${CSS.escape(sample.path)}"]`;
  for (const place of document.querySelectorAll(`${holder}[data-shows], ${holder} [data-shows]`)) {
    if (place.dataset.shows === "value") {
      place.textContent = shown(sample.value);
    } else if (place.dataset.shows === "quality") {
      place.replaceChildren(element("span", { class: `badge ${TONES[sample.quality]}` }, sample.quality));
      place.title = sample.reason ?? "";
    } else if (Date.parse(sample.timestamp) > Date.parse(place.firstElementChild.dateTime) + 1) {
      place.replaceChildren(element("time", { datetime: sample.timestamp }, clock.format(new Date(sample.timestamp))));
    }
  }
}

document.addEventListener("tag", ({ detail: sample }) => {
  latest.set(sample.path, sample);
  show(sample);
  if (!histories.has(sample.path)) histories.set(sample.path, []);
  const isNumber = sample.quality !== "bad" && ["number", "boolean"].includes(typeof sample.value);
  histories.get(sample.path).push({ at: performance.now(), number: isNumber ? Number(sample.value) : null });
});

// A fresh copy of the page may be older than the last event.
document.addEventListener("refreshed", () => {
  const onPage = new Set([...document.querySelectorAll("[data-tag]")].map((each) => each.dataset.tag));
  for (const [path, sample] of latest) {
    if (onPage.has(path)) show(sample);
    else [latest, histories].forEach((kept) => kept.delete(path));
  }
});

// Nothing is heard while the tab is hidden, so the line must not claim a steady value.
document.addEventListener("visibilitychange", () => {
  for (const points of histories.values()) points.push({ at: performance.now(), number: null });
});

function path(className, d) {
  const made = document.createElementNS(SVG, "path");
  made.setAttribute("class", className);
  made.setAttribute("d", d);
  return made;
}

/** Steps, since a tag holds its value until the next update. Bad quality leaves a gap. */
function draw(svg, points, now) {
  while (points.length > 1 && points[1].at < now - MAX_SPAN_MS) points.shift();
  const numbers = points.map((point) => point.number).filter((number) => number !== null);
  if (!numbers.length) return svg.replaceChildren();
  let [low, high] = [Math.min(...numbers), Math.max(...numbers)];
  if (low === high) [low, high] = [low - 1, high + 1];
  const spanMs = Math.min(MAX_SPAN_MS, Math.max(MIN_SPAN_MS, now - points[0].at));
  const x = (at) => Math.max(0, 100 - (100 * (now - at)) / spanMs).toFixed(2);
  const y = (number) => ((100 * (high - number)) / (high - low)).toFixed(2);
  const strokes = points.map(({ at, number }, index) => {
    if (number === null) return "";
    const start = points[index - 1]?.number == null ? `M${x(at)} ` : "V";
    return `${start}${y(number)}H${x(points[index + 1]?.at ?? now)}`;
  });
  svg.setAttribute("viewBox", "0 0 100 100");
  svg.setAttribute("preserveAspectRatio", "none");
  svg.replaceChildren(path("grid", "M0 0H100M0 50H100M0 100H100"), path("line", strokes.join("")));
  const labels = [...[high, (high + low) / 2, low].map(shown), `${Math.round(spanMs / 1000)} s ago`];
  svg.closest(".chart")?.querySelectorAll(".y span, .x :first-child").forEach((label, at) => (label.textContent = labels[at]));
}

setInterval(() => {
  for (const svg of document.querySelectorAll("[data-trend]")) draw(svg, histories.get(svg.dataset.trend) ?? [], performance.now());
}, 500);

document.addEventListener("click", ({ target }) => {
  const { write, type, note } = target.closest("[data-write]")?.dataset ?? {};
  if (write === undefined) return;
  const dialog = document.getElementById("write"), form = dialog.querySelector("form"), present = latest.get(write)?.value;
  const isFlag = type === "bool" || (!type && typeof present === "boolean");
  const isText = type === "string";
  const input = isFlag
    ? element("select", { name: "value", "data-json": true }, [true, false].map((flag) => element("option", { selected: flag !== present }, String(flag))))
    : element("input", { name: "value", "data-json": !isText, required: !isText, autocomplete: "off", placeholder: present == null ? "" : shown(present) });
  clearProblems(form);
  form.dataset.call = `PUT /tags/${encodeURIComponent(write)}/value`;
  form.querySelector("h2").textContent = `Write to ${write}`;
  form.querySelector("label").replaceChildren("New value", input, element("small", {}, note));
  dialog.showModal();
});
