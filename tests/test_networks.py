"""Servers that are slow, busy, elsewhere or terse, all on 127.0.0.1."""

import contextlib
import socket
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import ambizarr as az
import numpy as np
import pytest
import services
import xarray as xr
from support import cli, equal, info, noise, refused

pytestmark = pytest.mark.slow


def answer(status, code, **headers):
    body = f"<Error><Code>{code}</Code><Message>{code}</Message></Error>".encode()
    return status, [(name.replace("_", "-"), value) for name, value in headers.items()], body


@contextlib.contextmanager
def throttled(upstream, pause):
    """A relay that waits `pause(bytes so far)` seconds before each 64 KiB that a client sends."""
    listener = socket.create_server(("127.0.0.1", 0))
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 16)

    def pump(source, sink, pause):
        passed = 0
        with contextlib.suppress(OSError), source, sink:
            while data := source.recv(1 << 16):
                time.sleep(pause(passed := passed + len(data)) * len(data) / (1 << 16))
                sink.sendall(data)

    def accept():
        with contextlib.suppress(OSError):
            while near := listener.accept()[0]:
                far = socket.create_connection(("127.0.0.1", upstream))
                for work in [(near, far, pause), (far, near, lambda _: 0)]:
                    threading.Thread(target=pump, args=work, daemon=True).start()

    threading.Thread(target=accept, daemon=True).start()
    with listener:
        yield services.options(listener.getsockname()[1])


def one_object(url, options, size):
    options |= {"read_timeout": "2s"}
    array = az.create_array(url, size, "uint8", size, compressor=None, storage_options=options)
    array[...] = model = noise(size)
    return model


def test_a_slow_upload_finishes(s3, url):
    with throttled(s3, lambda _: 0.012) as options:
        model = one_object(url, options, 24 << 20)
    equal(az.open_array(url, storage_options=services.options(s3))[...], model)


def test_a_stalled_upload_ends(s3, url):
    stalling = throttled(s3, lambda passed: 300 * (passed > 1 << 19))
    with stalling as options, pytest.raises(OSError, match="stalled"):
        one_object(url, options, 1 << 20)


@pytest.mark.parametrize(("status", "method"), [(503, "PUT"), (429, "PUT"), (503, "GET")])
def test_a_busy_server_is_waited_for(proxy, url, status, method):
    az.create_array(url, 4, "uint8", storage_options=proxy.options)
    until = time.monotonic() + 7

    def refuse(request):
        if request.command == method and time.monotonic() < until:
            request.answer = answer(status, "SlowDown")

    proxy.before, flags = refuse, services.flags(proxy.options)
    assert "waiting" in cli("grow", url, "--axis", "0", "--before", "1", *flags).stderr
    assert info(url, *flags)["lower"] == [-1]


def test_a_bucket_says_its_region(proxy, url):
    def redirect(request):
        if "/eu-north-1/" in request.headers["authorization"]:
            request.answer = answer(301, "PermanentRedirect", x_amz_bucket_region="us-east-1")

    proxy.before, flags = redirect, services.flags(proxy.options | {"region": "eu-north-1"})
    cli("create", url, "--shape", "4", "--dtype", "uint8", *flags)
    assert info(url, *flags)["shape"] == [4]


def test_a_profile_gives_the_keys_and_the_endpoint(s3, url, monkeypatch):
    az.create_array(url, 4, "uint8", storage_options=(given := services.options(s3)))
    Path("aws-config").write_text(
        f"[profile lab]\r\nregion = us-east-1\r\nendpoint_url = {given['endpoint']}\r\n"
        "[profile sso]\r\nsso_session = x\r\n"
    )
    keys = [f"aws_{name} = {given[name]}" for name in ("access_key_id", "secret_access_key")]
    Path("aws-credentials").write_text("\n".join(["# Keys", "[lab]", *keys]))
    monkeypatch.setenv("AWS_PROFILE", "lab")
    assert info(url)["shape"] == [4]
    for name, saying in [("typo", "no AWS profile `typo`"), ("sso", "export-credentials")]:
        refused("info", url, *services.flags({"profile": name}), saying=[saying])


class Terse(BaseHTTPRequestHandler):
    """States no length, and answers 403 for what it lacks."""

    protocol_version = "HTTP/1.1"

    def do_GET(self):
        path = Path(self.path.lstrip("/"))
        body = path.read_bytes() if path.is_file() else b"no"
        self.send_response_only(200 if path.is_file() else 403)
        self.send_header("transfer-encoding", "chunked")
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(b"%x\r\n%s\r\n0\r\n\r\n" % (len(body), body))

    do_HEAD = do_GET


@pytest.mark.filterwarnings("ignore:Consolidated metadata")
def test_a_terse_web_server():
    data = xr.Dataset({"a": ("x", [np.nan, np.nan, 1, 2])})
    data.to_zarr("old", zarr_format=2, encoding={"a": {"chunks": 2}})
    az.create_array("a", 8, "uint8", 2, 4)[:2] = 7
    with ThreadingHTTPServer(("127.0.0.1", 0), Terse) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        root, options = f"http://127.0.0.1:{server.server_port}", {"forbidden_means_absent": True}
        with pytest.raises(PermissionError, match="forbidden_means_absent=true"):
            az.open_array(f"{root}/a")[...]
        assert az.open_array(f"{root}/a", storage_options=options)[...].sum() == 14
        assert xr.open_dataset(f"{root}/old", engine="ambizarr", storage_options=options).equals(
            data
        )
        server.shutdown()
