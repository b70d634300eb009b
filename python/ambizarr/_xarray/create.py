"""New arrays from xarray's variables: starting a group, adding to one, and widening one's array."""

from __future__ import annotations

import math
import time
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import xarray as xr

from .. import _native, _values
from .._array import Array, describe
from . import checks
from .encoding import PACKING, Encoder, calendar_of, kind_of_time
from .members import Members, arrays_of, inherited
from .steps import UNITS, unit_for
from .variables import decode_lazily

CHUNK_BYTES = 1 << 20
# How much of a variable is in memory at once.
SLAB_BYTES = 128 << 20
# How many seconds a writer waits for another that is starting the same group.
TIMEOUT = 30


def is_unstarted(group: Members, axis: str) -> bool:
    """Whether the group has no coordinate array for `axis`, and no elements along it."""
    return axis not in group and not any(
        own.shape[own.dimension_names.index(axis)]
        for own in arrays_of(group).values()
        if axis in own.dimension_names
    )


def start(group: Members, nodes: dict[str, xr.Dataset], axis: str) -> None:
    """Makes the arrays of these datasets, with no elements along `axis`.

    The coordinate array comes last, so that the next write finishes a start that broke off.
    """
    for prefix, data in reversed(nodes.items()):
        node = subgroup(group, prefix)
        data = checks.tidied(data, {}) if axis in data.dims else _expanded(data, axis)
        dims = [str(dim) for dim in data.indexes if dim != axis]
        above = inherited(node, dims)
        data = _lined_up(data, decode_lazily({d: node[d] for d in dims if d in node} | above))
        data = data.drop_vars([*above, *([axis] if prefix else [])], errors="ignore")
        variables, attributes = xr.conventions.encode_dataset_coordinates(data)
        node.attrs.update({k: _storable(v) for k, v in attributes.items() if k not in node.attrs})
        for name in sorted(variables, key=lambda name: name == axis):
            deadline = time.monotonic() + TIMEOUT
            while name not in node:
                try:
                    _put(node, str(name), variables[name], empty_along=axis)
                except OSError as error:
                    # A conflict with another writer is a plain OSError.
                    if type(error) not in (FileExistsError, OSError) or time.monotonic() > deadline:
                        raise
                    time.sleep(0.05)


def subgroup(group: Any, prefix: str) -> Any:
    """The group at a path that ends in a slash, made if need be."""
    for name in prefix.split("/")[:-1]:
        if name not in group:
            _native.Group.create(group._location.child(name).store, "{}", False)
        group = group[name]
    return group


def _expanded(data: xr.Dataset, axis: str) -> xr.Dataset:
    """One step whose `axis` is a scalar, with that dimension in all that may vary along it."""
    data = checks.tidied(data, {})
    if axis not in data.coords:
        return data
    fixed = set(data.dims) | {
        (own.encoding | own.attrs).get(key)
        for name, own in data.variables.items()
        for key in ("bounds", "grid_mapping")
        if name != axis
    }
    varying = {axis, *data.data_vars}
    if kind_of_time(data.variables[axis]):
        varying |= {name for name, own in data.variables.items() if kind_of_time(own) == "dates"}
    variables = {
        name: own.set_dims((axis, *own.dims)) if name in varying - fixed else own
        for name, own in data.variables.items()
    }
    return xr.Dataset(variables, attrs=data.attrs).set_coords(list(data.coords))


def _lined_up(data: Any, stored: dict[Any, Any]) -> Any:
    """A dataset or an array on the stored coordinates, and missing where it has no values."""
    for dim in data.indexes.keys() & stored.keys():
        data = checks.lined_up(data, str(dim), stored[dim].values)
    return data


def assign(group: Members, name: str, value: Any) -> None:
    if isinstance(value, tuple | xr.Variable):
        value = xr.DataArray(xr.as_variable(value))
    if not isinstance(value, xr.DataArray):
        kind = type(value).__name__
        raise TypeError(f"a variable must be an xarray DataArray or (dims, values), not {kind}")
    if group._handle.is_volume() or not isinstance(group.get(name), Array | None):
        raise ValueError(f"`{name}` would replace a subgroup, or join a volume")
    stored = decode_lazily(arrays_of(group, [name]) | inherited(group, value.dims))
    value = _lined_up(value, stored)
    dims = {dim for own in stored.values() for dim in own.dims} - set(value.dims)
    dated = {dim for dim in stored.keys() & set(value.dims) if kind_of_time(stored[dim])}
    for own in sorted(set(map(str, value.coords)) - stored.keys() - dims - {name}):
        # Every later write would have to give a coordinate such as `month`, so it is left out.
        if not (dated & set(value[own].dims) or own in group or inherited(group, [own])):
            stored[own] = value[own].variable
            _put(group, own, stored[own])
    variable = value.variable.copy(deep=False)
    named = [
        str(own)
        for own in value.coords
        if own in stored and own not in value.dims and set(stored[own].dims) <= set(value.dims)
    ]
    if named and name not in value.coords:
        variable.attrs["coordinates"] = " ".join(named)
    _put(group, name, xr.conventions.decode_cf_variable(name, variable), overwrite=True)
    if name in value.coords and name not in value.dims:
        listed = group.attrs.get("coordinates", "").split()
        group.attrs["coordinates"] = " ".join(dict.fromkeys([*listed, name]))


def widen(group: Any, path: str, to: str | None) -> None:
    # This tells of an earlier call that broke off, and may have left the array out of sight.
    _native.Gate(group._location.store)
    above, _, name = path.rpartition("/")
    group = group[above] if above else group
    arrays = arrays_of(group)
    if name not in arrays:
        raise KeyError(path)
    stored = decode_lazily(arrays)
    variable, bounds = stored[name], arrays[name].attrs.get("bounds")
    if kind_of_time(variable):
        if to not in (None, *UNITS):
            raise ValueError(f"`{path}` holds times, which widen to one of {', '.join(UNITS)}")
        # Bounds may borrow their units from the dates. They get their own before those change.
        for own in [bounds, name] if bounds in arrays else [name]:
            _put(group, own, stored[own], unit=to, overwrite=True)
        return
    if variable.dtype.kind == "S" and to is None:
        raise ValueError(f"`{path}` holds bytes; give a type that is long enough, such as 'S64'")
    is_number = variable.dtype.kind in "biuf"
    _put(group, name, variable, dtype=to or ("float64" if is_number else None), overwrite=True)


def _put(
    group: Members,
    name: str,
    variable: Any,
    *,
    dtype: Any = None,
    unit: str | None = None,
    empty_along: str | None = None,
    overwrite: bool = False,
) -> None:
    """Stores a variable as it reads, unpacked, so that any later values of its type fit too."""
    encoding = _time_encoding(variable, unit) if kind_of_time(variable) else {}
    is_text = not encoding and variable.dtype.kind in "OUT"
    dtype = _values.storable(dtype or ("int64" if encoding else str if is_text else variable.dtype))
    attributes = _unpacked_attributes(variable) | encoding
    if variable.dtype.kind == "m":
        attributes["dtype"] = str(variable.dtype)
    shape = [0 if dim == empty_along else size for dim, size in variable.sizes.items()]
    peers = [group.get(name), *arrays_of(group).values()] if empty_along is None else []
    peer = next((o for o in peers if getattr(o, "dimension_names", None) == variable.dims), None)
    chunks, shards = (
        (peer.chunks, peer.shards)
        if isinstance(peer, Array)
        else (_chunks(variable.dims, shape, dtype.itemsize, empty_along), None)
    )
    encoder = Encoder(name, dtype, encoding)

    def fill(handle: _native.Array) -> None:
        array = Array(group._location.child(name), handle)
        if not shape:
            array[...] = encoder(variable.values)
        elif all(shape):
            height = (shards or chunks)[0]
            height *= max(1, SLAB_BYTES // (height * dtype.itemsize * math.prod(shape[1:])))
            for start in range(0, shape[0], height):
                array[start : start + height] = encoder(variable[start : start + height].values)

    described = describe(
        shape,
        dtype,
        chunks,
        shards,
        fill_value=np.nan if dtype.kind in "fc" else None,
        dimension_names=variable.dims,
        overwrite=overwrite,
        attrs=attributes,
    )
    group._handle.put(name, described, fill)


def _unpacked_attributes(variable: Any) -> dict[str, Any]:
    """The attributes, less limits on packed integers, by which readers would mask real values."""
    attributes = {key: _storable(value) for key, value in variable.attrs.items()}
    # With `decode_coords="all"`, xarray moves the names of related variables into the encoding.
    related = variable.encoding.keys() & set(xr.conventions.CF_RELATED_DATA)
    attributes = {key: variable.encoding[key] for key in sorted(related)} | attributes
    if any(key in variable.encoding for key in PACKING):
        for key in ("valid_min", "valid_max", "valid_range"):
            if np.asarray(attributes.get(key)).dtype.kind in "iu":
                del attributes[key]
    return attributes


def _storable(attribute: Any) -> Any:
    """JSON has no NaN or infinity, which NetCDF files do, so they are spelled as Zarr does."""
    if isinstance(attribute, list | tuple) or np.ndim(attribute):
        return [_storable(own) for own in attribute]
    if isinstance(attribute, bytes):
        return attribute.decode(errors="replace")
    is_float = isinstance(attribute, float | np.floating)
    return _values.spell(np.asarray(attribute)) if is_float else attribute


def _time_encoding(variable: Any, least: str | None) -> dict[str, str]:
    unit = max(unit_for(variable.values), least or "seconds", key=list(UNITS).index)
    if variable.dtype.kind == "m":
        return {"units": unit}
    return {"units": f"{unit} since 1970-01-01", "calendar": calendar_of(variable)}


def _chunks(dims: Sequence[Hashable], shape: list[int], item: int, axis: str | None) -> list[int]:
    """Whole steps along `axis` where they fit, so that writing one rewrites little else."""
    chunks = [max(size, 1) for size in shape]
    while item * math.prod(chunks) > 4 * CHUNK_BYTES and max(chunks) > 1:
        chunks[int(np.argmax(chunks))] = (max(chunks) + 1) // 2
    steps = min(max(CHUNK_BYTES // (item * math.prod(chunks)), 1), 1024)
    return [steps if dim == axis else size for dim, size in zip(dims, chunks, strict=True)]
