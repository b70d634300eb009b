"""Frames from acquisition software."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np

from . import _native, _values


class Stream:
    """Takes frames one at a time, and stores each within its latency, on a thread of its own.

    Leaving its `with` block stores every frame so far, even if the block raises. Once storing has
    failed, `append`, `flush` and `close` all raise that error.
    """

    def __init__(
        self,
        volume: _native.Volume,
        dtype: np.dtype[Any],
        refresh: Callable[[], object],
        at: Sequence[int] | int | None,
        step: int,
        latency: float | str,
    ) -> None:
        corner = [] if at is None else _values.integers(at, "at")
        latency = latency if isinstance(latency, str) else f"{float(latency)}s"
        self._handle = _native.Stream(volume, corner, _values.integer(step, "step"), latency)
        # A program that ends without closing the stream still stores its last frames.
        self._close = weakref.finalize(self, self._handle.close)
        self._refresh, self._dtype = refresh, dtype
        refresh()

    def append(self, frame: Any) -> int:
        """Queue a copy of a frame, in y and x or in c, y and x, and give its z.

        It returns at once, unless 1 GiB of frames is waiting for the disk.
        """
        block = _values.cast(frame, self._dtype)
        return self._handle.append(block.shape, _values.packed(block))

    def flush(self) -> None:
        """Wait until every frame so far is stored, and refresh the volume's handle."""
        self._handle.flush()
        self._refresh()

    def close(self) -> None:
        """Store the remaining frames, and refresh the volume's handle."""
        self._close()
        self._refresh()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        self.close()
