// Asking the server whether the tiles on the screen are still what is stored.

import { ask, boxOf, urlOf } from "./server.js";
import { wantedTiles } from "./tiles.js";

/** The rest between two checks. It does not grow with a slow answer, which may have been a stall. */
const REST_MS = 300;
/** So many boxes fit into one URL. */
const MAX_BOXES = 200;

let started = null;
let due = 0;

/** For how long the check that is under way has had no answer. */
export const checkDelay = () => (started === null ? 0 : performance.now() - started);

async function checkSome(state, tiles) {
  const held = tiles.map((tile) => tile.edition);
  const url = urlOf(state, "editions", tiles[0].path, [], tiles.map((tile) => boxOf(tile.box)).join(";"));
  // After a failure the tiles are fetched again, which shows what is wrong.
  const editions = await ask(url).then((response) => response.json()).catch(() => []);
  for (const [at, tile] of tiles.entries()) {
    if (tile.values && tile.edition === held[at]) Object.assign(tile, { isOld: editions[at] !== held[at], isUnchecked: false });
  }
}

/** Marks the tiles that are out of date, if a check is due. Calls `found` if that has changed anything. */
export async function checkTiles(state, found) {
  const tiles = wantedTiles().filter((tile) => tile.values && !tile.isOld);
  // A page that nobody sees costs the store nothing, and is not live until it has looked again.
  if (document.hidden) return tiles.forEach((tile) => (tile.isUnchecked = true));
  const isUrgent = tiles.some((tile) => tile.isUnchecked);
  if (started !== null || !tiles.length || (performance.now() < due && !isUrgent)) return;
  const batches = [...new Set(tiles.map((tile) => tile.path))].flatMap((path) => {
    const own = tiles.filter((tile) => tile.path === path);
    return Array.from({ length: Math.ceil(own.length / MAX_BOXES) }, (_, at) => own.slice(at * MAX_BOXES, (at + 1) * MAX_BOXES));
  });
  started = performance.now();
  await Promise.all(batches.map((batch) => checkSome(state, batch)));
  [started, due] = [null, performance.now() + REST_MS];
  if (isUrgent || tiles.some((tile) => tile.isOld)) found();
}
