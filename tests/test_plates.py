"""Plates, checked by the readers and validators of OME-Zarr."""

import itertools
import json
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import ambizarr as az
import ngff_zarr
import numpy as np
import pytest
import tifffile
import zarr
from ome_zarr.io import parse_url
from ome_zarr.reader import Reader
from ome_zarr.writer import write_plate_metadata, write_well_metadata
from ome_zarr_models.v05.hcs import HCS
from support import ask, base, cli, document, equal, files, kill_ingest, noise, save, served

PATTERN = "*_{well}f{field}d{c}.png"


def deliver(*fields, channels=(0, 1), folder="in"):
    """Saves each field, as in `A01f00`, and gives their pixels."""
    all_pixels = []
    for field in fields:
        all_pixels.append(noise((3, 1, 6, 8), seed=list(field.encode())))
        for c in channels:
            save(f"{folder}/run_7_{field}d{c}.png", all_pixels[-1][c, 0])
    return [own[list(channels)] for own in all_pixels]


def ingest(source="in", dest="p", **options):
    return az.ingest(source, dest, **{"pattern": PATTERN, "sync": False} | options)


def plate(path="p"):
    return document(path)["attributes"]["ome"]["plate"]


def listed(path="p"):
    """The paths of a valid plate's images."""
    HCS.from_zarr(zarr.open_group(path, mode="r"))
    own, found = plate(path), []
    if own["wells"]:
        ngff_zarr.validate(document(path)["attributes"], version="0.5", model="plate")
    for well in own["wells"]:
        row, column = own["rows"][well["rowIndex"]], own["columns"][well["columnIndex"]]
        assert well["path"] == f"{row['name']}/{column['name']}"
        attributes = document(f"{path}/{well['path']}")["attributes"]
        ngff_zarr.validate(attributes, version="0.5", model="well")
        found += [f"{well['path']}/{own['path']}" for own in attributes["ome"]["well"]["images"]]
    return found


def test_a_plate_is_valid_and_a_repeat_changes_nothing():
    a, _, b = deliver("A01f00", "A01f01", "b3f00")
    report = ingest()
    assert (report.written, report.volume) == (6, None)
    assert listed() == list(report.volumes) == ["A/1/0", "A/1/1", "B/3/0"]
    assert [own["name"] for own in plate()["columns"]] == ["1", "2", "3"]
    assert plate()["field_count"] == 2
    whole = np.asarray(next(Reader(parse_url("p"))()).data[0])
    equal(whole[..., :6, :8], a), equal(whole[..., 6:, 16:], b)
    before = files("p")
    assert (az.ingest("in", "p").skipped, files("p")) == (6, before)
    assert az.verify("p") and az.status("p")


def test_a_plate_grows_in_any_order_as_it_began():
    deliver("C05f2", channels=[1])
    ingest(voxel_size=(2, 0.5, 0.5), unit="um")
    early, _, _ = deliver("a2f10", "AA01f1", "C05f1")
    assert az.ingest("in", "p").written == 6
    assert listed() == ["A/2/10", "C/5/1", "C/5/2", "AA/1/1"]
    volume = az.open_volume("p/A/2/10")
    assert (volume.voxel_size[-3:], list(volume.channel_names)) == ((2, 0.5, 0.5), ["1", "0"])
    equal(volume.levels[0][...], early[::-1])
    assert az.status("p").problems == {"C/5/2": "lacks the channels 0"}


@pytest.mark.parametrize(
    ("pattern", "name", "path"),
    [
        ("{well}.png", "h12.png", "H/12/0"),
        ("*{WELL}_z{z}.png", "dataB02_z0.png", "B/2/0"),
        ("{well}/{field}/*.png", "D04/003/x.png", "D/4/3"),
        ("r{row}c{column}f{field}.png", "r02c11f01.png", "B/11/1"),
    ],
)
def test_names_give_the_path(pattern, name, path):
    save(f"in/{name}", noise((6, 8)))
    ingest(pattern=pattern)
    assert listed() == [path]
    equal(base(f"p/{path}")[0], noise((6, 8)))


GUIDS = ["3CD3F7F1-0A1B-4C2D-8E3F-0123456789AB", "E5965E62-0A1B-4C2D-8E3F-0123456789AB"]


@pytest.mark.parametrize(
    ("pattern", "name"),
    [
        ("*_{well}_s{field}_w{c}*.tif", "my_run_B03_s1_w{c}{guid}.tif"),
        ("*_w{c}_s{field}_{well}*.tif", "run_w{c}_s1_B03{guid}.tif"),
        ("r{row}c{column}f{field}p01-ch{c}*.tiff", "r02c03f01p01-ch{c}sk1fk1fl1.tiff"),
    ],
)
def test_what_follows_a_names_last_number_is_no_part_of_it(pattern, name):
    model = noise((2, 1, 6, 8))
    for c, guid in enumerate(GUIDS):
        save("in/" + name.format(c=c + 1, guid=guid), model[c, 0])
    ingest(pattern=pattern)
    assert (listed(), az.open_volume("p/B/3/1").channel_names) == (["B/3/1"], ("1", "2"))
    equal(base("p/B/3/1"), model)


@pytest.mark.parametrize(
    "names",
    [
        ["AS_09125_0501_B0{column}f01d{c}.tif"],
        ["run_B0{column}_s1_w{c}{guid}.tif", "run_B0{column}_s1_w{c}_thumb{guid}.tif"],
        ["r02c0{column}f01p01-ch{c}sk1fk1fl1.tiff"],
        ["run_B0{column}_T0001F001L01A0{c}Z01C{c}.tif"],
        ["B - 0{column}(fld 1 wv {c}).tif"],
    ],
)
def test_an_instruments_names_are_refused_with_their_pattern(names):
    for name, column, c in itertools.product(names, (3, 4), (1, 2)):
        save("in/" + name.format(column=column, c=c, guid=GUIDS[c - 1]), noise((6, 8)))
    with pytest.raises(ValueError, match="plate's wells") as refusal:
        az.ingest("in", "p")
    ingest(**dict(re.findall(r"""(pattern|exclude)=\[?["'](.+?)["']""", str(refusal.value))))
    assert (listed(), az.open_volume("p/B/4/1").channel_names) == (["B/3/1", "B/4/1"], ("1", "2"))


def test_a_channel_has_one_colour_in_every_well_however_it_arrives():
    deliver("A01f0", channels=[0])
    ingest()
    deliver("A01f0", "A02f0")
    ingest()
    for well in "12":
        assert az.open_volume(f"p/A/{well}/0").channel_colors == ("00FF00", "FF00FF")


def test_the_series_of_a_wells_file_are_its_fields():
    with tifffile.TiffWriter("B02.ome.tif") as file:
        for seed in range(2):
            file.write(noise((6, 8), seed=seed))
    ingest("B02.ome.tif", pattern="{well}.ome.tif", series="all")
    assert listed() == ["B/2/0", "B/2/1"]
    equal(base("p/B/2/1")[0], noise((6, 8), seed=1))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"save_positions": "t.csv"}, "save_positions"),
        ({"pattern": "*_{well}f{site}d{c}.png"}, "has `{site}`; the fields are"),
        ({"series": "all"}, "{field}"),
        ({"watch": True, "gather": 1}, "gather"),
        ({"watch": True, "overwrite": True}, "overwrite"),
        ({"pattern": "*_{row}*.png"}, "{column}"),
        ({"pattern": "*_{well}f*d{c}.png"}, "B01f"),
        ({"pattern": "*_{well}f{field}d0.png"}, "does not fit"),
        ({"unit": "parsnip"}, "parsnip"),
    ],
)
def test_a_refusal_comes_before_any_write(options, cause):
    deliver("A01f0", "B01f0", "B01f1")
    with pytest.raises(ValueError, match=cause):
        ingest(**options)
    assert not Path("p").exists()


def test_a_dry_run_names_each_volume():
    deliver("A01f0")
    ingest()
    deliver("B02f1")
    before = files("p")
    plan = ingest(dry_run=True).plan
    assert [(own["path"], own["exists"]) for own in plan["volumes"]] == [
        ("A/1/0", True),
        ("B/2/1", False),
    ]
    assert [own["volume"] for own in plan["images"] if not own["done"]] == ["B/2/1"] * 2
    assert files("p") == before


def test_a_bad_file_is_reported_until_it_is_mended():
    deliver("A01f0", "A02f0", channels=[0])
    bad = Path("in/run_7_A02f0d0.png")
    bad.write_bytes(bad.read_bytes()[:60])
    with pytest.raises(ValueError, match="1 of the files"):
        ingest()
    assert listed() == ["A/1/0"]
    assert [own["file"] for own in az.status("p").failed] == [bad.name]
    before = files("p")
    with pytest.raises(ValueError, match="is as it was"):
        ingest(overwrite=True)
    assert files("p") == before
    deliver("A02f0", channels=[0])
    assert ingest().written == 1 and az.status("p")


def test_overwriting_replaces_the_plate_and_labels_join_it():
    deliver("A01f0")
    ingest()
    (new,) = deliver("B02f0", folder="new")
    ingest("new", overwrite=True)
    save("masks/B02.png", noise((6, 8)))
    ingest("masks", pattern="{well}.png", label="cells", overwrite=True)
    assert listed() == ["B/2/0"] and not Path("p/A").exists()
    equal(base("p/B/2/0")[...], new)
    equal(base("p/B/2/0/labels/cells")[...].squeeze(), noise((6, 8)))
    assert az.verify("p")


def test_any_new_volume_in_a_plate_is_listed_or_refused():
    root = zarr.create_group("p")
    write_plate_metadata(root, ["B", "D"], ["02", "04"], ["D/04"], acquisitions=[{"id": 7}])
    write_well_metadata(root.require_group("D/04"), [{"path": "0", "acquisition": 7}])
    az.ingest(save("z0.png", noise((6, 8))), "p/D/04/0")
    az.ingest("z0.png", "p/C/03/first")
    az.create_volume("p/B/02/1").write(noise((1, 6, 8)), (0, 0, 0))
    az.copy("p/D/04/0", "p/D/04/1")
    deliver("A1f0")
    ingest()
    ingest("z0.png", "p/B/02", pattern="z{field}.png")
    assert listed() == ["A/01/0", "B/02/0", "B/02/1", "C/03/first", "D/04/0", "D/04/1"]
    assert document("p/C/03")["attributes"]["ome"]["well"]["images"][0]["acquisition"] == 7
    before = files("p")
    for path in ["B", "B/09", "B/2/0", "b/02/0", "B/02/a-b", "row1/02/0", "B/0/0"]:
        with pytest.raises(ValueError, match="is a plate"):
            az.ingest("z0.png", f"p/{path}")
        with pytest.raises(ValueError, match="is a plate"):
            az.create_volume(f"p/{path}")
    assert files("p") == before


def test_concurrent_ingests_lose_no_well(place):
    names = [f"{row}0{column}f{field}" for row in "CA" for column in (2, 1) for field in (1, 0)]
    for name in names:
        deliver(name, folder=name, channels=[0])
    options = {"storage_options": place.options}
    with ThreadPoolExecutor(len(names)) as pool:
        list(pool.map(lambda name: ingest(name, place.path, **options), names))
    assert az.status(place.path, **options)
    az.copy(place.path, "p", **options)
    assert listed() == sorted(f"{name[0]}/{name[2]}/{name[4]}" for name in names)


@pytest.mark.slow
@pytest.mark.parametrize("repairs", [False, True])
def test_a_kill_leaves_a_valid_plate(repairs):
    deliver("A01f0")
    ingest(dest="v")
    (late,) = deliver("B02f0")
    kill_ingest("in", 1)
    assert listed("v") == ["A/1/0"] and "B/2/0" in az.status("v").problems
    assert not az.verify("v")
    assert az.verify("v", repair=True) if repairs else az.ingest("in", "v").written == 2
    assert listed("v") == ["A/1/0", "B/2/0"] and az.verify("v")
    equal(base("v/B/2/0")[...], late)


@pytest.mark.slow
def test_a_watcher_grows_a_plate():
    deliver("B02f1", channels=[1])
    save("in/overview.png", noise((4, 4)))
    later = []

    def stop():
        if not later and Path("p/B/2/1").exists():
            later.extend(deliver("A01f1", "B02f1", channels=[0]) + deliver("A01f1"))
        return bool(later)

    with pytest.raises(ValueError, match=r"(?s)1 of the files.*overview"):
        ingest(watch=True, stop=stop)
    assert listed() == ["A/1/1", "B/2/1"]
    equal(base("p/A/1/1")[...], later[2][::-1])
    assert [own["file"] for own in az.status("p").failed] == ["overview.png"]
    assert ingest(exclude="overview*").skipped == 4 and az.status("p")


@pytest.mark.slow
def test_the_commands_take_a_plate():
    first, _ = deliver("A01f0", "B02f0")
    assert "B/2/0" in cli("ingest", "in", "p", "--pattern", PATTERN, "--dry-run").stdout
    assert "2 volumes" in cli("ingest", "in", "p", "--pattern", PATTERN).stdout
    assert "plate of 2 images" in cli("info", "p").stdout
    assert list(json.loads(cli("status", "p", "--json").stdout)["images"]) == listed()
    az.copy("p", "twin", link=True), az.copy("p", "flat", layout="sections")
    assert listed("twin") == listed("flat") == listed()
    az.copy("p", "old", ome_version="0.4")
    equal(np.asarray(next(Reader(parse_url("old"))()).data[0])[..., :6, :8], first)
    with pytest.raises(ValueError, match="upgrade"):
        az.create_volume("old/A/1/1")
    az.copy("p", "p.ozx")
    assert list(az.status("p.ozx").images) == listed() and az.verify("p.ozx")
    with served("p") as urls:
        reply = ask(f"{urls['zarr']}/zarr.json")[2]
        assert json.loads(reply)["attributes"]["ome"]["plate"] == plate()
    shutil.rmtree("p/B/2/0")
    assert "B/2/0" in cli("status", "p", status=1).stdout
    assert "is gone" in cli("verify", "p", status=1).stdout


def test_new_images_take_the_plates_version():
    deliver("A01f0")
    ingest(ome_version="0.6")
    deliver("B02f0")
    ingest(), az.create_volume("p/C/1/0")
    for path in ["p", "p/B/2", "p/A/1/0", "p/B/2/0", "p/C/1/0"]:
        assert document(path)["attributes"]["ome"]["version"] == "0.6"
    assert [own["path"] for own in plate()["wells"]] == ["A/1", "B/2", "C/1"]
    with pytest.raises(ValueError, match="ome_version"):
        az.copy("p/A/1/0", "p/A/1/1", ome_version="0.5")


@pytest.mark.parametrize(("own", "other"), [("0.6", "0.5"), ("0.5", "0.6"), ("0.6", "0.4")])
def test_a_copy_takes_the_plates_version(own, other):
    (pixels,) = deliver("A01f0")
    ingest(ome_version=own)
    az.copy("p/A/1/0", "v", ome_version=other)
    az.copy("v", "p/B/1/0")
    for path, model in [("p", "plate"), ("p/B/1", "well"), ("p/B/1/0", "image")]:
        assert document(path)["attributes"]["ome"]["version"] == own
        ngff_zarr.validate(document(path)["attributes"], version=own, model=model)
    equal(base("p/B/1/0")[..., :1, :6, :8], pixels)


def test_a_plate_of_an_unknown_version_takes_no_image():
    zarr.create_group("p", attributes={"ome": {"version": "0.9", "plate": {"wells": []}}})
    with pytest.raises(ValueError, match=r"OME-Zarr 0\.9"):
        az.create_volume("p/A/1/0")
    assert not Path("p/A").exists()


def test_later_wells_are_stored_as_the_first():
    deliver("A01f0")
    ingest(levels=2, downsample="mode", chunks=(1, 4, 4), shards=(1, 8, 8))
    deliver("B02f0")
    az.ingest("in", "p")
    late = az.open_volume("p/B/2/0")
    assert (len(late.levels), late.downsample) == (2, "mode")
    assert late.levels[0].chunks[-3:] == (1, 4, 4)


def test_a_field_lies_at_its_stage_position_however_it_comes():
    stage = {"stage-position-x": 700, "stage-position-y": -40, "spatial-calibration-x": 0.5}
    properties = [(key, "float", value) for key, value in stage.items()]
    properties += [("spatial-calibration-state", "bool", "on")]
    properties += [("spatial-calibration-units", "string", "um")]
    text = "".join('<prop id="{}" type="{}" value="{}"/>'.format(*own) for own in properties)
    text = f"<MetaData><PlaneInfo>{text}</PlaneInfo></MetaData>"
    tifffile.imwrite("A01.tif", noise((6, 8)), description=text, metadata=None)
    ingest("A01.tif", pattern="{well}.tif")
    az.ingest("A01.tif", "p/B/2/0")
    for path in ["p/A/1/0", "p/B/2/0"]:
        translation = ngff_zarr.from_ngff_zarr(path).images[0].translation
        assert (translation["y"], translation["x"]) == (-40, 700)
