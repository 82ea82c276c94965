// The layer of stations: a dot for each, and as many of their values as fit.

import { brief } from "./format.js";
import { INK, Room, canvasLayer, label } from "./map.js";
import { nearest } from "./selection.js";

const LONGEST_LABEL = 16;

let placed = [];

const labelOf = (value) => (typeof value === "number" ? brief(value) : value.slice(0, LONGEST_LABEL));

const show = canvasLayer("stations", (pen, screen, reports) => {
  placed = reports.flatMap((report) => {
    const y = screen.y(report.lat);
    return y >= 0 && y <= screen.height ? Array.from(screen.xs(report.lon), (x) => ({ x, y, report })) : [];
  });
  Object.assign(pen, { font: "600 12px system-ui, sans-serif", fillStyle: `${INK}80` });
  for (const { x, y } of placed) pen.fillRect(x - 1, y - 1, 2, 2);
  pen.fillStyle = INK;
  const room = new Room();
  for (const { x, y, report: { value } } of placed) {
    if (value == null || !room.claim(x - 4, y, 12 + 7 * labelOf(value).length)) continue;
    label(pen, labelOf(value), x + 6, y);
    pen.beginPath();
    pen.arc(x, y, 2.5, 0, 2 * Math.PI);
    pen.stroke();
    pen.fill();
  }
});

/** Draws some reports, or clears them. */
export function drawStations(reports) {
  if (!reports?.length) placed = [];
  show(reports?.length ? reports : undefined);
}

/** The report of the station that is nearest to a pixel of the map, if it is within reach. */
export function reportAt(pixel, reach = 8) {
  const distance = ({ x, y }) => Math.hypot(x - pixel.x, y - pixel.y);
  const found = placed.length && nearest(placed, 0, distance);
  return found && distance(found) <= reach ? found.report : undefined;
}

/** West, south, east and north of some reports. */
export function extentOf(reports) {
  const bounds = L.latLngBounds(reports.map(({ lat, lon }) => [lat, lon > 180 ? lon - 360 : lon]));
  return [bounds.getWest(), bounds.getSouth(), bounds.getEast(), bounds.getNorth()];
}
