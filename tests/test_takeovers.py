"""Finishing dead work loses no later write, leaves nothing behind, and stops a stalled maker."""

import os
import shutil
import subprocess
import threading
from pathlib import Path

import ambizarr as az
import made_up_segy as made_up
import pytest
import services
from support import COMMAND, cli, equal, eventually, need, noise, refused, running, save

pytestmark = pytest.mark.slow


def filled(path, value):
    az.create_array(path, 4, "uint8", 2)[:] = value


def kill_once_moved_in(proxy, key, *words):
    """Kills a command as soon as the server has copied `key` into its place."""

    def kill(request):
        if "x-amz-copy-source" in request.headers and request.path.endswith(key):
            eventually(lambda: started)[0].kill()
            return "drop"

    started, proxy.after = [], kill
    with running(*words, *services.flags(proxy.options)) as process:
        started.append(process)
        assert process.wait() < 0
    proxy.after = lambda request: None


@pytest.mark.parametrize("key", ["/a/zarr.json", "/g/zarr.json"])
def test_a_repair_keeps_what_was_written_to_a_node_in_its_place(proxy, url, key):
    az.create_group("g"), filled("g/a", 1)
    options = {"storage_options": proxy.options}
    az.copy("g", f"{url}/g", **options)
    kill_once_moved_in(proxy, key, "copy", "g", f"{url}/g", "--overwrite")
    written = az.open_array(f"{url}/g/a", "r+", **options)
    written.grow(0, after=2)
    written[:] = 7
    cli("verify", f"{url}/g", "--repair", *services.flags(proxy.options))
    equal(az.open_array(f"{url}/g/a", **options)[:], [7] * 6)
    assert az.verify(f"{url}/g", **options)


@pytest.mark.parametrize("is_written", [False, True])
def test_a_repeat_replaces_only_what_nobody_has_written_to(proxy, url, is_written):
    filled("a", 1)
    kill_once_moved_in(proxy, "zarr.json", "copy", "a", url)
    repeat = ["copy", "a", url, *services.flags(proxy.options)]
    if is_written:
        az.open_array(url, "r+", storage_options=proxy.options)[:] = 7
        refused(*repeat, saying=["exists already", "--overwrite"])
    else:
        cli(*repeat)
    equal(az.open_array(url, storage_options=proxy.options)[:], [7 if is_written else 1] * 4)
    assert az.verify(url, storage_options=proxy.options)


def test_a_copy_that_was_taken_for_dead_sends_nothing_more(proxy, s3, url, monkeypatch):
    filled("a", 1), filled("b", 2)
    is_stalled, is_over = threading.Event(), threading.Event()

    def stall(request):
        if request.command == "PUT" and ("/c/" in request.path or "lease" in request.path):
            is_stalled.set()
            request.answer = None if is_over.is_set() else (503, [], b"")

    proxy.before = stall
    with running("copy", "a", url, *services.flags(proxy.options)) as stalled:
        eventually(is_stalled.is_set)
        # With another temporary directory, it is as if on another machine.
        monkeypatch.setenv("TMPDIR", str(Path().absolute()))
        cli("copy", "b", url, *services.flags(services.options(s3)))
        is_over.set()
        assert stalled.wait() == 1 and "stalled" in stalled.stderr.read()
    equal(az.open_array(url, storage_options=services.options(s3))[:], [2] * 4)
    assert az.verify(url, storage_options=services.options(s3))


def kill_at_rename(number, *words):
    """Says whether the command got so far."""
    need(shutil.which("strace"), "strace is not installed")
    kill = ["-e", "trace=rename", "-e", f"inject=rename:signal=KILL:when={number}"]
    line = ["strace", "-fo", os.devnull, *kill, COMMAND, *words]
    return subprocess.run(line, capture_output=True).returncode != 0


def test_a_repeat_on_a_disk_knows_whether_the_copy_was_written_to():
    az.create_group("g"), filled("g/a", 1)
    for number in range(1, 20):
        shutil.rmtree("out", ignore_errors=True)
        assert kill_at_rename(number, "copy", "g", "out")
        if Path("out/.ambizarr-work/intent.json").exists() and (
            "moving" in Path("out/.ambizarr-work/intent.json").read_text()
        ):
            break
    az.open_array("out/a", "r+")[:] = 7
    refused("copy", "g", "out", saying=["exists already"])
    equal(az.open_array("out/a")[:], [7] * 4)


@pytest.mark.parametrize("number", [3, 7])
def test_a_repeated_import_leaves_no_temporary_file(number):
    for name, inlines in [("a.sgy", [3, 4]), ("b.sgy", [1, 2])]:
        made_up.write(name, made_up.grid(inline=inlines, crossline=[1, 2, 3]))
    cli("segy", "import", "a.sgy", "d")
    assert kill_at_rename(number, "segy", "import", "b.sgy", "d", "--add")
    cli("segy", "import", "b.sgy", "d", "--add")
    assert not list(Path("d").rglob("*.ambizarr-tmp"))


def test_a_writer_removes_the_next_versions_that_killed_writers_left():
    filled("a", 1)
    for name in ["0", "0~1", "0~2", "1~1"]:
        Path(f"a/c/{name}.ambizarr-tmp").touch()
    az.open_array("a", "r+")[0] = 7
    assert sorted(os.listdir("a/c")) == ["0", "1", "1~1.ambizarr-tmp"]


@pytest.mark.parametrize("number", [3, 7])
def test_a_repeated_first_ingest_leaves_no_temporary_file(number):
    for z in range(3):
        save(f"in/z{z}.png", noise((8, 8), seed=z))
    assert kill_at_rename(number, "ingest", "in", "v")
    cli("ingest", "in", "v")
    assert not list(Path("v").rglob("*.ambizarr-tmp"))
