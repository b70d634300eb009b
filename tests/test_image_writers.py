"""Whatever tifffile, Pillow and NumPy write is ingested as it was meant, or is refused by name."""

import itertools
import warnings

import numpy as np
import pytest
import tifffile
from hypothesis import given, reject, settings
from hypothesis import strategies as st
from image_support import ingested, pixels, refusal, sizes, upright
from PIL import Image, ImageOps
from support import base, equal

TYPES = ["bool", "u1", "i1", "u2", "i2", "u4", "i4", "u8", "f2", "f4", "f8"]
SIDES = st.tuples(st.integers(5, 40), st.integers(5, 40))
ORIENTATIONS = st.just(1) | st.integers(1, 8)
pytestmark = pytest.mark.slow


def one_of(*choices):
    return st.sampled_from(choices)


def samples(shape, dtype):
    """Numbers that use every byte of their type."""
    random, dtype = np.random.default_rng(0), np.dtype(dtype)
    if dtype.kind in "iu":
        return random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype)
    numbers = random.normal(size=shape)
    return numbers > 0 if dtype.kind == "b" else numbers.astype(dtype)


@st.composite
def codings(draw, dtype):
    compression = draw(one_of(None, None, "lzw", "zlib", "packbits", "zstd"))
    how = {"compression": compression, "byteorder": draw(one_of("<", ">"))}
    how["bigtiff"] = draw(st.booleans())
    how["predictor"] = bool(compression) and dtype not in ("bool", "u8") and draw(st.booleans())
    pieces = [{}, {"rowsperstrip": 3}, {"tile": (16, 16)}, {"tile": (32, 48)}]
    return how | draw(one_of(*pieces, *[{"truncate": True}] * (not compression)))


@settings(max_examples=100)
@given(
    data=st.data(),
    dialect=one_of("shaped", "ome", "imagej"),
    lengths=st.tuples(*[st.integers(1, 3)] * 3),
    sides=SIDES,
    colour=one_of(None, None, "contig", "separate"),
    orientation=ORIENTATIONS,
)
def test_tifffile(data, dialect, lengths, sides, colour, orientation):
    is_imagej = dialect == "imagej"
    dtype = data.draw(one_of("u1", "u2", "f4") if is_imagej else one_of(*TYPES))
    order = "TZC" if is_imagej else "".join(data.draw(st.permutations("TCZ")))
    model = samples((lengths[0], 3 if colour else lengths[1], lengths[2], *sides), dtype)
    axes = order + "YX"
    if colour:
        axes = order.replace("C", "") + ("YXS" if colour == "contig" else "SYX")
    stored = model.transpose(["TCZYX".index(axis) for axis in axes.replace("S", "C")])
    metadata = {"axes": axes} | {
        "shaped": {"note": float("nan")},
        "imagej": {"unit": "um", "spacing": 2, "finterval": 7},
        "ome": {"PhysicalSizeY": 500, "PhysicalSizeYUnit": "nm", "PhysicalSizeX": 0.25}
        | {"PhysicalSizeZ": 2, "TimeIncrement": 7},
    }[dialect]
    how = data.draw(codings(dtype)) | {dialect: True, "metadata": metadata}
    how |= {"photometric": "rgb" if colour else "minisblack", "planarconfig": colour}
    how["extratags"] = [(274, "H", 1, orientation, False)]
    if is_imagej:
        how["resolution"] = (4, 2)
    if dialect == "shaped":
        how |= {"resolution": (40_000, 20_000), "resolutionunit": "centimeter"}
        how["description"] = data.draw(one_of(None, "the user's own words"))
    try:
        with warnings.catch_warnings(action="ignore"):
            tifffile.imwrite("a.tif", stored, **how)
    except (ValueError, NotImplementedError, tifffile.OmeXmlError):
        reject()
    expected = upright(model, orientation)
    equal(pixels("a.tif"), expected)
    volume = ingested("a.tif")
    assert sizes(volume) == ([0.25, 0.5] if orientation > 4 else [0.5, 0.25])
    if dialect != "shaped":
        assert sizes(volume, 3).expected[0] == 2
        assert lengths[0] == 1 or volume.time_step == 7


@settings(max_examples=60)
@given(
    axes=st.permutations("ZCYX").map("".join) | one_of("ZYX", "TYX", "YXC", "XY", "ZXY", "AYX"),
    lengths=st.tuples(*[st.integers(2, 5)] * 4),
)
def test_tifffile_left_to_guess_which_axis_is_colour(axes, lengths):
    stored = samples(lengths[: len(axes)], "u2")
    with warnings.catch_warnings(action="ignore"):
        tifffile.imwrite("a.tif", stored, metadata={"axes": axes})
    try:
        found = pixels("a.tif")
    except ValueError as error:
        assert f"the axes `{axes}`" in str(error)
        assert not axes.endswith("YX") or axes == "AYX" or lengths[len(axes) - 1] in (3, 4)
    else:
        whole = axes + "".join(axis for axis in "TCZ" if axis not in axes)
        stored = stored.reshape(stored.shape + (1,) * (5 - len(axes)))
        equal(found, stored.transpose([whole.index(axis) for axis in "TCZYX"]))


def picture(mode, sides):
    if mode in ("I;16", "F", "I", "1"):
        return Image.fromarray(
            samples(sides, {"I;16": "u2", "F": "f4", "I": "i4", "1": "bool"}[mode])
        )
    if mode.startswith("P"):
        image = Image.fromarray(samples(sides, "u1") % 7)
        colours = samples((7, 3), "u1")
        image.putpalette((colours[:, [0, 0, 0]] if mode == "P grey" else colours).tobytes())
        return image
    return Image.frombytes(mode, sides[::-1], samples((*sides, len(mode)), "u1").tobytes())


MODES = ["1", "L", "LA", "P", "P grey", "RGB", "RGBA", "I;16"]
KINDS = [
    *itertools.product(["png"], MODES, [{}, {"optimize": True}]),
    *itertools.product(
        ["jpg"], ["L", "RGB"], [{"subsampling": 0}, {"subsampling": 0, "progressive": True}]
    ),
    *itertools.product(
        ["tif"],
        [*MODES, "F", "I", "CMYK"],
        [{}, {"compression": "tiff_lzw"}, {"compression": "packbits", "tiffinfo": {266: 2}}],
    ),
]


@settings(max_examples=100)
@given(kind=one_of(*KINDS), sides=SIDES, orientation=ORIENTATIONS, dpi=one_of(72, 300, 500, 12_700))
def test_pillow(kind, sides, orientation, dpi):
    extension, mode, how = kind
    image, name, exif = picture(mode, sides), f"a.{extension}", Image.Exif()
    exif[274] = orientation
    tags = {"tiffinfo": how.get("tiffinfo", {}) | dict(exif)}
    image.save(name, dpi=(2 * dpi, dpi), **how | (tags if extension == "tif" else {"exif": exif}))
    if extension == "jpg":
        image = Image.open(name)
    image.getexif()[274] = orientation
    shown = ImageOps.exif_transpose(image.convert("L") if mode == "P grey" else image)
    if mode == "P grey":
        shown = upright(np.asarray(image.convert("L")), orientation)
    expected = np.moveaxis(np.atleast_3d(shown), 2, 0)[None, :, None]
    np.testing.assert_allclose(pixels(name), expected.astype(float), 0, 4 * (extension == "jpg"))
    measured = [1, 2] if orientation > 4 else [2, 1]
    assert sizes(ingested(name)) == (measured if dpi == 12_700 else None)


@settings(max_examples=40)
@given(
    shape=st.lists(st.integers(1, 6), min_size=2, max_size=5),
    dtype=one_of("u1", "<u2", ">u2", ">i4", "<f4", ">f8"),
    order=one_of("C", "F"),
)
def test_numpy(shape, dtype, order):
    model = np.asarray(samples(shape, dtype[-2:]), dtype, order)
    np.save("a.npy", model)
    if len(shape) > 2 and shape[-1] <= 4:
        assert "may be colour" in refusal("a.npy")
    elif not model.flags.c_contiguous and np.prod(shape[:-2]) > 1:
        assert "Fortran" in refusal("a.npy")
    else:
        equal(pixels("a.npy").reshape(shape), model)
        assert base().dtype == model.dtype.newbyteorder("=")
