"""One group's share of a write: its variables, encoded as they are stored, and staging them."""

from __future__ import annotations

import itertools
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from .. import _native
from .._array import Array
from .._dask import store
from . import checks, steps
from .encoding import encode, is_time, kind_of_time
from .members import Members, arrays_of, inherited
from .months import like, monthly
from .variables import decode_lazily, index_of

if TYPE_CHECKING:
    from .._native import Series, Stage


class Part:
    """The data for a group that owns the dimension, and for the subgroups that inherit it.

    `nodes` holds each one's dataset, by its path from the group with a last slash. Data that is
    placed `by_labels` may cover the other dimensions in part, and in any order.
    """

    def __init__(
        self, group: Members, nodes: dict[str, xr.Dataset], axis: str, by_labels: bool
    ) -> None:
        if group._handle.is_volume():
            raise ValueError(f"{group!r} is a volume; write to it with `open_volume`")
        self.group, self.axis, self.by_labels = group, axis, by_labels
        # For each other dimension that is not given just as stored, the positions of its values.
        self.places: dict[str, Any] = {}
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
        axis = self.axis
        arrays = arrays_of(node) | inherited(node, data.indexes.keys() - {axis})
        stored = decode_lazily(arrays)
        if (
            not prefix
            and not any(axis in own.dimension_names for own in arrays.values())
            and axis not in data.dims
        ):
            raise ValueError(f"neither the group nor the data has a dimension `{axis}`")
        # A child has the values of `axis` only so that a single step gets its dimension back.
        lent = {axis: self.stored[axis]} if prefix and axis in self.stored else {}
        is_single = axis in data.coords and axis not in data.dims
        data = checks.tidied(data, stored | lent).drop_vars(list(lent), errors="ignore")
        if data.variables.keys() - stored.keys():
            # An array that is half replaced is out of sight, and this says so.
            _native.Gate(node._location.store)
        if self.by_labels and not prefix:
            for dim in (data.indexes.keys() & stored.keys()) - {axis}:
                places = checks.locate(str(dim), data[dim].values, labels := stored[dim].values)
                data = data.assign_coords({dim: labels[places]})
                if not np.array_equal(places, np.arange(len(labels))):
                    self.places[str(dim)] = places
        if prefix and (own := self.places.keys() & set(node)):
            raise ValueError(f"`{prefix}` has its own `{own.pop()}`; write to it separately")
        data = data.isel({d: np.argsort(p) for d, p in self.places.items()}, missing_dims="ignore")
        covered = {dim: np.sort(places) for dim, places in self.places.items()}
        there = {name: own.isel(covered, missing_dims="ignore") for name, own in stored.items()}
        checks.check_the_rest(axis, there, data, is_single)
        self.count = max(self.count, data.sizes.get(axis, 0))
        for name, array in arrays.items():
            self.arrays[prefix + name], self.stored[prefix + name] = array, stored[name]
            if name in data.variables and axis in stored[name].dims:
                path, new = prefix + name, data.variables[name]
                rounds_times = not self.by_labels
                self.blocks[path] = encode(path, new, stored[name], array.dtype, rounds_times)

    @property
    def labels(self) -> Any:
        """The data's coordinate values, as they are stored."""
        return np.asarray(self.blocks[self.axis])

    def dates(self, elements: Any) -> Any:
        return index_of(self.axis, self.arrays[self.axis], elements)

    def sort(self, step: str | None) -> None:
        """Puts the data in the order of the stored labels. If they have none, it may set that."""
        ends, order = checks.ends_of(self.arrays[self.axis]), np.argsort(self.labels, kind="stable")
        if len(ends) > 1:
            descends = ends[0] > ends[-1]
        else:
            # Times that come newest first say more about the files' order than about the axis.
            descends = (step or "").startswith("-") or (
                not kind_of_time(self.stored[self.axis]) and bool(np.all(np.diff(order) < 0))
            )
        order = order[::-1] if descends else order
        if len(twice := np.flatnonzero(np.diff(self.labels[order]) == 0)):
            raise ValueError(
                f"`{self.axis}` {self.dates(self.labels[order])[twice[0]]} would be stored twice"
            )
        if np.any(np.diff(order) < 0):
            self.blocks = {path: self._along(path, order) for path in self.blocks}

    def match_stored_times(self) -> None:
        """Gives a time the float that is stored for it, which other arithmetic may have made."""
        array, variable, new = self.arrays[self.axis], self.stored[self.axis], self.labels
        if array.dtype.kind != "f" or not is_time(variable) or not (len(array) and len(new)):
            return
        slack = 1e-6 / steps.unit_of(variable).total_seconds() + 2 * np.spacing(
            abs(new), dtype=float
        )
        slack, ends = np.minimum(slack, 1e-4), checks.ends_of(array)
        if np.any((ends.min() - slack <= new) & (new <= ends.max() + slack)):
            old = np.sort(array[...])
            near = old[np.searchsorted(old, new - slack).clip(max=len(old) - 1)]
            self.blocks[self.axis] = np.where(abs(near - new) <= slack, near, new)

    def series(self, form: str | None, step: str | None = None, allow_gap: bool = False) -> Series:
        """The library's handle, which is told what takes a calendar or xarray to know."""
        series, stored_step, ruler = self.group._handle.series(self.axis, form), None, b""
        known, variable = step or series.remembered_step(), self.stored[self.axis]
        if kind_of_time(variable) and known != "irregular":
            if known is None or steps.months_in(known):
                ruler = self._ruler(known)
            else:
                stored_step = steps.duration(known) / steps.unit_of(variable)
                if stored_step % 1 and self.arrays[self.axis].dtype.kind != "f":
                    unit = steps.unit_for(steps.duration(known).to_numpy())
                    raise ValueError(
                        f"`{self.axis}` is stored in units too coarse for a step of {known}; "
                        f"first call the group's `widen({self.axis!r}, {unit!r})`"
                    )
        for dim in self.places:
            series = series.within(dim, self._runs(dim))
        return series.spaced(step, stored_step, ruler, allow_gap)

    def _ruler(self, step: str | None) -> bytes:
        """The labels of every month from the data's to the stored ones, if the axis is monthly."""
        ends, months = checks.ends_of(self.arrays[self.axis]), steps.months_in(step or "")
        reach = list(self.dates(np.concatenate([ends, self.labels])))
        # Too few stored dates need the data's to show a rule, and a single one shows none.
        uses_data = len(ends) < 2 and (months or len(self.labels) > 1)
        dates = monthly(sorted(set(reach if uses_data else reach[: len(ends)])), reach, months)
        if dates is None and step and reach:
            raise ValueError(
                f"the dates of `{self.axis}` are off its step of {step}; "
                'give another `step`, or step="irregular" to leave no room'
            )
        if dates is None:
            return b""
        try:
            return bytes(self._encoded(self.axis, dates.values).tobytes())
        except ValueError:
            # The middle of a month may be finer than the stored unit.
            return bytes(self._encoded(self.axis, dates.to_index().floor("D").values).tobytes())

    def _runs(self, dim: str) -> list[tuple[int, int]]:
        """The coordinates that the data covers on another dimension."""
        covered = np.sort(self.places[dim]) + self.arrays[dim].lower[0]
        runs = np.split(covered, np.flatnonzero(np.diff(covered) > 1) + 1)
        return [(int(run[0]), int(run[-1]) + 1) for run in runs if len(run)]

    def stage(self, stage: Stage) -> None:
        """Writes every block into the scratch, with Dask where it is a Dask array."""
        lazy, runs = [], {self.axis: stage.runs()} | {dim: self._runs(dim) for dim in self.places}
        if self.by_labels:
            # Opening the labels' scratch checks that their units are still the same.
            self._scratch(stage, self.axis, True)
            self._stage_bounds(stage)
        # Placing by labels has staged those already.
        for path in self.blocks.keys() - ({self.axis} if self.by_labels else set()):
            scratch = self._scratch(stage, path, False)
            axes = zip(self.stored[path].dims, scratch.lower, scratch.upper, strict=True)
            for box in itertools.product(*(_pieces(runs.get(d, [(a, b)])) for d, a, b in axes)):
                corner, key = zip(*box, strict=True)
                if isinstance(block := self.blocks[path][key], np.ndarray):
                    scratch.write(block, corner)
                else:
                    lazy.append(store(block, scratch, corner, compute=False))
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
        if labels is None or name not in self.arrays or is_given:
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
        if len(labels) < 3 and name in self.blocks:
            labels, firsts = np.unique(np.r_[labels, self.labels], return_index=True)
            bounds = np.concatenate([bounds, np.asarray(self.blocks[name])])[firsts]
        if not len(labels):
            return None
        if not is_time(self.stored[name]):
            offsets = bounds - labels[:, None]
            is_fixed = np.allclose(offsets, offsets[0])
            return (new[:, None] + offsets[0]).astype(bounds.dtype) if is_fixed else None
        encoding = self.stored[name].encoding
        attributes = {key: encoding[key] for key in ("units", "calendar") if key in encoding}
        sides = [xr.decode_cf(xr.Dataset({"at": ("at", own, attributes)})) for own in bounds.T]
        dates, added = list(self.dates(labels)), self.dates(new)
        found = [like(dates, list(side.indexes["at"]), added) for side in sides]
        return None if None in found else self._encoded(name, np.array(found).T)

    def _encoded(self, path: str, values: Any) -> Any:
        stored = self.stored[path]
        return encode(path, xr.Variable(stored.dims, values), stored, self.arrays[path].dtype)

    def _along(self, path: str, key: Any) -> Any:
        return self.blocks[path][(slice(None),) * self.stored[path].dims.index(self.axis) + (key,)]

    def _scratch(self, stage: Stage, path: str, is_whole: bool) -> Array:
        handle, below = stage.array(path, is_whole)
        scratch = Array((array := self.arrays[path])._location.child(below), handle)
        if (scratch.dtype, scratch.attrs.get("units")) != (array.dtype, array.attrs.get("units")):
            raise OSError(f"`{path}` has just been replaced; repeat the write")
        return scratch


def _pieces(runs: list[tuple[int, int]]) -> list[tuple[int, slice]]:
    """Where each run of coordinates starts, and the slice of the data that goes there."""
    ends = [0, *itertools.accumulate(stop - start for start, stop in runs)]
    return [(run[0], slice(ends[at], ends[at + 1])) for at, run in enumerate(runs)]


def _compute(lazy: list[Any]) -> None:
    from dask import base, config, system, threaded

    if base.get_scheduler(collections=lazy) is not threaded.get:
        base.compute(*lazy)
        return
    # After a failure Dask leaves tasks running. With a pool of our own, we wait for them.
    with ThreadPoolExecutor(config.get("num_workers", None) or system.CPU_COUNT) as pool:
        base.compute(*lazy, pool=pool)
