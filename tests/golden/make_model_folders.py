"""Writes the checkpoints of manifest format 4 into a new folder: make_model_folders.py CAIRN FOLDER."""

import hashlib
import json
import struct
import subprocess
import sys
import tempfile
import zlib
from pathlib import Path

# A header's dtype and last dimension for rows of three bytes, by Cairn's name.
SMALL_FLOATS = {
    "float8_e4m3fnuz": ("F8_E4M3FNUZ", 3),
    "float8_e5m2fnuz": ("F8_E5M2FNUZ", 3),
    "float8_e8m0fnu": ("F8_E8M0", 3),
    "float4_e2m1fn_x2": ("F4", 6),
    "float6_e2m3fn_packed": ("F6_E2M3", 4),
    "float6_e3m2fn_packed": ("F6_E3M2", 4),
}
BYTES = {"uint8": ("U8", 3)}
EXPORT = ["--plugin=hf_export"]
PLANES = ["--option=compression=planes"]

# The file of the weights, their dtypes, the side files, and how they are converted.
CHECKPOINTS = {
    "small_floats": ("model.safetensors", SMALL_FLOATS, ["config.json"], EXPORT + PLANES),
    "small_floats_state": ("style.safetensors", SMALL_FLOATS, [], ["--plugin=zero_sharded", *PLANES]),
    "adapter": ("adapter_model.safetensors", BYTES, ["adapter_config.json"], EXPORT),
    "pipeline": (
        "unet/diffusion_pytorch_model.ema.safetensors",
        BYTES | {"int8": ("I8", 3)},
        ["model_index.json", "scheduler/scheduler_config.json", "unet/config.json"],
        [*EXPORT, "--option=max_shard_size=1"],
    ),
    "one_shard": ("model-00001-of-00002.safetensors", BYTES, [], EXPORT),
}


def main(cairn, golden):
    golden.mkdir()
    expected = []
    for name, (weights, dtypes, side_files, options) in CHECKPOINTS.items():
        header, data = {}, b""
        for key, (dtype, columns) in dtypes.items():
            elements = hashlib.sha256(key.encode()).digest()[:6]
            header[key] = {"dtype": dtype, "shape": [2, columns], "data_offsets": [len(data), len(data) + 6]}
            data += elements
            expected.append(f"{name} {key} {key}[2, 3] {zlib.crc32(elements):08x}\n")
        text = json.dumps(header).encode()
        files = dict.fromkeys(side_files, b"{}") | {weights: struct.pack("<Q", len(text)) + text + data}
        with tempfile.TemporaryDirectory() as source:
            for file, contents in files.items():
                Path(source, file).parent.mkdir(exist_ok=True)
                Path(source, file).write_bytes(contents)
            named = source if side_files else Path(source, weights)
            subprocess.run([cairn, "convert", named, golden / name, *options], check=True)
    (golden / "expected.txt").write_text("".join(expected))
    paths = sorted(path for path in golden.rglob("*") if path.is_file())
    sums = (f"{hashlib.sha256(path.read_bytes()).hexdigest()}  {path.relative_to(golden)}\n" for path in paths)
    (golden / "SHA256SUMS").write_text("".join(sums))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
