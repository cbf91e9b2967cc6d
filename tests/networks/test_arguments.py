"""What the ready networks take as a task, a norm and a manifold."""

import pytest

from manifoldnorm import UserError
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
