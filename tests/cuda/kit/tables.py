"""The kit's results as Markdown, for docs/gpu.md."""

import statistics
from collections import Counter
from collections.abc import Iterable, Sequence

from runner import Result


def outcome_of(result: Result) -> str:
    if result.failure:
        return f"**FAILED**: {result.failure}"
    parts = [f"{result.passed} passed"] if result.passed else []
    if result.figures:
        parts.append("measured")
    parts += [f"{count} skipped: {reason}" for reason, count in Counter(result.skips).items()]
    return "; ".join(parts)


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (headings, ["---"] * len(headings), *rows))


def table_of_checks(results: Sequence[Result]) -> str:
    return table(["Check", "Outcome"], ([result.title, outcome_of(result)] for result in results))


def table_of_figures(results: Sequence[Result]) -> str:
    def row(title: str, unit: str, samples: list[float], failed: bool) -> list[str]:
        return [
            f"{title} (its check failed)" if failed else title,
            f"{statistics.median(samples):.2f} {unit}",
            f"{min(samples):.2f} to {max(samples):.2f}",
            str(len(samples)),
        ]

    rows = (
        row(title, unit, samples, result.failure is not None)
        for result in results
        for (title, unit), samples in result.figures.items()
    )
    return table(["Figure", "Median", "Range", "Samples"], rows)


def summary_of(results: Sequence[Result]) -> str:
    failed = sum(result.failure is not None for result in results)
    skipped = sum(result.failure is None and bool(result.skips) for result in results)
    return f"Checks: {len(results) - failed - skipped} passed, {skipped} skipped in whole or in part, {failed} failed."
