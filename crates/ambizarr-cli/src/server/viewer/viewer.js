// Following the server, and drawing the page.

import { discard, restore, save, sceneInAddress } from "./address.js";
import { flickering, forgetFiles, listenToAlignment, showAlignment } from "./alignment.js";
import { axesOf } from "./axes.js";
import { binsOf } from "./bins.js";
import { checkDelay, checkTiles } from "./changes.js";
import { doubtContrast, listenToContrast, showChannels } from "./channels.js";
import { showControls } from "./controls.js";
import { $, listenToTyping } from "./dom.js";
import { listenToKeys, listenToPane } from "./gestures.js";
import { listenToLinks } from "./links.js";
import { Pane } from "./pane.js";
import { arrive } from "./place.js";
import { forgetValues, showReadout } from "./readout.js";
import { absence, showHeading } from "./scenes.js";
import { ask } from "./server.js";
import { expireStrip, pollStrip, restart, showStrip, stayHere } from "./strip.js";
import { forgetTiles, load, renew } from "./tiles.js";
import { changed, freeAxes, hasData, onChange, outerAxis, pairs, reset, toggle, view } from "./view.js";

const POLL_MS = 1000;
const TICK_MS = 100;
/** A question that takes longer than this means that the page is no longer live. */
const LATE_MS = 2000;

const panes = [];
let pointer = null;
let isDrawDue = false;
let failure = null; // Why the last poll failed.
let pollStarted = null;
let shown = null; // What makes the scene on the screen the one that it is.

function redraw() {
  if (!isDrawDue) requestAnimationFrame(draw);
  isDrawDue = true;
}

function arrangePanes() {
  const wanted = pairs();
  while (panes.length < wanted.length) {
    const pane = new Pane();
    listenToPane(pane, (place) => ((pointer = place), redraw()));
    $("panes").append(pane.root);
    panes.push(pane);
  }
  for (const pane of panes.splice(wanted.length)) pane.root.remove();
  panes.forEach((pane, at) => pane.show(wanted[at]));
  panes[0].canvas.id = "picture";
  $("panes").className = panes.length > 1 ? "three" : "";
  if (!panes.includes(pointer?.pane)) pointer = null;
}

function emptiness() {
  if (!view.state) return "";
  if (view.state.waiting) return "Waiting for the first data.";
  return view.state.levels.length ? "Nothing has landed yet." : "There is no array with two axes of numbers to show.";
}

const isLate = () => checkDelay() > LATE_MS || (pollStarted !== null && performance.now() - pollStarted > LATE_MS);

function showStatus() {
  const isShown = hasData() && !failure;
  const error = failure?.message ?? (isShown ? panes.find((pane) => pane.error)?.error : view.state && absence());
  const text = error || (isLate() ? "The store is slow to answer. This may be out of date." : hasData() ? "" : emptiness());
  Object.assign($("message"), { textContent: text, className: error ? "fault" : "" });
  const states = { offline: failure?.isOffline, error, waiting: isLate() || !view.state || view.state.waiting, loading: panes.some((pane) => pane.isLoading), live: true };
  $("status").textContent = $("status").className = Object.keys(states).find((name) => states[name]);
}

/** All that was worked out from the old values goes with them. */
function onNewValues() {
  forgetValues();
  forgetFiles();
  doubtContrast();
  expireStrip();
  pollStrip();
}

function draw() {
  isDrawDue = false;
  const isShown = hasData() && !failure;
  document.body.classList.toggle("empty", !hasData());
  $("warning").textContent = hasData() ? view.warning : "";
  if (hasData()) [showControls, showStrip, showAlignment, arrangePanes].forEach((show) => show());
  if (isShown && renew()) onNewValues();
  load(isShown ? panes.flatMap((pane, at) => pane.plan(at ? [view.position] : flickering())) : [], redraw);
  if (isShown) panes[0].measure();
  for (const pane of panes) isShown ? pane.draw(redraw) : pane.clear();
  if (hasData()) showChannels();
  if (isShown) showReadout(panes[0], pointer, redraw);
  else $("readout").textContent = "";
  showStatus();
}

/** Shows a scene as the address has it, or else at the place that the user was in the last. */
function open() {
  reset();
  const isInTheAddress = restore();
  if (!isInTheAddress) arrive();
  restart(!view.chosen.has(outerAxis()));
}

/** The scene has been overwritten or moved, so only a contrast that the user has set may stay. */
function reopen() {
  const found = [...view.channels].filter(([, { isAuto }]) => isAuto);
  open();
  for (const [at] of found) if (view.channels.has(at)) view.channels.get(at).range = null;
}

/** The scene's bounds may have changed. */
function follow(before) {
  const time = view.axes.findIndex(({ name }) => name === "t");
  if (view.follows && view.axes[time]?.upper > before[time]?.upper) view.position[time] = view.axes[time].upper - 1;
  for (const [number, axis] of view.axes.entries()) {
    const at = view.position[number];
    view.position[number] = axis.clamp(at);
    if (view.position[number] === at || view.follows || view.pair.includes(number) || !freeAxes().includes(number)) continue;
    view.warning = `${before[number].describe(at)} has been trimmed. This is ${axis.describe(view.position[number])}.`;
  }
}

function accept(state, axes, bins) {
  const before = { scene: view.state?.scene, axes: view.axes };
  Object.assign(view, { state, axes, bins });
  showHeading(state);
  const identity = hasData() ? JSON.stringify([state.scene, state.dimensions, state.dtype, state.layout]) : null;
  if (identity !== shown) [forgetTiles, forgetValues, forgetFiles].forEach((forget) => forget());
  if (identity && identity === shown) follow(before.axes);
  else if (identity) (shown && before.scene === state.scene ? reopen : open)();
  shown = identity;
}

async function poll() {
  if (pollStarted !== null || (document.hidden && view.state)) return;
  const scene = sceneInAddress();
  pollStarted = performance.now();
  let state;
  try {
    state = await (await ask(`state?${encodeURIComponent(scene)}`)).json();
    const [axes, bins] = await Promise.all([state.levels.length ? axesOf(state) : [], binsOf(state)]);
    if (scene === sceneInAddress() || state.scene === sceneInAddress()) accept(state, axes, bins);
    failure = null;
  } catch (error) {
    // The next poll mends an outdated snapshot, but a refused state means that the data has gone.
    if (!(state && error.isOutdated)) failure = error;
    if (failure) forgetTiles();
  }
  pollStarted = null;
  changed(false);
}

/** The address has changed by Back, by Forward, by hand, or by a choice of scene. */
function onAddress() {
  discard();
  if (hasData() && (sceneInAddress() || view.state.scenes[0]) === view.state.scene) open();
  else [view.axes, view.state, shown] = [[], null, null];
  changed(false);
  poll();
}

/** Notices depend on time too. */
function tick() {
  if (hasData() && !failure) checkTiles(view.state, redraw);
  if (panes.some((pane) => pane.isLoading)) redraw();
  else if (!isDrawDue) showStatus();
}

onChange((isTheUsers) => {
  if (isTheUsers) stayHere();
  if (hasData() && !failure) pollStrip();
  save(isTheUsers);
  redraw();
});
$("follow").onchange = () => toggle("follows");
// Data that turns up later must not move a position that the user has begun to set.
$("positions").addEventListener("focusin", stayHere);
addEventListener("hashchange", onAddress);
addEventListener("resize", redraw);
listenToTyping();
listenToContrast();
listenToAlignment(redraw);
listenToKeys(() => pointer?.pane ?? panes[0]);
listenToLinks(() => panes[0]);
setInterval(poll, POLL_MS);
setInterval(tick, TICK_MS);
poll();
