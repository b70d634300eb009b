"""Which import finishes an interrupted one: files are known by their traces, not their names."""

import json
import shutil
from pathlib import Path

import ambizarr as az
import pytest
from promises.stores import obstructed, segy
from support import cli, document, refused


def swath(path, content):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_bytes(content)
    return path


def reprocessed(content):
    """The same size and headers, and one other sample."""
    return content[:-1] + bytes([content[-1] ^ 1])


def unfinished():
    return document("d")["attributes"].get("ambizarr:intent", {}).get("pending", [])


def exported():
    cli("verify", "d")
    cli("segy", "export", "d", "out.sgy")
    return Path("out.sgy").read_bytes()


@pytest.fixture(autouse=True)
def interrupted(in_a_scratch_folder):
    """A dataset of inlines 1 and 2, to which inline 3 was being added from a/swath.sgy."""
    az.mdio.import_segy(swath("first/swath.sgy", segy(1, 2)), "d", chunks=(4, 4, 4))
    with obstructed(Path("d/amplitude/c/0/0/0")):
        az.mdio.import_segy(swath("a/swath.sgy", segy(3)), "d", add=True)
    assert len(unfinished()) == 1


@pytest.mark.parametrize("has_fingerprints", [True, False])
def test_another_file_of_the_same_name_and_size_leaves_the_record(has_fingerprints):
    if not has_fingerprints:
        root = document("d")
        del root["attributes"]["ambizarr:intent"]["pending"][0]["fingerprints"]
        Path("d/zarr.json").write_text(json.dumps(root))
    cli("segy", "import", swath("b/swath.sgy", segy(4)), "d", "--add")
    refused("segy", "export", "d", "out.sgy", saying=["an import is unfinished", "a/swath.sgy"])
    cli("verify", "d", "--repair")
    assert exported() == segy(1, 2, 3, 4)


def test_the_same_traces_under_another_name_finish_it_and_leave_no_folder_behind():
    shutil.move("a/swath.sgy", "renamed.sgy")
    cli("segy", "import", "renamed.sgy", "d", "--add")
    assert exported() == segy(1, 2, 3)
    stored = b"".join(path.read_bytes() for path in Path("d").rglob("*") if path.is_file())
    assert str(Path.cwd()).encode() not in stored and b".sgy" not in stored


def test_a_repair_does_not_import_another_file_that_has_taken_its_place():
    swath("a/swath.sgy", reprocessed(segy(3)))
    assert "has changed" in cli("verify", "d", "--repair", status=1).stdout
    assert len(unfinished()) == 1
    cli("segy", "import", "a/swath.sgy", "d", "--add", "--replace")
    assert exported() == reprocessed(segy(1, 2, 3))


def test_an_import_that_must_run_alone_names_the_dead_one_in_its_way():
    other = swath("b/swath.sgy", reprocessed(segy(4)))
    refused("segy", "import", other, "d", "--add", "--replace", saying=["a/swath.sgy"])
    assert len(unfinished()) == 1
