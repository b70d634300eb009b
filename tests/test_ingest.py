import os
import shutil
import signal
from pathlib import Path

import ambizarr as az
import numpy as np
import pytest
import tifffile
import zarr
from PIL import Image
from support import (
    base,
    cli,
    document,
    equal,
    eventually,
    files,
    info,
    noise,
    refused,
    running,
    save,
)


@pytest.mark.slow
def test_real_sections_in_shuffled_batches(data):
    sources = sorted((data / "sections").glob("*.png"))
    order = np.random.default_rng(0).permutation(np.arange(29, 250))
    for number, batch in enumerate([*np.array_split(order, 4), range(29)]):
        Path(f"batch{number}").mkdir()
        for at in batch:
            shutil.copy(sources[at], f"batch{number}/z{at - 125}.png")
        before = {key: stamp for key, stamp in files("v").items() if key.startswith("0/c/")}
        summary = cli("ingest", f"batch{number}", "v", "--voxel-size", "10,10,10").stdout
    # The last delivery lies wholly in front of the old shards.
    assert len(before) == 7 and files("v").items() >= before.items()
    assert all(
        part in summary
        for part in ["[-96:125, 0:250, 0:250]", "[-125:125, 0:250, 0:250]", "1 shard "]
    )
    equal(base().at[-125:125], [np.asarray(Image.open(source)) for source in sources])
    transformations = document("v")["attributes"]["ome"]["multiscales"][0]["datasets"][0][
        "coordinateTransformations"
    ]
    assert transformations[1]["translation"] == [-1250, 0, 0]


@pytest.mark.filterwarnings("error")
def test_a_volume_is_plain_until_something_lands_below_zero():
    cli("ingest", save("z2600.png", noise((5, 6))), "v", "--levels", "2")
    group = zarr.open_group("v", mode="r")
    assert sorted(group) == ["0", "1"] and group["0"].shape == (2601, 5, 6)
    assert "is now bounds" in cli("ingest", save("z-2.png", noise((5, 6))), "v").stderr
    cli("ingest", "z2600.png", "fitted", "--form", "bounds")
    assert (base().lower, base("fitted").lower, base("fitted").shape) == (
        (-2, 0, 0),
        (2600, 0, 0),
        (1, 5, 6),
    )


def test_clashes_are_refused_and_repeats_are_skipped():
    for z in (1, 2):
        save(f"in/s{z}.png", noise((8, 8), seed=z))
    for other in ["in/.s3.png", "in/notes.txt"]:
        Path(other).write_text("not an image")
    assert "s{z}.png" in cli("ingest", "in", "v").stderr
    os.utime("in/s1.png", (1, 1))
    before = files("v")
    assert "0 images ingested, 2 done before" in cli("ingest", "in", "v").stdout
    refused(
        "ingest", save("t3.png", noise((8, 8))), "v", saying=["t3.png", "s{z}.png", "--pattern"]
    )
    refused(
        "ingest", save("s02.png", noise((4, 4))), "v", saying=["s02.png", "s2.png", "--replace"]
    )
    refused(
        "ingest",
        save("s3.png", noise((4, 4))),
        save("s03.png", noise((4, 4))),
        "v",
        saying=["s3.png", "s03.png"],
    )
    refused(
        "ingest", save("s4.png", noise((4, 4), "uint16")), "v", saying=["s4.png", "uint16", "uint8"]
    )
    refused("ingest", "s3.png", "v", "--chunks", "1,2,3", saying=["chunks", "[16, 128, 128]"])
    assert files("v") == before
    cli("ingest", "s02.png", "v", "--replace")
    equal(base().at[2], np.pad(noise((4, 4)), (0, 4)))
    cli("trim", "v", "--axis", "z", "--after", "1")
    assert "1 image ingested, 1 done before" in cli("ingest", "in", "v").stdout


def test_positions_place_tiles_and_the_later_row_wins():
    for name, value in [("a", 1), ("b", 2)]:
        save(f"tiles/{name}.png", np.full((3, 3), value, "uint8"))
    Path("tiles/at.csv").write_text("\ufeffFile;Z;Y;X\r\nb.png;-1;-2;-2\r\n\r\na.png;-1;0;-1\r\n")
    cli("ingest", "v", "--positions", "tiles/at.csv", "--memory", "1B")
    equal(base().at[-1, -1:2], [[2, 2, 2, 0], [2, 1, 1, 1], [0, 1, 1, 1]])
    save("tiles/b.png", np.full((3, 3), 3, "uint8"))
    cli("ingest", "tiles", "v", "--positions", "tiles/at.csv", "--replace")
    equal(base().at[-1, 0], [3, 1, 1, 1])


@pytest.mark.slow
def test_the_real_images(data):
    for number, path in enumerate(sorted((data / "images").iterdir())):
        cli("ingest", path, number, "--form", "bounds")
        if path.suffix == ".png":
            equal(base(str(number))[0], np.asarray(Image.open(path)))
            continue
        if path.name == "4D-series.ome.tif":
            equal(base(str(number))[...], tifffile.imread(path), strict=True)
            continue
        with tifffile.TiffFile(path) as file:
            pages = [np.moveaxis(np.atleast_3d(page.asarray()), 2, 0) for page in file.pages]
        # That file's second page is the first at half the size.
        pages, got = pages[:1] if "multi_size" in path.name else pages, base(str(number))[...]
        got = got if got.ndim == 4 else got[None]
        for z, page in enumerate([np.vstack(pages)] if "stack" in path.name else pages):
            equal(got[:, z, : page.shape[1], : page.shape[2]], page, strict=True)
    facts = info(number)
    assert (facts["shape"], facts["unit"]) == ([3, 1, 300, 300], "micrometer")
    assert facts["voxel_size"][-1] == pytest.approx(0.325)


@pytest.mark.parametrize(
    ("dtype", "settings"),
    [
        ("uint16", {"compression": "lzw", "predictor": True, "byteorder": ">"}),
        ("int16", {"compression": "zlib", "predictor": True, "tile": (16, 32)}),
        ("float32", {"compression": "zstd", "predictor": True, "tile": (32, 16), "bigtiff": True}),
        ("float64", {"byteorder": ">", "rowsperstrip": 7}),
        ("uint8", {"compression": "packbits", "tile": (64, 64)}),
        ("uint32", {"truncate": True}),
    ],
    ids=str,
)
def test_tiff_codings(dtype, settings):
    tifffile.imwrite(
        "s.tif", model := noise((5, 40, 50), dtype) * 2, photometric="minisblack", **settings
    )
    cli("ingest", "s.tif", "v", "--memory", "1KiB")
    equal(base()[...], model, strict=True)


def test_channels_are_not_sections():
    model = noise((3, 5, 20, 30))
    sizes = {
        "PhysicalSizeZ": 50,
        "PhysicalSizeZUnit": "nm",
        "PhysicalSizeY": 0.5,
        "PhysicalSizeX": 0.5,
    }
    grey = {"photometric": "minisblack"}
    tifffile.imwrite("czyx.ome.tif", model, metadata={"axes": "CZYX", **sizes}, **grey)
    tifffile.imwrite("zcyx.ome.tif", model.swapaxes(0, 1), metadata={"axes": "ZCYX"}, **grey)
    tifffile.imwrite("imagej.tif", model.swapaxes(0, 1), imagej=True, metadata={"axes": "ZCYX"})
    tifffile.imwrite("planar.tif", model.swapaxes(0, 1), photometric="rgb", planarconfig="separate")
    np.save("stack.npy", model)
    for name in ["czyx.ome.tif", "zcyx.ome.tif", "imagej.tif", "planar.tif", "stack.npy"]:
        cli("ingest", name, f"{name}.zarr")
        equal(base(f"{name}.zarr")[...], model)
    assert info("czyx.ome.tif.zarr")["voxel_size"] == [1, 0.05, 0.5, 0.5]
    tifffile.imwrite("unnamed.tif", model, **grey)
    refused("ingest", "unnamed.tif", "v", saying=["which axes"])
    cli("ingest", save("photo.jpg", np.moveaxis(model[:, 0] // 16 + 90, 0, 2)), "v")
    assert (
        np.abs(
            base()[:, 0].astype(int) - np.moveaxis(np.asarray(Image.open("photo.jpg")), 2, 0)
        ).max()
        <= 3
    )


@pytest.mark.parametrize("extension", ["png", "jpg"])
def test_a_truncated_file_is_left_out_whole(extension):
    for z in range(3):
        save(f"in/z{z}.{extension}", noise((300, 300)))
    bad = Path(f"in/z1.{extension}")
    bad.write_bytes(bad.read_bytes()[:-9000])
    refused("ingest", "in", "v", "--memory", "1KiB", saying=[bad.name, "truncated"])
    assert [section.any() for section in base()[...]] == [True, False, True]


@pytest.mark.slow
def test_watching_takes_files_as_they_land():
    whole = Path(save("whole.png", noise((60, 60)))).read_bytes()
    save("in/z0.png", noise((60, 60)))
    with running("ingest", "in", "v", "--watch") as process:
        eventually(lambda: base().shape == (1, 60, 60))
        Path("in/z-2.png").write_bytes(whole[:1000])
        Path("in/z7.png").write_text("never an image")
        save("in/z1.png", noise((60, 60)))
        eventually(lambda: base().upper[0] == 2)
        Path("in/z-2.png").write_bytes(whole)
        eventually(lambda: base().lower[0] == -2)
        process.send_signal(signal.SIGINT)
        output, notices = process.communicate(timeout=60)
    assert process.returncode == 0 and "3 images ingested" in output and "z7.png" in notices
    equal(base().at[[-2, 0, 1]], [noise((60, 60))] * 3)


@pytest.mark.slow
def test_watching_follows_a_growing_table():
    save("a.png", noise((4, 4)))
    with (
        running("ingest", "v", "--positions", "at.csv", "--watch"),
        open("at.csv", "w", buffering=1) as table,
    ):
        table.write("file,z\na.png,1\nb.png,-5\na.pn")
        eventually(lambda: base().upper[0] == 2)
        table.write("g,-12\n")
        save("b.png", noise((4, 4)))
        eventually(lambda: base().lower[0] == -12 and base().at[-5].any())
    assert [z for z in range(-12, 2) if base().at[z].any()] == [-12, -5, 1]


@pytest.mark.slow
def test_a_killed_ingest_resumes():
    for z in range(-60, 60):
        save(f"in/z{z}.png", noise((300, 300), seed=z + 60))
    words = ["ingest", "in", "v", "--shards", "2,128,128", "--memory", "200KiB"]
    with running(*words):
        eventually(lambda: base().lower[0] < 0 and base().at[-20].any())
    assert "done before" in cli(*words).stdout
    equal(base()[...], [noise((300, 300), seed=seed) for seed in range(120)])
    cli("verify", "v")


def test_a_tile_that_hides_another_is_pointed_out():
    save("a.png", noise((4, 4))), save("b.png", noise((4, 4)))
    Path("at.csv").write_text("file,z\na.png,0\nb.png,0\n")
    assert "`b.png` covers `a.png`" in cli("ingest", "v", "--positions", "at.csv").stderr
    refused("ingest", "at.csv", "w", saying=["--positions"])


def test_a_section_in_a_format_that_is_not_read_is_refused():
    save("in/s0.png", noise((4, 4))), save("in/s1.png", noise((4, 4)))
    for other in "overview.bmp", "s0.h5", "s7.h5", "s2.bmp":
        Path("in", other).write_bytes(b"BM" + bytes(64))
    with pytest.raises(Exception, match=r"s2\.bmp: .*unsupported format.*exclude"):
        az.ingest("in", "v")
    assert az.ingest("in", "v", exclude="s2.bmp").written == 2


def test_a_row_whose_section_is_corrected_leaves_no_copy_behind():
    save("a.png", noise((4, 4))), save("b.png", noise((4, 4), seed=1))

    def ingest(rows, table="at.csv", **options):
        Path(table).write_text("file,z\n" + "\n".join(rows.split()))
        return az.ingest([], "v", positions=table, sync=False, **options).volume.status().stored

    ingest("a.png,0 b.png,10")
    with pytest.raises(ValueError, match=r"`b\.png` at z = 1, .* at z = 10.*replace"):
        ingest("a.png,0 b.png,1")
    assert ingest("a.png,0 b.png,1", replace=True) == [[0, 2]]
    with pytest.raises(ValueError, match="an earlier run"):
        ingest("a.png,1 b.png,2", "other.csv")
    assert ingest("a.png,0 b.png,1 b.png,2") == [[0, 3]]
    assert ingest("a.png,3", "other.csv") == [[0, 4]]


def test_a_unit_converts_the_voxel_size_of_the_images():
    calibration = {"axes": "ZYX", "spacing": 0.5, "unit": "um"}
    pages = noise((2, 8, 8))
    tifffile.imwrite("s.tif", pages, imagej=True, resolution=(4, 4), metadata=calibration)
    assert "500,250,250 nanometer" in cli("ingest", "s.tif", "v", "--unit", "nm").stdout


def test_a_watcher_takes_no_overview_for_section_zero():
    save("in/overview.png", noise((4, 4), seed=1))
    with running("ingest", "in", "v", "--watch") as process:
        next(line for line in process.stderr if "no section number" in line)
        save("in/z0.png", noise((4, 4))), save("in/z-1.png", noise((4, 4)))
        next(line for line in process.stderr if "is now bounds" in line)
        eventually(lambda: base().shape == (2, 4, 4))
    equal(base().at[0], noise((4, 4)))
