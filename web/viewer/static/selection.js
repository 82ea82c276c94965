// Resolves a view against the catalogue. Whatever it leaves out, or names in vain, gets the nearest thing that exists.

import { getJSON, requestURL } from "./api.js";
import { Cache } from "./cache.js";
import { HOUR, isoTime, secondsOf, span } from "./format.js";
import { firstChoice, showChoices, variableChoices } from "./variables.js";

const PERIODS = [1, 3, 6, 12, 24, 48].map((hours) => hours * HOUR);

// An analysis may have decades of runs. Its timeline is the block of runs that holds the time, and one on either side.
const ANALYSIS_BLOCK = 50;

const BELOW_GROUND = /soil|depth|ocean/;

const listings = new Cache(100);

function list(dataset, table, filter, digest) {
  const url = requestURL(table, { dataset: dataset.name, ...filter });
  return listings.get([url, dataset.snapshot], async () => digest(await getJSON(url)));
}

const ascending = (numbers) => [...new Set(numbers)].sort((a, b) => a - b);
const among = (wanted, choices) => (choices.includes(wanted) ? wanted : undefined);

export function nearest(items, wanted, measure = (item) => item) {
  return items.reduce((best, item) => (Math.abs(measure(item) - wanted) < Math.abs(measure(best) - wanted) ? item : best));
}

/** The members, valid times and number of cells at each level of a variable. */
function byLevel(fields) {
  const levels = new Map();
  for (const field of fields) {
    const name = [field.level, field.level_to].filter((surface) => surface != null).join("-");
    if (!levels.has(name)) levels.set(name, []);
    levels.get(name).push(field);
  }
  return [...levels].map(([name, held]) => {
    const [columns, rows] = held[0].grid.match(/\d+/g);
    return {
      name,
      value: held[0].level,
      run: held[0].run,
      members: ascending(held.map((field) => field.member).filter((member) => member != null)),
      times: ascending([...new Set(held.map((field) => field.valid_time))].map(secondsOf)),
      shortestPeriod: held.reduce((least, field) => Math.min(least, field.period_hours * HOUR || least), Infinity),
      firstStart: secondsOf(held[0].valid_time) - held[0].period_hours * HOUR,
      cells: columns * rows,
      warped: /curvilinear|reduced/.test(held[0].grid),
    };
  });
}

/** Orders levels from the lowest. The gateway knows which way they count, and its neighbours start at the bottom. */
async function upwards(dataset, variable, levels) {
  if (levels.length < 2) return levels;
  const sorted = levels.toSorted((a, b) => a.value - b.value);
  const filter = { run: sorted[0].run, variable: variable.full_name };
  const lowest = await list(dataset, "neighbours", filter, ({ field }) => parseFloat(field.level));
  return lowest === sorted[0].value ? sorted : sorted.reverse();
}

function pickRun(runs, view, analysis) {
  const wanted = secondsOf(analysis ? view.time : view.run);
  if (Number.isFinite(wanted)) return nearest(runs, wanted, (run) => run.time);
  return runs.findLast((run) => run.state === "sealed") ?? runs.at(-1);
}

function runsAround(runs, run) {
  const start = Math.floor(runs.indexOf(run) / ANALYSIS_BLOCK) * ANALYSIS_BLOCK;
  const block = runs.slice(Math.max(0, start - ANALYSIS_BLOCK), start + 2 * ANALYSIS_BLOCK);
  return `${block[0].run}..${block.at(-1).run}`;
}

/** The periods that the steps can be combined into. A sum starts with one, since a running total hides the weather. */
function pickPeriod(variable, { times, shortestPeriod }, wanted) {
  if (variable.statistic === "instant" || times.length < 2) return { periods: [] };
  const step = times[1] - times[0];
  const periods = PERIODS.filter((period) => period % step === 0 && times[0] + period <= times.at(-1));
  const usual = variable.statistic === "sum" && shortestPeriod >= step ? periods.find((period) => period >= 6 * HOUR) : undefined;
  return { periods, period: wanted === "stored" ? undefined : (periods.find((period) => span(period) === wanted) ?? usual) };
}

export const holdsStations = ({ kind }) => kind === "stations";

export function pickDataset(datasets, view) {
  const filled = datasets.filter(({ runs }) => runs);
  return datasets.find(({ name }) => name === view.dataset) ?? filled.find((each) => !holdsStations(each)) ?? filled[0] ?? datasets[0];
}

export async function select(datasets, view) {
  const dataset = pickDataset(datasets, view);
  const analysis = dataset.kind === "analysis";
  const runs = await list(dataset, "runs", {}, (rows) => rows.map((row) => ({ ...row, time: secondsOf(row.run) })));
  if (!runs.length) throw new Error(`${dataset.name} has no runs.`);
  const run = pickRun(runs, view, analysis);
  const scope = { run: analysis ? runsAround(runs, run) : run.run };

  const variables = await list(dataset, "variables", scope, variableChoices);
  const variable = variables.find(({ id }) => id === view.variable) ?? firstChoice(variables);
  const held = await list(dataset, "fields", { ...scope, variable: variable.full_name }, byLevel);
  const levels = await upwards(dataset, variable, held);
  const level = levels.find(({ name }) => name === view.level) ?? levels.at(BELOW_GROUND.test(variable.level_type) ? -1 : 0);

  const { periods, period } = pickPeriod(variable, level, view.period);
  const times = level.times.filter((time) => !period || time - period >= level.times[0] || time - period === level.firstStart);
  const shows = showChoices(variable, level.members);
  return {
    dataset, analysis, runs, run, variables, variable, levels, level, periods, period, times, shows,
    followsLatest: !Number.isFinite(secondsOf(view.run)),
    time: nearest(times, view.time ? secondsOf(view.time) : run.time),
    show: among(view.show, shows.map(([value]) => value)) ?? shows[0]?.[0],
    units: among(view.units, variable.unitChoices) ?? variable.unitChoices[0],
    threshold: Number.isFinite(Number(view.threshold)) ? Number(view.threshold) : undefined,
  };
}

/** The view that gives exactly this selection. */
export function viewOf(selection) {
  const { analysis, followsLatest, run, period, periods, threshold } = selection;
  return {
    dataset: selection.dataset.name,
    run: analysis ? undefined : followsLatest ? "latest" : run.run,
    variable: selection.variable.id,
    level: selection.level.name,
    period: period ? span(period) : periods.length ? "stored" : undefined,
    show: selection.show,
    threshold: threshold?.toString(),
    units: selection.units,
    time: isoTime(selection.time),
  };
}

export const isSynthetic = (dataset) => /(^|; )synthetic=/.test(dataset.attributes ?? "");
