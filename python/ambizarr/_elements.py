"""Reading and writing elements by index."""

from __future__ import annotations

import json
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _indexing, _native, _values
from ._handle import Handle
from ._indexing import Coordinates, Entry, Span


class Snapshot:
    """An array under one version of its bounds."""

    def __init__(self, handle: _native.Array) -> None:
        self.handle = handle
        self.axes = [range(*ends) for ends in zip(*handle.bounds(), strict=True)]
        self.type_name, descr = handle.dtype()
        self._dtype = None if descr is None else _values.from_descr(json.loads(descr))

    @property
    def dtype(self) -> np.dtype[Any]:
        if self._dtype is None:
            raise ValueError(f"the data type `{self.type_name}` is unknown to this version")
        return self._dtype

    def _picks(self, picks: Sequence[Coordinates]) -> list[Any]:
        def convert(own: Coordinates, axis: range) -> Any:
            if len(own) < 2:
                return (own[0], own[0] + 1, 1) if len(own) else (axis.start, axis.start, 1)
            return (own.start, own[-1] + 1, own.step) if isinstance(own, range) else own

        return list(map(convert, picks, self.axes))

    def read(self, picks: Sequence[Coordinates]) -> NDArray[Any]:
        block = np.empty(tuple(map(len, picks)), self.dtype)
        if block.dtype.kind in "TO":
            strings = self.handle.read_strings(self._picks(picks))
            block.reshape(-1)[:] = (
                strings if block.dtype.kind == "O" else [*map(bytes.decode, strings)]
            )
        else:
            self.handle.read(self._picks(picks), block.reshape(-1).view(np.uint8))
        return block

    def write(self, picks: Sequence[Coordinates], block: NDArray[Any]) -> None:
        if block.dtype.kind in "TO":
            items = block.reshape(-1).tolist()
            strings = items if block.dtype.kind == "O" else [*map(str.encode, items)]
            self.handle.write_strings(self._picks(picks), strings)
        else:
            memory, offset = _values.strided(block)
            self.handle.write(self._picks(picks), memory, offset, block.strides)

    def block(self, data: Any) -> NDArray[Any]:
        """`data` in this type, with any leading axes that it lacks."""
        block = _values.cast(data, self.dtype)
        if block.ndim > len(self.axes):
            raise ValueError(
                f"data of shape {block.shape} has more than the array's {len(self.axes)} axes"
            )
        return block[(None,) * (len(self.axes) - block.ndim) + (...,)]

    def corner(self, at: Any) -> list[int]:
        corner = _values.integers(at, "at")
        if len(corner) != len(self.axes):
            raise ValueError(f"at={tuple(corner)} must have the array's {len(self.axes)} axes")
        return corner


class Indexer(Handle):
    """Square brackets, under one way of reading a key."""

    def __init__(self, resolve: Callable[[Any], tuple[Snapshot, list[Entry]]]) -> None:
        self._resolve = resolve

    def __getitem__(self, key: Any) -> Any:
        return _indexing.read(*self._resolve(key))

    def __setitem__(self, key: Any, value: Any) -> None:
        snapshot, entries = self._resolve(key)
        _indexing.write(snapshot, entries, _values.cast(value, snapshot.dtype))


class Elements(Handle):
    """What arrays and MDIO variables share: they index as NumPy arrays do."""

    _snapshot: Snapshot

    def _axes(self, snapshot: Snapshot) -> Sequence[Coordinates]:
        return snapshot.axes

    def _resolve(self, key: Any) -> tuple[Snapshot, list[Entry]]:
        snapshot = self._snapshot
        return snapshot, _indexing.parse(key, self._axes(snapshot), by_coordinate=False)

    @property
    def shape(self) -> tuple[int, ...]:
        """The number of elements on each axis."""
        return tuple(map(len, self._axes(self._snapshot)))

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of the elements."""
        return self._snapshot.dtype

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self.shape)

    @property
    def size(self) -> int:
        """The number of elements."""
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        """The size of the elements in memory."""
        return self.size * self.dtype.itemsize

    @property
    def chunks(self) -> tuple[int, ...]:
        """The shape of the unit of reading."""
        return tuple(self._snapshot.handle.chunks())

    @property
    def shards(self) -> tuple[int, ...] | None:
        """The shape of a stored object, if chunks are packed into shards."""
        shards = self._snapshot.handle.shards()
        return None if shards is None else tuple(shards)

    @property
    def oindex(self) -> Indexer:
        """Index by position, with each list or mask picking along its own axis alone."""

        def resolve(key: Any) -> tuple[Snapshot, list[Entry]]:
            snapshot, entries = self._resolve(key)
            if any(isinstance(entry, np.ndarray) and entry.ndim != 1 for entry in entries):
                raise IndexError("oindex takes one-dimensional lists")
            return snapshot, [Span(e) if isinstance(e, np.ndarray) else e for e in entries]

        return Indexer(resolve)

    def __getitem__(self, key: Any) -> Any:
        return Indexer(self._resolve)[key]

    def __setitem__(self, key: Any, value: Any) -> None:
        Indexer(self._resolve)[key] = value

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("an array of no axes has no length")
        return self.shape[0]

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("stored elements cannot be had without reading them")
        return np.asarray(self[...], dtype=dtype)
