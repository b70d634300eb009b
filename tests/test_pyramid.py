import json
import multiprocessing
import shutil
from pathlib import Path

import ambizarr as az
import numpy as np
import pytest
import zarr
from ome_zarr_models.v05.image import Image
from support import cli, document, equal, files, noise, refused, save

SMALL = {"voxel_size": (9, 4, 4), "chunks": (2, 8, 8), "shards": (4, 16, 16), "sync": False}


def expected(fine, step, method, weights):
    """The next level and its weights, computed with NumPy."""
    pads = [(low % f, -high % f) for low, high, f in zip(fine.lower, fine.upper, step, strict=True)]

    def children(values):
        padded = np.pad(values, pads)
        shape = [n // f for n, f in zip(padded.shape, step, strict=True)]
        blocks = padded.reshape([n for pair in zip(shape, step, strict=True) for n in pair])
        return blocks.transpose(0, 2, 4, 1, 3, 5).reshape(*shape, -1)

    blocks, stored = children(fine[...]), children(weights)
    if method == "mode":
        coarse = np.apply_along_axis(
            lambda b: max(sorted(b), key=lambda v: ((b == v).sum(), v != 0)), -1, blocks
        )
    elif method == "max":
        coarse = np.ma.masked_array(blocks, stored == 0).max(-1).filled(0)
    else:
        counts = {"mean": np.ones_like(stored), "mean-nonfill": blocks != 0}.get(method, stored)
        coarse = (blocks * counts).sum(-1, dtype=float) / np.maximum(counts.sum(-1), 1)
    return (coarse if blocks.dtype.kind == "f" else np.rint(coarse)).astype(
        blocks.dtype
    ), stored.sum(-1)


def check(path, method="mean-stored", **more):
    """Every section of these tests has data in the outermost rows and columns that it stores."""
    volume = az.open_volume(path, **more)
    weights = np.zeros(volume.levels[0].shape, int)
    for plane, section in zip(weights, volume.levels[0][...], strict=True):
        if section.any():
            plane[tuple(slice(own.min(), own.max() + 1) for own in section.nonzero())] = 1
    for level in range(1, len(volume.levels)):
        step = np.array(volume.factors[level]) // volume.factors[level - 1]
        coarse, weights = expected(volume.levels[level - 1], step, method, weights)
        equal(volume.levels[level][...], coarse)
    return volume


def datasets(path):
    return document(path)["attributes"]["ome"]["multiscales"][0]["datasets"]


def centre(path, level):
    """Where the brightest element is, in physical units."""
    scale, translation = datasets(path)[level]["coordinateTransformations"]
    values = az.open_array(f"{path}/{level}")[...]
    return np.argwhere(values == values.max()).mean(0) * scale["scale"] + translation["translation"]


TILES = [
    ((z, y, x), (1, 21, 19))
    for z in range(-5, 4)
    for y, x in [(-27, -20), (-6, -1), (15, -9)]
    if z != -2
]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("method", "dtype"),
    [
        ("mean-stored", "uint8"),
        ("mean-stored", "int64"),
        ("mean-stored", "float32"),
        ("max", "int16"),
        ("mean-nonfill", "uint8"),
        ("mean-nonfill", "float32"),
        ("mean", "int16"),
        ("mean", "int64"),
        ("mode", "uint32"),
    ],
)
def test_any_order_of_arrival_gives_the_same_levels(method, dtype):
    def tile(number):
        return (
            noise(TILES[number][1], dtype, number) % (3 if method == "mode" else 200)
            - (dtype[0] == "i") * 60
        )

    order = np.random.default_rng(1).permutation(len(TILES))
    for path, deliveries in [("once", [range(len(TILES))]), ("five", np.array_split(order, 5))]:
        volume = az.create_volume(path, dtype, levels=4, downsample=method, **SMALL)
        for delivery in deliveries:
            with volume.batch() as batch:
                for number in delivery:
                    batch.write(tile(number).astype(dtype), at=TILES[number][0])
    assert volume.factors == ((1, 1, 1), (1, 2, 2), (2, 4, 4), (4, 8, 8))
    assert datasets("once") == datasets("five")
    for ours, other in zip(
        check("five", method).levels, az.open_volume("once").levels, strict=True
    ):
        equal(ours[...], other[...])


@pytest.mark.slow
@pytest.mark.parametrize("memory", ["8KiB", "32KiB", "64KiB", "1GiB"])
def test_deliveries_side_by_side_give_the_levels_of_one(memory):
    model = noise((45, 40, 50))
    for z, section in enumerate(model, -21):
        save(f"in/z{z}.png", section)
    counts = []
    report = az.ingest(
        "in", "v", levels=4, memory=memory, progress=lambda *done: counts.append(done), **SMALL
    )
    assert report.written == 45 and counts == sorted(counts) and counts[-1] == (45, 45)
    equal(check("v").levels[0][...], model)
    assert report.volume.levels[0].lower == (-21, 0, 0) and az.verify("v").ok


def write_tiles(path, options, numbers):
    volume = az.open_volume(path, "r+", False, options)
    for number in numbers:
        volume.write(noise(TILES[number][1], seed=number), at=TILES[number][0])
    volume.write([[9]], at=(0, 100 * numbers[0] + 300, 0))


@pytest.mark.slow
def test_several_writers_converge_while_levels_are_added(place):
    az.create_volume(place.path, storage_options=place.options, **SMALL | {"shards": (4, 64, 32)})
    with multiprocessing.get_context("spawn").Pool(3) as pool:
        pool.starmap(
            write_tiles, [(place.path, place.options, range(n, len(TILES), 3)) for n in range(3)]
        )
    volume = check(place.path, storage_options=place.options)
    assert len(volume.levels) == 3 and volume.levels[0].lower == (-5, -27, -20)
    equal(volume.levels[0].at[3, 15:36, -9:10], noise((21, 19), seed=len(TILES) - 1))
    cli("verify", place.path, *place.flags)


def test_a_bright_spot_stays_in_place_at_every_level():
    volume = az.create_volume("v", levels=4, **SMALL)
    volume.write(np.full((4, 8, 8), 200), at=(-8, 16, -24))
    spot = np.array([-6.5 * 9, 19.5 * 4, -20.5 * 4])
    chunks = {key: stamp for key, stamp in files("v").items() if "/c/" in key}
    cli("grow", "v", "--axis", "x", "--before", "13")
    cli("grow", "v", "--axis", "z", "--before", "3")
    assert files("v").items() >= chunks.items()
    cli("copy", "v", "plain", "--form", "plain")
    Image.from_zarr(zarr.open_group("plain", mode="r"))
    for path in ["v", "plain"]:
        assert all(centre(path, level) == pytest.approx(spot) for level in range(4))
    refused("translate", "v", "--by", "2,0,0", saying=["multiples", "[4, 8, 8]"])
    refused("grow", "v/1", "--axis", "0", "--after", "1", saying=["level of a volume"])
    refused("convert", "v", "--form", "offset-keys", saying=["offset-keys"])
    cli("translate", "v", "--by", "4,0,-8")
    assert all(
        centre("v", level) == pytest.approx(spot + np.array([36, 0, -32])) for level in range(4)
    )


def test_trimming_and_repair_keep_the_levels_true():
    volume = az.create_volume("v", levels=3, **SMALL)
    volume.write(noise((9, 30, 30)), at=(-4, -9, 0))
    volume.trim("y", before=2, after=3)
    volume.trim("z", before=1)
    volume.grow("y", before=9)
    check("v")
    Path("v/1/c/0/0/0").unlink()
    assert "v/1/c/0/0/0: is stale" in cli("verify", "v", status=1).stdout
    cli("verify", "v", "--repair")
    check("v")


def foreign(path, shift):
    """Two levels as other tools write them, with the second's shape rounded down."""
    shutil.rmtree(path, ignore_errors=True)
    levels = [
        ([2.0, 1, 1], [100.0, 10, 10]),
        ([4.0, 2, 2], [100 + 2 * shift, 10 + shift, 10 + shift]),
    ]
    listed = [
        {
            "path": str(k),
            "coordinateTransformations": [
                {"type": "scale", "scale": s},
                {"type": "translation", "translation": t},
            ],
        }
        for k, (s, t) in enumerate(levels)
    ]
    axes = [{"name": name, "type": "space"} for name in "zyx"]
    group = zarr.create_group(
        path,
        attributes={"ome": {"version": "0.5", "multiscales": [{"axes": axes, "datasets": listed}]}},
    )
    for k, shape in enumerate([(5, 8, 8), (2, 4, 4)]):
        group.create_array(
            str(k), data=np.full(shape, 50, "uint8"), chunks=(2, 4, 4), dimension_names=list("zyx")
        )


def test_another_tools_image_keeps_its_place_or_is_refused():
    foreign("v", 0.5)
    az.open_volume("v", "r+").write(np.full((8, 8), 90), at=(-3, 0, 0))
    check("v")
    assert centre("v", 0) == pytest.approx([94, 13.5, 13.5])
    foreign("v", 0)
    before = Path("v/zarr.json").read_text()
    refused(
        "grow", "v", "--axis", "z", "--before", "1", saying=["not anchored", "--rebuild-levels"]
    )
    assert Path("v/zarr.json").read_text() == before
    cli("copy", "v", "new", "--rebuild-levels")
    cli("grow", "new", "--axis", "z", "--before", "1")
    assert json.dumps(datasets("new")[0]).count("98.0") == 1
