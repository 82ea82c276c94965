// The value under the mouse. It is read from the gateway, since a statistic between cells is not a blend of the cells' own.

import { readArrays } from "./api.js";
import { Cache } from "./cache.js";
import { measure } from "./caption.js";
import { versionOf } from "./catalogue.js";
import { byId, say } from "./dom.js";
import { modulo360 } from "./field.js";
import { clock, number, place } from "./format.js";
import { map, pointOf } from "./map.js";
import { mapRequest, windRequest } from "./requests.js";
import { reportAt } from "./stations.js";
import { unitSign } from "./units.js";

const GAP_PIXELS = 14;

const answers = new Cache(30);

let shown = {};
let cursor;
let isAsking = false;

async function valuesAt(request, point) {
  const asked = { ...request, points: [point] };
  const { columns } = await answers.get([asked, versionOf(asked)], (signal) => readArrays(asked, signal));
  return columns.map(({ values }) => values[0]);
}

async function reading(selection, point) {
  const [value] = await valuesAt(mapRequest(selection), point);
  const { factor, sign } = measure(selection);
  const isWhole = factor !== 1 || selection.variable.kind === "category";
  return Number.isNaN(value) ? "" : `${isWhole ? Math.round(value * factor) : number(value)} ${sign}`.trim();
}

async function windReading(selection, point) {
  const [u, v] = await valuesAt(windRequest(selection), point);
  const from = Math.round(modulo360((Math.atan2(-u, -v) * 180) / Math.PI));
  return Number.isNaN(u + v) ? "" : `${Math.round(Math.hypot(u, v))} kt from ${from}°`;
}

async function describePlace({ selection, contours, barbs }, point) {
  const lines = await Promise.all([
    reading(selection, point),
    contours?.field && reading(contours.selection, point),
    barbs?.u && windReading(barbs.selection, point),
  ]);
  return lines.some(Boolean) && [...lines, place(point)].filter(Boolean).join("\n");
}

function describeReport({ id, name, value, time }, { chosen, time: wanted }) {
  const text = value == null ? "missing" : `${value} ${unitSign(chosen.units)}`.trim();
  return `${text}\n${[id, name, time !== wanted && `at ${clock(time)}`].filter(Boolean).join(" ")}`;
}

function follow() {
  const { style, offsetWidth, offsetHeight } = byId("readout");
  const beside = (at, size, room) => (at + GAP_PIXELS + size < room ? at + GAP_PIXELS : at - GAP_PIXELS - size);
  style.left = `${beside(cursor.x, offsetWidth, map.getSize().x)}px`;
  style.top = `${byId("map").offsetTop + beside(cursor.y, offsetHeight, map.getSize().y)}px`;
}

/** Asks for one place at a time. Meanwhile the box keeps the last value, together with its place. */
async function refresh() {
  if (!cursor) return say("readout");
  follow();
  if (isAsking) return undefined;
  const [{ frame, stations }, pixel] = [shown, cursor];
  const point = pointOf(map.containerPointToLatLng(pixel));
  const report = reportAt(pixel);
  isAsking = true;
  byId("readout").ariaBusy = "true";
  const hasPlace = frame && !frame.isSideBySide && Math.abs(point[0]) <= 90;
  // A gateway that fails is reported where the map is loaded.
  const text = report ? describeReport(report, stations) : hasPlace && (await describePlace(frame, point).catch(() => ""));
  isAsking = false;
  if (cursor && shown.frame === frame) say("readout", text);
  if (pixel !== cursor || shown.frame !== frame) await refresh();
  else follow();
  byId("readout").ariaBusy = String(isAsking);
  return undefined;
}

export function drawReadout(frame, stations) {
  shown = { frame, stations };
  say("readout");
  refresh();
}

// A finger has no cursor, and the mouse events that a browser makes up for it would leave a box behind.
for (const type of ["pointermove", "pointerdown", "pointerleave"]) {
  byId("map").addEventListener(type, (event) => {
    cursor = type === "pointermove" && event.pointerType === "mouse" && !event.buttons ? map.mouseEventToContainerPoint(event).floor() : undefined;
    refresh();
  });
}
