"""What a volume holds and lacks."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any

from . import _native, _values
from ._location import Location, PathLike, StorageOptions


class Status(dict[str, Any]):
    """What `ambizarr status --json` prints. Each key is an attribute too. It is true if it is `ok`.

    A list of sections has half-open `[lower, upper]` ranges of z.

    Attributes:
        ok: Whether nothing is missing, incomplete, lost, unfinished, failed or unmatched.
        stored: Sections that are stored, at one time and in one channel at least. Zeros count.
        missing: Sections that are expected, and were never stored.
        lost: Sections that were stored in a shard which is gone.
        unfinished: Sections that an ingest is drawing, or was when it was killed.
        unknown: Sections of which an earlier release or another tool has left no sign.
        incomplete: The `times` and `channel` that lack sections, and which are `missing` there.
        blank: Stored sections that hold nothing but zeros.
        usual_shape: The height and width of most sections.
        odd_sized: Each other `shape`, with its `sections`.
        failed: Each `file` that was left out, with its `path` and the `cause`.
        unmatched: Each `z` that registration could not match, or its tile `file`, with the `score`.
        last_stored: When something was last stored.
    """

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(name) from None

    def __bool__(self) -> bool:
        return bool(self["ok"])


def status(
    path: PathLike,
    expect: range | Sequence[int] | None = None,
    files: bool = False,
    *,
    storage_options: StorageOptions = None,
) -> Status:
    """Say what a volume, a plate or a collection holds and lacks, as `Volume.status` does.

    That of a plate or a collection has `ok`, the status of each of its `images` by path, their
    `problems` as members, and all the files that `failed`.
    """
    store = Location.of(path, "r", True, storage_options).store
    found = Status(json.loads(_native.status(store, _ends(expect), files)))
    if "images" in found:
        found["images"] = {path: Status(own) for path, own in found["images"].items()}
    return found


def status_of(
    volume: _native.Volume,
    expect: range | Sequence[int] | None,
    files: bool,
    at: Sequence[int] | None,
) -> Status:
    place = _values.optional_integers(at, "at")
    return Status(json.loads(volume.status(_ends(expect), files, place)))


def _ends(expect: range | Sequence[int] | None) -> tuple[int, int] | None:
    if isinstance(expect, range) and expect.step == 1:
        expect = expect.start, expect.stop
    ends = None
    if expect is not None:
        given = [] if isinstance(expect, range) else _values.integers(expect, "expect")
        if len(given) != 2:
            raise ValueError("expect must be a range of z, such as range(0, 2000) or (0, 2000)")
        ends = given[0], given[1]
    return ends
