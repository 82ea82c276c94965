// The layer of labelled contours. They are traced by marching squares on a lattice of the screen, so that their cost does
// not depend on the grid, and they need no care at the date line.

import { brief } from "./format.js";
import { INK, Room, canvasLayer, label } from "./map.js";

const LATTICE_PIXELS = 4;
// More contours than this through one square would be a blot.
const MOST_IN_A_SQUARE = 4;
const SAME_LABEL_APART_PIXELS = 300;
const EDGE_PIXELS = 24;

/** Calls `segment` with the number of a contour and the two ends of each of its pieces. */
function march(screen, field, interval, segment) {
  const [rows, columns] = screen.rowsAndColumns(field, LATTICE_PIXELS);
  const sampleRow = (row) => columns.map((column) => field.sample(row, column) / interval);
  const ends = [];
  let upper = sampleRow(rows[0]);
  for (let j = 1; j < rows.length; j++) {
    const lower = sampleRow(rows[j]);
    for (let i = 1; i < columns.length; i++) {
      const a = upper[i - 1], b = upper[i], c = lower[i], d = lower[i - 1]; // clockwise from the top left
      const first = Math.floor(Math.min(a, b, c, d)) + 1, last = Math.floor(Math.max(a, b, c, d));
      for (let n = first; n <= last && last - first < MOST_IN_A_SQUARE; n++) {
        ends.length = 0;
        if (a < n !== b < n) ends.push(i - 1 + (n - a) / (b - a), j - 1);
        if (b < n !== c < n) ends.push(i, j - 1 + (n - b) / (c - b));
        if (d < n !== c < n) ends.push(i - 1 + (n - d) / (c - d), j);
        if (a < n !== d < n) ends.push(i - 1, j - 1 + (n - a) / (d - a));
        // At a saddle, the middle of the square decides which corners are cut off.
        if (ends.length === 8 && (a + b + c + d) / 4 < n !== a < n) ends.push(...ends.splice(0, 2));
        for (let k = 0; k < ends.length; k += 4) {
          segment(n, ends[k] * LATTICE_PIXELS, ends[k + 1] * LATTICE_PIXELS, ends[k + 2] * LATTICE_PIXELS, ends[k + 3] * LATTICE_PIXELS);
        }
      }
    }
    upper = lower;
  }
}

/** The labels that were drawn last, each with its `value`, `x` and `y`. */
export let labels = [];

const show = canvasLayer("contours", (pen, screen, field, interval) => {
  const room = new Room();
  const byContour = new Map();
  const isInside = (at, size) => at > EDGE_PIXELS && at < size - EDGE_PIXELS;
  pen.beginPath();
  march(screen, field, interval, (n, x, y, endX, endY) => {
    pen.moveTo(x, y);
    pen.lineTo(endX, endY);
    const isLevel = Math.abs(endY - y) < Math.abs(endX - x); // text is level, and reads best where the line is too
    if (!isLevel || !isInside(x, screen.width) || !isInside(y, screen.height)) return;
    const own = byContour.get(n) ?? byContour.set(n, []).get(n);
    const isNear = (other) => Math.abs(other.x - x) + Math.abs(other.y - y) < SAME_LABEL_APART_PIXELS;
    if (!own.some(isNear) && room.claim(x - 28, y, 56, 11)) own.push({ value: n * interval, x, y });
  });
  Object.assign(pen, { strokeStyle: INK, lineWidth: 1.3, lineCap: "square" }).stroke();
  Object.assign(pen, { font: "700 11px system-ui, sans-serif", textAlign: "center", fillStyle: INK });
  labels = [...byContour.values()].flat();
  for (const { value, x, y } of labels) label(pen, brief(value), x, y);
});

export const drawContours = (layer) => show(layer?.field, layer?.interval);
