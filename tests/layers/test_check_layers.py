"""The check passes a small tree that obeys the rules, and fails it for each line that breaks one."""

import subprocess
import sys
from pathlib import Path

import pytest

SOUND_TREE = {
    "plugin_api/include/cairn/plugin.h": "",
    "plugins/json/json.h": '#include "cairn/plugin.h"',
    "plugins/shards/shards.h": '#include "json/json.h"',
    "plugins/full/plugin.h": '#include "shards/shards.h"',
    "host/core/base/log.h": '#include "cairn/plugin.h"',
    "host/core/config/table.h": '#include "base/log.h"',
    "host/core/store/file_system.h": "void rename(Links links = Links::follow);",
    "host/core/policy/retention.h": '#include "config/table.h"',
    "host/core/repository/folder/commit.h": '#include "store/file_system.h"',
    "host/core/repository/repository.h": '#include "repository/folder/commit.h"',
    "host/core/save/plan.h": "auto links = OutsideLinks::all;  // It does not rename() anything.",
    "host/core/load/load.h": "",
    "host/core/engine/engine.h": '#include "save/plan.h"\n#include "load/load.h"',
    "host/tools/terminal/meter.h": "",
    "host/tools/conformance/faults.h": '#include "store/file_system.h"',
    "host/torch/include/cairn/checkpointer.h": "#include <torch/types.h>",
    # The trainer has a config/table.h too, which must not be taken for the one that the core includes.
    "host/trainer/config/table.h": '#include "cairn/checkpointer.h"\n#include "terminal/meter.h"',
    "host/cli/output.h": '#include "config/table.h"',
}


def check(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text + "\n")
    script = Path(__file__).with_name("check_layers.py")
    return subprocess.run([sys.executable, script, root], capture_output=True, text=True)


def test_a_sound_tree_passes(tmp_path):
    result = check(tmp_path, SOUND_TREE)
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")


def test_a_folder_with_no_sources_does_not_pass(tmp_path):
    result = check(tmp_path, {})
    assert result.returncode == 1
    assert "holds none of Cairn's sources" in result.stderr


@pytest.mark.parametrize(
    ("file", "line", "message"),
    [
        ("plugin_api/new.h", '#include "json/json.h"', "plugin_api may not include plugins/json/json.h"),
        ("plugins/json/new.cpp", '#include "base/log.h"', "plugins may not include host/core/base/log.h"),
        ("plugins/json/new.cpp", '#include "full/plugin.h"', "in a cycle"),
        ("host/core/save/new.cpp", '#include "json/json.h"', "host/core may not include plugins/json/json.h"),
        ("host/core/engine/new.cpp", '#include "terminal/meter.h"', "host/core may not include host/tools"),
        ("host/core/engine/new.cpp", '#include "../../cli/output.h"', "host/core may not include host/cli"),
        ("host/tools/new.cpp", "#include <cairn/checkpointer.h>", "host/tools may not include host/torch"),
        ("host/torch/new.cpp", '#include "terminal/meter.h"', "host/torch may not include host/tools"),
        ("host/core/base/new.cpp", '#include "config/table.h"', "host/core/base may not include"),
        ("host/core/save/new.cpp", '#include "load/load.h"', "host/core/save may not include"),
        ("host/core/load/new.cpp", '#include "save/plan.h"', "host/core/load may not include"),
        ("host/core/extras/new.cpp", "", "Add it to CORE_ROWS"),
        ("host/extras/new.cpp", "", "Add it to LAYERS"),
        ("host/core/base/new.cpp", "#include <c10/util/Half.h>", "without LibTorch"),
        ("host/cuda/new.cpp", "#include <ATen/ATen.h>", "without LibTorch"),
        ("plugins/json/new.cpp", "#include <torch/types.h>", "without LibTorch"),
        ("host/core/policy/new.cpp", '#include "base/log.h"', "pure function"),
        ("host/core/policy/new.cpp", '#include "store/file_system.h"', "pure function"),
        ("host/trainer/new.cpp", '#include "repository/folder/commit.h"', "use Repository"),
        ("host/core/engine/new.cpp", '#include "store/file_system.h"', "follows links"),
        ("host/core/checkpoint/new.cpp", "status(path, Links::follow);", "follows links"),
        ("host/core/load/new.cpp", "store.resolve(path);", "follows links"),
        ("host/core/save/new.cpp", "store->resolve(path);", "follows links"),
        ("host/tools/new.cpp", "fs::rename(draft, path);", "follows links"),
        ("host/cli/new.cpp", "read_symlink(path);", "follows links"),
        ("host/cli/new.cpp", "weakly_canonical(path);", "follows links"),
    ],
)
def test_one_violation_fails_and_is_named(tmp_path, file, line, message):
    result = check(tmp_path, SOUND_TREE | {file: line})
    assert result.returncode == 1
    [violation] = result.stdout.splitlines()
    assert file in violation
    assert message in violation
