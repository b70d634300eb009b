"""Sections that arrive one at a time, and a volume that many workers write."""

import os
import signal
from pathlib import Path

import ambizarr as az
import dask.array as da
import numpy as np
import pytest
from distributed import Client, LocalCluster, get_task_stream
from support import base, cli, equal, eventually, files, levels, noise, refused, running, save

pytestmark = pytest.mark.slow

SMALL = {"chunks": (2, 8, 8), "shards": (4, 16, 16), "levels": 3, "sync": False}


def deliver(*sections):
    return [save(f"in/z{z}.png", noise((40, 40), seed=z + 99)) for z in sections]


@pytest.fixture(scope="module")
def client():
    how = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=2, **how) as cluster, Client(cluster, set_as_default=False) as own:
        yield own


def test_a_section_that_arrives_alone_rewrites_no_other():
    written = 0
    for z in range(-4, 4):
        before = files("v")
        az.ingest(save(f"z{z}.png", noise((600, 600), seed=z + 9)), "v", layout="sections")
        changed = [key for key, stamp in files("v").items() if before.get(key) != stamp]
        written += sum(Path("v", key).stat().st_size for key in changed)
        assert sum(key.startswith("0/c/") for key in changed) == 1
    assert written < 1.5 * sum(Path("v", key).stat().st_size for key in files("v"))
    cli("copy", "v", "archive", "--layout", "blocks", "--memory", "16MiB")
    assert base("archive").chunks == (16, 128, 128)
    np.testing.assert_equal(levels("archive"), levels())
    refused("ingest", "z0.png", "archive", "--layout", "sections", saying=["layout blocks"])


def test_gathering_waits_for_a_layer_and_stores_the_rest_at_the_end():
    deliver(0, 1, 2, 5)
    with running(
        "ingest", "in", "v", "--watch", "--gather", "1h", "--shards", "4,64,64"
    ) as process:
        next(line for line in process.stderr if "pattern" in line)
        assert not Path("v").exists()
        deliver(3)
        assert "stored 4 images" in process.stdout.readline()
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 0
    assert [section.any() for section in base()[...]] == [1, 1, 1, 1, 0, 1]
    deliver(-1)
    with running("ingest", "in", "v", "--watch", "--gather", "1s"):
        eventually(lambda: base().lower[0] == -1)


def test_dask_stores_a_volume_with_its_pyramid():
    model = noise((21, 50, 40))
    az.create_volume("whole", **SMALL).write(model, (-8, -3, 0))
    az.store(da.from_array(model, chunks=7), az.create_volume("v", **SMALL), at=(-8, -3, 0))
    np.testing.assert_equal(levels(), levels("whole"))
    assert az.verify("v")
    (flat := az.create_volume("flat")).resize(upper=(2, 300, 4))
    flat.levels[0][:, :200] = 1
    assert az.verify("flat")
    az.store(da.ones((2, 300, 4), dtype="uint8"), flat.levels[0])
    assert az.verify("flat")
    assert az.open_volume("flat").levels[1][...].all()


def test_a_cluster_gives_the_levels_of_one_process(client, place):
    deliver(*range(-9, 10))
    np.save("in/z10.npy", noise((7, 30, 50)))
    az.ingest("in", "alone", **SMALL)
    how = {"client": client, "storage_options": place.options, **SMALL}
    assert az.ingest("in", place.path, **how).written == 26
    assert az.ingest("in", place.path, **how).skipped == 26
    assert az.verify(place.path, storage_options=place.options)
    az.copy(place.path, "v", storage_options=place.options)
    np.testing.assert_equal(levels(), levels("alone"))


def test_a_cluster_copies_and_verifies(client):
    volume = az.create_volume("v", **SMALL)
    volume.write(noise((9, 40, 40)), (-3, 0, 0))
    for options in [{}, {"link": True, "pad": True}, {"zarr_format": 2}]:
        az.copy("v", "alone", form="plain", overwrite=True, **options)
        with get_task_stream(client) as tasks:
            az.copy("v", "shared", form="plain", overwrite=True, client=client, **options)
        assert len(tasks.data) >= 3 and az.verify("shared", client=client)
        np.testing.assert_equal(levels("shared"), levels("alone"))
    Path("v/1/c/0/0/0").unlink()
    for problem in ["unfinished", "damaged"]:
        found = az.verify("v", client=client).findings
        assert found == az.verify("v").findings and found[0].problem == problem
        Path("v/0/c/0/1/1").write_bytes(b"damage")


def test_a_cluster_places_tiles_again(client):
    paths = deliver(*range(12))
    for shift in (0, 7.5):
        rows = [
            f"{path},{at // 2 + int(shift) * (at == 3)},{shift},{at % 2 * 30}"
            for at, path in enumerate(paths)
        ]
        Path("at.csv").write_text("\n".join(["file,z,y,x", *rows]))
        az.ingest(None, "v", positions="at.csv", client=client, replace=True, **SMALL)
    az.ingest(None, "fresh", positions="at.csv", **SMALL)
    np.testing.assert_equal(levels(), levels("fresh"))


def test_an_interrupted_driver_is_finished_by_the_next(client):
    deliver(*range(-12, 12))

    def interrupt(done, total):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        az.ingest("in", "v", client=client, progress=interrupt, **SMALL)
    eventually(
        lambda: not any(client.run(lambda dask_worker: len(dask_worker.state.tasks)).values())
    )
    assert not az.verify("v")
    az.ingest("in", "v", client=client, **SMALL)
    equal(base()[...], [noise((40, 40), seed=z + 99) for z in range(-12, 12)])
    assert az.verify("v")
    az.ingest("in", "alone", **SMALL)
    np.testing.assert_equal(levels(), levels("alone"))


def mosaic():
    """Four sections of 7 x 7 overlapping tiles, some of them turned."""
    rows = ["file,z,y,x,yy,yx,xy,xx"]
    for at, (z, y, x) in enumerate(np.ndindex(4, 7, 7)):
        turn = 0.05 * (z % 2)
        path = save(f"in/{at}.png", noise((12, 12), seed=at))
        rows.append(f"{path},{z - 2},{y * 10 - 7},{x * 10 + z / 2},1,{turn},{-turn},1")
    Path("at.csv").write_text("\n".join(rows))
    return {"positions": "at.csv", **SMALL}


@pytest.mark.parametrize("blend", ["last", "feather"])
def test_a_mosaic_is_split_within_its_sections(client, blend):
    how = mosaic() | {"blend": blend}
    az.ingest(None, "alone", **how)
    assert az.ingest(None, "v", dry_run=True, **how).plan["tasks"] == 8
    assert az.ingest(None, "v", client=client, **how).written == 196
    np.testing.assert_equal(levels(), levels("alone"))
    # The records are those of one process, checksums included.
    for path in Path("in").iterdir():
        path.touch()
    assert az.ingest(None, "v", **how).skipped == 196 and az.verify("v")


def test_a_cluster_leaves_out_a_file_that_does_not_decode(client):
    how = mosaic()
    whole = Path("in/80.png").read_bytes()
    Path("in/80.png").write_bytes(whole[:-40])
    for path, own in [("alone", None), ("v", client)]:
        with pytest.raises(ValueError, match=r"80\.png"):
            az.ingest(None, path, client=own, **how)
    np.testing.assert_equal(levels(), levels("alone"))
    Path("in/80.png").write_bytes(whole)
    assert az.ingest(None, "v", client=client, **how).written == 1
    az.ingest(None, "fresh", **how)
    np.testing.assert_equal(levels(), levels("fresh"))


def test_a_cluster_overwrites_and_numbers_files(client):
    az.create_array("v", (3,), "int8")
    for name in "abcdef":
        save(f"in/{name}.png", noise((40, 40), seed=ord(name)))
    az.ingest("in", "v", client=client, overwrite=True, order="name", **SMALL)
    az.ingest("in", "alone", order="name", **SMALL)
    np.testing.assert_equal(levels(), levels("alone"))
    assert az.verify("v")


def test_a_lost_worker_costs_only_its_tasks(client):
    deliver(*range(-20, 20))
    victims = [min(client.run(os.getpid).values())]

    def kill(done, total):
        while victims:
            os.kill(victims.pop(), signal.SIGKILL)

    assert az.ingest("in", "v", client=client, progress=kill, **SMALL).written == 40
    az.ingest("in", "alone", **SMALL)
    np.testing.assert_equal(levels(), levels("alone"))
    # The killed worker may have left a temporary file, and nothing else.
    assert {found.problem for found in az.verify("v").findings} <= {"leftover"} and not victims


def test_a_cluster_draws_a_tile_that_straddles_its_windows(client):
    save("a.png", tile := noise((4, 4)))
    Path("at.csv").write_text("file,z,y,x\na.png,0,14,14\n")
    az.ingest(None, "v", positions="at.csv", client=client, **SMALL)
    equal(base().at[0, 14:18, 14:18], tile)
