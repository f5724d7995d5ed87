"""A file over 4 GB, which needs ZIP64. `make test-large-files` runs this, with 9 GB of disk and 5 GB of memory."""

import os
import shutil
import subprocess
import sys

import pytest
import torch
from programs import BUILD_DIR
from safetensors import safe_open
from torch_files_checks import assert_same_bits


@pytest.mark.skipif("CAIRN_LARGE_FILES" not in os.environ, reason="make test-large-files runs it")
def test_a_file_over_4_gb_converts_in_little_memory(tmp_path):
    weights = {
        "over_4_gb": torch.arange((1 << 29) + 1000),
        "beyond_4_gb": torch.randn(1000),
        "transposed": torch.randn(9000, 9000).t(),
    }
    torch.save(weights, tmp_path / "large.pt")
    convert = [BUILD_DIR / "bin/cairn", "convert", "large.pt", "out", "--plugin=hf_export", "--option=compression=none"]
    # A child's peak memory starts at its parent's, so a small process comes between.
    measure = "import resource as r, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
    measure += "print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)"
    try:
        output = subprocess.check_output([sys.executable, "-c", measure, *convert], cwd=tmp_path)
        assert int(output.split()[-1]) < 300 * 1024
        with safe_open(tmp_path / "out/model.safetensors", "pt") as stored:
            large = weights.pop("over_4_gb")
            for start in range(0, len(large), 1 << 24):
                part = slice(start, min(start + (1 << 24), len(large)))
                assert torch.equal(stored.get_slice("over_4_gb")[part], large[part])
            assert_same_bits({name: stored.get_tensor(name) for name in weights}, weights)
    finally:
        shutil.rmtree(tmp_path)
