"""Judging how tiles and sections fit."""

from pathlib import Path

import ambizarr as az
import numpy as np
import pytest
from playwright.sync_api import expect
from scipy.ndimage import gaussian_filter
from support import eventually, noise, save, served

from .looking import colours, enter, point_at, settle, shades

pytestmark = pytest.mark.slow


def test_flicker_outlines_and_the_file_behind_the_pointer(page):
    rows = ["file,z,y,x"]
    for name, z, x, shade in [("a", 0, 0, 60), ("b", 0, 100, 120), ("c", 2, 0, 180)]:
        rows.append(f"{save(f'{name}.png', np.full((200, 100), shade, 'uint8'))},{z},0,{x}")
    Path("tiles.csv").write_text("\n".join(rows))
    az.ingest(None, "v", positions="tiles.csv")
    with served("v") as urls:
        page.goto(urls["viewer"] + "#at=0,0,0&channel=0,1,0,255")
        settle(page)
        point_at(page, 0.501, 0.75)
        expect(page.locator("#readout")).to_contain_text("from b.png [100, 53]")
        with page.expect_response("**/outlines/**") as answer:
            page.get_by_label("Outlines of tiles").check()
        corners = {own["file"]: own["corners"] for own in answer.value.json()}
        assert corners["b.png"] == [[0, 100], [0, 200], [200, 200], [200, 100]]
        eventually(lambda: (95, 201, 180) in colours(page, 1500))
        enter(page, "z", "2")
        page.keyboard.press("F")
        for z, shade in [(0, 60), (2, 180)]:
            expect(page.locator(".caption")).to_have_text(f"z {z}")
            eventually(lambda: shade in shades(page))  # noqa: B023


def test_what_could_not_be_matched_is_marked(page):
    texture = gaussian_filter(noise((160, 160)).astype(float), 2)
    for z in range(2):
        save(
            f"raw/z{z}.tif", np.uint8(np.interp(texture, [texture.min(), texture.max()], [0, 255]))
        )
    save("raw/z2.tif", np.full((160, 160), 9, "uint8"))
    with pytest.raises(ValueError, match="z 2"):
        az.ingest("raw", "v", align=True)
    with served("v") as urls:
        page.goto(urls["viewer"] + "#at=2,0,0&tiles=1")
        expect(page.locator("#legend")).to_have_text("3 stored, 1 unmatched")
        expect(page.locator(".notice")).to_contain_text("could not be matched")
        eventually(lambda: (255, 157, 60) in colours(page, 2000))
