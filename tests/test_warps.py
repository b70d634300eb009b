"""Gains, flat fields, masks, displacement fields and non-linear transforms, against SciPy."""

import functools
import http.server
import json
import os
import threading
from pathlib import Path

import ambizarr as az
import numpy as np
import pytest
import tifffile
import zarr
from distributed import Client, LocalCluster
from scipy import ndimage
from support import base, cli, equal, eventually, files, levels, noise, running, save

TILE = noise((40, 50))


def table(*rows):
    columns = list(dict.fromkeys(["file", "z", "y", "x", *(name for row in rows for name in row)]))
    rows = [{"z": 0, "y": 0, "x": 0} | row for row in rows]
    lines = [columns, *([row.get(name, "") for name in columns] for row in rows)]
    Path("at.csv").write_text("".join(",".join(map(str, line)) + "\n" for line in lines))
    return "at.csv"


def place(*rows, dest="v", **options):
    return az.ingest(None, dest, positions=table(*rows), sync=False, form="bounds", **options)


def npy(name, values):
    np.save(name, values)
    return name


def smooth(shape=(6, 7), size=4, seed=0):
    return np.random.default_rng(seed).uniform(-size, size, (2, *shape))


def warped(tile, field, step, origin=(0, 0), corner=(0, 0), matrix=((1, 0), (0, 1)), order=1):
    """The lower bound and the values of all that a warp draws."""
    grid = np.indices((260, 260), float) - 100
    samples = (grid - np.reshape(origin, (2, 1, 1))) / step
    moved = grid + [ndimage.map_coordinates(own, samples, order=1, mode="nearest") for own in field]
    source = np.tensordot(np.linalg.inv(matrix), moved - np.reshape(corner, (2, 1, 1)), 1)
    inside = ((source >= -0.5) & (source < np.reshape(tile.shape, (2, 1, 1)) - 0.5)).all(0)
    values = ndimage.map_coordinates(tile, source, float, order=order, mode="nearest") * inside
    box = ndimage.find_objects(inside.astype(int))[0]
    return tuple(side.start - 100 for side in box), values[box]


def check(lower, wanted, dest="v"):
    array = base(dest)
    assert (array.lower[1:], array.shape[1:]) == (lower, wanted.shape)
    assert np.abs(array.at[0] - wanted).max() <= 0.5 + 1e-9


@pytest.mark.parametrize("dtype", ["uint8", "int16", "uint32", "float32"])
def test_a_gain_rounds_and_saturates(dtype):
    tile = npy("a.npy", TILE.astype(dtype))
    place({"file": tile, "gain": 3.3, "offset": -50.25}, {"file": tile, "z": 1})
    wanted = 3.3 * TILE - 50.25
    if dtype != "float32":
        wanted = np.rint(wanted).clip(np.iinfo(dtype).min, np.iinfo(dtype).max)
    equal(base()[...], np.array([wanted, TILE]).astype(dtype))


def test_nothing_is_rounded_before_the_blend():
    light = np.random.default_rng(1).uniform(500, 1500, TILE.shape)
    rows = [
        {"file": "a.npy", "x": x, "y": 0.25, "gain": gain} for x, gain in [(0, 1.3), (20.5, 0.7)]
    ]
    for dtype in ("uint8", "float64"):
        npy("a.npy", TILE.astype(dtype))
        place(*rows, dest=dtype, blend="feather", flat_field=npy("light.npy", light))
    assert np.abs(base("uint8")[...] - base("float64")[...].clip(0, 255)).max() <= 0.5
    even = TILE / light * light.mean()
    wanted = 1.3 * (0.25 * even[:-1] + 0.75 * even[1:])
    np.testing.assert_allclose(base("float64").at[0, 1:40, 0:20], wanted[:, :20], 1e-6)


def test_a_flat_field_may_have_channels_and_lie_among_the_tiles():
    light = np.random.default_rng(1).integers(100, 200, (40, 50, 3), "uint8")
    colour = noise((40, 50, 3))
    save("in/s0.png", colour), save("in/light1.png", light)
    az.ingest("in", "v", pattern="*{z}.png", flat_field="in/light1.png")
    wanted = np.moveaxis(colour / light * light.mean((0, 1)), 2, 0)
    assert np.abs(base()[:, 0] - wanted).max() < 0.501 and base().shape[1] == 1
    for c in range(3):
        save(f"apart/s0_c{c}.png", colour[..., c])
    az.ingest("apart", "w", pattern="s{z}_c{c}.png", flat_field=npy("light.npy", light))
    equal(base("w")[...], base()[...])


@pytest.mark.parametrize(
    ("light", "saying"),
    [
        (np.ones((50, 40)), "50 x 40 pixels, but its flat field `light.npy` is 40 x 50"),
        (np.eye(40, 50), "has 0 in row 0, column 1"),
        (np.full((40, 50), np.nan), "has NaN in row 0"),
        (np.ones((2, 40, 50)), "has 2 channels or pages"),
    ],
)
def test_a_bad_flat_field_is_refused(light, saying):
    with pytest.raises(ValueError, match=saying):
        place({"file": save("a.png", TILE)}, flat_field=npy("light.npy", light))
    assert not Path("v").exists()


@pytest.mark.parametrize("memory", ["1GiB", "2KiB"])
def test_a_mask_shows_the_neighbour_and_never_bleeds(memory):
    keep = np.ones((300, 240), bool)
    keep[100:200, 80:160] = False
    rows = [
        {"file": save("a.png", np.full((300, 240), 20, "uint8"))},
        {"file": save("b.png", np.where(keep, 200, 255).astype("uint8")), "y": 0.3, "x": 0.4},
    ]
    rows[1]["mask"] = save("keep.png", keep)
    place(*rows, memory=memory)
    equal(base().at[0, 0:300, 0:240], np.where(keep, 200, 20))
    place(*rows, dest="w", blend="feather", memory=memory)
    line = base("w").at[0, 150, 30:210].astype(int)
    assert (line[50:130] == 20).all() and line[0] > 100 and np.abs(np.diff(line)).max() <= 4
    at = [
        json.loads(cli("status", "v", "--at", at, "--json").stdout) for at in ("0,150,100", "0,5,7")
    ]
    assert ["a.png" in str(own) for own in at] == [True, False]


@pytest.mark.parametrize(
    "store",
    [
        lambda field: npy("f.npy", field),
        lambda field: npy("f.npy", np.asfortranarray(field.astype(">f4"))),
        lambda field: npy("f.npy", field.astype("f2")),
        lambda field: zarr.create_array("f.zarr", data=field, chunks=(1, 4, 3)) and "f.zarr",
        lambda field: zarr.create_array("f.zarr", data=field, zarr_format=2) and "f.zarr",
    ],
)
def test_a_field_matches_scipy(store):
    field, matrix = smooth().astype("f2").astype(float), [[0.9, -0.3], [0.2, 1.1]]
    row = {"file": save("a.png", TILE), "y": -7.3, "x": 3.6, "warp": store(field), "warp_step": 7.5}
    row |= {"warp_y": -10.25, "warp_x": 9, "yy": 0.9, "yx": -0.3, "xy": 0.2, "xx": 1.1}
    place(row)
    check(*warped(TILE, field, 7.5, (-10.25, 9), (-7.3, 3.6), matrix))


@pytest.mark.parametrize(("step", "size"), [(1, 40), (0.5, 2), (64, 60)])
def test_the_bounds_hold_exactly_what_a_wild_field_draws(step, size):
    field = smooth((30, 45), size, seed=size)
    place({"file": save("a.png", TILE), "warp": npy("f.npy", field), "warp_step": step})
    check(*warped(TILE, field, step))


@pytest.mark.parametrize(("dtype", "memory"), [("uint8", "1GiB"), ("uint32", "2KiB")])
def test_a_wide_tile_is_the_same_within_as_at_its_edges(dtype, memory):
    tile, field = noise((90, 230)), smooth()
    row = {"file": npy("a.npy", tile.astype(dtype)), "x": -90, "gain": 0.7}
    row |= {"warp": npy("f.npy", field), "warp_step": 20}
    place(
        row,
        row | {"file": npy("b.npy", tile.astype(dtype)), "gain": 0.3},
        blend="feather",
        memory=memory,
    )
    check(*warped(0.5 * tile, field, 20, corner=(0, -90)))


def test_nan_is_no_data():
    field = np.zeros((2, 40, 50))
    field[0, :3], field[1, 20, 20] = np.nan, np.nan
    tile = save("a.png", TILE)
    nothing = {"file": tile, "z": 1, "warp": npy("none.npy", field * np.nan)}
    rows = {"file": tile, "warp": npy("f.npy", field)}, nothing
    place(*rows)
    assert base().lower == (0, 3, 0)
    equal(base().at[0], (TILE * np.isfinite(field).all(0))[3:])
    assert place(*rows).written == 0


@pytest.mark.parametrize(
    ("field", "saying"),
    [
        (np.zeros((4, 5, 2)), r"f.npy: has shape \[4, 5, 2\].*move its last axis"),
        (np.zeros((2, 0, 5)), "f.npy: has shape"),
        (np.zeros((2, 4, 5), complex), "real numbers"),
        (np.full((2, 4, 5), 1e30), r"1e30 pixels at \[0, 0, 0\]"),
        (np.full((2, 4, 5), -np.inf), "the limit is 100000"),
    ],
)
def test_a_bad_field_is_refused(field, saying):
    with pytest.raises(ValueError, match=saying):
        place({"file": save("a.png", TILE), "warp": npy("f.npy", field)})
    assert not Path("v").exists()


def test_labels_are_never_scaled_or_mixed():
    ids, field = TILE.astype("uint64") + 2**60, smooth()
    row = {"file": npy("a.npy", ids), "warp": npy("f.npy", field), "warp_step": 9, "gain": 2}
    place(row, downsample="mode")
    _, wanted = warped(TILE, field, 9, order=0)
    equal(base().at[0], np.where(wanted, wanted.astype("uint64") + 2**60, 0))


def mosaic():
    common = {"warp": npy("f.npy", smooth((6, 10))), "warp_step": 9}
    common["mask"] = save("keep.png", noise(TILE.shape, seed=5) > 5)
    tiles = [save(f"{x}.png", noise(TILE.shape, seed=x)) for x in (0, 35)]
    return [common | {"file": tile, "x": 35 * n, "gain": 1.5 + n} for n, tile in enumerate(tiles)]


@pytest.mark.parametrize("blend", ["last", "feather"])
def test_companions_are_on_record(blend):
    rows = mosaic()
    place(*rows, dest="w", blend=blend)
    for row in rows:
        place(row, blend=blend)
    equal(base()[...], base("w")[...])
    before = files("v")
    os.utime("f.npy", (1, 1))
    assert place(*rows).written == 0 and files("v") == before
    npy("f.npy", smooth((6, 10), seed=1)), save("keep.png", TILE > 9)
    with pytest.raises(FileExistsError, match="its warp has changed"):
        place(*rows)
    if blend == "feather":
        with pytest.raises(ValueError, match=r"f\.npy: has changed"):
            place({"file": save("c.png", TILE), "x": 9})
    place(*rows, replace=True), place(*rows, dest="x", blend=blend)
    (_, top, left), (_, bottom, right) = base("x").lower, base("x").upper
    equal(base().at[0, top:bottom, left:right], base("x").at[0])
    assert base()[...].sum() == base("x")[...].sum()


def test_a_warp_follows_a_translation():
    field = np.full((2, 2, 2), [[[3]], [[-4]]], float)
    field[:, 1] = np.nan
    place({"file": save("a.png", TILE), "warp": npy("f.npy", field), "warp_y": 10})
    assert (base().lower, base().upper) == ((0, -3, 4), (1, 11, 54))
    cli("translate", "v", "--by", "0,100,0")
    assert "row 12, column 1" in cli("status", "v", "--at", "0,109,5").stdout
    az.copy("v", "w")
    assert os.getcwd() not in Path("w/0/ambizarr-ingest/0.json").read_text()


def test_fields_come_from_a_web_server():
    field = smooth()
    npy("f.npy", field), zarr.create_array("f.zarr", data=field)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=os.getcwd())
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            for name in ("npy", "zarr"):
                url = f"http://127.0.0.1:{server.server_port}/f.{name}"
                place({"file": save("a.png", TILE), "warp": url, "warp_step": 9}, dest=name)
                check(*warped(TILE, field, 9), dest=name)
        finally:
            server.shutdown()


@pytest.mark.slow
def test_a_cluster_draws_the_same():
    rows, light = mosaic(), npy("light.npy", TILE + 200.0)
    options = {"blend": "feather", "flat_field": light, "shards": (1, 16, 16), "chunks": (1, 8, 8)}
    place(*rows, dest="w", **options)
    how = {
        "processes": False,
        "protocol": "tcp://",
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
    }
    with (
        LocalCluster(n_workers=1, **how) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        place(*rows, client=client, **options)
    np.testing.assert_equal(levels(), levels("w"))


@pytest.mark.slow
def test_a_watcher_waits_for_a_field():
    tile, field = save("a.png", TILE), np.full((2, 1, 1), 5.0)
    table({"file": tile, "warp": "f.npy"}, {"file": tile, "z": 1})
    with running("ingest", "v", "--positions", "at.csv", "--watch", "--form", "bounds") as process:
        next(line for line in process.stdout if "stored" in line)
        assert base().lower == (1, 0, 0)
        npy("f.npy", field)
        eventually(lambda: base().lower == (0, -5, -5) and base().at[0, -5, -5] == TILE[0, 0])


def polynomial(factors, dest):
    """Renders a tile whose two channels of floats are each pixel's row and column."""
    tifffile.imwrite("a.tif", np.indices((120, 160), "f4") + 1, metadata={"axes": "CYX"}, ome=True)
    leaf = {
        "className": "mpicbg.trakem2.transform.PolynomialTransform2D",
        "dataString": " ".join(map(str, np.ravel(factors))),
    }
    spec = {"tileId": "a", "z": 0, "width": 160, "height": 120}
    spec["mipmapLevels"] = {"0": {"imageUrl": f"file:{os.getcwd()}/a.tif"}}
    spec["transforms"] = {"type": "list", "specList": [{"type": "leaf"} | leaf]}
    Path("tiles.json").write_text(json.dumps([spec]))
    az.ingest(None, dest, positions="tiles.json", sync=False)
    return base(dest)


def test_a_non_linear_transform_is_inverted():
    factors = np.array([[-30, 0.9, 0.3, 1e-3, 5e-4, -1e-3], [12, -0.3, 1.1, 8e-4, -1e-3, 1e-3]])

    def forward(y, x):
        return np.tensordot(factors[::-1], [np.ones_like(x), x, y, x * x, x * y, y * y], 1)

    array = polynomial(factors, "v")
    pixels = array[:, 0].astype(float) - 1
    inner = ((pixels > 0) & (pixels < [[[119]], [[159]]])).all(0)
    elements = np.indices(inner.shape) + np.reshape(array.lower[2:], (2, 1, 1))
    assert np.abs(forward(*pixels) - elements)[:, inner].max() < 0.02
    outline = forward(*np.meshgrid(np.linspace(-0.5, 119.5), np.linspace(-0.5, 159.5)))
    assert np.abs(outline.min((1, 2)) - array.lower[2:]).max() < 2
    assert np.abs(outline.max((1, 2)) - array.upper[2:]).max() < 2
    assert ndimage.binary_fill_holes(inner).sum() == inner.sum() > 15_000
    with pytest.raises(ValueError, match=r"folds it near row 0, column \d+"):
        polynomial([[0, 1, 0, -0.005, 0, 0], [0, 0, 1, 0, 0, 0]], "w")
