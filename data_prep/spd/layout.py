"""What the axes of the user's array mean."""

from math import prod
from typing import Literal

import numpy as np

from manifoldnorm.errors import UserError

Holds = Literal["matrices", "signals", "tensors"]

MOST_CHANNELS = 1024
MOST_VALUES = 2**27  # in one sample's matrices; a whole brain's tensors at 1 mm are under half

_BANDS_FIRST = "put the bands or windows before the matrices with np.moveaxis(X, -1, 1)"


def guess_holds(shape: tuple[int, ...]) -> Holds:
    """Square samples are matrices, volumes of 3 × 3 are tensors, and wide samples are signals."""
    if len(shape) >= 6 and shape[-2:] == (3, 3):
        return "tensors"
    if len(shape) < 3 or shape[-2] == shape[-1]:
        return "matrices"
    if shape[-2] < shape[-1]:
        return "signals"
    if len(shape) >= 5 and shape[-1] == 6:
        remedy = "if these are the six components of tensors, arrange them as 3 × 3 matrices"
    elif len(shape) >= 4 and shape[-3] == shape[-2]:
        remedy = _BANDS_FIRST
    elif len(shape) >= 4:
        remedy = "order the axes as (N, bands, channels, time) with X.transpose"
    else:
        remedy = "put time last with X.swapaxes(-1, -2)"
    raise UserError(
        f"X has shape {shape}, which would be {shape[-2]} channels of {shape[-1]} time points: "
        f"{remedy}, or confirm it with data.holds=signals"
    )


def sample_shape(shape: tuple[int, ...], holds: Holds, is_complex: bool = False) -> tuple[int, ...]:
    """``(channels, *spatial, n, n)`` for an array of this shape. Complex numbers double n."""
    if not 3 <= len(shape) <= 7 or 0 in shape:
        raise UserError(
            f"X has shape {shape}: give matrices (N, n, n) or signals (N, channels, time), "
            "with up to four more axes after N for fields"
        )
    n, length = shape[-2:]
    if holds != "signals" and n != length:
        raise UserError(f"X has shape {shape}: {holds} must be square, and in the last two axes")
    rows = 2 if is_complex else 1
    if length < 2 or not 2 <= n <= MOST_CHANNELS // rows:
        raise UserError(
            f"X has shape {shape}: its last axes need 2 to {MOST_CHANNELS // rows} "
            f"{'complex ' * is_complex}channels, then time"
        )
    stored = (*(shape[1:-2] or (1,)), rows * n, rows * n)
    if prod(stored) > MOST_VALUES:
        raise UserError(
            f"X has shape {shape}, so a sample's matrices hold {prod(stored):,} numbers, and the "
            f"limit is {MOST_VALUES:,}: crop or downsample it"
        )
    return stored


def check_samples_are_first(shape: tuple[int, ...], labels: int) -> None:
    """Refuses MATLAB's and EEGLAB's order, in which the last axis is as long as the labels."""
    if len(shape) >= 3 and shape[0] != labels == shape[-1]:
        raise UserError(
            f"X has shape {shape} and y has {labels} labels: "
            "put the samples first with np.moveaxis(X, -1, 0)"
        )


def check_matrices_are_last(samples: np.ndarray) -> None:
    """Refuses ``(N, n, n, bands)``, which its shape alone would pass as signals."""
    if samples.ndim < 4 or not 1 < samples.shape[-2] == samples.shape[-3]:
        return
    first = samples[0]
    if _is_symmetric(np.moveaxis(first, -1, 0)) and not _is_symmetric(first):
        raise UserError(
            f"X has shape {samples.shape}, and is symmetric in the two axes before the last: "
            + _BANDS_FIRST
        )


def _is_symmetric(values: np.ndarray) -> bool:
    square = values.shape[-1] == values.shape[-2]
    return square and values.any().item() and np.allclose(values, values.conj().mT, 1e-3, 0, True)
