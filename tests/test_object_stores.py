import functools
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import ambizarr as az
import pytest
import services
from support import cli, equal, noise, refused


def methods(proxy):
    return [method for method, _, _ in proxy.take()]


def once(action, when):
    """A hook that acts on the first request that `when` picks."""
    pending = [action]
    return lambda request: pending.pop()(request) if pending and when(request) else None


def is_metadata_put(request):
    return request.command == "PUT" and request.path.endswith("zarr.json")


def test_growing_is_one_put_at_any_size(proxy, url):
    az.create_array(url, [10_000] * 3, "uint8", [1] * 3, storage_options=proxy.options)
    proxy.take()
    cli("grow", url, "--axis", "0", "--before", "1000000", *services.flags(proxy.options))
    assert [method for method in methods(proxy) if method != "GET"] == ["PUT"]


@pytest.mark.parametrize("moment", ["before", "after"])
@pytest.mark.parametrize("rivals", [0, 3])
def test_a_lost_put_or_reply_prepends_once(s3, proxy, url, moment, rivals):
    array = az.create_array(url, 1, "uint8", 4, storage_options=proxy.options)
    rival = az.open_array(url, "r+", storage_options=services.options(s3))

    def lose(request):
        for _ in range(rivals):
            rival.append([2])
        return "drop"

    setattr(proxy, moment, once(lose, is_metadata_put))
    assert array.prepend([1]) == range(-1, 0)
    array.refresh()
    equal(array[:], [1, 0] + [2] * rivals)


def test_a_reply_lost_among_too_many_writes_is_reported(s3, proxy, url):
    array = az.create_array(url, 1, "uint8", storage_options=proxy.options)
    rival = az.open_array(url, "r+", storage_options=services.options(s3))
    proxy.after = once(
        lambda _: [rival.grow(0, after=1) for _ in range(40)] and "drop", is_metadata_put
    )
    with pytest.raises(OSError, match=r"unknown whether.*lower=-5"):
        array.grow(0, before=5)
    assert rival.lower == (-5,)


def test_a_server_that_ignores_conditions_is_not_trusted(s3, proxy, url):
    az.create_array(url, 4, "uint8", storage_options=services.options(s3))

    def accept_anything(request):
        if request.command == "PUT":
            request.answer = 200, [("etag", '"0"')], b""

    proxy.before = accept_anything
    refused(
        "grow",
        url,
        "--axis",
        "0",
        "--after",
        "1",
        *services.flags(proxy.options),
        saying=["ignores conditional writes"],
    )
    assert not any(
        method == "PUT" and path.endswith("zarr.json") for method, path, _ in proxy.take()
    )


def test_cached_indexes_never_mix_versions(s3, proxy, url):
    writer = az.create_array(
        url, (64, 64), "uint8", (8, 8), (32, 64), storage_options=services.options(s3)
    )
    writer[:24] = noise((24, 64))
    reader = az.open_array(url, storage_options=proxy.options)
    proxy.take()
    for requests in (2, 1):
        equal(reader[8:16], noise((24, 64))[8:16])
        assert len(proxy.take()) == requests
    writer[:8], writer[30] = 0, 5
    assert reader[30, 0] == 5

    def rewrite(request):
        writer[:16] = noise((16, 64), seed=1)

    proxy.before = once(rewrite, lambda request: request.headers.get("if-match"))
    equal(reader[8:16], noise((16, 64), seed=1)[8:])
    proxy.take()
    equal(reader[...], writer[...])
    assert [part for _, _, part in proxy.log] == [None, None]


def test_failures_are_clear_and_hold_no_secret(proxy, url):
    array = az.create_array(url, 4, "uint8", storage_options=proxy.options)
    array[:] = 1
    assert services.SECRET not in repr(array)
    wrong = proxy.options | {"secret_access_key": "wrong-secret"}

    def deny(request):
        echo = f"<Code>AccessDenied</Code><Message>{services.KEY} wrong-secret</Message>"
        request.answer = 403, [], echo.encode()

    proxy.before = deny
    with pytest.raises(PermissionError, match=r"zarr.json.*credentials") as caught:
        az.open_array(url, storage_options=wrong)
    assert "wrong-secret" not in str(caught.value) and services.KEY not in str(caught.value)
    proxy.before = lambda request: "drop" if request.command == "PUT" else None
    with pytest.raises(OSError, match="c/0"):
        array[1] = 2
    equal(array[:], [1] * 4)
    for words, status in [
        (["s3://me:hunter2@bucket/a"], 1),
        ([url, "--storage-option", "hunter2"], 2),
        ([url, "--storage-option", "sekret=hunter2"], 1),
    ]:
        assert (
            "hunter2"
            not in cli("info", *words, *services.flags(proxy.options), status=status).stderr
        )


def test_a_web_server_without_ranges_is_read_only(tmp_path):
    az.create_array("a b", (9, 9), "uint8", (2, 2), (4, 4), lower=(-3, 0))[...] = noise((9, 9))
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), functools.partial(SimpleHTTPRequestHandler, directory=tmp_path)
    ) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}/a%20b?token=hunter2"
        array = az.open_array(address, "r+")
        equal(array[4, 1:3], noise((9, 9))[4, 1:3])
        cli("copy", address, "local")
        with pytest.raises(PermissionError, match="read-only"):
            array[0] = 1
        server.shutdown()
    equal(az.open_array("local")[...], noise((9, 9)))
    assert "hunter2" not in repr(array)


def test_a_missing_bucket_is_named(s3):
    with pytest.raises(FileNotFoundError, match="NoSuchBucket"):
        az.open_array("s3://absent/a.zarr", storage_options=services.options(s3))
