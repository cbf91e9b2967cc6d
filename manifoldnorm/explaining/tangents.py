"""Covariance matrices as vectors at their set's mean."""

import math

import numpy as np
import torch

from manifoldnorm.models.linalg import invsqrtm, logm, sqrtm

from .association import Decisions, Read

_RIDGE = 1e-4  # of a mean's average variance, for channels that are flat or sum to zero
_DRAWN = 256  # samples that give the channels' units


class Tangents:
    """Whitens matrices ``(bands, n, n)`` by their set's mean, and takes the logarithm.

    A channel's unit changes nothing, and matrices may be singular.

    Args:
        damping: The share of the mean that is mixed in before the logarithm.
        size: How many values `read` holds for one sample, if more than it gives.

    Attributes:
        units: Each channel's typical deviation, ``(bands, n)``.
        root: The sets' average square root of their mean, in those units.
    """

    def __init__(self, read: Read, decisions: Decisions, damping: float, size: int = 0) -> None:
        self._read, self._sets, self._damping = read, decisions.sets, damping
        self.size = max(size, math.prod(read(np.arange(1)).shape))
        drawn = np.unique(np.linspace(0, len(decisions) - 1, _DRAWN, dtype=int))
        variances = [read(rows).diagonal(0, -2, -1).copy() for rows in drawn[:, None]]
        typical = np.median(np.concatenate(variances), axis=0).astype(float)
        # A channel that is mostly flat has no unit, and is left out.
        self.units = np.sqrt(typical)
        gains = 1 / np.where(typical > 0, self.units, np.inf)
        self._gains = gains[:, :, None] * gains[:, None]
        self._whiteners, self.root = {}, np.zeros(self._gains.shape)
        for pieces in decisions.pieces(self.size):
            mean = torch.from_numpy(self._mean(pieces))
            self._whiteners[self._sets[pieces[0][0]]] = invsqrtm(mean).numpy()
            self.root += sqrtm(mean).numpy() * sum(map(len, pieces)) / len(decisions)

    def whitened(self, rows: np.ndarray) -> np.ndarray:
        """Definite matrices about the identity, for samples of one set."""
        whitener = self._whiteners[self._sets[rows[0]]]
        white = whitener @ (self._read(rows) * self._gains) @ whitener
        return (1 - self._damping) * white + self._damping * np.eye(white.shape[-1])

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        """The logarithms of `whitened`."""
        return logm(torch.from_numpy(self.whitened(rows))).numpy()

    def _mean(self, pieces: list[np.ndarray]) -> np.ndarray:
        """The mean shape times the geometric mean of the sizes, so that no artefact rules."""
        shapes, sizes = np.zeros(self._gains.shape), []
        for rows in pieces:
            matrices = self._read(rows) * self._gains
            sizes.append(matrices.diagonal(0, -2, -1).mean(-1).clip(_RIDGE))
            shapes += (matrices / sizes[-1][..., None, None]).sum(0)
        logs = np.log(np.concatenate(sizes))
        mean = shapes / len(logs) + _RIDGE * np.eye(self.units.shape[-1])
        return mean * np.exp(logs.mean(0))[:, None, None]
