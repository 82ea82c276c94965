// The units on offer. The gateway converts fields; this converts what the user has typed, and the reports of stations.

import { tidy } from "./format.js";

export const GRAVITY = 9.80665;
export const GEOPOTENTIAL = "m2 s-2";

// Each unit has the factor and offset that lead to a common one. The customary unit comes first.
const [TEMPERATURE, PRESSURE, SPEED, HEIGHT, WATER, WATER_RATE] = [
  { degC: [1, 273.15], K: [1], degF: [5 / 9, (459.67 * 5) / 9] },
  { hPa: [100], Pa: [1] },
  { "m/s": [1], kt: [1852 / 3600], "km/h": [1 / 3.6], mph: [0.44704] },
  { dam: [10], gpm: [1], [GEOPOTENTIAL]: [1 / GRAVITY] },
  { mm: [1], in: [25.4] },
  { "mm/h": [1], "in/h": [25.4], "kg m-2 s-1": [3600] },
].map((group) => new Map(Object.entries(group)));
const GROUPS = [TEMPERATURE, PRESSURE, SPEED, HEIGHT, WATER, WATER_RATE];

const SPELLINGS = new Map([
  ["°C", "degC"], ["C", "degC"], ["°F", "degF"], ["m s-1", "m/s"], ["knots", "kt"], ["mb", "hPa"], ["mm h-1", "mm/h"], ["mm/hr", "mm/h"],
]);
const SIGNS = new Map([["degC", "°C"], ["degF", "°F"], ["1", ""]]);
const FALLS_FROM_THE_SKY = /\b(precipitation|rain|rainfall|snowfall)\b/i;

export function spelled(units) {
  const plain = (units ?? "").replace("delta_", "").replaceAll("**", "");
  return SPELLINGS.get(plain) ?? plain;
}

export const unitSign = (units) => SIGNS.get(spelled(units)) ?? spelled(units);

/** The units in which a variable can be shown, with the customary one first. */
export function unitChoices({ units, statistic, title }) {
  const own = spelled(units);
  const falls = FALLS_FROM_THE_SKY.test(title);
  if ((falls || statistic === "sum") && ["m", "kg m-2", "mm"].includes(own)) return [...WATER.keys()];
  if (falls && (WATER_RATE.has(own) || own === "m/s")) return [...WATER_RATE.keys()];
  if (own === GEOPOTENTIAL && /geopotential/i.test(title)) return [...HEIGHT.keys()];
  if (own === "gpm") return ["gpm", "dam"];
  const group = [TEMPERATURE, PRESSURE, SPEED].find((each) => each.has(own));
  return group ? [...group.keys()] : units ? [units] : [];
}

/** Returns a function from one unit to another, if there is one. A difference converts without the offset. */
export function converter(from, to, isDifference) {
  if (from && spelled(from) === spelled(to)) return (value) => value;
  const group = GROUPS.find((each) => each.has(spelled(from)) && each.has(spelled(to)));
  if (!group) return undefined;
  const [[factor, offset = 0], [otherFactor, otherOffset = 0]] = [from, to].map((units) => group.get(spelled(units)));
  return (value) => tidy(Number(((value * factor + (isDifference ? 0 : offset - otherOffset)) / otherFactor).toFixed(10)));
}
