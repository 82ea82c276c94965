// The words on the map: its title, its legend and the value under the cursor. They change together with the picture.

import { byId, element, say } from "./dom.js";
import { number, place, runName, span, tidy, unitSign, validName } from "./format.js";
import { map, pointOf } from "./map.js";
import { isSynthetic } from "./selection.js";
import { stationAt } from "./stations.js";
import { isProbability } from "./variables.js";

const LABEL_PIXELS = 44;
const READOUT_GAP = 14;

export const levelName = ({ variable }, level) => `${level.name} ${variable.level_units ?? ""}`.trim();

export function quantityName(selection, period = selection.period) {
  const { variable, level } = selection;
  const where = level.name ? ` at ${levelName(selection, level)}` : "";
  return `${variable.title}${where}${period ? `, ${span(period)} ${variable.statistic}` : ""}`;
}

function statisticName({ show, shows, threshold, units, level }) {
  const name = shows.find(([value]) => value === show)?.[1];
  if (!name || /^\d/.test(show)) return name;
  return isProbability(show) ? `${name} ${threshold} ${unitSign(units)}` : `${name} of ${level.members.length} members`;
}

/** Probabilities are shown as percentages. */
function measure({ selection, field }) {
  return isProbability(selection.show) ? { factor: 100, sign: "%" } : { factor: 1, sign: unitSign(field.units) };
}

let shown;
let cursor;

function drawLegend() {
  if (!shown) return;
  const { edges, colours, discrete } = shown.scale;
  const { factor, sign } = measure(shown);
  say("legend-units", sign);
  const bar = byId("legend-bands");
  const every = Math.ceil((colours.length * LABEL_PIXELS) / Math.max(bar.clientWidth, LABEL_PIXELS));
  const anchor = Math.max(0, edges.indexOf(0));
  bar.classList.toggle("discrete", discrete);
  bar.replaceChildren(
    ...colours.map(([red, green, blue, alpha], i) => {
      const band = element("div", { title: tidy(edges[i] * factor) });
      band.style.background = `rgb(${red} ${green} ${blue} / ${alpha / 255})`;
      if ((i - anchor) % every === 0) band.append(element("span", {}, band.title));
      return band;
    }),
  );
}

function reading(value) {
  const { factor, sign } = measure(shown);
  return `${factor === 1 ? number(value) : Math.round(value * factor)} ${sign}`;
}

function drawReadout() {
  const point = cursor && pointOf(map.containerPointToLatLng(cursor));
  const value = point && shown ? shown.field.at(point) : NaN;
  const text = (cursor && stationAt(cursor)) || (!Number.isNaN(value) && `${reading(value)}\n${place(point)}`);
  say("readout", text);
  if (!text) return;
  const { style, offsetWidth, offsetHeight } = byId("readout");
  const beside = (at, size, room) => `${at + READOUT_GAP + size < room ? at + READOUT_GAP : at - READOUT_GAP - size}px`;
  style.left = beside(cursor.x, offsetWidth, map.getSize().x);
  style.top = beside(cursor.y, offsetHeight, map.getSize().y);
}

map.on("resize", drawLegend);
map.on("mousemove mouseout", ({ type, containerPoint }) => {
  cursor = type === "mousemove" ? containerPoint.floor() : undefined;
  drawReadout();
});

/** Describes a frame, or nothing. */
export function drawCaption(frame) {
  shown = frame;
  byId("caption").hidden = byId("legend").hidden = !frame;
  drawLegend();
  drawReadout();
  if (!frame) return ["title", "valid", "origin", "synthetic"].forEach((id) => (byId(id).hidden = true));
  const { selection, field } = frame;
  const { dataset, analysis, run, time } = selection;
  const origin = [
    analysis ? `from ${dataset.name}` : `+${span(time - run.time)} from ${dataset.name} ${runName(run.time)}`,
    !analysis && run.state === "open" && "still arriving",
    field.stride > 1 && `1 in ${field.stride} rows and columns: zoom in for all`,
  ];
  say("title", [quantityName(selection, field.period), statisticName(selection)].filter(Boolean).join(" · "));
  say("valid", validName(time));
  say("origin", origin.filter(Boolean).join(" · "));
  byId("synthetic").hidden = !isSynthetic(dataset);
  document.title = `${selection.variable.title} · ${dataset.name} · Isotach`;
}
