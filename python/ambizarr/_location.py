"""How to reach a store, in a form that pickles."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, TypeAlias

from . import _native

PathLike: TypeAlias = str | os.PathLike[str]
StorageOptions: TypeAlias = Mapping[str, Any] | None
Mode: TypeAlias = Literal["r", "r+"]


@dataclass(frozen=True, repr=False)
class Location:
    path: str
    read_only: bool
    sync: bool
    settings: tuple[tuple[str, str], ...]
    below: tuple[str, ...] = field(default=())

    @classmethod
    def of(cls, path: PathLike, mode: str, sync: bool, options: StorageOptions) -> Location:
        if mode not in ("r", "r+"):
            raise ValueError(f"mode must be 'r' or 'r+', not {mode!r}")
        text = os.fsdecode(path)
        if text and "://" not in text:
            # Another process may have another working directory.
            text = os.path.join(os.getcwd(), os.path.expanduser(text))
        settings = tuple(
            (key, str(value).lower() if isinstance(value, bool) else str(value))
            for key, value in (options or {}).items()
            if value is not None
        )
        return cls(text, mode == "r", bool(sync), settings)

    def child(self, name: str) -> Location:
        child = replace(self, below=(*self.below, name))
        child.__dict__["store"] = self.store.child(name)
        return child

    def of_label(self, name: str | None) -> Location:
        """The place of a volume's label, or with None its own."""
        return self if name is None else self.child("labels").child(name)

    @cached_property
    def store(self) -> _native.Store:
        store = _native.Store(self.path, self.read_only, self.sync, list(self.settings))
        for name in self.below:
            store = store.child(name)
        return store

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in self.__dict__.items() if name != "store"}

    def __repr__(self) -> str:
        """The path alone, without any secret."""
        return repr(str(self.store))
