import contextlib
import http.client
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from urllib.parse import urlsplit

import ambizarr as az
import numpy as np
import pytest
import tensorstore as ts
from PIL import Image

ROOT = Path(__file__).parent.parent
COMMAND = str(Path(sys.executable).with_name("ambizarr"))
FORMS = ["offset-keys", "regular-bounded", "bounds"]
equal = np.testing.assert_array_equal


def need(thing, why):
    """Skips without `thing`, except in CI."""
    if not thing:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(why)
    return thing


def other_python(name):
    """The interpreter of another environment that scripts/test sets up."""
    return need(os.environ.get(name), f"{name} is not set")


def cli(*words, status=0):
    done = subprocess.run([COMMAND, *map(str, words)], capture_output=True, text=True, timeout=300)
    assert done.returncode == status, done.stdout + done.stderr
    assert "panicked" not in done.stderr
    return done


def refused(*words, saying, status=1):
    message = cli(*words, status=status).stderr
    assert all(part in message for part in saying), message


@contextlib.contextmanager
def running(*words):
    pipe = subprocess.PIPE
    with subprocess.Popen(
        [COMMAND, *map(str, words)], stdout=pipe, stderr=pipe, text=True
    ) as process:
        try:
            yield process
        finally:
            process.kill()


KILL = """
import os, signal, ambizarr as az
def kill(done, total):
    if done >= {after}:
        os.kill(os.getpid(), signal.SIGKILL)
az.ingest({source!r}, "v", progress=kill, **{options!r})
"""


def kill_ingest(source, after, **options):
    """Runs an ingest into `v` that dies once it has decoded so many images."""
    code = KILL.format(source=source, after=after, options=options)
    assert subprocess.run([sys.executable, "-c", code]).returncode == -signal.SIGKILL


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while True:
        with contextlib.suppress(FileNotFoundError):
            if result := condition():
                return result
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)


def info(path, *flags):
    return json.loads(cli("info", path, "--json", *flags).stdout)


def document(path):
    return json.loads(Path(path, "zarr.json").read_text())


def files(path):
    """Each file's identity, which changes if it is rewritten."""
    found = (file for file in Path(path).rglob("*") if file.is_file())
    return {
        str(file.relative_to(path)): (file.stat().st_ino, file.stat().st_mtime_ns) for file in found
    }


def tensorstore(path, **more):
    spec = {"driver": "zarr3", "kvstore": {"driver": "file", "path": str(path)}}
    return ts.open(spec | more).result()


def noise(shape, dtype="uint8", seed=0):
    return np.random.default_rng(seed).integers(1, 120, shape).astype(dtype)


def save(path, pixels):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path)
    return path


def levels(path="v"):
    return [(level.lower, level[...]) for level in az.open_volume(path).levels]


def base(path="v"):
    return az.open_volume(path).levels[0]


def ask(url, method="GET", **headers):
    address = urlsplit(url)
    with contextlib.closing(http.client.HTTPConnection(address.netloc)) as link:
        link.request(
            method,
            address._replace(scheme="", netloc="").geturl(),
            headers={name.replace("_", "-"): value for name, value in headers.items()},
        )
        reply = link.getresponse()
        return reply.status, reply.headers, reply.read()


@contextlib.contextmanager
def served(path, *flags):
    with running("serve", path, "--port", "0", "--json", *flags) as process:
        yield json.loads(process.stdout.readline())
