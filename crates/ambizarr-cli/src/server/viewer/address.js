// The view as the part of the address after `#`, for a reload, for Back, and for a colleague.

import { hasData, sliceable, view } from "./view.js";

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
  const listed = [...view.channels].map(([at, { isOn, range }]) => ["channel", [at, Number(isOn), ...(range ?? [])]]);
  const pairs = [
    ["scene", view.state.scene],
    ["at", view.position],
    ["along", view.across],
    ["planes", view.isThree && 3],
    ["centre", view.camera && rounded(view.camera.centre)],
    ["span", view.camera && rounded(view.camera.span)],
    ["map", view.map],
    ["follow", view.follows && 1],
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

/** Takes what makes sense of the address. Says whether that gave a position. */
export function restore() {
  const given = parameters();
  const [at, centre, span] = ["at", "centre", "span"].map((name) => numbers(given.get(name)));
  const fits = (values) => values.length === view.axes.length && values.every(Number.isFinite);
  if (fits(at)) view.position = at.map((own, axis) => view.axes[axis].clamp(own));
  if (fits(centre) && fits(span) && span.every((own) => own > 0)) view.camera = { centre, span };
  if (view.across >= 0 && sliceable().includes(numbers(given.get("along"))[0])) view.across = Number(given.get("along"));
  if (["grey", "diverging"].includes(given.get("map"))) view.map = given.get("map");
  for (const [channel, isOn, ...range] of given.getAll("channel").map(numbers)) {
    view.channels.set(channel, { isOn: isOn === 1, range: range.length === 2 && range.every(Number.isFinite) ? range : null });
  }
  view.isThree = view.across >= 0 && given.get("planes") === "3";
  view.follows = given.has("follow");
  view.hiddenLabels = new Set(given.getAll("hide"));
  return fits(at);
}
