"""A field of a table or a layout is obeyed, refused or at least named."""

import json
from pathlib import Path

import ambizarr as az
import pytest
from support import noise, save


def place(text):
    save("a.png", noise((4, 4)))
    Path("layout.txt").write_text(text)
    return az.ingest([], "v", positions="layout.txt", voxel_size=(25, 10, 10))


def tile(z=0, image=(), **more):
    levels = {"0": {"imageUrl": "a.png", **dict(image)}, "1": {"maskUrl": "unused.png"}}
    return {"z": z, "mipmapLevels": levels, "transforms": {"specList": []}, **more}


@pytest.mark.parametrize(
    ("layout", "name"),
    [
        ([tile(image={"maskLoaderType": "DYNAMIC_MASK"})], "maskLoaderType"),
        ([tile(image={"imageLoaderType": "H5_SLICE"})], "imageLoaderType"),
        ([tile(image={"imageSliceNumber": 3})], "imageSliceNumber"),
        ([tile(minIntensity=20, maxIntensity=20)], "intensity range"),
        ([tile(filterSpec={"className": "Invert"})], "filterSpec"),
        ([tile(channels=[{"name": "DAPI"}])], "channels"),
        ([tile(transforms={"type": "ref", "refId": "lens"})], "lens"),
        ([tile(transforms={"className": "a.ThinPlateSplineTransform"})], "ThinPlateSpline"),
        ({"scale": 0.5, "tileSpecs": [tile()]}, "scale"),
        ("file,z,Rotation (deg)\na.png,0,90\n", "Rotation"),
        ("file,z,x,y,unit\na.png,0,1,1,um\n", "unit"),
        ("file,z,row,col\na.png,0,0,1\n", "row"),
        ("unit = um\ndim = 2\na.png; ; (0, 0)\n", "unit"),
        ("a.png;0;0;0;0\na.png;0;0;25;1\na.png;0;0;75;2\n", "25 to 50 nm"),
    ],
)
def test_what_is_not_applied_is_refused_by_name(layout, name):
    with pytest.raises(ValueError, match=name):
        place(layout if isinstance(layout, str) else json.dumps(layout))
    assert not Path("v").exists()


def test_render_s_defaults_are_taken():
    assert place(json.dumps([tile(minIntensity=0, maxIntensity=255, channels=[])])).written == 1


def test_unknown_columns_are_named():
    report = place("file,z,y,x,Focus,row\na.png,0,1,1,0.3,0\n")
    assert "`Focus`, `row`" in " ".join(report.notices)
