import pytest
import torch
from programs import Cairn


def pytest_configure(config):
    config.addinivalue_line("markers", "hub: downloads a model from the Hugging Face Hub")
    torch.set_num_threads(1)


@pytest.fixture
def cairn(tmp_path):
    return Cairn(tmp_path)
