"""Downloads from the Hugging Face Hub."""

import httpx
import pytest
from huggingface_hub import snapshot_download
from huggingface_hub.errors import HfHubHTTPError, LocalEntryNotFoundError


def download(name, patterns):
    """The folder of a model's matching files. It skips the test if the Hub cannot be reached."""
    try:
        return snapshot_download(name, allow_patterns=patterns)
    except (LocalEntryNotFoundError, HfHubHTTPError, httpx.TransportError) as error:
        pytest.skip(f"the Hugging Face Hub cannot be reached: {error}")
