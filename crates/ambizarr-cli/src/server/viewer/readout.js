// The place under the pointer, and the value that is stored there.

import { filesAt } from "./alignment.js";
import { $, element } from "./dom.js";
import { Answers, urlOf } from "./server.js";
import { elementOf } from "./tiles.js";
import { shortest, tidy } from "./units.js";
import { view } from "./view.js";

const answers = new Answers();

export const forgetValues = () => answers.forget();

/** `value` is a number, or the server's text of one. */
function print(value, dtype) {
  const { scale, offset, units } = view.state.meaning ?? {};
  if (Number.isNaN(Number(value)) && !String(value).endsWith("inf")) return "missing";
  const isPacked = (scale ?? offset ?? null) !== null;
  const text = isPacked ? tidy(Number(value), 7) : dtype === "float32" && Number.isFinite(Number(value)) ? shortest(Number(value)) : String(value);
  return units ? `${text} ${units}` : text;
}

/** The place in a layer's own channel. */
const placeIn = ({ source }, place) => place.map((own, axis) => (axis === view.state.channel_axis ? (source.at ?? source.levels[0].lower[axis]) : own));

/** A tile may be coarse, and its numbers hold only 53 bits, so then the server is asked. */
function valueOf({ source, pass, tiles }, plane, at, arrived) {
  const [{ path, lower, upper }, dtype] = [(source.levels ?? view.state.levels)[0], source.dtype ?? view.state.dtype];
  if (at.some((own, axis) => own < lower[axis] || own >= upper[axis])) return null;
  const held = pass?.isBlend ? undefined : tiles.map((tile) => elementOf(tile, plane.map((axis) => at[axis]))).find((own) => own !== undefined);
  if (held !== undefined && !(dtype.endsWith("int64") && Math.abs(held) > Number.MAX_SAFE_INTEGER)) return print(held, dtype);
  if (tiles.some((tile) => tile.isOld)) return "…";
  const texts = answers.get(urlOf(view.state, "exact", path, at.map((own) => [own, own + 1])), arrived);
  return texts ? print(texts[0], dtype) : texts === null ? "unknown" : "…";
}

/** `pointer` has a `pane`, and the `pixel` in it. `arrived` is called when there is more to say. */
export function showReadout(first, pointer, arrived) {
  const pane = pointer?.pane ?? first;
  const place = [...pane.position];
  if (pointer) pane.plane.forEach((axis, side) => (place[axis] = Math.floor(pane.framing().toData(side, pointer.pixel[side]))));
  const isInside = pointer && place.every((at, axis) => view.axes[axis].clamp(at) === at);
  const shown = [...view.axes.keys()].filter((axis) => pane.fixedAxes().includes(axis) || (isInside && pane.plane.includes(axis)));
  const parts = shown.map((axis) => view.axes[axis].describe(place[axis]));
  const layers = isInside ? pane.layers : [];
  for (const layer of layers) {
    const value = valueOf(layer, pane.plane, placeIn(layer, place), arrived);
    if (value !== null) parts.push(`${layer.source.name || "value"} ${value}`);
  }
  const measures = shown.map((axis) => view.axes[axis].measure(place[axis])).filter(Boolean);
  const image = layers.find(({ isLabel }) => !isLabel);
  parts.push(measures.length && `at ${measures.join(", ")}`, image && filesAt(placeIn(image, place), arrived));
  $("readout").replaceChildren(...parts.filter(Boolean).flatMap((textContent) => ["    ", element("span", { textContent })]).slice(1));
}
