// The pickers and the threshold. They are drawn from the selection, and write only to the view.

import { numbersOf } from "./address.js";
import { levelName } from "./caption.js";
import { catalogue, holdsStations, isSynthetic } from "./catalogue.js";
import { byId, fill, offer } from "./dom.js";
import { isoTime, runName, span } from "./format.js";
import { isLatest } from "./selection.js";
import { change, view } from "./state.js";
import { converter, unitSign } from "./units.js";
import { examplesFor, findVariable, firstChoice } from "./variables.js";

const NEARBY_EACH_WAY = 200;
const EXPRESSION = "=";
const NONE = ["", "None"];

// What a choice makes meaningless.
const RESETS = {
  dataset: ["run", "compare", "range", "zoom", "map"],
  variable: ["threshold", "period", "units", "range"],
  level: ["range"],
  contours: ["contour_level", "interval"],
  barbs: ["barb_level"],
  stations: ["element", "at", "station"],
};

/** The keys for a choice, with what follows from it. */
export function chosen(key, value) {
  return { ...Object.fromEntries((RESETS[key] ?? []).map((reset) => [reset, undefined])), [key]: value };
}

/** What the user has typed keeps its meaning in other units. */
function inUnits(units, { units: before, variable, show }) {
  const convert = (text, count, isDifference) => numbersOf(text, count)?.map(converter(before, units, isDifference)).join(",");
  return { units, threshold: convert(view.threshold, 1, variable.difference), range: convert(view.range, 2, variable.difference || show === "std") };
}

function nearby(items, item) {
  const at = items.indexOf(item);
  return items.slice(Math.max(0, at - NEARBY_EACH_WAY), at + NEARBY_EACH_WAY).reverse();
}

export const variableOptions = (variables) => variables.map(({ id, title }) => [id, title === id ? id : `${title} (${id})`]);

const levelOptions = (selection) => selection?.levels.map((level) => [level.name, levelName(selection, level)]).reverse() ?? [];

export function drawDatasets(dataset) {
  offer("dataset", catalogue.datasets.map((each) => [each.name, each.name + (isSynthetic(each) ? " (synthetic)" : "")]), dataset?.name);
  byId("search").hidden = byId("more").hidden = byId("places").parentElement.hidden = !dataset;
  byId("places").checked = view.places !== "off";
}

/** `base` is what `selectRun` gives. It is drawn by itself too, so that a faulty expression can be mended. */
export function drawRunControls(base) {
  const variable = base && (findVariable(base.variables, view.variable) ?? firstChoice(base.variables));
  const runs = base?.runs ? nearby(base.runs, base.run).map(({ run, time, state }) => [run, runName(time) + (state === "open" ? " (arriving)" : "")]) : [];
  offer("run", [["latest", "Latest"], ...runs], isLatest(view.run) ? "latest" : base?.run?.run, 2);
  offer("variable", base ? [...variableOptions(base.variables), [EXPRESSION, "Expression…"]] : [], variable?.isTyped ? EXPRESSION : variable?.id);
  byId("expression").parentElement.hidden = !variable?.isTyped;
  byId("variable").onchange = async ({ target: { value } }) => {
    await change(chosen("variable", value === EXPRESSION ? EXPRESSION + variable.expression : value));
    if (value === EXPRESSION) byId("expression").focus();
  };
  if (!variable?.isTyped) return;
  fill("expression", variable.expression);
  if (document.activeElement !== byId("expression") || !byId("examples").options.length) {
    byId("examples").replaceChildren(...examplesFor(base, catalogue.datasets).map(([text, meaning]) => new Option(meaning, text)));
  }
}

/** `stops` are the values that the threshold's slider moves between, if a probability is shown. */
export function drawFieldControls(selection, stops) {
  const { periods = [], shows = [], unitChoices = [], threshold } = selection ?? {};
  offer("level", levelOptions(selection), selection?.level?.name);
  offer("period", [["stored", "As stored"], ...periods.map((period) => [span(period), span(period)])], selection?.periodName, 2);
  offer("show", shows, selection?.show);
  offer("units", unitChoices.map((units) => [units, unitSign(units)]), selection?.units, 2);
  byId("units").onchange = ({ target }) => change(inUnits(target.value, selection));
  byId("probability").hidden = !stops;
  if (!stops) return;
  fill("threshold", threshold);
  const oninput = ({ target }) => change({ threshold: String(stops[target.value]) });
  Object.assign(byId("threshold-slider"), { max: stops.length - 1, value: stops.findLastIndex((stop) => stop <= threshold), oninput });
}

export function drawLayerControls(selection, { contours, barbs } = {}) {
  const variables = selection?.variables ?? [];
  const lines = [...variables.filter(({ kind, id }) => !kind && !id.startsWith("wind_direction")), ...(contours?.variable.isTyped ? [contours.variable] : [])];
  offer("contours", [NONE, ...variableOptions(lines)], contours?.variable.id ?? "", 2);
  offer("contour_level", levelOptions(contours), contours?.level?.name, 2);
  byId("interval").parentElement.hidden = !contours;
  fill("interval", view.interval ?? "");
  const winds = variables.filter(({ components }) => components).map(({ id, windTitle }) => [id, windTitle]);
  offer("barbs", [NONE, ...winds], barbs?.variable.id ?? "", 2);
  offer("barb_level", levelOptions(barbs), barbs?.level?.name, 2);
}

/** Offers the datasets of stations if they can lie over a field, and the choices of the one that is shown. */
export function drawStationControls(hasField, stations) {
  const names = catalogue.datasets.filter((each) => hasField && holdsStations(each)).map(({ name }) => [name, name]);
  offer("stations", [NONE, ...names], stations?.dataset.name ?? "", 2);
  offer("element", stations?.choices.map(({ name }) => [name, name]) ?? [], stations?.chosen.name);
  offer("at", stations?.levels.map((level) => [level, level || "None"]) ?? [], stations?.level, 2);
}

/** An analysis and stations have no runs to choose between, but times. A long record also has a date to type. */
export function drawTimeControls(selection) {
  const isRecord = selection && !selection.run;
  const times = isRecord ? nearby(selection.steps, selection.time).map((time) => [isoTime(time), runName(time)]) : [];
  offer("time", [["latest", "Latest"], ...times], isRecord && !isLatest(view.time) ? isoTime(selection.time) : "latest", 2);
  byId("date").parentElement.hidden = !isRecord || selection.dataset.runs <= NEARBY_EACH_WAY;
  if (isRecord) fill("date", isoTime(selection.time).slice(0, 10));
}

const on = (id, keysOf) => byId(id).addEventListener("change", ({ target }) => change(keysOf(target.value, target)));

for (const id of ["dataset", "run", "time", "level", "period", "contours", "contour_level", "interval", "barbs", "barb_level", "stations", "element", "at", "threshold"]) {
  on(id, (value) => chosen(id, value));
}
on("show", (show) => ({ show, range: [show, view.show].includes("std") ? undefined : view.range }));
on("places", (_, box) => ({ places: box.checked ? undefined : "off" }));
on("expression", (text) => chosen("variable", text.trim() && EXPRESSION + text.trim()));
on("date", (day) => (day >= "1000" ? { time: `${day}T${/T(.*)/.exec(view.time)?.[1] ?? "00:00:00Z"}`, zoom: undefined } : {}));
byId("more").addEventListener("click", ({ target }) => (target.ariaExpanded = String(target.ariaExpanded !== "true")));
