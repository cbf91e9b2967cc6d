"""SPDNet's choice of precision."""

import numpy as np
import pytest
import torch

from manifoldnorm import ManifoldClassifier
from manifoldnorm.models.networks import SPDNet, Task


def fitted(X, shrinkage=None, **settings):
    model = ManifoldClassifier(
        epochs=5, random_state=0, device="cpu", shrinkage=shrinkage, settings=settings
    )
    model.fit(X, np.arange(len(X)) % 2)
    return model, model.model_.network.network.steps_in_float32


def covariances(spread):
    """Each has axes of its own, and variances over so many decades."""
    rng = np.random.default_rng(0)
    axes = np.linalg.qr(rng.normal(size=(64, 10, 10)))[0]
    return axes * 10 ** (spread * rng.random((64, 1, 10))) @ axes.mT


def test_steps_in_float32_give_the_same_model():
    X = covariances(2)
    (quick, narrowed), (exact, kept) = fitted(X), fitted(X, **{"model.precision": "float64"})
    assert narrowed and not kept
    assert quick.predict_proba(X) == pytest.approx(exact.predict_proba(X), abs=1e-4)


def test_ill_conditioned_matrices_and_a_learned_scale_keep_float64():
    X = covariances(2)
    assert not fitted(X, **{"norm.scale": True})[1]
    assert not fitted(covariances(7), shrinkage=0.0)[1]


def test_a_pickle_from_before_the_choice_of_precision_trains():
    network = SPDNet(Task("spd", (1, 3, 3), 2))
    for name in ("steps_in_float32", "_may_narrow"):
        vars(network).pop(name, None)
    assert network(torch.eye(3).expand(4, 1, 3, 3)).isfinite().all()
