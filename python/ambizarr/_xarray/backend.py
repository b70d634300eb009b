"""The xarray backend `engine="ambizarr"`."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import xarray as xr
from xarray.backends import BackendEntrypoint

from .. import _native
from .._array import Array
from .._group import Group, open_node
from .._location import Location, StorageOptions
from .._volume import Volume
from .members import arrays_of
from .variables import coordinates_of, decode


class Backend(BackendEntrypoint):
    """Opens a group, a tree, a lone array, or one `level` of a volume, lazily and in any form."""

    description = "Open Zarr arrays and groups that have grown in front"
    supports_groups = True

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
        location = _locate(filename_or_obj, group, storage_options)
        gate = _native.Gate(location.store)
        node = open_node(location)
        attributes: Any = {}
        coordinates = {}
        if isinstance(node, Array):
            arrays = {"data": Array(location, gate.array(location.store))}
        elif node._handle.is_volume():
            volume = Volume(location)
            shown, coordinates = volume.levels[level], coordinates_of(volume, level)
            arrays = {"data": Array(shown._location, gate.pinned(shown._snapshot.handle))}
        else:
            dropped = [drop_variables] if isinstance(drop_variables, str) else drop_variables
            members, attributes = arrays_of(node, set(dropped or [])), dict(node.attrs)
            arrays = {
                name: Array(own._location, gate.array(own._location.store))
                for name, own in members.items()
            }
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

    def open_groups_as_dict(
        self,
        filename_or_obj: Any,
        *,
        group: str | None = None,
        storage_options: StorageOptions = None,
        **how: Any,
    ) -> dict[str, xr.Dataset]:
        found, paths = {}, [""]
        for path in paths:
            whole = f"{(group or '').strip('/')}{path}"
            found[path or "/"] = self.open_dataset(
                filename_or_obj, group=whole, storage_options=storage_options, **how
            )
            node = open_node(_locate(filename_or_obj, whole, storage_options))
            if isinstance(node, Group) and not node._handle.is_volume():
                paths += [f"{path}/{name}" for name in node if isinstance(node[name], Group)]
        return found

    def open_datatree(self, filename_or_obj: Any, **how: Any) -> xr.DataTree:
        return xr.DataTree.from_dict(self.open_groups_as_dict(filename_or_obj, **how))


def _locate(path: Any, group: str | None, options: StorageOptions) -> Location:
    location = Location.of(path, "r", True, options)
    return location.child(group.strip("/")) if group and group.strip("/") else location
