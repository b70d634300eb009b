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
from . import checks, create, steps
from .encoding import is_time
from .members import Members
from .parts import Part
from .variables import index_of

if TYPE_CHECKING:
    from .._native import Stage

# Writes one part. It calls its second argument once its own data is staged.
Writer = Callable[[Part, Callable[[], None]], Any]


def write(
    group: Members, data: Any, axis: str, form: str | None, step: steps.Step | None, allow_gap: bool
) -> None:
    def one(part: Part, then: Callable[[], None]) -> None:
        if axis not in part.blocks:
            raise ValueError(
                f"`write` places data by the coordinate `{axis}`, "
                "which the data and the group must both have"
            )
        given = steps.spelled(step)
        part.match_stored_times()
        part.sort(given or part.group._handle.series(axis, None).remembered_step())

        def fill(stage: Stage) -> None:
            part.stage(stage)
            then()

        def name(at: int) -> str:
            return str(part.dates(part.labels)[at])

        part.series(form, given, allow_gap).write(part.labels.tobytes(), name, fill)

    _each(_parts(group, data, axis, by_labels=True), one)


def extend(group: Members, data: Any, axis: str, in_front: bool, form: str | None) -> range:
    def one(part: Part, then: Callable[[], None]) -> range:
        series, gaps = part.group._handle.series(axis, form), [0]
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
                    gaps[0] = part.series(None).gap(part.labels.tobytes()) if are_times else 0
            part.stage(stage)
            then()

        taken = range(*series.extend(part.count, in_front, fill))
        if gaps[0]:
            warnings.warn(
                f"{gaps[0]} steps of `{axis}` are skipped, and can never be stored; "
                "`write` leaves room for them",
                stacklevel=2,
            )
        return taken

    taken: range = _each(_parts(group, data, axis, by_labels=False), one)
    return taken


def keep(group: Members, ranges: Mapping[str, slice]) -> None:
    kept = []
    for axis, wanted in ranges.items():
        if not (owners := _owners(group, axis)):
            raise ValueError(f"the group has no coordinate `{axis}`; `trim` takes positions")
        if not isinstance(wanted, slice) or wanted.step is not None:
            raise TypeError(f"`{axis}` needs a slice without a step, not {wanted!r}")
        for owner in owners:
            stored = (labels := owner[axis])[...]
            indexed = xr.DataArray(stored, {axis: index_of(axis, labels, stored)}, axis)
            if not len(left := indexed.sel({axis: wanted}).values):
                raise ValueError(
                    f"no `{axis}` of {owner!r} lies in {wanted}, so everything would be deleted"
                )
            ends = [(wanted.start, left[:1]), (wanted.stop, left[-1:])]
            series = owner._handle.series(axis, None)
            kept.append((series, [None if end is None else own.tobytes() for end, own in ends]))
    for series, (first, last) in kept:
        series.keep(first, last)


def _owners(group: Members, axis: str) -> list[Members]:
    """The group and those below it that have a coordinate array `axis`."""
    members = {} if group._handle.is_volume() else {name: group[name] for name in group}
    owners = [group] if getattr(members.get(axis), "dimension_names", None) == (axis,) else []
    subgroups = (own for own in members.values() if not isinstance(own, Array))
    return owners + [owner for own in subgroups for owner in _owners(own, axis)]


def _parts(group: Members, data: Any, axis: str, by_labels: bool) -> list[Part]:
    """One for the group, and one for each subgroup that has a coordinate array of its own."""
    parts = []
    for path, nodes in _shares(group, data, axis).items():
        is_labelled = by_labels and axis in nodes[""].coords and not group._handle.is_volume()
        owner: Any = group.get(path[:-1]) if path else group
        if is_labelled and (owner is None or create.is_unstarted(owner, axis)):
            create.start(owner := create.subgroup(group, path), nodes, axis)
        if owner is None:
            raise ValueError(f"the group has no subgroup `{path[:-1]}`; leave it out")
        parts.append(Part(owner, nodes, axis, by_labels))
    return parts


def _shares(group: Members, data: Any, axis: str) -> dict[str, dict[str, xr.Dataset]]:
    """The datasets for each group that owns the dimension, by their paths from that group."""
    if isinstance(data, xr.DataArray) and data.name is not None:
        data = data.to_dataset()
    if isinstance(data, xr.Dataset):
        return {"": {"": data}}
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
    return owners


def _each(parts: list[Part], writer: Writer) -> Any:
    """Stages every part before the first is stored, so that a failure in one changes none."""
    rest = [parts[1:]] if len(parts) > 1 else []
    return writer(parts[0], lambda: _each(rest.pop(), writer) if rest else None)
