"""Plain arrays go both ways with zarr-python and tensorstore."""

import json
import subprocess
import sys
from pathlib import Path

import ambizarr as az
import numcodecs
import numpy as np
import pytest
import segyio
import zarr
from support import FORMS, ROOT, cli, document, equal, noise, other_python, tensorstore

pytestmark = pytest.mark.filterwarnings(
    "ignore::zarr.errors.UnstableSpecificationWarning",
    "ignore:Numcodecs codecs",
    "ignore:Combining a",
)

CORE = [np.dtype(code).name for code in "?bhiqBHIQefdFD"]
OTHERS = ["M8[ns]", "m8[2s]", "U3", "S3", "T", [("a", "<i2"), ("b", "<f8")]]


def codec(name, **configuration):
    return {"name": name, "configuration": configuration}


def sharded(shape, codecs, checksum=True, at="end"):
    index = [LITTLE, *[{"name": "crc32c"}] * checksum]
    return codec(
        "sharding_indexed", chunk_shape=shape, codecs=codecs, index_codecs=index, index_location=at
    )


LITTLE, SWAP = codec("bytes", endian="little"), codec("transpose", order=[2, 0, 1])
ZSTD = codec("zstd", level=3, checksum=True)
BLOSCS = [
    codec("blosc", cname=name, clevel=5, shuffle=shuffle, typesize=2, blocksize=128)
    for name, shuffle in [
        ("lz4", "shuffle"),
        ("zstd", "bitshuffle"),
        ("blosclz", "noshuffle"),
        ("zlib", "shuffle"),
    ]
]
CHAINS = [
    [LITTLE],
    [codec("bytes", endian="big")],
    [SWAP, LITTLE, {"name": "crc32c"}],
    [SWAP, SWAP, LITTLE, ZSTD],
    [LITTLE, codec("gzip", level=1), ZSTD],
    *([LITTLE, blosc] for blosc in BLOSCS),
    [sharded([2, 3, 4], [SWAP, LITTLE, ZSTD])],
    [sharded([2, 3, 4], [LITTLE], checksum=False, at="start")],
    [sharded([4, 3, 8], [sharded([2, 3, 2], [LITTLE, ZSTD], at="start")])],
    [SWAP, sharded([2, 2, 2], [LITTLE])],
]


@pytest.mark.parametrize("codecs", CHAINS)
def test_each_codec(codecs):
    grid = codec("regular", chunk_shape=[4, 6, 8])
    metadata = {
        "shape": [9, 10, 11],
        "data_type": "uint16",
        "chunk_grid": grid,
        "codecs": codecs,
        "fill_value": 7,
    }
    model = noise((9, 10, 11), "uint16") * 300
    tensorstore("a", metadata=metadata, create=True)[...] = model
    ours = az.open_array("a", "r+")
    equal(ours[...], model)
    equal(ours[5, 1:, ::3], model[5, 1:, ::3])
    ours[1:8, 2:, :9] = model[1:8, 2:, :9] = noise((7, 8, 9), "uint16", 1)
    ours[:2, :3] = model[:2, :3] = 7
    equal(tensorstore("a").read().result(), model)
    theirs = zarr.open_array("a", mode="r+")
    equal(theirs[...], model)
    theirs[3:, 4] = model[3:, 4] = 9
    equal(ours[...], model)


@pytest.mark.slow
@pytest.mark.parametrize("dtype", CORE + OTHERS, ids=str)
def test_each_data_type_under_default_settings(dtype):
    model = noise((5, 6)).astype(dtype)
    zarr.create_array("z", data=model, chunks=(2, 4))
    equal(az.open_array("z")[...], model, strict=True)
    for compressor, shards in [("zstd", None), ("blosc", (4, 4)), ("gzip", None), ("none", (2, 8))]:
        az.create_array("a", (6, 6), dtype, (2, 4), shards, compressor=compressor, overwrite=True)[
            :5
        ] = model
        equal(zarr.open_array("a")[...], az.open_array("a")[...])
        equal(zarr.open_array("a")[:5], model)
        if dtype in CORE:
            equal(tensorstore("a")[:5].read().result(), model)
    if dtype in CORE:
        tensorstore("t", dtype=dtype, metadata={"shape": [5, 6]}, create=True)[...] = model
        equal(az.open_array("t")[...], model, strict=True)


@pytest.mark.parametrize("dtype", ["uint16", "float32", "int64"])
@pytest.mark.parametrize("level", [1, 5, 9])
def test_blosc_frames_of_many_zstd_blocks(dtype, level):
    model = np.resize(noise(5000, dtype), 150_001)
    # Some blocks do not compress.
    model[:40_000] = np.frombuffer(np.random.default_rng(0).bytes(320_000), dtype)[:40_000]
    ours = az.create_array(
        "a", model.shape, dtype, model.shape, compressor=f"blosc:zstd:{level}", checksum=False
    )
    ours[:] = model
    size = Path("a/c/0").stat().st_size
    assert (
        tensorstore("a").read().result().tobytes()
        == zarr.open_array("a")[:].tobytes()
        == model.tobytes()
    )
    tensorstore("a")[:] = model
    assert size <= 1.02 * Path("a/c/0").stat().st_size
    assert ours[39_000:70_001].tobytes() == model[39_000:70_001].tobytes()


def test_the_quick_search_costs_no_space(data):
    y, x = np.mgrid[:300, :400]
    models = {
        "coordinates": (605_000 + 24.9 * x - 0.7 * y).round(2),
        "whole coordinates": (6_073_000 + 7 * x + 249 * y).astype("int32"),
        "velocities": (1500 + 2 * x + 100 * np.sin(y / 90)).astype("float32"),
        "noise": np.random.default_rng(0).normal(size=x.shape).astype("float32"),
        "mask": x + y < 500,
    }
    with segyio.open(data / "segy/f3-ebcidctest.sgy", ignore_geometry=True) as file:
        models["traces"] = file.trace.raw[:]
        models["repeated traces"] = np.tile(models["traces"][:50], (8, 1))
    for name, model in models.items():
        array = az.create_array(
            name, model.shape, model.dtype, model.shape, compressor="blosc:zstd:5", checksum=False
        )
        array[...] = model
        ours = Path(name, "c/0/0").read_bytes()
        assert numcodecs.Blosc().decode(ours) == model.tobytes()
        tensorstore(name)[...] = model
        assert len(ours) <= 1.02 * Path(name, "c/0/0").stat().st_size, name


@pytest.mark.parametrize("writer", ["zarr", "tensorstore"])
def test_what_we_do_not_own_is_unchanged(writer):
    if writer == "zarr":
        zarr.create_array(
            "a", data=noise(5), chunks=(2,), shards=(4,), attributes={"b": np.inf, "a": 2**70}
        )
    else:
        tensorstore("a", dtype="uint8", metadata={"shape": [5]}, create=True)[...] = noise(5)
    before = document("a")
    ours = az.open_array("a", "r+")
    ours.append([1, 2])
    ours.attrs["new"] = 1
    attributes = before.get("attributes", {}) | {"new": 1}
    assert json.dumps(document("a")) == json.dumps(
        before | {"shape": [7], "attributes": attributes}
    )
    equal(zarr.open_array("a")[:], [*noise(5), 1, 2])
    if writer == "tensorstore":
        equal(tensorstore("a").read().result(), [*noise(5), 1, 2])


@pytest.mark.parametrize("form", FORMS)
def test_zarr_python_and_tensorstore_refuse_a_grown_array(form):
    az.create_array("a", 4, "uint8", 2).grow(0, before=2, form=form)
    with pytest.raises(ValueError, match=r"offset|regular_bounded|bounds|shape"):
        tensorstore("a")
    if form != "offset-keys":
        with pytest.raises(Exception, match=r"regular_bounded|bounds|shape"):
            zarr.open_array("a")


@pytest.mark.parametrize(
    ("dtype", "codecs"),
    [
        ("float32", [codec("numcodecs.bitround", keepbits=10), LITTLE]),
        ("int32", [LITTLE, codec("numcodecs.zlib", level=2)]),
        (
            "int32",
            [LITTLE, codec("numcodecs.shuffle", elementsize=4), codec("numcodecs.bz2", level=2)],
        ),
        ("int32", [LITTLE, codec("numcodecs.fletcher32")]),
        ("int32", [codec("numcodecs.pcodec", level=8)]),
    ],
)
def test_rarer_codecs(dtype, codecs):
    array = az.create_array("a", (5, 6), dtype, (2, 4))
    Path("a/zarr.json").write_text(json.dumps(document("a") | {"codecs": codecs}))
    array.refresh()
    array[:3] = noise((5, 6))[:3]
    zarr.open_array("a", mode="r+")[3:] = noise((5, 6))[3:]
    equal(array[...], noise((5, 6)))
    equal(zarr.open_array("a")[...], noise((5, 6)))


@pytest.mark.parametrize(
    "settings",
    [
        {"dtype": "<u2"},
        {"dtype": ">f8", "order": "F", "compressors": numcodecs.Zlib(), "fill_value": np.nan},
        {
            "dtype": "i4",
            "compressors": numcodecs.Blosc(),
            "chunk_key_encoding": {"name": "v2", "separator": "/"},
        },
        {"dtype": "M8[s]", "compressors": None, "fill_value": None},
        {"dtype": str},
    ],
    ids=str,
)
def test_zarr_v2_opens_read_only_and_copies_to_v3(settings):
    old = zarr.create_group("g", zarr_format=2).create_array(
        "a", shape=(5, 6), chunks=(2, 4), attributes={"k": 1}, **settings
    )
    old[...] = model = noise((5, 6)).astype(old.dtype)
    equal(az.open_group("g")["a"][...], model)
    with pytest.raises(ValueError, match=r"ambizarr\.upgrade"):
        az.open_array("g/a", "r+").grow(0, 1)
    cli("copy", "g", "new")
    new = zarr.open_group("new", zarr_format=3)["a"]
    equal(new[...], model)
    assert new.attrs["k"] == 1


def test_a_rectilinear_array_from_zarr_python():
    with zarr.config.set({"array.rectilinear_chunks": True}):
        zarr.create_array("a", shape=(6, 4), dtype="uint8", chunks=[[1, 2, 3], [3, 1]])[...] = (
            noise((6, 4))
        )
        ours = az.open_array("a", "r+")
        ours.append(noise((5, 4), seed=1))
        equal(zarr.open_array("a")[...], np.vstack([noise((6, 4)), noise((5, 4), seed=1)]))
    assert ours.to_dask().chunks == ((1, 2, 3, 3, 2), (3, 1))
    equal(zarr.open_array(az.zarr_store("a"), mode="r")[...], ours[...])


@pytest.mark.slow
@pytest.mark.parametrize("version", ["newest", "oldest"])
def test_the_plugin_and_the_store(version):
    python = sys.executable if version == "newest" else other_python("AMBIZARR_TEST_OLD_ZARR")
    done = subprocess.run([python, ROOT / "tests/with_zarr.py"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert (done.stdout.strip() == "3.1.3") == (version == "oldest")
