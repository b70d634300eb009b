"""Correcting what a volume says of itself, and display ranges that follow its values."""

import json
from pathlib import Path

import ambizarr as az
import dask.array as da
import made_up_segy as made_up
import numpy as np
import pytest
import tifffile
import zarr
from ome_zarr_models.v05.image import Image as OmeImage
from pytest import approx
from support import cli, document, files, info, noise, refused, save


def chunks():
    return {name: own for name, own in files("v").items() if not name.endswith("zarr.json")}


def assert_placed(volume, sizes):
    datasets = volume.attrs["ome"]["multiscales"][0]["datasets"]
    for dataset, level, factors in zip(datasets, volume.levels, volume.factors, strict=True):
        scale, shift = dataset["coordinateTransformations"]
        factors = np.array(factors)
        assert scale["scale"] == approx(sizes * factors)
        assert shift["translation"] == approx(sizes * (factors * level.lower + (factors - 1) / 2))


def labelled():
    volume = az.create_volume("v", "uint8", (50, 4, 4), channels=2, time_step=2, levels=3)
    volume.write(noise((1, 2, 3, 9, 9)), (-1, 0, -5, -6, 3))
    volume.labels["mito"].write(np.ones((2, 2), "uint32"), (-1, 0, -5, -6, 3))
    return volume


def test_set_moves_every_level_and_label_and_touches_no_pixel():
    stale, before = labelled(), chunks()
    cli("set", "v", "--voxel-size", "0.045,0.0046,0.0047", "--unit", "um", "--time-step", "1min")
    cli("set", "v", "--channel-names", "a,b", "--channel-colors", "red,0000ff")
    cli("set", "v", "--display-range", "-5:90,3:4")
    assert chunks() == before
    facts = info("v")
    assert (facts["unit"], facts["time_step"]) == ("micrometer", 60)
    assert (facts["channel_names"], facts["channel_colors"]) == (["a", "b"], ["FF0000", "0000FF"])
    stale.write(noise((1, 2, 1, 4, 4)) * 2, (-2, 0, -9, -20, 3))
    volume = az.open_volume("v")
    assert volume.display_range == ((-5, 90), (3, 4))
    for own in (volume, volume.labels["mito"]):
        assert own.levels[0].lower[2] == -9
        assert_placed(own, [60, 1, 0.045, 0.0046, 0.0047])
    assert az.verify("v").ok


def test_an_ingest_goes_on_after_a_correction():
    def section(z):
        sizes = {"PhysicalSizeX": 0.5, "PhysicalSizeY": 0.5, "Channel": {"Color": -16776961}}
        tifffile.imwrite(f"in/z{z}.ome.tif", noise((600, 8), seed=z + 9), metadata=sizes)

    Path("in").mkdir()
    section(0), section(1)
    volume = az.ingest("in", "v").volume
    refused("ingest", "in", "v", "--voxel-size", "2,1,1", "--unit", "um", saying=["`set`"])
    volume.voxel_size, volume.channel_colors = (2, 0.6, 0.6), ["cyan"]
    section(-4)
    volume = az.ingest("in", "v").volume
    assert (volume.levels[0].lower[0], volume.channel_colors) == (-4, ("00FFFF",))
    assert_placed(volume, [2, 0.6, 0.6])
    assert az.verify("v").ok


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--voxel-size", "4,4"], "each of z, y, x"),
        (["--voxel-size", "4,0,4"], "positive"),
        (["--unit", "furlong"], "not a unit"),
        (["--unit", "um", "--channel-names", "a"], "2 channel(s)"),
        (["--unit", "um", "--channel-colors", "red,dark"], "not a colour"),
        (["--display-range", "9:3"], "from 9 to 3"),
    ],
)
def test_a_refused_correction_changes_nothing(flags, cause):
    labelled()
    before = files("v")
    refused("set", "v", *flags, saying=[cause])
    refused("set", "v/labels/mito", "--unit", "um", saying=["sizes of its image"])
    assert files("v") == before


def test_a_correction_that_stops_half_way_is_refused_and_then_finished():
    labelled()
    image = document("v")
    cli("set", "v", "--voxel-size", "25,2,2")
    # As a kill leaves it: the label has changed, and the image has only the record.
    scales = [None, None, *({"size": size, "unit": "nanometer"} for size in (25, 2, 2))]
    work = {"id": "0123456789abcdef", "work": "rescale", "what": "a change of its voxel size"}
    work |= {"image": scales, "labels": {"mito": scales}}
    image["attributes"]["ambizarr:intent"] = {"version": 2, "pending": [work]}
    Path("v/zarr.json").write_text(json.dumps(image))
    refused("copy", "v", "w", saying=["voxel size", "--repair"])
    assert not az.verify("v").ok
    az.verify("v", repair=True)
    volume = az.open_volume("v")
    for own in (volume, *volume.labels.values()):
        assert_placed(own, [2, 1, 25, 2, 2])
    assert az.verify("v").ok


def test_every_assignment_stores_or_raises():
    volume = labelled()
    given = {
        "voxel_size": (2, 1, 45, 4.6, 4.6),
        "unit": "angstrom",
        "time_step": 0.5,
        "channel_names": (None, "GFP"),
        "channel_colors": ("FF0000", "00FFFF"),
        "display_range": ((1, 2), (3, 4)),
        "downsample": "max",
    }
    for name, value in given.items():
        setattr(volume, name, value)
        assert getattr(volume, name) == value == getattr(az.open_volume("v"), name)
        with pytest.raises(OSError, match="read"):
            setattr(az.open_volume("v"), name, value)
    with pytest.raises(ValueError, match="time_step"):
        volume.voxel_size = (9, 1, 45, 4.6, 4.6)
    cli("segy", "import", made_up.write("a.sgy", made_up.bins()), "d")
    dataset, array = az.mdio.open("d", "r+"), volume.levels[0]
    handles = [volume, array, array.at, array.attrs, volume.labels, volume.labels["new"]]
    for handle in [*handles, volume.batch(), az.create_group("g"), dataset, dataset["amplitude"]]:
        for name in ("levels", "name", "shape", "attrs", "voxelsize"):
            with pytest.raises(AttributeError, match=name):
                setattr(handle, name, 1)


def test_a_label_is_deleted():
    volume = labelled()
    volume.labels.create("other")
    with pytest.raises(OSError, match="read"):
        del az.open_volume("v").labels["mito"]
    del volume.labels["mito"]
    assert document("v/labels")["attributes"]["ome"]["labels"] == ["other"] == list(volume.labels)
    assert not Path("v/labels/mito").exists()
    with pytest.raises(KeyError):
        del volume.labels["mito"]
    assert az.verify("v").ok


def by_ingest(model):
    for z, section in enumerate(model):
        az.ingest(save(f"in/z{z}.tif", section), "v")


def by_write(model):
    volume = az.create_volume("v", "uint16")
    for z, section in enumerate(model):
        volume.write(section, (z, 0, 0))


def by_batch(model):
    with az.create_volume("v", "uint16", channels=1).batch() as batch:
        batch.write(model, (0, 3, 0, 0))


def by_dask(model):
    az.store(da.from_array(model, 50), az.create_volume("v", "uint16"), (0, 0, 0))


def by_command(model):
    az.create_volume("v", "uint16")
    np.save("a.npy", model)
    cli("write", "v", "a.npy", "--at", "0,0,0", "--grow")


def by_matrix(model):
    az.create_volume("v", "uint16").write(model, (0, 0, 0), matrix=[[0, 1], [1, 0]])


@pytest.mark.parametrize("write", [by_ingest, by_write, by_batch, by_dask, by_command, by_matrix])
def test_a_display_range_comes_from_percentiles(write):
    model = np.random.default_rng(0).integers(1000, 3000, (4, 150, 150), "uint16")
    model[0], model[:, 7, 7] = 0, 65535
    write(model)
    assert az.open_volume("v").display_range[0] == approx((1000, 3000), abs=30)
    assert OmeImage.from_zarr(zarr.open_group("v", mode="r"))


def test_a_display_range_follows_each_channel_until_it_is_set():
    volume = az.create_volume("v", "float32", channels=2)
    model = np.zeros((2, 1, 64, 64), "float32")
    model[0, 0], model[1, 0, 0, :3] = np.linspace(-0.2, 0.4, 64), 900
    model[0, 0, 5, 5] = np.nan
    volume.write(model, (0, 0, 0, 0))
    assert np.allclose(volume.display_range, [(-0.2, 0.4), (0, 900)])
    window = volume.attrs["ome"]["omero"]["channels"][1]["window"]
    volume.display_range = [None, (window["min"], window["max"])]
    volume.write(model * 2, (0, 1, 0, 0))
    assert np.allclose(volume.display_range, [(-0.4, 0.8), (0, 900)])
    cli("set", "v", "--display-range", "auto")
    assert az.open_volume("v").display_range[1] == (0, 1800)


@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f4", "f8"])
def test_a_window_has_the_finite_extremes_wherever_they_lie(dtype):
    low = 0 if dtype[0] == "u" else -100
    for at, ends in enumerate([(0, 69), (68, 33)]):
        model = np.full(70, 50, dtype)
        model[[*ends]] = low, 120
        if dtype[0] == "f":
            model[[1, 2, 40, 66]] = np.nan, np.inf, -np.inf, np.nan
        volume = az.create_volume(f"v{at}", dtype, channels=1, levels=1, sync=False)
        volume.write(model.reshape(1, 1, 7, 10), (0, 0, 0, 0))
        window = volume.attrs["ome"]["omero"]["channels"][0]["window"]
        assert (window["min"], window["max"]) == (low, 120)
