"""The xarray backend `engine="ambizarr"`."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import xarray as xr
from xarray.backends import BackendEntrypoint

from .._array import Array
from .._group import open_node
from .._location import Location, StorageOptions
from .._volume import Volume
from .variables import arrays_of, coordinates_of, decode


class Backend(BackendEntrypoint):
    """Opens a group, a lone array, or one `level` of a volume, lazily and in any form."""

    description = "Open Zarr arrays and groups that have grown in front"

    def open_dataset(
        self,
        filename_or_obj: Any,
        *,
        drop_variables: str | Iterable[str] | None = None,
        mask_and_scale: bool = True,
        decode_times: Any = True,
        concat_characters: bool = True,
        decode_coords: Any = True,
        use_cftime: bool | None = None,
        decode_timedelta: Any = None,
        group: str | None = None,
        level: int = 0,
        storage_options: StorageOptions = None,
    ) -> xr.Dataset:
        location = Location.of(filename_or_obj, "r", True, storage_options)
        location = location.child(group.strip("/")) if group and group != "/" else location
        node = open_node(location)
        attributes: Any = {}
        coordinates = {}
        if isinstance(node, Array):
            arrays = {"data": node}
        elif node._handle.is_volume():
            volume = Volume(location)
            arrays, coordinates = {"data": volume.levels[level]}, coordinates_of(volume, level)
        else:
            dropped = [drop_variables] if isinstance(drop_variables, str) else drop_variables
            arrays, attributes = arrays_of(node, set(dropped or [])), dict(node.attrs)
        return decode(
            arrays,
            attributes,
            concat_characters=concat_characters,
            mask_and_scale=mask_and_scale,
            decode_times=decode_times,
            decode_coords=decode_coords,
            use_cftime=use_cftime,
            decode_timedelta=decode_timedelta,
        ).assign_coords(coordinates)
