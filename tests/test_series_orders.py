"""Any order of writes gives xarray's concatenation, or a refusal whose way on works."""

import os
import re

import ambizarr as az
import numpy as np
import pytest
import xarray as xr

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings(
        "ignore:Consolidated metadata", "ignore::xarray.SerializationWarning"
    ),
]
ROUNDS = int(os.environ.get("AMBIZARR_TEST_ROUNDS", "1"))
N = 14


def dates(freq, calendar="standard", start="2019-11-01", count=N):
    return xr.date_range(start, periods=count, freq=freq, calendar=calendar).values


def middles(calendar):
    edges = dates("MS", calendar, count=N + 1)
    return edges[:-1] + (edges[1:] - edges[:-1]) / 2


def since(units, dtype):
    return {"units": units, "dtype": dtype}


SIGHTINGS = np.cumsum(np.random.default_rng(0).integers(100, 9000, N)).astype("m8[s]")
# The values, their step, and how xarray stores them if it makes the store.
AXES = {
    "days": (dates("D"), "1D", since("days since 1601-01-01", "int32")),
    "hours": (dates("h"), "1h", since("hours since 1-1-1 00:00:0.0", "float64")),
    "hours in float days": (dates("h"), "h", since("days since 2019-11-01", "float64")),
    "minutes in float32": (dates("min"), "1min", since("minutes since 2000-01-01", "float32")),
    "beyond float32": (dates("min"), "1min", since("minutes since 1970-01-01", "float32")),
    "finer than stored": (dates("12h"), np.timedelta64(12, "h"), {}),
    "milliseconds": (dates("250ms"), "250ms", {}),
    "noleap days": (dates("D", "noleap", "2020-02-20"), "D", since("days since 1-1-1", "int64")),
    "julian": (dates("6h", "julian"), "6h", since("days since 1850-01-01", "float64")),
    "month starts": (dates("MS"), "MS", since("days since 1900-01-01", "int32")),
    "month ends": (dates("ME"), "ME", {}),
    "mid-months": (middles("standard"), "MS", since("days since 1850-01-01", "float64")),
    "noleap mid-months": (middles("noleap"), "1M", since("days since 1850-01-01", "float64")),
    "360-day mid-months": (middles("360_day"), "MS", since("days since 1850-01-01", "float64")),
    "seasons": (dates("QS-DEC"), "QS-DEC", {}),
    "years": (dates("YS"), "YS", {}),
    "far years": (dates("10YS", "all_leap", "2250-01-01"), "10YS", {}),
    "newest first": (dates("D")[::-1], "-1D", {}),
    "lead times": (np.arange(N).astype("m8[h]").astype("m8[ns]") * 3, "3h", {}),
    "sightings": (np.datetime64("2020", "ns") + SIGHTINGS, "irregular", {}),
    "tenths": (np.round(58 + 0.1 * np.arange(N), 1), 0.1, {}),
    "summed tenths": (np.cumsum(np.full(N, 0.1)) - 0.7, 0.1, {}),
    "float32 latitudes": (np.float32(60 - 0.1 * np.arange(N)), -0.1, {}),
    "nanometres": (4e-7 + 5e-9 * np.arange(N), 5e-9, {}),
    "levels": (np.arange(N, 0, -1, dtype="uint16") * 50, -50, {}),
}


def packed(values):
    """An encoding by the values' own range, as each ERA5 file has."""
    low, high = float(values.min()), float(values.max())
    scaling = {"scale_factor": (high - low) / 65000, "add_offset": (high + low) / 2}
    return {"dtype": "int16", "_FillValue": np.int16(-32767), **scaling}


def piece(random, labels):
    """Some steps, as xarray reads them from a packed file."""
    t = xr.Variable(("at", "x"), random.normal(280, 9, (len(labels), 3)))
    t.encoding = packed(t)
    t = xr.conventions.decode_cf_variable("t", xr.conventions.encode_cf_variable(t)).load()
    flag = ("at", random.integers(0, 9, len(labels), dtype="int8"))
    return xr.Dataset({"t": t, "flag": flag}, {"at": labels, "x": [3, 2, 1]})


def opened(path):
    return xr.open_dataset(path, engine="ambizarr").load()


def write_somehow(path, data, step):
    """Writes, and does what each refusal says. Gives the path of the store that has it all."""
    options, followed = {}, set()
    while True:
        group = az.open_group(path, "r+", sync=False)
        try:
            group.write(data, "at", **options)
            return path
        except ValueError as refusal:
            said = str(refusal)
        assert said not in followed
        followed.add(said)
        if call := re.search(r"`widen\('(\w+)'(?:, '(\w+)')?\)`", said):
            group.widen(*call.groups())
        elif "`widen` it" in said and "/at:" in said:
            group.widen("at")
        elif "step=" in said:
            options["step"] = "irregular" if options else step
        elif "`_FillValue`" in said:
            group["flag"].attrs["_FillValue"] = -1
        else:
            assert "write the merged series to a new store" in said
            stored = opened(path).dropna("at", how="all").drop_encoding()
            data = xr.concat([stored, data], "at").drop_duplicates("at", keep="last").sortby("at")
            az.create_group(path := f"{path}+", sync=False)


@pytest.mark.parametrize("seed", range(ROUNDS))
@pytest.mark.parametrize("axis", AXES)
def test_any_order_gives_the_concatenation(axis, seed):
    (labels, step, encoding), random = AXES[axis], np.random.default_rng([seed, *axis.encode()])
    cuts = np.sort(random.choice(np.arange(1, N), 6, replace=False))
    picks = np.split(np.arange(N), cuts)
    # One piece never comes, one has a hole, and one is corrected.
    picks = [picks[at] for at in random.permutation(len(picks))[1:]]
    picks = [np.delete(picks[0], slice(1, 2)), *picks[1:], picks[random.integers(len(picks))]]
    pieces, path = [piece(random, labels[own]) for own in picks], "w"
    if is_ours := random.random() < 0.4:
        az.create_group(path)
    else:
        pieces[0].to_zarr(path, encoding={"at": encoding})
        pieces[0] = opened(path)
    for data in pieces[0 if is_ours else 1 :]:
        path = write_somehow(path, data.isel(at=0) if data.sizes["at"] == 1 else data, step)

    whole = xr.concat(pieces, "at").drop_duplicates("at", keep="last")
    found = opened(path)
    index = found.indexes["at"]
    assert index.is_unique and (index.is_monotonic_increasing or index.is_monotonic_decreasing)
    found, whole = found.dropna("at", how="all").sortby("at"), whole.sortby("at")
    if encoding.get("dtype") == "float64" and index.dtype.kind == "M":
        # xarray reads such floats to the nanosecond, which they do not hold.
        found, whole = (own.assign_coords(at=own["at"].dt.round("ms")) for own in (found, whole))
    xr.testing.assert_equal(found, whole)
    assert az.verify(path)


@pytest.mark.parametrize("axis", sorted(AXES.keys() - {"sightings"}))
def test_with_a_step_single_steps_need_nothing_else(axis):
    (labels, step, _), random = AXES[axis], np.random.default_rng(list(axis.encode()))
    whole, group = piece(random, labels[:6])[["t"]], az.create_group("w", sync=False)
    for count, at in enumerate(random.permutation(6)):
        group.write(whole.isel(at=at), "at", step=None if count else step)
    xr.testing.assert_equal(opened("w"), whole)
