// Taking the user's place along to another variable or well. Axes are matched by their names.

import { camera, channels, freeAxes, goToLabel, outerAxis, pairAcross, setPair, view } from "./view.js";

/** By an axis's name: the `label` of the position, and the camera's `centre` and `span` if it has moved. */
const places = new Map();
/** By a scene's path: its channels and its colour map. */
const looks = new Map();
let left = null; // The scene that was left last.
let slicing = []; // The names of the picture's axes and of the one across it, unless they are the usual ones.
let date = null; // The label of the last date that was shown.

const unitsOf = (state) => state.meaning?.units ?? null;

/** Notes the view, before another scene is chosen. */
export function leave() {
  for (const number of freeAxes()) {
    const axis = view.axes[number];
    const { centre, span } = view.camera ?? {};
    const isChosen = view.chosen.has(number) || !view.pair.includes(number);
    places.set(axis.name, { label: isChosen && axis.label(view.position[number]), centre: centre?.[number], span: span?.[number], bounds: axis.span() });
    if (axis.dates && isChosen) date = axis.label(view.position[number]);
  }
  // A scene of two axes leaves no choice, and so says nothing of what the user wants.
  const isUsual = view.across === outerAxis() && pairAcross(outerAxis()).every((axis) => view.pair.includes(axis));
  if (view.across >= 0) slicing = isUsual ? [] : [...view.pair, view.across].map((axis) => view.axes[axis].name);
  const own = channels().map(({ at, name, isOn, range, isAuto }) => ({ at, name, isOn, range, isAuto }));
  looks.set(view.state.scene, { state: view.state, channels: own, map: view.map });
  const { state, isThree, hiddenLabels, follows, flickers, hasOutlines } = view;
  left = { state, isThree, switches: { hiddenLabels, follows, flickers, hasOutlines } };
}

function takePlace() {
  const [rows, columns, across] = slicing.map((name) => freeAxes().find((axis) => view.axes[axis].name === name) ?? -1);
  if (rows >= 0 && columns >= 0) setPair([rows, columns], across);
  view.isThree = left.isThree && view.across >= 0;
  const framed = structuredClone(camera());
  for (const number of freeAxes()) {
    const [axis, place] = [view.axes[number], places.get(view.axes[number].name)];
    const isInPicture = view.pair.includes(number);
    const label = place ? place.label : axis.dates && number === outerAxis() && date;
    if (label && !(isInPicture && axis.find(label).problem)) goToLabel(number, label);
    if (!place?.span || (axis.isLabelled && place.bounds !== axis.span())) continue;
    [framed.centre[number], framed.span[number]] = [place.centre, place.span];
    if (isInPicture) view.camera = framed;
  }
}

/** Wells share their contrast, and so do variables of one unit. Any other has the one that it had. */
function takeLook() {
  const [before, now] = [left.state, view.state];
  const isAlike = before.kind === now.kind && unitsOf(before) === unitsOf(now) && (unitsOf(now) !== null || before.dtype === now.dtype);
  const isComparable = isAlike && (now.kind === "volume" || unitsOf(now) !== null);
  const [last, own] = [looks.get(before.scene), looks.get(now.scene)];
  const remembered = !isComparable && own?.state.dtype === now.dtype ? own : null;
  view.map = (remembered ?? (before.kind === now.kind ? last : view)).map;
  for (const channel of channels()) {
    const found = (remembered ?? last).channels.find(({ at, name }) => name === channel.name && (name || at === channel.at));
    if (!found) continue;
    channel.isOn = found.isOn;
    if (found.range && (remembered || isComparable || (isAlike && !found.isAuto))) Object.assign(channel, { range: found.range, isAuto: found.isAuto });
    // A temperature and its anomaly share a unit, and no range. A dark well, though, must look dark.
    channel.isInDoubt = channel.isAuto && !remembered && now.kind !== "volume";
  }
}

/** Gives a scene that has just been chosen as much of that view as fits it. */
export function arrive() {
  if (!left) return;
  takePlace();
  takeLook();
  Object.assign(view, left.switches);
}
