"""What the server and the links give Neuroglancer."""

import json
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urlsplit

import ambizarr as az
import made_up_segy as made_up
import neuroglancer
import numpy as np
import pytest
from playwright.sync_api import expect
from support import cli, eventually, served

from .looking import (
    colours,
    enter,
    ingest,
    shades,
)

pytestmark = pytest.mark.slow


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
        newest = page.request.get(urls["viewer"] + "state").json()["snapshot"]
        open_layer(f"{urls['viewer']}{newest}/zarr")
        eventually(lambda: 170 in look_at(-39.9))
        eventually(lambda: 90 in look_at(-2.9))
        files.shutdown()


@pytest.mark.parametrize("layout", ["xy", "yz"])
def test_neuroglancer_shows_sections_of_unknown_thickness(page, layout):
    volume = az.create_volume("v", voxel_size=(1, 4, 4))
    volume.voxel_size = (None, 4, 4)
    volume.write(np.tile(np.repeat(np.uint8([0, 90, 255]), [9, 282, 9]), (9, 300, 1)), (0, 0, 0))
    with served("v") as urls, ThreadingHTTPServer(("127.0.0.1", 0), NeuroglancerFiles) as files:
        threading.Thread(target=files.serve_forever, daemon=True).start()
        page.goto(urls["viewer"])
        expect(page.locator("#summary")).to_contain_text("? \u00d7 4 \u00d7 4 nm")
        page.goto(f"http://127.0.0.1:{files.server_port}/v/token/")
        page.wait_for_function("window.viewer")
        layer = {"type": "image", "name": "v", "source": f"zarr3://{urls['zarr']}/"}
        state = {"layers": [layer], "layout": layout}
        page.evaluate("state => viewer.state.restoreState(state)", state)
        eventually(lambda: 90 in shades(page), 20)
        files.shutdown()


@pytest.mark.parametrize("kind", ["volume", "seismic"])
def test_the_neuroglancer_link_opens_at_the_place(page, kind):
    if kind == "volume":
        volume = az.create_volume(
            "v", voxel_size=(80, 10, 10), channel_names=["a", "b"], channel_colors=["red", "blue"]
        )
        model = np.zeros((2, 9, 300, 300), "uint8")
        model[:, 1] = np.reshape([255, 255], (2, 1, 1))
        volume.write(model, (0, -5, -100, 50))
        axis, line, colour = "z", "-4", (255, 0, 255)
    else:
        cli("segy", "import", made_up.write("a.sgy", made_up.bins()), "v")
        az.mdio.open("v", "r+")["amplitude"][...] = -1 * (np.arange(6) != 1)[:, None, None] + 0.5
        axis, line, colour = "inline", "111", (255, 255, 255)
    with served("v") as urls, ThreadingHTTPServer(("127.0.0.1", 0), NeuroglancerFiles) as files:
        threading.Thread(target=files.serve_forever, daemon=True).start()
        page.goto(urls["viewer"])
        enter(page, axis, line)
        expect(page.locator("#status")).to_have_text("live")
        page.get_by_text("Copy Neuroglancer link").click()
        state = page.locator("#link").input_value().partition("#!")[2]
        assert json.loads(unquote(state))["layout"] == "xy"
        page.goto(f"http://127.0.0.1:{files.server_port}/v/token/")
        page.wait_for_function("window.viewer")
        page.evaluate("state => viewer.state.restoreState(state)", json.loads(unquote(state)))
        eventually(lambda: colour in colours(page), 30)
        files.shutdown()
