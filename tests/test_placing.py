"""Tiles by their transforms: rendered, and placed again."""

import json
import shutil
import subprocess
from pathlib import Path

import ambizarr as az
import numpy as np
import pytest
from PIL import Image
from scipy import ndimage
from support import (
    COMMAND,
    base,
    cli,
    equal,
    eventually,
    files,
    kill_ingest,
    levels,
    noise,
    refused,
    running,
    save,
)

SMALL = {"chunks": (2, 8, 8), "shards": (4, 16, 16), "levels": 3, "sync": False}


def table(*rows, columns="file,z,y,x,yy,yx,xy,xx", name="at.csv"):
    columns = ",".join(columns.split(",")[: len(rows[0])])
    Path(name).write_text("\n".join([columns, *(",".join(map(str, row)) for row in rows)]) + "\n")
    return name


def place(*rows, dest="v", **options):
    return az.ingest(None, dest, positions=table(*rows), **options)


def flat(name, value, shape=(10, 10)):
    return save(name, np.full(shape, value, "uint8"))


def turned(degrees, scale=1):
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return np.array([[cos, -sin], [sin, cos]]) * scale


def check_against_scipy(array, z, tile, corner, matrix):
    inverse = np.linalg.inv(matrix)
    offset, got = inverse @ (np.array(array.lower[-2:]) - corner), array.at[z]
    wanted = ndimage.affine_transform(tile.astype(float), inverse, offset, got.shape, order=1)
    source = np.tensordot(inverse, np.indices(got.shape), 1) + offset[:, None, None]
    sides = np.array(tile.shape)[:, None, None]
    within = ((source > 1e-6) & (source < sides - 1.000001)).all(0)
    assert within.sum() > 0.8 * tile.size * abs(np.linalg.det(matrix))
    assert np.abs(got - wanted)[within].max() <= 0.51
    assert not got[((source < -0.51) | (source > sides - 0.49)).any(0)].any()


@pytest.mark.slow
@pytest.mark.parametrize("memory", ["1GiB", "2KiB"])
def test_warped_tiles_match_scipy(data, memory):
    tile = np.asarray(Image.open(min((data / "sections").glob("*.png"))))[:200, :150]
    matrices = [np.eye(2), turned(7, 1.1), turned(200, 0.6), np.array([[0.1, 1], [1, 0.3]])]
    corner = np.array([-20.25, 3.5])
    rows = [(save("a.png", tile), z, *corner, *own.flat) for z, own in enumerate(matrices)]
    place(*rows, memory=memory)
    written = az.create_volume("w")
    for z, matrix in enumerate(matrices):
        written.write(tile, (z, *corner), matrix)
        check_against_scipy(base(), z, tile, corner, matrix)
    np.testing.assert_equal(levels("w")[0], levels()[0])


def test_drifting_sections_are_put_back_in_line(data):
    whole = np.asarray(Image.open(min((data / "sections").glob("*.png"))))
    smooth, rows = ndimage.gaussian_filter(whole.astype(float), 3), []
    for z in range(5):
        matrix, corner = turned(z * 1.5), np.array([20 + z * 2.3, 30 - z * 1.7])
        tile = ndimage.affine_transform(smooth, matrix, corner, (180, 180), order=3)
        rows.append((save(f"{z}.png", tile.round().astype("uint8")), z, *corner, *matrix.flat))
    place(*rows)
    assert np.abs(base().at[:, 60:170, 60:170] - smooth[60:170, 60:170]).max() < 2


def test_feathering_fades_alike_in_any_order():
    rows = [
        (flat("a.png", 100, (40, 40)), 0, 0, 0),
        (flat("b.png", 200, (40, 40)), 0, 0, 20),
        (flat("c.png", 33, (40, 40)), 0, 25.5, 10.25),
    ]
    place(*rows, dest="whole", blend="feather", form="bounds", **SMALL)
    line = base("whole").at[0, 20, :60].astype(int)
    assert (line[0], line[-1]) == (100, 200) and 0 <= np.diff(line).min() <= np.diff(line).max() < 9
    for row in rows[::-1]:
        place(row, blend="feather", form="bounds", **SMALL)
    np.testing.assert_equal(levels(), levels("whole"))


@pytest.mark.parametrize("matrix", [(1, 2, 2, 4), (1e6, 0, 0, 1e6), ("nan", 0, 0, 1)])
def test_an_absurd_matrix_is_refused_by_row(matrix):
    table((flat("a.png", 1), 0, 0, 0, 1, 0, 0, 1), ("a.png", 1, 0, 0, *matrix))
    refused("ingest", "v", "--positions", "at.csv", saying=["at.csv", "3"])
    assert not Path("v").exists()


def test_other_programs_layouts(data):
    tile = noise((20, 30))
    save("run/tiles/g0/t5/a.png", tile)
    Path("run/tiles/g0/t5/TileConfiguration.txt").write_text(
        "# Fiji\r\ndim = 3\r\n\r\nC:\\scope\\a.png; ; (-4.5, 7.25, 2.0)\r\n"
    )
    Path("run/meta/logs").mkdir(parents=True)
    Path("run/meta/logs/imagelist_1.txt").write_text("tiles\\g0\\t5\\a.png;-18;29;18;2\n")
    specs = json.loads((data / "instruments/tilespecs.json").read_text())[:1]
    specs[0] |= {"z": 2.0, "width": 30, "height": 20}
    specs[0]["mipmapLevels"] = {"0": {"imageUrl": "file:///elsewhere/g0/t5/a.png"}}
    affine = {"className": "mpicbg.trakem2.transform.AffineModel2D", "type": "leaf"}
    steps = [affine | {"dataString": own} for own in ["1 0.2 0 1 1 1", "2 0 0 1 -6.5 6.25"]]
    specs[0]["transforms"]["specList"] = steps
    Path("run/tiles/specs.json").write_text(json.dumps(specs))
    for layout, matrix in [
        ("tiles/g0/t5/TileConfiguration.txt", np.eye(2)),
        ("meta/logs/imagelist_1.txt", np.eye(2)),
        ("tiles/specs.json", np.array([[1, 0.2], [0, 2]])),
    ]:
        report = az.ingest(
            None, "v", positions=f"run/{layout}", voxel_size=(9, 4, 4), overwrite=True
        )
        check_against_scipy(base(), 2, tile, np.array([7.25, -4.5]), matrix)
        assert "imagelist" in layout or "beside" in " ".join(report.notices)
    steps[0]["className"] = "mpicbg.trakem2.transform.ThinPlateSplineTransform"
    Path("run/tiles/specs.json").write_text(json.dumps(specs))
    refused("ingest", "w", "--positions", "run/tiles/specs.json", saying=["ThinPlateSpline"])


@pytest.mark.slow
def test_a_layout_is_followed_as_it_grows():
    flat("a.png", 1), flat("b.png", 2)
    Path("at.txt").write_text("dim = 2\na.png; ; (0.0, 0.0)\n")
    with running("ingest", "v", "--positions", "at.txt", "--watch"), open("at.txt", "a") as layout:
        eventually(lambda: base()[...].any())
        layout.write("b.png; ; (-20.250, 0.0)\n"), layout.flush()
        eventually(lambda: base().lower[2] == -20 and base().at[0, 0, -15] == 2)


def test_a_tile_moves_and_moves_back():
    a, b = flat("a.png", 1), flat("b.png", 2)
    place((a, 0, 0, 0))
    with pytest.raises(FileExistsError, match="replace=True"):
        place((a, 0, 0, 100))
    for x in (100, 0):
        assert place((a, 0, 0, x), replace=True).written == 1
        assert base()[...].sum() == base().at[0, :, x : x + 10].sum() == 100
    place((b, 0, 0, 5))
    equal(base().at[0, 0, [0, 7, 14]], [1, 2, 2])
    place((b, 0, 0, 5), (a, 0, 0, 0), replace=True)
    equal(base().at[0, 0, [0, 7, 14]], [1, 1, 2])
    place((b, 0, 0, 5), (a, 1, 0, 0), replace=True)
    equal(base().at[0:2, 0, [0, 7, 14]], [[0, 2, 2], [1, 1, 0]])


@pytest.mark.parametrize("loss", ["blanked", "trimmed", "deleted", "damaged"])
def test_a_lost_section_is_not_done(loss):
    for z in range(3):
        save(f"in/z{z}.png", noise((8, 8), seed=z))
    volume = az.ingest("in", "v").volume
    shard = Path("v/0/c/0/0/0")
    if loss == "blanked":
        volume.write(np.zeros((8, 8), "uint8"), (1, 0, 0))
    elif loss == "trimmed":
        volume.trim("z", after=2)
        volume.grow("z", after=2)
    elif loss == "deleted":
        shard.unlink()
    else:
        shard.write_bytes(shard.read_bytes()[:-7])
    assert az.ingest("in", "v", replace=loss == "damaged").written
    equal(base()[...], [noise((8, 8), seed=z) for z in range(3)])
    assert az.verify("v")


def test_a_watcher_follows_a_trim():
    flat("in/z0.png", 1), flat("in/z5.png", 2)
    with running("ingest", "in", "v", "--watch") as process:
        next(line for line in process.stdout if "stored" in line)
        cli("trim", "v", "--axis", "z", "--after", "4")
        flat("in/z4.png", 3)
        eventually(lambda: base().upper[0] == 5 and base().at[4].all())


@pytest.mark.slow
def test_one_of_two_rivals_wins_a_section():
    for value in (1, 2):
        flat(f"{value}/z3.png", value, (600, 600))
    for attempt in range(5):
        dest = f"v{attempt}"
        if attempt % 2:
            az.create_volume(dest, shards=(16, 128, 128))
        rivals = [subprocess.Popen([COMMAND, "ingest", own, dest]) for own in "12"]
        statuses = [rival.wait() for rival in rivals]
        assert sorted(statuses) == [0, 1]
        assert (base(dest).at[3] == statuses.index(0) + 1).all()


def test_what_another_writer_stored_needs_replace():
    az.create_volume("v").write(noise((10, 10)), (3, 0, 0))
    before = files("v")
    refused("ingest", flat("z3.png", 9), "v", saying=["z3.png", "--replace"])
    assert files("v") == before
    cli("ingest", "z3.png", "v", "--replace")
    assert (base().at[3] == 9).all()


@pytest.mark.slow
def test_an_arrival_costs_what_it_brings():
    flat("a.png", 1, (2, 2))
    place(*[("a.png", z, 0, x * 2) for z in range(8) for x in range(400)], sync=False)
    before = files("v/0/ambizarr-ingest")
    place(("a.png", 8, 0, 0))
    changed = [
        key for key, stamp in files("v/0/ambizarr-ingest").items() if before.get(key) != stamp
    ]
    assert 0 < sum(Path("v/0/ambizarr-ingest", key).stat().st_size for key in changed) < 8000


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_any_history_equals_a_fresh_render_of_its_last_table(seed):
    random, blend = np.random.default_rng(seed), ["last", "feather"][seed % 2]
    for z, at in np.ndindex(9, 4):
        save(f"{z - 4}_{at}.png", noise((12, 14), seed=z * 4 + at))
    model, options = {}, {"blend": blend, "form": "bounds", **SMALL}

    def section(z):
        chosen = [f"{z}_{at}.png" for at in random.permutation(4)[: random.integers(1, 4)]]
        matrices = [turned(random.choice([0, random.uniform(-30, 30)])) for _ in chosen]
        return [
            (tile, z, *random.integers(-40, 40, 2) / 4, *matrix.flat)
            for tile, matrix in zip(chosen, matrices, strict=True)
        ]

    for step in range(10):
        action = random.choice(["place", "kill", "trim"]) if step else "place"
        if action == "trim" and len(model) > 1:
            del model[max(model)]
            az.open_volume("v", "r+").resize(upper=max(model) + 1, axis="z", allow_trim=True)
            continue
        chosen = [int(z) for z in random.choice(range(-4, 5), 3, replace=False)]
        if action == "kill":
            table(*(row for z in chosen for row in section(z)))
            after = int(random.integers(1, 4))
            kill_ingest(None, after, positions="at.csv", replace=True, **options)
        model |= {z: section(z) for z in chosen}
        place(*(row for z in chosen for row in model[z]), replace=True, **options)
    shutil.rmtree("fresh", ignore_errors=True)
    fresh = place(*(row for own in model.values() for row in own), dest="fresh", **options).volume
    fresh.resize(base().lower, base().upper)
    np.testing.assert_equal(levels(), levels("fresh"))
    assert az.verify("v")
