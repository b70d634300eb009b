"""Bringing a viewer's layers up to date with what is stored."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np

from .._location import Location
from ._layers import LayerData, Origin, layers_at, origin_of


def add_layer(viewer: Any, layer: LayerData) -> Any:
    data, settings, kind = layer
    return getattr(viewer, f"add_{kind}")(data, **settings)


def update(viewer: Any) -> None:
    """A location that cannot be read keeps its layers, and raises once the others are done."""
    opened: dict[Location, list[tuple[Any, Origin]]] = defaultdict(list)
    for layer in viewer.layers:
        if origin := origin_of(layer.data):
            opened[origin.location].append((layer, origin))
    point, selection, errors = viewer.dims.point, viewer.layers.selection.active, []
    for location, shown in opened.items():
        try:
            # A new handle, since an old one keeps to its version of a zipped file.
            _update_location(viewer, shown, layers_at(replace(location)))
        except (OSError, ValueError) as error:
            errors.append(error)
    if len(point) == viewer.dims.ndim:
        viewer.dims.point = point
    if selection is not None and selection in viewer.layers:
        viewer.layers.selection.active = selection
    if errors:
        raise errors[0]


def _update_location(viewer: Any, shown: list[tuple[Any, Origin]], now: list[LayerData]) -> None:
    stored = {origin.key: own for own in now if (origin := origin_of(own[0]))}
    known = set().union(*(origin.known for _, origin in shown))
    for key, new in stored.items():
        if key not in known:
            add_layer(viewer, new)
    for layer, origin in shown:
        own = stored.get(origin.key)
        if own and own[2] == type(layer).__name__.lower() and len(own[1]["scale"]) == layer.ndim:
            _update_layer(layer, origin, own)
        else:
            # It has been deleted, or overwritten by something of another kind.
            if own:
                add_layer(viewer, own)
            viewer.layers.remove(layer)


def _update_layer(layer: Any, origin: Origin, now: LayerData) -> None:
    (data, settings, kind), before = now, origin.settings
    changed = {name for name in {*settings, *before} if settings.get(name) != before.get(name)}
    level, locked = layer.data_level, getattr(layer, "locked_data_level", None)
    layer.multiscale = settings["multiscale"]
    layer.data = data
    # napari has gone to the coarsest level, which would flash until it draws again.
    layer.data_level = min(level, len(layer.level_shapes) - 1)
    if locked is not None:
        layer.locked_data_level = locked
    if changed & {"scale", "translate", "units"}:
        # The user may have scaled or moved the layer, and that is kept on top.
        zoom = np.divide(layer.scale, before["scale"])
        moved = np.subtract(settings["translate"], before["translate"]) * zoom
        layer.scale, layer.translate = zoom * settings["scale"], layer.translate + moved
        layer.units = settings["units"]
    if "name" in changed and layer.name == before["name"]:
        layer.name = settings["name"]
    if "colormap" in changed and kind == "labels":
        if "colormap" in settings:
            layer.colormap = settings["colormap"]
        else:
            layer.new_colormap()
    elif "colormap" in changed:
        layer.colormap = settings["colormap"]
    old, new = before.get("contrast_limits"), settings.get("contrast_limits")
    if old and new and old != new and tuple(layer.contrast_limits) == old:
        layer.contrast_limits = new
