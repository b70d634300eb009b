"""Watchers and streams: what they say, what they refuse, and what they cost."""

import re
import signal
import subprocess
import sys
from pathlib import Path

import ambizarr as az
import numpy as np
import pytest
from support import base, equal, eventually, files, levels, noise, running, save


def deliver(folder, *sections, seed=0):
    return [save(f"{folder}/z{z}.png", noise((8, 8), seed=z + 50 + seed)) for z in sections]


def watch_once(*sources, **options):
    return az.ingest(sources, "v", watch=True, stop=lambda: True, **options)


def stored_objects(path="v"):
    return {key: stamp for key, stamp in files(path).items() if key.startswith("0/c/")}


@pytest.mark.slow
def test_a_watcher_never_overwrites_what_other_files_stored():
    deliver("monday", 0, 1), deliver("tuesday", 0, 1, seed=9)
    az.ingest("monday", "v")
    before = stored_objects()
    with pytest.raises(ValueError, match=r"(?s)2 of the files.*z0\.png.*replace.*z1\.png"):
        watch_once("tuesday")
    # Nor does it matter that the folder has the same name.
    deliver("monday", 0, seed=9)
    with pytest.raises(ValueError, match="1 of the files"):
        watch_once("monday")
    assert stored_objects() == before
    assert watch_once("tuesday", replace=True).written == 2


@pytest.mark.slow
def test_a_watcher_logs_each_arrival_and_counts_it_once():
    deliver("in", 0, 1)
    Path("in/z2.png").touch(), save("in/overview.png", noise((4, 4)))
    with running("ingest", "in", "v", "--watch") as process:
        lines = [process.stdout.readline() for _ in range(3)]
        deliver("in", 1, seed=9)
        lines.append(process.stdout.readline())
        next(line for line in process.stderr if "z2.png" in line and "empty" in line)
        deliver("in", 3)
        process.send_signal(signal.SIGINT)
        output, notices = process.stdout.read(), process.stderr.read()
    for line, z in zip(lines[1:], (0, 1, 1), strict=True):
        assert re.match(rf"\d{{4}}-\d\d-\d\d \d\d:\d\d:\d\d .*in/z{z}.png at z = {z}\b", line)
    assert "3 images ingested, 2 left out" in output and "2 files could" in notices
    assert process.wait() == 1 and base().shards[0] == 1
    equal(base().at[1], noise((8, 8), seed=60))


@pytest.mark.slow
def test_a_watcher_gathers_by_itself_in_blocks():
    az.ingest(deliver("in", 0), "v", shards=(4, 8, 8))
    Path("later").mkdir()
    script, stored = [(1,), (2, 5), (3,)], []

    def stop():
        """Delivers in three polls, and stops once the last layer has paused."""
        if script:
            deliver("later", *script.pop(0))
        stored.append(int(base()[...].any((1, 2)).sum()))
        return stored[-1] == 5

    assert az.ingest("later", "v", watch=True, stop=stop).written == 4
    assert sorted(set(stored)) == [1, 4, 5]


@pytest.mark.parametrize("step", [1, -1])
def test_a_stream_rewrites_no_frame(step):
    frames, volume = noise((6, 300, 20)), az.create_volume("v", levels=2)
    earlier = az.open_volume("v", "r+")
    with volume.stream(at=0, step=step, latency="1h") as stream:
        for number, frame in enumerate(frames[:5]):
            before = stored_objects()
            assert stream.append(frame) == number * step
            stream.flush()
            assert stored_objects().items() > before.items()
    earlier.write(frames[5], (5 * step, 0, 0))
    equal(volume.levels[0][::step], frames[:5])
    az.create_volume("whole", levels=2).write(frames[::step], (min(0, 5 * step), 0, 0))
    np.testing.assert_equal(levels(), levels("whole"))
    assert az.verify("v")


def test_a_stream_keeps_a_chosen_layout_and_follows_on():
    volume, frames = az.create_volume("v", channels=2, layout="blocks"), noise((3, 2, 4, 4))
    for frame, step in zip(frames, (1, 1, -1), strict=True):
        with pytest.raises(KeyError), volume.stream(step=step) as stream:
            stream.append(buffer := frame.copy())
            buffer[...] = 0
            raise KeyError
    equal(volume.levels[0].at[:, [0, 1, -1]], frames.swapaxes(0, 1))
    assert volume.levels[0].shards[1] == 32


@pytest.mark.slow
def test_a_frame_is_stored_though_no_other_comes():
    code = "import ambizarr as az; s = az.create_volume('v').stream(latency=0.05); "
    code += "s.append([[7]]); input()"
    with subprocess.Popen([sys.executable, "-c", code], stdin=subprocess.PIPE) as process:
        try:
            eventually(lambda: Path("v/0/c/0/0/0").exists())
        finally:
            process.kill()
    assert base()[...] == 7


def test_the_errors_of_a_stream_reach_the_caller():
    volume = az.create_volume("v", levels=1)
    with pytest.raises(PermissionError):
        az.open_volume("v").stream()
    for options in ({"step": 0}, {"latency": "soon"}, {"at": (0, 0)}):
        with pytest.raises(ValueError, match=r"step|soon|`at`"):
            volume.stream(**options)
    stream = volume.stream()
    for frame in (np.ones(3, "uint8"), np.ones((2, 3, 3), "uint8"), np.full((3, 3), 300)):
        with pytest.raises(ValueError, match=r"shape|convert"):
            stream.append(frame)
    Path("v/0/c").write_text("in the way")
    stream.append(noise((3, 3)))
    for call in (stream.flush, lambda: stream.append(noise((3, 3))), stream.close):
        with pytest.raises((OSError, ValueError), match="z = 0"):
            call()
    with pytest.raises(ValueError, match="closed"):
        stream.append(noise((3, 3)))
