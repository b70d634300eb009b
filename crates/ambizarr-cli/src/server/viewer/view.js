// What is being looked at. Coordinates are those of level 0, and signed, so growth moves nothing.

const PALETTE = ["00FF00", "FF00FF", "00FFFF", "FFFF00", "FF0000", "0000FF", "FFFFFF"];
const MOST_SHOWN_AT_FIRST = 6;
const MAX_CHANNELS = 1024;

export const view = {
  state: null, // What the server last said.
  axes: [],
  position: [], // The point that the slices go through.
  across: -1, // The axis being sliced, if there are more than two.
  isThree: false,
  camera: null, // For each axis, the `centre` of the picture and the elements that it can `span`.
  channels: new Map(), // By coordinate: whether each `isOn`, and its `range` once it has one.
  hiddenLabels: new Set(),
  map: "grey",
  follows: false,
  stored: null, // Which slices of the outer axis hold data, as `strip.js` last heard.
};

const listeners = [];
export const onChange = (listener) => listeners.push(listener);

/** Says that `view` has changed. Only what the user has changed becomes a step for Back. */
export function changed(isTheUsers = true) {
  for (const listener of listeners) listener(isTheUsers);
}

export const hasData = () => view.axes.length > 1 && view.axes.every((axis) => axis.lower < axis.upper);
const notOfChannels = () => [...view.axes.keys()].filter((axis) => axis !== view.state.channel_axis);

/** The axes that can lie in a picture. */
export function sliceable() {
  const axes = notOfChannels();
  if (view.state.kind === "seismic") return axes;
  // A flat image's times are no depth.
  return axes.slice(-3).filter((axis, _, last) => view.state.kind !== "volume" || last.length < 3 || view.axes[axis].name !== "t");
}

/** The axis along which data arrives. */
export const outerAxis = () => (sliceable().length > 2 ? sliceable()[0] : -1);

/** The axes of the rows and of the columns of a slice. */
export function planeAcross(across) {
  const plane = sliceable().filter((axis) => axis !== across).slice(-2);
  // Seismic time runs down the screen.
  return view.state.kind === "seismic" && plane[1] === view.axes.length - 1 ? plane.reverse() : plane;
}

export function planes() {
  const others = view.isThree ? sliceable().slice(-3).filter((axis) => axis !== view.across) : [];
  return [view.across, ...others.slice(0, 2)].map(planeAcross);
}

/** Every channel, with what the data says of it and what the user has chosen. */
export function channels() {
  const { channel_axis: number, channels: described = [] } = view.state;
  const axis = view.axes[number];
  const count = axis ? Math.min(axis.upper - axis.lower, MAX_CHANNELS) : 1;
  return Array.from({ length: count }, (_, index) => {
    const [at, about] = [(axis?.lower ?? 0) + index, described[index] ?? {}];
    if (!view.channels.has(at)) {
      view.channels.set(at, { isOn: about.active !== false && index < MOST_SHOWN_AT_FIRST, range: about.range ?? null });
    }
    const colour = about.colour ?? (count > 1 ? PALETTE[index % PALETTE.length] : "FFFFFF");
    return Object.assign(view.channels.get(at), { at, colour, name: about.name ?? (count > 1 ? `channel ${at}` : "") });
  });
}

export const shownLabels = () => (view.state.labels ?? []).filter(({ name }) => !view.hiddenLabels.has(name));

/** The camera, or one that keeps all the data in view. */
export function camera() {
  if (view.camera) return view.camera;
  const extents = view.axes.map(({ lower, upper }, axis) => {
    // Sections numbered from 2600 leave the start of the axis empty.
    const runs = axis === outerAxis() && view.stored?.length ? view.stored : [[lower, upper]];
    const [first, last] = [runs[0][0], runs.at(-1)[1]];
    return 2 * (last - first) < upper - lower && first <= view.position[axis] && view.position[axis] < last ? [first, last] : [lower, upper];
  });
  return { centre: extents.map(([start, end]) => (start + end) / 2), span: extents.map(([start, end]) => (end - start) * 1.04) };
}

export function moveTo(axis, at, isTheUsers = true) {
  view.position[axis] = view.axes[axis].clamp(at);
  changed(isTheUsers);
}

/** Slices across another axis, through the same point. */
export function sliceAlong(axis) {
  view.across = axis;
  if (view.camera) view.camera.centre = view.position.map((at) => at + 0.5);
  changed();
}

/** Starts afresh, for a scene that was not being shown. */
export function reset() {
  const middle = ({ lower, upper }, axis) => (sliceable().includes(axis) ? Math.ceil((lower + upper - 1) / 2) + 0 : lower);
  Object.assign(view, {
    position: view.axes.map(middle),
    across: outerAxis(),
    isThree: false,
    camera: null,
    channels: new Map(),
    hiddenLabels: new Set(),
    map: view.state.kind === "seismic" ? "diverging" : "grey",
    follows: false,
  });
}
