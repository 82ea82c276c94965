// What can be shown of a dataset's stored variables, and in which units.

import { unitSign } from "./format.js";

const FIRST_CHOICES = ["t2m", "t", "msl", "prmsl", "tp"];

// Units to offer for a stored unit, the customary one first.
const UNITS = new Map([
  ["K", ["degC", "K", "degF"]],
  ["Pa", ["hPa", "Pa"]],
  ["m/s", ["m/s", "kt", "km/h", "mph"]],
  ["gpm", ["gpm", "dam"]],
]);
const WATER_UNITS = new Set(["m", "kg m-2", "mm"]);

function unitChoices({ units, statistic }) {
  if (statistic === "sum" && WATER_UNITS.has(unitSign(units))) return ["mm", "in"];
  return UNITS.get(unitSign(units)) ?? (units ? [units] : []);
}

/** Turns the catalogue's variables into choices, and adds the speed of each wind that has both components. */
export function variableChoices(rows) {
  const uses = new Map();
  for (const row of rows) {
    for (const name of new Set([row.name, row.short_name])) uses.set(name, (uses.get(name) ?? 0) + 1);
  }
  const stored = rows.map((row) => {
    const id = uses.get(row.name) > 1 ? row.full_name : row.name;
    return { ...row, id, title: row.long_name || row.name, asked: id, unitChoices: unitChoices(row) };
  });
  const speeds = stored.flatMap((u) => {
    const height = /^u(\d*)$/.exec(u.name)?.[1];
    const v = height !== undefined && stored.find(({ full_name }) => full_name === `v${u.full_name.slice(1)}`);
    if (!v) return [];
    const id = `wind_speed${u.id.slice(1)}`;
    return { ...u, id, title: height ? `${height} metre wind speed` : "Wind speed", asked: { [id]: `hypot(${u.id}, ${v.id})` } };
  });
  return [...stored, ...speeds];
}

export function firstChoice(variables) {
  return FIRST_CHOICES.map((name) => variables.find((v) => v.name === name)).find(Boolean) ?? variables[0];
}

const STATISTICS = [
  ["mean", "Mean"],
  ["std", "Spread"],
  ["above", "Probability above"],
  ["below", "Probability below"],
  ["min", "Minimum"],
  ["q10", "10th percentile"],
  ["q50", "Median"],
  ["q90", "90th percentile"],
  ["max", "Maximum"],
];

/** The statistics that mean something for a variable, then its members, as pairs of value and label. */
export function showChoices({ kind }, members) {
  const each = members.map((member) => [String(member), `Member ${member}`]);
  if (members.length < 2) return each;
  if (kind === "direction") return [STATISTICS[0], ...each];
  return kind === "category" ? [...each, ...STATISTICS.filter(([name]) => isProbability(name))] : [...STATISTICS, ...each];
}

export const isProbability = (show) => show === "above" || show === "below";
