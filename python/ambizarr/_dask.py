"""Storing arrays that are larger than memory, through Dask."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np

from . import _values
from ._array import Array, _ranges
from ._cluster import in_rounds
from ._volume import Volume


class _TensorStore:
    """Gives a tensorstore array NumPy's manners: its type, and indices that start at 0."""

    def __init__(self, source: Any) -> None:
        self.source = source.translate_to[0] if source.ndim else source
        self.shape, self.ndim, self.dtype = source.shape, source.ndim, source.dtype.numpy_dtype

    def __getitem__(self, key: Any) -> Any:
        return self.source[key].read().result()


def _check_order(labels: Sequence[str], array: Array) -> None:
    """Refuses a source that has one of the array's axes in another place."""
    names = list(array.dimension_names)
    for label, name in zip(reversed(labels), reversed(names), strict=False):
        if label and label != name and label in names:
            raise ValueError(
                f"the source has the axes {list(labels)}, but the array has {names}; "
                "transpose it first, as `source.T` does"
            )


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
    source: Any,
    array: Array | Volume,
    at: Sequence[int] | int | None = None,
    grow: bool = False,
    *,
    form: str | None = None,
    compute: bool = True,
) -> Any:
    """Write a Dask array with its first element at the coordinate `at`, by default `array.lower`.

    It also takes an array that is read by slices, as those of tensorstore, zarr and h5py are. One
    of tensorstore keeps its own coordinates unless `at` is given.

    The array grows once, now. Each stored object then goes to one task, however `source` is
    chunked. A volume always grows, and its pyramid follows in the same way. With
    `compute=False`, returns what `dask.compute` will run.
    """
    import dask.array as da
    from dask.base import is_dask_collection
    from dask.delayed import delayed

    volume, array = (array, array.levels[0]) if isinstance(array, Volume) else (None, array)

    if hasattr(source, "translate_to"):
        _check_order(source.domain.labels, array)
        if at is None:
            at = (*array.lower[: max(array.ndim - source.ndim, 0)], *source.origin)
        source = _TensorStore(source)
    if not np.can_cast(source.dtype, array.dtype):
        raise ValueError(
            f"{source.dtype} data may change if stored as {array.dtype}; convert it first"
        )
    if source.ndim > array.ndim or any(np.isnan(length) for length in source.shape):
        raise ValueError(f"shape {source.shape} must be known, and have at most {array.ndim} axes")
    added = array.ndim - source.ndim
    corner = array._snapshot.corner(array.lower if at is None else at)
    shape = (1,) * added + tuple(map(int, source.shape))
    if volume is None:
        array._make_room(corner, shape, grow, form)
    else:
        handle, rounds = volume._handle.begin_shared_write((corner, shape), form)
        volume._take(handle)
        array = volume.levels[0]
    cuts = array._cuts(_ranges(corner, shape))
    if not is_dask_collection(source):
        meta = np.empty((0,) * source.ndim, source.dtype)
        source = da.from_array(source, cuts[added:], name=False, fancy=False, meta=meta)
    aligned = (source[(None,) * added] if added else source).rechunk(cuts)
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
