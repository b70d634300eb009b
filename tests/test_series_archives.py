"""What real archives ask of a series: odd coordinates, packing, corrections and new variables."""

import multiprocessing
import os
import signal
from concurrent.futures import ThreadPoolExecutor

import ambizarr as az
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from support import cli, equal, files, refused

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings(
        "ignore:Consolidated metadata", "ignore::zarr.errors.UnstableSpecificationWarning"
    ),
]
PACKED = {"dtype": "int16", "scale_factor": 0.5, "add_offset": 280.0, "_FillValue": -32768}


def opened(path="w"):
    return xr.open_dataset(path, engine="ambizarr").load()


def days(start, count=1, freq="D", **how):
    times = xr.date_range(start, periods=count, freq=freq, **how)
    values = 280 + np.arange(count * 6.0).reshape(count, 3, 2)
    axes = {"time": times, "lat": np.float32([58.8, 58.7, 58.6]), "lon": [0, 1]}
    return xr.Dataset({"t": (tuple(axes), values, {"units": "K"})}, axes)


def stored(data, **encoding):
    data.to_zarr("w", encoding=encoding)
    return az.open_group("w", "r+", sync=False)


def line(labels):
    return xr.Dataset({"v": ("x", np.arange(1.0, len(labels) + 1))}, {"x": labels})


def test_a_close_value_is_not_the_stored_one():
    minutes = days("2026-01-01", 4, "min")
    coarse = {"units": "minutes since 2010-01-01", "dtype": "float32"}
    group = stored(minutes.isel(time=slice(3)), time=coarse)
    group.write(minutes.isel(time=3), "time")
    xr.testing.assert_equal(opened(), minutes)
    line([1.0, 2, 3]).to_zarr("w", mode="w")
    with pytest.raises(ValueError, match="between two stored"):
        group.write(line([np.nextafter(2, 3)]), "x")


def test_a_record_tells_made_up_values_from_real_ones():
    group = stored(line([58.4, 58.5]).assign(v=("x", [1.0, 2])))
    group.write(line([58.9]), "x")
    equal(opened().x, [58.4, 58.5, 58.6, 58.7, 58.8, 58.9])
    group.translate([7])
    group["v"][2:5] = 0
    group.write(line([58.70001]), "x")
    equal(opened().x, [58.4, 58.5, 58.6, 58.70001, 58.8, 58.9])
    with pytest.raises(ValueError, match="between two stored"):
        group.write(line([58.7]), "x")


def test_a_gap_that_has_no_record_can_be_filled():
    group = stored(line([58.6, 58.699999999999996, 58.8]).assign(v=("x", [5, np.nan, 7])))
    group.write(line([58.7]), "x")
    xr.testing.assert_equal(opened(), line([58.6, 58.7, 58.8]).assign(v=("x", [5, 1, 7])))


def test_a_step_is_evident_or_asked_for():
    group = stored(days("2020-01-01", 5).drop_isel(time=2))
    group.write(days("2020-01-09"), "time")
    equal(opened().time.dt.day, [1, 2, 4, 5, 6, 7, 8, 9])
    group.keep(time=slice("2020-01-09", None))
    before = files("w")
    for step, saying in [(None, "step="), ("2D", "off its step of 2D"), (3, "no step of time")]:
        with pytest.raises(ValueError, match=saying):
            group.write(days("2020-01-12"), "time", step=step)
    assert files("w") == before
    group.write(days("2020-01-12"), "time", step="1D")
    equal(opened().time.dt.day, [9, 10, 11, 12])


def test_a_mistyped_year_is_refused_unless_it_is_meant():
    group = stored(days("2020-01-01", 10), t={"chunks": (9999, 3, 2)}, time={"chunks": (9999,)})
    with pytest.raises(ValueError, match=r"2202-01-11.*66474 steps.*allow_gap=True"):
        group.write(days("2202-01-11"), "time", step="1D")
    group.write(days("2202-01-11"), "time", allow_gap=True)
    assert group["t"].shape[0] == 66485


@pytest.mark.parametrize("calendar", ["noleap", "360_day", "standard"])
def test_monthly_means_keep_their_bounds(calendar):
    edges = xr.date_range("1850-01-01", periods=9, freq="MS", calendar=calendar).values
    whole = days("1850", 8).assign_coords(time=edges[:-1] + np.diff(edges) / 2, height=2.0)
    whole["time_bnds"] = ("time", "bnds"), np.stack([edges[:-1], edges[1:]], 1)
    whole.time.attrs["bounds"] = "time_bnds"
    group = az.create_group("w", sync=False)
    for month in 6, 0, 7, 1, 3:
        group.write(whole.isel(time=[month]), "time", step="MS")
    xr.testing.assert_equal(opened().time_bnds.variable, whole.time_bnds.variable)
    group.widen("time", "milliseconds")
    group.write(whole.isel(time=[2, 4, 5]), "time")
    xr.testing.assert_identical(opened(), whole)


def test_growth_reads_as_missing_or_is_refused():
    whole = days("2020", 3).assign(flag=("time", np.int8([1, 2, 3])))
    group, before = stored(whole, t=PACKED | {"chunks": (2, 2, 2)}), files("w")
    refused("grow", "w", "--axis", "time", "--after", "1", saying=["flag", "_FillValue"])
    assert files("w") == before
    group["flag"].attrs["_FillValue"] = -1
    group.grow("time", before=3, after=2)
    found = opened()
    xr.testing.assert_equal(found.isel(time=slice(3, 6)), whole)
    assert all(found[name][[0, 1, 2, 6, 7]].isnull().all() for name in ("time", "t", "flag"))
    assert az.verify("w")
    cli("grow", "w/t", "--axis", "lon", "--after", "1")
    assert (group["t"][..., 2] == -32768).all()
    del group["t"].attrs["_FillValue"]
    refused("grow", "w/t", "--axis", "lon", "--after", "1", saying=["_FillValue"])


def test_float32_takes_a_packed_file_and_other_packing_needs_widening():
    first, late = days("2020-01-01", 2), days("2020-01-03")
    (late + 0.123).to_netcdf("late.nc", encoding={"t": PACKED | {"scale_factor": 0.0013}})
    late = xr.load_dataset("late.nc")
    stored(first, t={"dtype": "float32"}).write(late.chunk(), "time")
    equal(opened().t[2:], late.t.astype("float32"))
    first.to_zarr("w", mode="w", encoding={"t": PACKED})
    group = az.open_group("w", "r+")
    with pytest.raises(ValueError, match=r"would change.*widen\('t'\)"):
        group.write(late, "time")
    group.widen("t")
    group.write(late, "time")
    xr.testing.assert_identical(xr.open_zarr("w").load(), xr.concat([first, late], "time"))


def widen_and_die():
    az.Array.__setitem__ = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
    az.open_group("w", "r+").widen("t")


def test_a_killed_widening_keeps_the_values():
    group = stored(whole := days("2020", 4), t=PACKED)
    (child := multiprocessing.get_context("spawn").Process(target=widen_and_die)).start()
    child.join()
    assert child.exitcode == -signal.SIGKILL
    xr.testing.assert_identical(xr.open_zarr("w").load(), whole)
    group.widen("t")
    xr.testing.assert_identical(opened(), whole)
    assert group["t"].dtype == "float64" and az.verify("w")


def test_part_of_the_other_dimensions_is_corrected():
    group = stored(whole := days("2020-01-01", 3), t=PACKED)
    group.write(whole.isel(time=1, lat=[2, 0], lon=1) + 50, "time")
    whole.t[1, [0, 2], 1] += 50
    xr.testing.assert_equal(opened(), whole)
    late = days("2020-01-04").assign_coords(lat=[58.8, 58.7, 58.6])
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda at: group.write(late.isel(lat=[at]).chunk(), "time"), [0, 2]))
    equal(opened().t[3], late.t[0].where(late.lat != 58.7))
    for wrong, saying in [
        (
            late.assign_coords(lat=[58.8, 58.71, 58.6]),
            r"lacks 1 of its 3.*58\.71.*nearest is 58\.7",
        ),
        (late.convert_calendar("noleap"), "calendar noleap, but.*proleptic_gregorian"),
    ]:
        with pytest.raises(ValueError, match=saying):
            group.write(wrong, "time")


def test_a_variable_is_added_on_the_groups_bounds(place):
    group = az.create_group(place.path, storage_options=place.options)
    whole = days("2020-01-01", 4).assign_coords(expver="0001").assign_attrs(title="ERA5")
    for part in slice(2, 4), slice(2):
        group.write(whole.isel(time=part), "time")
    found = xr.open_dataset(place.path, engine="ambizarr", storage_options=place.options)
    group["anomaly"] = whole["anomaly"] = (found.t - found.t.mean("time")).load()
    group["last"] = whole["last"] = whole.t.isel(time=[3], lon=0, drop=True)
    group["monthly"] = whole["monthly"] = whole.t.groupby("time.month").mean()
    group["t"] = whole["t"] = whole.t + 1
    assert group["anomaly"].lower == (-2, 0, 0)
    with pytest.raises(ValueError, match=r"`time` differs.*2021"):
        group["other"] = days("2021").t
    found = xr.open_dataset(place.path, engine="ambizarr", storage_options=place.options)
    xr.testing.assert_identical(found, whole)
    assert az.verify(place.path, storage_options=place.options)


def test_a_scalar_that_changes_can_be_made_to_vary():
    group, whole = az.create_group("w"), days("2020", 2).assign_coords(expver=("time", ["1", "5"]))
    group.write(whole.isel(time=0), "time", step="D")
    with pytest.raises(ValueError, match=r"`expver` differs.*5 for 1") as refusal:
        group.write(whole.isel(time=1), "time")
    exec(str(refusal.value).split("`")[-2], {"group": group, "stored": opened()})
    group.write(whole.isel(time=1), "time")
    xr.testing.assert_equal(opened(), whole)


def test_writers_start_a_group_together():
    group, whole = az.create_group("w", sync=False), days("2020", 4)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda at: group.write(whole.isel(time=at), "time", step="D"), range(4)))
    xr.testing.assert_identical(opened(), whole)


def test_a_tree_is_started_and_kept_from_its_root():
    daily, flags = days("2020", 70), xr.Dataset({"flag": ("time", np.arange(70.0))})
    tree = xr.DataTree.from_dict({"a": daily, "a/qc": flags, "b": days("2020", 3, "MS")})
    group = az.create_group("w", sync=False)
    group.write(tree, "time")
    group.keep(time=slice("2020-02", None))
    found = xr.open_datatree("w", engine="ambizarr").load()
    xr.testing.assert_equal(found, tree.sel(time=slice("2020-02", None)))


def test_a_write_that_grows_an_array_leaves_missing_values_around_it():
    t = stored(days("2020", 1), t=PACKED)["t"]
    t.write(np.ones((1, 1, 2), "int16"), at=(-2, 0, 0), grow=True)
    equal(t[:2, :, 0], [[1, -32768, -32768], [-32768] * 3])
    del t.attrs["_FillValue"]
    t.write(np.ones((1, 3, 2), "int16"), at=(1, 0, 0), grow=True)
    with pytest.raises(ValueError, match="no missing value"):
        t.write(np.ones((1, 3, 2), "int16"), at=(3, 0, 0), grow=True)
    assert t.shape == (4, 3, 2)


def test_limits_on_packed_integers_go_with_the_packing():
    whole = days("2020", 2)
    whole.t.attrs["valid_range"] = np.int16([-100, 100])
    whole.to_netcdf("packed.nc", encoding={"t": PACKED})
    az.create_group("w").write(xr.load_dataset("packed.nc"), "time")
    assert opened().t.attrs == {"units": "K"}


def test_bad_input_leaves_an_empty_group_empty():
    group, day = az.create_group("w", sync=False), days("2020")
    for data, dim, step, saying in [
        (day, "time", "daily", "no step of time"),
        (day, "lat", "1D", "axis of numbers"),
        (day.assign_coords(time=np.array(["NaT"], "M8[ns]")), "time", None, "is missing"),
        (line(["a"]), "x", None, "no order"),
    ]:
        with pytest.raises(ValueError, match=saying):
            group.write(data, dim, step=step)
    for name in "a/b", "zarr.json":
        with pytest.raises(ValueError, match="cannot name"):
            group[name] = "x", [1]
    assert not list(group)
    day.t.attrs["actual_range"] = np.float32([np.nan, 1])
    group.write(day, "time", step=pd.offsets.Day())
    assert opened().t.actual_range == ["NaN", 1]


def test_no_time_is_rounded_to_a_float32():
    whole = days("2020", 3).assign(seen=lambda own: own.time)
    whole["seen"] = whole.seen + np.array([0, 0, 1], "m8[s]")
    group = stored(whole.isel(time=[0, 1]), seen={"units": "days since 1900-1-1", "dtype": "f4"})
    with pytest.raises(ValueError, match=r"widen\('seen', 'seconds'\)"):
        group.write(whole.isel(time=[2]), "time")
    group.widen("seen", "seconds")
    group.write(whole.isel(time=[2]), "time")
    xr.testing.assert_equal(opened(), whole)


def test_a_tree_keeps_what_its_children_inherit():
    whole, group = days("2020", 3), az.create_group("w", sync=False)
    grid = xr.Dataset(coords={"lat": whole.lat}, attrs={"title": "grid"})
    nodes = {"/": grid, "a": whole, "a/qc": whole + 1, "mask": whole.isel(time=0, drop=True)}
    tree = xr.DataTree.from_dict(nodes)
    for at in 2, 0, 1:
        group.write(tree.isel(time=at), "time", step="D")
    with pytest.raises(ValueError, match="`lat` differs"):
        group.write(tree.isel(lat=[2, 1, 0]), "time")
    with pytest.raises(ValueError, match="inherits `time`"):
        group["a/qc"].write(whole, "time")
    group["a"].write(whole.isel(lat=[2, 0]), "time")
    group["a/qc"]["u"] = whole.t.isel(time=[2, 1, 0], lat=[1, 2, 0])
    tree["a/qc/u"] = whole.t
    xr.testing.assert_identical(xr.open_datatree("w", engine="ambizarr").load(), tree)


def advised(refusal, **names):
    """Runs the call with which a refusal ends."""
    exec(str(refusal.value).split("`")[-2], names)


@pytest.mark.filterwarnings("ignore::xarray.SerializationWarning")
@pytest.mark.parametrize(
    ("units", "counts"),
    [
        ("hours since 1-1-1 00:00:0.0", 17_698_000 + 24.0 * np.arange(5)),
        ("days since 0001-01-01", 737_000 + np.arange(5)),
        ("min since 2000-01-01", 10 * np.arange(5)),
        ("hrs since 2000-01-01", np.arange(5)),
        ("nanoseconds since 2000-01-01", 10**9 * np.arange(5)),
    ],
)
def test_units_with_no_calendar_count_as_readers_do(units, counts):
    raw = xr.Dataset({"v": ("time", np.arange(5.0))}, {"time": ("time", counts, {"units": units})})
    group, whole = stored(raw.isel(time=[1, 2])), xr.decode_cf(raw)
    for at in 4, 0, 3:
        data = whole.isel(time=[at])
        group.write(data.assign_coords(time=data.time.values.astype("M8[s]")), "time")
    equal(group["time"][...], counts)
    xr.testing.assert_equal(opened(), whole)


def test_an_axis_that_counts_months_is_widened():
    counted = {"units": "months since 2000-01-01", "calendar": "360_day"}
    raw = days("2000", 3).assign_coords(time=("time", [0.5, 1.5, 2.5], counted))
    group, whole = stored(raw.isel(time=[0, 1])), xr.decode_cf(raw)
    with pytest.raises(ValueError, match="cannot write") as refusal:
        group.write(whole.isel(time=[2]), "time")
    advised(refusal, widen=group.widen)
    group.write(whole.isel(time=[2]), "time")
    xr.testing.assert_equal(opened(), whole)


@pytest.mark.filterwarnings("ignore::xarray.SerializationWarning")
@pytest.mark.parametrize(("start", "step"), [("1560", "40YS"), ("2261", "YS")])
def test_a_series_reaches_beyond_numpys_dates(start, step):
    whole, group = days(start, 5, step, use_cftime=True), az.create_group("w", sync=False)
    for at in 1, 4, 0, 3, 2:
        whole.isel(time=[at]).to_netcdf(
            "year.nc", encoding={"time": {"units": "days since 1850-1-1"}}
        )
        group.write(xr.load_dataset("year.nc"), "time", step=step)
    xr.testing.assert_equal(opened(), whole)


def test_the_standard_calendars_differ_before_1582():
    group = stored(days("1700", 2), time={"calendar": "proleptic_gregorian", "dtype": "float64"})
    with pytest.raises(ValueError, match=r"calendar standard, but.*proleptic_gregorian"):
        group.write(days("1582-10-01", use_cftime=True), "time")


def test_seasons_that_are_stamped_in_their_middle_get_bounds():
    edges = xr.date_range("1999-12", periods=8, freq="QS-DEC", calendar="noleap").values
    whole = days("1850", 7).assign_coords(time=edges[:-1] + np.diff(edges) / 2)
    whole["time_bnds"] = ("time", "bnds"), np.stack([edges[:-1], edges[1:]], 1)
    whole.time.attrs["bounds"], group = "time_bnds", az.create_group("w", sync=False)
    for at in 6, 4:
        group.write(whole.isel(time=[at]), "time", step="3MS")
    equal(opened().time_bnds, whole.time_bnds[4:])


def test_single_levels_keep_their_dates_as_an_index():
    whole, group = days("2020", 2).expand_dims(level=[500, 550]), az.create_group("w", sync=False)
    for at in 1, 0:
        group.write(whole.isel(level=at), "level", step=50)
    xr.testing.assert_identical(opened(), whole)


def test_related_variables_stay_related():
    whole = days("2020", 2).assign(crs=0, edges=(("lon", "side"), [[-1, 1], [1, 3]]))
    whole.t.attrs["grid_mapping"], whole.lon.attrs["bounds"] = "crs", "edges"
    az.create_group("w").write(xr.decode_cf(whole, decode_coords="all"), "time")
    assert (opened().t.grid_mapping, opened().lon.bounds) == ("crs", "edges")


def test_an_added_variable_brings_its_coordinates():
    group = stored(whole := days("2020", 2))
    area = (whole.t[0] * 0).drop_vars("time").assign_coords(x=whole.lat * whole.lon, height=2.0)
    group["area"] = whole["area"] = area
    group["name"] = xr.DataArray(["north"], {"lat": whole.lat[:1]})
    group["land"] = xr.DataArray([True], {"lat": whole.lat[:1]})
    whole = whole.assign(name=("lat", ["north", "", ""]), land=("lat", [1, np.nan, np.nan]))
    xr.testing.assert_equal(opened(), whole)
    group["anomaly"] = whole.t.groupby("time.month") - whole.t.groupby("time.month").mean()
    group.write(days("2020-01-03"), "time")


def test_the_advice_for_new_variables_places_and_longer_bytes_works():
    group = stored(days("2020", 2).assign(code=("time", [b"a", b"b"])))
    data = days("2020-01-03").assign_coords(lon=[1, 2]).assign(code=("time", [b"abc"]))
    data = data.assign(u=data.t + 1).isel(time=0)
    with pytest.raises(ValueError, match="has no `u`") as lacking:
        group.write(data.sel(lon=[1]), "time")
    for saying in "`lon` differs", "widen":
        with pytest.raises(ValueError, match=saying) as refusal:
            group.write(data.drop_vars("u"), "time")
        advised(refusal, group=group, data=data, widen=group.widen)
    group.write(data.drop_vars("u"), "time")
    advised(lacking, group=group, data=data)
    xr.testing.assert_equal(opened().isel(time=2, lon=[1, 2]), data)
    assert opened().u[:2].isnull().all()


@pytest.mark.filterwarnings("ignore:variable 't' has multiple fill values")
@pytest.mark.parametrize(
    "missing", [{"missing_value": -99, "_FillValue": -98}, {"missing_value": [-99, -98]}]
)
def test_a_variable_may_have_several_missing_values(missing):
    def part(times, values):
        return xr.Dataset({"t": ("time", np.int16(values), missing)}, {"time": times})

    stored(part([0, 1, 2], [1, -99, -98])).write(xr.decode_cf(part([4, 5], [-99, 5])), "time")
    np.testing.assert_array_equal(opened().t, [1, np.nan, np.nan, np.nan, np.nan, 5])


def test_numpys_dates_say_what_to_keep_of_another_calendar():
    data = days("2000-02-26", 6, calendar="noleap", use_cftime=True)
    stored(data).keep(time=slice(np.datetime64("2000-02-28"), pd.Timestamp("2000-03-02")))
    xr.testing.assert_equal(opened(), data.isel(time=slice(2, 5)))
