"""Makes the golden checkpoints of a version, once, when it is released: make_golden.py BUILD FOLDER

BUILD is a build folder with the program and the target make_library_run.
FOLDER has the configs and the corpus. The expected values do not come from Cairn's readers: each run also saves plain
ddp_full checkpoints, which safetensors reads and PyTorch casts, and which are then thrown away.
"""

import hashlib
import json
import shutil
import subprocess
import sys
import tempfile
import zlib
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file

TRUTH = "--set=checkpoint.truth={plugin='ddp_full', every={steps=6}}"
CASTS = {"fresh/bf16": torch.bfloat16, "wide/planes": torch.float16, "tuned/base_model": torch.bfloat16}
LONG_POSITIONS = 40_000


def train(cairn: Path, work: Path, run: str, *arguments: str) -> None:
    subprocess.run([cairn, "train", f"{run}.toml", TRUTH, *arguments], cwd=work, check=True)


def truth_of(run: Path, name: str, kinds: str) -> dict[str, torch.Tensor]:
    files = (run / "truth" / name / "default").glob(f"{kinds}*.safetensors")
    return {key: tensor for file in files for key, tensor in load_file(file).items()}


def make_long_source(work: Path) -> None:
    """The GPT-2 model, with its few rows of positions spread over a table of more than a MiB."""
    weights = truth_of(work / "gpt2", "step-12", "model")
    rows = weights["transformer.wpe.weight"]
    weights["transformer.wpe.weight"] = torch.zeros(LONG_POSITIONS, rows.shape[1])
    weights["transformer.wpe.weight"][:: LONG_POSITIONS // len(rows)] = rows
    config = json.loads((work / "gpt2/planes/step-12/config.json").read_text())
    (work / "long_source").mkdir()
    (work / "long_source/config.json").write_text(json.dumps(config | {"n_positions": LONG_POSITIONS}))
    save_file(weights, work / "long_source/model.safetensors")


def record_next_steps(cairn: Path, work: Path, run: str, *arguments: str) -> None:
    """What a resume of a copy goes on to do."""
    train(cairn, work, run, f"--set=run.dir={shutil.copytree(work / run, work / 'copy', symlinks=True)}", *arguments)
    lines = map(json.loads, (work / "copy/metrics.jsonl").read_text().splitlines()[-2:])
    kept = [{key: line[key] for key in ("step", "samples", "lr", "loss")} for line in lines]
    (work / f"{run}.next.json").write_text(json.dumps(kept) + "\n")
    shutil.rmtree(work / "copy")


def expected_lines(work: Path) -> list[str]:
    lines = []
    for checkpoint in sorted(work.glob("*/*/step-*")):
        run, stream, name = checkpoint.relative_to(work).parts
        if stream == "truth":
            continue
        kinds = "" if stream in ("ddp_full", "zero_sharded") else "model"
        for key, stored in sorted(truth_of(work / run, name, kinds).items()):
            tensor = stored.to(CASTS.get(f"{run}/{stream}", stored.dtype))
            crc = zlib.crc32(tensor.flatten().view(torch.uint8).numpy())
            lines.append(f"{run}/{stream}/{name} {key} {str(tensor.dtype)[6:]}{list(tensor.shape)} {crc:08x}\n")
    return lines


def main(build: Path, folder: Path) -> None:
    cairn = build / "bin/cairn"
    with tempfile.TemporaryDirectory(prefix="golden-") as scratch:
        work = Path(shutil.copytree(folder, scratch, dirs_exist_ok=True))
        for run, ranks in (("llama", "--nproc=2"), ("gpt2", "--nproc=1")):
            train(cairn, work, run, ranks, "--stop-after=12")
            record_next_steps(cairn, work, run, ranks)
        make_long_source(work)
        for run in ("fresh", "wide", "long", "tuned"):
            train(cairn, work, run)
        (work / "expected.txt").write_text("".join(expected_lines(work)))
        subprocess.run([build / "tests/bin/make_library_run"], cwd=work, check=True)
        left_out = shutil.ignore_patterns("truth", "long_source", "latest", ".cairn-*")
        shutil.copytree(work, folder, ignore=left_out, dirs_exist_ok=True)

    files = sorted(file for file in folder.rglob("*") if file.is_file())
    sums = [f"{hashlib.sha256(file.read_bytes()).hexdigest()}  {file.relative_to(folder)}\n" for file in files]
    (folder / "SHA256SUMS").write_text("".join(sums))


if __name__ == "__main__":
    build, folder = (Path(argument).resolve() for argument in sys.argv[1:])
    if (folder / "SHA256SUMS").exists():
        sys.exit(
            f"{folder} is made, and never changes. For a new version, copy its configs and corpus to a new folder."
        )
    main(build, folder)
