"""Real napari with our plugin. What is drawn is checked in screenshots, which are kept."""

from pathlib import Path
from typing import Any

import ambizarr as az
import napari
import numpy as np
import sample
from ambizarr import napari_plugin
from qtpy.QtWidgets import QApplication
from tifffile import imwrite

viewer = napari.Viewer()
viewer.window.resize(1300, 900)
camera = getattr(viewer, "scene", viewer).camera


def drawn(name: str = "") -> Any:
    """napari chooses a level while it draws, so only a later picture has that level."""
    for _ in range(3):
        QApplication.processEvents()
        picture = viewer.screenshot(canvas_only=True, flash=False)
    if name:
        viewer.screenshot(f"napari-{name}.png", canvas_only=False, flash=False)
    return picture[..., :3].astype(int)


def check_axes_cross_at_zero() -> None:
    """The grid's bright lines lie around coordinate 0, at every level."""
    levels = set()
    for zoom in (8, 2, 1, 0.5):
        camera.center, camera.zoom = (0, -0.125, -0.125), zoom
        is_bright = drawn()[..., 1] > 150
        is_bright[:, : is_bright.shape[1] // 2 - 30] = is_bright[: is_bright.shape[0] // 2 - 20] = 0
        for axis, length in enumerate(is_bright.shape):
            counts = is_bright.sum(axis=1 - axis)
            middle = np.flatnonzero(counts > counts.max() / 2).mean() + 0.5
            assert abs(middle - length / 2) <= 1.5, (zoom, axis, middle, length / 2)
        levels.add(viewer.layers["grid"].data_level)
    assert len(levels) > 2, levels


def a_volume_as_it_grows() -> None:
    volume = sample.store("growing.zarr")
    ome = volume.labels["cells"].attrs["ome"]
    ome["image-label"]["colors"] = [{"label-value": 31, "rgba": [255, 255, 0, 255]}]
    volume.labels["cells"].attrs["ome"] = ome
    nuclei, grid, cells = viewer.open("growing.zarr", plugin="ambizarr")
    for layer, expected in zip(viewer.layers, [*sample.pixels(), sample.cells()], strict=True):
        sample.check_pixels(layer.data[0], expected, layer.translate, layer.scale)
    assert viewer.dims.axis_labels == ("z", "y", "x") and str(grid.units[0]) == "micrometer"
    assert cells.get_color(31).tolist() == [1, 1, 0, 1] and cells.get_color(32)[3] == 1
    drawn("opened")
    cells.visible = False
    check_axes_cross_at_zero()
    cells.visible, nuclei.contrast_limits = True, (100, 1500)
    viewer.dims.set_point(0, -1.0)
    camera.center, camera.zoom = (0, 170, 230), 6
    before = drawn("before-growth")

    lower, shape = (-8, -610, -777), (14, 1507, 1976)
    volume.write(sample.pixels(lower, shape), (0, *lower))
    _, widget = viewer.window.add_plugin_dock_widget("ambizarr", "Follow growth")
    widget.button.click()
    assert not widget.problem.text() and len(viewer.layers) == 3
    viewer.window.remove_dock_widget(widget)
    np.testing.assert_allclose(grid.translate, np.multiply(lower, sample.VOXEL))
    assert (viewer.dims.point[0], viewer.dims.range[0].start) == (-1, -4)
    assert list(nuclei.contrast_limits) == [100, 1500] and camera.zoom == 6
    assert np.mean(drawn("after-growth") != before) < 0.01
    cells.visible = False
    check_axes_cross_at_zero()
    cells.visible = True
    viewer.dims.set_point(0, -3.5)
    viewer.reset_view()
    drawn("new-section")
    viewer.dims.ndisplay = 3
    camera.angles = (20, 30, 10)
    assert drawn("3d").any()
    viewer.dims.ndisplay = 2

    viewer.layers.remove(nuclei)
    volume.labels["new"].write(np.ones((1, 1, 9, 9), "uint8"), (0, 0, 0, 0))
    del volume.labels["cells"]
    napari_plugin.refresh()
    assert [layer.name for layer in viewer.layers] == ["grid", "new"]


def a_volume_that_gains_levels() -> None:
    volume = az.create_volume("small.zarr", "uint16")
    volume.write(sample.pixels((0, 0, 0), (1, 99, 99))[1], (0, 0, 0))
    volume.labels["spot"].write(np.ones((1, 9, 9), "uint8"), (0, 50, 50))
    image, _ = napari_plugin.add(viewer, "small.zarr")
    image.name, image.contrast_limits, image.colormap = "grid", (0, 1000), "green"
    drawn()
    volume.write(sample.pixels()[1], sample.LOWER)
    # The command in the menu, as napari itself runs it.
    (action,) = (
        own
        for menu in viewer.window.main_menu.actions()
        for part in menu.menu().actions()
        for own in (part.menu().actions() if part.menu() else [])
        if own.text().startswith("Refresh ambizarr layers")
    )
    action.trigger()
    np.testing.assert_array_equal(image.data[0], sample.pixels()[1])
    camera.center, camera.zoom = (0, 0, 0), 0.2
    assert drawn("more-levels").any() and image.data_level > 0


def a_plate_as_wells_arrive() -> None:
    def arrive(well: str) -> None:
        for field, channel in np.ndindex(4, 2):
            pixels = sample.pixels((0, -150, 100 * field), (1, 300, 300))[channel, 0]
            imwrite(f"wells/scan_{well}f{field}d{channel}.tif", pixels)
        az.ingest("wells", "plate.zarr", pattern="*_{well}f{field}d{c}.tif")

    Path("wells").mkdir()
    arrive("B02")
    arrive("B04")
    first, _ = viewer.open("plate.zarr", plugin="ambizarr")
    arrive("A01")
    napari_plugin.refresh(viewer)
    assert len(viewer.layers) == 2 and np.count_nonzero(first.data[0]) == 12 * 300 * 300
    viewer.reset_view()
    assert drawn("plate").any()


def copies() -> None:
    for path in ("twin.zarr", "v2.zarr", "v06.zarr", "one.ozx"):
        _, grid, _ = viewer.open(path, plugin="ambizarr")
        sample.check_pixels(grid.data[0], sample.pixels()[1], grid.translate, grid.scale)
        viewer.layers.clear()


for check in (a_volume_as_it_grows, a_volume_that_gains_levels, a_plate_as_wells_arrive, copies):
    check()
    viewer.layers.clear()
viewer.close()
sample.report("napari", "with the plugin, the volume as it grows, its copies, and a plate")
