"""Swaths as they are delivered, what identifies a trace, checksums, and new variables."""

import pickle
import shutil
from pathlib import Path

import ambizarr as az
import dask.array as da
import made_up_segy as made_up
import numpy as np
import pytest
import segyio
import xarray as xr
from promises.stores import obstructed
from support import cli, document, equal, files, refused, tensorstore

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
CUBE = [
    own | {"cdp_x": 500000 + 25 * own["inline"], "cdp_y": 6000000 + 25 * own["crossline"]}
    for own in made_up.bins()
]
UNBINNED = {"template": "CdpOffsetGathers3DTime", "unbinned": "offset", "chunks": [4, 4, 4, 16]}
STATIC = {"static": "103:int16"}


def load(traces, path="d", places=None, count=12, gain=1, **options):
    file = made_up.write("a.sgy", traces, STATIC | (places or {}), count, gain)
    usual = {} if "template" in options or "add" in options else {"chunks": [4, 4, 8]}
    return az.mdio.import_segy(file, path, sync=False, **usual | options)


def exported(dataset, *fields):
    """The samples of its export, and some fields, as segyio reads them."""
    az.mdio.export_segy(dataset, "out.sgy", overwrite=True, sync=False)
    with segyio.open("out.sgy", ignore_geometry=True) as file:
        return file.trace.raw[:], *(file.attributes(byte)[:] for byte in fields)


def is_refused(saying, traces, **options):
    before = files("d")
    with pytest.raises(ValueError, match=saying):
        load(traces, add=True, **options)
    assert files("d") == before


@pytest.mark.parametrize("has_first_gather_only", [False, True])
def test_each_trace_is_selected_by_its_own_offset(has_first_gather_only):
    draw = np.random.default_rng(0)
    traces = [own | {"offset": int(at)} for own in CUBE for at in draw.permutation(30)[:3] * 100]
    dataset = load(traces[30:], **UNBINNED)
    if has_first_gather_only:
        shutil.rmtree("d/offset")
        az.create_array("d/offset", (3,), "int32", dimension_names=["trace"])[...] = [1, 2, 3]
    dataset = load(traces[:30], add=True)
    offsets = np.reshape([own["offset"] for own in traces], (6, 5, 3))
    equal(dataset["offset"][...], [1, 2, 3] if has_first_gather_only else offsets)
    near = pickle.loads(pickle.dumps(dataset.sel(offset=slice(0, 1000))))
    equal(near["trace_mask"][...], offsets <= 1000)
    equal(np.isnan(near.sel(inline=112)["amplitude"][::-1, :, 0]), offsets[2, ::-1] > 1000)
    equal(exported(near)[0], [made_up.samples(own) for own in traces if own["offset"] <= 1000])
    equal(exported(dataset.sel(offset=[200, 500]), 37)[1], offsets[np.isin(offsets, [200, 500])])
    found = dataset.matching(offset=500)["amplitude"]
    equal(found, [made_up.samples(own) for own in traces if own["offset"] == 500])
    cli("segy", "export", "d", "near.sgy", "--select", "offset=0:1000,inline=111:112")
    with segyio.open("near.sgy", ignore_geometry=True) as file:
        equal(file.attributes(37)[:], offsets[1:3][offsets[1:3] <= 1000])
    with pytest.raises(ValueError, match="single traces"):
        near["amplitude"][...] = 0


def shot(number, **more):
    return CUBE[0] | {"offset": 450, "orig_field_record_num": number, "channel": 7} | more


def test_a_trace_of_a_gather_is_known_by_its_recording():
    load([shot(1), shot(2)], **UNBINNED)
    is_refused("differs in its .* field record", [shot(1, static=5), shot(2, static=5)])
    is_refused("may or may not", [shot(2, offset=460)], replace=True)
    dataset = load([shot(2, static=5), shot(3)], add=True, replace=True)
    wanted = [shot(1), shot(2, static=5), shot(3)]
    equal(dataset["amplitude"][0, 0], [made_up.samples(own) for own in wanted])


def test_a_recording_is_known_however_its_header_is_spelled():
    places = {"code": "29:int16"}
    load([shot(1, source_coord_x=51234, coordinate_scalar=-100)], **UNBINNED)
    again = shot(1, source_coord_x=5123, coordinate_scalar=-10, code=1)
    is_refused("differs in its", [again], places=places)
    dataset = load([again], places=places, add=True, replace=True)
    equal(dataset["amplitude"][0, 0], [made_up.samples(again)])


def test_traces_that_nothing_tells_apart_are_replaced_only_together():
    load([shot(0, static=1), shot(0, static=2)], **UNBINNED)
    is_refused("nothing tells which", [shot(0, static=3)], replace=True)
    dataset = load([shot(0, static=3), shot(0, static=4)], add=True, replace=True)
    equal(exported(dataset, 103)[1], [3, 4])


def test_traces_that_go_by_their_order_follow_the_last():
    load(CUBE[:10], template="PostStack2DTime", header="cdp=order", chunks=[8, 16])
    for part in CUBE[10:20], CUBE[10:20], CUBE[:10], CUBE[15:]:
        dataset = load(part, add=True)
    equal(dataset["cdp"][...], range(1, 31))
    equal(dataset["amplitude"][...], [made_up.samples(own) for own in CUBE])
    is_refused("by their order", CUBE[:10], gain=2, replace=True)


def test_an_overlap_is_known_whatever_its_sequence_numbers():
    def part(first, last):
        file = Path(made_up.write("b.sgy", CUBE[first:last]))
        words = np.fromfile(file, ">i4")
        words[900::72] = range(1, last - first + 1)
        words.tofile(file)
        return file

    az.mdio.import_segy(part(5, 15), "d", template="PostStack2DTime", header="cdp=order")
    dataset = az.mdio.import_segy(part(12, 20), "d", add=True)
    equal(dataset["amplitude"][...], [made_up.samples(own) for own in CUBE[5:20]])
    is_refused("leave the overlap out", CUBE[:8])


def test_bytes_that_mean_nothing_in_a_swath_do_not_reach_the_export():
    load(CUBE[:15])
    swath = [own | {"coordinate_scalar": 77, "code": 2} for own in CUBE[15:]]
    header = "coordinate_scalar=none,trace_id_code=none"
    dataset = load(swath, places={"code": "29:int16"}, add=True, header=header)
    equal(exported(dataset, 71, 29)[1:], [[1] * 15 + [0] * 15, [0] * 30])


def test_each_swath_has_its_own_header_bytes():
    first = {"inline": "9:int32", "crossline": "21:int32"}
    other = {
        "inline": "193:int32",
        "crossline": "17:int16",
        "cdp_x": "73:ibm32",
        "cdp_y": "77:int32",
    }
    load(CUBE[10:20], places=first, header=first)
    is_refused("crossline=193,inline=189", CUBE[20:])
    load(CUBE[20:], add=True, header="inline=189,crossline=193")
    moved = first | {"cdp_x": "73:int32", "cdp_y": "77:int32"}
    is_refused("cdp_x=73,cdp_y=77", CUBE[:10], places=moved)
    exported(load(CUBE[:10], places=other, add=True, header=other))
    assert Path("out.sgy").read_bytes() == Path(made_up.write("b.sgy", CUBE, first)).read_bytes()


@pytest.mark.parametrize("stored", [CUBE[:15], CUBE[:5]])
@pytest.mark.parametrize("swath", [CUBE[20:], CUBE[25:]])
def test_a_swath_off_the_grid_is_refused(stored, swath):
    load(stored)
    is_refused("off the grid", [own | {"cdp_x": own["cdp_x"] + 100_000} for own in swath])
    if len(stored) > 5:
        is_refused("off the grid", [own | {"crossline": own["crossline"] + 1} for own in swath])
    assert load(swath, add=True)["trace_mask"][...].sum() == len(stored + swath)


def test_a_stray_bin_or_a_large_file_hides_no_swath_off_the_grid():
    def lines(*numbers, east=0):
        cells = made_up.grid(inline=numbers, crossline=range(200, 205))
        return [
            own
            | {
                "cdp_x": 500000 + 25 * own["inline"] + east,
                "cdp_y": 6000000 + 25 * own["crossline"],
            }
            for own in cells
        ]

    load([*CUBE[:14], CUBE[14] | {"cdp_x": 5000, "cdp_y": 60000}])
    is_refused("off the grid", lines(113, 114, east=100_000))
    good = made_up.write("good.sgy", lines(*range(113, 140)))
    bad = made_up.write("bad.sgy", lines(140, east=100_000))
    with pytest.raises(ValueError, match=r"bad\.sgy .* off the grid"):
        az.mdio.import_segy([good, bad], "d", add=True)
    assert az.mdio.import_segy(good, "d", add=True, dry_run=True).sizes["inline"] == 30


@pytest.mark.parametrize("dry_run", [False, True])
def test_the_files_of_a_first_import_share_a_grid(dry_run):
    def both(traces, places=None):
        paths = [made_up.write("a.sgy", CUBE[:15]), made_up.write("b.sgy", traces, places)]
        return az.mdio.import_segy(paths, "d", chunks=[4, 4, 8], dry_run=dry_run, sync=False)

    with pytest.raises(ValueError, match=r"b\.sgy .* off the grid"):
        both([own | {"cdp_x": own["cdp_x"] + 100_000} for own in CUBE[15:]])
    with pytest.raises(ValueError, match=r"b\.sgy: .* other bytes.*add=True.*cdp_x=73"):
        both(CUBE[15:], {"cdp_x": "73:int32", "cdp_y": "77:int32"})
    assert not Path("d/zarr.json").exists()
    assert both(CUBE[15:]).sizes["inline"] == 6


def test_offsets_at_an_undeclared_byte_do_not_become_0():
    traces, moved = (
        [own | {"offset": at} for own in CUBE for at in (50, 90)],
        {"offset": "233:int32"},
    )
    with pytest.raises(ValueError, match="`offset` at byte 37 is 0"):
        load(traces, places=moved, **UNBINNED)
    load(traces[:20], **UNBINNED)
    is_refused("offset=BYTE.*offset=37", traces[20:40], places=moved)
    load(traces[20:40], places=moved, add=True, header="offset=233")
    zeros = [own | {"offset": 0, "channel": own["offset"]} for own in traces[40:50]]
    load(zeros, add=True, header="offset=37")
    dataset = load([own | {"offset": 0} for own in CUBE[25:]], add=True)
    equal(dataset["offset"][:, 0, 0], [50, 50, 50, 50, 0, 0])


def test_a_dry_run_checks_everything_and_writes_nothing():
    assert load(CUBE[10:], dry_run=True).sizes == {"inline": 4, "crossline": 5, "time": 12}
    assert "would be" in cli("segy", "import", "a.sgy", "d", "--dry-run").stdout
    assert not Path("d").exists()
    az.create_array("taken", (1,), "int8")
    with pytest.raises(FileExistsError):
        load(CUBE, "taken", dry_run=True)
    load(CUBE[10:15])
    before = files("d")
    equal(load(CUBE[:15], add=True, dry_run=True)["inline"][...], [110, 111, 112])
    said = cli("segy", "import", "a.sgy", "d", "--add", "--dry-run").stdout
    assert "10 traces would be imported, 5 there already" in said and "110 to 112" in said
    assert load(CUBE, overwrite=True, dry_run=True).sizes["inline"] == 6
    assert files("d") == before
    is_refused("differs", CUBE, gain=2, dry_run=True)


def test_a_flipped_bit_is_noticed():
    dataset = load(CUBE, compressor="none")
    equal(tensorstore("d/amplitude").read().result(), dataset["amplitude"][...])
    equal(tensorstore("d/headers", field="inline")[:, 0].read().result(), range(110, 116))
    assert all(document(f"d/{name}")["codecs"][-1] == {"name": "crc32c"} for name in dataset)
    chunk = Path("d/amplitude/c/0/0/0")
    chunk.write_bytes(bytes([chunk.read_bytes()[0] ^ 1]) + chunk.read_bytes()[1:])
    refused("segy", "export", "d", "out.sgy", saying=["checksum"])


def test_dead_traces_of_lossy_data_are_missing():
    load(CUBE[:7] + CUBE[8:15], gain=100, compressor="zfp:0.5")
    dataset = load(CUBE[25:], gain=100, add=True, compressor="zfp:0.5")
    model = np.reshape([100 * made_up.samples(own) for own in CUBE], (6, 5, 12))
    model[1, 2] = model[3:5] = np.nan
    np.testing.assert_allclose(dataset["amplitude"][...], model, rtol=0, atol=0.5)
    assert np.nanmax(np.abs(dataset["amplitude"][...] - model)) > 0


def test_a_new_variable_comes_from_any_array_and_grows_with_the_dataset():
    load(CUBE[20:], shards=[4, 4, 16])
    dataset = load(CUBE[10:20], add=True)
    model, cube = np.abs(dataset["amplitude"][...]), xr.open_dataset("d", engine="ambizarr")
    sources = {
        "numpy": model,
        "dask": da.from_array(model, 3),
        "xarray": abs(cube.amplitude.chunk()).T.assign_attrs(cube.amplitude.attrs, window=3),
        "named": (("inline", "crossline", "time"), model),
    }
    sources["reversed"] = abs(cube.amplitude[::-1])
    for name, source in sources.items():
        dataset[name] = source
    az.open_group("d", "r+")["part"] = abs(cube.amplitude[1:])
    dataset["horizon"] = model.argmax(2).astype("int16")
    dataset["numpy"] = 2 * dataset["numpy"][...]
    dataset["dask"] = 2 * dataset["dask"].array.to_dask() / 2
    assert dataset["xarray"].metadata == {"attributes": {"window": 3}}
    assert dataset["xarray"].shards == (4, 4, 16) and dataset["xarray"].attrs["coordinates"]
    with pytest.warns(UserWarning, match="compute .*`horizon`"):
        grown = load(CUBE[:10], add=True)
    for name in sources:
        equal(grown[name][2:], model * (2 if name == "numpy" else 1), name)
        assert np.isnan(grown[name][:2]).all()
    equal(grown["part"][3:], model[1:])
    assert np.isnan(grown["part"][:3]).all() and grown["part"].attrs["coordinates"]
    equal(grown["horizon"][2:], model.argmax(2))
    with pytest.raises(OSError, match="changed its bounds"):
        dataset["late"] = model
    assert az.verify("d")


def test_a_new_variable_is_whole_or_absent():
    def fail(block):
        raise ZeroDivisionError

    dataset = load(CUBE)
    model, cube = dataset["amplitude"][...], xr.open_dataset("d", engine="ambizarr")
    dataset["old"] = model
    before = files("d")
    for name in "old", "new":
        with pytest.raises(ZeroDivisionError):
            dataset[name] = da.from_array(model, 3).map_blocks(fail, meta=model)
    wrong = [
        ("new", model[1:], "shape"),
        ("new", cube.amplitude.assign_coords(inline=cube.inline + 1), "`inline` differs"),
        ("new", cube.amplitude.rename(time="depth"), "depth"),
        ("new", model.astype("M8[s]"), "not a type"),
        *((name, model, "own layout") for name in ["amplitude", "cdp_x", "time", "fast_time"]),
        ("../up", model, "cannot name"),
    ]
    for name, value, saying in wrong:
        with pytest.raises(ValueError, match=saying):
            dataset[name] = value
    with pytest.raises(TypeError, match="one array"):
        dataset["new"] = cube[["amplitude"]]
    with pytest.raises(ValueError, match="selection"):
        dataset.sel(inline=110)["new"] = model[0]
    assert files("d") == before and az.verify("d")


def test_a_repair_repeats_a_swath_with_its_own_options():
    load(CUBE[:5])
    corridor = [{"inline": 111 + at, "crossline": 200 + at} for at in range(12)]
    moved = {"inline": "9:int32", "crossline": "21:int32"}
    with obstructed(Path("d/amplitude/c/0/0/0")):
        load(corridor, places=moved, header=moved, add=True, allow_sparse=True)
    refused("segy", "export", "d", "out.sgy", saying=["unfinished", "--repair"])
    Path("a.sgy").rename("b.sgy")
    said = cli("verify", "d", status=1).stdout
    assert "--allow-sparse" in said and "crossline=21,inline=9" in said
    Path("b.sgy").rename("a.sgy")
    assert az.verify("d", repair=True)
    equal(exported("d", 189)[1], [own["inline"] for own in CUBE[:5] + corridor])
