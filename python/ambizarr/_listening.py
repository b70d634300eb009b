"""Hearing the notices and the progress of a call to the libraries."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, TypeAlias, TypeVar

from . import _native

_T = TypeVar("_T")
Progress: TypeAlias = bool | Callable[[int, int], object] | None


def printing(work: Callable[[], _T], progress: Progress = False) -> tuple[_T, tuple[str, ...]]:
    """Calls `work`, and prints its notices to stderr as they come. Also gives those."""
    # A notebook finds the cell by the stream, so it is looked up here and not on other threads.
    stream, notices = sys.stderr, []

    def hear(notice: str) -> None:
        print(f"note: {notice}", file=stream)
        notices.append(notice)

    with ExitStack() as bars:
        result = _native.listen(work, hear, _reporter(progress, bars))
    return result, tuple(notices)


def warning(work: Callable[[], _T], stacklevel: int = 2) -> _T:
    """Calls `work`, and then warns of each notice, `stacklevel` frames up from our caller."""
    notices: list[str] = []
    result = _native.listen(work, notices.append, None)
    for notice in notices:
        warnings.warn(notice, stacklevel=stacklevel + 1)
    return result


def _reporter(progress: Progress, bars: ExitStack) -> Callable[[str, int, int], object] | None:
    if callable(report := progress):
        return lambda _unit, done, total: report(done, total)
    if progress is None:
        progress = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    if not progress:
        return None
    from tqdm import tqdm

    stream = sys.stderr
    by_unit: dict[str, Any] = {}

    def draw(unit: str, done: int, total: int) -> None:
        if unit not in by_unit:
            by_unit[unit] = bars.enter_context(tqdm(total=total, unit=f" {unit}", file=stream))
        bar = by_unit[unit]
        bar.total = total
        bar.update(done - bar.n)

    return draw
