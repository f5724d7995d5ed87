"""The installed module, where its build differs from the one that tests/python sees under `make test`."""

import ctypes
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from s3_server import client_environment, running_server

import cairn


def config_for(folder, plugin="zero_sharded", **tables):
    return {"run": {"dir": folder}, "checkpoint": {"recovery": {"plugin": plugin}}, **tables}


def train(config, until):
    """Returns the step that it has resumed from, and the weights that it ends with."""
    torch.manual_seed(0)
    model = torch.nn.Linear(8, 4)
    optimizer = torch.optim.AdamW(model.parameters())
    with cairn.Checkpointer(config) as checkpoints:
        checkpoints.track("default", model, optimizer)
        start = checkpoints.resume().step
        for step in range(start, until):
            optimizer.zero_grad()
            model(torch.randn(2, 8)).square().sum().backward()
            optimizer.step()
            checkpoints.end_step(stop=step == until - 1 and until < 4)
    return start, model.state_dict()


def assert_resumes_exactly(config):
    """Stops after step 2 of 4. Returns the last weights."""
    _, unbroken = train(config_for("unbroken"), until=4)
    train(config, until=2)
    start, resumed = train(config, until=4)
    assert start == 2
    torch.testing.assert_close(resumed, unbroken, rtol=0, atol=0)
    return resumed


def exceptions_in_flight():
    """As the shared C++ runtime counts them, which PyTorch uses too."""
    return ctypes.CDLL("libstdc++.so.6")._ZSt19uncaught_exceptionsv()


def test_the_module_is_the_installed_one():
    assert Path(cairn.__file__).is_relative_to(sys.prefix)


def test_the_config_from_init_serves_a_python_loop_whose_checkpoints_the_commands_read(command):
    config = command("init").stdout
    assert "cairn train" not in config
    Path("run.toml").write_text(config)
    weights = assert_resumes_exactly("run.toml")

    assert "recovery" in command("ls", "runs/first").stdout
    assert "weight" in command("inspect", "runs/first/recovery").stdout
    command("verify", "runs/first/recovery")
    command("convert", "runs/first/recovery", "packed", "--plugin", "hf_export", "--option", "compression=zstd")
    command("unpack", "packed", "plain")
    command("diff", "runs/first/export", "plain", "--weights")
    torch.testing.assert_close(cairn.load_weights("packed"), weights, rtol=0, atol=0)


def test_an_error_of_the_core_crosses_to_nanobinds_backend():
    with pytest.raises(cairn.UsageError, match="no_such_key"):
        cairn.Checkpointer({"run": {"dir": "run", "no_such_key": 1}})
    assert exceptions_in_flight() == 0


def test_an_exception_of_a_tracked_object_crosses_to_the_core_and_back():
    class Fragile:
        is_broken = False

        def state_dict(self):
            if self.is_broken:
                raise ZeroDivisionError("from the object")
            return {"value": 1}

        def load_state_dict(self, state):
            pass

    fragile = Fragile()
    with cairn.Checkpointer(config_for("run")) as checkpoints:
        checkpoints.track("default", torch.nn.Linear(2, 2))
        checkpoints.track("fragile", fragile)
        checkpoints.resume()
        checkpoints.end_step()
        fragile.is_broken = True
        with pytest.raises(cairn.Error, match="ZeroDivisionError: from the object"):
            checkpoints.save()
        checkpoints.close()
    assert exceptions_in_flight() == 0


def test_a_run_resumes_from_a_bucket(command, tmp_path, monkeypatch):
    with running_server(tmp_path / "server") as server:
        environment = client_environment(server.endpoint)
        for name in set(os.environ) - set(environment):
            monkeypatch.delenv(name)
        bucket = server.new_bucket()
        weights = assert_resumes_exactly(config_for(f"s3://{bucket}/run"))

        assert server.client.list_objects_v2(Bucket=bucket, Prefix="run/recovery/")["KeyCount"] > 0
        command("verify", f"s3://{bucket}/run/recovery", env=environment)
        torch.testing.assert_close(cairn.load_weights(f"s3://{bucket}/run/recovery"), weights, rtol=0, atol=0)


def test_a_plugin_built_for_1_0_saves_and_loads(command, repository, toolchain):
    frozen = repository / "tests/abi/1.0"
    Path("mine").mkdir()
    library = "mine/libcairn_frozen.so"
    flags = ["-shared", "-fPIC", '-DNAME="frozen"', f"-I{frozen}"]
    subprocess.run([toolchain / "bin/gcc", *flags, frozen / "slices.c", "-o", library], check=True)

    assert "ABI 1.0" in command("plugins", "list", "--plugin-dir", "mine").stdout
    assert "conforms" in command("plugins", "check", library).stdout
    assert_resumes_exactly(config_for("run", "frozen", plugins={"dirs": ["mine"]}))
    # Only that plugin writes this file.
    assert Path("run/recovery/latest/notes").exists()
