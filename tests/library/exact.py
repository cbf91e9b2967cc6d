"""Matrix functions and their derivatives to 80 digits, with mpmath."""

import mpmath
import torch

mp = mpmath.mp.clone()
mp.dps = 80

SCALARS = {
    "logm": mp.log,
    "expm": mp.exp,
    "sqrtm": mp.sqrt,
    "invsqrtm": lambda v: 1 / mp.sqrt(v),
    "powm": lambda v: v ** mp.mpf(0.25),
    "invm": lambda v: 1 / v,
}


def matrix(x):
    return mp.matrix(x.tolist())


def tensor(x):
    return torch.tensor([[float(v) for v in row] for row in x.tolist()], dtype=torch.float64)


def function(scalar, x):
    values, vectors = mp.eigsy(x)
    return vectors * mp.diag([scalar(v) for v in values]) * vectors.T


def derivative(scalar, x, direction):
    """By a central difference. It is self-adjoint, so this is also the gradient."""
    h = mp.mnorm(x, 1) * mp.mpf(10) ** -35
    step = (direction + direction.T) * h / 2
    return (function(scalar, x + step) - function(scalar, x - step)) / (2 * h)


def whitened(x, y):
    root = function(SCALARS["invsqrtm"], x)
    return root * y * root


def distance(x, y):
    return float(mp.sqrt(sum(mp.log(v) ** 2 for v in mp.eigsy(whitened(x, y))[0])))


def midpoint(x, y):
    root = function(mp.sqrt, x)
    return root * function(mp.sqrt, whitened(x, y)) * root
