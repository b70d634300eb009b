"""Real sections and traces, tiled to any size."""

import os
from functools import cache
from pathlib import Path

import numpy as np
import segyio
from numpy.typing import NDArray
from PIL import Image


def folder() -> Path:
    return Path(os.environ["AMBIZARR_TEST_DATA"])


@cache
def _sections() -> NDArray[np.uint8]:
    return np.stack(
        [np.asarray(Image.open(path)) for path in sorted(folder().glob("sections/*.png"))]
    )


def _mirrored(positions: NDArray[np.int64], length: int) -> NDArray[np.int64]:
    """Back and forth over `length`. The period is no power of two, so no two chunks are equal."""
    return np.minimum(positions % (2 * length), 2 * length - 1 - positions % (2 * length))


def section(z: int, side: int) -> NDArray[np.uint8]:
    """Each tile comes from another depth, so that a compressor finds no repeat within a chunk."""
    source, tiles = _sections(), range(-(-side // 250))
    depth = [
        [_mirrored(np.array(z + 67 * row + 29 * column), 250) for column in tiles] for row in tiles
    ]
    return np.ascontiguousarray(
        np.block([[source[at] for at in row] for row in depth])[:side, :side]
    )


def volume(depth: int, side: int) -> NDArray[np.uint8]:
    return np.stack([section(z, side) for z in range(depth)])


def cube(inlines: int, crosslines: int) -> NDArray[np.float32]:
    """Traces of 463 samples from the F3 block, each at a gain of its own."""
    with segyio.open(folder() / "segy/f3-ebcidctest.sgy", ignore_geometry=True) as file:
        traces = file.trace.raw[:]
    count = inlines * crosslines
    gains = np.random.default_rng(0).uniform(0.5, 2, (count, 1)).astype("float32")
    scaled = np.rint(traces[_mirrored(np.arange(count), len(traces))] * gains)
    return np.asarray(scaled.reshape(inlines, crosslines, -1), "float32")
