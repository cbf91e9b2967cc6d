"""Diffusion tensors by weighted least squares, always positive definite."""

import numpy as np
from dipy.reconst.dti import (
    MIN_POSITIVE_SIGNAL,
    design_matrix,
    fractional_anisotropy,
    from_lower_triangular,
)

from manifoldnorm.errors import UserError

from .fit import Fit, SignalFit
from .gradients import Gradients

# In µm²/ms. Tissue lies between 0.1 and free water's 3; only noise reaches either bound, and
# together they keep a tensor positive definite in float32.
EIGENVALUE_RANGE = (0.01, 100.0)

_GAUSSIAN_UP_TO = 1500  # s/mm²; above this the signal departs from a tensor's
_SMALLEST_WEIGHT = 1e-10  # of the largest; keeps the normal equations solvable


class Tensors(Fit):
    """Any fit whose points are tensors in µm²/ms."""

    origin = np.eye(3, dtype=np.float32)

    def profiles(self, points: np.ndarray, directions: np.ndarray) -> np.ndarray:
        outer = np.einsum("di,dj->ijd", directions, directions).reshape(9, -1)
        return (np.linalg.inv(points).reshape(-1, 9) @ outer) ** -1.5

    def _bounded(self, tensors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The result of `_points`, with eigenvalues in their range."""
        values, vectors = np.linalg.eigh(tensors)
        tensors = vectors * values.clip(*EIGENVALUE_RANGE)[:, None] @ vectors.mT
        return (tensors + tensors.mT) / 2, np.ones(len(tensors), bool)


class TensorFit(SignalFit, Tensors):
    """The fit of DIPY's `TensorModel`, in µm²/ms, which puts tissue near the identity.

    It uses the chosen shell, or else every shell up to b = 1500 and as many more as it takes to
    determine a tensor well.
    """

    def __init__(self, gradients: Gradients, shell: float | None = None) -> None:
        super().__init__(gradients, gradients.shell(shell) if shell else _low_shells(gradients))
        if (found := _independent_directions(self.gradients, 0.005)) < 6:
            raise UserError(f"a tensor needs 6 independent directions, and there are {found}")
        self.notes["model"] = "tensor"
        self._design = design_matrix(self.table) * ([1e-3] * 6 + [1])
        self._smoother = np.linalg.pinv(self._design).T
        self._outer = np.einsum("vi,vj->vij", self._design, self._design).reshape(-1, 49)

    def _points(self, signal: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        logs = np.log(np.maximum(signal, MIN_POSITIVE_SIGNAL))
        predicted = logs @ self._smoother @ self._design.T
        weights = np.exp(2 * (predicted - predicted.max(axis=1, keepdims=True)))
        np.maximum(weights, _SMALLEST_WEIGHT, out=weights)
        normal = (weights @ self._outer).reshape(-1, 7, 7)
        solution = np.linalg.solve(normal, ((weights * logs) @ self._design)[..., None])
        return self._bounded(from_lower_triangular(solution[:, :6, 0]))


def anisotropy(tensors: np.ndarray) -> np.ndarray:
    """The fractional anisotropy (FA) of ``(..., 3, 3)`` tensors."""
    return fractional_anisotropy(np.linalg.eigvalsh(tensors))


def _low_shells(gradients: Gradients) -> np.ndarray:
    volumes = ~gradients.weighted
    for bval, shell in gradients.shells().items():
        if bval > _GAUSSIAN_UP_TO and _independent_directions(gradients[volumes], 0.1) == 6:
            break
        volumes = volumes | shell
    return volumes


def _independent_directions(gradients: Gradients, tolerance: float) -> int:
    outer = np.einsum("vi,vj->vij", gradients.bvecs, gradients.bvecs).reshape(-1, 9)
    return int(np.linalg.matrix_rank(outer, rtol=tolerance))
