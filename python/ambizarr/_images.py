"""The images at a path, described once for the napari and bioio plugins."""

from __future__ import annotations

import json
from dataclasses import dataclass, field, replace
from typing import Any

from . import _native
from ._array import Array
from ._calibration import Axis
from ._listening import warning
from ._location import Location
from ._volume import Volume


@dataclass(frozen=True)
class Level:
    """One resolution of an image. Both tuples count elements of level 0, on each axis.

    Attributes:
        array: Its elements. Reads fail if they are lost, or have been replaced.
        factors: How many one of its elements spans.
        insets: By how many it starts in front of level 0.
    """

    array: Array
    factors: tuple[float, ...]
    insets: tuple[float, ...]


@dataclass(frozen=True)
class Channel:
    """How one channel is shown. Its `coordinate` stays the same when the image grows."""

    coordinate: int
    name: str | None = None
    color: str | None = None
    display_range: tuple[float, ...] | None = None
    is_active: bool = True


@dataclass(frozen=True)
class Image:
    """A volume, a label image or a lone array, with the bounds that it had when it was found.

    Attributes:
        path: Where it is, below the path that was opened.
        axes: Those of level 0, with the spatial ones in one unit.
        channels: One for each element of the channel axis, or just one without that axis.
        metadata: Its OME-Zarr attributes.
        well: In a plate, the row and the column of its well, counted from 0.
    """

    path: str
    axes: tuple[Axis, ...]
    levels: tuple[Level, ...]
    channels: tuple[Channel, ...]
    metadata: dict[str, Any] = field(default_factory=dict)
    is_label: bool = False
    well: tuple[int, int] | None = None

    @property
    def base(self) -> Array:
        return self.levels[0].array

    @property
    def channel_axis(self) -> int | None:
        return _channel_axis(self.axes)

    @property
    def label_colors(self) -> dict[int, tuple[float, ...]]:
        """The red, green, blue and opacity, from 0 to 1, of each label value that has them."""
        colors = {}
        for entry in _listed(self.metadata, "image-label", "colors"):
            match entry:
                case {"label-value": int(value) | float(value), "rgba": [_, _, _, _] as parts}:
                    if all(isinstance(own, int | float) and 0 <= own <= 255 for own in parts):
                        colors[int(value)] = tuple(own / 255 for own in parts)
        return colors

    @property
    def owner(self) -> str:
        """The path of the image that a label belongs to. For any other image, its own."""
        return f"/{self.path}".rpartition("/labels/")[0][1:] if self.is_label else self.path


def images_at(location: Location) -> list[Image]:
    """The images in a tree, in its own order and each before its labels. Empty ones are left out.

    They pass the same gate as every view, so levels that are not yet built are left out too.
    """
    view = warning(lambda: _native.View(location.store), stacklevel=3)
    if (handle := view.array("")) is not None:
        found = _of_array(Array(location, handle))
    else:
        groups = {path: _ome(view, path) for path in view.paths() if view.array(path) is None}
        series, wells = _listed(groups, "OME", "series"), _wells(groups)
        paths = [path for path, ome in groups.items() if "multiscales" in ome]
        found = [_of_volume(location, view, path, groups[path]) for path in paths]
        found = [replace(own, well=wells.get(own.owner.rpartition("/")[0])) for own in found]
        order = {str(path): at for at, path in enumerate(series)}
        found.sort(key=lambda own: (order.get(own.owner, len(order)), _natural(own.path)))
    return [own for own in found if own.base.size and own.base.dtype.kind in "biuf"]


def _ome(view: _native.View, path: str) -> dict[str, Any]:
    attributes = json.loads(view.get(_join(path, "zarr.json")) or "{}").get("attributes", {})
    ome = attributes.get("ome", attributes)
    return ome if isinstance(ome, dict) else {}


def _wells(groups: dict[str, dict[str, Any]]) -> dict[str, tuple[int, int]]:
    """The row and the column of each well, by its path."""
    wells = {}
    for path, ome in groups.items():
        for well in _listed(ome, "plate", "wells"):
            match well:
                case {"path": str(name), "rowIndex": int(row), "columnIndex": int(column)}:
                    wells[_join(path, name)] = row, column
    return wells


def _listed(members: dict[str, Any], part: str, name: str) -> list[Any]:
    """The list at `members[part][name]`. They only help to show an image, so none is needed."""
    found = members[part].get(name) if isinstance(members.get(part), dict) else None
    return found if isinstance(found, list) else []


def _of_array(array: Array) -> list[Image]:
    if array.ndim < 2:
        return []
    roles = {name: name for name in "tczyx"} | {"time": "t", "channel": "c"}
    axes = tuple(
        Axis(name or f"axis {at}", roles.get((name or "").lower()), None, None, lower)
        for at, (name, lower) in enumerate(zip(array.dimension_names, array.lower, strict=True))
    )
    level = Level(array, (1,) * array.ndim, (0,) * array.ndim)
    return [Image("", axes, (level,), tuple(map(Channel, _channel_coordinates(array, axes))))]


def _of_volume(root: Location, view: _native.View, path: str, ome: dict[str, Any]) -> Image:
    volume = Volume(root.child(path) if path else root)
    # The volume may have grown since the view was made, so the view's bounds decide.
    levels: list[Level] = []
    for at, (name, _, _) in enumerate(volume._handle.levels()):
        if (handle := view.array(_join(path, name))) is not None:
            array = Array(volume.levels[at]._location, handle)
            levels.append(_level(volume, at, array, levels[0].array if levels else array))
    base, axes = levels[0].array, []
    for axis, size, now, then in zip(
        volume.axes, volume.voxel_size, volume.levels[0].lower, base.lower, strict=True
    ):
        axis = replace(axis, offset=axis.offset + (then - now) * (axis.scale or 1))
        if axis.role in ("z", "y", "x") and axis.unit and axis.scale and size:
            offset = axis.offset * (size / axis.scale)
            axis = replace(axis, unit=volume.unit, scale=size, offset=offset)
        axes.append(axis)
    coordinates = _channel_coordinates(base, tuple(axes))
    entries = _listed(ome, "omero", "channels")
    active = [not isinstance(own, dict) or own.get("active") is not False for own in entries]
    described = volume.channel_names, volume.channel_colors, volume.display_range, active
    channels = list(map(Channel, coordinates, *described))
    channels += map(Channel, coordinates[len(channels) :])
    is_label = "image-label" in ome or f"/{path}".split("/")[-2] == "labels"
    return Image(path, tuple(axes), tuple(levels), tuple(channels), ome, is_label)


def _level(volume: Volume, level: int, array: Array, base: Array) -> Level:
    factors, insets = [], []
    for at, (fine, (*_, scale, offset)) in enumerate(
        zip(volume.axes, volume._handle.axes(level), strict=True)
    ):
        factor = scale / fine.scale if scale and fine.scale else volume.factors[level][at]
        # Where coordinate 0 of this level is centred, in elements from that of level 0.
        centre = (offset - fine.offset) / (fine.scale or 1)
        centre += volume.levels[0].lower[at] - factor * volume.levels[level].lower[at]
        # Levels that state no translation share their corner with level 0, and not that centre.
        corner = 0 if abs(centre) < 1e-6 else centre - (factor - 1) / 2
        factors.append(round(factor, 9))
        insets.append(round(base.lower[at] - factor * array.lower[at] - corner, 6))
    return Level(array, tuple(factors), tuple(insets))


def _channel_axis(axes: tuple[Axis, ...]) -> int | None:
    return next((at for at, axis in enumerate(axes) if axis.role == "c"), None)


def _channel_coordinates(array: Array, axes: tuple[Axis, ...]) -> range:
    axis = _channel_axis(axes)
    return range(1) if axis is None else range(array.lower[axis], array.upper[axis])


def _natural(path: str) -> list[tuple[int, str]]:
    """Puts column 2 before column 10, and row Z before row AA."""
    return [(len(part), part) for part in path.split("/")]


def _join(path: str, name: str) -> str:
    return f"{path}/{name}" if path else name
