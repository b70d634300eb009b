"""Dask as the executor of the engine's tasks, in which each stored object has one writer."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

from . import _native
from ._location import Location

Message: TypeAlias = tuple[list[str], str]
"""The paths of a task's stores, and the task as text."""

Submit: TypeAlias = Callable[[list[Message]], Iterator[tuple[int, str]]]


def executor(client: Any, like: Location) -> Submit | None:
    """What has a client's workers run tasks, on stores that they open as `like` is opened."""

    def submit(messages: list[Message]) -> Iterator[tuple[int, str]]:
        from distributed import as_completed

        paths, texts = [paths for paths, _ in messages], [text for _, text in messages]
        futures = client.map(_run, paths, texts, like=like, pure=False)
        numbers = {future.key: at for at, future in enumerate(futures)}
        try:
            for future, reply in as_completed(futures, loop=client.loop, with_results=True):
                yield numbers[future.key], reply
        finally:
            client.cancel(futures)

    return None if client is None else submit


def in_rounds(rounds: list[list[Message]], like: Location, after: Any) -> Any:
    """A graph that runs each round of tasks once the one before has ended, starting `after`."""
    from dask.delayed import delayed

    for messages in rounds:
        barrier = delayed(_wait)(after)
        after = [delayed(partial(_run, *own, like))(barrier) for own in messages] or barrier
    return delayed(_wait)(after)


def _wait(_: object) -> None:
    """Stands for many tasks, so that those that follow depend on one."""


def _run(paths: list[str], text: str, like: Location, _after: object = None) -> str:
    return _native.run_task([replace(like, path=path, below=()).store for path in paths], text)
