// What the gateway holds, and whether it answers.

import { getJSON, requestURL } from "./api.js";
import { Cache } from "./cache.js";

const POLL_MS = 3000;
const PATIENCE_MS = 6000;

/** `datasets` are those that can be drawn, and `others` the rest. `error` is set while the gateway refuses or does not answer. */
export let catalogue;

let listener;
let timer;
let turn = 0;

/** Asks the gateway now. Polling, unlike a stream of events, sees new datasets and holds none of the browser's few connections. */
export async function poll() {
  const mine = ++turn;
  clearTimeout(timer);
  let found;
  try {
    const signal = AbortSignal.timeout(PATIENCE_MS);
    const all = await getJSON("v1/datasets", signal);
    const gateway = catalogue?.gateway && !catalogue.error ? catalogue.gateway : await getJSON("v1", signal);
    const isDrawn = ({ kind }) => ["forecast", "analysis", "stations"].includes(kind);
    found = { gateway, datasets: all.filter(isDrawn), others: all.filter((each) => !isDrawn(each)) };
  } catch (error) {
    found = { datasets: [], others: [], ...catalogue, error };
  }
  if (mine !== turn) return;
  const differs = JSON.stringify(found) !== JSON.stringify(catalogue);
  catalogue = found;
  timer = setTimeout(poll, POLL_MS);
  listener(differs);
}

/** Calls back after each poll, with whether anything has changed. */
export function watchCatalogue(callback) {
  listener = callback;
  poll();
}

export const holdsStations = ({ kind }) => kind === "stations";
export const isSynthetic = (dataset) => /(^|; )synthetic=/.test(dataset.attributes ?? "");

/** What an answer depends on besides its request. An expression such as `t2m - gfs.t2m` may read any dataset. */
export function versionOf(request) {
  const mayReadOthers = /[A-Za-z_`][\w`]*\./.test(JSON.stringify(request.variables ?? ""));
  return catalogue.datasets.filter(({ name }) => mayReadOthers || name === request.dataset).map(({ snapshot }) => snapshot);
}

const listings = new Cache(400);

/** Asks one of a dataset's paths for JSON, and keeps what `digest` makes of that until the next commit. */
export function list(path, request, digest = (answer) => answer) {
  const url = requestURL(path, request);
  return listings.get([url, versionOf(request)], async (signal) => digest(await getJSON(url, signal)));
}
