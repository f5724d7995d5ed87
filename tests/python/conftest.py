import shutil
import sys
from pathlib import Path

import pytest
import torch

# For the modules that all groups of tests share, and for the Hub's downloads.
sys.path[:0] = [str(Path(__file__).parent), str(Path(__file__).parents[1] / "interop")]


def pytest_configure(config):
    config.addinivalue_line("markers", "hub: downloads a model from the Hugging Face Hub")
    torch.set_num_threads(1)


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def with_s3():
    if shutil.which("minio") is None:
        pytest.skip("the S3 plugin and its test server come only from conda-forge")
