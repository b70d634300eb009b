"""`ambizarr ingest` with every default, against the tools that a facility has."""

import shutil
import sys
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import ambizarr as az
import numcodecs
import numpy as np
import tifffile
from numpy.typing import NDArray
from pylibCZIrw import czi as libczi

from . import data, floors
from .ingest import PEERS
from .measure import COMMAND, process, table

SIDE, RUNS = 2048, 3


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


def in_turns(field: Mapping[str, Callable[[], float]]) -> dict[str, float]:
    runs = [{name: run() for name, run in field.items()} for _ in range(RUNS)]
    return {name: min(run[name] for run in runs) for name in field}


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


def stack(folder: Path) -> None:
    ours, theirs = folder / "ours", folder / "theirs"

    def race(files: Path, dtype: str, flags: list[str], has_peer: bool) -> list[object]:
        own = partial(afresh, ours, COMMAND, "ingest", files, ours, *flags)
        own()
        volume = az.open_volume(ours)
        disk = partial(floors.disk, floors.stored_sizes(ours), folder / "disk")
        field = {"ours": own, "disk": disk}
        if has_peer:
            words = [PEERS, "acquire_zarr", files, theirs, ours / "0/zarr.json", len(volume.levels)]
            field["peer"] = partial(afresh, theirs, sys.executable, *words)
        best = in_turns(field)
        process(COMMAND, "verify", ours)
        for store in [ours, theirs][: 1 + has_peer]:
            assert np.array_equal(az.open_array(store / "0")[77], plane(77, dtype))
            assert len(list(store.glob("[0-9]/zarr.json"))) == len(volume.levels)
        peer = [best["peer"], best["peer"] / best["ours"]] if has_peer else ["-", "-"]
        return [
            len(volume.levels),
            best["ours"],
            *peer,
            best["disk"],
            best["ours"] / best["disk"],
            codec_alone(volume),
        ]

    def measure() -> Iterator[list[object]]:
        files = draw(folder / "narrow", 256, "uint8")
        yield ["uint8", *race(files, "uint8", [], True)]
        yield ["uint8, `--levels 1`", *race(files, "uint8", ["--levels", "1"], True)]
        yield ["uint8 at 50,4,4 nm", *race(files, "uint8", ["--voxel-size", "50,4,4"], False)]
        shutil.rmtree(files)
        yield ["uint16", *race(draw(folder / "wide", 128, "uint16"), "uint16", [], True)]

    columns = [
        "Sections",
        "Levels",
        "Ours, s",
        "acquire-zarr, s",
        "Ratio",
        "Disk alone, s",
        "Ours / disk",
        "Codec alone, s",
    ]
    table("Ingesting 1 GiB of TIFF sections of 2048², with every default", columns, measure())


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
