"""Compares planes with ZipNN and plain zstd on real weights, and prints the tables of docs/compression.md."""

import argparse
import importlib
import multiprocessing
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import heap
import torch
from contenders import Cairn, Contender, ZipNN
from weights import DISTILGPT2, SMOLLM2, download, fine_tune, weights_in

ZIPNN = "zipnn==0.5.4"
CASES = ((DISTILGPT2, "float32"), (DISTILGPT2, "bfloat16"), (DISTILGPT2, "float16"), (SMOLLM2, "bfloat16"))


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, required=True, help="a folder for ZipNN and the fine-tune")
    parser.add_argument("--codecs", type=Path, required=True, help="the library built from codecs.cpp")
    parser.add_argument("--cairn", type=Path, required=True, help="the program, for the fine-tune")
    parser.add_argument("--only", choices=("speed", "delta"))
    parser.add_argument("--threads", type=int, nargs="+", default=(1, 2))
    parser.add_argument("--dtype", choices=sorted({dtype for _, dtype in CASES}), help="time only this one")
    parser.add_argument("--repeats", type=int, default=15)
    parser.add_argument("--cpu-time", action="store_true", help="for tuning one thread on a busy machine")
    return parser.parse_args()


def install_zipnn(work: Path) -> None:
    folder = work / ZIPNN.replace("==", "-")
    if not folder.exists():
        subprocess.run([sys.executable, "-m", "pip", "install", "--no-deps", "--target", folder, ZIPNN], check=True)
    sys.path.append(str(folder))
    importlib.import_module("zipnn")


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_heading(*titles: str) -> None:
    print()
    print_row(*titles)
    print_row(*("---" for _ in titles))


def round_trip(contender: Contender, plain: bytes, base: bytes = b"") -> tuple[float, float, float]:
    """Gives the stored share of the plain size, and GB of plain bytes a second each way."""
    heap.warm(5 * len(plain))
    stored = contender.compress(plain, base)
    heap.warm(4 * len(plain))
    restored = contender.decompress(stored.output, base)
    if restored.output != plain:
        raise RuntimeError(f"{type(contender).__name__} did not give the weights back")
    return len(stored.output) / len(plain), len(plain) / stored.seconds / 1e9, len(plain) / restored.seconds / 1e9


def compare_speed(arguments: argparse.Namespace, model: str, dtype: str, threads: int) -> None:
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:threads])
    plain = weights_in(download(model), dtype)
    clock = time.process_time if arguments.cpu_time else time.perf_counter
    contenders: dict[str, Contender] = {
        "planes": Cairn(arguments.codecs, "planes", clock),
        "ZipNN": ZipNN(dtype, threads, clock),
        "zstd": Cairn(arguments.codecs, "zstd", clock),
    }
    # Taking turns, and comparing within each turn, cancels most drift in the machine's speed.
    rounds = [{name: round_trip(each, plain) for name, each in contenders.items()} for _ in range(arguments.repeats)]
    for name in contenders:
        cells = []
        for way in (1, 2):
            speed = statistics.median(turn[name][way] for turn in rounds)
            ratio = statistics.median(turn[name][way] / turn["ZipNN"][way] for turn in rounds)
            cells.append(f"{speed:.2f} ({ratio:.2f}x)")
        print_row(model.split("/")[1], dtype, threads, name, f"{rounds[0][name][0]:.2%}", *cells)


def compare_delta(arguments: argparse.Namespace, step: int, folder: Path, base_folder: Path) -> None:
    plain, base = weights_in(folder, "bfloat16"), weights_in(base_folder, "bfloat16")
    planes, zipnn = Cairn(arguments.codecs, "planes", time.perf_counter), ZipNN("bfloat16", 1, time.perf_counter)
    print_row(step, *(f"{round_trip(contender, plain, base)[0]:.2%}" for contender in (planes, zipnn)))


def in_own_process(function: Callable[..., None], *arguments: object) -> None:
    """The host sizes its thread pool once, and ZipNN does not free its results."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork"), heap.keep_freed_memory) as process:
        process.submit(function, *arguments).result()


def main() -> None:
    arguments = parse_arguments()
    torch.set_num_threads(1)
    install_zipnn(arguments.work)
    if arguments.only != "delta":
        print_heading("Model", "dtype", "Threads", "Codec", "Size", "Compress, GB/s", "Decompress, GB/s")
        for model, dtype in CASES:
            for threads in arguments.threads if arguments.dtype in (None, dtype) else ():
                in_own_process(compare_speed, arguments, model, dtype, threads)
    if arguments.only != "speed":
        models = fine_tune(arguments.cairn, arguments.work / "fine-tune", steps=100, every=10)
        base = models.pop(0)
        print_heading("Steps since the base", "planes", "ZipNN")
        for step, folder in models.items():
            in_own_process(compare_delta, arguments, step, folder, base)


if __name__ == "__main__":
    main()
