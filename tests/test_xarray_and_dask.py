import contextlib
from concurrent.futures import ThreadPoolExecutor

import ambizarr as az
import dask.array as da
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from distributed import Client, LocalCluster
from support import cli, document, equal, files, noise

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings(
        "ignore:Consolidated metadata",
        "ignore:.*are skipped",
        "ignore::zarr.errors.UnstableSpecificationWarning",
    ),
]


def weather():
    values = noise((9, 3), "float32")
    values[4, 1] = np.nan
    return xr.Dataset(
        {"rain": (("time", "station"), values, {"units": "mm"}), "height": ("station", [3, 1, 2])},
        {
            "time": pd.date_range("2026-01-01", periods=9),
            "station": np.array(["Å", "bb", "ccc"], object),
            "note": ("time", np.array(list("abcdefghi"), object)),
            "code": ("time", np.array(list("ABCDEFGHI"))),
        },
        {"title": "rain"},
    )


def test_a_time_series_is_extended_backwards():
    whole = weather()
    whole.isel(time=slice(3, None)).to_zarr("w", encoding={"rain": {"chunks": (4, 2)}})
    group = az.open_group("w", "r+")
    group.grow("time", before=3)
    group["time"].at[-3:0] = [-3, -2, -1]
    for name in ["rain", "note", "code"]:
        group[name].at[-3:0] = whole[name].values[:3]
    assert document("w")["consolidated_metadata"]["metadata"]["rain"] == document("w/rain")
    assert group["station"].form == "plain"

    lazy = xr.open_dataset("w", engine="ambizarr")
    assert not lazy.rain.variable._in_memory
    xr.testing.assert_identical(
        lazy.isel(time=[5, 0], station=1), whole.isel(time=[5, 0], station=1)
    )
    assert xr.open_dataset("w", engine="ambizarr", chunks={}).rain.chunks == ((4, 4, 1), (2, 1))
    cli("copy", "w", "plain", "--form", "plain")
    for opened in [
        lazy,
        xr.open_zarr(az.zarr_store("w")),
        xr.open_zarr("plain", consolidated=True),
    ]:
        xr.testing.assert_identical(opened.load(), whole)

    group.trim("time", before=4, after=1)
    xr.testing.assert_identical(
        xr.open_zarr(az.zarr_store("w")).load(), whole.isel(time=slice(4, 8))
    )
    cli("verify", "w")


def instruments():
    """Each way in which xarray encodes a variable."""
    whole = weather()
    whole["packed"], whole["masked"], whole["wet"] = whole.rain / 2, whole.rain, whole.rain > 60
    whole["read"] = whole.time + np.timedelta64(90, "m")
    whole["took"] = whole.time - whole.time[4]
    whole["sideways"] = whole.rain.T
    encoding = {
        "packed": {"dtype": "int16", "_FillValue": -99, "scale_factor": 0.5, "add_offset": 7.0},
        "masked": {"dtype": "uint8", "_FillValue": 255},
        "rain": {"chunks": (2, 2), "shards": (4, 4)},
    }
    whole.isel(time=slice(3, 6)).to_zarr("w", encoding=encoding)
    return whole


@pytest.mark.parametrize("chunks", [None, 2])
def test_datasets_join_at_both_ends_as_xarray_would_encode_them(chunks):
    whole = instruments()
    parts, group = whole.chunk(chunks) if chunks else whole, az.open_group("w", "r+")
    assert group.prepend(parts.isel(time=slice(3)).transpose(), "time") == range(-3, 0)
    assert group.append(parts.isel(time=slice(6, 9)), "time") == range(3, 6)
    xr.testing.assert_equal(xr.open_zarr(az.zarr_store("w")).load(), whole)
    cli("verify", "w")


def test_single_steps_and_other_calendars():
    days = xr.date_range("2024-02-27", periods=4, calendar="noleap", use_cftime=True)
    whole = xr.Dataset({"rain": ("time", [1.0, 2, 3, 4]), "height": 7}, {"time": days})
    whole.isel(time=slice(2, None)).to_zarr("w")
    for step in (1, 0):
        az.open_group("w", "r+").prepend(whole.isel(time=step), "time")
    xr.testing.assert_equal(xr.open_dataset("w", engine="ambizarr"), whole)


def test_a_dataset_that_does_not_fit_changes_nothing():
    whole = instruments()
    early, group, before = whole.isel(time=slice(3)), az.open_group("w", "r+"), files("w")
    for wrong, saying in [
        (early.drop_vars("wet"), "must hold.*wet"),
        (early.assign(snow=early.rain), "snow"),
        (early.isel(station=[1, 0, 2]), "`station` differs"),
        (early.isel(station=[0]).drop_vars("station"), "has sizes"),
        (whole.isel(time=slice(4)), "2026-01-04.*already"),
        (whole.isel(time=[7]), "end before 2026-01-04"),
        (
            early.assign_coords(time=early.time + np.timedelta64(1, "h")),
            "`time`.*whole days since",
        ),
        (early.assign_coords(time=[-3, -2, -1]), "`time` holds int64"),
        (early.assign(rain=early.rain.assign_attrs(units="in")), "is in in"),
        (early.assign(rain=early.rain.astype(float) / 7), "`rain`.*would change"),
        (early.assign(rain=early.rain.astype(float).chunk()), "`rain`.*may change"),
        (early.assign(packed=early.packed * 1e6), "`packed`.*would change"),
        (early.assign(packed=early.packed * 0 - 42.5), "-42.5 would change to nan"),
        (early.assign(height=early.height + 1), "`height` differs"),
        (early.assign(depth=3), "no `depth`"),
        (early.assign(rain=early.read.broadcast_like(early.rain)), "`rain` holds dates"),
        (early.isel(time=[0, 0]), "stored twice"),
        (early.assign_coords(time=early.indexes["time"].tz_localize("UTC")), "UTC"),
        (early.convert_calendar("noleap"), "calendar noleap"),
        (early.assign(masked=early.masked + 0.5), "`masked`.*would change"),
    ]:
        with pytest.raises(ValueError, match=saying):
            group.prepend(wrong, "time")
    assert files("w") == before

    with pytest.raises(ValueError, match="would change"):
        group.prepend(early.assign(packed=early.packed.chunk() * 1e6), "time")
    assert files("w") == before
    group.prepend(early, "time")
    xr.testing.assert_equal(xr.open_dataset("w", engine="ambizarr"), whole.isel(time=slice(6)))


def series(start, values=(1.0, 2, 3, 4), freq="D"):
    times = pd.date_range(start, periods=len(values), freq=freq)
    return xr.Dataset({"v": ("time", np.array(values))}, {"time": times})


@pytest.mark.parametrize(
    ("values", "encoding"),
    [
        (
            [1, 2, 2, 3],
            {"dtype": "int16", "scale_factor": 0.5, "add_offset": 0.0, "_FillValue": -1},
        ),
        ([3.1, 2, 1, 0], {"dtype": "float32", "add_offset": 273.15}),
        ([1, 200, np.nan, 3], {"dtype": "int8", "_Unsigned": "true", "_FillValue": -1}),
        ([273.154, 280, 1e-3, np.nan], {"dtype": "int16", "scale_factor": 0.01, "_FillValue": -1}),
    ],
)
def test_values_are_stored_as_xarray_stores_them(values, encoding):
    parts = [series(start, values, "h") for start in ("2025", "2026")]
    encoding = {"v": encoding, "time": {"dtype": "float32", "units": "days since 2026-01-01"}}
    parts[1].astype(float).to_zarr("ours", encoding=encoding)
    az.open_group("ours", "r+").prepend(parts[0], "time")
    xr.concat(parts, "time").astype(float).to_zarr("theirs", encoding=encoding)
    for name in encoding:
        equal(az.open_array(f"ours/{name}")[...], az.open_array(f"theirs/{name}")[...])


def test_times_that_would_round_onto_others_are_refused():
    coarse = {"time": {"dtype": "float32", "units": "seconds since 1970-01-01"}}
    series("2026").to_zarr("w", encoding=coarse)
    with pytest.raises(ValueError, match="already"):
        az.open_group("w", "r+").append(series("2026-01-04 00:00:10", freq="10s"), "time")


def test_a_series_that_repeats_a_time_can_still_grow():
    series("2026").isel(time=[0, 1, 1]).to_zarr("w")
    assert az.open_group("w", "r+").prepend(series("2025"), "time") == range(-4, 0)


def test_data_that_is_still_packed_is_unpacked_first():
    packing = {"dtype": "int16", "scale_factor": 0.5, "add_offset": 10, "_FillValue": -1}
    series("2025", [1.5, np.nan]).to_zarr("raw", encoding={"v": packing})
    series("2026").to_zarr("w")
    raw = xr.open_zarr("raw", mask_and_scale=False, decode_times=False)
    az.open_group("w", "r+").prepend(raw, "time")
    equal(xr.open_dataset("w", engine="ambizarr").v[:3], [1.5, np.nan, 1])


def test_a_subgroup_is_not_given_values_that_nobody_wrote():
    flags = xr.Dataset({"flag": ("time", [1, 2, 3, 4])})
    xr.DataTree.from_dict({"/": series("2026"), "/qc": flags}).to_zarr("w")
    with pytest.raises(ValueError, match="qc/flag"):
        az.open_group("w", "r+").prepend(series("2025"), "time")


@pytest.mark.parametrize("landed", [[0, 0, 0, 0], [-365, -364, 0, 0], [-365, 0, -363, -362]])
def test_a_group_that_was_grown_without_its_times_is_not_built_on(landed):
    series("2026").to_zarr("w")
    group = az.open_group("w", "r+")
    group.grow("time", before=4)
    group["time"][:4] = landed
    with pytest.raises(ValueError, match="lack some times"):
        group.prepend(series("2024"), "time")
    with pytest.raises(ValueError, match="out of order"):
        group.write(series("2024"), "time")


def test_rivals_neither_repeat_nor_disorder_the_times():
    def prepend(year):
        with contextlib.suppress(ValueError):
            az.open_group("w", "r+").prepend(series(str(year), [year] * 4), "time")
            return year

    for _ in range(5):
        series("2026", [2026] * 4).to_zarr("w", mode="w")
        with ThreadPoolExecutor(4) as pool:
            stored = sorted(filter(None, pool.map(prepend, [2025, 2025, 2024, 2023])))
        found = xr.open_dataset("w", engine="ambizarr")
        assert stored and found.indexes["time"].is_unique
        equal([found.v, found.time.dt.year], [np.repeat([*stored, 2026], 4)] * 2)


def test_a_v2_dataset_keeps_its_meaning():
    whole = weather()
    whole.to_zarr(
        "w",
        zarr_format=2,
        encoding={"rain": {"dtype": "int16", "_FillValue": -99, "scale_factor": 0.5}},
    )
    cli("copy", "w", "new")
    for opened in [
        xr.open_dataset("w", engine="ambizarr"),
        xr.open_zarr("new", consolidated=False),
    ]:
        xr.testing.assert_equal(opened.load(), whole)


def test_dask_blocks_follow_the_stored_objects():
    a = az.create_array("a", (9, 5), "uint8", (2, 2), (4, 4), lower=(-3, 0))
    a[...] = noise((9, 5))
    lazy = a.to_dask()
    a.grow(0, before=5)
    assert lazy.chunks == ((3, 4, 2), (4, 1))
    equal(lazy.compute(), noise((9, 5)))
    with pytest.raises(IndexError):
        az.store(lazy, a, at=(0, 0))
    with pytest.raises(ValueError, match="float64"):
        az.store(lazy / 2, a, at=(0, 0), grow=True)
    assert a.upper == (6, 5)


def test_a_cluster_loses_nothing():
    a = az.create_array("a", (0, 0, 0), "uint8", (25, 25, 25), (50, 50, 50))
    model = noise((100, 75, 100))
    with (
        LocalCluster(
            n_workers=3, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        Client(cluster),
    ):
        work = az.store(
            da.from_array(model, chunks=25), a, at=(-30, -8, 0), grow=True, compute=False
        )
        assert work.numblocks == (3, 3, 2)
        work.compute()
        assert a.to_dask().sum().compute() == model.sum()
    equal(a.at[-30:70, -8:67, :], model)
