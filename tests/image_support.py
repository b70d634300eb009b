"""What the tests of image files share."""

import ambizarr as az
import numpy as np
import pytest

GREY = {"photometric": "minisblack"}
MICROMETRES = {"angstrom": 1e-4, "nanometer": 1e-3, "micrometer": 1, "millimeter": 1e3}


def ingested(source, **options):
    return az.ingest(source, "v", overwrite=True, sync=False, levels=1, **options).volume


def pixels(source, **options):
    """An ingest's elements, always along t, c, z, y and x."""
    level = ingested(source, **options).levels[0]
    absent = [at for at, axis in enumerate("tczyx") if axis not in level.dimension_names]
    return np.expand_dims(level[...], absent)


def sizes(volume, count=2):
    """The last `count` of the sizes in z, y and x, in micrometres, if the volume has a unit."""
    if not volume.unit:
        return None
    return pytest.approx(
        [size * MICROMETRES[volume.unit] for size in volume.voxel_size[-count:]], 1e-4
    )


def refusal(source, **options):
    with pytest.raises(ValueError) as caught:
        ingested(source, **options)
    assert str(source) in str(caught.value)
    return str(caught.value)


def upright(stored, orientation):
    """The last two axes as the Orientation tag of TIFF 6.0 says that they are shown."""
    flipped = np.flip(stored, {2: -1, 3: (-2, -1), 4: -2}.get((orientation - 1) % 4 + 1, ()))
    turns = {5: stored.swapaxes(-1, -2), 6: np.rot90(stored, -1, (-2, -1))}
    turns |= {7: np.flip(turns[5], (-2, -1)), 8: np.rot90(stored, 1, (-2, -1))}
    return turns.get(orientation, flipped)
