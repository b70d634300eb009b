"""Volumes, plates, collections and arrays in napari, as they grow."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from typing import Any

from .._location import Location, PathLike, StorageOptions
from ._layers import LayerData, layers_at
from ._updates import add_layer, update

__all__ = ["add", "get_reader", "refresh"]


def get_reader(path: PathLike | Sequence[PathLike]) -> Callable[[Any], list[LayerData]] | None:
    """napari's hook: a function that gives the layers at `path`, or None if there are none.

    Of Zarr data that cannot be shown, a warning says why.
    """
    paths = [path] if isinstance(path, str) or not isinstance(path, Sequence) else path
    layers: list[LayerData] = []
    for own in paths:
        try:
            location = Location.of(own, "r", True, None)
            location.store.open()
        except (OSError, ValueError):
            return None
        try:
            layers += layers_at(location)
        except (OSError, ValueError) as error:
            warnings.warn(str(error), stacklevel=2)
            return None
    return (lambda _path: layers) if layers else None


def add(viewer: Any, path: PathLike, storage_options: StorageOptions = None) -> list[Any]:
    """Add what is at `path` to a napari viewer, and return the new layers."""
    location = Location.of(path, "r", True, storage_options)
    layers = layers_at(location)
    if not layers:
        raise ValueError(f"{location!r} holds no image yet; give a volume, a plate or an array")
    return [add_layer(viewer, layer) for layer in layers]


def refresh(viewer: Any = None) -> None:
    """Show what is stored now, in each layer that this plugin has opened.

    The camera and the sliders stay on the same physical place, and a contrast that the user has set
    is kept. New channels, labels and images get layers. By default, `viewer` is the current one.
    """
    if viewer is None:
        import napari

        viewer = napari.current_viewer()
    if viewer is not None:
        update(viewer)
