"""All the images of a file as one collection, each at its place on the stage."""

import shutil
from pathlib import Path

import ambizarr as az
import liffile
import made_up_instruments as made_up
import ngff_zarr
import numpy as np
import ome_types
import pytest
import tifffile
import zarr
from ome_zarr_models.v05.bioformats2raw import BioFormats2Raw
from pylibCZIrw import czi
from support import base, document, equal, files, noise, refused, save, served


def positions(path, seed=0, size=0.5):
    """An OME-TIFF of two images, the second with no position. Gives their pixels."""
    pixels = [noise((2, 6, 8), seed=seed), noise((3, 4, 4), "uint16", seed)]
    sizes = {"PhysicalSizeZ": 2, "PhysicalSizeY": size, "PhysicalSizeX": size} if size else {}
    stage = {"PositionZ": [7, 9], "PositionY": [-20.5] * 2, "PositionX": [1000] * 2}
    stage |= {f"{name}Unit": ["µm"] * 2 for name in stage}
    described = [{"Name": "left <1>", "Plane": stage}, {"Name": "right"}]
    Path(path).parent.mkdir(exist_ok=True)
    with tifffile.TiffWriter(path, ome=True) as file:
        for own, more in zip(pixels, described, strict=True):
            file.write(own, photometric="minisblack", metadata={"axes": "ZYX"} | sizes | more)
    return pixels


def images(path="c"):
    """Each image's name and translation in z, y and x, once the collection is seen to be valid."""
    paths = BioFormats2Raw.from_zarr(zarr.open_group(path, mode="r")).image_paths
    assert document(f"{path}/OME")["attributes"]["ome"]["series"] == paths
    described = ome_types.from_xml(Path(path, "OME/METADATA.ome.xml")).images
    found = []
    for own, xml in zip(paths, described, strict=True):
        image = ngff_zarr.from_ngff_zarr(f"{path}/{own}", validate=True).images[0]
        name = document(f"{path}/{own}")["attributes"]["ome"]["multiscales"][0].get("name")
        assert (xml.id, xml.name, bool(xml.pixels.metadata_only)) == (f"Image:{own}", name, True)
        assert (xml.pixels.size_z, xml.pixels.size_y, xml.pixels.size_x) == image.data.shape[-3:]
        found.append((name, [image.translation[axis] for axis in "zyx"]))
    return found


def test_each_image_is_named_and_placed_and_a_repeat_skips_it():
    pixels = positions("scan_z5.ome.tif")
    assert az.ingest("scan_z5.ome.tif", "c", series="all").volumes == ("0", "1")
    assert images() == [("left <1>", [7, -20.5, 1000]), ("right", [0, 0, 0])]
    equal(base("c/0")[...], pixels[0]), equal(base("c/1")[...], pixels[1])
    before = files("c")
    assert az.ingest("scan_z5.ome.tif", "c", series="all").skipped == 5
    assert files("c") == before and az.verify("c") and az.status("c")
    with pytest.raises(ValueError, match='series="all"'):
        az.ingest("scan_z5.ome.tif", "c")
    az.ingest("c", "again", series="all")
    assert images("again") == images()


@pytest.mark.parametrize(
    ("size", "options", "place"),
    [
        (None, {}, [0, 0, 0]),
        (None, {"voxel_size": (1, 3, 3), "unit": "um"}, [7, -20.5, 1000]),
        (0.5, {"voxel_size": (90, 40, 40), "unit": "nm"}, [7e3, -20.5e3, 1e6]),
    ],
)
def test_a_position_needs_a_unit_and_keeps_to_the_stage(size, options, place):
    positions("a.ome.tif", size=size)
    az.ingest("a.ome.tif", "c", series="all", **options)
    assert images()[0][1] == place


def test_scenes_lie_where_the_czi_has_them():
    with czi.create_czi("a.czi") as file:
        for scene, corner in enumerate([(-40, 10), (100, 30)]):
            file.write(noise((6, 8, 1), seed=scene), location=corner, scene=scene)
        file.write_metadata(scale_x=2e-6, scale_y=2e-6)
    az.ingest("a.czi", "c", series="all")
    assert [own[1] for own in images()] == [[0, 20, -80], [0, 60, 200]]
    equal(base("c/1")[0], noise((6, 8), seed=1))


def test_a_lif_image_lies_at_its_tiles_position():
    scan = '<Attachment Name="TileScanInfo" FlipX="1" FlipY="0" SwapXY="0">'
    scan += '<Tile FieldX="0" FieldY="0" PosX="0.002" PosY="0.001"/></Attachment>'
    dimensions = [(1, 8, 1, 7e-6, "m"), (2, 6, 8, 5e-6, "m")]
    made_up.lif("a.lif", noise((6, 8)).tobytes(), [(8, 0, 0)], dimensions, scan)
    az.ingest("a.lif", "c", series="all")
    assert images() == [("a", [0, 1000, -2000])]


@pytest.mark.slow
def test_a_real_lif_gives_all_its_images(data):
    source = data / "instruments/xz-example.lif"
    az.ingest(source, "c", series="all", sync=False)
    with liffile.LifFile(source) as file:
        assert [own[0] for own in images()] == [image.name for image in file.images]
        for number, image in enumerate(file.images):
            assert base(f"c/{number}")[...].sum() == image.asarray().sum()


def test_a_folder_keeps_its_files_apart_unless_a_pattern_joins_them():
    late = positions("in/t1.ome.tif", seed=1)
    az.ingest("in", "c", series="all")
    az.ingest("in", "joined", series="all", pattern="t{t}.ome.tif")
    early = positions("in/t0.ome.tif")
    az.ingest("in", "c", series="all"), az.ingest("in", "joined", series="all")
    names = [f"t{t}.ome.tif: {name}" for t in (1, 0) for name in ("left <1>", "right")]
    assert [own[0] for own in images()] == names
    equal(base("c/3")[...], early[1])
    assert [own[0] for own in images("joined")] == ["left <1>", "right"]
    equal(base("joined/1")[...], np.stack([early[1], late[1]]))
    refused("ingest", "in", "v", saying=["--series all", "`right`"])


def test_a_set_of_files_gives_each_image_once():
    image = (
        '<Image ID="Image:{0}" Name="Pos{0}"><Pixels ID="Pixels:{0}" DimensionOrder="XYZCT" '
        'Type="uint8" SizeX="8" SizeY="6" SizeZ="1" SizeC="1" SizeT="1"><TiffData IFD="0">'
        '<UUID FileName="Pos{0}.ome.tif">urn:uuid:{0}</UUID></TiffData></Pixels></Image>'
    )
    Path("in").mkdir()
    for number in range(3):
        xml = f'<OME UUID="urn:uuid:{number}">{"".join(map(image.format, range(3)))}</OME>'
        pixels = noise((6, 8), seed=number)
        tifffile.imwrite(f"in/Pos{number}.ome.tif", pixels, description=xml, metadata=None)
    az.ingest("in", "c", series="all")
    assert az.ingest("in/Pos1.ome.tif", "c", series="all").skipped == 3
    assert [own[0] for own in images()] == ["Pos0", "Pos1", "Pos2"]
    equal(base("c/2")[0], noise((6, 8), seed=2))


def test_fields_without_wells_make_a_collection():
    for field in (10, 2):
        save(f"in/pos{field}_z0.png", noise((6, 8), seed=field))
    az.ingest("in", "c", pattern="pos{field}_z{z}.png")
    az.ingest(save("z0.png", noise((2, 2))), "c/2")
    save("in/pos1_z0.png", noise((6, 8))), save("in/pos2_z1.png", noise((6, 8)))
    az.ingest("in", "c")
    assert [own[0] for own in images()] == ["field 2", "field 10", None, "field 1"]
    assert base("c/0").shape == (2, 6, 8)
    with pytest.raises(ValueError, match="the next is 4"):
        az.create_volume("c/9")


def test_a_type_that_ome_xml_lacks_leaves_out_the_xml():
    positions("in/a.ome.tif")
    np.save("in/b.npy", noise((6, 8), "int64"))
    assert az.ingest("in", "c", series="all").volumes == ("0", "1", "2")
    assert not Path("c/OME/METADATA.ome.xml").exists()


@pytest.mark.slow
def test_a_watcher_adds_each_files_images():
    positions("in/a.ome.tif")
    save("in/snap_12.png", noise((6, 8)))
    assert az.ingest("in", "c", series="all", watch=True, stop=lambda: True).written == 6
    assert len(images()) == 3 and base("c/2").shape == (1, 6, 8)


@pytest.mark.slow
def test_copies_keep_a_collection():
    positions("a.ome.tif")
    az.ingest("a.ome.tif", "c", series="all")
    az.copy("c", "old", ome_version="0.4"), az.copy("c", "c.ozx")
    assert zarr.open_group("old/OME", mode="r").attrs["series"] == ["0", "1"]
    shutil.unpack_archive("c.ozx", "unpacked", "zip")
    with served("c") as urls:
        az.copy(urls["zarr"], "fetched")
    assert images("unpacked") == images("fetched") == images()
