// The words on the map: its title and its legend. They change together with the picture.

import { isSynthetic } from "./catalogue.js";
import { byId, element, fill, say } from "./dom.js";
import { brief, runName, span, validName } from "./format.js";
import { change } from "./state.js";
import { unitSign } from "./units.js";
import { isMember, isProbability } from "./variables.js";

const DIGIT_PIXELS = 8;

export const levelName = ({ variable }, level) => `${level.name} ${variable.level_units ?? ""}`.trim();

const atLevel = (selection) => (selection.level ? ` at ${levelName(selection, selection.level)}` : "");

export function quantityName(selection, period = selection.period) {
  const { title, statistic, isChance } = selection.variable;
  const isHeight = ["dam", "gpm"].includes(selection.units) && /^geopotential$/i.test(title);
  const during = isChance || !statistic ? `, over ${span(period)}` : `, ${span(period)} ${statistic}`;
  return `${title}${isHeight ? " height" : ""}${atLevel(selection)}${period ? during : ""}`;
}

function statisticName({ show, shows, threshold, units, members }) {
  const name = shows.find(([value]) => value === show)?.[1];
  if (!name || isMember(show) || show === "members") return name;
  return isProbability(show) ? `${name} ${threshold} ${unitSign(units)}`.trim() : `${name} of ${members.length} members`;
}

/** Probabilities are shown as percentages. */
export const measure = ({ show, units }) => (isProbability(show) ? { factor: 100, sign: "%" } : { factor: 1, sign: unitSign(units) });

function drawLegend({ selection, scale: { edges, colours, discrete } }) {
  const { factor, sign } = measure(selection);
  say("legend-units", sign);
  byId("set-range").hidden = discrete || isProbability(selection.show);
  if (byId("set-range").hidden) byId("range").hidden = true;
  fill("range-low", selection.range?.[0] ?? edges[0]);
  fill("range-high", selection.range?.[1] ?? edges.at(-1));
  const bar = byId("legend-bands");
  const titles = colours.map((_, i) => brief(edges[i] * factor));
  const labelPixels = DIGIT_PIXELS * (1.5 + Math.max(...titles.map(({ length }) => length)));
  const least = Math.ceil((colours.length * labelPixels) / Math.max(bar.clientWidth, labelPixels));
  const every = [1, 2, 5, 10].find((count) => count >= least) ?? least;
  const anchor = discrete ? 0 : Math.max(0, edges.findIndex((edge) => Math.round(edge / (edges[1] - edges[0])) % every === 0));
  bar.classList.toggle("discrete", Boolean(discrete));
  bar.replaceChildren(
    ...colours.map(([red, green, blue, alpha], i) => {
      const band = element("div", { title: titles[i] });
      band.style.backgroundColor = `rgb(${red} ${green} ${blue} / ${alpha / 255})`;
      if ((i - anchor) % every === 0) band.append(element("span", {}, band.title));
      return band;
    }),
  );
}

function layerNames({ contours, barbs }) {
  const of = ({ show, members }) => (members.length > 1 && show === "mean" ? ", mean" : "");
  const unless = (isThere, text) => (isThere ? text : " (none at this time)");
  const [lines, wind] = [contours?.selection, barbs?.selection];
  return [
    lines && `Contours: ${quantityName(lines)}${unless(contours.field, `${of(lines)}, every ${contours.interval} ${unitSign(lines.units)}`)}`.trim(),
    wind && `Barbs: ${wind.variable.windTitle}${atLevel(wind)}${unless(barbs.u, `${of(wind)}, in knots`)}`,
  ].filter(Boolean).join("\n");
}

export const elementName = ({ chosen, level }) => `${chosen.name}${chosen.units ? ` (${unitSign(chosen.units)})` : ""}${level ? ` at level ${level}` : ""}`;

function reportsName(stations) {
  const { dataset, time, reports } = stations;
  if (!reports.length) return `${dataset.name} has no reports within half an hour of this time`;
  return `${elementName(stations)} at ${reports.length.toLocaleString("en")} stations of ${dataset.name}, ${validName(time)}`;
}

function originOf({ selection: { dataset, run, time }, field, isSideBySide }) {
  return [
    run ? `+${span(time - run.time)} from ${dataset.name} ${runName(run.time)}` : `from ${dataset.name}`,
    run?.state === "open" && "still arriving",
    field.stride > 1 && !isSideBySide && `1 in ${field.stride} rows and columns: zoom in for all`,
  ].filter(Boolean).join(" · ");
}

/** Describes a frame and a layer of stations, either of which may be absent. */
export function drawCaption(frame, stations, notes = []) {
  const selection = frame?.selection;
  const isBlank = frame?.field.values.every(Number.isNaN);
  say("title", frame && [quantityName(selection, frame.field.period), statisticName(selection)].filter(Boolean).join(" · "));
  say("valid", frame && validName(selection.time));
  say("origin", frame && originOf(frame));
  say("layers", frame && layerNames(frame));
  say("reports", stations && reportsName(stations));
  say("notes-text", [...notes.map(({ text }) => text), isBlank && "This field has no values here at this time."].filter(Boolean).join(" "));
  byId("notes").hidden = byId("notes-text").hidden;
  byId("notes-close").hidden = !notes.length;
  byId("notes-close").onclick = () => change(Object.assign({}, ...notes.map(({ keys }) => keys)));
  byId("synthetic").hidden = !frame || !isSynthetic(selection.dataset);
  byId("caption").hidden = !frame && !stations;
  byId("legend").hidden = !frame;
  if (frame) drawLegend(frame);
  document.title = [selection?.variable.title ?? stations?.chosen.name, (selection ?? stations)?.dataset.name, "Isotach"].filter(Boolean).join(" · ");
}

function showRange(isOpen) {
  byId("range").hidden = !isOpen;
  byId("set-range").ariaExpanded = String(isOpen);
}

byId("set-range").addEventListener("click", () => showRange(byId("range").hidden));
byId("range").addEventListener("input", () => {
  const isOrdered = byId("range-low").valueAsNumber < byId("range-high").valueAsNumber;
  byId("range-high").setCustomValidity(isOrdered ? "" : "The second number must be the greater.");
});
byId("range").addEventListener("submit", (event) => {
  event.preventDefault();
  showRange(false);
  change({ range: event.submitter?.id === "range-auto" ? undefined : `${byId("range-low").value},${byId("range-high").value}` });
});
