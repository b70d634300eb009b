"""Copying, upgrading and verifying whatever a path holds."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from . import _native, _values
from ._cluster import executor
from ._listening import Progress, printing
from ._location import Location, PathLike, StorageOptions


@dataclass(frozen=True)
class CopyReport:
    """What `copy` made.

    Attributes:
        path: Where the copy is.
        kind: "array", "group", "volume" or "MDIO dataset".
        notices: What was said on the way, such as how much was linked.
    """

    path: str
    kind: str
    notices: tuple[str, ...] = ()


@dataclass(frozen=True)
class Finding:
    """One thing that `verify` found.

    Attributes:
        problem: "damaged", "unchecked", "outside-bounds", "leftover", "unfinished", "disagreement",
            "incomplete" or "under-way".
        message: The key or node, what is wrong with it, and the way out.
        repaired: Whether it has been mended.
    """

    problem: str
    message: str
    repaired: bool


@dataclass(frozen=True)
class VerifyReport:
    """What `verify` found. It is true if it is `ok`.

    Attributes:
        findings: All that was wrong, mended or not.
    """

    findings: tuple[Finding, ...]

    @property
    def ok(self) -> bool:
        """Whether nothing is wrong now."""
        return all(finding.repaired for finding in self.findings)

    def __bool__(self) -> bool:
        return self.ok


def copy(
    source: PathLike,
    dest: PathLike,
    *,
    chunks: Sequence[int] | None = None,
    shards: Sequence[int] | Literal["none"] | None = None,
    compressor: str | None = None,
    checksum: Literal["crc32c", "none"] | bool | None = None,
    form: str | None = None,
    layout: str | None = None,
    memory: int | str | None = None,
    link: bool = False,
    pad: bool = False,
    region: Sequence[slice | int] | slice | int | str | None = None,
    zarr_format: int | None = None,
    ome_version: str | None = None,
    rebuild_levels: bool = False,
    overwrite: bool = False,
    update: bool = False,
    client: Any = None,
    progress: Progress = None,
    sync: bool = True,
    storage_options: StorageOptions = None,
) -> CopyReport:
    """Copy an array, group, volume or dataset. The copy appears whole or not at all.

    The options are those of `ambizarr copy`, and None keeps what the source has. `region` is in
    coordinates, as in `np.s_[-3:5, :, 7]`. `progress` is a function of the steps done and their
    total, or whether to show them; by default they are shown in a terminal or a notebook. With a
    Dask `client`, its workers copy the objects.

    `update` brings an earlier copy at `dest` up to date in place, with the options that it was made
    with, and writes only what has changed. If there is no copy yet, it is made.

    A `dest` that ends in ".ozx" becomes one zipped OME-Zarr.
    """
    if checksum not in (None, True, False, "crc32c", "none"):
        raise ValueError(f"checksum must be 'crc32c' or 'none', not {checksum!r}")
    place = Location.of(dest, "r+", sync, storage_options)
    is_unsharded = isinstance(shards, str) and shards.lower() == "none"
    options = {
        "chunks": _values.optional_integers(chunks, "chunks", 1),
        "shards": [] if is_unsharded else _values.optional_integers(shards, "shards", 1),
        "compressor": compressor,
        "checksum": None if checksum is None else checksum in (True, "crc32c"),
        "form": form,
        "layout": layout,
        "memory": memory,
        "link": link,
        "pad": pad,
        "region": None if region is None else _sides(region),
        "zarr_format": zarr_format,
        "ome_version": None if ome_version is None else str(ome_version),
        "rebuild_levels": rebuild_levels,
        "overwrite": overwrite,
        "update": update,
        "executor": executor(client, place),
    }
    stores = Location.of(source, "r", sync, storage_options).store, place.store
    kind, notices = printing(lambda: _native.copy(*stores, options), progress)
    return CopyReport(str(place.store), kind, notices)


def _sides(region: Any) -> list[tuple[int | None, int | None]]:
    def sides(part: Any) -> tuple[int | None, int | None]:
        if isinstance(part, str):
            ends = [int(end) if end.strip() else None for end in part.split(":")]
            part = slice(*ends) if len(ends) > 1 else ends[0]
        if not isinstance(part, slice):
            return _values.integer(part, "region"), _values.integer(part, "region") + 1
        if part.step not in (None, 1):
            raise ValueError("a region has no steps")
        return part.start, part.stop

    parts = region.split(",") if isinstance(region, str) else region
    return [sides(part) for part in (parts if isinstance(parts, Sequence) else [parts])]


def upgrade(path: PathLike, *, sync: bool = True, storage_options: StorageOptions = None) -> int:
    """Make Zarr v2 into v3, and OME-Zarr 0.4 into 0.5, where it lies. No chunk is touched.

    Return the number of arrays and groups that were v2. If it is interrupted, call it again.
    """
    return _native.upgrade(Location.of(path, "r+", sync, storage_options).store)


def verify(
    path: PathLike,
    repair: bool = False,
    *,
    abandon: bool = False,
    client: Any = None,
    sync: bool = True,
    storage_options: StorageOptions = None,
) -> VerifyReport:
    """Decode everything at `path` and report what is wrong. `repair` mends what needs no guess.

    With `abandon`, a repair first gives up what stopped ingests into the volume have not stored.
    With a Dask `client`, its workers do the decoding.
    """
    if abandon and not repair:
        raise ValueError("abandon needs repair=True")
    place = Location.of(path, "r+" if repair else "r", sync, storage_options)
    if abandon:
        _native.abandon(place.store)
    findings = _native.verify(place.store, repair, executor(client, place))
    return VerifyReport(tuple(Finding(*found) for found in findings))
