"""A decoder of planes files that follows docs/compression.md, and shares nothing with Cairn's."""

import io
import math
import struct
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest as checksum

SIGNATURE = b"CAIRNPL1"
PLANE_SIZE = 128 * 1024
FLOATS = {(4, 16): "bf16", (2, 16): "fp16", (2, 32): "fp32"}
CODINGS = {0: "constant", 1: "flags", 4: "nibbles", 7: "groups"}

Values: TypeAlias = NDArray[np.uint8]


class Input(io.BytesIO):
    def number(self, code: str) -> int:
        return int(struct.unpack("<" + code, self.read(struct.calcsize(code)))[0])

    def text(self) -> str:
        return self.read(self.number("I")).decode()

    def values(self, count: int) -> Values:
        return np.frombuffer(self.read(count), np.uint8)

    def strand(self, count: int) -> Values:
        stored = self.read(self.number("I"))
        if len(stored) != count:
            stored = subprocess.run(["zstd", "-d"], input=stored, capture_output=True, check=True).stdout
        return np.frombuffer(stored, np.uint8)


def read_coded_plane(stored: Input, coding: int, count: int) -> Values:
    bits = 1 if coding == 1 else 4
    i = np.arange(math.ceil(count / 512) * 512)
    lowest = stored.number("B")
    if coding == 7:
        evens, rows = stored.values(44), stored.values(len(i) * 3 // 8)
    escape_count = stored.number("I")
    packed = stored.strand(len(i) * bits // 8)
    codes = packed[i // 8] >> i % 8 & 1 if bits == 1 else packed[64 * (i // 128) + i % 64] >> 4 * (i // 64 % 2) & 15
    escapes = codes == 2**bits - 1
    values = lowest + codes
    if coding == 7:
        places = sum((rows[192 * (i // 512) + 64 * b + i % 64] >> i // 64 % 8 & 1) << b for b in range(3))
        values = evens[np.where(escapes, 0, 4 * codes + places // 2)] + places % 2
    values[escapes] = stored.strand(escape_count)
    return np.asarray(values[:count], np.uint8)


def read_plane(stored: Input, count: int) -> tuple[str, Values]:
    coding, start = stored.number("B"), stored.tell()
    if coding == 0:
        return CODINGS[coding], np.full(count, stored.number("B"), np.uint8)
    if coding == 8:
        values = stored.strand(count)
        return "raw" if stored.tell() - start == 4 + count else "huffman", values
    return CODINGS[coding], read_coded_plane(stored, coding, count)


def join_planes(planes: list[Values], base: bytes | None) -> bytes:
    unsigned = np.dtype(f"<u{len(planes)}")
    elements = np.stack(planes, axis=1)
    if base is not None:
        zigzag = elements.view(unsigned).ravel()
        return bytes((np.frombuffer(base, unsigned) + ((zigzag >> 1) ^ -(zigzag & 1))).tobytes())
    if len(planes) > 1:
        top = elements.view("<u2")[:, -1]
        top[:] = top >> 1 | top << 15
    return bytes(elements.tobytes())


class PlanesFile:
    """`regions` has the plain bytes by name, and `codings` each (dtype, form, coding) that a float's plane has."""

    def __init__(self, path: Path, base: dict[str, bytes]) -> None:
        data = path.read_bytes()
        size, table_checksum = struct.unpack("<QQ", data[-24:-8])
        self._table, self._chunks = Input(data[-24 - size : -24]), Input(data[8:])
        if not data[:8] == data[-8:] == SIGNATURE or checksum(self._table.getvalue()) != table_checksum:
            raise ValueError(f"{path} has a bad signature or table")
        self.codings: set[tuple[str, str, str]] = set()
        self._table.text()
        regions = [self._read_region() for _ in range(self._table.number("I"))]
        self.regions = {
            name: b"".join(self._read_chunks(code, bits, size, base.get(name, b"")))
            for name, code, bits, size in regions
        }

    def _read_region(self) -> tuple[str, int, int, int]:
        name, code, bits = self._table.text(), self._table.number("H"), self._table.number("H")
        shape = [self._table.number("Q") for _ in range(self._table.number("B"))]
        return name, code, bits, math.prod(shape) * bits // 8

    def _read_chunks(self, code: int, bits: int, size: int, base: bytes) -> Iterator[bytes]:
        width = bits // 8 if (code, bits) in FLOATS else 1
        for start in range(0, size, width * PLANE_SIZE):
            end = min(size, start + width * PLANE_SIZE)
            stored = Input(self._chunks.read(self._table.number("I")))
            form = ("whole", "difference")[self._table.number("B")]
            if width == 1:
                planes = [stored.strand(end - start)]
            else:
                coded = [read_plane(stored, (end - start) // width) for _ in range(width)]
                self.codings |= {(FLOATS[code, bits], form, coding) for coding, _ in coded}
                planes = [values for _, values in coded]
            plain = join_planes(planes, base[start:end] if form == "difference" else None)
            if checksum(plain) != self._table.number("Q"):
                raise ValueError("a chunk does not match its checksum")
            yield plain
