// Draws plumes. Each is { name, colour, times, members, centre, low, high }, whose series may be absent or hold nulls.

import { byId, element } from "./dom.js";
import { DAY, HOUR, clock, date, number, tidy, validName, weekday } from "./format.js";

const AXIS = { stroke: "#586675", font: "12px system-ui, sans-serif", grid: { stroke: "#e6eaee", width: 1 }, ticks: { show: false } };

/** The uPlot on show. */
export let chart;

let plumes = [];
let now;

function drawValues() {
  const time = chart.data[0][chart.cursor.idx] ?? now;
  const row = (tag, cells) => element("tr", {}, ...cells.map((cell) => element(tag, {}, cell)));
  const rows = plumes.map(({ name, colour, times, centre, low, high }) => {
    const made = row("td", [name, ...[low, centre, high].map((series) => number(series?.[times.indexOf(time)]))]);
    made.firstChild.style.color = colour;
    return made;
  });
  const hasSpread = plumes.some(({ low }) => low);
  byId("plume-values").replaceChildren(row("th", [validName(time), "10%", hasSpread ? "Mean" : "Value", "90%"]), ...rows);
}

function drawNow(plot) {
  const { ctx, bbox } = plot;
  ctx.save();
  ctx.fillStyle = "#17222e";
  ctx.fillRect(plot.valToPos(now, "x", true) - devicePixelRatio / 2, bbox.top, devicePixelRatio, bbox.height);
  ctx.restore();
}

function seriesOf({ name, colour, members, centre, low, high }) {
  const line = (label, values, stroke, width, size) => {
    const isLone = values.filter((value) => value !== null).length === 1;
    return { data: values, label: `${name} ${label}`, stroke, width, points: { show: isLone, size, fill: stroke } };
  };
  return [
    ...(low ? [line("q90", high, colour, 0, 5), line("q10", low, colour, 0, 5)] : []),
    ...members.map(({ member, values }) => line(`member ${member}`, values, `${colour}55`, 1, 6)),
    ...(centre ? [line(low ? "mean" : "value", centre, colour, 2.5, 10)] : []),
  ];
}

function timeLabels(plot, ticks) {
  const name = ticks.at(-1) - ticks[0] > 20 * DAY ? date : weekday;
  return ticks.map((time) => (time % DAY ? clock(time) : name(time)));
}

const size = () => ({ width: byId("chart").clientWidth, height: byId("chart").clientHeight });
new ResizeObserver(() => chart?.setSize(size())).observe(byId("chart"));

export function clearChart() {
  chart?.destroy();
  chart = undefined;
  byId("plume-values").replaceChildren();
}

/** A click in the chart calls `pickTime`. */
export function drawChart(shown, time, pickTime) {
  clearChart();
  [plumes, now] = [shown, time];
  const groups = plumes.map(seriesOf);
  const series = [{}, ...groups.flat()];
  const bands = plumes.flatMap(({ low, colour }, i) => {
    const upper = series.indexOf(groups[i][0]);
    return low ? { series: [upper, upper + 1], fill: `${colour}26` } : [];
  });
  const options = {
    ...size(),
    series,
    bands,
    padding: [8, 18, 0, 0],
    legend: { show: false },
    cursor: { y: false, points: { show: false }, drag: { x: false } },
    tzDate: (seconds) => uPlot.tzDate(new Date(seconds * 1000), "Etc/UTC"),
    scales: { x: { range: (plot, first, last) => (plot.data[0].length > 1 ? [first, last] : [now - 6 * HOUR, now + 6 * HOUR]) } },
    axes: [
      { ...AXIS, size: 28, space: 56, values: timeLabels },
      { ...AXIS, size: 52, space: 24, values: (plot, ticks) => ticks.map(tidy) },
    ],
    hooks: { draw: [drawNow], setCursor: [() => chart && drawValues()] },
  };
  const tables = plumes.map(({ times }, i) => [times, ...groups[i].map(({ data }) => data)]);
  chart = new uPlot(options, uPlot.join(tables), byId("chart"));
  chart.over.addEventListener("click", ({ offsetX }) => pickTime(chart.data[0][chart.posToIdx(offsetX)]));
  drawValues();
}

export function moveNow(time) {
  now = time;
  chart.redraw(false);
  drawValues();
}
