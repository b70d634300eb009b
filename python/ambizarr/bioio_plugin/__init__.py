"""A bioio reader for the Zarr images that bioio-ome-zarr cannot open."""

from __future__ import annotations

import bioio_base.reader_metadata

from ._reader import Reader

__all__ = ["Reader", "ReaderMetadata"]


class ReaderMetadata(bioio_base.reader_metadata.ReaderMetadata):
    """What bioio asks of a plugin."""

    @staticmethod
    def get_supported_extensions() -> list[str]:
        # bioio asks the plugin with the fewest extensions first. That must be this one, since
        # bioio-ome-zarr accepts a grown volume and only then fails to read it.
        return [".zarr", ".ozx"]

    @staticmethod
    def supports_directory_images() -> bool:
        return True

    @staticmethod
    def get_reader() -> type[Reader]:  # type: ignore[override]
        return Reader
