"""Draws the README's chart."""

from pathlib import Path

import matplotlib
from matplotlib.figure import Figure
from report import Results, medians
from transfers import CAIRN, LIMIT, RESHARDED

PANELS = (
    ("disk, 1 rank", "save", "Durable save"),
    ("disk, 1 rank", "load", "Cold load"),
    ("training, 1 rank", "blocked", "Training thread blocked, a save"),
    ("training, 1 rank", "lost", "Training time lost, a save"),
)


def can_draw(results: Results) -> bool:
    return all(table in results for table, _, _ in PANELS)


def draw(results: Results, path: Path) -> None:
    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "cairn", "font.size": 9})
    figure = Figure(figsize=(10, 4.6), layout="constrained")
    figure.suptitle("GPT-2 small with Adam, 1.5 GB, on one rank: median seconds")
    for axes, (table, quantity, title) in zip(figure.subplots(2, 2).flat, PANELS, strict=True):
        times = medians(results[table], quantity)
        names = sorted((name for name in times if name != RESHARDED), key=times.__getitem__, reverse=True)
        colors = ["#d9730d" if name.startswith(CAIRN) else "#444444" if name == LIMIT else "#a9b4bf" for name in names]
        axes.bar_label(axes.barh(names, [times[name] for name in names], color=colors), fmt="%.3g", padding=3)
        axes.set_title(title, loc="left", fontweight="bold")
        axes.margins(x=0.15)
        axes.xaxis.set_visible(False)
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)
    figure.savefig(path, metadata={"Date": None, "Creator": None} if path.suffix == ".svg" else None)
