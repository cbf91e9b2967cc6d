"""The laws that every manifold obeys."""

import math

import pytest
import torch
from library.points import (
    MANIFOLDS,
    assert_close,
    gradcheck,
    group_element,
    points,
    tangents,
    value_and_gradients,
)
from library.torus import Torus

from manifoldnorm.models import Euclidean
from manifoldnorm.models.geometry.pullback import Pullback

pytestmark = pytest.mark.parametrize("m", [*MANIFOLDS, Torus(2)], ids=str)
interpreted = pytest.mark.interpreted


@interpreted
def test_exp_and_log_invert(m, setting):
    x, y = points(m, 2, 6, dtype=setting.dtype)
    u = tangents(m, x)
    assert_close(m.logmap(x, m.expmap(x, u)), u, 200 * setting.eps)
    assert_close(m.expmap(x, m.logmap(x, y)), y, 200 * setting.eps)


def test_distance_is_the_length_of_the_logarithm_and_a_metric(m, setting):
    x, y, z = points(m, 3, 20, dtype=setting.dtype)
    u = m.logmap(x, y)
    assert_close(m.dist(x, y), m.inner(x, u, u).sqrt(), 200 * setting.eps)
    assert_close(m.dist(x, y), m.dist(y, x), 100 * setting.eps)
    assert (m.dist(x, z) <= m.dist(x, y) + m.dist(y, z) + 100 * setting.eps).all()


def test_geodesics_have_constant_speed(m, setting):
    x, y = points(m, 2, 5, dtype=setting.dtype)
    t = torch.tensor([0, 0.2, 0.5, 0.9, 1], dtype=setting.dtype)
    assert_close(m.dist(x, m.geodesic(x, y, t)), t * m.dist(x, y), 100 * setting.eps)
    assert_close(m.dist(y, m.geodesic(x, y, t)), (1 - t) * m.dist(x, y), 100 * setting.eps)


def test_transport_preserves_inner_products(m, setting):
    x, y = points(m, 2, 6, dtype=setting.dtype)
    u, v = tangents(m, x), tangents(m, x)
    assert_close(
        m.inner(y, m.transp(x, y, u), m.transp(x, y, v)), m.inner(x, u, v), 200 * setting.eps
    )


def test_transport_equals_an_integrated_one(m, path):
    """The pole ladder integrates the connection with nothing but exp and log."""
    x, y = points(m, 2, 3)
    u = tangents(m, x)
    rungs, size = 16, 1e-4
    stops = [m.geodesic(x, y, k / (2 * rungs)) for k in range(2 * rungs + 1)]
    carried = u
    for here, middle, there in zip(stops[:-1:2], stops[1::2], stops[2::2], strict=True):
        mirrored = m.expmap(middle, -m.logmap(middle, m.expmap(here, size * carried)))
        carried = -m.logmap(there, mirrored) / size
    assert_close(m.transp(x, y, u), carried, 1e-8)


def test_the_group_acts_by_isometries(m, setting):
    x, y = points(m, 2, 6, dtype=setting.dtype)
    g = group_element(m).to(setting.dtype)
    assert_close(m.dist(m.act(g, x), m.act(g, y)), m.dist(x, y), 1000 * setting.eps)


def test_translation_is_an_isometry_from_source_to_shift(m, setting):
    x, y, source = points(m, 3, 6, dtype=setting.dtype)
    origin = m.origin(setting.dtype)
    shift = tangents(m, origin)
    moved = m.translate(torch.stack([x, y, source]), source, shift)
    assert_close(m.dist(moved[0], moved[1]), m.dist(x, y), 200 * setting.eps)
    assert_close(moved[2], m.expmap(origin, shift), 100 * setting.eps)
    assert_close(m.translate(x, None, None), x, 100 * setting.eps)


def test_centring_is_transport_or_left_translation(m, path):
    """Line 3 of Algorithm 1, or of Algorithm 3."""
    x, mean = points(m, 2, 4)
    origin, centred = m.origin(x.dtype), m.translate(x, mean, None)
    if m.is_lie_group:
        assert_close(m.act(mean, centred), x, 1e-12)
    else:
        assert_close(centred, m.expmap(origin, m.transp(mean, origin, m.logmap(mean, x))), 1e-12)


def test_coordinates_are_orthonormal(m, setting):
    basis = m.from_coordinates(torch.eye(m.dim, dtype=setting.dtype))
    origin = m.origin(setting.dtype)
    assert_close(m.inner(origin, basis.unsqueeze(1), basis), torch.eye(m.dim), 10 * setting.eps)
    assert_close(m.to_coordinates(basis), torch.eye(m.dim), 10 * setting.eps)
    assert_close(m.logmap(origin, m.expmap(origin, basis)), basis, 50 * setting.eps)


def test_samples_are_gaussian_in_the_exponential_chart(m):
    mean, std = points(m), torch.linspace(0.05, 0.15, m.dim, dtype=torch.float64)
    x = m.sample(mean, std, 4000, generator=torch.Generator().manual_seed(0))
    whitened = m.to_coordinates(m.transp(mean, m.origin(x.dtype), m.logmap(mean, x))) / std
    assert_close(whitened.mean(0), 0, 0.07)
    assert_close(whitened.T @ whitened / len(x), torch.eye(m.dim), 0.07)


@interpreted
def test_distance_to_itself_is_zero_with_a_zero_gradient(m, setting):
    x = torch.cat([points(m, 3), m.origin(torch.float64)[None]]).to(setting.dtype)
    for result in value_and_gradients(m.dist, x, x):
        assert not result.any()


@interpreted
def test_exp_at_zero_and_log_at_the_base_have_the_right_gradients(m, setting):
    x = torch.cat([points(m, 2), m.origin(torch.float64)[None]]).to(setting.dtype)
    u, w = tangents(m, x), tangents(m, x)
    t = torch.zeros(3, dtype=setting.dtype, requires_grad=True)
    there_and_back = m.logmap(x, m.expmap(x, m.per_point(t) * u))
    (slope,) = torch.autograd.grad(m.inner(x, there_and_back, w).sum(), t)
    assert_close(slope, m.inner(x, u, w), 200 * setting.eps)


def test_gradcheck_apart_and_at_coincident_points(m, path):
    x, y = points(m, 2, 3)
    y[0] = x[0]
    x[1] = y[1] = m.origin(x.dtype)
    u = tangents(m, x) * m.per_point(torch.tensor([0, 0, 1]))
    gradcheck(m.expmap, x, u)
    gradcheck(m.logmap, x, y)
    gradcheck(m.transp, x, y, u + tangents(m, x))
    gradcheck(m.geodesic, x, y, torch.rand(3))
    gradcheck(m.dist, x[2:], y[2:])


@interpreted
def test_the_logarithms_at_the_mean_sum_to_zero(m, setting):
    x = points(m, 9, 2, dtype=setting.dtype)
    weights = torch.rand(9, dtype=setting.dtype)
    logs = m.logmap(m.mean(x, weights), x)
    assert_close(torch.tensordot(weights / weights.sum(), logs, 1), 0, 50 * setting.eps)


@pytest.mark.parametrize("method", ["karcher", "recursive"])
def test_means_take_any_axis_and_weights(m, method, path):
    x, weights = points(m, 2, 5, 3), torch.rand(2, 5, 3, dtype=torch.float64)
    together = m.mean(x, weights, dim=-2, method=method)
    assert_close(together[1, 2], m.mean(x[1, :, 2], 7 * weights[1, :, 2], method=method), 1e-12)
    assert_close(
        m.mean(x[0, :2], torch.tensor([3, 1]), method=method), m.geodesic(*x[0, :2], 0.25), 1e-12
    )
    assert_close(m.mean(x[0], torch.tensor([0, 0, 1, 0, 0]), method=method), x[0, 2], 1e-12)
    assert_close(m.mean(x[:1], method=method), x[0], 1e-12)


def test_the_recursive_mean_is_equation_2(m, path):
    x, weights = points(m, 5, 2), torch.rand(5, dtype=torch.float64)
    expected = x[0]
    for k in range(1, 5):
        expected = m.geodesic(expected, x[k], weights[k] / weights[: k + 1].sum())
    assert_close(m.mean(x, weights, method="recursive"), expected, 1e-12)


@pytest.mark.parametrize("method", ["karcher", "recursive"])
def test_gradients_pass_through_the_mean(m, method, path):
    x = points(m, 5, 2)
    x[:, 1] = x[0, 1].clone()

    def mean(u, weights):
        return m.mean(
            m.expmap(x, m.transp(m.origin(x.dtype), x, m.from_coordinates(u))),
            weights,
            method=method,
        )

    gradcheck(mean, torch.zeros(5, 2, m.dim), torch.rand(5) + 0.1)


def test_proposition_2_an_isometry_moves_a_gaussian_with_its_mean(m, path):
    mean, g = points(m), group_element(m)
    x = m.sample(mean, 0.1, 50)
    # Definition 15's density depends on nothing but the distance to the mean.
    assert_close(m.dist(m.act(g, mean), m.act(g, x)), m.dist(mean, x), 1e-11)
    assert_close(m.mean(m.act(g, x)), m.act(g, m.mean(x)), 1e-11)


def test_proposition_3_scaling_multiplies_the_distance_to_the_origin(m, path):
    origin = m.origin(torch.float64)
    x = m.sample(origin, 0.1, 2000)
    scaled = m.affine(x, origin, torch.tensor([1.7], dtype=x.dtype), None)
    assert_close(m.dist(origin, scaled), 1.7 * m.dist(origin, x), 1e-11)
    if isinstance(m, Pullback | Euclidean):  # only in a flat space is the result Gaussian
        assert_close(m.to_coordinates(m.logmap(origin, scaled)).std(0), 0.17, 0.01)


def test_proposition_4_scaling_keeps_the_mean_at_the_origin(m, path):
    x, weights = points(m, 12, spread=0.4), torch.rand(12, dtype=torch.float64)
    factors = 0.5 + torch.rand(1 if m.is_lie_group else m.dim, dtype=x.dtype)
    scaled = m.affine(x, m.mean(x, weights), factors, None)
    assert_close(m.mean(scaled, weights), m.origin(x.dtype), 1e-12)


def test_bad_arguments_say_what_was_expected(m):
    x = points(m, 4)
    for weights in (
        torch.ones(3),
        torch.tensor([1, -1, 1, 1]),
        torch.zeros(4),
        torch.full((4,), math.nan),
    ):
        with pytest.raises(ValueError, match="weight"):
            m.mean(x, weights)
    with pytest.raises(ValueError, match="dim=1"):
        m.mean(x, dim=1)
    with pytest.raises(ValueError, match="has no mean 'median'; it has karcher"):
        m.mean(x, method="median")
    if not isinstance(m, Euclidean | Torus):
        with pytest.raises(ValueError, match="expects points of shape"):
            m.dist(x, x[..., 1:])
