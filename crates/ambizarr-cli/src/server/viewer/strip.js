// Which slices hold data: a strip under the slider, where to open, and what has just arrived.

import { $ } from "./controls.js";
import { ask, dueAfter, urlOf } from "./server.js";
import { changed, moveTo, outerAxis, sliceable, view } from "./view.js";

const COLOURS = { stored: "#5fc9b4", unknown: "#6b7483", missing: "#5a2f33" };

let asked = null; // The question that `view.stored` answers.
let due = 0;
let isBusy = false;
let seeksData = false;

/** Forgets the runs. If `toData`, the position moves onto data as soon as they are known again. */
export function restart(toData) {
  [view.stored, asked, due, seeksData] = [null, null, 0, toData];
}

export const stayHere = () => (seeksData = false);

function question() {
  const isFree = (axis) => sliceable().includes(axis) || axis === view.state.channel_axis;
  const ranges = view.axes.map(({ lower, upper }, axis) => (isFree(axis) ? [lower, upper] : [view.position[axis], view.position[axis] + 1]));
  const url = urlOf(view.state, "stored", view.state.scene, ranges, `${outerAxis()}@`);
  return { url, subject: JSON.stringify([view.state.scene, view.position.filter((_, axis) => !isFree(axis))]) };
}

/** The last stored slice that was not stored before. */
function newest(before, after) {
  const had = (at) => before.some(([start, end]) => start <= at && at < end);
  const ends = after.filter(([, , state]) => state === "stored").flatMap(([start, end]) => [start, ...before.flatMap(([from, to]) => [from - 1, to]).filter((at) => start < at && at < end), end - 1]);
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
  if (!isSame) view.stored = null;
  if (isBusy || (url === asked?.url && started < due)) return;
  isBusy = true;
  // The picture reports what is wrong with the store, so here it only leaves the strip out.
  const runs = await ask(url).then((response) => response.json()).catch(() => null);
  [isBusy, due] = [false, dueAfter(started)];
  if (view.axes.length < 2 || outerAxis() < 0 || subject !== question().subject) return;
  const [before, axis] = [view.stored, outerAxis()];
  [view.stored, asked] = [runs, { url, subject }];
  let target;
  if (runs?.length && seeksData) [target, seeksData] = [nearest(runs, view.position[axis]), false];
  else if (runs && before && view.follows) target = newest(before, runs);
  if (target === undefined) changed(false);
  else moveTo(axis, target, false);
}

export function showStrip() {
  const [canvas, runs] = [$("strip"), view.stored];
  if (!canvas) return;
  const { lower, upper } = view.axes[outerAxis()];
  canvas.width = Math.max(1, canvas.clientWidth * devicePixelRatio);
  canvas.onclick = ({ offsetX }) => moveTo(outerAxis(), lower + (offsetX / canvas.clientWidth) * (upper - lower));
  $("legend").textContent = "";
  if (!runs) return;
  const gaps = [[lower, lower], ...runs].map(([, end], at) => [end, runs[at]?.[0] ?? upper, "missing"]).filter(([start, end]) => start < end);
  const [context, gain] = [canvas.getContext("2d"), canvas.width / (upper - lower)];
  // The narrowest are drawn last, and at least a pixel wide, so that a single slice shows.
  for (const [start, end, state] of [...runs, ...gaps].sort((a, b) => b[1] - b[0] - (a[1] - a[0]))) {
    const left = Math.min(canvas.width - 2, Math.round((start - lower) * gain));
    context.fillStyle = COLOURS[state];
    context.fillRect(left, 0, Math.max(2, Math.round((end - lower) * gain) - left), 1);
  }
  const count = (state) => [...runs, ...gaps].filter((run) => run[2] === state).reduce((all, [start, end]) => all + end - start, 0);
  $("legend").textContent = canvas.ariaLabel = Object.keys(COLOURS).filter(count).map((state) => `${count(state)} ${state}`).join(", ");
}
