"""Groups."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, TypeAlias

from . import _native
from ._array import Array
from ._attributes import Attributes
from ._location import Location, Mode, PathLike, StorageOptions
from ._resizing import Resizable
from ._values import to_json

if TYPE_CHECKING:
    import xarray

    from ._xarray.steps import Step

Labelled: TypeAlias = "xarray.Dataset | xarray.DataTree"


class Group(Resizable, Mapping[str, "Array | Group"]):
    """A handle to a Zarr group. `g["name"]` opens a member as it is stored now.

    Growing, trimming, resizing and translating change every array that has the dimension, and keep
    consolidated metadata true.
    """

    def __init__(self, location: Location, handle: _native.Group | None = None) -> None:
        self._location, self._handle = location, handle or _native.Group.open(location.store)

    @property
    def attrs(self) -> Attributes:
        """The attributes. Changing them stores the change."""

        def edit(members: str, remove: list[str]) -> None:
            self._handle = self._handle.edit_attributes(members, remove)

        return Attributes(lambda: json.loads(self._handle.attributes()), edit)

    def refresh(self) -> None:
        """Re-read the attributes."""
        self._handle = _native.Group.open(self._location.store)

    def write(
        self,
        data: Labelled,
        dim: str,
        form: str | None = None,
        *,
        step: Step | None = None,
        allow_gap: bool = False,
    ) -> None:
        """Put an xarray dataset or tree where its values of the coordinate `dim` say.

        That may be before, after or over what is stored, and may cover only part of the other
        dimensions. An empty group takes its variables from the first data. A gap, and the new
        elements that `data` leaves out, read as missing. Values are encoded as the group stores
        them, and Dask arrays are computed once. No value changes unless all of it succeeds.

        Args:
            data: What to write.
            dim: The dimension to place it along.
            form: The form that plain arrays take if they grow in front.
            step: The distance between values of `dim`, by which room is left for a gap: a number,
                a time such as "6h", "MS" or "YS", or "irregular" to leave none. It is remembered,
                and needed only where the values do not show it.
            allow_gap: Allows a gap that is out of all proportion to the series.
        """
        from ._xarray.series import write

        write(self, data, dim, form, step, allow_gap)
        self.refresh()

    def keep(self, indexers: Mapping[str, slice] | None = None, /, **more: slice) -> None:
        """Delete all but a range of coordinate values, given as to xarray's `sel`."""
        from ._xarray.series import keep

        keep(self, {**(indexers or {}), **more})
        self.refresh()

    def widen(self, name: str, to: str | None = None) -> None:
        """Rewrite a variable so that it takes values which it refuses now, keeping those it has.

        Numbers are unpacked, to the type `to` or else float64. Times are counted in "seconds",
        or in the "milliseconds", "microseconds" or "nanoseconds" that `to` or their values ask for.
        The old array stays until the new one is whole. Run it while nothing else writes.
        """
        from ._xarray.create import widen

        widen(self, name, to)
        self.refresh()

    def prepend(self, data: Labelled, axis: str, form: str | None = None) -> range:
        """Like `write`, but put the data directly in front, whatever its coordinate values.

        `data` must hold every variable that has the dimension. Returns the signed coordinates
        that it took, as `.at` takes them.
        """
        from ._xarray.series import extend

        return extend(self, data, axis, True, form)

    def append(self, data: Labelled, axis: str) -> range:
        """Like `prepend`, at the far end."""
        from ._xarray.series import extend

        return extend(self, data, axis, False, None)

    def _apply(self, change: _native.Change) -> None:
        self._handle.apply(change)
        self.refresh()

    def __setitem__(self, name: str, value: xarray.DataArray | tuple[Any, ...]) -> None:
        """Add or replace a variable, lined up with the group's coordinates. It appears whole."""
        if self._handle.is_dataset():
            from .mdio import Dataset

            Dataset(self._location)[name] = value
        else:
            from ._xarray.create import assign

            assign(self, name, value)
        self.refresh()

    def __getitem__(self, name: str) -> Array | Group:
        try:
            return open_node(self._location.child(name))
        except FileNotFoundError:
            raise KeyError(name) from None

    def __iter__(self) -> Iterator[str]:
        return iter(self._handle.members())

    def __len__(self) -> int:
        return len(self._handle.members())

    def __reduce__(self) -> tuple[Any, ...]:
        return Group, (self._location,)

    def __repr__(self) -> str:
        return f"<ambizarr.Group {self._location!r}>"


def open_node(location: Location) -> Array | Group:
    handle = location.store.open()
    return Array(location, handle) if isinstance(handle, _native.Array) else Group(location, handle)


def create_group(
    path: PathLike,
    *,
    attrs: Mapping[str, Any] | None = None,
    overwrite: bool = False,
    sync: bool = True,
    storage_options: StorageOptions = None,
) -> Group:
    """Create an empty group. An array created below its path is a member."""
    location = Location.of(path, "r+", sync, storage_options)
    return Group(
        location, _native.Group.create(location.store, to_json(dict(attrs or {})), overwrite)
    )


def open_group(
    path: PathLike, mode: Mode = "r", sync: bool = True, storage_options: StorageOptions = None
) -> Group:
    """Open a Zarr v3 group, or a Zarr v2 group for reading. "r+" allows writing."""
    return Group(Location.of(path, mode, sync, storage_options))
