"""OME-Zarr volumes."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from . import _native, _values
from ._array import Array
from ._attributes import Attributes
from ._batch import Batch
from ._calibration import Calibrated
from ._labels import Labels
from ._location import Location, Mode, PathLike, StorageOptions
from ._status import Status, status_of
from ._stream import Stream


class Volume(Calibrated):
    """An OME-Zarr 0.5 image that grows to hold what is written, and keeps its pyramid current.

    Attributes:
        levels: The arrays, finest first, of which only the first can be written.
        factors: For each level, how many elements of level 0 one of its elements spans.
    """

    levels: tuple[Array, ...]
    factors: tuple[tuple[int, ...], ...]

    def __init__(self, location: Location, handle: _native.Volume | None = None) -> None:
        self._location = location
        self._take(handle or _native.Volume.open(location.store))

    def _take(self, handle: _native.Volume) -> None:
        self._handle, levels = handle, handle.levels()
        vars(self).update(
            levels=tuple(Array(self._location.child(path), array) for path, _, array in levels),
            factors=tuple(tuple(factors) for _, factors, _ in levels),
        )

    def refresh(self) -> None:
        """Re-read the metadata, to see what other handles have changed."""
        self._take(_native.Volume.open(self._location.store))

    @property
    def labels(self) -> Labels[Volume]:
        """The label images, by name."""
        return Labels(self)

    @property
    def attrs(self) -> Attributes:
        """The attributes, "ome" among them. Changing them stores the change."""

        def edit(members: str, remove: list[str]) -> None:
            with self._lock:
                self._take(self._handle.edit_attributes(members, remove))

        return Attributes(lambda: json.loads(self._handle.attributes()), edit)

    def write(self, data: Any, at: Sequence[float], matrix: Any = None) -> None:
        """Write a section or a block with its first element at the coordinate `at`.

        In y and x, `at` may have fractions. With `matrix=[[yy, yx], [xy, xx]]`, the pixel in row r
        and column q lands at `(y + yy*r + yx*q, x + xy*r + xx*q)`. Values are then interpolated,
        or for labels taken from the nearest pixel, and only what the page covers is written.
        """
        base = self.levels[0]._snapshot
        block, at = base.block(data), list(at) if np.iterable(at) else [at]
        packed, shape = _values.packed(block), block.shape
        with self._lock:
            if matrix is None and not any(isinstance(own, float | np.floating) for own in at[-2:]):
                self._take(self._handle.write(base.corner(at), shape, packed))
                return
            if matrix is not None and np.shape(matrix) != (2, 2):
                raise ValueError("matrix must be [[yy, yx], [xy, xx]]")
            whole = [int(own) if float(own).is_integer() else own for own in at[:-2]]
            pages = base.corner([*whole, *(0 for _ in at[-2:])])[:-2], shape[:-2]
            rows = np.asarray(np.eye(2) if matrix is None else matrix, float).tolist()
            self._take(self._handle.write_pages(pages, at[-2:], rows, shape[-2:], packed))

    def batch(self, memory: int | str = "1GiB") -> Batch:
        """Gather writes in a `with` block, and store each shard once at its end."""

        def commit(batch: _native.Batch) -> None:
            with self._lock:
                self._take(self._handle.commit(batch))

        return Batch(self.levels[0]._snapshot, memory, True, commit)

    def status(
        self,
        expect: range | Sequence[int] | None = None,
        files: bool = False,
        at: Sequence[int] | None = None,
    ) -> Status:
        """Say which sections are stored, missing or lost, and which files failed.

        `expect` is the range of z that should be there, by default from the first stored section to
        the last. `files` lists each section's files, and `at` names the file behind an element.
        """
        return status_of(self._handle, expect, files, at)

    def stream(
        self, at: Sequence[int] | int | None = None, step: int = 1, latency: float | str = "2s"
    ) -> Stream:
        """Take frames one at a time, each visible and durable within `latency`.

        The first goes to the z `at`, or to that coordinate, and by default follows the sections
        that are stored. `step=-1` grows in front. An empty volume whose layout was not chosen takes
        the layout "sections".
        """
        return Stream(self._handle, self.levels[0].dtype, self.refresh, at, step, latency)

    def _axis(self, axis: int | str) -> int:
        return self.levels[0]._axis(axis)

    def _apply(self, change: _native.Change) -> None:
        _native.Group.open(self._location.store).apply(change)
        self.refresh()

    def __reduce__(self) -> tuple[Any, ...]:
        return Volume, (self._location,)

    def __repr__(self) -> str:
        base = self.levels[0]
        bounds = f"{base.lower} to {base.upper}, {len(self.levels)} levels"
        return f"<ambizarr.Volume {self._location!r} {base.dtype} {bounds}>"


def create_volume(
    path: PathLike,
    dtype: DTypeLike = "uint8",
    voxel_size: Sequence[float] | None = None,
    unit: str | None = None,
    *,
    channels: int | None = None,
    channel_names: Sequence[str] | None = None,
    channel_colors: Sequence[str] | None = None,
    time_step: float | str | None = None,
    layout: str | None = None,
    chunks: Sequence[int] | None = None,
    shards: Sequence[int] | None = None,
    compressor: str | None = "zstd",
    form: str | None = None,
    levels: int | None = None,
    downsample: str = "mean-stored",
    ome_version: str | None = None,
    overwrite: bool = False,
    sync: bool = True,
    storage_options: StorageOptions = None,
) -> Volume:
    """Create an empty volume with axes z, y, x, after t and c if it has times and channels.

    `time_step`, in seconds or as in "5min", gives it times. `channels`, `channel_names` or
    `channel_colors` give it channels.

    `voxel_size`, `chunks` and `shards` are for z, y and x, and the size is in nanometres unless a
    `unit` is given. Without `levels`, they are added as the volume outgrows them. `downsample` is
    "mean-stored", "mean", "mean-nonfill", "max", or "mode" for labels. `ome_version` is "0.5", the
    default, or "0.6". The rest is as for `create_array`.
    """
    location = Location.of(path, "r+", sync, storage_options)
    description = describe(
        voxel_size=voxel_size,
        unit=unit,
        channels=channels,
        channel_names=channel_names,
        channel_colors=channel_colors,
        time_step=time_step,
        layout=layout,
        chunks=chunks,
        shards=shards,
        compressor=compressor or "none",
        form=form,
        levels=levels,
        downsample=downsample,
        ome_version=ome_version,
        overwrite=overwrite,
    )
    descr = _values.to_descr(_values.storable(dtype))
    return Volume(location, _native.Volume.create(location.store, descr, description))


def describe(**given: Any) -> dict[str, Any]:
    """The options of a new volume, checked, as the engine takes them."""
    options = {"channels": None, **given}
    for name, value in given.items():
        if value is None:
            continue
        if name in ("channels", "levels"):
            options[name] = _values.integer(value, name, 1)
        elif name in ("chunks", "shards"):
            options[name] = _values.integers(value, name, 1)
        elif name in ("voxel_size", "channel_names", "channel_colors"):
            options[name] = value.split(",") if isinstance(value, str) else list(value)
        elif name == "ome_version":
            options[name] = str(value)
        elif name == "time_step" and not isinstance(value, str):
            options[name] = f"{float(value)}s"
    return options


def open_volume(
    path: PathLike, mode: Mode = "r", sync: bool = True, storage_options: StorageOptions = None
) -> Volume:
    """Open an OME-Zarr 0.5 image, ours or another tool's. "r+" allows writing."""
    return Volume(Location.of(path, mode, sync, storage_options))
