"""One line of progress, in a terminal or a notebook."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeAlias

Report: TypeAlias = Callable[[int, int], object]
Progress: TypeAlias = bool | Report | None


@contextmanager
def reporting(progress: Progress, what: str) -> Iterator[Report | None]:
    """Gives the function that the engine calls, if anybody is listening."""
    if callable(progress):
        yield progress
        return
    if progress is None:
        progress = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    # A notebook finds the cell by the stream, so it is looked up here and not on other threads.
    stream, shown = sys.stderr, 0.0

    def report(done: int, total: int) -> None:
        nonlocal shown
        if done == total or time.monotonic() - shown > 0.1:
            shown, filled = time.monotonic(), 30 * done // max(total, 1)
            stream.write(f"\r[{'#' * filled:<30}] {done:,}/{total:,} {what}  ")
            stream.flush()

    try:
        yield report if progress else None
    finally:
        if shown:
            stream.write("\n")
