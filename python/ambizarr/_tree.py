"""Copying and verifying whatever a path holds."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from . import _native, _values
from ._location import Location, PathLike, StorageOptions
from ._progress import Progress, reporting


@dataclass(frozen=True)
class CopyReport:
    """What `copy` made.

    Attributes:
        path: Where the copy is.
        kind: "array", "group", "volume" or "MDIO dataset".
    """

    path: str
    kind: str


@dataclass(frozen=True)
class Finding:
    """One thing that `verify` found.

    Attributes:
        problem: "damaged", "unchecked", "outside-bounds", "leftover", "unfinished", "disagreement"
            or "incomplete".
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
    form: str | None = None,
    rebuild_levels: bool = False,
    overwrite: bool = False,
    progress: Progress = None,
    sync: bool = True,
    storage_options: StorageOptions = None,
) -> CopyReport:
    """Copy an array, group, volume or dataset. The copy appears whole or not at all.

    The options are those of `ambizarr copy`, and None keeps what the source has. `progress` is a
    function of the steps done and their total, or whether to show them; by default they are shown
    in a terminal or a notebook.
    """
    place = Location.of(dest, "r+", sync, storage_options)
    is_unsharded = isinstance(shards, str) and shards.lower() == "none"
    with reporting(progress, "blocks") as report:
        options = {
            "chunks": _values.optional_integers(chunks, "chunks", 1),
            "shards": [] if is_unsharded else _values.optional_integers(shards, "shards", 1),
            "compressor": compressor,
            "form": form,
            "rebuild_levels": rebuild_levels,
            "overwrite": overwrite,
            "progress": report,
        }
        kind = _native.copy(
            Location.of(source, "r", sync, storage_options).store, place.store, options
        )
    return CopyReport(str(place.store), kind)


def verify(
    path: PathLike,
    repair: bool = False,
    *,
    sync: bool = True,
    storage_options: StorageOptions = None,
) -> VerifyReport:
    """Decode everything at `path` and report what is wrong. `repair` mends what needs no guess."""
    store = Location.of(path, "r+" if repair else "r", sync, storage_options).store
    return VerifyReport(tuple(Finding(*found) for found in _native.verify(store, repair)))
