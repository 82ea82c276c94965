// The slider of times, and Play.

import { byId, element } from "./dom.js";
import { DAY, dayNamer, isoTime, validName } from "./format.js";
import { change } from "./state.js";

const FRAME_MS = 350;
const DAY_LABEL_PIXELS = 64;

/** Of the last step in time. */
export let direction = 1;

let shown;
let player;

/** The keys for a time of a selection. At the end of a record, the view follows new data. */
export function atTime({ run, steps }, time) {
  return { time: !run && time === steps.at(-1) ? "latest" : isoTime(time) };
}

function drawDays() {
  if (!shown) return;
  const { times } = shown;
  const width = byId("days").clientWidth;
  const name = dayNamer(times.at(-1) - times[0]);
  const labels = [];
  let free = 0;
  times.forEach((time, i) => {
    const left = (width * i) / Math.max(1, times.length - 1);
    const startsDay = i ? Math.floor(time / DAY) > Math.floor(times[i - 1] / DAY) : time % DAY === 0;
    if (!startsDay || left < free || left > width - DAY_LABEL_PIXELS * 0.8 || (i && name(time) === name(times[i - 1]))) return;
    labels.push(element("span", {}, name(time)));
    labels.at(-1).style.left = `${left}px`;
    free = left + DAY_LABEL_PIXELS;
  });
  byId("days").replaceChildren(...labels);
}

/** Draws the times of a selection, or hides them. */
export function drawTimeline(selection) {
  shown = selection;
  byId("timeline").hidden = !selection;
  if (!selection) return;
  const { steps, times, time } = selection;
  Object.assign(byId("step"), { max: times.length - 1, value: times.indexOf(time), ariaValueText: validName(time) });
  byId("earlier").disabled = time === steps[0];
  byId("later").disabled = time === steps.at(-1);
  byId("play").disabled = times.length < 2 && !player;
  drawDays();
}

export function stepTime(step) {
  setPlaying(false);
  direction = step;
  const next = shown?.steps[shown.steps.indexOf(shown.time) + step];
  if (next !== undefined) change(atTime(shown, next));
}

/** Play waits while a frame loads or the gateway is away, and goes on afterwards. */
function playFrame() {
  if (!shown || byId("stage").ariaBusy === "true" || !byId("notice").hidden) return;
  const { times, time } = shown;
  direction = 1;
  change(atTime(shown, times[(times.indexOf(time) + 1) % times.length]));
}

function setPlaying(playing) {
  clearInterval(player);
  player = playing ? setInterval(playFrame, FRAME_MS) : undefined;
  byId("play").textContent = playing ? "Pause" : "Play";
}

export const togglePlay = () => setPlaying(!player);

byId("earlier").addEventListener("click", () => stepTime(-1));
byId("later").addEventListener("click", () => stepTime(1));
byId("play").addEventListener("click", togglePlay);
byId("step").addEventListener("input", ({ target }) => change(atTime(shown, shown.times[target.value])));
new ResizeObserver(drawDays).observe(byId("track"));
