"""Keeping the place: through planes, zooms, links and wells."""

import re
import shutil

import ambizarr as az
import numpy as np
import pytest
import zarr
from playwright.sync_api import expect
from support import ask, eventually, noise, served

from .looking import contrast, enter, go_back, point_at, read_at, settle, stack

pytestmark = pytest.mark.slow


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
        point_at(page, 0.7, 0.2)
        page.mouse.wheel(0, -100)
        page.wait_for_url(re.compile("span="))
        page.keyboard.press("0")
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
        expect(page.locator(".caption").first).to_have_text(place[place.index("x") :])
        captions = page.locator(".caption").all_text_contents()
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


def test_a_plate_is_a_grid_and_its_wells_share_the_view(page):
    wells = ["A/1", "A/2", "A/10", "B/1"]
    plate = {
        "rows": [{"name": name} for name in "AB"],
        "columns": [{"name": str(number)} for number in range(1, 11)],
        "wells": [{"path": well} for well in wells],
    }
    root = zarr.create_group("p", attributes={"ome": {"version": "0.5", "plate": plate}})
    for number, well in enumerate(wells):
        images = {"version": "0.5", "well": {"images": [{"path": "0"}]}}
        root.create_group(well, attributes={"ome": images})
        field = az.create_volume(f"p/{well}/0", channel_names=["DAPI", "GFP"])
        field.write(np.full((2, 4, 9, 9), number + 1, "uint8"), (0, 0, 0, 0))
    shutil.rmtree("p/B/1/0/0")
    with served("p") as urls:
        page.goto(urls["viewer"])
        choices = page.locator("#scene option")
        expect(choices).to_have_text(["A/1/0", "A/2/0", "A/10/0", "B/1/0 (incomplete)"])
        expect(page.get_by_role("button", name="B/2")).to_be_disabled()
        enter(page, "z", "1")
        page.get_by_label("DAPI", exact=True).uncheck()
        page.get_by_label("Brightest value of GFP").fill("9")
        page.get_by_role("button", name="A/10").click()
        page.wait_for_url(re.compile("A%2F10%2F0&at="))
        settle(page)
        found = read_at(page)
        assert (found["z"], found["GFP"], "DAPI" in found) == ("1", "3", False)
        assert contrast(page, " of GFP")[1] == 9
        page.get_by_role("button", name="B/1", exact=True).click()
        expect(page.locator("#message")).to_contain_text("B/1/0 cannot be shown")
        page.goto(urls["viewer"] + "#scene=C/7/0")
        expect(page.locator("#message")).to_contain_text("There is no “C/7/0” here")
        assert ask(f"{urls['zarr']}/B/1/0/0/c/0/0/0/0")[0] == 409
