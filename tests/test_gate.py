"""Unfinished or changing data is not handed on, and running work is told from dead work."""

import contextlib
import shutil
import signal
import threading
import urllib.error
import urllib.request
from pathlib import Path

import ambizarr as az
import numpy as np
import pytest
import services
import xarray as xr
import zarr
from promises.stores import obstructed
from support import cli, equal, eventually, noise, refused, running, served


def status(url):
    try:
        with urllib.request.urlopen(url) as reply:
            return reply.status
    except urllib.error.HTTPError as error:
        return error.code


def array(path, length=40, seed=0, **more):
    made = az.create_array(path, (length, 4), "uint8", (4, 4), dimension_names=["z", "x"], **more)
    made[...] = noise((length, 4), seed=seed)
    return made


def days(first, count, value):
    rain = np.full(count, value, "float32")
    return xr.Dataset({"a": ("day", rain), "b": ("day", rain)}, {"day": first + np.arange(count)})


def broken_write(first):
    """A series write that has reached `a`, and not `b`."""
    chunks = {name: {"chunks": (4,)} for name in ("a", "b")}
    days(0, 3, 1).to_zarr("g", zarr_format=3, consolidated=False, encoding=chunks)
    group = az.open_group("g", "r+")
    with obstructed(next(path for path in Path("g/b/c").rglob("*") if path.is_file())):
        group.write(days(first, 2, 2), "day")


def broken_trim():
    made = az.create_volume("g", "uint8", (1, 1, 1), chunks=(2, 4, 4), shards=(4, 8, 8), levels=2)
    made.write(noise((8, 8, 8)), (0, 0, 0))
    with obstructed(Path("g/0/c/0/0/0")):
        made.trim("z", before=2)


@pytest.mark.parametrize(
    ("damage", "member"),
    [(lambda: broken_write(2), "a"), (broken_trim, "1")],
    ids=["write", "trim"],
)
def test_every_consumer_refuses_dead_work_above_or_below(damage, member):
    az.create_group(".")
    damage()
    saying = ["is unfinished", "--repair"]
    for path in ("g", f"g/{member}"):
        refused("copy", path, "../out", saying=saying)
        refused("serve", path, "--port", "0", saying=saying)
        for consume in (az.zarr_store, lambda path: xr.open_dataset(path, engine="ambizarr")):
            with pytest.raises(Exception, match="is unfinished"):
                consume(path)
    refused("serve", ".", "--port", "0", saying=saying)
    refused("read", f"g/{member}", "out.npy", saying=saying)
    refused("ingest", f"g/{member}", "v", saying=saying)
    assert not any(Path(name).exists() for name in ("../out", "out.npy", "v"))
    report = cli("verify", f"g/{member}", "--repair", status=1)
    assert report.stderr.rstrip().endswith("/g --repair`")
    cli("verify", "g", "--repair")
    cli("read", f"g/{member}", "out.npy")


def test_a_broken_append_is_shown_as_the_old_series():
    broken_write(3)
    xr.testing.assert_equal(xr.open_dataset("g", engine="ambizarr"), days(0, 3, 1))
    xr.testing.assert_equal(xr.open_zarr(az.zarr_store("g"), chunks=None), days(0, 3, 1))
    refused("copy", "g", "out", saying=["a write is unfinished"])


@pytest.mark.slow
@pytest.mark.parametrize("length", [40, 60])
def test_lazy_readers_notice_an_overwrite_but_not_growth(place, length):
    options = {"storage_options": place.options}
    array("old"), array("new", length, seed=1)
    az.copy("old", place.path, **options)
    shown = zarr.open_array(az.zarr_store(place.path, **options), mode="r")
    lazy = xr.open_dataset(place.path, engine="ambizarr", cache=False, **options)["data"]
    az.open_array(place.path, "r+", **options).append(noise((4, 4)), axis=0)
    equal(shown[...], noise((40, 4))), equal(lazy.values, noise((40, 4)))
    az.copy("new", place.path, overwrite=True, **options)
    for read in (lambda: shown[...], lambda: lazy.values):
        with pytest.raises(Exception, match="has been replaced"):
            read()


def test_serve_answers_409_for_what_is_gone_or_replaced():
    array("a"), array("new", seed=1)
    with served("a") as urls:
        chunk, state = f"{urls['zarr']}/c/1/0", f"{urls['viewer']}state"
        assert status(chunk) == 200
        az.copy("new", "a", overwrite=True)
        assert (status(chunk), status(state)) == (409, 200)
        assert status(f"{urls['viewer']}1/zarr/c/1/0") == 200
        shutil.rmtree("a")
        assert (status(f"{urls['viewer']}1/zarr/c/1/0"), status(state)) == (409, 409)


@contextlib.contextmanager
def held(proxy, method, key, *words):
    """Runs a command up to its first such request. It goes on once the event is set."""
    reached, release = threading.Event(), threading.Event()

    def hold(request):
        if request.command == method and request.path.endswith(key) and not reached.is_set():
            reached.set()
            release.wait()

    proxy.before = hold
    try:
        with running(*words, *services.flags(proxy.options)) as process:
            eventually(reached.is_set)
            yield process, release
    finally:
        release.set()


@pytest.mark.parametrize("command", ["copy", "read"])
def test_a_reader_that_an_overwrite_overtakes_leaves_nothing(proxy, s3, url, command):
    array("old"), array("new", seed=1)
    az.copy("old", url, storage_options=services.options(s3))
    with held(proxy, "GET", "/c/5/0", command, url, "out.npy") as (process, release):
        az.copy("new", url, overwrite=True, storage_options=services.options(s3))
        release.set()
        assert process.wait() == 1 and "replaced" in process.stderr.read()
    assert not Path("out.npy").exists()


@pytest.mark.slow
@pytest.mark.parametrize("machine", ["same", "other"])
def test_a_repair_spares_a_running_copy(proxy, s3, url, machine, monkeypatch):
    array("a")
    flags = services.flags(services.options(s3))
    with held(proxy, "PUT", "/c/5/0", "copy", "a", url) as (process, release):
        if machine == "other":
            monkeypatch.setenv("TMPDIR", str(Path("a").absolute()))
        assert "still running" in cli("verify", url, "--repair", *flags, status=1).stdout
        refused("copy", "a", url, "--overwrite", *flags, saying=["still running"])
        release.set()
        assert process.wait() == 0
    equal(az.open_array(url, storage_options=services.options(s3))[...], noise((40, 4)))
    cli("verify", url, *flags)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("machine", "method", "key"),
    [("same", "PUT", "/c/5/0"), ("same", "PUT", "new/zarr.json"), ("other", "PUT", "/c/5/0")],
)
def test_a_killed_copy_is_finished_by_repeating_it(
    proxy, s3, url, machine, method, key, monkeypatch
):
    array("a")
    monkeypatch.setenv("TMPDIR", str(Path().absolute()))
    with held(proxy, method, key, "copy", "a", url) as (process, _):
        process.send_signal(signal.SIGKILL)
        process.wait()
    if machine == "other":
        next(Path().glob("*.lease")).unlink()
    options = services.options(s3)
    cli("copy", "a", url, *services.flags(options))
    equal(az.open_array(url, storage_options=options)[...], noise((40, 4)))
    assert az.verify(url, storage_options=options).ok and not list(Path().glob("*.lease"))
