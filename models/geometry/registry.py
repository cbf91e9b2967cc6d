"""The names by which networks and configs choose a manifold."""

from collections.abc import Callable, Mapping
from typing import Literal, NamedTuple

import torch

from .base import Manifold
from .correlation import Correlation
from .spd import SPD
from .spd_log_cholesky import SPDLogCholesky
from .spd_log_euclidean import SPDLogEuclidean
from .sphere import Sphere


class Registered(NamedTuple):
    """What a name stands for.

    Attributes:
        points: The kind of point that the manifold takes.
        build: Makes it from a point's size, which is the length of its last axis.
    """

    points: Literal["spd", "sphere"]
    build: Callable[[int], Manifold]


MANIFOLDS: Mapping[str, Registered] = {
    "spd": Registered("spd", SPD),
    "spd-le": Registered("spd", SPDLogEuclidean),
    "spd-lc": Registered("spd", SPDLogCholesky),
    "correlation": Registered("spd", Correlation),
    "sphere": Registered("sphere", lambda size: Sphere(size - 1)),
}
"""The first for each kind of point is its default."""


def names_for(kind: str) -> tuple[str, ...]:
    """The manifolds that fit a kind of data, the default first."""
    names = tuple(name for name, entry in MANIFOLDS.items() if entry.points == _points_of(kind))
    if not names:
        raise ValueError(f"no manifold fits {kind} data by name: give a Manifold")
    return names


def named(manifold: str | Manifold, kind: str, size: int) -> Manifold:
    """The manifold for data of this `kind` whose points have a last axis of `size`.

    Args:
        manifold: One of `names_for` that kind, or the manifold itself.

    Raises:
        ValueError: It does not fit.
    """
    if isinstance(manifold, Manifold):
        _check_points(manifold, _points_of(kind), size)
        return manifold
    fitting = names_for(kind)
    if manifold not in fitting:
        raise ValueError(
            f"manifold={manifold} does not fit {kind} data: use {' or '.join(fitting)}"
        )
    return MANIFOLDS[manifold].build(size)


def _points_of(kind: str) -> str:
    return "spd" if kind in ("clips", "signals") else kind  # which networks make covariances of


def _check_points(manifold: Manifold, points: str, size: int) -> None:
    """A rotation has the shape of an SPD matrix, so one point off the origin is looked at too."""
    if points not in ("spd", "sphere"):
        return
    step = torch.full((manifold.dim,), 0.3 / manifold.dim**0.5, dtype=torch.float64, device="cpu")
    x = manifold.exp_origin(manifold.from_coordinates(step))
    if points == "spd":
        wanted = f"{size} x {size} SPD matrices"
        fits = x.shape == (size, size) and x.allclose(x.mT) and torch.linalg.eigvalsh(x)[0] > 1e-9
    else:
        wanted = f"unit vectors of {size} entries"
        fits = x.shape == (size,) and abs(x.norm() - 1) < 1e-6
    if not fits:
        raise ValueError(f"manifold={manifold} does not fit here: the points are {wanted}")
