"""What is measured. Each section gives its samples by the title of their table."""

import dataclasses
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from buckets import Place, measure_bucket, measure_bucket_memory
from from_python import measure_python_training, measure_python_transfers
from memory import measure_memory
from ranks import on_ranks
from s3_server import running_server
from slow_link import slow_link
from states import gpt2, uniform
from training import measure_training
from transfers import PAIR, SAVERS, STARTING, Case, Samples, leave_checkpoint, measure_transfers

Tables = Iterator[tuple[str, Samples]]
STAGING_LIMIT = 256 << 20


@dataclass(frozen=True)
class Setting:
    disk: Path
    tmpfs: Path
    repeats: int
    tiny: bool = False


def on_disk(setting: Setting) -> Tables:
    case = Case(gpt2(), setting.disk / "timed", setting.repeats)
    other = setting.disk / "other"
    for ranks, title in ((1, "disk, 1 rank"), (2, "disk, 2 ranks")):
        on_ranks(3 - ranks, leave_checkpoint, dataclasses.replace(case, folder=other))
        yield title, on_ranks(ranks, measure_transfers, dataclasses.replace(case, other_size=other))


def replicated(setting: Setting) -> Tables:
    case = Case(gpt2(), setting.disk / "timed", setting.repeats, sharded=False)
    yield "disk, 2 replicas", on_ranks(2, measure_transfers, case)


def on_tmpfs(setting: Setting) -> Tables:
    for ranks, title in ((1, "tmpfs, 1 rank"), (2, "tmpfs, 2 ranks")):
        yield title, on_ranks(ranks, measure_transfers, Case(gpt2(), setting.tmpfs, setting.repeats))


def many_tensors(setting: Setting) -> Tables:
    # Once, since the peers take minutes. The growth section has Cairn's spread.
    case = Case(uniform(50_000, 2e8), setting.disk / "timed", 1, contenders=tuple(SAVERS))
    yield "50,000 tensors", on_ranks(1, measure_transfers, case)


def growth(setting: Setting) -> Tables:
    sizes = {"0.8 GB": (300, 8e8), "8 GB": (300, 8e9), "5,000 x 4 kB": (5_000, 2e7), "50,000 x 4 kB": (50_000, 2e8)}
    for title, size in sizes.items():
        case = Case(uniform(*size), setting.disk / "timed", setting.repeats, contenders=(*PAIR, STARTING))
        yield title, on_ranks(1, measure_transfers, case)


def training(setting: Setting) -> Tables:
    for ranks, title in ((1, "training, 1 rank"), (2, "training, 2 ranks")):
        yield title, on_ranks(ranks, measure_training, setting.disk / "timed", setting.repeats + 2)


def python(setting: Setting) -> Tables:
    for ranks, title in ((1, "Python, 1 rank"), (2, "Python, FSDP2 on 2 ranks")):
        yield (
            title,
            on_ranks(ranks, measure_python_transfers, setting.disk / "timed", setting.repeats + 2, setting.tiny),
        )


def python_training(setting: Setting) -> Tables:
    for ranks, title in ((1, "Python training, 1 rank"), (2, "Python training, FSDP2 on 2 ranks")):
        yield title, on_ranks(ranks, measure_python_training, setting.disk / "timed", setting.repeats + 2, setting.tiny)


def memory(setting: Setting) -> Tables:
    def peaks(ranks: int, mode: str, saves: int, limit: int = 0) -> list[float]:
        return on_ranks(ranks, measure_memory, Case(gpt2(), setting.disk / "timed", saves), mode, limit)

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


def in_bucket(setting: Setting) -> Tables:
    # On tmpfs, so that the server's disk is not what is measured.
    with running_server(setting.tmpfs / "server") as server, slow_link(server.port, 0.03) as distant:
        place = Place(server.endpoint, server.new_bucket(), setting.tmpfs)
        yield "bucket", on_ranks(1, measure_bucket, place, setting.repeats, True)
        far = dataclasses.replace(place, endpoint=distant)
        yield "bucket, 30 ms away", on_ranks(1, measure_bucket, far, setting.repeats, False)
        yield "memory for a bucket", on_ranks(1, measure_bucket_memory, far)


SECTIONS: dict[str, Callable[[Setting], Tables]] = {
    "disk": on_disk,
    "replicas": replicated,
    "tmpfs": on_tmpfs,
    "tensors": many_tensors,
    "growth": growth,
    "training": training,
    "python": python,
    "python-training": python_training,
    "memory": memory,
    "bucket": in_bucket,
}
