"""Running statistics, and ARMAGNAC."""

import pytest
import torch
from library.points import (
    MANIFOLDS,
    assert_close,
    points,
    randomised,
    relative_error,
    with_spectrum,
)
from torch import nn
from torch.optim import swa_utils

from manifoldnorm.models import (
    SPD,
    ArmagnacBatchNorm,
    Euclidean,
    ManifoldBatchNorm,
    SPDLogEuclidean,
)
from manifoldnorm.models.linalg import use_backend

interpreted = pytest.mark.interpreted
every_manifold = pytest.mark.parametrize("m", MANIFOLDS, ids=str)
SPD_MEANS = [(SPDLogEuclidean(3), "karcher"), *((SPD(3), mean) for mean in SPD.estimators)]


@interpreted
@every_manifold
def test_eval_mode_is_right_after_one_step(m, setting):
    layer = randomised(ManifoldBatchNorm(m, 2).to(setting.dtype))
    x = points(m, 4, 2, dtype=setting.dtype) * (1e-10 if "SPD" in str(m) else 1)
    assert_close(layer(x), layer.eval()(x[:]), 200 * setting.eps)
    assert_close(layer(x[:1]), layer(x)[:1], 200 * setting.eps)


@every_manifold
def test_the_running_mean_follows_a_geodesic_for_each_channel(m, path):
    layer = ManifoldBatchNorm(m, 2, momentum=0.3).double()
    batches = [points(m, 3, 2, 4) for _ in range(2)]
    for x in batches:
        layer(x)
    layer.eval()(batches[0])
    first, second = (m.mean(x.transpose(1, 2).flatten(0, 1)) for x in batches)
    assert_close(layer.running_mean, m.geodesic(first, second, 0.3), 1e-12)
    assert layer.num_batches_tracked.tolist() == [2, 2]


@interpreted
@pytest.mark.parametrize(("m", "mean"), SPD_MEANS, ids=str)
def test_an_invalid_matrix_gives_nan_and_never_reaches_the_statistics(m, mean, setting):
    layer = ManifoldBatchNorm(m, 4, mean=mean, scale=False).to(setting.dtype)
    good = points(m, 4, 4, dtype=setting.dtype)
    bad = good.clone()
    bad[1, 0, 0, 1], bad[2, 1], bad[0, 2] = torch.nan, with_spectrum([1, 1, -1e-3]), 0
    for tracked in ([0, 0, 0, 1], [1, 1, 1, 3]):
        before = layer.running_statistics.clone()
        y = layer(bad)
        assert y[:, :3].isnan().all()
        assert y[:, 3].isfinite().all()
        assert torch.equal(layer.running_statistics[:3], before[:3])
        assert layer.num_batches_tracked.tolist() == tracked
        layer(good)
    assert layer.eval()(bad)[[1, 2, 0], [0, 1, 2]].isnan().any(-1).any(-1).all()


@every_manifold
def test_nan_never_reaches_the_statistics(m, setting):
    layer = ManifoldBatchNorm(m, 1, normalize_variance=True).to(setting.dtype)
    x = points(m, 5, dtype=setting.dtype)
    layer(x)
    before = {name: buffer.clone() for name, buffer in layer.named_buffers()}
    x[2] = torch.nan
    assert layer(x).isnan().all()
    assert all(torch.equal(buffer, before[name]) for name, buffer in layer.named_buffers())


def test_the_first_variance_that_exists_seeds_the_running_one():
    m = SPD(2)
    layer, x = ManifoldBatchNorm(m, 1, normalize_variance=True).double(), points(m, 6, spread=0.01)
    layer(x[:1])
    layer(x)
    assert relative_error(layer.running_var[0], m.dist(m.mean(x), x).square().sum() / 5) < 1e-10


def power(x, p):
    values, vectors = torch.linalg.eigh(x)
    return vectors * values.pow(p) @ vectors.mT


def armagnac(x, arithmetic, precision, t, gamma):
    root = power(precision, 0.5)
    phi = root.inverse() @ power(root @ arithmetic @ root, t) @ root.inverse()
    return gamma @ power(phi, -0.5) @ x @ power(phi, -0.5) @ gamma


@interpreted
def test_armagnac_matches_its_formula_under_plain_autograd(setting):
    layer = randomised(ArmagnacBatchNorm(3).to(setting.dtype), 0.5)
    x = points(SPD(3), 7, spread=2, dtype=setting.dtype).requires_grad_()
    seed = torch.randn_like(x)
    symmetric, gamma = (
        (x + x.mT).double() / 2,
        torch.matrix_exp(SPD(3).from_coordinates(layer.bias[0].double()) / 2),
    )
    expected = armagnac(
        symmetric, symmetric.mean(0), symmetric.inverse().mean(0), layer.t.double(), gamma
    )
    y, inputs = layer(x), [x, layer.bias, layer.t_logit]
    assert relative_error(y, expected) < 100 * setting.eps
    for ours, theirs in zip(
        torch.autograd.grad(y, inputs, seed),
        torch.autograd.grad(expected, inputs, seed.double()),
        strict=True,
    ):
        assert relative_error(ours, theirs) < 1000 * setting.eps


@pytest.mark.parametrize(
    ("logit", "mean"), [(-torch.inf, "harmonic"), (0, "gah"), (torch.inf, "arithmetic")]
)
def test_t_runs_from_the_harmonic_to_the_arithmetic_mean(logit, mean, setting):
    layer, x = ArmagnacBatchNorm(3).to(setting.dtype), points(SPD(3), 7, dtype=setting.dtype)
    assert layer.t == 0.5
    layer.t_logit.data.fill_(logit)
    expected = ManifoldBatchNorm(SPD(3), 1, mean=mean, scale=False).to(setting.dtype)(x)
    assert_close(layer(x), expected, 100 * setting.eps)
    assert_close(layer.running_mean[0], SPD(3).mean(x, method=mean), 100 * setting.eps)


def test_a_linear_average_tracks_two_matrices_and_combines_them_afterwards(path):
    layer = ArmagnacBatchNorm(3, momentum=0.25, average="linear").double()
    layer.t_logit.data.fill_(1)
    a, b = points(SPD(3), 2, 5, spread=2)
    layer(a), layer(b)
    arithmetic, precision = (
        0.75 * f(a).mean(0) + 0.25 * f(b).mean(0) for f in (torch.clone, torch.inverse)
    )
    assert_close(
        layer.eval()(a), armagnac(a, arithmetic, precision, layer.t, torch.eye(3).double()), 1e-11
    )


@pytest.mark.parametrize("mean", ["armagnac", "gah", "arithmetic", "harmonic"])
def test_a_closed_form_mean_is_tracked_along_its_geodesic(mean, path):
    m, batches = SPD(3), [points(SPD(3), 5, spread=2) for _ in range(2)]
    layer = ManifoldBatchNorm(m, 1, mean=mean, momentum=0.3).double()
    for x in batches:
        layer(x)
    first, second = (m.mean(x, method=mean) for x in batches)
    assert_close(layer.running_mean[0], m.geodesic(first, second, 0.3), 1e-11)


def test_one_artefact_is_forgotten_far_sooner_than_by_a_linear_average():
    m, x = SPD(3), points(SPD(3), 16, spread=0.1)
    spoiled = torch.cat([1e6 * x[:1], x[1:]])
    errors = []
    for options in ({}, {"average": "linear"}):
        layer = ArmagnacBatchNorm(3, **options).double()
        for batch in (x, spoiled, *[x] * 20):
            layer(batch)
        errors.append(m.dist(layer.running_mean[0], m.mean(x, method="gah")))
    assert errors[0] < 0.2 < 5 < errors[1]


@interpreted
@pytest.mark.parametrize("scale", [False, True])
def test_the_softplus_bias_matches_its_formula_under_plain_autograd(scale, setting):
    layer = ManifoldBatchNorm(SPD(3), 1, bias="softplus", scale=scale).to(setting.dtype)
    nn.init.normal_(layer.bias)
    x = points(SPD(3), 7, dtype=setting.dtype)
    values, vectors = torch.linalg.eigh(SPD(3).from_coordinates(layer.bias[0].double()))
    gamma = vectors * torch.log2(1 + 2**values) @ vectors.mT
    expected = gamma @ ManifoldBatchNorm(SPD(3), 1)(x.double()) @ gamma
    y, seed = layer(x), torch.randn_like(x)
    assert_close(y.double(), expected, 500 * setting.eps)
    ours, theirs = (torch.autograd.grad(z, layer.bias, seed.to(z))[0] for z in (y, expected))
    assert_close(ours, theirs, 500 * setting.eps)


def test_the_softplus_bias_starts_at_the_identity_and_grows_linearly():
    layer, x = ArmagnacBatchNorm(2, bias="softplus"), torch.eye(2).expand(2, 2, 2)
    assert_close(layer(x), x, 1e-6)
    layer.bias.data[0] = SPD(2).to_coordinates(500 * torch.eye(2))
    assert_close(layer(x), 500**2 * x, 1e-5)
    with pytest.raises(ValueError, match="softplus"):
        ManifoldBatchNorm(SPDLogEuclidean(2), 1, bias="softplus")


@pytest.mark.parametrize("scale", [False, True])
@pytest.mark.parametrize("backend", ["plain", "numba"])
def test_matrices_that_rule_the_arithmetic_mean_keep_their_least_eigenvalue(backend, scale):
    x, spikes = points(SPD(8), 16, spread=0.2), torch.randn(2, 8, 1, dtype=torch.float64)
    x[:2] += 1e9 * spikes @ spikes.mT
    whitened = torch.linalg.solve(*map(torch.linalg.cholesky, (x.mean(0), x)))
    with use_backend(backend):
        y = ManifoldBatchNorm(SPD(8), 1, mean="arithmetic", scale=scale).double()(x)
    ratios = torch.linalg.eigvalsh(y)[:, 0] / torch.linalg.svdvals(whitened)[:, -1] ** 2
    assert (ratios - 1).abs().max() < 0.05


def test_no_eigendecomposition_touches_armagnacs_batch(monkeypatch):
    sizes, solver = [], torch.linalg.eigh
    x = points(SPD(3), 50).requires_grad_()
    monkeypatch.setattr(
        torch.linalg, "eigh", lambda x: sizes.append(x.shape[:-2].numel()) or solver(x)
    )
    with use_backend("plain"):
        ArmagnacBatchNorm(3)(x).square().sum().backward()
    assert set(sizes) == {1}


@pytest.mark.parametrize("mean", SPD.estimators)
def test_float64_input_keeps_its_small_eigenvalues_in_the_statistics(mean, path):
    root = with_spectrum([1e-5, 1e-2, 1])
    x = root @ points(SPD(3), 9) @ root
    layer, fresh = (ManifoldBatchNorm(SPD(3), 1, mean=mean) for _ in range(2))
    expected = layer(x)
    fresh.load_state_dict(layer.state_dict())
    assert_close(layer.eval()(x), expected, 1e-4)
    assert torch.equal(fresh.eval()(x), layer(x))


def test_without_momentum_the_statistics_are_torchs_cumulative_ones():
    ours = ManifoldBatchNorm(Euclidean(), 3, momentum=None, normalize_variance=True)
    theirs = nn.BatchNorm1d(3, momentum=None)
    for x in torch.randn(4, 10, 3):
        ours(x), theirs(x)
    assert_close(ours.running_mean, theirs.running_mean, 1e-6)
    assert_close(ours.running_var, theirs.running_var, 1e-6)


@pytest.mark.parametrize("converted", [False, True])
@pytest.mark.parametrize(("m", "mean"), [(SPD(3), "arithmetic"), (SPDLogEuclidean(3), "karcher")])
def test_update_bn_measures_a_loader_afresh(m, mean, converted):
    model = nn.Sequential(ManifoldBatchNorm(m, 1, mean=mean, average="linear")).double()
    batches = points(m, 3, 4)
    model = nn.SyncBatchNorm.convert_sync_batchnorm(model) if converted else model
    model(100 * batches[0])
    averaged = swa_utils.AveragedModel(model.eval())
    swa_utils.update_bn(list(batches), averaged)
    (layer,) = averaged.module
    assert_close(layer.running_mean[0], m.mean(batches.flatten(0, 1), method=mean), 1e-12)
    assert (layer.momentum, layer.num_batches_tracked, model[0].num_batches_tracked) == (0.1, 3, 1)


def test_without_tracking_eval_mode_measures_the_batch():
    layer, x = ArmagnacBatchNorm(3, track_running_stats=False), points(SPD(3), 5)
    assert torch.equal(layer(x), layer.eval()(x))
    assert layer.num_batches_tracked == 0


def test_loops_over_torchs_batch_norms_freeze_ours_and_initialise_nothing():
    layer, x = ManifoldBatchNorm(SPD(3), 1).double(), points(SPD(3), 5)
    layer(3 * x)
    expected = layer.eval()(x)
    (norm,) = [m for m in layer.train().modules() if isinstance(m, nn.modules.batchnorm._BatchNorm)]
    nn.init.ones_(norm.weight).requires_grad_(False)
    norm.track_running_stats = False
    layer(x)
    norm.eval()
    assert not any(m.training for m in layer.modules())
    assert torch.equal(layer(x), expected)
    assert norm.num_features == 1


def test_buffers_that_are_passed_in_get_the_float64_statistics():
    layer, x = ManifoldBatchNorm(SPD(3), 1), points(SPD(3), 5)
    buffers = {name: buffer.clone() for name, buffer in layer.named_buffers()}
    torch.func.functional_call(layer, buffers, x)
    assert_close(buffers["running_statistics"][0, 0], SPD(3).mean(x), 1e-12)
    assert layer.num_batches_tracked == 0


@pytest.mark.parametrize("layer", [ArmagnacBatchNorm(3), ManifoldBatchNorm(SPDLogEuclidean(3), 1)])
def test_a_training_step_may_come_before_an_eval_steps_backward_pass(layer):
    x = points(SPD(3), 5, dtype=torch.float32).requires_grad_()
    layer(x)
    (expected,) = torch.autograd.grad(layer.eval()(x).sum(), x)
    loss = layer(x).sum()
    layer.train()(2 * x)
    assert torch.equal(torch.autograd.grad(loss, x)[0], expected)
