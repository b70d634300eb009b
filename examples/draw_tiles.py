"""Draw examples/raw: made-up tissue, as a microscope with a poor stage and lamp would tile it."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy.spatial import KDTree

SECTIONS, ROWS, COLUMNS = 8, 2, 3
SIDE, STEP, THICKNESS = 160, 136, 2.0
# In pixels: how far the stage misses a tile's place, and a section lies from the one before.
STAGE_ERROR, DRIFT = 6, 16
FOLDER = Path(__file__).with_name("raw")

random = np.random.default_rng(3)
LOW, HIGH = [-60, -100, -100], [80, 400, 540]
CELLS = KDTree(random.uniform(LOW, HIGH, (1000, 3)))
VESICLES = KDTree(random.uniform(LOW, HIGH, (20_000, 3)))
SHADES = random.uniform(130, 190, CELLS.n)


def tissue(z: int, top: float, left: float) -> NDArray[np.float64]:
    """A square of cells with dark membranes, which change a little from section to section."""
    y, x = np.mgrid[:SIDE, :SIDE]
    points = np.stack([np.full(y.shape, z * THICKNESS), y + top, x + left], axis=-1)
    distances, cells = CELLS.query(points, 2)
    membrane = np.exp(-(((distances[..., 1] - distances[..., 0]) / 2.5) ** 2))
    vesicle = np.exp(-((VESICLES.query(points)[0] / 3.5) ** 4))
    return np.asarray(SHADES[cells[..., 0]] * (1 - 0.7 * membrane) * (1 - 0.4 * vesicle))


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    drift = np.zeros(2)
    for z in range(SECTIONS):
        lamp = random.uniform(0.8, 1.1)
        for row, column in np.ndindex(ROWS, COLUMNS):
            place = drift + STEP * np.array([row, column])
            top, left = place + random.uniform(-STAGE_ERROR, STAGE_ERROR, 2)
            tile = tissue(z, top, left) * lamp * random.uniform(0.8, 1.15)
            noisy = np.clip(random.normal(tile, 3), 0, 255) // 4 * 4
            name = f"s{z}_r{row}_c{column}.png"
            Image.fromarray(noisy.astype(np.uint8)).save(FOLDER / name, optimize=True)
        drift += random.uniform(-DRIFT, DRIFT / 2, 2)
