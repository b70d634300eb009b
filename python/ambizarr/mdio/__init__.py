"""MDIO v1 seismic datasets, with opt-in sharding, and SEG-Y in and out."""

from __future__ import annotations

import dataclasses
import json
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

from .. import _listening, _native, _values
from .._location import Location, Mode, PathLike, StorageOptions
from ._dataset import Dataset, Matches, Variable

__all__ = [
    "Dataset",
    "Matches",
    "Variable",
    "create",
    "export_segy",
    "import_segy",
    "open",
    "scan_segy",
]


Header: TypeAlias = Mapping[str, int | str] | str | None


def create(
    spec: Mapping[str, Any] | PathLike,
    path: PathLike,
    *,
    overwrite: bool = False,
    sync: bool = True,
    storage_options: StorageOptions = None,
) -> Dataset:
    """Create an empty dataset from an MDIO v1 spec: a dictionary, JSON text, or a file's path.

    A variable with `shardShape` beside its `chunkShape` is sharded.
    """
    location = Location.of(path, "r+", sync, storage_options)
    if isinstance(spec, Mapping):
        spec = _values.to_json(dict(spec))
    if isinstance(spec, str) and spec.lstrip().startswith("{"):
        return Dataset(location, _native.Dataset.create(location.store, spec, overwrite))
    return Dataset(location, _native.Dataset.create_from_file(location.store, spec, overwrite))


def open(
    path: PathLike, mode: Mode = "r", sync: bool = True, storage_options: StorageOptions = None
) -> Dataset:
    """Open a dataset written by ambizarr, mdio-python or mdio-cpp. "r+" allows writing."""
    return Dataset(Location.of(path, mode, sync, storage_options))


def import_segy(
    files: PathLike | Iterable[PathLike],
    path: PathLike,
    *,
    template: str | None = None,
    header: Header = None,
    interval: str | None = None,
    sample_format: str | None = None,
    duplicates: bool = False,
    unbinned: str | Sequence[str] = (),
    wrap_channels: bool = False,
    fast: str | Sequence[str] = (),
    chunks: Sequence[int] | None = None,
    shards: Sequence[int] | None = None,
    compressor: str | None = None,
    memory: int | str = "1GiB",
    add: bool = False,
    replace: bool = False,
    fill_gaps: bool = False,
    allow_sparse: bool = False,
    dry_run: bool = False,
    overwrite: bool = False,
    sync: bool = True,
    storage_options: StorageOptions = None,
) -> Dataset:
    """Import SEG-Y in mdio-python's layout, or with `add` join it to a dataset on any side.

    `template` is "PostStack3DTime" by default. `header` gives the bytes of fields that are not in
    their standard places, as in `{"inline": 9, "cdp_x": "181:ibm32"}`. `fill_gaps` keeps a place
    for every line between the first and the last, so that later swaths can land there. The other
    options are those of `ambizarr segy import`. Notices are warnings.

    A `dry_run` makes every check and writes nothing. The dataset that it returns is in memory, and
    holds only the lines and times that the real one would have.
    """
    location = Location.of(path, "r" if dry_run else "r+", sync, storage_options)
    options = {
        "template": template,
        "header": _fields(header),
        "interval": None if interval is None else str(interval),
        "sample_format": None if sample_format is None else str(sample_format),
        "duplicates": duplicates,
        "unbinned": [unbinned] if isinstance(unbinned, str) else list(unbinned or ()),
        "wrap_channels": wrap_channels,
        "fast": [fast] if isinstance(fast, str) else list(fast or ()),
        "replace": replace,
        "chunks": _values.optional_integers(chunks, "chunks", 1),
        "shards": _values.optional_integers(shards, "shards", 1),
        "compressor": compressor,
        "memory": memory,
        "add": add,
        "fill_gaps": fill_gaps,
        "allow_sparse": allow_sparse,
        "dry_run": dry_run,
        "overwrite": overwrite,
    }
    paths = [files] if isinstance(files, str | os.PathLike) else list(files)
    handle = _listening.warning(lambda: _native.Dataset.import_segy(location.store, paths, options))
    return Dataset(location, handle)


def export_segy(
    path: PathLike | Dataset,
    file: PathLike,
    *,
    header: Header = None,
    variable: str | None = None,
    overwrite: bool = False,
    sync: bool = True,
    storage_options: StorageOptions = None,
) -> int:
    """Write the file headers and live traces of a dataset or a selection, in grid order.

    `header` says where fields go, as for `import_segy`. `variable` names one to write in place of
    the amplitude. `file` may be a URL. Notices are warnings. Returns the number of traces.
    """
    dataset = path if isinstance(path, Dataset) else open(path, storage_options=storage_options)
    if isinstance(path, Dataset) and storage_options:
        settings = Location.of(file, "r", sync, storage_options).settings
        dataset = Dataset(
            dataclasses.replace(path._location, settings=settings),
            None,
            path._picks,
            path._conditions,
        )
    selected, fields = dataset._narrowed(), _fields(header)
    return _listening.warning(lambda: selected.export_segy(file, fields, variable, overwrite, sync))


def scan_segy(file: PathLike, *, storage_options: StorageOptions = None) -> dict[str, Any]:
    """A file's format and geometry, and the options of `import_segy` that would import it."""
    settings = Location.of(file, "r", True, storage_options).settings
    return dict(json.loads(_native.Dataset.scan_segy(file, list(settings))))


def _fields(header: Header) -> str:
    if isinstance(header, str):
        return header
    return ",".join(f"{name}={place}" for name, place in (header or {}).items())
