"""What deep networks are built of: the convolution's start, residuals, pooling and dropout."""

import copy

import pytest
import torch
from library.points import MANIFOLDS, assert_close, gradcheck, group_element, points, randomised
from library.torus import Torus
from torch import nn

from manifoldnorm import models
from manifoldnorm.models import (
    SPD,
    ByDomain,
    Euclidean,
    ManifoldAvgPool1d,
    ManifoldAvgPool2d,
    ManifoldBatchNorm,
    ManifoldConv1d,
    ManifoldConv2d,
    ManifoldDomainNorm,
    ManifoldDropout,
    ManifoldResidual,
    TangentReLU,
)

every_manifold = pytest.mark.parametrize("m", [*MANIFOLDS, Torus(2)], ids=str)


def test_twelve_fresh_convolutions_keep_the_signal_that_uniform_ones_lose():
    m, x = SPD(3), points(SPD(3), 4, 4, 12)

    def kept(start):
        stack = [ManifoldConv1d(m, 4, 4, 3, padding=1, start=start) for _ in range(12)]
        y = nn.Sequential(*stack)(x)
        return m.dist(y[:, :, 1:], y[:, :, :-1]).mean() / m.dist(x[:, :, 1:], x[:, :, :-1]).mean()

    assert kept("identity") > 0.4
    assert kept("uniform") < 0.05


def test_fresh_outputs_choose_different_points_from_the_middle_outwards():
    layer = ManifoldConv2d(SPD(2), 2, 10, 3)
    shares = nn.functional.normalize(layer.weight.flatten(1), dim=1).square()
    chosen = shares.argmax(1).tolist()
    assert chosen[:2] == [4, 13]
    assert sorted(index % 9 for index in chosen[2:]) == [1, 1, 3, 3, 5, 5, 7, 7]
    assert shares.amax(1).min() > 0.9
    assert shares.min() > 0


@every_manifold
def test_a_residual_goes_its_step_along_the_geodesic(m, setting):
    block = ManifoldConv1d(m, 2, 2, 2, padding="same", start="uniform")
    layer, x = ManifoldResidual(m, block, 0.25), points(m, 2, 2, 3, dtype=setting.dtype)
    whole, step = m.dist(x, block(x)), layer.step_logit.to(x.dtype).sigmoid()
    assert_close(layer.step, torch.tensor(0.25), 1e-6)
    assert_close(m.dist(x, layer(x)), step * whole, 1000 * setting.eps)
    assert_close(m.dist(layer(x), block(x)), (1 - step) * whole, 1000 * setting.eps)


@every_manifold
def test_residuals_and_pooling_are_equivariant(m):
    block = ManifoldConv1d(m, 2, 2, 3, padding=1)
    model = nn.Sequential(ManifoldResidual(m, block), ManifoldAvgPool1d(m, 3, 1)).double()
    x, g = points(m, 2, 2, 4), group_element(m)
    assert_close(model(m.act(g, x)), m.act(g, model(x)), 1e-9)


def test_gradcheck_of_a_residual_and_pooling(path):
    m = SPD(2)
    model = nn.Sequential(ManifoldResidual(m, TangentReLU(m)), ManifoldAvgPool1d(m, 3))

    def function(x, logit):
        return torch.func.functional_call(model, {"0.step_logit": logit}, x)

    gradcheck(function, points(m, 2, 1, 3), torch.tensor(0.3))


@pytest.mark.parametrize("kind", [ManifoldBatchNorm, ManifoldDomainNorm])
def test_checkpointing_changes_no_gradient_and_no_statistic(kind, path):
    m = SPD(3)
    block = nn.Sequential(
        kind(m, 2, normalize_variance=True), ManifoldDropout(m, 0.2), ManifoldConv1d(m, 2, 2, 1)
    )
    plain = ByDomain(ManifoldResidual(m, randomised(block))).double()
    saving = copy.deepcopy(plain)
    saving.network.checkpoint = True
    for step in range(3):  # a domain norm's later steps depend on its statistics
        x, found = points(m, 4, 2, 3).requires_grad_(), []
        for model in (plain, saving):
            torch.manual_seed(step)
            y = model(x, torch.tensor([0, 1, 1, step]))
            gradients = torch.autograd.grad(y.square().sum(), [x, *model.parameters()])
            found.append([y, *gradients, *model.buffers()])
        torch.testing.assert_close(*found, rtol=1e-12, atol=1e-12)


def test_checkpointing_keeps_nothing_from_inside_the_block():
    m, x = SPD(3), points(SPD(3), 7, 2, 5).requires_grad_()

    def kept(checkpoint):
        block = nn.Sequential(ManifoldConv1d(m, 2, 11, 1), ManifoldConv1d(m, 11, 2, 1))
        sizes = []
        with torch.autograd.graph.saved_tensors_hooks(
            lambda saved: sizes.append(saved.numel()) or saved, lambda saved: saved
        ):
            ManifoldResidual(m, block, checkpoint=checkpoint)(x)
        return sum(sizes)

    assert kept(True) < 5.5 * x.numel() < kept(False)  # the size of the 11 channels


@pytest.mark.parametrize("axes", [1, 2, 3])
def test_euclidean_pooling_is_torchs(axes):
    x = torch.randn(2, 3, *[7] * axes)
    for sizes in [(2,), (3, 2)]:
        ours = getattr(models, f"ManifoldAvgPool{axes}d")(Euclidean(), *sizes)
        torch.testing.assert_close(ours(x), getattr(nn, f"AvgPool{axes}d")(*sizes)(x))


@every_manifold
def test_pooling_gives_the_mean_of_each_window(m, setting):
    layer, x = ManifoldAvgPool2d(m, 2), points(m, 2, 3, 2, 4, dtype=setting.dtype)
    assert_close(layer(x)[1, 2, 0, 1], m.mean(x[1, 2, :, 2:].flatten(0, 1)), 100 * setting.eps)
    assert layer(x[:, 0]).shape == (2, 1, 1, 2, *m.point_shape)
    assert layer(x[:0]).shape == (0, 3, 1, 2, *m.point_shape)


@every_manifold
def test_dropout_multiplies_logarithms_by_torchs_mask(m, setting):
    layer, origin = ManifoldDropout(m, 0.25), m.origin(setting.dtype)
    x = points(m, 4, 3, 2, spread=0.3, dtype=setting.dtype).requires_grad_()
    torch.manual_seed(1)
    y = layer(x)
    torch.manual_seed(1)
    mask = nn.functional.dropout(x.new_ones(4, 3, 2), 0.25)
    assert not mask.all()
    assert_close(m.logmap(origin, y), m.per_point(mask) * m.logmap(origin, x), 1000 * setting.eps)
    y.square().sum().backward()
    assert x.grad.isfinite().all()
    assert layer.eval()(x) is x


def test_dropout_of_whole_channels():
    y = ManifoldDropout(Euclidean(), whole_channels=True)(torch.ones(8, 4, 5, 5))
    assert (y == y[:, :, :1, :1]).all()
    assert y.unique().tolist() == [0, 2]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ManifoldConv1d(SPD(2), 1, 2, 3, start="zero"), "identity, uniform"),
        (lambda: ManifoldResidual(SPD(2), nn.Identity(), 1), "between 0 and 1"),
        (
            lambda: ManifoldResidual(SPD(2), ManifoldAvgPool1d(SPD(2), 2))(points(SPD(2), 1, 1, 2)),
            "must keep the shape",
        ),
        (lambda: ManifoldAvgPool2d(SPD(2), 2)(points(SPD(2), 4, 4)), "with 2 spatial axes"),
        (lambda: ManifoldAvgPool1d(SPD(2), 5)(points(SPD(2), 1, 1, 4)), "too small for a kernel"),
        (lambda: ManifoldDropout(SPD(2), 1.5), "probability"),
    ],
)
def test_mistakes_say_what_was_expected(call, message):
    with pytest.raises(ValueError, match=message):
        call()
