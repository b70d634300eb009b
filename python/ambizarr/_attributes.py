"""Attributes, as a dictionary that stores its changes."""

from __future__ import annotations

from collections.abc import Callable, Iterator, MutableMapping
from typing import Any

from ._handle import Handle
from ._values import to_json


class Attributes(Handle, MutableMapping[str, Any]):
    """Each change patches what is stored, so it keeps other writers' keys."""

    def __init__(
        self, load: Callable[[], dict[str, Any]], edit: Callable[[str, list[str]], None]
    ) -> None:
        self._load, self._edit = load, edit

    def __getitem__(self, name: str) -> Any:
        return self._load()[name]

    def __setitem__(self, name: str, value: Any) -> None:
        self.update({name: value})

    def __delitem__(self, name: str) -> None:
        if name not in self:
            raise KeyError(name)
        self._edit("{}", [name])

    def update(self, other: Any = (), /, **more: Any) -> None:
        """Set several attributes in one write."""
        self._edit(to_json(dict(other, **more)), [])

    def __iter__(self) -> Iterator[str]:
        return iter(self._load())

    def __len__(self) -> int:
        return len(self._load())

    def __repr__(self) -> str:
        return repr(self._load())
