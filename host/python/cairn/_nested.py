"""Nested Python values as JSON, with their tensors kept apart. docs/formats.md has the encoding.

Nothing is pickled, and decoding neither imports a module nor calls a function that the checkpoint names.
"""

import base64
import collections
import enum
import json
import math
import pathlib
import sys
from collections.abc import Callable, Iterable
from typing import Any, NoReturn

import numpy
import torch

from cairn._errors import MismatchError, UsageError
from cairn._sharding import is_dtensor
from cairn._tensors import order_of

Path = tuple[Any, ...]
"""The keys and indexes that lead to a value."""

PutTensor = Callable[[str, torch.Tensor], object]
GetTensor = Callable[[str, dict[str, Any]], torch.Tensor]

_DEEPEST = 100
_SEQUENCES: dict[str, Any] = {"tuple": tuple, "set": set, "frozenset": frozenset, "size": torch.Size}
_MAPPINGS: dict[str, Any] = {"dict": dict, "ordered_dict": collections.OrderedDict, "counter": collections.Counter}
_BYTES: dict[str, Any] = {"bytes": bytes, "bytearray": bytearray}
_TEXTS: dict[str, Any] = {"device": torch.device, "path": pathlib.PosixPath}
_TAGS = {kind: tag for kinds in (_SEQUENCES, _MAPPINGS, _BYTES, _TEXTS) for tag, kind in kinds.items()}
_FACTORIES: dict[str | None, Any] = {None: None} | {kind.__name__: kind for kind in (bool, int, float, list, set, dict)}


def encode(value: object, title: str, put_tensor: PutTensor, prefix: str = "") -> str:
    """Gives each tensor to `put_tensor`, under a name that starts with `prefix`. Messages call the value `title`."""
    return json.dumps(_Encoder(title, put_tensor, prefix).encode(value, ()), separators=(",", ":"))


def decode(text: str, get_tensor: GetTensor) -> Any:
    """`get_tensor` takes a tensor's name and its node in the JSON. Its elements may be filled in later."""
    return _Decoder(get_tensor).decode(json.loads(text))


class _Encoder:
    def __init__(self, title: str, put_tensor: PutTensor, prefix: str) -> None:
        self._title, self._put_tensor, self._prefix = title, put_tensor, prefix
        self._names: set[str] = set()

    def encode(self, value: Any, path: Path) -> Any:
        kind = type(value)
        if value is None or kind in (bool, int, str):
            return value
        if kind is float:
            return value if math.isfinite(value) else {"float": str(value)}
        if len(path) > _DEEPEST:
            self._refuse(path[:4], f"contains itself, or is nested more than {_DEEPEST} deep")
        if kind is list:
            return self._items(value, path)
        if isinstance(value, torch.Tensor):
            return self._tensor_node(value, path)
        if kind is numpy.ndarray or isinstance(value, numpy.generic):
            return self._numpy(value, path)
        tag = _TAGS.get(kind)
        if tag in _MAPPINGS:
            return {tag: self._pairs(value, path)}
        if tag in _SEQUENCES:
            return {tag: self._items(value, path)}
        if tag in _BYTES:
            return {tag: base64.b64encode(value).decode()}
        return {tag: str(value)} if tag in _TEXTS else self._rare(value, path)

    def _rare(self, value: Any, path: Path) -> Any:
        kind = type(value)
        if kind is complex:
            return {"complex": self._items((value.real, value.imag), path)}
        if kind is range:
            return {"range": [value.start, value.stop, value.step]}
        if kind is torch.dtype:
            return {"dtype": str(value).removeprefix("torch.")}
        if kind is collections.deque:
            return {"deque": self._items(value, path), "maxlen": value.maxlen}
        if kind is collections.defaultdict and value.default_factory in _FACTORIES.values():
            return {
                "defaultdict": self._pairs(value, path),
                "factory": getattr(value.default_factory, "__name__", None),
            }
        name = f"{kind.__module__}:{kind.__qualname__}"
        if isinstance(value, enum.Enum) and _imported_class(name) is kind:
            return {"enum": self.encode(value.value, path), "class": name}
        if _is_named_tuple(kind) and _imported_class(name) is kind:
            return {"named_tuple": self._items(value, path), "class": name}
        if hasattr(value, "state_dict"):
            raise UsageError(f"{self._place(path)} has a state_dict() of its own. Track it by itself.")
        self._refuse(path, f"is of the type {kind.__qualname__}")

    def _tensor_node(self, tensor: torch.Tensor, path: Path) -> dict[str, Any]:
        node: dict[str, Any] = {"tensor": self._tensor(tensor, path), "device": tensor.device.type}
        if isinstance(tensor, torch.nn.Parameter):
            node["parameter"] = tensor.requires_grad
        if is_dtensor(tensor):
            node["distributed"] = True
        elif not tensor.is_contiguous():
            node["order"] = order_of(tensor)
        return node

    def _numpy(self, value: Any, path: Path) -> Any:
        if value.dtype.hasobject:
            self._refuse(path, "is a NumPy array of objects")
        dtype = self.encode(numpy.lib.format.dtype_to_descr(value.dtype), path)
        if isinstance(value, numpy.generic):
            return {"numpy_scalar": base64.b64encode(numpy.asarray(value).tobytes()).decode(), "dtype": dtype}
        # PyTorch takes only arrays that may be written to.
        data = numpy.require(value, requirements=["C", "W"]).reshape(-1).view(numpy.uint8)
        return {"ndarray": self._tensor(torch.from_numpy(data), path), "dtype": dtype, "shape": list(value.shape)}

    def _items(self, items: Iterable[Any], path: Path) -> list[Any]:
        return [self.encode(item, (*path, index)) for index, item in enumerate(items)]

    def _pairs(self, mapping: dict[Any, Any], path: Path) -> list[Any]:
        for key in mapping:
            if isinstance(key, torch.Tensor):
                self._refuse(path, "has a tensor for a key")
        return [[self.encode(key, (*path, key)), self.encode(item, (*path, key))] for key, item in mapping.items()]

    def _tensor(self, tensor: torch.Tensor, path: Path) -> str:
        # The checkpoint keeps ":" for slots, and has no room for what is not text.
        plain = ".".join(map(str, path)).encode("unicode_escape").decode().replace(":", "_")
        name = self._prefix + (plain[:200] or "value")
        if name in self._names:
            name += f"#{len(self._names)}"
        self._names.add(name)
        try:
            self._put_tensor(name, tensor)
        except UsageError as error:
            raise UsageError(str(error).replace(name, self._place(path), 1)) from None
        return name

    def _place(self, path: Path) -> str:
        return self._title + "".join(f"[{key!r}]" for key in path)

    def _refuse(self, path: Path, problem: str) -> NoReturn:
        raise UsageError(
            f"{self._place(path)} {problem}, which Cairn cannot store without pickling. Leave it out, or turn it into "
            "numbers, text, bytes, arrays, tensors, lists and dicts."
        )


class _Decoder:
    def __init__(self, get_tensor: GetTensor) -> None:
        self._get_tensor = get_tensor

    def decode(self, node: Any) -> Any:
        if isinstance(node, list):
            return [self.decode(item) for item in node]
        if not isinstance(node, dict):
            return node
        tag, content = next(iter(node.items()))
        if tag == "tensor":
            tensor = self._get_tensor(content, node)
            return torch.nn.Parameter(tensor, node["parameter"]) if "parameter" in node else tensor
        if tag in ("ndarray", "numpy_scalar"):
            return self._numpy(tag, node)
        if tag in _MAPPINGS:
            return _MAPPINGS[tag](dict(self.decode(content)))
        if tag in _SEQUENCES:
            return _SEQUENCES[tag](self.decode(content))
        if tag in _BYTES:
            return _BYTES[tag](base64.b64decode(content))
        return _TEXTS[tag](content) if tag in _TEXTS else self._rare(tag, self.decode(content), node)

    def _rare(self, tag: str, content: Any, node: dict[str, Any]) -> Any:
        match tag:
            case "float":
                return float(content)
            case "long_integer":
                return int(content)
            case "complex":
                return complex(*content)
            case "range":
                return range(*content)
            case "dtype" if isinstance(vars(torch).get(content), torch.dtype):
                return vars(torch)[content]
            case "deque":
                return collections.deque(content, node["maxlen"])
            case "defaultdict":
                return collections.defaultdict(_FACTORIES[node["factory"]], content)
            case "enum" | "named_tuple":
                kind = _imported_class(node["class"])
                if tag == "enum" and isinstance(kind, enum.EnumMeta):
                    return kind(content)
                if tag == "named_tuple" and _is_named_tuple(kind):
                    return kind._make(content)
                raise MismatchError(f"it needs the class {node['class']}, so import that before resume()")
        raise MismatchError(f"it has a value of the unknown kind '{tag}', so use a newer Cairn or PyTorch")

    def _numpy(self, tag: str, node: dict[str, Any]) -> Any:
        dtype = numpy.lib.format.descr_to_dtype(self.decode(node["dtype"]))
        if dtype.hasobject:
            raise MismatchError("it has a NumPy array of objects, which Cairn never stores")
        if tag == "numpy_scalar":
            return numpy.ndarray((), dtype, base64.b64decode(node[tag]))[()]
        return numpy.ndarray(node["shape"], dtype, self._get_tensor(node[tag], {"device": "cpu"}).numpy())


def _imported_class(name: str) -> Any:
    module, _, qualified = name.partition(":")
    found: Any = sys.modules.get(module)
    for part in qualified.split("."):
        found = getattr(found, "__dict__", {}).get(part)
    return found


def _is_named_tuple(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, tuple) and hasattr(kind, "_make")
