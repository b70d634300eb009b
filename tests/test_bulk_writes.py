"""The short cuts of large writes and small reads give what the plain way gives."""

import itertools
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import ambizarr as az
import numpy as np
import pytest
import tifffile
import zarr
from support import base, equal, kill_ingest, noise, save, tensorstore
from zarr.codecs import BytesCodec, Crc32cCodec, TransposeCodec, ZstdCodec

# With this memory, sections of 24 x 20 bytes make batches of 16, and rounds of two batches.
ROUNDS = {"voxel_size": (4, 4, 4), "levels": 3, "memory": "32KiB", "sync": False}
THIN = {"chunks": (1, 8, 8), "shards": (1, 32, 32)}
THICK = {"chunks": (3, 6, 5), "shards": (3, 12, 20)}


def wide_noise(shape, dtype, seed=0):
    limits = np.iinfo(dtype)
    return np.random.default_rng(seed).integers(limits.min, limits.max, shape, dtype, True)


def sums(values, lower, step):
    """The sum of each coarse element's children."""
    for axis, (low, factor) in enumerate(zip(lower, step, strict=True)):
        starts = np.arange(-(low % factor), values.shape[axis], factor)
        values = np.add.reduceat(values, starts.clip(0), axis) if factor > 1 else values
    return values


def check(model, lower, stored=True):
    """Compares every level with exact means of `model`, in which the `stored` elements count."""
    volume = az.open_volume("v")
    wide = object if model.itemsize == 8 else np.int64
    weights, lower = np.broadcast_to(stored, model.shape).astype(wide), np.array(lower)
    model = model * weights.astype(model.dtype)
    for number, level in enumerate(volume.levels):
        if number:
            step = np.array(volume.factors[number]) // volume.factors[number - 1]
            total, weights = sums(model * weights, lower, step), sums(weights, lower, step)
            count, lower = np.maximum(weights, 1), lower // step
            floor = total // count
            model = (floor + (2 * (total % count) + floor % 2 > count)).astype(model.dtype)
        whole, starts = np.zeros(level.shape, model.dtype), lower - level.lower
        whole[tuple(map(slice, starts, starts + model.shape))] = model
        # Other readers know no negative bounds.
        found = level[...] if any(level.lower) else tensorstore(f"v/{number}").read().result()
        assert np.array_equal(found, whole), number
    assert az.verify("v").ok


@pytest.mark.slow
@pytest.mark.parametrize(("layout", "lower"), [("blocks", (-17, -3, 5)), ("sections", (1, 3, 5))])
def test_large_writes_and_overwrites_keep_every_level_true(layout, lower):
    volume = az.create_volume("v", "int32", (4, 4, 4), layout=layout)
    model = wide_noise((17, 500, 510), "int32")
    model[3:8, :200, :300] = 0
    volume.write(model, at=lower)
    check(model, lower)
    model = model[::-1] // 3
    volume.write(model, at=lower)
    check(model, lower)


@pytest.mark.slow
def test_a_large_write_replaces_whole_shards_unread_even_with_fill():
    volume = az.create_volume("v", "uint32", (4, 4, 4), chunks=(4, 64, 64), shards=(8, 256, 256))
    model = wide_noise((16, 512, 512), "uint32")
    volume.write(model, at=(0, 0, 0))
    Path("v/0/c/1/1/1").write_bytes(b"damaged")
    model[:8, :256] = 0
    volume.write(model, at=(0, 0, 0))
    check(model, (0, 0, 0))


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", "uint32", "int64", "uint64"])
@pytest.mark.parametrize(("shapes", "depth"), [(THIN, 4), (THICK, 4), (THICK, 9)])
def test_chunks_that_share_a_coarse_element_give_exact_means(dtype, shapes, depth):
    volume = az.create_volume("v", dtype, (depth, 4, 4), levels=3, sync=False, **shapes)
    model, lower = wide_noise((11, 23, 19), dtype), (-7, -5, 3)
    model[2:7, :14], model[8], model[9] = 0, np.iinfo(dtype).min, np.iinfo(dtype).max
    volume.write(model, at=lower)
    model[3:6] = model[8:] // 2
    volume.write(model[3:6], at=(-4, -5, 3))
    check(model, lower)


def sections(count=90, first=-41):
    model = noise((count, 24, 20))
    model[20:24] = 0
    for z, section in enumerate(model, first):
        save(f"in/z{z}.png", section)
    return model


@pytest.mark.slow
@pytest.mark.parametrize("shapes", [THIN, THICK])
def test_files_that_fail_within_rounds_count_for_nothing_until_they_are_mended(shapes):
    model, stored = sections(), np.ones((90, 1, 1), bool)
    for at in (15, 16, 63, 89):
        path, stored[at] = Path(f"in/z{at - 41}.png"), False
        path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(ValueError, match="4 of the files"):
        az.ingest("in", "v", **ROUNDS, **shapes)
    check(model[:89], (-41, 0, 0), stored[:89])
    sections()
    assert az.ingest("in", "v", memory=ROUNDS["memory"], sync=False).written == 4
    check(model, (-41, 0, 0))


@pytest.mark.slow
@pytest.mark.parametrize(("how", "after"), [("kill", 60), ("interrupt", 60)])
def test_a_round_that_is_cut_short_is_finished(how, after):
    def interrupt(done, total):
        if done >= after:
            raise KeyboardInterrupt

    model = sections()
    if how == "kill":
        kill_ingest("in", after, **ROUNDS, **THIN)
        az.verify("v", repair=True)
    else:
        with pytest.raises(KeyboardInterrupt):
            az.ingest("in", "v", progress=interrupt, **ROUNDS, **THICK)
        az.ingest("in", "v", memory=ROUNDS["memory"], sync=False)
    check(model, (-41, 0, 0))


@pytest.mark.slow
def test_rounds_of_two_ingests_that_share_every_coarse_element_converge():
    model = sections(80)
    az.ingest("in/z0.png", "v", **ROUNDS, **THIN)

    def ingest(first):
        files = [f"in/z{z}.png" for z in range(first, 39, 2)]
        az.ingest(files, "v", memory=ROUNDS["memory"], sync=False)

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(ingest, [-41, -40]))
    check(model, (-41, 0, 0))


@pytest.mark.slow
def test_rounds_span_times_and_channels():
    model = wide_noise((3, 2, 13, 12, 20), "int16")
    tifffile.imwrite("a.ome.tif", model, metadata={"axes": "TCZYX"}, photometric="minisblack")
    az.ingest("a.ome.tif", "v", at=-5, **ROUNDS, **THIN)
    check(model, (0, 0, -5, 0, 0))


@pytest.mark.parametrize("step", [-1, 2])
def test_a_stream_keeps_every_level_true_in_either_direction(step):
    volume = az.create_volume("v", "int16", (4, 4, 4), levels=3, sync=False, **THIN)
    frames, places = wide_noise((15, 21, 19), "int16"), 3 + step * np.arange(15)
    with volume.stream(at=3, step=step) as stream:
        for number, frame in enumerate(frames):
            stream.append(frame)
            if number % 5 == 2:
                stream.flush()
    rows = places - places.min()
    model, stored = np.zeros((rows.max() + 1, 21, 19), "int16"), np.zeros(rows.max() + 1, bool)
    model[rows], stored[rows] = frames, True
    check(model, (places.min(), 0, 0), stored[:, None, None])


def test_feathering_weighs_each_tile_by_the_distance_from_its_edge():
    total, weights, rows = np.zeros((70, 110)), np.zeros((70, 110)), ["file,z,y,x"]
    inside = np.minimum(np.arange(40), np.arange(40)[::-1]) + 0.5
    weight = np.minimum.outer(inside, inside)
    for number, (y, x) in enumerate([(0, 35), (3, 0), (7, 70), (30, 20), (29, 59)]):
        tile = noise((40, 40), seed=number)
        rows.append(f"{save(f'{number}.png', tile)},0,{y},{x}")
        total[y : y + 40, x : x + 40] += weight * tile
        weights[y : y + 40, x : x + 40] += weight
    Path("at.csv").write_text("\n".join(rows))
    az.ingest(None, "v", positions="at.csv", blend="feather", sync=False)
    assert np.abs(base()[0] - total / weights.clip(0.5)).max() < 0.501


@pytest.mark.parametrize(
    "codecs",
    [
        None,
        {"compressors": ZstdCodec()},
        {"compressors": ZstdCodec(checksum=True)},
        {"compressors": [ZstdCodec(level=-3), Crc32cCodec()]},
        {"compressors": [Crc32cCodec(), ZstdCodec()]},
        {"serializer": BytesCodec(endian="big"), "filters": TransposeCodec(order=(2, 0, 1))},
    ],
)
def test_a_part_of_a_zstd_chunk_reads_as_in_the_whole(codecs):
    shape = (16, 128, 128)
    model = noise(shape, "uint16")
    model[5:9] = model[0]
    if codecs is None:
        az.create_array("a", shape, "uint16", shape, sync=False)[...] = model
    else:
        zarr.create_array("a", shape=shape, chunks=shape, dtype="uint16", **codecs)[...] = model
    array, picks = az.open_array("a"), [0, 3, 4, 15, slice(11, None, -4)]
    for key in itertools.product(picks, [0, 127], [0, 31, 32, slice(127, None, -9)]):
        equal(array[key], model[key])


BESIDE_A_STREAM = """
import os, numpy as np, ambizarr as az
def used():
    return int(open("/proc/self/statm").read().split()[1]) * os.sysconf("SC_PAGE_SIZE")
array, text = az.create_array("a", 1, str, compressor=None, sync=False), "x" * 2**19
with az.create_volume("v", sync=False).stream() as stream:
    stream.append(np.ones((8, 8), "uint8"))
    for number in range(30):
        array[0] = f"{text}{number}"
        before = used() if number <= 6 else before
    print((used() - before) >> 20)
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_memory_does_not_pile_up_while_a_stream_is_open():
    assert int(subprocess.check_output([sys.executable, "-c", BESIDE_A_STREAM])) < 10
