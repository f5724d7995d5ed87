"""What the tests of both adapters share: data, configs, and ways for a run to end."""

import os
import random
import signal
from pathlib import Path

import numpy
import pytest
import torch
from jobs import CONTEXT, SECONDS

import cairn


class Crash(Exception):
    pass


def crash():
    raise Crash


def terminate():
    os.kill(os.getpid(), signal.SIGTERM)


def kill():
    os.kill(os.getpid(), signal.SIGKILL)


def config(every=1, mode="async", plugin="ddp_full", dir="run", **streams):
    recovery = {"plugin": plugin, "every": {"steps": every}, "mode": mode}
    return {"run": {"dir": dir, "handle_signals": True}, "checkpoint": {"recovery": recovery, **streams}}


def saved_steps(stream="recovery"):
    return sorted(int(folder.name.removeprefix("step-")) for folder in Path("run", stream).glob("step-*"))


def seed(number):
    random.seed(number)
    numpy.random.seed(number)
    torch.manual_seed(number)


def noise():
    """It draws from each of the default generators."""
    return random.random() + numpy.random.rand() + torch.rand(()).item()


def assert_same(actual, expected):
    torch.testing.assert_close(actual, expected, rtol=0, atol=0)


def expect_crash(train, *arguments, **options):
    with pytest.raises(Crash):
        train(*arguments, **options)


def expect_preemption(train, *arguments, **options):
    with pytest.raises(SystemExit) as ending:
        train(*arguments, **options)
    assert ending.value.code == cairn.EXIT_PREEMPTED


def _call_in(folder, function, arguments, options):
    os.chdir(folder)
    torch.set_num_threads(1)
    function(*arguments, **options)


def expect_kill(train, *arguments, **options):
    process = CONTEXT.Process(target=_call_in, args=(os.getcwd(), train, arguments, options))
    process.start()
    process.join(SECONDS)
    ending = process.exitcode
    process.kill()
    assert ending == -signal.SIGKILL
