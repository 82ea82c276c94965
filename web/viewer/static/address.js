// The view, as the part of the address after #. A view is an object of texts, any of which may be absent.

const KEYS = ["dataset", "run", "variable", "level", "period", "show", "threshold", "units", "time", "stations", "element", "at", "point", "compare", "map"];

// Safari throws if the address changes more than about three times a second.
const WRITE_EVERY_MS = 350;

export function readAddress(url) {
  const given = new URLSearchParams(new URL(url).hash.slice(1));
  return Object.fromEntries(KEYS.filter((key) => given.get(key)).map((key) => [key, given.get(key)]));
}

let wanted;
let resting = false;

export function writeAddress(view) {
  wanted = new URLSearchParams(KEYS.filter((key) => view[key]).map((key) => [key, view[key]]));
  if (!resting) flush();
}

function flush() {
  resting = Boolean(wanted);
  if (!wanted) return;
  history.replaceState(null, "", `#${String(wanted).replace(/%3A|%2C|%40/g, decodeURIComponent)}`);
  wanted = undefined;
  setTimeout(flush, WRITE_EVERY_MS);
}

/** The numbers in a text such as "51.5,-0.1", if there are that many. */
export function numbersOf(text, count) {
  const numbers = text?.split(",").map(Number);
  return numbers?.length === count && numbers.every(Number.isFinite) ? numbers : undefined;
}
