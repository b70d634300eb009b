"""Reading and writing arrays on a disk, against the fastest peer of each row."""

import itertools
import re
import statistics
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import ambizarr as az
import matplotlib.pyplot as plt
import numcodecs
import numpy as np
from numpy.typing import NDArray

from . import data, engines, floors
from .engines import ENGINES, Key
from .measure import MIB, process, table, timed

RUNS = 5
# A peer this far behind after a run cannot be the fastest, and is spared the others.
HOPELESS = 2.0


@dataclass
class Case:
    name: str
    model: NDArray[Any]
    chunks: tuple[int, ...]
    shards: tuple[int, ...] | None
    compressor: str
    checksum: bool = False

    def create(self, path: Path) -> None:
        engines.create(path, self.model, self.chunks, self.shards, self.compressor, self.checksum)

    def box(self, *starts: int | None, size: int = 1) -> Key:
        ends = zip([*starts, None, None, None], self.model.shape, strict=False)
        return tuple(
            slice(0, length) if at is None else slice(at, at + size) for at, length in ends
        )

    def codec_alone(self, keys: Sequence[Key], writes: bool) -> float:
        """Seconds to code the chunks that the keys touch, from memory, on all cores."""
        if self.compressor == "none":
            return 0.0
        name, setting, *bits = re.split("[: ]", self.compressor)
        codec = numcodecs.Zstd(1) if name == "zstd" else numcodecs.Blosc(setting, 5, 1 + len(bits))
        numcodecs.blosc.use_threads = False
        ranges = (
            [range(s.start // n, -(-s.stop // n)) for s, n in zip(key, self.chunks, strict=True)]
            for key in keys
        )
        touched = [cell for axes in ranges for cell in itertools.product(*axes)]
        sample = touched[:: -(-len(touched) // 128)]
        boxes = [
            tuple(slice(at * n, at * n + n) for at, n in zip(cell, self.chunks, strict=True))
            for cell in sample
        ]
        items = [self.model[box].copy() for box in boxes]
        items, code = (
            (items, codec.encode) if writes else ([*map(codec.encode, items)], codec.decode)
        )
        return floors.codec(code, items) * len(touched) / len(sample)


def race(
    case: Case, path: Path, keys: Sequence[Key], writes: bool, field: Mapping[str, Any]
) -> dict[str, float]:
    """Each engine's best time. They take turns, open afresh, and have every result checked."""
    best = dict.fromkeys(field, np.inf)
    is_whole = writes and keys == [case.box()]
    for run in range(RUNS):
        for turn, (name, opened) in enumerate(field.items()):
            peers = [seconds for other, seconds in best.items() if other != "ambizarr"]
            if run and name != "ambizarr" and best[name] > HOPELESS * min(peers):
                continue
            if is_whole:
                case.create(path)
            elif writes:
                case.model[keys[0]] += turn + 1

            def work(opened: Any = opened) -> list[NDArray[Any]]:
                with opened(path) as array:
                    return [
                        array.write(key, case.model[key]) if writes else array.read(key)
                        for key in keys
                    ]

            seconds, results = timed(work)
            results = [az.open_array(path)[key] for key in keys] if writes else results
            assert all(
                np.array_equal(got, case.model[key]) for got, key in zip(results, keys, strict=True)
            ), name
            best[name] = min(best[name], seconds)
            del results
    return best


def compare(
    title: str,
    folder: Path,
    rows: Sequence[tuple[Case, str, list[Key]]],
) -> dict[str, float]:
    ratios = {}

    def measure() -> Iterator[list[object]]:
        for case, work, keys in rows:
            best = race(case, folder / "array", keys, "write" in work, ENGINES)
            ours, peer = best.pop("ambizarr"), min(best, key=best.__getitem__)
            ratios[f"{case.name}: {work}"] = best[peer] / ours
            limit = 1000 * case.codec_alone(keys, "write" in work) or "-"
            yield [case.name, work, 1000 * ours, peer, 1000 * best[peer], best[peer] / ours, limit]

    table(
        title,
        ["Array", "Work", "Ours, ms", "Fastest peer", "Its ms", "Ratio", "Codec alone, ms"],
        measure(),
    )
    mean = statistics.geometric_mean(ratios.values())
    print(f"\nGeometric mean {mean:.2f}, lowest {min(ratios.values()):.2f}.")
    return ratios


def volume_cases() -> list[Case]:
    model = data.volume(512, 512)
    settings = [
        (64, "zstd:1"),
        (64, "blosc:lz4"),
        (64, "blosc:lz4 bitshuffle"),
        (64, "none"),
        (32, "zstd:1"),
    ]
    return [
        Case(f"{side}³ {codec}", model, (side,) * 3, (256,) * 3, codec) for side, codec in settings
    ]


def volumes(folder: Path) -> None:
    corners = np.random.default_rng(0).integers(0, 512 - 32, (300, 3)).tolist()
    rows = [
        (case, work, keys)
        for case in volume_cases()
        for work, keys in [
            ("write", [case.box()]),
            ("read", [case.box()]),
            ("3 planes", [case.box(*[None] * axis, 300) for axis in range(3)]),
            ("300 patches", [case.box(*corner, size=32) for corner in corners]),
            ("write a section", [case.box(300)]),
        ]
    ]
    chart(compare("512³ uint8 in 256³ shards", folder, rows), Path("target/arrays.svg"))


def seismic(folder: Path) -> None:
    model = data.cube(256, 256)
    cases = [
        Case("sharded", model, (32, 32, 128), (128, 128, 512), "blosc:zstd"),
        Case("unsharded", model, (128, 128, 128), None, "blosc:zstd"),
    ]
    works = [
        ("write", ()),
        ("read", ()),
        ("inline", (100,)),
        ("crossline", (None, 100)),
        ("time slice", (None, None, 200)),
    ]
    rows = [(case, work, [case.box(*at)]) for case in cases for work, at in works]
    compare("256 x 256 x 463 float32 traces, Blosc zstd 5", folder, rows)


def sizes(folder: Path) -> None:
    y, x = np.mgrid[:1024, :1024]
    models: dict[str, NDArray[Any]] = {
        "traces": data.cube(128, 128)[..., :256],
        "float64 coordinates": (605_000 + 24.9 * x - 0.7 * y).round(2),
        "int32 coordinates": (6_073_000 + 7 * x + 249 * y).astype("int32"),
        "float32 velocities": (1500 + 2 * x + 100 * np.sin(y / 90)).astype("float32"),
        "uint8 sections": data.volume(128, 256),
    }

    def measure(name: str) -> list[object]:
        model, stored = models[name], []
        case = Case(name, model, (128,) * 3 if model.ndim == 3 else (512, 512), None, "blosc:zstd")
        for opened in (engines.ours, engines.tensorstore):
            case.create(folder / "array")
            with opened(folder / "array") as array:
                array.write((), model)
            assert np.array_equal(engines.open_tensorstore(folder / "array"), model)
            stored.append(sum(floors.stored_sizes(folder / "array/c")))
        return [name, *(size / 1024 for size in stored), stored[0] / stored[1]]

    columns = ["Data", "Ours, KiB", "tensorstore, KiB", "Ours / its"]
    table("Sizes under Blosc zstd 5", columns, map(measure, models))


def durable(folder: Path) -> None:
    path = folder / "array"
    field = {
        name: partial(opened, sync=True)
        for name, opened in [("ambizarr", engines.ours), ("tensorstore", engines.tensorstore)]
    }

    def measure() -> Iterator[list[object]]:
        for case in volume_cases():
            if case.name not in ("64³ zstd:1", "64³ none"):
                continue
            for work, key, layer in [
                ("write", case.box(), "."),
                ("write a section", case.box(300), "1"),
            ]:
                ours, peer = race(replace(case, checksum=True), path, [key], True, field).values()
                written = floors.stored_sizes(path / "c" / layer)
                disk = min(floors.disk(written, folder / "disk") for _ in range(RUNS))
                yield [
                    case.name,
                    work,
                    1000 * ours,
                    1000 * peer,
                    peer / ours,
                    1000 * disk,
                    ours / disk,
                    1000 * case.codec_alone([key], True) or "-",
                ]

    columns = [
        "Array",
        "Work",
        "Ours, ms",
        "tensorstore, ms",
        "Ratio",
        "Disk alone, ms",
        "Ours / disk",
        "Codec alone, ms",
    ]
    table("Durable writes, with checksums", columns, measure())


def scale(folder: Path) -> None:
    block, path = data.volume(512, 512), folder / "array"
    start = "import ambizarr as az, sys; az.Array"
    idle = process(sys.executable, "-c", start)[1]

    def measure(times: int) -> list[object]:
        model = np.tile(block, (times, 1, 1))
        array = az.create_array(
            path, model.shape, "uint8", [64] * 3, [256] * 3, overwrite=True, sync=False
        )
        write = min(timed(lambda: array.write(model, (0, 0, 0)))[0] for _ in range(RUNS))
        assert np.array_equal(array[...], model)
        read = min(timed(lambda: array[...].size)[0] for _ in range(RUNS))
        peak = process(sys.executable, "-c", f"{start}; az.open_array(sys.argv[1])[...]", path)[1]
        return [model.nbytes // MIB, 1000 * write, 1000 * read, peak - idle - model.nbytes / MIB]

    table(
        "Ten times the size",
        ["MiB", "Write, ms", "Read, ms", "Read's peak beyond its result, MiB"],
        map(measure, (1, 10)),
    )


def chart(ratios: Mapping[str, float], path: Path) -> None:
    plt.rcParams.update({"svg.fonttype": "none", "font.size": 9})
    figure, axes = plt.subplots(figsize=(7.5, 6), layout="constrained")
    colours = ["#2a9d8f" if ratio >= 1 else "#c8553d" for ratio in ratios.values()]
    axes.bar_label(
        axes.barh(list(ratios), list(ratios.values()), color=colours), fmt="%.2f", padding=3
    )
    axes.axvline(1, color="#333333", linewidth=1)
    axes.set(
        xlabel="Speed relative to the fastest peer of each row", ylim=(len(ratios) - 0.4, -0.6)
    )
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, metadata={"Date": None, "Creator": None})
