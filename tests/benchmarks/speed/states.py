"""The training states that are saved: fp32 weights, each with Adam's two moments."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import torch

Shapes = dict[str, tuple[int, ...]]
SLOTS = ("weight", "exp_avg", "exp_avg_sq")


def gpt2(layers: int = 12, width: int = 768, vocabulary: int = 50257) -> Shapes:
    """By default GPT-2 small, whose head is tied to its embedding."""
    shapes: Shapes = {"wte.weight": (vocabulary, width), "wpe.weight": (1024, width)}
    linears = {"attn.c_attn": (1, 3), "attn.c_proj": (1, 1), "mlp.c_fc": (1, 4), "mlp.c_proj": (4, 1)}
    for layer in range(layers):
        for name, (inputs, outputs) in linears.items():
            shapes[f"h.{layer}.{name}.weight"] = (inputs * width, outputs * width)
            shapes[f"h.{layer}.{name}.bias"] = (outputs * width,)
    norms = ["ln_f", *(f"h.{layer}.ln_{number}" for layer in range(layers) for number in (1, 2))]
    return shapes | {f"{norm}.{part}": (width,) for norm in norms for part in ("weight", "bias")}


def uniform(tensors: int, total_bytes: float) -> Shapes:
    """About so many tensors of one size, moments included."""
    weights = math.ceil(tensors / len(SLOTS))
    elements = round(total_bytes / tensors / 4)
    return {f"blocks.{i // 100}.{i % 100}.weight": (elements,) for i in range(weights)}


def bytes_of(shapes: Shapes) -> int:
    return sum(4 * len(SLOTS) * math.prod(shape) for shape in shapes.values())


@dataclass
class State:
    shapes: Shapes  # of the whole weights
    tensors: dict[
        str, tuple[torch.Tensor, ...]
    ]  # this rank's rows of each weight, and of its moments unless it is frozen
    sharded: bool = False

    @staticmethod
    def random(shapes: Shapes, part: int = 0, parts: int = 1) -> "State":
        """The same whole state however many parts it is cut into."""
        generator = torch.Generator().manual_seed(0)

        def rows(shape: tuple[int, ...]) -> torch.Tensor:
            whole = torch.rand(shape, generator=generator)
            return whole if parts == 1 else whole.tensor_split(parts)[part].clone()

        return State(shapes, {name: tuple(rows(shape) for _ in SLOTS) for name, shape in shapes.items()}, parts > 1)

    def items(self) -> Iterator[tuple[str, tuple[int, ...], torch.Tensor]]:
        """Each tensor's key, whole shape and rows."""
        for name, tensors in self.tensors.items():
            for slot, tensor in zip(SLOTS, tensors, strict=False):
                yield f"{slot}.{name}", self.shapes[name], tensor

    def flat(self) -> dict[str, torch.Tensor]:
        return {key: tensor for key, _, tensor in self.items()}

    def digest(self) -> list[int]:
        return [int(tensor.view(torch.int32).sum(dtype=torch.int32)) for tensor in self.flat().values()]

    def wipe(self) -> None:
        for tensor in self.flat().values():
            tensor.zero_()
