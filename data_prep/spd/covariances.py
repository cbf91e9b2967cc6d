"""From matrices, signals or tensors to checked positive semidefinite matrices.

Each sample is treated by itself, so no test sample decides anything about another, and each
channel in proportion to its own size. Whatever is fitted belongs to the network's `Standardiser`.
"""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from math import prod
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, WrapValidator

from manifoldnorm.errors import UserError

from ..triggers import stepping_channels
from . import format1
from .faults import NO_VARIANCE, NOT_FINITE, NOT_SYMMETRIC, ROUNDING, Faults, refuse_first
from .hermitian import NOT_HERMITIAN, real_embedding
from .layout import Holds, check_matrices_are_last, guess_holds, sample_shape
from .tensors import repair_tensors

VERSION = 2

Found = dict[str, np.ndarray]
"""For each thing that was put right, a mark on each channel or voxel of a chunk."""

_CHUNK_VALUES = 2**21
_INDEFINITE = (
    "is indefinite, so it is no covariance: undo any Fisher transform, threshold or coarse "
    "rounding, or drop the sample if it is the only one"
)
_MAY_BE_TENSORS = (
    "is indefinite or not finite, so it is no covariance: if these are diffusion tensors, train "
    "with data.holds=tensors, which repairs empty and negative voxels"
)


def _one_complaint(value: Any, check: Any) -> Any:
    try:
        return check(value)
    except ValueError:
        raise ValueError("it should be auto, or a share from 0 to below 1") from None


Shrinkage = Annotated[
    Annotated[float, Field(ge=0, lt=1)] | Literal["auto"], WrapValidator(_one_complaint)
]


@dataclass(frozen=True)
class Covariances:
    """How samples become matrices. A prepared set keeps these fields in its settings.

    Attributes:
        holds: What the last two axes are: a matrix, channels and time, or a diffusion tensor.
        shrinkage: Passed on to the `Standardiser`. With none, singular matrices are refused.
        keep_triggers: Whether channels that look like event codes count as signals.
        version: `VERSION`, or 1 for sets that were stored shrunk, and do not have this field.
        is_complex: Whether samples are complex. Each matrix is then stored as its `real_embedding`.
    """

    holds: Holds
    shrinkage: float | Literal["auto"] = "auto"
    keep_triggers: bool = False
    version: int = 1
    is_complex: bool = False

    @property
    def settings(self) -> dict[str, Any]:
        """The fields. Sets of real samples have no `is_complex`, as they never had."""
        return {key: value for key, value in asdict(self).items() if key != "is_complex" or value}

    def stored_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        """That of one sample's matrices, for an array of this shape."""
        return sample_shape(shape, self.holds, self.is_complex)

    def convert(self, samples: np.ndarray, start: int = 0) -> Iterator[tuple[np.ndarray, Found]]:
        """Yields chunks of float64 samples in order, each with what was found in it.

        Raises:
            UserError: Names the first sample, counted from `start`, that cannot be used.
        """
        shape = self.stored_shape(samples.shape)
        if samples.dtype.kind not in ("c" if self.is_complex else "iuf"):
            wanted = "complex numbers, as in training" if self.is_complex else "real numbers"
            raise UserError(f"X holds {samples.dtype} values: give {wanted}")
        check_matrices_are_last(samples)
        step = max(1, _CHUNK_VALUES // max(prod(samples.shape[1:]), prod(shape)))
        for first in range(0, len(samples), step):
            matrices, found, faults = self._convert(samples[first : first + step])
            refuse_first(start + first, faults)
            if self.version == 1:
                length = samples.shape[-1] if self.holds == "signals" else None
                matrices = format1.shrink(matrices, self.shrinkage, length)
            yield matrices.reshape(-1, *shape), found

    def _convert(self, chunk: np.ndarray) -> tuple[np.ndarray, Found, Faults]:
        values = np.array(chunk, complex if self.is_complex else float, order="C")
        if self.holds == "tensors":
            return repair_tensors(values)
        triggers = stepping = np.zeros(values.shape[:-1], bool)
        if self.holds == "signals":
            faults: Faults = {NOT_FINITE: np.asarray(~np.isfinite(values).all((-2, -1)))}
            values[faults[NOT_FINITE]] = 0
            if self.version > 1 and not (self.keep_triggers or self.is_complex):
                triggers, stepping = stepping_channels(values)
            values[triggers] = 0
            values -= values[..., :1].copy()  # first, so that a flat channel ends exactly zero
            values -= values.mean(-1, keepdims=True)
            values = values @ values.conj().mT / values.shape[-1]
        else:
            faults = _clear_missing(values)
        values = real_embedding(values) if self.is_complex else values
        single = self.holds == "matrices" and chunk.real.dtype == np.float32
        matrices, flat, others = self._semidefinite(values, np.finfo("f4").eps if single else 0)
        found = {
            "trigger_channels": triggers,
            "stepping_channels": stepping,
            "flat_channels": flat[..., : chunk.shape[-2]] & ~triggers,
        }
        faults |= others
        if self.is_complex:
            faults[NOT_HERMITIAN] = faults.pop(NOT_SYMMETRIC)
        elif chunk.ndim > 3 and self.holds == "matrices" and chunk.shape[-1] == 3:
            faults[_MAY_BE_TENSORS] = faults.pop(NOT_FINITE) | faults.pop(_INDEFINITE)
        return matrices, found, faults

    def _semidefinite(
        self, values: np.ndarray, precision: float | np.floating
    ) -> tuple[np.ndarray, np.ndarray, Faults]:
        """Checks matrices as correlations, where no channel hides another, and removes rounding."""
        variances = values.diagonal(axis1=-2, axis2=-1)
        flat = variances <= 0
        rows = abs(values).max(-1)
        hollow = flat & (rows > ROUNDING * rows.max(-1, keepdims=True))
        deviations = np.sqrt(np.where(flat, 0, variances))
        if self.version == 1:  # whose shrinkage covers any rounding of the largest channel's size
            deviations[...] = deviations.max(-1, keepdims=True)
        sizes = deviations[..., None] * deviations[..., None, :]
        correlations = np.divide(values, sizes, out=np.zeros_like(values), where=sizes > 0)
        skew = abs(correlations - correlations.mT).max((-2, -1))
        spectrum = np.linalg.eigvalsh(correlations)
        least, most = spectrum[..., 0], spectrum[..., -1]

        matrices = np.where(sizes > 0, values, 0)
        if self.version > 1 and (rounded := least < (precision - 1e-14) * most).any():
            powers, axes = np.linalg.eigh((correlations + correlations.mT)[rounded] / 2)
            powers[powers < precision * powers[:, -1:]] = 0
            matrices[rounded] = axes * powers[:, None] @ axes.mT * sizes[rounded]
        singular = least <= values.shape[-1] * np.finfo(float).eps * most
        faults = {
            "has zeros on its diagonal, as connectivity matrices are often saved: for "
            "correlations put ones there, after np.tanh if they are Fisher's z": (
                abs(variances).max(-1) < ROUNDING * rows.max(-1)
            ),
            NO_VARIANCE: (rows == 0).reshape(len(rows), -1).all(1),
            NOT_SYMMETRIC: skew > ROUNDING,
            _INDEFINITE: (least < -ROUNDING * most) | hollow.any(-1),
            "is singular, and data.shrinkage=0: use auto, or more": singular
            & (self.shrinkage == 0),
        }
        return (matrices + matrices.mT) / 2, flat, faults


def covariances_for(
    shape: tuple[int, ...],
    holds: Literal["auto", Holds],
    shrinkage: Shrinkage,
    keep_triggers: bool,
    is_complex: bool = False,
) -> Covariances:
    """How this release treats samples of this shape."""
    if is_complex and holds == "tensors":
        raise UserError("X is complex, and diffusion tensors are real: use data.holds=matrices")
    holds = guess_holds(shape) if holds == "auto" else holds
    holds = "matrices" if is_complex and holds == "tensors" else holds
    return Covariances(holds, shrinkage, keep_triggers, VERSION, is_complex)


def _clear_missing(matrices: np.ndarray) -> Faults:
    """Zeroes what is not finite. A row and column of NaN are a flat channel's correlations."""
    flat = np.isnan(matrices).all(-1)
    flat &= ~flat.all(-1, keepdims=True)
    matrices[flat[..., None] | flat[..., None, :]] = 0
    missing = ~np.isfinite(matrices)
    matrices[missing] = 0
    anywhere = missing.any((-2, -1))
    elsewhere = (missing & ~np.eye(matrices.shape[-1], dtype=bool)).any((-2, -1))
    return {
        "has infinity or NaN on its diagonal alone, as Fisher's z has: turn it back into "
        "correlations with np.tanh, and put ones on the diagonal": anywhere & ~elsewhere,
        NOT_FINITE: elsewhere,
    }
