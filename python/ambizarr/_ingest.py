"""Filling a volume from image files."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from . import _cluster, _native, _values
from ._listening import Progress, printing
from ._location import Location, PathLike, StorageOptions
from ._volume import Volume, describe


@dataclass(frozen=True)
class IngestReport:
    """What `ingest` did. A page of a stack counts as an image.

    Attributes:
        volume: The volume or label image, open for writing, if there is one by now.
        written: The images stored.
        skipped: The images that an earlier run had stored.
        failed: The files left out. A watcher leaves out those that are no images.
        notices: All that was said on the way.
        plan: After a dry run, the `images` with their places, and the `volume` as it would be.
        volumes: For a plate or a collection, the paths in it of the volumes that the files are of.
            There is then no `volume`.
    """

    volume: Volume | None = None
    written: int = 0
    skipped: int = 0
    failed: int = 0
    notices: tuple[str, ...] = ()
    plan: dict[str, Any] | None = None
    volumes: tuple[str, ...] = ()


def ingest(
    sources: PathLike | Iterable[PathLike] | None,
    dest: PathLike,
    *,
    positions: PathLike | None = None,
    pattern: str | None = None,
    exclude: Iterable[str] | str = (),
    at: int | None = None,
    step: Mapping[str, float] | str | None = None,
    order: str | None = None,
    axes: str | None = None,
    series: int | str | None = None,
    blend: str | None = None,
    overlap: float | str | Sequence[float | str] | None = None,
    stitch: bool = False,
    align: bool | str | None = None,
    match_intensity: bool = False,
    flat_field: PathLike | None = None,
    save_positions: PathLike | None = None,
    label: str | None = None,
    channel_names: Sequence[str] | None = None,
    channel_colors: Sequence[str] | None = None,
    time_step: float | str | None = None,
    voxel_size: Sequence[float] | None = None,
    unit: str | None = None,
    layout: str | None = None,
    chunks: Sequence[int] | None = None,
    shards: Sequence[int] | None = None,
    compressor: str | None = None,
    form: str | None = None,
    levels: int | None = None,
    downsample: str | None = None,
    ome_version: str | None = None,
    memory: int | str = "1GiB",
    replace: bool = False,
    labels: str | None = None,
    allow_mixed: bool = False,
    overwrite: bool = False,
    dry_run: bool = False,
    watch: bool = False,
    gather: float | str | None = None,
    client: Any = None,
    stop: Callable[[], object] | None = None,
    progress: Progress = None,
    sync: bool = True,
    storage_options: StorageOptions = None,
) -> IngestReport:
    """Create or extend a volume from image files, or folders of them.

    The options are those of `ambizarr ingest`. `step` is as in `{"z": 0.05}`, and `time_step` and
    `gather` are in seconds or as in "5min". `watch` goes on until Ctrl-C, or until `stop()` is
    true. `progress` is as for `copy`. Notices go to stderr, and into the report. With a Dask
    `client`, its workers do the work, and must see the files under the same paths. Sources may
    be URLs, which `storage_options` applies to as well. `overlap` is as in "15%", 0.15 or "120px",
    or a pair for y and x. `align` is true, "translation" or "rigid".

    `series="all"` makes `dest` a collection of each file's images, and `{well}` in the `pattern`
    makes it a plate.

    Raises:
        ValueError: If the input is refused, or, once the others are stored, if a file was not,
            or if a tile or section could not be matched.
    """
    if watch and (dry_run or client is not None):
        raise ValueError("watch goes with neither dry_run nor client")
    if save_positions is not None and dry_run:
        raise ValueError("save_positions does not go with dry_run")
    if gather is not None and not watch:
        raise ValueError("gather needs watch=True")
    paths = [sources] if isinstance(sources, str | os.PathLike) else sources or []
    place = Location.of(dest, "r" if dry_run else "r+", sync, storage_options)
    stream, failures = sys.stderr, []

    def tell(text: str, is_a_failure: bool) -> None:
        print(f"skipped: {text}" if is_a_failure else text, file=stream)
        if is_a_failure:
            failures.append(text)

    volume = describe(
        voxel_size=voxel_size,
        unit=unit,
        channel_names=channel_names,
        channel_colors=channel_colors,
        time_step=time_step,
        layout=layout,
        chunks=chunks,
        shards=shards,
        compressor=compressor,
        form=form,
        levels=levels,
        downsample=downsample,
        ome_version=ome_version,
        overwrite=overwrite,
    )
    options = {
        "positions": None if positions is None else os.path.expanduser(positions),
        "pattern": pattern,
        "exclude": [exclude] if isinstance(exclude, str) else list(exclude or ()),
        "at": None if at is None else _values.integer(at, "at"),
        "labels": labels,
        "allow_mixed": allow_mixed,
        "step": _steps(step),
        "order": order,
        "axes": axes,
        "series": _series(series),
        "blend": blend,
        "overlap": _overlap(overlap),
        "stitch": stitch,
        "align": "translation" if align is True else align or None,
        "match_intensity": match_intensity,
        "flat_field": None if flat_field is None else os.path.expanduser(flat_field),
        "save_positions": None if save_positions is None else os.path.expanduser(save_positions),
        "label": label,
        "gather": gather if gather is None or isinstance(gather, str) else f"{gather}s",
        "memory": memory,
        "replace": replace,
        "executor": _cluster.executor(client, place),
        "listener": tell,
    }
    job = _native.Ingest([*map(os.path.expanduser, paths)], options, volume)
    if dry_run:
        try:
            plan, notices = printing(lambda: job.dry_run(place.store))
        except ValueError as error:
            if failures:
                raise ValueError("\n".join([f"{error}:", *failures])) from None
            raise
        return IngestReport(notices=notices, plan=json.loads(plan))
    if watch:
        done, notices = printing(lambda: job.watch(place.store, stop or (lambda: False)), progress)
    else:
        done, notices = printing(lambda: job.run(place.store), progress)
    if done["unstored"]:
        reasons = "\n".join(failures[-10:])
        raise ValueError(f"{done['unstored']} of the files could not be stored:\n{reasons}")
    if done["unmatched"]:
        raise ValueError(done["unmatched"])
    target = place.of_label(label)
    made = done["volume"] and Volume(target, _native.Volume.open(target.store))
    counts = done["written"], done["skipped"], done["failed"]
    return IngestReport(made, *counts, (*notices, *failures), volumes=tuple(done["volumes"]))


def _series(series: int | str | None) -> str | None:
    if series is None or isinstance(series, str):
        return series
    return str(_values.integer(series, "series", 0))


def _overlap(overlap: float | str | Sequence[float | str] | None) -> str | None:
    if isinstance(overlap, tuple | list):
        return ",".join(str(amount or "0%") for amount in overlap)
    return None if overlap is None else str(overlap)


def _steps(step: Mapping[str, float] | str | None) -> dict[str, float]:
    try:
        pairs = (
            dict(own.split("=") for own in step.split(",")) if isinstance(step, str) else step or {}
        )
        return {field.strip(): float(size) for field, size in pairs.items()}
    except (ValueError, AttributeError):
        raise ValueError(f"step must be as in {{'z': 0.05}}, not {step!r}") from None
