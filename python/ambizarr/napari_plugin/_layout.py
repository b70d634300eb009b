"""Where images go that share a layer, if their own positions would hide one behind another."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._images import Image
from ._canvas import without_channels

# For each of several boxes, its lower and its upper corner in y and x.
Boxes: TypeAlias = NDArray[np.float64]

_FIELD_PITCH, _WELL_PITCH = 1.02, 1.1


def shifts(images: Sequence[Image]) -> dict[str, NDArray[np.float64]]:
    """How far to move each image in y and x, by its path. Those with stage positions stay.

    Other fields go side by side in their well, and other wells into the plate's rows and columns.
    """
    wells = defaultdict(list)
    for image in images:
        wells[image.well].append(image)
    moved: dict[str, NDArray[np.float64]] = {}
    outlines = []
    for fields in wells.values():
        boxes = np.array([_box(field) for field in fields])
        columns = math.ceil(math.sqrt(len(fields)))
        by = _spread(boxes, [divmod(at, columns) for at in range(len(fields))], _FIELD_PITCH)
        moved.update(zip((field.path for field in fields), by, strict=True))
        outlines.append([(boxes[:, 0] + by).min(axis=0), (boxes[:, 1] + by).max(axis=0)])
    by = _spread(np.array(outlines), [well or (-1, -1) for well in wells], _WELL_PITCH)
    of_well = dict(zip(wells, by, strict=True))
    return {image.path: moved[image.path] + of_well[image.well] for image in images}


def focus_shifts(images: Sequence[Image]) -> dict[str, float]:
    """How far to move each field in z, so that a plate of single sections shows on one slice.

    Each field was focused by itself, and so its stage position would hide it from the others.
    """
    depths = {}
    for image in images:
        for axis, length in zip(image.axes, image.base.shape, strict=True):
            if axis.role == "z":
                if length > 1 or not image.well:
                    return {}
                depths[image.path] = axis.offset
    lowest = min(depths.values(), default=0)
    return {path: lowest - depth for path, depth in depths.items()}


def _box(image: Image) -> list[list[float]]:
    axes, shape = (without_channels(image, own)[-2:] for own in (image.axes, image.base.shape))
    upper = [axis.offset + n * (axis.scale or 1) for axis, n in zip(axes, shape, strict=True)]
    return [[axis.offset for axis in axes], upper]


def _spread(boxes: Boxes, cells: Sequence[tuple[int, int]], pitch: float) -> NDArray[np.float64]:
    """The shifts that put each box into its cell of a grid, or zeros if no two boxes coincide."""
    corners, sizes = boxes[:, 0], boxes[:, 1] - boxes[:, 0]
    near = (np.abs(corners[:at] - corners[at]) < sizes[at] / 4 for at in range(len(boxes)))
    if not any(own.all(axis=1).any() for own in near):
        return np.zeros_like(corners)
    return np.asarray(np.array(cells) * sizes.max(axis=0) * pitch - corners)
