"""Zarr arrays that grow at both ends without moving a byte.

A *position* counts from the first element, as in NumPy. A *coordinate* is signed, and stays with
its element when the array grows. `a[...]` takes positions and `a.at[...]` takes coordinates.
"""

from __future__ import annotations

import importlib
from types import ModuleType
from typing import TYPE_CHECKING

from . import _native
from ._native import CorruptDataError

if TYPE_CHECKING:
    from zarr.abc.store import Store

    from . import mdio
    from ._array import Array, create_array, open_array
    from ._batch import Batch
    from ._calibration import Axis
    from ._dask import store
    from ._group import Group, create_group, open_group
    from ._ingest import IngestReport, ingest
    from ._labels import Labels
    from ._location import PathLike, StorageOptions
    from ._status import Status, status
    from ._stream import Stream
    from ._tree import CopyReport, Finding, VerifyReport, copy, upgrade, verify
    from ._volume import Volume, create_volume, open_volume
else:
    # Loaded on first use, so that the `ambizarr` command starts without NumPy.
    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'ambizarr' has no attribute {name!r}")
        if name == "mdio":
            return importlib.import_module(".mdio", __name__)
        for module in (
            "_array",
            "_batch",
            "_calibration",
            "_dask",
            "_group",
            "_ingest",
            "_status",
            "_tree",
            "_volume",
        ):
            member = vars(importlib.import_module(f".{module}", __name__)).get(name)
            if member is not None and not isinstance(member, ModuleType):
                globals()[name] = member
                break
        return globals()[name]

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]


__version__: str = _native.VERSION
__all__ = [
    "Array",
    "Axis",
    "Batch",
    "CopyReport",
    "CorruptDataError",
    "Finding",
    "Group",
    "IngestReport",
    "Labels",
    "Status",
    "Stream",
    "VerifyReport",
    "Volume",
    "copy",
    "create_array",
    "create_group",
    "create_volume",
    "ingest",
    "mdio",
    "open_array",
    "open_group",
    "open_volume",
    "set_threads",
    "status",
    "store",
    "upgrade",
    "verify",
    "zarr_store",
]


def set_threads(threads: int) -> None:
    """Set how many threads code data, before the first read or write. 0 means one per core."""
    _native.set_threads(threads)


def zarr_store(
    path: PathLike, *, zarr_format: int = 3, storage_options: StorageOptions = None
) -> Store:
    """A read-only zarr-python store that shows any array or group as plain Zarr.

    Each array's first element is at 0, and its bounds stay as they are now. In `zarr_format` 2, a
    volume is OME-Zarr 0.4.
    """
    from ._location import Location
    from ._zarr_store import PlainStore

    if zarr_format not in (2, 3):
        raise ValueError(f"zarr_format must be 2 or 3, not {zarr_format!r}")
    return PlainStore(Location.of(path, "r", True, storage_options), None, zarr_format)
