// Asking the server. Every request ends, in an answer or in an error that can be shown.

const TIMEOUT_MS = 60_000;
/** When one of the `Answers` is asked for again, and when it is no longer shown. */
const [FRESH_MS, KEPT_MS] = [1000, 4000];

export const encodePath = (path) => path.split("/").map(encodeURIComponent).join("/");

/** `ranges` has a [start, end] or a [start, end, step] for each axis. */
export const boxOf = (ranges) => ranges.map((own) => own.join(":")).join();

export const urlOf = (state, route, path, ranges, prefix = "") => `${state.snapshot}/${route}/${encodePath(path)}?${prefix}${boxOf(ranges)}`;

export async function ask(url, signal) {
  const limit = AbortSignal.timeout(TIMEOUT_MS);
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

/** The `values` of a box, and the `edition` that they are of. */
export async function askValues(url, signal) {
  const numbers = new Float64Array(await (await ask(url, signal)).arrayBuffer());
  return { edition: numbers[0], values: numbers.subarray(1) };
}

/** Small questions that follow the pointer or the position. One is asked at a time. */
export class Answers {
  known = new Map();
  isBusy = false;

  /** The JSON at `url`: undefined until it has come, and null if it failed. `arrived` is then called. */
  get(url, arrived) {
    const known = this.known.get(url);
    const age = performance.now() - (known?.when ?? -Infinity);
    if (!this.isBusy && age > FRESH_MS) {
      this.isBusy = true;
      ask(url).then((response) => response.json()).catch(() => null).then((answer) => {
        this.known = new Map([...this.known].slice(-16)).set(url, { answer, when: performance.now() });
        this.isBusy = false;
        arrived();
      });
    }
    return age < KEPT_MS ? known.answer : undefined;
  }

  forget() {
    this.known.clear();
  }
}
