"""No write, ingest or repair hides a loss or destroys what is left of it, and none is invented."""

import json
import shutil
from pathlib import Path

import ambizarr as az
import numpy as np
import pytest
import zarr
from support import base, cli, document, equal, eventually, levels, noise, refused, running, save
from test_stored import as_release_0_2, deliver, status

THIN = {"chunks": (1, 16, 16), "shards": (2, 16, 16), "levels": 3, "sync": False}


def pin(name):
    """Five sections in one shard, of which the last is `name` by `--at`. Then the shard is lost."""
    deliver(range(4))
    save("other/z3.png", noise((32, 32), seed=9))
    cli("ingest", "in", "v", "--levels", 2)
    cli("ingest", name, "v", "--at", 4)
    whole = levels()
    Path("v/0/c/0/0/0").unlink()
    return whole


@pytest.mark.parametrize("name", ["in/z3.png", "other/z3.png"])
def test_a_lost_shard_gets_back_the_section_of_a_namesake(name):
    whole = pin(name)
    cli("ingest", "in", "v")
    np.testing.assert_equal(levels(), whole)
    assert az.verify("v").findings == ()


def test_a_lost_shard_stays_lost_without_its_pinned_file():
    whole = pin("other/z3.png")
    shutil.rmtree("other")
    refused("ingest", "in", "v", saying=["z3.png", "put that back"])
    assert status(exits=1)["lost"] == [[0, 5]]
    equal(az.open_volume("v").levels[1][...], whole[1][1])


def test_the_advice_works_for_a_shard_of_files_and_writes():
    deliver(range(3))
    az.ingest("in", "v", levels=2)
    az.open_volume("v", "r+").write(noise((32, 32)), (3, 0, 0))
    whole = levels()
    Path("v/0/c/0/0/0").unlink()
    advice = ["write zeros over all", "z0.png, z1.png, z2.png", "--replace"]
    report = cli("verify", "v", status=1).stdout
    assert all(part in report for part in advice)
    refused("ingest", "in", "v", saying=advice)
    az.open_volume("v", "r+").write(np.zeros((4, 32, 32), "uint8"), (0, 0, 0))
    cli("ingest", "in", "v", "--replace")
    az.open_volume("v", "r+").write(noise((32, 32)), (3, 0, 0))
    np.testing.assert_equal(levels(), whole)


def thin():
    az.create_volume("v", **THIN).write(noise((8, 16, 16)), (0, 0, 0))
    whole = levels()
    shutil.move("v/0/c/0", "backup")
    return whole


def test_a_repair_leaves_a_damaged_shard_over_a_loss():
    whole, shard = thin(), Path("v/1/c/0/0/0")
    damaged = bytearray(shard.read_bytes())
    second_chunk = int(np.frombuffer(damaged[-36:-4], "<u8")[2])
    damaged[second_chunk + 5] ^= 255
    shard.write_bytes(damaged)
    report = cli("verify", "v", "--repair", status=1).stdout
    assert "once level 0 is sound" in report and shard.read_bytes() == damaged
    shutil.move("backup", "v/0/c/0")
    assert az.verify("v", repair=True)
    np.testing.assert_equal(levels(), whole)


def test_level_two_outlives_both_levels_beneath_it():
    whole = thin()
    shutil.rmtree("v/1/c/0")
    volume = az.open_volume("v", "r+")
    for z in [3, 2]:
        volume.write(np.full((2, 16, 16), 200, "uint8"), (z, 0, 0))
        equal(volume.levels[2][0], whole[2][1][0])
    assert (volume.levels[2][1] > whole[2][1][1]).all()


@pytest.mark.parametrize("is_blanked", [False, True])
def test_level_one_tells_a_shard_that_an_old_write_deleted_from_a_lost_one(is_blanked):
    deliver(range(4))
    cli("ingest", "in", "v", "--layout", "sections", "--levels", 2, "--downsample", "mean-nonfill")
    if is_blanked:
        az.open_volume("v", "r+").write(np.zeros((32, 32), "uint8"), (1, 0, 0))
    shutil.rmtree("v/0/c/1")
    as_release_0_2()
    for _ in range(2):
        if is_blanked:
            assert not base()[1].any() and az.verify("v").findings == ()
        else:
            assert status(exits=1)["lost"] == [[1, 2]]
        az.open_volume("v", "r+").write(noise((32, 32), seed=7), (0, 0, 0))


@pytest.mark.parametrize("how", ["write", "ingest", "copy"])
def test_an_inventory_shuts_out_the_releases_that_would_not_keep_it(how):
    deliver(range(2))
    az.ingest("in", "v", levels=2, downsample="mean-nonfill")
    as_release_0_2()
    group = document("v")
    group["attributes"]["ambizarr"]["version"] = 2
    Path("v/zarr.json").write_text(json.dumps(group))
    if how == "write":
        az.open_volume("v", "r+").write(noise((2, 2)), (0, 0, 0))
    elif how == "ingest":
        cli("ingest", "in", "v", "--replace")
    else:
        cli("copy", "v", "w", "--form", "regular-bounded")
    path = "w" if how == "copy" else "v"
    assert Path(path, "0/ambizarr-ingest/stored").is_dir()
    assert document(path)["attributes"]["ambizarr"]["version"] == 3


def test_a_rebuilt_pyramid_shows_what_another_tool_wrote():
    volume = az.create_volume("v", **THIN)
    volume.write(np.full((4, 16, 16), 50, "uint8"), (0, 0, 0))
    volume.grow("z", after=4)
    zarr.open_array("v/0", mode="r+")[4:] = 50
    cli("copy", "v", "w", "--rebuild-levels")
    assert [np.unique(level).tolist() for _, level in levels("w")] == [[50]] * 3
    assert az.verify("w").findings == ()


@pytest.mark.slow
def test_a_failed_file_keeps_its_remedy_as_a_flag():
    deliver([0])
    az.ingest("in", "v")
    save("other/z0.png", noise((32, 32), seed=9))
    with running("ingest", "other", "v", "--watch"):
        eventually(lambda: az.open_volume("v").status().failed)
    assert "`--replace`" in status(exits=1)["failed"][0]["cause"]
