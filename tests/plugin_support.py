"""What the tests of the napari and bioio plugins open."""

import ambizarr as az
import numpy as np
from support import noise

PIXELS, LOWER = noise((2, 5, 21, 26), "uint16"), (0, -3, -7, -6)
SMALL = {"chunks": (2, 8, 8), "shards": (4, 16, 16)}


def grown(path="v.zarr", **options):
    """Two channels and a label, on three levels that all reach beyond level 0."""
    volume = az.create_volume(
        path,
        "uint16",
        (5, 4, 4),
        channel_names=["dapi", "gfp"],
        channel_colors=["0000FF", "00FF00"],
        levels=3,
        sync=False,
        **SMALL,
        **options,
    )
    volume.write(PIXELS[:, 3:], (0, 0, -7, -6))
    volume.write(PIXELS[:, :3], LOWER)
    volume.display_range = [(10, 200), (0, 50)]
    volume.labels["cells"] = (PIXELS[0] % 3).astype("uint8")
    return volume


def image(path, value, at=(0, 0, 0), shape=(1, 8, 12), levels=2):
    volume = az.create_volume(
        path, "uint8", (1, 0.5, 0.5), "um", levels=levels, sync=False, **SMALL
    )
    volume.write(np.full(shape, value, "uint8"), (0, 0, 0))
    volume.translate(at)
    return volume


def group(path, **ome):
    az.create_group(path, attrs={"ome": {"version": "0.5", **ome}} if ome else {}, sync=False)


def plate(fields):
    """`fields` gives the coordinate of each field's first element. The nth holds the value n."""
    wells = list(dict.fromkeys(path.rpartition("/")[0] for path in fields))
    listed = [
        {"path": well, "rowIndex": "AB".index(well[0]), "columnIndex": int(well[2:]) - 1}
        for well in wells
    ]
    rows, columns = [{"name": own} for own in "AB"], [{"name": str(own + 1)} for own in range(12)]
    group("p.zarr", plate={"rows": rows, "columns": columns, "wells": listed})
    for row in {well[0] for well in wells}:
        group(f"p.zarr/{row}")
    for well in wells:
        own = [{"path": path[-1]} for path in fields if path.startswith(f"{well}/")]
        group(f"p.zarr/{well}", well={"images": own})
    return [image(f"p.zarr/{path}", n, at) for n, (path, at) in enumerate(fields.items(), 1)]


def collection(places):
    group("c.zarr", **{"bioformats2raw.layout": 3})
    return [image(f"c.zarr/{n}", n + 1, at, levels=2 - n % 2) for n, at in enumerate(places)]
