// A channel's histogram over its colours, with a handle at each end of its range.

import { ramp } from "./colours.js";
import { quantile } from "./contrast.js";
import { element } from "./dom.js";

const [WIDTH, HEIGHT, BAND] = [256, 40, 6];
const BARS = 64;

/** `onmove` is called with the side, 0 or 1, and its new value. `suffix` tells the channels' handles apart. */
export function histogram(suffix, onmove) {
  const handle = (word, side) => {
    const oninput = ({ target }) => {
      const digits = 3 + Math.ceil(Math.log10(Math.abs(target.valueAsNumber) / (target.max - target.min) + 1));
      onmove(side, Number(target.valueAsNumber.toPrecision(Math.min(17, digits))));
    };
    return element("input", { type: "range", step: "any", ariaLabel: `${word} handle${suffix}`, oninput });
  };
  return element("div", { className: "histogram" }, element("canvas", { width: WIDTH, height: HEIGHT }), ...["Lower", "Upper"].map(handle));
}

/** The values that the histogram spans. A few hot pixels must not squeeze the rest into a corner. */
function scaleOf({ sample = [], least = Infinity, most = -Infinity } = {}, range) {
  const ends = [...range, ...(sample.length ? [0.005, 0.995].map((share) => quantile(sample, share)) : [])];
  const [low, high] = [Math.min(...ends), Math.max(...ends)];
  const [start, end] = [Math.max(2 * low - high, Math.min(least, low)), Math.min(2 * high - low, Math.max(most, high))];
  return [start, end > start ? end : start + 1];
}

function drawBars(context, sample, [start, end]) {
  const counts = new Uint32Array(BARS);
  for (const value of sample) counts[Math.max(0, Math.min(BARS - 1, Math.floor(((value - start) / (end - start)) * BARS)))]++;
  // Counts are on a logarithmic scale, so that sparse values show.
  const gain = (HEIGHT - BAND - 1) / Math.log1p(Math.max(...counts));
  context.fillStyle = "#6b7483";
  counts.forEach((count, at) => context.fillRect((at * WIDTH) / BARS, HEIGHT - BAND - 1, WIDTH / BARS, -gain * Math.log1p(count)));
}

/** `summary` is that of the values on the screen, if there are any. */
export function showHistogram(root, summary, range, palette) {
  const [canvas, ...handles] = root.children;
  // The scale stays still under a handle that is being moved.
  if (!root.scale || !root.matches(":active")) root.scale = scaleOf(summary, range);
  const [[min, max], look] = [root.scale, String([root.scale, range, palette])];
  if (root.look === look && root.summary === summary) return;
  Object.assign(root, { look, summary });
  handles.forEach((handle, side) => Object.assign(handle, { min, max, value: range[side] }));
  const [context, colourOf] = [canvas.getContext("2d"), ramp(palette, range)];
  context.clearRect(0, 0, WIDTH, HEIGHT);
  if (summary) drawBars(context, summary.sample, root.scale);
  const colours = Uint32Array.from({ length: WIDTH * BAND }, (_, at) => colourOf(min + ((at % WIDTH) / (WIDTH - 1)) * (max - min)));
  context.putImageData(new ImageData(new Uint8ClampedArray(colours.buffer), WIDTH), 0, HEIGHT - BAND);
}
