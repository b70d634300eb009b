"""What a release has promised: its names, and that its stores open. See CONTRIBUTING.md."""

import inspect
import json
import shutil
from pathlib import Path

import ambizarr as az
import numpy as np
import pytest
import xarray as xr
import zarr
from promises import names, stores
from promises.stores import ramp, samples, section, segy
from support import ROOT, cli, document, equal, files, need, refused, save

RELEASES = sorted(path.name for path in stores.FOLDER.glob("[0-9]*"))


@pytest.fixture(params=RELEASES)
def release(request):
    shutil.copytree(stores.FOLDER / request.param, ".", dirs_exist_ok=True)


@pytest.fixture(params=RELEASES[1:])
def release_since_0_2(request):
    shutil.copytree(stores.FOLDER / request.param, ".", dirs_exist_ok=True)


@pytest.fixture(params=RELEASES[2:])
def release_since_0_3(request):
    shutil.copytree(stores.FOLDER / request.param, ".", dirs_exist_ok=True)


@pytest.mark.slow
def test_a_documented_name_goes_only_with_an_upgrade_step():
    need(names.RUSTDOC.exists(), "`cargo doc` has not run")
    explained = names.words_in_code(ROOT / "CHANGELOG.md")
    gone = names.promised() - names.current()
    assert sorted(line for line in gone if names.identifiers(line)[-1] not in explained) == []


def test_every_python_name_is_documented():
    items = [(path, item) for path, item in names.python_items() if not path.endswith("__")]
    documentable = [(p, i) for p, i in items if callable(i) or isinstance(i, property)]
    assert [path for path, item in documentable if not inspect.getdoc(item)] == []


def test_every_help_has_an_example():
    assert [name for name, text in names.helps() if "Example:\n  ambizarr " not in text] == []


def test_this_release_has_its_stores():
    assert az.__version__ in RELEASES


@pytest.mark.parametrize("suffix", ["", "-sharded"])
@pytest.mark.parametrize("form", stores.ARRAYS)
def test_an_array_opens_and_grows(release, form, suffix):
    array = az.open_array(form + suffix, "r+")
    lower = {"plain": (0, 0), "offset-keys": (-4, 0), "regular-bounded": (-2, -3)}.get(
        form, (-2, 0)
    )
    assert (array.form, array.lower, array.shape) == (form, lower, (6, 4))
    assert (array.fill_value, dict(array.attrs)) == (-1, {"note": "kept"})
    equal(array[...], ramp(array.lower, array.upper), strict=True)
    (y, x), (end, right) = array.lower, array.upper
    array.prepend(ramp((y - 4, x), (y, right)))
    array.append(ramp((end, x), (end + 1, right)))
    equal(zarr.open_array(az.zarr_store(form + suffix))[...], ramp((y - 4, x), (end + 1, right)))
    cli("verify", form + suffix)


def test_an_interrupted_trim_is_finished(release):
    cli("verify", "trimming", "--repair")
    array = az.open_array("trimming", "r+")
    assert (array.form, array.lower) == ("bounds", (3, 0))
    array.grow(0, before=3)
    equal(array[...], np.vstack([np.full((3, 4), -1), ramp((3, 0), (6, 4))]))


def test_a_volume_remembers_its_sections_and_takes_more(release):
    before = files("volume")
    assert "0 images ingested, 3 done before" in cli("ingest", "sections", "volume").stdout
    assert files("volume") == before
    refused("ingest", save("other/z1.png", section(5)), "volume", saying=["--replace"])
    refused("ingest", save("other/slice7.png", section(7)), "volume", saying=["z{z}"])
    cli("ingest", save("sections/z-7.png", section(-7)), "volume")
    volume = az.open_volume("volume")
    assert (volume.voxel_size, volume.unit) == ((8, 4, 4), "nanometer")
    for z in range(-7, 2):
        equal(volume.levels[0].at[z], section(z) * (z in (-7, -2, -1, 1)))
    equal(volume.levels[1].at[-2], section(-2).reshape(3, 2, 5, 2).mean((1, 3)).round())
    cli("verify", "volume")


def test_a_dataset_opens_and_grows(release):
    survey = az.mdio.open("survey", "r+")
    survey.grow("inline", before=1)
    survey["inline"][0], survey["amplitude"][0, :3, :4] = 99, samples(99)
    for inline in (99, 103):
        equal(survey.sel(inline=inline)["amplitude"][:3, :4], samples(inline))
    assert survey.sel(inline=103)["headers"][4].item() == (7, 0.5)
    cli("verify", "survey")


@pytest.mark.parametrize("name", ["swaths", "importing"])
def test_a_survey_takes_a_swath_and_returns_byte_for_byte(release, name):
    dataset = az.mdio.import_segy("inline18.sgy", name, add=True)
    model = np.stack([samples(inline) for inline in (18, 19, 20)])
    equal(dataset["amplitude"][...], model)
    assert dataset["amplitude"].metadata["statsV1"]["sum"] == model.sum()
    az.mdio.export_segy(name, "out.sgy")
    assert Path("out.sgy").read_bytes() == segy(18, 19, 20)
    cli("verify", name)


def test_a_time_lapse_remembers_its_pattern_and_channels(release_since_0_2):
    save("run/day-2/GFP_z0.png", section(-3))
    report = az.ingest("run", "lapse")
    assert (report.written, report.skipped) == (1, 8)
    assert (report.volume.time_step, tuple(report.volume.channel_names)) == (30, ("DAPI", "GFP"))
    equal(report.volume.levels[0].at[-2, 1, 0], section(-3))
    equal(report.volume.levels[0].at[-1:].reshape(8, 6, 10), [section(z) for z in range(8)])
    cli("verify", "lapse")


def test_a_mosaic_remembers_its_tiles_and_keeps_its_label(release_since_0_2):
    assert az.ingest([], "mosaic", positions="tiles.csv", blend="feather").skipped == 2
    equal(az.open_array("mosaic/0").at[-1, :, :0], np.rot90(section(1), -1))
    Path("tiles.csv").write_text(stores.TILES.replace("-1,0,-1,0", "-1,-20,-1,0"))
    volume = az.ingest([], "mosaic", positions="tiles.csv", replace=True).volume
    equal(volume.levels[0].at[-1, :, :0], np.pad(np.rot90(section(1), -1), [(0, 20), (0, 0)]))
    assert volume.labels["cells"].levels[0].at[-1, 0, 0] == 7
    cli("verify", "mosaic")


def test_a_lossy_survey_takes_a_swath_and_keeps_its_fast_copy(release_since_0_2):
    dataset = az.mdio.import_segy("inline19.sgy", "lossy", add=True)
    for name in ("amplitude", "fast_time"):
        assert np.abs(dataset[name][...] - [samples(19), samples(20)]).max() <= 0.5
    cli("verify", "lossy")


@pytest.mark.parametrize(("name", "days"), [("changing", (11, 16)), ("landing", (10, 18))])
def test_a_groups_interrupted_work_is_finished(release_since_0_2, name, days):
    assert not az.verify(name).ok and az.verify(name, repair=True).ok
    xr.testing.assert_equal(xr.open_dataset(name, engine="ambizarr"), stores.days(*days))


def test_a_streamed_volume_knows_its_gap_and_its_method(release_since_0_3):
    volume = az.open_volume("streamed", "r+")
    assert list(map(list, volume.status().missing)) == [[0, 1]]
    with volume.stream(step=-1) as stream:
        assert stream.append(section(-2)) == -2
    equal(volume.levels[1].at[-1], section(-1).reshape(3, 2, 5, 2).max((1, 3)))
    window = document("streamed")["attributes"]["ome"]["omero"]["channels"][0]["window"]
    assert (window["start"], window["end"]) == (50, 200)
    cli("verify", "streamed")


def test_a_failed_file_is_remembered_until_it_is_stored(release_since_0_3):
    assert "z1.png" in cli("status", "failing", status=1).stdout
    cli("ingest", save("flawed/z1.png", section(1)), "failing")
    cli("status", "failing")


def test_an_aligned_volume_takes_a_section_in_line(release_since_0_3):
    save("drifting/z-1.png", stores.specimen(-1))
    report = az.ingest("drifting", "aligned", align=True)
    assert (report.written, report.skipped) == (1, 2)
    for z in (-1, 0, 1):
        shared = report.volume.levels[0].at[z, 8:56, 8:56].astype(int)
        assert np.abs(shared - stores.specimen(0)[8:56, 8:56]).max() <= 25


def test_a_warped_tile_is_remembered_with_its_effects(release_since_0_3):
    assert az.ingest([], "warped", positions="warps.csv").skipped == 1
    kept = np.tri(6, 10, 3) * np.rint(0.5 * section(-1) + 3)
    equal(az.open_array("warped/0").at[0, 0:5, 0:8], kept[1:, 1:9])


def test_a_plate_takes_a_well_in_front(release_since_0_3):
    save("screen/A01_z0.png", section(3))
    report = az.ingest("screen", "plate", pattern="{well}_z{z}.png")
    assert (report.written, report.skipped) == (1, 2)
    wells = document("plate")["attributes"]["ome"]["plate"]["wells"]
    assert sorted(well["path"] for well in wells) == ["A/1", "B/2", "C/10"]
    equal(az.open_array("plate/C/10/0/0").at[-1], section(-1))


def test_a_series_remembers_its_step(release_since_0_3):
    az.open_group("stepped", "r+").write(stores.days(14, 15), "day")
    for name, end in [("stepped", 15), ("published", 12)]:
        series = xr.open_dataset(name, engine="ambizarr")
        equal(series["day"], range(7, end))
        equal(series.dropna("day")["day"], [day for day in (7, 10, 11, 14) if day < end])


@pytest.mark.parametrize("name", ["plain-volume", "volume.ozx"])
def test_a_handed_on_volume_opens(release_since_0_3, name):
    equal(az.open_volume(name).levels[0][[0, 1, 3]], [section(z) for z in (-2, -1, 1)])
    cli("verify", name)


@pytest.mark.parametrize(
    ("node", "record", "line"),
    [
        ("trimming", "ambizarr:trim", "verify trimming --repair"),
        ("volume", "ambizarr", "ingest sections volume"),
        ("swaths/segy_file_header", "ambizarr", "segy export swaths out.sgy"),
        ("swaths/inline", "ambizarr:step", "segy import inline18.sgy swaths --add"),
        ("importing/amplitude", "ambizarr:counting", "verify importing --repair"),
        ("volume/0/ambizarr-ingest/0.json", None, "ingest sections volume"),
    ],
)
def test_a_record_from_a_later_release_is_refused_and_kept(release, node, record, line):
    path, later = Path(node), {"version": 1000}
    if record:
        path, later = path / "zarr.json", document(node)
        assert later["attributes"][record]["version"] >= 1
        later["attributes"][record] = {"version": 1000}
    assert path.exists()
    path.write_text(json.dumps(later))
    refused(*line.split(), saying=["a later ambizarr"])
    assert json.loads(path.read_text()) == later
