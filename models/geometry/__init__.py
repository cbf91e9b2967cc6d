"""Manifolds, and means on them."""

from .base import Manifold
from .euclidean import Euclidean
from .spd import SPD
from .spd_log_euclidean import SPDLogEuclidean
from .special_orthogonal import SpecialOrthogonal
from .sphere import Sphere

__all__ = ["SPD", "Euclidean", "Manifold", "SPDLogEuclidean", "SpecialOrthogonal", "Sphere"]
