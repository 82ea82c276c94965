// Loads what a map needs: its values, its colours, and the layers over them.

import { numbersOf } from "./address.js";
import { getJSON, readArrays, requestURL } from "./api.js";
import { Cache } from "./cache.js";
import { versionOf } from "./catalogue.js";
import { Field, Grid } from "./field.js";
import { isoTime } from "./format.js";
import { mapRequest, windRequest } from "./requests.js";
import { bandedScale, roundStep } from "./scale.js";
import { selectBeside, swapped } from "./selection.js";
import { spelled } from "./units.js";
import { isMember, isProbability, isRadar } from "./variables.js";

// A grid of more cells than these is cut to what is in sight, and then thinned. The colours of a global 0.25 degree grid come whole.
const MOST_CELLS = { colours: 1_100_000, contours: 120_000, barbs: 30_000, members: 40_000 };
const AHEAD = 3;
const USUAL_INTERVALS = new Map([["hPa", 4], ["dam", 4], ["gpm", 40], ["degC", 4]]);
const CONTOURS_IN_RANGE = 16;

const fields = new Cache(64);
const grids = new Cache(200);
const scales = new Cache(200);

/** The latitude-longitude grid on which a selection is drawn. For a projected one, only the gateway knows it. */
export function gridOf(selection) {
  const request = { ...mapRequest(selection), grid: "regular" };
  const key = [request.dataset, request.variables, request.run, request.level, versionOf(request)];
  return grids.get(key, async (signal) => new Grid((await getJSON(requestURL("axes", request), signal)).coords));
}

/** A field for each column and member of a request. */
async function loadFields(selection, request, box, mostCells) {
  const grid = await gridOf(selection);
  const strideFor = (share) => Math.ceil(Math.sqrt((share * grid.size) / mostCells));
  const share = (box && grid.shareWithin(box)) || 1;
  const stride = strideFor(share);
  const drawn = { ...request, grid: "regular", box: stride < strideFor(1) ? box : undefined, stride: stride > 1 ? stride : undefined };
  const smooth = (!selection.variable.kind && !isRadar(selection.variable)) || isProbability(selection.show);
  return fields.get([drawn, versionOf(drawn)], async (signal) => {
    const { coords, columns } = await readArrays(drawn, signal);
    const size = coords.lat.values.length * coords.lon.values.length;
    return columns.flatMap(({ values, period }) => Array.from({ length: values.length / size }, (_, i) => (
      new Field(coords, { values: values.subarray(i * size, (i + 1) * size), period, smooth, stride })
    )));
  });
}

/** One scale serves all times, runs and members, also after a reload, so that a colour keeps its meaning. */
export function loadScale(selection) {
  const { dataset, variable, level, period, units, members } = selection;
  const isChance = isProbability(selection.show);
  const show = members.length && !isChance && selection.show !== "std" ? String(members[0]) : selection.show;
  const [min, max] = (!isChance && selection.range) || [];
  const key = JSON.stringify(["scale", dataset.name, variable.id, level?.name, period, isChance || show === "std" ? show : "", units, min, max]);
  return scales.get(key, async (signal) => {
    const legend = JSON.parse(sessionStorage.getItem(key)) ?? (await getJSON(requestURL("legend", { ...mapRequest({ ...selection, show }), min, max }), signal));
    if (legend.sampled) sessionStorage.setItem(key, JSON.stringify(legend));
    return bandedScale(legend, isChance ? 10 : undefined);
  });
}

/** The round values of the variable itself, between which a threshold is chosen. */
export const loadThresholds = async (selection) => (await loadScale({ ...selection, show: "mean" })).edges.filter(Number.isFinite);

/** Resolves the view's contours and barbs. They are of the member on show, or else of the mean. */
export async function selectLayers(selection, view) {
  const notes = [];
  async function layer(key, levelKey) {
    const level = view[levelKey] ?? selection.level?.name;
    const show = isMember(selection.show) ? selection.show : "mean";
    const found = view[key] && (await selectBeside(selection, { variable: view[key], level, show, time: isoTime(selection.time) }));
    if (found && (key !== "barbs" || found.variable.components)) {
      notes.push(...swapped(levelKey, view[levelKey], found.level?.name, found.variable.title, "level"));
      return found;
    }
    if (view[key]) notes.push({ text: `${selection.dataset.name} has no ${view[key]} for the ${key}.`, keys: { [key]: undefined } });
    return undefined;
  }
  const [contours, barbs] = await Promise.all([layer("contours", "contour_level"), layer("barbs", "barb_level")]);
  const [interval] = numbersOf(view.interval, 1) ?? [];
  return { contours: contours && { ...contours, interval: interval > 0 ? interval : undefined }, barbs, notes };
}

async function loadContours(selection, box) {
  const [[field], { edges }] = await Promise.all([loadFields(selection, mapRequest(selection), box, MOST_CELLS.contours), loadScale(selection)]);
  const range = edges.findLast(Number.isFinite) - edges[0] || 1;
  const usual = USUAL_INTERVALS.get(spelled(selection.units));
  const suits = range / usual >= CONTOURS_IN_RANGE / 4 && range / usual <= 3 * CONTOURS_IN_RANGE;
  return { field, interval: selection.interval ?? (suits ? usual : roundStep(range, CONTOURS_IN_RANGE)) };
}

async function loadBarbs(selection, box) {
  const [u, v] = await loadFields(selection, windRequest(selection), box, MOST_CELLS.barbs);
  return { u, v };
}

/** A frame has `fields`, of which there are several if members lie side by side. A layer that lacks the time has only its `selection`. */
export async function loadFrame(selection, layers, box) {
  const isSideBySide = selection.show === "members";
  async function layer(chosen, load) {
    if (!chosen || isSideBySide) return undefined;
    const now = { ...chosen, time: selection.time };
    return { selection: now, ...(chosen.steps.includes(now.time) && (await load(now, box))) };
  }
  const [all, scale, contours, barbs] = await Promise.all([
    loadFields(selection, mapRequest(selection), box, isSideBySide ? MOST_CELLS.members : MOST_CELLS.colours),
    loadScale(selection),
    layer(layers.contours, loadContours),
    layer(layers.barbs, loadBarbs),
  ]);
  return { selection, fields: all, field: all[0], isSideBySide, scale, contours, barbs };
}

/** Loads the frames that a key may ask for next, one at a time and for as long as they are wanted. */
export async function loadAhead(selection, layers, box, direction, isWanted) {
  const { times, levels } = selection;
  const [now, height] = [times.indexOf(selection.time), levels.indexOf(selection.level)];
  const steps = [...Array.from({ length: AHEAD }, (_, i) => (i + 1) * direction), -direction];
  const neighbours = [
    ...steps.map((step) => ({ time: times.at((now + step) % times.length) })),
    ...[levels[height + 1], levels[height - 1]].filter(Boolean).map((level) => ({ level })),
  ];
  for (const change of neighbours) {
    if (!isWanted()) return;
    await loadFrame({ ...selection, ...change }, layers, box).catch(() => {}); // reported if that frame is asked for
  }
}
