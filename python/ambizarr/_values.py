"""Between Python values and what the engine takes."""

from __future__ import annotations

import base64
import contextlib
import json
import operator
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

LIMIT = 2**62


def integers(values: Any, name: str, least: int = -LIMIT) -> list[int]:
    """One integer for each axis. A lone one stands for a single axis."""
    items = values if isinstance(values, Iterable) else [values]
    return [integer(value, name, least) for value in items]


def integer(value: Any, name: str, least: int = -LIMIT) -> int:
    number = operator.index(value)
    if not least <= number <= LIMIT:
        floor = "-2^62" if least == -LIMIT else least
        raise ValueError(f"{name} must lie between {floor} and 2^62, not at {number}")
    return number


def optional_integers(values: Any, name: str, least: int = -LIMIT) -> list[int] | None:
    return None if values is None else integers(values, name, least)


def to_json(value: Any) -> str:
    def plain(other: Any) -> Any:
        if isinstance(other, np.generic | np.ndarray):
            return other.tolist()
        raise TypeError(f"{type(other).__name__} cannot be stored as JSON")

    try:
        return json.dumps(value, default=plain, allow_nan=False)
    except ValueError as cause:
        raise ValueError(f"{cause}; other readers would refuse it, so store it as text") from None


def storable(dtype: DTypeLike) -> np.dtype[Any]:
    """The type as it is in memory: little-endian and packed."""
    given: np.dtype[Any] = np.dtypes.StringDType() if dtype in (str, "string") else np.dtype(dtype)
    if given.names is not None and given.fields is not None:
        return np.dtype([(name, storable(given.fields[name][0])) for name in given.names])
    return given.newbyteorder("<") if given.byteorder == ">" else given


def to_descr(dtype: np.dtype[Any]) -> str:
    if dtype.kind == "O":
        raise ValueError("Python objects cannot be stored; use dtype=str for text")
    return json.dumps("T" if dtype.kind == "T" else dtype.descr if dtype.names else dtype.str)


def from_descr(descr: Any) -> np.dtype[Any]:
    if isinstance(descr, list):
        return np.dtype([(name, from_descr(field)) for name, field in descr])
    return np.dtypes.StringDType() if descr == "|T" else np.dtype(descr)


def spell(value: NDArray[Any]) -> Any:
    """One element as Zarr spells a fill value."""
    dtype = value.dtype
    if dtype.names is not None:
        return {name: spell(value[name]) for name in dtype.names}
    if dtype.kind == "c":
        return [spell(value.real), spell(value.imag)]
    if dtype.kind == "f" and not np.isfinite(value):
        return "NaN" if np.isnan(value) else "Infinity" if value > 0 else "-Infinity"
    if dtype.kind in "mM":
        return int(value.view("int64"))
    if dtype.kind == "S":
        return base64.b64encode(value.item()).decode()
    return list(value.tobytes()) if dtype.kind == "V" else value.item()


def cast(data: Any, dtype: np.dtype[Any]) -> NDArray[Any]:
    """`data` as `dtype`, unless that would change a value.

    Python's own floats have no type of their own, so they may round, though not overflow.
    """
    is_typed = hasattr(data, "__array__") or isinstance(data, memoryview)
    if not is_typed and (dtype.names is not None or dtype.kind == "O"):
        return np.asarray(data, dtype=dtype)
    source = np.asarray(data)
    if source.dtype == dtype:
        return source
    refusal = ValueError(f"{source.dtype} data would change if stored as {dtype}; convert it first")
    if source.dtype.names != dtype.names or (source.dtype.kind in "UT" and dtype.kind in "biufc"):
        raise refusal
    if dtype.names is not None:
        records = np.empty(source.shape, dtype)
        for name in dtype.names:
            records[name] = cast(source[name], dtype[name])
        return records
    if source.dtype.kind in "mM" and dtype.kind != source.dtype.kind:
        raise refusal
    if source.dtype.kind in "SU" and dtype.kind == "M":
        source = source.astype("M8")
    if source.dtype.kind == "c" and dtype.kind != "c":
        if np.any(source.imag):
            raise refusal
        source = source.real
    if dtype.kind in "UTS" and source.dtype.kind not in "UTSO":
        raise refusal
    try:
        with np.errstate(all="ignore"):
            # NumPy would take a list of large and small integers for floats.
            exact = not is_typed and dtype.kind in "iu" and source.dtype.kind == "f"
            source = np.asarray(data, dtype=object) if exact else source
            result = source.astype(dtype)
            if not is_typed and dtype.kind in "fc" and source.dtype.kind in "fc":
                is_same = np.array_equal(np.isfinite(result), np.isfinite(source))
            else:
                is_same = _is_same(source, result)
    except (OverflowError, TypeError, ValueError):
        raise refusal from None
    if not is_same:
        raise refusal
    return result


def _is_same(source: NDArray[Any], result: NDArray[Any]) -> bool:
    if source.size == 0:
        return True
    if source.dtype.kind in "iuf" and result.dtype.kind in "iu":
        # A value that wraps around would also wrap back.
        limits = np.iinfo(result.dtype)
        if not limits.min <= source.min().item() <= source.max().item() <= limits.max:
            return False
    back = (result.real if result.dtype.kind == "c" != source.dtype.kind else result).astype(
        source.dtype
    )
    return bool(np.all((back == source) | ((back != back) & (source != source))))


def packed(data: NDArray[Any]) -> NDArray[np.uint8]:
    """The bytes of an array in C order, without a copy if it is so already."""
    return np.ascontiguousarray(data).reshape(-1).view(np.uint8)


def strided(data: NDArray[Any]) -> tuple[NDArray[np.uint8], int]:
    """The memory that an array's elements lie in, and the offset of its first."""
    if data.flags.c_contiguous:
        return packed(data), 0
    reaches = [
        (length - 1) * stride for length, stride in zip(data.shape, data.strides, strict=True)
    ]
    lowest = data[tuple(slice(-1, None) if reach < 0 else slice(1) for reach in reaches)]
    length = sum(map(abs, reaches)) + data.itemsize
    start = np.lib.stride_tricks.as_strided(lowest, (1,), (data.itemsize,)).view(np.uint8)
    memory = np.lib.stride_tricks.as_strided(start, (length,), (1,), writeable=False)
    return memory, -sum(reach for reach in reaches if reach < 0)


def with_statistics(attributes: Mapping[str, Any]) -> dict[str, Any]:
    """The attributes, with MDIO's statistics parsed where they are stored as text."""
    parsed = dict(attributes)
    with contextlib.suppress(KeyError, TypeError, ValueError):
        parsed["statsV1"] = json.loads(parsed["statsV1"])
    return parsed
