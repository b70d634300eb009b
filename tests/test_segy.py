import contextlib
import json
import struct
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import ambizarr as az
import numpy as np
import pytest
import segyio
import services
import xarray as xr
from support import ROOT, cli, document, equal, files, info, other_python, refused

GATHERS, LINE = (
    {"template": "CdpOffsetGathers3DTime"},
    {"template": "PostStack2DTime", "header": {"cdp": "order"}},
)
SETTINGS = {
    "small-ps": GATHERS,
    "small-ps-dec-il-xl-off": GATHERS,
    "long": LINE,
    "shot-gather": LINE,
}
UNREADABLE_BY_SEGYIO = {"rotated-small-rev2", "trace-header-extensions", "stanzas-unknown-count"}
F3_TRACE = 240 + 75 * 2


def traces(path):
    """Samples by inline, crossline and offset, as segyio reads them."""
    with segyio.open(
        path, ignore_geometry=True, endian="little" if "lsb" in path.name else "big"
    ) as file:
        keys = [file.attributes(byte)[:] for byte in (37, 193, 189)]
        return file.trace.raw[:].reshape(file.tracecount, -1), np.lexsort(keys)


@pytest.mark.slow
def test_every_real_file_imports_and_returns(data):
    paths = sorted((data / "segy").rglob("*.sgy"))
    f3 = traces(data / "segy/f3.sgy")[0]
    for path in paths:
        name = path.stem
        if name.startswith("Format4"):
            refused("segy", "import", path, "never", saying=["format 4", "first byte"])
            continue
        dataset = az.mdio.import_segy(path, name, sync=False, **SETTINGS.get(name, {}))
        live = dataset["amplitude"][...][dataset["trace_mask"][...]]
        order = np.arange(len(live))
        if name.startswith(("Format7", "Format15")):
            equal(live, f3 if "7" in name else f3.astype(int) % 2**24)
        elif name not in UNREADABLE_BY_SEGYIO:
            samples, by_key = traces(path)
            order = order if SETTINGS.get(name) is LINE else by_key
            equal(live, samples[order], name)
        assert dataset["amplitude"].metadata["statsV1"]["min"] == pytest.approx(
            float(live.min())
        ), name
        assert az.mdio.export_segy(name, f"{name}.sgy", sync=False) == len(live)
        returned = Path(f"{name}.sgy").read_bytes()
        assert (returned == path.read_bytes()) == np.array_equal(order, np.arange(len(live))), name
    assert len(paths) == 49 and not Path("never").exists()
    assert [az.mdio.open(name)["time"][0] for name in ("f3", "delay-scalar")] == [4, 1000]
    assert az.mdio.open("long").sizes["time"] == 60_000
    assert az.mdio.open("f3-withdead")["trace_mask"][...].sum() == 239
    equal(az.mdio.open("f3-lsb")["cdp_x"][...], az.mdio.open("f3")["headers"].field("cdp_x") / 10)
    equal(
        az.mdio.open("f3-iline-111")["cdp_x"][...],
        az.mdio.open("f3-iline-111")["headers"].field("cdp_x"),
    )
    for name, twin in [
        ("rotated-small-rev2", "small"),
        ("stanzas-unknown-count", "stanzas-known-count"),
    ]:
        equal(az.mdio.open(name)["amplitude"][...], az.mdio.open(twin)["amplitude"][...])


def test_shards_make_few_objects_and_keep_reads_fine(data, proxy, url):
    f3, layout = data / "segy/f3.sgy", ["--chunks", "4,4,16"]
    cli("segy", "import", f3, "flat", *layout)
    cli("copy", "flat", "repacked", "--shards", "16,16,64")
    cli("segy", "import", f3, url, *layout, "--shards", "16,16,64", *services.flags(proxy.options))
    assert [len(files(f"{name}/amplitude/c")) for name in ("flat", "repacked")] == [150, 8]
    assert (
        Path("flat/amplitude/c/1/1/1").read_bytes()
        in Path("repacked/amplitude/c/0/0/0").read_bytes()
    )
    assert info(f"{url}/amplitude", "--usage", *services.flags(proxy.options))["objects"] == 8
    amplitude = az.mdio.open(url, storage_options=proxy.options)["amplitude"]
    proxy.take()
    equal(amplitude[4:8, 4:8, 16:32], segyio.tools.cube(f3)[4:8, 4:8, 16:32])
    assert [(method, bool(part)) for method, _, part in proxy.take()] == [("GET", True)] * 2


def swath(data, name, inlines=range(111, 134), crosslines=range(875, 893)):
    raw = (data / "segy/f3.sgy").read_bytes()
    cells = [
        (inline - 111) * 18 + crossline - 875 for inline in inlines for crossline in crosslines
    ]
    Path(name).write_bytes(
        raw[:3600] + b"".join(raw[3600 + cell * F3_TRACE :][:F3_TRACE] for cell in cells)
    )
    return name


def test_swaths_join_on_any_side(data):
    layout = ["--chunks", "2,4,32", "--shards", "4,8,64"]
    cli("segy", "import", swath(data, "middle.sgy", range(120, 125), range(880, 893)), "d", *layout)
    before = files("d/amplitude/c")
    assert (
        "bounds"
        in cli("segy", "import", swath(data, "front.sgy", range(111, 114)), "d", "--add").stderr
    )
    assert files("d/amplitude/c").items() >= before.items()
    equal(az.mdio.open("d")["inline"][...], range(111, 125))
    assert az.mdio.open("d").sel(inline=117)["trace_mask"][...].sum() == 0
    assert (
        "295 traces imported, 119 there already"
        in cli("segy", "import", swath(data, "all.sgy"), "d", "--add").stdout
    )
    before = files("d")
    cli("segy", "import", "front.sgy", "d", "--add")
    Path("other.sgy").write_bytes(Path("front.sgy").read_bytes()[:-1] + b"!")
    refused(
        "segy", "import", "other.sgy", "d", "--add", saying=["differs", "inline 113, crossline 892"]
    )
    assert files("d") == before

    cli("segy", "export", "d", "out.sgy")
    assert Path("out.sgy").read_bytes() == (data / "segy/f3.sgy").read_bytes()
    whole = az.mdio.import_segy("all.sgy", "whole")
    assert az.mdio.open("d")["amplitude"].metadata == whole["amplitude"].metadata
    xr.testing.assert_equal(*(xr.open_dataset(name, engine="ambizarr") for name in ("d", "whole")))
    cli("trim", "d", "--axis", "inline", "--before", "20")
    assert (
        az.mdio.open("d")["amplitude"].metadata["statsV1"]["sum"] == whole["amplitude"][20:].sum()
    )
    cli("verify", "d")


@pytest.mark.filterwarnings("ignore:there was no dataset")
def test_single_lines_and_gaps(data):
    for inline in (112, 113, 111):
        az.mdio.import_segy(data / f"segy/f3-iline-{inline}.sgy", "lines", add=True)
    equal(az.mdio.open("lines")["inline"][...], [111, 112, 113])
    cli("segy", "import", swath(data, "gappy.sgy", [113, 115, 121]), "d")
    refused(
        "segy",
        "import",
        swath(data, "in.sgy", [117]),
        "d",
        "--add",
        saying=["no slot", "--fill-gaps"],
    )
    cli("segy", "import", "gappy.sgy", "d", "--fill-gaps", "--overwrite")
    cli("segy", "import", "in.sgy", "d", "--add")
    equal(az.mdio.open("d")["trace_mask"][:, 0], [1, 1, 1, 0, 1])
    refused(
        "segy",
        "import",
        swath(data, "off.sgy", [112]),
        "d",
        "--add",
        saying=["inline 112", "step of 2"],
    )


def test_bad_files_are_refused_before_anything_is_written(data):
    raw = (data / "segy/f3.sgy").read_bytes()
    Path("short.sgy").write_bytes(raw[: 3600 + 10 * F3_TRACE + 5])
    Path("text.sgy").write_text("no seismic here " * 500)
    refused("segy", "import", "short.sgy", "d", saying=["short.sgy", "trace 11"])
    refused("segy", "import", "text.sgy", "d", saying=["not SEG-Y"])
    refused(
        "segy",
        "import",
        data / "segy/small-ps.sgy",
        "d",
        saying=["inline 1, crossline 1", "CdpOffsetGathers3DTime"],
    )
    refused(
        "segy",
        "import",
        data / "segy/f3.sgy",
        "d",
        "--header",
        "inline=181,crossline=185",
        saying=["sparse", "--header"],
    )
    refused(
        "segy",
        "import",
        data / "segy/f3.sgy",
        "d",
        "--shards",
        "200,128,128",
        saying=["inline", "128 and 256"],
    )
    assert not Path("d").exists()
    report = json.loads(cli("segy", "scan", data / "segy/f3-lsb.sgy", "--json").stdout)
    assert (report["byte_order"], report["traces"], report["dimensions"]["inline"]["byte"]) == (
        "little",
        414,
        189,
    )


def synthetic(path, words, interval=2500):
    """Two shots of two channels, in IBM floats. The second shot has another coordinate scalar."""
    header = bytearray(b"C".ljust(3200) + bytes(400))
    struct.pack_into(">HxxHxxH", header, 3216, interval, len(words), 1)
    for shot, channel in [(7, 1), (7, 2), (9, 1), (9, 2)]:
        trace = bytearray(range(240))
        struct.pack_into(">ii", trace, 8, shot, channel)
        struct.pack_into(">hi", trace, 70, -10 if shot == 7 else 100, 55)
        struct.pack_into(">h4xHH", trace, 108, 0, len(words), interval)
        header += trace + struct.pack(f">{len(words)}I", *words)
    Path(path).write_bytes(header)
    return path


@pytest.mark.filterwarnings("ignore:some samples")
@pytest.mark.parametrize(
    ("last", "value", "dtype"), [(0x42010000, 1, "float32"), (0x7F100000, 16.0**62, "float64")]
)
def test_odd_words_fractional_times_and_per_trace_scalars(last, value, dtype):
    path = synthetic("shots.sgy", [0x41200000, 0x40000000, last])
    dataset = az.mdio.import_segy(
        path, "d", template="StreamerShotGathers2D", header={"shot_point": 9}
    )
    equal(dataset["amplitude"][1, 1], np.array([2, 0, value], dtype), strict=True)
    equal(dataset["time"][...], [0, 2.5, 5])
    equal(dataset["source_coord_x"][...], [5.5, 5500])
    az.mdio.export_segy("d", "out.sgy")
    assert Path("out.sgy").read_bytes() == Path(path).read_bytes()


@pytest.mark.slow
def test_both_ways_with_mdio_python(data):
    f3 = data / "segy/f3.sgy"
    flat = az.mdio.import_segy(f3, "flat")
    flat["strength"] = np.abs(flat["amplitude"][...])
    cli(
        "segy",
        "import",
        swath(data, "back.sgy", range(120, 134)),
        "grown",
        "--chunks",
        "4,4,16",
        "--shards",
        "16,16,64",
    )
    cli("segy", "import", swath(data, "front.sgy", range(111, 120)), "grown", "--add")
    cli("copy", "grown", "sharded", "--form", "plain")
    cli("copy", "grown", "twin", "--form", "plain", "--link", "--pad")
    cli("mdio", "create", ROOT / "examples/survey.json", "created")
    az.mdio.open("created", "r+")["amplitude"][0, 0, :2] = [1, 2]
    command = [other_python("AMBIZARR_TEST_MDIO"), ROOT / "tests/with_mdio.py", f3]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    for name in ("flat", "sharded", "twin"):
        equal(np.load(f"{name}.npy")[-23:, -18:], segyio.tools.cube(f3))
        assert Path(f"{name}.sgy").read_bytes()[3600:] == f3.read_bytes()[3600:]

    for name in ["amplitude", "cdp_x", "inline", "trace_mask"]:
        ours, theirs = document(f"flat/{name}"), document(f"theirs/{name}")
        for member in ["shape", "data_type", "chunk_grid", "fill_value", "dimension_names"]:
            assert ours[member] == theirs[member]
        assert ours["codecs"][1] == theirs["codecs"][1]
    cli("copy", "theirs", "repacked", "--shards", "256,256,256")
    dataset = az.mdio.open("repacked")
    equal(dataset.sel(inline=120)["amplitude"][...], segyio.tools.cube(f3)[9])
    assert (
        dataset["amplitude"].metadata["statsV1"]["count"]
        == az.mdio.open("flat")["amplitude"].metadata["statsV1"]["count"]
    )
    cli("segy", "export", "repacked", "back.sgy", "--overwrite")
    assert Path("back.sgy").read_bytes()[3600:] == f3.read_bytes()[3600:]


@pytest.mark.slow
def test_a_trimmed_time_axis_is_exported_with_its_delay(data):
    cli("segy", "import", data / "segy/f3.sgy", "d")
    cli("trim", "d", "--axis", "time", "--before", "10")
    cli("copy", "d", "plain", "--form", "plain")
    cli("segy", "export", "plain", "plain/out.sgy")
    with segyio.open("plain/out.sgy") as file:
        equal(file.samples, range(44, 301, 4))
    refused("segy", "import", "plain/out.sgy", "plain", "--overwrite", saying=["lies inside"])


def test_rivals_agree_on_the_step_of_a_single_line(data):
    def add(name):
        with contextlib.suppress(ValueError, OSError):
            az.mdio.import_segy(name, "d", add=True)

    az.mdio.import_segy(swath(data, "one.sgy", [120]), "d")
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(add, [swath(data, "even.sgy", [122, 124]), swath(data, "odd.sgy", [121])]))
    dataset = az.mdio.open("d")
    live = dataset["trace_mask"][:, 0]
    assert live.sum() > 1
    equal(dataset["headers"].field("inline")[live, 0], dataset["inline"][live])


def test_a_swath_in_other_units_or_header_bytes_is_refused(data):
    def with_system(path, code):
        file = bytearray(Path(path).read_bytes())
        struct.pack_into(">h", file, 3254, code)
        Path(path).write_bytes(file)
        return path

    metres, feet = (with_system(swath(data, f"{n}.sgy", [110 + n]), n) for n in (1, 2))
    refused("segy", "import", metres, feet, "d", saying=["2.sgy", "in ft", "1.sgy in m"])
    assert "has been created" in cli("segy", "import", metres, "d", "--add").stderr
    before = files("d")
    refused("segy", "import", feet, "d", "--add", saying=["2.sgy", "in ft", "d in m"])
    swapped = ["--header", "inline=193,crossline=189"]
    refused("segy", "import", metres, "d", "--add", *swapped, saying=["off the grid"])
    by_line = ["--axis", "inline", "--lower", "111", "--upper", "112", "--allow-trim"]
    refused("resize", "d", *by_line, saying=["not line numbers"])
    refused("segy", "import", metres, feet, saying=["destination left out"])
    assert files("d") == before
    far = swath(data, "far.sgy", [133])
    assert "21 empty places" in cli("segy", "import", with_system(far, 0), "d", "--add").stderr
