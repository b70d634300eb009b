"""The bioio plugin. `scripts/try-readers` tries it beside bioio-ome-zarr."""

import pickle
import shutil
from datetime import timedelta
from pathlib import Path

import ambizarr as az
import numpy as np
import pytest
import services
from ambizarr.bioio_plugin import Reader
from bioio import BioImage
from bioio_base.exceptions import UnsupportedFileFormatError
from plugin_support import PIXELS, collection, grown, plate
from support import equal, noise, save, served

pytestmark = pytest.mark.slow


def check(image):
    assert (image.dims.order, image.shape) == ("TCZYX", (1, *PIXELS.shape))
    assert image.channel_names == ["dapi", "gfp"]
    assert image.physical_pixel_sizes == (5, 4, 4)
    assert image.dimension_properties.X.unit == "nanometer"
    equal(image.get_image_data("XY", C=1, Z=2), PIXELS[1, 2].T)
    equal(image.get_image_data("ZYX", C=0, Z=[3, 0]), PIXELS[0, [3, 0]])
    equal(pickle.loads(pickle.dumps(image.dask_data))[0], PIXELS)
    equal(image.xarray_data.Z, [-15, -10, -5, 0, 5])


@pytest.mark.parametrize("path", ["v.zarr", "v.ome.zarr/", Path("v")])
def test_a_grown_volume_opens_with_no_argument(path):
    grown(path)
    check(BioImage(path))


def test_in_a_zipped_file_and_behind_a_url():
    grown()
    az.copy("v.zarr", "v.ozx")
    check(BioImage("v.ozx"))
    with served("v.zarr") as urls:
        check(BioImage(urls["zarr"]))


def test_in_a_bucket_with_the_settings_of_s3fs(s3, url):
    options = services.options(s3)
    grown(url, storage_options=options)
    settings = {
        "key": options["access_key_id"],
        "secret": options["secret_access_key"],
        "client_kwargs": {"endpoint_url": options["endpoint"]},
    }
    check(BioImage(url, reader=Reader, fs_kwargs=settings))


def test_levels_have_their_own_sizes_and_places():
    volume, image = grown(), BioImage("v.zarr")
    assert image.resolution_levels == (0, 1, 2)
    image.set_resolution_level(2)
    equal(image.data[0], volume.levels[2])
    assert image.physical_pixel_sizes == (20, 16, 16)
    # Its first element covers y from -8 to -5, of 4 nm each.
    assert image.xarray_dask_data.Y[0] == -6.5 * 4


def test_times_and_unknown_sizes():
    az.create_volume("v.zarr", time_step="5min").write(noise((2, 1, 4, 4)), (-1, 0, 0, 0))
    image = BioImage("v.zarr")
    assert (image.time_interval, image.scale.T) == (timedelta(minutes=5), 300)
    assert image.physical_pixel_sizes == (None, None, None)
    assert image.shape == (2, 1, 1, 4, 4)


def test_a_label_and_an_array():
    grown()
    equal(BioImage("v.zarr/labels/cells").data[0, 0], PIXELS[0] % 3)
    array = az.create_array("a.zarr", (0, 4, 5), "uint8", dimension_names=["time", "lat", "lon"])
    array.prepend(noise((3, 4, 5)))
    equal(BioImage("a.zarr").data[:, 0, 0], noise((3, 4, 5)))


def test_each_image_of_a_plate_or_collection_is_a_scene():
    plate(dict.fromkeys(["A/2/0", "A/2/1", "A/10/0"], (0, 0, -4)))
    image = BioImage("p.zarr")
    assert image.scenes == ("A/2/0", "A/2/1", "A/10/0")
    equal(image.get_stack().reshape(3, -1), np.repeat([[1], [2], [3]], 96, axis=1))
    collection([(0, 0, 0), (0, -20, 5)])
    image = BioImage("c.zarr")
    image.set_resolution_level(1)
    image.set_scene(1)
    equal(image.data, np.full((1, 1, 1, 8, 12), 2))


def test_a_damaged_volume_is_refused_with_the_cause():
    grown()
    shutil.rmtree("v.zarr/1")
    with pytest.raises((OSError, az.CorruptDataError), match=r"v\.zarr"):
        BioImage("v.zarr")


def test_other_things_are_left_alone():
    save("tiffs/a.tif", noise((4, 4)))
    az.create_group("group.zarr")
    for path in ["tiffs", "tiffs/a.tif", "group.zarr", "absent.zarr"]:
        with pytest.raises(UnsupportedFileFormatError):
            BioImage(path)
    assert BioImage(noise((4, 4))).shape == (1, 1, 1, 4, 4)
