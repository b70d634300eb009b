// Judging how sections and tiles fit: flickering between two slices, outlines, and the file behind a point.

import { $ } from "./dom.js";
import { Answers, urlOf } from "./server.js";
import { hasData, outerAxis, toggle, view } from "./view.js";

const FLICKER_MS = 450;
const [MATCHED, UNMATCHED] = ["#5fc9b4", "#ff9d3c"];

const [outlines, sources] = [new Answers(), new Answers()];
let showsTheOther = false;

/** The slice before, or after the first one the next. Across a gap, that is the nearest stored one. */
function neighbour() {
  const [axis, at] = [view.axes[view.across], view.position[view.across]];
  const stored = view.across === outerAxis() && view.runs?.filter(([, , state]) => state === "stored");
  const runs = stored?.length ? stored : [[axis.lower, axis.upper]];
  const [before, after] = [runs.findLast(([start]) => start < at), runs.find(([, end]) => end > at + 1)];
  return before ? Math.min(before[1], at) - 1 : after && Math.max(after[0], at + 1);
}

/** The point that the first picture goes through now, and the one that it flickers with. */
export function flickering() {
  const other = view.flickers && view.across >= 0 ? neighbour() : undefined;
  if (other === undefined) return [view.position];
  const both = [view.position, view.position.with(view.across, other)];
  return showsTheOther ? both.reverse() : both;
}

const isASection = (pane) => view.state.kind === "volume" && pane.plane.every((axis) => axis >= view.axes.length - 2);

export function drawOutlines(context, pane, { toScreen }, arrived) {
  // Channels may come from files of their own, so those of the first that is shown are named.
  const channel = pane.layers.find(({ isLabel }) => !isLabel)?.source;
  if (!view.hasOutlines || !isASection(pane) || !channel) return;
  const through = pane.position.map((at, axis) => (axis === view.state.channel_axis ? channel.at : at));
  const box = view.axes.map(({ lower, upper }, axis) => (pane.plane.includes(axis) ? [lower, upper] : [through[axis], through[axis] + 1]));
  const tiles = outlines.get(urlOf(view.state, "outlines", view.state.scene, box), arrived) ?? [];
  context.save();
  Object.assign(context, { font: "11px system-ui, sans-serif", textAlign: "center", textBaseline: "middle" });
  for (const { file, corners, is_unmatched: isUnmatched } of tiles.toSorted((a, b) => a.is_unmatched - b.is_unmatched)) {
    const points = corners.map(([y, x]) => [toScreen(1, x), toScreen(0, y)]);
    Object.assign(context, { strokeStyle: isUnmatched ? UNMATCHED : MATCHED, lineWidth: isUnmatched ? 3 : 1.5 });
    context.stroke(new Path2D(`M${points.join("L")}Z`));
    const name = `${file.split(/[/\\]/).at(-1)}${isUnmatched ? " (unmatched)" : ""}`;
    const [width, [x, y]] = [context.measureText(name).width + 8, [0, 1].map((side) => (points[0][side] + points[2][side]) / 2)];
    if (width > Math.hypot(points[1][0] - points[0][0], points[1][1] - points[0][1])) continue;
    context.fillStyle = "#181b21cc";
    context.fillRect(x - width / 2, y - 8, width, 16);
    context.fillStyle = context.strokeStyle;
    context.fillText(name, x, y);
  }
  context.restore();
}

/** The files behind an element, and the pixel in each, in words. */
export function filesAt(place, arrived) {
  if (view.state.kind !== "volume") return "";
  const found = sources.get(urlOf(view.state, "sources", view.state.scene, place.map((at) => [at, at + 1])), arrived) ?? [];
  const texts = found.map(({ file, pixel, may_be_overwritten: isInDoubt }) => `${file} [${pixel.join(", ")}]${isInDoubt ? " (written to since)" : ""}`);
  return texts.length ? `from ${texts.join(" and ")}` : "";
}

export function forgetFiles() {
  outlines.forget();
  sources.forget();
}

export function showAlignment() {
  $("outlining").hidden = view.state.kind !== "volume";
  $("alignment").hidden = view.across < 0;
  [$("flicker").checked, $("outlines").checked] = [view.flickers, view.hasOutlines];
}

export function listenToAlignment(redraw) {
  $("flicker").onchange = () => toggle("flickers");
  $("outlines").onchange = () => toggle("hasOutlines");
  setInterval(() => {
    showsTheOther = view.flickers && !showsTheOther;
    if (view.flickers && hasData()) redraw();
  }, FLICKER_MS);
}
