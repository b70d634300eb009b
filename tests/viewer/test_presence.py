"""Stored, missing and lost, each for what it is."""

import shutil

import ambizarr as az
import numpy as np
import pytest
import xarray as xr
from playwright.sync_api import expect
from support import cli, eventually, save, served

from .looking import enter, point_at, read_at, settle, shades, stack

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:Consolidated metadata")]


def test_a_volumes_record_tells_zeros_from_what_is_missing(page):
    volume = az.create_volume("v", channel_names=["DAPI", "GFP"], layout="sections", levels=1)
    volume.write(np.full((2, 1, 40, 40), 70, "uint8"), (0, 2600, 0, 0))
    volume.write(np.zeros((2, 1, 40, 40), "uint8"), (0, 2601, 0, 0))
    volume.write(np.full((1, 1, 40, 40), 90, "uint8"), (0, 2603, 0, 0))
    volume.labels["mito"].write(np.full((40, 40), 7), (0, 2602, 0, 0))
    notice = page.locator(".notice")
    with served("v") as urls:
        page.goto(urls["viewer"])
        expect(page.locator("#legend")).to_have_text("3 stored, 1 missing, 1 incomplete")
        expect(page.get_by_role("slider", name="z")).to_have_attribute("min", "2600")
        for z, remark, values in [
            (2601, "", ["0", "0", "missing"]),
            (2602, "Nothing is stored here.", ["missing", "missing", "7"]),
            (2603, "Not stored here: GFP.", ["90", "missing", "missing"]),
        ]:
            enter(page, "z", str(z))
            settle(page)
            expect(notice).to_have_text(remark)
            found = read_at(page)
            assert [found.get(name) for name in ["DAPI", "GFP", "mito"]] == values, found
        volume.write(np.zeros((1, 1, 40, 40), "uint8"), (1, 2603, 0, 0))
        expect(page.locator("#readout")).to_contain_text("GFP 0")
        shutil.rmtree("v/0/c/0/2603")
        expect(page.locator("#message")).to_contain_text("is lost")
        expect(page.locator("#legend")).to_contain_text("1 lost")


def test_a_lost_overview_gives_way_to_the_level_beneath(page):
    stack(values=[90], side=800, voxel_size=(50, 4, 4), levels=2)
    shutil.rmtree("v/1/c")
    with served("v") as urls:
        page.goto(urls["viewer"])
        expect(page.locator(".notice")).to_contain_text("A coarser level is lost")
        eventually(lambda: 90 in shades(page))


def test_a_dry_day_is_stored_and_a_gap_is_not(page):
    rain = np.array([2, 0, np.nan, np.nan, 5] + 9 * [np.nan])[:, None, None] * np.ones((4, 5))
    data = xr.Dataset({"rain": (("time", "lat", "lon"), rain)}, {"time": np.arange(14)})
    data.to_zarr("w", encoding={"rain": {"dtype": "int16", "scale_factor": 0.5, "_FillValue": -1}})
    with served("w") as urls:
        page.goto(urls["viewer"])
        expect(page.locator("#legend")).to_have_text("3 stored, 11 missing")
        for day, remark, value in [(1, "", "0"), (2, "Nothing is stored here.", "missing")]:
            enter(page, "time", str(day))
            settle(page)
            expect(page.locator(".notice")).to_have_text(remark)
            assert read_at(page)["value"] == value


def test_the_viewer_opens_on_data_in_a_volume_that_is_mostly_blank(page):
    cli("ingest", save("z2600.png", np.full((300, 300), 90, "uint8")), "v")
    with served("v") as urls:
        page.goto(urls["viewer"])
        expect(page.get_by_role("slider", name="z")).to_have_value("2600")
        eventually(lambda: 90 in shades(page))


def test_a_section_is_itself_or_is_marked_as_a_blend(page):
    stack(values=(40, 0, 120, 160), side=800)
    large = az.create_volume("large", layout="sections", levels=5)
    patch = np.uint8([40, 80])[:, None, None] * np.ones((400, 400), "uint8")
    patch[:, :100] = 20
    large.write(patch, (0, 4300, 4300))
    large.write(np.full((2, 200, 200), 20, "uint8"), (0, 8800, 8800))
    with served("v") as urls:
        page.goto(urls["viewer"])
        for z, shade in [(0, 40), (3, 160), (2, 120)]:
            enter(page, "z", str(z))
            eventually(lambda: shade in shades(page))  # noqa: B023
        enter(page, "z", "1")
        settle(page)
        expect(page.locator(".notice")).to_be_empty()
    with served("large") as urls:
        page.goto(urls["viewer"])
        expect(page.locator(".notice")).to_contain_text("blend of z 0 to 1")
        point_at(page)
        expect(page.locator("#readout")).to_contain_text("value 80")
        # The blend has a contrast for now, which the section does not keep.
        expect(page.get_by_label("Brightest value")).to_have_value("60")
        for _ in range(7):
            page.keyboard.press("+")
        expect(page.get_by_label("Brightest value")).to_have_value("80")
        eventually(lambda: 255 in shades(page))
        expect(page.locator(".notice")).to_be_empty()
