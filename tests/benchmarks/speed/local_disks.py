"""A stream on the hosts' own disks. Each rank is a host, with a folder of its own."""

import ctypes
import dataclasses
import math
import mmap
import os
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import fmean, median

import torch
import torch.distributed as dist
from bridge import Checkpointer, Model
from buckets import Place, empty
from costs import Cost, timed
from folders import drop_from_cache, make_empty, size_of
from rounds import Samples, in_turns, record, record_cost
from s3_server import new_client
from savers import Limit
from states import Shapes, State, bytes_of
from transfers import CAIRN

IN_TURN, AT_ONCE = "Bare write, then send", "Bare write and send at once"
FIRST = "A job's first commit"
OWN_FILES, ONE_NEW, DURABLE = "The hosts have their files", "One host is new", "From the durable stream"
WITHOUT, TRIAL, WITH = "Durable stream alone", "With a local stream, as often", "With one, at the same overhead"
PIECE, THREADS = 8 << 20, 4
STEP_SECONDS = 0.05
SAVES_PER_PERIOD = 4  # beside a local stream, the durable one saves once in a period
MOST_STRETCH = 3.0  # of the time between snapshots, either way


def become_host(shapes: Shapes) -> State:
    os.environ["CAIRN_HOST"] = f"host{dist.get_rank()}"
    return State.random(shapes, dist.get_rank(), dist.get_world_size())


def stream(name: str, *keys: str) -> str:
    return "\n".join((f"[checkpoint.{name}]", "plugin = 'zero_sharded'", *keys, ""))


def local_stream(folder: Path, *keys: str) -> str:
    return stream("fast", f"local.dir = '{folder}/{{host}}'", *keys)


class BareCopies:
    """Each rank writes its bytes as the disk's limit does. It also sends them from memory to the next rank, which
    writes each piece in the same way while more arrive, and syncs. Nothing is checked, read back or committed."""

    def __init__(self, state: State) -> None:
        self.limit = Limit(state)
        self.pieces = torch.frombuffer(self.limit.memory, dtype=torch.uint8).split(PIECE)
        self.inbox = mmap.mmap(-1, THREADS * PIECE, mmap.MAP_PRIVATE)
        self.inbox.madvise(mmap.MADV_HUGEPAGE)
        self.slots = torch.frombuffer(self.inbox, dtype=torch.uint8).zero_().split(PIECE)

    def send(self, folder: Path) -> None:
        rank, size = dist.get_rank(), dist.get_world_size()
        file = os.open(folder / f"copy-{rank}", os.O_WRONLY | os.O_CREAT | os.O_DIRECT)
        os.posix_fallocate(file, 0, len(self.limit.memory))

        def pass_on(slot: int) -> None:
            for index in range(slot, len(self.pieces), THREADS):
                arrived = self.slots[slot][: len(self.pieces[index])]
                sending = dist.isend(self.pieces[index], (rank + 1) % size, tag=index)
                dist.recv(arrived, (rank - 1) % size, tag=index)
                if os.pwrite(file, arrived.numpy().data, index * PIECE) < len(arrived):
                    raise RuntimeError(f"{folder} is full")
                assert sending is not None
                sending.wait()

        with ThreadPoolExecutor(THREADS) as pool:
            list(pool.map(pass_on, range(THREADS)))
        os.fsync(file)
        os.close(file)

    def save(self, folder: Path, at_once: bool) -> Cost:
        def work() -> None:
            with ThreadPoolExecutor(2 if at_once else 1) as pool:
                for half in [pool.submit(self.limit.write, folder), pool.submit(self.send, folder)]:
                    half.result()

        return timed(work)


def measure_local_commits(shapes: Shapes, folder: Path, repeats: int) -> Samples:
    """A job's first commit also pays for its buffers. The bare forms have theirs already, as later commits do."""
    state = become_host(shapes)
    model, bare = Model(state), BareCopies(state)
    config = f"run.dir = '{folder}/run'\n" + local_stream(
        folder, "mode = 'sync'", "every.episodes = 1", "share = false"
    )
    config += stream("durable", "every.epochs = 1")  # never due, but a run without one gets a warning

    samples: Samples = {}

    def commit() -> Cost:
        job = Checkpointer(model, config, folder)
        job.resume()
        job.end_step(save=False)
        record_cost(samples, "commit", FIRST, timed(lambda: job.end_step(save=True)))
        for part in folder.glob(f"{os.environ['CAIRN_HOST']}/*/fast/step-*"):
            shutil.rmtree(part)
        cost = timed(lambda: job.end_step(save=True))
        job.close()
        return cost

    for name in in_turns((IN_TURN, CAIRN, AT_ONCE), repeats):
        make_empty(folder)
        record_cost(samples, "commit", name, commit() if name == CAIRN else bare.save(folder, name == AT_ONCE))
        dist.barrier()
        if size_of(folder) < 1.99 * bytes_of(shapes):
            raise RuntimeError(f"{name} did not store two copies")
    make_empty(folder)
    return samples


def start_afresh(place: Place, folder: Path) -> None:
    new_client(place.endpoint)  # which points this process's environment at the endpoint
    dist.barrier()
    if dist.get_rank() == 0:
        empty(place)
    make_empty(folder)


def timed_restore(model: Model, config: str, folder: Path, with_new_host: bool) -> Cost:
    """From a cold page cache. The job makes its lost copies again before it closes, off the clock."""
    dist.barrier()
    if dist.get_rank() == 0:
        if with_new_host:
            shutil.rmtree(folder / "host0", ignore_errors=True)
        os.sync()
        drop_from_cache(folder)
    model.state.wipe()
    dist.barrier()
    job = Checkpointer(model, config, folder)
    cost = timed(job.resume)
    job.close()
    return cost


def measure_local_restores(shapes: Shapes, folder: Path, place: Place, repeats: int) -> Samples:
    """The two streams hold different states, so each restore shows where it came from."""
    state = become_host(shapes)
    model = Model(state)
    start_afresh(place, folder)
    config = f"run.dir = '{place.url}'\n" + stream("durable", "mode = 'sync'", "every.episodes = 1")
    config += local_stream(folder, "mode = 'sync'", "every.steps = 2")
    job = Checkpointer(model, config, folder)
    job.resume()
    job.end_step(save=True)
    durable_digest = state.digest()
    for tensor in state.flat().values():
        tensor.uniform_()
    job.end_step(save=False)
    local_digest = state.digest()
    job.close()

    samples: Samples = {}
    for name in in_turns((OWN_FILES, ONE_NEW, DURABLE), repeats):
        source = f"resume.from = '{place.url}/durable/latest'" if name == DURABLE else config
        record_cost(samples, "restore", name, timed_restore(model, source, folder, with_new_host=name == ONE_NEW))
        if state.digest() != (durable_digest if name == DURABLE else local_digest):
            raise RuntimeError(f"{name}: the restore did not give the state back")
        dist.barrier()
        if size_of(folder) < 1.99 * bytes_of(shapes):
            raise RuntimeError(f"{name}: the lost copies were not made again")
    start_afresh(place, folder)
    return samples


@dataclasses.dataclass(frozen=True)
class Step:
    seconds: float
    unsaved_seconds: float  # at its end, since the end of the newest step that is committed


def train(job: Checkpointer, committed: ctypes.c_int64, count: int) -> list[Step]:
    """A step sleeps, as one on an accelerator leaves the cores idle. The steps are right only on rank 0."""
    ends = [time.perf_counter()]
    steps = []
    for _ in range(count):
        time.sleep(STEP_SECONDS)
        job.before_update()
        job.end_step(save=False)
        ends.append(time.perf_counter())
        steps.append(Step(ends[-1] - ends[-2], ends[-1] - ends[committed.value]))
    return steps


def config_for(place: Place, folder: Path, interval: int, with_local_stream: bool) -> str:
    """It takes a snapshot every `interval` steps."""

    def keys(steps: int) -> tuple[str, ...]:
        # The state never changes, so its files would otherwise be shared.
        return "mode = 'async'", f"every.steps = {steps}", "keep.last = 2", "share = false"

    if not with_local_stream:
        return f"run.dir = '{place.url}'\n" + stream("durable", *keys(interval))
    durable = stream("durable", *keys(SAVES_PER_PERIOD * interval))
    return f"run.dir = '{place.url}'\n" + durable + local_stream(folder, *keys(interval))


def train_periods(model: Model, config: str, folder: Path, interval: int, count: int) -> list[list[Step]]:
    period = SAVES_PER_PERIOD * interval
    job = Checkpointer(model, config, folder)
    committed = job.follow_commits()
    job.resume()
    # Until each stream has saved once, since a first save costs more.
    warm_up = period + interval - 1
    steps = train(job, committed, warm_up + count * period)[warm_up:]
    job.close()
    return [steps[first : first + period] for first in range(0, len(steps), period)]


def mean_seconds(steps: list[Step]) -> float:
    return fmean(step.seconds for step in steps)


def seconds_of_step_without_saves(model: Model, place: Place, folder: Path, count: int) -> float:
    start_afresh(place, folder)
    job = Checkpointer(model, config_for(place, folder, count + 1, with_local_stream=False), folder)
    committed = job.follow_commits()
    job.resume()
    steps = train(job, committed, count)
    job.close()
    # The first steps make the staging area ready.
    return mean_seconds(steps[count // 4 :])


def measure_lost_work(shapes: Shapes, folder: Path, place: Place, repeats: int, seconds_apart: float) -> Samples:
    """A failure at a random moment loses the training since the newest commit, and then the time of a restore. A trial
    finds what a snapshot costs with a local stream, and the last run spaces them to cost as much as they do without."""
    model = Model(become_host(shapes))
    interval = math.ceil(seconds_apart / STEP_SECONDS)
    undisturbed = seconds_of_step_without_saves(model, place, folder, 2 * SAVES_PER_PERIOD * interval)
    samples: Samples = {}

    def overhead_of(period: list[Step]) -> float:
        return mean_seconds(period) / undisturbed - 1

    def run(name: str, interval: int) -> float:
        start_afresh(place, folder)
        config = config_for(place, folder, interval, with_local_stream=name != WITHOUT)
        periods = train_periods(model, config, folder, interval, repeats)
        for period in periods:
            unsaved = fmean([step.unsaved_seconds for step in period], [step.seconds for step in period])
            restore = timed_restore(model, config, folder, with_new_host=True).seconds
            if dist.get_rank() > 0:
                continue
            record(samples, "apart", name, interval * STEP_SECONDS)
            record(samples, "overhead", name, overhead_of(period))
            record(samples, "unsaved", name, unsaved)
            record(samples, "restore", name, restore)
            record(samples, "lost", name, unsaved + restore)
        return median(map(overhead_of, periods))

    alone, beside = run(WITHOUT, interval), run(TRIAL, interval)
    # On a tiny state, the overhead is lost in the noise.
    factor = torch.tensor(beside / alone if min(alone, beside) > 0 else 1.0).clamp(1 / MOST_STRETCH, MOST_STRETCH)
    dist.broadcast(factor, 0)
    run(WITH, math.ceil(interval * factor.item()))
    start_afresh(place, folder)
    return samples
