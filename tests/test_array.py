import multiprocessing
import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import ambizarr as az
import numpy as np
import pytest
from support import FORMS, equal, files, noise


@pytest.mark.slow
@pytest.mark.parametrize("form", FORMS)
def test_growth_moves_positions_and_keeps_coordinates(place, form):
    a = az.create_array(place.path, (6, 4), "int32", (2, 2), (2, 4), storage_options=place.options)
    a[...] = model = noise((6, 4), "int32")
    assert a.prepend(-model[:2], form=form) == range(-2, 0)
    assert a.append(model[0]) == range(6, 7)
    a.write([[5]], at=(-4, 5), grow=True)
    assert (a.lower, a.upper, a.form) == ((-4, 0), (7, 6), form)
    equal(a.at[0:6, :4], model)
    equal(a[2:4, :4], -model[:2])
    with pytest.raises(ValueError, match="allow_trim"):
        a.resize(lower=(0, 0))
    a.resize(lower=(0, None), upper=(6, 4), allow_trim=True)
    a.convert("plain")
    equal(az.open_array(place.path, storage_options=place.options)[...], model)


def test_errors_are_the_built_in_kinds():
    with pytest.raises(FileNotFoundError, match="absent"):
        az.open_array("absent")
    az.create_array("a", 4, "uint8")[:] = 1
    with pytest.raises(FileExistsError, match="overwrite"):
        az.create_array("a", 4, "uint8")
    for change in [
        lambda a: a.grow(0, 1),
        lambda a: a.write([1], 0),
        lambda a: a.attrs.update(x=1),
    ]:
        with pytest.raises(PermissionError, match="read-only"):
            change(az.open_array("a"))
    with pytest.raises(ValueError, match="before"):
        az.open_array("a", "r+").grow(0, before=-1)
    Path("a/c/0").write_bytes(b"nonsense")
    with pytest.raises(az.CorruptDataError, match="c/0"):
        az.open_array("a")[:]


def test_a_batch_stores_all_or_nothing():
    a = az.create_array("a", (0, 4), "uint8", (1, 4), (8, 4))
    before = files("a")
    with pytest.raises(IndexError), a.batch() as batch:
        batch.write([1, 2, 3, 4], at=(-1, 0), grow=True)
        batch.write([1, 2, 3, 4], at=(5, 0))
    assert files("a") == before
    with a.batch(memory="6B") as batch:
        for z in (1, -1, 0):
            batch.write(np.full(4, z + 2), at=(z, 0), grow=z != 0)
    equal(a[:, 0], [1, 2, 3])
    with pytest.raises(ValueError, match="ended"):
        batch.write([1], at=(0, 0), grow=True)


def test_a_pickled_handle_keeps_its_bounds_and_attributes():
    a = az.create_array("a", 4, "float32", fill_value=np.nan, attrs={"gap": None, "n": np.int8(3)})
    state = pickle.dumps(a)
    a.prepend([1.0])
    a.attrs["more"] = [1]
    os.chdir("..")
    old = pickle.loads(state)
    assert (old.shape, old.attrs["n"]) == ((4,), 3) and np.isnan(old.fill_value)
    with pytest.raises(ValueError, match="other readers"):
        old.attrs["gap"] = np.nan
    del old.attrs["n"]
    old.refresh()
    assert (old.shape, set(old.attrs)) == ((5,), {"gap", "more"})
    assert "float32 shape=(5,) [-1:4]" in repr(old)


def test_threads_share_one_handle():
    a = az.create_array("a", 0, "int32", 4, 16, sync=False)
    with ThreadPoolExecutor(4) as pool:
        taken = list(pool.map(lambda n: (a.append if n % 2 else a.prepend)([n]), range(80)))
    assert a.shape == (80,)
    assert [a.at[where.start] for where in taken] == list(range(80))


@pytest.mark.filterwarnings("ignore:.*fork")
def test_handles_survive_fork(place):
    a = az.create_array(
        place.path, (64, 64), "uint8", (8, 8), (32, 32), storage_options=place.options
    )
    a[...] = 1

    def child():
        a[32:] = a[:32] + 1

    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    process.join(60)
    assert process.exitcode == 0 and a[...].sum() == 3 * 32 * 64


INTERRUPTED = """
import ambizarr as az, os, signal, threading
signal.signal(signal.SIGINT, signal.default_int_handler)
a = az.create_array("a", 2**38, "uint8", 2**20, compressor="gzip:9", sync=False)
# The timer can only fire if the write has released the interpreter's lock.
threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
a[:] = 1
"""


def test_ctrl_c_stops_long_work():
    command = [sys.executable, "-c", INTERRUPTED]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert done.stderr.endswith("KeyboardInterrupt\n") and az.open_array("a")[-1] == 0
