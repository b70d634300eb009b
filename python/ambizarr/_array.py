"""Arrays."""

from __future__ import annotations

import copy
import json
import operator
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike

from . import _indexing, _native, _values
from ._attributes import Attributes
from ._batch import Batch
from ._elements import Elements, Indexer, Snapshot
from ._location import Location, Mode, PathLike, StorageOptions
from ._native import Change
from ._resizing import Resizable

if TYPE_CHECKING:
    import dask.array


class Array(Elements, Resizable):
    """A handle to a Zarr array. `a[...]` takes positions, and `a.at[...]` coordinates.

    Its bounds are those it last saw: at opening, at `refresh`, or at its own last change. Any
    number of threads and processes may write and grow one array at once.
    """

    def __init__(self, location: Location, handle: _native.Array) -> None:
        self._location, self._snapshot = location, Snapshot(handle)

    @property
    def lower(self) -> tuple[int, ...]:
        """The coordinate of the first element."""
        return tuple(axis.start for axis in self._snapshot.axes)

    @property
    def upper(self) -> tuple[int, ...]:
        """One past the coordinate of the last element."""
        return tuple(axis.stop for axis in self._snapshot.axes)

    @property
    def origin(self) -> tuple[int, ...]:
        """The coordinate at which chunk 0 starts."""
        return tuple(self._snapshot.handle.origin())

    @property
    def form(self) -> str:
        """How the bounds are stored: "plain", "offset-keys", "regular-bounded" or "bounds"."""
        return self._snapshot.handle.form()

    @property
    def dimension_names(self) -> tuple[str | None, ...]:
        """The name of each axis that has one."""
        return tuple(self._snapshot.handle.dimension_names())

    @property
    def fill_value(self) -> Any:
        """What elements hold until they are written."""
        raw, kind = self._snapshot.handle.fill_value(), self.dtype.kind
        if kind in "TO":
            return raw.decode() if kind == "T" else raw
        return np.frombuffer(raw, self.dtype)[0]

    @property
    def attrs(self) -> Attributes:
        """The attributes. Changing them stores the change."""

        def edit(members: str, remove: list[str]) -> None:
            with self._lock:
                self._snapshot = Snapshot(self._snapshot.handle.edit_attributes(members, remove))

        return Attributes(lambda: json.loads(self._snapshot.handle.attributes()), edit)

    @property
    def at(self) -> Indexer:
        """Index by coordinate: -3 is minus three. Nothing wraps around or is clipped."""
        snapshot = self._snapshot
        return Indexer(
            lambda key: (snapshot, _indexing.parse(key, snapshot.axes, by_coordinate=True))
        )

    def refresh(self) -> None:
        """Re-read the metadata, to see what other handles have changed."""
        with self._lock:
            self._snapshot = Snapshot(_native.Array.open(self._location.store))

    def write(
        self, data: Any, at: Sequence[int] | int, grow: bool = False, form: str | None = None
    ) -> None:
        """Write `data`, which may lack leading axes, starting at the coordinate `at`."""
        block, corner = self._snapshot.block(data), self._snapshot.corner(at)
        if block.size == 0:
            return
        self._make_room(corner, block.shape, grow, form).write(_ranges(corner, block.shape), block)

    def prepend(self, data: Any, axis: int | str = 0, form: str | None = None) -> range:
        """Grow in front and write `data` there. Return its range, which no other writer gets."""
        return self._extend(data, axis, True, form)

    def append(self, data: Any, axis: int | str = 0) -> range:
        """Grow at the end and write `data` there. Return its range, which no other writer gets."""
        return self._extend(data, axis, False, None)

    def batch(self, memory: int | str = "1GiB") -> Batch:
        """Gather writes in a `with` block, and store each shard once at its end."""

        def commit(batch: _native.Batch) -> None:
            with self._lock:
                self._snapshot = Snapshot(self._snapshot.handle.commit(batch))

        return Batch(self._snapshot, memory, False, commit)

    def to_dask(self) -> dask.array.Array:
        """A lazy Dask array by position, with one block for each stored object."""
        import dask.array as da

        # A copy keeps its positions even if the handle grows before the graph runs.
        frozen = copy.copy(self)
        meta = np.empty((0,) * frozen.ndim, frozen.dtype)
        chunks = frozen._cuts(frozen._snapshot.axes)
        lazy: dask.array.Array = da.from_array(frozen, chunks, name=False, fancy=False, meta=meta)
        return lazy

    def _axis(self, axis: int | str) -> int:
        if isinstance(axis, str):
            return self._snapshot.handle.axis(axis)
        return int(np.lib.array_utils.normalize_axis_index(operator.index(axis), self.ndim))

    def _apply(self, change: Change) -> None:
        with self._lock:
            self._snapshot = Snapshot(self._snapshot.handle.apply(change))

    def _make_room(
        self, corner: list[int], shape: tuple[int, ...], grow: bool, form: str | None
    ) -> Snapshot:
        snapshot = self._snapshot
        if grow:
            with self._lock:
                grown = self._snapshot.handle.grow_to(corner, shape, form)
                self._snapshot = snapshot = Snapshot(grown)
        snapshot.handle.check_can_write(corner, shape)
        return snapshot

    def _extend(self, data: Any, name: int | str, in_front: bool, form: str | None) -> range:
        axis, before = self._axis(name), self._snapshot
        block = _values.cast(data, before.dtype)
        if block.ndim == len(before.axes) - 1:
            block = np.expand_dims(block, axis)
        shape = [*map(len, before.axes)]
        if block.ndim != len(shape) or any(
            block.shape[at] != shape[at] for at in range(len(shape)) if at != axis
        ):
            raise ValueError(
                f"data of shape {block.shape} must match {tuple(shape)} on every axis but {axis}"
            )
        count, picks = block.shape[axis], list(before.axes)
        with self._lock:
            grown, start = self._snapshot.handle.add_layers(axis, count, in_front, form)
            self._snapshot = after = Snapshot(grown)
        picks[axis] = range(start, start + count)
        after.write(picks, block)
        return picks[axis]

    def _cuts(self, ranges: Sequence[range]) -> tuple[tuple[int, ...], ...]:
        """How the stored objects cut these coordinates."""
        cuts = self._snapshot.handle.object_lengths
        return tuple(
            tuple(cuts(axis, own.start, own.stop)) or (0,) for axis, own in enumerate(ranges)
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (self._location, self._snapshot.handle.state())

    def __repr__(self) -> str:
        bounds = ", ".join(f"{axis.start}:{axis.stop}" for axis in self._snapshot.axes)
        shards = f" shards={self.shards}" if self.shards else ""
        return (
            f"<ambizarr.Array {self._location!r} {self._snapshot.type_name} shape={self.shape} "
            f"[{bounds}] chunks={self.chunks}{shards} {self.form}>"
        )


def _ranges(corner: Sequence[int], shape: Sequence[int]) -> list[range]:
    return [range(start, start + length) for start, length in zip(corner, shape, strict=True)]


def _restore(location: Location, state: str) -> Array:
    return Array(location, _native.Array.restore(location.store, state))


def create_array(
    path: PathLike,
    shape: Sequence[int] | int,
    dtype: DTypeLike,
    chunks: Sequence[int] | int | None = None,
    shards: Sequence[int] | int | None = None,
    lower: Sequence[int] | int | None = None,
    form: str | None = None,
    compressor: str | None = "zstd",
    fill_value: Any = None,
    dimension_names: Sequence[str | None] | None = None,
    overwrite: bool = False,
    sync: bool = True,
    storage_options: StorageOptions = None,
    *,
    checksum: bool = True,
    attrs: Mapping[str, Any] | None = None,
) -> Array:
    """Create an empty array, open for writing.

    Args:
        path: A directory, or an s3://, gs:// or az:// URL.
        shape: The number of elements on each axis. It may be 0.
        dtype: A NumPy type, or `str` for text of any length.
        chunks: The unit of reading. By default about 1 MiB.
        shards: Packs chunks into objects of this shape, a multiple of theirs.
        lower: The coordinate of the first element. By default 0.
        form: By default "plain", or "bounds" if `lower` is not 0.
        compressor: "none", "zstd[:LEVEL]", "gzip[:LEVEL]", "blosc[:CNAME[:LEVEL]]", or for
            floats the lossy "zfp:TOLERANCE".
        fill_value: What elements hold until they are written. By default 0.
        dimension_names: A name for each axis.
        overwrite: Replaces an array or group at `path`, but nothing else.
        sync: Whether writes to a disk return only once they would survive a power cut.
        storage_options: Settings of an object store, under `object_store`'s key names.
        checksum: Whether each chunk carries a CRC-32C.
        attrs: The attributes.
    """
    location = Location.of(path, "r+", sync, storage_options)
    layout = shape, dtype, chunks, shards, lower, form, compressor
    description = describe(*layout, fill_value, dimension_names, overwrite, checksum, attrs)
    return Array(location, _native.Array.create(location.store, description))


def describe(
    shape: Any,
    dtype: Any,
    chunks: Any,
    shards: Any,
    lower: Any = None,
    form: str | None = None,
    compressor: str | None = "zstd",
    fill_value: Any = None,
    dimension_names: Sequence[str | None] | None = None,
    overwrite: bool = False,
    checksum: bool = True,
    attrs: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """The arguments of `create_array`, as the library takes them."""
    dtype = _values.storable(dtype)
    fill = None if fill_value is None else _values.cast(fill_value, dtype).reshape(())
    return {
        "shape": _values.integers(shape, "shape", 0),
        "descr": _values.to_descr(dtype),
        "chunks": _values.optional_integers(chunks, "chunks", 1),
        "shards": _values.optional_integers(shards, "shards", 1),
        "lower": _values.optional_integers(lower, "lower"),
        "form": form,
        "compressor": compressor or "none",
        "checksum": checksum,
        "fill_value": None if fill is None else json.dumps(_values.spell(fill)),
        "dimension_names": None
        if dimension_names is None
        else [name or "" for name in dimension_names],
        "attributes": _values.to_json(dict(attrs or {})),
        "overwrite": overwrite,
    }


def open_array(
    path: PathLike, mode: Mode = "r", sync: bool = True, storage_options: StorageOptions = None
) -> Array:
    """Open a Zarr v3 array in any form, or a Zarr v2 array for reading. "r+" allows writing."""
    location = Location.of(path, mode, sync, storage_options)
    return Array(location, _native.Array.open(location.store))
