"""What instruments write, against the readers that their users trust."""

import json
import resource
import struct
import subprocess
from pathlib import Path

import ambizarr as az
import liffile
import mrcfile
import nd2
import numpy as np
import pytest
import tifffile
import zarr
from PIL import Image
from pylibCZIrw import czi
from rsciio import digitalmicrograph
from support import COMMAND, base, cli, document, equal, noise, refused, save

GREY = {"photometric": "minisblack"}
MISREAD = {
    "12-bit": None,
    "bioformats-rgb": None,
    "fei": (4, 4, "nanometer"),
    "imagej-angstrom": (2, 0.5, 0.5, "angstrom"),
    "imagej-latin1": (2, 0.5, 0.5, "micrometer"),
    "imagej-order": None,
    "jpeg-preview": None,
    "old-lzw": None,
    "ome-no-thickness": None,
    "ome-plane-order": None,
    "pyramid-as-pages": None,
    "resolution": (0.5, 0.5, "micrometer"),
    "scanimage": None,
    "thumbnail-first": None,
}


def ingested(source, **options):
    return az.ingest(source, "v", overwrite=True, form="bounds", **options).volume


@pytest.mark.slow
@pytest.mark.parametrize(("name", "size"), MISREAD.items())
def test_a_tiff_means_what_its_dialect_says(data, name, size):
    report = az.ingest(data / f"faults/tiff/{name}.tif", "v")
    equal(base()[...], np.load(data / f"faults/tiff/{name}.npy"), strict=True)
    if size:
        assert (*report.volume.voxel_size, report.volume.unit)[-len(size) :] == size
    told = {"ome-no-thickness": "thickness", "pyramid-as-pages": "previews"}.get(name, "")
    assert told in " ".join(report.notices)


def test_an_image_over_many_files_is_given_by_any_of_them(data):
    folder = data / "faults/tiff/ome-companion"
    for source in [folder, *folder.iterdir()]:
        equal(ingested(source).levels[0][...], np.load(f"{folder}.npy"))


@pytest.mark.parametrize("axes", ["TCZYX", "TZCYX", "CZTYX", "ZTCYX"])
def test_five_dimensions_in_any_order(axes):
    model = noise((2, 3, 4, 10, 12), "uint16")
    stored = model.transpose(["TCZYX".index(axis) for axis in axes])
    metadata = {"axes": axes, "TimeIncrement": 2, "TimeIncrementUnit": "min"}
    metadata["Channel"] = {"Name": ["DAPI", "<GFP>", "Cy5"]}
    tifffile.imwrite("a.ome.tif", stored, metadata=metadata, **GREY)
    tifffile.imwrite("shaped.tif", stored, metadata={"axes": axes}, **GREY)
    np.save("a.npy", stored)
    volume = ingested("a.ome.tif")
    equal(volume.levels[0][...], model, strict=True)
    assert (volume.time_step, volume.channel_names) == (120, ("DAPI", "<GFP>", "Cy5"))
    equal(ingested("shaped.tif").levels[0][...], model)
    equal(ingested("a.npy", axes=axes.lower()).levels[0][...], model)


@pytest.mark.parametrize(
    ("dtype", "settings"),
    [
        ("uint16", {"bitspersample": 10}),
        ("uint16", {"bitspersample": 14}),
        ("float16", {"compression": "zlib"}),
        ("uint8", {"compression": "jpeg", "tile": (16, 16)}),
    ],
    ids=str,
)
def test_rarer_samples(dtype, settings):
    tifffile.imwrite("a.tif", noise((5, 33, 47), dtype), **GREY, **settings)
    error = ingested("a.tif").levels[0][...].astype(float) - tifffile.imread("a.tif")
    assert np.abs(error).max() <= (settings.get("compression") == "jpeg")


def ome_xml(planes, sizes='SizeZ="3" SizeC="2" SizeT="1"'):
    return (
        '<?xml version="1.0"?><OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06">'
        '<Image ID="Image:0"><Pixels ID="Pixels:0" DimensionOrder="XYZCT" Type="uint8" '
        f'SizeX="9" SizeY="8" {sizes}>{planes}</Pixels></Image></OME>'
    )


@pytest.mark.parametrize(
    "planes",
    [
        "<TiffData/>",
        '<TiffData PlaneCount="6"/>',
        '<TiffData IFD="3" PlaneCount="3"/><TiffData IFD="0" FirstC="1" PlaneCount="3"/>',
        "".join(
            f'<TiffData IFD="{5 - at}" FirstZ="{at % 3}" FirstC="{at // 3}"/>' for at in range(6)
        ),
    ],
    ids=["bare", "counted", "runs", "single"],
)
def test_every_form_of_tiff_data(planes):
    tifffile.imwrite(
        "a.ome.tif", noise((6, 8, 9)), description=ome_xml(planes), metadata=None, ome=False
    )
    equal(ingested("a.ome.tif").levels[0][...], tifffile.imread("a.ome.tif"), strict=True)


def test_an_image_with_a_file_for_each_channel():
    model, uuid = noise((2, 3, 8, 9)), '<UUID FileName="c{0}.ome.tif">urn:uuid:{0}</UUID>'
    part = '<TiffData FirstC="{0}" PlaneCount="3">' + uuid + "</TiffData>"
    Path("in").mkdir()
    for c in range(2):
        xml = ome_xml(part.format(0) + part.format(1))
        tifffile.imwrite(
            f"in/c{c}.ome.tif", model[c], description=xml, metadata=None, ome=False, **GREY
        )
    for source in ["in", "in/c1.ome.tif"]:
        equal(ingested(source).levels[0][...], model)


def test_micro_manager_pages_say_their_places():
    model = noise((2, 2, 3, 8, 9))
    with tifffile.TiffWriter("a.tif") as file:
        for t, c, z in np.random.default_rng(0).permutation(list(np.ndindex(2, 2, 3))).tolist():
            place = {"FrameIndex": t, "ChannelIndex": c, "SliceIndex": z, "PositionIndex": 0}
            tag = (51123, "s", 0, json.dumps(place | {"PixelSizeUm": 0.5}))
            file.write(model[t, c, z], extratags=[tag], metadata=None)
    volume = ingested("a.tif")
    equal(volume.levels[0][...], model)
    assert volume.voxel_size[-1] == 0.5


def test_a_metamorph_stack_has_one_directory():
    model = noise((5, 8, 9), "uint16")
    planes = (33629, "2I", 15, [2, 1, 2450000, 0, 2450000, 0] * 5)
    tags = [(33628, "I", 2, [0, 0]), planes, (33630, "2I", 5, [500, 1] * 5)]
    tifffile.imwrite("a.stk", model, truncate=True, extratags=tags, **GREY)
    with tifffile.TiffFile("a.stk") as file:
        found = file.pages[0].tags
        text, counts = found[270], [(found[33628].offset + 4, 1), (found[33629].offset + 4, 5)]
    with open("a.stk", "r+b") as file:
        for at, count in counts:
            file.seek(at), file.write(struct.pack("<I", count))
        file.seek(text.valueoffset), file.write(b" " * (text.count - 1))
    equal(ingested("a.stk").levels[0][...], tifffile.imread("a.stk"), strict=True)


def test_an_aperio_slide_has_one_section():
    slide, head = noise((256, 320, 3)), "Aperio Image Library v12\r\n"
    with tifffile.TiffWriter("a.svs") as file:
        how = {"photometric": "rgb", "metadata": None}
        file.write(
            slide, tile=(64, 64), description=f"{head}320x256|AppMag = 20|MPP = 0.499", **how
        )
        file.write(slide[::8, ::8], description=f"{head}320x256 -> 40x32", **how)
        file.write(slide[::4, ::4], tile=(64, 64), description=f"{head}320x256 -> 80x64", **how)
        file.write(noise((30, 30, 3)), description=f"{head}label 30x30", subfiletype=1, **how)
    volume = ingested("a.svs")
    equal(volume.levels[0][...], np.moveaxis(slide, 2, 0)[:, None])
    assert volume.voxel_size[-1] == 0.499


def test_a_zeiss_tag_gives_the_pixel_size():
    text = "0\r\nAP_IMAGE_PIXEL_SIZE\r\nImage Pixel Size = 3.722 nm\r\n"
    tifffile.imwrite("a.tif", noise((8, 9)), extratags=[(34118, "s", 0, text)], metadata=None)
    volume = ingested("a.tif")
    assert (volume.voxel_size[-1], volume.unit) == (3.722, "nanometer")


def test_a_mask_among_grey_sections_is_pointed_out():
    save("in/z0.png", noise((8, 8)))
    Image.fromarray(np.ones((8, 8), bool)).save("in/z1.png")
    refused("ingest", "in", "v", saying=["z1.png", "bit", "--allow-mixed"])
    notices = " ".join(az.ingest("in", "v", allow_mixed=True).notices)
    assert base()[1].max() == 255 or "z1.png" in notices


@pytest.mark.parametrize("name", ["example-zstack.nd2", "example-multichannel.nd2"])
def test_nd2(data, name):
    volume = ingested(data / "instruments" / name)
    with nd2.ND2File(data / "instruments" / name) as file:
        equal(volume.levels[0][...].squeeze(), file.asarray(), strict=True)
        assert volume.channel_names == tuple(own.channel.name for own in file.metadata.channels)
        known = 3 if "Z" in file.sizes else 2
        assert volume.voxel_size[::-1][:known] == pytest.approx(file.voxel_size()[:known])


@pytest.mark.slow
def test_lif_lists_its_images_and_takes_one(data):
    path = data / "instruments/xz-example.lif"
    refused("ingest", path, "v", saying=["3 images", "--series", "xzt"])
    with liffile.LifFile(path) as file:
        for series, image in enumerate(file.images):
            order = [image.dims.index(axis) for axis in "TCZYX" if axis in image.dims]
            volume = ingested(path, series=series)
            equal(volume.levels[0][...].squeeze(), image.asarray().transpose(order).squeeze())
            for axis, size in zip("XYZ", volume.voxel_size[::-1], strict=False):
                if axis in image.dims:
                    assert size == pytest.approx(abs(np.diff(image.coords[axis])[0]) * 1e6)


def test_mrc_and_digital_micrograph(data):
    volume = ingested(data / "instruments/EMD-3197.map")
    equal(volume.levels[0][...], mrcfile.read(data / "instruments/EMD-3197.map"), strict=True)
    assert (*volume.voxel_size, volume.unit) == (11.4, 11.4, 11.4, "angstrom")
    for dtype in ["int8", "int16", "uint16", "float16"]:
        mrcfile.write("a.mrc", model := noise((3, 5, 7), dtype), overwrite=True)
        equal(ingested("a.mrc").levels[0][...], model)
    [signal] = digitalmicrograph.file_reader(data / "instruments/stack.dm3")
    volume = ingested(data / "instruments/stack.dm3")
    equal(volume.levels[0][...], signal["data"])
    assert volume.voxel_size[-1] == pytest.approx(signal["axes"][-1]["scale"])


def test_a_czi_mosaic_is_placed_by_its_own_positions():
    planes = [{"T": t, "C": c, "Z": z} for t, c, z in np.ndindex(2, 2, 3)]
    with czi.create_czi("a.czi") as file:
        for seed, plane in enumerate(planes):
            for corner in [(-30, 5), (10, 9), (-25, 40)]:
                tile = noise((32, 40, 1), "uint16", seed * 100 + corner[1])
                file.write(tile, location=corner, plane=plane)
        file.write_metadata(
            channel_names={0: "A", 1: "B"}, scale_x=2e-7, scale_y=2e-7, scale_z=1e-6
        )
    volume = ingested("a.czi", memory="4KiB")
    with czi.open_czi("a.czi") as file:
        for plane in planes:
            equal(volume.levels[0][tuple(plane.values())], file.read(plane=plane)[..., 0])
    assert volume.voxel_size[2:] == pytest.approx((1, 0.2, 0.2))
    assert volume.channel_names == ("A", "B")


@pytest.mark.parametrize("version", [2, 3])
def test_a_zarr_array_is_a_source(version):
    model = noise((5, 20, 30), "uint16")
    zarr.create_array("a.zarr", data=model, chunks=(2, 8, 8), zarr_format=version)
    equal(ingested("a.zarr").levels[0][...], model, strict=True)


def test_an_unsupported_file_is_named_as_such():
    Path("a.h5").write_bytes(b"\x89HDF\r\n\x1a\n" + bytes(100))
    refused("ingest", "a.h5", "v", saying=["a.h5", "unsupported format"])
    assert not Path("v").exists()


def test_a_header_that_claims_too_much_is_refused_under_a_memory_cap(data):
    mrcfile.write("a.mrc", noise((2, 4, 4), "int16"))
    Path("a.mrc").write_bytes(struct.pack("<3i", *[60000] * 3) + Path("a.mrc").read_bytes()[12:])
    tifffile.imwrite("a.tif", noise((4, 4)), description="ImageJ=1.5\nimages=2000000000\n")
    with tifffile.TiffFile("a.tif", mode="r+") as file:
        file.pages[0].tags["ImageWidth"].overwrite(2**31)
    for name in ["example-zstack.nd2", "xz-example.lif", "stack.dm3"]:
        whole = (data / "instruments" / name).read_bytes()
        Path(name).write_bytes(whole[: len(whole) // 8])
    for source in [path.name for path in Path().iterdir()]:
        done = subprocess.run(
            [COMMAND, "ingest", source, "v", "--series", "0"],
            capture_output=True,
            text=True,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (1 << 30,) * 2),
        )
        assert done.returncode == 1 and source in done.stderr, done.stderr


def test_rgb_shows_as_colour():
    ingested(save("a.png", noise((4, 4, 3))))
    omero = document("v")["attributes"]["ome"]["omero"]
    assert [own["color"] for own in omero["channels"]] == ["FF0000", "00FF00", "0000FF"]


@pytest.mark.parametrize("name", ["out.ome.tif", "out.tif"])
def test_a_region_leaves_as_a_calibrated_tiff(name):
    model, names = noise((2, 3, 4, 10, 12), "uint16"), ["a", "b<", "µ"]
    volume = az.create_volume(
        "v", "uint16", (2, 0.5, 0.25), "um", time_step=30, channel_names=names
    )
    volume.write(model, (-1, 0, -2, 0, 0))
    cli("read", "v", name)
    with tifffile.TiffFile(name) as file:
        series = file.series[0]
        assert series.kind == ("ome" if "ome" in name else "imagej")
        equal(series.asarray().transpose([series.axes.index(axis) for axis in "TCZYX"]), model)
    back = az.ingest(name, "back").volume
    assert (back.voxel_size, back.unit) == ((30, 1, 2, 0.5, 0.25), "micrometer")
    assert "ome" not in name or list(back.channel_names) == names
