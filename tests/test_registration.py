"""Stitching, aligning and matching brightness, on real sections that are cut up and moved."""

import csv
import json
import os
import re
import threading
from pathlib import Path

import ambizarr as az
import numpy as np
import pytest
import services
import tifffile
from PIL import Image
from support import base, cli, eventually, files, kill_ingest, refused, save

PATTERN = "s{z}_r{y}_c{x}.tif"
RAW = {"pattern": PATTERN, "overlap": "25%", "stitch": True, "align": True}
EVEN = {**RAW, "match_intensity": True}
SIDE, STEP = 96, 72


@pytest.fixture
def sections(data):
    paths = sorted((data / "sections").glob("*.png"))[:22]
    return [np.asarray(Image.open(path)) for path in paths]


def cut(sections, folder="raw", noisy=True):
    """Saves 2 x 2 tiles of each section, and gives the place in its section of each."""
    rng, truth = np.random.default_rng(1), {}
    for z, section in enumerate(sections):
        drift = rng.integers(25, 55, 2)
        for row, column in np.ndindex(2, 2):
            y, x = drift + STEP * np.array([row, column]) + rng.integers(-4, 5, 2)
            tile = section[y : y + SIDE, x : x + SIDE].astype(float)
            if noisy:
                tile = tile * rng.uniform(0.6, 0.9) + rng.uniform(5, 20)
                tile += rng.normal(0, 3, tile.shape)
            truth[name := f"s{z}_r{row}_c{column}.tif"] = np.array([y, x])
            save(f"{folder}/{name}", tile.clip(0, 255).astype("uint8"))
    return truth


def drifting(sections, folder="raw", side=160):
    """Saves one file for each section, and gives where each was cut."""
    drifts = np.random.default_rng(2).integers(25, 60, (len(sections), 2))
    for z, (section, (y, x)) in enumerate(zip(sections, drifts, strict=True)):
        save(f"{folder}/z{z}.tif", section[y : y + side, x : x + side])
    return drifts


def places(path="v", sources="raw", **options):
    images = az.ingest(sources, path, dry_run=True, **options).plan["images"]
    return {Path(own["file"]).name: np.array([own["y"], own["x"]]) for own in images}


def assert_pixels_alike(one, other):
    """Their bounds may differ, since a volume keeps those of places that sections have left."""
    a, b = base(one) if isinstance(one, str) else one, base(other)
    ends = zip(np.maximum(a.lower, b.lower), np.minimum(a.upper, b.upper), strict=True)
    shared = tuple(slice(int(low), int(high)) for low, high in ends)
    np.testing.assert_array_equal(a.at[shared], b.at[shared])
    assert a[...].sum() == b[...].sum() == a.at[shared].sum()


def test_an_overlap_makes_rows_and_columns():
    whole = np.random.default_rng(0).integers(1, 255, (2, 37, 35), "uint8")
    for z, row, column in np.ndindex(2, 2, 2):
        save(f"raw/s{z}_r{row}_c{column}.tif", whole[z, 17 * row :, 15 * column :][:20, :20])
    for number, overlap in enumerate(["15%,25%", (0.15, 0.25), "3px, 5px"]):
        az.ingest(sorted(Path("raw").glob("s0*")), f"v{number}", pattern=PATTERN, overlap=overlap)
        np.testing.assert_array_equal(az.ingest("raw", f"v{number}").volume.levels[0][...], whole)
    for overlap, cause in [(15, "15%"), ("0,15", "15%"), ("-1%", "15%"), ("20px", "all of it")]:
        with pytest.raises(ValueError, match=cause):
            az.ingest("raw", "w", pattern=PATTERN, overlap=overlap)
    with pytest.raises(ValueError, match="rows and columns"):
        az.ingest("raw", "w", pattern="s{z}_r0_c0.tif", overlap=0.1)
    save("raw/s1_r0_c2.tif", whole[1, :20, :9])
    with pytest.raises(ValueError, match="not of the size"):
        az.ingest("raw", "v0")


def test_tiles_of_one_picture_come_back_exactly(sections):
    truth = cut([sections[0]] * 3, noisy=False)
    cli("ingest", "raw", "v", "--pattern", PATTERN, "--overlap", "25%", "--stitch", "--align")
    found = places()
    assert len({tuple(found[name] - truth[name]) for name in truth}) == 1
    for name, (y, x) in found.items():
        stored = base().at[int(name[1]), int(y) : int(y) + SIDE, int(x) : int(x) + SIDE]
        np.testing.assert_array_equal(stored, tifffile.imread(f"raw/{name}"))
    before = files("v")
    assert az.ingest("raw", "v", **RAW).written == 0
    assert files("v") == before


def test_noisy_tiles_are_stitched_aligned_and_evened(sections):
    truth = cut(sections[:4])
    az.ingest("raw", "v", **EVEN, blend="feather")
    found = places()
    errors = np.array([found[name] - truth[name] for name in truth]).reshape(4, 4, 2)
    assert abs(errors - errors.mean(1, keepdims=True)).max() < 0.25
    assert abs(np.diff(errors.mean(1), axis=0)).max() < 1.5
    ratios = []
    for name, (y, x) in found.items():
        (top, left), z, y, x = truth[name], int(name[1]), round(y), round(x)
        stored = base().at[z, y + 2 : y + SIDE - 2, x + 2 : x + SIDE - 2]
        ratios.append(stored.mean() / sections[z][top : top + SIDE, left : left + SIDE].mean())
    assert np.ptp(ratios) < 0.05


@pytest.mark.slow
def test_the_order_of_arrival_changes_nothing(sections):
    names = sorted(cut(sections[:4]))
    az.ingest("raw/s1_r0_c0.tif", "whole", **EVEN)
    az.ingest("raw", "whole")
    az.ingest("raw/s1_r1_c1.tif", "v", **EVEN)
    for some in np.random.default_rng(3).permutation(names).reshape(4, 4):
        try:
            az.ingest([f"raw/{name}" for name in some], "v")
        except ValueError as error:
            assert "could not be matched" in str(error)
    assert az.open_volume("v").status().ok
    np.testing.assert_equal(places("v"), places("whole"))
    assert_pixels_alike("v", "whole")


@pytest.mark.slow
def test_sections_beyond_a_gap_or_a_retake_follow(sections):
    drifting(sections[:22], side=100)
    az.ingest("raw", "whole", align=True)
    az.ingest("raw", "v", align=True, exclude=["z2.tif", "z3.tif"])
    assert az.ingest(["raw/z2.tif", "raw/z3.tif"], "v").written == 2
    assert_pixels_alike("v", "whole")
    save("raw/z0.tif", sections[0][30:130, 35:135])
    az.ingest("raw/z0.tif", "v", replace=True)
    az.ingest("raw", "again", align=True)
    assert_pixels_alike("v", "again")


@pytest.mark.slow
def test_a_bad_section_is_listed_and_can_be_placed_by_hand(sections):
    drifts = drifting([sections[0]] * 6)
    save("raw/z2.tif", np.full((160, 160), 9, "uint8"))
    save("raw/z3.tif", np.random.default_rng(0).integers(0, 255, (160, 160), "uint8"))
    command = ["ingest", "raw", "v", "--align", "--save-positions", "found.csv"]
    refused(*command, saying=["z 3: score"])
    refused(*command, saying=["2 of the tiles and sections"])
    found = places()
    for z, like in enumerate([0, 1, 1, 1, 4, 5]):
        np.testing.assert_array_equal(found[f"z{z}.tif"], drifts[like] - drifts[0])
    assert [
        (own["z"], own["against"] is None) for own in az.open_volume("v").status().unmatched
    ] == [
        (2, True),
        (3, False),
    ]
    assert "unmatched   z 2" in cli("status", "v", status=1).stdout

    rows = list(csv.DictReader(Path("found.csv").read_text().splitlines()))
    rows[3].update(y="-7", x="3")
    with open("edited.csv", "w", newline="") as file:
        csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])
    refused("ingest", "--positions", "edited.csv", "v", saying=["--replace"])
    cli("ingest", "--positions", "edited.csv", "v", "--replace")
    assert json.loads(cli("status", "v", "--json").stdout)["unmatched"] == []
    az.ingest(None, "fresh", positions="edited.csv")
    assert_pixels_alike("v", "fresh")
    # The first command finds all done, and a new section still hangs on the last.
    save("raw/z6.tif", sections[0][40:200, 50:210])
    assert az.ingest("raw", "v", align=True).written == 1
    np.testing.assert_array_equal(places()["z6.tif"], [40, 50] - drifts[0])
    np.testing.assert_array_equal(places()["z3.tif"], [-7, 3])


@pytest.mark.parametrize(
    ("fault", "first"),
    [("fold", 36), ("fold", 50), ("fold", 156), ("fold", 175), ("charge", 50), ("blank", 50)],
)
def test_a_spoiled_section_throws_off_none_behind_it(data, fault, first):
    paths = sorted((data / "sections").glob("*.png"))[first : first + 35 : 5]
    thick = np.stack([np.asarray(Image.open(path)) for path in paths]).astype(float)
    y, x = np.indices(thick[3].shape)
    thick[3] = {
        "fold": np.where(
            abs(y - 125) < 8, 5, np.where(y > 125, np.roll(thick[3], -25, 0), thick[3])
        ),
        "charge": thick[3] + 300 * np.exp(-((y - 110) ** 2 + (x - 130) ** 2) / 4000),
        "blank": np.full_like(thick[3], 128),
    }[fault]
    noisy = thick + np.random.default_rng(0).normal(0, 8, thick.shape)
    drifts = drifting(noisy.clip(0, 255).astype("uint8"), side=190)
    found = places(align=True)
    errors = np.array([found[f"z{z}.tif"] - drifts[z] for z in (0, 1, 2, 4, 5, 6)])
    assert np.hypot(*np.diff(errors, axis=0).T).max() < 10


@pytest.mark.parametrize("anchor", [0, 1])
def test_a_section_of_noise_neither_sets_nor_gets_the_contrast(sections, anchor):
    noise = np.random.default_rng(0).normal(200, 6, (2, 250, 250))
    stack = [noise[0], sections[0], noise[1], sections[1] * 0.5]
    if anchor:
        stack[:2] = stack[1::-1]
    for z, section in enumerate(stack):
        save(f"raw/z{z}.tif", section.astype("uint8"))
    stored = az.ingest("raw", "v", match_intensity=True).volume.levels[0][...]
    np.testing.assert_array_equal(stored[1 - anchor], sections[0])
    np.testing.assert_allclose(stored[2:].std(axis=(1, 2)), [6, sections[0].std()], rtol=0.05)


def test_a_tile_that_matches_nothing_keeps_its_place(sections):
    cut(sections[:1])
    save("raw/s0_r1_c1.tif", np.random.default_rng(0).integers(0, 255, (SIDE, SIDE), "uint8"))
    with pytest.raises(ValueError, match=r"tile s0_r1_c1\.tif: score"):
        az.ingest("raw", "v", **RAW)
    assert [own["file"] for own in az.open_volume("v").status().unmatched] == ["s0_r1_c1.tif"]
    np.testing.assert_array_equal(places()["s0_r1_c1.tif"], [STEP, STEP])


@pytest.mark.slow
def test_a_turned_section_of_a_stack_is_turned_back(sections):
    from scipy.ndimage import rotate

    pages = [rotate(sections[0], angle, reshape=False)[45:205, 45:205] for angle in (0, 6, -4)]
    tifffile.imwrite("stack.tif", np.stack(pages), photometric="minisblack")
    middle = az.ingest("stack.tif", "v", align="rigid").volume.levels[0].at[:, 40:120, 40:120]
    assert np.corrcoef(middle.reshape(3, -1)).min() > 0.97


def test_channels_move_together_and_are_evened_apart(sections):
    for z, (y, x) in enumerate([(40, 40), (50, 25)]):
        part = sections[0][y : y + 128, x : x + 128].astype("uint16")
        save(f"raw/a_z{z}.tif", part * (1 + z))
        save(f"raw/b_z{z}.tif", part * (8 - 4 * z) + 100)
    az.ingest("raw", "v", pattern="{c}_z{z}.tif", align=True, match_intensity=True)
    both = base().at[:, :, 10:128, 0:113].astype(float)
    assert (abs(both[:, 1] / both[:, 0] - 1).mean(axis=(1, 2)) < 0.03).all()


def test_registered_sections_are_never_mixed_with_others(sections):
    drifting(sections[:3])
    az.ingest(["raw/z0.tif", "raw/z1.tif"], "v")
    with pytest.raises(FileExistsError, match="registered otherwise"):
        az.ingest("raw/z2.tif", "v", align=True)
    az.ingest("raw/z0.tif", "v", align=True, replace=True)
    az.ingest("raw/z2.tif", "v")
    az.ingest("raw", "whole", align=True)
    assert_pixels_alike("v", "whole")
    with pytest.raises(ValueError, match="no place of its own"):
        az.ingest("raw", "v", label="cells")
    with pytest.raises(ValueError, match="labels cannot"):
        az.ingest("raw", "v", label="cells", align=True)


def test_files_that_are_gone_or_damaged_lose_nothing(sections):
    drifting(sections[:4])
    az.ingest(["raw/z0.tif", "raw/z1.tif"], "v", align=True)
    before = files("v")
    os.rename("raw/z1.tif", "z1.tif")
    with pytest.raises(ValueError, match=r"needs its tile `z1\.tif`"):
        az.ingest("raw/z2.tif", "v")
    assert files("v") == before
    os.rename("z1.tif", "raw/z1.tif")
    tifffile.imwrite("raw/z2.tif", sections[2][:160, :160], compression="zlib")
    whole = Path("raw/z2.tif").read_bytes()
    Path("raw/z2.tif").write_bytes(whole[:-9000] + b"\xff" * 9000)
    with pytest.raises(ValueError, match="could not be stored"):
        az.ingest("raw", "v")
    status = az.open_volume("v").status()
    assert (status.stored, status.unmatched) == ([[0, 2], [3, 4]], [])


@pytest.mark.slow
def test_a_killed_run_is_finished_alike(sections):
    drifting(sections[:6], side=100)
    options = {"align": True, "match_intensity": True, "layout": "sections", "memory": "40KiB"}
    az.ingest("raw", "whole", **options)
    az.ingest("raw", "v", **options, exclude="z1.tif")
    kill_ingest("raw", 3, **options)
    assert az.open_volume("v").status().unfinished
    az.ingest("raw/z1.tif", "v")
    assert az.open_volume("v").status().ok
    assert_pixels_alike("v", "whole")


@pytest.mark.slow
def test_a_watcher_gives_the_same(sections):
    cut(sections[:3], "all")
    az.ingest("all", "whole", **EVEN)
    os.mkdir("raw")
    stop = threading.Event()

    def stored():
        return set(re.findall(r"s\d_r\d_c\d\.tif", Path("v/0/ambizarr-ingest/0.json").read_text()))

    options = {**EVEN, "watch": True, "gather": 0.1, "stop": stop.is_set}
    watcher = threading.Thread(target=az.ingest, args=("raw", "v"), kwargs=options)
    watcher.start()
    try:
        # A lone tile, then one that only meets it at a corner, and a section beyond a gap.
        for names in ["s0_r0_c0*", "s0_r1_c1*", "s2_*"]:
            for path in Path("all").glob(names):
                os.rename(path, f"raw/{path.name}")
            eventually(lambda: stored() == set(os.listdir("raw")))
        for path in Path("all").iterdir():
            os.rename(path, f"raw/{path.name}")
    finally:
        stop.set()
        watcher.join()
    assert az.open_volume("v").status().ok
    assert_pixels_alike("v", "whole")


@pytest.mark.slow
def test_a_cluster_and_an_object_store_give_the_same(sections, s3, url):
    from distributed import Client, LocalCluster

    cut(sections[:3])
    az.ingest("raw", "whole", **EVEN)
    how = {"processes": False, "protocol": "tcp://", "host": "127.0.0.1"}
    how["dashboard_address"] = "127.0.0.1:0"
    with LocalCluster(n_workers=1, **how) as own, Client(own, set_as_default=False) as client:
        options = {"client": client, "storage_options": services.options(s3)}
        az.ingest("raw", url, **EVEN, **options, exclude="s1_*")
        stored = az.ingest("raw", url, **options).volume.levels[0]
    assert_pixels_alike(stored, "whole")


@pytest.mark.slow
def test_a_saved_table_gives_the_same_pixels_elsewhere(sections):
    cut(sections[:3])
    shade = np.linspace(0.6, 1, SIDE)[:, None] * np.linspace(1, 0.7, SIDE)
    for path in Path("raw").iterdir():
        tifffile.imwrite(path, (tifffile.imread(path) * shade).astype("uint8"))
    save("flat.tif", (shade * 1000).astype("uint16"))
    os.mkdir("out")
    options = {**EVEN, "align": "rigid", "blend": "feather", "flat_field": "flat.tif"}
    az.ingest("raw", "v", **options, exclude="s2_*")
    az.ingest("raw", "v", blend="feather", save_positions="out/found.csv")
    rows = list(csv.DictReader(Path("out/found.csv").read_text().splitlines()))
    assert [row["flat_field"] for row in rows] == ["../flat.tif"] * 12
    assert all(0.5 < float(row["score"]) <= 1 for row in rows)
    az.ingest(None, "again", positions="out/found.csv")
    np.testing.assert_array_equal(base("again")[...], base()[...])
    assert az.ingest(None, "v", positions="out/found.csv").written == 0
    with pytest.raises(FileExistsError, match="no table that was saved"):
        az.ingest("raw", "v", save_positions="flat.tif")


def test_files_start_from_their_stage_positions(sections):
    def take(name, z, y, x, off=0):
        plane = {"PositionY": [(y + off) / 2 - 500], "PositionX": [(x - off) / 2 + 80]}
        plane |= {"PositionYUnit": ["µm"], "PositionXUnit": ["µm"]}
        about = {"axes": "YX", "PhysicalSizeY": 0.5, "PhysicalSizeX": 0.5, "Plane": plane}
        Path(name).parent.mkdir(exist_ok=True)
        tifffile.imwrite(name, sections[z][y : y + 140, x : x + 140], ome=True, metadata=about)

    for z, number in np.ndindex(2, 4):
        take(
            f"raw/s{z}_{number}.tif",
            0,
            110 * (number // 2),
            110 * (number % 2),
            [6, -6][number % 2],
        )
    az.ingest(sorted(Path("raw").glob("s0*")), "one", stitch=True)
    az.ingest("raw", "two", stitch=True, pattern="s{z}_*.tif")
    np.testing.assert_array_equal(base("one").at[:, -1000:-750, 160:410], [sections[0]])
    np.testing.assert_array_equal(base("two").at[:, -1000:-750, 160:410], [sections[0]] * 2)
    take("raw/s1_again.tif", 1, 0, 0, 3)
    with pytest.raises(FileExistsError, match="already came from"):
        az.ingest("raw/s1_again.tif", "two")
    with pytest.raises(ValueError, match="are both"):
        az.ingest("raw", "three", stitch=True, pattern="s{z}_*.tif")


def test_each_time_is_aligned_and_a_dry_run_foresees_it(sections):
    drifts = {(0, 0): (40, 40), (0, 1): (52, 31), (1, 0): (10, 20), (1, 1): (3, 45)}
    for (t, z), (y, x) in drifts.items():
        save(f"raw/t{t}_z{z}.tif", sections[10 * t][y : y + 128, x : x + 128])
    options = {"pattern": "t{t}_z{z}.tif", "align": True}
    found = places(**options)
    assert not Path("v").exists()
    assert [tuple(found[f"t{t}_z1.tif"]) for t in (0, 1)] == [(12, -9), (-7, 25)]
    for overwrite in (False, True):
        stored = az.ingest("raw", "v", **options, overwrite=overwrite).volume.levels[0]
        np.testing.assert_array_equal(
            stored.at[1, 1, -7:121, 25:153], tifffile.imread("raw/t1_z1.tif")
        )
