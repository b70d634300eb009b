"""Dates, units, maps and seismic slices."""

import re

import ambizarr as az
import cftime
import made_up_segy as made_up
import numpy as np
import pytest
import xarray as xr
from playwright.sync_api import expect
from support import cli, eventually, served

from .looking import (
    choose,
    colours,
    contrast,
    enter,
    go_back,
    point_at,
    read_at,
    settle,
    shades,
    stack,
)

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:Consolidated metadata")]


@pytest.fixture
def weather():
    """Days stamped at noon, on a grid that is stored with x first, and running west and north."""
    days = xr.date_range("2020-02-01 12:00", periods=45)
    kelvin = np.linspace(249, 320, 45)[:, None, None] + np.linspace(0, 1, 5) * np.ones((6, 1))
    axes = ("when", "i", "j")
    data = xr.Dataset(
        {
            "air": (axes, kelvin, {"units": "K"}),
            "dew": (axes, kelvin - 5, {"units": "K"}),
            "anomaly": (axes, kelvin - 280, {"units": "K"}),
            "later": (("valid", "i", "j"), kelvin),
            "height": (axes[1:], np.full((6, 5), 73.0)),
            "runs": (("member", "depth", "i"), np.ones((3, 2, 6))),
        },
        {
            "when": days,
            "valid": days,
            "i": ("i", np.arange(6.0)[::-1], {"units": "degrees_east"}),
            "j": ("j", np.arange(5.0), {"standard_name": "latitude"}),
            "member": np.array(["control", "warm", "cold"], object),
            "depth": ("depth", [5.0, 50.0], {"units": "m", "positive": "down"}),
        },
    )
    packing = {"dtype": "int16", "scale_factor": 0.002, "add_offset": 280, "_FillValue": -32768}
    data.to_zarr("w", encoding={"air": packing})
    with served("w") as urls:
        yield urls["viewer"]


def test_a_typed_date_means_the_step_within_it(page, weather):
    page.goto(weather)
    problem = page.locator(".problem")
    for typed, day in [("2020-02-15", "02-15"), ("2020-03", "03-01"), ("2020/03/15", "03-15")]:
        expect(enter(page, "when", typed)).to_have_value(f"2020-{day} 12:00")
        expect(problem).to_be_hidden()
    box = page.get_by_role("textbox", name="when")
    box.select_text()
    box.press_sequentially("2020-02-30")
    expect(box).to_have_value("2020-02-30")
    box.press("Enter")
    expect(problem).to_contain_text("is not a date")
    expect(page.locator(".caption")).to_have_text("when 2020-03-15 12:00")
    enter(page, "when", "2021")
    expect(problem).to_have_text("There is no when 2021. The nearest is 2020-03-16 12:00.")


def test_dates_are_those_of_cftime(page, weather):
    page.goto(weather)
    script = """async ([units, calendar, values]) => {
        const dates = (await import("./dates.js")).datesOf(units, calendar, values);
        return values.map((value) => {
            const text = dates.print(value);
            return [text, dates.period(text)[0] === dates.moment(value)];
        });
    }"""
    hours = np.random.default_rng(0).integers(0, 18_000_000, 200).tolist()
    for calendar in ["standard", "julian", "proleptic_gregorian", "noleap", "all_leap", "360_day"]:
        for units in ["hours since 1-1-1 00:00:0.0", "minutes since 1580-02-03T06:00:00+02:00"]:
            dates = cftime.num2date(hours, units, calendar)
            wanted = [[date.strftime("%Y-%m-%d %H:%M"), True] for date in dates]
            assert page.evaluate(script, [units, calendar, hours]) == wanted, (calendar, units)


def test_a_map_has_north_up_and_physical_values(page, weather):
    page.goto(weather + "#scene=air&map=diverging&at=0,0,0")
    settle(page)
    corner = read_at(page, 0.2, 0.1)
    assert (corner["i"], corner["j"], corner["value"]) == ("0 °E", "4", "250 K")
    assert contrast(page) == [249, 250]
    # White is in the middle of the values, and not at the packing's offset.
    assert {(22, 58, 128), (140, 18, 34)} <= colours(page)
    choose(page, "runs")
    expect(enter(page, "member", "Cold")).to_have_value("cold")
    assert read_at(page, 0.9)["depth"] == "50 m"


def test_another_variable_keeps_the_date_and_what_fits_of_the_contrast(page, weather):
    page.goto(weather + "#scene=air")
    enter(page, "when", "2020-02-15")
    page.get_by_label("Brightest value").fill("300")
    page.keyboard.press("Enter")
    choose(page, "height")
    assert read_at(page)["value"] == "73" and contrast(page)[1] == 73
    choose(page, "air")
    choose(page, "dew")
    expect(page.locator(".caption")).to_have_text("when 2020-02-15 12:00")
    assert contrast(page)[1] == 300
    link = page.url
    go_back(page)
    expect(page.get_by_label("What to show")).to_have_value("air")
    az.open_group("w", "r+").trim("when", before=20)
    warning = page.locator("#warning")
    expect(warning).to_contain_text("when 2020-02-15 12:00 has been trimmed")
    page.goto(link)
    expect(warning).to_have_text(
        "There is no when 2020-02-15 12:00 here. This is when 2020-02-21 12:00."
    )


def test_another_variable_is_not_hidden_by_what_suited_the_last(page, weather):
    page.goto(weather + "#scene=air&at=0,0,0")
    page.wait_for_url(re.compile("249,250"))
    page.reload()
    settle(page)
    choose(page, "anomaly")
    eventually(lambda: contrast(page) == [-31, -30])
    enter(page, "when", "2020-03-16")
    expect(page.locator(".notice")).to_contain_text("beyond the contrast")
    choose(page, "later")
    expect(page.locator(".caption")).to_have_text("valid 2020-03-16 12:00")


def test_projected_and_curvilinear_grids_have_north_up(page):
    # Along j the curved grid runs west, across the date line, and along i it runs north.
    j, i = np.mgrid[:6, :6]
    xr.Dataset(
        {"curved": (("j", "i"), 10.0 * j + i), "flat": (("y", "x"), np.ones((4, 8)))},
        {
            "east": (("j", "i"), (362.5 - j + i / 9) % 360 - 180, {"units": "degrees_east"}),
            "north": (("j", "i"), i + j / 9, {"standard_name": "latitude"}),
            "y": ("y", [0, 20, 40, 60], {"units": "km"}),
            "x": ("x", 10 * np.arange(8), {"units": "km"}),
        },
    ).to_zarr("w")
    with served("w") as urls:
        page.goto(urls["viewer"] + "#scene=curved")
        settle(page)
        assert [read_at(page, 0.1, along)["value"] for along in (0.1, 0.9)] == ["55", "5"]
        choose(page, "flat")
        corner = read_at(page, 0.1, 0.07)
        assert (corner["y"], corner["x"]) == ("60 km", "0 km")


def test_time_fills_the_picture_beside_a_length(page):
    volume = az.create_volume("v", time_step=30, voxel_size=(2000, 100, 100))
    volume.write(np.ones((3, 2, 64, 64), "uint8"), (0, 0, 0, 0))
    with served("v") as urls:
        page.goto(urls["viewer"])
        page.get_by_label("Vertical axis").select_option(label="t")
        settle(page)
        assert [read_at(page, down)["t"] for down in (0.1, 0.9)] == ["0", "2"]


def test_a_readout_has_one_unit_of_length(page):
    stack(voxel_size=(50, 4, 4))
    with served("v") as urls:
        page.goto(urls["viewer"])
        settle(page)
        assert read_at(page, 0.501, 0.501)["at"] == "100 nm, 600 nm, 600 nm"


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
        page.get_by_role("button", name="time").click()
        page.keyboard.press("+")
        point_at(page, 0.2, 0.8)
        page.mouse.wheel(0, -200)
        page.get_by_role("button", name="inline").click()
        expect(page.locator(".caption")).to_have_text("inline 113")
    az.create_array("wide", (4000, 3000), "uint8", (1024, 1024))[...] = 90
    with served("wide") as urls:
        page.goto(urls["viewer"])
        eventually(lambda: 90 in shades(page))


def test_gathers_are_sliced_along_any_two_axes_and_lie_as_on_the_ground(page):
    # Inlines count to the west, 50 m apart, and crosslines to the south, 25 m apart.
    cells = made_up.grid(inline=range(6), crossline=range(12), offset=[100, 200])
    traces = [
        own | {"cdp_x": 9000 - 50 * own["inline"], "cdp_y": 7000 - 25 * own["crossline"]}
        for own in cells
    ]
    cli(
        "segy",
        "import",
        made_up.write("a.sgy", traces),
        "d",
        "--template",
        "CdpOffsetGathers3DDepth",
    )
    with served("d") as urls:
        page.goto(urls["viewer"])
        enter(page, "inline", "2")
        page.get_by_label("Horizontal axis").select_option(label="crossline")
        enter(page, "offset", "200")
        expect(page.locator(".caption")).to_have_text("inline 2, offset 200 m")
        assert read_at(page, 0.1)["depth"] == "4 m"
        page.get_by_role("button", name="depth").click()
        settle(page)
        # The survey is a square, and so fills the width of the picture.
        corners = [read_at(page, 0.06, 0.04), read_at(page, 0.94, 0.96)]
        assert [(own["inline"], own["crossline"]) for own in corners] == [("5", "0"), ("0", "11")]
        page.get_by_text("3 planes").click()
        expect(page.locator(".caption")).to_have_count(3)
        assert len(set(page.locator(".caption").all_text_contents())) == 3
