// What a picture would otherwise not say of itself.

import { statesAt } from "./strip.js";
import { channels, outerAxis, view } from "./view.js";

/** A slice that comes sooner than this is not worth a notice. */
const NOTICE_AFTER_MS = 150;
const NOTHING = "Nothing is stored here.";
const OF_STATES = {
  lost: "Part of this section is lost.",
  unfinished: "An ingest has not finished this section.",
  unmatched: "This section, or a tile of it, could not be matched.",
};

function onBlend(pane, factors) {
  const number = pane.fixedAxes().find((axis) => factors[axis] > 1);
  const [axis, first] = [view.axes[number], Math.floor(pane.position[number] / factors[number]) * factors[number]];
  const span = [first, first + factors[number] - 1].map((at) => axis.clamp(at)).join(" to ");
  return `This is a blend of ${axis.name} ${span}. ${pane.isLoading ? "Loading the section itself…" : "Zoom in to see the section itself."}`;
}

function onLoading(pane) {
  if (pane.error || pane.delay < NOTICE_AFTER_MS) return "";
  return pane.isOld ? "The data has changed. Loading…" : "Loading…";
}

/** Labels do not count, since they may lie over a section that is missing. */
function onAbsence(pane, isMissing) {
  const images = pane.layers.filter(({ isLabel, tiles }) => !isLabel && tiles.length);
  // A volume of an earlier release has no record of its elements, but may have one of its sections.
  const isEmpty = (tile) => tile.isEmpty || (isMissing && tile.values.every((value) => value === view.state.fill));
  const absent = images.filter(({ tiles }) => tiles.every(isEmpty)).map(({ source }) => source.name);
  if (!absent.length) return "";
  const othersAreHidden = channels().some(({ isOn }) => !isOn);
  return absent.length === images.length && (isMissing || !othersAreHidden) ? NOTHING : `Not stored here: ${absent.join(", ")}.`;
}

/** A picture that is all of one colour only because of its contrast would pass for uniform data. */
function onContrast(pane) {
  const images = pane.layers.filter(({ isLabel }) => !isLabel);
  const isBeyond = ({ source: { range, measured, summary }, tiles }) => {
    if (!range || !measured || measured[0] !== tiles[0]?.values) return false;
    return summary.least < summary.most && (summary.most < Math.min(...range) || summary.least > Math.max(...range));
  };
  return images.length && images.every(isBeyond) ? "Every value here lies beyond the contrast. Press Auto." : "";
}

export function remarksOn(pane) {
  const states = pane.fixedAxes().includes(outerAxis()) ? statesAt(pane.position[outerAxis()]) : [];
  const [blend, isMissing] = [pane.layers.find(({ pass }) => pass?.isBlend)?.pass.level.factors, states.includes("missing")];
  const remarks = states.map((state) => OF_STATES[state]);
  if (pane.layers.some(({ pass }) => !pass)) remarks.push("This slice has no overview. Zoom in to see it.");
  else if (blend) remarks.push(isMissing && NOTHING, onBlend(pane, blend));
  else remarks.push(pane.isLoading ? onLoading(pane) : onAbsence(pane, isMissing) || onContrast(pane));
  if (!pane.error && pane.layers.some(({ failed }) => failed.length)) remarks.push("A coarser level is lost or not yet computed, so a finer one is used.");
  return remarks.filter(Boolean);
}
