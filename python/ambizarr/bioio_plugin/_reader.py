"""The images at a path as bioio's scenes."""

from __future__ import annotations

import warnings
from datetime import timedelta
from pathlib import Path
from typing import Any

import bioio_base.reader
import numpy as np
import xarray as xr
from bioio_base import constants, exceptions, io, types

from .._array import Array
from .._images import Image, images_at
from .._location import Location, PathLike, StorageOptions
from .._native import CorruptDataError

_DIMENSIONS = "TCZYX"
# s3fs's names of settings, and ours.
_SETTINGS = {
    "anon": "skip_signature",
    "key": "access_key_id",
    "secret": "secret_access_key",
    "token": "token",
    "endpoint_url": "endpoint",
    "region_name": "region",
    "profile": "profile",
}


class Reader(bioio_base.reader.Reader):
    """Reads a volume or an array in any form, and each image of a plate or collection as a scene.

    Its bounds stay as they were when it was made.

    Args:
        image: A path or a URL.
        fs_kwargs: s3fs's credentials, endpoint and region, as other bioio readers take them.
        storage_options: Any other settings of an object store.
    """

    NAME = "ambizarr"

    def __init__(
        self,
        image: PathLike,
        fs_kwargs: dict[str, Any] | None = None,
        storage_options: StorageOptions = None,
        **kwargs: Any,
    ) -> None:
        location = _locate(image, fs_kwargs or {}, storage_options)
        images = images_at(location)
        self._images = [own for own in images if not own.is_label] or images
        if not self._images or any(len(own.axes) > len(_DIMENSIONS) for own in self._images):
            cause = "It holds no image of two to five axes."
            raise exceptions.UnsupportedFileFormatError("ambizarr", str(location.store), cause)

    @classmethod
    def is_supported_image(
        cls, image: Any, fs_kwargs: dict[str, Any] | None = None, **kwargs: Any
    ) -> bool:
        """Whether it holds images that bioio-ome-zarr is not there to read, or cannot."""
        if not isinstance(image, str | Path) or _usual_reader_opens(image, fs_kwargs or {}):
            return False
        try:
            _locate(image, fs_kwargs or {}, None).store.open()
        except (OSError, ValueError):
            return False
        try:
            cls(image, fs_kwargs)
        except exceptions.UnsupportedFileFormatError:
            return False
        except (OSError, CorruptDataError):
            # It is damaged or unfinished, and opening it says so better than the next reader would.
            return True
        return True

    @staticmethod
    def _is_supported_image(fs: Any, path: str, **kwargs: Any) -> bool:
        return Reader.is_supported_image(fs.unstrip_protocol(path), fs.storage_options)

    @property
    def _image(self) -> Image:
        return self._images[self.current_scene_index]

    @property
    def _array(self) -> Array:
        return self._image.levels[self.current_resolution_level].array

    @property
    def scenes(self) -> tuple[str, ...]:
        """The images' names if they differ, and otherwise their paths, as always in a plate."""
        names = [own.metadata.get("multiscales", [{}])[0].get("name") for own in self._images]
        if all(names) and len(set(names)) == len(names) and not self._images[0].well:
            return tuple(map(str, names))
        return tuple(own.path or "Image:0" for own in self._images)

    def set_scene(self, scene_id: str | int) -> None:
        super().set_scene(scene_id)
        # This scene may have fewer levels than the last.
        self.set_resolution_level(min(self.current_resolution_level, self.resolution_levels[-1]))

    @property
    def resolution_levels(self) -> tuple[int, ...]:
        return tuple(range(len(self._image.levels)))

    @property
    def physical_pixel_sizes(self) -> types.PhysicalPixelSizes:
        """Of the current level, in the unit that `dimension_properties` gives."""
        return types.PhysicalPixelSizes(*(self._step(name)[0] for name in "ZYX"))

    @property
    def time_interval(self) -> timedelta | None:
        step, unit = self._step("T")
        if step is None or unit is None or not unit.is_compatible_with("second"):
            return None
        return timedelta(seconds=(step * unit).m_as("second"))

    @property
    def dimension_properties(self) -> types.DimensionProperties:
        kinds = {"T": "time", "C": "channel"}
        units = {name: self._step(name)[1] for name in "ZYX"}
        units["T"] = None if self.time_interval is None else types.ureg.Unit("second")
        has = self._dimensions()
        described = (
            types.DimensionProperty(kinds.get(own, "space") if own in has else None, units.get(own))
            for own in _DIMENSIONS
        )
        return types.DimensionProperties(*described)

    def _dimensions(self) -> list[str]:
        """Each axis's letter. Those without a role take the last letters that are free."""
        stated = [(axis.role or "").upper() for axis in self._image.axes]
        stated = [own if own not in stated[:at] else "" for at, own in enumerate(stated)]
        free = [own for own in _DIMENSIONS if own not in stated]
        return [own or free.pop() for own in reversed(stated)][::-1]

    def _step(self, dimension: str) -> tuple[float | None, Any]:
        """The distance between the current level's elements, and its unit, where they are known."""
        if dimension not in self._dimensions():
            return None, None
        at = self._dimensions().index(dimension)
        axis, level = self._image.axes[at], self._image.levels[self.current_resolution_level]
        is_known = axis.unit and axis.unit.isidentifier() and axis.unit in types.ureg
        unit = types.ureg.Unit(str(axis.unit)) if is_known else None
        return axis.scale and axis.scale * level.factors[at], unit

    def _labelled(self, data: Any) -> xr.DataArray:
        dimensions, image, coordinates = self._dimensions(), self._image, {}
        level = image.levels[self.current_resolution_level]
        for at, (name, axis) in enumerate(zip(dimensions, image.axes, strict=True)):
            count, factor = data.shape[at], level.factors[at]
            if name == "C":
                names = [own.name for own in image.channels] if axis.role == "c" else [None] * count
                scene = self.current_scene_index
                coordinates[name] = np.array(
                    [own or f"Channel:{scene}:{number}" for number, own in enumerate(names)], object
                )
            else:
                centres = (np.arange(count) + 0.5) * factor - level.insets[at] - 0.5
                coordinates[name] = axis.offset + centres * (axis.scale or 1)
        attributes = {constants.METADATA_UNPROCESSED: image.metadata}
        return xr.DataArray(data, coordinates, dimensions, attrs=attributes)

    def _read_delayed(self) -> xr.DataArray:
        return self._labelled(self._array.to_dask())

    def _read_immediate(self) -> xr.DataArray:
        return self._labelled(self._array[...])

    def _read_indexed(self, given_dims: str, dim_specs: list[Any]) -> Any:
        """Reads just what is picked, where bioio's own would read all."""
        return self._array.oindex[tuple(dim_specs)]


def _locate(path: PathLike, fs_kwargs: dict[str, Any], options: StorageOptions) -> Location:
    given = {**fs_kwargs.get("client_kwargs", {}), **fs_kwargs} if "s3://" in str(path) else {}
    settings = {ours: given[theirs] for theirs, ours in _SETTINGS.items() if theirs in given}
    return Location.of(path, "r", True, {**settings, **(options or {})})


def _usual_reader_opens(image: str | Path, fs_kwargs: dict[str, Any]) -> bool:
    """Whether bioio would offer this image to bioio-ome-zarr, and that can read it."""
    try:
        import bioio_ome_zarr

        path = io.pathlike_to_fs(image, fs_kwargs=fs_kwargs)[1].partition("?")[0].lower()
        if not path.endswith(tuple(bioio_ome_zarr.ReaderMetadata.get_supported_extensions())):
            return False
        with warnings.catch_warnings(action="ignore"):
            reader = bioio_ome_zarr.Reader(image, fs_kwargs=fs_kwargs)
            return reader.physical_pixel_sizes is not None and bool(reader.shape)
    except Exception:
        # It fails in many ways on what it does not know.
        return False
