"""A volume's label images."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import DTypeLike

from . import _values
from ._handle import Handle

Volume = TypeVar("Volume")


class Labels(Handle, Mapping[str, Volume]):
    """The label images by name. Each is a volume on its image's grid, and moves with it.

    In a volume that is open for writing, `labels[name].write(...)` makes the label if it is new,
    with the type of that data.
    """

    def __init__(self, image: Volume) -> None:
        self._image: Any = image

    def create(self, name: str, dtype: DTypeLike = "uint32", overwrite: bool = False) -> Volume:
        """Make an empty label image with the image's bounds, chunks and levels."""
        descr = _values.to_descr(_values.storable(dtype))
        return self._wrap(name, self._image._handle.create_label(name, descr, overwrite))

    def __getitem__(self, name: str) -> Volume:
        found = self._image._handle.labels()
        if name in found:
            return self._wrap(name, found[name])
        if self._image._location.read_only:
            raise KeyError(name)
        return cast(Volume, _Unwritten(self, name))

    def __setitem__(self, name: str, data: Any) -> None:
        """Make or replace a label, from an array that covers the whole image."""
        self._image.refresh()
        base, data = self._image.levels[0], np.asarray(data)
        names = base.dimension_names
        shape = tuple(
            1 if name == "c" else own for name, own in zip(names, base.shape, strict=True)
        )
        spatial = tuple(own for name, own in zip(names, base.shape, strict=True) if name != "c")
        if data.shape not in (shape, spatial):
            raise ValueError(f"a whole label has the shape {spatial}, not {data.shape}")
        label: Any = self.create(name, _label_type(data), overwrite=True)
        label.write(data.reshape(shape), label.levels[0].lower)

    def __delitem__(self, name: str) -> None:
        """Delete a label, and all that it holds."""
        if name not in self:
            raise KeyError(name)
        self._image._handle.delete_label(name)

    def get(self, name: str, default: Any = None) -> Any:
        return default if name not in self else self[name]  # noqa: SIM401

    def __contains__(self, name: object) -> bool:
        return name in self._image._handle.labels()

    def __iter__(self) -> Iterator[str]:
        return iter(list(self._image._handle.labels()))

    def __len__(self) -> int:
        return len(self._image._handle.labels())

    def __repr__(self) -> str:
        return f"<labels {list(self)}>"

    def _wrap(self, name: str, handle: Any) -> Volume:
        location = self._image._location.of_label(name)
        return cast(Volume, type(self._image)(location, handle))


class _Unwritten(Handle):
    """Stands for a label until its first write has made it."""

    def __init__(self, labels: Labels[Any], name: str) -> None:
        self._labels, self._name = labels, name

    def write(self, data: Any, at: Sequence[float], matrix: Any = None) -> None:
        if self._name not in self._labels:
            self._labels.create(self._name, _label_type(np.asarray(data)))
        self._labels[self._name].write(data, at, matrix)

    def __getattr__(self, attribute: str) -> Any:
        if attribute.startswith("__"):
            raise AttributeError(attribute)
        if self._name not in self._labels:
            raise KeyError(f"there is no label {self._name!r}; write to it, or call labels.create")
        return getattr(self._labels[self._name], attribute)


def _label_type(data: np.ndarray[Any, Any]) -> DTypeLike:
    return "uint8" if data.dtype.kind == "b" else data.dtype
