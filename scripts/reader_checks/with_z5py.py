"""z5py, which knows arrays but neither OME-Zarr nor CRC-32C."""

import sample
import z5py

for path in ("unchecked.zarr", "v2.zarr"):
    sample.check_pixels(z5py.File(path, "r")["0"][:], sample.pixels())
sample.report("z5py", "level 0 of a plain copy without checksums or shards, and of the v2 copy")
