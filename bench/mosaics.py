"""Tiles placed by a table: rendering, records, and a watcher at rest."""

import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Iterable
from pathlib import Path

import ambizarr as az
import imagecodecs
import numpy as np

from . import data
from .ingest import PEERS
from .measure import COMMAND, process, table, timed


def write_table(path: Path, header: str, rows: Iterable[Iterable[object]]) -> Path:
    path.write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]) + "\n")
    return path


def affine(folder: Path) -> None:
    random, rows = np.random.default_rng(0), []
    for number, (z, row, column) in enumerate(np.ndindex(16, 4, 4)):
        name, angle = f"{number}.png", random.uniform(-0.03, 0.03)
        (folder / name).write_bytes(imagecodecs.png_encode(data.section(number, 1024), level=1))
        corner = np.array([row, column]) * 950 + random.uniform(40, 60, 2)
        rows.append([name, z, *corner, np.cos(angle), -np.sin(angle), np.sin(angle), np.cos(angle)])
    positions = write_table(folder / "at.csv", "file,z,y,x,yy,yx,xy,xx", rows)
    ours, theirs = folder / "ours", folder / "theirs"

    def run(*flags: str) -> tuple[float, float]:
        shutil.rmtree(ours, ignore_errors=True)
        return process(COMMAND, "ingest", "--positions", positions, ours, *flags)

    whole, feathered, flat = (
        min(run(*flags) for _ in range(3))
        for flags in [(), ("--blend", "feather"), ("--levels", "1")]
    )
    theirs.mkdir()
    shutil.copy(ours / "0/zarr.json", theirs)
    peer = min(process(sys.executable, PEERS, "scipy", positions, theirs) for _ in range(2))
    error = az.open_array(ours / "0")[7].astype(int) - az.open_array(theirs)[7]
    # They differ only along the tiles' edges.
    assert (np.abs(error) > 1).mean() < 0.005
    runs = {
        "scipy and tensorstore, level 0": peer,
        "ambizarr, level 0": flat,
        "ambizarr, all levels": whole,
        "ambizarr, all levels, feathered": feathered,
    }
    table(
        "16 sections of 4 x 4 rotated tiles of 1024 x 1024",
        ["Run", "Seconds", "Peak MiB", "Script's time / this"],
        ([name, *own, peer[0] / own[0]] for name, own in runs.items()),
    )


def small_tiles(folder: Path, count: int) -> None:
    for number in range(count):
        (folder / f"{number}.png").write_bytes(imagecodecs.png_encode(data.section(number, 8)))


def million(folder: Path) -> None:
    """Sections arrive one by one at the start and at the end, and in bulk in between."""
    small_tiles(folder, 2000)

    def deliver(sections: range) -> float:
        rows = ([f"{at}.png", z, at // 50 * 8, at % 50 * 8] for z in sections for at in range(2000))
        positions = write_table(folder / f"{sections[0]}.csv", "file,z,y,x", rows)
        return timed(lambda: az.ingest(None, folder / "v", positions=positions, progress=False))[0]

    # Each group starts a layer of shards, so that both rewrite as many pixels.
    first = statistics.median(deliver(range(z, z + 1)) for z in range(7))
    bulk = sum(deliver(range(z, min(z + 64, 512))) for z in range(7, 512, 64))
    last = statistics.median(deliver(range(z, z + 1)) for z in range(512, 519))
    assert az.open_volume(folder / "v").levels[0].shape == (519, 320, 400)
    table(
        "519 sections of 2,000 tiles of 8 x 8",
        ["A first section, ms", "A last section, ms", "Last / first", "The 505 between, s"],
        [[first * 1000, last * 1000, last / first, bulk]],
    )


def idle(folder: Path) -> None:
    small_tiles(folder, 1000)
    rows = ([f"{at}.png", z, at // 50 * 8, at % 50 * 8] for z in range(100) for at in range(1000))
    words: list[str | Path] = [
        COMMAND,
        "ingest",
        "--positions",
        write_table(folder / "at.csv", "file,z,y,x", rows),
    ]
    process(*words, folder / "v")
    with subprocess.Popen([*words, folder / "v", "--watch"], stderr=subprocess.DEVNULL) as watcher:

        def busy() -> float:
            fields = Path(f"/proc/{watcher.pid}/stat").read_text().split()
            return (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")

        time.sleep(20)
        before = busy()
        time.sleep(20)
        share = (busy() - before) / 20 * 100
        watcher.kill()
    table("A watcher with nothing to do", ["Rows", "% of a core"], [["100,000", share]])
