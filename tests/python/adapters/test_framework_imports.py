import subprocess
import sys


def test_importing_cairn_imports_no_framework():
    script = "import sys, cairn; print(*{'accelerate', 'lightning', 'transformers'} & sys.modules.keys())"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout == "\n"
