"""Writing xarray datasets and trees along a dimension of a group.

xarray encodes the values. The library decides where they go, and makes them appear at once.
"""

from __future__ import annotations

import contextlib
import warnings
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import xarray as xr

from .._array import Array
from . import checks
from .encoding import is_time
from .members import Members
from .parts import Part
from .variables import index_of

if TYPE_CHECKING:
    from .._native import Stage

# Writes one part. It calls its second argument once its own data is staged.
Writer = Callable[[Part, Callable[[], None]], Any]


def write(group: Members, data: Any, axis: str, form: str | None) -> None:
    def one(part: Part, then: Callable[[], None]) -> None:
        if axis not in part.blocks:
            raise ValueError(
                f"`write` places data by the coordinate `{axis}`, "
                "which the data and the group must both have"
            )
        part.sort()

        def fill(stage: Stage) -> None:
            part.stage(stage, by_labels=True)
            then()

        series = part.group._handle.series(axis, form, part.ruler())
        if series.write(part.labels.tobytes(), lambda at: str(part.dates(part.labels)[at]), fill):
            warnings.warn(
                f"the data is off the step of `{axis}`, so no room is left for a gap", stacklevel=2
            )

    _each(_parts(group, data, axis), one)


def extend(group: Members, data: Any, axis: str, in_front: bool, form: str | None) -> range:
    def one(part: Part, then: Callable[[], None]) -> range:
        series, gaps = part.group._handle.series(axis, form, b""), [0]
        if (theirs := sorted(series.paths())) != (ours := sorted(part.blocks)):
            way_out = (
                "give a DataTree, or use `write`"
                if any("/" in path for path in theirs)
                else "or use `write`"
            )
            raise ValueError(
                f"along `{axis}` the data must hold {theirs}, as the group does, "
                f"but it holds {ours}; mend that, {way_out}"
            )

        def fill(stage: Stage) -> None:
            if axis in part.blocks and (labels := part.arrays[axis]).ndim == 1:
                labels.refresh()
                are_times = is_time(part.stored[axis])
                checks.check_labels(axis, labels, part.labels, in_front, are_times)
                with contextlib.suppress(ValueError):
                    ruled = part.group._handle.series(axis, None, part.ruler())
                    gaps[0] = ruled.gap(part.labels.tobytes()) if are_times else 0
            part.stage(stage, by_labels=False)
            then()

        taken = range(*series.extend(part.count, in_front, fill))
        if gaps[0]:
            warnings.warn(
                f"{gaps[0]} steps of `{axis}` are skipped, and can never be stored; "
                "`write` leaves room for them",
                stacklevel=2,
            )
        return taken

    taken: range = _each(_parts(group, data, axis), one)
    return taken


def keep(group: Members, ranges: Mapping[str, slice]) -> None:
    kept = []
    for axis, wanted in ranges.items():
        labels = group.get(axis)
        if not isinstance(labels, Array) or labels.dimension_names != (axis,):
            raise ValueError(f"the group has no coordinate `{axis}`; `trim` takes positions")
        if not isinstance(wanted, slice) or wanted.step is not None:
            raise TypeError(f"`{axis}` needs a slice without a step, not {wanted!r}")
        stored = labels[...]
        left = (
            xr.DataArray(stored, {axis: index_of(axis, labels, stored)}, axis)
            .sel({axis: wanted})
            .values
        )
        if not len(left):
            raise ValueError(f"no `{axis}` lies in {wanted}, so everything would be deleted")
        ends = [(wanted.start, left[:1]), (wanted.stop, left[-1:])]
        kept.append((axis, [None if end is None else own.tobytes() for end, own in ends]))
    for axis, (first, last) in kept:
        group._handle.series(axis, None, b"").keep(first, last)


def _parts(group: Members, data: Any, axis: str) -> list[Part]:
    """One for the group, and one for each subgroup that has a coordinate array of its own."""
    if isinstance(data, xr.DataArray) and data.name is not None:
        data = data.to_dataset()
    if isinstance(data, xr.Dataset):
        return [Part(group, {"": data}, axis)]
    if not isinstance(data, xr.DataTree):
        raise TypeError(f"a group takes an xarray Dataset or DataTree, not {type(data).__name__}")
    owners: dict[str, dict[str, xr.Dataset]] = {}
    for node in data.subtree:
        prefix = "" if node is data else f"{node.relative_to(data)}/"
        own, above = (
            node.to_dataset(inherit=node is data),
            [path for path in owners if prefix.startswith(path)],
        )
        if prefix + axis in group or (not above and axis in own.dims):
            labels = {axis: node[axis].variable} if axis in node.coords else {}
            owners[prefix] = {"": own.assign_coords(labels)}
        elif above:
            owners[above[-1]][prefix.removeprefix(above[-1])] = own
    owners = {
        path: nodes
        for path, nodes in owners.items()
        if axis in nodes[""].coords or axis in nodes[""].dims
    }
    if not owners:
        raise ValueError(f"the data has no dimension `{axis}`")
    groups: dict[str, Any] = {path: group[path[:-1]] if path else group for path in owners}
    return [Part(groups[path], nodes, axis) for path, nodes in owners.items()]


def _each(parts: list[Part], writer: Writer) -> Any:
    """Stages every part before the first is stored, so that a failure in one changes none."""
    rest = [parts[1:]] if len(parts) > 1 else []
    return writer(parts[0], lambda: _each(rest.pop(), writer) if rest else None)
