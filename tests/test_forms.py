"""No reader is misled by the form that an array takes by default."""

import json
import os
import re
import shlex
import subprocess

import ambizarr as az
import numpy as np
import pytest
import xarray as xr
from support import ROOT, cli, document, equal, info, need, noise, save

ELEMENTS = [1, 2, 3, 4, 5, 6]


def zarrita(*paths):
    home = need(os.environ.get("AMBIZARR_TEST_ZARRITA"), "zarrita is not installed")
    command = ["node", "--input-type=module", "-", *map(os.path.abspath, paths)]
    script = (ROOT / "tests/with_zarrita.mjs").read_text()
    return json.loads(subprocess.check_output(command, input=script, cwd=home, text=True))


def grown(path, form=None):
    array = az.create_array(path, 4, "int32", 2)
    array[...] = ELEMENTS[2:]
    array.prepend(ELEMENTS[:2], form=form)


def conversions(message):
    return [shlex.split(line) for line in re.findall(r"`ambizarr (convert .*?)`", message)]


def test_zarrita_refuses_the_default_form_and_reads_its_twin():
    grown("default")
    grown("asked", "regular-bounded")
    cli("copy", "default", "twin", "--form", "plain", "--link")
    assert zarrita("default", "twin", "asked") == [None, ELEMENTS, [3, 4, 5, 6, 0, 0]]
    cli(*conversions(cli("info", "asked").stderr)[0])
    assert zarrita("asked") == [None]


def test_every_way_to_leave_0_takes_the_form_bounds():
    az.create_array("created", 4, "uint8", lower=-1)
    for name in ["grow", "trim", "resize", "translate", "write"]:
        az.create_array(name, 4, "uint8", 2)
    cli("grow", "grow", "--axis", 0, "--before", 1)
    cli("trim", "trim", "--axis", 0, "--before", 1)
    cli("resize", "resize", "--axis", 0, "--lower", -1)
    cli("translate", "translate", "--by", 1)
    np.save("block.npy", noise(2))
    cli("write", "write", "block.npy", "--at", -2, "--grow")
    cli("ingest", save("z-1.png", noise((4, 4))), "volume")
    xr.Dataset({"v": ("x", [1.0, 2.0])}, {"x": [5, 6]}).to_zarr("series", consolidated=False)
    az.open_group("series", "r+").write(xr.Dataset({"v": ("x", [0.0])}, {"x": [4]}), "x")
    paths = ["created", "grow", "trim", "resize", "translate", "write", "volume/0"]
    for path in [*paths, "series/v", "series/x"]:
        assert "bounds" in document(path) and "shape" not in document(path), path


@pytest.mark.slow
@pytest.mark.parametrize("command", ["info", "verify"])
@pytest.mark.parametrize("form", ["regular-bounded", "offset-keys"])
def test_a_misread_form_is_kept_and_pointed_out_with_a_command_that_mends_it(form, command):
    az.create_group("my group")
    grown("my group/a", form)
    az.create_array("my group/plain", 4, "uint8")
    cli("ingest", save("z-1.png", noise((4, 4))), "my group/v", "--form", form)
    az.open_array("my group/a", "r+").grow(0, before=2)
    assert info("my group/a")["form"] == form
    assert conversions(cli(command, "my group/v/0").stderr) == [
        ["convert", os.path.abspath("my group/v"), "--form", "bounds"]
    ]
    notices = cli(command, "my group").stderr
    assert "misread" in notices and len(conversions(notices)) == 2
    for words in conversions(notices):
        cli(*words)
    assert cli(command, "my group").stderr == ""
    assert info("my group/plain")["form"] == "plain"
    equal(az.open_array("my group/a")[2:], ELEMENTS)
