"""Five geometries against geoopt, geomstats, pyRiemann and spd_learn."""

import numpy as np
import pytest
import torch
from benchmarks import geometry_peers
from library.points import assert_close, points
from pyriemann.geometry.tangentspace import log_map_logchol

from manifoldnorm.models import SPD, Sphere
from manifoldnorm.models.geometry import Correlation, Grassmann, Hyperbolic, Product, SPDLogCholesky

CASES = [Hyperbolic(4), Grassmann(5, 2), SPDLogCholesky(4), Correlation(4)]


@pytest.mark.parametrize("m", [*CASES, Product(SPD(3), Sphere(2))], ids=str)
def test_distances_logarithms_geodesics_and_means_are_the_peers(m, monkeypatch):
    monkeypatch.setattr(geometry_peers, "CONVERGED", 1e-9)
    (x, y), ours = points(m, 2, 6), geometry_peers.ours(m)
    peers = [peer for peer in geometry_peers.peers_of(m) if peer.operation != "batch norm"]
    assert {"dist", "geodesic", "mean"} <= {peer.operation for peer in peers}
    for peer in peers:
        assert_close(ours[peer.operation](x, y), peer.function(x, y).detach(), 1e-7)


def off_log(y, x):
    space = geometry_peers.correlations.FullRankCorrelationMatrices(4, equip=False)
    return geometry_peers.correlations.OffLogMetric(space).log(y, x)


@pytest.mark.parametrize(
    ("m", "theirs"), [(SPDLogCholesky(4), log_map_logchol), (Correlation(4), off_log)]
)
def test_a_logarithm_as_a_change_of_the_matrix_is_the_peers(m, theirs):
    x, y = points(m, 2, 3)
    _, change = torch.func.jvp(m.from_chart, (m.to_chart(x),), (m.logmap(x, y),))
    assert_close(change, np.stack([*map(theirs, y.numpy(), x.numpy())]), 1e-9)
