"""One group's share of a write: its variables, encoded as they are stored, and staging them."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from .._array import Array
from .._dask import store
from . import checks
from .encoding import encode, is_time
from .members import Members, arrays_of
from .months import like, monthly
from .variables import decode_lazily, index_of

if TYPE_CHECKING:
    from .._native import Stage


class Part:
    """The data for a group that owns the dimension, and for the subgroups that inherit it.

    `nodes` holds each one's dataset, by its path from the group with a last slash.
    """

    def __init__(self, group: Members, nodes: dict[str, xr.Dataset], axis: str) -> None:
        if group._handle.is_volume():
            raise ValueError(f"{group!r} is a volume; write to it with `open_volume`")
        self.group, self.axis = group, axis
        self.arrays: dict[str, Array] = {}
        self.stored: dict[str, Any] = {}
        self.blocks: dict[str, Any] = {}
        self.count = 0
        for prefix, data in nodes.items():
            self._add(prefix, data)

    def _add(self, prefix: str, data: xr.Dataset) -> None:
        node = self.group.get(prefix[:-1]) if prefix else self.group
        if node is None or isinstance(node, Array):
            raise ValueError(f"the group has no subgroup `{prefix[:-1]}`; leave it out")
        arrays, axis = arrays_of(node), self.axis
        stored = decode_lazily(arrays)
        if (
            not prefix
            and not any(axis in own.dimension_names for own in arrays.values())
            and axis not in data.dims
        ):
            raise ValueError(f"neither the group nor the data has a dimension `{axis}`")
        data = checks.tidied(data, axis, stored)
        checks.check_the_rest(axis, stored, data)
        self.count = max(self.count, data.sizes.get(axis, 0))
        for name, array in arrays.items():
            self.arrays[prefix + name], self.stored[prefix + name] = array, stored[name]
            if name in data.variables and axis in stored[name].dims:
                self.blocks[prefix + name] = encode(
                    prefix + name, data.variables[name], stored[name], array.dtype
                )

    @property
    def labels(self) -> Any:
        """The data's coordinate values, as they are stored."""
        return np.asarray(self.blocks[self.axis])

    def dates(self, elements: Any) -> Any:
        return index_of(self.axis, self.arrays[self.axis], elements)

    def sort(self) -> None:
        """Puts the data in the order of the stored labels."""
        ends, order = checks.ends_of(self.arrays[self.axis]), np.argsort(self.labels, kind="stable")
        order = order[::-1] if len(ends) and ends[0] > ends[-1] else order
        if len(twice := np.flatnonzero(np.diff(self.labels[order]) == 0)):
            raise ValueError(
                f"`{self.axis}` {self.dates(self.labels[order])[twice[0]]} would be stored twice"
            )
        if np.any(np.diff(order) < 0):
            self.blocks = {path: self._along(path, order) for path in self.blocks}

    def ruler(self) -> bytes:
        """The labels of every month from the data's to the stored ones, if the axis is monthly."""
        array = self.arrays[self.axis]
        if not is_time(self.stored[self.axis]):
            return b""
        old, new = (list(self.dates(own)) for own in (checks.ends_of(array), self.labels))
        dates = monthly(old if len(old) > 1 else sorted({*old, *new}), new)
        try:
            return b"" if dates is None else self._encoded(self.axis, dates.values).tobytes()
        except ValueError:
            return b""

    def stage(self, stage: Stage, by_labels: bool) -> None:
        """Writes every block into the scratch, with Dask where it is a Dask array."""
        lazy = []
        if by_labels:
            self._stage_bounds(stage)
        # Placing by labels has staged those already.
        for path in self.blocks.keys() - ({self.axis} if by_labels else set()):
            scratch, done = self._scratch(stage, path, False), 0
            for start, stop in stage.runs():
                block, corner = (
                    self._along(path, slice(done, done + stop - start)),
                    [*scratch.lower],
                )
                corner[scratch.dimension_names.index(self.axis)] = start
                if isinstance(block, np.ndarray):
                    scratch.write(block, corner)
                else:
                    lazy.append(store(block, scratch, corner, compute=False))
                done += stop - start
        if lazy:
            _compute(lazy)

    def _stage_bounds(self, stage: Stage) -> None:
        """Gives the labels that are added their cells' bounds, spaced as the stored ones are."""
        labels = self.arrays.get(self.axis)
        name = None if labels is None else labels.attrs.get("bounds")
        growth = [range(*ends) for ends in stage.growth()]
        is_given = name in self.blocks and sum(map(len, growth)) <= sum(
            len(range(max(start, own.start), min(stop, own.stop)))
            for start, stop in stage.runs()
            for own in growth
        )
        if labels is None or name not in self.arrays or is_given or not len(labels):
            return
        bounds = self.arrays[name]
        if bounds.dimension_names[0] != self.axis or bounds.ndim != 2:
            return
        added = Array(labels._location, stage.array(self.axis, True)[0])
        found = {
            own.start: self._bounds_for(name, added.at[own.start : own.stop])
            for own in growth
            if own
        }
        if all(values is not None for values in found.values()):
            for start, values in found.items():
                self._scratch(stage, name, True).write(values, [start, bounds.lower[1]])

    def _bounds_for(self, name: str, new: Any) -> Any:
        """The stored bounds of these stored labels, or None if the others show no rule."""
        labels, bounds = (checks.ends_of(self.arrays[own]) for own in (self.axis, name))
        if not is_time(self.stored[name]):
            offsets = bounds - labels[:, None]
            is_fixed = np.allclose(offsets, offsets[0])
            return (new[:, None] + offsets[0]).astype(bounds.dtype) if is_fixed else None
        ends = np.unique(np.r_[: checks.END, -checks.END : 0] % len(self.arrays[name]))
        sides = [self.stored[name][ends, at].to_index() for at in range(bounds.shape[1])]
        sides = [like(list(self.dates(labels)), list(side), self.dates(new)) for side in sides]
        return None if None in sides else self._encoded(name, np.array(sides).T)

    def _encoded(self, path: str, values: Any) -> Any:
        stored = self.stored[path]
        return encode(path, xr.Variable(stored.dims, values), stored, self.arrays[path].dtype)

    def _along(self, path: str, key: Any) -> Any:
        return self.blocks[path][(slice(None),) * self.stored[path].dims.index(self.axis) + (key,)]

    def _scratch(self, stage: Stage, path: str, is_whole: bool) -> Array:
        handle, below = stage.array(path, is_whole)
        return Array(self.arrays[path]._location.child(below), handle)


def _compute(lazy: list[Any]) -> None:
    from dask import base, config, system, threaded

    if base.get_scheduler(collections=lazy) is not threaded.get:
        base.compute(*lazy)
        return
    # After a failure Dask leaves tasks running. With a pool of our own, we wait for them.
    with ThreadPoolExecutor(config.get("num_workers", None) or system.CPU_COUNT) as pool:
        base.compute(*lazy, pool=pool)
