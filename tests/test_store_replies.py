"""Object stores whose success is not what it seems, and what many keys cost. All on 127.0.0.1."""

import re
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, unquote, urlsplit

import ambizarr as az
import pytest
import services
import xarray as xr
from support import cli, equal, info, refused


def is_copy(request):
    return "x-amz-copy-source" in request.headers


def error(code):
    return f"<?xml version='1.0'?>\n  <Error><Code>{code}</Code><Message>no</Message></Error>"


def test_a_slow_writer_keeps_anothers_append(s3, proxy, url):
    def day(number):
        return xr.Dataset({"rain": ("day", [float(number)])}, {"day": [number]})

    direct = services.options(s3)
    days = xr.concat([day(number) for number in range(1, 5)], "day")
    days.to_zarr("g", encoding={"rain": {"chunks": 4}, "day": {"chunks": 4}}, consolidated=False)
    az.copy("g", url, storage_options=direct)
    once = [True]

    def overtake(request):
        if request.command == "PUT" and request.path.endswith("/rain/c/1") and once:
            once.clear()
            bucket, name = services.client(s3), services.BUCKET
            scratch = f"{url.split('/')[-1]}/rain/.ambizarr-staged"
            listed = bucket.list_objects_v2(Bucket=name, Prefix=scratch)["Contents"]
            (key,) = (entry["Key"] for entry in listed if entry["Key"].endswith("/c/1"))
            staged = bucket.get_object(Bucket=name, Key=key)["Body"].read()
            az.verify(url, repair=True, storage_options=direct)
            az.open_group(url, "r+", storage_options=direct).append(day(6), "day")
            # The repair's delete of the scratch object is slow too.
            bucket.put_object(Bucket=name, Key=key, Body=staged)

    proxy.before = overtake
    az.open_group(url, "r+", storage_options=proxy.options).append(day(5), "day")
    assert not once
    equal(az.open_array(f"{url}/rain", storage_options=direct)[:], [1, 2, 3, 4, 5, 6])


@pytest.mark.parametrize("body", [error("AccessDenied"), error("InternalError"), " \n"])
def test_a_copy_that_fails_with_200_keeps_its_source(s3, proxy, url, body):
    direct = services.options(s3)
    az.create_array(url, 2, "uint8", storage_options=direct)[:] = 1
    az.create_array("new", 2, "uint8")[:] = 2
    left = [1 if "Denied" not in body else 99]

    def fail(request):
        if is_copy(request) and request.path.endswith("c/0") and left[0]:
            left[0] -= 1
            request.answer = 200, [], body.encode()

    proxy.before, line = fail, ["copy", "new", url, "--overwrite", *services.flags(proxy.options)]
    if "Denied" in body:
        refused(*line, saying=["c/0", "AccessDenied"])
        az.verify(url, repair=True, storage_options=direct)
    else:
        cli(*line)
    equal(az.open_array(url, storage_options=direct)[:], [2, 2])


@pytest.mark.slow
@pytest.mark.parametrize("action", ["trim", "overwrite"])
def test_deletes_go_a_thousand_to_a_request(s3, proxy, url, action):
    array = az.create_array(url, 1100, "uint8", 1, storage_options=services.options(s3))
    array[:] = 1
    if action == "trim":
        cli("trim", url, "--axis", "0", "--after", "1099", *services.flags(proxy.options))
    else:
        az.create_array(url, 1, "uint8", overwrite=True, storage_options=proxy.options)[:] = 1
    assert 2 <= sum(method in ("POST", "DELETE") for method, *_ in proxy.take()) < 12
    listed = services.client(s3).list_objects_v2(Bucket=services.BUCKET, Prefix=url.split("/")[-1])
    assert listed["KeyCount"] == 2


def test_a_key_that_a_bulk_delete_refuses_is_reported(proxy, url):
    array = az.create_array(url, 4, "uint8", 1, storage_options=proxy.options)
    array[:] = 1

    def refuse(request):
        if request.command == "POST":
            key = f"<Key>{url.split('/')[-1]}/c/3</Key><Code>AccessDenied</Code><Message/>"
            request.answer = 200, [], f"<DeleteResult><Error>{key}</Error></DeleteResult>".encode()

    proxy.before = refuse
    with pytest.raises(PermissionError, match="AccessDenied"):
        array.trim(0, after=2)


class Azure(BaseHTTPRequestHandler):
    """One container. A copy stays pending for two looks, and then ends as `server.copies_end`."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle_any(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        self.query = parse_qs(urlsplit(self.path).query)
        with self.server.lock:
            status, headers, data = getattr(self, self.command.lower())(key_of(self.path), body)
        self.send_response_only(status)
        for name, value in ({"content-length": len(data)} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else data)

    do_GET = do_HEAD = do_PUT = do_POST = handle_any

    def get(self, key, _):
        blobs, copies = self.server.blobs, self.server.copies
        if "list" in self.query.get("comp", []):
            return 200, {}, self.listing().encode()
        if key not in blobs:
            return 404, {"x-ms-error-code": "BlobNotFound"}, b""
        state = {}
        if key in copies:
            source, looks = copies[key]
            copies[key] = source, looks + 1
            end = self.server.copies_end if source in blobs else "failed"
            state["x-ms-copy-status"] = "pending" if looks < 2 else end
            if state["x-ms-copy-status"] == "success":
                blobs[key] = blobs[copies.pop(key)[0]]
        return 200, blobs[key][0] | state, blobs[key][1]

    head = get

    def listing(self):
        prefix, entries = self.query.get("prefix", [""])[0], set()
        for key, (headers, data) in self.server.blobs.items():
            folder, slash, _ = key.removeprefix(prefix).partition("/")
            if key.startswith(prefix) and slash and "delimiter" in self.query:
                entries.add(f"<BlobPrefix><Name>{prefix}{folder}/</Name></BlobPrefix>")
            elif key.startswith(prefix):
                entries.add(
                    f"<Blob><Name>{key}</Name><Properties><Content-Type>a/b</Content-Type>"
                    f"<Last-Modified>{headers['last-modified']}</Last-Modified>"
                    f"<Content-Length>{len(data)}</Content-Length></Properties></Blob>"
                )
        return f"<EnumerationResults><Blobs>{''.join(sorted(entries))}</Blobs></EnumerationResults>"

    def put(self, key, body):
        tag = self.server.blobs.get(key, [{}])[0].get("etag")
        if self.headers.get("if-match", tag) != tag or (tag and "if-none-match" in self.headers):
            return 412, {"x-ms-error-code": "ConditionNotMet"}, b""
        headers = {name: value for name, value in self.headers.items() if "x-ms-meta-" in name}
        headers |= {"etag": f'"{uuid.uuid4()}"', "last-modified": "Mon, 01 Jan 2024 00:00:00 GMT"}
        self.server.blobs[key] = headers, body
        self.server.copies.pop(key, None)
        if source := self.headers.get("x-ms-copy-source"):
            self.server.copies[key] = key_of(source), 0
            return 202, headers | {"x-ms-copy-status": "pending"}, b""
        return 201, headers, b""

    def post(self, _, body):
        keys, parts = [key_of(path) for path in re.findall(r"DELETE (\S+)", body.decode())], ""
        self.server.batches.append(keys)
        for number, key in enumerate(keys):
            status = "503 Server Busy"
            if self.server.busy.get(key):
                self.server.busy[key] -= 1
            else:
                status = "202 Accepted" if self.server.blobs.pop(key, None) else "404 Not Found"
            parts += f"--part\r\nContent-Type: application/http\r\nContent-ID: {number}\r\n\r\n"
            parts += f"HTTP/1.1 {status}\r\nx-ms-version: 2023-11-03\r\n\r\n"
        kind = {"content-type": "multipart/mixed; boundary=part"}
        return 202, kind, f"{parts}--part--\r\n".encode()

    def log_message(self, *_):
        pass


def key_of(address):
    return unquote(urlsplit(address).path).removeprefix("/box/")


@pytest.fixture
def azure():
    with ThreadingHTTPServer(("127.0.0.1", 0), Azure) as server:
        server.lock, server.copies_end = threading.Lock(), "success"
        server.blobs, server.copies, server.busy, server.batches = {}, {}, {}, []
        server.options = {
            "endpoint": f"http://127.0.0.1:{server.server_port}",
            "account_name": "dummy",
            "account_key": "ZHVtbXk=",
        }
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.slow
@pytest.mark.parametrize("end", ["success", "failed"])
def test_a_pending_copy_is_waited_for(azure, end):
    az.create_array("az://box/a", 2, "uint8", storage_options=azure.options)[:] = 1
    az.create_array("new", 2, "uint8")[:] = 2
    azure.copies_end = end
    line = ["copy", "new", "az://box/a", "--overwrite", *services.flags(azure.options)]
    if end == "failed":
        refused(*line, saying=["az://box/a/", "copy of it ended as `failed`"])
        azure.copies_end = "success"
        az.verify("az://box/a", repair=True, storage_options=azure.options)
    else:
        cli(*line)
    equal(az.open_array("az://box/a", storage_options=azure.options)[:], [2, 2])


def test_a_busy_part_of_a_batch_is_sent_again(azure):
    array = az.create_array("az://box/a", 5, "uint8", 1, storage_options=azure.options)
    array[:] = 1
    azure.busy["a/c/3"] = 3
    azure.batches.clear()
    array.trim(0, after=4)
    assert sorted(azure.blobs) == ["a/c/0", "a/zarr.json"]
    assert [len(keys) for keys in azure.batches if "a/c/3" in keys] == [4, 1, 1, 1]


@pytest.mark.parametrize("source", ["sso_session", "role_arn", "credential_process"])
def test_a_default_profile_without_keys_is_refused(proxy, url, source):
    az.create_array(url, 4, "uint8", storage_options=proxy.options)
    Path("aws-config").write_text(f"[default]\n{source} = x\n")
    # Should the profile be passed over, the search for the machine's role stays on this proxy.
    keyless = dict.fromkeys(["metadata_endpoint", "endpoint"], proxy.options["endpoint"])
    proxy.take()
    refused("info", url, *services.flags(keyless), saying=["`default`", source, "export-cred"])
    assert not proxy.take()
    assert info(url, *services.flags(proxy.options))["shape"] == [4]
