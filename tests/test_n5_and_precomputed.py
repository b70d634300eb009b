"""N5 and precomputed are refused by name, and the recipe that the message points to works."""

import re
import subprocess
import sys
from pathlib import Path

import ambizarr as az
import dask
import h5py
import numpy as np
import pytest
import tensorstore as ts
import zarr
from support import ROOT, equal, noise, refused, save

GUIDE = "docs/guides/n5-and-precomputed.md"
PRECOMPUTED, N5 = re.findall(r"```python\n(.*?)```", (ROOT / GUIDE).read_text(), re.S)


def precomputed(model, offset=(0, 0, 0), kind="image", **scale):
    """`model` is along c, z, y and x, and `offset` along x, y and z, as in the format."""
    whole = {"type": kind, "data_type": model.dtype.name, "num_channels": len(model)}
    scale = {"encoding": "raw", "chunk_size": [16, 8, 4], "resolution": [4, 5, 40]} | scale
    scale |= {"size": model.shape[:0:-1], "voxel_offset": offset}
    spec = {"driver": "neuroglancer_precomputed", "kvstore": f"file://{Path.cwd()}/cortex/"}
    spec |= {"multiscale_metadata": whole, "scale_metadata": scale}
    source = ts.open(spec, create=True).result()
    source[...] = model.T
    return source


def n5(model, path="cells.n5/raw/s0", **attributes):
    metadata = {"dimensions": model.shape[::-1], "dataType": model.dtype.name}
    metadata |= {"blockSize": [16, 8, 4], "compression": {"type": "gzip"}} | attributes
    spec = {"driver": "n5", "kvstore": f"file://{Path.cwd()}/{path}/", "metadata": metadata}
    ts.open(spec, create=True).result()[...] = model.T


@pytest.mark.parametrize(("channels", "offset"), [(1, (-70, 13, -3)), (3, (5, 0, 2))])
def test_the_recipe_for_precomputed(channels, offset):
    model = noise((channels, 9, 20, 33), "uint16")
    precomputed(model, offset)
    exec(PRECOMPUTED, {})
    volume = az.open_volume("cortex.zarr")
    level, (x, y, z) = volume.levels[0], offset
    assert level.dimension_names == tuple("czyx" if channels > 1 else "zyx")
    equal(level.at[..., z : z + 9, y : y + 20, x : x + 33], model.squeeze(), strict=True)
    assert (volume.voxel_size[-3:], volume.unit) == ((40, 5, 4), "nanometer")
    assert [axis.offset for axis in volume.axes[-3:]] == [
        lower * size for lower, size in zip(level.lower[-3:], (40, 5, 4), strict=True)
    ]


@pytest.mark.slow
@pytest.mark.parametrize("recipe", [PRECOMPUTED, N5], ids=["precomputed", "n5"])
def test_segmentations_are_not_averaged(recipe):
    labels = np.array([7, 2**60 + 1, 2**63 + 5], "uint64")
    model = labels[noise((2, 30, 1100)) % 3]
    coding = {"encoding": "compressed_segmentation", "compressed_segmentation_block_size": [8] * 3}
    precomputed(model[None], kind="segmentation", **coding)
    n5(model, resolution=[4, 4, 40], units=["nm"] * 3)
    exec(recipe, names := {})
    levels = names["volume"].levels
    equal(levels[0][...], model, strict=True)
    assert len(levels) > 1
    assert set(np.unique(levels[1][...])) == set(labels)


@pytest.mark.parametrize(
    "attributes",
    [
        {"pixelResolution": {"dimensions": [0.1, 0.2, 2], "unit": "um"}},
        {"resolution": [0.1, 0.2, 2], "units": ["um"] * 3, "axes": ["x", "y", "z"]},
    ],
)
def test_the_recipe_for_n5(attributes):
    model = noise((9, 20, 33), "int16")
    n5(model, **attributes)
    exec(N5, {})
    volume = az.open_volume("cells.zarr")
    equal(volume.levels[0][...], model, strict=True)
    assert (volume.voxel_size, volume.unit) == ((2, 0.2, 0.1), "micrometer")


@pytest.mark.parametrize("name", ["pixelResolution", "resolution"])
def test_the_recipe_for_n5_takes_a_size_without_a_unit(name):
    n5(noise((2, 3, 4), "int16"), **{name: [4, 5, 40]})
    exec(N5, {})
    volume = az.open_volume("cells.zarr")
    assert (volume.voxel_size, volume.unit) == ((40, 5, 4), "nanometer")


PEAK = """
import re
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads its peak memory from /proc")
def test_the_recipe_holds_only_part_of_its_source():
    shape = [512, 512, 384]
    spec = {"driver": "neuroglancer_precomputed", "kvstore": f"file://{Path.cwd()}/cortex/"}
    source = ts.open(spec, create=True, dtype="uint64", shape=[*shape, 1]).result()
    source[511, 3, 300] = 9
    code = "import dask; dask.config.set(num_workers=2)\n" + PRECOMPUTED + PEAK
    kibibytes = int(subprocess.check_output([sys.executable, "-c", code]))
    assert kibibytes << 10 < 0.6 * 8 * np.prod(shape)
    assert az.open_volume("cortex.zarr").levels[0][300, 3, 511] == 9


def test_store_keeps_or_moves_the_coordinates_of_tensorstore():
    model = noise((1, 9, 20, 33))
    source = precomputed(model, (-7, 3, -2))[..., 0]
    volume = az.create_volume("v", chunks=(4, 8, 8), shards=(4, 16, 16))
    with pytest.raises(ValueError, match=r"axes \['x', 'y', 'z'\].*source\.T"):
        az.store(source, volume)
    assert volume.levels[0].shape == (0, 0, 0)
    dask.compute(az.store(source.T, volume, at=(1, -5, 0), compute=False))
    equal(volume.levels[0].at[1:10, -5:15, 0:33], model[0])
    image = az.create_volume("image", channels=2)
    image.write(np.stack([model[0]] * 2), (0, -2, 3, -7))
    label = image.labels.create("cells", "uint64")
    az.store(source.T, label)
    equal(label.levels[0].at[0, -2:7, 3:23, -7:26], model[0])


def test_store_takes_other_arrays_that_are_read_by_slices():
    model = noise((5, 20, 33))
    with h5py.File("a.h5", "w") as file:
        sources = [model, zarr.array(model), file.create_dataset("a", data=model)]
        for source in sources:
            volume = az.create_volume("v", shards=(4, 16, 16), chunks=(4, 8, 8), overwrite=True)
            az.store(source, volume, at=(-1, 0, 3))
            equal(volume.levels[0].at[-1:4, 0:20, 3:36], model)


@pytest.fixture
def both():
    precomputed(noise((1, 2, 3, 4)))
    n5(noise((2, 3, 4)))
    n5(noise((2, 3, 4)), "unnamed")


PLACES = {
    "N5": ["cells.n5", "cells.n5/raw", "cells.n5/raw/s0/", "unnamed", "unnamed/attributes.json"],
    "Neuroglancer precomputed": ["cortex", "cortex/info"],
}
URLS = {
    "N5": ["n5://file:///data/cells"],
    "Neuroglancer precomputed": ["precomputed://file:///data/cortex"],
}


@pytest.mark.parametrize(
    "use",
    [
        az.open_array,
        az.open_group,
        az.open_volume,
        az.verify,
        lambda path: az.copy(path, "v"),
        lambda path: az.ingest(path, "v"),
    ],
)
def test_they_are_named(both, use):
    for name in PLACES:
        for path in PLACES[name] + URLS[name]:
            with pytest.raises(Exception, match=f"is {name}, not Zarr.*{GUIDE}"):
                use(path)
    assert not Path("v").exists()


@pytest.mark.slow
def test_the_commands_name_them(both):
    for words in [("info", "cells.n5"), ("verify", "unnamed"), ("copy", "cells.n5/raw", "v")]:
        refused(*words, saying=[words[1], "is N5", GUIDE])
    refused("ingest", "cortex", "v", saying=["cortex", "precomputed", GUIDE])


def test_they_are_named_in_a_bucket(both, proxy, url, upload):
    upload(".")
    for name, places in PLACES.items():
        for place in places:
            for use in [az.open_array, lambda path, **more: az.ingest(path, "v", **more)]:
                with pytest.raises(Exception, match=f"is {name}, not Zarr"):
                    use(f"{url}/{place}", storage_options=proxy.options)
    with pytest.raises(Exception, match="is N5, not Zarr"):
        az.ingest(f"{url}/unnamed|n5:", "v", storage_options=proxy.options)


def test_the_names_alone_refuse_nothing():
    save("in.n5/z0.png", noise((4, 4)))
    Path("in.n5/info").write_text("Taken on Monday")
    assert az.ingest("in.n5", "out.n5").volume.levels[0].shape == (1, 4, 4)
    with pytest.raises(FileNotFoundError, match="no Zarr array"):
        az.open_array("absent.n5")
