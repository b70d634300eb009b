"""A plain twin of a grown volume, beside a copy that recodes it."""

import shutil
from collections.abc import Iterator
from pathlib import Path

import ambizarr as az
import numpy as np

from . import data
from .ingest import SIDE, draw
from .measure import COMMAND, MIB, process, table


def twin(folder: Path) -> None:
    def sizes(path: Path) -> tuple[int, int]:
        """All bytes, and those that it shares with nobody."""
        found = [file.stat() for file in path.rglob("*") if file.is_file()]
        return sum(own.st_size for own in found), sum(
            own.st_size for own in found if own.st_nlink == 1
        )

    def measure() -> Iterator[list[object]]:
        volume, copy = folder / "volume", folder / "copy"
        for depth in (1024, 10240):
            files = draw(folder / str(depth), range(-37, depth - 37))
            process(COMMAND, "ingest", files, volume, "--overwrite", "--no-sync")
            stored = sizes(volume)[0]
            for name, flags in [("--link --pad", ["--link", "--pad"]), ("recoded", [])]:
                seconds, _ = process(COMMAND, "copy", volume, copy, "--form", "plain", *flags)
                assert np.array_equal(az.open_array(copy / "0")[-depth], data.section(-37, SIDE))
                yield [stored / MIB, name, seconds, 100 * sizes(copy)[1] / stored]
                shutil.rmtree(copy)

    table(
        "A plain copy of a volume that grew to z = -37, durably",
        ["Stored MiB", "Copy", "Seconds", "% of the bytes written"],
        measure(),
    )
