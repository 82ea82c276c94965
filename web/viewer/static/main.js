// Redraws the page whenever the view or the catalogue changes, and turns keys and clicks into changes of the view.

import { numbersOf } from "./address.js";
import { drawBarbs } from "./barbs.js";
import { Cache } from "./cache.js";
import { drawCaption, quantityName } from "./caption.js";
import { catalogue, holdsStations, poll, watchCatalogue } from "./catalogue.js";
import { drawColours } from "./colours.js";
import { drawContours } from "./contours.js";
import { chosen, drawDatasets, drawFieldControls, drawLayerControls, drawRunControls, drawStationControls, drawTimeControls } from "./controls.js";
import { byId, say } from "./dom.js";
import { drawDoor } from "./door.js";
import { isoTime } from "./format.js";
import { gridOf, loadAhead, loadFrame, loadThresholds, selectLayers } from "./frames.js";
import { drawGeography, markPoint } from "./geography.js";
import { watchKeys } from "./keys.js";
import { camera, fitBox, map, pointOf, reveal, setCamera, visibleBox } from "./map.js";
import { clearPanel, closePanel, drawPanel, forgetUnfinished, panelHasFailed, pointIn } from "./panel.js";
import { drawReadout } from "./readout.js";
import { loadReports, selectStations } from "./reports.js";
import { mapRequest } from "./requests.js";
import { watchSearch } from "./search.js";
import { pickDataset, selectField, selectRun, swapped, viewOf } from "./selection.js";
import { pinComparisons } from "./series.js";
import { showSnippets } from "./snippets.js";
import { assume, change, publish, view, watchView } from "./state.js";
import { drawStations, extentOf, reportAt } from "./stations.js";
import { direction, drawTimeline, stepTime, togglePlay } from "./timeline.js";
import { isProbability } from "./variables.js";

const PAN_PIXELS = 100;
const SEARCH_ZOOM = 4.5;
const FINGER_PIXELS = 18;
// A change of only these keys leaves what is on the map true.
const BESIDE_THE_MAP = new Set(["map", "point", "station", "compare", "meteogram", "zoom", "places"]);

// What the view last came to: a field's `selection`, and the layer of `stations`. Keys and clicks start from it.
let scene = {};
let turn = 0; // counts redraws, so that a slow one yields to a later one
let failure;

const hasCamera = () => Boolean(numbersOf(view.map, 3));

function drawMap(frame, stations, notes) {
  drawCaption(frame, stations, notes);
  drawColours(frame);
  drawContours(frame?.contours);
  drawBarbs(frame?.barbs);
  drawStations(stations?.reports);
  drawGeography(view.places !== "off", !stations);
  drawReadout(frame, stations);
  byId("map-code").hidden = !frame && !stations?.request;
}

function drawChoices(selection, stops, layers, stations) {
  drawFieldControls(selection, stops);
  drawLayerControls(selection, layers);
  drawTimeControls(selection ?? stations);
  drawTimeline(selection ?? stations);
}

/** Takes the map to the data, if the view does not say where it looks. */
function aim(extent) {
  if (hasCamera()) return;
  if (extent) fitBox(extent());
  if (pointIn(view)) reveal(pointIn(view));
  change({ map: camera() });
}

/** `wait` awaits a promise, and ends the redraw if a later one has begun meanwhile. */
async function drawStationsAlone(dataset, notes, wait) {
  const choice = await wait(selectStations(dataset, view));
  drawRunControls();
  drawChoices(undefined, undefined, undefined, choice);
  const stations = await wait(loadReports(choice, view));
  scene = { stations };
  drawStationControls(false, stations);
  drawPanel(undefined, stations);
  drawMap(undefined, stations, [...notes, ...stations.notes]);
  publish({ dataset: dataset.name, run: undefined, time: isoTime(stations.time), element: stations.chosen.name });
  aim(stations.reports.length && (() => extentOf(stations.reports)));
}

async function drawField(dataset, notes, wait, isCurrent) {
  const base = await wait(selectRun(dataset, view));
  drawRunControls(base);
  const selection = await wait(selectField(base, view));
  const stops = isProbability(selection.show) ? await wait(loadThresholds(selection)) : undefined;
  selection.threshold ??= stops?.[stops.length >> 1];
  assume({ variable: selection.variable.id, level: selection.level?.name, threshold: selection.threshold?.toString() });
  scene = { ...scene, selection };
  const layers = await wait(selectLayers(selection, view));
  drawChoices(selection, stops, layers);

  const box = hasCamera() ? visibleBox() : undefined;
  const loading = loadFrame(selection, layers, box);
  loading.catch(() => {}); // it is awaited below, unless the stations fail first
  const overlay = catalogue.datasets.find((each) => each.name === view.stations && holdsStations(each));
  const stations = overlay && (await wait(loadReports(await wait(selectStations(overlay, view, selection.time)), view)));
  if (view.stations && !overlay) notes.push({ text: `There are no stations ${view.stations}.`, keys: chosen("stations") });
  scene = { selection, stations };
  drawStationControls(true, stations);
  drawPanel(selection, stations);

  const frame = await wait(loading);
  drawMap(frame, stations, [...notes, ...selection.notes, ...layers.notes, ...(stations?.notes ?? [])]);
  const compare = await wait(pinComparisons(view, selection));
  publish({ ...viewOf(selection), range: view.range ?? frame.scale.sampledRange, compare });
  aim(() => frame.field.extent());
  loadAhead(selection, layers, box, direction, isCurrent);
}

function drawNotice() {
  const error = catalogue?.error ?? failure;
  const isShown = error && error.status !== 401;
  say("notice-text", isShown && error.message);
  byId("notice").hidden = !isShown;
  byId("notice-retry").hidden = !error?.mayPass;
}

async function redraw(keys = {}) {
  const mine = ++turn;
  const isCurrent = () => mine === turn;
  const wait = async (promise) => {
    const result = await promise;
    if (!isCurrent()) throw new Error("overtaken");
    return result;
  };
  const stage = byId("stage");
  stage.ariaBusy = "true";
  if (Object.keys(keys).some((key) => !BESIDE_THE_MAP.has(key))) document.body.classList.add("stale");
  setCamera(keys.map);
  markPoint(pointIn(view));
  if (!catalogue) return;
  try {
    const dataset = drawDoor() ? pickDataset(view) : undefined;
    drawDatasets(dataset);
    assume({ dataset: dataset?.name });
    const notes = swapped("dataset", view.dataset, dataset?.name, catalogue.gateway?.anonymous ? "Without signing in, the gateway" : "The gateway");
    if (dataset) await (holdsStations(dataset) ? drawStationsAlone : drawField)(dataset, notes, wait, isCurrent);
    else clearPage();
    if (isCurrent()) failure = undefined;
  } catch (error) {
    if (!isCurrent()) return;
    if (error instanceof TypeError) reportError(error); // a defect of the viewer
    failure = error;
    drawMap(); // the old picture would pass for what the pickers now say
    clearPanel(pointIn(view));
    publish();
  }
  if (!isCurrent()) return;
  drawNotice();
  document.body.classList.remove("stale");
  stage.ariaBusy = "false";
}

function clearPage() {
  scene = {};
  drawRunControls();
  drawChoices();
  drawStationControls();
  drawMap();
  clearPanel();
}

function retry() {
  Cache.abandonPending();
  forgetUnfinished();
  poll();
  redraw();
}

/** Changes the view to a neighbour in a list, if there is one. */
function move(items, item, step, keysOf) {
  const next = items?.[items.indexOf(item) + step];
  if (next !== undefined) change(keysOf(next));
}

function stepLevel(step) {
  const { selection, stations } = scene;
  if (selection) move(selection.levels, selection.level, step, ({ name }) => chosen("level", name));
  else move(stations?.levels, stations?.level, step, (at) => ({ at }));
}

function stepRun(step) {
  const { runs, run, latest, time } = scene.selection ?? {};
  if (runs) move(runs, run, step, (next) => ({ run: next === latest ? "latest" : next.run, time: isoTime(time) }));
  else stepTime(step);
}

/** Opens the panel for a place, which may be a station's. Stations without a field have nothing to show elsewhere. */
async function openPlace({ lat, lon, station }, keys) {
  const point = [lat, lon > 180 ? lon - 360 : lon].map((degrees) => Number(degrees.toFixed(3)));
  const opens = scene.selection || station;
  await change({ ...keys, ...(opens && { point: point.join(","), station }) });
  if (opens) reveal(point);
}

function openPixel(pixel, reach) {
  const report = reportAt(pixel, reach);
  const [lat, lon] = pointOf(map.containerPointToLatLng(pixel));
  if (report || Math.abs(lat) <= 90) openPlace(report ? { ...report, station: report.id } : { lat, lon });
}

/** Offers what is in sight: with a box, unless that would hold all of the grid or none of it. */
async function offerMap() {
  const { selection, stations } = scene;
  const sources = stations?.request ? [{ label: `Reports of ${stations.dataset.name}`, path: "stations", request: stations.request }] : [];
  if (selection) {
    const share = (await gridOf(selection)).shareWithin(visibleBox());
    const grid = selection.variable.isTyped && selection.variable.expression.includes(".") ? "regular" : undefined; // datasets may differ in theirs
    sources.unshift({ label: quantityName(selection), path: "read", request: { ...mapRequest(selection), grid, box: share % 1 ? visibleBox() : undefined } });
  }
  showSnippets(sources);
}

const pan = (right, down) => () => map.panBy([right * PAN_PIXELS, down * PAN_PIXELS], { animate: false });

watchKeys({
  ArrowLeft: () => stepTime(-1),
  ArrowRight: () => stepTime(1),
  ArrowUp: () => stepLevel(1),
  ArrowDown: () => stepLevel(-1),
  "[": () => stepRun(-1),
  "]": () => stepRun(1),
  " ": togglePlay,
  "Shift+ArrowLeft": pan(-1, 0),
  "Shift+ArrowRight": pan(1, 0),
  "Shift+ArrowUp": pan(0, -1),
  "Shift+ArrowDown": pan(0, 1),
  "+": () => map.zoomIn(),
  "-": () => map.zoomOut(),
  "/": () => byId("place").focus(),
  Enter: () => openPixel(map.getSize().divideBy(2), FINGER_PIXELS),
  Escape: closePanel,
});
watchSearch(() => scene.stations?.reports ?? [], (found) => openPlace(found, { map: [found.lat, found.lon, Math.max(map.getZoom(), SEARCH_ZOOM)].join(",") }));
byId("map-code").addEventListener("click", offerMap);
for (const button of document.querySelectorAll(".retry")) button.addEventListener("click", retry);
map.on("click", ({ containerPoint, originalEvent }) => openPixel(containerPoint, originalEvent.pointerType === "touch" ? FINGER_PIXELS : undefined));
// The change waits, so that a redraw which moves the map is not overtaken by itself.
map.on("moveend", () => queueMicrotask(() => hasCamera() && change({ map: camera() })));

watchView(redraw);
watchCatalogue((differs) => {
  const mayRetry = !catalogue.error && (failure?.mayPass || (panelHasFailed() && forgetUnfinished()));
  drawNotice();
  if (differs || mayRetry) redraw();
});
