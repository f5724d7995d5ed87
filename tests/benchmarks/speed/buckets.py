"""Blocking saves to a bucket and loads from it, on one rank, with the contenders taking turns."""

import ctypes
import io
import mmap
import os
import shutil
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import safetensors.torch
import torch
import torch.distributed.checkpoint as dcp
from bridge import Checkpointer, Model, call
from memory import resident
from ranks import timed
from s3_server import REGION, new_client
from s3torchconnector import S3ClientConfig
from s3torchconnector.dcp import S3StorageReader, S3StorageWriter
from states import State, bytes_of, gpt2
from torch.distributed.checkpoint._fsspec_filesystem import FsspecReader, FsspecWriter
from transfers import CAIRN, Samples

BARE = "Bare client"


@dataclass(frozen=True)
class Place:
    endpoint: str
    bucket: str
    scratch: Path  # for Cairn's config, with the server's folder in it

    @property
    def url(self) -> str:
        return f"s3://{self.bucket}/timed"


class BucketSaver(Protocol):
    def save(self) -> float: ...
    def load(self) -> float: ...


class BareClient:
    def __init__(self, state: State, place: Place) -> None:
        self.memory = mmap.mmap(-1, bytes_of(state.shapes), mmap.MAP_PRIVATE)
        self.memory.madvise(mmap.MADV_HUGEPAGE)
        torch.frombuffer(self.memory, dtype=torch.float32).uniform_()
        address = ctypes.byref(ctypes.c_char.from_buffer(self.memory))
        self.arguments = (f"{place.endpoint}/{place.bucket}/timed/raw", address, len(self.memory))

    def save(self) -> float:
        return timed(lambda: call("move_object", *self.arguments, 1))

    def load(self) -> float:
        return timed(lambda: call("move_object", *self.arguments, 0))


class CairnInBucket:
    """Each save is the first of a new run, and each load starts with no connection."""

    def __init__(self, state: State, place: Place) -> None:
        self.model = Model(state)
        self.place = place

    def save(self) -> float:
        stream = "plugin = 'ddp_full'\nmode = 'sync'\nevery.episodes = 1"
        config = f"run.dir = '{self.place.url}'\n[checkpoint.saves]\n{stream}"
        checkpoints = Checkpointer(self.model, config, self.place.scratch)
        checkpoints.resume()
        seconds = timed(lambda: checkpoints.end_step(save=True))
        checkpoints.close()
        return seconds

    def load(self) -> float:
        checkpoints = Checkpointer(self.model, f"resume.from = '{self.place.url}/saves/latest'", self.place.scratch)
        seconds = timed(checkpoints.resume)
        checkpoints.close()
        return seconds


class DcpWithConnector:
    def __init__(self, state: State, place: Place) -> None:
        self.tensors = state.flat()
        self.place = place

    def storage(self, kind: Any, **options: Any) -> Any:
        made = kind(REGION, self.place.url, s3client_config=S3ClientConfig(force_path_style=True), **options)
        # It has no argument for this, and connects only when it is first used.
        assert made.fs._client._endpoint is None
        made.fs._client._endpoint = self.place.endpoint
        return made

    def save(self) -> float:
        writer = self.storage(S3StorageWriter, thread_count=4)
        return timed(lambda: dcp.save(self.tensors, storage_writer=writer))

    def load(self) -> float:
        reader = self.storage(S3StorageReader)
        return timed(lambda: dcp.load(self.tensors, storage_reader=reader))


class DcpWithFsspec:
    def __init__(self, state: State, place: Place) -> None:
        self.tensors = state.flat()
        self.url = place.url
        self.options = {"endpoint_url": place.endpoint, "use_listings_cache": False}

    def save(self) -> float:
        writer = FsspecWriter(self.url, thread_count=4, sync_files=False, **self.options)
        return timed(lambda: dcp.save(self.tensors, storage_writer=writer))

    def load(self) -> float:
        return timed(lambda: dcp.load(self.tensors, storage_reader=FsspecReader(self.url, **self.options)))


class SafetensorsWithBoto:
    def __init__(self, state: State, place: Place) -> None:
        self.tensors = state.flat()
        self.client = new_client(place.endpoint)
        self.name = (place.bucket, "timed/model.safetensors")

    def save(self) -> float:
        return timed(lambda: self.client.upload_fileobj(io.BytesIO(safetensors.torch.save(self.tensors)), *self.name))

    def load(self) -> float:
        def work() -> None:
            contents = io.BytesIO()
            self.client.download_fileobj(*self.name, contents)
            for key, tensor in safetensors.torch.load(contents.getvalue()).items():
                self.tensors[key].copy_(tensor)

        return timed(work)


PEERS: dict[str, Callable[[State, Place], BucketSaver]] = {
    "DCP, s3torchconnector": DcpWithConnector,
    "DCP, fsspec": DcpWithFsspec,
    "safetensors, boto3": SafetensorsWithBoto,
}


def empty(place: Place) -> None:
    client = new_client(place.endpoint)
    for entry in client.list_objects_v2(Bucket=place.bucket).get("Contents", []):
        client.delete_object(Bucket=place.bucket, Key=entry["Key"])
    # MinIO would keep them for minutes, and then delete them during some other timing.
    for deleted in (place.scratch / "server/data/.minio.sys/tmp/.trash").iterdir():
        shutil.rmtree(deleted, ignore_errors=True)


def measure_bucket(place: Place, repeats: int, with_peers: bool) -> Samples:
    empty(place)  # which also points this process's environment at the endpoint
    state = State.random(gpt2())
    digest = state.digest()
    savers: dict[str, BucketSaver] = {BARE: BareClient(state, place), CAIRN: CairnInBucket(state, place)}
    peers = list(PEERS) if with_peers else []
    savers |= {name: PEERS[name](state, place) for name in peers}
    saves: dict[str, list[float]] = defaultdict(list)
    loads: dict[str, list[float]] = defaultdict(list)
    for name in [BARE, CAIRN, *peers, BARE, CAIRN, CAIRN, BARE] * repeats:
        saves[name].append(savers[name].save())
        is_checked = name != BARE and not loads[name]
        if is_checked:
            state.wipe()
        loads[name].append(savers[name].load())
        if is_checked and state.digest() != digest:
            raise RuntimeError(f"{name} did not give the state back")
        empty(place)
    return {"save": dict(saves), "load": dict(loads)}


def bytes_written_to_files() -> int:
    counts = dict(line.split(": ") for line in Path(f"/proc/{os.getpid()}/io").read_text().splitlines())
    return int(counts["write_bytes"])


def measure_bucket_memory(place: Place) -> Samples:
    """The peak of a new process over a save, a load and another save, and what it writes to any disk meanwhile."""
    empty(place)
    cairn = CairnInBucket(State.random(gpt2()), place)
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before, written = resident("VmRSS"), bytes_written_to_files()
    for work in (cairn.save, cairn.load, cairn.save):
        work()
    extra, written = resident("VmHWM") - before, bytes_written_to_files() - written
    empty(place)
    return {"extra bytes": {"memory": [extra], "written to disks": [written]}}
