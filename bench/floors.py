"""What the disk and the codec take on their own, which no engine can beat."""

import os
import shutil
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from .measure import timed


def stored_sizes(folder: Path) -> list[int]:
    return [path.stat().st_size for path in folder.rglob("*") if path.is_file()]


def disk(sizes: Sequence[int], folder: Path) -> float:
    """Seconds to write and sync files of these sizes, from memory, on four threads."""
    noise = memoryview(os.urandom(max(sizes)))

    def save(number: int, size: int) -> None:
        with (folder / str(number)).open("wb") as file:
            file.write(noise[:size])
            file.flush()
            os.fsync(file.fileno())

    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    os.sync()
    with ThreadPoolExecutor(4) as pool:
        return timed(lambda: list(pool.map(save, range(len(sizes)), sizes)))[0]


def codec(code: Callable[[Any], Any], items: Sequence[Any]) -> float:
    """Seconds to code the items, from memory, on all cores."""
    cores = os.cpu_count() or 1

    def share(first: int) -> int:
        return sum(len(code(item)) for item in items[first::cores])

    with ThreadPoolExecutor(cores) as pool:
        return min(timed(lambda: sum(pool.map(share, range(cores))))[0] for _ in range(3))
