"""What a volume says of its elements. Each assignment is stored."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from . import _native
from ._resizing import Resizable

_NAMES = (
    "voxel_size",
    "unit",
    "time_step",
    "channel_names",
    "channel_colors",
    "display_range",
    "downsample",
)


@dataclass(frozen=True)
class Axis:
    """An axis of a volume, whose element `i` lies at `offset + i * scale`.

    Attributes:
        name: Its name.
        role: "t", "c", "z", "y" or "x", wherever it comes in the order, or None.
        unit: The unit of `scale` and `offset`, if it has one.
        scale: The distance from one element to the next, or None if that is unknown.
        offset: The position of the first element.
    """

    name: str
    role: str | None
    unit: str | None
    scale: float | None
    offset: float


class Calibrated(Resizable):
    _handle: _native.Volume

    def _take(self, handle: _native.Volume) -> None:
        raise NotImplementedError

    def _set(self, **given: Any) -> None:
        with self._lock:
            self._take(self._handle.set(dict.fromkeys(_NAMES) | given))

    @property
    def axes(self) -> tuple[Axis, ...]:
        """The axes of level 0, as they are stored."""
        return tuple(Axis(*own) for own in self._handle.axes(0))

    @property
    def voxel_size(self) -> tuple[float | None, ...]:
        """The size of an element of level 0 on each axis, or None for an unknown thickness.

        Assign a size for each spatial axis, in `unit`. Levels and labels follow.
        """
        return tuple(None if math.isnan(own) else own for own in self._handle.voxel()[0])

    @voxel_size.setter
    def voxel_size(self, sizes: Sequence[float | None]) -> None:
        given, is_spatial = _items(sizes), [own.role in ("z", "y", "x") for own in self.axes]
        if len(given) == len(is_spatial):
            axes = list(zip(given, self.voxel_size, is_spatial, strict=True))
            if any(new != old for new, old, is_space in axes if not is_space):
                raise ValueError(
                    "give sizes for the spatial axes alone; `time_step` sets the times"
                )
            given = [new for new, _, is_space in axes if is_space]
        self._set(voxel_size=[math.nan if own is None else float(own) for own in given])

    @property
    def unit(self) -> str | None:
        """The unit of the voxel size. Assigning one keeps the numbers as they are."""
        return self._handle.voxel()[1]

    @unit.setter
    def unit(self, unit: str) -> None:
        self._set(unit=str(unit))

    @property
    def time_step(self) -> float | None:
        """The seconds from one time point to the next, if they are known. Also takes "5min"."""
        return self._handle.time_step()

    @time_step.setter
    def time_step(self, step: float | str | None) -> None:
        text = step if isinstance(step, str) else "unknown" if step is None else f"{float(step)}s"
        self._set(time_step=text)

    @property
    def channel_names(self) -> tuple[str | None, ...]:
        """The name of each channel that has one."""
        return tuple(self._handle.channel_names())

    @channel_names.setter
    def channel_names(self, names: Sequence[str | None]) -> None:
        self._set(channel_names=["" if own is None else own for own in _items(names)])

    @property
    def channel_colors(self) -> tuple[str | None, ...]:
        """The colour of each channel, as in "00FF00"."""
        return tuple(colour for colour, _ in self._handle.channels())

    @channel_colors.setter
    def channel_colors(self, colors: Sequence[str]) -> None:
        self._set(channel_colors=_items(colors))

    @property
    def display_range(self) -> tuple[tuple[float, ...] | None, ...]:
        """For each channel, the values that show as black and as its full colour.

        Assign a pair for each channel, or one for all. None has a range follow the values again.
        """
        return tuple(None if own is None else tuple(own) for _, own in self._handle.channels())

    @display_range.setter
    def display_range(self, ranges: Any) -> None:
        is_one = ranges is None or all(np.isscalar(own) for own in ranges)
        given = [ranges] if is_one else ranges
        self._set(display_range=[None if own is None else list(map(float, own)) for own in given])

    @property
    def downsample(self) -> str:
        """How the coarser levels are computed. Assigning a method computes them again."""
        return self._handle.downsample()

    @downsample.setter
    def downsample(self, method: str) -> None:
        self._set(downsample=str(method))


def _items(values: Any) -> list[Any]:
    return values.split(",") if isinstance(values, str) else list(values)
