"""The exponential of skew-symmetric matrices and the logarithm of rotations, for any size."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .calculus import spectrum
from .engine import Expr, common_tensors, formula
from .engine.door import are_ordinary, wanted_gradients
from .engine.expression import where
from .engine.transforms import concretely, displacement, largest, twice_differentiable
from .rotations3 import exp3, log3, skew, squared_angle

# The closed form divides by the sine of each angle, so it hands over beyond this cosine.
_NEAR_HALF_TURN = -0.95
_TAYLOR_TERMS, _TAYLOR_RADIUS = 10, 0.125
_DOUBLINGS_A_PASS = 3


def rotation_exp(u: Tensor) -> Tensor:
    """The exponential of the skew-symmetric part of `u`: in general, by scaling and squaring."""
    (u,) = common_tensors([u])
    if u.shape[-2:] == (3, 3):
        return _exp3(u)
    sizes = u.detach().abs().sum(-1).nan_to_num(0, 0)
    doublings = math.log2(max(largest(sizes) / _TAYLOR_RADIUS, 1))
    passes = math.ceil(doublings / _DOUBLINGS_A_PASS)
    # Tracking the difference from the identity, small matrices lose nothing by being scaled too.
    change = _taylor(u, 0.5 ** (passes * _DOUBLINGS_A_PASS))
    for _ in range(passes):
        change = _doubled(change)
    return change + torch.eye(u.shape[-1], dtype=u.dtype, device=u.device)


def rotation_log(x: Tensor) -> Tensor:
    """The logarithm with angles up to π. A reflection has none, and gives NaN."""
    (x,) = common_tensors([x])
    if x.shape[-2:] == (3, 3):
        return _log3(x)
    result, near_half_turn = _log(x)
    if not largest(near_half_turn):
        return result
    chosen = near_half_turn.bool()
    if are_ordinary([x]):
        return torch.masked_scatter(result, chosen[..., None, None], _far_log(x[chosen]))
    return torch.where(chosen[..., None, None], _far_log(x.nan_to_num(0, 0, 0)), result)


def largest_turn(u: Tensor) -> Tensor:
    """The largest angle by which ``rotation_exp(u)`` turns a plane."""
    return (_turn3 if u.shape[-2:] == (3, 3) else _largest_turn)(u)


@formula(2)
def _exp3(u: Expr) -> Expr:
    return exp3(skew(u))


_log3 = formula(2)(log3)


@formula(2, out=0)
def _turn3(u: Expr) -> Expr:
    return squared_angle(u).sqrt()


@formula(2, 0)
def _taylor(u: Expr, scale: Expr) -> Expr:
    u = series = skew(u) * scale
    for k in range(_TAYLOR_TERMS, 1, -1):
        series = u + (u @ series) * (1 / k)
    return series


@formula(2)
def _doubled(change: Expr) -> Expr:
    for _ in range(_DOUBLINGS_A_PASS):
        change = 2 * change + change @ change
    return change


def angle_over_sine(cos: Any) -> Any:
    """θ / sin θ as a function of cos θ, in operations that have divided differences.

    Each halving of the angle divides by its cosine, and a series in sin²(θ / 16) finishes.
    """
    cos = cos.clamp((_NEAR_HALF_TURN - 1) / 2)
    product = cos = (cos * 0.5 + 0.5).sqrt()
    for _ in range(2):
        cos = (cos * 0.5 + 0.5).sqrt()
        product = product * cos
    squared = cos * -0.5 + 0.5
    series = squared * 1.0 + 1.0
    for k in range(11, 0, -1):
        series = series * squared * (2 * k / (2 * k + 1)) + 1.0
    return series * (1 / product)


@formula(2, out=(2, 0))
def _log(x: Expr) -> tuple[Expr, Expr]:
    """The skew part holds each plane's sine, and the symmetric part its cosine."""
    cosines = spectrum(x)
    near = where((-cosines.values).max() > -_NEAR_HALF_TURN, 1, 0)
    return skew(skew(x) @ cosines.map(angle_over_sine)), near


@formula(2, out=0)
def _largest_turn(u: Expr) -> Expr:
    squares = spectrum(u.T @ u)
    # A plane's eigenvalue comes twice, so it is the sum of those at the top that is smooth.
    top = squares.values.max().detached()
    cut = top * (1 - 1e-5)
    total = squares.trace(lambda v: v.clamp(cut))
    count = where(squares.values < cut, 0, 1).sum()
    return (top + (total - total.detached()) / count).clamp(0).sqrt()


def _far_log(x: Tensor) -> Tensor:
    """The logarithm from the real Schur form, which finds the planes even at an angle of π."""
    log = concretely(_schur_logs, x)
    if are_ordinary([x]) and not any(wanted_gradients([x])):
        return log
    # In the eigenbasis of the logarithm, the differential of exp only rescales entries.
    angles, basis = torch.linalg.eigh(-1j * log.nan_to_num().double())
    half = (angles.unsqueeze(-1) - angles.unsqueeze(-2)) / 2
    # Entries within one plane are zero, and must stay so where their factor has a pole.
    sinc = torch.sinc(half / math.pi)
    factors = torch.where(sinc.abs() > 1e-7, torch.exp(1j * half) / sinc, 0)
    # Each of Newton's steps has the length zero, and makes one more derivative right.
    for _ in range(2):
        miss = displacement(rotation_exp(-log.double()) @ x.double())
        skew = ((miss - miss.mT) / 2).to(basis.dtype)
        log = log + (basis @ (basis.mH @ skew @ basis * factors) @ basis.mH).real.to(x.dtype)
    return twice_differentiable(log, [x])


def _schur_logs(x: Tensor) -> Tensor:
    logs = [_schur_log(matrix) for matrix in x.reshape(-1, *x.shape[-2:]).cpu().double().numpy()]
    return torch.from_numpy(np.stack(logs)).to(x).reshape(x.shape)


def _schur_log(x: np.ndarray) -> np.ndarray:
    from scipy.linalg import schur  # rarely needed, and slow to import

    form, basis = schur(x)
    log, flipped, i = np.zeros_like(x), [], 0
    while i < len(x):
        if i + 1 < len(x) and form[i + 1, i] != 0:
            sin, cos = form[i + 1, i] - form[i, i + 1], form[i, i] + form[i + 1, i + 1]
            log[i + 1, i] = math.atan2(sin, cos)
            i += 1
        elif form[i, i] < 0:
            flipped.append(i)
        i += 1
    if len(flipped) % 2:
        return np.full_like(x, math.nan)
    log[flipped[1::2], flipped[::2]] = math.pi
    return basis @ (log - log.T) @ basis.T
