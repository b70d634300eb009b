"""Network file systems, as `nfs_client.c` imitates them, and files that two stores share."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import ambizarr as az
import numpy as np
import pytest
from support import ROOT, cli, equal, info, need, refused


@pytest.fixture(scope="session")
def shim(tmp_path_factory):
    need(sys.platform == "linux" and shutil.which("cc"), "needs Linux and a C compiler")
    library = tmp_path_factory.mktemp("nfs") / "client.so"
    source = ROOT / "tests/nfs_client.c"
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, source, "-ldl"], check=True)
    return library


@pytest.fixture
def mount(shim, monkeypatch, tmp_path):
    """Makes the scratch folder look so mounted to the commands that a test runs."""

    def as_if(how="nfs4 rw,hard,local_lock=none", point=tmp_path, **settings):
        point = str(point).replace(" ", "\\040")
        Path("mounts").write_text(f"root / ext4 rw 0 0\nserver:/data {point} {how} 0 0\n")
        monkeypatch.setenv("LD_PRELOAD", str(shim))
        for name, value in (settings | {"mounts": tmp_path / "mounts"}).items():
            monkeypatch.setenv(f"NFS_{name.upper()}", str(value))

    return as_if


@pytest.fixture
def array():
    array = az.create_array("a", 8, "uint8", 2, 4)
    array[:4] = [1, 2, 3, 4]
    return array


def write(value, at):
    np.save("value.npy", np.array(value, "uint8"))
    return cli("write", "a", "value.npy", "--at", at)


@pytest.mark.parametrize("call", ["flock .ambizarr-tmp", "open .ambizarr-tmp", "open c/0"])
def test_a_writer_starts_again_after_a_stale_handle(mount, array, call):
    mount(stale=call)
    assert "injected" in write([9], 1).stderr
    equal(array[:4], [1, 9, 3, 4])
    assert az.verify("a")


@pytest.mark.parametrize("call", ["pread c/0", "pread zarr.json", "open c/0", "open zarr.json"])
def test_a_reader_starts_again_after_a_stale_handle(mount, array, call):
    mount(stale=call)
    assert "injected" in cli("read", "a", "out.npy").stderr
    equal(np.load("out.npy"), array[:])
    assert "injected" in cli("copy", "a", "b").stderr
    equal(az.open_array("b")[:], array[:])


def test_a_cached_name_does_not_undo_growth(mount, array, tmp_path):
    os.link("a/zarr.json", "old.json")
    array.grow(0, after=4)
    mount(name=tmp_path / "a/zarr.json", was="old.json", locked=1)
    cli("grow", "a", "--axis", "0", "--after", "1")
    assert az.open_array("a").shape == (13,)


def test_a_name_cached_as_absent_does_not_undo_a_write(mount, array, tmp_path):
    array[4] = 5
    mount(name=tmp_path / "a/c/1", was="absent", locked=1)
    write([7], 6)
    equal(array[4:], [5, 0, 7, 0])


def test_a_name_cached_as_absent_is_still_read_and_cleared(mount, array, tmp_path):
    mount(name=tmp_path / "a/c/0", was="absent")
    cli("read", "a", "out.npy")
    equal(np.load("out.npy"), array[:])
    write([0] * 4, 0)
    assert not array[:].any()


def test_a_removed_file_that_is_still_open_is_no_content():
    Path("a").mkdir()
    Path("a/.nfs000000000123abcd00000001").touch()
    cli("create", "a", "--shape", "4", "--dtype", "uint8")


@pytest.mark.parametrize(
    "how",
    [
        "nfs rw,nolock",
        "nfs4 local_lock=flock",
        "lustre localflock",
        "cifs nobrl",
        "fuse.sshfs rw",
        "gpfs rw",
        "beegfs rw",
    ],
)
def test_local_locks_need_the_users_word(mount, tmp_path, how):
    az.create_array("my disk/a", 4, "uint8")
    mount(how, tmp_path / "my disk")
    grow = ["grow", "my disk/a", "--axis", "0", "--after", "1"]
    for line in [grow, ["copy", "my disk/a", "my disk/new/b"]]:
        refused(*line, saying=[how.split()[0], "single_machine=true"])
    assert info("my disk/a")["shape"] == [4] and os.listdir("my disk") == ["a"]
    cli("copy", "my disk/a", "my disk 2")
    cli(*grow, "--storage-option", "single_machine=true")
    assert info("my disk/a")["shape"] == [5]


def test_shared_files_are_read_only_and_both_stores_stay_writable(array):
    az.copy("a", "twin", link=True)
    assert Path("a/c/0").samefile("twin/c/0") and not Path("a/c/0").stat().st_mode & 0o222
    twin = az.open_array("twin", "r+")
    array[0], twin[1] = 8, 9
    equal([array[:2], twin[:2]], [[8, 2], [1, 9]])
    assert Path("a/c/0").stat().st_mode & 0o200
