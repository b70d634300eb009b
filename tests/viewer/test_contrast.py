"""Channels, labels and their contrast."""

import re

import ambizarr as az
import numpy as np
import pytest
import zarr
from playwright.sync_api import expect
from support import eventually, served

from .looking import colours, contrast, next_frame, point_at, settle

pytestmark = pytest.mark.slow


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


def test_sparse_spots_set_the_contrast_and_handles_move_it(page):
    rng = np.random.default_rng(0)
    spots = rng.normal(100, 5, (200, 200))
    spots[20::60, 20::60] = 3000
    cells = np.add.outer(np.arange(200), np.arange(200)) * 5.0 + 100
    cells[50::50, 50] = 60_000
    volume = az.create_volume("v", "uint16", channel_names=["cells", "spots", "noise"])
    volume.write(np.uint16([cells, spots, rng.normal(100, 5, (200, 200))])[:, None], (0, 0, 0, 0))
    with served("v") as urls:
        page.goto(urls["viewer"])
        settle(page)
        assert contrast(page, " of spots") == pytest.approx([100, 3000], abs=2)
        assert contrast(page, " of cells")[1] < 2100
        assert contrast(page, " of noise") == pytest.approx([100, 138], abs=3)
        handle = page.get_by_label("Upper handle of spots")
        handle.scroll_into_view_if_needed()
        box = handle.bounding_box()
        page.mouse.move(box["x"] + box["width"] - 5, box["y"] + 20)
        page.mouse.down()
        page.mouse.move(box["x"] + box["width"] / 2, box["y"] + 20)
        page.mouse.up()
        next_frame(page)
        assert contrast(page, " of spots")[1] == pytest.approx(1540, abs=30)


def test_a_contrast_goes_with_the_values_that_it_was_for(page):
    ramp = np.arange(81).reshape(9, 9)
    az.create_array("a", (9, 9), "uint16", (9, 9))[...] = 100 + ramp
    with served("a") as urls:
        page.goto(urls["viewer"])
        high = page.get_by_label("Brightest value")
        expect(high).to_have_value("180")
        az.open_array("a", "r+")[...] = 5000 + ramp
        expect(high).to_have_value("5080")
        high.fill("6000")
        high.press("Enter")
        page.wait_for_url(re.compile("6000"))
        az.create_array("a", (9, 9), "float32", (9, 9), overwrite=True)[...] = np.float32(ramp / 80)
        expect(high).to_have_value("1")
