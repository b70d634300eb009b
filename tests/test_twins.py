"""Plain copies that share their source's objects, are padded, or are cut out."""

import tempfile
from pathlib import Path

import ambizarr as az
import ngff_zarr
import numpy as np
import pytest
import services
import xarray as xr
import zarr
from hypothesis import given, settings
from hypothesis import strategies as st
from ome_zarr.io import parse_url
from ome_zarr.reader import Reader
from ome_zarr_models.v05.image import Image as OmeImage
from support import base, cli, equal, levels, need, noise, refused, tensorstore

pytestmark = pytest.mark.filterwarnings("ignore:Consolidated metadata")
TWIN = ["--form", "plain", "--link", "--pad"]


def grown(path="v", **more):
    sizes = {"chunks": (4, 16, 16), "shards": (8, 32, 32), "levels": 4, "sync": False}
    volume = az.create_volume(path, voxel_size=(2, 2, 2), **sizes, **more)
    volume.write(noise((70, 64, 70)), (-11, 0, -3))
    return volume


def cube(path, level=0):
    return xr.open_dataset(path, engine="ambizarr", level=level)["data"]


def check_places(twin, source="v"):
    for level in range(len(az.open_volume(source).levels)):
        ours, theirs = cube(source, level), cube(twin, level)
        equal(theirs.sel(ours.coords), ours)
        assert theirs.sum() == ours.sum()


def shared(path):
    sizes = [(own.stat().st_nlink > 1, own.stat().st_size) for own in Path(path).glob("**/c/*/*/*")]
    return sum(size for is_shared, size in sizes if is_shared) / sum(size for _, size in sizes)


@pytest.mark.slow
def test_a_twin_opens_in_other_readers_with_every_value_in_its_place():
    grown().labels["mito"].write(noise((3, 9, 9), "uint16"), (-10, 1, 1))
    assert "--pad would have saved" in cli("copy", "v", "flat", *TWIN[:-1]).stderr
    assert "was linked" in cli("copy", "v", "twin", *TWIN).stderr
    assert shared("twin") > 0.85 and shared("flat") == 0
    for path in ["", "/labels/mito"]:
        check_places(f"twin{path}", f"v{path}")
    assert base("twin").shape == base("twin/labels/mito").shape
    OmeImage.from_zarr(zarr.open_group("twin", mode="r"))
    images = ngff_zarr.from_ngff_zarr("twin").images
    assert len({own.translation["z"] - own.scale["z"] / 2 for own in images}) == 1
    for read in [zarr.open_array("twin/0"), tensorstore("twin/0"), images[0].data]:
        equal(np.asarray(read), base("twin")[...])
    equal(next(Reader(parse_url("twin"))()).data[0], base("twin")[...])
    assert az.verify("twin")


def test_a_twin_is_a_snapshot_until_it_is_made_again():
    volume = grown()
    az.copy("v", "twin", form="plain", link=True, pad=True)
    before = levels("twin")
    volume.write(noise((20, 8, 8), seed=1), (-25, 0, 0))
    np.testing.assert_equal(levels("twin"), before)
    before = levels()
    az.open_volume("twin", "r+").write(noise((20, 40, 40), seed=2), (-1, 0, 30))
    np.testing.assert_equal(levels(), before)
    assert az.verify("twin")
    cli("copy", "v", "twin", *TWIN, "--overwrite")
    check_places("twin")
    assert shared("twin") > 0.8


@settings(max_examples=25)
@given(st.integers(-9, 9), st.integers(0, 6), st.integers(7, 12), *[st.booleans()] * 4)
def test_any_window_of_an_array(lower, start, stop, link, pad, is_plain, is_sharded):
    options = {"chunks": 2, "shards": 4 if is_sharded else None, "overwrite": True, "sync": False}
    az.create_array("a", 12, "uint8", lower=lower, form="bounds", **options)[...] = model = noise(
        12
    )
    form = "plain" if is_plain or pad else None
    region = slice(lower + start, lower + stop)
    az.copy("a", "b", region=region, form=form, link=link, pad=pad, overwrite=True, sync=False)
    copy = az.open_array("b", "r+")
    assert copy.lower[0] == (0 if form else region.start)
    equal(copy[start - stop :], model[start:stop])
    copy.grow(0, 5, 5)
    assert copy[...].sum() == model[start:stop].sum() and az.verify("b")


def test_a_region_keeps_its_place_and_its_channels():
    volume = az.create_volume("v", voxel_size=(9, 2, 2), channel_names=["a", "b", "c"], levels=2)
    volume.write(noise((3, 6, 20, 300)), (0, -3, -5, 0))
    volume.labels["mito"].write(noise((4, 4)), (0, -1, 0, 8))
    for form in [[], ["--form", "plain"]]:
        cli("copy", "v", "part", "--region", "1:,-2:1,-1:9,7:", "--overwrite", *form)
        assert cube("part").equals(cube("v")[1:, 1:4, 4:14, 7:]) and az.verify("part")
        assert cube("part/labels/mito").equals(cube("v/labels/mito")[:, 1:4, 4:14, 7:])
    refused("copy", "v", "none", "--region", "0,-9:", saying=["no part of the bounds"])
    refused("copy", "v", "none", "--pad", saying=["--form plain"])


def test_padding_continues_dates_and_reads_as_missing():
    days = np.arange("2001-01-01", "2001-01-12", dtype="M8[D]").astype("M8[ns]")
    data = xr.Dataset({"rain": ("time", np.arange(11.0)), "hail": ("time", np.arange(11.0))})
    data = data.assign_coords(time=days)
    encoding = {"rain": {"chunks": 4}, "hail": {"chunks": 4, "dtype": "int16", "_FillValue": -99}}
    data.isel(time=slice(5, None)).to_zarr("g", encoding=encoding)
    az.open_group("g", "r+").prepend(data.isel(time=slice(3, 5)), "time")
    cli("copy", "g", "twin", *TWIN)
    assert xr.open_zarr("twin").equals(data.where(data.time >= days[3]).isel(time=slice(1, None)))
    az.open_array("g/time", "r+")[0] = -50
    refused("copy", "g", "none", *TWIN, saying=["time", "evenly spaced", "--pad"])


def test_a_part_of_a_survey_has_its_own_statistics(data):
    az.mdio.import_segy([data / "segy/f3.sgy"], "f3")
    az.copy("f3", "part", region=np.s_[2:5, :4])
    part = az.mdio.open("part")
    equal(part["inline"][...], [113, 114, 115])
    assert (
        az.open_array("part/amplitude").attrs["statsV1"]
        != az.open_array("f3/amplitude").attrs["statsV1"]
    )
    assert part["amplitude"].shape == (3, 4, 75) and az.verify("part")


@pytest.mark.slow
def test_within_a_bucket_the_server_copies(s3, url):
    options = services.options(s3)
    grown()
    how = {"link": True, "storage_options": options}
    assert "without recoding" in az.copy("v", url, **how).notices[0]
    assert "on the server" in az.copy(url, f"{url}-twin", form="plain", pad=True, **how).notices[0]
    az.copy(f"{url}-twin", "back", storage_options=options)
    check_places("back")


def test_across_file_systems_the_bytes_are_carried():
    other = Path("/dev/shm")
    need(other.is_dir() and other.stat().st_dev != Path().stat().st_dev, "no second file system")
    grown()
    with tempfile.TemporaryDirectory(dir=other) as folder:
        assert "without recoding" in cli("copy", "v", f"{folder}/twin", *TWIN).stderr
        check_places(f"{folder}/twin")
