"""Run the main job with the installed `ambizarr` command given as the argument, and check it."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

SECTIONS = Path(__file__).resolve().parent.parent / "examples" / "sections"


def main_job(command: str, folder: Path) -> None:
    def run(*words: object) -> str:
        line = [command, *map(str, words)]
        return subprocess.run(line, cwd=folder, check=True, stdout=subprocess.PIPE).stdout.decode()

    def voxels(volume: str) -> bytes:
        run("read", volume, "voxels.npy", "--overwrite")
        return (folder / "voxels.npy").read_bytes()

    run("ingest", *SECTIONS.glob("z[0-9]*"), "grown.zarr")
    run("ingest", *SECTIONS.glob("z-*"), "grown.zarr")
    run("ingest", SECTIONS, "whole.zarr", "--compressor", "blosc:lz4")
    run("verify", "grown.zarr")
    run("copy", "grown.zarr", "plain.zarr", "--form", "plain", "--compressor", "gzip")
    facts = json.loads(run("info", "grown.zarr", "--json"))
    assert (facts["lower"], facts["upper"]) == ([-12, 0, 0], [12, 288, 384]), facts
    assert voxels("grown.zarr") == voxels("whole.zarr") == voxels("plain.zarr")
    assert len(set(voxels("grown.zarr")[128:])) > 20, "the volume is blank"
    print(f"{run('--version').strip()} did the main job")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main_job(sys.argv[1], Path(scratch))
