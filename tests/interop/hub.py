"""Downloads from the Hugging Face Hub."""

from fnmatch import fnmatch
from pathlib import Path

import httpx
import pytest
from huggingface_hub import hf_hub_download, list_repo_files
from huggingface_hub.errors import HfHubHTTPError, LocalEntryNotFoundError


def download(name, patterns):
    """The folder of a model's matching files, config.json among them. Skips the test if the Hub cannot be reached."""
    try:
        # Not snapshot_download, which lists the files by commit, and so fails on a mirror that has only branches.
        files = [file for file in list_repo_files(name) if any(fnmatch(file, each) for each in patterns)]
        paths = {file: hf_hub_download(name, file) for file in files}
        return Path(paths["config.json"]).parent
    except (LocalEntryNotFoundError, HfHubHTTPError, httpx.TransportError) as error:
        pytest.skip(f"the Hugging Face Hub cannot be reached: {error}")
