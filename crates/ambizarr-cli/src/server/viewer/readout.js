// The place under the pointer, and the element that is stored there.

import { shortest, tidy } from "./axes.js";
import { $ } from "./controls.js";
import { ask, urlOf } from "./server.js";
import { elementOf } from "./tiles.js";
import { view } from "./view.js";

const FRESH_MS = 2000;

let answers = new Map(); // By URL, for the place that the pointer is at.
let isBusy = false;

/** A tile may be coarse, and its numbers hold only 53 bits, so then the server is asked. */
function valueOf({ source, pass, tiles }, plane, place, arrived) {
  const [{ path, lower, upper }, dtype] = [(source.levels ?? view.state.levels)[0], source.dtype ?? view.state.dtype];
  const at = place.map((own, axis) => (axis === view.state.channel_axis ? (source.at ?? lower[axis]) : own));
  if (at.some((own, axis) => own < lower[axis] || own >= upper[axis])) return null;
  const print = (value) => (dtype === "float32" ? shortest(Number(value)) : String(value));
  const held = pass?.isBlend ? undefined : tiles.map((tile) => elementOf(tile, plane.map((axis) => at[axis]))).find((own) => own !== undefined);
  if (held !== undefined && (!dtype.endsWith("int64") || Number.isSafeInteger(held))) return print(held);
  const url = urlOf(view.state, "exact", path, at.map((own) => [own, own + 1]));
  const known = answers.get(url);
  if (!isBusy && !(known?.until > performance.now())) {
    isBusy = true;
    ask(url).then((response) => response.text()).then(print, () => "unknown").then((text) => {
      answers = new Map([...answers].slice(-16)).set(url, { text, until: performance.now() + FRESH_MS });
      isBusy = false;
      arrived();
    });
  }
  return known && known.until + FRESH_MS > performance.now() ? known.text : "…";
}

/** What a stored number stands for, where that is something else. */
function meaningOf(text) {
  const { scale, offset, units } = view.state.meaning ?? {};
  if (Number(text) === view.state.missing) return " (missing)";
  if (!Number.isFinite(Number(text))) return "";
  const unit = typeof units === "string" ? ` ${units}` : "";
  return Number.isFinite(scale ?? offset) ? ` (${tidy(Number(text) * (scale ?? 1) + (offset ?? 0), 7)}${unit})` : unit;
}

/** `pointer` has a `pane`, and the `pixel` in it. `arrived` is called when there is more to say. */
export function showReadout(first, pointer, arrived) {
  const [pane, place] = [pointer?.pane ?? first, [...view.position]];
  if (pointer) pane.plane.forEach((axis, side) => (place[axis] = Math.floor(pane.framing().toData(side, pointer.pixel[side]))));
  const isInside = pointer && place.every((at, axis) => view.axes[axis].clamp(at) === at);
  const shown = [...view.axes.keys()].filter((axis) => pane.fixedAxes().includes(axis) || (isInside && pane.plane.includes(axis)));
  const parts = shown.map((axis) => view.axes[axis].describe(place[axis]));
  for (const layer of isInside ? pane.layers : []) {
    const value = valueOf(layer, pane.plane, place, arrived);
    if (value !== null) parts.push(`${layer.source.name || "value"} ${value}${meaningOf(value)}`);
  }
  const measures = shown.map((axis) => view.axes[axis].measure(place[axis])).filter(Boolean);
  $("readout").textContent = [...parts, ...(measures.length ? [`at ${measures.join(", ")}`] : [])].join("    ");
}
