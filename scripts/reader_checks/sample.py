"""The volume that every reader is given. Run, it stores that volume and its copies here."""

from importlib.metadata import version
from typing import Any

import numpy as np
from numpy.typing import NDArray

# In z, y and x. No coarser level starts where level 0 does.
LOWER, SHAPE, VOXEL = (-3, -203, -301), (9, 1100, 1500), (0.5, 0.25, 0.25)
CHANNELS = ["nuclei", "grid"]


def pixels(lower: Any = LOWER, shape: Any = SHAPE) -> NDArray[np.uint16]:
    """Two channels that follow from the coordinates: discs, and a grid with bright axes."""
    z, y, x = np.ogrid[tuple(slice(at, at + n) for at, n in zip(lower, shape, strict=True))]
    discs = ((y % 200 - 100) ** 2 + (x % 200 - 100) ** 2 < (60 + 3 * z) ** 2) * 900 + 20 + z
    grid = ((y % 200 < 4) | (x % 200 < 4)) * 300 + ((abs(y) < 8) | (abs(x) < 8)) * 700 + 20 + z
    return np.stack([discs, grid]).astype(np.uint16)


def cells() -> NDArray[np.uint32]:
    """A number in the middle of each disc."""
    _, y, x = np.ogrid[tuple(slice(at, at + n) for at, n in zip(LOWER, SHAPE, strict=True))]
    inside = (abs(y % 200 - 100) < 24) & (abs(x % 200 - 100) < 24)
    return np.broadcast_to(inside * (y // 200 * 10 + x // 200 + 31), SHAPE).astype(np.uint32)


def check_pixels(found: Any, expected: Any, position: Any = None, voxel: Any = VOXEL) -> None:
    """`position` is where the reader puts the first element. A twin has padding in front."""
    found = np.asarray(found)
    padding = np.subtract(found.shape[-3:], SHAPE)
    np.testing.assert_array_equal(found[(..., *(slice(own, None) for own in padding))], expected)
    np.testing.assert_allclose(voxel, VOXEL)
    if position is not None:
        np.testing.assert_allclose(position, (LOWER - padding) * VOXEL)


def report(package: str, what: str) -> None:
    print(f"{package} {version(package)}: {what}", flush=True)


def store(path: str) -> Any:
    import ambizarr as az

    volume = az.create_volume(
        path, "uint16", VOXEL, "um", channel_names=CHANNELS, channel_colors=["FF00FF", "00FF00"]
    )
    volume.write(pixels()[:, 3:], (0, 0, *LOWER[1:]))
    volume.write(pixels()[:, :3], (0, *LOWER))
    volume.display_range = (0, 1000)
    volume.labels["cells"] = cells()
    return volume


if __name__ == "__main__":
    import ambizarr as az

    store("grown.zarr")
    az.copy("grown.zarr", "twin.zarr", form="plain", link=True, pad=True)
    az.copy("grown.zarr", "unchecked.zarr", form="plain", checksum="none", shards="none")
    az.copy("grown.zarr", "v2.zarr", zarr_format=2)
    az.copy("grown.zarr", "v06.zarr", form="plain", ome_version="0.6")
    az.copy("grown.zarr", "one.ozx")
