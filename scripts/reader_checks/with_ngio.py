"""ngio, on a twin and a v2 copy."""

import numpy as np
import sample
from ngio import open_ome_zarr_container

for path in ("twin.zarr", "v2.zarr"):
    container = open_ome_zarr_container(path, mode="r")
    image = container.get_image()
    assert image.channel_labels == sample.CHANNELS
    position = image.dataset.translation[-3:]
    sample.check_pixels(image.get_as_numpy(), sample.pixels(), position, image.pixel_size.zyx)
    sample.check_pixels(np.squeeze(container.get_label("cells").get_as_numpy()), sample.cells())
sample.report("ngio", "the twin and the v2 copy, with positions and labels")
