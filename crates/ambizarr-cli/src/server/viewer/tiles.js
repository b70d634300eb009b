// The tiles of a slice: which are needed, and fetching them.

import { ask, dueAfter, numbersOf, urlOf } from "./server.js";

const SIDE = 256;
const MOST_KEPT = 400;
/** With the polls, this stays within a browser's six connections to one server. */
const AT_ONCE = 3;
/** A slice with more elements in view is first shown from a level that blends it with others. */
const QUICK = 1 << 22;
/** With more than this, the blend is all that is shown, and without a blend the limit is higher. */
const AFFORDABLE = 1 << 26;
const POSSIBLE = 1 << 28;

const cache = new Map();
const inFlight = new Set();
let wanted = new Set();

/**
 * The ways to show a slice of a pyramid, the truest last. `visible` has a [start, end] for the rows
 * and one for the columns, and `scale` their screen pixels for one element.
 */
export function passes(levels, plane, visible, scale) {
  const isSharp = ({ factors }) => plane.every((axis, side) => factors[axis] === 1 || factors[axis] * scale[side] <= 1.5);
  const isExact = ({ factors }) => factors.every((factor, axis) => factor === 1 || plane.includes(axis));
  const pass = (level) => {
    const ranges = plane.map((axis, side) => [
      Math.max(level.lower[axis], Math.floor(visible[side][0] / level.factors[axis])),
      Math.min(level.upper[axis], Math.ceil(visible[side][1] / level.factors[axis])),
    ]);
    const steps = plane.map((axis, side) => 2 ** Math.max(0, Math.floor(Math.log2(1.5 / (level.factors[axis] * scale[side])))));
    const size = ranges.reduce((all, [start, end]) => all * Math.max(0, end - start), 1);
    return { level, ranges, steps, size, isBlend: !isExact(level) };
  };
  const coarse = pass(levels.findLast(isSharp) ?? levels[0]);
  const exact = pass(levels.findLast((level) => isSharp(level) && isExact(level)) ?? levels[0]);
  if (!coarse.isBlend || exact.size <= QUICK) return exact.size <= POSSIBLE ? [exact] : [];
  return [coarse, exact].filter(({ size }, at) => size <= (at ? AFFORDABLE : POSSIBLE));
}

/** The tiles of one pass, through `position`. */
export function tilesOf(state, { level, ranges, steps }, plane, position) {
  const { path, factors, lower, upper } = level;
  const cells = position.map((at, axis) => Math.floor(at / factors[axis]));
  if (cells.some((at, axis) => !plane.includes(axis) && (at < lower[axis] || at >= upper[axis]))) return [];
  const pieces = plane.map((axis, side) => {
    const [[start, end], length] = [ranges[side], SIDE * steps[side]];
    const first = Math.floor(start / length);
    return Array.from({ length: end > start ? Math.ceil(end / length) - first : 0 }, (_, at) => [
      Math.max(lower[axis], (first + at) * length),
      Math.min(upper[axis], (first + at + 1) * length),
      steps[side],
    ]);
  });
  const tile = (rows, columns) => {
    const asked = cells.map((at) => [at, at + 1]).with(plane[0], rows).with(plane[1], columns);
    const key = `${path}?${asked.join(";")} ${plane}`;
    const [height, width] = [rows, columns].map(([start, end, step]) => Math.ceil((end - start) / step));
    const own = cache.get(key) ?? { rows, columns, height, width, due: 0, strides: plane[0] < plane[1] ? [width, 1] : [1, height] };
    cache.delete(key);
    cache.set(key, own);
    return Object.assign(own, { factors: plane.map((axis) => factors[axis]), url: urlOf(state, "values", path, asked) });
  };
  return pieces[0].flatMap((rows) => pieces[1].map((columns) => tile(rows, columns)));
}

/** Starts on the tiles that are missing or old, gives up on others, and calls `arrived` after each. */
export function load(tiles, arrived) {
  wanted = new Set(tiles);
  for (const tile of inFlight) if (!wanted.has(tile)) tile.request.abort();
  for (const [key, tile] of cache) {
    // Out of sight, a tile is not refreshed, so it is not kept for long.
    if (!wanted.has(tile) && (cache.size > MOST_KEPT || performance.now() > tile.due + 10_000 || tile.error)) cache.delete(key);
  }
  const due = tiles.filter((tile) => !inFlight.has(tile) && performance.now() >= tile.due);
  due.sort((a, b) => Boolean(a.values) - Boolean(b.values) || a.due - b.due);
  for (const tile of due.slice(0, AT_ONCE - inFlight.size)) {
    inFlight.add(tile);
    fetchTile(tile).then(() => {
      inFlight.delete(tile);
      arrived();
    });
  }
}

/** Data may have landed, so every tile is asked for again. With `forget`, none is shown until then. */
export function expire(forget) {
  for (const [key, tile] of cache) {
    if (forget || !wanted.has(tile)) cache.delete(key);
    tile.due = 0;
  }
}

async function fetchTile(tile) {
  const started = performance.now();
  tile.request = new AbortController();
  try {
    const response = await ask(tile.url, tile.request.signal);
    const [tag, values] = [response.headers.get("etag"), await numbersOf(response)];
    if (tag !== tile.tag || !tile.values) Object.assign(tile, { values, tag, picture: null });
    Object.assign(tile, { error: null, due: dueAfter(started) });
  } catch (error) {
    if (tile.request.signal.aborted) return;
    Object.assign(tile, { values: null, error: error.isOutdated ? null : error.message, due: performance.now() + 1000 });
  }
}

/** The element of level 0 at a row and a column, if the tile has that very one. */
export function elementOf(tile, place) {
  const sides = [tile.rows, tile.columns];
  const has = ([start, end, step], side) => step === 1 && tile.factors[side] === 1 && start <= place[side] && place[side] < end;
  if (!tile.values || !sides.every(has)) return undefined;
  return tile.values[(place[0] - tile.rows[0]) * tile.strides[0] + (place[1] - tile.columns[0]) * tile.strides[1]];
}
