"""SPD geometry against pyriemann and mpmath, and at the limits of each precision."""

import gc
import warnings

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
from pyriemann.geometry import distance, geodesic, mean, tangentspace

from manifoldnorm.models import SPD, ConvergenceWarning, SPDLogEuclidean
from manifoldnorm.models.geometry.means import LocalModel, solvers
from manifoldnorm.models.linalg import invsqrtm, logm, use_backend

interpreted = pytest.mark.interpreted


def test_agrees_with_pyriemann(path):
    m, le = SPD(4), SPDLogEuclidean(4)
    x, weights = points(m, 8, spread=1.5), torch.rand(8, dtype=torch.float64)
    a, w = x.cpu().numpy(), weights.cpu().numpy()
    assert_close(m.dist(x[0], x[1]), distance.distance_riemann(a[0], a[1]), 1e-12)
    assert_close(le.dist(x[0], x[1]), distance.distance_logeuclid(a[0], a[1]), 1e-12)
    assert_close(m.geodesic(x[0], x[1], 0.3), geodesic.geodesic_riemann(a[0], a[1], 0.3), 1e-12)
    assert_close(m.logmap(x[0], x), tangentspace.log_map_riemann(a, a[0], C12=True), 1e-12)
    assert_close(m.transp(x[0], x[1], x), tangentspace.transport_riemann(a, a[0], a[1]), 1e-11)
    assert_close(
        m.mean(x, weights), mean.mean_riemann(a, tol=1e-13, maxiter=500, sample_weight=w), 1e-9
    )
    assert_close(le.mean(x, weights), mean.mean_logeuclid(a, sample_weight=w), 1e-12)
    assert_close(
        m.mean(x, weights, method="arithmetic"), mean.mean_euclid(a, sample_weight=w), 1e-12
    )
    assert_close(
        m.mean(x, weights, method="harmonic"), mean.mean_harmonic(a, sample_weight=w), 1e-12
    )
    assert_close(
        m.mean(x, weights, method="gah"), mean.mean_kullback_sym(a, sample_weight=w), 1e-12
    )


def test_the_distance_is_not_the_papers_misprint():
    x, y = torch.diag(torch.tensor([1.0, 100])), torch.tensor([[2.0, 1], [1, 2]])
    assert SPD(2).dist(x, y) == pytest.approx(4.259, abs=1e-3)


@interpreted
def test_two_ill_conditioned_points_do_not_multiply_their_condition_numbers(setting):
    m = SPD(3)
    for condition in (1e4, setting.condition_limit):
        x, y = with_spectrum([1, condition**-0.5, 1 / condition], 2, 8).to(setting.dtype)
        y[0] = x[0] * 3 + y[0] / condition
        bound = 3 * condition * setting.eps
        for a, b, d, middle in zip(x, y, m.dist(x, y), m.geodesic(x, y, 0.5), strict=True):
            a, b = exact.matrix(a), exact.matrix(b)
            assert float(d) == pytest.approx(exact.distance(a, b), rel=bound)
            assert relative_error(middle, exact.tensor(exact.midpoint(a, b))) < bound


@interpreted
@pytest.mark.parametrize("m", [SPD(3), SPDLogEuclidean(3)], ids=str)
def test_results_scale_from_1e_minus_20_to_1e20(m, setting):
    scales = torch.tensor([1, 1e-20, 1e-10, 1e20], dtype=torch.float64)[:, None, None]
    x = (points(m, 5, 1) * scales).to(setting.dtype)
    # A logarithm of size 46 is itself rounded to 32 epsilons.
    tolerance = (300 if isinstance(m, SPDLogEuclidean) else 100) * setting.eps
    assert_close(m.dist(x[0], x[1]), m.dist(x[0, 0], x[1, 0]), tolerance)
    for method in m.estimators:
        weights = torch.randn(3, 3, dtype=setting.dtype)
        leaf = x.clone().requires_grad_()
        result = m.mean(leaf, method=method)
        (grad,) = torch.autograd.grad(result, leaf, (weights / scales).to(result))
        assert_close(result / scales, result[0], tolerance)
        assert_close(grad * scales, grad[:, :1], tolerance)


def residual(x, centre):
    with use_backend("plain"):
        root = invsqrtm(centre.double())
        return float(logm(root @ x.double() @ root).mean(0).norm())


@pytest.mark.parametrize("n", [3, pytest.param(2, marks=interpreted), 8, 20])
@pytest.mark.parametrize("count", [2, 3, 50])
def test_the_mean_converges_on_dispersed_sets(n, count, setting):
    deviation = 4 if setting.dtype == torch.float64 else 2
    x = with_spectrum(
        (deviation * torch.randn(count, n)).clamp(-3 * deviation, 3 * deviation).exp()
    )
    x = x.to(setting.dtype)
    with warnings.catch_warnings():
        warnings.simplefilter("error", ConvergenceWarning)
        centre, _ = value_and_gradients(SPD(n).mean, x)
    condition = float(torch.linalg.cond(x.double()).mean())
    assert residual(x, centre) < (condition + 20) * setting.eps


@interpreted
def test_the_mean_converges_at_the_condition_limit(setting):
    limit = setting.condition_limit
    x = with_spectrum([1, limit**-0.5, 1 / limit], 12).to(setting.dtype)
    with warnings.catch_warnings():
        warnings.simplefilter("error", ConvergenceWarning)
        assert residual(x, SPD(3).mean(x)) < limit * setting.eps


@interpreted
def test_the_mean_warns_if_it_stops_short(monkeypatch, setting):
    monkeypatch.setattr(solvers, "MAX_ITERATIONS", 1)
    with pytest.warns(ConvergenceWarning, match="did not converge in 1 iterations"):
        SPD(3).mean(points(SPD(3), 6, spread=3, dtype=setting.dtype))


@interpreted
def test_gradcheck_of_the_converged_mean_on_raw_entries(path):
    gradcheck(SPD(2).mean, points(SPD(2), 4, spread=2), torch.rand(4) + 0.1)
    gradcheck(SPD(2).mean, torch.eye(2).repeat(3, 1, 1))


@interpreted
def test_float32_gradients_of_the_mean_follow_float64(path):
    x = points(SPD(3), 10, spread=2).float()
    _, expected = value_and_gradients(SPD(3).mean, x.double())
    assert relative_error(value_and_gradients(SPD(3).mean, x)[1], expected) < 1e-4


def test_memory_does_not_grow_with_the_iterations(setting, monkeypatch):
    made, make = [], SPD.local_model
    monkeypatch.setattr(SPD, "local_model", lambda *args: made.append(1) or make(*args))
    monkeypatch.setattr(SPD, "is_replayable", lambda *args: False)

    def retained(spread):
        saved = []
        made.clear()
        x = points(SPD(3), 30, spread=spread, dtype=setting.dtype).requires_grad_()
        with torch.autograd.graph.saved_tensors_hooks(
            lambda t: saved.append(t.numel()) or t, lambda t: t
        ):
            result = SPD(3).mean(x)
        models = sum(
            type(obj) in LocalModel.__subclasses__() and obj.points.data_ptr() == x.data_ptr()
            for obj in gc.get_objects()
        )
        assert result.requires_grad
        return len(made), (sum(saved), models)

    (few, tight), (many, dispersed) = retained(0.001), retained(3)
    assert many > few
    assert dispersed == tight


@pytest.mark.parametrize("scale", [1e-20, 1e20])
@pytest.mark.parametrize("mean", SPD.estimators)
def test_a_loss_that_scales_with_the_matrices_has_the_same_gradient(mean, scale, setting):
    x, weights = points(SPD(3), 6), torch.rand(6, dtype=torch.float64)

    def gradients(scale, dtype):
        return value_and_gradients(
            lambda x, w: SPD(3).mean(x, w, method=mean), (x * scale).to(dtype), weights.to(dtype)
        )

    results = zip(gradients(scale, setting.dtype), gradients(1, torch.float64), strict=True)
    for (ours, theirs), factor in zip(results, [scale, 1, scale], strict=True):
        assert relative_error(ours, theirs * factor) < 300 * setting.eps


def test_the_harmonic_mean_takes_a_set_of_every_scale():
    x = points(SPD(3), 3) * torch.tensor([1e-20, 1, 1e20]).double().view(3, 1, 1)
    mean = SPD(3).mean(x.float(), method="harmonic")
    assert_close(1e20 * mean.double(), 1e20 * x.inverse().mean(0).inverse(), 1e-5)


def test_newtons_steps_stop_at_rounding_error_on_dispersed_sets(monkeypatch):
    monkeypatch.setattr(solvers, "MAX_ITERATIONS", 15)
    x = with_spectrum((4 * torch.randn(300, 5, 3, dtype=torch.float64)).clamp(-8, 8).exp())
    assert SPD(3).mean(x.cpu(), dim=1).isfinite().all()  # without a warning, which is an error here
