"""Every sample at its true time, and every trace the one that was meant."""

import json
import shutil
import struct
from pathlib import Path

import ambizarr as az
import made_up_segy as made_up
import numpy as np
import pytest
import segyio
from promises.stores import obstructed
from support import cli, document, equal, files

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
CUBE, TRACE_BYTES = made_up.bins(), 240 + 4 * 12
PLACES = {"code": "29:int16", "static": "103:int16", "mute": "113:int16", "scalar": "215:int16"}
PLACES |= {"interval": "117:int16"}


def write(traces, places=None, count=12, **more):
    return made_up.write("a.sgy", [own | more for own in traces], PLACES | (places or {}), count)


def patch(byte, layout, *values):
    raw = bytearray(Path("a.sgy").read_bytes())
    struct.pack_into(layout, raw, byte - 1, *values)
    Path("a.sgy").write_bytes(raw)


def load(path="d", **options):
    return az.mdio.import_segy("a.sgy", path, sync=False, **{"chunks": [4, 4, 8]} | options)


def is_refused(saying, **options):
    before = files("d")
    with pytest.raises(ValueError, match=saying):
        load(**options)
    assert files("d") == before


def export(dataset, **options):
    az.mdio.export_segy(dataset, "out.sgy", overwrite=True, sync=False, **options)
    return segyio.open("out.sgy", ignore_geometry=True)


def returns(dataset):
    export(dataset).close()
    return Path("out.sgy").read_bytes() == Path("a.sgy").read_bytes()


def as_mdio_python(labels):
    """Its datasets count whole milliseconds from 0, and by default keep no file header."""
    az.open_array("d/time", "r+")[...] = labels
    shutil.rmtree("d/segy_file_header")


def test_traces_with_their_own_delays_share_one_axis():
    traces = [own | {"delay": 24 * (own["inline"] < 112)} for own in CUBE]
    write(traces)
    dataset, model = load(), np.full((30, 18), np.nan, "f4")
    for row, own in zip(model, traces, strict=True):
        row[own["delay"] // 4 :][:12] = made_up.samples(own)
    equal(dataset["time"][...], range(0, 72, 4))
    equal(dataset["amplitude"][...], model.reshape(6, 5, 18))
    assert returns(dataset) and az.verify("d")


def test_an_interval_is_never_guessed():
    write(CUBE, interval=2000)
    is_refused("2000 us, but the file 4000 us.*interval")
    is_refused("give its unit", interval="2")
    cli("segy", "import", "a.sgy", "d", "--interval", "2ms", "--sample-format", "ieee32")
    equal(az.mdio.open("d")["time"][:3], [0, 2, 4])
    with export("d") as file:
        equal(file.samples[:3], [0, 2, 4])
    write(CUBE[:5], inline=116)
    is_refused("every 4000 us, but .*d every 2000 us", add=True, chunks=None)


def test_traces_of_several_lengths_are_refused():
    parts = [
        Path(write(CUBE[at : at + 1], count=n)).read_bytes() for at, n in enumerate([12, 8, 16])
    ]
    Path("a.sgy").write_bytes(parts[0] + parts[1][3600:] + parts[2][3600:])
    is_refused("differ in length", template="PostStack2DTime", header="cdp=order", chunks=None)


@pytest.mark.parametrize(("interval", "scalar", "first"), [(4000, 10, 8), (2500, 0, 2.5)])
def test_a_window_keeps_statics_and_mutes(interval, scalar, first):
    write(CUBE, static=25, mute=30, scalar=scalar, interval=interval)
    patch(3217, ">h", interval)
    with export(load().sel(time=slice(first, 20))) as file:
        header = file.header[7]
        scale = header[215] if header[215] > 0 else -1 / header[215]
        wanted = [first, 25 * (scalar or 1), 30 * (scalar or 1)]
        assert [header[byte] * scale for byte in (109, 103, 113)] == pytest.approx(wanted)


def test_revision_0_has_no_scalar_of_times():
    places = {"inline": "209:int32", "crossline": "213:int32"}
    write([own | {"crossline": own["crossline"] - 100} for own in CUBE], places, delay=8)
    patch(3501, "B", 0)
    dataset = load(header={"inline": 209, "crossline": 213})
    assert dataset["time"][0] == 8 and returns(dataset)


def test_a_window_corrects_revision_2s_own_count():
    raw = Path(write(CUBE[:1])).read_bytes()
    header, further = bytearray(raw[:3600]), bytearray(232) + b"SEG00001"
    header[3500], header[3509], header[3271], further[139] = 2, 1, 12, 12
    Path("a.sgy").write_bytes(header + raw[3600:3840] + further + raw[3840:])
    az.mdio.export_segy(load().sel(time=slice(8, 24)), "out.sgy")
    out = Path("out.sgy").read_bytes()
    assert [out[at] for at in (3221, 3271, 3715, 3979)] == [5] * 4


def test_mdio_pythons_whole_milliseconds_give_way_to_the_trace_headers():
    write(CUBE, interval=2500, delay=100)
    load(interval="2.5ms")
    shutil.rmtree("d/time")
    az.create_array("d/time", (12,), "int32", dimension_names=["time"])
    as_mdio_python(np.arange(12) * 5 // 2)
    with export("d") as file:
        assert file.bin[segyio.BinField.Interval] == 2500
        equal(file.samples, 100 + 2.5 * np.arange(12))


def test_a_swath_for_mdio_pythons_dataset_has_the_delay_of_its_headers():
    write(CUBE[:10], delay=100)
    load()
    as_mdio_python(range(0, 48, 4))
    for other in {"delay": 0}, {"delay": 104, "count": 11}:
        write(CUBE[10:], **other)
        is_refused("12 samples from 100 to 144", add=True)
    write(CUBE[10:], delay=100)
    assert load(add=True)["trace_mask"][...].all()


@pytest.mark.parametrize("is_interrupted", [False, True])
def test_the_time_axis_grows_at_either_end(is_interrupted):
    write(CUBE[10:20], delay=20)
    load(fast="time")
    middle = Path("a.sgy").read_bytes()
    write(CUBE[20:], delay=-8, count=24)
    equal(load(add=True, dry_run=True)["time"][...], range(-8, 88, 4))
    if is_interrupted:
        with obstructed(Path("d/amplitude/c/0/0/0")):
            load(add=True)
        cli("verify", "d", "--repair")
    dataset = load(add=True)
    equal(dataset["time"][...], range(-8, 88, 4))
    equal(dataset["amplitude"][2, 0], made_up.samples(CUBE[20] | {"delay": -8}, 24))
    equal(np.isfinite(dataset["amplitude"][0, 0]), np.isin(range(24), range(7, 19)))
    equal(dataset["fast_time"][...], dataset["amplitude"][...])
    assert document("d/segy_file_header")["attributes"]["binaryHeader"]["samples_per_trace"] == 24
    export(dataset.sel(inline=slice(112, 113))).close()
    assert Path("out.sgy").read_bytes() == middle and az.verify("d")
    Path("a.sgy").write_bytes(middle)
    before = files("d")
    load(add=True)
    assert files("d") == before
    write(CUBE[:10], delay=22)
    is_refused("lie between", add=True)


def test_the_time_axis_of_an_older_import_grows_too():
    write(CUBE[:10], delay=8)
    load()
    header = document("d/segy_file_header")
    del header["attributes"]["ambizarr"]["interval"]
    Path("d/segy_file_header/zarr.json").write_text(json.dumps(header))
    write(CUBE[10:], delay=0)
    with export(load(add=True)) as file:
        equal(file.attributes(109)[:], [8] * 10 + [0] * 20)
        equal(file.trace[0], made_up.samples(CUBE[0] | {"delay": 8}))


def test_dead_traces_are_not_live_and_auxiliary_ones_have_no_cell():
    traces = [own | {"code": 2 if at == 7 else 1} for at, own in enumerate(CUBE)]
    write(traces)
    patch(3600 + 7 * TRACE_BYTES + 241, "48x")
    dataset = load()
    assert dataset["trace_mask"][...].sum() == 29 and np.isnan(dataset["amplitude"][1, 2]).all()
    assert returns(dataset)
    assert load("all", header="trace_id_code=none")["trace_mask"][...].all()
    shots = made_up.surveys()["StreamerShotGathers2D"][1]
    write([shots[0] | {"code": 4}, *shots])
    report = az.mdio.scan_segy("a.sgy")
    assert report["template"] == "StreamerShotGathers2D" and not report["duplicates"]
    dataset = load("shots", template=report["template"])
    equal(dataset["amplitude"][0, 0], made_up.samples(shots[0]))


def test_a_moved_field_keeps_its_width():
    write(CUBE, {"cdp_x": "201:int32", "cdp_y": "209:int32"}, cdp_x=512370, cdp_y=512395)
    dataset = load(header="cdp_x=201,cdp_y=209")
    assert (dataset["cdp_x"][0, 0], dataset["cdp_y"][0, 0]) == (512370, 512395)
    assert returns(dataset)


def test_an_export_overwrites_no_field_unasked():
    write(CUBE, orig_field_record_num=5)
    dataset = load()
    with pytest.raises(ValueError, match="orig_field_record_num=none"):
        export(dataset, header="inline=9")
    with export(dataset, header="inline=9,orig_field_record_num=none") as file:
        equal(file.attributes(9)[:], [own["inline"] for own in CUBE])


def test_another_variable_is_exported_in_the_format_of_its_type():
    write(CUBE)
    dataset = load()
    model = np.abs(dataset["amplitude"][...])
    dataset["envelope"], dataset["facies"] = model, (10 * model).astype("int16")
    cli("segy", "export", "d", "e.sgy", "--variable", "envelope", "--select", "inline=111:112")
    equal(segyio.tools.cube("e.sgy"), model[1:3])
    with export(dataset, variable="facies") as file:
        equal(file.trace.raw[:], dataset["facies"][...].reshape(30, 12), strict=True)
    with pytest.raises(ValueError, match="lacks the dimensions"):
        export(dataset, variable="cdp_x")


@pytest.mark.parametrize("order", ["descending", "by crossline"])
def test_an_export_is_in_ascending_grid_order(order):
    write(CUBE[::-1] if order == "descending" else sorted(CUBE, key=lambda own: own["crossline"]))
    dataset = load()
    assert not returns(dataset)
    write(CUBE)
    assert returns(dataset)
