// The panel that shows the ensemble at a point, beside other runs and models.

import { readArrays } from "./api.js";
import { Cache } from "./cache.js";
import { quantityName } from "./caption.js";
import { clearChart, drawChart, moveNow } from "./chart.js";
import { byId, element, say } from "./dom.js";
import { clock, date, isoTime, place, unitSign } from "./format.js";
import { acrossMembers, plumeRequest } from "./requests.js";
import { isSynthetic, select, viewOf } from "./selection.js";

const COLOURS = ["#1668b0", "#d2571b", "#1d8a5b", "#8e44ad", "#b0235f", "#6b6410"];
const RUNS_EACH_WAY = 4;

const answers = new Cache(60);

const runLabel = ({ time }) => `${date(time)} ${clock(time)}`;
const withNulls = (values) => Array.from(values, (value) => (Number.isNaN(value) ? null : value));

/** `main` is the selection on the map. Only its members are drawn one by one. */
async function loadPlume(selection, point, main) {
  const { dataset, analysis, run, level, variable } = selection;
  const request = { ...plumeRequest(selection, point, main.times), ...(selection !== main && { units: main.units }) };
  const read = (keys) => answers.get([request, keys, dataset.snapshot], () => readArrays({ ...request, ...keys }));
  const isEnsemble = level.members.length > 1;
  const hasStatistics = isEnsemble && !variable.kind;
  const [each, statistics] = await Promise.all([
    (selection === main || !hasStatistics) && read({}),
    hasStatistics && read(acrossMembers(selection, ["mean", "q10", "q90"])),
  ]);
  const { coords } = each || statistics;
  const times = coords.valid_time.values;
  const [centre, low, high] = (isEnsemble ? statistics : each).columns?.map(({ values }) => withNulls(values)) ?? [];
  const members = (isEnsemble && each ? coords.member.values : []).map((member, m, all) => {
    const at = (t) => (analysis ? t * all.length + m : m * times.length + t);
    return { member, values: withNulls(times.map((_, t) => each.columns[0].values[at(t)])) };
  });
  const name = [dataset.name, !analysis && runLabel(run), selection !== main && isSynthetic(dataset) && !isSynthetic(main.dataset) && "(synthetic)"];
  return { name: name.filter(Boolean).join(" "), times, members, centre, low, high };
}

/** A comparison is "@RUN" for a run of this dataset, or the name of another, at this run or the nearest. */
async function loadComparison(id, datasets, main, point) {
  const view = { ...viewOf(main), run: main.run.run, ...(id.startsWith("@") ? { run: id.slice(1) } : { dataset: id }) };
  const other = await select(datasets, view);
  const found = viewOf(other);
  if (["dataset", "variable", "level"].some((key) => found[key] !== view[key])) {
    throw new Error(`${id} has no ${quantityName(main)}.`);
  }
  if (other.times[0] > main.times.at(-1) || other.times.at(-1) < main.times[0]) {
    throw new Error(`${id} has nothing at these times.`);
  }
  return loadPlume({ ...other, period: main.period }, point, main);
}

function drawChoices(datasets, { dataset, analysis, runs, run }, chosen, change) {
  const at = runs.indexOf(run);
  const near = analysis ? [] : runs.slice(Math.max(0, at - RUNS_EACH_WAY), at + RUNS_EACH_WAY + 1).reverse();
  const choices = new Map([
    ...chosen.map((id) => [id, id]),
    ...near.filter((each) => each !== run).map((each) => [`@${each.run}`, `Run ${runLabel(each)}`]),
    ...datasets.filter(({ name }) => name !== dataset.name).map(({ name }) => [name, name]),
  ]);
  const buttons = [...choices].sort(([a], [b]) => a.localeCompare(b)).map(([id, label]) => {
    const toggled = chosen.includes(id) ? chosen.filter((other) => other !== id) : [...chosen, id];
    return element("button", { ariaPressed: String(chosen.includes(id)), onclick: () => change({ compare: toggled.join(",") }) }, label);
  });
  byId("compare").hidden = !buttons.length;
  byId("compare-choices").replaceChildren(...buttons);
}

let wanted;
let drawn;
let latestTime;

/** Shows the plume at a point, or hides the panel. `compare` is as in the view, and `change` alters the view. */
export async function drawPlume(datasets, selection, point, compare, change) {
  byId("plume").hidden = !point;
  latestTime = selection.time;
  const key = point && JSON.stringify([plumeRequest(selection, point), compare, datasets.map(({ snapshot }) => snapshot)]);
  if (key && key === drawn) moveNow(latestTime);
  if (key === wanted) return;
  wanted = key;
  if (!point) return;

  byId("plume").ariaBusy = "true";
  const chosen = compare ? compare.split(",").filter((id) => id !== `@${selection.run.run}`) : [];
  drawChoices(datasets, selection, chosen, change);
  const results = await Promise.allSettled([
    loadPlume(selection, point, selection),
    ...chosen.map((id) => loadComparison(id, datasets, selection, point)),
  ]);
  if (key !== wanted) return;

  const plumes = results.flatMap(({ value }, i) => (value ? { ...value, colour: COLOURS[i % COLOURS.length] } : []));
  const notices = results.flatMap(({ reason }) => reason?.message ?? []);
  if (notices.length) wanted = undefined; // to be tried again
  const hasValues = ({ centre = [], members }) => [centre, ...members.map(({ values }) => values)].flat().some((value) => value !== null);
  notices.push(...plumes.filter((plume) => !hasValues(plume)).map(({ name }) => `${name} has no values here.`));
  if (chosen.length && selection.variable.statistic !== "instant" && !selection.period) {
    notices.push("Periods are as stored, and may differ between the lines. Pick a period to compare like with like.");
  }

  const { members } = selection.level;
  const about = [quantityName(selection), unitSign(selection.units), members.length > 1 && `${members.length} members`];
  say("plume-title", place(point));
  say("plume-about", about.filter(Boolean).join(" · "));
  say("plume-notice", notices.join(" "));
  drawn = plumes.some(hasValues) ? key : undefined;
  if (drawn) drawChart(plumes.filter(hasValues), latestTime, (time) => change({ time: isoTime(time) }));
  else clearChart();
  byId("plume").ariaBusy = "false";
}
