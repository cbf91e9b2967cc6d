"""Patterns in the edges of connectomes and other matrices."""

import numpy as np

from .association import Association, Decisions, Read
from .tangents import Tangents

_DAMPING = 0.5  # a short scan leaves most directions empty, and their logarithms would rule


def edge_pattern(read: Read, decisions: Decisions) -> tuple[Association, Association]:
    """For matrices ``(bands, n, n)``. The places are their entries.

    Returns:
        The pattern of the tangent vectors, which are whitened, so that a change in one coupling
        spreads less to other edges; and that of the plain correlations. A sample does not count
        for the edges of its constant regions.
    """
    tangents = Tangents(read, decisions, _DAMPING)

    def where_measured(values: np.ndarray, matrices: np.ndarray) -> np.ndarray:
        varies = np.count_nonzero(matrices, axis=-1) > 1
        is_edge = varies[..., None] & varies[..., None, :] & ~np.eye(varies.shape[-1], dtype=bool)
        return np.where(is_edge, values, np.nan)[..., None]

    def correlations(rows: np.ndarray) -> np.ndarray:
        matrices = read(rows)
        deviations = np.sqrt(matrices.diagonal(0, -2, -1))
        gains = 1 / np.where(deviations > 0, deviations, np.inf)
        return where_measured(matrices * gains[..., None] * gains[..., None, :], matrices)

    return (
        decisions.associate(lambda rows: where_measured(tangents(rows), read(rows)), tangents.size),
        decisions.associate(correlations, tangents.size),
    )
