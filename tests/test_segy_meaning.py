"""Header fields that change what a trace means are honoured, or the file is refused."""

import struct
from pathlib import Path

import ambizarr as az
import made_up_segy as made_up
import numpy as np
import pytest
import segyio
from support import equal
from test_segy_times import CUBE, export, is_refused, load, patch, returns, write

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
RANDOM, STEPS = np.random.default_rng(0), np.arange(3000).reshape(30, 100)
PHASE = (STEPS % 100 - 50 + STEPS // 100 * 0.13) / 4
SIGNALS = {
    "sine": np.sin(0.37 * STEPS),
    "uniform": RANDOM.uniform(-1, 1, STEPS.shape),
    "ricker": (1 - 2 * PHASE**2) * np.exp(-(PHASE**2)),
    "velocity": RANDOM.uniform(1500, 5500, STEPS.shape),
    "faint": 1e-12 * RANDOM.normal(size=STEPS.shape),
    "whole": np.round(1000 * RANDOM.normal(size=STEPS.shape)),
}


def write_samples(traces, values, coding, code, **more):
    raw = bytearray(
        Path(write(traces, {"weight": "169:int16"}, len(values[0]), **more)).read_bytes()
    )
    for at, row in enumerate(values.astype("f4")):
        words = b"".join(map(made_up.ibm, row.tolist())) if coding == "ibm" else row.astype(coding)
        start = 3840 + at * (240 + row.nbytes)
        raw[start : start + row.nbytes] = bytes(words)
    raw[3225] = code
    Path("a.sgy").write_bytes(raw)


@pytest.mark.parametrize("name", SIGNALS)
def test_floats_are_told_from_one_another(name):
    for coding, code, true in (">f4", 5, "ieee32"), ("ibm", 1, "ibm32"):
        write_samples(CUBE, SIGNALS[name], coding, code)
        stored = load(overwrite=True, chunks=[6, 5, 100])["amplitude"][...].reshape(STEPS.shape)
        np.testing.assert_allclose(stored, SIGNALS[name], rtol=1e-6, atol=1e-37)
        patch(3225, ">h", 6 - code)
        is_refused(true, overwrite=True)
        patch(3225, ">h", 2)
        is_refused(true, overwrite=True)
    write_samples(CUBE, SIGNALS[name], "<f4", 5)
    is_refused("other byte order", overwrite=True)


def test_a_coordinate_whose_bytes_mean_something_else_is_missing():
    places = {"inline": "181:int32", "crossline": "185:int32"}
    write(made_up.grid(inline=[1, 2], crossline=[3, 4]), places)
    with pytest.warns(UserWarning, match="`cdp_x` is missing"):
        dataset = load(header="inline=181,crossline=185")
    assert np.isnan(dataset["cdp_x"][...]).all() and returns(dataset)
    write(CUBE)
    dataset = load(header="cdp_y=none", overwrite=True)
    assert np.isnan(dataset["cdp_y"][...]).all() and dataset["cdp_x"][0, 0] == 610
    is_refused("`delay` is no field", header="delay=none", overwrite=True)
    is_refused("`inline` is a dimension", header="inline=none", overwrite=True)


def test_each_trace_has_its_own_scalars():
    shots = [(100, 1), (1005, -10), (101, 0)]
    traces = [{"shot_point": a, "scale": b, "channel": c} for a, b in shots for c in (1, 2)]
    write(traces, {"scale": "201:int16"})
    equal(load(template="StreamerShotGathers2D")["shot_point"][...], [100, 100.5, 101])
    template, traces, _ = made_up.surveys()["ReceiverGathers3D"]
    write(traces, coordinate_scalar=-100)
    dataset = load("e", template=template, header=made_up.unusual(traces), chunks=None)
    equal(dataset["receiver_x"][...], [5.31, 5.32, 5.33])


def test_a_dead_first_trace_does_not_speak_for_the_file():
    write([CUBE[0] | {"code": 2}, *(own | {"unit": 2, "cdp_x": 9000} for own in CUBE[1:])])
    assert load()["cdp_x"][1, 1] == 2.5


@pytest.mark.parametrize("template", ["PostStack3DTime", "PostStack2DTime"])
def test_a_blank_first_header_is_not_line_0(template):
    traces = CUBE if "3D" in template else made_up.line()
    write(traces)
    patch(3601, "240x")
    is_refused("trace 1 of a.sgy has no place", template=template, chunks=None)
    patch(3629, ">h", 2)
    assert load(template=template, chunks=None)["trace_mask"][...].sum() == len(traces) - 1


def test_line_numbers_of_0_are_a_place_only_where_the_survey_has_them():
    write([*CUBE, {"inline": 0, "crossline": 0}])
    is_refused("trace 31 of a.sgy has no place")
    write(made_up.grid(inline=[0, 1], crossline=[0, 1, 2]))
    patch(3601, "240x")
    dataset = load()
    assert dataset["inline"][0] == dataset["crossline"][0] == 0 and dataset["trace_mask"][0, 0]


@pytest.mark.parametrize("slip", ["iline", "in_line", "inlin", "inlnie"])
def test_a_slip_in_a_name_does_not_leave_a_dimension_at_its_standard_byte(slip):
    write([own | {"true": own["inline"] + 900} for own in CUBE], {"true": "9:int32"})
    is_refused(f"has no `{slip}`, but has `inline`", header=f"{slip}=9")
    dataset = load(header=f"{slip}=9,inline=189")
    assert (dataset["inline"][0], dataset["headers"].field(slip)[0, 0]) == (110, 1010)


def test_both_codings_of_a_doubted_coordinate_are_shown():
    places = {"cdp_x": "181:ibm32", "cdp_y": "185:ibm32"}
    write(CUBE, places, cdp_x=5e5, cdp_y=6e6, coordinate_scalar=-100)
    is_refused("500000 as ibm32 and 4001.125 as float32.*cdp_x=181:ibm32")


def test_a_swath_has_the_polarity_and_the_weighting_of_the_dataset():
    def swath(part, polarity, weight):
        write_samples(CUBE[part], SIGNALS["whole"][part], ">i4", 2, weight=weight)
        patch(3257, ">h", polarity)

    swath(slice(10), 1, 2)
    load()
    swath(slice(10, 30), 2, 2)
    is_refused("opposite polarity", add=True)
    swath(slice(10, 30), 0, 5)
    is_refused("trace_weighting_factor=none", add=True)
    assert load(add=True, header="trace_weighting_factor=none")["trace_mask"][...].all()


def test_a_tape_label_is_named():
    Path("a.sgy").write_bytes(b"0001SY2.0RECORD".ljust(128) + Path(write(CUBE)).read_bytes())
    is_refused("tape label")


@pytest.mark.parametrize(("given", "micros"), [("62.5us", 62.5), ("100ms", 1e5)])
def test_an_interval_that_two_bytes_cannot_hold_is_exported(given, micros):
    write(CUBE)
    az.mdio.export_segy(load(interval=given), "out.sgy")
    assert struct.unpack_from(">d", Path("out.sgy").read_bytes(), 3272) == (micros,)
    again = az.mdio.import_segy("out.sgy", "e", chunks=[4, 4, 8], sync=False)
    equal(again["time"][...], np.arange(12) * micros / 1000)


@pytest.mark.parametrize(
    ("header", "lost"),
    [("crossline=213", "times_scalar"), ("inline=107", "delay"), ("inline=27", "trace_id_code")],
)
def test_an_export_keeps_the_zeros_that_readers_go_by(header, lost):
    write(CUBE)
    with pytest.raises(ValueError, match=f"overwrite its `{lost}"):
        export(load(), header=header)


@pytest.mark.parametrize(
    ("fields", "header", "remedy"),
    [
        ({"scalar": 77}, None, "times_scalar=none"),
        ({"delay": 7}, "delay_recording_time=none", "delay_recording_time=109"),
    ],
)
def test_a_refused_window_is_exported_as_advised(fields, header, remedy):
    write(CUBE, **fields)
    window = load(header=header).sel(time=slice(8, 16))
    with pytest.raises(ValueError, match=remedy):
        export(window)
    with export(window, header=remedy) as file:
        equal(file.samples, [8, 12, 16])
        assert file.bin[segyio.BinField.Samples] == 3
