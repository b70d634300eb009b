"""The layer data that napari is given. `scripts/try-readers` tries napari itself."""

import copy
import json
import shutil
import subprocess
import sys
from pathlib import Path

import ambizarr as az
import npe2
import numpy as np
import pytest
import zarr
from ambizarr.napari_plugin import get_reader
from plugin_support import PIXELS, SMALL, collection, grown, plate
from support import FORMS, document, equal, noise, save, served


def layers(path):
    return {settings["name"]: (data, settings, kind) for data, settings, kind in read(path)}


def read(path):
    return get_reader(path)(path)


def test_napari_finds_the_plugin():
    manifest = npe2.PluginManifest.from_distribution("ambizarr")
    manager = npe2.PluginManager()
    manager.register(manifest)
    for path in ["v.zarr", "V.OZX", ".", "s3://b/v.zarr/labels/a", "http://127.0.0.1/v/"]:
        assert list(manager.iter_compatible_readers(path)), path
    assert not list(manager.iter_compatible_readers("http://127.0.0.1/a.tif"))
    grown()
    (reader,) = manager.iter_compatible_readers("v.zarr")
    manager.activate("ambizarr")
    found = manager.commands.execute(reader.command, ("v.zarr",))
    assert [kind for *_, kind in found("v.zarr")] == ["image", "image", "labels"]


def test_ambizarr_imports_neither_napari_nor_bioio():
    code = """import sys; from ambizarr import *
assert not [name for name in sys.modules if "napari" in name or "bioio" in name]"""
    subprocess.run([sys.executable, "-c", code], check=True)


def check(path):
    found = layers(path)
    assert list(found) == ["dapi", "gfp", "cells"]
    for (data, settings, _), pixels in zip(found.values(), [*PIXELS, PIXELS[0] % 3], strict=True):
        equal(data[0], pixels)
        assert (settings["scale"], settings["translate"]) == ((5, 4, 4), (-15, -28, -24))
        assert settings["units"] == ("nanometer",) * 3
        assert settings["axis_labels"] == ("z", "y", "x")
    data, settings, _ = found["gfp"]
    assert (settings["colormap"], settings["contrast_limits"]) == ("#00FF00", (0, 50))
    return data


@pytest.mark.parametrize("form", ["regular-bounded", "bounds"])
def test_a_grown_volume(form):
    grown(form=form)
    assert len(check(Path("v.zarr"))) == 3


@pytest.mark.slow
@pytest.mark.parametrize("way", ["v.ozx", "0.4", "0.6", "url"])
def test_every_way_to_it_gives_the_same_layers(way):
    grown()
    if way == "url":
        with served("v.zarr") as urls:
            levels = [*map(np.asarray, check(urls["zarr"]))]
    else:
        az.copy("v.zarr", way, **{} if way == "v.ozx" else {"ome_version": way})
        levels = check(way)
    for own, expected in zip(levels, check("v.zarr"), strict=True):
        equal(own, expected)


@pytest.mark.parametrize("lower", [(0, 0, 0), (-3, -7, -6), (-10, -1, -13)])
def test_a_coarser_element_is_the_one_stored_where_napari_draws_it(lower):
    volume = az.create_volume("v", "uint16", (1, 1, 1), levels=4, sync=False, **SMALL)
    volume.write(noise((11, 37, 32), "uint16"), lower)
    ((data, _, _),) = read("v")
    for shown, stored, factors in zip(data, volume.levels, volume.factors, strict=True):
        assert shown.shape[0] == 11
        centres = (
            first + (np.arange(count) + 0.5) * (length / count)
            for first, count, length in zip(lower, shown.shape, (11, 37, 32), strict=True)
        )
        picks = [(own // factor).astype(int) for own, factor in zip(centres, factors, strict=True)]
        expected = stored.at[np.ix_(*picks)]
        equal(shown, expected)
        for key in [-1, (2, slice(1, None, 2)), (..., slice(None, None, -1)), slice(3, 3)]:
            equal(copy.deepcopy(shown)[key], expected[key])


@pytest.mark.parametrize("is_centred", [True, False])
def test_another_tools_pyramid_is_shown_as_it_is(is_centred):
    """Its scales follow from its shapes, as ome-zarr-py's do, and its units differ."""
    levels, datasets = [noise((37, 50)), noise((18, 25)), noise((9, 12))], []
    group = zarr.create_group("theirs", zarr_format=2)
    for name, pixels in zip("abc", levels, strict=True):
        group.create_array(name, data=pixels)
        scale = np.divide((37, 50), pixels.shape) * (500, 0.5)
        steps = [{"type": "scale", "scale": scale.tolist()}]
        shift = {"type": "translation", "translation": ((scale - (500, 0.5)) / 2).tolist()}
        datasets.append({"path": name, "coordinateTransformations": steps + [shift] * is_centred})
    units = {"y": "nanometer", "x": "micrometer"}
    axes = [{"name": name, "type": "space", "unit": unit} for name, unit in units.items()]
    group.attrs["multiscales"] = [{"version": "0.4", "axes": axes, "datasets": datasets}]
    data, settings, _ = layers("theirs")["theirs"]
    assert (settings["scale"], settings["units"]) == ((0.5, 0.5), ("micrometer",) * 2)
    for shown, stored in zip(data, levels, strict=True):
        equal(shown, stored)


def test_nothing_is_read_until_it_is_shown_and_a_loss_is_an_error():
    grown()
    shutil.rmtree("v.zarr/0/c")
    data, _, _ = layers("v.zarr")["dapi"]
    with pytest.raises(az.CorruptDataError, match="lost"):
        data[0][0]


def test_labels_alone_and_values_without_a_colour():
    label = grown().labels["cells"]
    ome = label.attrs["ome"]
    ome["image-label"]["colors"] = [{"label-value": 1, "rgba": [255, 0, 0, 255]}]
    label.attrs["ome"] = ome
    for path in ["v.zarr/labels", "v.zarr/labels/cells/"]:
        data, settings, kind = layers(path)["cells"]
        equal(data[0], PIXELS[0] % 3)
        colours = settings["colormap"]
        assert (kind, colours[0][3], colours[1], colours[None][3]) == ("labels", 0, (1, 0, 0, 1), 1)


def test_a_volume_in_the_form_of_one_level():
    volume = az.create_volume("v", form="offset-keys", levels=1, sync=False, **SMALL)
    volume.write(noise((8, 8, 8)), (-4, 0, 0))
    data, settings, _ = layers("v")["v"]
    equal(data, noise((8, 8, 8)))
    assert settings["translate"] == (-4, 0, 0)


@pytest.mark.parametrize("form", FORMS)
def test_an_array_lies_at_its_coordinates(form):
    array = az.create_array("a", (0, 6, 3), "bool", (2, 6, 3), dimension_names=["day", "y", None])
    array.prepend(mask := noise((4, 6, 3)) > 99, form=form)
    data, settings, _ = layers("a")["a"]
    equal(data, mask)
    assert (settings["translate"], settings["rgb"]) == ((-4, 0, 0), False)
    assert settings["axis_labels"] == ("day", "y", "axis 2")


def test_a_collection_keeps_each_image_at_its_place():
    collection([(0, 0, 0), (0, -20, 5), (0, 0, 0)])
    places = {name: own[1]["translate"] for name, own in layers("c.zarr").items()}
    assert places == {"0": (0, 0, 0), "1": (0, -10, 2.5), "2": (0, 0, 0)}


def test_many_images_share_a_layer():
    collection([(0, 0, 20 * n - 40) for n in range(17)])
    ((data, settings, _),) = read("c.zarr")
    assert settings["translate"] == (0, 0, -20)
    equal(data[0][0, 0, ::20], range(1, 18))
    equal(data[1][0, 0, ::10], range(1, 18))


def test_a_plate_without_positions_is_laid_out_by_wells():
    fields = plate(dict.fromkeys(["A/2/0", "A/2/1", "A/10/0", "B/2/0"], (0, 0, 0)))
    fields[3].labels["cells"] = np.full((1, 8, 12), 9, "uint8")
    (data, image, _), (cells, label, _) = read("p.zarr")
    picture = data[0][0]
    equal(np.bincount(picture.ravel())[1:], [8 * 12] * 4)
    corners = [np.argwhere(picture == value)[0].tolist() for value in (1, 2, 3, 4)]
    assert corners == [[0, 0], [0, 12], [0, 213], [9, 0]]
    assert np.subtract(label["translate"], image["translate"]) == pytest.approx((0, 4.5, 0), 0.03)
    equal(cells[0], 9)


def test_a_plate_with_stage_positions_keeps_them():
    plate({"A/1/0": (0, -30, 0), "A/1/1": (0, -30, 10), "B/1/0": (0, 50, 2)})
    ((data, settings, _),) = read("p.zarr")
    assert settings["translate"] == (0, -15, 0) and data[0].shape == (1, 88, 22)
    assert [data[0][0, 0, 9], data[0][0, 0, 21], data[0][0, 80, 2]] == [1, 2, 3]


def test_a_wide_plate_of_single_sections_shows_whole_on_one_slice():
    plate({"A/1/0": (3, 0, 0), "B/12/0": (7, 200, 6000)})
    ((data, _, _),) = read("p.zarr")
    assert data[0].shape == (1, 208, 6012) and max(data[-1].shape) <= 2048
    assert [data[-1][0, 0, 0], data[-1][0, -1, -1]] == [1, 2]


@pytest.mark.filterwarnings("error")
def test_there_is_no_reader_for_anything_else():
    save("tiffs/a.tif", noise((4, 4)))
    Path("text.ozx").write_text("text")
    az.create_group("group.zarr")
    az.create_volume("empty.zarr")
    az.create_array("line.zarr", 5, "uint8")
    az.create_array("words.zarr", (2, 2), str)
    for path in [*Path().iterdir(), "tiffs/a.tif", "absent.zarr", "ftp://127.0.0.1/v.zarr", []]:
        assert get_reader(path) is None, path


@pytest.mark.parametrize("part", [None, {"channels": [1], "colors": [3, {"label-value": 1}]}])
def test_display_settings_that_make_no_sense_are_left_out(part):
    grown()
    for path, name in [("v.zarr", "omero"), ("v.zarr/labels/cells", "image-label")]:
        metadata = document(path)
        metadata["attributes"]["ome"] |= {name: part, "plate": part}
        Path(path, "zarr.json").write_text(json.dumps(metadata))
    found = layers("v.zarr")
    assert (
        list(found) == ["channel 0", "channel 1", "cells"] and "colormap" not in found["cells"][1]
    )


def test_a_damaged_volume_has_no_reader_and_says_why():
    grown()
    shutil.rmtree("v.zarr/1")
    with pytest.warns(UserWarning, match="v.zarr"):
        assert get_reader("v.zarr") is None
