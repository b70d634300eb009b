// Which slices hold data: a strip under the slider, where to open, and what has just arrived.

import { $ } from "./dom.js";
import { ask, urlOf } from "./server.js";
import { changed, moveTo, outerAxis, sliceable, view } from "./view.js";

/** In the order that they are painted. Runs of the last four may overlap others. */
const COLOURS = { stored: "#5fc9b4", missing: "#5a2f33", blank: "#3d4a52", unknown: "#6b7483", incomplete: "#d8d060", unfinished: "#7aa2f7", unmatched: "#ff9d3c", lost: "#ff4d4d" };
/** The rest after a question is at least this, and so many times what such a question takes. */
const [REST_MS, REST_FACTOR] = [800, 10];

let asked = null; // The question that `view.runs` answers.
let due = 0;
let lastCost = 0;
let isBusy = false;
let seeksData = false;

/** Forgets the runs. If `toData`, the position moves onto data as soon as they are known again. */
export function restart(toData) {
  [view.runs, asked, due, seeksData] = [null, null, 0, toData];
}

export const stayHere = () => (seeksData = false);

/** Has the next poll ask again, since the data has changed. */
export const expireStrip = () => (asked &&= { ...asked, url: null });

export const statesAt = (at) => [...new Set((view.runs ?? []).filter(([start, end]) => start <= at && at < end).map((run) => run[2]))];

const stored = (runs) => runs.filter(([, , state]) => state === "stored");

function question() {
  const isWhole = (axis) => sliceable().includes(axis) || axis === view.state.channel_axis;
  const ranges = view.axes.map(({ lower, upper }, axis) => (isWhole(axis) ? [lower, upper] : [view.position[axis], view.position[axis] + 1]));
  const url = urlOf(view.state, "stored", view.state.scene, ranges, `${outerAxis()}@`);
  return { url, subject: JSON.stringify([view.state.scene, view.position.filter((_, axis) => !isWhole(axis))]) };
}

/** The last stored slice that was not stored before. */
function newest(before, after) {
  const had = (at) => before.some(([start, end]) => start <= at && at < end);
  const ends = after.flatMap(([start, end]) => [start, ...before.flatMap(([from, to]) => [from - 1, to]).filter((at) => start < at && at < end), end - 1]);
  const fresh = ends.filter((at) => !had(at)).sort((a, b) => a - b);
  return fresh.length && before.length && fresh.at(-1) < before[0][0] ? fresh[0] : fresh.at(-1);
}

function nearest(runs, at) {
  const places = runs.map(([start, end]) => (start <= at && at < end ? at : Math.floor((start + end) / 2)));
  return places.sort((a, b) => Math.abs(a - at) - Math.abs(b - at))[0];
}

export async function pollStrip() {
  if (outerAxis() < 0) return;
  const { url, subject } = question();
  const [isSame, started] = [subject === asked?.subject, performance.now()];
  if (!isSame) view.runs = null;
  if (isBusy || (url === asked?.url && started < due)) return;
  isBusy = true;
  // The picture reports what is wrong with the store, so here it only leaves the strip out.
  const runs = await ask(url).then((response) => response.json()).catch(() => null);
  // One slow answer may have been a stall, so the quicker of the last two counts.
  const cost = performance.now() - started;
  [isBusy, due, lastCost] = [false, performance.now() + Math.max(REST_MS, REST_FACTOR * Math.min(cost, lastCost)), cost];
  if (view.axes.length < 2 || outerAxis() < 0 || subject !== question().subject) return;
  const [before, axis] = [view.runs, outerAxis()];
  [view.runs, asked] = [runs, { url, subject }];
  const held = (all) => all.filter(([, , state]) => ["stored", "unknown"].includes(state));
  let target;
  if (runs && held(runs).length && seeksData) [target, seeksData] = [nearest(stored(runs).length ? stored(runs) : held(runs), view.position[axis]), false];
  else if (runs && before && view.follows) target = newest(held(before), stored(runs));
  if (target === undefined) changed(false);
  else moveTo(axis, target, false);
}

/** How many slices lie in these runs, which may overlap. */
function count(runs) {
  const add = ([total, reached], [start, end]) => [total + Math.max(0, end - Math.max(start, reached)), Math.max(end, reached)];
  return runs.toSorted((a, b) => a[0] - b[0]).reduce(add, [0, -Infinity])[0];
}

export function showStrip() {
  const canvas = $("strip");
  if (!canvas) return;
  const slider = canvas.previousSibling;
  const [lower, upper] = [Number(slider.min), Number(slider.max) + 1];
  canvas.width = Math.max(1, canvas.clientWidth * devicePixelRatio);
  canvas.onclick = ({ offsetX }) => moveTo(outerAxis(), lower + (offsetX / canvas.clientWidth) * (upper - lower));
  const runs = (view.runs ?? []).map(([start, end, state]) => [Math.max(start, lower), Math.min(end, upper), state]).filter(([start, end]) => start < end);
  const [context, gain, states] = [canvas.getContext("2d"), canvas.width / (upper - lower), Object.keys(COLOURS)];
  // Faults and narrow runs are drawn last, and at least two pixels wide, so that a single slice shows.
  const rank = ([, , state]) => Math.max(states.indexOf("unknown"), states.indexOf(state));
  for (const [start, end, state] of runs.sort((a, b) => rank(a) - rank(b) || b[1] - b[0] - (a[1] - a[0]))) {
    const left = Math.min(canvas.width - 2, Math.round((start - lower) * gain));
    context.fillStyle = COLOURS[state];
    context.fillRect(left, 0, Math.max(2, Math.round((end - lower) * gain) - left), 1);
  }
  const counts = states.map((state) => [count(runs.filter((run) => run[2] === state)), state]);
  $("legend").textContent = canvas.ariaLabel = counts.filter(([number]) => number).map((own) => own.join(" ")).join(", ");
}
