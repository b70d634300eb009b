import json
import shutil
from pathlib import Path

import ambizarr as az
import pytest
import tensorstore as ts
import zarr
from support import ask, equal, noise, refused, served


def test_stock_readers_read_it_and_a_url_keeps_its_meaning(place):
    volume = az.create_volume(
        place.path, levels=2, chunks=(2, 8, 8), shards=(4, 16, 16), storage_options=place.options
    )
    volume.write(model := noise((5, 20, 20)), at=(-3, -8, 0))
    with served(place.path, *place.flags) as urls:
        level = ts.open({"driver": "zarr3", "kvstore": f"{urls['zarr']}/0/"}).result()
        equal(level.read().result(), model)
        volume.write(noise((2, 30, 30), seed=1), at=(-5, -11, -1))
        equal(level.read().result(), model)
        equal(zarr.open_group(urls["zarr"], mode="r")["0"][...], model)
        equal(az.open_volume(urls["zarr"]).levels[0][...], model)
        newest = json.loads(ask(urls["viewer"] + "state")[2])["snapshot"]
        equal(
            zarr.open_group(f"{urls['viewer']}{newest}/zarr", mode="r")["1"][...],
            volume.levels[1][...],
        )


def test_http():
    az.create_array("a", 8, "uint8", 8, compressor="none", checksum=False)[:] = range(8)
    Path("secret").write_text("secret")
    with served("a") as urls:
        chunk = f"{urls['zarr']}/c/0"
        status, headers, body = ask(chunk)
        assert (status, body, headers["access-control-allow-origin"]) == (200, bytes(range(8)), "*")
        assert ask(chunk, "HEAD")[1]["content-length"] == "8"
        for part, answer in [("2-3", b"\2\3"), ("-2", b"\6\7"), ("7-99", b"\7")]:
            assert ask(chunk, range=f"bytes={part}")[::2] == (206, answer)
        assert [
            ask(chunk, **asked)[0]
            for asked in [{"range": "bytes=8-"}, {"if_none_match": headers["etag"]}]
        ] == [416, 304]
        assert [ask(chunk, method)[0] for method in ["PUT", "DELETE", "OPTIONS"]] == [405, 405, 204]
        root = urls["viewer"].rsplit("/", 2)[0]
        outside = [
            f"{urls['zarr']}/../secret",
            f"{urls['zarr']}/%2e%2e%2fsecret",
            f"{root}/",
            f"{root}/{'0' * 32}/0/zarr/c/0",
        ]
        assert [ask(url)[0] for url in outside] == [404] * 4
        assert (
            root.startswith("http://127.0.0.1:")
            and "access-control-allow-origin" not in ask(f"{root}/")[1]
        )


def test_an_old_url_fails_rather_than_misleads():
    az.create_array("a", (8, 8), "uint8", (4, 4))[...] = model = noise((8, 8))
    with served("a") as urls:
        old = ts.open({"driver": "zarr3", "kvstore": f"{urls['zarr']}/"}).result()
        az.open_array("a", "r+").trim(0, before=4)
        equal(old[4:].read().result(), model[4:])
        assert ask(f"{urls['zarr']}/c/0/0")[0] == 409
        az.create_array("a", (4, 8), "uint8", (2, 8), lower=(4, 0), overwrite=True)[...] = model[4:]
        with pytest.raises(ValueError, match="replaced"):
            old[4:].read().result()
        newest = json.loads(ask(urls["viewer"] + "state")[2])["snapshot"]
        equal(zarr.open_array(f"{urls['viewer']}{newest}/zarr", mode="r")[...], model[4:])
        shutil.rmtree("a")
        assert ask(f"{urls['viewer']}{newest}/zarr/c/0/0")[0] == 409


def test_serving_can_start_before_the_data():
    refused("serve", "v", saying=["--wait"])
    with served("v", "--wait") as urls:
        assert ask(f"{urls['zarr']}/zarr.json")[0] == 500
        az.create_volume("v").write(model := noise((2, 8, 8)), (0, 0, 0))
        equal(zarr.open_group(urls["zarr"], mode="r")["0"][...], model)
