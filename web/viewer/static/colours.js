// The layer of colours, and the members side by side.

import { byId, element } from "./dom.js";
import { drawOutlines } from "./geography.js";
import { Screen, canvasLayer, penFor } from "./map.js";
import { paint } from "./paint.js";
import { change } from "./state.js";

const GAP_PIXELS = 3;

let image;

function paintField(pen, screen, field, scale, withLines) {
  const { width, height } = screen;
  if (image?.width !== width || image.height !== height) image = new ImageData(width, height);
  paint(image, field, scale, ...screen.rowsAndColumns(field), withLines);
  pen.putImageData(image, 0, 0);
}

const showField = canvasLayer("field", paintField, 1);

/** The part of the map that lies on a grid, or all of it if none does. */
function screenOn(grid) {
  const whole = Screen.ofMap();
  const [[top, bottom], [left, right]] = whole.rowsAndColumns(grid).map((places) => [places.findIndex(Number.isFinite), places.findLastIndex(Number.isFinite)]);
  const { north, west, pixelsPerDegree: scale } = whole;
  return top < 0 || left < 0 ? whole : new Screen(north - top / scale, west + left / scale, scale, right - left + 1, bottom - top + 1);
}

/** The largest copy of a screen of which so many fit into a room. */
function shrunk(whole, count, { clientWidth, clientHeight }) {
  const shares = Array.from({ length: count }, (_, i) => (
    Math.min((clientWidth / (i + 1) - GAP_PIXELS) / whole.width, (clientHeight / Math.ceil(count / (i + 1)) - GAP_PIXELS) / whole.height)
  ));
  const share = Math.max(...shares);
  const [width, height] = [whole.width, whole.height].map((pixels) => Math.max(1, Math.floor(pixels * share)));
  return new Screen(whole.north, whole.west, whole.pixelsPerDegree * share, width, height);
}

function drawMembers({ selection: { members }, fields, scale }) {
  const room = byId("members");
  if (room.dataset.members !== String(members)) { // otherwise the buttons stay, and keep the focus
    room.dataset.members = members;
    room.replaceChildren(...members.map((member) => element(
      "button", { ariaLabel: `Member ${member}`, onclick: () => change({ show: String(member) }) }, element("canvas"), element("span", {}, member),
    )));
  }
  const screen = shrunk(screenOn(fields[0]), members.length, room);
  const outlines = element("canvas");
  drawOutlines(penFor(outlines, screen, 1), screen);
  fields.forEach((field, i) => {
    const pen = penFor(room.children[i].firstChild, screen, 1);
    paintField(pen, screen, field, scale, field.smooth);
    pen.drawImage(outlines, 0, 0);
  });
}

/** Draws a frame's colours, or clears them. */
export function drawColours(frame) {
  const isSideBySide = Boolean(frame?.isSideBySide);
  byId("stage").classList.toggle("side-by-side", isSideBySide);
  byId("stage").classList.toggle("layered", Boolean(frame?.contours || frame?.barbs));
  showField(!isSideBySide && frame?.field, frame?.scale, frame?.field.smooth && !frame.contours);
  if (isSideBySide) drawMembers(frame);
}
