// What is being looked at. Coordinates are those of level 0, and signed, so growth moves nothing.

import { mapAxes } from "./orientation.js";

const PALETTE = ["00FF00", "FF00FF", "00FFFF", "FFFF00", "FF0000", "0000FF", "FFFFFF"];
const MAX_SHOWN_AT_FIRST = 6;
const MAX_CHANNELS = 1024;

export const view = {
  state: null, // What the server last said.
  axes: [],
  bins: null, // How a seismic survey or a curvilinear grid lies on the ground.
  position: [], // The point that the slices go through.
  chosen: new Set(), // The axes on which the user has chosen that point.
  pair: [], // The two axes of the picture.
  across: -1, // The axis that keys step along, if there are more than two.
  isThree: false,
  camera: null, // For each axis, the `centre` of the picture and the elements that it can `span`.
  channels: new Map(), // By coordinate: whether each `isOn`, its `range` once it has one, and whether that `isAuto`.
  hiddenLabels: new Set(),
  map: "grey",
  follows: false,
  flickers: false,
  hasOutlines: false,
  runs: null, // The [start, end, state] of the slices of the outer axis, as `strip.js` last heard.
  warning: "", // Why this is not the place that was asked for.
};

const listeners = [];
export const onChange = (listener) => listeners.push(listener);

/** Says that `view` has changed. Only what the user has changed becomes a step for Back. */
export function changed(isTheUsers = true) {
  if (isTheUsers) view.warning = "";
  for (const listener of listeners) listener(isTheUsers);
}

export function toggle(name) {
  view[name] = !view[name];
  changed();
}

export const hasData = () => view.axes.length > 1 && view.axes.every((axis) => axis.lower < axis.upper);

/** The axes that can lie in a picture. */
export const freeAxes = () => [...view.axes.keys()].filter((axis) => axis !== view.state.channel_axis);

/** Those of them that are usually sliced, which a volume's time is not. */
export function sliceable() {
  if (view.state.kind !== "volume") return freeAxes();
  return freeAxes().slice(-3).filter((axis, _, last) => last.length < 3 || view.axes[axis].name !== "t");
}

/** The axis along which data arrives. */
export function outerAxis() {
  const others = sliceable().filter((axis) => !mapAxes(view.axes)?.includes(axis));
  return sliceable().length > 2 ? (others.find((axis) => view.axes[axis].dates) ?? others[0]) : -1;
}

/** The usual two axes of a slice across another. */
export function pairAcross(across) {
  const [rest, map] = [sliceable().filter((axis) => axis !== across), mapAxes(view.axes)];
  if (map?.every((axis) => rest.includes(axis))) return map;
  return view.state.kind === "seismic" && across === view.axes.length - 1 ? rest.slice(0, 2) : rest.slice(-2);
}

/** The two axes of each picture. */
export const pairs = () => [view.pair, ...(view.isThree ? view.pair.toSorted().toReversed().map((axis) => [axis, view.across]) : [])];

/** Shows these two axes. Keys then step along `across`, or along the likeliest other axis. */
export function setPair(pair, across = view.across) {
  const others = [across, ...sliceable(), ...freeAxes()].filter((axis) => axis >= 0 && !pair.includes(axis));
  Object.assign(view, { pair, across: others[0] ?? -1 });
}

/** Slices in another way, through the same point. */
export function turnTo(pair, across) {
  for (const axis of freeAxes()) if (!view.pair.includes(axis)) view.chosen.add(axis);
  setPair(pair, across);
  if (view.camera) view.camera.centre = view.position.map((at) => at + 0.5);
  changed();
}

/** Every channel, with what the data says of it and what the user has chosen. */
export function channels() {
  const { channel_axis: number, channels: described = [] } = view.state;
  const axis = view.axes[number];
  const count = axis ? Math.min(axis.upper - axis.lower, MAX_CHANNELS) : 1;
  return Array.from({ length: count }, (_, index) => {
    const [at, about] = [(axis?.lower ?? 0) + index, described[index] ?? {}];
    if (!view.channels.has(at)) {
      view.channels.set(at, { isOn: about.active !== false && index < MAX_SHOWN_AT_FIRST, range: about.range ?? null });
    }
    const colour = about.colour ?? (count > 1 ? PALETTE[index % PALETTE.length] : "FFFFFF");
    return Object.assign(view.channels.get(at), { at, colour, name: about.name ?? (count > 1 ? `channel ${at}` : "") });
  });
}

export const shownLabels = () => (view.state.labels ?? []).filter(({ name }) => !view.hiddenLabels.has(name));

/** The part of an axis that matters: all of it, unless its data takes little, as sections from 2600 on do. */
export function extentOf(axis) {
  const { lower, upper, isLabelled } = view.axes[axis];
  // A date or a line number without values is still part of the data, and counts as missing.
  const runs = axis === outerAxis() && !isLabelled ? (view.runs ?? []).filter(([, , state]) => !["missing", "blank"].includes(state)) : [];
  if (!runs.length) return [lower, upper];
  const at = view.position[axis];
  const [first, last] = runs.reduce(([low, high], [start, end]) => [Math.min(low, start), Math.max(high, end)], [at, at + 1]);
  return 2 * (last - first) < upper - lower ? [first, last] : [lower, upper];
}

/** The camera, or one that keeps all the data in view. */
export function camera() {
  if (view.camera) return view.camera;
  const extents = view.axes.map((_, axis) => extentOf(axis));
  return { centre: extents.map(([start, end]) => (start + end) / 2), span: extents.map(([start, end]) => (end - start) * 1.04) };
}

export function moveTo(axis, at, isTheUsers = true) {
  view.position[axis] = view.axes[axis].clamp(at);
  if (isTheUsers) view.chosen.add(axis);
  changed(isTheUsers);
}

/** Goes to the coordinate that has this label, or else to the nearest, with a warning. */
export function goToLabel(axis, label) {
  const { at, problem } = view.axes[axis].find(label);
  view.position[axis] = at ?? view.position[axis];
  view.chosen.add(axis);
  if (problem) view.warning = `${view.warning} There is no ${view.axes[axis].name} ${label} here. This is ${view.axes[axis].describe(view.position[axis])}.`.trim();
}

/** Starts afresh, for a scene that was not being shown. */
export function reset() {
  const middle = ({ lower, upper }, axis) => (sliceable().includes(axis) ? Math.ceil((lower + upper - 1) / 2) + 0 : lower);
  Object.assign(view, {
    position: view.axes.map(middle),
    chosen: new Set(),
    isThree: false,
    camera: null,
    channels: new Map(),
    hiddenLabels: new Set(),
    map: view.state.kind === "seismic" ? "diverging" : "grey",
    follows: false,
    flickers: false,
    hasOutlines: false,
    runs: null,
    warning: "",
  });
  setPair(pairAcross(outerAxis()), outerAxis());
}
