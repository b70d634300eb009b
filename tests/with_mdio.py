"""Run under stock mdio-python, which needs an environment of its own."""

import os
import sys
from pathlib import Path

import numpy as np
from mdio import mdio_to_segy, open_mdio, segy_to_mdio
from mdio.builder.template_registry import get_template
from segy.standards import get_segy_standard

if __name__ == "__main__":
    os.environ["MDIO__IMPORT__SAVE_SEGY_FILE_HEADER"] = "2"
    segy_to_mdio(get_segy_standard(1.0), get_template("PostStack3DTime"), sys.argv[1], "theirs")
    spec = get_segy_standard(1.0)
    spec.endianness, spec.trace.data.format = "big", type(spec.trace.data.format)("int16")
    for name in ("flat", "sharded", "twin"):
        np.save(f"{name}.npy", open_mdio(name).amplitude.values)
        mdio_to_segy(spec, Path(name).absolute(), Path(f"{name}.sgy").absolute())
    created = open_mdio("created")
    assert list(created.amplitude[0, 0, :2]) == [1, 2] and created.headers.dtype.names
