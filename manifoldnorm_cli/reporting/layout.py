"""Tables with no format of their own. Text in them is plain, and each renderer escapes it."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Score:
    """A mean accuracy. `runs` is None for a figure quoted from the paper."""

    mean: float
    deviation: float | None
    runs: int | None = None

    @classmethod
    def of(cls, accuracies: Sequence[float]) -> "Score":
        """The mean and sample standard deviation, which one run does not have."""
        deviation = statistics.stdev(accuracies) if len(accuracies) > 1 else None
        return cls(statistics.fmean(accuracies), deviation, len(accuracies))

    def __str__(self) -> str:
        if self.runs is None:
            return f"{self.mean:.2f} ± {self.deviation:.2f}"
        spread = "" if self.deviation is None else f" ± {self.deviation:.3f}"
        return f"{self.mean:.3f}{spread} (n={self.runs})"


Cell = str | Score


@dataclass(frozen=True)
class Row:
    """One line of a table. `quoted` marks the paper's figures for the row above."""

    cells: Sequence[Cell]
    quoted: bool = False


@dataclass(frozen=True)
class Table:
    """A titled table, with notes to print below it."""

    title: str
    columns: Sequence[str]
    rows: Sequence[Row]
    notes: Sequence[str] = field(default_factory=list)
