// Panning, zooming and stepping, by mouse, trackpad, touch and keys.

import { camera, changed, hasData, moveTo, toggle, view } from "./view.js";

/** The picture spans no fewer elements than this, and no more than so many times the data. */
const [NEAREST, FURTHEST] = [2, 20];
/** A press that moves less than this is a click. */
const SLOP = 4;

const pixelOf = (event) => [event.offsetY, event.offsetX];

/** Zooms about the pixel `from`, and moves what is there to the pixel `to`. */
function reframe(pane, gain, from, to = from) {
  const [{ centre, span }, { toData }] = [structuredClone(camera()), pane.framing()];
  const extents = pane.plane.map((axis) => view.axes[axis].upper - view.axes[axis].lower);
  const spans = pane.plane.map((axis) => span[axis] / gain);
  const isTooFar = gain < 1 && spans.every((own, side) => own > FURTHEST * extents[side]);
  if (isTooFar || (gain > 1 && Math.max(...spans) < NEAREST)) gain = 1;
  pane.plane.forEach((axis, side) => (centre[axis] = toData(side, from[side]) + (centre[axis] - toData(side, to[side])) / gain));
  for (const axis of view.axes.keys()) {
    if (!pane.plane.includes(axis) && !view.camera) centre[axis] = view.position[axis] + 0.5;
    // Until the user chooses a point, the one being looked at is in the middle of the picture.
    if (pane.plane.includes(axis) && !view.isThree && !view.chosen.has(axis)) view.position[axis] = view.axes[axis].clamp(centre[axis]);
  }
  view.camera = { centre, span: span.map((own) => own / gain) };
  changed();
}

function fit() {
  view.camera = null;
  changed();
}

function step(pane, by) {
  const axis = pane.fixedAxes().includes(view.across) ? view.across : pane.fixedAxes().at(-1);
  if (axis !== undefined) moveTo(axis, view.position[axis] + by);
}

/** `hover` is called with the pane and the pixel that the pointer is at, or with null. */
export function listenToPane(pane, hover) {
  const { canvas } = pane;
  const fingers = new Map();
  let travel = 0;
  const middle = () => [0, 1].map((side) => [...fingers.values()].reduce((all, own) => all + own[side], 0) / fingers.size);
  const spread = () => [...fingers.values()].reduce((all, own) => all + Math.hypot(own[0] - middle()[0], own[1] - middle()[1]), 0);
  canvas.onpointerdown = (event) => {
    canvas.setPointerCapture(event.pointerId);
    travel = fingers.size ? Infinity : 0;
    fingers.set(event.pointerId, pixelOf(event));
    hover({ pane, pixel: pixelOf(event) });
  };
  canvas.onpointermove = (event) => {
    if (fingers.has(event.pointerId) && hasData()) {
      const [from, before] = [middle(), spread()];
      fingers.set(event.pointerId, pixelOf(event));
      travel += Math.hypot(from[0] - middle()[0], from[1] - middle()[1]);
      if (travel > SLOP) reframe(pane, (before && spread() / before) || 1, from, middle());
    }
    hover({ pane, pixel: pixelOf(event) });
  };
  canvas.onpointerup = canvas.onpointercancel = (event) => {
    if (!fingers.delete(event.pointerId) || travel > SLOP || !hasData()) return;
    const { toData } = pane.framing();
    pane.plane.forEach((axis, side) => moveTo(axis, toData(side, pixelOf(event)[side])));
  };
  canvas.onpointerleave = (event) => event.pointerType !== "touch" && hover(null);
  canvas.ondblclick = fit;
  const onwheel = (event) => {
    event.preventDefault();
    if (!hasData()) return;
    if (event.shiftKey) return step(pane, Math.sign(event.deltaY || event.deltaX));
    // A trackpad sends many small amounts, and a pinch on it comes with the control key.
    const amount = event.deltaY * (event.deltaMode ? 33 : 1) * (event.ctrlKey ? 4 : 1);
    reframe(pane, 2 ** (-Math.max(-150, Math.min(150, amount)) / 300), pixelOf(event));
  };
  canvas.addEventListener("wheel", onwheel, { passive: false });
}

/** `current` gives the pane that keys act on. */
export function listenToKeys(current) {
  addEventListener("keydown", (event) => {
    const switched = { f: "flickers", t: "hasOutlines" }[event.key.toLowerCase()];
    // A slider or a number has no use for letters, so they still work after a section has been chosen.
    const isTaken = event.target.matches(switched ? "select, [type=text]" : "select, input:not([type=checkbox])");
    if (!hasData() || isTaken || event.ctrlKey || event.metaKey || event.altKey) return;
    const by = { ArrowUp: 1, ArrowRight: 1, ArrowDown: -1, ArrowLeft: -1, PageUp: 10, PageDown: -10 }[event.key];
    const [gain, pane] = [{ "+": 1.5, "=": 1.5, "-": 1 / 1.5 }[event.key], current()];
    if (by) step(pane, by);
    else if (gain) reframe(pane, gain, pane.plane.map((axis, side) => pane.framing().toScreen(side, camera().centre[axis])));
    else if (event.key === "0") fit();
    else if (switched) toggle(switched);
    else return;
    event.preventDefault();
  });
}
