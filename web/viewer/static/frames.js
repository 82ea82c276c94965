// Loads what a map needs: its values and its colours.

import { getJSON, readArrays, requestURL } from "./api.js";
import { Cache } from "./cache.js";
import { Field } from "./field.js";
import { mapRequest } from "./requests.js";
import { bandedScale } from "./scale.js";
import { isProbability } from "./variables.js";

// A global 0.25 degree grid comes whole. A finer one is thinned until the map is zoomed in.
const MOST_CELLS = 1_100_000;
const AHEAD = 3;

const fields = new Cache(48);
const sizes = new Cache(200);
const scales = new Cache(200);

const strideFor = (cells) => Math.ceil(Math.sqrt(cells / MOST_CELLS));

export const isLarge = ({ level }) => level.warped || level.cells > MOST_CELLS;

/** A projected or reduced grid is drawn from a regular one, whose size only the gateway knows. */
const drawnRequest = (selection) => ({ ...mapRequest(selection), grid: selection.level.warped ? "regular" : undefined });

function countCells(selection) {
  const { dataset, variable, level } = selection;
  if (!level.warped) return level.cells;
  return sizes.get([dataset.name, dataset.snapshot, variable.id, level.run], async () => {
    const { coords } = await getJSON(requestURL("axes", drawnRequest(selection)));
    return coords.lat.values.length * coords.lon.values.length;
  });
}

function readField(selection, box, stride) {
  const request = { ...drawnRequest(selection), box, stride: stride > 1 ? stride : undefined };
  const smooth = !selection.variable.kind || isProbability(selection.show);
  return fields.get([request, selection.dataset.snapshot], async (signal) =>
    Object.assign(new Field(await readArrays(request, signal), smooth), { stride }),
  );
}

async function loadField(selection, box) {
  const cells = await countCells(selection);
  const whole = await readField(selection, undefined, strideFor(cells));
  const stride = cells > MOST_CELLS && strideFor(cells * whole.shareWithin(box));
  return stride && stride < whole.stride ? readField(selection, box, stride) : whole;
}

/** One scale serves all times and runs, so that a colour keeps its meaning while they are paged through. */
export function loadScale(selection) {
  const { dataset, variable, level, period, show, units } = selection;
  return scales.get([dataset.name, variable.id, level.name, period, show, units], async () =>
    bandedScale(await getJSON(requestURL("legend", mapRequest(selection))), isProbability(show) ? 10 : undefined),
  );
}

export async function loadFrame(selection, box) {
  const [field, scale] = await Promise.all([loadField(selection, box), loadScale(selection)]);
  return { selection, field, scale };
}

/** Loads the frames that a key may ask for next, one at a time and for as long as they are wanted. */
export async function loadAhead(selection, box, direction, isWanted) {
  const { times, levels } = selection;
  const [now, height] = [times.indexOf(selection.time), levels.indexOf(selection.level)];
  const steps = [...Array.from({ length: AHEAD }, (_, i) => (i + 1) * direction), -direction];
  const neighbours = [
    ...steps.map((step) => ({ time: times.at((now + step) % times.length) })),
    ...[levels[height + 1], levels[height - 1]].filter(Boolean).map((level) => ({ level })),
  ];
  for (const change of neighbours) {
    if (!isWanted()) return;
    await loadFrame({ ...selection, ...change }, box).catch(() => {}); // reported if that frame is asked for
  }
}
