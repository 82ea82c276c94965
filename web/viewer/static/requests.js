// The requests behind a selection's map and plume. What is drawn and what is offered as code both come from here.

import { isoTime, span } from "./format.js";
import { isProbability } from "./variables.js";

function common({ dataset, analysis, run, variable, level, period, units }) {
  return {
    dataset: dataset.name,
    variables: variable.asked,
    run: analysis ? undefined : run.run,
    level: level.name || undefined,
    period: period && span(period),
    units: units === variable.units ? undefined : units,
  };
}

// Without min_members, a run that holds fewer members than its files announce would be refused.
export const acrossMembers = ({ level }, ensemble) => ({ ensemble, min_members: level.members.length });

function memberOrStatistic(selection) {
  const { show, threshold } = selection;
  if (show === undefined) return {};
  if (/^\d+$/.test(show)) return { member: Number(show) };
  return acrossMembers(selection, isProbability(show) ? `p${show === "above" ? ">" : "<"}${threshold}` : show);
}

export function mapRequest(selection) {
  const { analysis, time, run } = selection;
  const when = analysis ? { time: isoTime(time) } : { lead: span(time - run.time) };
  return { ...common(selection), ...when, ...memberOrStatistic(selection) };
}

/** Every member at a point. `times` bounds an analysis, which has no end of its own. */
export function plumeRequest(selection, point, times = selection.times) {
  const time = selection.analysis ? { from: isoTime(times[0]), to: isoTime(times.at(-1)) } : undefined;
  return { ...common(selection), time, points: [point] };
}
