"""Following the advice of a scan gives the right dataset."""

import math
import os
import random
import shlex
from pathlib import Path

import ambizarr as az
import made_up_segy as made_up
import numpy as np
import pytest
import segyio
from support import cli, equal, refused

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
CASES = int(os.environ.get("AMBIZARR_TEST_CASES", 6))
OPTIONS = ["template", "header", "duplicates", "unbinned", "wrap_channels", "allow_sparse"]
LINES = [(189, 193), (9, 21), (17, 13), (221, 21), (9, 13), (233, 237), (181, 185)]
KINDS = ["cube", "corridor", "gathers", "irregular", "line", "line gathers", "shots"]


def on_the_map(draw):
    """A turned grid of 25 by 12.5 metres, in whole metres or in centimetres."""
    turn, scale = draw.choice([0, draw.uniform(0, 6)]), draw.choice([1, 100])

    def place(row, column):
        x = 512_000 + 25 * row * math.cos(turn) - 12.5 * column * math.sin(turn)
        y = 6_104_000 + 25 * row * math.sin(turn) + 12.5 * column * math.cos(turn)
        return round(x * scale), round(y * scale)

    return place, 1 if scale == 1 else -scale


def survey(kind, draw):
    """A template, its traces, and the bytes of their fields."""
    (place, scalar), rows, columns = on_the_map(draw), draw.randint(3, 6), draw.randint(4, 7)
    first, step, traces = draw.randint(1, 3000), draw.choice([1, 2, 4]), []
    if kind == "shots":
        positions = draw.random() < 0.5
        for shot, channel in np.ndindex(rows, 2 * columns):
            own = {"orig_field_record_num": first + shot, "channel": 1 + channel}
            own |= {"offset": 125 + 25 * channel, "cdp": 50 + 2 * shot - channel}
            if positions:
                own["source_coord_x"], own["source_coord_y"] = place(shot, 0)
                own["group_coord_x"], own["group_coord_y"] = place(shot - 5 - channel, 0)
            traces.append(own | {"coordinate_scalar": scalar})
        return "StreamerShotGathers2D", traces, {}
    is_2d, has_offsets = kind.startswith("line"), kind.endswith(("gathers", "irregular"))
    cells = list(np.ndindex(1 if is_2d else rows, columns))
    if kind == "corridor":
        cells = [(row, row + column) for row, column in np.ndindex(40, 3)]
    for row, column in cells:
        own = {"inline": first + step * row, "crossline": 700 + 2 * column}
        own = {"cdp": first + column} if is_2d else own
        own["cdp_x"], own["cdp_y"] = place(row, column)
        own["coordinate_scalar"], offsets = scalar, range(100, 400, 100)
        if kind == "irregular":
            offsets = sorted(draw.sample(range(50, 4000), draw.randint(2, 4)))
        traces += [own | {"offset": offset} for offset in offsets] if has_offsets else [own]
    lines = () if is_2d else draw.choice(LINES)
    x = draw.choice(
        [own for own in ([181, 73, 201] if is_2d else [181, 73, 81, 201]) if own not in lines]
    )
    fields = dict(zip(["inline", "crossline"], lines, strict=False), cdp_x=x, cdp_y=x + 4)
    template = f"{'CdpOffsetGathers' if has_offsets else 'PostStack'}{2 if is_2d else 3}DTime"
    return template, traces, {name: f"{byte}:int32" for name, byte in fields.items()}


@pytest.mark.parametrize("kind", KINDS)
def test_its_advice_puts_every_trace_in_its_place(kind):
    for seed in range(CASES):
        template, traces, places = survey(kind, random.Random(f"{kind} {seed}"))
        file, case = made_up.write("a.sgy", traces, places, count=4), f"{seed} {places}"
        report = az.mdio.scan_segy(file)
        assert report["template"] == template, (case, report["header"])
        options = {name: report[name] for name in OPTIONS}
        rank = len(report["dimensions"]) + 1
        dataset = az.mdio.import_segy(
            file, "d", chunks=[16] * rank, overwrite=True, sync=False, **options
        )
        live = dataset["trace_mask"][...]
        equal(dataset["amplitude"][...][live], [made_up.samples(own, 4) for own in traces], case)
        cells = dict(zip(dataset["trace_mask"].dimension_names, np.nonzero(live), strict=True))
        for name in set(dataset) & set(traces[0]):
            stored = dataset[name][...][tuple(map(cells.get, dataset[name].dimension_names))]
            divisor = abs(traces[0]["coordinate_scalar"]) if name[-2:] in ("_x", "_y") else 1
            equal(stored, [own[name] / divisor for own in traces], f"{case} {name} {options}")


@pytest.mark.parametrize(
    "lines",
    [
        ("189:int16", "191:int16"),
        ("189:int16", "193:int16"),
        ("189:float32", "193:float32"),
        ("189:ibm32", "193:ibm32"),
        ("221:int32", "225:int32"),
    ],
)
def test_it_finds_lines_of_any_type(lines):
    traces = [
        {"inline": 110 + row, "crossline": 200 + column, "channel": 1 + column}
        | {"cdp_x": 500_000 + 25 * row, "cdp_y": 6_000_000 + 25 * column}
        for row, column in np.ndindex(6, 5)
    ]
    places = dict(zip(["inline", "crossline"], lines, strict=True))
    found = az.mdio.scan_segy(made_up.write("a.sgy", traces, places))["dimensions"]
    ends = {name: (own["first"], own["last"]) for name, own in found.items()}
    assert ends == {"inline": (110, 115), "crossline": (200, 204)}


@pytest.mark.parametrize("order", ["cdp", "offset"])
def test_sorted_shots_are_gathers_whose_source_is_no_midpoint(order):
    traces = [
        {"orig_field_record_num": 1 + shot, "channel": 1 + channel, "offset": 100 + 25 * channel}
        | {"cdp": 50 + 2 * shot - channel, "source_coord_x": 500_000 + 25 * shot}
        for shot, channel in np.ndindex(12, 8)
    ]
    report = az.mdio.scan_segy(made_up.write("a.sgy", sorted(traces, key=lambda own: own[order])))
    assert (report["template"], report["header"]) == ("CdpOffsetGathers2DTime", "cdp=21,offset=37")


def test_a_steep_corridor_is_a_cube():
    traces = [
        {"inline": 1 + row, "crossline": 1 + 8 * row + column, "cdp": 1000 * row + column}
        for row, column in np.ndindex(30, 10)
    ]
    report = az.mdio.scan_segy(made_up.write("a.sgy", traces, count=4))
    assert report["template"] == "PostStack3DTime" and report["allow_sparse"]


def test_it_shows_the_text_amplitudes_corners_and_fold():
    traces = made_up.irregular(True)
    report = az.mdio.scan_segy(made_up.write("a.sgy", traces))
    samples = np.array([made_up.samples(own) for own in traces])
    assert report["amplitudes"] == {
        "min": samples.min(),
        "max": samples.max(),
        "traces": len(traces),
    }
    assert report["fold"] == {"min": 2, "max": 7, "mean": 4.5}
    assert report["corners"] == [
        {"inline": row, "crossline": column, "x": 500 + row, "y": 500 + row + column}
        for row in (110, 115)
        for column in (200, 204)
    ]
    shown = cli("segy", "scan", "a.sgy", "--text").stdout
    assert shown.endswith("\nC 1\n") and "inline 115, crossline 200: x 615, y 815" in shown


def test_a_corridor_is_refused_with_advice_that_imports_it():
    _, traces, _ = survey("corridor", random.Random(0))
    file = made_up.write("a.sgy", traces)
    refused("segy", "import", file, "d", saying=["too sparse", "--allow-sparse"])
    assert not Path("d").exists()
    advice = cli("segy", "scan", file).stdout.partition("likely")[2].splitlines()[0]
    cli("segy", "import", file, "d", "--chunks", "16,16,16", *shlex.split(advice))
    assert az.mdio.open("d").sizes == {"inline": 40, "crossline": 42, "time": 12}


@pytest.mark.parametrize(
    ("name", "template", "x", "byte"),
    [
        ("shots", "StreamerShotGathers2D", "source_coord_x", 73),
        ("coordinates-at-73", "PostStack3DTime", "cdp_x", 73),
        ("x-at-201", "PostStack3DTime", "cdp_x", 201),
        ("corridor", "PostStack3DTime", "cdp_x", 181),
    ],
)
def test_its_advice_for_files_that_misled_it(data, name, template, x, byte):
    file = data / f"misread/segy/{name}.sgy"
    report = az.mdio.scan_segy(file)
    dataset = az.mdio.import_segy(file, "d", sync=False, **{own: report[own] for own in OPTIONS})
    assert dataset.metadata["name"] == template
    with segyio.open(file, ignore_geometry=True) as truth:
        equal(dataset["amplitude"][...][dataset["trace_mask"][...]], truth.trace.raw[:])
        scalar, count = truth.header[0][71] or 1, truth.tracecount
    stored = np.fromfile(file, ">i4", offset=3600).reshape(count, -1)[:, byte // 4]
    found = dataset[x][...]
    equal(
        np.unique(found[~np.isnan(found)]),
        np.unique(stored * scalar if scalar > 0 else stored / -scalar),
    )
