// Ticks along the edges of a picture, a scale bar, an arrow to the north, and the cross that marks the point.

import { METRES, suitable, tidy } from "./units.js";

/** The room that the ticks take at the bottom and at the left. */
export const MARGINS = [22, 52];
const [GROUND, INK, ACCENT] = ["#14171c", "#98a1b0", "#5fc9b4"];

/** The least of 1, 2 or 5 times a power of ten that is at least `least`. */
function roundUp(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * [1, 2, 5, 10].find((own) => own * power >= least * 0.999);
}

/** The coordinates to mark, at least `gap` elements apart, and the text of each. */
function ticks(axis, [start, end], gap) {
  const [first, last] = [Math.max(start, axis.lower), Math.min(end, axis.upper)];
  const spaced = (step, from, to) => Array.from({ length: Math.min(99, Math.floor(to / step) - Math.ceil(from / step) + 1) }, (_, at) => (Math.ceil(from / step) + at) * step);
  if (METRES[axis.physical] && axis.name !== "z") {
    const [factor] = axis.printed;
    const [from, to] = [first, last].map((at) => axis.zero + (at - 0.5) * axis.size);
    return spaced(roundUp(gap * axis.size), from, to).map((own) => [(own - axis.zero) / axis.size, tidy(own * factor)]);
  }
  const step = roundUp(Math.max(1, gap));
  // Where the labels are evenly spaced numbers, the round ones are marked.
  const increment = axis.dates ? 0 : axis.values?.[1] - axis.values?.[0];
  const phase = increment ? Math.round(axis.values[0] / increment) - axis.lower : 0;
  return spaced(step, first - 0.5 + phase, last - 0.5 + phase).map((at) => [at - phase, axis.label(at - phase)]);
}

function titleOf(axis) {
  const isMeasured = METRES[axis.physical] && axis.name !== "z";
  return isMeasured ? axis.printed[1] : (axis.units ?? "");
}

/** A date or a name as lines that fit beside the picture. */
function linesOf(axis, text) {
  if (axis.dates) return text.split(/(?<=\d{4})-| /);
  return text.split(" ", 3).map((word) => (axis.names && word.length > 9 ? `${word.slice(0, 8)}…` : word));
}

/** `axes` are those of the rows and of the columns, and `frame` is the pane's framing. */
export function drawRulers(context, axes, frame, point) {
  const { size: [height, width], room, visible, scale, toScreen } = frame;
  context.font = "11px system-ui, sans-serif";
  context.strokeStyle = `${ACCENT}99`;
  if (point) {
    const [y, x] = point.map((at, side) => toScreen(side, at + 0.5));
    for (const way of [-1, 1]) context.stroke(new Path2D(`M${x + 7 * way} ${y}h${way * width}M${x} ${y + 7 * way}v${way * height}`));
  }
  drawScaleBar(context, axes[1], frame);
  if (frame.north) drawNorth(context, frame.north);
  context.fillStyle = GROUND;
  context.fillRect(0, 0, MARGINS[1], height);
  context.fillRect(0, room[0], width, MARGINS[0]);
  context.fillStyle = INK;
  [context.textAlign, context.textBaseline] = ["right", "middle"];
  for (const [at, text] of ticks(axes[0], visible[0], (axes[0].dates ? 56 : 40) / Math.abs(scale[0]))) {
    const y = toScreen(0, at + 0.5);
    if (y < 30 || y > room[0] - 4) continue;
    context.fillRect(MARGINS[1] - 4, Math.round(y), 4, 1);
    linesOf(axes[0], text).forEach((line, row, all) => context.fillText(line, MARGINS[1] - 6, y + 12 * (row - (all.length - 1) / 2), MARGINS[1] - 8));
  }
  const [down, along] = axes.map((axis) => [axis.name, titleOf(axis)]);
  const roomForTitle = context.measureText(along.join(" ")).width + 34;
  context.textAlign = "center";
  for (const [at, text] of ticks(axes[1], visible[1], (axes[1].dates || axes[1].names ? 120 : 64) / Math.abs(scale[1]))) {
    const x = toScreen(1, at + 0.5);
    if (x < MARGINS[1] || x > width - roomForTitle) continue;
    context.fillRect(Math.round(x), room[0], 1, 4);
    context.fillText(text, x, room[0] + 13, 116);
  }
  context.fillStyle = ACCENT;
  down.forEach((text, line) => context.fillText(text, MARGINS[1] / 2, 9 + 12 * line, MARGINS[1] - 4));
  context.textAlign = "right";
  context.fillText(along.join(" ").trim(), width - 6, room[0] + 13);
}

function drawScaleBar(context, axis, { room, scale }) {
  if (!METRES[axis.physical]) return;
  const length = roundUp((60 / scale[1]) * axis.size);
  const [factor, symbol] = suitable(length, axis.physical);
  const [pixels, left, top] = [(length / axis.size) * scale[1], MARGINS[1] + 14, room[0] - 16];
  context.fillStyle = "#181b21cc";
  context.fillRect(left - 6, top - 20, pixels + 12, 29);
  [context.fillStyle, context.textAlign, context.textBaseline] = ["#e4e7ec", "center", "middle"];
  context.fillRect(left, top, pixels, 3);
  context.fillText(`${tidy(length * factor)} ${symbol}`, left + pixels / 2, top - 9);
}

/** `down` and `right` are the parts of a step to the north. */
function drawNorth(context, [down, right]) {
  context.save();
  context.translate(MARGINS[1] + 32, 32);
  context.fillStyle = "#181b21cc";
  context.fill(new Path2D("M-24 0a24 24 0 0 0 48 0a24 24 0 0 0 -48 0"));
  context.rotate(Math.atan2(right, -down));
  [context.fillStyle, context.textAlign, context.textBaseline] = ["#e4e7ec", "center", "middle"];
  context.fill(new Path2D("M0 -7L6 16L0 11L-6 16Z"));
  context.fillText("N", 0, -14);
  context.restore();
}
