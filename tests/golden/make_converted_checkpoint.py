"""Writes a resumable plugin's conversion of a torch.save file: make_converted_checkpoint.py CAIRN FOLDER."""

import subprocess
import sys
import tempfile
from pathlib import Path

import torch
from torch import nn


def loop(steps):
    """A model, an optimizer and a scheduler. Every number in them is exact, and so the same on any machine."""
    model = nn.ParameterDict({"weight": torch.zeros(2, 3)})
    optimizer = torch.optim.SGD(model.parameters(), lr=0.5, momentum=0.5)
    scheduler = torch.optim.lr_scheduler.MultiStepLR(optimizer, [1, 3], gamma=0.5)
    for _ in range(steps):
        model["weight"].grad = torch.arange(6.0).view(2, 3)
        optimizer.step()
        scheduler.step()
    return {"model": model, "optimizer": optimizer, "scheduler": scheduler}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "old.pt")
        torch.save({name: part.state_dict() for name, part in loop(2).items()} | {"step": 2}, file)
        subprocess.run([sys.argv[1], "convert", file, sys.argv[2], "--plugin=zero_sharded"], check=True)
