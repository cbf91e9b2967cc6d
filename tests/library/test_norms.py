"""What every norm does on every manifold."""

from functools import partial

import pytest
import torch
from library.points import (
    MANIFOLDS,
    assert_close,
    gradcheck,
    points,
    randomised,
    tangents,
)
from library.torus import Torus
from torch import nn

from manifoldnorm.models import (
    SPD,
    ArmagnacBatchNorm,
    Euclidean,
    ManifoldBatchNorm,
    ManifoldGroupNorm,
    ManifoldInstanceNorm,
    ManifoldLayerNorm,
    SPDLogEuclidean,
    Sphere,
)

# Each norm for four channels, and the sets that it pools in a tensor (N, 4, P, ...).
NORMS = {
    "batch": (ManifoldBatchNorm, lambda x: x.transpose(0, 1).flatten(1, 2)),
    "group": (
        lambda m, c, **options: ManifoldGroupNorm(m, 2, c, **options),
        lambda x: x.unflatten(1, (2, 2)).flatten(2, 3).flatten(0, 1),
    ),
    "layer": (ManifoldLayerNorm, lambda x: x.flatten(1, 2)),
    "instance": (ManifoldInstanceNorm, lambda x: x.flatten(0, 1)),
}
every_norm = pytest.mark.parametrize("kind", NORMS)
every_manifold = pytest.mark.parametrize("m", [*MANIFOLDS, Torus(2)], ids=str)
interpreted = pytest.mark.interpreted


@every_norm
@every_manifold
def test_a_fresh_norm_only_centres_each_set(kind, m, setting):
    make, sets = NORMS[kind]
    x = points(m, 3, 4, 5, dtype=setting.dtype)
    y = make(m, 4).to(setting.dtype)(x)
    assert_close(m.mean(sets(y), dim=1), m.origin(setting.dtype), 100 * setting.eps)
    assert_close(
        m.dist(sets(y)[:, :1], sets(y)), m.dist(sets(x)[:, :1], sets(x)), 200 * setting.eps
    )


@every_norm
@every_manifold
def test_one_bias_moves_every_mean_to_its_image_of_the_origin(kind, m, path):
    make, sets = NORMS[kind]
    layer = randomised(make(m, 4, share="layer").double())
    y = layer(points(m, 3, 4, 5, spread=0.3))
    expected = m.expmap(m.origin(y.dtype), m.from_coordinates(layer.bias[0]))
    assert_close(m.mean(sets(y), dim=1), expected, 1e-12)


@every_manifold
@pytest.mark.parametrize("share", ["channel", "group", "layer"])
def test_the_steps_are_those_of_algorithms_1_and_3(m, share, path):
    layer = randomised(ManifoldGroupNorm(m, 2, 4, share=share).double())
    x, origin = points(m, 1, 4, 3, spread=0.3), m.origin(torch.float64)
    y = layer(x)
    for channel in range(4):
        owner = {"channel": channel, "group": channel // 2, "layer": 0}[share]
        mean = m.mean(x[0, channel // 2 * 2 :][:2].flatten(0, 1))
        u = m.to_coordinates(m.logmap(origin, m.translate(x[0, channel], mean, None)))
        scaled = m.expmap(origin, m.from_coordinates(u * layer.log_scale[owner].exp()))
        assert_close(
            y[0, channel], m.translate(scaled, None, m.from_coordinates(layer.bias[owner])), 1e-12
        )
    assert layer.log_scale.shape[1] == (1 if m.is_lie_group else m.dim)


@every_norm
@every_manifold
def test_normalised_variance_is_one(kind, m, path):
    make, sets = NORMS[kind]
    y = make(m, 4, normalize_variance=True, eps=0).double()(points(m, 3, 4, 5, spread=0.2))
    assert_close(
        m.dist(m.origin(y.dtype), sets(y)).square().mean(1), 1, 0.02 if "Torus" in str(m) else 1e-11
    )


@every_manifold
@pytest.mark.parametrize("kind", ["batch", "group"])
def test_gradcheck_of_inputs_and_parameters(kind, m, path):
    layer = randomised(NORMS[kind][0](m, 4, normalize_variance=True).double())
    x = points(m, 2, 4, 3)

    def function(t, log_scale, bias):
        moved = m.expmap(x, m.per_point(t) * u)
        return torch.func.functional_call(layer, {"log_scale": log_scale - 1, "bias": bias}, moved)

    u = tangents(m, x)
    gradcheck(function, torch.zeros(2, 4, 3), layer.log_scale, layer.bias)


@pytest.mark.parametrize("spatial", [(), (5,), (3, 2), (2, 3, 2)])
@every_norm
def test_euclidean_norms_are_torchs(kind, spatial, setting):
    if kind == "instance" and not spatial:
        spatial = (2,)
    ours = randomised(NORMS[kind][0](Euclidean(), 4, normalize_variance=True).to(setting.dtype))
    axes = max(len(spatial), 1)
    theirs = {
        "batch": getattr(nn, f"BatchNorm{axes}d")(4),
        "group": nn.GroupNorm(2, 4),
        "layer": nn.LayerNorm((4, *spatial)),
        "instance": getattr(nn, f"InstanceNorm{axes}d")(4, affine=True),
    }[kind].to(setting.dtype)
    shape = (4, *[1] * (theirs.weight.ndim - 1))
    with torch.no_grad():
        theirs.weight.copy_(ours.log_scale.exp().view(shape))
        theirs.bias.copy_(ours.bias.view(shape))

    tolerance = 3000 * setting.eps
    for step, training in enumerate([True, True, True, False]):
        theirs.momentum = 0.1 if step else 1.0  # the first batch seeds ours
        x = 3 * torch.randn(6, 4, *spatial, dtype=setting.dtype) + step
        seed, results = torch.randn_like(x), []
        for layer in (ours, theirs):
            leaf = x.clone().requires_grad_()
            y = layer.train(training)(leaf)
            results.append([y, *torch.autograd.grad(y, [leaf, *layer.parameters()], seed)])
        (y, grad, by_log_scale, by_bias), expected = results
        assert_close(y, expected[0], tolerance)
        assert_close(grad, expected[1], tolerance)
        assert_close(
            by_log_scale[:, 0], (expected[2] * theirs.weight).view(4, -1).sum(1), tolerance
        )
        assert_close(by_bias[:, 0], expected[3].view(4, -1).sum(1), tolerance)
    if kind == "batch":
        assert_close(ours.running_mean, theirs.running_mean, tolerance)
        assert_close(ours.running_var, theirs.running_var, tolerance)
    else:
        assert not list(ours.buffers())


@interpreted
@pytest.mark.parametrize(
    "make",
    [
        partial(ManifoldBatchNorm, SPD(3), 4),
        partial(ManifoldBatchNorm, SPDLogEuclidean(3), 4),
        partial(ArmagnacBatchNorm, 3, 4),
    ],
)
def test_a_norm_does_not_see_the_scale_of_its_input(make, setting):
    scales = torch.tensor([1, 1e-20, 1e-6, 1e20], dtype=torch.float64)[:, None, None]
    x = (points(SPD(3), 6, 1) * scales).to(setting.dtype).requires_grad_()
    layer = make().to(setting.dtype)
    y = layer(x)
    (grad,) = torch.autograd.grad(y, x, torch.randn_like(y[:, :1]).expand_as(y))
    assert_close(y, y[:, :1], 300 * setting.eps)
    assert_close(grad * scales, grad[:, :1], 1000 * setting.eps)
    assert_close(layer.eval()(x), y, 300 * setting.eps)


@interpreted
@every_manifold
def test_one_point_or_identical_points_give_finite_small_gradients(m, setting):
    for count, normalize in [(1, False), (5, True)]:
        layer = randomised(ManifoldBatchNorm(m, 1, normalize_variance=normalize).to(setting.dtype))
        x = points(m, dtype=setting.dtype).expand(count, *m.point_shape)
        u, t = tangents(m, x), torch.zeros(count, dtype=setting.dtype, requires_grad=True)
        y = layer(m.expmap(x, m.per_point(t) * u))
        (grad,) = torch.autograd.grad(y, t, torch.randn_like(y))
        assert_close(
            y, m.expmap(m.origin(y.dtype), m.from_coordinates(layer.bias[0])), 1e4 * setting.eps
        )
        assert grad.abs().max() < (30 * layer.eps**-0.5 if normalize else 1e-3)
        assert all(buffer.isfinite().all() for buffer in layer.buffers())


@every_norm
@every_manifold
def test_an_empty_batch_passes_through(kind, m, setting):
    layer = NORMS[kind][0](m, 4, normalize_variance=True).to(setting.dtype)
    x = torch.empty(0, 4, 3, *m.point_shape, dtype=setting.dtype, requires_grad=True)
    layer(x).sum().backward()
    assert x.grad.shape == x.shape
    assert not any(parameter.grad.any() for parameter in layer.parameters())
    assert kind != "batch" or not layer.num_batches_tracked.any()


@pytest.mark.parametrize("mean", SPD.estimators)
@every_norm
def test_every_estimator_works_in_every_norm(kind, mean, path):
    m, (make, sets) = SPD(3), NORMS[kind]
    y = make(m, 4, mean=mean).double()(points(m, 2, 4, 3))
    assert_close(m.mean(sets(y), dim=1, method=mean), torch.eye(3), 1e-12)


def test_one_channel_may_leave_its_axis_out():
    m, x = SPD(3), points(SPD(3), 5)
    assert torch.equal(ManifoldBatchNorm(m, 1)(x), ManifoldBatchNorm(m, 1)(x[:, None])[:, 0])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ManifoldGroupNorm(SPD(3), 3, 4), "3 groups do not divide 4 channels"),
        (
            lambda: ManifoldBatchNorm(Sphere(3), 1, mean="armagnac"),
            "has no mean 'armagnac'; it has karcher, recursive",
        ),
        (lambda: ManifoldBatchNorm(SPD(3), 1, share="all"), "channel, group, layer"),
        (lambda: ManifoldBatchNorm(SPD(3), 0), "num_channels must be a positive"),
        (lambda: ManifoldBatchNorm(SPD(3), 1, momentum=2), "momentum must be from 0 to 1"),
        (lambda: ManifoldBatchNorm(SPD, 1), r"expected a manifold such as SPD\(3\)"),
        (
            lambda: ManifoldBatchNorm(SPD(3), 2)(torch.ones(5, 3, 3, 3)),
            r"expects \(N, 2, \*spatial, 3, 3\)",
        ),
        (lambda: ManifoldBatchNorm(SPD(3), 1)(torch.ones(5, 4, 4)), r"points of shape \(3, 3\)"),
        (
            lambda: ManifoldBatchNorm(Euclidean(), 1)(torch.ones(2, 1, 2, 2, 2, 2)),
            "0 to 3 spatial axes",
        ),
        (lambda: ManifoldInstanceNorm(SPD(3), 2)(torch.ones(5, 2, 1, 3, 3)), "at least 2 points"),
        (lambda: ManifoldLayerNorm(SPD(3), 1)(torch.ones(5, 3, 3)), "at least 2 points"),
        (lambda: ManifoldGroupNorm(SPD(3), 2, 2)(torch.ones(5, 2, 3, 3)), "at least 2 points"),
        (lambda: SPD(0), "at least 1"),
        (lambda: Sphere(2.5), "whole number"),
    ],
)
def test_mistakes_say_what_was_expected(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()
