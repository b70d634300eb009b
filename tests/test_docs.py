"""The pages run as written, except blocks marked `bash`, which start or name a server."""

import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
import services
from support import COMMAND, ROOT, cli, info

pytestmark = pytest.mark.slow

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]


@pytest.fixture(autouse=True)
def beside_the_examples(in_a_scratch_folder):
    shutil.copytree(ROOT / "examples", "examples")


def run(page, languages):
    blocks, names = re.findall(rf"```({languages})\n(.*?)```", (ROOT / page).read_text(), re.S), {}
    assert blocks
    for language, code in blocks:
        if language == "python":
            exec(code, names)
        else:
            path = os.pathsep.join([str(Path(COMMAND).parent), os.environ["PATH"]])
            subprocess.run(["sh", "-ec", code], env=os.environ | {"PATH": path}, check=True)


@pytest.mark.filterwarnings("ignore:Consolidated metadata")
@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_the_python_examples_run(page):
    run(page, "python")


@pytest.mark.parametrize(
    "guide", ["raw-tiles", "microscope", "time-lapse", "cluster", "time-series"]
)
def test_a_guide_runs(guide):
    run(f"docs/guides/{guide}.md", "python|sh")


def test_the_seismic_guide_runs(s3, monkeypatch):
    services.client(s3).create_bucket(Bucket="surveys")
    for name, value in services.options(s3).items():
        monkeypatch.setenv(f"AWS_{name.upper()}".replace("ENDPOINT", "ENDPOINT_URL"), value)
    run("docs/guides/seismic.md", "python|sh")
    swaths = [Path(f"{name}.sgy").read_bytes() for name in ("south", "middle", "north")]
    assert Path("dome.sgy").read_bytes() == swaths[0] + swaths[1][3600:] + swaths[2][3600:]


@pytest.mark.parametrize(
    ("start", "volume", "lower"),
    [
        ("ambizarr", "brain.zarr", [0, -35, -23]),
        ("cargo run --release --", "cell.zarr", [-12, 0, 0]),
    ],
)
def test_the_readmes_ingests_run(start, volume, lower):
    text = (ROOT / "README.md").read_text().replace("\\\n", "")
    cli(*shlex.split(re.search(rf"^{start} (ingest .*)", text, re.M)[1]))
    assert info(volume)["lower"] == pytest.approx(lower, abs=2)


def test_the_example_table_runs():
    run("docs/positions.md", "sh")
    assert info("run.zarr")["lower"] == [0, 0, -1, -7, -356]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_between_pages_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]+))?\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
