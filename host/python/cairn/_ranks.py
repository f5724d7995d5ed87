"""How the ranks of torch.distributed reach each other, on Gloo groups of Cairn's own."""

import contextlib
import itertools
import time
from collections.abc import Callable
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist

from cairn._errors import Error

_DATA_TAG = 0
_UNUSED_TAG = 1
_END_TAG = 2
_RECEIPT_TAG = 3
_LONG_BYTES = 1 << 16
_LEAVING_SECONDS = 3
_checkpointers = itertools.count()

Transfers = list[tuple[int, memoryview]]


def _marks_for(transfers: Transfers) -> Transfers:
    return [(peer, memoryview(bytearray(1))) for peer, data in transfers if len(data) > _LONG_BYTES]


class Channel:
    """A Gloo group, for one thread at a time. To make one is collective."""

    def __init__(self, timeout: float) -> None:
        self._group = dist.new_group(backend="gloo", timeout=timedelta(seconds=timeout))
        self._failure: str | None = None

    def exchange(self, sends: Transfers, receives: Transfers) -> None:
        group = self._group
        if self._failure is not None:
            raise Error(self._failure)
        peer = -1

        def start(call: Callable[..., Any], transfers: Transfers, tag: int) -> list[tuple[int, Any]]:
            nonlocal peer
            started = []
            for peer, data in transfers:
                started.append((peer, call([torch.frombuffer(data, dtype=torch.uint8)], peer, tag)))
            return started

        def wait(started: list[tuple[int, Any]]) -> None:
            nonlocal peer
            for peer, work in started:  # noqa: B007 (the message names the peer)
                work.wait()

        try:
            # Gloo does not end the wait for a message that is half sent when its peer goes, but only for one that has
            # not begun. So a long message is followed by an end mark and a receipt, which are waited for first.
            rest = start(group.recv, receives, _DATA_TAG)
            ends = start(group.recv, _marks_for(receives), _END_TAG)
            receipts = start(group.recv, _marks_for(sends), _RECEIPT_TAG)
            rest += start(group.send, sends, _DATA_TAG) + start(group.send, _marks_for(sends), _END_TAG)
            wait(ends)
            rest += start(group.send, _marks_for(receives), _RECEIPT_TAG)
            wait(receipts + rest)
        except RuntimeError as error:
            reason = str(error).splitlines()[0]
            self.hang_up(
                f"lost contact with rank {peer}, whose own log says why. If it was only slow, raise run.timeout. "
                f"Gloo says: {reason}"
            )
            raise Error(self._failure) from None

    def hang_up(self, reason: str) -> None:
        """Ends every wait on the group, here and on the other ranks. Any thread may call it."""
        group = self._group
        if self._failure is not None or group is None:
            return
        self._failure = reason
        # Gloo has no call for this, but it closes all of a group's connections when a wait times out.
        for peer in range(group.size()):
            if peer != group.rank():
                with contextlib.suppress(RuntimeError):
                    group.recv([torch.empty(1, device="cpu")], peer, _UNUSED_TAG).wait(timedelta(milliseconds=1))

    def close(self) -> None:
        group, self._group = self._group, None
        # The program may have destroyed all groups already.
        with contextlib.suppress(ValueError, AssertionError):
            dist.destroy_process_group(group)


class Ranks:
    """This process's place in the job. To make one is collective."""

    def __init__(self, timeout: float) -> None:
        distributed = dist.is_available() and dist.is_initialized()
        self.rank: int = dist.get_rank() if distributed else 0
        self.size: int = dist.get_world_size() if distributed else 1
        self.steps: Channel | None = None
        self.commits: Channel | None = None
        self._local: Channel | None = None
        self._timeout = timeout
        if self.size > 1:
            self._store = dist.distributed_c10d._get_default_store()
            self._key = f"cairn/{next(_checkpointers)}"
            # Ctrl-C could not end this wait if it were within new_group().
            if (present := self._call_roll("arrived", timeout)) < self.size:
                raise Error(
                    f"only {present} of {self.size} ranks have made a Checkpointer after {timeout:g} s. Every rank "
                    "must make one. If they are only slow, raise run.timeout."
                )
            self.steps, self.commits = Channel(timeout), Channel(timeout)

    def connect_local(self) -> Channel:
        """Makes the channel of the streams that save to the hosts' own disks. It is collective."""
        self._local = Channel(self._timeout)
        return self._local

    def all_are_leaving(self) -> bool:
        """Whether the others ask this too, within moments. After a failure here, they may be waiting for this rank."""
        try:
            return self.size == 1 or self._call_roll("leaving", _LEAVING_SECONDS) >= self.size
        except RuntimeError:  # the store has gone with another rank
            return False

    def hang_up(self) -> None:
        for channel in filter(None, (self.steps, self.commits, self._local)):
            channel.hang_up("this rank has left the run")

    def close(self) -> None:
        for channel in filter(None, (self.steps, self.commits, self._local)):
            channel.close()

    def _call_roll(self, name: str, timeout: float) -> int:
        """Waits for all ranks, and returns how many have come."""
        key, until = f"{self._key}/{name}", time.monotonic() + timeout
        present: int = self._store.add(key, 1)
        pause = 0.001
        while present < self.size and time.monotonic() < until:
            time.sleep(pause)
            present, pause = self._store.add(key, 0), min(2 * pause, 0.2)
        return present
