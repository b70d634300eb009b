"""Run under stock mdio-python: imports each made-up survey, and exports and optimises ours."""

from pathlib import Path

import made_up_segy
import numpy as np
from distributed import Client
from mdio import (
    GridOverrides,
    OptimizedAccessPatternConfig,
    mdio_to_segy,
    open_mdio,
    optimize_access_patterns,
    segy_to_mdio,
)
from mdio.builder.schemas.compressors import Blosc
from mdio.builder.template_registry import get_template
from segy.schema import HeaderField
from segy.standards import get_segy_standard
from with_mdio import set_up_imports

OVERRIDES = {
    "duplicates": {"has_duplicates": True},
    "unbinned": {"non_binned": True, "non_binned_dims": ["offset"], "chunksize": 32},
    "wrapped": {"auto_channel_wrap": True},
    "StreamerFieldRecords3D": {"auto_shot_wrap": True},
    "ObnReceiverGathers3D": {"calculate_shot_index": True},
}


def spec_of(names):
    places = [
        (name, *(made_up_segy.PLACES | made_up_segy.UNUSUAL)[name].split(":")) for name in names
    ]
    fields = [HeaderField(name=name, byte=int(byte), format=kind) for name, byte, kind in places]
    spec = get_segy_standard(1.0).customize(trace_header_fields=fields)
    spec.endianness, spec.trace.data.format = "big", type(spec.trace.data.format)("float32")
    return spec


def optimize(name, compressor):
    config = OptimizedAccessPatternConfig(
        optimize_dimensions={"time": (8, 8, 4)},
        processing_chunks={"time": 12},
        compressor=compressor,
    )
    optimize_access_patterns(open_mdio(name), config)


if __name__ == "__main__":
    set_up_imports()
    for name, (template, traces, _) in made_up_segy.surveys().items():
        overrides = GridOverrides(**OVERRIDES[name]) if name in OVERRIDES else None
        segy_to_mdio(
            spec_of(traces[0]),
            get_template(template),
            f"{name}.sgy",
            f"{name}.theirs",
            grid_overrides=overrides,
        )
        np.save(f"{name}.npy", open_mdio(f"{name}.ours").amplitude.values)
    for name in ["unbinned", "ObnReceiverGathers3D"]:
        spec = spec_of(made_up_segy.unusual(made_up_segy.surveys()[name][1]))
        mdio_to_segy(spec, Path(f"{name}.ours").absolute(), Path(f"{name}.back").absolute())
    segy_to_mdio(spec_of([]), get_template("PostStack3DTime"), "cube.sgy", "cube.theirs")
    with Client(
        processes=False, protocol="tcp://", n_workers=1, host="127.0.0.1", dashboard_address=None
    ):
        optimize("cube.theirs", Blosc())
        optimize("cube.ours", None)
    for name in ["lossy", "lossy-sharded", "lossy-gathers"]:
        np.save(f"{name}.npy", open_mdio(name).amplitude.values)
    np.save("fast.npy", open_mdio("cube.ours").fast_time.values)
