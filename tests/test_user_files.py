"""The user's own files: none is replaced unasked, and no secret in a URL is repeated."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import ambizarr as az
import numpy as np
import pytest
import services
from support import COMMAND, cli, equal, need, noise, refused, save


@pytest.mark.parametrize("name", ["raw.npy", "raw.tif", "raw.png"])
def test_read_replaces_a_file_only_when_told(name):
    az.create_array("a", (4, 4), "uint8", (2, 2))[...] = noise((4, 4))
    Path(name).write_text("a raw section")
    refused("read", "a", name, saying=[name, "--overwrite"])
    Path("a/c/1/1").write_text("damaged")
    refused("read", "a", name, "--overwrite", saying=["c/1/1"])
    assert Path(name).read_text() == "a raw section" and sorted(os.listdir()) == ["a", name]
    cli("read", "a", name, "--overwrite", "--region", ":2")
    assert Path(name).read_bytes() != b"a raw section"


def test_read_syncs_the_file_and_then_its_name():
    need(shutil.which("strace"), "strace is not installed")
    az.create_array("a", 4, "uint8")[:] = 7
    watched = "trace=fsync,rename,renameat,renameat2,link,linkat"
    subprocess.run(["strace", "-fo", "calls", "-e", watched, COMMAND, "read", "a", "a.npy"])
    calls = re.findall(r"(fsync|rename|link)\w*\(", Path("calls").read_text())
    assert calls[0] == calls[-1] == "fsync" and len(calls) >= 3
    equal(np.load("a.npy"), [7] * 4)


@pytest.mark.slow
@pytest.mark.parametrize(
    "source",
    [
        "http://me:hunter2@{host}/z1.tif",
        "http://{host}/z1.tif?X-Amz-Signature=hunter2",
        "HTTP://{host}/z1.tif?sig=hunter2",
        "s3://me:a/hunter2@tests/z1.tif",
        "ftp://me:hunter2@{host}/z1.tif",
    ],
)
def test_a_refused_url_is_shown_without_its_secret(proxy, source):
    source = source.format(host=f"127.0.0.1:{proxy.server_port}")
    Path("at.csv").write_text(f"file,z,y,x\n{source},0,0,0\n")
    save("z0.png", noise((4, 4)))
    cli("ingest", "z0.png", "kept")
    for line in [
        ["ingest", source, "v"],
        ["ingest", source, "kept"],
        ["ingest", source, "v", "--dry-run", "--json"],
        ["ingest", "--positions", source, "v"],
        ["ingest", "--positions", "at.csv", "v"],
        ["segy", "scan", source],
        ["segy", "import", source, "d"],
    ]:
        done = cli(*line, *services.flags(proxy.options), status=1)
        assert "hunter2" not in done.stdout + done.stderr and "z1.tif" in done.stderr, line
    assert "hunter2" not in cli("info", "kept", source, status=2).stderr
    with pytest.raises(Exception, match="z1") as caught:
        az.ingest(source, "v", storage_options=proxy.options)
    assert "hunter2" not in repr(caught.value) and not proxy.take()
    stored = [file for file in Path().glob("*/**/*") if file.is_file()]
    assert not any(b"hunter2" in file.read_bytes() for file in stored)
