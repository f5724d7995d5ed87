"""Compares Cairn with its peers and with the disk's limit. docs/benchmarks.md has the method."""

import argparse
import json
import os
import sys
import tempfile
import time
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path

import chart
from report import Results, print_table, print_targets
from sections import SECTIONS, Setting


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bridge", type=Path, required=True, help="the library built from bridge.cpp")
    parser.add_argument("--out", type=Path, required=True, help="a folder for speed.json and speed.svg")
    parser.add_argument("--disk", type=Path, help="a folder on the disk to measure; by default, --out")
    parser.add_argument("--tmpfs", type=Path, default=Path("/dev/shm"))
    parser.add_argument("--repeats", type=int, default=5, help="the number of rounds")
    parser.add_argument("--only", nargs="+", choices=SECTIONS, default=list(SECTIONS))
    parser.add_argument("--tiny", action="store_true", help="try the sections out on tiny states")
    parser.add_argument("--all-peers", action="store_true", help="add the peers that are never the best")
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    os.environ["CAIRN_BENCH_BRIDGE"] = str(arguments.bridge.resolve())
    arguments.out.mkdir(parents=True, exist_ok=True)
    results: Results = {}
    failed = []
    with (
        tempfile.TemporaryDirectory(dir=arguments.disk or arguments.out) as disk,
        tempfile.TemporaryDirectory(dir=arguments.tmpfs) as tmpfs,
    ):
        folders = Path(disk).resolve(), Path(tmpfs).resolve()
        setting = Setting(*folders, arguments.repeats, arguments.tiny, arguments.all_peers)
        for section in arguments.only:
            start = time.monotonic()
            try:
                for title, samples in SECTIONS[section](setting):
                    results[title] = samples
                    print_table(title, samples)
                    print_targets({title: samples})
                    (arguments.out / "speed.json").write_text(json.dumps(results, indent=1) + "\n")
            except BrokenProcessPool:
                # The rank has printed why. The other sections are still worth having.
                failed.append(section)
            print(f"\n{section} took {time.monotonic() - start:.0f} s", flush=True)
    print_targets(results)
    if chart.can_draw(results):
        chart.draw(results, arguments.out / "speed.svg")
    print(f"\nThe samples and the chart are in {arguments.out}")
    if failed:
        sys.exit(f"These sections failed: {' '.join(failed)}")


if __name__ == "__main__":
    main()
