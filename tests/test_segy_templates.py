"""Every template and grid override, beside mdio-python."""

import json
import shlex
import subprocess
from pathlib import Path

import ambizarr as az
import made_up_segy as made_up
import numpy as np
import pytest
from support import ROOT, cli, document, equal, other_python, refused

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::UserWarning")]
SURVEYS = made_up.surveys()
CUBE = made_up.bins()
RANKS = {
    "StreamerFieldRecords3D": 5,
    "ObnReceiverGathers3D": 5,
    "duplicates": 4,
    "OffsetTiles3DTime": 4,
}
RANKS |= {
    "ReceiverGathers3D": 3,
    "ShotReceiverLineGathers3D": 4,
    "SingleNodeContRecvrGathers": 2,
    "wrapped": 3,
    "StreamerShotGathers3D": 3,
    "CocaGathers3DTime": 4,
}


def load(name, path, traces=None, **more):
    template, whole, options = SURVEYS[name]
    file = made_up.write(f"{name if traces is None else 'part'}.sgy", traces or whole)
    how = {"template": template, "header": made_up.unusual(whole), "sync": False}
    # The templates' own chunks are large, and needed only to compare with mdio-python.
    if name in RANKS and path in ("d", "whole"):
        how["chunks"] = [2] * RANKS[name] + [12]
    return az.mdio.import_segy(file, path, **(how | options | more))


def test_imports_equal_those_of_mdio_python():
    for name in SURVEYS:
        load(name, f"{name}.ours")
    az.mdio.import_segy(made_up.write("cube.sgy", CUBE[10:]), "cube.ours")
    holed = made_up.write("holed.sgy", CUBE[:7] + CUBE[8:])
    az.mdio.import_segy(holed, "lossy", compressor="zfp:0.01")
    az.mdio.import_segy(
        holed, "lossy-sharded", compressor="zfp:0.01", chunks=[4] * 3, shards=[8] * 3
    )
    load("duplicates", "lossy-gathers", compressor="zfp:0.01")
    command = [other_python("AMBIZARR_TEST_MDIO"), ROOT / "tests/with_mdio_templates.py"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]

    for name, (_, traces, options) in SURVEYS.items():
        ours, theirs = (az.mdio.open(f"{name}.{whose}") for whose in ("ours", "theirs"))
        assert set(ours) == set(theirs) and dict(ours.attrs) == dict(theirs.attrs), name
        equal(np.load(f"{name}.npy"), ours["amplitude"][...])
        assert ours["amplitude"].chunks == theirs["amplitude"].chunks
        # mdio-python gives an unbinned variable the first gather's values alone.
        for key in set(ours) - {"headers", "segy_file_header", *options.get("unbinned", ())}:
            equal(ours[key][...], theirs[key][...], f"{name} {key}", strict=True)
            assert ours[key].dimension_names == theirs[key].dimension_names
            assert ours[key].attrs.get("unitsV1") == theirs[key].attrs.get("unitsV1"), (name, key)
        places = {key: (made_up.PLACES | made_up.UNUSUAL)[key] for key in traces[0]}
        az.mdio.export_segy(theirs, "out.sgy", header=places, overwrite=True, sync=False)
        assert Path("out.sgy").read_bytes()[3600:] == Path(f"{name}.sgy").read_bytes()[3600:], name
        first = next(iter(traces[0]))
        if name != "SingleNodeContRecvrGathers":
            more = [
                own | {first: own[first] - 1} for own in traces if own[first] == traces[0][first]
            ]
            grown = load(name, f"{name}.theirs", more, add=True, header=places)
            assert grown["trace_mask"][...].sum() == len(traces) + len(more), name
    for name in ["unbinned", "ObnReceiverGathers3D"]:
        assert Path(f"{name}.back").read_bytes()[3600:] == Path(f"{name}.sgy").read_bytes()[3600:]

    for name, exact in [
        ("lossy", None),
        ("lossy-sharded", None),
        ("lossy-gathers", "duplicates.ours"),
    ]:
        dataset, model = (
            az.mdio.open(name),
            az.mdio.open(exact) if exact else az.mdio.import_segy(holed, "exact", overwrite=True),
        )
        live, decoded = dataset["trace_mask"][...], np.load(f"{name}.npy")
        equal(decoded, dataset["amplitude"][...])
        assert np.isnan(decoded[~live]).all()
        assert 0 < np.abs(decoded - model["amplitude"][...])[live].max() <= 0.01
    equal(np.load("fast.npy"), az.mdio.open("cube.ours")["fast_time"][...])
    assert (
        document("cube.ours/fast_time")["codecs"][0]["configuration"].keys()
        == document("lossy/amplitude")["codecs"][0]["configuration"].keys()
    )
    for name in ["cube.theirs", "cube.ours"]:
        assert az.verify(name)
        grown = az.mdio.import_segy(made_up.write("front.sgy", CUBE[:10]), name, add=True)
        tolerance = document(f"{name}/fast_time")["codecs"][0]["configuration"].get("tolerance", 0)
        assert np.abs(grown["fast_time"][:2] - grown["amplitude"][:2]).max() <= tolerance
        assert isinstance(document(f"{name}/amplitude")["attributes"]["statsV1"], str)
        assert grown["fast_time"].attrs["statsV1"]["count"] == 360 and az.verify(name)


@pytest.mark.parametrize("name", SURVEYS)
def test_swaths_join_in_any_order_and_return_whole(name):
    traces = SURVEYS[name][1]
    first = next(iter(traces[0]))
    lines = sorted({own[first] for own in traces})
    middle = lines[1:-1]
    load(name, "d", [own for own in traces if own[first] in middle])
    for line in (lines[-1], lines[0], lines[0]):
        file = made_up.write("part.sgy", [own for own in traces if own[first] == line])
        az.mdio.import_segy(file, "d", add=True, sync=False)
    whole, joined = load(name, "whole"), az.mdio.open("d")
    assert np.prod(joined["trace_mask"].chunks) < 1e6
    for key in set(whole) - {"segy_file_header"}:
        equal(joined[key][...], whole[key][...], key)
    assert az.mdio.export_segy("d", "out.sgy", sync=False) == len(traces) and az.verify("d")
    assert Path("out.sgy").read_bytes() == Path(f"{name}.sgy").read_bytes()


@pytest.mark.parametrize(
    ("name", "key", "split"),
    [
        ("StreamerFieldRecords3D", "shot_point", lambda value: value % 100 > 1),
        ("ObnReceiverGathers3D", "gun", lambda value: value == 2),
        ("wrapped", "channel", lambda value: value % 3 == 1),
        ("CocaGathers3DTime", "azimuth", lambda value: value == 67.5),
        ("SingleNodeContRecvrGathers", "epoch", lambda value: value == 17 * 10**14 + 9 * 10**7),
        ("unbinned", "offset", lambda value: value < 400),
    ],
)
def test_a_swath_extends_an_inner_dimension(name, key, split):
    traces = SURVEYS[name][1]
    load(name, "d", [own for own in traces if split(own[key])])
    joined = load(name, "d", [own for own in traces if not split(own[key])], add=True)
    equal(joined["amplitude"][...], load(name, "whole")["amplitude"][...])


@pytest.mark.parametrize("name", ["PostStack3DDepth", "duplicates", "unbinned"])
def test_reprocessed_traces_replace_their_like(name):
    traces = SURVEYS[name][1]
    model = load(name, "d", fast="crossline")["amplitude"][...]
    file = made_up.write("again.sgy", [own for own in traces if own["inline"] == 112], gain=2)
    refused("segy", "import", file, "d", "--add", saying=["differs", "--replace"])
    assert "in place of others" in cli("segy", "import", file, "d", "--add", "--replace").stdout
    model[2] *= 2
    dataset = az.mdio.open("d")
    equal(dataset["amplitude"][...], model)
    equal(dataset["fast_crossline"][...], model)
    assert dataset["amplitude"].metadata["statsV1"]["sum"] == pytest.approx(
        np.nansum(model, dtype=float)
    )


@pytest.mark.parametrize(
    "name", ["CdpOffsetGathers3DTime", "StreamerShotGathers3D", "duplicates", "unbinned", "wrapped"]
)
def test_the_advice_of_a_scan_and_of_an_error_imports_the_file(name):
    template, traces, options = SURVEYS[name]
    file = made_up.write("a.sgy", traces)
    report = json.loads(cli("segy", "scan", file, "--json").stdout)
    assert report["template"] == template and report.items() >= options.items()
    by_scan = cli("segy", "scan", file).stdout.partition("likely")[2].splitlines()[0]
    by_error = (
        cli("segy", "import", file, "d", status=1).stderr.partition("suggests")[2].strip(")\n")
    )
    for advice in by_scan, by_error:
        cli("segy", "import", file, "d", "--overwrite", *shlex.split(advice))
        assert az.mdio.open("d").metadata["name"] == template
