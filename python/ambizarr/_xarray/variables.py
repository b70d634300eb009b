"""Our arrays as xarray's variables."""

from __future__ import annotations

import base64
import struct
from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr
from xarray.backends import BackendArray
from xarray.core import indexing

from .._array import Array
from .._values import with_statistics
from .._volume import Volume


class _Lazy(BackendArray):
    def __init__(self, array: Array) -> None:
        self.array, self.shape, self.dtype = array, array.shape, array.dtype

    def __getitem__(self, key: indexing.ExplicitIndexer) -> Any:
        return indexing.explicit_indexing_adapter(
            key, self.shape, indexing.IndexingSupport.OUTER, self._read
        )

    def _read(self, key: tuple[Any, ...]) -> Any:
        return self.array.oindex[(*key, ...)]


def _missing_value(stored: Any, dtype: np.dtype[Any]) -> Any:
    """xarray stores floats as the base64 of their bytes."""
    if dtype.kind == "c" and isinstance(stored, list):
        return complex(*(_missing_value(part, np.dtype(float)) for part in stored))
    if dtype.kind == "f" and isinstance(stored, str):
        return (
            struct.unpack("<d", base64.b64decode(stored))[0] if len(stored) == 12 else float(stored)
        )
    return base64.b64decode(stored) if dtype.kind == "S" else stored


def _variable(name: str, array: Array) -> Any:
    dimensions = [own or f"{name}_dim_{axis}" for axis, own in enumerate(array.dimension_names)]
    attributes = with_statistics(array.attrs)
    attributes.pop("_ARRAY_DIMENSIONS", None)
    if "_FillValue" in attributes:
        attributes["_FillValue"] = _missing_value(attributes["_FillValue"], array.dtype)
    # Equal blocks, even if the first object is cut short, since `to_zarr` takes no others.
    preferred = dict(zip(dimensions, array.shards or array.chunks, strict=True))
    data = indexing.LazilyIndexedArray(_Lazy(array))
    return xr.Variable(dimensions, data, attributes, {"preferred_chunks": preferred})


def coordinates_of(volume: Volume, level: int) -> dict[str, Any]:
    """Where a level's elements are in space and time, and the names of its channels."""
    level = range(len(volume.levels))[level]
    array = volume.levels[level]
    coordinates: dict[str, Any] = {}
    for axis, (_, role, unit, scale, first) in enumerate(volume._handle.axes(level)):
        name, length = array.dimension_names[axis] or f"data_dim_{axis}", array.shape[axis]
        if role == "c":
            names = [*volume.channel_names, *[None] * length][:length]
            numbered = [own or str(at) for at, own in enumerate(names)]
            coordinates[name] = numbered if any(names) else np.arange(length)
        else:
            # An axis of unknown scale counts the elements of level 0.
            step = scale or volume.factors[level][axis]
            units = {"units": unit} if unit else {}
            coordinates[name] = (name, first + step * np.arange(length), units)
    return coordinates


def decode(arrays: Mapping[str, Array], attributes: Any, **how: Any) -> xr.Dataset:
    variables = {name: _variable(name, array) for name, array in arrays.items()}
    decoded, attributes, named = xr.conventions.decode_cf_variables(variables, attributes, **how)
    return xr.Dataset(decoded, attrs=attributes).set_coords(named.intersection(decoded))


def decode_lazily(arrays: Mapping[str, Array]) -> dict[Any, Any]:
    """The arrays as variables. Unlike a dataset, these read no coordinate array whole."""
    variables = {name: _variable(name, array) for name, array in arrays.items()}
    # xarray cannot decode an empty array in most calendars, so one element stands in for it.
    empty = {name: own.shape for name, own in variables.items() if 0 in own.shape}
    for name in empty:
        own = variables[name]
        variables[name] = xr.Variable(own.dims, np.zeros([1] * own.ndim, own.dtype), own.attrs)
    decoded = dict(xr.conventions.decode_cf_variables(variables, {}, decode_coords=False)[0])
    for name, shape in empty.items():
        own = decoded[name]
        decoded[name] = xr.Variable(own.dims, np.empty(shape, own.dtype), own.attrs, own.encoding)
    return decoded


def index_of(name: str, array: Array, elements: Any) -> Any:
    """What `elements` would mean, were they stored in the coordinate array `array`."""
    stored = _variable(name, array)
    # As above, one element stands in for none.
    values = np.asarray(elements) if len(elements) else np.zeros(1, array.dtype)
    labels = xr.Dataset({name: (stored.dims, values, stored.attrs)})
    return xr.decode_cf(labels).indexes[name][: len(elements)]
