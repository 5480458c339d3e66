"""A measured figure, its baseline and its target, and the table of them."""

import os
import platform
from collections.abc import Mapping, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Figure:
    """With a baseline, the target is a ratio to it. Without, `at_most` is in the figure's unit."""

    name: str
    value: float
    unit: str = "s"
    baseline: float | None = None
    against: str = ""
    times_as_fast: float | None = None
    at_most: float | None = None

    def cells(self) -> list[str]:
        baseline = ratio = target = ""
        is_met = None
        if self.baseline is None:
            if self.at_most is not None:
                target, is_met = f"at most {self.at_most:g} {self.unit}", self.value <= self.at_most
        else:
            baseline = f"{self.against} {self._amount(self.baseline)}".strip()
            share = self.value / self.baseline
            if self.at_most is not None:
                ratio = f"{share:.2f} of it"
                target, is_met = f"at most {self.at_most:g}", share <= self.at_most
            else:
                ratio = (
                    f"{1 / share:.2f} times as fast" if self.unit == "s" else f"{share:.2f} of it"
                )
                if self.times_as_fast is not None:
                    target = f"at least {self.times_as_fast:g}"
                    is_met = 1 / share >= self.times_as_fast
        verdict = {None: "", True: "met", False: "MISSED"}[is_met]
        return [self.name, self._amount(self.value), baseline, ratio, target, verdict]

    def _amount(self, value: float) -> str:
        return f"{value:,.0f} {self.unit}" if value >= 100 else f"{value:.3g} {self.unit}"


def print_figures(suites: Mapping[str, Sequence[Figure]]) -> None:
    """As a Markdown table, for pasting into the docs."""
    rows = [["Suite", "Figure", "Measured", "Baseline", "Ratio", "Target", "Result"]]
    rows += [[suite, *figure.cells()] for suite, figures in suites.items() for figure in figures]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    print(f"\n{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}\n")
    for row in rows:
        print("|", " | ".join(map(str.ljust, row, widths)), "|")
