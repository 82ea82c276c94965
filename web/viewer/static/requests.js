// The requests behind a selection's map and plume. What is drawn and what is offered as code both come from here.

import { isoTime, span } from "./format.js";
import { GEOPOTENTIAL, GRAVITY, spelled } from "./units.js";
import { isMember, isProbability, isRadar } from "./variables.js";

const HEIGHT_DIVISORS = new Map([["gpm", GRAVITY], ["dam", 98.0665]]);

export const timeRange = (times) => ({ from: isoTime(times[0]), to: isoTime(times.at(-1)) });

/** The keys that read a variable in some units. */
export function variableKeys({ name, expression, units: stored, isTyped }, units) {
  const inputs = /\bprevious\./.test(expression) ? { previous: { run: "previous" } } : undefined;
  // Geopotential is not a height, so the gateway does not convert it.
  if (spelled(stored) === GEOPOTENTIAL && HEIGHT_DIVISORS.has(units)) {
    return { variables: { [name]: `(${expression}) / ${HEIGHT_DIVISORS.get(units)}` }, inputs };
  }
  const converts = units && spelled(units) !== spelled(stored);
  return { variables: name === expression ? name : { [name]: expression }, inputs, units: converts ? (isTyped ? { [name]: units } : units) : undefined };
}

function common({ dataset, run, variable, level, period, units }) {
  return {
    dataset: dataset.name,
    ...variableKeys(variable, units),
    run: run?.run,
    level: level?.name,
    period: period && span(period),
    interpolation: isRadar(variable) ? "nearest" : undefined,
  };
}

// Without min_members, a run that holds fewer members than its files announce would be refused.
const acrossMembers = ({ members }, ensemble) => ({ ensemble, min_members: members.length });

function memberOrStatistic(selection) {
  const { show, threshold } = selection;
  if (show === undefined || show === "members") return {};
  if (isMember(show)) return { member: Number(show) };
  return acrossMembers(selection, isProbability(show) ? `p${show === "above" ? ">" : "<"}${threshold}` : show);
}

export function mapRequest(selection) {
  const { time, run } = selection;
  return { ...common(selection), ...(run ? { lead: span(time - run.time) } : { time: isoTime(time) }), ...memberOrStatistic(selection) };
}

/** Both components of the wind whose speed is selected, in knots. */
export const windRequest = (selection) => ({ ...mapRequest(selection), variables: selection.variable.components, units: "kt" });

/** Every member at a point. `times` bounds an analysis, which has no end of its own. */
export function plumeRequest(selection, point, times = selection.times) {
  return { ...common(selection), time: selection.analysis ? timeRange(times) : undefined, points: [point] };
}

/** The statistics that a plume has: none for one member or for codes, and no band for directions. */
export function plumeStatistics({ members, variable }) {
  if (members.length < 2 || variable.kind === "category") return [];
  return variable.kind === "direction" ? ["mean"] : ["mean", "q10", "q90"];
}

export const statisticsRequest = (selection, point, times) => (
  { ...plumeRequest(selection, point, times), ...acrossMembers(selection, plumeStatistics(selection)) }
);

/** Every member at a point, with the plume's statistics as further columns. */
export function wholePlumeRequest(selection, point, times) {
  const request = plumeRequest(selection, point, times);
  const statistics = plumeStatistics(selection);
  if (!statistics.length) return request;
  const { name, expression } = selection.variable;
  const own = typeof request.variables === "string" ? { [name]: expression } : request.variables;
  const columns = statistics.map((statistic) => [`${name}_${statistic}`, `all.${name}_${statistic}`]);
  const all = { variables: request.variables, units: request.units, ...acrossMembers(selection, statistics) };
  return { ...request, variables: { ...own, ...Object.fromEntries(columns) }, inputs: { ...request.inputs, all } };
}
