"""Prints the samples as Markdown tables, and judges them by the targets."""

import math
from collections.abc import Iterator
from statistics import median

from buckets import BARE
from from_python import PYTHON
from states import bytes_of, gpt2
from training import ASYNC, OVERLAP
from transfers import CAIRN, LIMIT, RESHARDED, STARTING, Samples

Results = dict[str, Samples]
Target = tuple[str, float, str, float]  # what, its value, "<=" or ">=", and the bound
MIB = 1 << 20
UNITS = {
    "blocked": ("ms", 1e3),
    "first blocked": ("ms", 1e3),
    "step with no save": ("ms", 1e3),
    "idle share": ("%", 100),
    "extra bytes": ("MiB", 1 / MIB),
}


def print_rows(heading: list[str], rows: list[list[str]]) -> None:
    print()
    for cells in (heading, ["---"] * len(heading), *rows):
        print("|", " | ".join(cells), "|", flush=True)


def print_table(title: str, samples: Samples) -> None:
    """Each cell has the median, the lowest and highest sample, and the ratio to Cairn's median."""

    def cell(quantity: str, name: str) -> str:
        by_name = samples[quantity]
        if name not in by_name:
            return ""
        values = [value * UNITS.get(quantity, ("s", 1))[1] for value in by_name[name]]
        digits = 0 if quantity == "extra bytes" else 3
        text = f"{median(values):.{digits}f}"
        if len(values) > 1:
            text += f" ({min(values):.{digits}f} to {max(values):.{digits}f})"
        ours = by_name.get(CAIRN) or by_name.get(OVERLAP)
        return f"{text}, {median(by_name[name]) / median(ours):.2f}x" if ours and ours is not by_name[name] else text

    names = dict.fromkeys(name for by_name in samples.values() for name in by_name)
    heading = [title, *(f"{quantity}, {UNITS.get(quantity, ('s', 1))[0]}" for quantity in samples)]
    print_rows(heading, [[name, *(cell(quantity, name) for quantity in samples)] for name in names])


def medians(samples: Samples, quantity: str) -> dict[str, float]:
    return {name: median(values) for name, values in samples[quantity].items()}


def best_peer(times: dict[str, float]) -> float:
    return min(seconds for name, seconds in times.items() if name not in (LIMIT, BARE) and not name.startswith(CAIRN))


def transfer_targets(title: str, samples: Samples) -> Iterator[Target]:
    for quantity, near_limit, past_peers in (("save", 1.1, 1.5), ("load", 1.2, 1.8)):
        times = medians(samples, quantity)
        yield f"{title}: {quantity}, Cairn / limit", times[CAIRN] / times[LIMIT], "<=", near_limit
        yield f"{title}: {quantity}, best peer / Cairn", best_peer(times) / times[CAIRN], ">=", past_peers
        if RESHARDED in times:
            yield f"{title}: load, other world size / same", times[RESHARDED] / times[CAIRN], "<=", 1.3


def bucket_targets(title: str, samples: Samples) -> Iterator[Target]:
    for quantity in ("save", "load"):
        times = medians(samples, quantity)
        bound = 1.15 if title == "bucket" else 1.25
        yield f"{title}: {quantity}, Cairn / bare client", times[CAIRN] / times[BARE], "<=", bound
        if title == "bucket":
            yield f"{title}: {quantity}, best peer / Cairn", best_peer(times) / times[CAIRN], ">=", 1


def training_targets(title: str, samples: Samples) -> Iterator[Target]:
    for quantity, share in (("blocked", 1 / 20), ("lost", 1 / 3)):
        times = medians(samples, quantity)
        # Time lost is a difference, which noise can take below zero.
        ratio = times[OVERLAP] / best_peer(times) if best_peer(times) > 0 else math.nan
        yield f"{title}: {quantity}, overlap / best DCP", ratio, "<=", share
    yield f"{title}: % of a step with no save due", 100 * medians(samples, "idle share")[OVERLAP], "<=", 0.1


def python_targets(title: str, samples: Samples) -> Iterator[Target]:
    for quantity in ("save", "load"):
        times = medians(samples, quantity)
        yield f"{title}: {quantity}, Python / C++", times[PYTHON] / times[CAIRN], "<=", 1.05
        if LIMIT not in times:
            continue
        room = best_peer(times) / times[LIMIT]
        what = f"{title}: {quantity}, where best DCP / limit is {room:.2f}"
        if room >= 1.5:
            yield f"{what}, best DCP / Python", best_peer(times) / times[PYTHON], ">=", 1.5
        else:
            yield f"{what}, Python / limit", times[PYTHON] / times[LIMIT], "<=", 1.1


def python_training_targets(title: str, samples: Samples) -> Iterator[Target]:
    times = medians(samples, "blocked")
    for mode, name in (("overlap", OVERLAP), ("async", ASYNC)):
        yield f"{title}: blocked, {mode} / best DCP", times[name] / best_peer(times), "<=", 1 / 4
    if title.endswith("1 rank"):
        yield f"{title}: ms of a step with no save", 1e3 * medians(samples, "step with no save")[OVERLAP], "<=", 0.5


def memory_targets(samples: Samples) -> Iterator[Target]:
    extra = {name: value / MIB for name, value in medians(samples, "extra bytes").items()}
    state = bytes_of(gpt2()) / MIB
    yield "MiB, sync", extra["sync"], "<=", 256
    shares = {"async": state, "overlap, after 100 saves": state, "overlap, 2 ranks": state / 2}
    for name, share in (shares | {"async, staging_limit of 256 MiB": 256}).items():
        yield f"MiB over the rank's share or the limit, {name}", extra[name] - share, "<=", 256
    growth = extra["overlap, after 100 saves"] / extra["overlap, after 3 saves"]
    yield "memory after 100 saves / after 3", growth, "<=", 1.02


def targets(results: Results) -> Iterator[Target]:
    for title, samples in results.items():
        if title.startswith("disk"):
            yield from transfer_targets(title, samples)
        elif title.startswith("training"):
            yield from training_targets(title, samples)
        elif title.startswith("Python training"):
            yield from python_training_targets(title, samples)
        elif title.startswith("Python"):
            yield from python_targets(title, samples)
        elif title.startswith("bucket"):
            yield from bucket_targets(title, samples)
        elif title == "memory for a bucket":
            yield "MiB, in a bucket", medians(samples, "extra bytes")["memory"] / MIB, "<=", 512
        elif title == "memory":
            yield from memory_targets(samples)
    for small, large in (("0.8 GB", "8 GB"), ("5,000 x 4 kB", "50,000 x 4 kB")):
        for quantity in results.get(large, ()):
            ratio = medians(results[large], quantity)[STARTING] / medians(results[small], quantity)[STARTING]
            yield f"{quantity}, {large} / {small}", ratio, "<=", 12


def print_targets(results: Results) -> None:
    rows = []
    for what, value, sense, bound in targets(results):
        met = value <= bound if sense == "<=" else value >= bound
        rows.append([what, f"{value:.3g}", f"{sense} {bound:.3g}", "met" if met else "MISSED"])
    print_rows(["Target", "Measured", "Bound", ""], rows)
