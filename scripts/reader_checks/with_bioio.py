"""bioio with both our plugin and bioio-ome-zarr, each of which must get its own images."""

import json
import subprocess
import sys

import sample
from bioio import BioImage


def check(path: str, reader: str) -> None:
    image = BioImage(path)
    assert type(image.reader).__module__.startswith(reader), (path, image.reader)
    assert image.channel_names == sample.CHANNELS and len(image.resolution_levels) > 2
    found = image.xarray_dask_data
    position = [found[own][0] for own in "ZYX"] if reader == "ambizarr" else None
    sample.check_pixels(found[0], sample.pixels(), position, image.physical_pixel_sizes)


for path in ("grown.zarr", "grown.zarr/", "v06.zarr"):
    check(path, "ambizarr")
sample.report("bioio", "with the plugin, the volume and its 0.6 copy")
for path in ("twin.zarr", "v2.zarr", "one.ozx"):
    check(path, "bioio_ome_zarr")
serve = [sys.executable, "-m", "ambizarr", "serve", "grown.zarr", "--port", "0", "--json"]
with subprocess.Popen(serve, stdout=subprocess.PIPE) as server:
    try:
        assert server.stdout
        check(json.loads(server.stdout.readline())["zarr"], "bioio_ome_zarr")
    finally:
        server.terminate()
sample.report("bioio-ome-zarr", "the twin, the v2 copy, the .ozx and the zarr URL")
