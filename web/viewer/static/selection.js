// Resolves a view against the catalogue. What it leaves out gets a default. What it names in vain gets the nearest thing
// that exists, and a note that says so. A note has its `text`, and the `keys` that would make the view agree.

import { numbersOf } from "./address.js";
import { catalogue, holdsStations, list } from "./catalogue.js";
import { DAY, HOUR, isoTime, secondsOf, span } from "./format.js";
import { timeRange, variableKeys } from "./requests.js";
import { unitChoices } from "./units.js";
import { findVariable, firstChoice, showChoices, variableChoices } from "./variables.js";

const PERIODS = [1, 3, 6, 12, 24, 48].map((hours) => hours * HOUR);
// A record of more times than this is shown a year or a month at a time.
const MOST_TIMES = 9000;
// How far beyond that year or month a step can reach.
const STEP_REACH = 32 * DAY;
const BELOW_GROUND = /soil|depth|ocean/;

export function nearest(items, wanted, measure = (item) => item) {
  return items.reduce((best, item) => (Math.abs(measure(item) - wanted) < Math.abs(measure(best) - wanted) ? item : best));
}

/** A list that has a note, if a key was given and did not come true. */
export function swapped(key, wanted, found, owner, what = key) {
  const isSameTime = secondsOf(wanted) === secondsOf(found);
  if (!wanted || !found || wanted === found || isSameTime) return [];
  return [{ text: `${owner} has no ${what} ${wanted}; this is ${found}.`, keys: { [key]: found } }];
}

export const isLatest = (text) => !text || text === "latest";

export function pickDataset(view) {
  const { datasets } = catalogue;
  const filled = datasets.filter(({ runs }) => runs);
  return datasets.find(({ name }) => name === view.dataset) ?? filled.find((each) => !holdsStations(each)) ?? filled[0] ?? datasets[0];
}

/** The year or month of a long record that holds a time, or its end. A short record has none. */
export function windowOf(dataset, time) {
  if (dataset.runs <= MOST_TIMES) return undefined;
  const [first, last] = [dataset.first_run, dataset.last_run].map(secondsOf);
  const day = new Date(1000 * (Number.isFinite(time) ? Math.min(Math.max(time, first), last) : last));
  const months = (dataset.runs * 365 * DAY) / (last - first) <= MOST_TIMES ? 12 : 1;
  const start = (later) => Date.UTC(day.getUTCFullYear(), (months === 1 ? day.getUTCMonth() : 0) + later) / 1000;
  return [start(0), start(months) - 1];
}

/** Chooses a time of a record. `times` are those of its window, and `steps` go on beyond. */
export function pickTime(dataset, steps, wanted, usual, window) {
  const within = window ? steps.filter((time) => window[0] <= time && time <= window[1]) : steps;
  const times = within.length ? within : steps;
  const time = Number.isFinite(secondsOf(wanted)) ? nearest(times, secondsOf(wanted)) : wanted === "latest" ? times.at(-1) : nearest(times, usual);
  return { steps, times, time, window, notes: isLatest(wanted) ? [] : swapped("time", wanted, isoTime(time), dataset.name) };
}

/** The first half of a selection: a dataset of grids, its run, and the variables of that run. */
export async function selectRun(dataset, view) {
  if (!dataset.runs) throw new Error(`${dataset.name} has no runs.`);
  const { name } = dataset;
  if (dataset.kind === "analysis") {
    const window = windowOf(dataset, secondsOf(view.time));
    return { dataset, analysis: true, window, variables: await list("variables", { dataset: name }, variableChoices), notes: [] };
  }
  const runs = await list("runs", { dataset: name }, (rows) => rows.map((row) => ({ ...row, time: secondsOf(row.run) })));
  const latest = runs.findLast((run) => run.state === "sealed") ?? runs.at(-1);
  const run = Number.isFinite(secondsOf(view.run)) ? nearest(runs, secondsOf(view.run), ({ time }) => time) : latest;
  const variables = await list("variables", { dataset: name, run: run.run }, variableChoices);
  return { dataset, runs, run, latest, variables, notes: isLatest(view.run) ? [] : swapped("run", view.run, run.run, name) };
}

function digestAxes({ coords, columns: [column] }) {
  const levels = (coords.level?.values ?? []).map((value, i) => {
    const name = [value, coords.level_to?.values[i]].filter((surface) => surface != null).join("-");
    return { name, value };
  });
  const [times, periods] = [coords.valid_time, coords[column.period]].map((coordinate) => coordinate?.values ?? []);
  return {
    column, times,
    levels: column.single_level ? [] : levels,
    members: coords.member?.values ?? [],
    firstRun: coords.run?.values[0],
    firstStart: times[0] - (periods[0] ?? 0),
    shortestPeriod: periods.reduce((least, period) => Math.min(least, period || least), Infinity),
  };
}

/** What a variable is, and its members, levels and times. */
function describe({ dataset, run, window }, variable, level) {
  const time = window && timeRange([window[0] - STEP_REACH, window[1] + STEP_REACH]);
  return list("axes", { dataset: dataset.name, ...variableKeys(variable), run: run?.run, time, level, points: [[0, 0]] }, digestAxes);
}

/** Orders levels from the lowest. The gateway knows which way they count, and its neighbours start at the bottom. */
async function upwards({ dataset, variables }, variable, { levels, column, firstRun }) {
  const sorted = levels.toSorted((a, b) => a.value - b.value);
  const stored = variable.full_name ? variable : variables.find((each) => each.level_type === column.level_type && !each.single_level);
  if (levels.length < 2 || !stored) return sorted;
  const { field, up } = await list("neighbours", { dataset: dataset.name, run: isoTime(firstRun), variable: stored.full_name });
  return parseFloat(up?.level) < parseFloat(field.level) ? sorted.reverse() : sorted;
}

/** The periods that the steps can be combined into. A sum starts with one, since a running total hides the weather. */
function pickPeriod({ statistic, isChance, unknown_period }, { times, firstStart, shortestPeriod }, wanted) {
  if (!statistic || statistic === "instant" || isChance || unknown_period || times.length < 2) return { periods: [] };
  const step = times[1] - times[0];
  const periods = PERIODS.filter((period) => period % step === 0 && firstStart + period <= times.at(-1));
  const usual = statistic === "sum" && shortestPeriod >= step ? periods.find((period) => period >= 6 * HOUR) : undefined;
  return { periods, period: wanted === "stored" ? undefined : (periods.find((period) => span(period) === wanted) ?? usual) };
}

/** Completes what `selectRun` gave. */
export async function selectField(base, view) {
  const named = findVariable(base.variables, view.variable);
  const choice = named ?? firstChoice(base.variables);
  const whole = await describe(base, choice);
  const { units: stored, statistic, kind, difference, level_units, level_type } = whole.column;
  const variable = { ...choice, units: stored, statistic, kind, difference, level_units, level_type };
  const levels = await upwards(base, variable, whole);
  const level = levels.find(({ name }) => name === view.level) ?? levels.at(BELOW_GROUND.test(level_type) ? -1 : 0);
  const held = levels.length > 1 ? await describe(base, choice, level.name) : whole;
  if (!held.times.length) throw new Error(`${choice.title} has no times.`);

  const { periods, period } = pickPeriod(variable, held, view.period);
  const steps = period ? held.times.filter((time) => time - period >= held.firstStart) : held.times;
  const when = pickTime(base.dataset, steps, view.time, base.run?.time ?? steps.at(-1), base.window);
  const shows = showChoices(variable, held.members);
  const show = (shows.find(([value]) => value === view.show) ?? shows[0])?.[0];
  const offered = unitChoices(variable);
  const units = offered.includes(view.units) ? view.units : offered[0];
  const periodName = period ? span(period) : statistic && statistic !== "instant" ? "stored" : undefined;
  const notes = [
    ...base.notes,
    ...swapped("variable", !named && view.variable, variable.id, base.run ? `This run of ${base.dataset.name}` : base.dataset.name),
    ...swapped("level", view.level, level?.name, variable.title),
    ...swapped("period", view.period, periodName, variable.title),
    ...swapped("show", view.show, show, variable.title, "member or statistic"),
    ...swapped("units", view.units, units, variable.title),
    ...when.notes,
  ];
  return {
    ...base, ...when, variable, levels, level, periods, period, periodName, shows, show, units, notes,
    members: held.members,
    unitChoices: offered,
    threshold: numbersOf(view.threshold, 1)?.[0],
    range: numbersOf(view.range, 2),
  };
}

/** Another variable of the same run, if it has that one. */
export async function selectBeside(selection, view) {
  if (!findVariable(selection.variables, view.variable)) return undefined;
  const { dataset, analysis, window, runs, run, latest, variables } = selection;
  return selectField({ dataset, analysis, window, runs, run, latest, variables, notes: [] }, view);
}

/** The keys of the view that gives exactly this selection, whatever is committed later. */
export function viewOf({ dataset, run, variable, level, periodName, show, units, time }) {
  return { dataset: dataset.name, run: run?.run, variable: variable.id, level: level?.name, period: periodName, show, units, time: isoTime(time) };
}
