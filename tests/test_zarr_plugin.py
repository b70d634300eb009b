"""`adopt` and `prepend_chunks` beside other writers."""

import ambizarr as az
import pytest
import services
import zarr
from ambizarr.zarr_plugin import adopt, prepend_chunks
from fsspec.implementations.asyn_wrapper import AsyncFileSystemWrapper
from s3fs import S3FileSystem
from support import equal


def through_s3fs(url, options, **more):
    where = {"endpoint_url": options["endpoint"], "region_name": options["region"]}
    system = S3FileSystem(key=services.KEY, secret=services.SECRET, client_kwargs=where, **more)
    system = AsyncFileSystemWrapper(system, asynchronous=True)
    return zarr.open_array(zarr.storage.FsspecStore(system, path=url[5:]), zarr_format=3)


def test_a_concurrent_resize_in_a_bucket_is_kept(s3, proxy, url):
    other = az.create_array(url, 4, "uint8", 2, storage_options=services.options(s3))
    array, once = through_s3fs(url, proxy.options), [True]

    def resize_first(request):
        if request.command == "PUT" and request.path.endswith("zarr.json") and once:
            once.clear()
            other.append([5, 6])

    proxy.before = resize_first
    prepend_chunks(array)
    other.refresh()
    assert other.lower == (-2,)
    equal(other[:], [0] * 6 + [5, 6])


def test_settings_that_are_not_understood_are_not_dropped(s3, url):
    options = services.options(s3)
    az.create_array(url, 4, "uint8", 2, storage_options=options)
    array = through_s3fs(url, options, use_ssl=False)
    with pytest.raises(ValueError, match=r"use_ssl.*storage_options"):
        prepend_chunks(array)
    prepend_chunks(array, storage_options=options)
    assert az.open_array(url, storage_options=options).shape == (6,)


def test_a_store_without_a_swap_is_refused():
    store = zarr.storage.WrapperStore(zarr.storage.LocalStore("a"))
    array = zarr.create_array(store, shape=(4,), dtype="uint8")
    with pytest.raises(ValueError, match="no conditional write"):
        adopt(array)
