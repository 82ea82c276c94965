// Draws one row of the panel with uPlot. series.js describes a row's lines, whose values may be null.

import { DAY, brief, clock, dayNamer } from "./format.js";

const AXIS = { stroke: "#586675", font: "12px system-ui, sans-serif", grid: { stroke: "#e6eaee", width: 1 }, ticks: { show: false } };
const DIGIT_PIXELS = 8;
const LEAST_DRAG_PIXELS = 6;

function seriesOf({ name, colour, members, centre, low, high, isMean, isObserved, dots }, asBars) {
  const line = (label, values, stroke, width, size) => {
    const isLone = values.filter((value) => value !== null).length === 1;
    // A line between directions or codes would pass through values that never occurred.
    const points = { show: isLone || dots || isObserved, size: isLone ? size : isObserved ? 5 : 2 * width + 2, fill: stroke, stroke, space: 0 };
    return { data: values, label: `${name} ${label}`, stroke, width: dots ? 0 : width, points };
  };
  const bars = (fill) => ({ paths: uPlot.paths.bars({ size: [0.85, 60], align: -1 }), fill, width: 0, points: { show: false } });
  return [
    ...(low ? [{ ...line("q90", high, colour, 0, 5), ...(asBars && bars(`${colour}26`)) }, line("q10", low, colour, 0, 5)] : []),
    ...members.map(({ member, values }) => line(`member ${member}`, values, `${colour}55`, 1, 6)),
    ...(centre ? [{ ...line(isMean ? "mean" : "value", centre, colour, isObserved ? 1 : 2.2, 10), ...(asBars && bars(colour)) }] : []),
  ];
}

function timeLabels(plot, ticks) {
  const name = dayNamer(ticks.at(-1) - ticks[0]);
  return ticks.map((time) => (time % DAY ? clock(time) : name(time)));
}

/** Room for the longest number on the axes of all rows, so that their times line up. */
export function axisWidth(rows) {
  const digits = rows.flatMap(({ lines }) => lines.map(({ centre, members }) => {
    const values = (centre ?? members[0].values).filter((value) => value !== null);
    const [least, greatest] = [Math.min, Math.max].map((pick) => values.reduce((a, b) => pick(a, b)));
    const step = 10 ** Math.floor(Math.log10((greatest - least || Math.abs(greatest) || 1) / 8));
    return Math.max(...[least, greatest].map((value) => brief(step * (Math.round(value / (10 * step)) * 10 + 1)).length));
  }));
  return 14 + DIGIT_PIXELS * Math.max(3, ...digits);
}

function valueRange(lines) {
  if (lines[0].kind === "direction") return [0, 360];
  return lines[0].isAmount ? (plot, least, greatest) => uPlot.rangeNum(Math.min(0, least), greatest || 1, 0.1, true) : undefined;
}

/**
 * `options` has the `span` of times to show, the `axisWidth`, and functions: `now` gives the map's time, `onCursor` hears of the time
 * under the mouse, `onPick` of a click, and `onZoom` of a span that was dragged over.
 */
export function drawChart(room, { lines, id }, options) {
  const asBars = Boolean(id) && lines[0].isAmount;
  const groups = lines.map((line) => seriesOf(line, asBars));
  const series = [{}, ...groups.flat()];
  const bands = lines.flatMap(({ low, colour }, i) => {
    const upper = series.indexOf(groups[i][0]);
    return low && !asBars ? { series: [upper, upper + 1], fill: `${colour}26` } : [];
  });
  const drawNow = (plot) => {
    const { ctx, bbox } = plot;
    const x = plot.valToPos(options.now(), "x", true);
    if (x < bbox.left || x > bbox.left + bbox.width) return;
    ctx.save();
    Object.assign(ctx, { fillStyle: "#17222e" }).fillRect(x - devicePixelRatio / 2, bbox.top, devicePixelRatio, bbox.height);
    ctx.restore();
  };
  const zoom = (plot) => {
    const { left, width } = plot.select;
    if (width >= LEAST_DRAG_PIXELS) options.onZoom([left, left + width].map((x) => plot.posToVal(x, "x")));
  };
  const size = () => ({ width: room.clientWidth, height: room.clientHeight });
  const settings = {
    ...size(),
    series,
    bands,
    padding: [8, 22, 0, 0],
    legend: { show: false },
    cursor: { y: false, points: { show: false }, drag: { x: true, setScale: false, dist: LEAST_DRAG_PIXELS } },
    tzDate: (seconds) => uPlot.tzDate(new Date(seconds * 1000), "Etc/UTC"),
    scales: { x: { range: () => options.span }, y: valueRange(lines) ? { range: valueRange(lines) } : {} },
    axes: [
      { ...AXIS, size: 26, space: 64, values: timeLabels },
      { ...AXIS, size: options.axisWidth, space: 22, values: (plot, ticks) => ticks.map(brief), ...(lines[0].kind === "direction" && { incrs: [45, 90, 180] }) },
    ],
    hooks: { draw: [drawNow], setCursor: [(plot) => options.onCursor(plot.data[0][plot.cursor.idx])], setSelect: [zoom] },
  };
  const plot = new uPlot(settings, uPlot.join(lines.map(({ times }, i) => [times, ...groups[i].map(({ data }) => data)])), room);
  plot.over.addEventListener("click", ({ offsetX }) => options.onPick(plot.posToVal(offsetX, "x")));
  const watcher = new ResizeObserver(() => room.clientWidth && plot.setSize(size()));
  watcher.observe(room);
  plot.hooks.destroy = [() => watcher.disconnect()];
  return plot;
}
