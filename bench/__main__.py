"""Every benchmark, as ratios to peers in the same run. `bench/run` sets up and calls this."""

import os
import platform
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

from . import (
    arrays,
    cluster,
    defaults,
    growth,
    ingest,
    live,
    mosaics,
    registration,
    remote,
    segy,
    threads,
    twins,
)

PARTS = {
    "arrays": arrays.volumes,
    "seismic": arrays.seismic,
    "sizes": arrays.sizes,
    "durable": arrays.durable,
    "scale": arrays.scale,
    "front": growth.front,
    "batch": growth.batch,
    "stack": defaults.stack,
    "stream": defaults.stream,
    "threads": threads.threads,
    "czi": defaults.czi,
    "ingest": ingest.ingest,
    "mosaic": mosaics.affine,
    "stitch": registration.stitch,
    "warp": registration.warp,
    "tiles": mosaics.million,
    "watch": mosaics.idle,
    "live": live.arrivals,
    "cluster": cluster.cluster,
    "plan": cluster.plan,
    "twin": twins.twin,
    "segy": segy.segy,
    "gathers": segy.gathers,
    "remote": remote.remote,
    "serve": ingest.serve,
}
PACKAGES = [
    "ambizarr",
    "tensorstore",
    "zarr",
    "zarrs",
    "zarrista",
    "ngff-zarr",
    "acquire-zarr",
    "bioio",
]

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(PARTS):
        sys.exit(f"there is no part {unknown.pop()}; there are {', '.join(PARTS)}")
    print(f"{platform.platform()}, {os.cpu_count()} cores")
    print(", ".join(f"{name} {version(name)}" for name in PACKAGES))
    Path("target").mkdir(exist_ok=True)
    for name in sys.argv[1:] or PARTS:
        with tempfile.TemporaryDirectory(dir="target", prefix="bench-") as folder:
            PARTS[name](Path(folder).absolute())
