"""Putting a night right loses nothing: retakes, bad files, stray names and late stacks."""

from pathlib import Path

import ambizarr as az
import numpy as np
import pytest
import tifffile
import zarr
from support import base, cli, equal, noise, refused, save


def flat(name, value):
    return save(name, np.full((8, 8), value, "uint8"))


def stack(number, depth=5):
    Path("in").mkdir(exist_ok=True)
    tifffile.imwrite(name := f"in/brain_{number:03}.tif", np.full((depth, 8, 8), number, "uint8"))
    return name


def cut(name, kept=0.5):
    whole = Path(save(name, noise((64, 64)))).read_bytes()
    Path(name).write_bytes(whole[: int(len(whole) * kept)])


def column(path="v"):
    return base(path)[:, 0, 0].tolist()


def failed():
    return [own["file"] for own in az.open_volume("v").status().failed]


def watch_once():
    return az.ingest("in", "v", watch=True, stop=lambda: True)


def test_a_retake_touches_only_its_own_section():
    az.ingest([flat(f"in/z{z}.png", z + 1) for z in range(3)], "v")
    cli("ingest", "in/z1.png", "v", "--at", 2, "--replace")
    assert column() == [1, 2, 2]
    assert az.ingest("in", "v").written == 0 and column() == [1, 2, 2]


@pytest.mark.parametrize("fault", ["damaged file", "lost shard"])
def test_labels_stay_if_their_tile_cannot_move(fault):
    save("a.png", noise((64, 64))), save("b.png", noise((64, 64)))
    Path("at.csv").write_text("file,z,y,x\na.png,0,0,0\nb.png,1,0,0\n")
    volume = az.ingest(None, "v", positions="at.csv").volume
    volume.labels["mito"].write(np.uint8([[7]]), (0, 0, 0))
    cut("a.png") if fault == "damaged file" else Path("v/0/c/0/0/0").unlink()
    Path("at.csv").write_text("file,z,y,x\na.png,0,0,9\n")
    words = ["ingest", "v", "--positions", "at.csv", "--replace", "--labels", "clear"]
    refused(*words, saying=["a.png" if fault == "damaged file" else "b.png"])
    assert column("v/labels/mito")[0] == 7


@pytest.mark.slow
@pytest.mark.parametrize("kept", [0, 0.004, 0.5], ids=["empty", "header", "pixels"])
def test_a_bad_file_is_forgotten_once_it_is_retaken(kept):
    flat("in/z0.png", 1), cut("in/z1.png", kept), flat("in/z2.png", 3)
    with pytest.raises(ValueError, match="1 of the files"):
        watch_once()
    az.ingest(flat("other.png", 4), "v", at=3)
    assert failed() == ["z1.png"]
    az.ingest(flat("again.png", 9), "v", at=1)
    assert failed() == []
    assert "passed over for its retake" in cli("ingest", "in", "v").stderr
    assert watch_once().failed == 0 and failed() == [] and column() == [1, 9, 3, 4]


def test_a_bad_file_is_forgotten_once_it_is_excluded():
    flat("in/z0.png", 1), cut("in/z1.png")
    cli("ingest", "in", "v", status=1)
    cli("ingest", "in/z0.png", "v", "--exclude", "z7.png")
    assert failed() == ["z1.png"]
    cut("in/z1.png", 0.004)
    refused("ingest", "in", "v", saying=["z1.png", "--exclude"])
    cli("ingest", "in", "v", "--exclude", "z1.png")
    assert failed() == []


@pytest.mark.slow
def test_a_watcher_counts_an_image_without_a_place_as_failed():
    flat("in/z0.tif", 1), flat("in/z1.tif", 2), flat("in/retake.tif", 9)
    with pytest.raises(ValueError, match=r"(?s)1 of the files.*retake\.tif"):
        watch_once()
    assert failed() == ["retake.tif"]
    az.ingest("in/retake.tif", "v", at=1, replace=True)
    assert failed() == [] and column() == [1, 9]


def append(step=1):
    with az.open_volume("v", "r+").stream(step=step) as stream:
        return stream.append(np.full((8, 8), 5, "uint8"))


def test_a_stream_follows_the_stored_sections():
    az.ingest(flat("z2600.png", 1), "v")
    assert [append(-1), append(-1), append()] == [2599, 2598, 2601]


def test_a_stream_fills_room_but_spares_what_another_tool_wrote():
    az.ingest(flat("z0.png", 1), "v")
    zarr.open_array("v/0", mode="r+").resize((9, 8, 8))
    assert append() == 1
    zarr.open_array("v/0", mode="r+")[4] = 7
    assert append() == 5


def test_a_stream_starts_at_the_corner_of_its_volume():
    az.ingest(flat("z0.png", 1), "v", form="bounds").volume.translate((0, 16, 16))
    assert append() == 1
    assert (base().lower, base().shape, column()) == ((0, 16, 16), (2, 8, 8), [1, 5])


def test_a_folder_of_numbered_stacks_goes_in_as_its_files_would():
    stack(5), stack(6), stack(8)
    az.ingest("in", "v")
    stack(7)
    assert az.ingest("in", "v").written == 5
    equal(column(), np.repeat([5, 6, 7, 8], 5))
    refused("ingest", "in", "w", "--pattern", "brain_{z}.tif", saying=["--order name"])


def test_a_second_stack_whose_number_is_in_doubt_is_refused():
    az.ingest(stack(4), "v"), az.ingest(stack(4), "w")
    refused("ingest", stack(9), "v", saying=["brain_009", "--pattern", "--at 25"])
    az.ingest(stack(9), "v", at=25), az.ingest(stack(5), "v"), az.ingest("in", "v")
    equal(column(), np.repeat([4, 5, 0, 0, 0, 9], 5))
    az.ingest(stack(9), "w", pattern="brain_{z}.tif")
    equal(column("w"), np.repeat([4, 9], 5))
    refused("ingest", stack(5), "w", saying=["no room", "--overwrite"])
