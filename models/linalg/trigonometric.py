"""Sine and cosine as spectral functions: for `Spectrum.map`, of the eigenvalues themselves."""

from .engine.expression import Expr, where
from .secant import Secant


def sine(v: Expr | Secant) -> Expr | Secant:
    """A `ScalarFunction`."""
    if isinstance(v, Expr):
        return v.sin()
    return Secant(v.values.sin(), _middles(v).cos() * _chords(v))


def cosine(v: Expr | Secant) -> Expr | Secant:
    """A `ScalarFunction`."""
    if isinstance(v, Expr):
        return v.cos()
    return Secant(v.values.cos(), -_middles(v).sin() * _chords(v))


def _middles(v: Secant) -> Expr:
    return (v.values + v.values.T) * 0.5


def _chords(v: Secant) -> Expr:
    """The chord over the arc between each two angles, times their own slope."""
    half = (v.values - v.values.T) * 0.5
    chords = where(half * half < 1e-16, 1, half.sin() / half)
    return chords if v.slope is None else chords * v.slope
