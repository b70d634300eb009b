"""The gate reaches nodes behind web servers and in plain folders, for as long as they are read."""

import hashlib
import json
import os
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import ambizarr as az
import numpy as np
import pytest
import services
import xarray as xr
import zarr
from support import ask, cli, document, equal, eventually, noise, refused, save, served


class Tagging(SimpleHTTPRequestHandler):
    """Tags files by their content. The server's `before` may give another status."""

    def send_head(self):
        status = self.server.before(self.path)
        return self.send_error(status) if status else super().send_head()

    def end_headers(self):
        if (path := Path(self.path.lstrip("/"))).is_file():
            self.send_header("etag", f'"{hashlib.md5(path.read_bytes()).hexdigest()}"')
        super().end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def web():
    with ThreadingHTTPServer(("127.0.0.1", 0), Tagging) as server:
        server.before, server.url = lambda path: None, f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


def array(path, value):
    az.create_array(path, 4, "uint8", 1)[:] = value


def volume(path, value):
    az.create_volume(path).write(np.full((1, 2, 2), value, "uint8"), (0, 0, 0))


def leave_dead_work(path):
    group = document(path)
    pending = [{"id": "ab", "work": "survey", "what": "a survey"}]
    group["attributes"]["ambizarr:intent"] = {"version": 2, "pending": pending}
    Path(path, "new.json").write_text(json.dumps(group))
    Path(path, "new.json").replace(Path(path, "zarr.json"))


@pytest.mark.slow
@pytest.mark.parametrize("make", [array, volume])
def test_an_overwrite_behind_a_web_server_stops_a_copy(web, make):
    make("old", 1), make("new", 2)
    az.copy("old", "a")
    for path in Path("a").rglob("zarr.json"):
        os.utime(path, (10**9, 10**9))
    cli("copy", f"{web.url}/a", "undisturbed")
    once = threading.Lock()

    def overwrite(path):
        if "/c/" in path and once.acquire(blocking=False):
            az.copy("new", "a", overwrite=True)
            return 404

    web.before = overwrite
    refused("copy", f"{web.url}/a", "out", saying=["while it was being read"])
    assert not Path("out").exists()


@pytest.mark.slow
def test_a_web_server_may_refuse_what_lies_above(web):
    array("a", 1)
    web.before = lambda path: None if path.startswith("/a/") else 400
    cli("read", f"{web.url}/a", "out.npy")
    equal(np.load("out.npy"), [1] * 4)


@pytest.mark.slow
def test_a_running_ingest_on_a_disk_is_seen_to_run_through_a_web_server(web):
    volume("v", 1), save("in/z1.png", noise((2, 2)))
    shown = []

    def look(*_):
        if not shown and "ambizarr:intent" in document("v")["attributes"]:
            shown.append(az.zarr_store(f"{web.url}/v"))

    az.ingest("in", "v", progress=look)
    assert shown and not Path("v/.ambizarr-work").exists()


def test_a_node_in_a_plain_folder_passes_the_gate():
    az.create_group("r"), az.create_group("r/extra/g"), array("r/extra/g/a", 1)
    cli("copy", "r", "whole")
    leave_dead_work("r/extra/g")
    refused("copy", "r", "out", saying=["a survey is unfinished"])
    moving = {"work": "create", "what": "a copy", "replaces": True, "stage": "moving"}
    Path("whole/extra/g/zarr.json").unlink(), Path("whole/extra/g/.ambizarr-work").mkdir()
    record = json.dumps({"version": 2, "id": "ab"} | moving)
    Path("whole/extra/g/.ambizarr-work/intent.json").write_text(record)
    refused("copy", "whole", "out", saying=["not yet in its place"])


@pytest.mark.parametrize("path", ["g/labels/a", "g/two/folders/a"])
def test_work_above_plain_folders_concerns_what_is_in_them(path):
    az.create_group("g"), array(path, 1), leave_dead_work("g")
    for command in ("copy", "read"):
        refused(command, path, "out.npy", saying=["a survey is unfinished"])
    cli("verify", path, status=1)


@pytest.mark.slow
@pytest.mark.parametrize("member", ["", "/b"])
def test_a_write_that_both_rewrites_and_grows_stops_a_copy(proxy, s3, url, member):
    def series(labels, value):
        return xr.Dataset({name: ("t", [value] * len(labels)) for name in "ab"}, {"t": labels})

    options, once = {"storage_options": services.options(s3)}, threading.Lock()
    series([1, 2, 3], 1.0).to_zarr("g", consolidated=False)
    az.copy("g", url, **options)

    def write(request):
        if request.command == "GET" and "/b/c/" in request.path and once.acquire(blocking=False):
            az.open_group(url, "r+", **options).write(series([3, 4], 2.0), "t")

    proxy.before = write
    line = ["copy", url + member, "out", *services.flags(proxy.options)]
    refused(*line, saying=["has been written to"])
    cli(*line)
    assert {own.name for own in Path("out").rglob(".ambizarr*")} <= {".ambizarr-copy.json"}


@pytest.mark.slow
def test_lazy_readers_refuse_work_that_dies_after_they_opened():
    volume("v", 1)
    shown = zarr.open_array(az.zarr_store("v"), path="0", mode="r")
    with served("v") as urls:
        chunk = f"{urls['zarr']}/0/c/0/0/0"
        assert ask(chunk)[0] == 200
        leave_dead_work("v")
        assert [ask(url)[0] for url in (f"{urls['viewer']}state", chunk)] == [409, 409]
    with pytest.raises(Exception, match="a survey is unfinished"):
        eventually(lambda: shown[...] is None)


@pytest.mark.slow
def test_a_volume_is_shown_while_dask_writes_to_it():
    import dask.array as da

    made = az.create_volume("v", levels=2)
    made.write(np.ones((1, 4, 4), "uint8"), (0, 0, 0))
    az.store(da.ones((1, 4, 4), dtype="uint8"), made, (1, 0, 0), compute=False)
    with pytest.warns(match="pyramid is unfinished"):
        assert zarr.open_array(az.zarr_store("v"), path="0", mode="r").shape == (2, 4, 4)
    refused("copy", "v", "out", saying=["pyramid is unfinished"])


@pytest.mark.slow
def test_many_writes_of_the_metadata_hide_no_replacement(s3, url):
    options = {"storage_options": services.options(s3)}

    def annotate():
        written = az.open_array(url, "r+", **options)
        for number in range(34):
            written.attrs["number"] = number

    array("old", 1), array("new", 2)
    az.copy("old", url, **options)
    shown = zarr.open_array(az.zarr_store(url, **options), mode="r")
    annotate()
    equal(shown[:], [1] * 4)
    az.copy("new", url, overwrite=True, **options)
    annotate()
    with pytest.raises(Exception, match="has been replaced"):
        shown[:]


def test_growth_does_not_stop_a_copy_of_an_upgraded_array():
    zarr.create_array("a", shape=(4,), chunks=(4,), dtype="uint8", zarr_format=2)[:] = 1
    cli("upgrade", "a")
    az.copy("a", "out", progress=lambda *_: cli("grow", "a", "--axis", "0", "--after", "2"))
    assert az.open_array("a").shape > (4,)
    equal(az.open_array("out")[:], [1] * 4)


@pytest.mark.slow
def test_a_large_file_is_copied_in_parts(proxy, url):
    az.create_group("g")
    Path("g/table").write_bytes(content := noise(17 << 20).tobytes())
    az.copy("g", url, storage_options=proxy.options)
    assert sum("partNumber" in path for _, path, _ in proxy.take()) == 2
    az.copy(url, "back", storage_options=proxy.options)
    assert all(part for _, path, part in proxy.take() if path.endswith("/table"))
    assert Path("back/table").read_bytes() == content
