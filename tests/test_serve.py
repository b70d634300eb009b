import contextlib
import http.client
import io
import json
import os
import shutil
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urlsplit

import ambizarr as az
import neuroglancer
import numpy as np
import pytest
import tensorstore as ts
import zarr
from PIL import Image
from playwright.sync_api import expect, sync_playwright
from support import cli, equal, eventually, need, noise, save, served

FLAGS = [
    "--use-angle=swiftshader",
    "--enable-unsafe-swiftshader",
    "--disable-dev-shm-usage",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


def ask(url, method="GET", **headers):
    address = urlsplit(url)
    with contextlib.closing(http.client.HTTPConnection(address.netloc)) as link:
        link.request(
            method,
            address.path,
            headers={name.replace("_", "-"): value for name, value in headers.items()},
        )
        reply = link.getresponse()
        return reply.status, reply.headers, reply.read()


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


@pytest.fixture
def page():
    program = need(
        shutil.which("chromium") or shutil.which("chromium-browser"), "Chromium is not installed"
    )
    with sync_playwright() as playwright:
        is_root = hasattr(os, "geteuid") and os.geteuid() == 0
        browser = playwright.chromium.launch(
            executable_path=program, args=FLAGS, chromium_sandbox=not is_root
        )
        page, errors = browser.new_page(viewport={"width": 900, "height": 600}), []
        page.set_default_timeout(120_000)
        expect.set_options(timeout=60_000)
        page.on("pageerror", lambda error: errors.append(error))
        yield page
        browser.close()
        assert errors == []


def shades(page):
    """The greys that cover a good part of the page."""
    pixels = np.asarray(Image.open(io.BytesIO(page.screenshot())).convert("RGB")).reshape(-1, 3)
    counts = np.bincount(pixels[(pixels == pixels[:, :1]).all(1), 0], minlength=256)
    return set(np.flatnonzero(counts > 3000).tolist())


def ingest(path, z, shade):
    cli(
        "ingest",
        save(f"z{z}.png", np.full((300, 300), shade, "uint8")),
        path,
        "--form",
        "regular-bounded",
    )


def test_the_viewer_shows_a_negative_section_and_follows_an_arrival(page):
    name = "<img src=x onerror=alert(1)>"
    ingest(name, -3, 90)
    with served(name) as urls:
        page.goto(urls["viewer"])
        expect(page.locator("#name")).to_have_text(name)
        eventually(lambda: 90 in shades(page))
        ingest(name, -5, 170)
        expect(page.locator("#positions")).to_contain_text("[-5, -2)")
        eventually(lambda: 170 in shades(page))
        page.mouse.move(595, 300)
        expect(page.locator("#readout")).to_have_text("z -5 y 150 x 150 value 170")
        page.get_by_role("slider", name="z").fill("-3")
        eventually(lambda: 90 in shades(page))
        page.get_by_text("Copy Neuroglancer link").click()
        assert f"zarr3://{urls['viewer']}1/zarr/" in unquote(page.locator("#link").input_value())


def test_the_viewer_opens_on_data_in_a_volume_that_is_mostly_blank(page):
    cli("ingest", save("z2600.png", np.full((300, 300), 90, "uint8")), "v")
    with served("v") as urls:
        page.goto(urls["viewer"])
        expect(page.get_by_role("slider", name="z")).to_have_value("2600")
        eventually(lambda: 90 in shades(page))


def test_the_viewer_shows_a_time_lapse_with_labels(page):
    volume = az.create_volume("v", time_step=30, channel_names=["a", "b"])
    volume.write(np.full((2, 2, 3, 50, 50), 90), (-1, 0, 0, 0, 0))
    volume.labels["mito"].write(noise((4, 4)), (0, 0, 0, 0, 0))
    with served("v") as urls:
        page.goto(urls["viewer"])
        expect(page.get_by_role("slider", name="t", exact=True)).to_have_attribute("min", "-1")
        eventually(lambda: 90 in shades(page))
        assert zarr.open_array(f"{urls['zarr']}/labels/mito/0", mode="r").shape == (2, 1, 3, 50, 50)


class NeuroglancerFiles(SimpleHTTPRequestHandler):
    def translate_path(self, path):
        name = urlsplit(path).path.rsplit("/", 1)[1] or "index.html"
        return str(Path(neuroglancer.__file__).parent / "static/client" / name)

    def log_message(self, *_):
        pass


def test_neuroglancer_renders_before_and_after_an_ingest_in_front(page):
    def look_at(z):
        page.evaluate("z => viewer.position.value = Float32Array.of(z, 150, 150)", z)
        page.wait_for_function("viewer.isReady()")
        return shades(page)

    def open_layer(source):
        layer = {"type": "image", "name": "v", "source": f"zarr3://{source}/"}
        page.evaluate(
            "state => viewer.state.restoreState(state)",
            {"layers": [layer], "layout": "yz", "crossSectionScale": 1},
        )

    ingest("v", -3, 90)
    ingest("v", 40, 200)
    with served("v") as urls, ThreadingHTTPServer(("127.0.0.1", 0), NeuroglancerFiles) as files:
        threading.Thread(target=files.serve_forever, daemon=True).start()
        page.goto(f"http://127.0.0.1:{files.server_port}/v/token/")
        page.wait_for_function("window.viewer")
        open_layer(urls["zarr"])
        page.wait_for_function("viewer.position.value.length === 3")
        eventually(lambda: 90 in look_at(-2.9))
        ingest("v", -40, 170)
        ingest("v", 41, 10)
        eventually(lambda: 200 in look_at(40.1))
        newest = json.loads(ask(urls["viewer"] + "state")[2])["snapshot"]
        open_layer(f"{urls['viewer']}{newest}/zarr")
        eventually(lambda: 170 in look_at(-39.9))
        eventually(lambda: 90 in look_at(-2.9))
        files.shutdown()
