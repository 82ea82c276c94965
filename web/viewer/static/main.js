// Holds the view, and redraws the page whenever it changes.

import { numbersOf, readAddress, writeAddress } from "./address.js";
import { getJSON } from "./api.js";
import { drawCaption } from "./caption.js";
import { drawControls, drawDatasets, drawLayerControls, drawStationsAlone, watchControls } from "./controls.js";
import { byId, say } from "./dom.js";
import { isoTime } from "./format.js";
import { isLarge, loadAhead, loadFrame, loadScale } from "./frames.js";
import { watchKeys } from "./keys.js";
import { camera, drawFrame, drawGeography, fitField, map, markPoint, pointOf, setCamera, visibleBox } from "./map.js";
import { drawPlume } from "./plume.js";
import { mapRequest, plumeRequest } from "./requests.js";
import { holdsStations, pickDataset, select, viewOf } from "./selection.js";
import { showSnippets } from "./snippets.js";
import { drawLayer, fitLayer, loadLayer } from "./stations.js";
import { isProbability } from "./variables.js";

const FRAME_MS = 350;
const POLL_MS = 3000;

let datasets = [];
let view = {};
let selection;
let frame;
let placed = false; // whether the map has been pointed at anything
let direction = 1; // of the last step in time
let turn = 0; // counts redraws, so that a slow one yields to a later one
let player;
let failed = false;

const point = () => numbersOf(view.point, 2);

/** The round values of the variable itself, between which a threshold is chosen. */
async function thresholdsFor(chosen) {
  return (await loadScale({ ...chosen, show: String(chosen.level.members[0]) })).edges.filter(Number.isFinite);
}

/** Says what an address asked for in vain. */
function substitutions(asked, found) {
  const keys = ["dataset", "run", "variable", "level", "show", "time"];
  const differs = (key) => found[key] !== asked[key] && !(/run|time/.test(key) && Date.parse(found[key]) === Date.parse(asked[key]));
  const lost = keys.filter((key) => asked[key] && found[key] && differs(key));
  return lost.map((key) => `There is no ${key === "show" ? "member or statistic" : key} ${asked[key]}; this is ${found[key]}.`).join(" ");
}

async function drawStations(dataset, isCurrent) {
  const layer = await loadLayer(dataset, view);
  if (!isCurrent()) return;
  const isNewDataset = selection && selection.dataset.name !== dataset.name;
  [selection, frame] = [layer, undefined];
  view = { ...view, dataset: dataset.name, time: isoTime(layer.time), element: layer.chosen.name, point: undefined };
  writeAddress(view);
  drawDatasets(datasets, dataset.name);
  drawStationsAlone(layer);
  drawLayerControls([], layer);
  markPoint();
  drawPlume([], layer);
  drawFrame();
  drawCaption();
  drawLayer(layer);
  say("notice");
  document.title = `${layer.chosen.name} · ${dataset.name} · Isotach`;
  if (!placed || isNewDataset) {
    placed = true;
    fitLayer(layer);
  }
}

async function draw(isCurrent, fromAddress) {
  const dataset = pickDataset(datasets, view);
  if (holdsStations(dataset)) return drawStations(dataset, isCurrent);
  const chosen = await select(datasets, view);
  const thresholds = isProbability(chosen.show) ? await thresholdsFor(chosen) : undefined;
  if (!isCurrent()) return;
  chosen.threshold = thresholds && (chosen.threshold ?? thresholds[thresholds.length >> 1]);
  const notice = fromAddress && substitutions(view, viewOf(chosen));
  selection = chosen;
  view = { ...view, ...viewOf(chosen) };
  writeAddress(view);
  drawDatasets(datasets, view.dataset);
  drawControls(chosen, thresholds);
  markPoint(point());
  drawPlume(datasets.filter((each) => !holdsStations(each)), chosen, point(), view.compare, change);

  const overlays = datasets.filter(holdsStations);
  const overlay = overlays.find(({ name }) => name === view.stations);
  const [loaded, layer] = await Promise.all([loadFrame(chosen, visibleBox()), overlay && loadLayer(overlay, view, chosen.time)]);
  if (!isCurrent()) return;
  const isNewDataset = frame && frame.selection.dataset.name !== view.dataset;
  frame = loaded;
  drawFrame(frame);
  drawCaption(frame);
  drawLayerControls(overlays, layer);
  drawLayer(layer);
  say("notice", notice || (frame.field.values.every(Number.isNaN) && "This field has no values at this time."));
  if (!placed || (isNewDataset && !frame.field.shareWithin(visibleBox()))) {
    placed = true;
    fitField(frame.field);
  }
  loadAhead(chosen, visibleBox(), direction, isCurrent);
}

async function redraw(fromAddress = false) {
  const mine = ++turn;
  const isCurrent = () => mine === turn;
  byId("empty").hidden = datasets.length > 0;
  if (!datasets.length) return;
  byId("stage").ariaBusy = "true";
  failed = false;
  try {
    await draw(isCurrent, fromAddress);
  } catch (error) {
    if (!isCurrent()) return;
    // The old picture would pass for what the pickers now say.
    frame = undefined;
    failed = true;
    drawFrame();
    drawCaption();
    drawLayer();
    drawDatasets(datasets, view.dataset);
    say("notice", error.message);
  }
  if (isCurrent()) byId("stage").ariaBusy = "false";
}

function change(keys) {
  view = { ...view, ...keys };
  return redraw();
}

/** Changes the view to a neighbour in one of the selection's lists, if there is one. */
function move(list, item, step, keysOf) {
  const next = selection?.[list]?.[selection[list].indexOf(selection[item]) + step];
  if (next !== undefined) change(keysOf(next));
}

function stepTime(step) {
  setPlaying(false);
  direction = step;
  move("times", "time", step, (time) => ({ time: isoTime(time) }));
}

const stepLevel = (step) => move("levels", "level", step, (next) => (frame ? { level: next.name } : { at: next }));
const stepRun = (step) => move("runs", "run", step, ({ run }) => (selection.analysis ? { time: run } : { run }));

function playFrame() {
  if (byId("stage").ariaBusy === "true" || !selection) return;
  const { times, time } = selection;
  direction = 1;
  change({ time: isoTime(times[(times.indexOf(time) + 1) % times.length]) });
}

function setPlaying(playing) {
  clearInterval(player);
  player = playing ? setInterval(playFrame, FRAME_MS) : undefined;
  byId("play").textContent = playing ? "Pause" : "Play";
}

function offerCode(request) {
  showSnippets(request).catch((error) => say("notice", error.message));
}

/** The request for what is in sight: with a box, unless that would hold all of the grid or none of it. */
function visibleRequest() {
  const share = frame?.field.shareWithin(visibleBox());
  return { ...mapRequest(selection), box: share && (share < 1 || isLarge(selection)) ? visibleBox() : undefined };
}

function followAddress(url) {
  view = readAddress(url);
  placed = setCamera(view.map);
  return redraw(true);
}

/** Polling, unlike a stream of events, sees new datasets and holds none of the browser's few connections. */
async function watchStore(isFirst) {
  try {
    const found = (await getJSON("v1/datasets")).filter(({ kind }) => kind !== "files");
    const differs = JSON.stringify(found) !== JSON.stringify(datasets);
    datasets = found;
    if (isFirst) followAddress(location.href);
    else if (differs || failed) redraw();
    isFirst = false;
  } catch (error) {
    failed = true;
    say("notice", error.message);
  }
  setTimeout(watchStore, POLL_MS, isFirst);
}

const actions = {
  earlier: () => stepTime(-1),
  later: () => stepTime(1),
  play: () => setPlaying(!player),
  "plume-close": () => change({ point: undefined }),
  "map-code": () => offerCode(visibleRequest()),
  "plume-code": () => offerCode(plumeRequest(selection, point())),
};
for (const [id, action] of Object.entries(actions)) byId(id).addEventListener("click", action);

watchKeys({
  ArrowLeft: actions.earlier,
  ArrowRight: actions.later,
  ArrowUp: () => stepLevel(1),
  ArrowDown: () => stepLevel(-1),
  "[": () => stepRun(-1),
  "]": () => stepRun(1),
  " ": actions.play,
  Escape: actions["plume-close"],
});
watchControls(change);

map.on("click", async ({ latlng }) => {
  if (Math.abs(latlng.lat) > 90 || selection?.reports) return;
  await change({ point: pointOf(latlng).map((degrees) => degrees.toFixed(2)).join(",") });
  map.invalidateSize().panInside(latlng, { padding: [30, 30], animate: false }); // the panel may have covered it
});
map.on("moveend", () => {
  if (!placed) return;
  view.map = camera();
  writeAddress(view);
  if (selection?.variable && isLarge(selection)) redraw();
});
addEventListener("hashchange", ({ newURL }) => followAddress(newURL));

drawGeography();
watchStore(true);
// A gateway that does not answer is reported by watchStore.
getJSON("v1").then(({ anonymous }) => (byId("login").hidden = !anonymous), () => {});
