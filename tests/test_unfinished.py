"""Trees, killed work and damage, through the command: every remedy that it prints is run."""

import json
import os
import re
import shlex
import shutil
import signal
import subprocess
from pathlib import Path

import ambizarr as az
import numpy as np
import pytest
import zarr
from promises.stores import FOLDER, obstructed, segy
from support import COMMAND, cli, document, equal, eventually, files, need, noise, refused, running


def follow(done):
    """Runs the first command that a failed one printed."""
    return cli(*shlex.split(re.search(r"`ambizarr ([^`]*)`", done.stdout + done.stderr)[1]))


def series(path, length, lower=0):
    array = az.create_array(path, length, "uint8", 4, lower=lower, dimension_names=["time"])
    array[:] = noise(length)


def volume(path, first=-8):
    made = az.create_volume(
        path, "uint8", (10, 10, 10), chunks=(2, 4, 4), shards=(4, 8, 8), levels=3
    )
    made.write(noise((11, 10, 10)), (first, 0, 0))
    return made


def translations(path):
    levels = document(path)["attributes"]["ome"]["multiscales"][0]["datasets"]
    return [level["coordinateTransformations"][1]["translation"] for level in levels]


@pytest.mark.parametrize(("length", "lower"), [(500, 0), (10, 7)])
def test_unrelated_arrays_are_valid_and_left_alone(length, lower):
    for name in ("g", "g/a", "g/b"):
        az.create_group(name)
    series("g/a/temp", 10), series("g/b/temp", length, lower)
    before = files("g")
    cli("verify", "g", "--repair")
    assert files("g") == before


@pytest.mark.parametrize(("length", "lower"), [(500, 0), (10, 7)])
def test_neighbours_that_differ_are_reported_and_left_alone(length, lower):
    az.create_group("g")
    series("g/rain", 10), series("g/temp", length, lower)
    before = files("g")
    report = cli("verify", "g", "--repair", status=1)
    assert files("g") == before and "no record says why" in report.stdout
    follow(report)
    assert az.verify("g").ok


def test_a_groups_trim_that_the_first_release_left_is_finished():
    az.create_group("g")
    series("g/rain", 10), series("g/time", 10)
    leader = document("g/rain")
    leader["attributes"]["ambizarr:trim"] = {
        "version": 1,
        "lower": [5],
        "upper": [None],
        "form": "bounds",
    }
    Path("g/rain/zarr.json").write_text(json.dumps(leader))
    follow(cli("verify", "g", status=1))
    assert [az.open_array(f"g/{name}").lower for name in ("rain", "time")] == [(5,), (5,)]


def test_one_arrays_trim_does_not_spread_to_its_neighbours():
    az.create_group("g")
    series("g/rain", 10), series("g/time", 10)
    with obstructed(Path("g/rain/c/1")):
        az.open_array("g/rain", "r+").trim(0, before=5)
    assert [found.problem for found in az.verify("g", repair=True).findings] == ["unfinished"]
    equal(az.open_array("g/time")[:], noise(10))
    assert [found.problem for found in az.verify("g").findings] == ["disagreement"]


@pytest.mark.parametrize("verified", ["v", "v/0"])
def test_an_interrupted_trim_of_a_volume_is_finished_by_what_is_printed(verified):
    made = volume("v")
    with obstructed(Path("v/0/c/-2/0/0")):
        made.trim("z", before=2)
    refused("copy", "v", "w", saying=["verify v --repair"])
    follow(cli("verify", verified, status=1))
    cli("verify", "v")
    assert az.open_volume("v").levels[0].lower == (-6, 0, 0) and translations("v")[0][0] == -60


def test_a_nested_volume_keeps_its_rules():
    az.create_group("p"), volume("p/v")
    az.copy("p", "out", form="plain")
    az.open_volume("out/v", "r+").write(noise((2, 2)), (0, 0, 0))
    assert translations("out/v") == translations("p/v") and translations("p/v")[0][0] == -80
    assert (
        zarr.open_group(az.zarr_store("p"), mode="r")["v"].attrs["ome"]
        == document("p/v")["attributes"]["ome"]
    )
    refused("convert", "p", "--form", "offset-keys", saying=["pyramid"])
    cli("convert", "p", "--form", "bounds")
    assert "p/v: volume" in cli("info", "p").stdout and az.verify("p").ok
    Path("p/v/1/c/0/0/0").unlink()
    report = cli("verify", "p", status=1)
    assert "is stale" in report.stdout
    follow(report)


def large(path):
    array = az.create_array(
        path, (64, 1024, 1024), "uint8", (1, 256, 256), (1, 1024, 1024), sync=False
    )
    array[:] = noise((1024, 1024))
    return ["copy", path, "out", "--compressor", "gzip:9"]


@pytest.mark.slow
@pytest.mark.parametrize("old", [False, True])
@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_copy_leaves_the_old_data_or_nothing(stop, old):
    words = large("a") + ["--overwrite"] * old
    if old:
        series("out", 10)
    with running(*words) as process:
        eventually(lambda: len(list(Path("out").glob("**/c/*/0/0"))) > 2)
        refused(*words, saying=["still running"])
        process.send_signal(stop)
        assert process.wait() == -stop
    if old:
        equal(zarr.open_array("out", mode="r")[:], noise(10))
    else:
        assert not list(Path("out").glob("**/zarr.json"))
    if stop == signal.SIGINT:
        assert sorted(os.listdir("out")) == ["c", "zarr.json"] if old else not Path("out").exists()
    else:
        assert "a copy of a is incomplete" in cli("verify", "out", status=1).stdout
    cli(*words[:3], *words[5:])
    assert az.verify("out").ok and az.open_array("out").shape == (64, 1024, 1024)


def test_repairing_a_killed_copy_does_not_call_it_ok():
    with running(*large("a")) as process:
        eventually(lambda: Path("out/c/1/0/0").exists())
        process.kill()
    refused("info", "out", saying=["incomplete"])
    assert "repeat it" in cli("verify", "out", "--repair", status=1).stdout
    assert not Path("out").exists()


@pytest.mark.slow
def test_a_failed_overwrite_keeps_the_old_data(place):
    az.create_group("g"), series("g/a", 40), series("g/b", 40)
    az.copy("g/a", place.path, storage_options=place.options)
    with obstructed(Path("g/b/c/9")):
        az.copy("g", place.path, overwrite=True, storage_options=place.options)
    equal(az.open_array(place.path, storage_options=place.options)[:], noise(40))
    assert az.verify(place.path, storage_options=place.options).ok
    assert az.copy("g", place.path, overwrite=True, storage_options=place.options).kind == "group"
    group = az.open_group(place.path, storage_options=place.options)
    assert sorted(group) == ["a", "b"] and az.verify(place.path, storage_options=place.options).ok
    equal(group["b"][:], noise(40))


def test_an_interrupted_import_is_not_exported_and_is_finished_from_its_files():
    for inline in (1, 2):
        Path(f"{inline}.sgy").write_bytes(segy(inline))
    az.mdio.import_segy("1.sgy", "d", chunks=(4, 4, 4))
    with obstructed(Path("d/amplitude/c/0/0/0")):
        az.mdio.import_segy("2.sgy", "d", add=True)
    refused("segy", "export", "d", "out.sgy", saying=["an import is unfinished", "2.sgy"])
    shutil.copytree("d", "e")
    os.rename("2.sgy", "away")
    report = cli("verify", "d", "--repair", status=1)
    os.rename("away", "2.sgy")
    follow(report), cli("verify", "e", "--repair")
    for name in "de":
        cli("verify", name), cli("segy", "export", name, f"{name}.sgy")
        assert Path(f"{name}.sgy").read_bytes() == segy(1, 2)


def test_an_import_that_the_first_release_left_is_not_called_whole():
    shutil.copytree(FOLDER / "0.1.0/importing", "d")
    before = files("d")
    assert "--add" in cli("verify", "d", "--repair", status=1).stdout and files("d") == before


@pytest.mark.parametrize("shards", [None, (4, 4)])
def test_a_damaged_edge_object_is_mended_by_writing_its_elements(shards):
    array = az.create_array("a", (5, 5), "uint8", (2, 2), shards)
    array[...] = noise((5, 5))
    edge = Path("a/c/1/0" if shards else "a/c/2/0")
    edge.write_bytes(edge.read_bytes()[:-3])
    with pytest.raises(az.CorruptDataError, match="write at once"):
        array[4, :1] = 1
    assert ("[4:5, 0:4]" if shards else "[4:5, 0:2]") in cli("verify", "a", status=1).stdout
    array[4, :4] = noise((5, 5))[4, :4]
    equal(array[...], noise((5, 5)))
    cli("verify", "a")


def test_a_damaged_coarse_level_is_computed_again():
    before = [level[...] for level in volume("v").levels]
    for key in ("v/1/c/-1/0/0", "v/2/c/0/0/0"):
        Path(key).write_bytes(b"damaged")
    follow(cli("verify", "v", status=1))
    for level, model in zip(az.open_volume("v").levels, before, strict=True):
        equal(level[...], model)


def test_a_missing_codec_is_not_called_damage():
    series("a", 10)
    stored = document("a")
    stored["codecs"].append({"name": "unheard-of"})
    Path("a/zarr.json").write_text(json.dumps(stored))
    done = cli("verify", "a", status=1)
    assert "not checked" in done.stdout and "restore" not in done.stdout + done.stderr


@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_a_stale_name_never_harms_a_published_object(link):
    series("a", 10)
    for key in ("zarr.json", "c/0"):
        link(Path("a", key).absolute(), Path("a", f"{key}.ambizarr-tmp"))
    cli("grow", "a", "--axis", "0", "--after", "2")
    az.open_array("a", "r+")[0] = 200
    equal(az.open_array("a")[:10], [200, *noise(10)[1:]])
    cli("verify", "a")


def test_errors_about_a_volumes_members_are_not_swallowed():
    volume("v"), series("v/extra", 4)
    Path("v/extra/zarr.json").write_text("{")
    with pytest.raises(az.CorruptDataError, match="extra"):
        az.zarr_store("v")
    Path("v/zarr.json").write_text("{")
    refused("grow", "v/0", "--axis", "z", "--after", "1", saying=["v/zarr.json", "level"])


@pytest.mark.parametrize("line", ["write a b.npy --at -9,0 --grow", "copy a kept --overwrite"])
def test_data_is_flushed_before_its_name_and_its_name_before_the_end(line):
    need(shutil.which("strace"), "strace is not installed")
    for name in ("a", "kept"):
        az.create_array(name, (4, 4), "uint8", (2, 2))[...] = 1
    np.save("b.npy", noise((2, 2)))
    watched = "trace=fsync,fdatasync,rename,renameat,renameat2,write,writev"
    subprocess.run(["strace", "-fyo", "calls", "-e", watched, COMMAND, *line.split()], check=True)
    dirty, renamed, renames = set(), set(), 0
    for call, arguments in re.findall(r"^\d+ +(\w+)\((.*)", Path("calls").read_text(), re.M):
        if call.startswith("rename"):
            source, target = re.findall(r'"([^"]+)"', arguments)
            assert source not in dirty, f"{source} was renamed before it was flushed"
            if target.endswith("zarr.json"):
                assert not renamed, f"{target} may outlast {renamed}"
            renamed.add(os.path.dirname(target))
            renames += 1
        elif (path := re.match(r"\d+<([^>]*)>", arguments)[1]).startswith(os.getcwd()):
            (dirty.add if call.startswith("write") else dirty.discard)(path)
            renamed -= {path} if "sync" in call else set()
    assert renames > 2 and not renamed and not dirty
