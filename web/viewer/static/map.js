// The map: where it looks, and canvases over it that are repainted in place, so that frames never flicker.

import { numbersOf } from "./address.js";
import { byId, element } from "./dom.js";
import { modulo360 } from "./field.js";

export const INK = "#17222e";
const MARGIN_PIXELS = 24;
// A map that has this share of its area on a grid is left where it is.
const WELL_COVERED = 0.4;

export const map = L.map("map", {
  crs: L.CRS.EPSG4326,
  center: [0, 0],
  zoom: 1,
  maxZoom: 10,
  zoomSnap: 0,
  zoomDelta: 0.5,
  zoomAnimation: false,
  zoomControl: false,
  keyboard: false,
  doubleClickZoom: false,
  worldCopyJump: true,
});
L.control.zoom({ position: "topright" }).addTo(map);
map.attributionControl.setPrefix("Leaflet").addAttribution("Natural Earth, GeoNames");
new ResizeObserver(() => map.invalidateSize()).observe(byId("map"));

/** A rectangle of pixels, whose scale is the same in latitude and longitude. */
export class Screen {
  constructor(north, west, pixelsPerDegree, width, height) {
    Object.assign(this, { north, west, pixelsPerDegree, width, height });
  }

  static ofMap() {
    const { x: width, y: height } = map.getSize();
    const [corner, opposite] = [[0, 0], [width, height]].map((pixel) => map.containerPointToLatLng(pixel));
    return new Screen(corner.lat, corner.lng, width / (opposite.lng - corner.lng), width, height);
  }

  y(lat) {
    return (this.north - lat) * this.pixelsPerDegree;
  }

  /** Where a longitude lies, in each copy of the world that is in sight. */
  *xs(lon) {
    for (let x = modulo360(lon - this.west) * this.pixelsPerDegree; x <= this.width; x += 360 * this.pixelsPerDegree) yield x;
  }

  /** The places on a grid of every nth row and column of pixels. */
  rowsAndColumns(grid, every = 1) {
    const along = (pixels, place) => Float64Array.from({ length: Math.ceil((pixels - 1) / every) + 1 }, (_, i) => place((i * every) / this.pixelsPerDegree));
    return [along(this.height, (degrees) => grid.row(this.north - degrees)), along(this.width, (degrees) => grid.column(this.west + degrees))];
  }
}

/** Sizes and clears a canvas, and returns a pen whose units are the screen's pixels. */
export function penFor(canvas, { width, height }, density = devicePixelRatio) {
  const size = { width: Math.round(width * density), height: Math.round(height * density) };
  if (canvas.width !== size.width || canvas.height !== size.height) Object.assign(canvas, size);
  Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
  const pen = canvas.getContext("2d");
  pen.setTransform(density, 0, 0, density, 0, 0);
  pen.clearRect(0, 0, width, height);
  return pen;
}

/**
 * Adds a canvas, which the style sheet stacks by its name. Returns a function that shows something on it, or clears it.
 * `draw` gets a pen, the screen and those same arguments, whenever they change or the map moves.
 */
export function canvasLayer(name, draw, density) {
  const canvas = element("canvas", { className: name, hidden: true });
  map.getPane("overlayPane").append(canvas);
  let shown = [];
  function repaint() {
    const screen = Screen.ofMap();
    canvas.hidden = !shown[0] || !screen.width || !screen.height;
    if (canvas.hidden) return;
    L.DomUtil.setPosition(canvas, map.containerPointToLayerPoint([0, 0]));
    draw(penFor(canvas, screen, density), screen, ...shown);
  }
  map.on("move resize viewreset", repaint);
  return (...things) => {
    if (things.length === shown.length && things.every((thing, i) => thing === shown[i])) return;
    shown = things;
    repaint();
  };
}

/** Writes a text with a halo, so that it can be read on any colour. */
export function label(pen, text, x, y) {
  Object.assign(pen, { textBaseline: "middle", lineJoin: "round", lineWidth: 3, strokeStyle: "#fff" });
  pen.strokeText(text, x, y);
  pen.fillText(text, x, y);
}

/** Keeps labels apart. */
export class Room {
  #taken = new Set();

  /** Takes the part of the screen from x to x + width, within `reach` pixels of y, unless another label has some of it. */
  claim(x, y, width, reach = 7) {
    const cells = [];
    for (let column = Math.floor(x / 10); column <= (x + width) / 10; column++) {
      for (let row = Math.floor((y - reach) / 8); row <= (y + reach) / 8; row++) {
        if (this.#taken.has(row * 4096 + column)) return false;
        cells.push(row * 4096 + column);
      }
    }
    for (const cell of cells) this.#taken.add(cell);
    return true;
  }
}

/** A place of the map, rounded as far as its zoom allows. */
export function pointOf(latlng) {
  const { lat, lng } = latlng.wrap();
  return [lat, lng].map((degrees) => Number(degrees.toFixed(map.getZoom() > 8 ? 3 : 2)));
}

/** West, south, east and north of what is in sight, widened to whole degrees. */
export function visibleBox() {
  const bounds = map.getBounds();
  const [west, east] = [Math.floor(bounds.getWest()), Math.ceil(bounds.getEast())];
  const [south, north] = [Math.max(-90, Math.floor(bounds.getSouth())), Math.min(90, Math.ceil(bounds.getNorth()))];
  return east - west >= 360 ? [-180, south, 180, north] : [west, south, east, north];
}

/** The middle and zoom of the map, as a view holds them. */
export const camera = () => [...pointOf(map.getCenter()), Number(map.getZoom().toFixed(2))].join(",");

let hasBeenAimed = false;

export function setCamera(text) {
  const numbers = numbersOf(text, 3);
  if (!numbers || text === camera()) return;
  hasBeenAimed = true;
  map.setView(numbers.slice(0, 2), numbers[2], { animate: false });
}

/** The room that the caption and the legend leave. */
function padding() {
  const { top, bottom } = byId("map").getBoundingClientRect();
  const [caption, legend] = ["caption", "legend"].map((id) => byId(id).getBoundingClientRect());
  return {
    paddingTopLeft: [MARGIN_PIXELS, MARGIN_PIXELS + Math.max(0, caption.bottom - top)],
    paddingBottomRight: [MARGIN_PIXELS, MARGIN_PIXELS + (legend.height && Math.max(0, bottom - legend.top))],
    animate: false,
  };
}

/** Shows the whole of a box, or fills the map with the world. A map that already shows little else stays where it is. */
export function fitBox([west, south, east, north]) {
  const seen = map.invalidateSize().getBounds();
  const shift = 360 * Math.round((seen.getCenter().lng - (west + east) / 2) / 360);
  const overlap = (low, high, from, to) => Math.max(0, Math.min(high, to) - Math.max(low, from)) / (to - from);
  const isWorld = east - west >= 359 && north - south > 120;
  const covered = overlap(south, north, seen.getSouth(), seen.getNorth()) * overlap(west + shift, east + shift, seen.getWest(), seen.getEast());
  // The box round a polar grid says little of where its cells are.
  if (hasBeenAimed && (isWorld || (covered > WELL_COVERED && east - west < 180))) return;
  hasBeenAimed = true;
  const turns = 360 * Math.round((west + east) / 720);
  const bounds = L.latLngBounds([south, west - turns], [north, east - turns]);
  if (isWorld) map.setView([0, 0], map.getBoundsZoom([[-90, -180], [90, 180]], true), { animate: false });
  else map.fitBounds(bounds, { ...padding(), maxZoom: 8 });
}

/** Moves the map no more than it takes to bring a place out from under the caption, the legend or the panel. */
export function reveal([lat, lon]) {
  const turns = 360 * Math.round((map.invalidateSize().getCenter().lng - lon) / 360);
  map.panInside([lat, lon + turns], padding());
}
