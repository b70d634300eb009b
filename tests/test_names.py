"""From the names of files to times, channels and sections."""

import json
import shutil
import signal
import threading
from pathlib import Path

import ambizarr as az
import ngff_zarr
import numpy as np
import pytest
import xarray as xr
import zarr
from hypothesis import given, settings
from hypothesis import strategies as st
from ome_zarr.io import parse_url
from ome_zarr.reader import Reader
from ome_zarr_models.v05.image import Image as OmeImage
from support import base, cli, equal, eventually, levels, noise, refused, running, save

PATTERN = "day{t}/**/*_{c}_z{z}.png"


def pages(*names):
    return [save(f"in/{name}", noise((4, 4), seed=at)) for at, name in enumerate(names)]


def time_lapse(model, first=(0, 0)):
    def name(t, c, z):
        return f"in/day{t + first[0]}/raw/cell_{['DAPI', 'GFP'][c]}_z{z + first[1]}.png"

    return [save(name(*at), model[at]) for at in np.ndindex(model.shape[:3])]


def test_a_time_lapse_opens_in_other_readers():
    time_lapse(model := noise((2, 2, 3, 300, 20), "uint16"))
    sizes = ["--time-step", "5min", "--voxel-size", "2,0.5,0.5", "--unit", "um"]
    cli("ingest", "in", "v", "--pattern", PATTERN, "--channel-colors", "0000FF,00FF00", *sizes)
    omero = OmeImage.from_zarr(zarr.open_group("v", mode="r")).attributes.ome.omero
    assert [(own["label"], own["color"]) for own in omero["channels"]] == [
        ("DAPI", "0000FF"),
        ("GFP", "00FF00"),
    ]
    equal(next(Reader(parse_url("v"))()).data[0], model)
    image = ngff_zarr.from_ngff_zarr("v").images[0]
    assert image.scale["t"] == 300 and tuple(image.dims) == tuple("tczyx")
    equal(image.data, model)
    data = xr.open_dataset("v", engine="ambizarr")["data"]
    equal(data.sel(t=300, c="GFP", z=4, y=0.5), model[1, 1, 2, 1])


@pytest.mark.slow
@settings(max_examples=8)
@given(st.permutations(range(24)), st.sets(st.integers(1, 23), max_size=4))
def test_any_order_of_deliveries_gives_the_same_levels(order, cuts):
    paths = time_lapse(noise((3, 2, 4, 9, 11)), first=(-1, -2))
    options = {"pattern": PATTERN, "chunks": (2, 4, 4), "shards": (2, 8, 8), "levels": 3}
    options |= {"channel_names": ["DAPI", "GFP"], "form": "bounds", "sync": False}
    az.ingest("in", "whole", overwrite=True, **options)
    shutil.rmtree("v", ignore_errors=True)
    for delivery in np.split(order, sorted(cuts)):
        shutil.rmtree("part", ignore_errors=True)
        for at in delivery:
            save(
                paths[at].replace("in/", "part/", 1), noise((3, 2, 4, 9, 11)).reshape(24, 9, 11)[at]
            )
        az.ingest("part", "v", **options)
    np.testing.assert_equal(levels(), levels("whole"))


def test_a_channel_arrives_later():
    pages("GFP_0.png")
    az.ingest("in", "v", pattern="{c}_{z}.png")
    pages("GFP_0.png", "DAPI_0.png")
    assert az.ingest("in", "v").volume.channel_names == ("GFP", "DAPI")
    equal(base()[:, 0], [noise((4, 4), seed=0), noise((4, 4), seed=1)])


@pytest.mark.parametrize(
    ("names", "way_out"),
    [
        ([f"Scope-17_24-03-02_{at}_0-0-0.tif" for at in (120426, 120501, 120601)], "--order name"),
        (["img_1735113600.png", "img_1735113605.png"], "--order name"),
        (["z0.05um.png", "z0.1um.png", "z0.15um.png"], "--step"),
        (["sec001_ch1.png"], "--pattern"),
        (["s1_ch1.png", "s1_ch2.png", "s2_ch1.png", "s2_ch2.png"], "--pattern"),
    ],
)
def test_a_doubtful_guess_is_refused(names, way_out):
    refused("ingest", *pages(*names), "v", saying=[way_out])
    assert not Path("v").exists()


def test_a_date_in_the_name_of_a_stack_is_no_section():
    np.save("Sample7_561_240105.npy", noise((5, 6, 6)))
    assert az.ingest("Sample7_561_240105.npy", "v").volume.levels[0].shape == (5, 6, 6)


def test_safe_guesses_stand():
    az.ingest(pages("z0.png", "z1000000.png"), "far")
    assert base("far").shape[0] == 1000001
    az.ingest(pages("slice0.png", "slice1.png"), "v")
    az.ingest(pages("slice-1.png"), "v")
    assert base().lower[0] == -1


def test_a_step_turns_positions_into_sections():
    pages("z0.05um.png", "z-0.1um.png", "z0.15um.png")
    cli("ingest", "in", "v", "--pattern", "z{z}um.png", "--step", "z=0.05")
    equal(base().at[[1, -2, 3]], [noise((4, 4), seed=at) for at in range(3)])
    refused("ingest", *pages("z0.075um.png"), "v", saying=["z0.075um.png", "0.05"])


def test_files_are_numbered_in_the_order_of_their_names():
    cli("ingest", *pages("b10.png", "b9.png"), "v", "--order", "name")
    equal(base()[0], noise((4, 4), seed=1))
    cli("ingest", *pages("a.png", "c.png"), "v", "--order", "name")
    assert (base().lower[0], base().upper[0]) == (-1, 3)
    refused("ingest", *pages("b9x.png"), "v", "--order", "name", saying=["b9x.png", "between"])


def test_a_table_gives_times_and_channels():
    places = list(np.ndindex(3, 2, 4))
    paths = pages(*(f"{at}.png" for at in range(24)))
    rows = [f"{path},{t},{c},{z}" for path, (t, c, z) in zip(paths, places, strict=True)]
    Path("at.csv").write_text("\n".join(["file,t,c,z", *rows]))
    az.ingest(None, "v", positions="at.csv")
    equal(base()[...].reshape(24, 4, 4), [noise((4, 4), seed=at) for at in range(24)])


def test_a_dry_run_says_what_a_run_does():
    time_lapse(noise((2, 2, 3, 4, 4)), first=(-1, 5))
    plan = json.loads(cli("ingest", "in", "v", "--pattern", PATTERN, "--dry-run", "--json").stdout)
    assert "DAPI" in cli("ingest", "in", "v", "--pattern", PATTERN, "--dry-run").stdout
    assert az.ingest("in", "v", pattern=PATTERN, dry_run=True).plan["volume"] == plan["volume"]
    assert not Path("v").exists() and len(plan["images"]) == 12
    az.ingest("in", "v", pattern=PATTERN)
    assert (plan["volume"]["lower"], plan["volume"]["shape"]) == ([*base().lower], [*base().shape])


def test_a_file_that_fails_does_not_shape_the_volume():
    broken = Path(save("in/z0.png", noise((200, 200, 3))))
    broken.write_bytes(broken.read_bytes()[:-9000])
    save("in/z1.png", noise((200, 200)))
    with pytest.raises(ValueError, match=r"z0\.png"):
        az.ingest("in", "v")
    save("in/z0.png", noise((200, 200)))
    assert az.ingest("in", "v").volume.levels[0].shape == (2, 200, 200)


def test_a_watcher_waits_for_evidence_of_the_pattern():
    Path("in").mkdir()
    with running("ingest", "in", "v", "--watch") as process:
        pages("slice_00000_z=0.0000um.tif")
        next(line for line in process.stderr if "slice_00000" in line)
        save("in/slice_00001_z=0.0500um.tif", noise((4, 4)))
        save("in/slice_00002_z=0.1000um.tif", noise((4, 4)))
        eventually(lambda: base().shape[0] == 3)
        save("in/slice_00003_z=0.1500um.tif", noise((4, 4), "uint16"))
        next(line for line in process.stderr if "slice_00003" in line)
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 1


def test_python_watches_and_reports_progress():
    pages("z0.png", "z1.png")
    steps, done = [], threading.Event()

    def progress(*step):
        steps.append(step)
        done.set()

    report = az.ingest("in", "v", watch=True, stop=done.is_set, progress=progress)
    assert report.written == 2 and steps[-1] == (2, 2)
    report.volume.attrs["sample"] = "fly"
    assert az.open_volume("v").attrs["sample"] == "fly"
