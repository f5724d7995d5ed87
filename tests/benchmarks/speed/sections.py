"""What is measured. Each section gives its samples by the title of their table."""

import dataclasses
import functools
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from buckets import FASTEST_PEER, PEERS, Place, measure_bucket, measure_bucket_memory
from conversion import leave_dcp_folder, measure_conversions
from from_python import measure_python_training, measure_python_transfers
from frozen import measure_frozen
from local_disks import measure_local_commits, measure_local_restores, measure_lost_work
from memory import measure_memory
from memory_rates import measure_machine
from planes import measure_planes
from ranks import on_ranks
from rounds import Samples
from s3_server import running_server
from slow_link import slow_link
from states import Shapes, bytes_of, gpt2, uniform
from training import DCP_CONTENDERS, DCP_PLAIN, DCP_STAGED, measure_first_save, measure_training
from transfers import (
    CAIRN,
    EVERYONE,
    FAST_LOADERS,
    FAST_SAVERS,
    PAIR,
    STARTING,
    Case,
    leave_checkpoint,
    measure_transfers,
)

Tables = Iterator[tuple[str, Samples]]
STAGING_LIMIT = 256 << 20
SLOW_RATE = 200e6
DURABLE_RATE = 100e6
HOSTS = 4
TINY = gpt2(layers=2, width=96, vocabulary=8192)


@dataclass(frozen=True)
class Setting:
    disk: Path
    tmpfs: Path
    repeats: int
    tiny: bool = False
    all_peers: bool = False

    @property
    def folder(self) -> Path:
        return self.disk / "timed"

    def large(self) -> Shapes:
        """1.49 GB with Adam's moments."""
        return TINY if self.tiny else gpt2()

    def small(self) -> Shapes:
        """0.30 GB with Adam's moments."""
        return TINY if self.tiny else gpt2(layers=3, vocabulary=4096)

    def uniform(self, tensors: int, total_bytes: float) -> Shapes:
        return uniform(max(tensors // 100, 30), total_bytes / 1000) if self.tiny else uniform(tensors, total_bytes)

    def choose(self, fast: tuple[str, ...], everyone: tuple[str, ...] = EVERYONE) -> tuple[str, ...]:
        return everyone if self.all_peers else fast

    def case(self, folder: Path) -> Case:
        return Case(self.large(), folder, self.repeats, self.choose(FAST_SAVERS), self.choose(FAST_LOADERS))


def count_of(ranks: int) -> str:
    return "1 rank" if ranks == 1 else f"{ranks} ranks"


def machine(setting: Setting) -> Tables:
    title = f"one of {len(os.sched_getaffinity(0))} cores"
    yield title, on_ranks(1, measure_machine, (2 if setting.tiny else 256) << 20, setting.repeats)


def on_disk(setting: Setting) -> Tables:
    for ranks in (1, 2):
        yield f"disk, {count_of(ranks)}", on_ranks(ranks, measure_transfers, setting.case(setting.folder))


def resharded(setting: Setting) -> Tables:
    case = Case(setting.large(), setting.folder, setting.repeats, (), (CAIRN,), other_size=setting.disk / "other")
    for ranks in (1, 2):
        on_ranks(3 - ranks, leave_checkpoint, dataclasses.replace(case, folder=setting.disk / "other"))
        yield f"resharded, {count_of(ranks)}", on_ranks(ranks, measure_transfers, case)


def replicated(setting: Setting) -> Tables:
    case = dataclasses.replace(setting.case(setting.folder), saving=setting.choose(()), sharded=False)
    yield "2 replicas", on_ranks(2, measure_transfers, case)


def four_replicas(setting: Setting) -> Tables:
    case = Case(setting.large(), setting.folder, setting.repeats, (), (CAIRN,), sharded=False)
    yield "4 replicas", on_ranks(4, measure_transfers, case)


def frozen(setting: Setting) -> Tables:
    yield "99% frozen", on_ranks(1, measure_frozen, setting.large(), setting.folder, setting.repeats)


def on_tmpfs(setting: Setting) -> Tables:
    for ranks in (1, 2):
        yield f"tmpfs, {count_of(ranks)}", on_ranks(ranks, measure_transfers, setting.case(setting.tmpfs / "timed"))


def many_tensors(setting: Setting) -> Tables:
    both = setting.choose((CAIRN, "safetensors"))
    case = Case(setting.uniform(50_000, 2e8), setting.folder, setting.repeats, (*both, STARTING), both)
    yield "50,000 tensors", on_ranks(1, measure_transfers, case)


def growth(setting: Setting) -> Tables:
    sizes = {"0.8 GB": (300, 8e8), "8 GB": (300, 8e9), "5,000 x 4 kB": (5_000, 2e7), "50,000 x 4 kB": (50_000, 2e8)}
    contenders = (*PAIR, STARTING)
    for title, size in sizes.items():
        case = Case(setting.uniform(*size), setting.folder, setting.repeats, contenders, contenders)
        yield title, on_ranks(1, measure_transfers, case)


def training(setting: Setting, ranks: int) -> Tables:
    peers = setting.choose((DCP_STAGED, DCP_PLAIN), tuple(DCP_CONTENDERS))
    samples = on_ranks(ranks, measure_training, setting.folder, setting.repeats, peers, setting.tiny)
    yield f"training, {count_of(ranks)}", samples


def first_save(setting: Setting) -> Tables:
    yield "first async save", on_ranks(1, measure_first_save, setting.folder, setting.repeats, setting.tiny)


def python_layout(ranks: int) -> str:
    return "1 rank" if ranks == 1 else f"FSDP2 on {ranks} ranks"


def python(setting: Setting, ranks: int) -> Tables:
    samples = on_ranks(ranks, measure_python_transfers, setting.folder, setting.repeats, setting.tiny)
    yield f"Python, {python_layout(ranks)}", samples


def python_training(setting: Setting, ranks: int) -> Tables:
    peers = setting.choose((DCP_STAGED,), tuple(DCP_CONTENDERS))
    samples = on_ranks(ranks, measure_python_training, setting.folder, setting.repeats, peers, setting.tiny)
    yield f"Python training, {python_layout(ranks)}", samples


def memory(setting: Setting) -> Tables:
    def peaks(ranks: int, mode: str, saves: int, limit: int = 0) -> list[float]:
        return on_ranks(ranks, measure_memory, Case(setting.large(), setting.folder, saves), mode, limit)

    long_run = peaks(1, "overlap", 100)
    by_name = {
        "sync": peaks(1, "sync", 3)[-1:],
        "async": peaks(1, "async", 3)[-1:],
        "overlap, after 3 saves": [long_run[2]],
        "overlap, after 100 saves": long_run[-1:],
        "overlap, 2 ranks": peaks(2, "overlap", 3)[-1:],
        "async, staging_limit of 256 MiB": peaks(1, "async", 3, STAGING_LIMIT)[-1:],
    }
    yield "memory", {"extra bytes": by_name}


def conversion(setting: Setting) -> Tables:
    # GPT-2 large, 3.10 GB without an optimizer. Two ranks can halve each tensor's rows.
    shapes = TINY if setting.tiny else gpt2(layers=36, width=1280, vocabulary=50304)
    on_ranks(2, leave_dcp_folder, shapes, setting.folder)
    for source, samples in on_ranks(1, measure_conversions, shapes, setting.folder, setting.repeats).items():
        yield f"converting {source}", samples


def in_bucket(setting: Setting) -> Tables:
    peers = setting.choose((FASTEST_PEER,), tuple(PEERS))
    # On tmpfs, so that the server's disk is not what is measured.
    with running_server(setting.tmpfs / "server") as server, slow_link(server.port, delay=0.03) as distant:
        place = Place(server.endpoint, server.new_bucket(), setting.tmpfs)
        yield "bucket", on_ranks(1, measure_bucket, place, setting.large(), setting.repeats, peers)
        far = dataclasses.replace(place, endpoint=distant)
        yield "bucket, 30 ms away", on_ranks(1, measure_bucket, far, setting.large(), setting.repeats, ())
        yield "memory for a bucket", on_ranks(1, measure_bucket_memory, far, setting.large())


def on_slow_store(setting: Setting) -> Tables:
    peers = setting.choose((FASTEST_PEER,), tuple(PEERS))
    scratch = setting.tmpfs / "slow"
    with running_server(scratch / "server") as server, slow_link(server.port, rate=SLOW_RATE) as endpoint:
        place = Place(endpoint, server.new_bucket(), scratch)
        yield "200 MB/s", on_ranks(1, measure_bucket, place, setting.small(), setting.repeats, peers)
        layers, width = (1, 96) if setting.tiny else (3, 768)
        yield "trained bf16 model, 200 MB/s", on_ranks(1, measure_planes, place, layers, width, setting.repeats)


def local_commits(setting: Setting) -> Tables:
    for kind, folder in (("disk", setting.folder), ("tmpfs", setting.tmpfs / "timed")):
        yield f"local commit, {kind}", on_ranks(HOSTS, measure_local_commits, setting.large(), folder, setting.repeats)


def beside_slow_store(setting: Setting) -> Tables:
    scratch = setting.tmpfs / "durable"
    with running_server(scratch / "server") as server, slow_link(server.port, rate=DURABLE_RATE) as endpoint:
        places = setting.folder, Place(endpoint, server.new_bucket(), scratch)
        yield "local restore", on_ranks(HOSTS, measure_local_restores, setting.large(), *places, setting.repeats)
        # About as often as the store can take a save.
        apart = 1.3 * bytes_of(setting.small()) / DURABLE_RATE
        yield "work lost", on_ranks(HOSTS, measure_lost_work, setting.small(), *places, setting.repeats, apart)


def on_local_disks(setting: Setting) -> Tables:
    yield from local_commits(setting)
    yield from beside_slow_store(setting)


SECTIONS: dict[str, Callable[[Setting], Tables]] = {
    "machine": machine,
    "frozen": frozen,
    "replicas": replicated,
    "four-replicas": four_replicas,
    "disk": on_disk,
    "slow-store": on_slow_store,
    "local": on_local_disks,
    "tensors": many_tensors,
    "training": functools.partial(training, ranks=1),
    "training-ddp": functools.partial(training, ranks=2),
    "first-save": first_save,
    "python": functools.partial(python, ranks=1),
    "python-fsdp": functools.partial(python, ranks=2),
    "python-training": functools.partial(python_training, ranks=1),
    "python-training-fsdp": functools.partial(python_training, ranks=2),
    "resharding": resharded,
    "tmpfs": on_tmpfs,
    "growth": growth,
    "memory": memory,
    "conversion": conversion,
    "bucket": in_bucket,
}
