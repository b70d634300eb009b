// How a seismic survey's bins, or a curvilinear grid's cells, lie on the ground, from their coordinates.

import { askValues, urlOf } from "./server.js";

/** About so many bins are sampled along each axis. */
const SAMPLES = 128;
/** Coordinates may land after the growth that makes room for them. */
const KEPT_MS = 10_000;

let known = { until: 0 };

const mean = (numbers) => numbers.reduce((all, next) => all + next, 0) / numbers.length;

/** The least-squares [east, north] of a step along each axis, from points of [row, column, east, north]. */
function fit(points) {
  const means = [0, 1, 2, 3].map((part) => mean(points.map((point) => point[part])));
  const covariance = (a, b) => mean(points.map((point) => (point[a] - means[a]) * (point[b] - means[b])));
  const determinant = covariance(0, 0) * covariance(1, 1) - covariance(0, 1) ** 2;
  const slope = (axis, part) => (covariance(axis, part) * covariance(1 - axis, 1 - axis) - covariance(1 - axis, part) * covariance(0, 1)) / determinant;
  const [a, b] = [0, 1].map((axis) => [slope(axis, 2), slope(axis, 3)]);
  // Coordinates that are all alike, or all on a line, say nothing.
  return determinant > 1e-9 && Math.abs(a[0] * b[1] - a[1] * b[0]) > 0.1 * Math.hypot(...a) * Math.hypot(...b) ? [a, b] : null;
}

async function measureBins(state) {
  const [{ lower, upper }, { paths, units }] = [state.levels[0], state.bins];
  const ranges = [0, 1].map((axis) => [lower[axis], upper[axis], Math.ceil((upper[axis] - lower[axis]) / SAMPLES)]);
  const [east, north] = await Promise.all(paths.map(async (path) => (await askValues(urlOf(state, "values", path, ranges))).values));
  const width = Math.ceil((upper[1] - lower[1]) / ranges[1][2]);
  const all = Array.from(east, (_, at) => [Math.floor(at / width) * ranges[0][2], (at % width) * ranges[1][2], east[at], north[at]]);
  const points = all.filter((point) => point.every(Number.isFinite) && (point[2] || point[3]));
  const shrink = units === "deg" ? Math.cos((mean(points.map((point) => point[3])) * Math.PI) / 180) : 1;
  return fit(points.map((point) => point.with(2, point[2] * shrink)));
}

/** A grid may bend round the globe, so only a few cells are measured. They avoid the middle, where a pole may be. */
async function measureGrid(state) {
  const [{ lower, upper }, { paths, axes }] = [state.levels[0], state.grid];
  const ranges = axes.map((axis, at) => {
    const start = lower[axis] + Math.floor((upper[axis] - lower[axis]) / 3);
    return [start, start + (at < axes.length - 2 ? 1 : 2)];
  });
  const [east, north] = await Promise.all(paths.map(async (path) => (await askValues(urlOf(state, "values", path, ranges))).values));
  const eastward = (at) => (((east[at] - east[0] + 540) % 360) - 180) * Math.cos((north[0] * Math.PI) / 180);
  return fit([0, 1, 2, 3].map((at) => [at >> 1, at & 1, eastward(at), north[at]]));
}

/** The [east, north] of one step along each of the two axes on the ground, or null if that is unknown. */
export async function binsOf(state) {
  if (!state.bins && !state.grid) return null;
  const subject = JSON.stringify([state.snapshot, state.bins, state.grid]);
  if (subject !== known.subject || performance.now() > known.until) {
    // Damaged coordinates must not hide the values.
    known = { subject, bins: await (state.bins ? measureBins : measureGrid)(state).catch(() => null), until: performance.now() + KEPT_MS };
  }
  return known.bins;
}
