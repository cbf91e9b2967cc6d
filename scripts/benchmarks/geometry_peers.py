"""Other libraries' forms of our operations, as functions of two batches of points.

geomstats runs on NumPy, its default. A mean or a batch norm is that of the first batch.
"""

from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

import geoopt
import numpy as np
import torch
from pyriemann.geometry import distance, geodesic, mean
from spd_learn.functional.metrics import log_cholesky
from spd_learn.modules import SPDBatchNormLie
from torch import Tensor, nn

from manifoldnorm.models import ManifoldBatchNorm
from manifoldnorm.models.geometry import (
    Correlation,
    Grassmann,
    Hyperbolic,
    Manifold,
    Product,
    SPDLogCholesky,
)

vars(np).setdefault("trapz", np.trapezoid)  # geomstats 2.8 imports the name that NumPy 2.4 dropped

from geomstats.geometry import full_rank_correlation_matrices as correlations  # noqa: E402
from geomstats.geometry.grassmannian import Grassmannian  # noqa: E402
from geomstats.geometry.hyperboloid import Hyperboloid  # noqa: E402
from geomstats.learning.frechet_mean import FrechetMean  # noqa: E402

FRACTION = 0.3  # of the way along each geodesic
CONVERGED = 1e-4  # the step at which a peer's mean stops; ours goes on to rounding error

Function = Callable[[Tensor, Tensor], Tensor]


class Peer(NamedTuple):
    """One library's form of one of `ours`."""

    name: str
    operation: str
    function: Function
    differentiable: bool


def ours(m: Manifold) -> dict[str, Function]:
    """The operations, by name. The batch norm divides by the deviation, as spd_learn's does."""
    norm = _in_both_precisions(lambda: ManifoldBatchNorm(m, 1, normalize_variance=True))
    return {
        "dist": m.dist,
        "logmap": m.logmap,
        "geodesic": lambda x, y: m.geodesic(x, y, FRACTION),
        "mean": lambda x, y: m.mean(x),
        "batch norm": norm,
    }


def peers_of(m: Manifold) -> list[Peer]:
    """All that geoopt, geomstats, pyRiemann and spd_learn have of this geometry."""
    match m:
        case Hyperbolic(n):
            return [*_geoopt(geoopt.Lorentz(), m, _centroid), *_geomstats(Hyperboloid(n))]
        case Grassmann(n, p):
            return _geomstats(Grassmannian(n, p))
        case SPDLogCholesky(n):
            return _log_cholesky(n)
        case Correlation():
            return _off_log()
        case Product((matrices, directions)):
            space = geoopt.ProductManifold(
                (geoopt.SymmetricPositiveDefinite(), matrices.point_shape),
                (geoopt.Sphere(), directions.point_shape),
            )
            return _geoopt(space, m, space.projx)
    raise ValueError(f"{m} has no peer")


def _on_tensors(name: str, **functions: Any) -> list[Peer]:
    return [Peer(name, operation, function, True) for operation, function in functions.items()]


def _on_arrays(name: str, **functions: Any) -> list[Peer]:
    def call(function: Any, x: Tensor, y: Tensor) -> Tensor:
        return torch.from_numpy(function(x.numpy(force=True), y.numpy(force=True))).to(x.device)

    return [Peer(name, key, partial(call, function), False) for key, function in functions.items()]


def _in_both_precisions(make: Callable[[], nn.Module]) -> Function:
    layer = cache(lambda dtype, device: make().to(device, dtype))
    return lambda x, y: layer(x.dtype, x.device)(x)


def _centroid(average: Tensor) -> Tensor:
    return average / (average[0].square() - average[1:].square().sum()).sqrt()


def _geoopt(space: Any, m: Manifold, project: Callable[[Tensor], Tensor]) -> list[Peer]:
    """It has no mean and no norm. These are made of its maps, the norm with no scale or bias."""

    def karcher(x: Tensor, y: Tensor) -> Tensor:
        base = project(x.mean(0))
        for _ in range(100):
            step = space.logmap(base.expand_as(x), x).mean(0)
            base = space.expmap(base, step)
            if step.norm() < CONVERGED:
                break
        return base

    def norm(x: Tensor, y: Tensor) -> Tensor:
        base, origin = karcher(x, y).expand_as(x), m.origin(x.dtype, x.device).expand_as(x)
        u = space.transp(base, origin, space.logmap(base, x))
        return space.expmap(origin, u * (u.square().sum(-1).mean() + 1e-5).rsqrt())

    return _on_tensors(
        "geoopt",
        dist=space.dist,
        logmap=space.logmap,
        geodesic=lambda x, y: space.expmap(x, FRACTION * space.logmap(x, y)),
        mean=karcher,
        **{"batch norm": norm},
    )


def _geomstats(space: Any) -> list[Peer]:
    metric, estimator = space.metric, FrechetMean(space).set(epsilon=CONVERGED**2, max_iter=200)
    return _on_arrays(
        "geomstats",
        dist=metric.dist,
        logmap=lambda x, y: metric.log(y, x),
        geodesic=lambda x, y: metric.exp(FRACTION * metric.log(y, x), x),
        mean=lambda x, y: estimator.fit(x).estimate_,
    )


def _log_cholesky(n: int) -> list[Peer]:
    functions = {
        "dist": distance.distance_logchol,
        "geodesic": lambda x, y: geodesic.geodesic_logchol(x, y, FRACTION),
        "mean": lambda x, y: mean.mean_logchol(x),
    }
    return [
        *_on_arrays("pyRiemann, NumPy", **functions),
        *_on_tensors("pyRiemann", **functions),
        *_on_tensors(
            "spd_learn",
            dist=log_cholesky.log_cholesky_distance,
            geodesic=lambda x, y: log_cholesky.log_cholesky_geodesic(x, y, FRACTION),
            mean=lambda x, y: log_cholesky.log_cholesky_mean(x),
            **{"batch norm": _in_both_precisions(lambda: SPDBatchNormLie(n, "LCM"))},
        ),
    ]


def _off_log() -> list[Peer]:
    """Straight through its chart, which is far quicker than its metric's general methods."""
    chart = correlations.OffLogDiffeo()
    return _on_arrays(
        "geomstats",
        dist=lambda x, y: np.linalg.norm(chart(x) - chart(y), axis=(-2, -1)),
        geodesic=lambda x, y: chart.inverse((1 - FRACTION) * chart(x) + FRACTION * chart(y)),
        mean=lambda x, y: chart.inverse(chart(x).mean(0)),
    )
