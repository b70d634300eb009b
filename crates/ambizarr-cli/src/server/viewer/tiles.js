// The tiles of a slice: which are needed, fetching them, and replacing those that are out of date.
//
// A tile that `isOld` keeps its values while it is fetched again. The new ones wait in `next` until
// all have come, so that a picture is never a patchwork of old and new.

import { askValues, urlOf } from "./server.js";

const SIDE = 256;
const MAX_KEPT = 400;
/** With the polls, this stays within a browser's six connections to one server. */
const AT_ONCE = 3;
const RETRY_MS = 1000;
/** Out of sight, a tile is not checked for changes, so it is not kept for long. */
const KEPT_MS = 15_000;

const cache = new Map();
const inFlight = new Set();
let wanted = new Set();

export const wantedTiles = () => [...wanted];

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
    const own = cache.get(key) ?? { rows, columns, height, width, path, box: asked, retry: 0, strides: plane[0] < plane[1] ? [width, 1] : [1, height] };
    cache.delete(key);
    cache.set(key, own);
    return Object.assign(own, { factors: plane.map((axis) => factors[axis]), url: urlOf(state, "values", path, asked) });
  };
  return pieces[0].flatMap((rows) => pieces[1].map((columns) => tile(rows, columns)));
}

/** Starts on the tiles that are missing or old, gives up on others, and calls `arrived` after each. */
export function load(tiles, arrived) {
  const now = performance.now();
  wanted = new Set(tiles);
  for (const tile of inFlight) if (!wanted.has(tile)) tile.request.abort();
  for (const [key, tile] of cache) {
    if (wanted.has(tile)) tile.seen = now;
    else if (cache.size > MAX_KEPT || !(now < tile.seen + KEPT_MS) || tile.error || tile.isOld) cache.delete(key);
    else tile.isUnchecked = true;
  }
  const due = [...wanted].filter((tile) => !inFlight.has(tile) && now >= tile.retry && (!tile.values || (tile.isOld && !tile.next)));
  for (const tile of due.sort((a, b) => a.retry - b.retry).slice(0, AT_ONCE - inFlight.size)) {
    inFlight.add(tile);
    fetchTile(tile).then(() => {
      inFlight.delete(tile);
      arrived();
    });
  }
}

/** Gives the old tiles their new values, if all of those have come. Says whether it did. */
export function renew() {
  const old = wantedTiles().filter((tile) => tile.isOld);
  if (!old.every((tile) => tile.next)) return false;
  for (const tile of old) take(tile, tile.next);
  return old.length > 0;
}

/** No tile is shown until it has been fetched again. */
export const forgetTiles = () => cache.clear();

function take(tile, { values, edition }) {
  const isEmpty = values?.every(Number.isNaN);
  Object.assign(tile, { values, edition, isEmpty, picture: null, next: null, isOld: false, isUnchecked: false });
}

async function fetchTile(tile) {
  tile.request = new AbortController();
  try {
    const answer = await askValues(tile.url, tile.request.signal);
    tile.error = null;
    if (tile.values) tile.next = answer;
    else take(tile, answer);
  } catch (error) {
    if (tile.request.signal.aborted) return;
    take(tile, {});
    Object.assign(tile, { error: error.isOutdated ? null : error.message, retry: performance.now() + RETRY_MS });
  }
}

/** The element of level 0 at a row and a column, if the tile has that very one. */
export function elementOf(tile, place) {
  const sides = [tile.rows, tile.columns];
  const has = ([start, end, step], side) => step === 1 && tile.factors[side] === 1 && start <= place[side] && place[side] < end;
  if (!tile.values || tile.isOld || !sides.every(has)) return undefined;
  return tile.values[(place[0] - tile.rows[0]) * tile.strides[0] + (place[1] - tile.columns[0]) * tile.strides[1]];
}
