"""Encoding new values of a variable as its stored ones are.

xarray encodes them, and then decodes them again. What does not come back is refused.
"""

from __future__ import annotations

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from .. import _values
from .steps import UNITS, in_full, unit_for, unit_of

PACKING = ("scale_factor", "add_offset")
KEYS = (*PACKING, "_FillValue", "missing_value", "_Unsigned", "units", "calendar")
# These agree on every date since 1582, and xarray reads them all as NumPy's dates.
STANDARD = ("standard", "gregorian", "proleptic_gregorian")


def is_time(decoded: Any) -> bool:
    """Decoding dates and durations moves their units out of the attributes."""
    return "units" in decoded.encoding


@dataclass
class Encoder:
    """Takes one block of values to the stored type `dtype`.

    `resolution` is the step of the values, if they were packed in another way than these are.
    """

    name: str
    dtype: np.dtype[Any]
    encoding: dict[str, Any]
    resolution: float | None = None
    rounds_times: bool = True

    @property
    def is_packed(self) -> bool:
        return any(key in self.encoding for key in PACKING)

    def __call__(self, values: NDArray[Any]) -> NDArray[Any]:
        try:
            if not self.encoding and not (self.resolution and self.dtype.kind == "f"):
                return _values.cast(values, self.dtype)
            # Where xarray would warn of a loss, we refuse it.
            with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
                return self._there_and_back(values.reshape(-1)).reshape(values.shape)
        except ValueError as cause:
            to = ""
            if kind_of_time(xr.Variable("at", values.ravel())):
                to = f", {unit_for(values)!r}"
            elif values.dtype.kind == self.dtype.kind == "S":
                to = f", 'S{values.dtype.itemsize}'"
            way_out = f"to keep such values, first call the group's `widen({self.name!r}{to})`"
            raise ValueError(
                f"`{self.name}`: {cause}; {way_out}".replace("; convert it first", "")
            ) from None

    def _there_and_back(self, values: NDArray[Any]) -> NDArray[Any]:
        given = xr.Variable("at", values.astype(float) if self.is_packed else values)
        given.encoding = {**self.encoding, "dtype": self.dtype}
        if "missing_value" in given.encoding:
            # CF allows several missing values. xarray reads them all, but writes only one.
            given.encoding.setdefault(
                "_FillValue", np.ravel(given.encoding.pop("missing_value"))[0]
            )
        units = self.encoding.get("units")
        if units and units.startswith(("months", "common_years")):
            raise ValueError(f"is stored in {units}, which xarray cannot write")
        if units and values.dtype.kind in "mM":
            # xarray refuses to count in a unit that is finer than the type of the times.
            unit = f"{values.dtype.kind}8[{UNITS.get(units.split()[0], 's')}]"
            given.data = given.values.astype(np.promote_types(given.dtype, unit))
        encoded = xr.conventions.encode_cf_variable(given)
        if units and unit_of(xr.Variable((), 0, encoding=encoded.attrs)) != unit_of(given):
            raise ValueError(f"is stored in whole {units}, and these times are finer")
        stored = np.asarray(encoded.values).astype(self.dtype)
        again = xr.Variable("at", stored, {**encoded.attrs, **self.encoding})
        back = xr.conventions.decode_cf_variable(
            self.name,
            again,
            decode_times=xr.coders.CFDatetimeCoder(use_cftime=values.dtype.kind == "O" or None),
            decode_timedelta=True if values.dtype.kind == "m" else None,
        ).load()
        is_kept = (back.isnull() & given.isnull()).values | (back.values == values)
        if self.resolution:
            # A float only has to tell the packed values apart. Packing again must not move them.
            slack = self.resolution / (2 if self.dtype.kind == "f" else 100)
            is_kept |= np.isclose(back.values, values, rtol=0, atol=slack)
        elif self.is_packed:
            scale, offset = (abs(self.encoding.get(key, 0)) for key in PACKING)
            slack = (scale or 1) * (self.dtype.kind != "f") + 1e-6 * offset
            is_kept |= np.isclose(back.values, values, rtol=1e-6, atol=slack)
        elif units and self.dtype.kind == "f" and (self.rounds_times or self.dtype.itemsize == 8):
            # A time is the nearest float, as the stored ones are.
            is_kept |= ~given.isnull().values & np.isfinite(stored)
        if not is_kept.all():
            at, how = np.argmin(is_kept), [f"{k} {v}" for k, v in self.encoding.items()]
            how = [str(self.dtype), *how]
            raise ValueError(f"{values[at]} would change to {back.values[at]}, as {', '.join(how)}")
        return stored


def encode(name: str, new: Any, old: Any, dtype: np.dtype[Any], rounds_times: bool = True) -> Any:
    """The elements of the variable `new`, as `old` is stored, in a NumPy or a Dask array."""
    encoding = {key: old.encoding[key] for key in KEYS if key in old.encoding}
    if kind_of_time(old) == "dates" and is_time(old):
        # Readers take no calendar for this one. xarray would encode in another, two days off.
        encoding.setdefault("calendar", "standard")
        encoding["units"] = in_full(encoding["units"])
    is_repacked = any(new.encoding.get(key) != encoding.get(key) for key in PACKING)
    resolution = abs(float(new.encoding.get("scale_factor", 0))) if is_repacked else None
    encoder = Encoder(name, dtype, encoding, resolution, rounds_times)
    units = old.attrs.get("units")
    if units is not None and new.attrs.get("units", units) != units:
        raise ValueError(
            f"`{name}` is in {new.attrs['units']}, but the group's is in {units}; "
            "convert it, and set its attribute `units`"
        )
    theirs, ours = kind_of_time(old), kind_of_time(new)
    if ours != theirs:
        kinds = f"{ours or new.dtype}, but the group's holds {theirs or old.dtype}"
        raise ValueError(f"`{name}` holds {kinds}")
    calendars = [calendar_of(own) for own in (new, old) if ours == "dates"]
    if len(set(calendars)) > 1 and (set(calendars) - set(STANDARD) or _precedes_reform(new)):
        raise ValueError(
            f"`{name}` is in the calendar {calendars[0]}, but the group's is in {calendars[1]}; "
            "use xarray's `convert_calendar`"
        )
    is_checked = theirs or encoder.is_packed or resolution
    if new.chunks and not (is_checked or np.can_cast(new.dtype, old.dtype)):
        raise ValueError(
            f"`{name}`: {new.dtype} data may change as {old.dtype}; convert it, "
            f"or first call the group's `widen({name!r})`"
        )
    new = new.transpose(*old.dims)
    if new.chunks:
        return new.data.map_blocks(encoder, meta=np.empty((0,) * new.ndim, dtype))
    return encoder(new.values)


def _precedes_reform(dates: Any) -> bool:
    """Whether any lies before 15 October 1582, where the standard calendars differ."""
    if dates.dtype.kind == "M":
        return bool((dates.values.astype("M8[D]") < np.datetime64("1582-10-15")).any())
    return any((own.year, own.month, own.day) < (1582, 10, 15) for own in dates.values.flat)


def kind_of_time(variable: Any) -> str | None:
    """Whether a decoded variable holds "dates" or "durations"."""
    if variable.dtype.kind == "O":
        return "dates" if calendar_of(variable) else None
    return {"M": "dates", "m": "durations"}.get(variable.dtype.kind)


def calendar_of(variable: Any) -> str:
    """The calendar of a decoded variable's dates, by the name that cftime gives it."""
    has_dates = " since " in variable.encoding.get("units", "")
    named = str(variable.encoding.get("calendar", "standard")).lower() if has_dates else ""
    if variable.dtype.kind == "M":
        # The file's own calendar matters once dates from before 1582 join these.
        return "standard" if named in ("standard", "gregorian") else "proleptic_gregorian"
    # Of dates that reach beyond NumPy's, the first alone may be read as one of NumPy's.
    first = variable[(0,) * variable.ndim].values.item() if variable.size else None
    return str(getattr(first, "calendar", named))
