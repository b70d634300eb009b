"""What `serve` and `zarr_store` hand to readers: tags, codecs, old snapshots and messages."""

import itertools
import json
import pickle
import shutil
import sys
from pathlib import Path
from urllib.parse import quote

import ambizarr as az
import numcodecs
import numpy as np
import pytest
import tensorstore as ts
import zarr
from support import ask, document, equal, need, noise, running, served

pytestmark = pytest.mark.filterwarnings("ignore:Numcodecs codecs")


def test_every_route_tags_what_it_holds():
    array = az.create_array("a", (1, 8), "uint8", (1, 8), compressor="none")
    array[...] = noise((1, 8))
    with served("a") as urls:
        routes = ["0/zarr/c/0/0", "0/zarr2/0/0", "0/values/?0:1,0:8", "0/exact/?0:1,0:8"]
        routes = [urls["viewer"] + route for route in [*routes, "0/stored/?1@0:1,0:8", "state"]]
        tags = [ask(route)[1]["etag"] for route in routes]

        def statuses(**asked):
            each = ({name: own or tag for name, own in asked.items()} for tag in tags)
            return {ask(route, **own)[0] for route, own in zip(routes, each, strict=True)}

        assert statuses(if_none_match=None) == {304} and statuses(if_match=None) == {200}
        assert statuses(if_range=None, range="bytes=0-0") == {206}
        array[...] = noise((1, 8), seed=1) * (np.arange(8) > 0)
        array.attrs["changed"] = True
        assert statuses(if_none_match=None) == {200} and statuses(if_match=None) == {412}
        assert statuses(if_range=None, range="bytes=0-0") == {200}


def test_ranges_beyond_the_ordinary():
    az.create_array("a", 8, "uint8", 8, compressor="none", checksum=False)[:] = range(8)
    with served("a") as urls:
        chunk = f"{urls['zarr']}/c/0"
        for part in ["-99", "0-1,4-5", "5-2", "x", f"0-{2**64 - 1}"]:
            assert ask(chunk, range=f"bytes={part}")[2] == bytes(range(8)), part
        for part in ["-0", "8-9", f"{2**64 - 1}-"]:
            status, headers, _ = ask(chunk, range=f"bytes={part}")
            assert (status, headers["content-range"]) == (416, "bytes */8"), part


FOREIGN = {
    "zlib": numcodecs.Zlib(),
    "bz2": numcodecs.BZ2(),
    "lz4": numcodecs.LZ4(),
    "fletcher32": numcodecs.Fletcher32(),
    "shuffle": numcodecs.Shuffle(4),
    "delta": numcodecs.Delta("<f4"),
    "bitround": numcodecs.BitRound(12),
    "pcodec": numcodecs.PCodec(),
    "gzip-at-no-level": numcodecs.GZip(-1),
}


def test_codecs_that_are_not_standard_are_decoded():
    model, root = noise((6, 5), "float32"), zarr.create_group("g", zarr_format=2)
    for name, codec in FOREIGN.items():
        root.create_array(name, data=model, chunks=(4, 4), filters=[codec], compressors=None)
    az.upgrade("g")
    inner = zarr.codecs.ShardingCodec(chunk_shape=(1, 2))
    zarr.create_array("g/nested", data=model, chunks=(2, 4), shards=(4, 4), serializer=inner)
    az.create_array("g/zfp", (6, 5), "float32", (4, 4), compressor="zfp:0.0001")[...] = model
    az.create_array("g/ours", (6, 5), "float32", (4, 4))[...] = model
    view = zarr.open_group(az.zarr_store("g"), mode="r")
    with served("g") as urls:
        for name in [*FOREIGN, "nested", "zfp", "ours"]:
            shown = ts.open({"driver": "zarr3", "kvstore": f"{urls['zarr']}/{name}/"}).result()
            for found in [shown.read().result(), view[name][...]]:
                np.testing.assert_allclose(found, model, atol=1e-4, err_msg=name)
            codecs = json.loads(ask(f"{urls['zarr']}/{name}/zarr.json")[2])["codecs"]
            assert codecs == document("g/ours")["codecs"][: None if name == "ours" else 1]


@pytest.mark.slow
def test_changes_of_bounds_take_little_memory_and_old_urls_stay():
    need(sys.platform == "linux", "it reads /proc")
    volume = az.create_volume("v", levels=4, sync=False)
    volume.write(model := noise((2, 16, 16)), (0, 0, 0))
    with running("serve", "v", "--json") as process:
        viewer = json.loads(process.stdout.readline())["viewer"]

        def resident_after(changes):
            for _ in range(changes):
                volume.grow("z", before=1)
                ask(viewer + "state")
            return int(Path(f"/proc/{process.pid}/statm").read_text().split()[1]) * 4096

        settled = resident_after(40)
        assert resident_after(160) - settled < 160 * 20_000
        for number in [0, 7, 200]:
            for route in ["zarr", "zarr2"]:
                level = zarr.open_group(f"{viewer}{number}/{route}", mode="r")["0"]
                equal(level[number:], model)
        assert json.loads(ask(f"{viewer}7/stored/?0@-7:2,0:16,0:16")[2]) == [[0, 2, "stored"]]
        assert ask(f"{viewer}201/zarr/zarr.json")[0] == 404


def test_a_client_is_told_of_no_local_folder(tmp_path):
    path = tmp_path / "patient-7" / "v"
    az.create_volume(path, levels=1).write(noise((2, 8, 8)), (0, 0, 0))
    with served(path) as urls:
        routes = ["state", "0/zarr/zarr.json", "0/zarr2/.zmetadata", "0/values/0?9:99,0:1,0:1"]
        replies = [ask(urls["viewer"] + route) for route in routes]
        az.open_volume(path, "r+").trim("z", before=1)
        replies.append(ask(f"{urls['zarr']}/0/c/0/0/0"))
        assert replies[-1][0] == 409 and replies[-1][2].startswith(b"v/0: ")
        assert ask(f"{urls['zarr']}/0/ambizarr-ingest/0.json")[0] == 404
        assert not any(b"patient-7" in reply[2] for reply in replies)


def test_a_view_shows_no_fill_for_a_coarse_level_that_is_lost():
    volume = az.create_volume("v", levels=3, chunks=(4, 8, 8), shards=(4, 8, 8))
    volume.write(np.full((4, 8, 8), 9, "uint8"), (0, 0, 0))
    # These have no coarse objects, and rightly read as fill.
    faint = np.zeros((4, 8, 8), "uint8")
    faint[0, 0, 0] = 1
    volume.write(faint, (0, 0, 64))
    stores = [az.zarr_store("v"), pickle.loads(pickle.dumps(az.zarr_store("v")))]
    for store in stores:
        equal(zarr.open_array(store, path="2", mode="r")[...], volume.levels[2][...])
    for lost in "210":
        shutil.rmtree(f"v/{lost}/c")
        for store, level in itertools.product(stores, {"2", lost}):
            with pytest.raises(Exception, match="is lost"):
                zarr.open_array(store, path=level, mode="r")[0, 0, 0]


def test_a_loss_shows_where_a_narrow_level_straddles_two_objects():
    volume = az.create_volume("v", levels=3, chunks=(4, 8, 8), shards=(4, 8, 8), form="bounds")
    pixels = np.zeros((4, 4, 4), "uint8")
    # The first half is too faint to reach level 2.
    pixels[0, 0, 0], pixels[:, 2:] = 6, 200
    volume.write(pixels, (0, 14, 0))
    shutil.rmtree("v/2/c"), shutil.rmtree("v/1/c/0/1")
    with pytest.raises(Exception, match="is lost"):
        zarr.open_array(az.zarr_store("v"), path="2", mode="r")[...]


@pytest.mark.filterwarnings("ignore:.*pyramid is unfinished")
def test_a_view_leaves_out_the_levels_that_are_not_yet_built():
    import dask.array as da

    volume = az.create_volume("v", levels=2)
    volume.write(np.ones((2, 4, 4), "uint8"), (0, 0, 0))
    with served("v") as urls:
        writing = az.store(da.ones((2, 4, 4), dtype="uint8"), volume, (2, 0, 0), compute=False)
        shown = zarr.open_group(pickle.loads(pickle.dumps(az.zarr_store("v"))), mode="r")
        assert [own["path"] for own in shown.attrs["ome"]["multiscales"][0]["datasets"]] == ["0"]
        assert list(shown) == ["0"]
        assert [ask(f"{urls['live']}/1/{key}")[0] for key in ["zarr.json", "c/0/0/0"]] == [409] * 2
        writing.compute(scheduler="synchronous")
        equal(zarr.open_group(urls["live"], mode="r")["1"][...], np.ones((2, 2, 2), "uint8"))


@pytest.mark.parametrize("version", [2, 3])
def test_names_that_a_url_must_escape_are_read(version):
    root = zarr.create_group("g")
    names = ["run", "run#1", "run#2", "why?", "why? not+so", "5%25", "50%", "a%41", "a?b#c"]
    for number, name in enumerate(names):
        root.create_array(name, data=np.arange(1, 4) + number, chunks=(2,))
    with served("g") as urls:
        url = urls["live"].replace("v3.zarr", f"v{version}.zarr")
        shown = zarr.open_group(url, mode="r", zarr_format=version)
        assert sorted(shown) == sorted(name.replace("#", "%23") for name in names)
        for name in names:
            equal(shown[name.replace("#", "%23")][...], root[name][...])
            spec = {"driver": {2: "zarr", 3: "zarr3"}[version], "kvstore": f"{url}/{quote(name)}/"}
            equal(ts.open(spec).result().read().result(), root[name][...])
        for name in ["run#2", "a?b#c"]:
            with pytest.raises(Exception, match="400"):
                zarr.open_array(f"{url}/{name}", mode="r", zarr_format=version)[...]
