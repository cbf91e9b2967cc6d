"""pyRiemann's means and tangent vectors, in the time and memory that large matrices allow."""

import numpy as np
import torch
from torch import Tensor

from ....geometry import SPD

_LARGE = 128  # above this size, as connectomes are, a mean is found less exactly
_TOLERANCE = 1e-4  # of a mean: far below its sampling error, in half of pyRiemann's iterations
_LARGE_TOLERANCE = 0.1  # over more than 8,000 coordinates, and so still below that error
_MOST_VALUES = 2**22  # at once, of which pyRiemann makes several copies


def band_means(matrices: np.ndarray, weight: np.ndarray) -> Tensor:
    """The Riemannian mean in each band, from ``(N, bands, n, n)`` to ``(bands, n, n)``."""
    return torch.from_numpy(np.stack([_mean(band, weight) for band in matrices.swapaxes(0, 1)]))


def rough_vectors(matrices: np.ndarray) -> np.ndarray:
    """Tangent vectors of ``(N, n, n)`` near their mean, from our own kernels, which are quicker."""
    space, pieces = SPD(matrices.shape[-1]), [torch.from_numpy(x) for x in _pieces(matrices)]
    if space.n <= _LARGE:  # one step of the mean's iteration
        start = torch.from_numpy(matrices.mean(0))
        mean = space.expmap(start, torch.cat([space.logmap(start, x) for x in pieces]).mean(0))
    else:
        mean = torch.from_numpy(_gah_mean(matrices))
    logs = (space.log_origin(space.translate(x, mean, None)) for x in pieces)
    return torch.cat([space.to_coordinates(u) for u in logs]).numpy()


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
        mean_riemann(piece, tol=_LARGE_TOLERANCE, init=_gah_mean(piece), sample_weight=own)
        for piece, own in zip(pieces, weights, strict=True)
    ]
    totals = np.array([own.sum() for own in weights])
    return mean_riemann(np.stack(means), tol=_TOLERANCE, sample_weight=totals)


def _gah_mean(matrices: np.ndarray) -> np.ndarray:
    from pyriemann.geometry.mean import mean_kullback_sym

    return mean_kullback_sym(np.stack([mean_kullback_sym(piece) for piece in _pieces(matrices)]))


def _pieces(matrices: np.ndarray) -> list[np.ndarray]:
    return np.array_split(matrices, 1 + matrices.size // _MOST_VALUES)
