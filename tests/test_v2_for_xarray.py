"""xarray reads from Zarr v2 output what it reads from the source."""

import ambizarr as az
import numpy as np
import pytest
import xarray as xr
import zarr
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from support import equal, refused, served
from xarray.backends.zarr import FillValueCoder

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore")]

# Elements, fill values and masks are all drawn from these few, so that they often coincide.
VALUES = {
    "bool": [False, True],
    **{name: [0, 1, -9, 127] for name in ["i1", "i2", "i4"]},
    "i8": [0, 1, -9, 2**62 + 1],
    **{name: [0, 1, 255] for name in ["u1", "u2", "u4"]},
    "u8": [0, 1, 2**64 - 1],
    **{name: [0.0, 0.1, -9999.0, np.nan, np.inf] for name in ["f2", "f4", "f8"]},
    **{name: [0j, 1 + 0.1j, -9999 + 0j, complex(np.nan, np.nan)] for name in ["c8", "c16"]},
    "U3": ["", "a", "né"],
    "str": ["", "a", "né"],
    "S3": [b"", b"a"],
    "M8[s]": [np.datetime64(own, "s") for own in [0, 86400, "NaT"]],
    "m8[s]": [np.timedelta64(own, "s") for own in [0, 5, "NaT"]],
}
MEANINGS = [
    {},
    {"scale_factor": 0.5, "add_offset": 3.0},
    {"units": "seconds since 2000-01-01"},
    {"_Unsigned": "true"},
]


@st.composite
def variables(draw, name):
    dtype = np.dtypes.StringDType() if name == "str" else np.dtype(name)
    value, attributes = st.sampled_from(VALUES[name]), {}
    mask = draw(st.none() | value) if dtype.kind not in "Mm" else None
    if mask is not None:
        is_text = name == "str"
        # xarray rounds a real mask to the type as it reads, but a complex one only as it writes.
        mask = dtype.type(mask) if dtype.kind == "c" else mask
        attributes["_FillValue"] = mask if is_text else FillValueCoder.encode(mask, dtype)
    if dtype.kind in "iuf":
        attributes |= draw(st.sampled_from([{}, {}, {"missing_value": 1}, {"missing_value": 0}]))
    if name in ("i1", "i2", "i4"):
        attributes |= draw(st.sampled_from(MEANINGS))
    # The last two chunks are never written.
    written = np.array(draw(st.lists(value, min_size=5, max_size=5)), dtype)
    return {"dtype": dtype, "fill_value": draw(value), "attributes": attributes}, written


def store(path, drawn):
    root = zarr.create_group(path, overwrite=True)
    for number, (how, written) in enumerate(drawn):
        made = root.create_array(f"v{number}", shape=9, chunks=(2,), dimension_names=["x"], **how)
        made[:5] = written


def assert_reads_alike(found, source):
    ours, theirs = (xr.open_zarr(own, consolidated=False, chunks=None) for own in [found, source])
    xr.testing.assert_identical(ours, theirs)
    assert ours.dtypes == theirs.dtypes


# Each example holds every type, so shrinking one would take minutes.
UNSHRUNK = [Phase.generate]
EVERY_TYPE = st.tuples(*map(variables, VALUES))


@settings(max_examples=12, phases=UNSHRUNK)
@given(EVERY_TYPE)
def test_every_type_and_encoding_reads_alike(drawn):
    store("g", drawn)
    az.copy("g", "old", zarr_format=2, overwrite=True, sync=False)
    az.copy("old", "again", zarr_format=2, overwrite=True, sync=False)
    az.copy("old", "back", overwrite=True, sync=False)
    for found in ["old", az.zarr_store("g", zarr_format=2), "again", "back"]:
        assert_reads_alike(found, "g")


@settings(max_examples=3, phases=UNSHRUNK)
@given(EVERY_TYPE)
def test_served_version_2_reads_alike(drawn):
    store("g", drawn)
    with served("g") as urls:
        found = xr.open_zarr(urls["zarr2"], zarr_format=2, chunks=None)
        xr.testing.assert_identical(found, xr.open_zarr("g", consolidated=False, chunks=None))


@pytest.mark.parametrize("version", [2, 3])
def test_what_xarray_wrote_reads_alike(version):
    days = np.array(["2000-01-01", "NaT", "2000-01-03"], "M8[ns]")
    values = {"f": [0, np.nan, 2], "s": ["", "a", ""], "b": [False, True, False], "t": days}
    data = xr.Dataset({name: ("x", own) for name, own in values.items()} | {"one": 0})
    data.to_zarr("g", zarr_format=version, encoding={"f": {"_FillValue": -9999}})
    for path, target in [("old", 2), ("new", 3)]:
        az.copy("g", path, zarr_format=target)
        assert_reads_alike(path, "g")
    assert xr.open_zarr("old").identical(data)


def test_the_view_lists_the_chunks_that_version_2_needs():
    zarr.create_group("g")
    az.create_array("g/a", 6, "int16", 2, fill_value=7, dimension_names=["x"])
    shown = zarr.open_array(az.zarr_store("g", zarr_format=2), path="a", mode="r")
    assert shown.nchunks_initialized == 3 and shown[...].tolist() == [7] * 6


def test_too_many_empty_chunks_are_refused():
    zarr.create_group("g")
    az.create_array("g/a", 1 << 22, "int8", 1, dimension_names=["x"])
    refused("copy", "g", "old", "--zarr-format", "2", saying=["empty chunks", "--chunks"])
    az.copy("g", "old", zarr_format=2, chunks=[1 << 22])
    assert xr.open_zarr("old", consolidated=False).a.dtype == "int8"


def test_a_level_stays_sparse_and_xarray_does_not_mask_its_zeros():
    az.create_volume("v", levels=1, chunks=(1, 4, 4)).write(np.ones((1, 4, 4), "u1"), (0, 0, 0))
    az.open_volume("v", "r+").grow("z", after=3)
    az.copy("v", "old", zarr_format=2)
    assert zarr.open_array("old/0").nchunks_initialized == 1
    with pytest.raises(KeyError, match="_ARRAY_DIMENSIONS"):
        xr.open_zarr("old", consolidated=False)
    equal(xr.open_dataset("old", engine="ambizarr").to_array()[0, 1:], 0)
