"""Work as Dask tasks, in which each stored object has one writer."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeAlias

from . import _native
from ._location import Location, PathLike

Box: TypeAlias = tuple[Sequence[int], Sequence[int]]


def store_with(client: Any, place: Location) -> _native.Store:
    """The store at `place`, whose copies and checks a client's workers do, if there is one."""

    def run(jobs: str) -> str:
        futures = client.map(_run, [*map(json.dumps, json.loads(jobs))], like=place, pure=False)
        try:
            return f"[{','.join(client.gather(futures))}]"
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


def ingest(
    client: Any,
    place: Location,
    sources: Sequence[PathLike],
    options: dict[str, Any],
    volume: dict[str, Any],
) -> dict[str, Any]:
    """Plans and grows here, and has the workers draw the sections and then the pyramid."""
    from distributed import as_completed

    done, tasks, written = _native.Ingest(sources, options, volume).divide(place.store)
    tell, report = options["listener"], options["progress"]
    job = (sources, options | {"listener": None, "progress": None}, volume)
    futures = client.map(_draw, tasks, place=place, job=_Opaque(job), pure=False)
    try:
        for count, (_, (own, failures)) in enumerate(
            as_completed(futures, loop=client.loop, with_results=True), 1
        ):
            for name in ("written", "failed", "unstored"):
                done[name] += own[name]
            for failure in failures:
                tell("skipped", failure)
            if report:
                report(count, len(futures))
    finally:
        client.cancel(futures)
    if written is not None:
        target = place.of_label(options["label"])
        client.compute(pyramid(target, done["volume"], written, None)).result()
        done["volume"] = _native.Volume.open(target.store)
    return done


class _Opaque:
    """Keeps Dask from searching a value for tasks."""

    def __init__(self, value: Any) -> None:
        self.value = value


def _draw(task: Any, place: Location, job: _Opaque) -> tuple[dict[str, Any], list[str]]:
    (sources, options, volume), failures = job.value, []

    def tell(kind: str, text: str) -> None:
        if kind == "skipped":
            failures.append(text)

    done = _native.Ingest(sources, options | {"listener": tell}, volume).run_task(place.store, task)
    return done | {"volume": None}, failures
