"""Aligners' results as `positions`, against render-python and the programs' own definitions."""

import base64
import gzip
import json
from pathlib import Path

import ambizarr as az
import mrcfile
import numpy as np
import pytest
import tifffile
from PIL import Image
from renderapi import transform as rt
from renderapi.transform.utils import estimate_dstpts
from scipy.ndimage import gaussian_filter
from support import base, noise, save

HEIGHT, WIDTH = 40, 56
MPICBG = "mpicbg.trakem2.transform."
TURN = rt.AffineModel(0.96, -0.28, 0.28, 0.96, -30.5, 12.25)
POLYNOMIAL = rt.Polynomial2DTransform(
    params=np.array([[3, 1.02, 0.05, 1e-3, -8e-4, 4e-4], [-7, -0.04, 0.97, 5e-4, 6e-4, -1e-3]])
)
LENS = rt.NonLinearCoordinateTransform(
    json={
        "className": rt.NonLinearCoordinateTransform.className,
        "dataString": "2 6 16 0.5 0.25 12 1.5 0 0 0.75 -0.5 1 0.25 0.125"
        " 28 20 1024 512 512 100 16 12 1024 512 512 1 56 40 ",
    }
)


def spline(with_affine=True):
    source = rt.ThinPlateSplineTransform.src_array(0, 0, WIDTH, HEIGHT, 3, 3)
    bent = rt.ThinPlateSplineTransform()
    target = source + np.random.default_rng(1).uniform(-1.5, 1.5, source.shape)
    bent.estimate(source, target + 5 * with_affine, computeAffine=with_affine)
    return bent


def ramps(name="a.tif"):
    """Two channels that hold each pixel's x and y, plus 10, and so show where a value came from."""
    pixels = np.indices((HEIGHT, WIDTH), dtype="float32")[::-1] + 10
    tifffile.imwrite(name, pixels, imagej=True, metadata={"axes": "CYX"})


def check_follows(forward, z=0):
    """Each element that was drawn from the ramps is where `forward` takes its pixel."""
    array = base()
    x, y = array[:, z] - 10
    inside = (x > 0.5) & (x < WIDTH - 1.5) & (y > 0.5) & (y < HEIGHT - 1.5)
    assert inside.sum() > 0.7 * HEIGHT * WIDTH
    elements = np.argwhere(inside) + array.lower[-2:]
    sources = np.stack([x[inside], y[inside]], 1).astype(float)
    assert np.abs(forward(sources) - elements[:, ::-1]).max() < 0.05


def tile(specs=(), z=0, image="a.tif", mask=None, **more):
    level = {"imageUrl": image} | ({"maskUrl": mask} if mask else {})
    specs = [own if isinstance(own, dict) else own.to_dict() for own in specs]
    transforms = {"type": "list", "specList": specs}
    return {"z": z, "mipmapLevels": {"0": level}, "transforms": transforms, **more}


def place(layout, name="layout.json", source=None, **options):
    Path(name).write_text(layout if isinstance(layout, str) else json.dumps(layout))
    return az.ingest(source, "v", positions=name, **{"overwrite": True} | options)


def leaf(name, data):
    return {"type": "leaf", "className": MPICBG + name, "dataString": data}


@pytest.mark.parametrize(
    "chain",
    [[POLYNOMIAL], [LENS, TURN], [spline(), TURN], [spline(False)], [TURN, POLYNOMIAL, TURN]],
)
def test_render_s_classes_are_drawn_as_render_python_maps(chain):
    ramps()
    place([tile([{"type": "list", "specList": [own.to_dict()]} for own in chain])])
    check_follows(lambda points: estimate_dstpts(chain, points))


def test_a_spline_that_is_not_deflated():
    ramps()
    bent = spline()
    start = bent.dataString.split()[:-1]
    values = np.concatenate([bent.srcPts.ravel("F"), bent.dMtxDat.ravel()]).astype(">f8")
    data = " ".join([*start, "@" + base64.b64encode(values.tobytes()).decode()])
    place([tile([leaf("ThinPlateSplineTransform", data)])])
    check_follows(bent.tform)


@pytest.mark.parametrize("ends", [(POLYNOMIAL, LENS), (TURN, rt.AffineModel())])
def test_interpolated_transforms(ends):
    ramps()
    place([tile([rt.InterpolatedTransform(*ends, 0.25)])])
    check_follows(lambda points: 0.75 * ends[0].tform(points) + 0.25 * ends[1].tform(points))


@pytest.mark.parametrize(
    ("model", "alpha"), [("translation", 1), ("rigid", 1), ("similarity", 1.5), ("affine", 2)]
)
def test_moving_least_squares(model, alpha):
    ramps()
    places = rt.ThinPlateSplineTransform.src_array(-20, -20, WIDTH + 20, HEIGHT + 20, 2, 2)
    targets = TURN.tform(places) + np.array([[2, 0], [0, 1], [-1, 3], [0, 0]])
    numbers = np.column_stack([places, targets, np.ones(4)]).ravel()
    data = f"{model} 2 {alpha} " + " ".join(map(str, numbers))
    place([tile([leaf("MovingLeastSquaresTransform2", data)])])

    def fitted(point):
        weights = 1 / ((places - point) ** 2).sum(1) ** alpha
        here, there = (np.average(own, 0, weights) for own in (places, targets))
        p, q = ((own * weights[:, None] ** 0.5) for own in (places - here, targets - there))
        if model == "affine":
            return (point - here) @ np.linalg.lstsq(p, q)[0] + there
        factor = np.linalg.lstsq(p @ [[1], [1j]], q @ [1, 1j])[0][0]
        factor = {"translation": 1, "rigid": factor / abs(factor), "similarity": factor}[model]
        moved = (point - here) @ [1, 1j] * factor
        return np.array([moved.real, moved.imag]) + there

    check_follows(lambda points: np.array([fitted(point) for point in points]))


@pytest.mark.parametrize("form", ["resolved", "listed", "beside"])
def test_shared_transforms(form):
    ramps()
    lens = LENS.to_dict() | {"id": "lens"}
    both = {"id": "both", "type": "list", "specList": [{"refId": "lens"}, TURN.to_dict()]}
    spec = tile([rt.ReferenceTransform("both")])
    if form == "beside":
        Path("transforms.json").write_text(json.dumps([lens, both]))
    by_id = {"tileIdToSpecMap": {"a": spec}, "transformIdToSpecMap": {"lens": lens, "both": both}}
    listed = {"tileSpecs": [spec], "transformSpecs": [lens, both]}
    place({"resolved": by_id, "listed": listed, "beside": [spec]}[form])
    check_follows(lambda points: TURN.tform(LENS.tform(points)))


def test_references_in_a_circle_are_refused():
    loop = {"id": "a", "specList": [{"refId": "a"}] * 9}
    with pytest.raises(ValueError, match="nest"):
        place({"tileSpecs": [tile([loop])], "transformSpecs": [loop]})


@pytest.mark.parametrize(
    ("dtype", "low", "high"),
    [("uint8", 20, 180), ("uint16", 1000, 50000), ("uint8", 0, 255), ("uint16", 0, 65535)],
)
def test_masks_and_intensity_ranges(dtype, low, high):
    pixels, mask = noise((8, 9), dtype), np.full((8, 9), 255, "uint8")
    mask[:, :3] = 0
    save("a.tif", pixels), save("b.tif", np.full_like(pixels, 7)), save("mask.png", mask)
    linear = rt.Polynomial2DTransform(identity=True)
    ends = {"minIntensity": low, "maxIntensity": high}
    place([tile(image="b.tif"), tile([linear], mask=Path("mask.png").resolve().as_uri(), **ends)])
    stretched = (pixels.clip(low, high) - float(low)) / (high - low) * np.iinfo(dtype).max
    assert np.abs(base()[0] - np.where(mask, stretched, 7)).max() <= 0.51


def test_render_s_numbers_may_be_quoted_or_unknown():
    save("a.tif", np.array([[10, 20, 30, 80]], "uint8"))
    place([tile(minIntensity="20", maxIntensity="71", width=-1, height=-1)])
    assert base()[0].tolist() == [[0, 0, 50, 255]]
    with pytest.raises(ValueError, match=r"`maxIntensity` is .auto."):
        place([tile(maxIntensity="auto")])
    with pytest.raises(ValueError, match="skipInterpolation"):
        place({"tileSpecs": [tile()], "skipInterpolation": True})


def project(layers, calibration='unit="pixel"'):
    layers = "".join(
        f'<t2_layer oid="5" thickness="{thickness}" z="{z}">\n{patches}</t2_layer>\n'
        for z, thickness, patches in layers
    )
    return (
        '<?xml version="1.0" encoding="ISO-8859-1"?>\n<!DOCTYPE trakem2_anything [\n'
        "\t<!ELEMENT trakem2 (project,t2_layer_set,t2_display)>\n"
        "\t<!ATTLIST t2_patch oid NMTOKEN #REQUIRED>\n] >\n\n"
        '<trakem2>\n<project id="0" title="Project"></project>\n<t2_layer_set oid="3">\n'
        f"<t2_calibration {calibration}/>\n{layers}</t2_layer_set>\n</trakem2>\n"
    )


def patch(file, matrix="1,0,0,1,0,0", more="", inside=""):
    return (
        f'<t2_patch oid="9" transform="matrix({matrix})" file_path="{file}"\n'
        f' o_width="{WIDTH}" o_height="{HEIGHT}" mres="32" {more}>{inside}</t2_patch>\n'
    )


def test_trakem2_s_layers_and_patches():
    one, two = noise((HEIGHT, WIDTH), seed=1), noise((2, HEIGHT, WIDTH), seed=2)
    save("in/a&b.tif", one), tifffile.imwrite("in/stack.tif", two)
    first = patch("in/a&amp;b.tif", more='min="0.0" max="255.0" style="fill-opacity:1.0;"')
    over = patch("in/stack.tif-----#slice=2", "1,0,0,1,-10,0", 'min="-1.0" max="-1.0"')
    hidden = patch("gone.tif", more='visible="false"')
    layers = [(37.5, 12.5, first), (12.5, 12.5, first + over + hidden)]
    text = project(layers, 'pixelWidth="4" pixelHeight="4" pixelDepth="1" unit="nm"')
    Path("p.xml.gz").write_bytes(gzip.compress(text.encode()))
    report = az.ingest(None, "v", positions="p.xml.gz")
    assert "1 patches are hidden" in " ".join(report.notices)
    assert np.array_equal(base()[1], np.hstack([two[1], one[:, -10:]]))
    assert np.array_equal(base().at[3, :, 0:], one)
    assert az.open_volume("v").voxel_size == (50, 4, 4)


def test_trakem2_moves_a_transformed_patch_from_the_corner_of_its_box():
    ramps()
    inside = "".join(
        f'<ict_transform class="{own.className}" data="{own.dataString}"/>' for own in (LENS, TURN)
    )
    inside = f"<ict_transform_list>{inside}</ict_transform_list>"
    place(project([(0, 1, patch("a.tif", "0,1,-1,0,100.5,-3", inside=inside))]), "p.xml")
    pixels = np.argwhere(np.ones((WIDTH, HEIGHT))).astype(float)
    corner = np.trunc(estimate_dstpts([LENS, TURN], pixels).min(0))
    moves = [rt.AffineModel(1, 0, 0, 1, *-corner), rt.AffineModel(0, -1, 1, 0, 100.5, -3)]
    check_follows(lambda points: estimate_dstpts([LENS, TURN, *moves], points))


@pytest.mark.parametrize(
    ("layers", "name"),
    [
        ([(0, 1, patch("a.tif", more='alpha_mask_id="12"'))], "alpha_mask_id"),
        ([(0, 1, patch("a.tif", more='ct_id="12"'))], "ct_id"),
        ([(0, 1, patch("a.tif", more='style="fill-opacity:0.5"'))], "fill-opacity"),
        ([(0, 1, patch("a.tif", inside='<t2_filter class="a.Invert"/>'))], "Invert"),
        ([(0, 1, patch("a.tif", inside='<ict_transform class="a.Odd" data="1"/>'))], "a.Odd"),
        ([(z, 1, patch("a.tif")) for z in (0, 1, 2.5)], "one thickness"),
    ],
)
def test_what_trakem2_would_draw_otherwise_is_refused(layers, name):
    with pytest.raises(ValueError, match=name):
        place(project(layers), "p.xml")


# A quarter turn, anticlockwise as IMOD shows it, then 3 to the right and 2 up.
UNMOVED, QUARTER = (
    "1 0 0 1 0 0\n",
    "   0.0000000  -1.0000000   1.0000000   0.0000000  3.000  2.000\n",
)


@pytest.mark.parametrize("kind", ["mrc", "tiff", "folder"])
def test_imod_turns_about_the_middle_with_y_up(kind):
    shown = noise((2, 6, 10), "uint16")
    mrcfile.write("mrc", shown[:, ::-1].copy()), tifffile.imwrite("tiff", shown)
    save("folder/s9.png", shown[0]), save("folder/s10.png", shown[1])
    place(UNMOVED + QUARTER, "a.xg", kind)
    if kind == "mrc":
        assert np.array_equal(base().at[1, 0:10, 5:11][::-1], np.rot90(shown[1]))
    else:
        assert np.array_equal(base().at[1, -4:6, 5:11], np.rot90(shown[1]))
    assert az.ingest(kind, "v", positions="a.xg").skipped == 2


@pytest.mark.parametrize("is_pairwise", [False, True])
@pytest.mark.parametrize("kind", ["a.mrc", "a.tif"])
def test_the_images_show_what_the_lines_of_an_xf_mean(kind, is_pairwise):
    tissue = gaussian_filter(np.random.default_rng(0).normal(size=(5, 160, 160)), (1.5, 2, 2))
    tissue = (tissue / tissue.std() * 20 + 100).astype("f4")
    places = np.array([[0, 0], [7, -4], [2, 9], [-8, 3], [-3, -6]])
    shown = [
        own[20 + y :, 20 + x :][:120, :120] for own, (y, x) in zip(tissue, places, strict=True)
    ]
    mrcfile.write("a.mrc", np.array(shown)), tifffile.imwrite("a.tif", np.array(shown))
    lines = np.diff(places, axis=0, prepend=0) if is_pairwise else places
    up = 1 if kind == "a.mrc" else -1
    place("".join(f"1 0 0 1 {x} {up * y}\n" for y, x in lines), "a.xf", kind)
    assert np.array_equal(base().at[:, 10:110, 10:110], tissue[:, 30:130, 30:130])


def test_an_xf_whose_meaning_nothing_shows_is_refused():
    tifffile.imwrite("a.tif", noise((3, 64, 64)), photometric="minisblack")
    with pytest.raises(ValueError, match=r"a\.xf: .* name it \.xg .* or \.prexf"):
        place(UNMOVED + "1 0 0 1 2 0\n1 0 0 1 3 0\n", "a.xf", "a.tif")
    assert not Path("v").exists()
    place(UNMOVED * 2 + "1 0 0 1 3 0\n", "a.xf", "a.tif")
    assert np.array_equal(base()[2, :, 3:], noise((3, 64, 64))[2])


@pytest.mark.parametrize(
    ("name", "first", "lefts"),
    [("a.xg", 0, [0, 2, 3]), ("a.xf", 1, [1, 2, 3]), ("a.prexf", 1, [0, 2, 5])],
)
def test_a_name_or_a_first_line_says_whether_lines_are_chained(name, first, lefts):
    pixels = noise((3, 4, 5))
    tifffile.imwrite("a.tif", pixels, photometric="minisblack")
    place("".join(f"1 0 0 1 {x} 0\n" for x in (first, 2, 3)), name, "a.tif")
    for z, x in enumerate(lefts):
        assert np.array_equal(base()[z, :, x : x + 5], pixels[z])
    with pytest.raises(ValueError, match="2 transforms, but the sources have 3"):
        place(UNMOVED * 2, name, "a.tif")


def test_imod_s_lines_are_for_whole_sections():
    for z, tile_ in np.ndindex(2, 2):
        save(f"in/s{z}_{tile_}.tif", noise((4, 5), seed=tile_))
    for pattern in ("s{z}_{x}.tif", "s{z}_*.tif"):
        with pytest.raises(ValueError, match="one tile of a montage"):
            place(UNMOVED * 2, "a.xg", "in", pattern=pattern)
    place(UNMOVED + "1 0 0 1 3 0", "a.xg", "in", pattern="s{z}_{c}.tif")
    assert np.array_equal(base()[1, 1, :, 3:], noise((4, 5), seed=1))


@pytest.mark.parametrize("channels", [2, 4])
def test_a_mask_leaves_out_what_is_transparent(channels):
    mask = np.full((1, 3, channels), 255, "uint8")
    mask[0, 0, -1] = mask[0, 1, :-1] = 0
    save("a.tif", np.array([[1, 2, 3]], "uint8")), Image.fromarray(mask).save("m.png")
    place("file,z,mask\na.tif,0,m.png", "p.csv")
    assert base()[0].tolist() == [[0, 0, 3]]


@pytest.mark.parametrize(
    "table",
    [
        "file,z,y (µm),x_um\na.tif,2,-0.012,0.02",
        "file;Z [nm];Stage Y [nm];x (px)\na.tif;100;-12;5",
    ],
)
def test_positions_as_lengths(table):
    save("a.tif", noise((4, 4)))
    with pytest.raises(ValueError, match="voxel_size"):
        place(table, "p.csv")
    place(table, "p.csv", voxel_size=(50, 4, 4), form="bounds")
    assert base().lower == (2, -3, 5)


def test_the_table_s_gain_mask_and_warp():
    pixels, mask = noise((8, 9)) // 4, np.ones((8, 9), "uint8")
    mask[0] = 0
    save("a.tif", pixels), save("m.png", mask)
    np.save("w.npy", np.stack([np.full((2, 2), 3.0), np.full((2, 2), -1.0)]))
    place(
        "file,z,gain,offset,mask,warp,Warp Step\na.tif,0,2,5,m.png,,\na.tif,1,,,,w.npy,8", "p.csv"
    )
    assert np.array_equal(base().at[0, 0:8, 0:9], (2 * pixels + 5) * mask)
    assert np.array_equal(base().at[1, -3:5, 1:10], pixels)
