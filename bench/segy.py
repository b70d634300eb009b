"""SEG-Y import and export, against mdio-python."""

import filecmp
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

import ambizarr as az
import numpy as np
from numpy.typing import NDArray

from . import data
from .measure import COMMAND, process, table

CROSSLINES, PEER = 436, Path(__file__).with_name("mdio_peer.py")


def ibm(samples: NDArray[np.float32]) -> NDArray[np.uint32]:
    """Exact for whole numbers below 2^24."""
    fraction, exponent = np.frexp(np.abs(samples))
    digits = (exponent + 3) // 4
    words = (digits + 64).astype("u4") << 24 | np.ldexp(
        fraction, 24 + exponent - 4 * digits
    ).astype("u4")
    return np.where(samples == 0, 0, words | (samples < 0).astype("u4") << 31).astype("u4")


def file_header() -> bytearray:
    header = bytearray((data.folder() / "segy/f3-ebcidctest.sgy").read_bytes()[:3600])
    header[3500] = 1
    return header


def write(path: Path, lines: int, by_crossline: bool) -> Path:
    traces = np.zeros((CROSSLINES, CROSSLINES, 60 + 463), ">u4")
    traces[..., 60:] = ibm(data.cube(CROSSLINES, CROSSLINES))
    traces[..., 17] = 1
    slow, fast = (48, 47) if by_crossline else (47, 48)
    with path.open("wb") as file:
        file.write(file_header())
        for first in range(0, lines, CROSSLINES):
            traces[..., slow], traces[..., fast] = (
                np.mgrid[first : first + CROSSLINES, :CROSSLINES] + 1
            )
            traces[..., 45:47] = 25 * traces[..., 47:49]
            traces.tofile(file)
    return path


def segy(folder: Path) -> None:
    source, ours, theirs, out = (folder / name for name in ("in.sgy", "ours", "theirs", "out.sgy"))
    python = os.environ["AMBIZARR_TEST_MDIO"]

    def run(defaults: bool = False) -> tuple[float, float]:
        shutil.rmtree(ours, ignore_errors=True)
        flags = [] if defaults else ["--memory", "256MiB", "--no-sync"]
        return process(COMMAND, "segy", "import", source, ours, *flags)

    def measure() -> Iterator[list[object]]:
        write(source, CROSSLINES, False)
        own, peer = min(run(), run(), run()), process(python, "-P", PEER, "import", source, theirs)
        for path in (ours, theirs):
            samples = az.mdio.open(path)["amplitude"][...]
            assert np.array_equal(samples, data.cube(CROSSLINES, CROSSLINES))
        yield ["import", *own, peer[0], peer[0] / own[0]]
        durable = min(run(defaults=True), run(defaults=True))
        yield ["import, with every default", *durable, "-", peer[0] / durable[0]]
        own = process(COMMAND, "segy", "export", ours, out, "--no-sync")
        assert filecmp.cmp(source, out, shallow=False)
        peer = process(python, "-P", PEER, "export", theirs, folder / "their.sgy")
        yield ["export", *own, peer[0], peer[0] / own[0]]
        write(source, 10 * CROSSLINES, True)
        yield ["import ten times the traces, sorted by crossline", *run(), "-", "-"]
        yield [
            "export those",
            *process(COMMAND, "segy", "export", ours, out, "--no-sync", "--overwrite"),
            "-",
            "-",
        ]

    table(
        "400 MB of IBM floats, with --memory 256MiB --no-sync",
        ["Work", "Ours, s", "Peak MiB", "mdio-python, s", "Ratio"],
        measure(),
    )


def write_gathers(path: Path, lines: int) -> int:
    """Each bin has from 1 to 24 traces, at offsets of its own. Returns the number of traces."""
    random, bins, count = np.random.default_rng(0), 200, 0
    samples = ibm(data.cube(24, bins)).reshape(24 * bins, -1)
    with path.open("wb") as file:
        file.write(file_header())
        for line in range(lines):
            crosslines = np.repeat(np.arange(bins), random.integers(1, 25, bins))
            traces = np.zeros((len(crosslines), 60 + 463), ">u4")
            traces[:, 60:] = random.permutation(samples)[: len(traces)]
            traces[:, 9], traces[:, 17] = random.integers(50, 6000, len(traces)), 1
            traces[:, 47], traces[:, 48] = line + 1, crosslines + 1
            traces.tofile(file)
            count += len(traces)
    return count


def gathers(folder: Path) -> None:
    source = folder / "in.sgy"
    flags = ["--template", "CdpOffsetGathers3DTime", "--unbinned", "offset", "--memory", "256MiB"]

    def measure() -> Iterator[list[object]]:
        for lines in (76, 760):
            count, dataset = write_gathers(source, lines), folder / str(lines)
            peak = process(COMMAND, "segy", "import", source, dataset, *flags, "--no-sync")[1]
            assert az.mdio.open(dataset)["trace_mask"][...].sum() == count
            yield [count, source.stat().st_size / 1e6, peak]

    table("Unbinned gathers, with --memory 256MiB", ["Traces", "MB", "Peak MiB"], measure())
