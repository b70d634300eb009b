"""An ingest never puts an image in the wrong place, or on the wrong scale, with exit status 0."""

import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import ambizarr as az
import numpy as np
import pytest
import tifffile
from support import base, cli, equal, files, noise, refused, save


def flat(name, value, shape=(8, 8)):
    return save(name, np.full(shape, value, "uint8"))


def stack(name, *values):
    np.save(name, np.multiply.outer(values, np.ones((8, 8))).astype("uint8"))
    return name


def measured(name, micrometres):
    size = (1 / micrometres,) * 2
    tifffile.imwrite(name, noise((8, 8)), imagej=True, resolution=size, metadata={"unit": "um"})
    return name


def sections(path="v"):
    """The greatest value of each section that has any."""
    array = base(path)
    return {z: int(own.max()) for z, own in enumerate(array[...], array.lower[0]) if own.any()}


def place(*rows, **options):
    Path("at.csv").write_text("\n".join(["file,z,y,x", *rows]))
    return az.ingest(None, "v", positions="at.csv", **options)


@pytest.mark.slow
@pytest.mark.parametrize("order", [None, "name"])
def test_names_follow_a_translation_and_every_copy(order):
    flat("in/z0.png", 1), flat("in/z1.png", 2)
    az.ingest("in", "v", order=order, form="bounds").volume.translate((4, 16, 0))
    az.copy("v", "plain", form="plain"), az.copy("plain", "again")
    az.copy("v", "rechunked", chunks=(2, 4, 4))
    flat("in/z2.png", 3)
    for path in ("v", "plain", "again", "rechunked"):
        report = az.ingest("in", path)
        assert (report.written, report.skipped, base(path).shape) == (1, 2, (3, 8, 8))
        equal(base(path)[:, 0, 0], [1, 2, 3])
    az.ingest(flat("z0.png", 7), "v", label="mito")
    assert sections("v/labels/mito") == {4: 7}


def test_a_plain_copy_keeps_a_given_pattern():
    flat("in/GFP_-0.1um.png", 1)
    az.ingest("in", "v", pattern="{c}_{z}um.png", step={"z": 0.1})
    az.copy("v", "plain", form="plain")
    flat("in/GFP_0.0um.png", 2)
    equal(az.ingest("in", "plain").volume.levels[0][0, :, 0, 0], [1, 2])


def test_the_records_show_the_shift_of_an_earlier_release():
    az.ingest([flat("z-2.png", 1), flat("z-1.png", 2)], "v")
    az.copy("v", "plain", form="plain")
    Path("plain/0/ambizarr-ingest/sources.json").unlink()
    az.ingest(flat("z0.png", 3), "plain")
    assert sections("plain") == {0: 1, 1: 2, 2: 3}


@pytest.mark.parametrize(("name", "first"), [("Snap-{}.tif", 10234), ("run2-{:03}.png", 1)])
def test_a_lone_file_comes_first_and_its_successors_follow(name, first):
    az.ingest(flat("in/" + name.format(first), 1), "v")
    assert base().shape == (1, 8, 8)
    flat("in/" + name.format(first + 1), 2)
    assert az.ingest("in", "v").written == 1
    az.ingest(flat(name.format(first - 1), 3), "v")
    az.ingest(flat(name.format(first + 3), 4), "v", pattern="*-{z}")
    az.ingest(flat(f"mask_{first + 1}.png", 9), "v", label="mito")
    assert sections() == {-1: 3, 0: 1, 1: 2, 3: 4} and sections("v/labels/mito") == {1: 9}


def test_a_lone_acquisition_is_stored_once(data):
    Path("in").mkdir()
    for count, name in enumerate(["brain_005.nd2", "brain_006.nd2"], 1):
        shutil.copy(data / "instruments/example-multichannel.nd2", f"in/{name}")
        assert az.ingest("in", "v").written == 1 and base().shape[1] == count


def test_the_numbers_of_stacks_count_files_or_sections():
    for name in [stack("a_005.npy", 1, 2), stack("a_006.npy", 3), stack("a_008.npy", 6, 7)]:
        az.ingest(name, "v")
    assert az.ingest([stack("a_007.npy", 4, 5), *Path().glob("a_*")], "v").written == 2
    assert sections() == {z: z + 1 for z in range(7)}
    for name in [stack("b_32.npy", 1, 2), stack("b_36.npy", 5, 6)]:
        az.ingest(name, "w")
    assert sections("w") == {0: 1, 1: 2, 4: 5, 5: 6}


def test_a_stray_number_does_not_stretch_a_volume():
    az.create_volume("v").write(noise((3, 8, 8)), (0, 0, 0))
    refused("ingest", flat("Snap-10234.tif", 1), "v", saying=["10234", "--at"])
    cli("ingest", "Snap-10234.tif", "v", "--at", "-1")
    assert base().shape[0] == 4


def test_a_retake_goes_in_by_its_z_and_stays():
    for z in range(3):
        flat(f"in/z{z}.png", z + 1)
    cli("ingest", "in", "v")
    refused("ingest", flat("in/again.png", 9), "v", "--at", "1", saying=["z1.png", "--replace"])
    cli("ingest", "in/again.png", "v", "--at", "1", "--replace")
    az.ingest(flat("extra_4_of_7.png", 5), "v", pattern="extra_{z}_of_7.png")
    flat("in/z3.png", 4)
    assert az.ingest("in", "v").written == 1
    assert sections() == {0: 1, 1: 9, 2: 3, 3: 4, 4: 5}
    az.ingest("in", "v", exclude="again*", replace=True)
    assert sections()[1] == 2
    refused("ingest", "in", "v", "--at", "1", "--watch", saying=["--at"])


def test_a_pattern_that_corrects_the_stored_one_replaces_it():
    az.ingest(flat("a1_b5.png", 1), "v", pattern="a{z}_b*.png")
    az.ingest("a1_b5.png", "v", pattern="a*_b{z}.png", replace=True)
    az.ingest(flat("a1_b6.png", 2), "v")
    assert sections() == {5: 1, 6: 2}


def test_files_and_folders_are_excluded():
    for name in ["z0.png", "z0_Preview.png", "old/z0.png", "new/z1.png"]:
        flat(f"in/{name}", 1)
    words = ["--exclude", "*_preview.png", "--exclude", "old"]
    assert "2 images" in cli("ingest", "in", "v", "--pattern", "**/z{z}.png", *words).stdout
    assert place("in/z0.png,0,0,0", "gone.png,1,0,0", exclude="gone.*", overwrite=True).written == 1
    refused("ingest", "in", "v", "--exclude", "[", saying=["glob"])


def test_another_pixel_size_is_refused():
    sizes = ["--voxel-size", "1,0.3,0.3", "--unit", "um"]
    pair = measured("z0.tif", 0.25), measured("z1.tif", 0.5)
    refused("ingest", *pair, "v", saying=["z1.tif", "500", "250"])
    cli("ingest", "z0.tif", "v", *sizes)
    cli("ingest", measured("z2.tif", 0.2505), "v")
    refused("ingest", "z1.tif", "v", *sizes, saying=["z1.tif", "--allow-mixed"])
    cli("ingest", "z1.tif", "v", "--allow-mixed")
    refused("ingest", measured("z3.tif", 0.5), "v", saying=["z3.tif"])


def test_another_bit_depth_is_refused():
    az.ingest(flat("z0.png", 200), "v")
    with pytest.raises(ValueError, match=r"z1\.png.*1-bit.*8-bit.*allow_mixed"):
        az.ingest(save("z1.png", np.ones((8, 8), bool)), "v")
    assert az.ingest("z1.png", "v", allow_mixed=True).written == 1


def test_a_voxel_size_in_the_unit_of_the_images_needs_that_unit():
    words = ["ingest", measured("z0.tif", 0.2), "v", "--voxel-size"]
    refused(*words, "0.5,0.2,0.2", saying=["--unit micrometer"])
    assert "0.5,0.2,0.2 micrometer" in cli(*words, "0.5,0.2,0.2", "--unit", "micrometer").stdout
    assert "500,200,200 nanometer" in cli(*words, "500,200,200", "--overwrite").stdout


def test_rows_and_columns_are_not_pixels():
    for row, column in np.ndindex(2, 2):
        flat(f"in/Tile_r{row}-c{column}.png", 2 * row + column + 1, (30, 70))
    words = ["ingest", "in", "v", "--pattern", "Tile_r{y}-c{x}.png"]
    step = re.search(r"--step '?([^' ]+)", cli(*words, status=1).stderr)[1]
    cli(*words, "--step", step)
    equal(base()[0], np.kron([[1, 2], [3, 4]], np.ones((30, 70))))


def test_replacing_keeps_the_blend():
    rows = f"{flat('a.png', 10)},0,0,0", f"{flat('b.png', 200)},0,0,4"
    before = place(*rows, blend="feather").volume.levels[0][...]
    equal(place(*rows, replace=True).volume.levels[0][...], before)
    assert place(*rows, replace=True, blend="last").volume.levels[0][0, 0, 4] == 200


def test_an_image_does_not_move_from_under_its_labels():
    flat("a.png", 1), flat("b.png", 2)
    place("a.png,0,0,0", "b.png,0,0,20").volume.labels["mito"].write(np.uint8([[7]]), (0, 2, 2))
    flat("a.png", 3)
    place("a.png,0,0,0", "b.png,0,0,30", replace=True)
    before = files("v")
    for row in ("a.png,0,0,5", "a.png,1,0,0"):
        with pytest.raises(ValueError, match=r"a\.png.*mito.*clear.*keep"):
            place(row, "b.png,0,0,30", replace=True)
    assert files("v") == before
    place("a.png,0,0,1", "b.png,0,0,30", replace=True, labels="keep")
    assert sections("v/labels/mito") == {0: 7}
    place("a.png,0,0,9", "b.png,0,0,30", replace=True, labels="clear")
    assert sections("v/labels/mito") == {} and az.verify("v")


def test_a_half_size_mask_is_refused_with_the_table_that_scales_it():
    az.ingest(flat("in/z0.png", 1, (40, 60)), "v")
    words = ["ingest", save("z0.png", mask := noise((20, 30))), "v", "--label", "mito"]
    columns, values = re.search(r"columns (\S+) hold (\S+);", cli(*words, status=1).stderr).groups()
    assert not az.open_volume("v").labels
    Path("at.csv").write_text(f"file,z,{columns}\nz0.png,0,{values}\n")
    cli(*words, "--positions", "at.csv")
    equal(base("v/labels/mito")[0], np.kron(mask, np.ones((2, 2))))


def test_a_dry_run_lists_every_bad_file():
    az.ingest(flat("z0.png", 1), "v")
    flat("in/z0.png", 2), flat("in/z1.png", 2), flat("in/other7.png", 2)
    save("in/z2.png", noise((8, 8), "uint16"))
    Path("in/z3.png").write_text("no image"), Path("in/z4.png").touch()
    bad = ["z0.png", "other7.png", "z2.png", "z3.png", "z4.png"]
    refused("ingest", "in", "v", "--dry-run", saying=[*bad, "5 files"])
    with pytest.raises(ValueError, match="5 files") as raised:
        az.ingest("in", "v", dry_run=True)
    assert all(name in str(raised.value) for name in bad)


def test_links_in_a_circle_are_not_followed():
    flat("in/a/z0.png", 1), flat("outside/z1.png", 2)
    for name, target in [("a/up", ".."), ("a/here", "."), ("top", ".."), ("b", "../outside")]:
        Path("in", name).symlink_to(target)
    assert az.ingest("in", "v", pattern="**/z{z}.png").written == 2


@pytest.mark.slow
def test_concurrent_ingests_each_get_their_channel():
    names = ["a", "b", "c", "d", "e", "f"]
    paths = [flat(f"{name}_z0.png", ord(name)) for name in names]
    for dest in map(str, range(8)):
        az.ingest(paths[0], dest, pattern="{c}_z{z}.png", sync=False)
        with ThreadPoolExecutor(5) as pool:
            list(pool.map(lambda path, dest=dest: az.ingest(path, dest, sync=False), paths[1:]))
        stored = az.open_volume(dest).channel_names
        assert sorted(stored) == names
        equal(base(dest)[:, 0, 0, 0], [*map(ord, stored)])
