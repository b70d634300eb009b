"""NumPy's indexing, on top of an engine that takes increasing coordinates on each axis.

The engine reads the block of all picked coordinates. NumPy then indexes that block with a key of
the same structure, so its rules hold to the letter.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from types import EllipsisType
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

Coordinates: TypeAlias = "range | NDArray[np.int64]"

# Lists on several axes name points. So many at a time keep the block around them small.
POINTS_AT_ONCE = 256
MAX_CELLS_PER_POINT = 64


class Blocks(Protocol):
    def read(self, picks: Sequence[Coordinates]) -> NDArray[Any]: ...
    def write(self, picks: Sequence[Coordinates], block: NDArray[Any]) -> None: ...


@dataclass
class Span:
    """What a slice picks, in its order."""

    coordinates: Coordinates


# An int is one coordinate, and an array is an advanced index of coordinates.
Entry: TypeAlias = "Span | int | NDArray[np.int64] | EllipsisType | None"


def parse(key: Any, axes: Sequence[Coordinates], by_coordinate: bool) -> list[Entry]:
    """Turn a key into coordinates. An ellipsis is kept, with the axes it stands for after it."""
    items = [_simplify(item) for item in (key if isinstance(key, tuple) else (key,))]
    if sum(item is Ellipsis for item in items) > 1:
        raise IndexError("an index can only have a single ellipsis ('...')")
    spare = len(axes) - sum(map(_width, items))
    if spare < 0:
        raise IndexError(f"too many indices for an array of {len(axes)} axes")
    entries: list[Entry] = []
    axis = 0
    for item in items:
        if item is None or item is Ellipsis:
            entries.append(item)
            if item is Ellipsis:
                entries += map(Span, axes[axis : axis + spare])
                axis += spare
        elif isinstance(item, np.ndarray) and item.dtype == bool:
            own = axes[axis : axis + item.ndim]
            if item.shape != tuple(map(len, own)):
                raise IndexError(f"a mask of shape {item.shape} does not fit axis {axis}")
            entries += map(take, own, np.nonzero(item))
        else:
            find = _by_coordinate if by_coordinate else _by_position
            entries.append(find(item, axes[axis], axis))
        axis += _width(item)
    return [*entries, *map(Span, axes[axis:])]


def _width(item: Any) -> int:
    if isinstance(item, np.ndarray) and item.dtype == bool:
        return item.ndim
    return 0 if item is None or item is Ellipsis else 1


def _simplify(item: Any) -> Any:
    if item is None or item is Ellipsis or type(item) in (slice, int):
        return item
    array = np.asarray(item)
    if array.size == 0 and not isinstance(item, np.ndarray):
        array = array.astype(np.int64)
    if array.dtype.kind not in ("iub" if array.ndim else "iu"):
        raise IndexError(f"{item!r} is no integer, slice, ellipsis, None, integer list or mask")
    return array if array.ndim else int(array)


def take(coordinates: Coordinates, positions: Any) -> NDArray[np.int64]:
    at = np.asarray(positions, dtype=np.int64)
    if isinstance(coordinates, range):
        return np.asarray(coordinates.start + coordinates.step * at)
    return coordinates[at]


def _extremes(item: Any) -> tuple[int, ...]:
    if isinstance(item, int):
        return (item,)
    return (int(item.min()), int(item.max())) if item.size else ()


def _by_position(item: Any, coordinates: Coordinates, axis: int) -> Entry:
    if isinstance(item, slice):
        return Span(coordinates[item])
    length = len(coordinates)
    for position in _extremes(item):
        if not -length <= position < length:
            raise IndexError(f"index {position} is out of bounds for axis {axis} of size {length}")
    if isinstance(item, int):
        return int(coordinates[item])
    return take(coordinates, item.astype(np.int64) % max(length, 1))


def _by_coordinate(item: Any, bounds: Any, axis: int) -> Entry:
    """Nothing wraps around, and nothing is clipped."""
    if isinstance(item, slice):
        step = 1 if item.step is None else operator.index(item.step)
        first, last = (
            (bounds.start, bounds.stop) if step > 0 else (bounds.stop - 1, bounds.start - 1)
        )
        start = first if item.start is None else operator.index(item.start)
        stop = last if item.stop is None else operator.index(item.stop)
        if not all(min(first, last) <= end <= max(first, last) for end in (start, stop)):
            raise IndexError(
                f"{start}:{stop} is outside {bounds.start}:{bounds.stop} on axis {axis}"
            )
        return Span(range(start, stop, step))
    for at in _extremes(item):
        if at not in bounds:
            raise IndexError(f"{at} is outside {bounds.start}:{bounds.stop} on axis {axis}")
    return item if isinstance(item, int) else item.astype(np.int64)


class Plan:
    """The block that holds what some entries pick, and how to get from it to NumPy's result."""

    def __init__(self, entries: Sequence[Entry]) -> None:
        self.picks: list[Coordinates] = []
        self.key: list[Any] = []
        # Slices that do not run upwards, with where in the block each of their elements is.
        self.reordered: dict[int, Any] = {}
        self.lists: dict[int, NDArray[np.intp]] = {}
        for entry in entries:
            axis = len(self.picks)
            if isinstance(entry, Span):
                self.key.append(slice(None))
                self._add_span(axis, entry.coordinates)
            elif isinstance(entry, int):
                self.key.append(0)
                self.picks.append(range(entry, entry + 1))
            elif isinstance(entry, np.ndarray):
                self.picks.append(np.unique(entry))
                self.lists[axis] = np.searchsorted(self.picks[axis], entry)
                self.key.append(self.lists[axis])
            else:
                self.key.append(entry)
        self.shape = tuple(map(len, self.picks))

    def _add_span(self, axis: int, coordinates: Coordinates) -> None:
        if not isinstance(coordinates, range):
            self.picks.append(np.unique(coordinates))
            if not np.array_equal(self.picks[axis], coordinates):
                self.reordered[axis] = np.searchsorted(self.picks[axis], coordinates)
        elif coordinates.step < 0:
            self.picks.append(coordinates[::-1])
            self.reordered[axis] = slice(None, None, -1)
        else:
            self.picks.append(coordinates)

    def arrange(self, block: NDArray[Any]) -> NDArray[Any]:
        for axis, order in self.reordered.items():
            block = block[(slice(None),) * axis + (order,)]
        return block

    def unarrange(self, block: NDArray[Any]) -> NDArray[Any]:
        for axis, order in self.reordered.items():
            if not isinstance(order, slice):
                # As in NumPy, the last of several writes to one element wins.
                order = len(order) - 1 - np.unique(order[::-1], return_index=True)[1]
            block = block[(slice(None),) * axis + (order,)]
        return block


def read(blocks: Blocks, entries: Sequence[Entry]) -> Any:
    if batches := _in_batches(entries):
        axis, points = batches.axis, batches.shape
        result = np.concatenate([read(blocks, part) for part, _ in batches], axis)
        return result.reshape(result.shape[:axis] + points + result.shape[axis + 1 :])
    plan = Plan(entries)
    return plan.arrange(blocks.read(plan.picks))[tuple(plan.key)]


def write(blocks: Blocks, entries: Sequence[Entry], value: NDArray[Any]) -> None:
    plan = Plan(entries)
    arranged = tuple(
        len(plan.reordered[axis]) if isinstance(plan.reordered.get(axis), np.ndarray) else length
        for axis, length in enumerate(plan.shape)
    )
    shape = np.shape(np.broadcast_to(np.False_, arranged)[tuple(plan.key)])
    try:
        extra = max(0, value.ndim - len(shape))
        value = np.broadcast_to(value, (1,) * extra + shape)[(0,) * extra + (...,)]
    except ValueError:
        raise ValueError(
            f"data of shape {value.shape} does not fit a selection of shape {shape}"
        ) from None
    if batches := _in_batches(entries):
        axis = batches.axis
        value = value.reshape((*shape[:axis], -1, *shape[axis + len(batches.shape) :]))
        for part, points in batches:
            write(blocks, part, value[(slice(None),) * axis + (points,)])
    elif not plan.lists:
        # Adding and dropping axes of length 1 keeps a view, so a scalar is never spread out.
        adjust = [0 if item is None else None if item == 0 else item for item in plan.key]
        block = value[(*[item for item in adjust if item is not Ellipsis], ...)]
        blocks.write(plan.picks, plan.unarrange(block))
    else:
        block = np.empty(arranged, value.dtype)
        block[tuple(plan.key)] = value
        _write_points(blocks, plan, plan.unarrange(block))


def _write_points(blocks: Blocks, plan: Plan, block: NDArray[Any]) -> None:
    """Write only the named points of the block, since other writers may own the rest."""
    *outer, last = plan.lists
    named = np.zeros([plan.shape[axis] for axis in plan.lists], bool)
    named[tuple(plan.lists.values())] = True
    if named.all():
        return blocks.write(plan.picks, block)
    for row in np.argwhere(named.any(axis=-1)):
        picks, part = list(plan.picks), block
        chosen: list[Any] = [*([at] for at in row), np.flatnonzero(named[tuple(row)])]
        for axis, positions in zip([*outer, last], chosen, strict=True):
            picks[axis], part = take(picks[axis], positions), part.take(positions, axis)
        blocks.write(picks, part)


@dataclass
class _Batches:
    """Scattered points, a few at a time."""

    entries: Sequence[Entry]
    shape: tuple[int, ...]

    @property
    def axis(self) -> int:
        """Where NumPy puts the points' axes: in place if the advanced indices are adjacent."""
        advanced = [
            at for at, entry in enumerate(self.entries) if isinstance(entry, int | np.ndarray)
        ]
        if advanced[-1] - advanced[0] >= len(advanced):
            return 0
        return sum(entry is not Ellipsis for entry in self.entries[: advanced[0]])

    def __iter__(self) -> Iterator[tuple[list[Entry], slice]]:
        flat = [
            np.broadcast_to(e, self.shape).ravel() if isinstance(e, np.ndarray) else e
            for e in self.entries
        ]
        for start in range(0, math.prod(self.shape), POINTS_AT_ONCE):
            points = slice(start, start + POINTS_AT_ONCE)
            yield [e[points] if isinstance(e, np.ndarray) else e for e in flat], points


def _in_batches(entries: Sequence[Entry]) -> _Batches | None:
    lists = [entry for entry in entries if isinstance(entry, np.ndarray)]
    if len(lists) < 2:
        return None
    try:
        shape = np.broadcast_shapes(*(entry.shape for entry in lists))
    except ValueError:
        raise IndexError(
            "the index lists differ in length; `oindex` takes each axis by itself"
        ) from None
    points, cells = math.prod(shape), math.prod(len(np.unique(entry)) for entry in lists)
    is_scattered = points > POINTS_AT_ONCE and cells > MAX_CELLS_PER_POINT * points
    return _Batches(entries, shape) if is_scattered else None
