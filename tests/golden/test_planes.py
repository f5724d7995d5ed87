"""The docs are enough to decode the golden planes files, and those files use every coding."""

import json
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from planes_reader import PlanesFile
from xxhash import xxh3_64_intdigest as checksum

GOLDEN = Path(__file__).parent / "1.0"


def planes_of(checkpoint, base=None):
    return PlanesFile(GOLDEN / checkpoint / "model.safetensors.planes", base or {})


def as_bf16(fp32):
    bits = np.frombuffer(fp32, "<u4")
    return ((bits + 0x7FFF + (bits >> 16 & 1)) >> 16).astype("<u2").tobytes()


@pytest.fixture(scope="module")
def files():
    full = ["llama/last_full/step-6", "gpt2/planes/step-12", "wide/planes/step-1", "long/planes/step-0"]
    full += ["fresh/bf16/step-1", "fresh/fp32/step-1"]
    files = {checkpoint: planes_of(checkpoint) for checkpoint in full}
    files["llama/last_full/step-12"] = planes_of("llama/last_full/step-12", files["llama/last_full/step-6"].regions)
    cast = {name: as_bf16(data) for name, data in files["long/planes/step-0"].regions.items() if name}
    return files | {"tuned/base_model/step-1": planes_of("tuned/base_model/step-1", cast)}


def expected_lines(checkpoint):
    lines = (line.split(" ", 2) for line in (GOLDEN / "expected.txt").read_text().splitlines())
    return {key: rest.rsplit(" ", 1) for folder, key, rest in lines if folder == checkpoint}


def manifest_of(checkpoint):
    return json.loads((GOLDEN / checkpoint / "cairn.json").read_text())


def test_each_gives_the_expected_tensors(files):
    for checkpoint, file in files.items():
        expected = {key: int(crc, 16) for key, (_, crc) in expected_lines(checkpoint).items()}
        assert {name: zlib.crc32(data) for name, data in file.regions.items() if name} == expected


def test_together_they_use_every_coding(files):
    used = set().union(*(file.codings for file in files.values()))
    assert {coding for *_, coding in used} == {"constant", "flags", "nibbles", "groups", "huffman", "raw"}
    assert {("bf16", "whole", "nibbles"), ("fp16", "whole", "groups"), ("fp32", "whole", "nibbles")} <= used
    assert {("bf16", "difference", "flags"), ("bf16", "difference", "huffman")} <= used


def test_a_delta_names_a_full_export_by_the_hash_of_its_files():
    chain = 0
    for file in sorted(manifest_of("llama/last_full/step-6")["files"], key=lambda file: file["name"]):
        blocks = [int(file["blocks"][i : i + 16], 16) for i in range(0, len(file["blocks"]), 16)]
        chain = checksum(struct.pack(f"<{len(blocks)}Q", *blocks), checksum(file["name"] + "\0", chain))
    assert manifest_of("llama/last_full/step-12")["summary"]["needs"][0]["hash"] == f"files:{chain:016x}"


def test_a_delta_names_any_other_base_by_the_hash_of_its_weights(files):
    chain = 0
    for name, (described, _) in expected_lines("long/zstd/step-0").items():
        data = files["long/planes/step-0"].regions[name]
        for piece in (f"{name} {described}", *(data[i : i + 2**20] for i in range(0, len(data), 2**20))):
            chain = checksum(piece, chain)
    assert manifest_of("tuned/base_model/step-1")["summary"]["needs"][0]["hash"] == f"weights:{chain:016x}"
