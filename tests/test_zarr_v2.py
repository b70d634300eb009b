"""Zarr v2 and OME-Zarr 0.4, in and out."""

import pickle
import shutil
import subprocess
from pathlib import Path

import ambizarr as az
import numcodecs
import numpy as np
import pytest
import tensorstore as ts
import xarray as xr
import zarr
from ome_zarr.writer import write_image, write_labels
from ome_zarr_models.v04.image import Image as Image04
from ome_zarr_models.v05.hcs import HCS
from ome_zarr_models.v05.image import Image as Image05
from support import base, cli, equal, files, info, noise, other_python, refused, save, served

pytestmark = pytest.mark.filterwarnings(
    "ignore:Consolidated metadata", "ignore:Numcodecs codecs", "ignore:The data type"
)


def group(path):
    return zarr.open_group(path, mode="r")


def with_zarr_2(source):
    code = "import sys, zarr, numpy; numpy.save('read.npy', zarr.open(sys.argv[1], 'r')['0'][...])"
    subprocess.run([other_python("AMBIZARR_TEST_ZARR2"), "-c", code, source], check=True)
    return np.load("read.npy")


@pytest.mark.slow
def test_a_grown_volume_leaves_as_version_0_4():
    volume = az.create_volume("v", "uint16", (8, 4, 4), channel_names=["a", "b"], levels=2)
    volume.write(model := noise((2, 5, 140, 20), "uint16"), (0, -3, 0, 0))
    volume.labels["mito"].write(noise((4, 4)), (0, 0, 0, 0))
    cli("copy", "v", "old", "--zarr-format", "2")
    assert not list(Path("old").rglob("zarr.json")) and info("old")["kind"] == "volume"
    view = pickle.loads(pickle.dumps(az.zarr_store("v", zarr_format=2)))
    for store in ["old", view]:
        image = Image04.from_zarr(group(store))
        assert image.datasets[0][0].coordinateTransformations[1].translation[1] == -24
        assert image.labels.attributes.labels == ["mito"]
        equal(group(store)["1"][...], volume.levels[1][...])
    with served("v") as urls:
        for source, kvstore in [("old", f"file://{Path.cwd()}/old"), (urls["zarr2"],) * 2]:
            equal(with_zarr_2(source), model)
            equal(ts.open({"driver": "zarr", "kvstore": f"{kvstore}/0/"}).result(), model)
    cli("copy", "v", "part", "--zarr-format", "2", "--region", ":,0:", "--compressor", "gzip")
    equal(with_zarr_2("part"), model[:, 3:])
    refused("copy", "v", "none", "--zarr-format", "2", "--shards", "1,1,1,1", saying=["unsharded"])


@pytest.mark.parametrize("dtype", ["?", "i8", "f2", "c8", "M8[s]", "U3", "S3", str, "i2,f8"])
def test_every_type_leaves_as_version_2(dtype):
    array = az.create_array("a", 7, dtype, chunks=2, shards=4, lower=-3)
    array[:3] = noise(3, "int64").astype(dtype)
    az.copy("a", "old", zarr_format=2)
    for store in ["old", az.zarr_store("a", zarr_format=2)]:
        equal(zarr.open_array(store, mode="r", zarr_format=2)[...], array[...])


def test_xarray_finds_its_zeros_and_its_gaps_in_version_2():
    data = xr.Dataset({"n": ("x", [0, 0, 0, 4]), "f": ("x", [0, np.nan, 2, 3])}, {"x": range(4)})
    data["packed"] = data.f
    encoding = {"n": {"chunks": 2}, "packed": {"dtype": "int16", "_FillValue": -9}}
    data.to_zarr("g", encoding=encoding)
    az.copy("g", "old", zarr_format=2)
    assert Path("old/.zmetadata").exists() and Path("old/n/0").exists()
    for store in ["old", az.zarr_store("g", zarr_format=2)]:
        assert xr.open_zarr(store, zarr_format=2).identical(data)


def plate(path):
    """As bioformats2raw lays it out, with an image that ome-zarr-py wrote."""
    root, wells = zarr.create_group(path, zarr_format=2), [{"path": "A/1"}]
    wells[0] |= {"rowIndex": 0, "columnIndex": 0}
    layout = {"rows": [{"name": "A"}], "columns": [{"name": "1"}], "wells": wells}
    root.attrs.update({"bioformats2raw.layout": 3, "plate": layout | {"version": "0.4"}, "own": 1})
    root.create_group("OME", attributes={"series": ["A/1/0"]})
    Path(path, "OME/METADATA.ome.xml").write_text("<OME/>")
    well = {"well": {"images": [{"path": "0"}], "version": "0.4"}}
    image = root.create_group("A").create_group("1", attributes=well).create_group("0")
    write_image(noise((3, 64, 64)), image, axes="zyx")
    write_labels(noise((3, 64, 64)) // 50, image, "cells", axes="zyx")
    zarr.consolidate_metadata(path)


@pytest.mark.slow
@pytest.mark.parametrize("way", ["copy", "upgrade"])
def test_a_plate_becomes_version_0_5(way):
    plate("old")
    assert info("old/A/1/0")["kind"] == "volume" and az.verify("old")
    refused("grow", "old/A/1/0", "--axis", "z", "--before", "1", saying=["upgrade", "old`"])
    refused("ingest", save("z9.png", noise((8, 8))), "old/A/1/0", saying=["upgrade", "old`"])
    if way == "copy":
        cli("copy", "old", "new")
    else:
        refused("upgrade", "old/A", saying=["part of a Zarr v2 group"])
        before = {key: stamp for key, stamp in files("old").items() if ".z" not in key}
        cli("upgrade", "old")
        assert files(Path("old").rename("new")).items() >= before.items()
    assert not list(Path("new").rglob(".z*")) and Path("new/OME/METADATA.ome.xml").exists()
    new = group("new")
    assert new.metadata.consolidated_metadata and new.attrs["own"] == 1
    assert new["OME"].attrs["ome"]["series"] == ["A/1/0"]
    HCS.from_zarr(new)
    assert Image05.from_zarr(new["A/1/0"]).labels.attributes.ome.labels == ["cells"]
    volume = az.open_volume("new/A/1/0", "r+")
    volume.write(noise((64, 64)), (-2, 0, 0))
    equal(volume.levels[0].at[0:3], noise((3, 64, 64)))
    assert volume.labels["cells"].levels[0].lower[0] == -2 and az.verify("new")


def test_levels_without_translations_grow_in_their_places(data):
    shutil.copytree(data / "faults/zarr/ome-0.4", "v", copy_function=shutil.copyfile)
    subprocess.run(["chmod", "-R", "u+w", "v"], check=True)
    before = xr.open_dataset("v", engine="ambizarr", level=1).load()
    assert az.upgrade("v") == 3 and az.upgrade("v") == 0
    cli("grow", "v", "--axis", "y", "--before", "4")
    assert xr.open_dataset("v", engine="ambizarr", level=1).sel(before.coords).equals(before)
    assert az.verify("v")


def test_an_upgrade_is_finished_by_the_next():
    xr.Dataset({"a": ("x", [1.0, 2])}, {"x": [0, 1]}).to_zarr("old", zarr_format=2)
    shutil.copytree("old", "whole")
    az.upgrade("whole")
    for stage in range(1, 6):
        shutil.copytree("old", path := f"killed{stage}")
        for node in ["x", "a", "."][:stage]:
            shutil.copy(f"whole/{node}/zarr.json", f"{path}/{node}")
        for name in [".zmetadata", ".zattrs"][: max(stage - 3, 0)]:
            Path(path, name).unlink()
        assert xr.open_dataset(path, engine="ambizarr").identical(xr.open_zarr("old"))
        az.upgrade(path)
        assert files(path).keys() == files("whole").keys()
        assert xr.open_zarr(path).identical(xr.open_zarr("old"))


def test_what_version_3_cannot_say_is_refused_before_any_change(data):
    root = zarr.create_group("g", zarr_format=2)
    root.create_array("a", data=noise((4, 4)), order="F", filters=[numcodecs.Delta("u1")])
    root.create_array("b", data=noise(4), compressors=numcodecs.LZMA())
    before = files("g")
    refused("upgrade", "g", saying=["lzma", "nothing was upgraded"])
    assert files("g") == before
    del root["b"]
    az.upgrade("g")
    equal(group("g")["a"][...], noise((4, 4)))
    az.copy(data / "faults/zarr/big-endian-record", "records")
    assert zarr.open_array("records")[1].tolist() == (1, 2)
    zarr.create_group("older", zarr_format=2).attrs["multiscales"] = [
        {"version": "0.2", "datasets": [{"path": "0"}]}
    ]
    refused("copy", "older", "none", saying=["0.2"])


def test_a_pyramids_own_transform_counts(data):
    az.copy(data / "faults/zarr/ome-outer-scale", "v")
    volume = az.open_volume("v", "r+")
    assert volume.voxel_size == (5, 0.2, 0.2) == tuple(info("v")["voxel_size"])
    volume.write(noise((300, 4)), (-2, 0, 0))
    assert xr.open_dataset("v", engine="ambizarr").z[0] == -10 and base().lower[0] == -2
    assert volume.factors[1] == (1, 2, 2)


@pytest.mark.parametrize(
    "name", ["scale-offset", "big-endian-record", "lz4", "delta", "quantize", "fletcher32-odd"]
)
def test_arrays_read_as_zarr_python_reads_them(data, name):
    path = data / "faults/zarr" / name
    assert az.open_array(path)[...].tolist() == zarr.open_array(path, mode="r")[...].tolist()


def filters(dtype):
    yield from [numcodecs.Fletcher32(), numcodecs.Adler32(), numcodecs.LZ4(), numcodecs.BZ2()]
    yield from [numcodecs.Zlib(), numcodecs.GZip(), numcodecs.Zstd(), numcodecs.Blosc()]
    yield from [numcodecs.Shuffle(np.dtype(dtype).itemsize), numcodecs.Delta(dtype)]
    if "f" in dtype:
        yield from [numcodecs.Quantize(1, dtype), numcodecs.Quantize(2, dtype, "<f4")]
        yield from [numcodecs.FixedScaleOffset(0.3, 7, dtype, own) for own in [">i2", "<f4"]]
    else:
        yield from [numcodecs.Delta(dtype, "<i8"), numcodecs.FixedScaleOffset(1, 2, dtype, "<u2")]
    if dtype in ("<f4", "<f8"):
        yield from [numcodecs.BitRound(5), numcodecs.PCodec()]


@pytest.mark.slow
@pytest.mark.parametrize("dtype", ["|u1", "<i2", ">u4", "<i8", "<f2", "<f4", ">f4", "<f8"])
def test_codecs_agree_with_numcodecs_in_both_directions(dtype):
    model = np.random.default_rng(0).uniform(1, 100, 1001).astype(dtype)
    for number, codec in enumerate(filters(dtype)):
        path, how = str(number), {"zarr_format": 2, "compressors": None, "fill_value": 1}
        zarr.create_array(path, data=model, chunks=(333,), filters=[codec], **how)
        theirs = zarr.open_array(path)[...]
        equal(az.open_array(path)[...], theirs, repr(codec))
        az.upgrade(path)
        az.open_array(path, "r+")[...] = model
        coded = Path(path, "0").read_bytes()
        decoded = np.frombuffer(codec.decode(coded), dtype)
        equal(decoded, theirs[:333], repr(codec))


def test_a_value_that_its_filter_would_change_is_refused():
    packing = [numcodecs.FixedScaleOffset(0, 100, "<f8", "|u1")]
    zarr.create_array("a", shape=2, dtype="f8", filters=packing, zarr_format=2)
    az.upgrade("a")
    with pytest.raises(ValueError, match="does not fit"):
        az.open_array("a", "r+")[0] = 3
