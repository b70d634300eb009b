"""Each field of a TIFF, PNG, JPEG or .npy file that changes its meaning is obeyed, or refused."""

import io
import json
import struct
import zlib
from pathlib import Path

import ambizarr as az
import numpy as np
import pytest
import tifffile
from image_support import GREY, ingested, pixels, refusal, sizes
from PIL import Image
from support import document, equal, noise, refused

PLAIN = {"metadata": None, **GREY}
DEEP = "<a>" * 5000 + "</a>" * 5000


def write_pages(pages, name="a.tif", **how):
    """Writes each page by itself. A function among the options is given the page's number."""
    with tifffile.TiffWriter(name) as file:
        for at, page in enumerate(pages):
            own = {key: value(at) if callable(value) else value for key, value in how.items()}
            file.write(page, **PLAIN | own)
    return name


def overwrite(tag, value, name="a.tif"):
    with tifffile.TiffFile(name, mode="r+") as file:
        file.pages[0].tags[tag].overwrite(value)


def text(tag, value):
    return {"extratags": [(tag, "s", 0, value.encode())]}


@pytest.mark.parametrize(
    ("shape", "how", "saying"),
    [
        ((8, 9), {"compression": "lzma"}, "LZMA"),
        ((8, 9, 3), {"photometric": "cielab"}, "L*a*b*"),
        ((8, 9, 3), {"photometric": "ycbcr", "subsampling": (1, 1)}, "YCbCr"),
        ((8, 9), {"photometric": "cfa"}, "raw sensor"),
        ((2, 16, 16), {"volumetric": True, "tile": (16, 16)}, "ImageDepth"),
        ((8, 9), {"extratags": [(274, "H", 1, 9)]}, "Orientation 9"),
        ((2, 8, 9), {"extratags": [(274, "H", 1, 4, True)]}, "every page"),
        ((8, 9), text(42112, '<Item name="SCALE" role="scale">0.1</Item>'), "GDAL_METADATA"),
        ((8, 9), {"description": "FLIMimage parameters\r\n"}, "FLIMage"),
        ((8, 9), {"description": "OverlapsXY= 64 64;", "software": "MedScan"}, "overlap"),
        ((2, 8, 9), {"software": "IndicaLabsImageWriter v1"}, "axes"),
        ((8, 9), {"description": "ImageJ=1.5\ncf=4\nc0=1\nc1=2\n"}, "cf=4"),
        ((2, 8, 9), {"description": "ImageJ=1.5\nimages=6\nchannels=2\nslices=3\n"}, "axes"),
        ((2, 8, 9), {"description": '{"shape": [5, 8, 9]}'}, "axes"),
        ((2, 8, 9), {"description": '{"shape": ' + "[" * 5000 + "]" * 5000 + "}"}, "axes"),
        ((2, 8, 9), text(51123, "[" * 5000 + "]" * 5000), "axes"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refused_by_name(shape, how, saying):
    tifffile.imwrite("a.tif", noise(shape), **PLAIN | how)
    assert saying in refusal("a.tif")
    if saying == "axes":
        equal(pixels("a.tif", axes="zyx")[0, 0], noise(shape))


@pytest.mark.parametrize(
    "how",
    [
        {"description": f"<OME>{DEEP}</OME>"},
        {"description": f"<MetaData>{DEEP}</MetaData>", "software": "MetaSeries"},
        {"description": f"<!x <scn>{DEEP}</scn>"},
        {"description": f"<PerkinElmer-QPI-ImageDescription>{DEEP}"},
        {"description": f"<DataObject>{DEEP}</DataObject>", "software": "Philips DP v1"},
        text(700, f"<iScan>{DEEP}</iScan>"),
    ],
    ids=["ome", "metaseries", "scn", "qpi", "philips", "bif"],
)
def test_deeply_nested_xml_is_refused(how):
    refused("ingest", write_pages([noise((8, 9))], **how), "v", saying=["a.tif", "nested"])


def test_a_strip_that_is_too_short_is_not_filled_from_its_neighbours():
    write_pages(noise((2, 8, 9)))
    overwrite("StripByteCounts", 36)
    assert "too few bytes" in refusal("a.tif")
    overwrite("StripByteCounts", 0)
    equal(pixels("a.tif")[0, 0], noise((2, 8, 9)))


@pytest.mark.parametrize("planes", ["contig", "separate"])
def test_more_than_64_samples(planes):
    model = noise((70, 5, 6))
    stored = np.moveaxis(model, 0, 2) if planes == "contig" else model
    equal(pixels(write_pages([stored], planarconfig=planes))[0, :, 0], model)


def test_pages_go_by_their_numbers():
    model, order = noise((3, 8, 9)), [2, 0, 1]
    write_pages(model[order], extratags=lambda at: [(297, "H", 2, (order[at], 3))])
    equal(pixels("a.tif")[0, 0], model)


def test_pages_must_agree():
    write_pages(noise((2, 8, 9)), photometric=lambda at: at)
    assert "min-is-white" in refusal("a.tif")
    write_pages(noise((2, 8, 9)), resolution=lambda at: [1e4 * (at + 1)] * 2, resolutionunit=3)
    assert sizes(ingested("a.tif")) is None
    tifffile.imwrite("b.tif", noise((8, 9)), resolution=(1e4, 1e4), resolutionunit=3)
    ingested("b.tif")
    with pytest.raises(ValueError, match=r"several pixel sizes.*allow_mixed"):
        az.ingest("a.tif", "v", at=1)
    assert az.ingest("a.tif", "v", at=1, allow_mixed=True).volume.levels[0].shape[0] == 3


def test_an_image_behind_its_thumbnail_is_not_passed_over():
    with tifffile.TiffWriter("a.tif") as file:
        file.write(noise((8, 9)), subifds=1, subfiletype=1, **PLAIN)
        file.write(noise((32, 36)), **PLAIN)
    assert "SubIFDs" in refusal("a.tif")


@pytest.mark.parametrize("method", ["NEAREST", "BOX", "BICUBIC", "LANCZOS"])
def test_a_page_that_shows_the_larger_one_is_left_out(method):
    levels = [Image.fromarray(noise((64, 96)))]
    for _ in range(2):
        levels += [
            levels[-1].resize([side // 2 for side in levels[-1].size], Image.Resampling[method])
        ]
    report = az.ingest(write_pages(map(np.asarray, levels)), "v")
    equal(report.volume.levels[0][...], [levels[0]])
    assert "2 of its 3 pages" in " ".join(report.notices)


@pytest.mark.parametrize("shape", [(32, 48), (10, 30)])
def test_a_small_page_of_something_else_is_in_doubt(shape):
    large, small = noise((2, 64, 96)), noise(shape, seed=1)
    refused("ingest", write_pages([*large, small]), "v", saying=["--axes zyx", "--series 0"])
    equal(pixels("a.tif", axes="zyx")[0, 0, 2, : shape[0], : shape[1]], small)
    equal(pixels("a.tif", series=0)[0, 0], large)


def test_appended_arrays_are_sections_unless_they_have_names():
    model = noise((2, 5, 8, 9))
    write_pages(model, metadata={})
    equal(pixels("a.tif")[0, 0], np.concatenate(model))
    for how in [{"metadata": lambda at: {"name": f"n{at}"}}, {"metadata": {}, "truncate": True}]:
        assert "2 images" in refusal(write_pages(model, **how))
        equal(pixels("a.tif", series=1)[0, 0], model[1])


@pytest.mark.parametrize(
    ("offset", "slope", "dtype"), [(-32768, 1, "int16"), (-1024, 0.5, "float32"), (0, 1, "uint16")]
)
def test_imagej_calibrates_values(offset, slope, dtype):
    stored, metadata = noise((2, 8, 9), "uint16") * 500, {"cf": 0, "c0": offset, "c1": slope}
    tifffile.imwrite("a.tif", stored, imagej=True, metadata=metadata | {"axes": "ZYX"})
    expected = (offset + slope * stored.astype(float)).astype(dtype)
    equal(pixels("a.tif")[0, 0], expected, strict=True)


def test_imagej_says_which_pixel_lies_at_zero():
    metadata = {"axes": "ZYX", "unit": "um", "spacing": 2, "xorigin": -8, "yorigin": 2}
    tifffile.imwrite("a.tif", noise((2, 8, 9)), imagej=True, resolution=(4, 2), metadata=metadata)
    ingested("a.tif")
    [level] = document("v")["attributes"]["ome"]["multiscales"][0]["datasets"]
    assert level["coordinateTransformations"][1]["translation"] == [0, -1, 2]


def test_an_imagej_palette_is_only_for_display():
    ramp = np.tile(np.arange(255, -1, -1, dtype="uint16") * 257, (3, 1))
    tifffile.imwrite("a.tif", noise((8, 9)), imagej=True, colormap=ramp)
    equal(pixels("a.tif")[0, 0, 0], noise((8, 9)))


def thermo(unit):
    size = f'<X unit="{unit}" unitPrefixPower="1">4E-09</X><Y unit="{unit}">5E-09</Y>'
    return text(34683, f"<Metadata><BinaryResult><PixelSize>{size}</PixelSize></BinaryResult>")


GATAN = [(65003, "s", 0, "nm"), (65004, "s", 0, "nm"), (65009, "d", 1, 4), (65010, "d", 1, 5)]
PHENOM = '<pixelWidth unit="um">0.004</pixelWidth><pixelHeight unit="nm">5</pixelHeight>'
TESCAN = b"\x00\x9f\r\nPixelSizeX=4e-9\r\nPixelSizeY=5e-9\r\n"


@pytest.mark.parametrize(
    ("how", "expected"),
    [
        (thermo("m"), [0.005, 0.004]),
        (thermo("1/m"), None),
        (text(34683, PHENOM), [0.005, 0.004]),
        (text(34118, "Pixel Size = 5 nm\r\nWidth = 5.12 µm\r\n"), [0.01, 0.01]),
        ({"extratags": [(50431, "B", len(TESCAN), TESCAN)]}, [0.005, 0.004]),
        ({"extratags": GATAN}, [0.005, 0.004]),
        ({"resolution": (500, 500), "resolutionunit": "inch"}, None),
        ({"resolution": (400, 400), "resolutionunit": "centimeter"}, [25, 25]),
    ],
)
def test_pixel_sizes(how, expected):
    assert sizes(ingested(write_pages([noise((8, 512))], **how))) == expected


@pytest.mark.parametrize(
    ("stamps", "stated", "expected"),
    [([1, 3.01, 5], None, 2), ([0, 1, 9], None, None), ([0, 5, 10], 1, 5), ([0, 0, 0], 3, 3)],
)
def test_ome_planes_give_the_steps(stamps, stated, expected):
    planes = {"DeltaT": np.repeat(stamps, 2).tolist(), "PositionZ": [9, 7.5] * 3}
    metadata = {"axes": "TZYX", "Plane": planes, "PhysicalSizeX": 1, "PhysicalSizeY": 1}
    metadata |= {"TimeIncrement": stated} if stated else {}
    tifffile.imwrite("a.ome.tif", noise((3, 2, 8, 9)), metadata=metadata, **GREY)
    volume = ingested("a.ome.tif")
    assert (volume.time_step, sizes(volume, 3)) == (expected, [1.5, 1, 1])


def test_ome_xml_that_does_not_describe_the_pages():
    tifffile.imwrite("a.ome.tif", noise((2, 5, 8, 9)), metadata={"axes": "ZAYX"}, **GREY)
    assert "ModuloAlongZ" in refusal("a.ome.tif")
    assert pixels("a.ome.tif", axes="zyx").shape == (1, 1, 10, 8, 9)
    tifffile.imwrite("a.ome.tif", noise((2, 8, 9)), metadata={"axes": "ZYX"}, **GREY)
    xml = tifffile.tiffcomment("a.ome.tif")
    for shape, saying in [((3, 8, 9), "does not describe"), ((2, 6, 7), "says 9 x 8")]:
        tifffile.imwrite("a.tif", noise(shape), description=xml, **PLAIN)
        assert saying in refusal("a.tif")
        equal(pixels("a.tif", axes="zyx")[0, 0], noise(shape))


def write_ndtiff(name, images):
    """Appends to the index too. `images` are pairs of axes and pixels."""
    file = io.BytesIO()
    with tifffile.TiffWriter(file) as writer:
        # NDTiff's header lies between TIFF's and the first directory.
        writer.filehandle.write(struct.pack("<5I", 483729, 3, 3, 2355492, 2) + b"{}")
        for axes, image in images:
            own = {"PixelSizeUm": 0.5, "ElapsedTime-ms": 250 * axes.get("time", 0)}
            writer.write(image, **PLAIN, **text(51123, json.dumps(own)))
    Path(name).write_bytes(file.getvalue())
    with (
        tifffile.TiffFile(name, is_ndtiff=False) as written,
        open("in/NDTiff.index", "ab") as index,
    ):
        for (axes, _), page in zip(images, written.pages, strict=True):
            for part in [json.dumps(axes).encode(), Path(name).name.encode()]:
                index.write(struct.pack("<I", len(part)) + part)
            index.write(struct.pack("<8I", page.dataoffsets[0], 9, 8, 0, 0, 0, 0, 0))


def test_ndtiff_over_two_files_with_named_channels_and_negative_slices():
    model, names = noise((3, 2, 2, 8, 9)), ["GFP", "DAPI"]
    images = [
        ({"time": t, "channel": names[c], "z": z - 1}, model[t, c, z])
        for t, c, z in np.ndindex(3, 2, 2)
    ]
    Path("in").mkdir()
    write_ndtiff("in/a_NDTiffStack.tif", [(images[9][0], noise((8, 9), seed=1)), *images[:7]])
    write_ndtiff("in/a_NDTiffStack_1.tif", images[7:])
    for source in ["in", "in/a_NDTiffStack_1.tif"]:
        equal(pixels(source), model)
    volume = ingested("in")
    assert (volume.channel_names, volume.time_step, sizes(volume)) == (
        ("GFP", "DAPI"),
        0.25,
        [0.5] * 2,
    )
    Path("in/a_NDTiffStack_1.tif").unlink()
    assert "a_NDTiffStack_1.tif is missing" in refusal("in/a_NDTiffStack.tif")


def test_other_axes_of_micro_manager_are_series():
    model = noise((2, 8, 9))
    write_pages(model, extratags=lambda at: [(51123, "s", 0, json.dumps({"Axes": {"angle": at}}))])
    assert "angle 1" in refusal("a.tif")
    equal(pixels("a.tif", series=1)[0, 0], model[1:])


def meta_series(seconds, z=0, light="GFP"):
    properties = {
        "acquisition-time-local": ("time", f"20240816 09:49:{seconds:02}.5"),
        "z-position": ("float", z),
        "_IllumSetting_": ("string", light),
        "spatial-calibration-state": ("bool", "on"),
        "spatial-calibration-units": ("string", "um"),
        "spatial-calibration-x": ("float", 0.5),
    }
    listed = (
        f'<prop id="{key}" type="{own[0]}" value="{own[1]}"/>' for key, own in properties.items()
    )
    return f"<MetaData><PlaneInfo>{''.join(listed)}</PlaneInfo></MetaData>"


def test_meta_series_pages_are_what_changes_between_them():
    model = noise((3, 8, 9))
    volume = ingested(write_pages(model, description=lambda at: meta_series(2 * at)))
    assert volume.time_step == 2
    equal(pixels("a.tif")[:, 0, 0], model)
    write_pages(model, description=lambda at: meta_series(at, z=3 * at))
    assert sizes(ingested("a.tif"), 3) == [3, 0.5, 0.5]
    assert "wavelengths" in refusal(
        write_pages(model, description=lambda at: meta_series(0, 0, at))
    )


def test_a_metamorph_experiment_that_was_stopped():
    keys = {"NDInfoFile": "Version 2.0", "DoTimelapse": "TRUE", "NTimePoints": 50, "DoWave": "TRUE"}
    keys |= {"NWavelengths": 3, "WaveName1": "A", "WaveName2": "B/2", "WaveName3": "C"}
    keys |= {"WaveDoZ3": "FALSE", "DoZSeries": "TRUE", "NZSteps": 2, "ZStepSize": 1.5}
    Path("e.nd").write_text("".join(f'"{key}", {value}\n' for key, value in keys.items()))
    model = noise((3, 3, 2, 8, 9))
    for t, c in np.ndindex(3, 3):
        name = f"e_w{c + 1}{['A', 'B-2', 'C'][c]}_t{t + 1}.TIF"
        write_pages(model[t, c, : 1 if c == 2 else 2], name, description=meta_series(10 * t))
    assert "without a z series" in refusal("e.nd")
    equal(pixels("e.nd", series=0), model[:, :2])
    equal(pixels("e.nd", series=1), model[:, 2:, :1])
    volume = ingested("e.nd", series=0)
    assert (volume.time_step, sizes(volume, 3)) == (10, [1.5, 0.5, 0.5])


@pytest.mark.parametrize(("stamps", "step"), [([0, 4, 8, 0], 4), ([0, 1, 8, 0], None)])
def test_an_lsm_run_that_was_stopped(stamps, step):
    model, record = noise((3, 2, 8, 9)), bytearray(512)
    struct.pack_into("<8I", record, 0, 0x0400494C, 512, 9, 8, 2, 1, 4, 1)
    struct.pack_into("<3d", record, 40, 5e-7, 5e-7, 2e-6)
    struct.pack_into("<H", record, 88, 6)
    struct.pack_into("<I", record, 132, 4096)
    write_pages(model.reshape(6, 8, 9), "a.lsm", extratags=[(34412, "B", 512, bytes(record))])
    whole = Path("a.lsm").read_bytes().ljust(8192, b"\0")
    whole = whole.replace(record, record[:132] + struct.pack("<I", 8192) + record[136:])
    Path("a.lsm").write_bytes(whole + struct.pack("<2I4d", 40, 4, *stamps))
    equal(pixels("a.lsm")[:3, 0], model)
    volume = ingested("a.lsm")
    assert (volume.time_step, sizes(volume, 3)) == (step, [2, 0.5, 0.5])


def test_fluoview_lists_its_dimensions():
    axes = [("X", 9, 0.5, "µm"), ("Y", 8, 0.5, "µm"), ("Z", 3, 2, "µm"), ("Ch", 2, 0, "")]
    listed = b"".join(
        struct.pack("<16sidd64s", name.encode(), length, 0, step, unit.encode("latin-1"))
        for name, length, step, unit in axes + [("", 1, 0, "")] * 6
    )
    header = (bytes(284) + listed).ljust(1500, b"\0")
    tags = [(34361, "B", 1500, header, True), (34362, "d", 8, [0] * 8)]
    tifffile.imwrite("a.tif", noise((6, 8, 9)), extratags=tags, **PLAIN)
    equal(pixels("a.tif")[0], tifffile.imread("a.tif"), strict=True)
    assert sizes(ingested("a.tif"), 3) == [2, 0.5, 0.5]


def test_olympus_sis_lists_its_dimensions():
    settings = text(33471, "[Dimension]\r\nTime=2\r\nZ=3\r\n[Z]\r\nZPos1=7\r\n[Time]\r\n")
    tifffile.imwrite("a.tif", noise((6, 8, 9)), **settings, **PLAIN)
    equal(pixels("a.tif")[:, 0], tifffile.imread("a.tif"), strict=True)


def test_scanimage():
    def write(first, *settings):
        lines = ["hChannels.channelSave = 1", "hStackManager.numSlices = 3", *settings]
        page = "frameNumberAcquisition = {}\nframeTimestamps_sec = {}\n".format
        software = "\n".join(f"SI.{line}" for line in lines)
        how = {"software": software, "description": lambda at: page(first + at, at / 2)}
        return write_pages(noise((6, 8, 9)), **how)

    assert ingested(write(7)).time_step == 1.5
    assert "within a volume" in refusal(write(8))
    assert "mroiEnable" in refusal(write(1, "hRoiManager.mroiEnable = true"))


def with_chunk(kind, content, before):
    Image.fromarray(noise((8, 9))).save("a.png")
    whole, chunk = Path("a.png").read_bytes(), kind + content
    at = whole.index(before) - 4
    chunk = struct.pack(">I", len(content)) + chunk + struct.pack(">I", zlib.crc32(chunk))
    Path("a.png").write_bytes(whole[:at] + chunk + whole[at:])
    return "a.png"


def test_rarer_chunks_of_png():
    assert sizes(ingested(with_chunk(b"sCAL", b"\x014e-9\x005e-9", b"IDAT"))) == [0.005, 0.004]
    exif = Image.Exif()
    exif[274] = 3
    assert "Orientation" in refusal(with_chunk(b"eXIf", exif.tobytes()[6:], b"IEND"))


def test_a_file_of_several_pictures_is_not_taken_for_its_first():
    first, second = (Image.fromarray(noise((8, 9, 3), seed=seed)) for seed in range(2))
    for is_apart in [False, True]:
        first.save("a.png", save_all=True, append_images=[second], default_image=is_apart)
        assert "animated" in refusal("a.png")
    first.save("a.jpg", "MPO", save_all=True, append_images=[second])
    assert "2 pictures" in refusal("a.jpg")
    with open("a.npy", "wb") as file:
        np.save(file, noise((8, 9))), np.save(file, noise((8, 9)))
    assert "several arrays" in refusal("a.npy")


def test_cmyk_jpeg_is_refused():
    Image.new("CMYK", (8, 8)).save("a.jpg")
    assert "CMYK" in refusal("a.jpg")
