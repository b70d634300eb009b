// From values to pixels.

const DIVERGING = [[22, 58, 128], [104, 160, 210], [247, 247, 244], [222, 124, 94], [140, 18, 34]];

/** 256 opaque colours, as the words of an ImageData: the diverging map, or from black to `RRGGBB`. */
export function palette(name) {
  const stops = name === "diverging" ? DIVERGING : [[0, 0, 0], name.match(/../g).map((pair) => parseInt(pair, 16))];
  const bytes = new Uint8ClampedArray(1024).fill(255);
  for (let step = 0; step < 256; step++) {
    const along = (step / 255) * (stops.length - 1);
    const first = Math.min(Math.floor(along), stops.length - 2);
    for (let channel = 0; channel < 3; channel++) {
      const [from, to] = [stops[first][channel], stops[first + 1][channel]];
      bytes[4 * step + channel] = from + (to - from) * (along - first);
    }
  }
  return new Uint32Array(bytes.buffer);
}

/** Colours values within a range. What is missing stays transparent. */
export function ramp(name, [low, high]) {
  const [colours, gain] = [palette(name), 255 / (high - low || 1)];
  return (value) => (Number.isNaN(value) ? 0 : colours[Math.round(Math.max(0, Math.min(255, (value - low) * gain)))]);
}

/** Gives each label a light, half transparent colour of its own, and 0 none. */
export function labelColour(value) {
  const hash = Math.imul((value % 2 ** 32) ^ Math.floor(value / 2 ** 32), 0x9e3779b1) >>> 8;
  return value ? 0x80303030 | hash : 0;
}

/** A canvas of a tile's values, which is kept for as long as `look` stays the same. */
export function pictureOf(tile, look, colourOf) {
  if (tile.picture && tile.look === look) return tile.picture;
  const { values, width, height, strides } = tile;
  const image = new ImageData(width, height);
  const pixels = new Uint32Array(image.data.buffer);
  for (let row = 0; row < height; row++) {
    for (let column = 0; column < width; column++) {
      pixels[row * width + column] = colourOf(values[row * strides[0] + column * strides[1]]);
    }
  }
  Object.assign(tile, { look, picture: new OffscreenCanvas(width, height) });
  tile.picture.getContext("2d").putImageData(image, 0, 0);
  return tile.picture;
}
