"""What writing needs of a group. `Group` calls these modules, so they cannot import it."""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator
from typing import Any, Protocol

from .. import _native
from .._array import Array
from .._attributes import Attributes
from .._location import Location


class Members(Protocol):
    _handle: _native.Group
    _location: Location

    @property
    def attrs(self) -> Attributes: ...

    def __getitem__(self, name: str) -> Any: ...

    def __iter__(self) -> Iterator[str]: ...

    def __contains__(self, name: object, /) -> bool: ...

    def get(self, name: str, /) -> Array | Members | None: ...


def arrays_of(group: Members, dropped: Container[str] = ()) -> dict[str, Array]:
    members = {name: group[name] for name in group if name not in dropped}
    return {name: member for name, member in members.items() if isinstance(member, Array)}


def inherited(group: Members, dims: Iterable[Any]) -> dict[str, Array]:
    """The coordinate arrays that a group takes from those above it, for reading only."""
    handles = {dim: group._handle.inherited(dim) for dim in map(str, dims) if dim not in group}
    return {dim: Array(group._location, own) for dim, own in handles.items() if own is not None}
