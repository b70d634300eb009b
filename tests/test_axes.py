"""Each axis keeps its role, unit, scale and offset, from a source to the exports."""

import json
import re
from pathlib import Path

import ambizarr as az
import ngff_zarr
import numpy as np
import ome_types
import pytest
import tifffile
import xarray as xr
import zarr
from numpy.testing import assert_array_equal as equal
from ome_zarr_models.v05.image import Image as OmeImage
from PIL import Image
from pytest import approx
from support import cli, document, info, noise, refused

KINDS = {"t": "time", "c": "channel"}
NANOMETRES = {"angstrom": 0.1, "nanometer": 1, "micrometer": 1e3, "decimeter": 1e8, "inch": 2.54e7}
SECONDS = {"millisecond": 1e-3, "second": 1, "minute": 60, "picosecond": 1e-12}


def source(path, pixels, names, scale, units=None, shift=None, kinds=KINDS, **ome):
    """An OME-Zarr image of one level, as zarr-python writes it."""
    units = [units] * len(names) if isinstance(units, str | None) else units
    axes = [
        {"name": name, "type": kinds.get(name, "space")} | ({"unit": unit} if unit else {})
        for name, unit in zip(names, units, strict=True)
    ]
    moves = [{"type": "scale", "scale": scale}]
    moves += [{"type": "translation", "translation": shift}] if shift else []
    pyramid = {"axes": axes, "datasets": [{"path": "0", "coordinateTransformations": moves}]}
    ome = {"version": "0.5", "multiscales": [pyramid], **ome}
    group = zarr.create_group(path, attributes={"ome": ome})
    group.create_array("0", data=pixels, dimension_names=list(names), chunks=(3,) * len(names))
    return path


def pixels_of(path):
    return ome_types.from_tiff(path).images[0].pixels


def test_axes_of_different_units():
    units = ["micrometer", "nanometer", "nanometer"]
    source("s", noise((4, 6, 8)), "zyx", [0.05, 4, 4], units)
    volume = az.ingest("s", "v").volume
    assert (volume.voxel_size, volume.unit) == ((50, 4, 4), "nanometer")
    assert info("s")["voxel_size"] == [50, 4, 4]
    assert [axis["unit"] for axis in info("s")["axes"]] == units
    cli("read", "s", "a.ome.tif")
    assert pixels_of("a.ome.tif").physical_size_z == 0.05
    z = xr.open_dataset("s", engine="ambizarr").z
    assert (float(z[1]), z.units) == (0.05, "micrometer")


def test_x_y_z_is_not_z_y_x():
    model = noise((4, 6, 8))
    source("s", model.T, "xyz", [11, 12, 28], "nanometer")
    volume = az.ingest("s", "v").volume
    equal(volume.levels[0][...], model)
    assert volume.voxel_size == (28, 12, 11)
    for name in ("a.ome.tif", "a.tif"):
        cli("read", "s", name)
        equal(tifffile.imread(name), model)
    sizes = pixels_of("a.ome.tif")
    assert (sizes.physical_size_z, sizes.physical_size_x) == (0.028, 0.011)
    cli("read", "s", "a.png", "--region", ":,:,2")
    equal(Image.open("a.png"), model[2])


def test_a_scale_without_a_unit_is_kept():
    source("s", noise((4, 6, 8)), "zyx", [2, 1, 0.5])
    volume = az.ingest("s", "v").volume
    assert (volume.voxel_size, volume.unit) == ((2, 1, 0.5), None)
    cli("read", "v", "a.ome.tif")
    sizes = pixels_of("a.ome.tif")
    assert (sizes.physical_size_x, sizes.physical_size_x_unit.value) == (0.5, "reference frame")
    assert az.ingest("a.ome.tif", "back").volume.unit is None
    assert az.ingest("s", "w", unit="um").volume.axes[0] == az.Axis("z", "z", "micrometer", 2, 0)


def test_a_translation_survives_ingest_growth_and_export():
    source("s", noise((4, 6, 8)), "zyx", [2, 0.5, 0.5], "micrometer", [100, 50, 25])
    volume = az.ingest("s", "v", levels=2).volume
    assert [axis.offset for axis in volume.axes] == [100, 50, 25]
    assert az.ingest("s", "v").written == 0
    cli("read", "v", "a.ome.tif", "--region", "1:,2:,:")
    first = pixels_of("a.ome.tif").planes[0]
    assert (first.position_z, first.position_y, first.position_x) == (102, 51, 25)
    cli("read", "v", "a.tif")
    assert tifffile.TiffFile("a.tif").imagej_metadata["xorigin"] == -50
    volume.write(noise((6, 8)), (-1, 0, 0))
    assert [axis.offset for axis in volume.axes] == [98, 50, 25]
    again = az.ingest("v", "w").volume
    assert (again.axes, again.levels[0].lower) == (volume.axes, (-1, 0, 0))


def test_images_whose_translations_disagree_with_their_names_are_refused():
    for z, x in enumerate([0, 40]):
        source(f"z{z}.zarr", noise((6, 8)), "yx", [1, 2], "nanometer", [0, x])
    with pytest.raises(ValueError, match=r"z1.zarr.*translation puts it at 20.0.*positions"):
        az.ingest(["z0.zarr", "z1.zarr"], "v")
    assert not Path("v").exists()
    Path("t.csv").write_text("file,z,x\nz0.zarr,0,0\nz1.zarr,1,20\n")
    assert az.ingest([], "v", positions="t.csv").volume.levels[0].shape == (2, 6, 28)


def test_an_axis_of_another_kind_is_refused_by_name():
    model = noise((3, 6, 8))
    source("s", model, ["angle", "y", "x"], [1, 1, 1], kinds={"angle": "view"})
    refused("ingest", "s", "v", saying=["`angle`", "--axes"])
    equal(az.ingest("s", "v", axes="tyx").volume.levels[0][:, 0], model)


def test_a_collection_gives_one_image_or_is_refused():
    zarr.create_group("b", attributes={"ome": {"version": "0.5", "bioformats2raw.layout": 3}})
    source("b/0", noise((6, 8)), "yx", [1, 1])
    equal(az.ingest("b", "one").volume.levels[0][0], noise((6, 8)))
    source("b/1", noise((2, 4)), "yx", [1, 1])
    refused("ingest", "b", "v", saying=["--series"])
    equal(az.ingest("b", "v", series=1).volume.levels[0][0], noise((2, 4)))
    plate = {"version": "0.5", "plate": {"wells": [{"path": "A/1"}]}}
    zarr.create_group("p", attributes={"ome": plate})
    refused("ingest", "p", "w", saying=["plate", "A/1/0"])


def test_a_label_as_a_source_is_not_averaged():
    source("s", noise((6, 8)), "yx", [1, 1], **{"image-label": {}})
    assert az.ingest("s", "v").volume.downsample == "mode"


def test_an_unknown_thickness_stays_unknown_until_it_is_set():
    sizes = {"PhysicalSizeX": 0.25, "PhysicalSizeY": 0.25, "axes": "ZYX"}
    tifffile.imwrite("a.ome.tif", noise((5, 6, 8)), metadata=sizes)
    assert "unknown" in cli("ingest", "a.ome.tif", "v", "--levels", 2).stdout
    volume = az.open_volume("v", "r+")
    assert volume.voxel_size == (None, 0.25, 0.25) == tuple(info("v")["voxel_size"])
    assert re.search(r"voxel size +unknown, ?0.25", cli("info", "v").stdout)
    assert OmeImage.from_zarr(zarr.open_group("v", mode="r")).datasets
    assert "units" not in xr.open_dataset("v", engine="ambizarr").z.attrs
    for name in ("b.ome.tif", "b.tif"):
        cli("read", "v", name)
        assert az.ingest(name, f"{name}.zarr").volume.voxel_size == volume.voxel_size
    assert az.ingest("v", "w").volume.voxel_size == volume.voxel_size
    label = volume.labels.create("mito")
    volume.write(noise((6, 8)), (-3, 0, 0))
    volume.voxel_size = (2, 0.25, 0.25)
    label.refresh()
    assert label.axes == volume.axes
    assert volume.axes[0] == az.Axis("z", "z", "micrometer", 2, -6)


def test_the_transform_of_a_whole_pyramid_counts():
    source("s", noise((6, 8)), "yx", [1, 2], "nanometer", [3, 4])
    stored = document("s")
    stored["attributes"]["ome"]["multiscales"][0]["coordinateTransformations"] = [
        {"type": "scale", "scale": [10, 10]},
        {"type": "translation", "translation": [1, 1]},
    ]
    Path("s/zarr.json").write_text(json.dumps(stored))
    places = [(axis.scale, axis.offset) for axis in az.ingest("s", "v").volume.axes[1:]]
    assert places == [(10, 31), (20, 41)]
    foreign = az.open_volume("s", "r+")
    foreign.voxel_size = (20, 40)
    assert [(axis.scale, axis.offset) for axis in foreign.axes] == [(20, 62), (40, 82)]


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(20))
def test_what_ngff_zarr_writes_is_ingested_as_it_is(seed):
    random = np.random.default_rng(seed)
    space = [str(name) for name in random.permutation(["z", "y", "x"][random.integers(2) :])]
    names = [name for name in "tc" if random.random() < 0.5] + space
    model = noise(random.integers(2, 6, len(names)), random.choice(["u1", "u2", "i2", "f4"]), seed)
    measured = [name for name in names if name != "c"]
    scale = {name: float(random.choice([0.25, 1, 3.7, 40])) for name in measured}
    shift = {name: float(random.choice([0, -12.5, 300])) for name in measured}
    units = {
        name: str(random.choice([*(SECONDS if name == "t" else NANOMETRES)])) for name in scale
    }
    image = ngff_zarr.to_ngff_image(model, names, scale, shift, axes_units=units)
    pyramid = ngff_zarr.to_multiscales(image, [], chunks=int(random.integers(1, 7)), cache=False)
    ngff_zarr.to_ngff_zarr("s.zarr", pyramid, version=str(random.choice(["0.4", "0.5"])))

    volume = az.ingest("s.zarr", "v").volume
    order = [name for name in "tczyx" if name in names]
    expected = model.transpose([names.index(name) for name in order])
    equal(
        volume.levels[0][...], expected if "z" in names else expected[..., None, :, :], strict=True
    )
    for axis in volume.axes:
        if axis.name not in scale:
            assert (axis.scale, axis.unit) == (None, None)
            continue
        sizes = SECONDS if axis.name == "t" else NANOMETRES
        factor = sizes[units[axis.name]] / sizes[axis.unit]
        assert axis.scale == approx(scale[axis.name] * factor, rel=1e-9, abs=0)
        assert axis.offset == approx(shift[axis.name] * factor, rel=1e-9, abs=0)
