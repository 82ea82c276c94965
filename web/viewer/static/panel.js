// The panel for one place: the plume, a station's reports, and the further rows of a meteogram.

import { numbersOf } from "./address.js";
import { catalogue } from "./catalogue.js";
import { axisWidth, drawChart } from "./chart.js";
import { variableOptions } from "./controls.js";
import { byId, element, offer, say } from "./dom.js";
import { HOUR, date, isoTime, number, place, secondsOf, validName } from "./format.js";
import { plumeRequest } from "./requests.js";
import { nearest } from "./selection.js";
import { comparisonChoices, comparisonsIn, loadRows, meteogramIn } from "./series.js";
import { showSnippets } from "./snippets.js";
import { change, view } from "./state.js";
import { atTime } from "./timeline.js";
import { usualMeteogram } from "./variables.js";

const COLOURS = ["#1668b0", "#d2571b", "#1d8a5b", "#8e44ad", "#b0235f", "#6b6410"];
const OBSERVED = "#17222e";
// A report this near to a time is shown as its value.
const REPORT_REACH = HOUR / 2;

/** The uPlots on show. */
export let charts = [];

let rows = [];
let timeline; // the selection whose times the map pages through
let asked = {};

/** The place that a view has chosen. */
export function pointIn({ point }) {
  const numbers = numbersOf(point, 2);
  return numbers && Math.abs(numbers[0]) <= 90 ? numbers : undefined;
}

function valueAt({ times, isObserved }, values, time) {
  const found = isObserved ? nearest(times, time) : time;
  return Math.abs(found - time) <= REPORT_REACH ? values?.[times.indexOf(found)] : undefined;
}

function drawValues(time = timeline.time) {
  const lines = rows[0]?.lines ?? [];
  const hasBand = lines.some(({ low }) => low);
  const cells = (tag, texts) => element("tr", {}, ...texts.filter((_, i) => hasBand || i % 2 === 0).map((text) => element(tag, {}, text)));
  const body = lines.map((line) => {
    const made = cells("td", [line.name, ...[line.low, line.centre, line.high].map((values) => number(valueAt(line, values, time)))]);
    made.firstChild.style.color = line.colour;
    return made;
  });
  const head = cells("th", [validName(time), "10%", lines.some(({ isMean }) => isMean) ? "Mean" : "Value", "90%"]);
  byId("plume-values").replaceChildren(...(lines.length ? [head, ...body] : []));
  for (const { output, lines: [line] } of rows.slice(1)) output.textContent = line ? number(valueAt(line, line.centre, time)) : "";
}

function clearCharts() {
  for (const chart of charts) chart.destroy();
  [charts, rows] = [[], []];
  for (const id of ["plume-values", "rows"]) byId(id).replaceChildren();
}

/** The first and last time of all lines, with some room if they are the same. */
function wholeSpan() {
  const ends = rows.flatMap(({ lines }) => lines.flatMap(({ times }) => [times[0], times.at(-1)]));
  const [first, last] = [Math.min(...ends), Math.max(...ends)];
  return first < last ? [first, last] : [first - 6 * HOUR, first + 6 * HOUR];
}

function zoomedSpan() {
  const [from, to] = view.zoom?.split(",").map(secondsOf) ?? [];
  const [first, last] = wholeSpan();
  return from < to && from < last && to > first ? [from, to] : undefined;
}

function zoomTo([from, to]) {
  const [first, last] = wholeSpan();
  const length = Math.max(to - from, HOUR);
  const start = Math.max(first, Math.min(from, last - length));
  change({ zoom: length < last - first ? [start, start + length].map((time) => isoTime(60 * Math.round(time / 60))).join(",") : undefined });
}

function zoomBy(factor) {
  const [from, to] = zoomedSpan() ?? wholeSpan();
  zoomTo([-0.5, 0.5].map((side) => timeline.time + side * factor * (to - from)));
}

/** Adds the heading of a further row, and returns the room for its chart. */
function addRow(row) {
  const without = () => change({ meteogram: meteogramIn(view).filter((id) => id !== row.id).join(";") });
  const remove = row.id ? [element("button", { ariaLabel: `Remove ${row.title}`, onclick: without }, "×")] : [];
  const room = element("div", { className: "chart", hidden: !row.lines.length });
  row.output = element("output", { ariaLive: "off" });
  byId("rows").append(element("div", { className: "row" }, element("h3", { title: row.lines[0]?.low ? "The mean, and the 10th to 90th percentile" : "" }, row.title), row.output, ...remove), room);
  return room;
}

function drawRows(loaded) {
  clearCharts();
  rows = loaded;
  byId("chart").hidden = !rows[0]?.lines.length;
  byId("plume").classList.toggle("several", rows.length > 1);
  const rooms = rows.map((row, i) => (i ? addRow(row) : byId("chart")));
  const options = {
    span: zoomedSpan() ?? wholeSpan(),
    axisWidth: axisWidth(rows),
    now: () => timeline.time,
    onCursor: drawValues,
    onPick: (time) => change(atTime(timeline, nearest(timeline.times, time))),
    onZoom: zoomTo,
  };
  rows.forEach((row, i) => {
    row.lines.forEach((line, k) => (line.colour = line.isObserved ? OBSERVED : COLOURS[k % COLOURS.length]));
    if (row.lines.length) charts.push(drawChart(rooms[i], row, options));
  });
  byId("plume-code").disabled = byId("zoom-in").disabled = !charts.length;
  byId("zoom-out").disabled = !charts.length || !zoomedSpan();
  drawValues();
}

function drawComparisons(choices, chosen) {
  // An address gives a dataset together with its run.
  const idFor = (id) => chosen.find((each) => each === id || each.startsWith(`${id}@`));
  const all = [...choices, ...chosen.filter((id) => !choices.some(([offered]) => idFor(offered) === id)).map((id) => [id, id])];
  const focused = [...byId("compare-choices").children].indexOf(document.activeElement);
  byId("compare").hidden = !all.length;
  byId("compare-choices").replaceChildren(...all.map(([id, label]) => {
    const toggled = idFor(id) ? chosen.filter((other) => other !== idFor(id)) : [...chosen, id];
    return element("button", { ariaPressed: String(Boolean(idFor(id))), onclick: () => change({ compare: toggled.join(",") }) }, label);
  }));
  byId("compare-choices").children[focused]?.focus();
}

function drawMeteogramControls(selection) {
  const shown = meteogramIn(view);
  const onclick = () => change({ meteogram: shown.length ? undefined : usualMeteogram(selection.variables).join(";") });
  Object.assign(byId("meteogram"), { hidden: !(selection?.variables.length > 1), ariaPressed: String(shown.length > 0), onclick });
  const others = shown.length && selection ? selection.variables.filter(({ id }) => id !== selection.variable.id && !shown.includes(id)) : [];
  offer("add-row", [["", "Add a variable…"], ...variableOptions(others)], "", 2);
}

function remarks(selection) {
  const { window, times } = timeline;
  const periodsMayDiffer = selection && comparisonsIn(view, selection).length && selection.periodName === "stored";
  const day = (time) => `${date(time)} ${isoTime(time).slice(0, 4)}`;
  return [
    periodsMayDiffer && "Periods are as stored, and may differ between the lines. Pick a period to compare like with like.",
    window && `This is ${day(times[0])} to ${day(times.at(-1))} of a longer record. Pick another date for the rest.`,
  ].filter(Boolean);
}

/** Makes the next `drawPanel` load again, if the last one failed or has not finished. Reports whether it has. */
export function forgetUnfinished() {
  if (asked.isDone !== false) return false;
  asked = { subject: asked.subject };
  return true;
}

export const panelHasFailed = () => Boolean(asked.hasFailed);

/** Empties the panel, whose charts would pass for a choice that cannot be drawn. */
export function clearPanel(point) {
  asked = {};
  clearCharts();
  Object.assign(byId("plume"), { hidden: !point, ariaBusy: "false" });
  for (const id of ["plume-about", "plume-notice"]) say(id);
}

/** Shows the view's place, for a field's selection, a layer of stations, or both. */
export async function drawPanel(selection, stations) {
  const point = pointIn(view);
  const station = stations && view.station;
  if (!point || (!selection && !station)) return clearPanel();
  timeline = selection ?? stations;
  const ofStation = station && [station, stations.dataset.name, stations.chosen.name, stations.window];
  const subject = JSON.stringify([point, selection && { ...plumeRequest(selection, point), time: selection.window }, ofStation, view.compare, view.meteogram]);
  const key = JSON.stringify([subject, view.zoom, stations?.level, catalogue.datasets.map(({ snapshot }) => snapshot)]);
  if (key === asked.key) {
    for (const chart of charts) chart.redraw(false);
    return drawValues();
  }
  if (subject !== asked.subject) clearPanel(point);
  const mine = (asked = { subject, key, isDone: false });
  byId("plume").ariaBusy = "true";
  const name = station && stations.reports.find(({ id }) => id === station)?.name;
  say("plume-title", station ? [station, name].filter(Boolean).join(" ") : place(point));
  drawMeteogramControls(selection);
  const chosen = selection ? comparisonsIn(view, selection) : [];
  const offering = (selection ? comparisonChoices(selection) : Promise.resolve([])).then((choices) => asked === mine && drawComparisons(choices, chosen));
  const loaded = await loadRows(selection, stations, view, point).catch((error) => [{ lines: [], notes: [error.message], mayPass: error.mayPass }]);
  if (asked !== mine) return undefined;

  mine.hasFailed = loaded.some(({ mayPass }) => mayPass);
  mine.isDone = !mine.hasFailed;
  say("plume-about", loaded[0].title);
  say("plume-notice", [...new Set(loaded.flatMap(({ notes }) => notes)), ...remarks(selection)].join(" "));
  byId("plume").classList.toggle("failed", mine.hasFailed);
  drawRows(loaded);
  await offering;
  if (asked === mine) byId("plume").ariaBusy = "false";
  return undefined;
}

export const closePanel = () => change({ point: undefined, station: undefined, zoom: undefined });

byId("plume-close").addEventListener("click", closePanel);
byId("plume-code").addEventListener("click", () => showSnippets(rows.flatMap(({ lines }) => lines.map(({ source }) => source))));
byId("zoom-in").addEventListener("click", () => zoomBy(1 / 3));
byId("zoom-out").addEventListener("click", () => zoomBy(3));
byId("add-row").addEventListener("change", ({ target }) => change({ meteogram: [...meteogramIn(view), target.value].join(";") }));
