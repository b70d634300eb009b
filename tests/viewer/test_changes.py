"""Following data that arrives, changes or goes."""

import threading

import ambizarr as az
import pytest
import services
import zarr
from playwright.sync_api import expect
from support import eventually, served

from .looking import enter, ingest, point_at, read_at, settle, shades, stack

pytestmark = pytest.mark.slow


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


def test_replaced_pixels_are_never_live_behind_a_slow_store(page, proxy, url):
    options = {"storage_options": proxy.options}
    ingest(url, -3, 90, **options)
    status, released, held = page.locator("#status"), threading.Event(), []
    with served(url, *services.flags(proxy.options)) as urls:
        page.goto(urls["viewer"])
        eventually(lambda: 90 in shades(page))
        proxy.before = lambda request: released.wait(60)
        expect(status).to_have_text("waiting")
        released.set()
        settle(page)
        # The page must hear of the change without fetching a tile, and so while none can come.
        page.route("**/values/**", lambda route: held.append(route))
        ingest(url, -3, 165, replace=True, **options)
        expect(page.locator(".notice")).to_have_text("The data has changed. Loading…")
        expect(status).to_have_text("loading")
        point_at(page)
        expect(page.locator("#readout")).to_contain_text("value …")
        eventually(lambda: 90 not in shades(page))
        with page.expect_response("**/values/**"):
            held.pop(0).fallback()
        assert held and 165 not in shades(page)
        page.unroute("**/values/**")
        eventually(lambda: 165 in shades(page))
        assert read_at(page)["value"] == "165"


def test_values_are_exact_and_a_replaced_array_is_followed(page):
    az.create_array("a", (9, 9), "uint64", (3, 3))[...] = 2**64 - 3
    with served("a") as urls:
        page.goto(urls["viewer"].rstrip("/"))
        expect(page.locator("#status")).to_have_text("live")
        point_at(page)
        expect(page.locator("#readout")).to_contain_text(f"value {2**64 - 3}")
        az.create_array("a", (9, 9), "float32", (9, 2), overwrite=True)[...] = 0.1
        expect(page.locator("#readout")).to_contain_text("value 0.1")


def test_a_hidden_tab_asks_nothing_and_catches_up(page):
    ingest("v", 0, 90)
    with served("v") as urls:
        page.goto(urls["viewer"])
        settle(page)
        page.evaluate("Object.defineProperty(document, 'hidden', {value: true, writable: true})")
        asked = []
        page.on("request", lambda request: asked.append(request.url))
        ingest("v", 0, 170, replace=True)
        page.evaluate("new Promise((done) => setTimeout(done, 1100))")
        assert not [url for url in asked if "/editions/" in url]
        page.evaluate("document.hidden = false")
        eventually(lambda: 170 in shades(page))
