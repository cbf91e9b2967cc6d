"""Effects as a picture with named rows."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from ..reporting.figures.picture import shortened

_MOST_NAMES = 40


def heat_map(
    axes: Axes, r: np.ndarray, names: Sequence[str], along: np.ndarray | None = None
) -> None:
    """The columns lie at the values `along`, or else have the rows' names."""
    reach, rows = abs(np.nan_to_num(r)).max() or 1, np.arange(len(names))
    columns = rows if along is None else along
    drawn = axes.pcolormesh(columns, rows, r, cmap="RdBu_r", vmin=-reach, vmax=reach)
    axes.figure.colorbar(drawn, ax=axes, label="effect")
    named = rows[:: -(-len(names) // _MOST_NAMES)]
    labels = [shortened(names[row], 20) for row in named]
    axes.set_yticks(named, labels, fontsize=7)
    axes.invert_yaxis()
    if along is None:
        axes.set_xticks(named, labels, fontsize=7, rotation=90)
        axes.set_aspect("equal")
