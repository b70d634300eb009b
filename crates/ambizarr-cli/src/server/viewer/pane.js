// One picture of a slice. It shows nothing that is not of that slice, or says that it does.

import { drawOutlines } from "./alignment.js";
import { measure, paletteOf, rangeOf } from "./channels.js";
import { labelColour, pictureOf, ramp } from "./colours.js";
import { element } from "./dom.js";
import { layersOf } from "./layers.js";
import { orient } from "./orientation.js";
import { remarksOn } from "./remarks.js";
import { MARGINS, drawRulers } from "./rulers.js";
import { camera, freeAxes, view } from "./view.js";

/** Old values that are replaced sooner than this are not worth fading. */
const FADE_AFTER_MS = 400;

/** Stripes for what is missing, which no colour of the data can be taken for. */
function hatching(context) {
  const canvas = new OffscreenCanvas(12, 12);
  const own = Object.assign(canvas.getContext("2d"), { strokeStyle: "#2f3542", lineWidth: 1.5 });
  own.stroke(new Path2D("M-6 6l12 -12M0 12l12 -12M6 18l12 -12"));
  return context.createPattern(canvas, "repeat");
}

export class Pane {
  constructor() {
    this.canvas = element("canvas", { ariaLabel: "The slice" });
    [this.caption, this.notice] = ["caption", "notice"].map((className) => element("p", { className }));
    this.root = element("div", { className: "pane" }, this.canvas, this.caption, this.notice);
    /** The axes of the rows and of the columns. */
    this.plane = [];
    /** The point that the picture goes through. */
    this.position = [];
    this.layers = [];
  }

  show(pair) {
    this.orientation = orient(pair, view);
    this.plane = this.orientation.plane;
  }

  /** How coordinates and screen pixels correspond. Each pair is for the rows and the columns. */
  framing() {
    const size = [this.canvas.clientHeight, this.canvas.clientWidth];
    const room = size.map((pixels, side) => Math.max(1, pixels - MARGINS[side]));
    const [{ centre, span }, { signs, sizes, north }] = [camera(), this.orientation];
    const filling = this.plane.map((axis, side) => room[side] / span[axis]);
    const least = sizes && Math.min(...filling.map((own, side) => own / sizes[side]));
    const scale = filling.map((own, side) => signs[side] * (sizes ? least * sizes[side] : own));
    const middle = [room[0] / 2, MARGINS[1] + room[1] / 2];
    const toScreen = (side, at) => middle[side] + (at - centre[this.plane[side]]) * scale[side];
    const toData = (side, pixel) => centre[this.plane[side]] + (pixel - middle[side]) / scale[side];
    const visible = room.map((pixels, side) => [-1, 1].map((way) => toData(side, middle[side] + (signs[side] * way * pixels) / 2)));
    return { size, room, scale, visible, north, toScreen, toData };
  }

  /** Works out what it needs, and gives the tiles to fetch. It shows the first of `positions`, and keeps the others ready. */
  plan(positions) {
    const frame = this.framing();
    const each = positions.map((position) => layersOf({ plane: this.plane, position, frame }));
    [this.position, this.layers] = [positions[0], each[0]];
    const wanted = each.flat().flatMap((own) => own.wanted);
    this.error = this.layers.flatMap((own) => own.wanted).find((tile) => tile.error)?.error;
    this.isOld = wanted.some((tile) => tile.isOld);
    this.isLoading = this.isOld || wanted.some((tile) => !tile.values || tile.isUnchecked);
    this.since = this.isLoading ? (this.since ?? performance.now()) : null;
    return [...wanted, ...each.flat().flatMap((own) => own.failed)];
  }

  /** For how long it has been loading. */
  get delay() {
    return this.isLoading ? performance.now() - this.since : 0;
  }

  /** Has the channels take their histograms, and their first contrast, from this picture. */
  measure() {
    for (const { source, tiles, pass } of this.layers.filter(({ isLabel }) => !isLabel)) {
      measure(source, tiles, !pass?.isBlend && tiles.every((tile) => tile.values && !tile.isOld));
    }
  }

  clear() {
    this.canvas.width = this.canvas.width;
    [this.layers, this.isLoading] = [[], false];
    this.caption.textContent = this.notice.textContent = "";
  }

  drawLayers(context, frame, pixel) {
    const loaded = new Path2D();
    for (const { source, tiles, isLabel } of this.layers) {
      const look = isLabel ? null : [paletteOf(source), rangeOf(source)];
      const colourOf = look ? ramp(...look) : labelColour;
      context.globalCompositeOperation = look ? "lighter" : "source-over";
      context.imageSmoothingEnabled = Boolean(look) && Math.min(...frame.scale.map(Math.abs)) < 1;
      for (const tile of tiles.filter(({ values }) => values)) {
        const ends = ([start, , step], side, count) => [start, start + count * step].map((at) => pixel(side, at * tile.factors[side]));
        const [[y, nextY], [x, nextX]] = [ends(tile.rows, 0, tile.height), ends(tile.columns, 1, tile.width)];
        context.setTransform(Math.sign(nextX - x), 0, 0, Math.sign(nextY - y), x, y);
        context.drawImage(pictureOf(tile, String(look), colourOf), 0, 0, Math.abs(nextX - x), Math.abs(nextY - y));
        if (look) loaded.rect(x, y, nextX - x, nextY - y);
      }
    }
    context.resetTransform();
    [context.globalCompositeOperation, context.fillStyle] = ["destination-over", (this.hatching ??= hatching(context))];
    context.fill(loaded);
  }

  /** `arrived` is called when there is more to draw. */
  draw(arrived) {
    const frame = this.framing();
    [this.canvas.height, this.canvas.width] = frame.size.map((pixels) => pixels * devicePixelRatio);
    const context = this.canvas.getContext("2d");
    const pixel = (side, at) => Math.round(frame.toScreen(side, at) * devicePixelRatio);
    const bounds = this.plane.map((axis) => [view.axes[axis].lower, view.axes[axis].upper]);
    const [[top, bottom], [left, right]] = bounds.map((ends, side) => ends.map((at) => pixel(side, at)).sort((a, b) => a - b));
    context.save();
    context.clip(new Path2D(`M${left} ${top}H${right}V${bottom}H${left}Z`));
    this.drawLayers(context, frame, pixel);
    if (this.isOld && this.delay > FADE_AFTER_MS) {
      [context.globalCompositeOperation, context.fillStyle] = ["source-over", "#0d0f12a0"];
      context.fillRect(left, top, right - left, bottom - top);
    }
    context.restore();
    context.strokeStyle = "#5fc9b466";
    context.strokeRect(left - 0.5, top - 0.5, right - left + 1, bottom - top + 1);
    context.scale(devicePixelRatio, devicePixelRatio);
    drawOutlines(context, this, frame, arrived);
    const point = view.isThree && this.plane.map((axis) => view.position[axis]);
    drawRulers(context, this.plane.map((axis) => view.axes[axis]), frame, point);
    this.caption.textContent = this.fixedAxes().map((axis) => view.axes[axis].describe(this.position[axis])).join(", ");
    this.notice.textContent = remarksOn(this).join(" ");
  }

  fixedAxes() {
    return freeAxes().filter((axis) => !this.plane.includes(axis));
  }
}
