"""Run under stock mdio-python, which needs an environment of its own."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from mdio import mdio_to_segy, open_mdio, segy_to_mdio
from mdio.builder.template_registry import get_template
from mdio.segy import blocked_io, parsers
from segy.standards import get_segy_standard


def set_up_imports():
    """Imports keep the file headers, and use a thread: a process takes seconds to load."""

    def threads(*given, mp_context, **more):
        return ThreadPoolExecutor(*given, **more)

    parsers.ProcessPoolExecutor = blocked_io.ProcessPoolExecutor = threads
    os.environ.update(MDIO__IMPORT__SAVE_SEGY_FILE_HEADER="2", MDIO__IMPORT__CPU_COUNT="1")


if __name__ == "__main__":
    set_up_imports()
    segy_to_mdio(get_segy_standard(1.0), get_template("PostStack3DTime"), sys.argv[1], "theirs")
    spec = get_segy_standard(1.0)
    spec.endianness, spec.trace.data.format = "big", type(spec.trace.data.format)("int16")
    for name in ("flat", "sharded", "twin"):
        np.save(f"{name}.npy", open_mdio(name).amplitude.values)
        mdio_to_segy(spec, Path(name).absolute(), Path(f"{name}.sgy").absolute())
    flat = open_mdio("flat")
    np.testing.assert_array_equal(flat.strength, abs(flat.amplitude))
    created = open_mdio("created")
    assert list(created.amplitude[0, 0, :2]) == [1, 2] and created.headers.dtype.names
