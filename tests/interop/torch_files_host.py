"""Calls torch_files through its C ABI, for what no command shows: its JSON, any slice, and the bytes that it reads."""

import ctypes
import json
import math
import os
from ctypes import CFUNCTYPE, POINTER, byref, c_char_p, c_int32, c_int64, c_uint16, c_uint32, c_uint64, c_void_p

import pytest
import torch
from programs import BUILD_DIR

DAMAGED, NOT_FOUND = 3, 6
KINDS = {0: "int", 1: "uint", 2: "float", 4: "bfloat"}


def struct(**fields):
    return type("Struct", (ctypes.Structure,), {"_fields_": list(fields.items())})


def call(*parameters):
    return CFUNCTYPE(c_int32, *parameters)


def pointers(names):
    return dict.fromkeys(names.split(), c_void_p)


Sizes = POINTER(c_int64)
Range = struct(offset=c_uint64, count=c_uint64, destination=c_void_p)
Request = struct(size=c_uint32, tensor=c_uint64, offset=Sizes, extent=Sizes, begin=c_int64, end=c_int64, to=c_void_p)
Tensor = struct(
    size=c_uint32,
    role=c_uint32,
    **dict.fromkeys(("model", "name", "slot", "key"), c_char_p),
    code=c_uint16,
    bits=c_uint16,
    dimensions=c_uint32,
    shape=Sizes,
)
Log = CFUNCTYPE(None, c_uint32, c_char_p)
ParallelFor = call(c_uint64, call(c_void_p, c_uint64, c_void_p), c_void_p, c_void_p)
FileSize = call(c_void_p, c_char_p, POINTER(c_uint64), c_void_p)
Read = call(c_void_p, c_char_p, POINTER(Range), c_uint64, c_void_p)
List = call(c_void_p, call(c_void_p, c_char_p), c_void_p, c_void_p)
AddTensor = call(c_void_p, POINTER(Tensor), c_void_p)
Host = struct(size=c_uint32, threads=c_uint32, log=Log, parallel_for=ParallelFor, **pointers("shared_runs extension"))
Source = struct(
    size=c_uint32,
    path=c_char_p,
    context=c_void_p,
    file_size=FileSize,
    read=Read,
    list=List,
    file=c_char_p,
    part=c_char_p,
)
Open = struct(size=c_uint32, source=POINTER(Source), **pointers("catalog context"), add=AddTensor, attach=c_void_p)
Bytes = struct(data=c_void_p, count=c_uint64)
Foreign = struct(
    size=c_uint32, contents=call(*[c_void_p] * 3), defer=CFUNCTYPE(None, c_void_p), finish=call(c_void_p, c_void_p)
)
Plugin = struct(
    **pointers("sizes name version description counts options"),
    create=call(*[c_void_p] * 4),
    **pointers("destroy plan save finalize probe"),
    open=call(*[c_void_p] * 4),
    read=call(c_void_p, c_void_p, c_uint64, c_void_p),
    close=c_void_p,
    extension=CFUNCTYPE(c_void_p, c_char_p),
)


class Damaged(Exception):
    pass


class Opened:
    """A file or a folder. `tensors` has each one's dtype and shape by its model and name, in the plugin's order."""

    def __init__(self, path):
        self.tensors, self.weights, self.warnings, self.bytes_read = {}, [], [], 0
        self._folder, file = (path, None) if path.is_dir() else (path.parent, os.fsencode(path.name))
        library = ctypes.CDLL(BUILD_DIR / "lib/cairn/plugins/libcairn_torch_files.so")
        library.cairn_plugin_entry.restype = POINTER(Plugin)
        self._plugin = library.cairn_plugin_entry().contents
        self._foreign = Foreign.from_address(self._plugin.extension(b"cairn.foreign/1"))
        log = Log(lambda _, text: self.warnings.append(text.decode()))
        self._host = Host(ctypes.sizeof(Host), 1, log, ParallelFor(self._parallel_for))
        services = FileSize(self._file_size), Read(self._read), List(self._list)
        self._source = Source(ctypes.sizeof(Source), os.fsencode(self._folder), None, *services, file)
        instance, self._reader = c_void_p(), c_void_p()
        self._call(self._plugin.create, byref(self._host), None, byref(instance))
        request = Open(ctypes.sizeof(Open), ctypes.pointer(self._source), add=AddTensor(self._add_tensor))
        self._call(self._plugin.open, instance, byref(request), byref(self._reader))

    def text(self):
        lent = Bytes()
        self._call(self._foreign.contents, self._reader, byref(lent))
        return ctypes.string_at(lent.data, lent.count).decode()

    def value(self):
        """All that was saved, as Cairn's own decoder gives it. An opaque value is the text "opaque CLASS"."""

        def prepare(node):
            if "ndarray" in node:
                node["ndarray"] = node["ndarray"] + "@" + node["model"]
            if "tensor" in node:
                node["tensor"] = node["tensor"] + "@" + node["model"]
            return "opaque " + node["opaque"] if "opaque" in node else node

        text = json.dumps(json.loads(self.text(), object_hook=prepare))
        decode = pytest.importorskip("cairn._nested", reason="this build has no Python package").decode
        return decode(text, lambda name, _: self.read(*name.rsplit("@", 1)))

    def read(self, name, model="default", offset=None, extent=None, begin=0, end=None):
        """A whole tensor, or the elements of a slice in one row."""
        dtype, shape = self.tensors[model, name]
        is_whole = extent is None and end is None
        offset, extent = offset or [0] * len(shape), extent or shape
        result = torch.empty((math.prod(extent) if end is None else end) - begin, dtype=dtype)
        box = [(c_int64 * len(shape))(*numbers) for numbers in (offset, extent)]
        index = list(self.tensors).index((model, name))
        request = Request(ctypes.sizeof(Request), index, *box, begin, begin + len(result), result.data_ptr())
        if len(result):
            self._call(self._plugin.read, self._reader, byref(ctypes.pointer(request)), 1)
        return result.view(shape) if is_whole else result

    def defer_checks(self):
        self._foreign.defer(self._reader)

    def finish_checks(self):
        self._call(self._foreign.finish, self._reader)

    def _call(self, function, *arguments):
        message = ctypes.create_string_buffer(1024)
        if status := function(*arguments, message):
            raise (Damaged if status == DAMAGED else ValueError)(message.value.decode())

    def _parallel_for(self, count, task, user, message):
        return next(filter(None, (task(user, index, message) for index in range(count))), 0)

    def _file_size(self, _, name, size, __):
        file = self._folder / os.fsdecode(name)
        if not file.is_file():
            return NOT_FOUND
        size[0] = file.stat().st_size
        return 0

    def _read(self, _, name, ranges, count, __):
        with open(self._folder / os.fsdecode(name), "rb") as file:
            for one in ranges[:count]:
                ctypes.memmove(one.destination, os.pread(file.fileno(), one.count, one.offset), one.count)
                self.bytes_read += one.count
        return 0

    def _list(self, _, visit, user, __):
        for name in [self._source.file] if self._source.file else sorted(os.listdir(os.fsencode(self._folder))):
            visit(user, name)
        return 0

    def _add_tensor(self, _, pointer, __):
        tensor = pointer.contents
        key = tensor.model.decode(), tensor.name.decode()
        dtype = getattr(torch, f"{KINDS[tensor.code]}{tensor.bits}")
        self.tensors[key] = dtype, tensor.shape[: tensor.dimensions]
        self.weights += [key] if tensor.role == 0 else []
        return 0
