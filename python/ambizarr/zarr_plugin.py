"""The `offset` chunk key encoding for zarr-python, and growth in front for its arrays.

Installing ambizarr registers the encoding, so `zarr.open_array` reads and writes an `offset-keys`
array without importing anything from here.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import zarr
from zarr.core.buffer import default_buffer_prototype
from zarr.core.chunk_key_encodings import ChunkKeyEncoding
from zarr.core.sync import sync
from zarr.storage import FsspecStore, LocalStore, MemoryStore

from ._array import open_array
from ._location import StorageOptions
from ._native import Change
from ._values import integer

__all__ = ["OffsetChunkKeyEncoding", "adopt", "prepend_chunks"]

# s3fs's settings, under our names.
_S3FS_SETTINGS = {
    "key": "access_key_id",
    "secret": "secret_access_key",
    "token": "session_token",
    "anon": "skip_signature",
    "profile": "profile",
    "endpoint_url": "endpoint",
    "region_name": "region",
    "requester_pays": "request_payer",
}
# These do not decide which server is reached, or as whom.
_FSSPEC_TUNING = {"asynchronous", "loop", "use_listings_cache", "skip_instance_cache"}


@dataclass(frozen=True)
class OffsetChunkKeyEncoding(ChunkKeyEncoding):
    """Stores grid index `g` under the default key of `g + offset`."""

    name: ClassVar[Literal["offset"]] = "offset"
    offset: tuple[int, ...]
    separator: Literal["/", "."] = "/"

    def __post_init__(self) -> None:
        if not isinstance(self.offset, list | tuple) or any(
            type(n) is not int for n in self.offset
        ):
            raise ValueError(f"`offset` must be a list of integers, not {self.offset!r}")
        if self.separator not in ("/", "."):
            raise ValueError(f"`separator` must be '/' or '.', not {self.separator!r}")
        object.__setattr__(self, "offset", tuple(self.offset))

    def encode_chunk_key(self, chunk_coords: tuple[int, ...]) -> str:
        if len(chunk_coords) != len(self.offset):
            raise ValueError(
                f"`offset` {self.offset} must have the array's {len(chunk_coords)} axes"
            )
        shifted = (str(int(at) + by) for at, by in zip(chunk_coords, self.offset, strict=True))
        return self.separator.join(["c", *shifted])

    def decode_chunk_key(self, chunk_key: str) -> tuple[int, ...]:
        stored = map(int, chunk_key.split(self.separator)[1:])
        index = tuple(at - by for at, by in zip(stored, self.offset, strict=True))
        if self.encode_chunk_key(index) != chunk_key:
            raise ValueError(f"{chunk_key!r} is not a chunk key")
        return index


def adopt(array: zarr.Array[Any], *, storage_options: StorageOptions = None) -> zarr.Array[Any]:
    """Give an array the `offset` key encoding, moving no chunk, and return it reopened.

    `storage_options` are ambizarr's. They are needed only where the store's own are not understood.
    """
    return _apply(array, Change.convert("offset-keys"), storage_options)


def prepend_chunks(
    array: zarr.Array[Any], axis: int = 0, n: int = 1, *, storage_options: StorageOptions = None
) -> zarr.Array[Any]:
    """Add `n` chunks (shards, if it has them) in front, and return the array reopened.

    Every position on that axis moves up, so other open `zarr.Array`s keep their old numbering.
    `storage_options` are as for `adopt`.
    """
    axis = range(array.ndim)[axis]
    length = (array.shards or array.chunks)[axis]
    change = Change.grow(axis, integer(n, "n", 0) * length, 0).form("offset-keys")
    return _apply(array, change, storage_options)


def _apply(array: zarr.Array[Any], change: Change, options: StorageOptions) -> zarr.Array[Any]:
    if array.metadata.zarr_format != 3:
        raise ValueError("the array is Zarr v2; migrate it to v3 with `ambizarr copy`")
    if array.read_only:
        raise PermissionError("the array was opened read-only; open it with mode='r+'")
    if type(array.store) is MemoryStore:
        sync(_apply_in_memory(array, change))
    else:
        # zarr-python's stores have no compare-and-swap, so the change goes through one of ours.
        root, options = _locate(array.store, options)
        open_array(f"{root}/{array.path}", "r+", storage_options=options)._apply(change)
    return zarr.open_array(array.store, path=array.path, mode="r+", zarr_format=3)


async def _apply_in_memory(array: zarr.Array[Any], change: Change) -> None:
    """Nothing here suspends, so no other call on zarr-python's event loop comes in between."""
    key, prototype = array.store_path / "zarr.json", default_buffer_prototype()
    stored = await key.get(prototype)
    if stored is None:
        raise FileNotFoundError(f"{key} is gone")
    await key.set(prototype.buffer.from_bytes(change.rewrite(stored.to_bytes())))


def _locate(store: object, options: StorageOptions) -> tuple[str, StorageOptions]:
    """The path or URL, and the storage options, by which ambizarr reaches the same objects."""
    if isinstance(store, LocalStore):
        return str(store.root), options
    if isinstance(store, FsspecStore):
        system = getattr(store.fs, "sync_fs", store.fs)
        protocols = {system.protocol} if isinstance(system.protocol, str) else {*system.protocol}
        if "file" in protocols:
            return store.path, options
        if scheme := min(protocols & {"s3", "gs", "az"}, default=None):
            if options is None:
                options = _translate(scheme, system.storage_options)
            return f"{scheme}://{store.path.strip('/')}", options
    raise ValueError(
        f"a {type(store).__name__} of this kind has no conditional write, so a concurrent resize "
        "could be lost; open the array by its path or URL with `ambizarr.open_array`, and call "
        "`convert` or `grow`"
    )


def _translate(scheme: str, settings: dict[str, Any]) -> dict[str, Any]:
    """fsspec's settings as ours. To drop one could lead to another server, so none is dropped."""
    settings = dict(settings)
    settings |= settings.pop("client_kwargs", None) or {}
    names = _S3FS_SETTINGS if scheme == "s3" else {}
    given = {name for name, value in settings.items() if value is not None} - _FSSPEC_TUNING
    if unknown := sorted(given - set(names)):
        raise ValueError(
            f"the store's settings {unknown} are not understood; pass `storage_options`, as "
            "`ambizarr.open_array` takes them"
        )
    return {names[name]: settings[name] for name in given}
