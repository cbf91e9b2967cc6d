"""The sources whose power goes with the decision, from covariance matrices."""

from dataclasses import dataclass

import numpy as np

from .association import Decisions, Read
from .tangents import Tangents

_DAMPING = 0.05


@dataclass(frozen=True)
class Sources:
    """Each array begins with ``(contrasts, bands, sources)``, a band's strongest source first.

    Attributes:
        patterns: How a source shows in each channel, in the channel's unit, scaled to a peak of 1.
        filters: The channels' weights that extract it, up to a factor.
        log_power: The change in its power's logarithm for one standard deviation of the decision.
        decision: The correlation of that logarithm with the decision.
        target: Its correlation with the true target.
        effect: What the two share, as in `Association`.
    """

    patterns: np.ndarray
    filters: np.ndarray
    log_power: np.ndarray
    decision: np.ndarray
    target: np.ndarray
    effect: np.ndarray


def source_patterns(read: Read, decisions: Decisions, count: int, size: int = 0) -> Sources:
    """Up to `count` sources for each band of covariances ``(bands, n, n)``.

    If C = A diag(p) Aᵀ with the mean M, the logarithm of M^(-1/2) C M^(-1/2) is V diag(log p) Vᵀ
    in units of the mean powers, with V orthogonal. So is its slope along the decision, whose
    eigenvectors thus give A = M^(1/2) V.

    Args:
        size: How many values `read` holds for one sample, if more than it gives.
    """
    tangents = Tangents(read, decisions, _DAMPING, size)
    slope = decisions.associate(lambda rows: tangents(rows)[..., None], tangents.size).slope
    changes, axes = np.linalg.eigh(slope[..., 0])
    strongest = (-abs(changes)).argsort(-1)[..., :count]
    vectors = np.take_along_axis(axes.mT, strongest[..., None], -2)

    def log_powers(rows: np.ndarray) -> np.ndarray:
        along = vectors @ tangents.whitened(rows)[:, None]
        return np.log((along * vectors).sum(-1, keepdims=True))

    powers = decisions.associate(log_powers, tangents.size)
    own = (np.arange(len(vectors)),) * 2  # each contrast's sources, against its own decision
    units = tangents.units[:, None]
    return Sources(
        peaking_at_one(vectors @ tangents.root * units),
        vectors @ np.linalg.inv(tangents.root) / np.where(units > 0, units, np.inf),
        powers.slope[own][..., 0],
        powers.decision[own],
        powers.target[own],
        powers.effect[own],
    )


def peaking_at_one(patterns: np.ndarray) -> np.ndarray:
    """Divides the last axis by its largest entry in size, as a source has no sign or scale."""
    peaks = np.take_along_axis(patterns, abs(patterns).argmax(-1, keepdims=True), -1)
    return patterns / np.where(peaks == 0, 1, peaks)
