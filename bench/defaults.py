"""`ambizarr ingest` with every default, against the tools that a facility has."""

import os
import shutil
import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import ambizarr as az
import numcodecs
import numpy as np
import tifffile
from numpy.typing import NDArray
from pylibCZIrw import czi as libczi

from . import data, floors, peers
from .ingest import PEERS
from .measure import COMMAND, process, table, timed

SIDE, RUNS = 2048, 5


def plane(z: int, dtype: str) -> NDArray[Any]:
    """Sixteen bits hold twelve, of which the low four are noise, as a camera's are."""
    section = data.section(z, SIDE)
    if dtype == "uint8":
        return section
    noise = np.random.default_rng(z).integers(0, 16, section.shape, "uint16")
    return np.asarray(section.astype(dtype) << 4 | noise)


def draw(folder: Path, count: int, dtype: str) -> Path:
    folder.mkdir()
    for z in range(count):
        tifffile.imwrite(folder / f"z{z}.tif", plane(z, dtype))
    return folder


def afresh(output: Path, *words: object) -> float:
    shutil.rmtree(output, ignore_errors=True)
    return process(*words)[0]


def codec_alone(volume: az.Volume) -> float:
    """Scaled from one row of chunks."""
    base = volume.levels[0]
    depth, height, width = base.chunks
    chunks = [own.copy() for own in np.split(base[:depth, :height], SIDE // width, axis=2)] * 8
    elements = sum(int(np.prod(level.shape)) for level in volume.levels)
    return (
        floors.codec(numcodecs.Zstd(1).encode, chunks)
        * elements
        / (len(chunks) * depth * height * width)
    )


class Race:
    """One row: ours, the disk alone, and acquire-zarr if it can write the same pyramid."""

    def __init__(self, files: Path, folder: Path, *flags: str) -> None:
        self.ours, self.theirs = folder / "ours", folder / "theirs"
        folder.mkdir()
        self.field = {
            "ours": partial(afresh, self.ours, COMMAND, "ingest", files, self.ours, *flags)
        }
        self.field["ours"]()
        self.volume = az.open_volume(self.ours)
        self.field["disk"] = partial(floors.disk, floors.stored_sizes(self.ours), folder / "disk")
        if "--voxel-size" not in flags:
            like = [self.ours / "0/zarr.json", len(self.volume.levels)]
            words = [sys.executable, PEERS, "acquire_zarr", files, self.theirs, *like]
            self.field["peer"] = partial(afresh, self.theirs, *words)
        self.best = dict.fromkeys(self.field, np.inf)

    def run(self) -> None:
        self.best = {name: min(self.best[name], run()) for name, run in self.field.items()}

    def row(self) -> list[object]:
        ours, disk, peer = self.best["ours"], self.best["disk"], self.best.get("peer")
        levels = self.volume.levels
        process(COMMAND, "verify", self.ours)
        for store in [self.ours, self.theirs] if peer else [self.ours]:
            assert np.array_equal(az.open_array(store / "0")[77], plane(77, levels[0].dtype.name))
            assert len(list(store.glob("[0-9]/zarr.json"))) == len(levels)
        against: list[object] = ["-"] * 3
        if peer:
            sizes = [sum(floors.stored_sizes(store)) for store in (self.ours, self.theirs)]
            against = [peer, peer / ours, sizes[0] / sizes[1]]
        return [len(levels), ours, *against, disk, ours / disk, codec_alone(self.volume)]


def stack(folder: Path) -> None:
    narrow, wide = draw(folder / "narrow", 256, "uint8"), draw(folder / "wide", 128, "uint16")
    races = {
        "uint8": Race(narrow, folder / "whole"),
        "uint8, `--levels 1`": Race(narrow, folder / "flat", "--levels", "1"),
        "uint8 at 50,4,4 nm": Race(narrow, folder / "thick", "--voxel-size", "50,4,4"),
        "uint16": Race(wide, folder / "deep"),
    }
    for race in [*races.values()] * RUNS:
        race.run()
    table(
        "Ingesting 1 GiB of TIFF sections of 2048², with every default",
        [
            "Sections",
            "Levels",
            "Ours, s",
            "acquire-zarr, s",
            "Ratio",
            "Our size / its",
            "Disk alone, s",
            "Ours / disk",
            "Codec alone, s",
        ],
        ([name, *race.row()] for name, race in races.items()),
    )
    whole, flat = (races[name].best["ours"] for name in list(races)[:2])
    print(f"\nThe pyramid adds {whole / flat - 1:.0%}.")


def stream(folder: Path) -> None:
    """acquire-zarr writes our chunks, and those of an ingest, and is given the better time."""
    output = folder / "volume"

    def ours(frames: NDArray[Any]) -> None:
        with az.create_volume(output, frames.dtype).stream() as stream:
            for frame in frames:
                stream.append(frame)

    def theirs(layout: Sequence[Sequence[int]], levels: int, frames: NDArray[Any]) -> None:
        stream = peers.open_acquire_zarr(output, frames, layout, levels)
        for frame in frames:
            stream.append(frame)
        stream.close()
        os.sync()

    def row(dtype: str, count: int) -> list[object]:
        frames = np.stack([plane(z, dtype) for z in range(count)])

        def run(write: Callable[[NDArray[Any]], None]) -> float:
            shutil.rmtree(output, ignore_errors=True)
            os.sync()
            seconds = timed(partial(write, frames))[0]
            assert np.array_equal(az.open_array(output / "0")[77], frames[77])
            return seconds

        run(ours)
        levels = az.open_volume(output).levels
        layouts = [(levels[0].chunks, (1, SIDE, SIDE)), ((16, 128, 128), (32, 1024, 1024))]
        field: list[Any] = [ours, *(partial(theirs, layout, len(levels)) for layout in layouts)]
        own, *others = map(min, zip(*[[*map(run, field)] for _ in range(3)], strict=True))
        return [dtype, len(levels), own, min(others), min(others) / own]

    table(
        "Streaming 1 GiB of frames of 2048² from memory, with every default",
        ["Frames", "Levels", "Ours, s", "acquire-zarr, s", "Ratio"],
        (row(*own) for own in [("uint8", 256), ("uint16", 128)]),
    )


def czi(folder: Path) -> None:
    source, ours, theirs = folder / "stack.czi", folder / "ours", folder / "theirs"
    with libczi.create_czi(str(source)) as file:
        for z in range(64):
            file.write(plane(z, "uint16")[..., None], plane={"C": 0, "Z": z})
        file.write_metadata(scale_x=1e-7, scale_y=1e-7, scale_z=1e-7)
    own = min(afresh(ours, COMMAND, "ingest", source, ours) for _ in range(RUNS))
    levels = len(az.open_volume(ours).levels)
    peer = afresh(theirs, sys.executable, PEERS, "bioio", source, theirs, levels)
    for array in (ours / "0", next(theirs.glob("scale0/*/zarr.json")).parent):
        assert np.array_equal(az.open_array(array)[..., 37, :, :].squeeze(), plane(37, "uint16"))
    table(
        "Ingesting a CZI file of 64 uint16 planes of 2048², with every default",
        ["Levels", "Ours, s", "bioio and ngff-zarr, s", "Ratio"],
        [[levels, own, peer, peer / own]],
    )
