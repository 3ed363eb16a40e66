// A cron schedule: a builder for the common ones, the expression itself, and its next times.

import { api } from "./api.js";
import { debounced, element } from "./dom.js";
import { select, textInput } from "./inputs.js";

const DAYS = [[1, "Mon"], [2, "Tue"], [3, "Wed"], [4, "Thu"], [5, "Fri"], [6, "Sat"], [0, "Sun"]];
const MODES = [["hourly", "Every hour"], ["daily", "Every day"], ["weekly", "Every week"], ["custom", "Custom"]];

/** What the builder can show of an expression. */
function read(expression) {
  const [, minute, hour, days] = /^([0-5]?\d) (\*|[01]?\d|2[0-3]) \* \* (\*|[0-6](?:,[0-6])*)$/.exec(expression.trim()) ?? [];
  if (!minute || (hour === "*" && days !== "*")) return { mode: "custom" };
  const plan = { mode: hour === "*" ? "hourly" : days === "*" ? "daily" : "weekly", minute: Number(minute) };
  return { ...plan, ...(hour !== "*" && { hour: Number(hour) }), ...(days !== "*" && { days: days.split(",").map(Number) }) };
}

function written({ mode, minute, hour, days }) {
  return `${minute} ${mode === "hourly" ? "*" : hour} * * ${mode === "weekly" ? days.toSorted().join(",") : "*"}`.trim();
}

/** The time as the schedule's own zone has it, which is how the server gives it. */
function nextTime(time) {
  const day = new Date(`${time.slice(0, 10)}T12:00Z`).toLocaleDateString("en-GB", { timeZone: "UTC", weekday: "short", day: "numeric", month: "short", year: "numeric" });
  return element("li", { title: time }, `${day.replace(",", "")}, ${time.slice(11, 16)}`);
}

const labelled = (text, input) => element("label", { class: "field" }, text, input);
const twoDigits = (number) => String(number).padStart(2, "0");

export function scheduleInput(slot, schema, form) {
  const expression = () => slot.get() ?? schema.default ?? "";
  const plan = { minute: 0, hour: 6, days: [1, 2, 3, 4, 5], ...read(expression()) };
  const text = textInput(slot, schema), times = element("div", { class: "next-times", "aria-live": "polite" });

  function build(change) {
    Object.assign(plan, change);
    if (plan.mode !== "custom") slot.set((text.value = written(plan)));
    fit();
  }

  const mode = select(MODES, plan.mode, (chosen) => build({ mode: chosen }));
  const minute = select([...Array(60).keys()].map((at) => [at, `:${twoDigits(at)}`]), plan.minute, (at) => build({ minute: at }));
  const time = element("input", { type: "time", oninput: () => time.value && build({ hour: Number(time.value.slice(0, 2)), minute: Number(time.value.slice(3, 5)) }) });
  const ticks = DAYS.map(([day]) => element("input", { type: "checkbox", value: day, onchange: () => build({ days: ticks.filter((tick) => tick.checked).map((tick) => Number(tick.value)) }) }));
  const parts = {
    minute: labelled("At minute", minute),
    time: labelled("At", time),
    days: element("div", { class: "ticks full", role: "group", "aria-label": "On these days" }, ticks.map((tick, at) => element("label", {}, tick, DAYS[at][1]))),
  };

  function fit() {
    mode.selectedIndex = MODES.findIndex(([name]) => name === plan.mode);
    minute.selectedIndex = plan.minute;
    if (document.activeElement !== time) time.value = `${twoDigits(plan.hour)}:${twoDigits(plan.minute)}`;
    for (const tick of ticks) tick.checked = plan.days.includes(Number(tick.value));
    parts.minute.hidden = plan.mode !== "hourly";
    parts.time.hidden = !["daily", "weekly"].includes(plan.mode);
    parts.days.hidden = plan.mode !== "weekly";
  }

  let asked;
  async function preview() {
    const query = String(new URLSearchParams({ schedule: expression(), timeZone: slot.parent.get().timeZone ?? "", count: 6 }));
    if (query === asked) return;
    asked = query;
    const shown = await api("GET", `/cron/preview?${query}`).then(
      (answer) => [element("b", {}, answer.description), element("ol", { "aria-label": "Next times" }, answer.times.map(nextTime)), ...answer.warnings.map((warning) => element("p", { class: "toned warn" }, warning))],
      (refusal) => [element("span", { class: "toned bad" }, refusal.problems?.[0]?.message ?? refusal.message)],
    );
    if (query === asked) times.replaceChildren(...shown);
  }

  text.classList.add("mono");
  text.addEventListener("input", () => {
    Object.assign(plan, read(text.value));
    fit();
  });
  form.watchers.push(debounced(preview, 150));
  fit();
  preview();
  return element("div", { class: "fields", "data-group": true }, labelled("Repeat", mode), parts.minute, parts.time, labelled("Cron expression", text), parts.days, element("div", { class: "full" }, times));
}
