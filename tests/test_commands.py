import shlex
import subprocess
from pathlib import Path

import ambizarr as az
import numpy as np
import pytest
import tifffile
import zarr
from PIL import Image
from support import cli, equal, files, info, noise, refused, tensorstore


def test_an_array_from_creation_to_a_plain_copy(place):
    def run(line):
        return cli(*shlex.split(line.replace("PATH", place.path)), *place.flags)

    run(
        "create PATH --shape 6,7 --dtype int16 --chunks 4,5 --shards 8,10"
        " --fill -1 --dimension-names y,x"
    )
    np.save("block.npy", block := noise((4, 3), "int16"))
    grown = run("write PATH block.npy --at -3,5 --grow")
    assert "is now bounds" in grown.stderr and grown.stderr.count("\n") == 1
    assert run("grow PATH --axis x --before 2").stderr == ""
    assert "[-2:6, -2:8]" in run("trim PATH --axis 0 --before 1 --dry-run").stdout
    run("resize PATH --axis y --lower -4 --upper 5 --allow-trim")
    run("translate PATH --by -1,1")
    run("convert PATH --form bounds")
    facts = info(place.path, "--usage", *place.flags)
    expected = {
        "form": "bounds",
        "shape": [9, 10],
        "lower": [-5, -1],
        "upper": [4, 9],
        "origin": [-1, 1],
    }
    assert (
        facts.items()
        >= (
            expected | {"dtype": "int16", "chunks": [4, 5], "shards": [8, 10], "objects": 2}
        ).items()
    )
    run("read PATH out.npy --region -4:0,6:")
    equal(np.load("out.npy"), block, strict=True)
    run("verify PATH")
    run("copy PATH plain --form plain --chunks 3,3 --shards none --compressor blosc:lz4")
    whole = np.full((9, 10), -1)
    whole[1:5, 7:] = block
    equal(zarr.open_array("plain")[...], whole)
    equal(tensorstore("plain").read().result(), whole)


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "float32"])
def test_read_saves_pictures(dtype):
    az.create_array("a", (3, 5, 6), dtype, lower=(-1, 0, 0))[...] = model = noise((3, 5, 6), dtype)
    cli("read", "a", "all.tif")
    equal(tifffile.imread("all.tif"), model, strict=True)
    cli("read", "a", "one.npy", "--region", "-1,:,2:3")
    equal(np.load("one.npy"), model[0, :, 2:3], strict=True)
    done = cli("read", "a", "one.png", "--region", ":,4")
    assert ("scaled" in done.stderr) == (dtype == "float32")
    if dtype != "float32":
        equal(np.asarray(Image.open("one.png")), model[:, 4])
    refused("read", "a", "all.png", saying=["one slice"])
    assert not Path("all.png").exists()


def test_npy_files_in_any_order_and_byte_order():
    a = az.create_array("a", (2, 3, 4), "int32")
    for seed, arrange in enumerate([np.asfortranarray, lambda block: block.astype(">i4")]):
        np.save("block.npy", arrange(model := noise((2, 3, 4), "int32", seed)))
        cli("write", "a", "block.npy", "--at", "0,0,0")
        equal(a[...], model)


def test_mistakes_are_explained_and_change_nothing():
    cli("create", "a", "--shape", "4,4", "--dtype", "uint8", "--chunks", "2,2")
    np.save("floats.npy", np.ones((2, 2)))
    np.save("bytes.npy", noise((2, 2)))
    Path("short.npy").write_bytes(Path("bytes.npy").read_bytes()[:-1])
    before = files(".")
    for line, *saying in [
        ("create a --shape 1 --dtype uint8", "--overwrite"),
        ("create b --shape 4 --dtype uint8 --chunks 3 --shards 4", "no multiple"),
        ("create b --shape 4 --dtype uint8 --fill 256", "fill_value"),
        ("create b --shape 1048576,1048576 --dtype uint8 --chunks 1048576,1048576", "2 GiB"),
        ("create . --shape 1 --dtype uint8 --overwrite", "never overwritten"),
        ("write a floats.npy --at -1,0 --grow", "floats.npy", "float64"),
        ("write a short.npy --at -1,0 --grow", "short.npy", "truncated"),
        ("write a bytes.npy --at 3,0", "outside the bounds", "--grow"),
        ("grow a --axis 0 --before 1 --form offset-keys", "whole chunks", "the form bounds"),
        ("grow a --axis z --before 1", "no axis `z`"),
        ("resize a --axis 0 --upper 2", "--allow-trim"),
        ("translate a --by 9223372036854775807,0", "2^62"),
        ("copy a a/inside", "overlaps"),
        ("read a out.npy --region 0:5", "outside the bounds"),
        ("info nothing", "nothing", "no Zarr"),
    ]:
        refused(*line.split(), saying=saying)
    for line in [
        "grow a --axis 0",
        "grow a --axis 0 --before -1",
        "convert a --form round",
        "ingest a",
        "frob",
    ]:
        cli(*line.split(), status=2)
    assert files(".") == before


def test_a_damaged_source_does_not_cost_the_destination():
    for name in ("source", "kept"):
        az.create_array(name, 8, "uint8")[:] = noise(8)
    Path("source/c/0").write_bytes(b"damaged")
    refused("copy", "source", "kept", "--overwrite", saying=["source/c/0"])
    refused("copy", "source", "new", saying=["source/c/0"])
    equal(az.open_array("kept")[:], noise(8))
    assert not Path("new").exists()


def test_a_dimension_that_only_a_subgroup_has_is_refused():
    zarr.create_group("g").create_group("p").create_array("t", data=noise(4), dimension_names=["t"])
    refused("grow", "g", "--axis", "t", "--after", "1", saying=["subgroups"])


def test_a_shell_completes_commands_and_forms():
    Path("script").write_text(cli("completions", "bash").stdout)

    def complete(*words):
        line = f"COMP_WORDS=(ambizarr {' '.join(words)}); COMP_CWORD={len(words)}"
        call = f"_ambizarr ambizarr {words[-1]} {('ambizarr', *words)[-2]}"
        script = f'source ./script; {line}; {call}; echo "${{COMPREPLY[@]}}"'
        return subprocess.check_output(["bash", "-c", script], text=True).split()

    assert complete("ing") == ["ingest"]
    assert complete("grow", "--form", "r") == ["regular-bounded"]
    assert cli("--version").stdout == f"ambizarr {az.__version__}\n"
