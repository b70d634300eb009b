"""OME-Zarr 0.6, and the metadata that other readers need."""

import json
import shutil
from pathlib import Path

import ambizarr as az
import ngff_zarr
import numpy as np
import pytest
import xarray as xr
import zarr
from ome_zarr_models import v05, v06
from support import ask, base, cli, document, equal, files, levels, noise, save, served, tensorstore

TWIN = {"form": "plain", "link": True, "pad": True, "sync": False}
ATLAS = {
    "type": "affine",
    "affine": [[1, 0, 0, 5], [0, 0, 1, 0], [0, -1, 0, 2]],
    "input": {"name": "physical"},
    "output": {"name": "atlas"},
}


def ome(path):
    return document(path)["attributes"]["ome"]


def edit(path, change):
    stored = document(path)
    change(stored["attributes"]["ome"])
    Path(path, "zarr.json").write_text(json.dumps(stored))


def validate(path, models=v06):
    """Gives the levels as ngff-zarr reads them."""
    models.Image.from_zarr(zarr.open_group(path, mode="r"))
    return ngff_zarr.from_ngff_zarr(path, validate=True).images


def cube(path, level=0):
    return xr.open_dataset(path, engine="ambizarr", level=level)["data"]


def ours(path="v", start=(0, 0, 0)):
    sizes = {"chunks": (2, 8, 8), "shards": (4, 16, 16), "levels": 2, "sync": False}
    volume = az.create_volume(path, voxel_size=(3, 2, 2), **sizes)
    volume.write(noise((6, 16, 20)), start)
    return volume


def theirs(path="v"):
    pixels, places = noise((4, 16, 16)), {"z": 30.0, "y": -7.0, "x": 0.5}
    image = ngff_zarr.to_ngff_image(pixels, "zyx", {"z": 3.0, "y": 2.0, "x": 2.0}, places)
    image.axes_units = dict.fromkeys("zyx", "micrometer")
    method = ngff_zarr.Methods.DASK_BIN_SHRINK
    pyramid = ngff_zarr.to_multiscales(image, [{"z": 1, "y": 2, "x": 2}], method, chunks=8)
    ngff_zarr.to_ngff_zarr(path, pyramid, version="0.6")
    return pixels


def test_another_tools_image_is_read_grown_and_corrected():
    pixels = theirs()
    volume = az.open_volume("v", "r+", sync=False)
    assert (volume.voxel_size, volume.unit) == ((3, 2, 2), "micrometer")
    equal(cube("v").z, [30, 33, 36, 39])
    az.ingest("v", "ingested", sync=False)
    assert cube("ingested").equals(cube("v"))

    volume.write(pixels[:1], (-3, 0, 0))
    volume.write(pixels[:1], (0, 0, 1024))
    volume.labels["mito"].write(noise((2, 4, 4)), (-3, 0, 0))
    assert az.verify("v") and len(volume.levels) > 2
    az.copy("v", "plain", form="plain", sync=False)
    assert {ome(f"plain{path}")["version"] for path in ["", "/labels", "/labels/mito"]} == {"0.6"}
    for path in ["plain", "plain/labels/mito"]:
        first, second, *_ = validate(path)
        assert first.translation == {"z": 21, "y": -7, "x": 0.5}
        assert second.translation == {"z": 21, "y": -6, "x": 1.5}
    equal(np.asarray(validate("plain")[0].data)[3:, :, :16], pixels)

    volume.voxel_size = (6, 2, 2)
    az.copy("v", "plain", form="plain", overwrite=True, sync=False)
    first = validate("plain")[0]
    assert (first.scale["z"], first.translation["z"]) == (6, 42)


def test_each_version_becomes_each_other_one():
    ours(start=(-3, 0, 5)).labels["mito"].write(noise((2, 4, 4)), (0, 0, 8))
    outer = [{"type": "scale", "scale": [2, 1, 1]}, {"type": "translation", "translation": [7] * 3}]
    for path in ["v", "v/labels/mito"]:
        edit(path, lambda own: own["multiscales"][0].update(coordinateTransformations=outer))
    source = "v"
    for step, version in enumerate(["0.6", "0.5", "0.4", "0.6", "0.4"]):
        form = "plain" if step else None
        az.copy(source, source := f"c{step}", ome_version=version, form=form, sync=False)
        for path in ["", "/labels/mito"]:
            assert all(cube(source + path, at).equals(cube(f"v{path}", at)) for at in range(2))
        if step and version != "0.4":
            assert validate(source, v06 if version == "0.6" else v05)[0].scale["z"] == 6
    assert json.loads(Path("c4/.zattrs").read_text())["multiscales"][0]["version"] == "0.4"
    az.open_volume("c0", "r+", sync=False).write(noise((1, 2, 2)), (-9, 0, 5))
    assert cube("c0").sel(cube("v").coords).equals(cube("v"))


def test_an_update_keeps_the_version():
    volume = ours()
    cli("copy", "v", "c", "--ome-version", "0.6", "--update", "--rebuild-levels")
    volume.write(noise((3, 16, 20)), (6, 0, 0))
    az.copy("v", "c", update=True, sync=False)
    equal(np.asarray(validate("c")[1].data), volume.levels[1][...])
    with pytest.raises(ValueError, match="ome_version"):
        az.copy("v", "c", update=True, ome_version="0.5")


def test_other_transformations_are_kept_or_refused_by_name():
    ours("old")
    az.copy("old", "v", ome_version="0.6", sync=False)

    def register(own):
        systems = own["multiscales"][0]["coordinateSystems"]
        systems.insert(0, {"name": "atlas", "axes": systems[0]["axes"]})
        own["multiscales"][0]["coordinateTransformations"] = [ATLAS]

    edit("v", register)
    volume = az.open_volume("v", "r+", sync=False)
    volume.write(noise((1, 4, 4)), (-2, 0, 0))
    az.copy("v", "twin", **TWIN)
    validate("twin")
    assert ome("twin")["multiscales"][0]["coordinateTransformations"] == [ATLAS]
    for attempt in [
        lambda: az.copy("v", "c", ome_version="0.5"),
        lambda: az.copy("v", "c", zarr_format=2),
        lambda: az.zarr_store("v", zarr_format=2),
        lambda: az.ingest("v", "c"),
        lambda: setattr(volume, "voxel_size", (1, 1, 1)),
        lambda: volume.translate((2, 0, 0)),
    ]:
        with pytest.raises(Exception, match="`affine` from `physical` to `atlas`"):
            attempt()
        assert not Path("c").exists()
    level = lambda own: own["multiscales"][0]["datasets"][0]  # noqa: E731
    edit("v", lambda own: level(own)["coordinateTransformations"][0].update(type="rotation"))
    with pytest.raises(Exception, match="rotation"):
        az.open_volume("v")


def test_a_label_with_a_transformation_has_its_own_place():
    ours("old").labels["mito"].write(noise((2, 4, 4)), (0, 0, 0))
    az.copy("old", "v", ome_version="0.6", sync=False)
    link = {"type": "scale", "scale": [1, 2, 2], "input": {"name": "physical"}}
    link["output"] = {"name": "physical", "path": "labels/mito"}
    edit("v", lambda own: own["multiscales"][0].update(coordinateTransformations=[link]))
    volume = az.open_volume("v", "r+", sync=False)
    volume.write(noise((1, 4, 4)), (9, 0, 0))
    assert base("v/labels/mito").shape == (6, 16, 20)
    del volume.labels["mito"]
    assert "coordinateTransformations" not in ome("v")["multiscales"][0]


def test_a_draft_of_the_version_is_brought_up_to_date():
    ours("old")
    az.copy("old", "v", ome_version="0.6", sync=False)

    def as_a_draft(own):
        own["version"] = "0.6.dev2"
        own["multiscales"][0]["coordinateSystems"][0]["name"] = "stage"
        for level in own["multiscales"][0]["datasets"]:
            level["coordinateTransformations"][0].update(input=level["path"], output="stage")

    edit("v", as_a_draft)
    az.copy("v", "c", ome_version="0.6", sync=False)
    assert cube("v").equals(cube("old")) and validate("c")[1].scale["x"] == 4
    # A scene refers to it by this name.
    assert ome("c")["multiscales"][0]["coordinateSystems"][0]["name"] == "stage"


def test_a_new_volume_has_the_version_that_is_asked_for():
    az.create_volume("made", ome_version=0.6, channels=2, sync=False).write(
        noise((2, 1, 4, 4)), (0, 0, 0, 0)
    )
    assert validate("made")[0].data.shape == (2, 1, 4, 4)
    first, second = (save(f"z{z}.png", noise((8, 8), seed=z + 1)) for z in [0, -1])
    cli("ingest", first, "v", "--ome-version", "0.6", "--voxel-size", "3,2,2", "--levels", "2")
    az.ingest(second, "v", sync=False)
    az.ingest(first, "v", label="cells", sync=False)
    az.copy("v", "plain", form="plain", sync=False)
    for path in ["plain", "plain/labels/cells"]:
        assert ome(path)["version"] == "0.6" and validate(path)[0].translation["z"] == -3
    equal(np.asarray(validate("plain")[0].data)[0], noise((8, 8)))
    for label in [None, "new"]:
        with pytest.raises(ValueError, match=r'is OME-Zarr "0\.6", not "0\.5"'):
            az.ingest(first, "v", label=label, ome_version="0.5")
    with pytest.raises(ValueError, match=r"0\.5 or 0\.6"):
        az.create_volume("old", ome_version="0.4")


@pytest.mark.parametrize(
    ("source", "options", "saying"),
    [
        ("v", {"ome_version": "0.7"}, "0.4, 0.5 or 0.6"),
        ("v", {"ome_version": "0.6", "zarr_format": 2}, "not stored as Zarr v2"),
        ("v", {"ome_version": "0.4", "zarr_format": 3}, "not stored as Zarr v3"),
        ("v/0", {"ome_version": "0.6"}, "no OME-Zarr"),
        ("v", {"checksum": "crc32c", "zarr_format": 2}, "no CRC-32C"),
        ("v", {"checksum": "md5"}, "'crc32c' or 'none'"),
    ],
)
def test_options_that_cannot_hold(source, options, saying):
    az.create_volume("v", sync=False)
    with pytest.raises(ValueError, match=saying):
        az.copy(source, "c", **options)


def test_a_label_has_a_colour_for_each_value_while_they_are_few():
    def listed(name="mito"):
        colours = ome(f"v/labels/{name}")["image-label"].get("colors")
        return colours and [own["label-value"] for own in colours]

    label = ours().labels["mito"]
    label.write(np.array([[3, -2, 1 << 40]]), (0, 0, 0))
    az.open_array("v/labels/mito/0", "r+")[1, 0, 0] = 8
    assert listed() == [-2, 0, 3, 8, 1 << 40]
    az.ingest(
        save("z1.png", np.tile(np.uint8([[0, 200], [7, 7]]), (8, 10))),
        "v",
        label="cells",
        sync=False,
    )
    assert listed("cells") == [0, 7, 200]
    validate("v", v05)
    label.write(np.arange(1280).reshape(4, 16, 20), (0, 0, 0))
    assert listed() is None
    edit("v/labels/cells", lambda own: own["image-label"]["colors"][1].update(rgba=[9] * 4))
    az.open_volume("v/labels/cells", "r+").write(np.uint8([[5]]), (0, 0, 0))
    assert listed("cells") == [0, 7, 200]


def test_a_label_without_colours_gets_them_when_it_is_handed_on():
    def listed(attributes):
        return [own["label-value"] for own in attributes["image-label"].get("colors", [])]

    label = ours().labels["mito"]
    label.write(np.arange(1, 1281).reshape(4, 16, 20), (-1, 0, 0))
    az.copy("v", "twin", update=True, **TWIN)
    view = zarr.open_group(az.zarr_store("v"), mode="r")["labels/mito"].attrs["ome"]
    assert listed(ome("twin/labels/mito")) == listed(view) == list(range(1281))
    label.write(np.array([[5000]]), (5, 0, 0))
    az.copy("v", "twin", update=True, sync=False)
    assert listed(ome("twin/labels/mito")) == [*range(1281), 5000]
    before = files("twin")
    az.copy("v", "twin", update=True, sync=False)
    assert files("twin") == before and listed(ome("v/labels/mito")) == []
    # A partial list would hide the other values in napari.
    label.write(np.arange(21000).reshape(1, 100, 210), (0, 0, 0))
    az.copy("v", "twin", update=True, sync=False)
    assert listed(ome("twin/labels/mito")) == []

    shutil.copytree(Path(__file__).parent / "promises/0.2.0/mosaic", "old")
    az.copy("old", "older", zarr_format=2, sync=False)
    attributes = json.loads(Path("older/labels/cells/.zattrs").read_text())
    assert listed(attributes) == sorted({0, *base("old/labels/cells")[...].flat})


@pytest.mark.parametrize(
    ("layout", "start", "count", "more", "depth", "is_shared"),
    [
        ("blocks", -3, 8, {}, 9, False),
        ("blocks", -3, 8, {"link": False}, 9, False),
        ("blocks", -3, 8, {"update": True}, 37, True),
        ("blocks", -3, 16, {}, 29, False),
        ("blocks", -3, 40, {}, 69, True),
        ("blocks", -3, 40, {"checksum": "none"}, 53, False),
        ("blocks", 32, 8, {}, 8, True),
        ("sections", -3, 8, {}, 9, True),
    ],
    ids=str,
)
def test_a_twin_is_thin_and_opens_on_data(layout, start, count, more, depth, is_shared):
    options = {"layout": layout, "levels": 6, "form": "bounds", "sync": False}
    sections = noise((count, 9, 9))
    az.create_volume("v", voxel_size=(1, 1, 1), **options).write(sections, (start, 0, 0))
    edit("v", lambda own: own["omero"].update(rdefs={"model": "color"}))
    report = az.copy("v", "twin", **TWIN | more)
    defaults, pixels = ome("twin")["omero"]["rdefs"], zarr.open_array("twin/0", mode="r")
    assert pixels.shape[0] == depth and defaults["defaultT"] == 0
    equal(pixels[defaults["defaultZ"]], sections[0])
    assert any("is padded" in own for own in report.notices) == (depth > 2 * count)
    assert any("not worth" in own for own in report.notices) == (not more and not is_shared)
    assert {own.stat().st_nlink > 1 for own in Path("twin/0/c").glob("*/*/*")} == {is_shared}
    for level in range(6):
        assert cube("twin", level).sel(cube("v", level).coords).equals(cube("v", level))


def test_padding_is_thick_only_where_much_is_shared():
    volume = az.create_volume("v", voxel_size=(1, 1, 1), levels=1, sync=False)
    for corner in [(-3, 0, 0), (4, 12000, 12000)]:
        volume.write(noise((1, 2, 2)), corner)
    az.copy("v", "twin", **TWIN)
    assert base("twin").shape[0] == 37 and Path("twin/0/c/0/0/0").stat().st_nlink == 2
    volume.write(noise((1, 2, 2)), (90, 0, 0))
    az.copy("v", "part", region="20:60,:9,:9", **TWIN)
    assert base("part").shape == (40, 9, 9)


def test_a_twin_does_not_open_on_a_section_that_was_never_stored():
    ours(start=(40, 0, 0))
    az.copy("v", "twin", **TWIN)
    assert ome("twin")["omero"]["rdefs"]["defaultZ"] == 40


@pytest.mark.parametrize("options", [{}, {"link": True}, {"compressor": "gzip"}], ids=str)
def test_checksums_are_dropped_and_added(options):
    ours()
    az.copy("v", "bare", checksum="none", sync=False, **options)
    az.copy("bare", "still", sync=False)
    az.copy("still", "back", checksum="crc32c", sync=False)
    for path, count in [("bare", 1), ("still", 1), ("back", 2)]:
        assert Path(path, "1/zarr.json").read_text().count("crc32c") == count
        equal(tensorstore(f"{path}/0").read().result(), base()[...])
        np.testing.assert_equal(levels(path), levels())


@pytest.mark.slow
def test_served_urls_end_as_readers_want():
    ours()
    with served("v") as urls:
        for name, key in [("zarr", "zarr.json"), ("live", "zarr.json"), ("zarr2", ".zattrs")]:
            assert urls[name].endswith(".zarr") and b"multiscales" in ask(f"{urls[name]}/{key}")[2]
