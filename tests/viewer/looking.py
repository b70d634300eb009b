"""What a user of the viewer does and sees, and some data to look at."""

import io
import re

import ambizarr as az
import numpy as np
from PIL import Image
from playwright.sync_api import expect
from support import save


def colours(page, least=3000):
    """Those that cover a good part of the page."""
    counted = Image.open(io.BytesIO(page.screenshot())).convert("RGB").getcolors(2**24)
    return {colour for count, colour in counted if count > least}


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
    next_frame(page)
    return box


def next_frame(page):
    page.evaluate("new Promise(requestAnimationFrame)")


def settle(page):
    next_frame(page)
    expect(page.locator("#status")).to_have_text("live")


def choose(page, scene):
    page.get_by_label("What to show").select_option(scene)
    page.wait_for_url(re.compile(f"scene={scene.replace('/', '%2F')}&at="))
    settle(page)


def read_at(page, down=0.5, along=0.5):
    """The parts of the readout at a share of the picture, as in `{"lat": "12 degrees_north"}`."""
    point_at(page, down, along)
    next_frame(page)
    expect(page.locator("#readout")).not_to_contain_text("…")
    parts = page.locator("#readout").text_content().split("    ")
    return dict(part.split(" ", 1) for part in parts if part)


def contrast(page, suffix=""):
    boxes = (page.get_by_label(f"{word} value{suffix}") for word in ["Darkest", "Brightest"])
    return [float(box.input_value()) for box in boxes]


def stack(path="v", values=(40, 80, 120, 160), side=300, **how):
    volume = az.create_volume(path, **how)
    volume.write(np.uint8(values)[:, None, None] * np.ones((side, side), "uint8"), (0, 0, 0))
    return volume


def ingest(path, z, shade, **options):
    az.ingest(
        save(f"z{z}.png", np.full((300, 300), shade, "uint8")), path, form="bounds", **options
    )
