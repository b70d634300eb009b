"""What the server tells the viewer: physical values, what is missing, and the labels of axes."""

import json
import shutil
from pathlib import Path

import ambizarr as az
import numpy as np
import pytest
import xarray as xr
import zarr
from support import ask, kill_ingest, noise, save, served

pytestmark = pytest.mark.filterwarnings("ignore:Consolidated metadata")
NAN = np.nan


def answer(urls, route):
    status, _, body = ask(urls["viewer"] + route)
    assert status == 200, body
    return body


def values(urls, path, box):
    return np.frombuffer(answer(urls, f"0/values/{path}?{box}"))[1:]


def test_values_are_as_the_cf_conventions_have_them():
    cases = [
        ("int16", [0, 5, 200], {"valid_range": [1, 100], "scale_factor": 0.5}, [NAN, 2.5, NAN]),
        ("float32", [0.1, 0.2, 0], {"valid_max": 0.1}, [np.float32(0.1), NAN, 0]),
        ("int16", [-7, -5, 3], {"_Unsigned": "true", "valid_range": [0, -6]}, [65529, NAN, 3]),
        ("int8", [-1, -2, 2], {"_Unsigned": "True", "_FillValue": 255}, [NAN, 254, 2]),
        ("uint8", [255, 1, 2], {"_Unsigned": "false"}, [-1, 1, 2]),
        ("int16", [1, 2, 3], {"scale_factor": "0.5", "add_offset": [10]}, [10.5, 11, 11.5]),
        # Limits that packing or unpacking has left behind.
        ("float32", [250, 260, 270], {"valid_range": [7500, 65535]}, [250, 260, 270]),
        ("int16", [0, 1, 2], {"valid_range": [185.0, 331.0], "add_offset": 200}, [200, 201, 202]),
    ]
    root = zarr.create_group("g")
    for number, (dtype, stored, attributes, _) in enumerate(cases):
        root.create_array(str(number), data=np.array([stored], dtype), attributes=attributes)
    with served("g") as urls:
        for number, case in enumerate(cases):
            np.testing.assert_array_equal(values(urls, number, "0:1,0:3"), case[3], str(case))
        runs = json.loads(answer(urls, "0/stored/0?1@0:1,0:3"))
        assert runs == [[0, 1, "missing"], [1, 2, "stored"], [2, 3, "missing"]]


def test_a_tile_that_a_mosaic_lacks_is_missing_and_a_black_one_is_not():
    rows = ["file,z,y,x"]
    for y, x, shade in [(0, 0, 60), (0, 4, 0), (4, 0, 90)]:
        rows.append(f"{save(f'{y}{x}.png', np.full((4, 4), shade, 'uint8'))},0,{y},{x}")
    Path("tiles.csv").write_text("\n".join(rows))
    az.ingest(None, "v", positions="tiles.csv")
    with served("v") as urls:
        np.testing.assert_array_equal(values(urls, "0", "0:1,0:8:4,0:8:4"), [60, 0, 90, NAN])


def test_an_axis_is_labelled_only_by_an_array_along_it():
    xr.Dataset(
        {"rain": (("run", "site", "row"), np.ones((2, 2, 2)))},
        {
            "run": ("other", [7, 8]),
            "town": ("site", np.array(["Ayr", "Ely"], object)),
            "height": ("site", [5.0, 9.0]),
            "lat": ("row", [50.0, 51.0]),
        },
    ).to_zarr("w")
    with served("w") as urls:
        found = json.loads(answer(urls, "state?rain"))["coordinates"]
        assert [own and own["path"] for own in found] == [None, "town", "lat"]


@pytest.mark.slow
def test_a_plates_stopped_field_stays_withheld_until_it_is_finished():
    plate = {"rows": [{"name": "A"}], "columns": [{"name": "1"}], "wells": [{"path": "A/1"}]}
    root = zarr.create_group("p", attributes={"ome": {"version": "0.5", "plate": plate}})
    well = {"version": "0.5", "well": {"images": [{"path": "0"}, {"path": "1"}]}}
    root.create_group("A/1", attributes={"ome": well})
    for z in range(3):
        save(f"in/z{z}.png", noise((8, 8), seed=z))
    az.ingest("in", "p/A/1/0")
    kill_ingest("in", 2)
    shutil.move("v", "p/A/1/1")
    with served("p") as urls:
        for _ in range(2):
            state = json.loads(answer(urls, "state"))
            assert (state["snapshot"], list(state["withheld"])) == (0, ["A/1/1"])
        az.ingest("in", "p/A/1/1")
        assert json.loads(answer(urls, "state"))["scenes"] == ["A/1/0", "A/1/1"]
