"""Datasets, their variables, and selections from them."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .. import _indexing, _native, _values
from .._array import Array
from .._attributes import Attributes
from .._elements import Elements, Snapshot
from .._handle import Handle
from .._indexing import Coordinates, Entry, Span
from .._location import Location
from .._resizing import Resizable
from . import _source

# The coordinates selected on a dimension. A lone one drops the dimension.
Pick: TypeAlias = "Coordinates | int"
# A variable that selects single traces, and its values, or else their two ends.
Condition: TypeAlias = tuple[str, list[float] | None, float | None, float | None]


class Dataset(Resizable, Mapping[str, "Variable"]):
    """A handle to an MDIO dataset, or to a selection from one. Selecting reads no samples."""

    def __init__(
        self,
        location: Location,
        handle: _native.Dataset | None = None,
        picks: Mapping[str, Pick] | None = None,
        conditions: Sequence[Condition] = (),
    ) -> None:
        self._location, self._picks, self._conditions = location, dict(picks or {}), conditions
        self._handle = handle or _native.Dataset.open(location.store)

    def _all_picks(self) -> dict[str, Pick]:
        whole: dict[str, Pick] = {name: range(*ends) for name, *ends in self._handle.dimensions()}
        return whole | self._picks

    def _narrowed(self) -> _native.Dataset:
        handle = self._handle.narrow(
            {name: np.atleast_1d(own).tolist() for name, own in self._picks.items()}
        )
        for condition in self._conditions:
            handle = handle.sel(*condition)
        return handle

    def _with(self, picks: Mapping[str, Pick], *conditions: Condition) -> Dataset:
        all_picks = self._picks | dict(picks)
        return Dataset(self._location, self._handle, all_picks, [*self._conditions, *conditions])

    @property
    def sizes(self) -> dict[str, int]:
        """The number of selected elements on each dimension."""
        return {
            name: len(own) for name, own in self._all_picks().items() if not isinstance(own, int)
        }

    @property
    def metadata(self) -> dict[str, Any]:
        """The spec's `metadata`: `name`, `apiVersion`, `createdOn` and `attributes`."""
        return dict(json.loads(self._handle.metadata()))

    @property
    def attrs(self) -> Attributes:
        """The dataset's own `attributes`. Changing them stores the change."""

        def edit(members: str, remove: list[str]) -> None:
            self._handle = self._handle.edit_attributes(members, remove)

        return Attributes(lambda: self.metadata.get("attributes") or {}, edit)

    def isel(self, indexers: Mapping[str, Any] | None = None, /, **more: Any) -> Dataset:
        """Select by position on each named dimension: an integer, a slice, a list or a mask."""
        known, picks = self._all_picks(), dict(self._picks)
        for name, key in {**(indexers or {}), **more}.items():
            own = known.get(name, 0)
            if isinstance(own, int):
                raise ValueError(
                    f"there is no dimension `{name}`; there are {', '.join(self.sizes)}"
                )
            entry = _indexing.parse((key,), [own], by_coordinate=False)[0]
            if not isinstance(entry, Span | int | np.ndarray) or getattr(entry, "ndim", 1) > 1:
                raise IndexError(f"{key!r} is no integer, slice, list or mask")
            picks[name] = entry.coordinates if isinstance(entry, Span) else entry
        return self._with(picks)

    def sel(self, indexers: Mapping[str, Any] | None = None, /, **more: Any) -> Dataset:
        """Select by the values of one-dimensional variables: a value, a list, or a slice.

        A slice includes both its ends. A value that occurs once drops its dimension.

        A variable with a value for each trace, such as an unbinned `offset`, selects single
        traces. The shape stays, and the other traces read as dead and are not exported.
        """
        selected = self
        for name, key in {**(indexers or {}), **more}.items():
            if self._handle.is_per_trace(name):
                if not isinstance(key, slice):
                    selected = selected._with({}, (name, np.ravel(key).tolist(), None, None))
                elif key.step is None:
                    selected = selected._with({}, (name, None, key.start, key.stop))
                else:
                    raise ValueError(f"each trace has its own `{name}`, so a slice has no step")
                continue
            if isinstance(key, slice):
                own = selected[name]._picks[:1]
                way = -1 if own and np.size(own[0]) > 1 and np.all(np.diff(own[0]) < 0) else 1
                ends = (key.start, key.stop)[::way]
                dimension, found = selected._narrowed().locate_between(name, *ends)
                found = found[::way][:: key.step]
            else:
                dimension, found = selected._narrowed().locate_values(name, np.ravel(key).tolist())
            is_lone = not isinstance(key, slice) and np.ndim(key) == 0 and len(found) == 1
            pick: Pick = found[0] if is_lone else np.array(found, np.int64)
            selected = selected._with({dimension: pick})
        return selected

    def matching(self, conditions: Mapping[str, float] | None = None, /, **more: float) -> Matches:
        """The selected cells at which variables of any rank equal these values."""
        return Matches(self, self._narrowed().matching([*{**(conditions or {}), **more}.items()]))

    def refresh(self) -> None:
        """Re-read the metadata, to see what other handles have changed."""
        self._handle = _native.Dataset.open(self._location.store)

    def delete(self) -> None:
        """Delete the whole dataset."""
        self._check_whole()
        self._handle.delete()

    def _apply(self, change: _native.Change) -> None:
        self._check_whole()
        _native.Group.open(self._location.store).apply(change)
        self.refresh()

    def _check_whole(self) -> None:
        if self._picks or self._conditions:
            raise ValueError(
                "this changes the whole dataset, so call it on that, not on a selection"
            )

    def __getitem__(self, name: str) -> Variable:
        return Variable(self, name)

    def __setitem__(self, name: str, value: Any) -> None:
        """Store a NumPy, xarray or Dask array as a variable, in place of any of that name.

        It appears whole or not at all, and grows with the dataset. An array without names for
        its dimensions goes by its shape, unless it is given as `(dimensions, array)`.
        """
        self._check_whole()
        self._handle = _source.store(self, name, value)

    def __iter__(self) -> Iterator[str]:
        return iter(self._handle.names())

    def __len__(self) -> int:
        return len(self._handle.names())

    def __reduce__(self) -> tuple[Any, ...]:
        return Dataset, (self._location, None, self._picks, self._conditions)

    def __repr__(self) -> str:
        return f"<ambizarr.mdio.Dataset {self._location!r} {self.sizes} of {', '.join(self)}>"


class Variable(Elements):
    """The selected part of a variable, indexed by position as a NumPy array is.

    Attributes:
        name: Its name in the dataset.
        array: The whole variable, with its coordinates.
    """

    name: str
    array: Array

    def __init__(self, dataset: Dataset, name: str) -> None:
        self._dataset = dataset
        handle = dataset._handle.variable(name)
        vars(self).update(name=name, array=Array(dataset._location.child(name), handle))
        self._snapshot = self.array._snapshot
        axes = zip(self.array.dimension_names, self._snapshot.axes, strict=True)
        self._picks = [dataset._picks.get(dimension or "", whole) for dimension, whole in axes]

    def _axes(self, snapshot: Snapshot) -> Sequence[Coordinates]:
        return [own for own in self._picks if not isinstance(own, int)]

    def _resolve(self, key: Any) -> tuple[Snapshot, list[Entry]]:
        snapshot, entries = super()._resolve(key)
        dataset, names = self._dataset, self.array.dimension_names
        if dataset._conditions and set(dataset["trace_mask"].array.dimension_names) <= set(names):
            return _Masking(snapshot, self), entries
        return _Dropping(snapshot, self._picks), entries

    @property
    def dimension_names(self) -> tuple[str | None, ...]:
        """The dimensions that the selection has kept."""
        names = zip(self.array.dimension_names, self._picks, strict=True)
        return tuple(name for name, own in names if not isinstance(own, int))

    @property
    def attrs(self) -> Attributes:
        """The attributes, with `statsV1` as an object. A change is stored unchecked."""
        stored = self.array.attrs
        return Attributes(lambda: _values.with_statistics(stored), stored._edit)

    @property
    def metadata(self) -> dict[str, Any]:
        """Its `unitsV1`, `statsV1` and `attributes`."""
        return dict(json.loads(self._dataset._handle.variable_metadata(self.name)))

    def update_metadata(self, **changes: Any) -> None:
        """Validate and store any of `unitsV1`, `statsV1` and `attributes`. None removes one."""
        dataset = self._dataset
        dataset._handle = dataset._handle.update_variable_metadata(
            self.name, _values.to_json(changes)
        )
        vars(self).update(array=dataset[self.name].array)

    def field(self, name: str) -> NDArray[Any]:
        """Read one field of the selected records."""
        if self.dtype.names is None:
            raise ValueError(f"`{self.name}` holds {self.dtype}, not records")
        if name not in self.dtype.names:
            raise KeyError(
                f"`{self.name}` has no field `{name}`; it has {', '.join(self.dtype.names)}"
            )
        return np.array(self[...][name])

    def __reduce__(self) -> tuple[Any, ...]:
        return Variable, (self._dataset, self.name)

    def __repr__(self) -> str:
        sizes = dict(zip(self.dimension_names, self.shape, strict=True))
        return f"<ambizarr.mdio.Variable {self.name!r} {self._snapshot.type_name} {sizes}>"


class _Dropping(Snapshot):
    """An array without the axes on which a lone coordinate is selected."""

    def __init__(self, snapshot: Snapshot, picks: Sequence[Pick]) -> None:
        self.__dict__.update(snapshot.__dict__)
        self._lone = {axis: own for axis, own in enumerate(picks) if isinstance(own, int)}

    def _complete(self, picks: Sequence[Coordinates]) -> list[Coordinates]:
        complete = list(picks)
        for axis, at in self._lone.items():
            complete.insert(axis, range(at, at + 1))
        return complete

    def read(self, picks: Sequence[Coordinates]) -> NDArray[Any]:
        return super().read(self._complete(picks)).squeeze(tuple(self._lone))

    def write(self, picks: Sequence[Coordinates], block: NDArray[Any]) -> None:
        super().write(self._complete(picks), np.expand_dims(block, tuple(self._lone)))


class _Masking(_Dropping):
    """A variable in which the traces that are not selected hold the fill value."""

    def __init__(self, snapshot: Snapshot, variable: Variable) -> None:
        super().__init__(snapshot, variable._picks)
        self._variable = variable

    def read(self, picks: Sequence[Coordinates]) -> NDArray[Any]:
        dataset, array = self._variable._dataset, self._variable.array
        complete = dict(zip(array.dimension_names, self._complete(picks), strict=True))
        names = [str(name) for name in dataset["trace_mask"].array.dimension_names]
        lines, places = zip(
            *(np.unique(complete[own], return_inverse=True) for own in names), strict=True
        )
        traces = dataset._with(dict(zip(names, lines, strict=True)))._narrowed().selected_traces()
        is_kept = np.frombuffer(traces, bool).reshape([*map(len, lines)])[np.ix_(*places)]
        block = Snapshot.read(self, [*complete.values()])
        axes = [array.dimension_names.index(own) for own in names]
        np.moveaxis(block, axes, range(len(axes)))[~is_kept] = array.fill_value
        return block.squeeze(tuple(self._lone))

    def write(self, picks: Sequence[Coordinates], block: NDArray[Any]) -> None:
        raise ValueError("a selection of single traces cannot be written to; select whole lines")


class Matches(Handle):
    """Cells that need not form a box. `m["name"]` reads a variable at each cell in turn."""

    def __init__(self, dataset: Dataset, handle: _native.Matches) -> None:
        self._dataset, self._handle = dataset, handle

    @property
    def coordinates(self) -> dict[str, NDArray[np.int64]]:
        """The coordinate of each cell, on each dimension."""
        cells = [
            (*first[:-1], first[-1] + at)
            for first, length in self._handle.runs()
            for at in range(length)
        ]
        return dict(zip(self._handle.dimensions(), np.array(cells, np.int64).T, strict=True))

    def sorted_by(self, name: str) -> Matches:
        """Order the runs of neighbouring cells, stably, by a variable's first value in each."""
        return Matches(self._dataset, self._handle.sorted_by(name))

    def __getitem__(self, name: str) -> NDArray[Any]:
        shape, data = self._handle.read(name)
        return np.frombuffer(bytearray(data), self._dataset[name].dtype).reshape(shape)

    def __len__(self) -> int:
        return sum(length for _, length in self._handle.runs())
