"""Header fields of any type, units, parts cut out, copies and lossy compression."""

import json
import shutil
import struct
from pathlib import Path

import ambizarr as az
import made_up_segy as made_up
import numpy as np
import pytest
import segyio
import services
import xarray as xr
from support import ROOT, cli, document, equal, files, refused

pytestmark = pytest.mark.slow

CUBE = [own | {"cdp_x": 500000 + 25 * own["inline"], "cdp_y": 6e6} for own in made_up.bins()]
KINDS = ["int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]


def floats(kind):
    return {"cdp_x": f"181:{kind}", "cdp_y": f"185:{kind}"}


@pytest.mark.filterwarnings("ignore:.*only names a field")
@pytest.mark.parametrize("kind", [*KINDS, "ibm32", "float32", "float64"])
def test_a_field_of_any_type_and_name(kind):
    header = {"inline": f"3:{kind}", "my_static": f"233:{kind}"}
    file = made_up.write("a.sgy", [own | {"my_static": 7} for own in CUBE], header)
    dataset = az.mdio.import_segy(file, "d", header=header)
    equal(dataset["inline"][...], np.arange(110, 116, dtype="int32"), strict=True)
    equal(
        dataset["headers"].field("my_static"),
        np.full((6, 5), 7, kind.replace("ibm", "float")),
        strict=True,
    )
    az.mdio.export_segy("d", "out.sgy")
    assert Path("out.sgy").read_bytes() == Path(file).read_bytes()
    az.mdio.export_segy("d", "moved.sgy", header={"inline": 189})
    with segyio.open("moved.sgy") as moved:
        equal(moved.ilines, range(110, 116))


@pytest.mark.parametrize("kind", ["ibm32", "float32"])
def test_coordinates_that_are_floats(kind):
    file = made_up.write("a.sgy", CUBE[5:], floats(kind))
    refused("segy", "import", file, "wrong", saying=[f"cdp_x=181:{kind}"])
    report = az.mdio.scan_segy(file)
    assert "look like floats" in report["notices"][0]
    dataset = az.mdio.import_segy(file, "d", header=report["header"])
    equal(dataset["cdp_x"][:, 0], range(502775, 502900, 25))
    before = files("d")
    for other in {"ibm32", "float32", "int32"} - {kind}:
        swath = made_up.write("b.sgy", CUBE[:5], floats(other))
        refused("segy", "import", swath, "d", "--add", saying=["cdp_x", other, kind])
    assert files("d") == before
    cli("segy", "import", made_up.write("b.sgy", CUBE[:5], floats(kind)), "d", "--add")
    assert az.mdio.open("d")["cdp_x"][0, 0] == 502750
    assert not az.mdio.scan_segy(made_up.write("c.sgy", CUBE))["notices"]


def test_the_layout_of_mdio_pythons_datasets_is_asked_for(data):
    folder = data / "faults/segy"
    cases = {
        "ibm-coordinates": "cdp_x=181:ibm32,cdp_y=185:ibm32",
        "moved-fields": "inline=9,crossline=21,cdp_x=73,cdp_y=77",
    }
    for given in [], ["--header", "cdp_x=181,cdp_y=185"]:
        refused(
            "segy",
            "export",
            folder / "ibm-coordinates.mdio",
            "a",
            *given,
            saying=["cdp_x=181:ibm32"],
        )
    refused("segy", "export", folder / "moved-fields.mdio", "a", saying=["9, 21, 73, 77"])
    for name, header in cases.items():
        cli("segy", "export", folder / f"{name}.mdio", name, "--header", header)
        ours, theirs = (
            np.fromfile(path, "u1", offset=3600).reshape(80, -1)
            for path in (name, folder / f"{name}.sgy")
        )
        # mdio-python has not kept bytes 233 to 240.
        equal(np.delete(ours, np.s_[232:240], 1), np.delete(theirs, np.s_[232:240], 1))
    shutil.copytree(folder / "ibm-coordinates.mdio", "d")
    add = ["segy", "import", folder / "ibm-coordinates-north.sgy", "d", "--add"]
    refused(*add, saying=["ibm32"])
    cli(*add, "--header", cases["ibm-coordinates"])
    dataset = az.mdio.open("d")
    equal(dataset["headers"].field("cdp_x")[:, 0], 500000 + 25 * dataset["inline"][...])


@pytest.mark.parametrize(("code", "stored"), [(2, 9000), (3, 2.5), (4, 23000)])
def test_angles_are_degrees(code, stored):
    more = {"unit": code, "cdp_x": -10 * stored, "cdp_y": 0, "coordinate_scalar": -10}
    dataset = az.mdio.import_segy(made_up.write("a.sgy", [own | more for own in CUBE[5:]]), "d")
    assert dataset["cdp_x"].metadata["unitsV1"] == {"angle": "deg"}
    assert dataset["cdp_x"][0, 0] == -2.5
    refused("segy", "import", made_up.write("b.sgy", CUBE[:5]), "d", "--add", saying=["angles"])


def test_revision_2_has_finer_coordinates():
    raw = Path(made_up.write("a.sgy", CUBE[:1])).read_bytes()
    header, further = bytearray(raw[:3600]), bytearray(232) + b"SEG00001"
    header[3500], header[3509] = 2, 1
    struct.pack_into(">d", further, 160, 502750.125)
    Path("a.sgy").write_bytes(header + raw[3600:3840] + further + raw[3840:])
    dataset = az.mdio.import_segy("a.sgy", "d")
    assert (dataset["cdp_x"][0, 0], dataset["cdp_y"][0, 0]) == (502750.125, 6e6)


def test_a_selection_reads_only_its_shards(s3, proxy, url):
    traces = [own | {"delay": 100 + own["crossline"] % 2 * 4} for own in CUBE]
    client, key, flags = services.client(s3), url.rpartition("/")[2], services.flags(proxy.options)
    client.upload_file(made_up.write("a.sgy", traces), services.BUCKET, f"{key}.sgy")
    assert "PostStack3DTime" in cli("segy", "scan", f"{url}.sgy", *flags).stdout
    cli("segy", "import", f"{url}.sgy", url, "--chunks", "1,2,4", "--shards", "2,2,8", *flags)
    proxy.take()
    select = ["--select", "inline=112:113,crossline=202,time=108:120"]
    cli("segy", "export", url, f"{url}-part.sgy", *select, *flags)
    read = {path.partition("amplitude/")[2] for _, path, _ in proxy.take() if "amplitude/c" in path}
    assert read == {"c/1/1/0"}
    refused("segy", "export", url, f"{url}-part.sgy", *flags, saying=["exists already"])
    client.download_file(services.BUCKET, f"{key}-part.sgy", "part.sgy")
    with segyio.open("part.sgy") as part:
        equal(part.samples, [108, 112, 116, 120])
        equal(part.trace.raw[:], [made_up.samples(traces[at])[2:6] for at in (12, 17)])
    dataset = az.mdio.open(url, storage_options=proxy.options)
    assert az.mdio.export_segy(dataset.sel(inline=[110, 115], crossline=201), "two.sgy") == 2
    assert Path("two.sgy").read_bytes() == Path(made_up.write("b.sgy", traces[1::25])).read_bytes()
    az.mdio.export_segy(dataset.isel(time=slice(1, 3)), "late.sgy")
    with segyio.open("late.sgy") as late:
        equal(late.attributes(109)[:2], [104, 104])
    with pytest.raises(ValueError, match="one stretch"):
        az.mdio.export_segy(dataset.isel(time=slice(None, None, 2)), "never.sgy")
    refused(
        "segy", "export", url, "never.sgy", "--select", "inline=1:9", *flags, saying=["no trace"]
    )


def test_a_large_export_is_uploaded_in_parts(s3, url):
    file = made_up.write("a.sgy", made_up.bins(offset=range(6)), count=30_000)
    dataset = az.mdio.import_segy(
        file, "d", template="CdpOffsetGathers3DTime", compressor="none", chunks=[1, 5, 6, 30_000]
    )
    az.mdio.export_segy(dataset, url, storage_options=services.options(s3))
    stored = services.client(s3).get_object(Bucket=services.BUCKET, Key=url.rpartition("/")[2])
    assert stored["Body"].read() == Path(file).read_bytes() and stored["ETag"].endswith('-2"')


def test_a_copy_for_time_slices_is_kept_current():
    cli("segy", "import", made_up.write("a.sgy", CUBE[10:]), "d")
    cli("segy", "import", made_up.write("b.sgy", CUBE[5:10]), "d", "--add", "--fast", "time")
    cli("segy", "import", made_up.write("c.sgy", CUBE[:5]), "d", "--add")
    dataset = az.mdio.open("d", "r+")
    equal(dataset["fast_time"][...], dataset["amplitude"][...])
    assert dataset["fast_time"].chunks[2] == 4 and az.verify("d")
    assert xr.open_dataset("d", engine="ambizarr").fast_time.attrs["statsV1"]["count"] == 360
    dataset["fast_time"][0] = np.nan
    assert not az.verify("d") and az.verify("d", repair=True)
    equal(dataset["fast_time"][...], dataset["amplitude"][...])
    refused("segy", "import", "a.sgy", "e", "--fast", "depth", saying=["no dimension `depth`"])


@pytest.mark.filterwarnings("ignore:there was no dataset")
def test_lossy_data_keeps_its_tolerance_through_many_swaths():
    for at in range(30):
        file = made_up.write("a.sgy", CUBE[at : at + 1], gain=1000)
        az.mdio.import_segy(
            file, "d", add=True, compressor="zfp:0.5", chunks=[8, 8, 12], sync=False
        )
    model = np.reshape([1000 * made_up.samples(own) for own in CUBE], (6, 5, 12))
    assert 0 < np.abs(az.mdio.open("d")["amplitude"][...] - model).max() <= 0.5
    assert "1 there already" in cli("segy", "import", file, "d", "--add").stdout
    assert "lossy" in cli("segy", "export", "d", "out.sgy").stderr
    cli("trim", "d", "--axis", "inline", "--after", "1")
    assert az.mdio.open("d")["amplitude"].metadata["statsV1"]["count"] == 300
    cli("copy", "d", "recoded", "--compressor", "zstd")
    with pytest.warns(UserWarning, match="lossy"):
        az.mdio.export_segy("recoded", "again.sgy")
    cli("copy", "recoded", "smaller", "--compressor", "zfp:9")
    assert "zfp" not in json.dumps(document("smaller/cdp_x")["codecs"])


@pytest.mark.parametrize("odd", [1e30, np.inf, np.nan])
def test_what_zfp_cannot_bound_is_stored_exactly(odd):
    model = np.float32([[odd, 0.123, 5, -7]] * 4)
    array = az.create_array("a", model.shape, "float32", compressor="zfp:0.001")
    array[...] = model
    equal(array[...], model)


def test_specs_as_people_write_them():
    text = (ROOT / "examples/survey.json").read_text()
    spec = json.loads(text, parse_int=float)
    spec["variables"] = [own for own in spec["variables"] if own["name"] != "trace_mask"]
    assert az.mdio.create(spec, "d").sizes == az.mdio.create(text, "e").sizes
    refused(
        "segy", "import", made_up.write("a.sgy", CUBE), "d", "--add", saying=["lacks `trace_mask`"]
    )
    spec["variables"][0]["dimensions"][0]["size"] = float("nan")
    Path("nan.json").write_text(json.dumps(spec))
    message = cli("mdio", "create", "nan.json", "f", status=1).stderr
    assert "NaN" in message and "literal" not in message
