// The layer of stations: a dot for each, and as many of their values as fit.

import { getJSON, readTable, requestURL } from "./api.js";
import { Cache } from "./cache.js";
import { byId, element, say } from "./dom.js";
import { HOUR, isoTime, secondsOf, tidy, unitSign, validName } from "./format.js";
import { map } from "./map.js";
import { nearest } from "./selection.js";

// Reports further than this from a field's valid time would be compared with it wrongly.
const MATCHES_WITHIN = HOUR / 2;
// The first column is often the altitude, which nobody came to see.
const FIRST_CHOICES = ["temperature", "t2m", "t"];
const LABEL_CELL = { width: 11, height: 8 };
const REACH_PIXELS = 8;
const LONGEST_LABEL = 16;
// A time's timeline has this many others on either side.
const TIMES_EACH_WAY = 250;

const listings = new Cache(20);
const tables = new Cache(8);

function list(dataset, table) {
  const url = requestURL(table, { dataset: dataset.name });
  return listings.get([url, dataset.snapshot], () => getJSON(url));
}

/** Loads what a view asks of a dataset of stations: at a field's valid time if one is given, or else at the view's. */
export async function loadLayer(dataset, view, valid) {
  const [runs, { elements }] = await Promise.all([list(dataset, "runs"), list(dataset, "elements")]);
  if (!runs.length) throw new Error(`${dataset.name} has no reports.`);
  const all = runs.map(({ run }) => secondsOf(run));
  const wanted = valid ?? secondsOf(view.time);
  const time = Number.isFinite(wanted) ? nearest(all, wanted) : all.at(-1);
  const start = Math.floor(all.indexOf(time) / TIMES_EACH_WAY) * TIMES_EACH_WAY;
  const choices = [...elements, { name: "id", text: true }];
  const named = (wanted) => choices.find(({ name }) => name === wanted);
  const chosen = [view.element, ...FIRST_CHOICES].map(named).find(Boolean) ?? choices.find(({ text }) => !text) ?? choices[0];
  const layer = { dataset, time, times: all.slice(Math.max(0, start - TIMES_EACH_WAY), start + 2 * TIMES_EACH_WAY), choices, chosen, levels: [], reports: [] };
  if (Math.abs(time - valid) > MATCHES_WITHIN) return { ...layer, time: undefined };

  const names = elements.map(({ name }) => name).filter((name) => name === chosen.name || name === "name");
  const request = { dataset: dataset.name, time: isoTime(time), elements: names };
  const columns = await tables.get([JSON.stringify(request), dataset.snapshot], async () => (await readTable("stations", request)).toColumns());
  const levelOf = (row) => String(columns.level?.[row] ?? "");
  const rows = Array.from(columns.id, (_, row) => row);
  const levels = [...new Set(rows.map(levelOf))].sort((a, b) => (b || Infinity) - (a || Infinity));
  const level = [view.at, view.level].find((name) => levels.includes(name)) ?? levels[0];
  const reports = rows.filter((row) => levelOf(row) === level).map((row) => (
    { id: columns.id[row], name: columns.name?.[row], lat: columns.lat[row], lon: columns.lon[row], value: columns[chosen.name][row] }
  ));
  return { ...layer, levels, level, reports };
}

const canvas = element("canvas", { className: "stations" });
map.getPane("shadowPane").append(canvas);

let shown;
let placed = [];

const labelOf = (value) => (typeof value === "number" ? String(tidy(value)) : value.slice(0, LONGEST_LABEL));

/** Takes the cells of the screen under a label, unless another has one of them. */
function claim(taken, x, y, width) {
  const cells = [];
  for (let column = Math.floor((x - 4) / LABEL_CELL.width); column <= (x + width + 8) / LABEL_CELL.width; column++) {
    for (let row = Math.floor((y - 7) / LABEL_CELL.height); row <= (y + 7) / LABEL_CELL.height; row++) {
      if (taken.has(row * 4096 + column)) return false;
      cells.push(row * 4096 + column);
    }
  }
  for (const cell of cells) taken.add(cell);
  return true;
}

function repaint() {
  const { x: width, y: height } = map.getSize();
  Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
  Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
  L.DomUtil.setPosition(canvas, map.containerPointToLayerPoint([0, 0]));
  const [corner, opposite] = [[0, 0], [width, height]].map((pixel) => map.containerPointToLatLng(pixel));
  const pixelsPerDegree = width / (opposite.lng - corner.lng);
  placed = [];
  for (const report of shown?.reports ?? []) {
    const y = (corner.lat - report.lat) * pixelsPerDegree;
    const east = (((report.lon - corner.lng) % 360) + 360) % 360;
    for (let x = east * pixelsPerDegree; y >= 0 && y <= height && x <= width; x += 360 * pixelsPerDegree) placed.push({ x, y, report });
  }

  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  Object.assign(pen, { font: "600 12px system-ui, sans-serif", textBaseline: "middle", lineJoin: "round", lineWidth: 3, strokeStyle: "#fff", fillStyle: "#17222e80" });
  for (const { x, y } of placed) pen.fillRect(x - 1, y - 1, 2, 2);
  pen.fillStyle = "#17222e";
  const taken = new Set();
  for (const { x, y, report: { value } } of placed) {
    if (value == null || !claim(taken, x, y, 7 * labelOf(value).length)) continue;
    pen.beginPath();
    pen.arc(x, y, 2.5, 0, 2 * Math.PI);
    pen.stroke();
    pen.fill();
    pen.strokeText(labelOf(value), x + 6, y);
    pen.fillText(labelOf(value), x + 6, y);
  }
}
map.on("move resize viewreset", () => shown && repaint());

/** Describes the station at a pixel of the map, if there is one. */
export function stationAt(pixel) {
  const distance = ({ x, y }) => Math.hypot(x - pixel.x, y - pixel.y);
  const found = placed.length && nearest(placed, 0, distance);
  if (!found || distance(found) > REACH_PIXELS) return undefined;
  const { id, name, value } = found.report;
  const reading = value == null ? "missing" : `${value} ${unitSign(shown.chosen.units)}`.trim();
  return `${reading}\n${[id, name].filter(Boolean).join(" ")}`;
}

/** Draws a layer, or clears it. */
export function drawLayer(layer) {
  shown = layer;
  repaint();
  if (!layer) return say("reports", "");
  const { dataset, chosen, level, time, reports } = layer;
  byId("caption").hidden = false;
  if (time === undefined) return say("reports", `${dataset.name} has no reports at this time`);
  const what = `${chosen.name}${chosen.units ? ` (${unitSign(chosen.units)})` : ""}${level ? ` at level ${level}` : ""}`;
  return say("reports", `${what} at ${reports.length.toLocaleString("en")} stations of ${dataset.name}, ${validName(time)}`);
}

/** Shows the whole of a layer. */
export function fitLayer({ reports }) {
  if (!reports.length) return;
  const bounds = L.latLngBounds(reports.map(({ lat, lon }) => [lat, lon > 180 ? lon - 360 : lon]));
  map.invalidateSize().fitBounds(bounds, { padding: [40, 40], maxZoom: 7, animate: false });
}
