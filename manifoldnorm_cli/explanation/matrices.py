"""The edges of connectomes, and the edges and sources of other matrices."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from manifoldnorm.explaining import edge_pattern, source_patterns

from ..reporting.figures.picture import shortened
from .findings import Findings, correlations
from .heat_map import heat_map
from .held_out import HeldOut
from .scalp import SOURCES, Scalp, add_sources

_DRAWN, _PRINTED = 20, 5


def explain_matrices(held: HeldOut, findings: list[Findings], scalp: Scalp | None) -> None:
    """Without a `scalp`, the rows are regions, and no mixtures of sources."""
    names = np.array(held.channels)

    def read(rows: np.ndarray) -> np.ndarray:
        return held.read(rows).reshape(len(rows), -1, len(names), len(names))

    tangent, plain = edge_pattern(read, held.decisions)
    bands = [f"matrix {k + 1}" for k in range(len(tangent.mean))]
    if scalp:
        sources = source_patterns(read, held.decisions, SOURCES)
        add_sources(findings, sources, bands, held.channels, scalp)
    for k, found in enumerate(findings):
        r = tangent.effect[k]
        edges = np.argwhere(np.triu(np.isfinite(r)))
        at = band, first, second = tuple(edges[(-abs(r[*edges.T])).argsort(stable=True)].T)
        columns = {"matrix": band + 1} if len(bands) > 1 else {}
        columns |= {"from": names[first], "to": names[second]}
        columns |= correlations(tangent, (k, *at))
        columns |= {"correlation": plain.mean[at], "change": plain.slope[k][at]}
        found.add_table("edges", columns)
        for number, matrix in enumerate(r, 1):
            name = f"matrix-{number}" if len(r) > 1 else "matrix"
            found.add_table(name, [("", names), *zip(names.tolist(), matrix, strict=True)])
        labels = [
            f"{shortened(names[i], 28)} – {shortened(names[j], 28)}"
            + f" in {bands[b]}" * (len(bands) > 1)
            for b, i, j in np.transpose(at)[:_DRAWN]
        ]
        strongest = band[0] if len(band) else 0
        figure = _figure(r[strongest], held.channels, labels, r[at])
        figure.axes[0].set_title(bands[strongest] * (len(bands) > 1))
        found.add_figure("edges", figure)
        found.lines += map("{}: effect {:+.2f}".format, labels[:_PRINTED], r[at])


def _figure(matrix: np.ndarray, names: Sequence[str], labels: list[str], r: np.ndarray) -> Figure:
    figure = Figure((13, 6), layout="constrained")
    left, right = figure.subplots(1, 2, width_ratios=(2, 1))
    heat_map(left, matrix, names)
    places = np.arange(len(labels))
    right.barh(places, r[places], color=np.where(r[places] > 0, "#d6604d", "#4393c3"))
    right.set_yticks(places, labels)
    right.set_xlabel("effect")
    right.invert_yaxis()
    return figure
