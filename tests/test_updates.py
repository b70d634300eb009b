"""Copies that are brought up to date in place, and the served URL that follows growth."""

import os
import shutil
import signal
import subprocess
import sys
import threading
from pathlib import Path

import ambizarr as az
import numpy as np
import pytest
import xarray as xr
import zarr
from distributed import Client, LocalCluster
from support import ask, cli, equal, files, levels, noise, refused, save, served, tensorstore

pytestmark = pytest.mark.filterwarnings("ignore:Consolidated metadata")
TWIN = {"form": "plain", "link": True, "pad": True}
CASES = int(os.environ.get("AMBIZARR_TEST_CASES", "12"))


def update(source="g", dest="c", **options):
    return az.copy(source, dest, update=True, sync=False, **options)


def days(start, stop, offset=0):
    numbers = np.arange(start, stop)
    values = (numbers[:, None] * 10 + np.arange(3) + offset).astype("f4")
    time = np.datetime64("2001-01-01", "ns") + numbers.astype("m8[D]")
    return xr.Dataset(dict.fromkeys(["rain", "hail"], (("time", "x"), values)), {"time": time})


def series(start=0, stop=10, path="g", **more):
    packed = {"dtype": "int16", "_FillValue": -99}
    encoding = {"rain": {"chunks": (4, 3)}, "hail": {"chunks": (4, 3), **packed}}
    days(start, stop).to_zarr(path, mode="w", encoding=encoding, **more)
    return az.open_group(path, "r+", sync=False)


def published(path="c"):
    return xr.open_dataset(path, engine="zarr", cache=False)


def since(first, data):
    return data.where(data.time >= days(first, first + 1).time[0])


def changed(before, path="c"):
    after = files(path)
    return {name for name in before | after if before.get(name) != after.get(name)}


@pytest.mark.parametrize(
    "options", [{}, TWIN, {"zarr_format": 2}, {"chunks": (3, 2), "shards": (6, 4)}], ids=str
)
def test_xarray_follows_a_rolling_window(options):
    group = series()
    az.copy("g", "c", sync=False, **options)
    opened = published()
    for end in [13, 22, 23]:
        group.write(days(end - 9, end), "time")
        group.keep(time=slice(days(end - 7, end).time.values[0], None))
        update()
        assert published().equals(since(end - 7, days(0, end)))
        assert opened.equals(since(end - 7, days(0, 10)))
    assert not any(Path("c/rain", first).exists() for first in ["c/0", "0"])
    before = files("c")
    update(**options)
    assert not changed(before)


def test_dates_that_the_copy_never_saw_are_missing():
    group = series()
    update()
    group.write(days(10, 30), "time")
    group.keep(time=slice("2001-01-26", None))
    update()
    assert published().equals(since(25, days(0, 30)))


def test_the_bounds_of_steps_stay_in_a_calendar_without_missing_dates():
    edges = xr.date_range("2001-02-20", periods=13, calendar="noleap", use_cftime=True).values
    bounds = (("time", "side"), np.stack([edges[:-1], edges[1:]], axis=1))
    data = xr.Dataset({"rain": ("time", np.arange(12.0)), "edges": bounds}, {"time": edges[:-1]})
    data.isel(time=slice(6)).to_zarr("g", encoding={"edges": {"chunks": (2, 2)}})
    group = az.open_group("g", "r+", sync=False)
    update()
    for end in [9, 12]:
        group.write(data.isel(time=slice(end - 3, end)), "time")
        group.trim("time", before=3)
        update()
    assert published().equals(data.assign(rain=data.rain.where(data.rain >= 6)))


@pytest.mark.parametrize("freq", ["D", "MS"])
def test_one_step_is_kept_after_some_that_the_copy_never_saw(freq):
    data = days(0, 14).assign_coords(time=xr.date_range("2001-01-01", periods=14, freq=freq))
    group = az.create_group("g", sync=False)
    group.write(data.isel(time=slice(10)), "time")
    update()
    group.write(data, "time")
    group.trim("time", before=13)
    update()
    assert abs(published().time.values - data.time.values).max() < np.timedelta64(2, "D")
    assert published().isel(time=[13]).equals(data.isel(time=[13]))
    group.write(data, "time")
    update()
    assert published().equals(data)


@pytest.mark.parametrize(("calendar", "dtype"), [("noleap", "f8"), ("standard", "i4")])
def test_bounds_that_borrow_their_units_stay(calendar, dtype):
    start = np.arange(6, dtype=dtype)
    cf = {"units": "days since 2001-01-01", "calendar": calendar, "bounds": "edges"}
    edges = (("time", "side"), np.stack([start, start + 1], axis=1))
    data = xr.Dataset({"edges": edges}, {"time": ("time", start, cf)})
    data.to_zarr("g", encoding={"edges": {"chunks": (2, 2)}})
    update()
    for _ in range(2):
        az.open_group("g", "r+", sync=False).trim("time", before=2)
        update()
    assert published().equals(xr.decode_cf(data))


def test_a_region_leaves_room_for_a_backfill_and_outlasts_its_start():
    group = series()
    update(form="plain", region="-5:")
    opened = published()
    group.write(days(-3, 0), "time")
    update()
    assert opened.equals(since(-3, days(-5, 10)))
    group.keep(time=slice("2001-01-03", None))
    update()
    assert opened.equals(since(2, days(-5, 10)))


def test_a_member_that_comes_back_is_copied_anew():
    group = series()
    update(form="plain")
    group.trim("time", before=5)
    os.rename("g/hail", "away")
    update()
    os.rename("away", "g/hail")
    update()
    assert published().equals(since(5, days(0, 10)))


@pytest.mark.parametrize("options", [{}, TWIN, {"compressor": "gzip"}], ids=str)
def test_a_source_that_is_replaced_meanwhile_gives_the_copy_nothing(options):
    def replace(*_):
        # Progress comes from several threads.
        with lock:
            if not marks:
                marks.append(Path("c/zarr.json").read_text())
                os.rename("g", "former")
                os.rename("other", "g")

    group, marks, lock = series(), [], threading.Lock()
    series(20, 30, "other")
    update(**options)
    group.write(days(0, 10, offset=1), "time")
    with pytest.raises(OSError, match="while it was being read") as refusal:
        update(progress=replace)
    assert "gave up" not in str(refusal.value)
    assert float(published().rain.max()) < 100
    assert "an update" in marks[0] and os.getcwd() not in marks[0]


@pytest.mark.parametrize("seed", range(CASES))
def test_any_changes_of_an_array(seed):
    random = np.random.default_rng(seed)
    shards = [None, (4, 6)][seed % 2]
    array = az.create_array("a", (7, 7), "uint8", (2, 3), shards=shards, lower=(-3, 1), sync=False)
    options = [
        TWIN,
        {"link": True},
        {"form": "plain"},
        {"shards": (8, 3)},
        {"form": "plain", "chunks": (3, 2), "compressor": "gzip"},
        {"zarr_format": 2, "pad": True},
    ][seed // 2 % 6]
    update("a", **options)
    start = np.subtract(array.upper, az.open_array("c").shape)
    for _ in range(10):
        axis, what = int(random.integers(2)), random.integers(6)
        if what < 3:
            sides = np.sort(random.integers(array.lower, np.add(array.upper, 1), (2, 2)), axis=0)
            array[tuple(map(slice, *sides.tolist()))] = int(what and random.integers(255))
        elif what == 3:
            array.grow(axis, after=3)
        elif array.shape[axis] > 3:
            array.trim(axis, **{["before", "after"][what - 4]: 2})
        if random.integers(3):
            update("a")
            copy = az.open_array("c")
            if options.get("form") or options.get("pad"):
                front = [(side, 0) for side in np.subtract(array.lower, start)]
                equal(zarr.open_array("c", mode="r")[...], np.pad(array[...], front))
            else:
                equal(copy[...], array[...])
    assert az.verify("c") and az.verify("a")


def test_only_what_changed_is_written_and_links_stay_links():
    group = series()
    update(**TWIN)
    before, kept = files("c"), Path("kept")
    os.link("c/rain/c/1/0", kept)
    old = kept.read_bytes()
    group.write(days(5, 6, offset=1)[["rain"]], "time")
    update()
    assert {name for name in changed(before) if "/c/" in name} <= {"rain/c/1/0", "time/c/0"}
    assert Path("c/rain/c/1/0").samefile("g/rain/c/1/0") and kept.read_bytes() == old
    equal(tensorstore("c/rain")[5].read().result(), [51, 52, 53])


def test_a_rewrite_that_keeps_size_time_and_inode_is_noticed():
    az.create_array("a", 4, "uint8", 2, compressor="none", checksum=False)[:] = [1, 2, 3, 4]
    update("a")
    stat = os.stat("a/c/1")
    Path("a/c/1").write_bytes(b"\7\7")
    os.utime("a/c/1", ns=(stat.st_atime_ns, stat.st_mtime_ns))
    os.remove("a/c/0")
    update("a")
    equal(zarr.open_array("c")[:], [0, 0, 7, 7])


@pytest.mark.filterwarnings("ignore:Object at notes")
@pytest.mark.parametrize("version", [2, 3])
def test_members_attributes_and_files_follow(version):
    group = series(consolidated=False)
    Path("g/notes.txt").write_text("one")
    Path("g/notes.old").write_text("old")
    update(zarr_format=version)
    group.keep(time=slice("2001-01-04", None))
    like = {"lower": (3,), "dimension_names": ["time"], "fill_value": np.nan}
    az.create_array("g/snow", 7, "float32", 4, **like)[...] = np.arange(3, 10)
    shutil.rmtree("g/hail")
    az.open_array("g/rain", "r+").attrs["units"] = "mm"
    group.attrs["title"] = "weather"
    Path("g/notes.txt").write_text("two")
    os.remove("g/notes.old")
    update()
    copy = xr.open_zarr("c", consolidated=True)
    assert (set(copy), copy.title, copy.rain.units) == ({"rain", "snow"}, "weather", "mm")
    equal(copy.snow, [np.nan] * 3 + list(range(3, 10)))
    assert not Path("c/hail").exists() and not Path("c/notes.old").exists()
    assert Path("c/notes.txt").read_text() == "two"
    update()


def end_with_other_dates(group):
    group.keep(time=slice(None, "2001-01-05"))
    update()
    group.grow("time", after=1)
    az.open_array("g/time", "r+")[5] = 40


def some_hours_later(_):
    hours = {"time": {"units": "days since 2001-01-01", "dtype": "f8"}}
    days(0, 10).to_zarr("g", mode="w", encoding=hours)
    az.copy("g", "c", form="plain", overwrite=True, sync=False)
    az.open_array("g/time", "r+")[:] = np.arange(10) + 0.2


def back_with_another_packing(group):
    os.rename("g/hail", "away")
    update()
    os.rename("away", "g/hail")
    group["hail"].attrs["scale_factor"] = 0.5


REFUSALS = {
    "another value at index 0": some_hours_later,
    "packing": back_with_another_packing,
    "missing value": lambda group: group["hail"].attrs.update({"_FillValue": -1}),
    "grown in front": lambda group: group.write(days(-2, 0), "time"),
    "other dates": lambda group: series(20, 30),
    "another value": end_with_other_dates,
    "another type": lambda group: days(0, 10).to_zarr("g", mode="w"),
    "translated": lambda group: group.translate([2, 0]),
    "has changed since": lambda group: zarr.open_array("c/rain").__setitem__(0, 1),
    "zarr.json: has changed": lambda group: zarr.open_array("c/rain").attrs.update(a=1),
    "no copy of": lambda group: series(path="h") and az.copy("h", "c", overwrite=True),
    "0.2.0": lambda group: next(Path("c").glob("*/.ambizarr-copy.json")).unlink(),
}


@pytest.mark.parametrize("cause", REFUSALS)
def test_a_refusal_changes_nothing_and_its_way_on_works(cause):
    group = series()
    update(form="plain")
    REFUSALS[cause](group)
    before = files("c")
    with pytest.raises(Exception, match=f"{cause}.*overwrite=True"):
        update()
    assert not changed(before)
    az.copy("g", "c", form="plain", overwrite=True, sync=False)
    update()
    assert published().equals(xr.open_dataset("g", engine="ambizarr"))


def test_options_must_agree():
    series()
    cli("copy", "g", "c", "--update", "--chunks", "2,3")
    refused("copy", "g", "c", "--update", "--chunks", "5,3", saying=["`chunks` as [2,3]"])
    refused("copy", "g", "c", "--update", "--zarr-format", "2", saying=["zarr_format"])
    refused("copy", "g", "c", "--update", "--overwrite", saying=["either"])


def test_padding_is_missing_or_refused():
    data = days(2, 9).assign(count=("time", np.arange(7)))
    encoding = {name: {"chunks": (4, 3), "_FillValue": None} for name in ["rain", "hail"]}
    data.to_zarr("g", encoding=encoding)
    az.open_group("g", "r+").prepend(days(1, 2).assign(count=("time", [5])), "time")
    flags = ["copy", "g", "c", "--form", "plain", "--pad"]
    refused(*flags, saying=["count", "_FillValue", "--pad"])
    az.open_array("g/count", "r+").attrs["_FillValue"] = -1
    cli(*flags)
    assert published()[["rain", "hail"]].equals(since(1, days(-2, 9)))
    equal(published()["count"][:4], [np.nan, np.nan, np.nan, 5])
    az.open_group("g", "r+").prepend(days(0, 1).assign(count=("time", [0])), "time")
    update()
    assert published()[["rain", "hail"]].equals(since(0, days(-2, 9)))


def cube(path, level):
    return xr.open_dataset(path, engine="ambizarr", level=level)["data"]


def ingest(*sections, width=40):
    names = [save(f"in/z{z}.png", noise((24, width), seed=z + 9)) for z in sections]
    sizes = {} if Path("v").exists() else {"chunks": (2, 32, 256), "shards": (4, 32, 512)}
    az.ingest(names, "v", pattern="z{z}.png", sync=False, **sizes)
    return az.open_volume("v", "r+", sync=False)


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [TWIN, {"region": "1:"}, {"zarr_format": 2, "rebuild_levels": True}],
    ids=str,
)
def test_a_volume_gains_sections_levels_and_labels(options):
    def check():
        update("v")
        az.copy("v", "fresh", overwrite=True, sync=False, **options)
        for path in ["", "/labels/mito"]:
            np.testing.assert_equal(levels(f"c{path}"), levels(f"fresh{path}"))
        assert files("c").keys() == files("fresh").keys() and az.verify("c")
        assert az.open_volume("c").status().stored == az.open_volume("fresh").status().stored

    ingest(0, 1, 2, 3, 4, width=300)
    update("v", **options)
    ingest(5, 6, 7, width=600).labels["mito"].write(noise((2, 9, 9), "uint16"), (2, 1, 1))
    check()
    before = files("c")
    update("v")
    assert not changed(before)
    volume = ingest(9, width=600)
    check()
    assert not any(name.startswith(("0/c/0/", "0/0/", "1/0/")) for name in changed(before))
    volume.trim("z", after=4)
    check()


def test_a_twin_of_a_trimmed_volume_keeps_its_places():
    volume = az.create_volume("v", chunks=(2, 8, 8), shards=(4, 16, 16), levels=3, sync=False)
    volume.write(noise((12, 20, 20)), (-3, 0, -1))
    update("v", **TWIN)
    first = cube("c", 0).z[0]
    volume.trim("z", before=6)
    volume.write(noise((3, 20, 20), seed=1), (9, 0, -1))
    volume.labels["mito"].write(noise((2, 4, 4)), (5, 0, 0))
    update("v")
    for path in ["", "/labels/mito"]:
        assert cube(f"c{path}", 0).z[0] == first
        for level in range(3):
            ours, theirs = cube(f"v{path}", level), cube(f"c{path}", level)
            assert theirs.sel(ours.coords).equals(ours) and theirs.sum() == ours.sum()
    assert az.verify("c")


def test_a_level_that_shrinks_by_other_factors_is_refused():
    def create(depth):
        sizes = {"chunks": (2, 8, 8), "shards": (4, 16, 16), "voxel_size": (depth, 1, 1)}
        volume = az.create_volume("v", levels=2, overwrite=True, sync=False, **sizes)
        volume.write(noise((4, 8, 8)), (0, 0, 0))

    create(1)
    update("v")
    create(10)
    with pytest.raises(OSError, match="v/1: has been replaced"):
        update("v")


def test_a_survey_gains_a_line(data):
    az.mdio.import_segy(data / "segy/f3-iline-111.sgy", "s")
    update("s", **TWIN)
    az.mdio.import_segy(data / "segy/f3-iline-112.sgy", "s", add=True)
    update("s")
    for name in ["amplitude", "inline", "trace_mask"]:
        equal(zarr.open_array(f"c/{name}")[...], az.open_array(f"s/{name}")[...])
    assert az.verify("c")


KILL = """
import os, signal, sys, ambizarr as az
az.copy(sys.argv[1], "c", update=True, progress=lambda *_: os.kill(os.getpid(), signal.SIGKILL))
"""


@pytest.mark.slow
@pytest.mark.parametrize(("source", "version"), [("g", 2), ("g/rain", 3)])
def test_a_killed_update_is_marked_until_it_is_repeated(source, version):
    group = series()
    update(source, zarr_format=version)
    group.write(days(0, 60, offset=1), "time")
    assert subprocess.run([sys.executable, "-c", KILL, source]).returncode == -signal.SIGKILL
    refused("copy", "c", "other", saying=["an update is unfinished", "--update"])
    assert not az.verify("c", repair=True)
    group.keep(time=slice(None, "2001-01-14"))
    group.write(days(0, 14), "time")
    update(source)
    equal(zarr.open_array("c/rain" if source == "g" else "c")[...], days(0, 14).rain)
    az.copy("c", "other", sync=False)


def test_in_a_bucket_only_changed_objects_are_read_or_written(proxy, url):
    how = {"storage_options": proxy.options}
    array = az.create_array(url, (12, 4), "uint8", (1, 4), **how)
    array[...] = noise((12, 4))
    for name, options in {"linked": TWIN, "recoded": {"compressor": "gzip"}}.items():
        update(url, f"{url}-{name}", **options, **how)
        proxy.take()
        update(url, f"{url}-{name}", **how)
        log = proxy.take()
        assert all(method == "GET" and "/c/" not in path for method, path, _ in log)
        array[7] = array[7] + 1
        proxy.take()
        update(url, f"{url}-{name}", **how)
        assert {path.partition("/c/")[2] for _, path, _ in proxy.take()} == {"", "7/0"}
        array.trim(0, after=3)
        update(url, f"{url}-{name}", **how)
        equal(az.open_array(f"{url}-{name}", **how)[...], array[...])
        assert az.verify(f"{url}-{name}", **how)


@pytest.mark.slow
def test_a_cluster_updates_a_volume():
    local = {
        "processes": False,
        "protocol": "tcp://",
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
    }
    with (
        LocalCluster(n_workers=1, **local) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        for sections in [(0, 1, 2), (3, 6)]:
            ingest(*sections, width=300)
            update("v", rebuild_levels=True, link=True, client=client)
            np.testing.assert_equal(levels("c"), levels("v"))


@pytest.mark.slow
def test_the_live_url_follows_appends_across_restarts():
    group = series()
    with served("g") as urls:
        live = urls["live"]
        assert published(live).equals(days(0, 10))
        group.write(days(10, 13), "time")
        assert published(live).equals(days(0, 13)) and published(urls["zarr"]).equals(days(0, 10))
        assert published(urls["live2"]).equals(days(0, 13))
    group.write(days(13, 15), "time")
    with served("g") as urls:
        assert urls["live"] == live
        opened = published(live)
        group.write(days(-1, 0), "time")
        status, _, message = ask(f"{live}/zarr.json")
        assert status == 409 and b"grown in front" in message and opened.equals(days(0, 15))
    with served("g") as urls:
        assert ask(f"{live}/rain/c/0/0")[0] == 409
        assert published(urls["live"]).equals(days(-1, 15))
        group.keep(time=slice("2001-01-06", None))
        assert [ask(f"{urls['live']}/{key}")[0] for key in ["zarr.json", "rain/c/0/0"]] == [409] * 2


@pytest.mark.slow
def test_the_live_url_refuses_a_deleted_member_and_dates_written_in_place():
    series()
    with served("g") as urls:
        live = urls["live"]
        shutil.rmtree("g/hail")
        assert list(published(live)) == ["rain"]
        assert [ask(f"{live}/{name}/c/0/0")[0] for name in ["rain", "hail"]] == [200, 409]
        zarr.open_array("g/time")[:] = np.arange(50, 60)
        assert [ask(f"{live}/{key}")[0] for key in ["zarr.json", "rain/c/0/0"]] == [409] * 2


@pytest.mark.slow
def test_an_old_snapshot_knows_a_lost_shard():
    volume = az.create_volume("v", chunks=(1, 8, 8), shards=(1, 8, 8), levels=1, sync=False)
    volume.write(noise((1, 8, 8)), (0, 0, 0))
    with served("v") as urls:
        for z in range(1, 11):
            volume.write(noise((1, 8, 8)), (z, 0, 0))
            ask(f"{urls['viewer']}state")
        os.remove("v/0/c/0/0/0")
        status, _, message = ask(f"{urls['zarr']}/0/c/0/0/0")
        assert status == 500 and b"is lost" in message
