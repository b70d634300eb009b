"""What a copy carries, cuts and keeps to itself."""

import json
import os
import subprocess
import sys
from pathlib import Path

import ambizarr as az
import made_up_segy
import numpy as np
import pytest
import zarr
from support import base, cli, document, equal, files, levels, noise, other_python, refused, save

pytestmark = pytest.mark.filterwarnings("ignore:Consolidated metadata")


def put(path, content=b"text"):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(content)


def all_bytes(path):
    return b"".join(file.read_bytes() for file in Path(path).rglob("*") if file.is_file())


@pytest.mark.parametrize(
    "flags", [[], ["--zarr-format", "2"], ["--form", "plain", "--link"], ["--rebuild-levels"]]
)
def test_files_that_are_not_zarr_are_copied(flags):
    root = zarr.create_group("g")
    root.create_group("points").create_group("cells")
    root.create_array("a", data=noise(4), chunks=(2,))
    az.create_volume("g/image", levels=2).write(noise((2, 8, 8)), (0, 0, 0))
    zarr.create_array("g/no/group/b", data=noise(3))
    others = {
        "ro-crate-metadata.json": b"{}",
        "points/cells/points.parquet/part.0.parquet": bytes(range(256)),
        "OME/METADATA.ome.xml": b"<OME/>",
        "a/README": b"",
        "image/notes/0": b"no chunk",
    }
    for name, content in others.items():
        put(f"g/{name}", content)
    cli("copy", "g", "new", *flags)
    assert {name: Path("new", name).read_bytes() for name in others} == others
    equal(zarr.open_array("new/no/group/b", mode="r")[...], noise(3))
    assert bool(list(Path("new").rglob("zarr.json"))) != ("2" in flags)
    assert files("new")["ro-crate-metadata.json"] != files("g")["ro-crate-metadata.json"]
    assert az.verify("new")


def test_other_files_go_through_an_object_store(place):
    zarr.create_group("g")
    put("g/tables/cells.csv")
    put("g/empty", b"")
    for _ in range(2):
        cli("copy", "g", place.path, "--overwrite", *place.flags)
    cli("copy", place.path, "back", *place.flags)
    assert Path("back/tables/cells.csv").read_bytes() == b"text"
    assert Path("back/empty").read_bytes() == b""


@pytest.mark.skipif(sys.platform != "linux", reason="other systems lack such files")
def test_odd_files_neither_hang_a_copy_nor_vanish():
    zarr.create_group("g")
    os.mkfifo("g/pipe")
    put("g/large", bytes(16 << 20))
    cli("copy", "g", "twin", "--link")
    assert Path("twin/large").samefile("g/large")
    put(os.fsdecode(b"g/caf\xe9.csv"))
    refused("copy", "g", "new", saying=["caf", "not UTF-8"])


def ragged_group():
    zarr.create_group("g")
    for name, lower, upper in [("long", -4, 12), ("late", 3, 9), ("plain", 0, 20)]:
        made = az.create_array(
            f"g/{name}", upper - lower, "int32", 4, lower=lower, dimension_names=["t"]
        )
        made[...] = range(lower, upper)
    made = az.create_array("g/main", (10, 2), "int32", (4, 2), lower=(-2, 0), dimension_names="tx")
    made[...] = np.arange(-2, 8)[:, None]


@pytest.mark.parametrize("lower, upper", [(-2, 8), (1, 6), (1, None), (None, 8)])
def test_a_region_cuts_every_array_at_the_same_coordinates(lower, upper):
    ragged_group()
    az.copy("g", "new", region=slice(lower, upper))
    for name in ["long", "late", "plain"]:
        whole, part = az.open_array(f"g/{name}")[...], az.open_array(f"new/{name}")
        kept = [at for at in whole if (lower or -99) <= at < (upper or 99)]
        assert (part[...].tolist(), part.lower[0]) == (kept, kept[0])


def test_an_index_means_one_coordinate_in_a_plain_region():
    ragged_group()
    with pytest.raises(ValueError, match="late: has no missing value"):
        az.copy("g", "new", region="1:6", form="plain")
    az.open_array("g/late", "r+").attrs["_FillValue"] = 99
    az.copy("g", "new", region="1:6", form="plain")
    found = {name: array[...].tolist() for name, array in zarr.open_group("new").arrays()}
    assert found["long"] == found["plain"] == [1, 2, 3, 4, 5] and found["late"] == [99, 99, 3, 4, 5]


def test_old_zarr_python_finds_every_consolidated_array():
    root = zarr.create_group("g")
    for name in "ab":
        root.create_group(name).create_array("first", shape=1, dtype="u1")
    zarr.consolidate_metadata("g")
    for name in ["a/second", "b/second", "a/third", "top"]:
        az.create_array(f"g/{name}", 1, "uint8")
    listed = list(document("g")["consolidated_metadata"]["metadata"])
    code = "import zarr; print(*dict(zarr.open_consolidated('g').members(max_depth=None)))"
    found = subprocess.check_output([other_python("AMBIZARR_TEST_OLD_ZARR"), "-c", code], text=True)
    assert sorted(found.split()) == sorted(listed) and len(listed) == 8


MODEL = np.arange(1, 49, dtype="<u2").reshape(2, 4, 6)


def old_array(keys, **members):
    described = {"zarr_format": 2, "shape": [2, 4, 6], "chunks": [1, 4, 6], "dtype": "<u2"}
    described |= {"order": "C", "fill_value": 0, "compressor": None, "filters": None}
    put("old/.zarray", json.dumps(described | members).encode())
    for key in keys:
        put(f"old/{key}", MODEL[int(key[0])].tobytes())


@pytest.mark.parametrize("keys", [["0/0/0", "1/0/0"], ["1/0/0"]])
def test_chunks_in_folders_are_found_where_no_separator_is_stated(keys):
    old_array(keys)
    expected = MODEL * np.array([len(keys) - 1, 1])[:, None, None]
    equal(az.open_array("old")[...], expected)
    cli("copy", "old", "new")
    cli("upgrade", "old")
    for path in ["old", "new"]:
        equal(zarr.open_array(path, mode="r")[...], expected)
        assert az.verify(path)


@pytest.mark.parametrize(
    "keys, separator",
    [(["1/0/0"], "."), (["1.0.0"], "/"), (["1.0"], None), (["0.0.0", "1/0/0"], None)],
)
def test_chunk_files_that_fit_no_key_are_refused_by_name(keys, separator):
    old_array(keys, dimension_separator=separator)
    before, saying = files("old"), [f"`{keys[-1]}`", "fits no key"]
    refused("copy", "old", "new", saying=saying)
    refused("upgrade", "old", saying=saying)
    checked = cli("verify", "old", status=1)
    assert "fits no key" in checked.stdout + checked.stderr
    if len(keys) == 1:
        refused("read", "old", "out.npy", saying=saying)
    assert files("old") == before and not Path("new").exists()


def tiles(folder, spell=lambda path: path.name):
    rows = ["file,z,y,x"]
    for z, x in np.ndindex(2, 2):
        path = save(Path(folder, f"t{z}_{x}.png"), noise((8, 8), seed=2 * z + x))
        rows.append(f"{spell(path)},{z},0,{6 * x}")
    Path(folder, "tiles.csv").write_text("\n".join(rows))
    return ["--positions", f"{folder}/tiles.csv"]


@pytest.mark.parametrize("way", ["names", "pattern", "table", "absolute", "upwards"])
@pytest.mark.parametrize("flags", [[], ["--form", "plain", "--link", "--pad"]])
def test_a_copy_names_no_local_folder_and_knows_its_files(tmp_path, way, flags):
    if way in ("names", "pattern"):
        sources = [save(f"patient-7/z{z}.png", noise((8, 8), seed=z)) for z in range(2)]
        how = {"pattern": f"{tmp_path}/patient-7/z{{z}}.png" if way == "pattern" else None}
    else:
        spell = {"table": lambda path: path.name, "absolute": Path.resolve}
        table = tiles("patient-7", spell.get(way, lambda path: f"../{path}"))
        sources, how = None, {"positions": table[1]}
    az.ingest(sources, "v", **how)
    assert b"patient-7" in all_bytes("v")
    cli("copy", "v", "new", *flags)
    assert b"patient-7" not in all_bytes("new") and tmp_path.name.encode() not in all_bytes("new")
    before = files("new/0/c")
    assert az.ingest(sources, "new", **how).written == 0
    assert files("new/0/c") == before and az.verify("new")


def test_a_copy_of_a_survey_names_no_local_folder(tmp_path):
    Path("client-7").mkdir()
    made_up_segy.write("client-7/a.sgy", made_up_segy.bins())
    cli("segy", "import", tmp_path / "client-7/a.sgy", "d")
    cli("copy", "d", "new")
    assert b"client-7" not in all_bytes("new")


def copy_while(write, at, **options):
    """Copies `v`, and runs `write` once the copy has taken `at` steps."""
    steps = []

    def step(done, total):
        steps.append(done)
        if len(steps) == at:
            write()

    report = az.copy("v", "new", progress=step, **options)
    assert len(steps) >= at
    return report


def section(z, seed=0):
    return save(f"in/z{z}.png", noise((16, 16), seed=10 * seed + z))


SMALL = ["--chunks", "4,16,16", "--shards", "4,16,16", "--levels", "2"]


@pytest.mark.parametrize("options", [{}, {"link": True}, {"form": "plain"}])
def test_a_copy_does_not_claim_a_section_that_arrived_behind_it(options):
    cli("ingest", section(0), section(2), "v", *SMALL)
    report = copy_while(lambda: cli("ingest", section(1), section(3), "v"), 1, **options)
    assert not base("new")[1].any() and "1 of its sections" in report.notices[0]
    assert az.verify("new")
    assert az.ingest("in", "new").written == 2
    equal(levels("new")[1][1], levels("v")[1][1])


def test_a_copy_holds_nothing_that_was_added_beyond_its_bounds():
    zarr.create_group("v")
    az.create_array("v/a", 1, "uint8")[...] = 1
    grown = az.create_array("v/b", 3, "uint8", 4)
    grown[...] = 1
    copy_while(lambda: grown.append([9]), 1)
    assert az.verify("new") and az.open_array("new/b")[...].tolist() == [1, 1, 1]


def test_a_copy_is_refused_if_a_tile_is_replaced_meanwhile():
    cli("ingest", *(table := tiles("in")), "v", *SMALL)

    def replace():
        save("in/t1_1.png", noise((8, 8), seed=9))
        cli("ingest", *table, "v", "--replace")

    with pytest.raises(OSError, match="is replacing section 1"):
        copy_while(replace, 1)
    assert not Path("new").exists()
    az.copy("v", "new")
    equal(base("new")[...], base()[...])
