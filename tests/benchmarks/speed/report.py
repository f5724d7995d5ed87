"""Prints the samples as Markdown tables, and judges them by the targets."""

import math
from collections.abc import Iterator
from statistics import median

from buckets import BARE
from from_python import PYTHON
from frozen import CONSTANT
from local_disks import AT_ONCE, DURABLE, IN_TURN, ONE_NEW, OWN_FILES, WITH, WITHOUT
from planes import PLANES, RAW
from rounds import Samples
from states import bytes_of, gpt2
from training import ASYNC, OVERLAP
from transfers import CAIRN, LIMIT, RESHARDED, STARTING

Results = dict[str, Samples]
# What it is, its value in each round, "<=" or ">=", and the bound. With no sense, it is only reported.
Target = tuple[str, list[float], str, float]
MIB = 1 << 20
UNITS = {
    "blocked": ("ms", 1e3),
    "first blocked": ("ms", 1e3),
    "step with no save": ("ms", 1e3),
    "idle share": ("%", 100),
    "overhead": ("%", 100),
    "extra bytes": ("MiB", 1 / MIB),
    "read": ("checkpoints", 1),
    "rate": ("GB/s", 1e-9),
    **dict.fromkeys(("written", "manifest", "changed", "stored"), ("MB", 1e-6)),
}


def print_rows(heading: list[str], rows: list[list[str]]) -> None:
    print()
    for cells in (heading, ["---"] * len(heading), *rows):
        print("|", " | ".join(cells), "|", flush=True)


def with_range(values: list[float], style: str) -> str:
    text = f"{median(values):{style}}"
    return f"{text} ({min(values):{style}} to {max(values):{style}})" if len(values) > 1 else text


def ratios(ones: list[float], others: list[float]) -> list[float]:
    """Round by round. Time lost is a difference, which noise can take below zero."""
    return [one / other if other > 0 else math.inf for one, other in zip(ones, others, strict=True)]


def print_table(title: str, samples: Samples) -> None:
    """Each cell has the median, the lowest and highest sample, and the median of the ratios to Cairn's."""

    def cell(quantity: str, name: str) -> str:
        by_name = samples[quantity]
        if name not in by_name:
            return ""
        values = [value * UNITS.get(quantity, ("s", 1))[1] for value in by_name[name]]
        text = with_range(values, ".0f" if quantity == "extra bytes" else ".3f")
        ours = by_name.get(CAIRN) or by_name.get(OVERLAP)
        return f"{text}, {median(ratios(by_name[name], ours)):.2f}x" if ours and ours is not by_name[name] else text

    names = dict.fromkeys(name for by_name in samples.values() for name in by_name)
    heading = [title, *(f"{quantity}, {UNITS.get(quantity, ('s', 1))[0]}" for quantity in samples)]
    print_rows(heading, [[name, *(cell(quantity, name) for quantity in samples)] for name in names])


def medians(samples: Samples, quantity: str) -> dict[str, float]:
    return {name: median(values) for name, values in samples[quantity].items()}


def best_peer(times: dict[str, list[float]]) -> list[float]:
    """The samples of the peer with the lowest median."""
    peers = (values for name, values in times.items() if name not in (LIMIT, BARE) and not name.startswith(CAIRN))
    return min(peers, key=median)


def disk_targets(samples: Samples) -> Iterator[Target]:
    for quantity, near_limit, past_peers in (("save", 1.1, 1.5), ("load", 1.15, 1.8)):
        times = samples[quantity]
        yield f"{quantity}, Cairn / limit", ratios(times[CAIRN], times[LIMIT]), "<=", near_limit
        yield f"{quantity}, best peer / Cairn", ratios(best_peer(times), times[CAIRN]), ">=", past_peers
        yield f"{quantity}, best peer / limit", ratios(best_peer(times), times[LIMIT]), "", 0
        yield f"{quantity}, cores that Cairn keeps busy", ratios(samples[f"{quantity} CPU"][CAIRN], times[CAIRN]), "", 0


def frozen_targets(samples: Samples) -> Iterator[Target]:
    for name in (CAIRN, CONSTANT):
        pairs = zip(samples["written"][name], samples["manifest"][name], strict=True)
        written = [all_of_it - manifest for all_of_it, manifest in pairs]
        yield f"{name}, bytes written less the manifest / changed", ratios(written, samples["changed"][name]), "<=", 1.1


def many_tensors_targets(samples: Samples) -> Iterator[Target]:
    for quantity in ("save", "load"):
        times = samples[quantity]
        yield f"{quantity}, safetensors / Cairn", ratios(times["safetensors"], times[CAIRN]), ">=", 2
    saves = samples["save"]
    yield "save, safetensors / Cairn with its start-up", ratios(saves["safetensors"], saves[STARTING]), "", 0


def planes_targets(samples: Samples) -> Iterator[Target]:
    for quantity, sense in (("save", "<="), ("load", ""), ("stored", "")):
        yield f"{quantity}, planes / raw", ratios(samples[quantity][PLANES], samples[quantity][RAW]), sense, 0.85


def bucket_targets(samples: Samples, near_bare: tuple[float, float], past_peers: str) -> Iterator[Target]:
    for quantity, bound in zip(("save", "load"), near_bare, strict=True):
        times = samples[quantity]
        yield f"{quantity}, Cairn / bare client", ratios(times[CAIRN], times[BARE]), "<=", bound
        if times.keys() - {BARE, CAIRN}:
            yield f"{quantity}, best peer / Cairn", ratios(best_peer(times), times[CAIRN]), past_peers, 1


def training_targets(samples: Samples) -> Iterator[Target]:
    for quantity, share in (("blocked", 1 / 10), ("lost", 1 / 3)):
        times = samples[quantity]
        yield f"{quantity}, overlap / best DCP", ratios(times[OVERLAP], best_peer(times)), "<=", share
    yield "% of a step with no save due", [100 * share for share in samples["idle share"][OVERLAP]], "<=", 0.1


def python_targets(samples: Samples) -> Iterator[Target]:
    for quantity in ("save", "load"):
        times = samples[quantity]
        yield f"{quantity}, Python / C++", ratios(times[PYTHON], times[CAIRN]), "<=", 1.05
        if LIMIT not in times:
            continue
        room = median(ratios(best_peer(times), times[LIMIT]))
        what = f"{quantity}, where best DCP / limit is {room:.2f}"
        if room >= 1.5:
            yield f"{what}, best DCP / Python", ratios(best_peer(times), times[PYTHON]), ">=", 1.5
        else:
            yield f"{what}, Python / limit", ratios(times[PYTHON], times[LIMIT]), "<=", 1.1


def python_training_targets(samples: Samples, is_alone: bool) -> Iterator[Target]:
    times = samples["blocked"]
    yield "blocked, overlap / best DCP", ratios(times[OVERLAP], best_peer(times)), "<=", 1 / 4
    yield "blocked, async / best DCP", ratios(times[ASYNC], best_peer(times)), "", 0
    if is_alone:
        yield "ms of a step with no save", [1e3 * each for each in samples["step with no save"][OVERLAP]], "<=", 0.5


def conversion_targets(samples: Samples) -> Iterator[Target]:
    """Either bound on the time will do, so the second is judged only if the first is missed."""
    times = samples["convert"]
    past_peer = ratios(best_peer(times), times[CAIRN])
    is_past_peer = median(past_peer) >= 1.5
    yield "PyTorch / Cairn", past_peer, ">=" if is_past_peer else "", 1.5
    yield "Cairn / limit", ratios(times[CAIRN], times[LIMIT]), "" if is_past_peer else "<=", 1.1
    yield "MiB, the highest peak", [max(samples["extra bytes"][CAIRN]) / MIB], "<=", 300


def memory_targets(samples: Samples) -> Iterator[Target]:
    extra = {name: value / MIB for name, value in medians(samples, "extra bytes").items()}
    state = bytes_of(gpt2()) / MIB
    yield "MiB, sync", [extra["sync"]], "<=", 256
    shares = {"async": state, "overlap, after 100 saves": state, "overlap, 2 ranks": state / 2}
    for name, share in (shares | {"async, staging_limit of 256 MiB": 256}).items():
        yield f"MiB over the rank's share or the limit, {name}", [extra[name] - share], "<=", 256
    growth = extra["overlap, after 100 saves"] / extra["overlap, after 3 saves"]
    yield "after 100 saves / after 3", [growth], "<=", 1.02


def local_restore_targets(samples: Samples) -> Iterator[Target]:
    times = samples["restore"]
    yield "durable / the hosts have their files", ratios(times[DURABLE], times[OWN_FILES]), ">=", 10
    yield "durable / one host is new", ratios(times[DURABLE], times[ONE_NEW]), ">=", 5


def targets_of_table(title: str, samples: Samples) -> Iterator[Target]:
    loads = samples.get("load", {})
    if title.startswith("disk"):
        yield from disk_targets(samples)
    elif title.startswith("resharded"):
        yield "load, other world size / same", ratios(loads[RESHARDED], loads[CAIRN]), "<=", 1.3
    elif title == "2 replicas":
        yield "load, best peer / Cairn", ratios(best_peer(loads), loads[CAIRN]), ">=", 1.3
    elif title == "4 replicas":
        yield "bytes read / one checkpoint", samples["read"][CAIRN], "<=", 1.1
    elif title == "99% frozen":
        yield from frozen_targets(samples)
    elif title == "50,000 tensors":
        yield from many_tensors_targets(samples)
    elif title.startswith("trained"):
        yield from planes_targets(samples)
    elif title.startswith("training"):
        yield from training_targets(samples)
    elif title.startswith("Python training"):
        yield from python_training_targets(samples, is_alone=title.endswith("1 rank"))
    elif title.startswith("Python"):
        yield from python_targets(samples)
    elif title == "200 MB/s":
        yield from bucket_targets(samples, (1.1, 1.15), past_peers="")
    elif title.startswith("bucket"):
        yield from bucket_targets(samples, (1.15, 1.15) if title == "bucket" else (1.25, 1.25), past_peers=">=")
    elif title.startswith("local commit"):
        bare = best_peer({name: samples["commit"][name] for name in (IN_TURN, AT_ONCE)})
        yield "Cairn / the faster bare form", ratios(samples["commit"][CAIRN], bare), "<=", 1.3
    elif title == "local restore":
        yield from local_restore_targets(samples)
    elif title.startswith("work lost"):
        yield "without / with a local stream", ratios(samples["lost"][WITHOUT], samples["lost"][WITH]), "", 0
    elif title.startswith("converting"):
        yield from conversion_targets(samples)
    elif title == "memory for a bucket":
        yield "MiB", [medians(samples, "extra bytes")["memory"] / MIB], "<=", 512
    elif title == "memory":
        yield from memory_targets(samples)


def targets(results: Results) -> Iterator[Target]:
    for title, samples in results.items():
        for what, values, sense, bound in targets_of_table(title, samples):
            yield f"{title}: {what}", values, sense, bound
    for small, large in (("0.8 GB", "8 GB"), ("5,000 x 4 kB", "50,000 x 4 kB")):
        for quantity in ("save", "load") if small in results and large in results else ():
            growth = ratios(results[large][quantity][STARTING], results[small][quantity][STARTING])
            yield f"{quantity}, {large} / {small}", growth, "<=", 12


def print_targets(results: Results) -> None:
    """A target is judged by the median of its rounds."""
    rows = []
    for what, values, sense, bound in targets(results):
        met = median(values) <= bound if sense == "<=" else median(values) >= bound
        verdict = [f"{sense} {bound:.3g}", "met" if met else "MISSED"] if sense else ["", ""]
        rows.append([what, with_range(values, ".3g"), str(len(values)), *verdict])
    if rows:
        print_rows(["Target", "Median and range", "Samples", "Bound", ""], rows)
