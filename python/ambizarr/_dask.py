"""Dask arrays, out and in."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _values
from ._array import Array, _ranges
from ._cluster import in_rounds
from ._volume import Volume

if TYPE_CHECKING:
    import dask.array


class _Target:
    """Takes blocks by their position within the source."""

    def __init__(self, array: Array, corner: list[int], is_a_level: bool) -> None:
        self.array, self.corner, self.is_a_level = array, corner, is_a_level

    def __setitem__(self, key: tuple[slice, ...], block: Any) -> None:
        at = [start + part.start for start, part in zip(self.corner, key, strict=True)]
        if self.is_a_level:
            block = self.array._snapshot.block(block)
            self.array._snapshot.handle.write_part(at, block.shape, _values.packed(block))
        else:
            self.array.write(block, at)


def store(
    source: dask.array.Array,
    array: Array | Volume,
    at: Sequence[int] | int | None = None,
    grow: bool = False,
    *,
    form: str | None = None,
    compute: bool = True,
) -> Any:
    """Write a Dask array with its first element at the coordinate `at`, by default `array.lower`.

    The array grows once, now. Each stored object then goes to one task, however `source` is
    chunked. A volume always grows, and its pyramid follows in the same way. With
    `compute=False`, returns what `dask.compute` will run.
    """
    import dask.array as da
    from dask.delayed import delayed

    volume, array = (array, array.levels[0]) if isinstance(array, Volume) else (None, array)

    if not np.can_cast(source.dtype, array.dtype):
        raise ValueError(
            f"{source.dtype} data may change if stored as {array.dtype}; convert it first"
        )
    if source.ndim > array.ndim or any(np.isnan(length) for length in source.shape):
        raise ValueError(f"shape {source.shape} must be known, and have at most {array.ndim} axes")
    source = source[(None,) * (array.ndim - source.ndim)] if source.ndim < array.ndim else source
    corner, shape = (
        array._snapshot.corner(array.lower if at is None else at),
        tuple(map(int, source.shape)),
    )
    if volume is None:
        array._make_room(corner, shape, grow, form)
    else:
        handle, rounds = volume._handle.begin_shared_write((corner, shape), form)
        volume._take(handle)
        array = volume.levels[0]
    aligned = source.rechunk(array._cuts(_ranges(corner, shape)))
    target: Any = _Target(copy.copy(array), corner, volume is not None)
    if volume is None:
        return da.store(aligned, target, lock=False, compute=compute)
    blocks = aligned.to_delayed().flat
    slices = da.core.slices_from_chunks(aligned.chunks)
    stored = [
        delayed(target.__setitem__)(key, block) for key, block in zip(slices, blocks, strict=True)
    ]
    rest = in_rounds(rounds, volume._location, stored)
    return rest.compute() if compute else rest
