"""An ingest with more threads than this machine has cores: its memory, and its serial share."""

import contextlib
import os
import shutil
import subprocess
import time
from pathlib import Path

import ambizarr as az
import numpy as np

from .defaults import draw, plane
from .measure import COMMAND, process, table

SECTIONS, CAP_MIB = 256, 512


def runnable(pid: int) -> int:
    """How many threads of a process are running, or waiting only for a core."""
    count = 0
    for task in Path(f"/proc/{pid}/task").iterdir():
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            count += (task / "stat").read_text().rpartition(")")[2].split()[0] == "R"
    return count


def serial_share(*words: object) -> float:
    """The share of a command's processor time in which no second thread has anything to do."""
    samples = []
    with subprocess.Popen(
        list(map(str, words)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as child:
        while child.poll() is None:
            samples.append(runnable(child.pid))
            time.sleep(0.005)
    assert child.returncode == 0
    return samples.count(1) / sum(min(count, os.cpu_count() or 1) for count in samples)


def threads(folder: Path) -> None:
    few, many, volume = draw(folder / "few", SECTIONS, "uint8"), folder / "many", folder / "volume"
    many.mkdir()
    for z in range(10 * SECTIONS):
        (many / f"z{z}.tif").hardlink_to(few / f"z{z % SECTIONS}.tif")

    def row(files: Path, gib: int, count: int) -> list[object]:
        flags = ["--threads", count, "--memory", f"{CAP_MIB}MiB"]
        shutil.rmtree(volume, ignore_errors=True)
        seconds, peak = process(COMMAND, "ingest", files, volume, *flags)
        assert np.array_equal(az.open_array(volume / "0")[77], plane(77, "uint8"))
        shutil.rmtree(volume)
        share = serial_share(COMMAND, "ingest", files, volume, *flags)
        return [gib, count, seconds, peak, 100 * share]

    table(
        f"TIFF sections of 2048², with --memory {CAP_MIB}MiB",
        ["GiB", "Threads", "Seconds", "Peak MiB", "On one thread, %"],
        (row(*size, count) for size in [(few, 1), (many, 10)] for count in (2, 32)),
    )
