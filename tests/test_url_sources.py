"""Images and SEG-Y that lie in an object store."""

from pathlib import Path

import ambizarr as az
import mrcfile
import numpy as np
import pytest
import services
import tifffile
from support import base, cli, equal, levels, noise, refused, save


@pytest.mark.slow
def test_a_folder_of_sections(proxy, url, upload):
    model = noise((5, 300, 200))
    save("in/z-2.png", model[0])
    tifffile.imwrite("in/z-1.tif", model[1])
    tifffile.imwrite("in/z0.tif", model[2], tile=(64, 64), compression="zlib")
    tifffile.imwrite("in/z1.tif", model[3], tile=(64, 64), compression="jpeg2000")
    np.save("in/z2.npy", model[4])
    upload("in")
    flags = services.flags(proxy.options)
    cli("ingest", url, "v", *flags)
    equal(base()[...], model)
    assert all(ranged for method, path, ranged in proxy.take() if "list-type" not in path)
    assert az.ingest(f"{url}/", "v", storage_options=proxy.options).skipped == 5
    # Files that were stored from a disk are known again in a bucket.
    az.ingest("in", "local")
    assert az.ingest(url, "local", storage_options=proxy.options).skipped == 5
    np.save("in/z2.npy", model[0])
    upload("in")
    refused("ingest", url, "v", *flags, saying=["z2.npy", "--replace"])
    refused("ingest", f"{url}/absent", "v", *flags, saying=["absent", "no such object"])
    refused("ingest", url, "v", "--watch", *flags, saying=["on a disk"])


@pytest.mark.slow
def test_only_the_series_that_is_wanted_is_fetched(proxy, url, upload):
    model = noise((4, 3, 1024, 1024))
    Path("in").mkdir()
    with tifffile.TiffWriter("in/a.ome.tif") as file:
        for series in model:
            file.write(series, metadata={"axes": "ZYX"})
    upload("in")
    az.ingest(f"{url}/a.ome.tif", "v", series=2, storage_options=proxy.options)
    equal(base()[...], model[2])
    ends = [map(int, ranged[6:].split("-")) for *_, ranged in proxy.take() if ranged]
    assert sum(last - first for first, last in ends) < 0.6 * model.nbytes


def test_tables_vendors_files_and_zarr(proxy, url, upload):
    save("in/tiles/a.png", noise((9, 9)))
    Path("in/at.csv").write_text("file,z,y,x\ntiles/a.png,-1,0,0\ntiles/a.png,0,3.5,0\n")
    mrcfile.write("in/stack.mrc", noise((3, 8, 8), "int16"))
    az.create_volume("in/old.zarr").write(noise((2, 8, 8)), (0, 0, 0))
    upload("in")
    for source, table in [(None, "at.csv"), ("stack.mrc", None), ("old.zarr", None)]:
        for folder, path in [("in", "local"), (url, "v")]:
            how = {"positions": table and f"{folder}/{table}", "storage_options": proxy.options}
            az.ingest(source and f"{folder}/{source}", path, overwrite=True, **how)
        np.testing.assert_equal(levels(), levels("local"))
