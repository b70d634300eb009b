"""Stitching and warping with every default, with each tool's error beside its time."""

import csv
import os
import shutil
import sys
from pathlib import Path

import ambizarr as az
import numpy as np
import tifffile
from numpy.typing import NDArray
from scipy import ndimage

from . import data
from .ingest import PEERS
from .measure import COMMAND, process, table
from .mosaics import write_table

OVERLAP, JITTER = 0.15, 10
# The field's samples lie STEP apart. A section starts at MARGIN, so no warp takes it below 0.
STEP, MARGIN = 32, 32


def afresh(output: Path, *words: object) -> tuple[float, float]:
    shutil.rmtree(output, ignore_errors=True)
    return process(*words)


def report(title: str, runs: dict[str, tuple[tuple[float, float], NDArray[np.float64]]]) -> None:
    """Each run has its seconds and peak, and its errors in pixels. The first is the peer's."""
    peer = next(iter(runs.values()))[0][0]
    table(
        title,
        ["Run", "Seconds", "Peak MiB", "Ratio", "Mean error, pixels", "Worst error, pixels"],
        (
            [name, *cost, peer / cost[0], f"{errors.mean():.3f}", f"{errors.max():.3f}"]
            for name, (cost, errors) in runs.items()
        ),
    )


def cut(folder: Path, sections: int, across: int, side: int) -> dict[str, NDArray[np.float64]]:
    """Saves noisy tiles of unequal brightness that are off the grid. Returns their places."""
    folder.mkdir()
    random, places = np.random.default_rng(0), {}
    for z in range(sections):
        section = data.section(5 * z, across * side + 4 * JITTER)
        for row, column in np.ndindex(across, across):
            place = np.array([row, column]) * side * (1 - OVERLAP) + 2 * JITTER
            place += random.uniform(-JITTER, JITTER, 2)
            (y, x), fraction = place.astype(int) - 4, place % 1
            around = section[y : y + side + 8, x : x + side + 8]
            tile = ndimage.shift(around, -fraction, "float32", mode="mirror")[4:-4, 4:-4]
            tile = tile * random.uniform(0.8, 1.1) + random.normal(0, 8, tile.shape)
            name = f"s{z}_r{row}_c{column}.tif"
            tifffile.imwrite(folder / name, np.rint(tile).clip(0, 255).astype("uint8"))
            places[name] = place
    return places


def misplacements(found: Path, places: dict[str, NDArray[np.float64]]) -> NDArray[np.float64]:
    """How far each tile is from its place, apart from a shift of its whole section."""
    rows = csv.DictReader(found.read_text().splitlines())
    at = {Path(row["file"]).name: [float(row["y"]), float(row["x"])] for row in rows}
    sections: dict[str, list[NDArray[np.float64]]] = {}
    for name, place in places.items():
        sections.setdefault(name.split("_")[0], []).append(at[name] - place)
    errors = np.array(list(sections.values()))
    return np.asarray(np.linalg.norm(errors - errors.mean(1, keepdims=True), axis=2))


def stitch(folder: Path, sections: int = 4, across: int = 4, side: int = 1024) -> None:
    raw, ours, theirs = folder / "raw", folder / "ours", folder / "theirs"
    places = cut(raw, sections, across, side)
    options = ["--pattern", "s{z}_r{y}_c{x}.tif", "--overlap", str(OVERLAP), "--stitch"]
    options += ["--blend", "feather", "--save-positions", f"{ours}.csv"]
    own = min(afresh(ours, COMMAND, "ingest", raw, ours, *options) for _ in range(3))
    peer = process(
        os.environ["AMBIZARR_BENCH_STITCHER"], PEERS, "multiview_stitcher", raw, OVERLAP, theirs
    )
    for fused in (az.open_array(ours / "0"), az.open_array(theirs / "s0.zarr/0")):
        assert abs(fused[...].mean() / data.section(0, across * side).mean() - 0.95) < 0.2
    report(
        f"Stitching and fusing {sections} sections of {across} x {across} tiles of {side} x {side}",
        {
            "multiview-stitcher, not synced": (peer, misplacements(folder / "theirs.csv", places)),
            "ambizarr": (own, misplacements(folder / "ours.csv", places)),
        },
    )


def displacement(z: int, y: NDArray[np.float64], x: NDArray[np.float64]) -> NDArray[np.float64]:
    """Waves of up to 20 pixels, which stretch a section by a few percent."""
    along, across = y / 310 + x / 520 + z, x / 370 - y / 440 + 2 * z
    return np.stack([12 * np.sin(along) + 8 * np.cos(across), 12 * np.cos(along + across / 2)])


def warped(folder: Path, images: list[NDArray[np.generic]]) -> Path:
    """Saves each image with a field, and returns their table."""
    folder.mkdir()
    samples = np.indices([(len(images[0]) + 2 * MARGIN) // STEP + 2] * 2, float) * STEP
    for z, image in enumerate(images):
        tifffile.imwrite(folder / f"{z}.tif", image)
        np.save(folder / f"{z}.npy", displacement(z, *samples).astype("float32"))
    rows = ([f"{z}.tif", z, MARGIN, MARGIN, f"{z}.npy", STEP] for z in range(len(images)))
    return write_table(folder / "at.csv", "file,z,y,x,warp,warp_step", rows)


def warp(folder: Path, sections: int = 16, side: int = 4096) -> None:
    ours, theirs = folder / "ours", folder / "theirs"

    def run(positions: Path, *flags: str) -> tuple[float, float]:
        return afresh(ours, COMMAND, "ingest", "--positions", positions, ours, *flags)

    def run_peer(positions: Path) -> tuple[float, float]:
        shutil.rmtree(theirs, ignore_errors=True)
        theirs.mkdir()
        shutil.copy(ours / "0/zarr.json", theirs)
        return process(sys.executable, PEERS, "map_coordinates", positions, theirs)

    def errors(array: Path) -> NDArray[np.float64]:
        """Of two sections that held their own rows and columns, and so show the sources."""
        inner = slice(2 * MARGIN, min(side, 1024))
        y, x = np.mgrid[inner, inner].astype(float)
        wanted = [y + displacement(0, y, x)[0], x + displacement(1, y, x)[1]]
        found = az.open_array(array)[:, inner, inner] + MARGIN
        return np.asarray(np.linalg.norm(found - wanted, axis=0))

    ramps = warped(folder / "ramps", list(np.indices([min(side, 1024)] * 2, "float32")))
    run(ramps), run_peer(ramps)
    own_errors, peer_errors = errors(ours / "0"), errors(theirs)
    positions = warped(folder / "raw", [data.section(z, side) for z in range(sections)])
    whole = min(run(positions) for _ in range(3))
    flat = min(run(positions, "--levels", "1") for _ in range(3))
    peer = min(run_peer(positions) for _ in range(2))
    difference = az.open_array(ours / "0")[-1].astype(int) - az.open_array(theirs)[-1]
    # They differ only along the section's edge.
    assert (np.abs(difference) > 1).sum() < 4 * side
    report(
        f"Warping {sections} sections of {side} x {side}, each by its own field",
        {
            "scipy and tensorstore, level 0": (peer, peer_errors),
            "ambizarr, level 0": (flat, own_errors),
            "ambizarr, all levels": (whole, own_errors),
        },
    )
