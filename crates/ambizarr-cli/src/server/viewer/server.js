// Asking the server. Every request ends, in an answer or in an error that can be shown.

const PATIENCE_MS = 60_000;

export const encodePath = (path) => path.split("/").map(encodeURIComponent).join("/");

/** `ranges` has a [start, end] or a [start, end, step] for each axis. */
export const urlOf = (state, route, path, ranges, prefix = "") =>
  `${state.snapshot}/${route}/${encodePath(path)}?${prefix}${ranges.map((own) => own.join(":"))}`;

export async function ask(url, signal) {
  const limit = AbortSignal.timeout(PATIENCE_MS);
  let response;
  try {
    response = await fetch(url, { signal: signal ? AbortSignal.any([signal, limit]) : limit });
  } catch {
    const cause = limit.aborted ? "The store has not answered for a minute." : "The server cannot be reached.";
    throw Object.assign(new Error(cause), { isOffline: !limit.aborted });
  }
  if (response.ok) return response;
  // A conflict means that the snapshot is out of date, which the next poll mends.
  throw Object.assign(new Error(await response.text()), { isOutdated: response.status === 409 });
}

export const numbersOf = async (response) => new Float64Array(await response.arrayBuffer());

/** When to ask again for what took so long: after 2 s, or later for what is costly. */
export const dueAfter = (started) => performance.now() + Math.max(2000, 20 * (performance.now() - started));
