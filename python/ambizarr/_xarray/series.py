"""Writing xarray datasets and trees along a dimension of a group.

xarray encodes the values. The library decides where they go, and makes them appear at once.
"""

from __future__ import annotations

import contextlib
import warnings
from collections.abc import Callable, Mapping
from datetime import date
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from .._array import Array
from . import checks, create, steps
from .encoding import is_time
from .members import Members, arrays_of, inherited
from .parts import Part
from .variables import decode_lazily, index_of

if TYPE_CHECKING:
    from .._native import Stage

# Writes one part. It calls its second argument once its own data is staged.
Writer = Callable[[Part, Callable[[], None]], Any]
# Datasets, by their paths with a last slash.
Nodes = dict[str, xr.Dataset]
# For each group that owns the dimension, the datasets from that group down.
Shares = dict[str, Nodes]


def write(
    group: Members, data: Any, axis: str, form: str | None, step: steps.Step | None, allow_gap: bool
) -> None:
    given = steps.spelled(step)

    def one(part: Part, then: Callable[[], None]) -> None:
        if axis not in part.blocks:
            raise ValueError(
                f"`write` places data by the coordinate `{axis}`, "
                "which the data and the group must both have"
            )
        part.match_stored_times()
        part.sort(given or part.group._handle.series(axis, None).remembered_step())

        def fill(stage: Stage) -> None:
            part.stage(stage)
            then()

        def name(at: int) -> str:
            return str(part.dates(part.labels)[at])

        part.series(form, given, allow_gap).write(part.labels.tobytes(), name, fill)

    shares, rest = _shares(group, data, axis)
    # Bad labels or a bad step must not start an empty group.
    for nodes in shares.values():
        if axis in nodes[""].coords:
            checks.check_placeable(axis, nodes[""], given)
    _start(group, shares, rest, axis)
    _each(_parts(group, shares, rest, axis, by_labels=True), one)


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

    taken: range = _each(_parts(group, *_shares(group, data, axis), axis, by_labels=False), one)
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
            index = index_of(axis, labels, stored)
            if not (index.is_monotonic_increasing or index.is_monotonic_decreasing):
                raise ValueError(
                    f"the values of `{axis}` in {owner!r} are missing or out of order; "
                    "`trim` takes positions"
                )
            indexed = xr.DataArray(stored, {axis: index}, axis)
            span = _as_text(wanted) if isinstance(index, xr.CFTimeIndex) else wanted
            if not len(left := indexed.sel({axis: span}).values):
                raise ValueError(
                    f"no `{axis}` of {owner!r} lies in {wanted}, so everything would be deleted"
                )
            ends = [(wanted.start, left[:1]), (wanted.stop, left[-1:])]
            series = owner._handle.series(axis, None)
            kept.append((series, [None if end is None else own.tobytes() for end, own in ends]))
    for series, (first, last) in kept:
        series.keep(first, last)


def _as_text(span: slice) -> slice:
    """NumPy's and Python's dates compare with no other calendar's, but their text does."""

    def text(end: Any) -> Any:
        return str(np.datetime64(end, "s")) if isinstance(end, np.datetime64 | date) else end

    return slice(text(span.start), text(span.stop))


def _owners(group: Members, axis: str) -> list[Members]:
    """The group and those below it that have a coordinate array `axis`."""
    members = {} if group._handle.is_volume() else {name: group[name] for name in group}
    owners = [group] if getattr(members.get(axis), "dimension_names", None) == (axis,) else []
    subgroups = (own for own in members.values() if not isinstance(own, Array))
    return owners + [owner for own in subgroups for owner in _owners(own, axis)]


def _at(group: Members, prefix: str) -> Any:
    return group.get(prefix[:-1]) if prefix else group


def _start(group: Members, shares: Shares, rest: Nodes, axis: str) -> None:
    """Makes the arrays of each group that has none along `axis` yet, and the rest of their tree."""
    unstarted = []
    for path, nodes in shares.items():
        owner = _at(group, path)
        if axis not in nodes[""].coords or group._handle.is_volume() or isinstance(owner, Array):
            continue
        if owner is not None and inherited(owner, [axis]):
            raise ValueError(
                f"{owner!r} inherits `{axis}`; write a DataTree to the group that has it"
            )
        if owner is None or create.is_unstarted(owner, axis):
            unstarted.append(path)
    # What the others inherit comes first.
    for path, data in rest.items() if unstarted else ():
        create.start(create.subgroup(group, path), {"": data}, axis)
    for path in unstarted:
        create.start(create.subgroup(group, path), shares[path], axis)


def _parts(group: Members, shares: Shares, rest: Nodes, axis: str, by_labels: bool) -> list[Part]:
    """One for the group, and one for each subgroup that has a coordinate array of its own."""
    for path in [*shares, *rest]:
        if (node := _at(group, path)) is None or isinstance(node, Array):
            raise ValueError(f"the group has no subgroup `{path[:-1]}`; leave it out")
        if path in rest:
            stored = decode_lazily(arrays_of(node))
            checks.check_the_rest(axis, stored, checks.tidied(rest[path], stored))
    return [Part(_at(group, path), nodes, axis, by_labels) for path, nodes in shares.items()]


def _shares(group: Members, data: Any, axis: str) -> tuple[Shares, Nodes]:
    """The datasets that go along `axis`, and those of a tree that lie outside its reach."""
    if isinstance(data, xr.DataArray) and data.name == axis:
        data = xr.Dataset(coords={axis: data.variable})
    elif isinstance(data, xr.DataArray) and data.name is not None:
        data = data.to_dataset()
    if isinstance(data, xr.Dataset):
        return {"": {"": data}}, {}
    if not isinstance(data, xr.DataTree):
        raise TypeError(f"a group takes an xarray Dataset or DataTree, not {type(data).__name__}")
    owners: Shares = {}
    rest: Nodes = {}
    for node in data.subtree:
        prefix = "" if node is data else f"{node.relative_to(data)}/"
        own = node.to_dataset(inherit=node is data)
        above = [path for path in owners if prefix.startswith(path)]
        has_it = axis in own.dims or axis in node.coords
        if has_it and (prefix + axis in group or axis in own.coords or not above):
            labels = {axis: node[axis].variable} if axis in node.coords else {}
            owners[prefix] = {"": own.assign_coords(labels)}
        elif above:
            nodes = owners[above[-1]]
            # A tree hands a scalar down to no child, but a single step needs it there.
            is_single = axis not in nodes[""].dims
            labels = {axis: nodes[""].variables[axis]} if is_single else {}
            nodes[prefix.removeprefix(above[-1])] = own.assign_coords(labels)
        elif own.variables or own.attrs:
            rest[prefix] = own
    if not owners:
        raise ValueError(f"the data has no dimension `{axis}`")
    return owners, rest


def _each(parts: list[Part], writer: Writer) -> Any:
    """Stages every part before the first is stored, so that a failure in one changes none."""
    rest = [parts[1:]] if len(parts) > 1 else []
    return writer(parts[0], lambda: _each(rest.pop(), writer) if rest else None)
