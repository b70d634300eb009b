"""Every consumer refuses what a killed ingest leaves, and a repeat or a repair finishes it."""

import json
from pathlib import Path

import ambizarr as az
import numpy as np
import pytest
from support import (
    ask,
    base,
    cli,
    equal,
    files,
    kill_ingest,
    levels,
    noise,
    refused,
    running,
    save,
    served,
)

pytestmark = pytest.mark.slow

SMALL = {"chunks": (8, 8, 8), "shards": (32, 8, 8), "levels": 2, "memory": "8KiB", "sync": False}


def sections(count, folder="in"):
    pixels = noise((count, 8, 8))
    for z, section in enumerate(pixels):
        save(f"{folder}/z{z}.png", section)
    return pixels


def test_consumers_refuse_until_a_repair_has_stored_every_section():
    pixels = sections(600)
    kill_ingest("in", 200, **SMALL)
    refused("copy", "v", "copy", saying=["ingest"])
    refused("read", "v", "out.npy", saying=["ingest"])
    assert not Path("copy").exists() and not az.verify("v")
    cli("verify", "v", "--repair")
    equal(base()[...], pixels)
    cli("copy", "v", "copy")
    assert az.verify("v") and az.ingest("in", "v").skipped == 600


def test_a_repair_without_the_files_asks_for_a_repeat():
    pixels = sections(600)
    kill_ingest("in", 200, **SMALL)
    Path("in").rename("moved")
    for _ in range(2):
        done = cli("verify", "v", "--repair", status=1)
        assert "repeat" in done.stdout + done.stderr
    az.ingest("moved", "v")
    equal(base()[...], pixels)
    assert az.verify("v")


def test_an_ingest_whose_files_are_lost_can_be_abandoned():
    pixels = sections(300)
    kill_ingest("in", 200, **SMALL)
    Path("in").rename("moved")
    assert "--abandon" in cli("verify", "v", "--repair", status=1).stdout
    cli("verify", "v", "--repair", "--abandon")
    cli("copy", "v", "copy")
    report = json.loads(cli("status", "v", "--expect", "0:300", "--json", status=1).stdout)
    stored = [z for lower, upper in report["stored"] for z in range(lower, upper)]
    assert 0 < len(stored) < 300
    for z, section in enumerate(base()[...]):
        equal(section, pixels[z] * (z in stored))
    assert az.ingest("moved", "v").skipped == len(stored)
    equal(base()[...], pixels)
    assert az.verify("v").findings == ()


def test_a_copy_beside_a_replacement_is_refused_and_spares_the_backup():
    pixels = sections(40)
    az.ingest("in", "v", **SMALL)
    cli("copy", "v", "backup")
    for z in range(40):
        save(f"again/z{z}.png", 255 - pixels[z])

    def copy_meanwhile(done, total):
        if done == 1:
            refused("copy", "v", "backup", "--overwrite", saying=["is replacing", "try again"])
            copied.append(base("backup")[...])

    copied = []
    az.ingest("again", "v", replace=True, progress=copy_meanwhile)
    equal(copied, [pixels])


def test_a_repeat_takes_files_that_were_mended_since_and_records_their_checksums():
    pixels = sections(100)
    Path("in/z90.png").write_bytes(Path("in/z90.png").read_bytes()[:-20])
    kill_ingest("in", 1, **SMALL)
    save("in/z90.png", pixels[90])
    az.ingest("in", "v", **SMALL)
    assert az.verify("v").findings == ()
    equal(base()[...], pixels)
    for path in Path("in").iterdir():
        path.touch()
    assert az.ingest("in", "v").skipped == 100


def test_a_repeat_leaves_out_a_file_that_still_does_not_decode():
    sections(100)
    Path("in/z90.png").write_bytes(Path("in/z90.png").read_bytes()[:-20])
    kill_ingest("in", 1, **SMALL)
    for path in ["v", "whole"]:
        with pytest.raises(ValueError, match=r"z90\.png"):
            az.ingest("in", path, **SMALL)
    np.testing.assert_equal(levels(), levels("whole"))
    assert az.verify("v").findings == ()


@pytest.mark.parametrize("finish", ["repair", "repeat", "overwrite"])
def test_a_killed_label_does_not_pass_for_an_empty_one(finish):
    pixels = sections(40)
    az.ingest("in", "v", **SMALL)
    kill_ingest("in", 1, label="cells")
    assert not az.verify("v") and not az.verify("v/labels/cells")
    refused("copy", "v", "copy", saying=["ingest"])
    repeat = ["ingest", "in", "v", "--label", "cells"]
    ways = {"repair": ["verify", "v", "--repair"], "overwrite": [*repeat, "--overwrite"]}
    cli(*ways.get(finish, repeat))
    equal(base("v/labels/cells")[...], pixels)
    assert az.verify("v").findings == ()


@pytest.mark.parametrize(("given", "names"), [(None, ("dapi", "gfp")), (["DNA", "Actin"],) * 2])
def test_a_repair_names_the_channel_that_was_being_added(given, names):
    for word in ["dapi", "gfp"]:
        save(f"{word}/{word}_z0.png", noise((8, 8)))
    az.ingest("dapi", "v", pattern="{c}_z{z}.png")
    kill_ingest("gfp", 1, channel_names=given)
    cli("verify", "v", "--repair")
    assert az.open_volume("v").channel_names == tuple(names) and base()[...].all()


def test_a_live_watcher_stops_neither_copy_nor_serve():
    pixels = sections(3)
    with running("ingest", "in", "v", "--watch") as watcher:
        assert "stored 3" in watcher.stdout.readline()
        cli("copy", "v", "copy")
        with served("v") as urls:
            assert ask(f"{urls['zarr']}/zarr.json")[0] == 200
    equal(base("copy")[...], pixels)
    # It was killed while idle, which leaves nothing unfinished.
    assert az.verify("v").findings == ()


def test_a_copy_during_an_ingest_claims_only_what_it_has():
    pixels = sections(100)

    def copy(done, total):
        if done == 70:
            cli("copy", "v", "copy")

    az.ingest("in", "v", progress=copy, **SMALL)
    assert az.ingest("in", "copy").written >= 31
    equal(base("copy")[...], pixels)


@pytest.mark.parametrize(
    "name", ["zarr.json", "Zarr.JSON", "", ".", "..", ".zattrs", "__x", "a/b", "a\\b", "x" * 300]
)
def test_a_name_that_is_no_child_is_refused_with_nothing_changed(name):
    sections(1)
    volume = az.ingest("in", "v").volume
    before = files("v"), sorted(Path("v").rglob("*"))
    refused("ingest", "in", "v", "--label", name, saying=["cannot name a label"])
    with pytest.raises(ValueError, match="cannot name a label"):
        volume.labels.create(name, "uint8")
    assert (files("v"), sorted(Path("v").rglob("*"))) == before
