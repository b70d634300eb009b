"""The scripts that an ingest is compared with, each run as a process of its own."""

import csv
import json
import os
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray


def sections(folder: str) -> list[Path]:
    return sorted(Path(folder).iterdir(), key=lambda path: int(path.stem[1:]))


def decode(path: Path) -> NDArray[Any]:
    import imagecodecs

    return np.asarray(imagecodecs.png_decode(path.read_bytes()))


def tensorstore(folder: str, array: str) -> None:
    """Decodes on all cores into one durable transaction, in an array with our metadata."""
    import tensorstore as ts

    opened = ts.open({"driver": "zarr3", "kvstore": {"driver": "file", "path": array}}).result()
    with ts.Transaction() as transaction, ThreadPoolExecutor(os.cpu_count()) as pool:
        target = opened.with_transaction(transaction)
        list(
            pool.map(
                lambda z, path: target[z].write(decode(path)).result(),
                range(2**31),
                sections(folder),
            )
        )


def open_acquire_zarr(
    group: str | Path, like: NDArray[Any], layout: Sequence[Sequence[int]], levels: int
) -> Any:
    """A stream for an array of this shape and type, with these chunks and shards."""
    import acquire_zarr as aqz

    dimensions = [
        aqz.Dimension(
            name=name,
            kind=aqz.DimensionType.SPACE,
            array_size_px=size,
            chunk_size_px=chunk,
            shard_size_chunks=shard // chunk,
        )
        for name, size, chunk, shard in zip("zyx", like.shape, *layout, strict=True)
    ]
    array = aqz.ArraySettings(
        dimensions=dimensions,
        data_type=like.dtype,
        compression=aqz.CompressionSettings(
            compressor=aqz.Compressor.ZSTD, codec=aqz.CompressionCodec.ZSTD, level=1, shuffle=0
        ),
        is_ngff=True,
    )
    if levels > 1:
        array.downsampling_method, array.max_levels = aqz.DownsamplingMethod.MEAN, levels - 1
    return aqz.ZarrStream(aqz.StreamSettings(store_path=str(group), arrays=[array]))


def acquire_zarr(folder: str, group: str, like: str, levels: str) -> None:
    """Fed by tifffile, in the layout and compressor of an array of ours, and then synced."""
    import tifffile

    model = json.loads(Path(like).read_text())
    grids = model["codecs"][0], model["chunk_grid"]
    layout = [grid["configuration"]["chunk_shape"] for grid in grids]
    blank = np.broadcast_to(np.zeros((), model["data_type"]), model["shape"])
    stream = open_acquire_zarr(group, blank, layout, int(levels))
    for path in sections(folder):
        stream.append(tifffile.imread(path))
    stream.close()
    os.sync()


def save_pyramid(stack: Any, group: str, levels: str) -> None:
    """The same levels, chunks, shards and compressor, by the mean of each block."""
    import ngff_zarr as nz
    from zarr.codecs import ZstdCodec

    factors = [2**level for level in range(1, int(levels))]
    image = nz.to_ngff_image(stack, dims=["z", "y", "x"])
    pyramid = nz.to_multiscales(
        image, factors, nz.Methods.ITKWASM_BIN_SHRINK, chunks=(16, 128, 128)
    )
    nz.to_ome_zarr(
        group, pyramid, version="0.5", chunks_per_shard=(2, 8, 8), compressors=[ZstdCodec(level=1)]
    )


def ngff_zarr(folder: str, group: str, levels: str) -> None:
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        save_pyramid(np.stack(list(pool.map(decode, sections(folder)))), group, levels)


def bioio(file: str, group: str, levels: str) -> None:
    from bioio import BioImage

    save_pyramid(BioImage(file).get_image_data("ZYX"), group, levels)
    os.sync()


def scipy(positions: str, array: str) -> None:
    """Warps each tile into its own box, a section on each core, into one transaction."""
    import tensorstore as ts
    from scipy.ndimage import affine_transform

    opened = ts.open({"driver": "zarr3", "kvstore": {"driver": "file", "path": array}}).result()
    rows = list(csv.DictReader(Path(positions).read_text().splitlines()))

    def render(z: int) -> None:
        canvas = np.zeros(opened.shape[1:], "uint8")
        for row in (row for row in rows if int(row["z"]) == z):
            tile = decode(Path(positions).with_name(row["file"]))
            matrix = np.array([row[name] for name in ("yy", "yx", "xy", "xx")], float).reshape(2, 2)
            corner, inverse = np.array([row["y"], row["x"]], float), np.linalg.inv(matrix)
            corners = np.array([[0, 0], [0, 1], [1, 0], [1, 1]]) * tile.shape @ matrix.T + corner
            start = np.floor(corners.min(0)).astype(int)
            box = canvas[tuple(map(slice, start, np.ceil(corners.max(0)).astype(int)))]
            offset = inverse @ (start - corner)
            warped = affine_transform(tile, inverse, offset, box.shape, "float32", 1, cval=-1)
            np.copyto(box, np.rint(warped), "unsafe", warped >= 0)
        opened.with_transaction(transaction)[z].write(canvas).result()

    with ts.Transaction() as transaction, ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(render, range(opened.shape[0])))


def map_coordinates(positions: str, array: str) -> None:
    """Warps a section on each core, a band at a time, into one transaction."""
    import tensorstore as ts
    import tifffile
    from scipy import ndimage

    opened = ts.open({"driver": "zarr3", "kvstore": {"driver": "file", "path": array}}).result()
    _, height, width = opened.shape

    def finer(values: NDArray[Any], at: NDArray[Any], axis: int) -> NDArray[Any]:
        """Interpolating a field one axis at a time is far quicker than by `map_coordinates`."""
        part = np.expand_dims(at % 1, tuple(range(1, values.ndim - axis))).astype("float32")
        first = at.astype(int)
        return np.asarray(
            values.take(first, axis) + np.diff(values, 1, axis).take(first, axis) * part
        )

    def render(row: dict[str, str]) -> None:
        image = tifffile.imread(Path(positions).with_name(row["file"]))
        step, x = float(row["warp_step"]), np.arange(width)
        field = finer(np.load(Path(positions).with_name(row["warp"])), x / step, 2)
        canvas = np.empty((height, width), image.dtype)
        for top in range(0, height, 64):
            y = np.arange(top, min(top + 64, height))
            points = finer(field, y / step, 1)
            points[0] += y[:, None] - float(row["y"])
            points[1] += x - float(row["x"])
            ndimage.map_coordinates(image, points, canvas[top : top + 64], order=1)
        opened.with_transaction(transaction)[int(row["z"])].write(canvas).result()

    with ts.Transaction() as transaction, ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(render, csv.DictReader(Path(positions).read_text().splitlines())))


def multiview_stitcher(folder: str, overlap: str, output: str) -> None:
    """Registers each section, fuses it on all cores into an OME-Zarr, and saves the places."""
    import tifffile
    from multiview_stitcher import fusion, misc_utils, msi_utils, registration
    from multiview_stitcher import spatial_image_utils as images

    lines = ["file,y,x"]
    for section in sorted({path.name.split("_")[0] for path in Path(folder).iterdir()}):
        paths, tiles, starts = sorted(Path(folder).glob(f"{section}_*")), [], []
        for path in paths:
            pixels, cell = tifffile.imread(path), [int(own[1:]) for own in path.stem.split("_")[1:]]
            starts.append(np.multiply(cell, pixels.shape) * (1 - float(overlap)))
            at = dict(zip("yx", starts[-1], strict=True))
            image = images.get_sim_from_array(
                pixels, ["y", "x"], translation=at, transform_key="stage"
            )
            tiles.append(msi_utils.get_msim_from_sim(image, scale_factors=[]))
        moves = registration.register(
            tiles, "stage", reg_channel_index=0, new_transform_key="found"
        )
        fusion.fuse(
            [msi_utils.get_sim_from_msim(tile) for tile in tiles],
            "found",
            output_zarr_url=f"{output}/{section}.zarr",
            zarr_options={"ome_zarr": True},
            batch_options={"batch_func": misc_utils.process_batch_using_dask, "n_batch": 64},
        )
        for path, start, move in zip(paths, starts, moves, strict=True):
            y, x = start + np.squeeze(move.values)[:2, 2]
            lines.append(f"{path.name},{y},{x}")
    Path(f"{output}.csv").write_text("\n".join(lines))


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
