"""Matrix operations for use inside formulas, each with its explicit derivative."""

from typing import NamedTuple

from .engine.expression import Expr, cholesky, eigh, identity, symmetric_matmul, where
from .expansions import near_diagonal, near_identity
from .secant import ScalarFunction, divided_differences


def sandwich(a: Expr, x: Expr, averaged: bool = False) -> Expr:
    """a x aᵀ for a symmetric x.

    Where `a` shrinks a direction, it shrinks the rounding errors there too, if the two triangles
    are `averaged`. Mirroring one takes less work, but can make the least eigenvalue negative.
    """

    def pullback(g: Expr) -> tuple[Expr, Expr]:
        shared = g.symmetric() @ a
        return 2 * (shared @ x), symmetric_matmul(a.T, shared)

    product = (a @ x @ a.T).symmetric() if averaged else symmetric_matmul(a @ x, a.T)
    return product.with_gradient((a, x), pullback)


def compose(vectors: Expr, values: Expr) -> Expr:
    """V diag(values) Vᵀ."""
    return symmetric_matmul(vectors * values, vectors.T)


def inverse(x: Expr) -> Expr:
    """The inverse of a symmetric matrix, or NaN unless that is positive definite."""
    factor, whitener = cholesky(x)
    # One bad pivot must spoil every entry.
    result = (symmetric_matmul(whitener.T, whitener) + 0 * factor.trace()).kept()
    return result.with_gradient((x,), lambda g: (sandwich(result, -g.symmetric()),))


class Spectrum(NamedTuple):
    """x = W diag(values) Wᵀ, where W Wᵀ is the base, or the identity if there is none.

    Derivatives pass through `map` and `trace`. Asking for one through an attribute is an error.

    Attributes:
        frame: W.
        dual: W⁻ᵀ.
    """

    x: Expr
    base: Expr | None
    values: Expr
    frame: Expr
    dual: Expr

    def map(self, function: ScalarFunction) -> Expr:
        """W diag(f(values)) Wᵀ, which with a base B is B^½ f(B^-½ x B^-½) B^½.

        This is the backward pass of every spectral function: the Daleckii-Krein formula, which
        never differentiates an eigenvector and so holds at repeated eigenvalues.
        """
        values = self.values.detached()
        mapped, slopes = function(values), divided_differences(function, values)

        def pullback(g: Expr) -> list[Expr]:
            rotated = sandwich(self.frame.T, g.symmetric())
            grads = [rotated.diagonal(), sandwich(self.dual, slopes * rotated)]
            if self.base is not None:
                # The secant's intercept, taken from the smaller eigenvalue to cancel least.
                from_column = mapped - values * slopes
                intercepts = where(values < values.T, from_column, from_column.T)
                grads.append(sandwich(self.dual, intercepts * rotated))
            return grads

        def expansion() -> Expr:
            frame = self.frame.detached()
            if self.base is not None:
                frame = frame @ near_identity(self._change(self.base), 0.5)
            return sandwich(frame, self._expanded(function))

        result = compose(self.frame, mapped).with_gradient([mapped, *self._sources], pullback)
        return result.with_expansion(expansion)

    def trace(self, function: ScalarFunction) -> Expr:
        """The sum of f(values)."""
        divided_differences(function, self.values)  # refuses now what a second derivative would

        def pullback(g: Expr) -> list[Expr]:
            grads = [compose(self.dual, g), compose(self.dual, -g * self.values)]
            return grads[: len(self._sources)]

        total = function(self.values.with_gradient(self._sources, pullback)).sum()
        return total.with_expansion(lambda: self._expanded(function).trace())

    @property
    def _sources(self) -> list[Expr]:
        return [self.x] if self.base is None else [self.x, self.base]

    def _change(self, source: Expr) -> Expr:
        """A source's displacement, in the frame where x is diagonal and the base the identity."""
        return sandwich(self.dual.detached().T, source.displacement())

    def _expanded(self, function: ScalarFunction) -> Expr:
        """f(B^-½ x B^-½) in that frame, to second order."""
        values, change = self.values.detached(), self._change(self.x)
        if self.base is not None:
            diagonal = identity(self.x.order) * values
            whitener = near_identity(self._change(self.base), -0.5)
            change = sandwich(whitener, diagonal + change) - diagonal
        return near_diagonal(function, values, change)


def spectrum(x: Expr) -> Spectrum:
    """The spectrum of the symmetric part of `x`."""
    x = x.symmetric()
    values, vectors = eigh(x)
    vectors = vectors.T.kept().T
    return Spectrum(x, None, values.kept(), vectors, vectors)


def tangent_spectrum(base: Expr, x: Expr) -> Spectrum:
    """The spectrum of a symmetric `x` relative to a positive definite `base`."""
    base, x = base.symmetric(), x.symmetric()
    values, frame, dual = _pencil(base, x)
    return Spectrum(x, base, values.kept(), frame.kept(), dual.kept())


def relative_spectrum(base: Expr, x: Expr) -> Spectrum:
    """The spectrum of `x` relative to `base`, both positive definite.

    Whitening by the base would multiply the two condition numbers and lose the small eigenvalues.
    The difference of the two, whitened by their sum, has the same eigenvectors and eigenvalues
    (λ - 1) / (λ + 1), which resolve both ends, and is exactly zero for equal matrices.
    """
    base, x = base.symmetric(), x.symmetric()
    base_size, size = base.trace().positive(), x.trace().positive()
    p, q = base / base_size, x / size
    cayley, frame, dual = _pencil(p + q, q - p)
    base_share = (1 - cayley).positive()
    values = (1 + cayley).positive() / base_share * (size / base_size)
    lengths = (base_share * (0.5 * base_size)).sqrt()
    return Spectrum(x, base, values.kept(), (frame * lengths).kept(), (dual * (1 / lengths)).kept())


def _pencil(base: Expr, x: Expr) -> tuple[Expr, Expr, Expr]:
    factor, whitener = cholesky(base)
    values, vectors = eigh(sandwich(whitener, x))
    return values, factor @ vectors, whitener.T @ vectors
