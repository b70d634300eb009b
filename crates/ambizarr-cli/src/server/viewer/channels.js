// The controls of contrast, channels and labels.

import { autoRange, suits, summarize } from "./contrast.js";
import { $, element, rebuild, setValue } from "./dom.js";
import { histogram, showHistogram } from "./histogram.js";
import { tidy } from "./units.js";
import { changed, channels, view } from "./view.js";

const isGrey = (channel) => channel.colour === "FFFFFF" && channels().length === 1;
export const paletteOf = (channel) => (isGrey(channel) && view.map === "diverging" ? view.map : channel.colour);
export const rangeOf = (channel) => channel.range ?? channel.meanwhile ?? [0, 1];

/**
 * Takes a channel's histogram from the tiles of its picture, and its range if it has none. That is
 * kept only if the picture `isFinal`: whole, and no blend.
 */
export function measure(channel, tiles, isFinal) {
  const loaded = tiles.filter((tile) => tile.values);
  const isMeasured = channel.measured?.length === loaded.length && loaded.every((tile, at) => tile.values === channel.measured[at]);
  if (isMeasured || !loaded.length || (channel.range && loaded.length < tiles.length)) return;
  Object.assign(channel, { measured: loaded.map((tile) => tile.values), summary: summarize(loaded) });
  if (channel.range && !channel.isInDoubt) return;
  const found = autoRange(loaded, channel.summary, { isSymmetric: paletteOf(channel) === "diverging", isBlended: channels().length > 1, fill: view.state.fill });
  const only = Number.isFinite(channel.summary.most) ? Number(tidy(channel.summary.most, 7)) || 1 : 1;
  channel.meanwhile = found ?? (view.state.dtype === "uint8" && !view.state.meaning?.scale ? [0, 255] : [Math.min(0, only), Math.max(0, only)]);
  if (!found || !isFinal) return;
  if (!channel.range || !suits(channel.range, found, channel.summary)) Object.assign(channel, { range: found, isAuto: true });
  channel.isInDoubt = false;
  changed(false);
}

/** The values have changed, so a range that was not the user's gives way if it no longer suits them. */
export function doubtContrast() {
  for (const channel of view.channels.values()) channel.isInDoubt = channel.isAuto;
}

function toggle(name, onchange) {
  return element("label", { title: name }, element("input", { type: "checkbox", onchange }), element("span", { textContent: name }));
}

function row(channel, index, all) {
  const suffix = all.length > 1 ? ` of ${channel.name}` : "";
  const setEnd = (side, value) => {
    const own = view.channels.get(channel.at);
    Object.assign(own, { range: rangeOf(own).with(side, value), isAuto: false, isInDoubt: false });
    changed();
  };
  const ends = ["Darkest", "Brightest"].map((word, side) => {
    const oninput = ({ target }) => Number.isFinite(target.valueAsNumber) && setEnd(side, target.valueAsNumber);
    return element("input", { type: "number", step: "any", ariaLabel: `${word} value${suffix}`, oninput, ...(index ? {} : { id: ["low", "high"][side] }) });
  });
  const onchange = ({ target }) => {
    view.channels.get(channel.at).isOn = target.checked;
    changed();
  };
  const name = channel.name ? [toggle(channel.name, onchange)] : [];
  return element("div", { className: channel.name ? "channel" : "channel lone" }, ...name, ...ends, histogram(suffix, setEnd));
}

export function showChannels() {
  const all = channels();
  rebuild($("channels"), all.map(({ at, name }) => [at, name]), () => all.map(row));
  for (const [index, channel] of all.entries()) {
    const line = $("channels").children[index];
    for (const box of line.querySelectorAll("[type=checkbox]")) box.checked = channel.isOn;
    line.querySelectorAll("[type=number]").forEach((box, side) => setValue(box, (channel.range ?? channel.meanwhile)?.[side] ?? ""));
    line.lastChild.hidden = !channel.isOn;
    if (channel.isOn) showHistogram(line.lastChild, channel.summary, rangeOf(channel), paletteOf(channel));
  }
  $("map").hidden = !isGrey(all[0]);
  setValue($("map"), view.map);
  $("units").textContent = view.state.meaning?.units ?? "";

  const names = (view.state.labels ?? []).map(({ name }) => name);
  const onchange = (name) => ({ target }) => {
    view.hiddenLabels[target.checked ? "delete" : "add"](name);
    changed();
  };
  $("overlays").hidden = !names.length;
  rebuild($("labels"), names, () => names.map((name) => toggle(name, onchange(name))));
  $("labels").querySelectorAll("input").forEach((box, at) => (box.checked = !view.hiddenLabels.has(names[at])));
}

export function listenToContrast() {
  const forget = (isForgotten) => {
    view.map = $("map").value;
    for (const channel of channels().filter(isForgotten)) Object.assign(channel, { range: null, measured: null });
    changed();
  };
  $("auto").onclick = () => forget(() => true);
  $("map").onchange = () => forget(({ isAuto }) => isAuto);
}
