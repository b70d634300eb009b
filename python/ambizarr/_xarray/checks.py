"""Whether a dataset goes with the group that it is to join."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from .._array import Array
from . import steps
from .encoding import kind_of_time
from .variables import index_of

# How many labels at each end stand for a series that is in order.
END = 16


def tidied(data: xr.Dataset, stored: Mapping[str, Any]) -> xr.Dataset:
    """The data decoded, and with the stored dimensions that `isel(time=0)` and the like drop."""
    for name, variable in data.variables.items():
        if getattr(variable.dtype, "tz", None):
            raise ValueError(f"`{name}` has a time zone; convert it to UTC, and drop the zone")
    data = xr.decode_cf(data.copy(), decode_coords=False)
    singles = {name for name, own in data.coords.items() if own.size == 1}
    variables = dict(data.variables)
    for name in variables.keys() & stored.keys():
        own = variables[name]
        if dropped := [d for d in stored[str(name)].dims if d in singles and d not in own.dims]:
            variables[name] = own.to_base_variable().set_dims((*dropped, *own.dims))
    return xr.Dataset(variables, attrs=data.attrs).set_coords(list(data.coords))


def check_placeable(axis: str, data: xr.Dataset, step: str | None) -> None:
    """Refuses values of `axis` that have no place, and a step of the wrong kind for them."""
    labels = tidied(xr.Dataset(coords={axis: data.variables[axis]}), {}).variables[axis]
    are_times = kind_of_time(labels) is not None
    if not are_times and labels.dtype.kind not in "iuf":
        raise ValueError(
            f"`{axis}` holds {labels.dtype}, which has no order to place data by; "
            "make it dates or numbers, or use `append`"
        )
    if labels.isnull().any():
        raise ValueError(f"a value of the data's `{axis}` is missing; give it, or drop that step")
    steps.check(step, are_times)


def locate(dim: str, new: Any, old: Any) -> Any:
    """Where each `new` value of a coordinate is among the `old` ones, which must have them all."""
    if new.dtype.kind == old.dtype.kind == "f":
        # 0.1 is the same latitude as a float32 and as a float64.
        narrower = min(new.dtype, old.dtype, key=lambda own: own.itemsize)
        new, old = new.astype(narrower), old.astype(narrower)
    ours, theirs = (pd.Index(own.tolist() if own.dtype.kind == "T" else own) for own in (new, old))
    if ours.equals(theirs):
        return np.arange(len(old))
    if not (ours.is_unique and theirs.is_unique):
        raise ValueError(f"`{dim}` differs from the group's, and repeats values; match it")
    places = theirs.get_indexer(ours)
    if len(lacking := new[places < 0]):
        near, add = "", f"add them first with `group.write(data[{dim!r}], {dim!r})`"
        if new.dtype.kind in "STU" or isinstance(lacking[0], str):
            add = f"first `append` them along `{dim}`, with every variable that has it"
        if len(old) and new.dtype.kind in "iuf" and old.dtype.kind in "iuf":
            near = f" (its nearest is {old[np.argmin(abs(old - float(lacking[0])))]!s})"
        raise ValueError(
            f"`{dim}` differs from the group's, which lacks {len(lacking)} of its {len(new)} "
            f"values, such as {lacking[0]!s}{near}; use `assign_coords` if they are the same "
            f"places, or else {add}"
        )
    return places


def lined_up(value: Any, dim: str, old: Any) -> Any:
    """An xarray `value` on the `old` values of a coordinate, missing where it has none."""
    places = locate(dim, value[dim].values, old)
    value = value.assign_coords({dim: old[places]})
    if np.array_equal(places, np.arange(len(old))):
        return value
    if isinstance(value, xr.DataArray) and len(places) < len(old):
        # With NaN among them, xarray would make these into objects, which cannot be stored.
        if value.dtype.kind == "b":
            value = value.astype("float32")
        elif value.dtype.kind in "OSTU" and not kind_of_time(value.variable):
            return value.reindex({dim: old}, fill_value="")
    return value.reindex({dim: old})


def check_the_rest(
    axis: str, stored: Mapping[Any, Any], data: xr.Dataset, is_single: bool = False
) -> None:
    """What does not run along `axis` is not written, and so must be as it is stored.

    Data that `is_single` came as one step, with `axis` as a scalar.
    """
    for name in dict.fromkeys([*data.indexes, *data.variables]):
        new, old = data.variables[name], stored.get(name)
        if old is None:
            along = f".expand_dims({axis!r})" if is_single and name in data.data_vars else ""
            raise ValueError(
                f"the group has no `{name}`; leave it out with `drop_vars`, and to add it, "
                f"follow the write with `group[{name!r}] = data[{name!r}]{along}`"
            )
        sizes = {
            dim: data.sizes.get(dim) if dim == axis else size for dim, size in old.sizes.items()
        }
        if dict(new.sizes) != sizes:
            raise ValueError(f"`{name}` has sizes {dict(new.sizes)}, but the group needs {sizes}")
        if axis not in old.dims and (how := _difference(new.transpose(*old.dims), old)):
            way_out = "match it"
            if name not in data.indexes:
                way_out += (
                    f", use `drop_vars`, or let it vary with `group[{name!r}] = "
                    f"stored[{name!r}].expand_dims({axis}=stored[{axis!r}])`"
                )
            raise ValueError(f"`{name}` differs from the group's: {how}; {way_out}")


def _difference(new: Any, old: Any) -> str | None:
    is_text = old.dtype.kind in "OSTU"
    ours, theirs = (np.ravel(own.values.astype(object) if is_text else own) for own in (new, old))
    differs = (ours != theirs) & ((ours == ours) | (theirs == theirs))
    if not differs.any():
        return None
    at = np.argmax(differs)
    return f"it has {ours[at]!s} for {theirs[at]!s}, and {differs.sum()} of {len(ours)} differ"


def ends_of(array: Array) -> Any:
    """The first and the last elements of a coordinate array."""
    return array[...] if len(array) <= 2 * END else np.concatenate([array[:END], array[-END:]])


def check_labels(axis: str, array: Array, block: Any, in_front: bool, are_times: bool) -> None:
    """Refuses labels that the group has already, and times that would be out of order.

    They are judged as they will be read, since storing them may round them.
    """
    if are_times:
        run = np.concatenate([block, ends_of(array)][:: 1 if in_front else -1])
        if np.all(run[:-1] < run[1:]):
            return
    labels = array[...]
    old, new = (index_of(axis, array, raw) for raw in (labels, block))
    if are_times and _has_unwritten(labels, array.fill_value):
        raise ValueError(
            f"the group's `{axis}` seems to lack some times; if it was grown without them, write "
            "them or trim it"
        )
    joined = new.append(old) if in_front else old.append(new)
    if len(shared := new.intersection(old)):
        raise ValueError(
            f"the group has `{axis}` {shared[0]} already; leave the overlap out, or use `write`"
        )
    if not new.is_unique:
        raise ValueError(f"`{axis}` {new[new.duplicated()][0]} would be stored twice")
    if are_times and old.is_monotonic_increasing and not joined.is_monotonic_increasing:
        side = f"end before {old.min()}" if in_front else f"start after {old.max()}"
        raise ValueError(f"`{axis}` must increase and {side}, to keep the group in order")


def _has_unwritten(times: Any, fill: Any) -> bool:
    """The fill value may be a real time, as the first is, unless it repeats or is out of order."""

    def is_ordered(run: Any) -> bool:
        return bool(np.all(run[:-1] <= run[1:]) or np.all(run[:-1] >= run[1:]))

    is_blank = (times == fill) | (times != times)
    return int(is_blank.sum()) > 1 or (is_ordered(times[~is_blank]) and not is_ordered(times))
