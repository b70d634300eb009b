"""Axes that are evenly spaced in months, which no fixed step describes."""

from __future__ import annotations

import datetime
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import xarray as xr

# How far a month's date may lie from where a rule puts it.
SLACK = datetime.timedelta(days=3)


def monthly(dates: Sequence[Any], reach: Sequence[Any], step: int | None = None) -> Any:
    """The dates that go on like `dates` as far as all of `reach`, if those are months apart.

    Each may lie a fixed time after its month's start or before its end, or in its middle. Without
    a `step`, in months, the dates must show one.
    """
    if not dates or not hasattr(dates[0], "month"):
        return None
    # Nanoseconds end in April 2262, which the months that follow may pass.
    dates = [date.as_unit("us") if hasattr(date, "as_unit") else date for date in dates]
    months = np.array([12 * date.year + date.month - 1 for date in dates])
    if len(set(months)) < len(months) or not (step or len(dates) > 1):
        return None
    is_given, step = bool(step), step or int(np.gcd.reduce(np.diff(months)))
    reached = [*months, *(12 * date.year + date.month - 1 for date in reach)]
    first = min(reached) - (min(reached) - months[0]) % step
    starts = xr.date_range(
        f"{first // 12:04}-{first % 12 + 1:02}-01",
        periods=max(reached) - first + step + 2,
        freq="MS",
        calendar=getattr(dates[0], "calendar", "standard"),
        use_cftime=hasattr(dates[0], "calendar"),
        unit="us",
    )
    spans, known = [*pairwise(starts)], months - first
    rules = []
    for share in (0, 1, 0.5):
        anchors = [start + (end - start) * share for start, end in spans]
        offsets = [date - anchors[at] for at, date in zip(known, dates, strict=True)]
        error = max(offsets) - min(offsets)
        # Whole days from a month's start can be stored wherever the dates can.
        rank = (error, abs(offsets[0])) if not error else (SLACK, share)
        if error <= SLACK:
            rules.append((bool(error), rank, [anchor + offsets[0] for anchor in anchors[::step]]))
    if not rules:
        return None
    is_rough, _, ruler = min(rules, key=lambda rule: rule[:2])
    # A fixed step, such as 30 days, also comes near such a rule for a while.
    is_even = len({b - a for a, b in pairwise(dates)}) == 1
    return None if is_rough and is_even and not is_given else xr.Variable("at", ruler)


def like(dates: Sequence[Any], others: Sequence[Any], new: Sequence[Any]) -> list[Any] | None:
    """What goes with each `new` date as `others` go with `dates`, if they follow a rule.

    The rule is a fixed time from the date, or on a monthly axis from the start of some month.
    """
    later = 12 * (others[0].year - dates[0].year) + others[0].month - dates[0].month
    is_monthly = monthly(sorted({*dates, *new}), []) is not None
    for months in [*([later, later + 1] if is_monthly else []), None]:
        offset = others[0] - _anchor(dates[0], months)
        if [_anchor(date, months) + offset for date in dates] == list(others):
            return [_anchor(date, months) + offset for date in new]
    return None


def _anchor(date: Any, months_later: int | None) -> Any:
    if months_later is None:
        return date
    year, month = divmod(12 * date.year + date.month - 1 + months_later, 12)
    return date.replace(
        year=year, month=month + 1, day=1, hour=0, minute=0, second=0, microsecond=0
    )
