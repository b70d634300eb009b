"""The plain view, as a zarr-python store."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Iterable
from typing import Any

from zarr.abc.store import ByteRequest, OffsetByteRequest, RangeByteRequest, Store
from zarr.core.buffer import Buffer, BufferPrototype, default_buffer_prototype

from . import _native
from ._listening import warning
from ._location import Location


class PlainStore(Store):
    supports_writes = False
    supports_deletes = False
    supports_listing = True

    def __init__(self, location: Location, state: str | None = None, zarr_format: int = 3) -> None:
        super().__init__(read_only=True)
        self._location, self._zarr_format = location, zarr_format
        store = location.store
        if state is None:
            self._source = warning(lambda: _native.View(store), stacklevel=3)
        else:
            self._source = _native.View.restore(store, state)
        self._view = self._source.as_v2() if zarr_format == 2 else self._source

    def _documents(self, folder: str) -> Iterable[str]:
        names = ["zarr.json", ".zgroup", ".zarray", ".zattrs", ".zmetadata"]
        return [folder + name for name in names if self._view.get(folder + name) is not None]

    def with_read_only(self, read_only: bool = False) -> PlainStore:
        if not read_only:
            raise ValueError("the plain view is read-only; open it with mode='r'")
        return self

    async def get(
        self,
        key: str,
        prototype: BufferPrototype | None = None,
        byte_range: ByteRequest | None = None,
    ) -> Buffer | None:
        data = await asyncio.to_thread(self._view.get, key)
        if data is None:
            return None
        if isinstance(byte_range, RangeByteRequest):
            data = data[byte_range.start : byte_range.end]
        elif isinstance(byte_range, OffsetByteRequest):
            data = data[byte_range.offset :]
        elif byte_range is not None:
            data = data[max(0, len(data) - byte_range.suffix) :]
        return (prototype or default_buffer_prototype()).buffer.from_bytes(data)

    async def get_partial_values(
        self, prototype: BufferPrototype, key_ranges: Iterable[tuple[str, ByteRequest | None]]
    ) -> list[Buffer | None]:
        return await asyncio.gather(*(self.get(key, prototype, part) for key, part in key_ranges))

    async def exists(self, key: str) -> bool:
        return await self.get(key) is not None

    async def set(self, key: str, value: Buffer) -> None:
        self._check_writable()

    async def delete(self, key: str) -> None:
        self._check_writable()

    def list(self) -> AsyncIterator[str]:
        return self.list_prefix("")

    async def list_prefix(self, prefix: str) -> AsyncIterator[str]:
        for path in self._view.paths():
            folder = f"{path}/" if path else ""
            if folder.startswith(prefix) or prefix.startswith(folder):
                chunks = await asyncio.to_thread(self._view.chunk_keys, path)
                for key in [*self._documents(folder), *chunks]:
                    if key.startswith(prefix):
                        yield key

    async def list_dir(self, prefix: str) -> AsyncIterator[str]:
        folder = f"{prefix.strip('/')}/".lstrip("/")
        members = [f"{path}/" for path in self._view.paths() if path and path.startswith(folder)]
        # A group is listed from its members' names, without looking for their chunks.
        keys = (
            [*self._documents(folder), *members]
            if members
            else [key async for key in self.list_prefix(folder)]
        )
        for name in dict.fromkeys(key.removeprefix(folder).split("/")[0] for key in keys):
            yield name

    def __eq__(self, other: object) -> bool:
        return isinstance(other, PlainStore) and self.__reduce__() == other.__reduce__()

    def __reduce__(self) -> tuple[Any, ...]:
        return PlainStore, (self._location, self._source.state(), self._zarr_format)

    def __repr__(self) -> str:
        return f"ambizarr.zarr_store({self._location!r})"
