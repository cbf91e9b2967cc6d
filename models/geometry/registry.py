"""The names by which networks and configs choose a manifold."""

from collections.abc import Callable, Mapping
from typing import Literal, NamedTuple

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
    points = "spd" if kind in ("clips", "signals") else kind  # which networks make covariances of
    names = tuple(name for name, entry in MANIFOLDS.items() if entry.points == points)
    if not names:
        raise ValueError(f"no manifold fits {kind} data")
    return names


def named(name: str, kind: str, size: int) -> Manifold:
    """The manifold `name`, for data of this `kind` whose points have a last axis of `size`.

    Raises:
        ValueError: It is not among `names_for` that kind.
    """
    fitting = names_for(kind)
    if name not in fitting:
        raise ValueError(f"manifold={name} does not fit {kind} data: use {' or '.join(fitting)}")
    return MANIFOLDS[name].build(size)
