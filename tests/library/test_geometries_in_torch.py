"""Five geometries under torch's tools, on recordings, and in the manual."""

import copy
import pickle
import re
from pathlib import Path

import pytest
import torch
from library.points import assert_close, points, randomised, value_and_gradients

from manifoldnorm.models import SPD, ManifoldBatchNorm, Sphere
from manifoldnorm.models.geometry import Correlation, Grassmann, Hyperbolic, Product, SPDLogCholesky
from manifoldnorm.models.linalg import use_backend
from manifoldnorm.models.linalg.engine.replay import call

CASES = [
    Hyperbolic(3),
    Grassmann(4, 2),
    SPDLogCholesky(3),
    Correlation(3),
    Product(SPD(2), Sphere(2)),
]
every_case = pytest.mark.parametrize("m", CASES, ids=str)


def norm_and_points(m):
    layer = randomised(ManifoldBatchNorm(m, 2, normalize_variance=True))
    return layer, points(m, 5, 2, dtype=torch.float32)


@every_case
def test_a_norm_is_replayed_on_new_points_and_equals_the_plain_path(m, monkeypatch):
    monkeypatch.setattr(call, "_recordings", recordings := {})
    layer = norm_and_points(m)[0].double()
    twin = pickle.loads(pickle.dumps(layer))
    for spread in (0.01, 0.8):
        x = points(m, 5, 2, spread=spread)
        with use_backend("plain"):
            expected = value_and_gradients(twin, x)
        for ours, theirs in zip(value_and_gradients(layer, x), expected, strict=True):
            assert_close(ours, theirs, 1e-9)
    assert recordings and None not in recordings.values()


@every_case
def test_autocast_and_half_precision_input(m):
    layer, x = norm_and_points(m)
    expected = copy.deepcopy(layer)(x)
    with torch.autocast("cpu", torch.bfloat16):
        assert torch.equal(layer(x), expected)
    assert_close(layer(x.bfloat16()), expected, 0.1)


@pytest.mark.parametrize("m", [Hyperbolic(3), Correlation(3)], ids=str)
def test_torch_compile_takes_those_that_decide_in_python(m):
    torch.compiler.reset()
    u, compiled = m.log_origin(points(m, 4)), torch.compile(m.exp_origin, backend="aot_eager")
    found = (value_and_gradients(function, u) for function in (compiled, m.exp_origin))
    for ours, theirs in zip(*found, strict=True):
        assert_close(ours, theirs, 1e-12)


def test_the_manuals_example_runs():
    page = (Path(__file__).parents[2] / "docs" / "geometries.md").read_text(encoding="utf-8")
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], scope := {})
    assert all(scope[name].isfinite().all() for name in ("embedded", "subspaces", "tensors"))
