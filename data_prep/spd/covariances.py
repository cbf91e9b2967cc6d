"""From matrices or signals to checked, shrunk SPD matrices.

Each matrix is treated by itself and in proportion to its own size. So no sample, and no test
sample in particular, decides anything about another, and the unit does not matter.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from math import prod
from typing import Literal

import numpy as np

from ..errors import UserError

Holds = Literal["matrices", "signals"]

FLOOR = 1e-4
"""The least eigenvalue that automatic shrinkage leaves a matrix, as a share of their mean."""

LARGEST = 1024
_ROUNDING = 1e-5  # of the largest entry or eigenvalue; float32 arithmetic stays below it
_CHUNK_VALUES = 2**21


@dataclass(frozen=True)
class Covariances:
    """How samples become SPD matrices. A prepared set keeps these fields in its settings.

    Attributes:
        holds: What the last two axes are: a matrix, or channels and time.
        shrinkage: The α of (1 - α) X + α tr(X)/n I. ``"auto"`` is the OAS estimate (Chen et al.,
            2010) for signals, and for matrices the least α that meets `FLOOR`, often none.
    """

    holds: Holds
    shrinkage: float | Literal["auto"] = "auto"

    @property
    def rule(self) -> str:
        """How α is found."""
        if self.shrinkage != "auto":
            return "fixed"
        return "oas" if self.holds == "signals" else "floor"

    def sample_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        """``(channels, *spatial, n, n)`` for an array of this shape."""
        if not 3 <= len(shape) <= 7 or 0 in shape:
            raise UserError(
                f"X has shape {shape}: give matrices (N, n, n) or signals (N, channels, time), "
                "with up to four more axes after N for fields"
            )
        n, length = shape[-2:]
        if self.holds == "matrices" and n != length:
            raise UserError(f"X has shape {shape}: matrices must be square")
        if length < 2 or not 2 <= n <= LARGEST:
            raise UserError(
                f"X has shape {shape}: its last axes need 2 to {LARGEST} channels, then time"
            )
        return (*(shape[1:-2] or (1,)), n, n)

    def convert(self, samples: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yields chunks of float64 samples in order, each with the α of its matrices.

        Raises:
            UserError: Names the first sample, counted from 0, that cannot be used.
        """
        shape = self.sample_shape(samples.shape)
        if samples.dtype.kind not in "iuf":
            raise UserError(f"X holds {samples.dtype} values: give real numbers")
        step = max(1, _CHUNK_VALUES // max(prod(samples.shape[1:]), prod(shape)))
        for first in range(0, len(samples), step):
            matrices, amounts = self._convert(samples[first : first + step], first)
            yield matrices.reshape(-1, *shape), amounts

    def _convert(self, chunk: np.ndarray, first: int) -> tuple[np.ndarray, np.ndarray]:
        values: np.ndarray = np.array(chunk, np.float64, order="C")
        finite = np.isfinite(values).all((-2, -1))
        values[~finite] = 0
        if self.holds == "signals":
            values -= values[..., :1].copy()  # first, so that a flat channel ends exactly zero
            values -= values.mean(-1, keepdims=True)
            values = values @ values.mT / values.shape[-1]
        peak = abs(values).max((-2, -1))
        skew = abs(values - values.mT).max((-2, -1))
        matrices = (values + values.mT) / 2
        spectrum = np.linalg.eigvalsh(matrices)
        least, mean, most = spectrum[..., 0], spectrum.mean(-1), spectrum[..., -1]
        with np.errstate(all="ignore"):  # only for matrices that are refused below
            amounts = self._amounts(spectrum / mean[..., None], chunk.shape[-1])
        n = matrices.shape[-1]
        singular = (1 - amounts) * least + amounts * mean <= n * np.finfo(float).eps * most
        _refuse_first(
            first,
            {
                "holds NaN or infinity: drop the sample or fill in its values": ~finite,
                "has no variance at all: drop the sample": peak == 0,
                "is not symmetric: use (X + Xᵀ) / 2, or data.holds=signals if it is channels by "
                "time": skew > _ROUNDING * peak,
                "is indefinite, so it is no covariance: drop the sample, or raise its negative "
                "eigenvalues to zero": least < -_ROUNDING * abs(most),
                f"is singular after data.shrinkage={self.shrinkage}: use auto, or more": singular,
            },
        )
        matrices *= (1 - amounts)[..., None, None]
        matrices[..., range(n), range(n)] += (amounts * mean)[..., None]
        return matrices, amounts

    def _amounts(self, spectrum: np.ndarray, length: int) -> np.ndarray:
        """α, from eigenvalues whose mean is one."""
        least = spectrum[..., 0]
        if self.shrinkage != "auto":
            return np.full_like(least, self.shrinkage)
        floored = np.where(least < FLOOR, (FLOOR - least) / (1 - least), 0)
        if self.holds == "matrices":
            return floored
        n = spectrum.shape[-1]
        oas = ((spectrum**2).mean(-1) + n) / ((length + 1) * spectrum.var(-1))
        return np.clip(oas, floored, 1)


def guess_holds(shape: tuple[int, ...]) -> Holds:
    """Square samples are matrices, and wide ones signals. Tall ones are more likely transposed."""
    if len(shape) < 3 or shape[-2] == shape[-1]:
        return "matrices"
    if shape[-2] > shape[-1]:
        raise UserError(
            f"X has shape {shape}, which would be {shape[-2]} channels of {shape[-1]} time points: "
            "put time last with X.swapaxes(-1, -2), or confirm it with data.holds=signals"
        )
    return "signals"


def _refuse_first(first: int, faults: dict[str, np.ndarray]) -> None:
    faulty = np.any(list(faults.values()), axis=0)
    if faulty.any():
        index = tuple(np.argwhere(faulty)[0].tolist())
        cause = next(cause for cause, marks in faults.items() if marks[index])
        place = f" at {list(index[1:])}" if index[1:] else ""
        raise UserError(f"sample {first + index[0]}{place} {cause}")
