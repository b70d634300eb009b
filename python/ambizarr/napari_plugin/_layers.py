"""Images as napari's layer data: a layer for each channel, and one for each label."""

from __future__ import annotations

import importlib.util
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pint

from .._images import Image, images_at
from .._location import Location
from ._canvas import Canvas, Piece, pyramid, without_channels
from ._layout import focus_shifts, shifts

# The data, the arguments of napari's `add_image` or `add_labels`, and "image" or "labels".
LayerData: TypeAlias = tuple[Canvas | list[Canvas], dict[str, Any], str]
Key: TypeAlias = tuple[Any, ...]

# napari slows down with each layer, so more images than this share theirs, as a plate's always do.
_MAX_SEPARATE_IMAGES = 16
# Without numba, napari cannot look up the colour of a greater label value.
_MAX_PLAIN_LABEL = 2**16
_UNLISTED_LABEL = (0.8, 0.8, 0.8, 1.0)


@dataclass(frozen=True)
class Origin:
    """Where a layer came from.

    Attributes:
        key: What tells it from the other layers at that location, however they grow.
        known: The keys of all those layers, so that one which the user has removed stays away.
        settings: What the layer was last given, so that the user's changes can be told.
    """

    location: Location
    key: Key
    known: frozenset[Key]
    settings: Mapping[str, Any]


def origin_of(data: Any) -> Origin | None:
    """None unless this is the data of one of our layers."""
    first = data[0] if isinstance(data, Sequence) and data else data
    return first.origin if isinstance(first, Canvas) else None


def layers_at(location: Location) -> list[LayerData]:
    """The layers of all that is there now, with the labels on top."""
    images = [own for own in images_at(location) if len(without_channels(own, own.axes)) > 1]
    pictures = [own for own in images if not own.is_label]
    is_shared = len(pictures) > _MAX_SEPARATE_IMAGES or any(own.well for own in pictures)
    moved, focused = shifts(pictures) if is_shared else {}, focus_shifts(pictures)
    members: dict[Key, list[tuple[Image, int]]] = defaultdict(list)
    for image in sorted(images, key=lambda own: own.is_label):
        for at, channel in enumerate(image.channels):
            if is_shared:
                label = image.path.rpartition("/")[2] if image.is_label else ""
                grid = tuple((axis.name, axis.unit, axis.scale) for axis in image.axes)
                key: Key = (label, channel.coordinate, channel.name, image.base.dtype, grid)
            else:
                key = (image.path, channel.coordinate)
            members[key].append((image, at))
    title = str(location.store).rstrip("/").rpartition("/")[2]
    layers: list[LayerData] = []
    for key, own in members.items():
        image, at = own[0]
        pieces, settings = _placed(own, moved, focused)
        is_labels = image.is_label and image.base.dtype.kind != "f"
        settings |= _label_settings(own) if is_labels else _image_settings(own)
        canvases = pyramid(pieces)
        settings |= {"name": _name(title, key[0], image, at), "multiscale": len(canvases) > 1}
        canvases[0].origin = Origin(location, key, frozenset(members), dict(settings))
        data = canvases if len(canvases) > 1 else canvases[0]
        layers.append((data, settings, "labels" if is_labels else "image"))
    return layers


def _name(title: str, path: str, image: Image, channel: int) -> str:
    own = image.channels[channel]
    place = f"/{path}".replace("/labels/", "/").strip("/")
    numbered = f"channel {own.coordinate}" if len(image.channels) > 1 else ""
    return " ".join(filter(None, [place, own.name or numbered])) or title


def _placed(
    members: Sequence[tuple[Image, int]], moved: Mapping[str, Any], focused: Mapping[str, float]
) -> tuple[list[Piece], dict[str, Any]]:
    """The pieces of a layer, and the settings that put it at its physical place."""
    axes = without_channels(members[0][0], members[0][0].axes)
    scale = [axis.scale or 1.0 for axis in axes]
    offsets = np.array(
        [[axis.offset for axis in without_channels(own, own.axes)] for own, _ in members], float
    )
    offsets[:, -2:] += [moved.get(own.owner, (0, 0)) for own, _ in members]
    offsets[:, [axis.role == "z" for axis in axes]] += [
        [focused.get(own.owner, 0)] for own, _ in members
    ]
    translate = np.where(np.array(scale) > 0, offsets.min(axis=0), offsets.max(axis=0))
    corners = np.rint((offsets - translate) / scale).astype(int).tolist()
    pieces = [Piece(*own, tuple(corner)) for own, corner in zip(members, corners, strict=True)]
    return pieces, {
        "scale": tuple(scale),
        "translate": tuple(translate.tolist()),
        "units": tuple(_unit(axis.unit) for axis in axes),
        "axis_labels": tuple(axis.name for axis in axes),
    }


def _unit(name: str | None) -> str:
    """napari refuses a layer with a unit that pint does not know."""
    is_known = name is not None and name.isidentifier() and name in pint.get_application_registry()
    return str(name) if is_known else "pixel"


def _image_settings(members: Sequence[tuple[Image, int]]) -> dict[str, Any]:
    image, at = members[0]
    channel = image.channels[at]
    settings = {
        "rgb": False,
        "colormap": "gray" if channel.color in (None, "FFFFFF") else f"#{channel.color}",
        "blending": "additive" if len(image.channels) > 1 else "translucent",
        "visible": channel.is_active,
    }
    ranges = [own.channels[at].display_range for own, at in members]
    if ends := [end for own in ranges if own and own[0] < own[1] for end in own]:
        return settings | {"contrast_limits": (min(ends), max(ends))}
    return settings


def _label_settings(members: Sequence[tuple[Image, int]]) -> dict[str, Any]:
    """The listed colours, and one for all other values. Without a list, napari chooses."""
    colors = {value: own for image, _ in members for value, own in image.label_colors.items()}
    greatest = max(map(abs, colors), default=0)
    if not greatest or (greatest >= _MAX_PLAIN_LABEL and not importlib.util.find_spec("numba")):
        return {}
    return {"colormap": {0: (0.0, 0.0, 0.0, 0.0), **colors, None: _UNLISTED_LABEL}}
