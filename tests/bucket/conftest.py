import os
import shutil

import pytest
from s3_server import running_server
from workplace import Workplace


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("server")
    with running_server(folder, os.environ.get("CAIRN_TEST_S3_SERVER", "minio")) as running:
        yield running
    shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture
def place(server, tmp_path):
    return Workplace(server, tmp_path)


@pytest.fixture
def only_minio(server):
    if server.kind != "minio":
        pytest.skip("it uses MinIO's own settings")
