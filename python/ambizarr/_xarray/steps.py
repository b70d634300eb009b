"""Steps and units of time, as users and the CF conventions spell them."""

from __future__ import annotations

import contextlib
import datetime
import re
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

Step: TypeAlias = str | float | datetime.timedelta | np.timedelta64

# The units that new arrays of times count in, from the coarsest.
UNITS = {"seconds": "s", "milliseconds": "ms", "microseconds": "us", "nanoseconds": "ns"}
# The other names that UDUNITS has for units of time, less any "s" for the plural.
_SHORT = {
    "days": ("d", "day"),
    "hours": ("h", "hr", "hour"),
    "minutes": ("min", "minute"),
    "seconds": ("s", "sec", "second"),
    "milliseconds": ("ms", "msec", "millisec", "millisecond"),
    "microseconds": ("microsec", "microsecond"),
    "nanoseconds": ("nanosecond",),
    "months": ("month",),
    "common_years": ("common_year",),
}
_MONTHS = re.compile(r"-?([1-9]\d*)? ?([MQY])[SE]?(-[A-Z]{3})?")


def spelled(step: Step | None) -> str | None:
    """The text under which a step is remembered."""
    if isinstance(step, datetime.timedelta | np.timedelta64):
        return str(pd.Timedelta(step))
    return None if step is None else str(getattr(step, "freqstr", step))


def check(step: str | None, are_times: bool) -> None:
    """Refuses what is no step for an axis of times, or else of numbers."""
    if step is None or step == "irregular" or (are_times and (months_in(step) or duration(step))):
        return
    with contextlib.suppress(ValueError):
        if 0 < abs(float(step)) < np.inf:
            return
    raise ValueError(f'{step} is no step of an axis of numbers; give a number, or "irregular"')


def months_in(step: str) -> int | None:
    """The months in a step such as "MS", "3ME" or "YS"."""
    found = _MONTHS.fullmatch(step)
    return int(found[1] or 1) * {"M": 1, "Q": 3, "Y": 12}[found[2]] if found else None


def duration(step: str) -> Any:
    """The length of a step such as "6h" or "D", which must have a unit."""
    try:
        length = pd.Timedelta(step if re.search(r"\d", step) else re.sub("^-?", "1", step))
    except ValueError:
        length = None
    if not length or not re.search("[a-zA-Z]", step):
        raise ValueError(f'{step} is no step of time; give one such as "6h", "1D", "MS" or "YS"')
    return abs(length)


def in_full(units: str) -> str:
    """Units such as "hr since 2000" with the first word written out, as xarray's encoder needs."""
    name, *rest = units.split()
    name = name.lower()
    full = (own for own, short in _SHORT.items() if {name, name.removesuffix("s")} & set(short))
    return " ".join([next(full, name), *rest])


def unit_of(variable: Any) -> Any:
    """How long one stored unit of a decoded variable of times is."""
    if "units" not in variable.encoding:
        unit, multiple = np.datetime_data(variable.dtype)
        return pd.Timedelta(multiple, unit)
    name = in_full(variable.encoding["units"]).split()[0]
    # Only calendars whose months and years are all alike may count in those.
    days = {"months": 30, "common_years": 365}.get(name)
    return pd.Timedelta(days=days) if days else pd.Timedelta(f"1{name}")


def unit_for(times: Any) -> str:
    """The coarsest of `UNITS` in which these dates or durations are whole numbers."""
    times = np.ravel(times)
    if times.dtype.kind == "O":
        times = np.array([date.microsecond for date in times], "m8[us]")
    times = times[~np.isnat(times)]
    return next(
        name
        for name, code in UNITS.items()
        if np.all(times.astype(f"{times.dtype.kind}8[{code}]") == times)
    )
