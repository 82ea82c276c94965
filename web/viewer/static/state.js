// The view: all that the user has chosen, and the only place where that is kept. It is an object of texts, any of which
// may be absent. Everything on the page is worked out from it and from the catalogue.
//
// The browser's history holds the view itself, so Back and a reload still follow the latest run. The address holds
// what the view came to, so whoever is sent it sees the same chart.

import { addressOf, viewIn } from "./address.js";

// These change too often for each change to be a step of Back.
const PASSING = new Set(["time", "map", "threshold", "zoom"]);
// Safari throws if the address changes more than about three times a second.
const WRITE_EVERY_MS = 350;

export let view = {};

let redraw;
let unwritten;
let resting = false;
let isLeaving = false;

const withoutGaps = (keys) => Object.fromEntries(Object.entries(keys).filter(([, value]) => value));

function write() {
  if (unwritten && !isLeaving) history.replaceState(unwritten.view, "", addressOf(unwritten.exact));
  unwritten = undefined;
}

function writeAndRest() {
  resting = Boolean(unwritten);
  write();
  if (resting) setTimeout(writeAndRest, WRITE_EVERY_MS);
}

/** Puts into the address what the view has come to. */
export function publish(exact) {
  unwritten = { view, exact: { ...view, ...exact } };
  if (!resting) writeAndRest();
}

/** Loads the page again with the same view. A browser may lose the history's state if that is written during a reload. */
export function reload() {
  isLeaving = true;
  history.replaceState(view, "", addressOf(view));
  location.reload();
}

/** Sets some keys, or removes those that are empty. Resolves when the page has been redrawn. */
export function change(keys) {
  const next = withoutGaps({ ...view, ...keys });
  if (Object.keys(keys).some((key) => !PASSING.has(key) && next[key] !== view[key])) {
    write();
    history.pushState(next, "", addressOf(next));
  }
  view = next;
  return redraw(keys);
}

/** Makes defaults into choices, so that new data does not change them. It overwrites nothing. */
export function assume(defaults) {
  view = { ...withoutGaps(defaults), ...view };
}

/** Calls `listener` with the keys that have been set: now, and after each change. */
export function watchView(listener) {
  function follow() {
    unwritten = undefined;
    view = history.state ?? viewIn(location.href);
    redraw(view);
  }
  redraw = listener;
  addEventListener("popstate", follow);
  addEventListener("pagehide", write);
  follow();
}
