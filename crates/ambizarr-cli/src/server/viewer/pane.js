// One picture of a slice. It shows nothing that is not of that slice, or says that it does.

import { rangeOf, paletteOf } from "./channels.js";
import { labelColour, pictureOf, ramp } from "./colours.js";
import { element } from "./controls.js";
import { MARGINS, drawRulers } from "./rulers.js";
import { passes, tilesOf } from "./tiles.js";
import { camera, channels, shownLabels, sliceable, view } from "./view.js";

/** A slice that comes sooner than this is not worth a notice. */
const NOTICE_AFTER_MS = 150;

export class Pane {
  constructor() {
    this.canvas = element("canvas", { ariaLabel: "The slice" });
    [this.caption, this.notice] = ["caption", "notice"].map((className) => element("p", { className }));
    this.root = element("div", { className: "pane" }, this.canvas, this.caption, this.notice);
    this.plane = [];
    /** Each shown channel or label, with the `tiles` that are drawn and those that are `wanted`. */
    this.layers = [];
  }

  /** How coordinates and screen pixels correspond. Each pair is for the rows and the columns. */
  framing() {
    const size = [this.canvas.clientHeight, this.canvas.clientWidth];
    const room = size.map((pixels, side) => Math.max(1, pixels - MARGINS[side]));
    const { centre, span } = camera();
    const axes = this.plane.map((axis) => view.axes[axis]);
    let scale = this.plane.map((axis, side) => room[side] / span[axis]);
    // Where the axes have unrelated units, each fills the screen.
    if (view.state.kind !== "seismic" && !axes.some((axis) => axis.dates)) {
      const least = Math.min(...scale.map((own, side) => own / axes[side].size));
      scale = axes.map((axis) => least * axis.size);
    }
    if (axes[0].isFlipped) scale[0] *= -1;
    const middle = [room[0] / 2, MARGINS[1] + room[1] / 2];
    const toScreen = (side, at) => middle[side] + (at - centre[this.plane[side]]) * scale[side];
    const toData = (side, pixel) => centre[this.plane[side]] + (pixel - middle[side]) / scale[side];
    const visible = room.map((pixels, side) => [-1, 1].map((way) => toData(side, middle[side] + (Math.sign(scale[side]) * way * pixels) / 2)));
    return { size, room, scale, visible, toScreen, toData };
  }

  /** Works out what it needs, and gives the tiles to fetch. */
  plan() {
    const { visible, scale } = this.framing();
    const layer = (source, levels, channel) => {
      const position = view.position.map((at, axis) => (axis === view.state.channel_axis ? (channel ?? levels[0].lower[axis]) : at));
      const ways = passes(levels, this.plane, visible, scale.map(Math.abs));
      const tiles = ways.map((pass) => tilesOf(view.state, pass, this.plane, position));
      const isWhole = (own) => own.every((tile) => tile.values);
      const shown = Math.max(0, tiles.findLastIndex(isWhole));
      return { source, pass: ways[shown], tiles: tiles[shown] ?? [], wanted: tiles.slice(shown).flat() };
    };
    this.layers = [
      ...channels().filter(({ isOn }) => isOn).map((channel) => layer(channel, view.state.levels, channel.at)),
      ...shownLabels().map((label) => layer(label, label.levels)),
    ];
    const wanted = this.layers.flatMap((own) => own.wanted);
    this.error = wanted.find((tile) => tile.error)?.error;
    this.isLoading = wanted.some((tile) => !tile.values);
    this.since = this.isLoading ? (this.since ?? performance.now()) : null;
    return wanted;
  }

  clear() {
    this.canvas.width = this.canvas.width;
    this.layers = [];
    this.caption.textContent = this.notice.textContent = "";
  }

  draw() {
    const frame = this.framing();
    [this.canvas.height, this.canvas.width] = frame.size.map((pixels) => pixels * devicePixelRatio);
    const context = this.canvas.getContext("2d");
    const pixel = (side, at) => Math.round(frame.toScreen(side, at) * devicePixelRatio);
    const bounds = this.plane.map((axis) => [view.axes[axis].lower, view.axes[axis].upper]);
    const [[top, bottom], [left, right]] = bounds.map((ends, side) => ends.map((at) => pixel(side, at)));
    context.save();
    context.clip(new Path2D(`M${left} ${top}H${right}V${bottom}H${left}Z`));
    for (const { source, tiles } of this.layers) {
      const look = source.levels ? null : [paletteOf(source), rangeOf(source, tiles), view.state.missing];
      const colourOf = look ? ramp(...look) : labelColour;
      context.globalCompositeOperation = look ? "lighter" : "source-over";
      context.imageSmoothingEnabled = Boolean(look) && Math.min(...frame.scale.map(Math.abs)) < 1;
      for (const tile of tiles.filter(({ values }) => values)) {
        const ends = ([start, , step], side, count) => [start, start + count * step].map((at) => pixel(side, at * tile.factors[side]));
        const [[y, nextY], [x, nextX]] = [ends(tile.rows, 0, tile.height), ends(tile.columns, 1, tile.width)];
        context.setTransform(1, 0, 0, Math.sign(nextY - y), x, y);
        context.drawImage(pictureOf(tile, String(look), colourOf), 0, 0, nextX - x, Math.abs(nextY - y));
      }
    }
    context.restore();
    context.strokeStyle = "#5fc9b466";
    context.strokeRect(left - 0.5, top - 0.5, right - left + 1, bottom - top + 1);
    context.scale(devicePixelRatio, devicePixelRatio);
    const point = view.isThree && this.plane.map((axis) => view.position[axis]);
    drawRulers(context, this.plane.map((axis) => view.axes[axis]), frame, point);
    this.caption.textContent = this.fixedAxes().map((axis) => view.axes[axis].describe(view.position[axis])).join(", ");
    this.notice.textContent = this.remark();
  }

  fixedAxes() {
    return [...view.axes.keys()].filter((axis) => !this.plane.includes(axis) && axis !== view.state.channel_axis);
  }

  /** What the picture would otherwise not say of itself. */
  remark() {
    if (this.layers.some(({ pass }) => !pass)) return "This slice has no overview. Zoom in to see it.";
    const blend = this.layers.find(({ pass }) => pass.isBlend)?.pass.level.factors;
    if (blend) {
      const number = this.fixedAxes().find((axis) => blend[axis] > 1);
      const [axis, first] = [view.axes[number], Math.floor(view.position[number] / blend[number]) * blend[number]];
      const span = [first, first + blend[number] - 1].map((at) => axis.clamp(at)).join(" to ");
      const next = this.isLoading ? "Loading the section itself…" : "Zoom in to see the section itself.";
      return `This is a blend of ${axis.name} ${span}. ${next}`;
    }
    if (this.isLoading) return !this.error && performance.now() - this.since > NOTICE_AFTER_MS ? "Loading…" : "";
    const isFill = (value) => Number.isNaN(value) || value === view.state.fill;
    const tiles = this.layers.flatMap((own) => own.tiles);
    const isBlank = sliceable().length > 2 && tiles.length && tiles.every(({ values }) => values.every(isFill));
    return isBlank ? "Nothing is stored here." : "";
  }
}
