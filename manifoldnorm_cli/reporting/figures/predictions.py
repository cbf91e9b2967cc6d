"""What a row's runs predicted, against the truth."""

from collections import Counter

import numpy as np
from matplotlib.figure import Figure

from ..collect import Run
from ..table import printable
from .picture import Picture, shortened

_MOST_NAMED_CLASSES = 12
_MOST_SHARP_POINTS = 500


def confusion_matrix(label: str, runs: list[Run]) -> Picture:
    """Counts of classes, coloured by their share of the true one."""
    names = runs[0].record.dataset.class_names
    total = sum((run.outcomes for run in runs), Counter())
    counts = np.array([[total[true, predicted] for predicted in names] for true in names])
    shares = counts / counts.sum(1, keepdims=True).clip(1)
    side = 1.2 + 0.28 * min(len(names), _MOST_NAMED_CLASSES)
    axes = Figure((side, side), layout="constrained").add_subplot(xlabel="predicted", ylabel="true")
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, interpolation="none")
    if len(names) <= _MOST_NAMED_CLASSES:
        ticks = [shortened(name, 12) for name in names]
        axes.set_xticks(range(len(names)), ticks, rotation=90 * (len("".join(ticks)) > 12))
        axes.set_yticks(range(len(names)), ticks)
        for (row, column), count in np.ndenumerate(counts):
            colour = "white" if shares[row, column] > 0.5 else "black"
            axes.text(column, row, str(count), color=colour, ha="center", va="center", size=8)
    return Picture.drawn(label, axes)


def scatter(label: str, runs: list[Run]) -> Picture:
    """A point for each value of a quantity, about the line of perfect predictions."""
    values = np.array([pair for run in runs for pair in run.outcomes.elements()], float)
    name = printable(runs[0].record.dataset.quantity or "")
    axes = Figure((3, 3), layout="constrained").add_subplot(
        xlabel=f"true {name}", ylabel=f"predicted {name}", box_aspect=1
    )
    ends = values.min(), values.max()
    axes.plot(ends, ends, color="grey", linewidth=0.8)  # which also gives both axes one range
    many = len(values) > _MOST_SHARP_POINTS
    size, alpha = (4, 0.3) if many else (12, 0.6)
    axes.scatter(values[:, 0], values[:, 1], s=size, alpha=alpha, linewidths=0, rasterized=many)
    return Picture.drawn(label, axes)
