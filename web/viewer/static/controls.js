// The pickers, the threshold and the timeline.

import { levelName } from "./caption.js";
import { byId, element } from "./dom.js";
import { DAY, date, isoTime, runName, span, unitSign, validName, weekday } from "./format.js";
import { isSynthetic, viewOf } from "./selection.js";

const RUNS_EACH_WAY = 200;
const DAY_LABEL_PIXELS = 56;

// What a choice makes meaningless.
const RESETS = {
  dataset: { run: undefined, compare: undefined, threshold: undefined },
  variable: { threshold: undefined, period: undefined, units: undefined },
  units: { threshold: undefined },
};

let shown;
let thresholds = [];

/** Choices are pairs of value and label. They are replaced only if they differ, since that would close an open list. */
function offer(id, choices, value, least = 1) {
  const picker = byId(id);
  const same = (option, i) => option.value === choices[i][0] && option.textContent === choices[i][1];
  if (picker.length !== choices.length || ![...picker.options].every(same)) {
    picker.replaceChildren(...choices.map(([choice, label]) => new Option(label, choice)));
  }
  if (picker.value !== value) picker.value = value;
  picker.parentElement.hidden = choices.length < least;
}

function runChoices({ runs, run, analysis }) {
  const at = runs.indexOf(run);
  const near = runs.slice(Math.max(0, at - RUNS_EACH_WAY), at + RUNS_EACH_WAY).reverse();
  const choices = near.map((each) => [each.run, runName(each.time) + (each.state === "open" ? " (arriving)" : "")]);
  return analysis ? choices : [["latest", "Latest"], ...choices];
}

function drawDays() {
  if (!shown) return;
  const { times } = shown;
  const width = byId("days").clientWidth;
  const name = times.at(-1) - times[0] > 20 * DAY ? date : weekday;
  const labels = [];
  let free = 0;
  times.forEach((time, i) => {
    const left = (width * i) / Math.max(1, times.length - 1);
    const startsDay = i ? Math.floor(time / DAY) > Math.floor(times[i - 1] / DAY) : time % DAY === 0;
    if (!startsDay || left < free || left > width - DAY_LABEL_PIXELS * 0.8) return;
    labels.push(element("span", {}, name(time)));
    labels.at(-1).style.left = `${left}px`;
    free = left + DAY_LABEL_PIXELS;
  });
  byId("days").replaceChildren(...labels);
}

export function drawDatasets(datasets, chosen) {
  offer("dataset", datasets.map((each) => [each.name, each.name + (isSynthetic(each) ? " (synthetic)" : "")]), chosen);
}

/** `stops` are the values that the threshold's slider moves between, if a probability is shown. */
export function drawControls(selection, stops) {
  const { variables, variable, levels, periods, threshold } = selection;
  const view = viewOf(selection);
  offer("run", runChoices(selection), view.run ?? selection.run.run);
  offer("variable", variables.map(({ id, title }) => [id, title === id ? id : `${title} (${id})`]), view.variable);
  offer("level", levels.filter(({ name }) => name).map((level) => [level.name, levelName(selection, level)]).reverse(), view.level);
  offer("period", [["stored", "As stored"], ...periods.map((period) => [span(period), span(period)])], view.period, 2);
  offer("show", selection.shows, view.show);
  offer("units", variable.unitChoices.map((units) => [units, unitSign(units)]), view.units, 2);

  byId("probability").hidden = !stops;
  if (stops) {
    thresholds = stops;
    byId("threshold").value = threshold;
    Object.assign(byId("threshold-slider"), { max: stops.length - 1, value: stops.findLastIndex((stop) => stop <= threshold) });
  }

  byId("map-code").hidden = false;
  drawTimeline(selection);
}

/** Leaves only what stations without a field need. */
export function drawStationsAlone(layer) {
  for (const id of ["run", "variable", "level", "period", "show", "units"]) offer(id, []);
  byId("probability").hidden = byId("map-code").hidden = true;
  drawTimeline(layer);
}

/** Offers some datasets of stations, and the choices of the layer that is shown, if one is. */
export function drawLayerControls(datasets, layer) {
  offer("stations", [["", "None"], ...datasets.map(({ name }) => [name, name])], layer?.dataset.name ?? "", 2);
  offer("element", layer?.choices.map(({ name }) => [name, name]) ?? [], layer?.chosen.name);
  offer("at", layer?.levels.map((level) => [level, level || "None"]) ?? [], layer?.level, 2);
}

function drawTimeline(selection) {
  shown = selection;
  const { times, time } = selection;
  byId("timeline").hidden = false;
  Object.assign(byId("step"), { max: times.length - 1, value: times.indexOf(time), ariaValueText: validName(time) });
  byId("earlier").disabled = time === times[0];
  byId("later").disabled = time === times.at(-1);
  byId("play").disabled = times.length < 2;
  drawDays();
}

/** Calls `change` with the keys of the view that the user alters. */
export function watchControls(change) {
  for (const picker of document.querySelectorAll("header select")) {
    picker.addEventListener("change", () => {
      const key = picker.id === "run" && shown.analysis ? "time" : picker.id;
      change({ ...RESETS[key], [key]: picker.value });
    });
  }
  byId("threshold").addEventListener("change", ({ target }) => change({ threshold: target.value || undefined }));
  byId("threshold-slider").addEventListener("input", ({ target }) => change({ threshold: String(thresholds[target.value]) }));
  byId("step").addEventListener("input", ({ target }) => change({ time: isoTime(shown.times[target.value]) }));
  new ResizeObserver(drawDays).observe(byId("track"));
}
