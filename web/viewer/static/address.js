// A view as the part of an address after #.

const KEYS = [
  "dataset", "run", "variable", "level", "period", "show", "threshold", "units", "range", "time",
  "contours", "contour_level", "interval", "barbs", "barb_level", "stations", "element", "at", "places",
  "point", "station", "compare", "meteogram", "zoom", "map",
];

export function viewIn(url) {
  const given = new URLSearchParams(new URL(url).hash.slice(1));
  return Object.fromEntries(KEYS.filter((key) => given.get(key)).map((key) => [key, given.get(key)]));
}

export function addressOf(view) {
  const pairs = new URLSearchParams(KEYS.filter((key) => view[key]).map((key) => [key, view[key]]));
  return `#${String(pairs).replace(/%3A|%2C|%40|%3B/g, decodeURIComponent)}`;
}

/** The numbers in a text such as "51.5,-0.1", if there are that many. */
export function numbersOf(text, count) {
  const numbers = text?.split(",").map((part) => (part.trim() ? Number(part) : NaN));
  return numbers?.length === count && numbers.every(Number.isFinite) ? numbers : undefined;
}
