"""The data for a new variable, from NumPy, xarray or Dask."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _native, _values

if TYPE_CHECKING:
    from ._dataset import Dataset

# What xarray copies from the amplitude to a result, though it is no longer true of that.
_INHERITED = ("statsV1", "coordinates", "_FillValue", "_ARRAY_DIMENSIONS")


def store(dataset: Dataset, name: str, value: Any) -> _native.Dataset:
    """Stores `value` a block at a time, so that lazy data need not fit in memory."""
    dimensions, data, metadata = _described(dataset, name, value)
    sizes = dataset.sizes
    if not set(dimensions) <= set(sizes) or data.shape != tuple(map(sizes.get, dimensions)):
        raise ValueError(
            f"`{name}` has the dimensions {dimensions} and the shape {data.shape}, "
            f"but the dataset has {sizes}"
        )
    firsts = {own: first for own, first, _ in dataset._handle.dimensions()}
    dtype = _values.storable(data.dtype)

    def elements(lower: list[int], upper: list[int]) -> bytes:
        ends = zip(dimensions, lower, upper, strict=True)
        block = data[tuple(slice(low - firsts[own], high - firsts[own]) for own, low, high in ends)]
        block = block.compute() if hasattr(block, "compute") else block
        if np.ma.is_masked(block):
            if dtype.kind not in "fc":
                raise ValueError(f"`{name}` is masked, and {dtype} has no NaN; fill it first")
            block = block.filled(np.nan)
        return _values.cast(np.asarray(block), dtype).tobytes()

    descr = _values.to_descr(dtype)
    return dataset._handle.set_variable(
        name, dimensions, descr, _values.to_json(metadata), elements
    )


def _described(dataset: Dataset, name: str, value: Any) -> tuple[list[str], Any, dict[str, Any]]:
    """The dimensions, the data and the MDIO metadata of a value."""
    if isinstance(value, Mapping):
        raise TypeError(f"`{name}` must be one array, so store each variable by its own name")
    if hasattr(value, "dims") and hasattr(value, "attrs"):
        return _from_xarray(dataset, value)
    given = getattr(value, "dimension_names", None)
    if isinstance(value, tuple) and len(value) == 2 and np.asarray(value[0]).dtype.kind == "U":
        given, value = np.ravel(value[0]).tolist(), value[1]
    data = value if hasattr(value, "shape") and hasattr(value, "dtype") else np.asarray(value)
    if np.isnan(data.shape).any():
        raise ValueError(f"the shape of `{name}` is unknown; call compute_chunk_sizes() on it")
    if given is None or None in given:
        given = dataset._handle.dimensions_of_shape(data.shape)
    return list(given), data, {}


def _from_xarray(dataset: Dataset, value: Any) -> tuple[list[str], Any, dict[str, Any]]:
    from .._xarray.checks import lined_up

    order = [own for own in dataset.sizes if own in value.dims]
    value = value.transpose(*order, ...)
    for own in set(order) & set(dataset) & set(getattr(value, "indexes", ())):
        value = lined_up(value, own, dataset[own][...])
    others = {
        key: own
        for key, own in value.attrs.items()
        if key not in _INHERITED and not key.startswith("ambizarr")
    }
    metadata = {"longName": others.pop("long_name", None), "unitsV1": others.pop("unitsV1", None)}
    metadata["attributes"] = others.pop("attributes", {}) | others or None
    return list(value.dims), getattr(value, "variable", value), metadata
