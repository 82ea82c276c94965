// Loads the rows of the panel. A row is one chart: its `title`, its `lines`, and `notes` on what it lacks. A line has a
// `name` and `times`; `members`, `centre`, `low` and `high`, as far as it has them; and the `source` from which it can be downloaded.

import { readArrays } from "./api.js";
import { Cache } from "./cache.js";
import { elementName, quantityName } from "./caption.js";
import { catalogue, holdsStations, isSynthetic, list, versionOf } from "./catalogue.js";
import { clock, date, isoTime, secondsOf } from "./format.js";
import { gridOf } from "./frames.js";
import { historyRequest, loadHistory } from "./reports.js";
import { plumeRequest, plumeStatistics, statisticsRequest, wholePlumeRequest } from "./requests.js";
import { selectBeside, selectField, selectRun, viewOf } from "./selection.js";
import { converter, spelled, unitSign } from "./units.js";
import { findVariable, variableChoices } from "./variables.js";

const RUNS_EACH_WAY = 4;

const answers = new Cache(100);

const read = (request) => answers.get([request, versionOf(request)], (signal) => readArrays(request, signal));
const runLabel = ({ time }) => `${date(time)} ${clock(time)}`;
const withNulls = (values) => Array.from(values, (value) => (Number.isNaN(value) ? null : value));
const titleOf = (selection) => [quantityName(selection), unitSign(selection.units)].filter(Boolean).join(" · ");

export const hasValues = ({ centre = [], members }) => [centre, ...members.map(({ values }) => values)].some((values) => values.some((value) => value !== null));

/** `main` is the selection on the map. Only its members are drawn one by one. */
async function loadPlume(selection, point, main) {
  const { dataset, analysis, run, variable, period } = selection;
  const isEnsemble = selection.members.length > 1;
  const hasStatistics = plumeStatistics(selection).length > 0;
  const [each, statistics] = await Promise.all([
    (selection === main || !hasStatistics) && read(plumeRequest(selection, point, main.times)),
    hasStatistics && read(statisticsRequest(selection, point, main.times)),
  ]);
  const { coords } = each || statistics;
  const times = coords.valid_time.values;
  const [centre, low, high] = (isEnsemble ? statistics : each).columns?.map(({ values }) => withNulls(values)) ?? [];
  const members = (isEnsemble && each ? coords.member.values : []).map((member, m, all) => {
    const at = (t) => (analysis ? t * all.length + m : m * times.length + t);
    return { member, values: withNulls(times.map((_, t) => each.columns[0].values[at(t)])) };
  });
  const name = [dataset.name, run && runLabel(run), isSynthetic(dataset) && !isSynthetic(main.dataset) && "(synthetic)"].filter(Boolean).join(" ");
  const source = { label: `${quantityName(selection)}, ${name}`, path: "read", request: wholePlumeRequest(selection, point, main.times) };
  const isAmount = Boolean(period) && variable.statistic === "sum";
  return { name, times, members, centre, low, high, isMean: hasStatistics, isAmount, dots: Boolean(variable.kind), kind: variable.kind, selection, source };
}

async function whyEmpty({ name, selection }, point) {
  if (!(await gridOf(selection)).covers(point)) return `This place is outside the grid of ${name}.`;
  const partner = selection.variable.isTyped ? ", or a term of the expression is missing at these times" : "";
  return `${name} has no values here: the place is beyond the edge of its grid, or masked, as land is for waves${partner}.`;
}

/** Makes a row of the lines that loaded, with a note for each of the others. */
async function rowOf(title, loading, point) {
  const results = await Promise.allSettled(loading);
  const lines = results.flatMap(({ value }) => value ?? []);
  const errors = results.flatMap(({ reason }) => reason ?? []);
  const empty = await Promise.all(lines.filter((line) => !hasValues(line)).map((line) => line.whyEmpty ?? whyEmpty(line, point)));
  return { title, lines: lines.filter(hasValues), notes: [...errors.map(({ message }) => message), ...empty], mayPass: errors.some((error) => error.mayPass) };
}

/**
 * A comparison is "NAME@RUN". Without the name it is a run of this dataset. Without the run it is the newest that is not
 * later than the map's, or for an analysis on the map the latest.
 */
async function selectComparison(id, main) {
  const [name, wanted] = id.split("@");
  const dataset = name ? catalogue.datasets.find((each) => each.name === name && !holdsStations(each)) : main.dataset;
  if (!dataset) throw new Error(`There is no dataset ${name} to compare with.`);
  const view = { ...viewOf(main), run: wanted };
  let base = await selectRun(dataset, view);
  const earlier = !wanted && main.run && base.runs?.findLast(({ time }) => time <= main.run.time);
  if (earlier) base = await selectRun(dataset, { run: earlier.run });
  if (base.notes.length) throw new Error(`${dataset.name} has no run ${wanted} to compare with.`);
  const other = findVariable(base.variables, view.variable) && (await selectField(base, view));
  const isAlike = other && other.level?.name === view.level && spelled(other.units) === spelled(main.units) && (!main.period || other.period === main.period);
  if (!isAlike) throw new Error(`${dataset.name} has no ${titleOf(main)}.`);
  if (other.times[0] > main.times.at(-1) || other.times.at(-1) < main.times[0]) throw new Error(`${dataset.name} has nothing at these times.`);
  return other;
}

export const comparisonsIn = (view, { run }) => (view.compare?.split(",") ?? []).filter((id) => !run || secondsOf(id.replace(/^@/, "")) !== run.time);

/** The view's comparisons, each with the run that it stands for now. */
export async function pinComparisons(view, main) {
  const pinned = await Promise.all(comparisonsIn(view, main).map(async (id) => {
    const other = !id.includes("@") && (await selectComparison(id, main).catch(() => {})); // the panel says why
    return other?.run ? `${id}@${other.run.run}` : id;
  }));
  return pinned.join(",");
}

/** Spares most datasets the listing of their runs, which is slow for an archive. */
const mayHave = async (dataset, { variable }) => findVariable(await list("variables", { dataset }, variableChoices), variable.id);

/** The nearby runs, and the datasets that have the same quantity at the same times, as pairs of id and label. */
export async function comparisonChoices(main) {
  const { dataset, runs = [], run } = main;
  const at = runs.indexOf(run);
  const near = runs.slice(Math.max(0, at - RUNS_EACH_WAY), at + RUNS_EACH_WAY + 1).filter((each) => each !== run).reverse();
  const others = catalogue.datasets.filter((each) => each.name !== dataset.name && !holdsStations(each));
  const candidates = [...near.map((each) => [`@${each.run}`, `Run ${runLabel(each)}`]), ...others.map(({ name }) => [name, name])];
  const tried = await Promise.allSettled(candidates.map(async ([id]) => (id.startsWith("@") || (await mayHave(id, main))) && selectComparison(id, main)));
  return candidates.filter((_, i) => tried[i].value);
}

async function loadStation(stations, id, times, convert = (value) => value) {
  const reports = await loadHistory(stations, id, times);
  const name = [id, reports[0]?.name, stations.chosen.name].filter(Boolean).join(" ");
  const centre = reports.map(({ value }) => (typeof value === "number" ? convert(value) : null));
  const whyEmpty = stations.chosen.text
    ? `${stations.chosen.name} is text, which cannot be plotted.`
    : `Station ${id} has no reports of ${stations.chosen.name} from ${isoTime(times[0])} to ${isoTime(times.at(-1))}.`;
  const source = { label: `Reports of station ${id}`, path: "stations", request: historyRequest(stations, id, times) };
  return { name, times: reports.map(({ time }) => time), members: [], centre, isObserved: true, whyEmpty, source };
}

async function loadMeteogramRow(id, main, point) {
  const chosen = await selectBeside(main, { variable: id, level: main.level?.name }).catch((error) => ({ error }));
  const failure = chosen ? chosen.error : new Error(`${main.dataset.name} has no ${id}.`);
  return { ...(await rowOf(failure ? id : titleOf(chosen), [failure ? Promise.reject(failure) : loadPlume(chosen, point, main)], point)), id };
}

export const meteogramIn = (view) => view.meteogram?.split(";") ?? [];

/** `main` is the field's selection and `stations` the layer of reports. Either may be absent. */
export function loadRows(main, stations, view, point) {
  const station = stations && view.station;
  // Reports lie in the plume if they can be put in its units, and otherwise below it.
  const convert = station && main && converter(stations.chosen.units, main.units, main.variable.difference);
  const history = station && loadStation(stations, station, (main ?? stations).times, convert || undefined);
  const rows = [];
  if (main) {
    const others = comparisonsIn(view, main).map(async (id) => loadPlume(await selectComparison(id, main), point, main));
    const about = [titleOf(main), main.members.length > 1 && `${main.members.length} members`].filter(Boolean).join(" · ");
    rows.push(rowOf(about, [loadPlume(main, point, main), ...others, ...(convert ? [history] : [])], point));
  }
  if (station && !convert) rows.push(rowOf(elementName(stations), [history], point));
  const further = main ? meteogramIn(view).filter((id) => id !== main.variable.id) : [];
  return Promise.all([...rows, ...further.map((id) => loadMeteogramRow(id, main, point))]);
}
