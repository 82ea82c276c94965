// Cuts the gateway's colour scale into bands between round values, as on a synoptic chart.

import { tidy } from "./format.js";

const MOST_BANDS = 45;

const channels = (colour) => colour.slice(1).padEnd(8, "f").match(/../g).map((hex) => parseInt(hex, 16));

function colourAt(stops, value) {
  const next = stops.findIndex((stop) => stop.value > value);
  if (next <= 0) return channels(stops.at(next).color);
  const [low, high] = [stops[next - 1], stops[next]];
  const share = (value - low.value) / (high.value - low.value);
  const target = channels(high.color);
  return channels(low.color).map((channel, i) => Math.round(channel + share * (target[i] - channel)));
}

/** The least round step of which so many cover a range. */
export function roundStep(range, most) {
  const power = 10 ** Math.floor(Math.log10(range / most));
  return tidy([1, 2, 4, 5, 10].map((factor) => factor * power).find((size) => range / size <= most + 1e-3));
}

function roundValues(least, greatest, most) {
  const step = roundStep(greatest - least, most);
  const first = Math.round(least / step);
  return Array.from({ length: Math.round(greatest / step) - first + 1 }, (_, i) => tidy((first + i) * step));
}

function edgesOf(values, most) {
  const range = values.at(-1) - values[0];
  if (!(range > 0)) return [values[0], values[0] + 1];
  const isEven = values.every((value, i) => Math.abs((value - values[0]) / range - i / (values.length - 1)) < 0.01);
  return isEven ? roundValues(values[0], values.at(-1), most) : values.map((value) => Number(value.toPrecision(3)));
}

/** Band i has `colours[i]`, as RGBA, from `edges[i]` up to the next edge. The outer bands also take what lies beyond. */
export function bandedScale({ stops, discrete, palette, sampled }, most = MOST_BANDS) {
  const values = stops.map((stop) => stop.value);
  if (discrete || palette === "radar") {
    const end = discrete ? Infinity : 2 * values.at(-1) - values.at(-2);
    return { discrete, edges: [...values, end], colours: stops.map((stop) => channels(stop.color)) };
  }
  const edges = edgesOf(values, most);
  // The lowest band has the colour of the lowest value, so that no rain and no chance stay clear.
  const colours = edges.slice(1).map((upper, i) => colourAt(stops, i ? (edges[i] + upper) / 2 : values[0]));
  return { edges, colours, sampledRange: sampled ? `${values[0]},${values.at(-1)}` : undefined };
}
