// The view as the part of the address after `#`, for a reload, for Back, and for a colleague.

import { freeAxes, goToLabel, hasData, pairAcross, setPair, view } from "./view.js";

/** Changes that follow each other within this time are one step for Back. */
const BURST_MS = 800;
/** Browsers limit how often a page may change its address. */
const PAUSE_MS = 120;

let lastChange = -Infinity;
let startsAStep = false;
let timer = null;
let known = location.href; // The address that the view came from, or was last saved as.

const parameters = () => new URLSearchParams(location.hash.slice(1));
const numbers = (text) => (text ?? "").split(",").map((own) => (own ? Number(own) : NaN));
const rounded = (values) => values.map((value) => Number(value.toFixed(3)));

export const sceneInAddress = () => parameters().get("scene") ?? "";

export function address() {
  const listed = [...view.channels].map(([at, { isOn, range, isAuto }]) => ["channel", [at, Number(isOn), ...(range ?? []), ...(range && isAuto ? [1] : [])]]);
  // A date keeps its meaning where a coordinate may not.
  const labelled = freeAxes().filter((axis) => !view.pair.includes(axis) && view.axes[axis].isLabelled && view.axes[axis].label(view.position[axis]));
  const pairs = [
    ["scene", view.state.scene],
    ["at", view.position],
    ...labelled.map((axis) => [`label${axis}`, view.axes[axis].label(view.position[axis])]),
    ["along", view.across],
    ["axes", view.pair],
    ["planes", view.isThree && 3],
    ["centre", view.camera && rounded(view.camera.centre)],
    ["span", view.camera && rounded(view.camera.span)],
    ["map", view.map],
    ["follow", view.follows && 1],
    ["flicker", view.flickers && 1],
    ["tiles", view.hasOutlines && 1],
    ["type", view.state.dtype],
    ...listed,
    ...[...view.hiddenLabels].map((name) => ["hide", name]),
  ];
  const text = new URLSearchParams(pairs.filter(([, value]) => value || value === 0)).toString();
  return new URL(`#${text.replaceAll("%2C", ",")}`, location.href).href;
}

export function save(isTheUsers) {
  startsAStep ||= isTheUsers && performance.now() - lastChange > BURST_MS;
  if (isTheUsers) lastChange = performance.now();
  timer ??= setTimeout(saveNow, PAUSE_MS);
}

function saveNow() {
  clearTimeout(timer);
  // Back changes the address a moment before the page is told, and must not be undone.
  if (hasData() && location.href === known && address() !== known) {
    history[startsAStep ? "pushState" : "replaceState"](null, "", address());
    known = location.href;
  }
  [timer, startsAStep] = [null, false];
}

export function goToScene(scene) {
  saveNow();
  location.hash = new URLSearchParams({ scene });
}

/** Forgets a change that has not been saved, since the address has changed under it. */
export function discard() {
  clearTimeout(timer);
  [timer, startsAStep, lastChange, known] = [null, false, -Infinity, location.href];
}

function restoreSlice(given) {
  const [[across], pair] = ["along", "axes"].map((name) => numbers(given.get(name)));
  const isFree = (axis) => freeAxes().includes(axis);
  if (new Set(pair).size === 2 && pair.length === 2 && pair.every(isFree)) setPair(pair, isFree(across) ? across : -1);
  else if (isFree(across) && view.across >= 0) setPair(pairAcross(across), across);
  view.isThree = view.across >= 0 && given.get("planes") === "3";
}

function restorePosition(given, at) {
  for (const [number, axis] of view.axes.entries()) {
    const label = axis.isLabelled ? given.get(`label${number}`) : String(at[number]);
    view.position[number] = axis.clamp(at[number]);
    view.chosen.add(number);
    if (view.pair.includes(number) || !freeAxes().includes(number) || label === axis.label(view.position[number])) continue;
    if (label !== null) goToLabel(number, label);
    else if (view.position[number] !== at[number]) view.warning = `That ${axis.name} is not here. This is ${axis.describe(view.position[number])}.`;
  }
}

function restoreContrast(given) {
  if (["grey", "diverging"].includes(given.get("map"))) view.map = given.get("map");
  // A range means nothing for values of another type.
  const isOfThisType = (given.get("type") ?? view.state.dtype) === view.state.dtype;
  for (const [channel, isOn, low, high, isAuto] of given.getAll("channel").map(numbers)) {
    const range = isOfThisType && [low, high].every(Number.isFinite) ? [low, high] : null;
    view.channels.set(channel, { isOn: isOn === 1, range, isAuto: isAuto === 1 });
  }
  view.hiddenLabels = new Set(given.getAll("hide"));
}

/** Takes what makes sense of the address. Says whether that gave a position. */
export function restore() {
  const given = parameters();
  const [at, centre, span] = ["at", "centre", "span"].map((name) => numbers(given.get(name)));
  const fits = (values) => values.length === view.axes.length && values.every(Number.isFinite);
  restoreSlice(given);
  restoreContrast(given);
  if (fits(at)) restorePosition(given, at);
  else if (given.has("at")) view.warning = "The data no longer has the axes of that place.";
  if (fits(centre) && fits(span) && span.every((own) => own > 0)) view.camera = { centre, span };
  Object.assign(view, { follows: given.has("follow"), flickers: given.has("flicker"), hasOutlines: given.has("tiles") });
  return fits(at);
}
