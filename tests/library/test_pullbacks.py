"""The log-Cholesky and correlation geometries: conditioning, units, order and invalid input."""

import pytest
import torch
from library import exact
from library.points import (
    assert_close,
    gradcheck,
    points,
    relative_error,
    value_and_gradients,
    with_spectrum,
)

from manifoldnorm.models import SPD, ManifoldBatchNorm
from manifoldnorm.models.geometry import Correlation, SPDLogCholesky

both = pytest.mark.parametrize("m", [SPDLogCholesky(3), Correlation(3)], ids=str)


def correlations(x):
    scales = x.diagonal(0, -2, -1).rsqrt()
    return x * scales[..., None] * scales[..., None, :]


def hard(setting):
    limit = setting.condition_limit / 10
    return with_spectrum([1 / limit, limit**-0.5, 1, 1]), limit * setting.eps


def test_the_cholesky_chart_is_accurate_up_to_the_condition_limit(setting):
    (x, allowed), m = hard(setting), SPDLogCholesky(4)
    x = x.to(setting.dtype)
    factor = exact.tensor(exact.mp.cholesky(exact.matrix(x)))
    assert_close(m.to_chart(x), factor.tril(-1) + factor.diagonal().log().diag(), allowed)
    assert_close(m.from_chart(m.to_chart(x)), x, 10 * setting.eps)


def test_the_off_log_chart_and_its_inverse_are_accurate_up_to_the_condition_limit(setting):
    (x, allowed), m = hard(setting), Correlation(4)
    x = correlations(x)
    u = exact.tensor(exact.function(exact.mp.log, exact.matrix(x))).fill_diagonal_(0)
    assert_close(m.to_chart(x.to(setting.dtype)), u, 10 * allowed)
    assert_close(m.from_chart(u.to(setting.dtype)), x, allowed / 1000)

    direction = m.from_coordinates(torch.randn(m.dim, dtype=torch.float64))
    ends = m.from_chart(torch.stack([u + 1e-5 * direction, u - 1e-5 * direction]))
    t = torch.zeros((), dtype=setting.dtype)
    gradient = torch.autograd.functional.jacobian(
        lambda t: m.from_chart(u.to(t) + t * direction.to(t)), t
    )
    assert_close(gradient, (ends[0] - ends[1]) / 2e-5, max(1e-6, 100 * setting.eps))


def test_two_variables_give_fishers_z(setting):
    r = torch.tensor([-0.99, 0, 0.3, 0.999], dtype=setting.dtype)
    x = torch.eye(2) + r[:, None, None] * (1 - torch.eye(2))
    assert_close(Correlation(2).to_chart(x)[:, 0, 1], r.double().atanh(), 1000 * setting.eps)
    assert_close(Correlation(2).mean(x)[0, 1], r.double().atanh().mean().tanh(), 200 * setting.eps)


def test_correlations_depend_on_no_order_and_no_unit(setting):
    m, x, order = Correlation(4), points(SPD(4), 6, spread=2), [2, 0, 3, 1]
    units = torch.tensor([1e-10, 1, 1e10, 3], dtype=torch.float64)
    other = (x * units * units[:, None])[:, order][:, :, order].to(setting.dtype)
    layer = ManifoldBatchNorm(m, 1, normalize_variance=True).to(setting.dtype)
    y = layer(other)
    assert_close(y, layer(x.to(setting.dtype))[:, order][:, :, order], 50 * setting.eps)
    assert (y.diagonal(0, -2, -1) == 1).all()


@pytest.mark.parametrize("scale", [1e-20, 1e20])
@both
def test_a_chart_has_no_floor(m, scale, setting):
    x = points(SPD(3), 4)
    found = value_and_gradients(m.to_chart, (x * scale).to(setting.dtype))
    with torch.no_grad():
        expected = torch.linalg.cholesky(x * scale) if m.dim == 6 else m.to_chart(x)
    assert relative_error(found[0].tril(-1), expected.tril(-1)) < 20 * setting.eps
    assert found[1].isfinite().all()


@both
def test_gradients_at_repeated_eigenvalues(m, path):
    x = torch.stack([torch.eye(3), 0.5 + 0.5 * torch.eye(3)]).double()
    gradcheck(m.to_chart, x)
    gradcheck(m.from_chart, m.to_chart(x))


@both
def test_an_invalid_matrix_gives_nan_and_never_reaches_the_statistics(m, setting):
    x = points(m, 4, 4, dtype=setting.dtype)
    x[1, 0, 0, 1], x[2, 1], x[0, 2] = torch.nan, with_spectrum([1, 1, -1e-3]), 0
    layer = ManifoldBatchNorm(m, 4).to(setting.dtype)
    y = layer(x)
    assert y[:, :3].isnan().all() and y[:, 3].isfinite().all()
    assert layer.num_batches_tracked.tolist() == [0, 0, 0, 1]
    assert m.dist(x[3, :3], x[[1, 2, 0], [0, 1, 2]]).isnan().all()
