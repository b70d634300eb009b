import os
import uuid
from dataclasses import dataclass
from pathlib import Path

import pytest
import services
from hypothesis import HealthCheck, settings
from support import need

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """A test that needs the S3 server is slow, whether it says so or not."""
    for item in items:
        place = getattr(item, "callspec", None) and item.callspec.params.get("place")
        if "s3" in item.fixturenames or place == "s3":
            item.add_marker(pytest.mark.slow)


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, tmp_path_factory, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # The developer's own AWS profiles must not be read.
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "aws-config"))
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(tmp_path / "aws-credentials"))
    monkeypatch.delenv("AWS_PROFILE", raising=False)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path_factory.getbasetemp() / "state"))


@pytest.fixture(scope="session")
def data():
    return Path(need(os.environ.get("AMBIZARR_TEST_DATA"), "AMBIZARR_TEST_DATA is not set"))


@pytest.fixture(scope="session")
def s3():
    with services.s3_server() as port:
        yield port


@pytest.fixture
def proxy(s3):
    with services.Proxy(s3) as server:
        yield server
        server.shutdown()


@pytest.fixture
def url():
    return f"s3://{services.BUCKET}/{uuid.uuid4().hex}"


@dataclass
class Place:
    path: str
    options: dict

    @property
    def flags(self):
        return services.flags(self.options)


@pytest.fixture(params=["disk", "s3"])
def place(request, tmp_path, url):
    if request.param == "disk":
        return Place(str(tmp_path / "a.zarr"), {})
    return Place(url, services.options(request.getfixturevalue("s3")))


@pytest.fixture
def upload(s3, url):
    def put(folder):
        for file in filter(Path.is_file, Path(folder).rglob("*")):
            key = f"{url.rpartition('/')[2]}/{file.relative_to(folder)}"
            services.client(s3).upload_file(str(file), services.BUCKET, key)

    return put
