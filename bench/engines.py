"""Each engine behind one face. All open the same metadata, so all use the same codecs."""

import contextlib
import json
import shutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import ambizarr as az
import numpy as np
import tensorstore as ts
import zarr
import zarrista
from numpy.typing import NDArray
from zarrista.store import FilesystemStore

Key = tuple[slice, ...]


@dataclass
class Handle:
    read: Callable[[Key], NDArray[Any]]
    write: Callable[[Key, NDArray[Any]], object]


def create(
    path: Path,
    like: NDArray[Any],
    chunks: Sequence[int],
    shards: Sequence[int] | None,
    compressor: str,
    checksum: bool = False,
) -> None:
    """Blosc shuffles bytes, unless the compressor ends in " bitshuffle"."""
    compressor, _, shuffle = compressor.partition(" ")
    shutil.rmtree(path, ignore_errors=True)
    az.create_array(
        path,
        like.shape,
        like.dtype,
        chunks,
        shards,
        compressor=compressor,
        checksum=checksum,
        sync=False,
    )
    document = path / "zarr.json"
    document.write_text(
        json.dumps(json.loads(document.read_text())).replace("bitshuffle", shuffle or "shuffle")
    )


def open_tensorstore(path: Path, sync: bool = False) -> Any:
    kvstore = {"driver": "file", "path": str(path), "file_io_sync": sync}
    return ts.open({"driver": "zarr3", "kvstore": kvstore}).result()


@contextlib.contextmanager
def ours(path: Path, sync: bool = False) -> Iterator[Handle]:
    array = az.open_array(path, "r+", sync)
    yield Handle(array.__getitem__, array.__setitem__)


@contextlib.contextmanager
def tensorstore(path: Path, sync: bool = False) -> Iterator[Handle]:
    array = open_tensorstore(path, sync)
    yield Handle(
        lambda key: array[key].read().result(),
        lambda key, data: (
            array[key].write(data, can_reference_source_data_indefinitely=True).result()
        ),
    )


@contextlib.contextmanager
def zarr_python(pipeline: str, path: Path) -> Iterator[Handle]:
    with zarr.config.set({"codec_pipeline.path": pipeline}):
        array = zarr.open_array(path, mode="r+")
        yield Handle(lambda key: np.asarray(array[key]), array.__setitem__)


@contextlib.contextmanager
def with_zarrista(path: Path) -> Iterator[Handle]:
    array: Any = zarrista.Array.open(FilesystemStore(str(path)))
    yield Handle(lambda key: array[key].to_numpy(), array.__setitem__)


ENGINES: dict[str, Callable[[Path], contextlib.AbstractContextManager[Handle]]] = {
    "ambizarr": ours,
    "tensorstore": tensorstore,
    "zarr": partial(zarr_python, "zarr.core.codec_pipeline.BatchedCodecPipeline"),
    "zarr fused": partial(zarr_python, "zarr.core.codec_pipeline.FusedCodecPipeline"),
    "zarrs": partial(zarr_python, "zarrs.ZarrsCodecPipeline"),
    "zarrista": with_zarrista,
}
