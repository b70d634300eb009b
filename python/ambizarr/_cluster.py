"""Work as Dask tasks, in which each stored object has one writer."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

from . import _native
from ._location import Location

Box: TypeAlias = tuple[Sequence[int], Sequence[int]]


def store_with(client: Any, place: Location) -> _native.Store:
    """The store at `place`, whose work is done by a client's workers, if there is a client."""

    def run(jobs: list[str]) -> Iterator[tuple[int, str]]:
        from distributed import as_completed

        futures = client.map(_run, jobs, like=place, pure=False)
        numbers = {future.key: at for at, future in enumerate(futures)}
        try:
            for future, result in as_completed(futures, loop=client.loop, with_results=True):
                yield numbers[future.key], result
        finally:
            client.cancel(futures)

    return place.store if client is None else place.store.with_workers(run)


def _run(job: str, like: Location) -> str:
    paths = json.loads(job)["stores"]
    return _native.run_job([replace(like, path=path).store for path in paths], job)


def pyramid(place: Location, volume: _native.Volume, written: Box, after: Any) -> Any:
    """What computes the coarser levels, one after another, once `after` has written level 0."""
    from dask.delayed import delayed

    count = len(volume.levels())
    for level in range(1, count):
        barrier = delayed(_wait)(after)
        parts = volume.parts(level, written)
        after = [delayed(_compute)(place, level, part, barrier) for part in parts]
    return delayed(_end)(place, written, count, after)


def _wait(_: object) -> None:
    """Stands for many tasks, so that those that follow depend on one."""


def _compute(place: Location, level: int, part: Box, _: object) -> None:
    _native.Volume.open(place.store).compute_part(level, part)


def _end(place: Location, written: Box, levels: int, _: object) -> None:
    _native.Volume.open(place.store).end_parts(written, levels)
