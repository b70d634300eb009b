"""Files that would not agree with their volume, their layout, or their use as labels."""

import json
import shutil
from pathlib import Path

import ambizarr as az
import mrcfile
import numpy as np
import pytest
import tifffile
from distributed import Client, LocalCluster
from PIL import Image
from support import ROOT, base, cli, document, equal, noise, refused, save

IDS = np.array([[0, 1], [2, 1]], "uint8")
GREYS = [0, 255, 128]
FLIPPED = {"extratags": [(274, "H", 1, 4)]}
SIGNED = "ImageJ=1.54f\ncf=0\nc0=-32768.0\nc1=1.0\n"


def tiff(name, pixels, **how):
    tifffile.imwrite(name, pixels, **{"metadata": None, "photometric": "minisblack"} | how)
    return name


def imagej(name, pixels, **fields):
    tifffile.imwrite(name, pixels, imagej=True, resolution=(2, 2), metadata={"unit": "um"} | fields)
    return name


def indexed(name):
    image = Image.fromarray(IDS)
    image.putpalette(np.repeat(GREYS, 3).tolist())
    image.save(name)
    return name


def geometry(path="v"):
    """The units, the scales and the translations of level 0."""
    image = document(path)["attributes"]["ome"]["multiscales"][0]
    scale, translation = image["datasets"][0]["coordinateTransformations"]
    return [axis.get("unit") for axis in image["axes"]], scale["scale"], translation["translation"]


def test_an_old_volume_refuses_files_that_are_now_read_otherwise():
    shutil.copytree(ROOT / "tests/promises/0.2.0/volume", "v")
    plane = noise((2, 2), base().dtype)
    with mrcfile.new("a.mrc", plane.astype("uint16")) as file:
        file.header.mapc, file.header.mapr = 2, 1
    fields = {
        tiff("a.tif", plane, **FLIPPED): "Orientation",
        tiff("a.ome.tif", plane, ome=True, metadata={}, **FLIPPED): "Orientation",
        tiff("b.tif", plane.astype("uint16"), description=SIGNED): "ImageJ calibration",
        indexed("a.png"): "palette",
        "a.mrc": "MAPC",
    }
    # A write by this release does not make the volume one of its own.
    az.ingest(tiff("plain.tif", plane), "v", at=20)
    for name, field in fields.items():
        refused("ingest", name, "v", "--at", 21, saying=[name, field, "--overwrite"])
    cli("ingest", "a.tif", "v", "--at", 21, "--allow-mixed")
    az.ingest("a.tif", "v", overwrite=True)
    az.ingest("a.ome.tif", "v", at=1)
    equal(base()[...], [plane[::-1]] * 2)


@pytest.mark.parametrize("name", ["a.png", "a.tif", "signed.tif"])
def test_a_label_keeps_its_indices_when_drawn_again(name):
    az.ingest(save("image.png", noise((2, 4))), "v")
    if name == "signed.tif":
        tiff(name, IDS.astype("uint16"), description=SIGNED)
    else:
        az.ingest(indexed(name), "greys")
        equal(base("greys")[0], np.take(GREYS, IDS))
    shutil.copy(name, f"over-{name}")
    for x, right in [(1, [[0, 0, 1], [2, 2, 1]]), (2, np.hstack([IDS, IDS]))]:
        Path("at.csv").write_text(f"file,z,y,x\n{name},0,0,0\nover-{name},0,0,{x}\n")
        az.ingest(
            f"over-{name}" if x == 2 else None, "v", positions="at.csv", label="m", replace=x == 2
        )
        equal(base("v/labels/m")[0, :, : 2 + x], right)


@pytest.mark.slow
def test_a_label_keeps_its_indices_on_dask():
    az.ingest(save("image.png", noise((2, 2))), "v")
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
        az.ingest(indexed("a.png"), "v", label="m", client=client)
    equal(base("v/labels/m")[0], IDS)


@pytest.mark.parametrize(
    ("field", "axes", "saying"),
    [("spacing", "ZYX", "thickness"), ("finterval", "TYX", "time step")],
)
def test_a_stack_of_another_step_is_refused(field, axes, saying):
    pattern = {"pattern": f"{{{axes[0].lower()}}}.tif"}
    for at, step in [(0, 1), (2, 1.005), (4, 5)]:
        imagej(f"{at}.tif", noise((2, 4, 6)), axes=axes, **{field: step})
    with pytest.raises(ValueError, match=rf"4\.tif.*{saying}.*allow_mixed"):
        az.ingest(["0.tif", "4.tif"], "w", **pattern)
    az.ingest("0.tif", "v", **pattern)
    with pytest.raises(ValueError, match=saying):
        az.ingest("4.tif", "v")
    assert az.ingest("2.tif", "v").written == 2
    assert az.ingest("4.tif", "v", allow_mixed=True).written == 2


def test_significant_bits_are_the_bit_depth():
    for z, bits in enumerate([12, 16]):
        tiff(f"z{z}.tif", noise((4, 6), "uint16"), ome=True, metadata={})
        xml = tifffile.tiffcomment(f"z{z}.tif")
        tifffile.tiffcomment(
            f"z{z}.tif", xml.replace("<Pixels ", f'<Pixels SignificantBits="{bits}" ')
        )
    refused("ingest", "z0.tif", "z1.tif", "v", saying=["16-bit", "12-bit", "--allow-mixed"])


def test_xml_that_would_expand_is_refused():
    xml = tifffile.tiffcomment(tiff("a.tif", noise((2, 4, 6)), ome=True, metadata={"axes": "ZYX"}))
    tifffile.tiffcomment("a.tif", xml.replace("<OME", '<!DOCTYPE OME [<!ENTITY a "b">]><OME', 1))
    refused("ingest", "a.tif", "v", saying=["<!ENTITY"])
    tifffile.tiffcomment("a.tif", xml.replace("<TiffData", '<TiffData IFD="1"/><TiffData', 1))
    refused("ingest", "a.tif", "v", saying=["two pages for one plane"])


def test_layouts_of_stored_pixels_refuse_turned_tiles():
    tiff("a.tif", IDS, **FLIPPED)
    Path("fiji.txt").write_text("dim = 2\na.tif; ; (0.0, 0.0)\n")
    affine = {"className": "mpicbg.trakem2.transform.AffineModel2D", "dataString": "1 0 0 1 0 0"}
    spec = {"tileId": "a", "z": 0, "mipmapLevels": {"0": {"imageUrl": "a.tif"}}}
    spec["transforms"] = {"type": "list", "specList": [affine | {"type": "leaf"}]}
    Path("render.json").write_text(json.dumps([spec]))
    for layout in ["fiji.txt", "render.json"]:
        refused("ingest", "v", "--positions", layout, saying=["a.tif", "Orientation"])
    Path("at.csv").write_text("file,z,y,x\na.tif,0,0,0\n")
    az.ingest(None, "v", positions="at.csv")
    equal(base()[0], IDS[::-1])


def test_scifio_lists_its_axes():
    pages = noise((6, 4, 5))
    text = "SCIFIO=0.45.0\naxes=X,Y,Z,{}\nlengths=5,4,3,2\nimages=6\nchannels=2\nslices=3\n".format
    az.ingest(tiff("a.tif", pages, description=text("Channel")), "v")
    equal(base()[...], pages.reshape(2, 3, 4, 5))
    refused(
        "ingest",
        tiff("b.tif", pages, description=text("Lifetime")),
        "w",
        saying=["Lifetime", "--axes"],
    )


def test_imagej_rows_that_are_times_or_inverted():
    az.ingest(imagej("a.tif", IDS, yunit="sec"), "v")
    assert geometry()[:2] == ([None, None, "micrometer"], [1, 1, 0.5])
    az.ingest(imagej("b.tif", IDS, xorigin=-4, yorigin=3, inverty=True), "w")
    assert geometry("w")[2] == [0, 0, 2]


def test_a_stopped_scanimage_run_gives_its_planes():
    pages = noise((7, 4, 6), "int16")
    software = "SI.hChannels.channelSave = 1\nSI.hStackManager.actualNumSlices = 3"
    az.ingest(tiff("a.tif", pages, description="frameNumbers = 1", software=software), "v")
    equal(base()[...], np.concatenate([pages, 0 * pages[:2]]).reshape(3, 3, 4, 6))


def test_sbemimage_gives_the_thickness():
    rows = [f"{imagej(f's{z}.tif', IDS)};0;0;{100 + 25 * z};{z}\n" for z in range(3)]
    Path("imagelist_a.txt").write_text("".join(rows))
    az.ingest(None, "v", positions="imagelist_a.txt")
    assert geometry()[:2] == (["micrometer"] * 3, [0.025, 0.5, 0.5])
