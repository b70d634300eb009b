"""Each field of a CZI, LIF, ND2 or DM file that bears on its pixels is obeyed or refused."""

import itertools
import json
import struct
from pathlib import Path

import ambizarr as az
import imagecodecs
import made_up_instruments as made_up
import numpy as np
import pytest
from pylibCZIrw import czi
from support import base, equal, noise


def ingested(source, **options):
    return az.ingest(source, "v", overwrite=True, **options).volume


def pixels(source, **options):
    return ingested(source, **options).levels[0][...]


def is_refused(source, saying, **options):
    with pytest.raises(ValueError, match=saying):
        ingested(source, **options)


def time_step(source):
    step = az.ingest(source, "v", overwrite=True).volume.attrs["ome"]["multiscales"][0]
    is_known = "unit" in step["axes"][0]
    return step["datasets"][0]["coordinateTransformations"][0]["scale"][0] if is_known else None


def tiles_on_record(t=0):
    """The channels of each tile of each section."""
    name = f"0.t{t}.json" if t else "0.json"
    sections = json.loads(Path("v/0/ambizarr-ingest", name).read_text())["sections"]
    return {
        int(z): [tile["channels"] for tile in own["contents"]["tiles"]]
        for z, own in sections.items()
    }


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(25))
def test_a_czi_equals_what_was_written(seed):
    random = np.random.default_rng(seed)
    dtype, samples = random.choice(["uint8", "uint16", "float32"]), random.choice([1, 1, 3])
    coding = random.choice(["uncompressed:", "zstd0:", "zstd1:", "zstd1:PreProcess=HiLoByteUnpack"])
    if dtype == "float32":
        samples, coding = 1, "uncompressed:"
    lengths, scenes = random.integers(1, 4, 3), random.integers(1, 3)
    sizes = random.uniform(0.1, 2, 3)
    with czi.create_czi("a.czi", compression_options=str(coding)) as file:
        for scene in range(scenes):
            tiles = random.integers([0, 0, 5, 5], 20, (random.integers(1, 4), 4)).tolist()
            canvas = np.zeros((*lengths, 40, 40, samples), dtype)
            for at, (y, x, height, width) in itertools.product(np.ndindex(*lengths), tiles):
                tile = random.integers(1, 250, (height, width, samples)).astype(dtype)
                canvas[at][y : y + height, x : x + width] = tile
                plane = dict(zip("TCZ", at, strict=True))
                file.write(tile, location=(x + 100 * scene, y - 9), plane=plane, scene=scene)
        file.write_metadata(
            **{f"scale_{axis}": size * 1e-6 for axis, size in zip("zyx", sizes, strict=True)}
        )
    y, x = np.nonzero(canvas[0, 0, 0, ..., 0])
    truth = canvas[..., y.min() : y.max() + 1, x.min() : x.max() + 1, ::-1]
    truth = truth.transpose(0, 1, 5, 2, 3, 4)
    volume = ingested("a.czi", series=int(scenes - 1))
    stored = volume.levels[0][...]
    assert stored.shape[-3:] == truth.shape[-3:] and stored.dtype == dtype
    equal(stored.ravel(), truth.ravel())
    assert volume.voxel_size[-3:] == pytest.approx(sizes, rel=1e-5)


def test_a_czi_that_is_cut_anywhere_is_refused():
    made_up.czi("whole.czi", [{"pixels": noise((16, 16)), "Z": z} for z in range(6)])
    whole = Path("whole.czi").read_bytes()
    for length in range(100, len(whole), 211):
        Path("a.czi").write_bytes(whole[:length])
        is_refused("a.czi", "truncated")
    made_up.patch("whole.czi", 84, "<q", 0)
    is_refused("whole.czi", "still being written")


def test_planes_that_a_czi_lacks_stay_missing():
    model = noise((2, 3, 4, 6, 8))
    model[1, :, 2:] = model[1, 1, 1] = 0
    written = [at for at in np.ndindex(2, 3, 4) if model[at].any()]
    made_up.czi(
        "a.czi", [{"pixels": model[t, c, z], "T": t, "C": c, "Z": z} for t, c, z in written]
    )
    equal(pixels("a.czi"), model)
    assert tiles_on_record(t=1) == {0: [[0, 3]], 1: [[0, 1], [2, 1]]}
    az.ingest("a.czi", "v")
    equal(base()[...], model)


def test_each_view_of_a_czi_is_an_image():
    model = noise((8, 6, 8))
    blocks = [{"pixels": plane, "V": at // 5, "Z": at % 5} for at, plane in enumerate(model)]
    made_up.czi("a.czi", blocks)
    is_refused("a.czi", "V=1")
    equal(pixels("a.czi", series=1), model[5:])


def test_channels_of_different_types_keep_their_values():
    narrow, wide = np.full((6, 8), 7, "uint8"), np.full((6, 8), 700, "uint16")
    made_up.czi("a.czi", [{"pixels": narrow, "C": 0}, {"pixels": wide, "C": 1}])
    axes = [(1, 8, 2, 0, ""), (2, 6, 16, 0, "")]
    data = narrow.astype("<u2").tobytes() + wide.tobytes()
    made_up.lif("a.lif", data, [(8, 0, 0), (12, 96, 0)], axes)
    for source in ["a.czi", "a.lif"]:
        equal(pixels(source)[:, 0], np.stack([narrow, wide]), strict=True)


def test_czi_subblocks_of_every_kind():
    model = noise((3, 16, 16), "uint16")
    small = {"pixels": model[0, ::2, ::2].copy(), "reduced": 2}
    made_up.czi("a.czi", [{"pixels": model, "Z": 0, "along": "Z"}, small])
    equal(pixels("a.czi"), model)
    made_up.czi("a.czi", [small])
    is_refused("a.czi", "fewer pixels than it covers")
    for compression, encode in [(4, imagecodecs.jpegxr_encode), (2, imagecodecs.lzw_encode)]:
        coded = encode(model[0] if compression == 4 else model[0].tobytes())
        made_up.czi("a.czi", [{"pixels": model[0], "compression": compression, "coded": coded}])
        equal(pixels("a.czi"), model[:1])
    made_up.czi("a.czi", [{"pixels": model[0], "compression": 100}])
    is_refused("a.czi", "Compression 100")


def test_a_czi_mask_shows_the_tile_below():
    under, over, valid = noise((4, 10)), noise((4, 10), seed=1), noise((4, 10), seed=2) > 60
    made_up.czi("a.czi", [{"pixels": over, "M": 1, "X": 6, "valid": valid}, {"pixels": under}])
    truth = np.pad(under, [(0, 0), (0, 6)])
    np.copyto(truth[:, 6:], over, where=valid)
    equal(pixels("a.czi")[0], truth)


def test_a_czi_in_two_files_is_given_by_either():
    model = noise((2, 6, 8))
    Path("in").mkdir()
    later = made_up.czi("in/a (1).czi", [{"pixels": model[1], "Z": 1}], part=1)
    made_up.czi("in/a.czi", [{"pixels": model[0], "Z": 0}], elsewhere=later)
    for source in ["in", "in/a.czi", "in/a (1).czi"]:
        equal(pixels(source), model)
    Path("in/a (1).czi").unlink()
    is_refused("in/a.czi", r"a \(1\).czi`, which is missing")


def test_a_sheared_czi_goes_in_only_when_its_axes_are_named():
    shear = "<Dimensions><Z><ZAxisShear>Skew60</ZAxisShear></Z></Dimensions>"
    model = noise((2, 6, 8))
    blocks = [{"pixels": plane, "Z": z} for z, plane in enumerate(model)]
    made_up.czi("a.czi", blocks, f"<Information><Image>{shear}</Image></Information>")
    is_refused("a.czi", "ZAxisShear.*zyx")
    equal(pixels("a.czi", axes="zyx"), model)


@pytest.mark.parametrize(("seconds", "step"), [([5, 7.51, 9.99, 12.5], 2.5), ([0, 1, 2, 50], None)])
def test_the_time_step_comes_from_steady_stamps(seconds, step):
    frames = noise((4, 6, 8), "uint16")
    blocks = [{"pixels": frame, "T": t} for t, frame in enumerate(frames)]
    made_up.czi("attached.czi", blocks, stamps=seconds)
    tag = "<METADATA><Tags><AcquisitionTime>2020-01-01T10:00:{:06.3f}Z</AcquisitionTime></Tags>"
    for block, second in zip(blocks, seconds, strict=True):
        block["tags"] = tag.format(second) + "</METADATA>"
    made_up.czi("tagged.czi", blocks)
    made_up.nd2("a.nd2", frames, [(1, {"uiCount": 4, "dPeriod": 1000.0})], seconds)
    stamps = " ".join(f"{10**17 + round(second * 1e7):x}" for second in seconds)
    axes = [(1, 8, 2, 0, ""), (2, 6, 16, 0, ""), (4, 4, 96, seconds[-1] - seconds[0], "s")]
    stamps = f"<TimeStampList>{stamps}</TimeStampList>"
    made_up.lif("a.lif", frames.tobytes(), [(16, 0, 0)], axes, stamps)
    for source in ["attached.czi", "tagged.czi", "a.nd2", "a.lif"]:
        assert time_step(source) == step, source
        equal(base()[:, 0], frames)


@pytest.mark.parametrize("seed", range(10))
def test_a_lif_has_its_dimensions_in_any_order(seed):
    model, order = noise((2, 3, 4, 5, 6), "uint16"), np.random.default_rng(seed).permutation(5)
    stored = model.transpose(order).copy()
    t, c, z, y, x = (stored.strides[at] for at in np.argsort(order))
    axes = [(1, 6, x, 5e-6, "m"), (2, 5, y, 8e-6, "m"), (3, 4, z, -9e-6, "m"), (4, 2, t, 7, "s")]
    made_up.lif("a.lif", stored.tobytes(), [(16, at * c, 0) for at in range(3)], axes)
    equal(pixels("a.lif"), model)
    assert az.open_volume("v").voxel_size[-3:] == pytest.approx((3, 2, 1))


def test_a_lif_that_was_stopped_is_not_one_that_is_cut():
    model = noise((3, 6, 8))
    axes = [(1, 8, 1, 0, ""), (2, 6, 8, 0, ""), (3, 5, 48, 0, "")]
    made_up.lif("a.lif", model.tobytes(), [(8, 0, 0)], axes)
    equal(pixels("a.lif"), model)
    Path("a.lif").write_bytes(Path("a.lif").read_bytes()[:-48])
    is_refused("a.lif", "truncated")


def test_colour_comes_as_red_green_and_blue():
    model = noise((6, 8, 4))
    channels = [(8, 0, 3), (8, 1, 2), (8, 2, 1)]
    made_up.lif("a.lif", model[..., :3].tobytes(), channels, [(1, 8, 3, 0, ""), (2, 6, 24, 0, "")])
    made_up.dm3("a.dm3", model.view("<u4")[..., 0], [(1.0, "")] * 2, kind=23)
    for source in ["a.lif", "a.dm3"]:
        equal(pixels(source)[:, 0], model.transpose(2, 0, 1)[2::-1])
        assert az.open_volume("v").channel_names == ("Red", "Green", "Blue")


def test_lif_tiles_are_pieces_or_else_images_of_their_own():
    tiles = np.stack([np.full((4, 8), 10, "uint8"), np.full((4, 8), 90, "uint8")])
    axes = [(1, 8, 1, 7e-6, "m"), (2, 4, 8, 3e-6, "m"), (10, 2, 32, 0, "")]
    scan = '<Attachment Name="TileScanInfo" FlipX="1"><Tile PosX="4e-6"/><Tile/></Attachment>'
    made_up.lif("a.lif", tiles.tobytes(), [(8, 0, 0)], axes, scan)
    equal(pixels("a.lif")[0, 0], [10] * 4 + [90] * 8)
    assert 10 < pixels("a.lif", blend="feather")[0, 1, 5] < 90
    made_up.lif("a.lif", tiles.tobytes(), [(8, 0, 0)], axes)
    is_refused("a.lif", "2 images")
    equal(pixels("a.lif", series=1), tiles[1:])


def test_an_nd2_that_was_stopped_is_not_one_that_is_cut():
    frames = noise((5, 6, 8), "uint16")
    made_up.nd2("a.nd2", frames, [(1, {"uiCount": 9}), (4, {"uiCount": 3, "dZStep": 2.0})])
    equal(pixels("a.nd2").reshape(6, 6, 8)[:5], frames)
    assert list(tiles_on_record(t=1)) == [0, 1]
    Path("a.nd2").write_bytes(Path("a.nd2").read_bytes()[:-400])
    is_refused("a.nd2", "truncated")


@pytest.mark.parametrize(
    ("fields", "saying", "axes"),
    [
        ({"loops": [(1, {"uiCount": 2})]}, "holds 3 frames", None),
        ({"loops": [(1, {"uiCount": 1}), (2, {"uiCount": 2**31})]}, "stage positions", None),
        ({"attributes": {"eCompression": 1}}, "lossy", None),
        ({"attributes": {"uiTileWidth": 4}}, "uiTileWidth", None),
        ({"loops": [(7, {"uiCount": 3})]}, "custom_loop", "zyx"),
        ({"picture": {"ePictureYAxis": 2}}, "ePictureYAxis", "zyx"),
    ],
)
def test_nd2_fields_that_are_refused(fields, saying, axes):
    made_up.nd2("a.nd2", frames := noise((3, 6, 8), "uint16"), **fields)
    is_refused("a.nd2", saying)
    if axes:
        equal(pixels("a.nd2", axes=axes), frames)


def test_an_nd2_without_a_sound_calibration_has_no_unit():
    for picture, unit in [
        ({}, "micrometer"),
        ({"bCalibrated": False}, None),
        ({"dAspect": 2.0}, None),
    ]:
        made_up.nd2("a.nd2", noise((1, 6, 8), "uint16"), picture=picture)
        assert ingested("a.nd2").unit == unit


def test_the_unit_of_a_dm_dimension_says_what_it_is():
    model, plane = noise((3, 6, 8), "uint16"), [(4.0, "nm"), (2.0, "nm")]
    made_up.dm3("a.dm3", model, [(0.05, "µm"), *plane])
    assert ingested("a.dm3").voxel_size == pytest.approx((0.05, 0.004, 0.002))
    made_up.dm3("a.dm3", model, [(250.0, "ms"), *plane])
    assert time_step("a.dm3") == 0.25
    equal(base()[:, 0], model)
    made_up.dm3("a.dm3", model[0], [(1.0, "s"), (2.0, "nm")])
    assert ingested("a.dm3").unit is None
    made_up.dm3("a.dm3", scan := noise((2, 3, 6, 8), "uint16"), plane * 2)
    is_refused("a.dm3", "axes")
    equal(pixels("a.dm3", axes="tzyx"), scan)
    made_up.dm3("a.dm3", model, [(1.0, "")] * 3, kind=6)
    is_refused("a.dm3", "Dimensions")


def test_deep_nesting_is_refused_and_overflows_no_stack():
    plane, depth = noise((6, 8), "uint16"), 5000
    made_up.lif("a.lif", plane.tobytes(), [(16, 0, 0)], [(1, 48, 2, 0, "")], nesting=depth)
    made_up.czi("a.czi", [{"pixels": plane}], "<a>" * depth + "</a>" * depth)
    made_up.dm3("a.dm3", plane, [(1.0, "")] * 2, nesting=depth)
    level = bytes([11, 1, 0, 0]) + struct.pack("<IQ", 1, 0)
    made_up.nd2("a.nd2", plane[None], experiment={"deep": level * depth})
    for source in ["a.lif", "a.czi", "a.dm3"]:
        is_refused(source, "nested")
    is_refused("a.nd2", "ImageMetadataLV")
