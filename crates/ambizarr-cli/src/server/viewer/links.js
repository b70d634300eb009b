// Links to the same place: in this page, in Neuroglancer, and for any reader of Zarr.

import { address } from "./address.js";
import { $ } from "./dom.js";
import { encodePath } from "./server.js";
import { METRES, SECONDS } from "./units.js";
import { channels, shownLabels, view } from "./view.js";

const NEUROGLANCER = "https://neuroglancer-demo.appspot.com/";

const zarrUrl = (path = "") => new URL(`${view.state.snapshot}/v3.zarr/${encodePath(path)}${path && "/"}`, location.href).href;

function layers() {
  const { name, scene, kind, channel_axis: axis } = view.state;
  const image = (channel) => {
    const own = { type: "image", name: channel.name || scene || name, source: `zarr3://${zarrUrl(scene)}` };
    const range = channel.range ?? channel.meanwhile;
    // Neuroglancer shows the numbers as they are stored.
    const { scale, offset } = view.state.meaning ?? {};
    if (range) own.shaderControls = { normalized: { range: range.map((value) => (value - (offset ?? 0)) / (scale ?? 1)) } };
    if (kind !== "volume" || axis === null) return own;
    const colour = channel.colour.match(/../g).map((pair) => (parseInt(pair, 16) / 255).toFixed(3));
    const shader = `#uicontrol invlerp normalized\nvoid main() { emitRGB(vec3(${colour}) * normalized()); }`;
    return { ...own, shader, blend: "additive", opacity: 1, localPosition: [placeOf(axis, channel.at)] };
  };
  const label = (own) => ({ type: "segmentation", name: own.name, source: `zarr3://${zarrUrl(own.path)}` });
  const shown = channels().filter(({ isOn }) => isOn);
  return [...(kind === "volume" ? shown : shown.slice(0, 1)).map(image), ...shownLabels().map(label)];
}

/**
 * Neuroglancer counts a volume's elements from its physical zero, and an array's from its first. Its
 * releases differ on whether a whole number is an element's corner or its centre, so this suits both.
 */
function placeOf(number, at) {
  const { lower, zero, scale } = view.axes[number];
  return (view.state.kind === "volume" ? at + zero / scale : at - lower) + 0.25;
}

function neuroglancerUrl(pane) {
  const numbers = [...view.axes.keys()].filter((axis) => view.state.kind !== "volume" || axis !== view.state.channel_axis);
  const nameOf = (axis) => view.state.dimensions[axis] ?? `d${axis}`;
  const scaleOf = ({ scale: size, physical }) => (METRES[physical] ? [size * METRES[physical], "m"] : SECONDS[physical] ? [size * SECONDS[physical], "s"] : [size, ""]);
  const shown = [pane.plane[1], pane.plane[0], view.across].filter((axis) => axis >= 0);
  const finest = Math.min(...shown.map((axis) => view.axes[axis].size));
  const state = {
    dimensions: Object.fromEntries(numbers.map((axis) => [nameOf(axis), scaleOf(view.axes[axis])])),
    position: numbers.map((axis) => placeOf(axis, view.position[axis])),
    displayDimensions: shown.map(nameOf),
    crossSectionScale: view.axes[shown[0]].size / finest / Math.abs(pane.framing().scale[1]),
    layout: view.isThree ? "4panel" : "xy",
    layers: layers(),
  };
  return `${NEUROGLANCER}#!${encodeURIComponent(JSON.stringify(state))}`;
}

async function copy(button, text) {
  Object.assign($("link"), { hidden: false, value: text }).select();
  // The clipboard is closed to a page that another machine serves, but the older way still works.
  const isCopied = await (navigator.clipboard?.writeText(text) ?? Promise.reject()).then(() => true, () => document.execCommand("copy"));
  button.original ??= button.textContent;
  button.textContent = isCopied ? "Copied" : "Copy it from below";
  setTimeout(() => (button.textContent = button.original), 2000);
}

/** `main` gives the first pane. */
export function listenToLinks(main) {
  const links = { share: address, zarr: () => zarrUrl(), neuroglancer: () => neuroglancerUrl(main()) };
  for (const [id, link] of Object.entries(links)) $(id).onclick = () => copy($(id), link());
}
