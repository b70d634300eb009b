"""The viewer, in Chromium."""

import io
import json
import os
import shutil
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urlsplit

import ambizarr as az
import made_up_segy as made_up
import neuroglancer
import numpy as np
import pytest
import services
import xarray as xr
import zarr
from PIL import Image
from playwright.sync_api import expect, sync_playwright
from support import cli, eventually, need, noise, save, served

pytestmark = pytest.mark.slow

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
        page.set_default_timeout(60_000)
        expect.set_options(timeout=30_000)
        page.on("pageerror", lambda error: errors.append(error))
        yield page
        browser.close()
        assert errors == []


def colours(page):
    """Those that cover a good part of the page."""
    counted = Image.open(io.BytesIO(page.screenshot())).convert("RGB").getcolors(2**24)
    return {colour for count, colour in counted if count > 3000}


def shades(page):
    return {red for red, green, blue in colours(page) if red == green == blue}


def point_at(page, down=0.5, along=0.5, pane=0):
    """Points at a share of a picture's height and width, without its rulers."""
    box = page.locator(".pane canvas").nth(pane).bounding_box()
    page.mouse.move(
        box["x"] + 52 + along * (box["width"] - 52), box["y"] + down * (box["height"] - 22)
    )


def go_back(page):
    """Once the address is at rest, since a Back that meets a change of it may be lost."""
    address = None
    while address != (address := page.evaluate("location.href")):
        page.wait_for_timeout(500)
    page.go_back()


def enter(page, name, text):
    box = page.locator(f"#positions input[aria-label={name}]").first
    box.fill(text)
    box.press("Enter")
    # Until the next frame, the status and the picture are still those of the slice before.
    page.evaluate("new Promise(requestAnimationFrame)")
    return box


def stack(path="v", values=(40, 80, 120, 160), side=300, **how):
    volume = az.create_volume(path, **how)
    volume.write(np.uint8(values)[:, None, None] * np.ones((side, side), "uint8"), (0, 0, 0))
    return volume


def ingest(path, z, shade):
    cli(
        "ingest",
        save(f"z{z}.png", np.full((300, 300), shade, "uint8")),
        path,
        "--form",
        "bounds",
    )


def test_the_viewer_shows_a_negative_section_and_follows_an_arrival(page):
    name = "<img src=x onerror=alert(1)>"
    ingest(name, -3, 90)
    with served(name) as urls:
        page.goto(urls["viewer"])
        expect(page.locator("#name")).to_have_text(name)
        eventually(lambda: 90 in shades(page))
        ingest(name, -5, 170)
        expect(page.locator("#legend")).to_have_text("2 stored, 1 missing")
        expect(page.get_by_role("slider", name="z")).to_have_value("-3")
        page.get_by_label("Follow").check()
        ingest(name, -4, 120)
        eventually(lambda: 120 in shades(page))
        point_at(page, 0.501, 0.501)
        expect(page.locator("#readout")).to_contain_text("z -4 y 150 x 150 value 120")
        expect(enter(page, "z", "99")).to_have_value("-3")
        eventually(lambda: 90 in shades(page))
        page.get_by_text("Copy Zarr URL").click()
        expect(page.locator("#zarr")).to_have_text("Copied")
        assert zarr.open_group(page.locator("#link").input_value(), mode="r")["0"].shape[0] == 3


def test_the_viewer_opens_on_data_in_a_volume_that_is_mostly_blank(page):
    cli("ingest", save("z2600.png", np.full((300, 300), 90, "uint8")), "v")
    with served("v") as urls:
        page.goto(urls["viewer"])
        expect(page.get_by_role("slider", name="z")).to_have_value("2600")
        eventually(lambda: 90 in shades(page))


def test_channels_times_and_labels(page):
    volume = az.create_volume(
        "v", time_step=30, channel_names=["DAPI", "GFP"], channel_colors=["blue", "green"]
    )
    volume.write(
        np.reshape([50, 70, 90, 110], (2, 2, 1, 1, 1)) * np.ones((3, 50, 50), int), (-1, 0, 0, 0, 0)
    )
    volume.labels["mito"].write(np.full((50, 50), 7), (0, 0, 1, 0, 0))
    with served("v") as urls:
        page.goto(urls["viewer"])
        eventually(lambda: (0, 70, 50) in colours(page))
        page.get_by_role("slider", name="t", exact=True).fill("0")
        point_at(page)
        expect(page.locator("#readout")).to_contain_text("DAPI 90 GFP 110 mito 7")
        assert (0, 110, 90) not in colours(page)
        page.get_by_label("mito").uncheck()
        page.get_by_label("Brightest value of GFP").fill("110")
        eventually(lambda: (0, 255, 90) in colours(page))
        page.get_by_label("DAPI", exact=True).uncheck()
        eventually(lambda: "channel=0,0" in page.evaluate("location.hash"))
        page.reload()
        eventually(lambda: (0, 255, 0) in colours(page))
        assert zarr.open_array(f"{urls['zarr']}/labels/mito/0", mode="r").shape == (2, 1, 3, 50, 50)


def test_a_slow_a_damaged_and_a_lost_store_never_show_the_old_slice(page, proxy, url):
    stack(url, chunks=(1, 300, 300), shards=(1, 300, 300), levels=1, storage_options=proxy.options)
    status, released = page.locator("#status"), threading.Event()

    def spoil(request):
        if request.path.endswith("c/1/0/0"):
            released.wait(60)
        elif request.path.endswith("c/0/0/0"):
            request.answer = (403, [], b"")

    with served(url, *services.flags(proxy.options)) as urls:
        page.goto(urls["viewer"])
        eventually(lambda: 120 in shades(page))
        proxy.before = spoil
        enter(page, "z", "1")
        point_at(page)
        expect(page.locator(".notice")).to_have_text("Loading…")
        expect(status).to_have_text("loading")
        assert 120 not in shades(page) and "value …" in page.locator("#readout").text_content()
        released.set()
        eventually(lambda: 80 in shades(page))
        expect(status).to_have_text("live")
        enter(page, "z", "0")
        expect(page.locator("#message")).to_contain_text("c/0/0/0")
        expect(status).to_have_text("error")
        assert 80 not in shades(page)
        enter(page, "z", "3")
        eventually(lambda: 160 in shades(page))
        released.clear()
        proxy.before = lambda request: released.wait(60)
        expect(status).to_have_text("waiting")
        proxy.before = lambda request: setattr(request, "answer", (404, [], b""))
        released.set()
        expect(status).to_have_text("error")
        assert 160 not in shades(page)
    expect(status).to_have_text("offline")


def test_a_section_is_itself_or_is_marked_as_a_blend(page):
    stack(values=(40, 0, 120, 160), side=1500)
    stack("large", values=(40, 80), side=9000, layout="sections", levels=5)
    with served("v") as urls:
        page.goto(urls["viewer"])
        for z, shade in [(0, 40), (3, 160), (2, 120)]:
            enter(page, "z", str(z))
            eventually(lambda: shade in shades(page))  # noqa: B023
        enter(page, "z", "1")
        expect(page.locator(".notice")).to_have_text("Nothing is stored here.")
    with served("large") as urls:
        page.goto(urls["viewer"])
        expect(page.locator(".notice")).to_contain_text("blend of z 0 to 1")
        point_at(page)
        expect(page.locator("#readout")).to_contain_text("value 80")
        for _ in range(7):
            page.keyboard.press("+")
        eventually(lambda: 80 in shades(page))
        expect(page.locator(".notice")).to_be_empty()


def test_values_are_exact_and_a_replaced_array_is_followed(page):
    az.create_array("a", (9, 9), "uint64", (3, 3))[...] = 2**64 - 3
    with served("a") as urls:
        page.goto(urls["viewer"].rstrip("/"))
        expect(page.locator("#status")).to_have_text("live")
        point_at(page)
        expect(page.locator("#readout")).to_contain_text(f"value {2**64 - 3}")
        az.create_array("a", (9, 9), "float32", (9, 2), overwrite=True)[...] = 0.1
        expect(page.locator("#readout")).to_contain_text("value 0.1")


def test_line_numbers_and_a_whole_large_section(page):
    cube = made_up.bins()
    cli("segy", "import", made_up.write("a.sgy", cube[10:]), "d")
    with served("d") as urls:
        page.goto(urls["viewer"])
        enter(page, "inline", "113")
        point_at(page, 0.1, 0.1)
        value = str(made_up.samples(cube[15])[1])
        expect(page.locator("#readout")).to_have_text(
            f"inline 113 crossline 200 time 4 ms value {value}"
        )
        cli("segy", "import", made_up.write("b.sgy", cube[:10]), "d", "--add")
        expect(page.locator("#positions")).to_contain_text("110 to 115")
        expect(page.locator(".caption")).to_have_text("inline 113")
    az.create_array("wide", (4000, 3000), "uint8", (1024, 1024))[...] = 90
    with served("wide") as urls:
        page.goto(urls["viewer"])
        eventually(lambda: 90 in shades(page))


@pytest.mark.filterwarnings("ignore:Consolidated metadata")
@pytest.mark.parametrize("calendar", ["standard", "360_day"])
def test_dates_and_a_groups_arrays(page, calendar):
    days = xr.date_range("2024-02-27", periods=6, calendar=calendar)
    rain = np.arange(6.0)[:, None, None] * np.ones((4, 5))
    data = xr.Dataset(
        {"rain": (("time", "lat", "lon"), rain), "height": (("lat", "lon"), rain[3] + 70)},
        {"time": days},
    )
    data.to_zarr("w", encoding={"rain": {"dtype": "int16", "scale_factor": 0.5, "_FillValue": -1}})
    with served("w") as urls:
        page.goto(urls["viewer"])
        expect(enter(page, "time", "2024-03-01")).to_have_value("2024-03-01")
        point_at(page)
        day = 3 if calendar == "standard" else 4
        expect(page.locator("#readout")).to_contain_text(f"value {2 * day} ({day})")
        page.get_by_label("What to show").select_option("height")
        expect(page.locator("#summary")).to_contain_text("float64")
        point_at(page, 0.4)
        expect(page.locator("#readout")).to_contain_text("value 73")
        go_back(page)
        expect(page.locator(".caption")).to_have_text("time 2024-03-01")


def test_three_planes_keep_the_point_and_the_address_keeps_the_view(page):
    with served("v", "--wait") as urls:
        page.goto(urls["viewer"])
        expect(page.locator("#message")).to_have_text("Waiting for the first data.")
        az.create_volume("v").write(noise((40, 40, 40)), (-20, 0, 0))
        enter(page, "z", "-7")
        point_at(page, 0.25, 0.75)
        place = " ".join(
            eventually(
                lambda: (words := page.locator("#readout").text_content().split())[6:] and words
            )[:6]
        )
        page.mouse.down()
        page.mouse.up()
        page.get_by_text("3 planes").click()
        assert (
            " ".join(
                eventually(
                    lambda: (own := page.locator(".caption").all_text_contents())[2:] and own
                )
            )
            == place
        )
        page.wait_for_timeout(1000)
        page.get_by_role("button", name="x", exact=True).click()
        page.keyboard.press("+")
        address = eventually(lambda: "span=" in (own := page.evaluate("location.href")) and own)
        captions = page.locator(".caption").all_text_contents()
        assert captions[0] == place[place.index("x") :]
        go_back(page)
        expect(page.locator(".caption").first).to_have_text("z -7")
        page.goto("about:blank")
        page.goto(address)
        expect(page.locator(".caption")).to_have_text(captions)


def test_an_address_is_not_saved_over_before_the_page_hears_of_it(page):
    stack()
    with served("v") as urls:
        page.goto(urls["viewer"])
        expect(page.locator("#status")).to_have_text("live")
        page.evaluate("history.replaceState(null, '', '#map=diverging')")
        page.wait_for_timeout(1500)
        page.evaluate("dispatchEvent(new Event('hashchange'))")
        expect(page.get_by_label("Colour map")).to_have_value("diverging")


def test_a_pinch_zooms(page):
    stack()
    with served("v") as urls:
        page.goto(urls["viewer"])
        expect(page.locator("#status")).to_have_text("live")
        touch = page.context.new_cdp_session(page)
        for kind, reach in [("touchStart", 20), ("touchMove", 40), ("touchMove", 80)]:
            points = [{"x": 600 + way * reach, "y": 300, "id": way + 1} for way in (-1, 1)]
            touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
        eventually(lambda: "span=1.04,78,78" in page.evaluate("location.hash"))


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
