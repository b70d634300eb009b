"""Moving bounds, which arrays, groups, volumes and datasets all do alike."""

from __future__ import annotations

import os
import threading
from collections.abc import Sequence
from typing import Any

from ._handle import Handle
from ._native import Change
from ._values import integer, integers


class Resizable(Handle):
    def _apply(self, change: Change) -> None:
        raise NotImplementedError

    def _axis(self, axis: int | str) -> int | str:
        return axis if isinstance(axis, str) else integer(axis, "axis", 0)

    @property
    def _lock(self) -> threading.RLock:
        """Orders this handle's own changes. A forked child gets a fresh one."""
        lock: threading.RLock = self.__dict__.setdefault(f"_lock_{os.getpid()}", threading.RLock())
        return lock

    def grow(
        self, axis: int | str, before: int = 0, after: int = 0, form: str | None = None
    ) -> None:
        """Add elements in front and at the end of an axis. No chunk is touched.

        A plain array that grows in front takes `form`, by default "bounds".
        """
        amounts = integer(before, "before", 0), integer(after, "after", 0)
        self._apply(Change.grow(self._axis(axis), *amounts).form(form))

    def trim(
        self, axis: int | str, before: int = 0, after: int = 0, form: str | None = None
    ) -> None:
        """Remove elements in front and at the end of an axis, and delete their data."""
        amounts = integer(before, "before", 0), integer(after, "after", 0)
        self._apply(Change.trim(self._axis(axis), *amounts).form(form))

    def resize(
        self,
        lower: Sequence[int | None] | int | None = None,
        upper: Sequence[int | None] | int | None = None,
        allow_trim: bool = False,
        *,
        axis: int | str | None = None,
        form: str | None = None,
    ) -> None:
        """Set the bounds of every axis, or of `axis` alone. None leaves a side as it is.

        Being absolute, this is safe to repeat. It deletes data only with `allow_trim`.
        """

        def sides(given: Any, name: str) -> list[int | None]:
            items = given if hasattr(given, "__len__") else [] if given is None else [given]
            return [None if at is None else integer(at, name) for at in items]

        lowers, uppers = sides(lower, "lower"), sides(upper, "upper")
        if lowers and uppers and len(lowers) != len(uppers):
            raise ValueError("lower and upper must have the same number of axes")
        bounds = list(
            zip(lowers or [None] * len(uppers), uppers or [None] * len(lowers), strict=True)
        )
        if axis is not None and len(bounds) > 1:
            raise ValueError("with an axis, lower and upper are single coordinates")
        if axis is not None and bounds:
            self._apply(Change.resize(self._axis(axis), *bounds[0], allow_trim).form(form))
        elif bounds:
            self._apply(Change.resize_all(bounds, allow_trim).form(form))

    def translate(self, by: Sequence[int] | int, form: str | None = None) -> None:
        """Add an offset to every coordinate. No chunk is touched."""
        self._apply(Change.translate(integers(by, "by")).form(form))

    def convert(self, form: str) -> None:
        """Rewrite the metadata in another form, keeping every key and coordinate."""
        self._apply(Change.convert(form))
