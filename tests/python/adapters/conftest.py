import multiprocessing.forkserver

import pytest
import torch
from jobs import CONTEXT


@pytest.fixture(scope="session", autouse=True)
def server_with_frameworks():
    """The frameworks take seconds to import, so the server does it once, while the first tests run."""
    CONTEXT.set_forkserver_preload(
        ["pytest", "cairn.lightning", "cairn.huggingface", "transformers.models.gpt2.modeling_gpt2"]
    )
    multiprocessing.forkserver.ensure_running()


@pytest.fixture(autouse=True)
def quick_end_of_workers(monkeypatch):
    """A loader that is collected as part of a cycle waits this long for workers that it can no longer reach."""
    monkeypatch.setattr(torch.utils.data._utils, "MP_STATUS_CHECK_INTERVAL", 0.1)
