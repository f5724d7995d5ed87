"""Ctrl-C ends any wait, and what it interrupts is never committed."""

import logging
import os
import signal
import socket
import sys
import threading
import time
import traceback

import pytest
import torch
import torch.distributed as dist
from jobs import run_ranks
from runs import config, small_model, steps_in

import cairn


def send(number):
    os.kill(os.getpid(), number)


class Stall(logging.Handler):
    """Holds up an export just before its commit, where it warns that it has no config.json, and sends a signal."""

    def __init__(self, number):
        super().__init__()
        self.number, self.released = number, threading.Event()
        logging.getLogger("cairn").addHandler(self)

    def handle(self, record):
        if "has no config.json" in record.getMessage() and not self.released.is_set():
            send(self.number)
            assert self.released.wait(120)


def exporter(**settings):
    checkpoints = cairn.Checkpointer(config(plugin="hf_export", **settings))
    checkpoints.track("default", small_model())
    checkpoints.resume()
    return checkpoints


def interrupt_a_save(call):
    checkpoints = exporter(every={"steps": 1} if call == "close" else None)
    stall = Stall(0 if call == "close" else signal.SIGINT)
    checkpoints.end_step()
    with pytest.raises(KeyboardInterrupt):  # noqa: PT012
        if call == "close":
            interrupt_when_waiting()
        getattr(checkpoints, call)()
    with pytest.raises(cairn.UsageError, match="a call to it was interrupted"):
        checkpoints.end_step()
    checkpoints.close()
    stall.released.set()
    with exporter(run={"overwrite": True}) as checkpoints:
        assert steps_in() == []
        checkpoints.end_step()
    assert steps_in() == [1]


def interrupt_when_waiting(function="_wait_for"):
    """Sends SIGINT once the main thread is within a function of that name."""

    def watch():
        main = threading.main_thread().ident
        while function not in [frame.name for frame in traceback.extract_stack(sys._current_frames()[main])]:
            time.sleep(0.001)
        send(signal.SIGINT)

    threading.Thread(target=watch, daemon=True).start()


@pytest.mark.parametrize("call", ["save", "finish", "close"])
def test_it_ends_the_wait_for_a_save_and_a_new_checkpointer_takes_over(call):
    run_ranks(1, interrupt_a_save, call)


def interrupt_the_wait_for_a_rank():
    with cairn.Checkpointer(config()) as checkpoints:
        checkpoints.resume()
        if dist.get_rank() == 0:
            interrupt_when_waiting()
            with pytest.raises(KeyboardInterrupt):
                checkpoints.save()
        dist.barrier()
        if dist.get_rank() == 1:
            with pytest.raises(cairn.Error, match="lost contact with rank 0"):
                checkpoints.save()
            checkpoints.close()
    if dist.get_rank() == 0:
        interrupt_when_waiting("_call_roll")
        with pytest.raises(KeyboardInterrupt):
            cairn.Checkpointer(config())
    dist.barrier()


def test_it_ends_the_wait_for_another_rank():
    run_ranks(2, interrupt_the_wait_for_a_rank)
    assert steps_in() == []


def interrupt_the_wait_for_a_server():
    import s3_server

    with socket.create_server(("127.0.0.1", 0)) as silent:
        environment = s3_server.client_environment(f"http://127.0.0.1:{silent.getsockname()[1]}")
        os.environ.clear()
        os.environ.update(environment)
        for wait in (
            lambda: cairn.load_weights("s3://bucket/run"),
            lambda: cairn.Checkpointer(config("s3://bucket/run")),
        ):
            interrupt_when_waiting()
            with pytest.raises(KeyboardInterrupt):
                wait()


@pytest.mark.usefixtures("with_s3")
def test_it_ends_the_wait_for_a_server_that_never_answers():
    run_ranks(1, interrupt_the_wait_for_a_server)


def raise_from_a_handler_during_a_save():
    def handler(*_):
        stall.released.set()
        raise RuntimeError("a worker has died")

    signal.signal(signal.SIGUSR2, handler)
    stall = Stall(signal.SIGUSR2)
    with exporter() as checkpoints:
        with pytest.raises(RuntimeError, match="a worker has died"):
            checkpoints.save()
        assert steps_in() == [0]


def test_another_handlers_exception_waits_for_the_save():
    run_ranks(1, raise_from_a_handler_during_a_save)


def stop_by_signal():
    model = torch.nn.Linear(2, 2)
    with cairn.Checkpointer(config(run={"handle_signals": True})) as checkpoints:
        checkpoints.track("default", model)
        checkpoints.resume()
        assert not checkpoints.end_step().stop
        if dist.get_rank() == 1:
            signal.raise_signal(signal.SIGINT)
        assert checkpoints.end_step() == cairn.StepResult(stop=True, signal=signal.SIGINT)
    with pytest.raises(KeyboardInterrupt):
        signal.raise_signal(signal.SIGINT)


def test_with_handle_signals_it_stops_every_rank_with_a_checkpoint():
    run_ranks(2, stop_by_signal)
    assert steps_in() == [2]
