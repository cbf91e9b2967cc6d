"""Manifolds, and means on them."""

from .base import Manifold
from .correlation import Correlation
from .euclidean import Euclidean
from .grassmann import Grassmann
from .hyperbolic import Hyperbolic
from .product import Product
from .spd import SPD
from .spd_log_cholesky import SPDLogCholesky
from .spd_log_euclidean import SPDLogEuclidean
from .special_orthogonal import SpecialOrthogonal
from .sphere import Sphere

__all__ = [
    "SPD",
    "Correlation",
    "Euclidean",
    "Grassmann",
    "Hyperbolic",
    "Manifold",
    "Product",
    "SPDLogCholesky",
    "SPDLogEuclidean",
    "SpecialOrthogonal",
    "Sphere",
]
