"""One level of a layer, as a lazy array on which images lie.

napari knows only level 0's position, and stretches each coarser level over the same box. Ours are
anchored at coordinate 0 instead, and so reach beyond that box. A canvas therefore has at each index
the stored element that lies where napari will draw it.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from .._images import Image, Level

# napari's 3D view reads the coarsest level whole, so that one is not stretched to more sections.
_MAX_SECTIONS_IN_3D = 512
# napari reads whole sections of the coarsest level, and a plate spans far more than its images.
_MAX_COARSEST_SIDE = 2048


@dataclass(frozen=True)
class Piece:
    """One channel of an image, whose first element is at `corner` of the layer's level 0."""

    image: Image
    channel: int
    corner: tuple[int, ...]

    @property
    def shape(self) -> tuple[int, ...]:
        return without_channels(self.image, self.image.base.shape)

    def factors(self, level: int) -> tuple[float, ...]:
        return without_channels(self.image, self._level(level).factors)

    def paste(self, level: int, places: Sequence[NDArray[Any]], block: NDArray[Any]) -> None:
        """Fill in those of a block's elements, at `places` of level 0, that this piece covers."""
        own = [place - start for place, start in zip(places, self.corner, strict=True)]
        covered = [
            np.flatnonzero((at >= 0) & (at < n)) for at, n in zip(own, self.shape, strict=True)
        ]
        if not all(map(len, covered)):
            return
        source = self._level(level)
        geometry = source.insets, source.factors, source.array.shape
        insets, factors, lengths = (without_channels(self.image, each) for each in geometry)
        picks = [
            np.clip((at[inside] + inset) // factor, 0, length - 1).astype(np.int64)
            for at, inside, inset, factor, length in zip(
                own, covered, insets, factors, lengths, strict=True
            )
        ]
        key: list[slice | int] = [slice(pick.min(), pick.max() + 1) for pick in picks]
        if self.image.channel_axis is not None:
            key.insert(self.image.channel_axis, self.channel)
        read = source.array[tuple(key)]
        for axis, pick in enumerate(picks):
            if np.any(np.diff(pick) != 1):
                read = read.take(pick - pick.min(), axis)
        block[tuple(slice(inside[0], inside[-1] + 1) for inside in covered)] = read

    def _level(self, level: int) -> Level:
        """Among images with more levels, a small one gives its coarsest again."""
        return self.image.levels[min(level, len(self.image.levels) - 1)]


class Canvas:
    """A read-only array that takes integers and slices, and reads only what they pick."""

    # What `refresh` needs to find this layer again. Only level 0 has it.
    origin: Any = None

    def __init__(self, pieces: Sequence[Piece], level: int, shape: Sequence[int]) -> None:
        self._pieces, self._level, self._extent = pieces, level, _extent(pieces)
        self.shape, self.ndim, self.size = tuple(shape), len(shape), math.prod(shape)
        stored = pieces[0].image.base.dtype
        self.dtype = np.dtype("uint8") if stored.kind == "b" else stored.newbyteorder("=")

    def __getitem__(self, key: Any) -> Any:
        entries = list(key) if isinstance(key, tuple) else [key]
        if not all(own is ... or isinstance(own, slice | int | np.integer) for own in entries):
            raise IndexError("this layer's data takes integers and slices; use np.asarray for more")
        rest = entries.index(...) if ... in entries else len(entries)
        entries[rest : rest + 1] = [slice(None)] * (self.ndim - len(entries) + (... in entries))
        if len(entries) != self.ndim:
            raise IndexError(f"too many indices for {self.ndim} axes")
        picks = [range(length)[own] for length, own in zip(self.shape, entries, strict=True)]
        places = [
            (np.array(pick, ndmin=1) + 0.5) * (extent / length)
            for pick, extent, length in zip(picks, self._extent, self.shape, strict=True)
        ]
        block = np.zeros([*map(len, places)], self.dtype)
        for piece in self._pieces:
            piece.paste(self._level, places, block)
        return block[tuple(slice(None) if isinstance(pick, range) else 0 for pick in picks)]

    def __setitem__(self, key: Any, value: Any) -> None:
        raise ValueError(
            "this layer is read-only; to paint, make a layer of np.asarray(layer.data)"
        )

    def __len__(self) -> int:
        return self.shape[0]

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self[...], dtype=dtype)

    def __repr__(self) -> str:
        return f"<ambizarr layer data {self.dtype} shape={self.shape}>"


def pyramid(pieces: Sequence[Piece]) -> list[Canvas]:
    """The levels of a layer, each smaller than the one before, as napari demands.

    napari rounds a slider's index to a coarser level's, and can so land beside the section that it
    names. The levels therefore keep level 0's length on all but the last two axes.
    """
    extent = _extent(pieces)
    deepest = max(pieces, key=lambda piece: len(piece.image.levels))
    last, canvases = len(deepest.image.levels) - 1, [Canvas(pieces, 0, extent)]
    for level in range(1, last + 1):
        factors = deepest.factors(level)
        # Another tool's factors may be fractions, and are rounded where they are stored.
        shape = [math.ceil(n / f - 1e-3) or 1 for n, f in zip(extent, factors, strict=True)]
        for axis, length in enumerate(extent[:-2]):
            if level < last or length <= _MAX_SECTIONS_IN_3D:
                shape[axis] = length
        if math.prod(shape) < canvases[-1].size:
            canvases.append(Canvas(pieces, level, shape))
    while len(pieces) > 1 and max(canvases[-1].shape[-2:]) > _MAX_COARSEST_SIDE:
        *others, height, width = canvases[-1].shape
        canvases.append(Canvas(pieces, last, [*others, (height + 1) // 2, (width + 1) // 2]))
    return canvases


def without_channels(image: Image, values: Sequence[Any]) -> tuple[Any, ...]:
    """Of one value for each of an image's axes, those for the axes that its layers have."""
    return tuple(own for axis, own in enumerate(values) if axis != image.channel_axis)


def _extent(pieces: Sequence[Piece]) -> list[int]:
    ends = np.max([np.add(piece.corner, piece.shape) for piece in pieces], axis=0)
    return [*map(int, ends)]
