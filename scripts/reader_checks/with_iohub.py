"""iohub, on a twin and a v2 copy."""

import sample
from iohub import open_ome_zarr

for path in ("twin.zarr", "v2.zarr"):
    with open_ome_zarr(path, mode="r") as image:
        assert image.channel_names == sample.CHANNELS
        position = image.get_effective_translation("0")[-3:]
        sample.check_pixels(image["0"][:], sample.pixels(), position, image.scale[-3:])
sample.report("iohub", "the twin and the v2 copy, with positions")
