"""Blocking saves to a bucket and loads from it, on one rank, with the contenders taking turns."""

import ctypes
import io
import mmap
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import safetensors.torch
import torch
import torch.distributed.checkpoint as dcp
from bridge import Checkpointer, Model, call
from costs import Cost, io_counts, timed
from memory import resident
from rounds import Samples, in_turns, record_cost
from s3_server import REGION, new_client
from s3torchconnector import S3ClientConfig
from s3torchconnector.dcp import S3StorageReader, S3StorageWriter
from states import Shapes, State, bytes_of
from torch.distributed.checkpoint._fsspec_filesystem import FsspecReader, FsspecWriter
from transfers import CAIRN

BARE, FASTEST_PEER = "Bare client", "DCP, s3torchconnector"


@dataclass(frozen=True)
class Place:
    endpoint: str
    bucket: str
    scratch: Path  # for Cairn's config, with the server's folder in it

    @property
    def url(self) -> str:
        return f"s3://{self.bucket}/timed"


class BucketSaver(Protocol):
    def save(self) -> Cost: ...
    def load(self) -> Cost: ...


class BareClient:
    def __init__(self, state: State, place: Place) -> None:
        self.memory = mmap.mmap(-1, bytes_of(state.shapes), mmap.MAP_PRIVATE)
        self.memory.madvise(mmap.MADV_HUGEPAGE)
        torch.frombuffer(self.memory, dtype=torch.float32).uniform_()
        address = ctypes.byref(ctypes.c_char.from_buffer(self.memory))
        self.arguments = (f"{place.endpoint}/{place.bucket}/timed/raw", address, len(self.memory))

    def save(self) -> Cost:
        return timed(lambda: call("move_object", *self.arguments, 1))

    def load(self) -> Cost:
        return timed(lambda: call("move_object", *self.arguments, 0))


class CairnInBucket:
    """Each save is the first of a new run, so it has no files to share. Each load starts with no connection."""

    def __init__(self, state: State, place: Place) -> None:
        self.model = Model(state)
        self.place = place

    def save(self) -> Cost:
        stream = "plugin = 'ddp_full'\nmode = 'sync'\nevery.episodes = 1"
        config = f"run.dir = '{self.place.url}'\n[checkpoint.saves]\n{stream}"
        checkpoints = Checkpointer(self.model, config, self.place.scratch)
        checkpoints.resume()
        cost = timed(lambda: checkpoints.end_step(save=True))
        checkpoints.close()
        return cost

    def load(self) -> Cost:
        checkpoints = Checkpointer(self.model, f"resume.from = '{self.place.url}/saves/latest'", self.place.scratch)
        cost = timed(checkpoints.resume)
        checkpoints.close()
        return cost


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

    def save(self) -> Cost:
        writer = self.storage(S3StorageWriter, thread_count=4)
        return timed(lambda: dcp.save(self.tensors, storage_writer=writer))

    def load(self) -> Cost:
        reader = self.storage(S3StorageReader)
        return timed(lambda: dcp.load(self.tensors, storage_reader=reader))


class DcpWithFsspec:
    def __init__(self, state: State, place: Place) -> None:
        self.tensors = state.flat()
        self.url = place.url
        self.options = {"endpoint_url": place.endpoint, "use_listings_cache": False}

    def save(self) -> Cost:
        writer = FsspecWriter(self.url, thread_count=4, sync_files=False, **self.options)
        return timed(lambda: dcp.save(self.tensors, storage_writer=writer))

    def load(self) -> Cost:
        return timed(lambda: dcp.load(self.tensors, storage_reader=FsspecReader(self.url, **self.options)))


class SafetensorsWithBoto:
    def __init__(self, state: State, place: Place) -> None:
        self.tensors = state.flat()
        self.client = new_client(place.endpoint)
        self.name = (place.bucket, "timed/model.safetensors")

    def save(self) -> Cost:
        return timed(lambda: self.client.upload_fileobj(io.BytesIO(safetensors.torch.save(self.tensors)), *self.name))

    def load(self) -> Cost:
        def work() -> None:
            contents = io.BytesIO()
            self.client.download_fileobj(*self.name, contents)
            for key, tensor in safetensors.torch.load(contents.getvalue()).items():
                self.tensors[key].copy_(tensor)

        return timed(work)


PEERS: dict[str, Callable[[State, Place], BucketSaver]] = {
    FASTEST_PEER: DcpWithConnector,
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


def stored_bytes(place: Place) -> int:
    return sum(entry["Size"] for entry in new_client(place.endpoint).list_objects_v2(Bucket=place.bucket)["Contents"])


def measure_bucket(place: Place, shapes: Shapes, repeats: int, peers: tuple[str, ...]) -> Samples:
    empty(place)  # which also points this process's environment at the endpoint
    state = State.random(shapes)
    digest = state.digest()
    savers: dict[str, BucketSaver] = {BARE: BareClient(state, place), CAIRN: CairnInBucket(state, place)}
    savers |= {name: PEERS[name](state, place) for name in peers}
    samples: Samples = {}
    for name in in_turns(savers, repeats):
        record_cost(samples, "save", name, savers[name].save())
        is_checked = name != BARE and name not in samples.get("load", {})
        if is_checked:
            state.wipe()
        record_cost(samples, "load", name, savers[name].load())
        if is_checked and state.digest() != digest:
            raise RuntimeError(f"{name} did not give the state back")
        empty(place)
    return samples


def measure_bucket_memory(place: Place, shapes: Shapes) -> Samples:
    """The peak of a new process over a save, a load and another save, and what it writes to any disk meanwhile."""
    empty(place)
    cairn = CairnInBucket(State.random(shapes), place)
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before, written = resident("VmRSS"), io_counts()["write_bytes"]
    for work in (cairn.save, cairn.load, cairn.save):
        work()
    extra, written = resident("VmHWM") - before, io_counts()["write_bytes"] - written
    empty(place)
    return {"extra bytes": {"memory": [extra], "written to disks": [written]}}
