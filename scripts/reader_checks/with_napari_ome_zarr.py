"""Real napari with its usual plugin, on a twin."""

import napari
import numpy as np
import sample

viewer = napari.Viewer()
layers = viewer.open("twin.zarr", plugin="napari-ome-zarr")
for layer, expected in zip(layers, [*sample.pixels(), sample.cells()], strict=True):
    sample.check_pixels(np.squeeze(layer.data[0]), expected, voxel=layer.scale[-3:])
viewer.screenshot("napari-ome-zarr.png", canvas_only=False, flash=False)
sample.report("napari-ome-zarr", f"the twin and its label, placed at {layers[0].translate}")
viewer.close()
