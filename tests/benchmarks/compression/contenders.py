"""Cairn's codecs and ZipNN behind one interface: bytes in, bytes and seconds out."""

import ctypes
import importlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Protocol

Clock = Callable[[], float]


@dataclass(frozen=True)
class Timed:
    output: bytes
    seconds: float


class Contender(Protocol):
    """`plain` and `base` are safetensors files. With an empty base, there is no delta."""

    def compress(self, plain: bytes, base: bytes) -> Timed: ...
    def decompress(self, stored: bytes, base: bytes) -> Timed: ...


class CBytes(ctypes.Structure):
    _fields_ = (("data", ctypes.c_void_p), ("count", ctypes.c_uint64))

    @staticmethod
    def of(data: bytes) -> "CBytes":
        return CBytes(ctypes.cast(ctypes.c_char_p(data), ctypes.c_void_p), len(data))


class Cairn:
    """Uses a thread for each core that the process may run on."""

    def __init__(self, library: Path, codec: str, clock: Clock) -> None:
        self.library = ctypes.CDLL(str(library))
        self.codec = codec.encode()
        self.clock = clock

    def compress(self, plain: bytes, base: bytes) -> Timed:
        return self._call("bench_compress", plain, base)

    def decompress(self, stored: bytes, base: bytes) -> Timed:
        return self._call("bench_decompress", stored, base)

    def _call(self, name: str, data: bytes, base: bytes) -> Timed:
        function = self.library[name]
        function.restype = CBytes
        start = self.clock()
        result = function(self.codec, CBytes.of(data), CBytes.of(base))
        seconds = self.clock() - start
        if not result.data:
            raise RuntimeError(f"{name} failed")
        output = ctypes.string_at(result.data, result.count)
        self.library.bench_release()
        return Timed(output, seconds)


class ZipNN:
    """With its defaults, on the whole file at once. Only the time in its C core counts, which spares it a
    copy of the input that its Python layer makes."""

    def __init__(self, dtype: str, threads: int, clock: Clock) -> None:
        module: Any = importlib.import_module("zipnn.zipnn")
        self.codec_class = module.ZipNN
        self.dtype = dtype
        self.threads = threads
        self.clock = clock
        self.seconds = 0.0
        core = importlib.import_module("zipnn_core")
        module.zipnn_core = SimpleNamespace(
            zipnn_core=self._timed(core.zipnn_core), combine_dtype=self._timed(core.combine_dtype)
        )

    def compress(self, plain: bytes, base: bytes) -> Timed:
        # It reorders the bits of its input in place.
        stored = self._codec(base).compress(bytearray(plain), delta_second_data=base or None)
        return Timed(bytes(stored), self.seconds)

    def decompress(self, stored: bytes, base: bytes) -> Timed:
        plain = self._codec(base).decompress(stored, delta_second_data=base or None)
        return Timed(bytes(plain), self.seconds)

    def _codec(self, base: bytes) -> Any:
        delta = "byte" if base else 0
        return self.codec_class(bytearray_dtype=self.dtype, threads=self.threads, delta_compressed_type=delta)

    def _timed(self, function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any) -> Any:
            start = self.clock()
            result = function(*arguments)
            self.seconds = self.clock() - start
            return result

        return call
