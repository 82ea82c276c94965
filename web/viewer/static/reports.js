// Loads the reports of stations: all at one time, or one station's history.

import { readTable } from "./api.js";
import { Cache } from "./cache.js";
import { list, versionOf } from "./catalogue.js";
import { HOUR, secondsOf } from "./format.js";
import { timeRange } from "./requests.js";
import { pickTime, swapped, windowOf } from "./selection.js";

// A report counts for a time if it is no further from it than this. Of a station's reports, the nearest counts.
const MATCHES_WITHIN = HOUR / 2;
const FIRST_CHOICES = ["temperature", "t2m", "t"];
// These describe the station, and nobody came to see them.
const NOT_WEATHER = /^(alt|altitude|elev|elevation|height|grade|station_\w+)$/;

const tables = new Cache(12);

const read = (request) => tables.get([request, versionOf(request)], async (signal) => {
  const columns = (await readTable("stations", request, signal)).toColumns();
  return Array.from(columns.id, (id, row) => ({
    id, time: columns.time[row] / 1000, name: columns.name?.[row], lat: columns.lat[row], lon: columns.lon[row],
    level: String(columns.level?.[row] ?? ""), value: columns[request.elements[0] ?? "id"][row],
  }));
});

/** Chooses the element and the time of a dataset of stations. `valid` is the time of the field beneath, if there is one. */
export async function selectStations(dataset, view, valid) {
  const asked = { dataset: dataset.name };
  const [steps, { elements }] = await Promise.all([list("runs", asked, (runs) => runs.map(({ run }) => secondsOf(run))), list("elements", asked)]);
  if (!steps.length) throw new Error(`${dataset.name} has no reports.`);
  const choices = [...elements, { name: "id", text: true }];
  const named = (wanted) => choices.find(({ name }) => name === wanted);
  const numbers = choices.filter(({ text }) => !text);
  const chosen = [view.element, ...FIRST_CHOICES].map(named).find(Boolean) ?? numbers.find(({ name }) => !NOT_WEATHER.test(name)) ?? choices[0];
  const window = windowOf(dataset, valid ?? secondsOf(view.time));
  const when = valid === undefined ? pickTime(dataset, steps, view.time, steps.at(-1), window) : { steps, time: valid, notes: [] };
  const notes = [...when.notes, ...swapped("element", view.element, chosen.name, dataset.name)];
  return { dataset, choices, chosen, ...when, notes, hasNames: Boolean(named("name")) };
}

function elementsOf({ chosen, hasNames }) {
  return [...new Set([chosen.name, hasNames && "name"])].filter((name) => name && name !== "id");
}

/** Adds `reports`, one for each station, and the `request` that gave them. */
export async function loadReports(layer, view) {
  const { dataset, steps, time, chosen } = layer;
  const near = steps.filter((step) => Math.abs(step - time) <= MATCHES_WITHIN);
  if (!near.length) return { ...layer, levels: [], reports: [] };
  const request = { dataset: dataset.name, elements: elementsOf(layer), time: timeRange(near) };
  const rows = await read(request);
  const levels = [...new Set(rows.map(({ level }) => level))].sort((a, b) => (b || Infinity) - (a || Infinity));
  const level = [view.at, view.level].find((name) => levels.includes(name)) ?? levels[0];
  const distance = (report) => (report.value == null ? 2 * MATCHES_WITHIN : 0) + Math.abs(report.time - time);
  const best = new Map();
  for (const row of rows) {
    if (row.level === level && !(best.has(row.id) && distance(best.get(row.id)) <= distance(row))) best.set(row.id, row);
  }
  const reports = [...best.values()].map((report) => (chosen.name === "id" ? { ...report, value: report.id } : report));
  return { ...layer, levels, level, reports, request };
}

export function historyRequest(layer, id, times) {
  const time = timeRange([times[0] - MATCHES_WITHIN, times.at(-1) + MATCHES_WITHIN]);
  return { dataset: layer.dataset.name, elements: elementsOf(layer), id: [id], time };
}

/** One station's reports from the first to the last of some times, at the layer's level. */
export async function loadHistory(layer, id, times) {
  const rows = await read(historyRequest(layer, id, times)).catch((error) => (error.status === 404 ? [] : Promise.reject(error)));
  return rows.filter(({ level }) => level === (layer.level ?? rows[0].level));
}
