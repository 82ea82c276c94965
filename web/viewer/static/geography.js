// Coastlines, borders, a graticule, cities, and the mark of the chosen place.

import { INK, Room, canvasLayer, label } from "./map.js";

// Cities stand in the order of their size, and at a scale of one pixel to a degree so many of them may be named.
const CITIES_AT_UNIT_SCALE = 3;
const CITY_SPACING = { across: 26, down: 22 };

async function load(path) {
  const response = await fetch(new URL(`third_party/${path}`, import.meta.url));
  return response.json();
}

/** Cuts a line where it crosses the date line, and notes the box of each piece. */
function pieces(line) {
  const cut = [[]];
  line.forEach((point, i) => {
    if (i && Math.abs(point[0] - line[i - 1][0]) > 180) cut.push([]);
    cut.at(-1).push(point);
  });
  return cut.map((points) => ({ points, bounds: L.bounds(points) }));
}

let world;

/** Each city has `name`, `region`, `lat` and `lon`. */
export const citiesLoaded = load("cities/cities.json").then(
  (rows) => rows.map(([name, region, lat, lon]) => ({ name, region, lat, lon })),
  () => [], // the map is of use without them
);

const worldLoaded = Promise.all([load("world-atlas/countries-50m.json"), citiesLoaded]).then(([atlas, cities]) => {
  const lines = (...parts) => topojson.mesh(atlas, ...parts).coordinates.flatMap(pieces);
  world = { coasts: lines(atlas.objects.land), borders: lines(atlas.objects.countries, (a, b) => a !== b), cities };
}, () => {});

function trace(pen, screen, lines) {
  const { west, north, pixelsPerDegree: scale } = screen;
  const [east, south] = [west + screen.width / scale, north - screen.height / scale];
  pen.beginPath();
  for (let shift = 360 * Math.floor((west + 180) / 360); shift - 180 < east; shift += 360) {
    for (const { points, bounds: { min, max } } of lines) {
      const isSpeck = (max.x - min.x + max.y - min.y) * scale < 2;
      if (isSpeck || max.x + shift < west || min.x + shift > east || max.y < south || min.y > north) continue;
      let [lastX, lastY] = [];
      points.forEach(([lon, lat], i) => {
        const x = (lon + shift - west) * scale, y = (north - lat) * scale;
        if (i && i < points.length - 1 && Math.abs(x - lastX) + Math.abs(y - lastY) < 1.5) return;
        pen[i ? "lineTo" : "moveTo"]((lastX = x), (lastY = y));
      });
    }
  }
}

function stroke(pen, strokeStyle, lineWidth) {
  Object.assign(pen, { strokeStyle, lineWidth, lineJoin: "bevel" }).stroke();
}

export function drawOutlines(pen, screen) {
  trace(pen, screen, world?.coasts ?? []);
  stroke(pen, "#ffffff90", 2);
  stroke(pen, INK, 0.8);
}

function drawGraticule(pen, screen) {
  const step = screen.pixelsPerDegree > 15 ? 10 : 30;
  pen.beginPath();
  for (let lat = -90; lat <= 90; lat += step) pen.rect(-1, screen.y(lat), screen.width + 2, 0);
  for (let lon = 0; lon < 360; lon += step) for (const x of screen.xs(lon)) pen.rect(x, screen.y(90), 0, 180 * screen.pixelsPerDegree);
  stroke(pen, `${INK}30`, 0.5);
}

const showLines = canvasLayer("outlines", (pen, screen, { coasts, borders }, withPlaces) => {
  drawGraticule(pen, screen);
  if (withPlaces) {
    trace(pen, screen, borders);
    stroke(pen, "#4a3828a0", 0.7);
  }
  trace(pen, screen, coasts);
  stroke(pen, "#ffffff70", 2.2);
  stroke(pen, "#4a3828", 1);
});

const showCities = canvasLayer("cities", (pen, screen, cities) => {
  const room = new Room();
  Object.assign(pen, { font: "11px system-ui, sans-serif", fillStyle: "#4a3828" });
  for (const { name, lat, lon } of cities.slice(0, CITIES_AT_UNIT_SCALE * screen.pixelsPerDegree ** 1.8)) {
    const y = screen.y(lat);
    for (const x of y > 0 && y < screen.height ? screen.xs(lon) : []) {
      if (!room.claim(x - CITY_SPACING.across, y, 6 * name.length + 2 * CITY_SPACING.across, CITY_SPACING.down)) continue;
      label(pen, name, x + 5, y);
      pen.fillRect(x - 2, y - 2, 4, 4);
    }
  }
});

/** Cities give way to stations, whose values would lie on their names. */
export async function drawGeography(withPlaces, withCities) {
  await worldLoaded;
  showLines(world, withPlaces);
  showCities(withPlaces && withCities && world?.cities);
}

const showMark = canvasLayer("mark", (pen, screen, isShown, lat, lon) => {
  pen.beginPath();
  for (const x of screen.xs(lon)) {
    pen.moveTo(x + 6, screen.y(lat));
    pen.arc(x, screen.y(lat), 6, 0, 2 * Math.PI);
  }
  Object.assign(pen, { fillStyle: INK }).fill();
  stroke(pen, "#fff", 2);
});

export const markPoint = (point) => showMark(Boolean(point), ...(point ?? []));
