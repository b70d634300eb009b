"""Real processes, racing and being killed, on a disk and on S3."""

import itertools
import multiprocessing
import os
import resource
import subprocess
import time
from pathlib import Path

import ambizarr as az
import numpy as np
import pytest
import zarr
from support import COMMAND, cli, equal, files, noise

pytestmark = pytest.mark.slow

PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(["ambizarr.mdio", "pytest", "tensorstore", "zarr"])


def together(work, arguments):
    with PROCESSES.Pool(len(arguments)) as pool:
        return pool.starmap(work, arguments, chunksize=1)


def write_cells(array, worker):
    for cell in range(worker, 192, 4):
        array[cell] = cell + 1


def test_four_processes_in_one_shard_lose_nothing(place):
    array = az.create_array(place.path, 192, "int32", 8, 192, storage_options=place.options)
    together(write_cells, [(array, worker) for worker in range(4)])
    equal(array[:], np.arange(192) + 1)


def add_rows(array, worker):
    add = array.prepend if worker % 2 else array.append
    return [(add([worker, row]).start, [worker, row]) for row in range(1, 51)]


def test_appenders_at_both_ends_lose_nothing(place):
    array = az.create_array(
        place.path, (0, 2), "int32", (4, 2), (32, 2), storage_options=place.options
    )
    taken = sorted(itertools.chain(*together(add_rows, [(array, worker) for worker in range(4)])))
    array.refresh()
    assert (array.lower, array.upper) == ((-100, 0), (100, 2))
    equal(array[...], [row for _, row in taken])


def test_a_stale_handle_keeps_growth_and_the_rest_of_an_edge_chunk(place):
    stale = az.create_array(place.path, 6, "uint8", 4, 8, lower=1, storage_options=place.options)
    other = az.open_array(place.path, "r+", storage_options=place.options)
    other.prepend([7, 8])
    other.append([9])
    stale[:] = 1
    stale.attrs["touched"] = True
    stale.write([2], at=9, grow=True)
    equal(stale[:], [7, 8, 1, 1, 1, 1, 1, 1, 9, 0, 2])


def write_for_ever(array, acknowledged):
    for value in itertools.count(acknowledged.value + 1):
        array[...] = noise(array.shape, "int32") + 1000 * value
        acknowledged.value = value


def test_twenty_kills_tear_no_shard(place):
    array = az.create_array(
        place.path,
        (2, 200, 500),
        "int32",
        (1, 50, 500),
        (1, 200, 500),
        storage_options=place.options,
    )
    acknowledged = PROCESSES.RawValue("i", 0)
    for kill in range(20):
        before, writer = (
            acknowledged.value,
            PROCESSES.Process(target=write_for_ever, args=(array, acknowledged)),
        )
        writer.start()
        while acknowledged.value == before and writer.is_alive():
            time.sleep(0.001)
        time.sleep(kill * 0.0011)
        writer.kill()
        writer.join()
        assert acknowledged.value > before, "the writer failed, rather than being killed"
        for shard in array[...] // 1000:
            assert shard.min() == shard.max() and shard.min() - acknowledged.value in (0, 1)
    cli("verify", place.path, "--repair", *place.flags)


def test_verify_reports_by_key_and_mends_without_guessing():
    theirs = zarr.create_array("a", data=noise((8, 8)), chunks=(2, 2), shards=(4, 4))
    theirs.resize((8, 5))
    Path("a/c/0/1.ambizarr-tmp").write_bytes(b"half")
    Path("a/c/1/0").write_bytes(damaged := Path("a/c/1/0").read_bytes()[:-3])
    report = cli("verify", "a", status=1).stdout
    assert all(
        part in report
        for part in ["c/0/1.ambizarr-tmp", "c/1/1: holds data outside", "c/1/0: the checksum"]
    )
    cli("verify", "a", "--repair", status=1)
    assert (
        cli("verify", "a", status=1).stdout.count("\n") == 1
        and Path("a/c/1/0").read_bytes() == damaged
    )
    ours = az.open_array("a", "r+")
    ours.grow(1, after=3)
    equal(ours[:4], np.pad(noise((8, 8))[:4, :5], [(0, 0), (0, 3)]))


def test_repair_is_safe_beside_a_growing_writer(place):
    array = az.create_array(
        place.path, (0, 2), "int32", (4, 2), (16, 2), storage_options=place.options
    )
    with PROCESSES.Pool(2) as pool:
        job = pool.starmap_async(add_rows, [(array, 0), (array, 1)], chunksize=1)
        while not job.ready():
            assert cli("verify", place.path, "--repair", *place.flags).stdout.endswith(": ok\n")
        taken = sorted(itertools.chain(*job.get()))
    array.refresh()
    equal(array[...], [row for _, row in taken])


def test_a_flipped_byte_is_detected_under_default_codecs():
    cli("create", "a", "--shape", "1000", "--dtype", "uint8")
    az.open_array("a", "r+")[:] = noise(1000)
    stored = bytearray(Path("a/c/0").read_bytes())
    stored[500] ^= 4
    Path("a/c/0").write_bytes(stored)
    with pytest.raises(az.CorruptDataError, match=r"c/0.*checksum"):
        az.open_array("a")[:]


def test_a_disk_that_takes_no_more_leaves_the_old_data_whole():
    az.create_array("a", 100_000, "uint8")[:] = noise(100_000)
    np.save("new.npy", noise(100_000, seed=1))
    before = files("a")
    done = subprocess.run(
        [COMMAND, "write", "a", "new.npy", "--at", "0"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000)),
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1 and "a/c/0" in done.stderr and files("a") == before
