// The map: one canvas that is repainted in place, so that frames never flicker, under coastlines and a graticule.

import { numbersOf } from "./address.js";
import { getJSON } from "./api.js";
import { byId, element } from "./dom.js";
import { paint } from "./paint.js";

const WORLD_COPIES = [-360, 0, 360];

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
  renderer: L.canvas({ padding: 0.3 }),
});
L.control.zoom({ position: "topright" }).addTo(map);
map.attributionControl.setPrefix("Leaflet").addAttribution("Coastlines: Natural Earth");
new ResizeObserver(() => map.invalidateSize()).observe(byId("map"));

const canvas = element("canvas", { className: "field" });
map.getPane("tilePane").append(canvas);

let shown;
let image;

function repaint() {
  const { x: width, y: height } = map.getSize();
  if (!width || !height) return;
  if (image?.width !== width || image.height !== height) {
    image = new ImageData(width, height);
    Object.assign(canvas, { width, height });
  }
  if (shown) {
    const { field, scale } = shown;
    const rows = Float64Array.from({ length: height }, (_, y) => field.row(map.containerPointToLatLng([0, y]).lat));
    const columns = Float64Array.from({ length: width }, (_, x) => field.column(map.containerPointToLatLng([x, 0]).lng));
    paint(image, field, scale, rows, columns);
  } else {
    image.data.fill(0);
  }
  L.DomUtil.setPosition(canvas, map.containerPointToLayerPoint([0, 0]));
  canvas.getContext("2d").putImageData(image, 0, 0);
}
map.on("move resize viewreset", repaint);

/** Draws a frame, or clears the map. */
export function drawFrame(frame) {
  if (frame?.field === shown?.field && frame?.scale === shown?.scale) return;
  shown = frame;
  repaint();
}

function addLines(lines, style) {
  const copies = WORLD_COPIES.flatMap((shift) => lines.map((line) => line.map(([lon, lat]) => [lat, lon + shift])));
  return L.polyline(copies, { interactive: false, color: "#17222e", ...style }).addTo(map);
}

/** Cuts a line where it crosses the date line, which would otherwise be drawn right across the map. */
function cutAtDateLine(line) {
  const pieces = [[]];
  line.forEach((point, i) => {
    if (i && Math.abs(point[0] - line[i - 1][0]) > 180) pieces.push([]);
    pieces.at(-1).push(point);
  });
  return pieces;
}

export async function drawGeography() {
  const meridians = Array.from({ length: 12 }, (_, i) => [[30 * i - 180, -90], [30 * i - 180, 90]]);
  const parallels = [-60, -30, 0, 30, 60].map((lat) => [[-180, lat], [180, lat]]);
  addLines([...meridians, ...parallels], { weight: 0.5, opacity: 0.25 });
  const land = await getJSON(new URL("third_party/world-atlas/land-50m.json", import.meta.url));
  addLines(topojson.mesh(land).coordinates.flatMap(cutAtDateLine), { weight: 1, smoothFactor: 0.6 });
}

const markers = L.layerGroup().addTo(map);

export function markPoint(point) {
  markers.clearLayers();
  for (const shift of point ? WORLD_COPIES : []) {
    const style = { radius: 6, color: "#fff", weight: 2, fillColor: "#17222e", fillOpacity: 1, interactive: false };
    L.circleMarker([point[0], point[1] + shift], { ...style, renderer: markerRenderer }).addTo(markers);
  }
}
const markerRenderer = L.svg({ pane: "markerPane" });

export function pointOf(latlng) {
  const { lat, lng } = latlng.wrap();
  return [lat, lng];
}

/** West, south, east and north of what is in sight, widened to whole degrees. */
export function visibleBox() {
  const bounds = map.getBounds();
  const [west, east] = [Math.floor(bounds.getWest()), Math.ceil(bounds.getEast())];
  const [south, north] = [Math.max(-90, Math.floor(bounds.getSouth())), Math.min(90, Math.ceil(bounds.getNorth()))];
  return east - west >= 360 ? [-180, south, 180, north] : [west, south, east, north];
}

/** The middle and zoom of the map, as the address holds them. */
export function camera() {
  return [...pointOf(map.getCenter()), map.getZoom()].map((value) => Number(value.toFixed(2))).join(",");
}

export function setCamera(text) {
  const numbers = numbersOf(text, 3);
  if (numbers) map.setView(numbers.slice(0, 2), numbers[2], { animate: false });
  return Boolean(numbers);
}

/** Fills the map with a global field, and shows the whole of any other. */
export function fitField({ lats, lons, wraps }) {
  map.invalidateSize();
  const shift = lons[0] >= 180 ? -360 : 0;
  const [west, east] = wraps ? [-180, 180] : [lons[0] + shift, lons.at(-1) + shift];
  const bounds = L.latLngBounds([lats.at(-1), west], [lats[0], east]);
  map.setView(bounds.getCenter(), wraps ? map.getBoundsZoom(bounds, true) : map.getBoundsZoom(bounds, false, [40, 40]), { animate: false });
}
