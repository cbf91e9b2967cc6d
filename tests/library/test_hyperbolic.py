"""Hyperbolic space, far from the origin and between close points, against mpmath."""

import math

import pytest
import torch
from library.exact import mp
from library.points import assert_close, points, randomised, value_and_gradients

from manifoldnorm.models import ManifoldBatchNorm, ManifoldGroupNorm
from manifoldnorm.models.geometry import Hyperbolic
from manifoldnorm.models.linalg import stacked

M = Hyperbolic(3)
FAR = 10
ROUNDING = math.cosh(FAR) * 2.0**-52  # how far rounding moves a point there: 2.4e-12


def lifted(x):
    space = [mp.mpf(v) for v in x[1:].tolist()]
    return mp.matrix([mp.sqrt(1 + mp.fdot(space, space)), *space])


def minkowski(u, v):
    return mp.fdot(u[1:], v[1:]) - u[0] * v[0]


def tangent(x, u):
    space = u[1:].tolist()
    return mp.matrix([mp.fdot(x[1:], space) / x[0], *space])


def length(u):
    return mp.sqrt(abs(minkowski(u, u)))


def distance(x, y):
    return 2 * mp.asinh(length(y - x) / 2)


def log(x, y):
    u = y + minkowski(x, y) * x
    return u * (distance(x, y) / length(u))


def exp(x, u):
    return mp.cosh(length(u)) * x + mp.sinh(length(u)) / length(u) * u


def carried(x, y, u):
    return u + minkowski(y, u) / (1 - minkowski(x, y)) * (x + y)


def rounded(x):
    return torch.tensor([float(v) for v in x], dtype=torch.float64)


def far_point():
    direction = torch.randn(3, dtype=torch.float64)
    return M.exp_origin(M.from_coordinates(direction * FAR / direction.norm()))


def step(x, size, radial):
    direction = -x[1:] if radial else torch.randn(3, dtype=torch.float64)
    u = mp.matrix([0, *(direction * size / direction.norm()).tolist()])
    return carried(mp.matrix([1, 0, 0, 0]), lifted(x), u)


@pytest.mark.parametrize("radial", [False, True], ids=["any way", "inwards"])
@pytest.mark.parametrize("size", [1e-7, 1e-3, 1, 10, 20])
def test_ten_from_the_origin_errors_stay_near_the_rounding_of_a_point(size, radial, path):
    x = far_point()
    start, u = lifted(x), rounded(step(x, 1, False))
    y = rounded(exp(start, step(x, size if radial else min(size, 1), radial)))
    y = far_point() if size > 1 and not radial else y
    end = lifted(y)
    d, exact = distance(start, end), log(start, end)

    assert abs(M.dist(x, y).item() - d) < 10 * ROUNDING * d
    assert length(tangent(start, M.logmap(x, y)) - exact) < 10 * ROUNDING * d
    assert distance(lifted(M.geodesic(x, y, 0.3)), exp(start, 0.3 * exact)) < 10 * ROUNDING
    assert distance(lifted(M.expmap(x, u)), exp(start, tangent(start, u))) < 10 * ROUNDING
    assert abs(M.inner(x, u, u).item() - length(tangent(start, u)) ** 2) < 10 * ROUNDING
    expected = carried(start, end, tangent(start, u))
    assert length(tangent(end, M.transp(x, y, u)) - expected) < 10 * ROUNDING

    gradient = value_and_gradients(M.dist, x, y)[2] / value_and_gradients(torch.sum, y)[1][0]
    assert_close(gradient[1:], rounded(_spatial_gradient(start, end)), 10 * ROUNDING)


def _spatial_gradient(x, y):
    return (x[0] / y[0] * y - x)[1:] / mp.sinh(distance(x, y))


@pytest.mark.parametrize("spread", [1e-6, 1, 4])
def test_the_mean_and_the_norm_of_a_far_set(spread, path):
    centre = far_point()
    x = torch.stack([rounded(exp(lifted(centre), step(centre, spread, False))) for _ in range(8)])
    limit = 10 * ROUNDING * math.cosh(spread)
    mean = lifted(M.mean(x))
    assert length(sum((log(mean, lifted(y)) for y in x), mp.zeros(4, 1))) / 8 < limit
    centred = ManifoldBatchNorm(M, 1).double()(x)
    assert_close(M.dist(centred[0], centred), M.dist(x[0], x), limit)
    assert_close(M.mean(centred), M.origin(), limit)


def test_the_distance_of_a_far_point_to_the_origin_loses_nothing(setting):
    x, origin = far_point().to(setting.dtype), M.origin(setting.dtype)
    assert_close(torch.stack([M.dist(x, origin), M.dist(origin, x)]), FAR, 4 * setting.eps)


@pytest.mark.parametrize("size", [1e-5, 2e-4, 1e-2])
def test_close_points_keep_values_and_gradients_in_float32(size, path):
    x = points(M, 20)
    pair = [z.float() for z in (x, M.sample(x, size))]
    for function in (M.dist, M.logmap, lambda x, y: M.geodesic(x, y, 0.3)):
        expected = value_and_gradients(function, *(z.double() for z in pair))
        for ours, exact in zip(value_and_gradients(function, *pair), expected, strict=True):
            assert (ours - exact).abs().max() < 3e-6 * exact.abs().max()


def test_a_vector_off_the_hyperboloid_gives_nan(setting):
    x = points(M, 4, dtype=setting.dtype)
    for wrong in (x.flip(-1), -x, 2 * x):
        assert M.dist(x, wrong).isnan().all()
        assert M.mean(wrong).isnan().all()
        assert ManifoldBatchNorm(M, 1).eval()(wrong).isnan().all()


@pytest.mark.parametrize("shape", [(149, 1, 1), (3, 2, 32), (5, 8, 1)], ids=str)
def test_stacked_points_give_what_single_ones_do(shape, monkeypatch, path):
    x = points(M, *shape)
    norm = ManifoldBatchNorm if shape[0] > 3 else lambda m, c: ManifoldGroupNorm(m, 1, c)
    layer = randomised(norm(M, shape[1]).double())

    def results():
        found = value_and_gradients(lambda x: M.dist(x[:1], layer(x)), x)
        return [*found, *value_and_gradients(M.mean, x, x[:, 0, 0, 0])]

    expected = results()
    monkeypatch.setattr(stacked, "_LEAST_POINTS", 1)
    monkeypatch.setattr(stacked, "_plan", stacked._plan.__wrapped__)
    monkeypatch.setattr("manifoldnorm.models.linalg.engine.replay.call._recordings", {})
    calls = sum(stacked._twin.cache_info()[:2])
    for ours, single in zip(results(), expected, strict=True):
        assert_close(ours, single, 1e-12)
    assert sum(stacked._twin.cache_info()[:2]) > calls


@pytest.mark.interpreted
def test_long_vectors_on_every_backend(path):
    m = Hyperbolic(11)
    x = points(m, 5, dtype=torch.float32)
    assert_close(m.dist(x[0], x[1:]), (2 * x[0, 0] * x[1:, 0] - x[1:] @ x[0]).acosh(), 1e-5)
    assert_close(m.logmap(m.mean(x), x).mean(0), 0, 1e-5)
