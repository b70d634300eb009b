"""One ingest on Dask workers: its cost beside one process, and the plan for a huge volume."""

import os
import signal
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import ambizarr as az
import numpy as np
import tifffile
from distributed import Client, LocalCluster

from .ingest import draw
from .live import costs
from .measure import process, table
from .remote import services

LOCAL: Any = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
PLAN = """
import sys, ambizarr as az
plan = az.ingest(sys.argv[1], sys.argv[2], dry_run=True).plan
print(plan["tasks"], file=open(sys.argv[3], "w"))
"""


def warm(client: Client, volume: Path) -> None:
    """A worker's first call loads the package."""
    client.run(az.verify, next(iter(volume.glob("[2-9]"))))


def check(volume: az.Volume | None, model: Path) -> None:
    assert volume
    for own, other in zip(volume.levels, az.open_volume(model).levels, strict=True):
        assert np.array_equal(own[...], other[...])


def cluster(folder: Path) -> None:
    files, alone = draw(folder / "files", range(-37, 475)), folder / "alone"

    def rows(store: str, root: str, options: Any, server: list[int]) -> Iterator[list[object]]:
        def spent(*others: int) -> np.ndarray[Any, Any]:
            """The ticks are ours alone, and the bytes are the server's too."""
            own = np.sum([costs(), *map(costs, others)], axis=0)
            return np.asarray(own + sum(costs(pid) * [1, 0] for pid in server))

        how: Any = {"progress": False, "storage_options": options}
        before = spent()
        az.ingest(files, f"{root}/alone", **how)
        single = spent() - before
        for workers in (1, 4, 8):
            with LocalCluster(n_workers=workers, **LOCAL) as local, Client(local) as client:
                warm(client, alone)
                pids = client.run(os.getpid).values()
                before = spent(*pids)
                volume = az.ingest(files, f"{root}/{workers}", client=client, **how).volume
                ratios = (spent(*pids) - before) / single
            check(volume, alone)
            yield [store, workers, *map(float, ratios)]

    def with_a_worker_killed() -> list[object]:
        with LocalCluster(n_workers=4, **LOCAL) as local, Client(local) as client:
            victims = [min(client.run(os.getpid).values())]

            def kill(*_: int) -> None:
                while victims:
                    os.kill(victims.pop(), signal.SIGKILL)

            check(az.ingest(files, folder / "killed", client=client, progress=kill).volume, alone)
        assert not victims
        # A dead process's counters are gone.
        return ["disk", "4, one killed", "-", "-"]

    def measure() -> Iterator[list[object]]:
        yield from rows("disk", str(folder), None, [])
        yield with_a_worker_killed()
        with services.s3_server() as port:
            children = Path(f"/proc/self/task/{os.getpid()}/children").read_text().split()
            server = [int(p) for p in children if "minio" in Path(f"/proc/{p}/comm").read_text()]
            yield from rows("MinIO", f"s3://{services.BUCKET}", services.options(port), server)

    table(
        "512 MiB of sections on Dask, over the cost of one process",
        ["Store", "Workers", "Bytes written", "Processor time"],
        measure(),
    )


def plan(folder: Path) -> None:
    """The sections are links to one sparse file, since a plan reads only headers."""
    files, first, tasks = folder / "files", folder / "section.tif", folder / "tasks"
    files.mkdir()
    tifffile.imwrite(first, shape=(40_000, 40_000), dtype="uint8")
    for z in range(15_000):
        (files / f"z{z}.tif").hardlink_to(first)
    seconds, peak = process(sys.executable, "-c", PLAN, files, folder / "volume", tasks)
    row = [tasks.read_text().strip(), seconds, peak]
    table("The plan for 15,000 sections of 40,000²", ["Tasks", "Seconds", "Peak MiB"], [row])
