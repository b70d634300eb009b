"""The bytes that a volume costs when its sections arrive alone."""

import shutil
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import ambizarr as az
import numpy as np
import tensorstore as ts
import tifffile

from . import data
from .measure import COMMAND, MIB, table


def costs(process: int | str = "self") -> np.ndarray[Any, Any]:
    """The bytes that a process has written to the disk so far, and its processor's ticks."""
    written = Path(f"/proc/{process}/io").read_text().partition("write_bytes:")[2].split()[0]
    ticks = Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[11:13]
    return np.array([int(written), sum(map(int, ticks))])


def size(path: Path) -> int:
    return sum(file.stat().st_size for file in path.rglob("*") if file.is_file())


def arrivals(folder: Path, side: int = 4096) -> None:
    volume, landing, count = folder / "volume", folder / "landing", 64
    files = [folder / f"z{z}.tif" for z in range(count)]
    for z, file in enumerate(files):
        tifffile.imwrite(file, data.section(z, side))

    def one_by_one(**options: Any) -> int:
        before = costs()
        for file in files:
            az.ingest(file, volume, progress=False, **options)
        return int((costs() - before)[0])

    def watched(*options: str) -> int:
        shutil.rmtree(landing, ignore_errors=True)
        landing.mkdir()
        words: list[str | Path] = [COMMAND, "ingest", landing, volume, "--watch", *options]
        with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as watcher:
            try:
                for file in files:
                    (landing / file.name).hardlink_to(file)
                    time.sleep(0.3)
                assert watcher.stdout
                stored = 0
                while stored < count:
                    stored += b" at z = " in next(watcher.stdout)
                written = int(costs(watcher.pid)[0])
            finally:
                watcher.kill()
        return written

    def streamed() -> int:
        before = costs()
        with az.create_volume(volume).stream() as stream:
            for file in files:
                stream.append(tifffile.imread(file))
                time.sleep(0.3)
        return int((costs() - before)[0])

    def tensorstore() -> int:
        az.create_array(volume, (count, side, side), "uint8", (16, 128, 128), (32, 1024, 1024))
        spec = {"driver": "zarr3", "kvstore": {"driver": "file", "path": str(volume)}}
        array, before = ts.open(spec).result(), costs()
        for z, file in enumerate(files):
            array[z].write(tifffile.imread(file)).result()
        return int((costs() - before)[0])

    def measure() -> Iterator[list[object]]:
        for name, run in {
            "an ingest for each, in blocks": one_by_one,
            "an ingest for each, --layout sections": lambda: one_by_one(layout="sections"),
            "--watch": watched,
            "--watch, in blocks": lambda: watched("--layout", "blocks"),
            "stream()": streamed,
            "tensorstore, level 0 in the default shards": tensorstore,
        }.items():
            written = run()
            yield [name, written / MIB, written / size(volume)]
            shutil.rmtree(volume)

    table(
        f"64 sections of {side} x {side}, arriving alone",
        ["Run", "MiB written", "/ stored"],
        measure(),
    )
