"""Many writes, stored as one."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Self

from . import _native, _values
from ._elements import Snapshot
from ._handle import Handle


class Batch(Handle):
    """Gathers writes in any order, and stores each shard once when its `with` block ends.

    Nothing is stored if the block raises. Beyond its memory it spills to the temporary directory.
    """

    def __init__(
        self,
        snapshot: Snapshot,
        memory: int | str,
        grows: bool,
        commit: Callable[[_native.Batch], None],
    ) -> None:
        self._snapshot, self._grows, self._commit = snapshot, grows, commit
        self._handle = snapshot.handle.batch(memory)
        self._is_entered = False

    def write(self, data: Any, at: Sequence[int] | int, grow: bool | None = None) -> None:
        """Add `data` with its first element at the coordinate `at`. Later writes win.

        Outside the bounds that needs `grow`, which is the default only for a volume.
        """
        if not self._is_entered:
            raise ValueError("write to a batch inside its `with` block")
        block, corner = self._snapshot.block(data), self._snapshot.corner(at)
        if block.dtype.kind in "TO":
            raise ValueError("a batch takes elements of one size; write text directly")
        grow = self._grows if grow is None else grow
        self._handle.write(corner, block.shape, _values.packed(block), grow)

    def __enter__(self) -> Self:
        self._is_entered = True
        return self

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        if kind is None:
            self._commit(self._handle)
        else:
            self._handle.discard()
