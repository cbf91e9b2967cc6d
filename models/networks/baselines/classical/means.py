"""pyRiemann's means and tangent vectors, in the time and memory that large matrices allow."""

import numpy as np
import torch
from torch import Tensor

_LARGE = 128  # above this size, as connectomes are, a mean is found less exactly
_TOLERANCE = 1e-4  # of a mean: far below its sampling error, in half of pyRiemann's iterations
_LARGE_TOLERANCE = 0.1  # over more than 8,000 coordinates, and so still below that error
_MOST_VALUES = 2**22  # at once, of which pyRiemann makes several copies


def band_means(matrices: np.ndarray, weight: np.ndarray) -> Tensor:
    """The Riemannian mean in each band, from ``(N, bands, n, n)`` to ``(bands, n, n)``."""
    return torch.from_numpy(np.stack([_mean(band, weight) for band in matrices.swapaxes(0, 1)]))


def rough_mean(matrices: np.ndarray) -> np.ndarray:
    """Near the Riemannian mean of ``(N, n, n)``: a step of its iteration, or the GAH mean."""
    from pyriemann.geometry.mean import mean_kullback_sym, mean_riemann

    if matrices.shape[-1] <= _LARGE:
        return mean_riemann(matrices, tol=np.inf)
    return mean_kullback_sym(np.stack([mean_kullback_sym(piece) for piece in _pieces(matrices)]))


def tangent_vectors(matrices: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """From ``(N, n, n)`` to ``(N, n(n + 1)/2)``."""
    from pyriemann.geometry.tangentspace import tangent_space

    return np.concatenate([tangent_space(piece, mean) for piece in _pieces(matrices)])


def _mean(matrices: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """That of large matrices is one of means."""
    from pyriemann.geometry.mean import mean_riemann

    if matrices.shape[-1] <= _LARGE:
        return mean_riemann(matrices, tol=_TOLERANCE, sample_weight=weight)
    weights = np.array_split(weight, len(pieces := _pieces(matrices)))
    means = [
        mean_riemann(piece, tol=_LARGE_TOLERANCE, init=rough_mean(piece), sample_weight=own)
        for piece, own in zip(pieces, weights, strict=True)
    ]
    totals = np.array([own.sum() for own in weights])
    return mean_riemann(np.stack(means), tol=_TOLERANCE, sample_weight=totals)


def _pieces(matrices: np.ndarray) -> list[np.ndarray]:
    return np.array_split(matrices, 1 + matrices.size // _MOST_VALUES)
