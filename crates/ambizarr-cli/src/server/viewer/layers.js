// The tiles that each shown channel and label needs for one slice.

import { passes } from "./passes.js";
import { tilesOf } from "./tiles.js";
import { channels, shownLabels, view } from "./view.js";

/** A coarser level that fails is passed over. One of its tiles, among the `failed`, is still asked for, until it mends. */
function layerOf(source, levels, { plane, position, frame }) {
  const through = position.map((at, axis) => (axis === view.state.channel_axis ? (source.at ?? levels[0].lower[axis]) : at));
  const failed = [];
  for (let usable = levels; ; ) {
    const ways = passes(usable, plane, frame.visible, frame.scale.map(Math.abs));
    const tiles = ways.map((pass) => tilesOf(view.state, pass, plane, through));
    const broken = ways.findIndex(({ level }, at) => level !== levels[0] && tiles[at].some((tile) => tile.error));
    if (broken < 0) {
      const shown = Math.max(0, tiles.findLastIndex((own) => own.every((tile) => tile.values)));
      return { source, isLabel: Boolean(source.levels), pass: ways[shown], tiles: tiles[shown] ?? [], wanted: tiles.slice(shown).flat(), failed };
    }
    failed.push(tiles[broken].find((tile) => tile.error));
    usable = usable.filter((level) => level !== ways[broken].level);
  }
}

/** Each layer has its `source`, the `pass` and the `tiles` that are drawn, and the tiles that are `wanted`. */
export const layersOf = (slice) => [
  ...channels().filter(({ isOn }) => isOn).map((channel) => layerOf(channel, view.state.levels, slice)),
  ...shownLabels().map((label) => layerOf(label, label.levels, slice)),
];
