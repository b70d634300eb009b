// The controls of contrast, channels and labels.

import { autoRange, palette } from "./colours.js";
import { $, element, rebuild, setValue } from "./controls.js";
import { changed, channels, view } from "./view.js";

const isGrey = (channel) => channel.colour === "FFFFFF" && channels().length === 1;
export const paletteOf = (channel) => (isGrey(channel) && view.map === "diverging" ? view.map : channel.colour);

/** A channel's range. Without one yet, it takes one from these tiles once all of them are there. */
export function rangeOf(channel, tiles) {
  if (channel.range) return channel.range;
  const loaded = tiles.filter((tile) => tile.values);
  const found = autoRange(loaded, paletteOf(channel) === "diverging", [view.state.fill, view.state.missing]);
  if (found && loaded.length === tiles.length) {
    channel.range = found;
    changed(false);
  }
  const only = loaded.map(({ values }) => values.find((value) => value && value !== view.state.fill)).find(Number.isFinite) ?? 1;
  channel.meanwhile = found ?? (view.state.dtype === "uint8" ? [0, 255] : [Math.min(0, only), Math.max(0, only)]);
  return channel.meanwhile;
}

function toggle(name, onchange) {
  return element("label", { title: name }, element("input", { type: "checkbox", onchange }), element("span", { textContent: name }));
}

function row(channel, index, all) {
  const ends = ["Darkest", "Brightest"].map((word, side) => {
    const oninput = ({ target }) => {
      if (!Number.isFinite(target.valueAsNumber)) return;
      const own = view.channels.get(channel.at);
      own.range = (own.range ?? own.meanwhile ?? [0, 1]).with(side, target.valueAsNumber);
      changed();
    };
    const ariaLabel = `${word} value${all.length > 1 ? ` of ${channel.name}` : ""}`;
    return element("input", { type: "number", step: "any", ariaLabel, oninput, ...(index ? {} : { id: ["low", "high"][side] }) });
  });
  const onchange = ({ target }) => {
    view.channels.get(channel.at).isOn = target.checked;
    changed();
  };
  const name = channel.name ? [toggle(channel.name, onchange)] : [];
  return element("div", { className: channel.name ? "channel" : "channel lone" }, ...name, ...ends, element("canvas", { width: 256, height: 1 }));
}

export function showChannels() {
  const all = channels();
  rebuild($("channels"), all.map(({ at, name }) => [at, name]), () => all.map(row));
  for (const [index, channel] of all.entries()) {
    const line = $("channels").children[index];
    for (const box of line.querySelectorAll("[type=checkbox]")) box.checked = channel.isOn;
    line.querySelectorAll("[type=number]").forEach((box, side) => setValue(box, (channel.range ?? channel.meanwhile)?.[side] ?? ""));
    const colours = new ImageData(new Uint8ClampedArray(palette(paletteOf(channel)).buffer), 256);
    line.querySelector("canvas").getContext("2d").putImageData(colours, 0, 0);
  }
  Object.assign($("map"), { hidden: !isGrey(all[0]), value: view.map });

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
  $("auto").onclick = $("map").onchange = () => {
    view.map = $("map").value;
    for (const channel of channels()) channel.range = null;
    changed();
  };
}
