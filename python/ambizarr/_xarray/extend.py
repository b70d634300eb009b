"""Writing an xarray dataset at either end of a group.

All that can be is checked before growing, and the group grows only if that end has not moved since.
The dimension's own labels are written last. Until then they hold the fill value, which keeps a
rival from building on them, and shows that a write has failed.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr

from .._array import Array
from .._dask import store
from .._native import Change, Group
from .encoding import encode, is_time
from .variables import arrays_of, decode, decode_as


def extend(
    group: Mapping[str, object],
    handle: Group,
    data: xr.Dataset,
    axis: str,
    in_front: bool,
    form: str | None,
) -> range:
    if not isinstance(data, xr.Dataset):
        raise TypeError(f"a group takes an xarray.Dataset, not {type(data).__name__}")
    if handle.is_volume():
        raise ValueError(f"{group!r} is a volume; write to it with `open_volume`")
    for name, variable in data.variables.items():
        if getattr(variable.dtype, "tz", None):
            raise ValueError(f"`{name}` has a time zone; convert it to UTC, and drop the zone")
    arrays = arrays_of(group)
    stored, data = decode(arrays, {}), xr.decode_cf(data.copy(), decode_coords=False)
    if axis in data.coords and axis not in data.dims:
        data = _as_one_step(axis, stored, data)
    names = _names_along(axis, stored, data)
    _check_the_rest(axis, stored, data)
    blocks = {
        name: encode(name, data.variables[name], stored.variables[name], arrays[name].dtype)
        for name in names
    }
    if axis in stored.indexes:
        _check_labels(axis, stored, arrays[axis], blocks[axis], in_front)

    count, first = data.sizes[axis], arrays[axis if axis in names else names[0]]
    edge = (first.lower if in_front else first.upper)[first.dimension_names.index(axis)]
    taken = range(edge - count, edge) if in_front else range(edge, edge + count)
    if not taken:
        return taken
    growth = Change.extend(axis, count, in_front).form(form).if_edge_is(edge)
    if inner := [path for path in handle.reached_by(growth) if "/" in path]:
        raise ValueError(f"{inner}, in subgroups, have `{axis}` too; use `grow`, and write each")
    handle.apply(growth)
    try:
        _write(group, blocks, axis, taken.start)
    except BaseException as error:
        undo = f"resize({'lower' if in_front else 'upper'}={edge}, axis={axis!r}, allow_trim=True)"
        error.add_note(f"The group has grown. Unless it has grown again, `{undo}` undoes that.")
        raise
    return taken


def _as_one_step(axis: str, stored: xr.Dataset, data: xr.Dataset) -> xr.Dataset:
    """Gives back the dimension that `isel(time=0)` drops."""
    variables = dict(data.variables)
    for name, variable in variables.items():
        if name in stored.variables and axis in stored[name].dims:
            variables[name] = variable.set_dims((axis, *variable.dims))
    return xr.Dataset(variables)


def _names_along(axis: str, stored: xr.Dataset, data: xr.Dataset) -> list[str]:
    theirs, ours = (
        {str(name) for name, variable in dataset.variables.items() if axis in variable.dims}
        for dataset in (stored, data)
    )
    if not theirs:
        raise ValueError(f"the group has no dimension `{axis}`; it has {list(stored.dims)}")
    if ours != theirs:
        raise ValueError(
            f"along `{axis}` the data must hold {sorted(theirs)}, as the group does, "
            f"but it holds {sorted(ours)}"
        )
    return sorted(theirs)


def _check_the_rest(axis: str, stored: xr.Dataset, data: xr.Dataset) -> None:
    """What does not run along `axis` is not written, and so must be as it is stored."""
    for name in dict.fromkeys([*data.indexes, *data.variables]):
        new, old = data.variables[name], stored.variables.get(name)
        if old is None:
            raise ValueError(f"the group has no `{name}`; leave it out, with `drop_vars`")
        sizes = {dim: data.sizes[dim] if dim == axis else size for dim, size in old.sizes.items()}
        if dict(new.sizes) != sizes:
            raise ValueError(f"`{name}` has sizes {dict(new.sizes)}, but the group needs {sizes}")
        if axis not in old.dims and not _are_equal(new.transpose(*old.dims), old):
            way_out = "match it" if name in data.coords else "match it, or use `drop_vars`"
            raise ValueError(f"`{name}` differs from the group's; {way_out}")


def _are_equal(new: Any, old: Any) -> bool:
    if old.dtype.kind in "OSTU":
        return bool(new.values.tolist() == old.values.tolist())
    return bool(new.equals(old))


def _check_labels(axis: str, stored: xr.Dataset, array: Array, block: Any, in_front: bool) -> None:
    """Refuses labels that the group has already, and times that would be out of order.

    They are judged as they will be read, since storing them may round them.
    """
    # Read once, since a rival's labels may land between two reads.
    labels = array[...]
    old, new = (decode_as(axis, array, raw).indexes[axis] for raw in (labels, block))
    if is_time(stored[axis]) and _has_unwritten(labels, array.fill_value):
        raise ValueError(
            f"the group's `{axis}` seems to lack some times; if another writer is at work, wait "
            "for it, and if one has failed, trim what it added"
        )
    joined = new.append(old) if in_front else old.append(new)
    if len(shared := new.intersection(old)):
        raise ValueError(f"the group has `{axis}` {shared[0]} already; leave the overlap out")
    if not new.is_unique:
        raise ValueError(f"`{axis}` {new[new.duplicated()][0]} would be stored twice")
    if is_time(stored[axis]) and old.is_monotonic_increasing and not joined.is_monotonic_increasing:
        side = f"end before {old.min()}" if in_front else f"start after {old.max()}"
        raise ValueError(f"`{axis}` must increase and {side}, to keep the group in order")


def _has_unwritten(times: Any, fill: Any) -> bool:
    """The fill value may be a real time, as the first is, unless it repeats or is out of order."""

    def is_ordered(run: Any) -> bool:
        return bool(np.all(run[:-1] <= run[1:]) or np.all(run[:-1] >= run[1:]))

    is_blank = (times == fill) | (times != times)
    return int(is_blank.sum()) > 1 or (is_ordered(times[~is_blank]) and not is_ordered(times))


def _write(group: Mapping[str, object], blocks: dict[str, Any], axis: str, start: int) -> None:
    arrays, lazy = arrays_of(group), []
    for name, block in blocks.items():
        corner = list(arrays[name].lower)
        corner[arrays[name].dimension_names.index(axis)] = start
        if not isinstance(block, np.ndarray):
            lazy.append(store(block, arrays[name], corner, compute=False))
        elif name != axis:
            arrays[name].write(block, corner)
    if lazy:
        from dask.base import compute

        compute(*lazy)
    if isinstance(blocks.get(axis), np.ndarray):
        arrays[axis].write(blocks[axis], start)
