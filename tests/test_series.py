"""Time series, written by date."""

import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import ambizarr as az
import numpy as np
import pytest
import xarray as xr
from distributed import Client, LocalCluster
from support import document, equal, files, refused

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings(
        "ignore:Consolidated metadata", "ignore::zarr.errors.UnstableSpecificationWarning"
    ),
]
PACKED = {"dtype": "int16", "scale_factor": 0.5, "add_offset": 280.0, "_FillValue": -32768}


def opened(path="w", **how):
    return xr.open_dataset(path, engine="ambizarr", **how)


def year(number, freq="D"):
    times = xr.date_range(f"{number}-01-01", f"{number}-12-31", freq=freq)
    return xr.Dataset(
        {"t": (("time", "x"), np.full((len(times), 2), number / 2 - 700))}, {"time": times}
    )


def create(data, path="w", **how):
    data.to_zarr(path, encoding={"t": PACKED | {"chunks": (100, 2)}}, **how)
    return az.open_group(path, "r+")


@pytest.mark.parametrize("seed", [0, 1, 5, 6, 10, 11, 12, 15])
def test_writes_and_trims_agree_with_xarray(seed):
    random = np.random.default_rng(seed)
    calendar = ["standard", "noleap", "360_day", "standard"][seed % 4]
    freq = ["6h", "MS", "ME", "mid"][seed // 4]
    edges = xr.date_range(
        "1995-01-01", periods=81, freq=freq.replace("mid", "MS"), calendar=calendar
    )
    times = edges[:-1] + (edges[1:] - edges[:-1]) / 2 if freq == "mid" else edges[:-1]
    bounds = xr.DataArray(np.stack([edges[:-1], edges[1:]], 1), {"time": times}, ["time", "side"])

    def draw(picks):
        values = random.integers(500, 600, (2, len(picks), 3)) / 2
        variables = {"t": (("time", "x"), values[0]), "u": (("x", "time"), values[1].T)}
        data = xr.Dataset(variables, {"time": times[picks]}).assign(time_bnds=bounds[picks])
        data.time.attrs["bounds"] = "time_bnds"
        return data

    model, span = draw(np.arange(38, 43)), range(38, 43)
    sharded = {"chunks": (2, 2)} | ({"shards": (6, 4)} if seed % 3 else {})
    units = {
        "units": "hours since 1990-01-01",
        "dtype": ["int64", "float64"][seed % 2],
        "chunks": (7,),
    }
    model.to_zarr("w", encoding={"t": PACKED | sharded, "time": units}, consolidated=seed % 2 == 0)
    group = az.open_group("w", "r+")
    for _ in range(8):
        if random.random() < 0.25:
            start = random.integers(span.start, span.stop - 2)
            span = range(start, random.integers(start + 3, span.stop + 1))
            group.keep(time=slice(times[span[0]], times[span[-1]]))
            model = model.reindex(time=times[span.start : span.stop])
        else:
            picks = random.permutation(random.integers(68) + np.arange(12))[
                : random.integers(1, 13)
            ]
            data = draw(picks)[
                [["t"], ["u", "time_bnds"], ["t", "u", "time_bnds"]][random.integers(3)]
            ]
            group.write(data.chunk(time=5) if random.random() < 0.5 else data, "time")
            span = range(min(span.start, picks.min()), max(span.stop, picks.max() + 1))
            model = model.drop_vars("time_bnds").reindex(time=times[span.start : span.stop])
            for name in {"t", "u"} & set(data):
                model[name].loc[{"time": data.time}] = data[name]
            model["time_bnds"] = bounds[span.start : span.stop]
        xr.testing.assert_equal(opened(), model)
    xr.testing.assert_equal(xr.open_zarr(az.zarr_store("w")).load(), model)
    assert az.verify("w")


def test_a_gap_is_left_filled_and_warned_of():
    group = create(year(2000))
    group.write(year(1998), "time")
    assert opened().t.sel(time="1999").isnull().all() and opened().sizes["time"] == 1096
    group.write(year(1999), "time")
    xr.testing.assert_equal(opened(), xr.concat([*map(year, [1998, 1999, 2000])], "time"))
    with pytest.warns(UserWarning, match="365 steps.*`write`"):
        group.prepend(year(1996), "time")
    with pytest.raises(ValueError, match=r"1997-01-01.*between two stored.*new store"):
        group.write(year(1997), "time")
    group.keep(time=slice("1999", None))
    opened(chunks={}).to_zarr("again")
    xr.testing.assert_equal(xr.open_zarr("again"), xr.concat([year(1999), year(2000)], "time"))
    with pytest.raises(ValueError, match="everything would be deleted"):
        group.keep(time=slice("2030", None))


def test_what_cannot_be_missing_is_refused():
    group = create(year(2000).assign(flag=lambda own: own.time.dt.day.astype("int8")))
    with pytest.raises(ValueError, match=r"`flag`.*no missing value.*_FillValue"):
        group.write(year(1999), "time")


def test_depths_that_decrease_and_are_floats():
    levels = xr.Dataset({"v": ("z", np.arange(40.0))}, {"z": np.float32(2 - 0.1 * np.arange(40))})
    levels.isel(z=slice(15, 22)).to_zarr("w")
    for part in slice(30, None), slice(5), slice(5, 30):
        az.open_group("w", "r+").write(levels.isel(z=part), "z")
    xr.testing.assert_allclose(opened(), levels)


def failing(data, how):
    def compute(block, block_id):
        if block_id[0] == 3:
            how()
        return block

    lazy = data.chunk(time=50)
    return lazy.copy(data={"t": lazy.t.data.map_blocks(compute, meta=lazy.t.data._meta)})


@pytest.mark.parametrize("method", ["write", "prepend"])
def test_a_failure_leaves_the_group_as_it_was(method):
    group = create(year(2000))
    before, tree = files("w"), sorted(Path("w").rglob("*"))
    data = year(1999) if method == "prepend" else xr.concat([year(2000) + 1, year(2001)], "time")
    with pytest.raises(ZeroDivisionError):
        getattr(group, method)(failing(data, lambda: 1 / 0), "time")
    assert files("w") == before and sorted(Path("w").rglob("*")) == tree


def test_a_kill_leaves_the_old_series():
    group = create(year(2000))
    assert subprocess.run([sys.executable, __file__]).returncode == -signal.SIGKILL
    xr.testing.assert_equal(xr.open_zarr("w"), year(2000))
    assert {found.problem for found in az.verify("w").findings} == {"leftover"}
    group.write(year(1999), "time")
    xr.testing.assert_equal(opened(), xr.concat([year(1999), year(2000)], "time"))
    assert az.verify("w")


def test_a_write_that_breaks_off_while_it_lands_is_finished(proxy, url):
    create(year(2000))
    options = proxy.options
    az.copy("w", url, storage_options=options)

    def refuse(request):
        if request.command == "PUT" and request.path.endswith("time/zarr.json"):
            request.answer = (403, [], b"")

    proxy.before = refuse
    with pytest.raises(PermissionError, match="on record"):
        az.open_group(url, "r+", storage_options=options).write(year(1999), "time")
    proxy.before = lambda request: None
    xr.testing.assert_equal(opened(url, storage_options=options), year(2000))
    assert not az.verify(url, storage_options=options)
    assert az.verify(url, repair=True, storage_options=options)
    xr.testing.assert_equal(
        opened(url, storage_options=options), xr.concat([year(1999), year(2000)], "time")
    )


def test_writers_at_once_lose_nothing(place):
    create(year(2000), "first")
    az.copy("first", place.path, storage_options=place.options)

    def write(number):
        az.open_group(place.path, "r+", storage_options=place.options).write(year(number), "time")

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(write, [1997, 2003, 1999, 2001, 1998, 2002]))
    whole = xr.concat([*map(year, range(1997, 2004))], "time")
    xr.testing.assert_equal(opened(place.path, storage_options=place.options), whole)
    assert az.verify(place.path, storage_options=place.options)


def test_a_cluster_writes_by_date():
    group, how = create(year(2000)), {"host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=1, **how) as cluster, Client(cluster):
        group.write(year(1999).chunk(time=70), "time")
    xr.testing.assert_equal(opened(), xr.concat([year(1999), year(2000)], "time"))


@pytest.mark.parametrize("method", ["write", "prepend"])
def test_a_year_costs_the_same_in_a_long_series(proxy, url, method):
    costs = []
    for years in (10, 100):
        data = xr.concat([*map(year, range(2000, 2000 + years))], "time").isel(
            time=slice(365 * years)
        )
        chunks = {"t": PACKED | {"chunks": (365, 2)}, "time": {"chunks": (365,)}}
        data.to_zarr(str(years), encoding=chunks)
        az.copy(str(years), path := f"{url}/{years:03}", storage_options=proxy.options)
        group, sent = az.open_group(path, "r+", storage_options=proxy.options), []
        proxy.take()
        proxy.before = lambda request, sent=sent: sent.append(
            int(request.headers.get("content-length", 0))
        )
        getattr(group, method)(year(1999), "time")
        costs.append((len(proxy.take()), sum(sent)))
    # A longer shape has one more digit.
    assert costs[0][0] == costs[1][0] and costs[1][1] - costs[0][1] < 40


def tree(number):
    data = year(number)
    flags, months = xr.Dataset({"flag": ("time", data.t.values[:, 0] + 1)}), year(number, "MS")
    return xr.DataTree.from_dict({"/daily": data, "/daily/qc": flags, "/monthly": months})


def test_trees():
    tree(2000).to_zarr("w")
    group = az.open_group("w", "r+")
    group.prepend(tree(1999), "time")
    group.append(tree(2001), "time")
    group.write(tree(1997), "time")
    group["daily"].write(year(1998), "time")
    found = xr.open_datatree("w", engine="ambizarr", chunks={})
    for number in 1997, 1999, 2001:
        xr.testing.assert_equal(found.sel(time=str(number)).compute(), tree(number))
    assert found["daily/qc"].flag.sel(time="1998").isnull().all()
    equal(found["monthly"].time.dt.month, [*range(1, 13)] * 5)
    before, broken = files("w"), tree(1996)
    months = year(1996, "MS").chunk()
    lazy = months.t.data.map_blocks(lambda _: 1 / 0, meta=months.t.data._meta)
    broken["monthly"] = months.copy(data={"t": lazy})
    with pytest.raises(ZeroDivisionError):
        group.write(broken, "time")
    refused("grow", "w/daily/qc", "--axis", "time", "--after", "1", saying=["inherits `time`"])
    assert files("w") == before and az.verify("w")
    assert document("w")["consolidated_metadata"]["metadata"]["daily/t"] == document("w/daily/t")


if __name__ == "__main__":
    deadly = failing(year(1999), lambda: os.kill(os.getpid(), signal.SIGKILL))
    az.open_group("w", "r+").write(deadly, "time")
