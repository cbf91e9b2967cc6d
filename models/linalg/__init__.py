"""Differentiable functions of batches of small matrices, and the kernels behind them."""

from .engine import use_backend
from .functions import clamp_spectrum, congruence, expm, invm, invsqrtm, logm, matmul, powm, sqrtm

__all__ = [
    "clamp_spectrum",
    "congruence",
    "expm",
    "invm",
    "invsqrtm",
    "logm",
    "matmul",
    "powm",
    "sqrtm",
    "use_backend",
]
