// Following the server, and drawing the page.

import { discard, goToScene, restore, save, sceneInAddress } from "./address.js";
import { axesOf, suitable, tidy } from "./axes.js";
import { listenToContrast, showChannels } from "./channels.js";
import { $, element, listenToTyping, rebuild, showControls } from "./controls.js";
import { listenToKeys, listenToPane } from "./gestures.js";
import { listenToLinks } from "./links.js";
import { Pane } from "./pane.js";
import { showReadout } from "./readout.js";
import { ask } from "./server.js";
import { pollStrip, restart, showStrip, stayHere } from "./strip.js";
import { expire, load } from "./tiles.js";
import { changed, hasData, onChange, planes, reset, view } from "./view.js";

const POLL_MS = 1000;
/** A poll that takes longer than this means that the page is no longer live. */
const LATE_MS = 3000;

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
  const wanted = planes();
  while (panes.length < wanted.length) {
    const pane = new Pane();
    listenToPane(pane, (place) => ((pointer = place), redraw()));
    $("panes").append(pane.root);
    panes.push(pane);
  }
  for (const pane of panes.splice(wanted.length)) pane.root.remove();
  panes.forEach((pane, at) => (pane.plane = wanted[at]));
  panes[0].canvas.id = "picture";
  $("panes").className = panes.length > 1 ? "three" : "";
  if (!panes.includes(pointer?.pane)) pointer = null;
}

function emptiness() {
  if (!view.state) return "";
  if (view.state.waiting) return "Waiting for the first data.";
  return view.state.levels.length ? "Nothing has landed yet." : "There is no array with two axes of numbers to show.";
}

function draw() {
  isDrawDue = false;
  document.body.classList.toggle("empty", !hasData());
  if (hasData()) {
    showControls();
    showStrip();
    arrangePanes();
  }
  const isShown = hasData() && !failure;
  load(isShown ? panes.flatMap((pane) => pane.plan()) : [], redraw);
  for (const pane of panes) isShown ? pane.draw() : pane.clear();
  if (hasData()) showChannels();
  if (isShown) showReadout(panes[0], pointer, redraw);
  else $("readout").textContent = "";

  const error = failure?.message ?? (isShown && panes.find((pane) => pane.error)?.error);
  const isLate = pollStarted !== null && performance.now() - pollStarted > LATE_MS;
  const text = error || (isLate ? "The store is not answering." : hasData() ? "" : emptiness());
  Object.assign($("message"), { textContent: text, className: error ? "fault" : "" });
  const states = { offline: failure?.isOffline, error, waiting: isLate || !view.state || view.state.waiting, loading: isShown && panes.some((pane) => pane.isLoading), live: true };
  $("status").textContent = $("status").className = Object.keys(states).find((name) => states[name]);
}

function showHeading({ name, dtype, form, levels, unit, voxel_size: sizes, scenes = [], scene }) {
  document.title = `${name} - ambizarr`;
  $("name").textContent = name;
  const [factor, symbol] = unit ? suitable(sizes.findLast(Boolean), unit) : [];
  const voxel = unit && `${sizes.slice(-3).map((size) => (size ? tidy(size * factor, 6) : "?")).join(" × ")} ${symbol}`;
  $("summary").textContent = [dtype, form, levels.length > 1 && `${levels.length} levels`, voxel].filter(Boolean).join(" · ");
  rebuild($("scene"), scenes, () => scenes.map((path) => element("option", { value: path, textContent: path || name })));
  Object.assign($("scene"), { hidden: scenes.length < 2, value: scene });
}

function open() {
  reset();
  restart(!restore());
}

function accept(state, axes) {
  const before = { state: view.state, axes: view.axes };
  Object.assign(view, { state, axes });
  showHeading(state);
  const identity = hasData() ? JSON.stringify([state.scene, state.dimensions, state.dtype, state.layout]) : null;
  if (identity !== shown || state.snapshot !== before.state?.snapshot) expire(identity !== shown);
  if (identity && identity !== shown) open();
  else if (identity) {
    const time = axes.findIndex(({ name }) => name === "t");
    if (view.follows && axes[time]?.upper > before.axes[time]?.upper) view.position[time] = Infinity;
    view.position = view.position.map((at, axis) => axes[axis].clamp(at));
  }
  shown = identity;
}

async function poll() {
  if (pollStarted !== null) return;
  const scene = sceneInAddress();
  pollStarted = performance.now();
  let state;
  try {
    state = await (await ask(`state?${encodeURIComponent(scene)}`)).json();
    const axes = state.levels.length ? await axesOf(state) : [];
    if (scene === sceneInAddress() || state.scene === sceneInAddress()) accept(state, axes);
    failure = null;
  } catch (error) {
    // The next poll mends an outdated snapshot, but a refused state means that the data has gone.
    if (!(state && error.isOutdated)) failure = error;
    if (failure) expire(true);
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

onChange((isTheUsers) => {
  if (isTheUsers) stayHere();
  if (hasData() && !failure) pollStrip();
  save(isTheUsers);
  redraw();
});
$("scene").onchange = () => goToScene($("scene").value);
$("follow").onchange = () => ((view.follows = $("follow").checked), changed());
addEventListener("hashchange", onAddress);
addEventListener("resize", redraw);
listenToTyping();
listenToContrast();
listenToKeys(() => pointer?.pane ?? panes[0]);
listenToLinks(() => panes[0]);
setInterval(poll, POLL_MS);
// Notices depend on time too.
setInterval(() => (pollStarted !== null || panes.some((pane) => pane.isLoading)) && redraw(), 200);
poll();
