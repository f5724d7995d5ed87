"""Samples that are taken in rounds. Each contender has one turn in a round, so equal indices are pairs."""

from collections.abc import Iterable, Iterator

from costs import Cost

Samples = dict[str, dict[str, list[float]]]  # by quantity, then by contender


def in_turns(names: Iterable[str], rounds: int) -> Iterator[str]:
    """Every other round goes backwards, so that a drift favours nobody."""
    order = list(names)
    for _ in range(rounds):
        yield from order
        order.reverse()


def record(samples: Samples, quantity: str, name: str, value: float) -> None:
    samples.setdefault(quantity, {}).setdefault(name, []).append(value)


def record_cost(samples: Samples, quantity: str, name: str, cost: Cost) -> None:
    record(samples, quantity, name, cost.seconds)
    record(samples, f"{quantity} CPU", name, cost.cpu_seconds)
