"""A volume tells zero, missing and lost apart by what was written."""

import json
import shutil
from pathlib import Path

import ambizarr as az
import dask.array as da
import numpy as np
import pytest
import zarr
from support import (
    ROOT,
    base,
    cli,
    document,
    equal,
    eventually,
    files,
    levels,
    noise,
    refused,
    running,
    save,
)

SMALL = {"chunks": (2, 8, 8), "shards": (4, 16, 16), "levels": 3, "sync": False}


def status(*flags, path="v", exits=0):
    return json.loads(cli("status", path, "--json", *flags, status=exits).stdout)


def deliver(zs, shape=(32, 32)):
    for z in zs:
        save(f"in/z{z}.png", noise(shape, seed=abs(z)))


def as_release_0_2(path="v"):
    """Takes the inventory off a volume, as earlier releases kept none."""
    shutil.rmtree(f"{path}/0/ambizarr-ingest/stored")
    group = document(path)
    del group["attributes"]["ambizarr"]["is_recorded"]
    Path(path, "zarr.json").write_text(json.dumps(group))


def sparse():
    return (np.random.default_rng(0).random((8, 64, 64)) < 0.1).astype("uint8") * 200


def by_write(volume, block, at):
    volume.write(block, at)


def by_batch(volume, block, at):
    with volume.batch() as batch:
        batch.write(block, at)


def by_dask(volume, block, at):
    az.store(da.from_array(block, chunks=5), volume, at=at)


def by_level(volume, block, at):
    az.open_array("v/0", "r+").write(block, at)


def by_level_batch(volume, block, at):
    with volume.levels[0].batch() as batch:
        batch.write(block, at)


def by_command(volume, block, at, path="v"):
    np.save("block.npy", block)
    cli("write", path, "block.npy", "--at", ",".join(map(str, at)))


def by_command_on_level(volume, block, at):
    by_command(volume, block, at, "v/0")


@pytest.mark.slow
@pytest.mark.parametrize(
    "write",
    [by_write, by_batch, by_dask, by_level, by_level_batch, by_command, by_command_on_level],
)
def test_zeros_count_and_missing_sections_do_not(write):
    volume = az.create_volume("v", **SMALL)
    volume.resize(upper=(9, 17, 15))
    for z, value in [(0, 90), (1, 0), (2, 30), (8, 0)]:
        write(volume, np.full((1, 17, 15), value, "uint8"), (z, 0, 0))
    found = volume.status()
    assert (found.stored, found.missing, found.blank[-1]) == ([[0, 3], [8, 9]], [[3, 8]], [8, 9])
    assert not found and found == status(exits=1)
    _, half, quarter = (level for _, level in levels())
    # Each stored section has the same say, and the odd last row and column are not dimmed.
    assert (half[0] == 45).all() and (half[1] == 30).all() and (quarter[0] == 40).all()
    assert az.verify("v").findings == ()


def test_sparse_spots_keep_their_mean_or_their_height():
    for method, mean in [("mean-stored", sparse().mean()), ("max", 200)]:
        volume = az.create_volume(method, downsample=method, **SMALL)
        volume.write(sparse(), (0, 0, 0))
        assert volume.levels[2][...].mean() == pytest.approx(mean, rel=0.02)


def test_an_old_pyramid_is_pointed_out_and_keeps_its_method():
    az.create_volume("v", downsample="mean-nonfill", **SMALL).write(sparse(), (0, 0, 0))
    as_release_0_2()
    assert "too bright" in cli("verify", "v").stderr
    az.open_volume("v", "r+").write(sparse()[:1], (11, 0, 0))
    assert levels()[2][1].max() == 200 and status()["unknown"] == [[8, 11]]
    cli("set", "v", "--downsample", "mean-stored")
    assert levels()[2][1][:2].mean() == pytest.approx(sparse().mean(), rel=0.02)
    assert levels()[2][1][2].mean() == pytest.approx(sparse()[0].mean(), rel=0.02)
    assert cli("verify", "v").stderr == ""
    az.create_volume("dense", downsample="mean-nonfill", **SMALL).write(noise((4, 9, 9)), (0, 0, 0))
    assert cli("verify", "dense").stderr == ""


def test_coarser_levels_cannot_be_written():
    volume = az.create_volume("v", **SMALL)
    volume.write(noise((4, 8, 8)), (0, 0, 0))
    before = files("v")
    with pytest.raises(ValueError, match="computed from level 0"):
        volume.levels[1][0] = 1
    np.save("block.npy", noise((1, 2, 2)))
    refused("write", "v/1", "block.npy", "--at", "0,0,0", saying=["computed from level 0"])
    assert files("v") == before


def test_a_strided_write_records_only_its_sections():
    (volume := az.create_volume("v", **SMALL)).resize(upper=(5, 4, 4))
    volume.levels[0][::2] = 8
    assert volume.status().missing == [[1, 2], [3, 4]] and (levels()[2][1] == 8).all()


@pytest.mark.slow
@pytest.mark.parametrize("is_old", [False, True])
def test_a_lost_shard_is_damage_until_its_files_come_again(is_old):
    deliver(range(7))
    az.ingest("in", "v", downsample="mean-nonfill" if is_old else None, **SMALL)
    if is_old:
        as_release_0_2()
    whole = levels()
    Path("v/0/c/1/0/0").unlink()
    for array in [base(), az.open_array("v/0")]:
        with pytest.raises(az.CorruptDataError, match="is lost"):
            array[5]
    refused("read", "v", "out.npy", saying=["c/1/0/0", "is lost"])
    for path in ["v", "v/0"]:
        refused("copy", path, "copy", saying=["is lost"])
    assert "is lost" in cli("verify", "v/0", status=1).stdout
    assert (status(exits=1)["lost"], status(exits=1)["stored"]) == ([[4, 7]], [[0, 4]])
    for flags in [[], ["--repair"]]:
        assert "z4.png, z5.png, z6.png" in cli("verify", "v", *flags, status=1).stdout

    save("late/z7.png", noise((32, 32)))
    refused("ingest", "late", "v", saying=["is lost", "z4.png"])
    with pytest.raises(az.CorruptDataError, match="is lost"):
        az.open_volume("v", "r+").write(noise((2, 2)), (5, 0, 0))
    az.open_volume("v", "r+").write(whole[0][1][4:, 16:], (4, 16, 0))
    for level in [1, 2]:
        equal(az.open_volume("v").levels[level][...], whole[level][1])

    cli("ingest", "in", "v")
    np.testing.assert_equal(levels(), whole)
    assert az.verify("v").findings == () and status()["stored"] == [[0, 7]]


def test_a_write_beside_a_lost_object_spares_the_coarse_chunk_that_they_share():
    volume = az.create_volume("v", chunks=(1, 4, 4), shards=(1, 4, 4), levels=2, sync=False)
    volume.write(noise((2, 8, 8)), (0, 0, 0))
    before = levels()[1][1]
    Path("v/0/c/0/0/1").unlink()
    with volume.batch() as batch:
        batch.write(np.full((2, 2, 2), 7), (0, 0, 0))
        batch.write(np.full((2, 2, 2), 7), (0, 6, 6))
    before[0, 0, 0] = before[0, 3, 3] = 7
    equal(volume.levels[1][...], before)
    volume.write(np.zeros((4, 4), "uint8"), (0, 0, 4))
    assert az.verify("v").findings == ()


def test_level_one_shows_a_loss_where_nothing_was_recorded():
    az.create_volume("v", downsample="mean-nonfill", **SMALL).write(noise((8, 16, 16)), (0, 0, 0))
    as_release_0_2()
    before = levels()[1][1]
    Path("v/0/c/1/0/0").unlink()
    assert "is lost" in cli("verify", "v", "--repair", status=1).stdout
    equal(az.open_volume("v").levels[1][...], before)


def test_zeros_and_trims_lose_nothing():
    volume = az.create_volume("v", **SMALL)
    volume.write(noise((12, 16, 16)), (0, 0, 0))
    volume.write(np.zeros((6, 16, 16), "uint8"), (4, 0, 0))
    volume.trim("z", before=1, after=2)
    volume.translate((8, 4, 0))
    volume.grow("z", after=3)
    assert volume.status(range(9, 21)).missing == [[18, 21]] and volume.status().stored == [[9, 18]]
    assert not base().at[12:].any() and az.verify("v").findings == ()


def test_a_repair_lists_what_another_tool_wrote():
    volume = az.create_volume("v", **SMALL)
    volume.write(np.full((8, 8), 10), (1, 0, 0))
    zarr.open_array("v/0")[0] = 30
    assert "not on record" in cli("verify", "v", status=1).stdout
    cli("verify", "v", "--repair")
    assert status()["stored"] == [[0, 2]] and (levels()[1][1] == 20).all()


def test_the_morning_report():
    deliver([0, 1, 2, 5, 6])
    save("in/z3.png", np.zeros((32, 32), "uint8"))
    deliver([7], (20, 32))
    sound = Path("in/z6.png").read_bytes()
    Path("in/z6.png").write_bytes(sound[:200])
    cli("ingest", "in", "v", status=1)
    found = status("--expect", "-1:10", "--files", "--at", "2,5,7", exits=1)
    assert found["stored"] == [[0, 4], [5, 6], [7, 8]]
    assert found["missing"] == [[-1, 0], [4, 5], [6, 7], [8, 10]]
    assert found["blank"] == [[3, 4]]
    assert found["odd_sized"] == [{"shape": [20, 32], "sections": [[7, 8]]}]
    assert [own["file"] for own in found["failed"]] == ["z6.png"] and found["failed"][0]["cause"]
    assert found["files"][1]["files"] == ["z1.png"] and found["files"][1]["when"].endswith("Z")
    assert [(own["file"], own["pixel"]) for own in found["at"]] == [("z2.png", [5, 7])]
    text = cli("status", "v", "--files", "--at", "2,5,7", status=1).stdout
    assert all(part in text for part in ["z 0:4, 5, 7", "z6.png", "20 x 32", "row 5, column 7"])

    cli("copy", "v", "copy")
    assert status(path="copy", exits=1)["failed"][0]["file"] == "z6.png"
    assert not any(
        str(Path.cwd()).encode() in Path("copy", key).read_bytes() for key in files("copy")
    )

    Path("in/z6.png").write_bytes(sound)
    deliver([4])
    cli("ingest", "in", "v")
    assert status()["stored"] == [[0, 8]] and az.open_volume("v").status().ok


def test_incomplete_times_and_channels_are_listed():
    volume = az.create_volume("v", channels=2, time_step=1)
    for t, c, depth in [(0, 0, 3), (0, 1, 3), (3, 0, 3), (3, 1, 2)]:
        volume.write(noise((depth, 4, 4)), (t, c, 0, 0, 0))
    assert status(exits=1)["incomplete"] == [
        {"times": [1, 3], "channel": 0, "missing": [[0, 3]]},
        {"times": [1, 3], "channel": 1, "missing": [[0, 3]]},
        {"times": [3, 4], "channel": 1, "missing": [[2, 3]]},
    ]


def test_a_section_that_moves_away_is_missing_again():
    deliver([0, 1])
    for z in [1, 2]:
        Path("t.csv").write_text(f"file,z,y,x\nin/z0.png,0,0,0\nin/z1.png,{z},0,0\n")
        cli("ingest", "--positions", "t.csv", "v", "--levels", "2", "--replace")
    cli("ingest", "--positions", "t.csv", "fresh", "--levels", "2")
    assert status(exits=1)["missing"] == [[1, 2]]
    np.testing.assert_equal(levels(), levels("fresh"))


@pytest.mark.parametrize(
    ("options", "stored"),
    [
        ({}, [[-3, -1], [0, 1]]),
        ({"form": "plain"}, [[0, 2], [3, 4]]),
        ({"form": "plain", "link": True, "pad": True}, None),
        ({"rebuild_levels": True, "chunks": (1, 4, 4)}, [[-3, -1], [0, 1]]),
    ],
)
def test_a_copy_has_the_record(options, stored):
    volume = az.create_volume("v", **SMALL)
    for z, value in [(-3, 9), (-2, 0), (0, 5)]:
        volume.write(np.full((8, 8), value), (z, 0, 0))
    az.copy("v", "copy", **options)
    end = base("copy").upper[0]
    assert status(path="copy", exits=1)["stored"] == (
        stored or [[end - 4, end - 2], [end - 1, end]]
    )
    assert az.verify("copy").findings == () and levels("copy")[1][1].max() == 9
    next(file for file in Path("copy/0/c").rglob("*") if file.is_file()).unlink()
    assert status(path="copy", exits=1)["lost"]


def test_a_label_has_its_own_record():
    deliver(range(3))
    label = az.ingest("in", "v").volume.labels.create("mito", "uint8")
    label.write(np.zeros((32, 32), "uint8"), (1, 0, 0))
    assert status(path="v/labels/mito")["stored"] == [[1, 2]]


def test_other_tools_volumes_are_known_by_their_data_or_not_at_all():
    volume = az.create_volume("ours", **SMALL)
    for z in [0, 2]:
        volume.write(noise((8, 8)), (z, 0, 0))
    az.copy("ours", "v", zarr_format=2)
    assert not list(Path("v").rglob("ambizarr*"))
    found = status("--expect", "0:4", exits=1)
    assert (found["stored"], found["unknown"], found["missing"]) == (
        [[0, 1], [2, 3]],
        [[1, 2]],
        [[3, 4]],
    )


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
def test_a_released_volume_has_a_status(release):
    volume = az.open_volume(ROOT / "tests/promises" / release / "volume")
    with_data = [
        z
        for z in range(volume.levels[0].lower[0], volume.levels[0].upper[0])
        if volume.levels[0].at[z].any()
    ]
    assert [z for run in volume.status().stored for z in range(*run)] == with_data


def test_a_volume_that_has_lost_its_record_gets_it_back():
    az.create_volume("v", **SMALL).write(noise((3, 8, 8)), (0, 0, 0))
    before = levels()
    shutil.rmtree("v/0/ambizarr-ingest")
    assert status()["stored"] == [[0, 3]] and not az.verify("v") and az.verify("v", repair=True)
    np.testing.assert_equal(levels(), before)


@pytest.mark.slow
def test_the_record_is_kept_and_replaced_in_any_store(place):
    how = {"storage_options": place.options, **SMALL}
    az.create_volume(place.path, **how).write(noise((9, 8, 8)), (0, 0, 0))
    volume = az.create_volume(place.path, overwrite=True, **how)
    for z in [0, 9]:
        volume.write(np.zeros((8, 8), "uint8"), (z, 0, 0))
    found = volume.status()
    assert (found.stored, found.missing, found.lost) == ([[0, 1], [9, 10]], [[1, 9]], [])


@pytest.mark.slow
def test_a_watcher_records_a_bad_file_until_it_is_stored():
    deliver([0, 1, 2])
    sound = Path("in/z1.png").read_bytes()
    Path("in/z1.png").write_bytes(b"no image")
    with running("ingest", "in", "v", "--watch"):
        eventually(
            lambda: [own["file"] for own in az.open_volume("v").status().failed] == ["z1.png"]
        )
        Path("in/z1.png").write_bytes(sound)
        eventually(lambda: az.open_volume("v").status(range(2)))
