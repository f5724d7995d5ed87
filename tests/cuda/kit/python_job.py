"""A small training job for the Python package's checks, on any device."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch import nn

import cairn

SAVE_EVERY = 2
# A job's first save pins its memory, which may wait for the whole GPU and so hide a fault. Its second is resumed.
RESUMED = 2 * SAVE_EVERY
# The first is the step that a save records, and the second the one that its copies overlap.
OVERFLOWING_STEPS = (RESUMED - 1, RESUMED)


@dataclass(frozen=True)
class Recipe:
    device: str
    mode: str = "overlap"
    adamw: str = "plain"  # or "fused" or "capturable"
    dtype: torch.dtype = torch.float32
    channels: int = 4
    width: int = 16
    channels_last: bool = False
    scaled: bool = False
    sharded: bool = False


class Average:
    """An EMA of the weights. It has no tensors until its first update, so nothing shows a load where they belong."""

    def __init__(self) -> None:
        self.tensors: dict[str, torch.Tensor] = {}

    def update(self, model: nn.Module) -> None:
        for name, weight in model.named_parameters():
            self.tensors.setdefault(name, weight.detach().clone()).lerp_(weight.detach(), 0.25)

    def state_dict(self) -> dict[str, torch.Tensor]:
        return self.tensors

    def load_state_dict(self, state: dict[str, torch.Tensor]) -> None:
        self.tensors = state


class Job:
    """Its inputs and its dropout come from the device's default generator."""

    def __init__(self, recipe: Recipe, seed: int = 1) -> None:
        torch.manual_seed(seed)
        self.recipe, self.steps = recipe, 0
        channels, width = recipe.channels, recipe.width
        self.model = nn.Sequential(
            nn.Conv2d(channels, channels, 3),
            nn.BatchNorm2d(channels),
            nn.Flatten(),
            nn.Linear(4 * channels, width),
            nn.Dropout(0.5),
            nn.Linear(width, width),
        ).to(recipe.device, recipe.dtype)
        if recipe.channels_last:
            self.model.to(memory_format=torch.channels_last)
        if recipe.sharded:
            self._shard()
        # PyTorch has no capturable AdamW for CPUs. There, only the learning rate as a tensor is left of it.
        self.optimizer = torch.optim.AdamW(
            self.model.parameters(),
            lr=torch.tensor(1e-3, device=recipe.device) if recipe.adamw == "capturable" else 1e-3,
            fused=recipe.adamw == "fused" or None,
            capturable=recipe.adamw == "capturable" and recipe.device != "cpu",
        )
        self.scheduler = torch.optim.lr_scheduler.ExponentialLR(self.optimizer, 0.9)
        self.scaler = torch.amp.GradScaler(recipe.device, init_scale=256, growth_interval=2, enabled=recipe.scaled)
        self.others: dict[str, Any] = {"scheduler": self.scheduler, "scaler": self.scaler}
        self.before_update: Callable[[cairn.Checkpointer | None], None] = lambda _: None

    def _shard(self) -> None:
        from torch.distributed.fsdp import fully_shard  # slow, and few checks need it

        mesh = torch.distributed.init_device_mesh(self.recipe.device, (1,))
        for module in (self.model[0], self.model[3], self.model):
            fully_shard(module, mesh=mesh)

    def resume(self, folder: str) -> cairn.Checkpointer:
        stream = {"plugin": "zero_sharded", "mode": self.recipe.mode, "every": {"steps": SAVE_EVERY}}
        checkpoints = cairn.Checkpointer({"run": {"dir": folder}, "checkpoint": {"saves": stream}})
        checkpoints.track("default", self.model, self.optimizer)
        for name, other in self.others.items():
            checkpoints.track(name, other)
        self.steps = checkpoints.resume().step
        return checkpoints

    def train(self, until: int, checkpoints: cairn.Checkpointer | None = None) -> None:
        """Never waits for the device, unless GradScaler or Cairn does."""
        recipe = self.recipe
        while self.steps < until:
            images = torch.randn(4, recipe.channels, 4, 4, device=recipe.device, dtype=recipe.dtype)
            self.optimizer.zero_grad()
            loss = self.model(images).square().mean()
            overflows = recipe.scaled and self.steps in OVERFLOWING_STEPS
            self.scaler.scale(loss * torch.inf if overflows else loss).backward()
            self.before_update(checkpoints)
            self.scaler.step(self.optimizer)
            self.scaler.update()
            self.scheduler.step()
            if "average" in self.others:
                self.others["average"].update(self.model)
            self.steps += 1
            if checkpoints:
                checkpoints.end_step()

    @contextlib.contextmanager
    def running(self, folder: str, start: int) -> Iterator[cairn.Checkpointer]:
        """Resumes at that step, and ends with no last save."""
        with contextlib.closing(self.resume(folder)) as checkpoints:
            assert self.steps == start, f"the job has resumed at step {self.steps}, and not at {start}"
            yield checkpoints

    def run(self, folder: str, start: int, until: int) -> "Job":
        with self.running(folder, start) as checkpoints:
            self.train(until, checkpoints)
        return self

    def tensors(self) -> dict[str, torch.Tensor]:
        def named() -> Iterator[tuple[str, Any]]:
            yield from self.model.state_dict().items()
            for name, weight in self.model.named_parameters():
                yield from ((f"{name}:{slot}", tensor) for slot, tensor in self.optimizer.state[weight].items())
            if "average" in self.others:
                yield from ((f"average of {name}", tensor) for name, tensor in self.others["average"].tensors.items())

        return {name: tensor.to_local() if hasattr(tensor, "to_local") else tensor for name, tensor in named()}
