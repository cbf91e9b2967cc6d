"""What the ready networks take as a task, a norm and a manifold."""

import pytest
import torch

from manifoldnorm import UserError
from manifoldnorm.models import (
    SPD,
    Euclidean,
    Grassmann,
    Hyperbolic,
    Product,
    SPDLogCholesky,
    SPDLogEuclidean,
    SpecialOrthogonal,
)
from manifoldnorm.models.networks import (
    FilterNet,
    ManifoldNet,
    ManifoldResNet,
    NormSpec,
    SPDNet,
    Task,
    TSMNet,
)

MATRICES, SEQUENCES = Task("spd", (1, 3, 3), 2), Task("spd", (1, 15, 3, 3), 2)
SIGNALS = Task("signals", (3, 48), 2, 100.0)


@pytest.mark.parametrize(
    ("network", "task"),
    [(SPDNet, MATRICES), (ManifoldResNet, SEQUENCES), (TSMNet, SIGNALS), (FilterNet, SIGNALS)],
)
def test_a_norms_kind_stands_for_its_defaults(network, task):
    assert repr(network(task, norm="bn")) == repr(network(task, norm=NormSpec("bn")))
    with pytest.raises(ValueError, match="unknown norm 'batch': use none, bn, gn"):
        network(task, norm="batch")


@pytest.mark.parametrize(
    ("network", "task", "layout"),
    [
        (SPDNet, Task("spd", (3, 3), 2), "for one matrix"),
        (SPDNet, Task("spd", (1, 3, 50), 2), "for one matrix"),
        (ManifoldNet, Task("spd", (3, 3), 2), "for one matrix"),
        (ManifoldNet, Task("clips", (8, 20, 64, 64), 2), "frames, height, width"),
        (TSMNet, Task("signals", (1, 3, 48), 2, 100.0), "channels, time"),
        (FilterNet, Task("signals", (48,), 2, 100.0), "channels, time"),
    ],
)
def test_a_wrong_shape_is_told_the_right_one(network, task, layout):
    with pytest.raises(UserError, match=layout):
        network(task)


@pytest.mark.parametrize(
    ("network", "task"), [(SPDNet, MATRICES), (ManifoldResNet, SEQUENCES), (FilterNet, SIGNALS)]
)
def test_a_manifold_makes_the_network_that_its_name_does(network, task):
    sizes = {"signals": 3} if network is FilterNet else {}
    given, named = (
        network(task, manifold=manifold, norm="bn", **sizes)
        for manifold in (SPDLogCholesky(3), "spd-lc")
    )
    assert repr(given) == repr(named)


@pytest.mark.parametrize(("head", "sees"), [("distances", False), ("mean+distances", True)])
def test_the_inputs_mean_shows_a_change_that_is_the_same_everywhere(head, sees):
    torch.manual_seed(0)
    network = ManifoldNet(Task("spd", (1, 20, 3, 3), 2), norm="gn", head=head).eval()
    x = SPD(3).sample(torch.eye(3), 0.3, 4, 1, 20)
    assert torch.allclose(network(x), network(3 * x), atol=1e-3) != sees


@pytest.mark.parametrize("head", ["distances", "tangent"])
@pytest.mark.parametrize("manifold", [Product(SPDLogEuclidean(2), Hyperbolic(2)), Euclidean()])
def test_a_deep_network_learns_on_any_manifold(manifold, head):
    torch.manual_seed(0)
    label, origin = torch.arange(32) % 2, manifold.origin().expand(32, 1, 12, *manifold.point_shape)
    x = manifold.sample(origin, (0.1 + 0.5 * label).view(32, 1, 1, 1))
    task = Task("points", x.shape[1:], 2)
    network = ManifoldResNet(task, manifold=manifold, norm="gn", depth=3, head=head)
    optimizer = torch.optim.Adam(network.parameters(), 0.05)
    for _ in range(12):
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(network(x), label).backward()
        optimizer.step()
    assert (network(x).argmax(1) == label).float().mean() > 0.9
    assert not network.capturable  # nothing is known of what its manifold decides in Python


@pytest.mark.parametrize(
    ("network", "task", "manifold", "message"),
    [
        (SPDNet, MATRICES, SPDLogCholesky(4), "points are 3 x 3 SPD matrices"),
        (SPDNet, MATRICES, SpecialOrthogonal(3), "points are 3 x 3 SPD matrices"),
        (ManifoldNet, SEQUENCES, Grassmann(3, 1), "points are 3 x 3 SPD matrices"),
        (ManifoldNet, Task("sphere", (1, 15, 3), 2), Hyperbolic(2), "unit vectors of 3"),
        (ManifoldNet, Task("points", (1, 15, 3), 2), Hyperbolic(3), r"points of shape \(4,\)"),
        (ManifoldNet, Task("points", (1, 15, 3), 2), "spd", "give a Manifold"),
    ],
)
def test_a_manifold_of_other_points_is_refused(network, task, manifold, message):
    with pytest.raises(ValueError, match=message):
        network(task, manifold=manifold)
