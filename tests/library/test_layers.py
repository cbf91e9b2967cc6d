"""Convolutions, the activation, the head, and SPDNet's layers."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from library.points import (
    MANIFOLDS,
    assert_close,
    gradcheck,
    group_element,
    points,
    tangents,
    with_spectrum,
)
from library.torus import Torus
from sklearn.covariance import shrunk_covariance
from torch.nn import functional

from manifoldnorm.models import (
    SPD,
    BiMap,
    Covariance,
    Euclidean,
    ExpEig,
    LogEig,
    ManifoldConv1d,
    ManifoldConv2d,
    ManifoldConv3d,
    ManifoldFC,
    ReEig,
    TangentLinear,
    TangentReLU,
)
from manifoldnorm.models.linalg import logm

CONVOLUTIONS = {1: ManifoldConv1d, 2: ManifoldConv2d, 3: ManifoldConv3d}
every_manifold = pytest.mark.parametrize("m", [*MANIFOLDS, Torus(2)], ids=str)
every_mean = pytest.mark.parametrize("mean", ["recursive", "karcher"])


@every_manifold
@every_mean
@pytest.mark.parametrize("axes", CONVOLUTIONS)
def test_convolution_is_equivariant(m, mean, axes, path):
    layer = CONVOLUTIONS[axes](m, 2, 3, 2, stride=2, padding=1, mean=mean).double()
    x, g = points(m, 2, 2, *[3] * axes), group_element(m)
    assert_close(layer(m.act(g, x)), m.act(g, layer(x)), 1e-10)


@every_manifold
@every_mean
def test_each_output_is_the_weighted_mean_of_its_window(m, mean, setting):
    layer = ManifoldConv1d(m, 2, 3, 2, stride=2, dilation=3, mean=mean).to(setting.dtype)
    x = points(m, 2, 2, 8, dtype=setting.dtype)
    expected = m.mean(
        x[1, :, [4, 7]].flatten(0, 1), layer.weight[2].flatten().square(), method=mean
    )
    assert_close(layer(x)[1, 2, 2], expected, 100 * setting.eps)


@given(
    data=st.data(),
    axes=st.integers(1, 3),
    mode=st.sampled_from(["replicate", "reflect", "circular"]),
)
def test_euclidean_convolution_is_torchs_with_convex_weights(data, axes, mode):
    def sizes(least, most):
        return data.draw(st.tuples(*[st.integers(least, most)] * axes))

    kernel, stride, dilation = sizes(1, 3), sizes(1, 2), sizes(1, 2)
    padding = "same" if stride == (1,) * axes else sizes(0, 2)
    ours = CONVOLUTIONS[axes](
        Euclidean(), 2, 3, kernel, stride, dilation, padding=padding, padding_mode=mode
    )
    theirs = getattr(torch.nn, f"Conv{axes}d")(
        2, 3, kernel, stride, padding, dilation, bias=False, padding_mode=mode
    )
    theirs.weight.data = functional.normalize(ours.weight.square().flatten(1), 1).view_as(
        ours.weight
    )
    x = torch.randn(2, 2, *sizes(5, 7))
    torch.testing.assert_close(ours(x), theirs(x))


@every_manifold
@every_mean
def test_gradcheck_of_convolution_activation_and_head(m, mean, path):
    layer, x = ManifoldConv1d(m, 2, 2, 2, mean=mean).double(), points(m, 2, 2, 3)
    u = tangents(m, x)

    def function(t, weight):
        y = torch.func.functional_call(layer, {"weight": weight}, m.expmap(x, m.per_point(t) * u))
        return ManifoldFC(m, mean=mean)(m.geodesic(y, TangentReLU(m)(y), 0.5))

    gradcheck(function, torch.zeros(2, 2, 3), layer.weight)


@every_manifold
def test_the_head_is_invariant(m, setting):
    x, g = points(m, 2, 3, 2, dtype=setting.dtype), group_element(m).to(setting.dtype)
    distances = ManifoldFC(m)(x)
    assert_close(ManifoldFC(m)(m.act(g, x)), distances, 1000 * setting.eps)
    assert_close(
        distances[1], m.dist(m.mean(x[1].flatten(0, 1)), x[1]).flatten(), 100 * setting.eps
    )


@every_manifold
def test_the_activation_is_a_relu_on_tangent_coordinates(m, setting):
    x, origin = points(m, 8, dtype=setting.dtype), m.origin(setting.dtype)
    before, after = (m.to_coordinates(m.logmap(origin, z)) for z in (x, TangentReLU(m)(x)))
    assert_close(after, before.relu(), 100 * setting.eps)


@every_manifold
def test_empty_batches_and_single_point_windows(m, path):
    model = torch.nn.Sequential(ManifoldConv1d(m, 1, 2, 1), TangentReLU(m), ManifoldFC(m)).double()
    x = points(m, 2, 1, 3).requires_grad_()
    assert_close(model[0](x), x, 1e-13)
    assert_close(model[0](x[:, 0]), x, 1e-13)
    model(x[:0]).sum().backward()
    assert not x.grad.any()


def test_bimap_stays_orthonormal_under_adam(path):
    layer, x = BiMap(5, 3).double(), points(SPD(5), 4)
    optimizer = torch.optim.Adam(layer.parameters(), 0.1)
    for _ in range(5):
        optimizer.zero_grad()
        layer(x).square().sum().backward()
        optimizer.step()
    assert_close(layer(torch.eye(5, dtype=x.dtype)), torch.eye(3), 1e-12)
    assert_close(layer(x), layer.projection @ x @ layer.projection.T, 1e-12)
    gradcheck(
        lambda x, weight: torch.func.functional_call(layer, {"weight": weight}, x),
        x,
        BiMap(5, 3).weight,
    )


@pytest.mark.interpreted
@pytest.mark.parametrize("scale", [1e-20, 1, 1e20])
def test_reeig_repairs_a_matrix_at_any_scale(scale, setting):
    x = with_spectrum([[-1, 0, 2], [1, 2, 3]])
    y = ReEig(0.01)((x * scale).to(setting.dtype)).double() / scale
    floor = 0.01 * (5 / 3) ** 0.5
    assert_close(
        torch.linalg.eigvalsh(y[0]),
        torch.tensor([floor, floor, 2], dtype=y.dtype),
        30 * setting.eps,
    )
    assert_close(y[1], x[1], 30 * setting.eps)


def test_logeig_flattens_without_changing_lengths():
    x = points(SPD(4), 2, 3)
    assert torch.equal(LogEig()(x), logm(x))
    assert LogEig(flatten=True)(x).shape == (2, 3, 10)
    assert_close(LogEig(flatten=True)(x).norm(dim=-1), logm(x).norm(dim=(-2, -1)), 1e-13)


@pytest.mark.parametrize("flat", [False, True])
def test_expeig_undoes_logeig(flat):
    x = points(SPD(4), 2, 3)
    assert_close(ExpEig(flat)(LogEig(flat)(x)), x, 1e-13)


@pytest.mark.parametrize("scale", [1e-20, 1, 1e20])
def test_a_widening_bimap_adds_the_mean_eigenvalue(scale, setting):
    layer, x = BiMap(3, 5, dtype=setting.dtype), with_spectrum([[1, 2, 6]])
    layer.weight.data += 0.3 * torch.randn(3, 5)
    y = layer((x * scale).to(setting.dtype)).double() / scale
    assert_close(torch.linalg.eigvalsh(y), torch.tensor([[1, 2, 3, 3, 6]]), 100 * setting.eps)
    back = layer.projection.double()
    assert_close(back.T @ y @ back, x, 100 * setting.eps)


def test_a_widening_bimap_keeps_eigenvalues_that_its_weights_could_not_hold():
    spectrum = torch.tensor([1e-10, 1e-5, 1], dtype=torch.float64)
    for _ in range(5):
        y = BiMap(3, 4, dtype=torch.float32)(spectrum.diag())
        assert_close(torch.linalg.eigvalsh(y)[:2] / spectrum[:2], 1, 0.01)


def test_covariance_is_torchs_shrunk_as_in_scikit_learn(setting):
    x = (1e-5 * (5 + torch.randn(2, 3, 4, 30))).to(setting.dtype)
    expected = torch.cov(x[1, 2].double())
    assert_close(1e10 * Covariance()(x)[1, 2], 1e10 * expected, 100 * setting.eps)
    shrunk = torch.tensor(shrunk_covariance(expected.cpu().numpy(), 0.2))
    assert_close(1e10 * Covariance(0.2)(x)[1, 2], 1e10 * shrunk, 100 * setting.eps)
    assert Covariance()(x[:0]).shape == (0, 3, 4, 4)


@every_manifold
def test_the_tangent_head_is_linear_in_the_coordinates(m, setting):
    layer, x = TangentLinear(m, 6, 4, dtype=setting.dtype), points(m, 2, 3, 2, dtype=setting.dtype)
    features = m.to_coordinates(m.logmap(m.origin(x.dtype), x)).flatten(1)
    assert_close(layer(x), functional.linear(features, layer.weight, layer.bias), 100 * setting.eps)
    layer(x[:0]).sum().backward()
    assert not layer.weight.grad.any()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda: ManifoldConv1d(SPD(2), 1, 2, 5)(torch.ones(1, 1, 4, 2, 2)),
            "too small for a kernel",
        ),
        (lambda: ManifoldConv2d(SPD(2), 2, 2, 1)(torch.ones(1, 2, 4, 2, 2)), "with 2 spatial axes"),
        (lambda: ManifoldConv2d(SPD(2), 2, 2, (1, 2, 3)), "kernel_size must be 1 or 2"),
        (lambda: ManifoldConv1d(SPD(2), 2, 2, 1, stride=0), "stride must be"),
        (lambda: ManifoldConv1d(SPD(2), 2, 2, 1, padding="full"), "padding must be"),
        (
            lambda: ManifoldConv1d(SPD(2), 2, 2, 1, padding_mode="zeros"),
            "replicate, reflect, circular",
        ),
        (lambda: ManifoldFC(SPD(2))(torch.ones(4, 1, 2, 2)), "at least 2 points"),
        (lambda: TangentLinear(SPD(2), 3, 2)(torch.ones(4, 2, 2, 2)), "with 3 point"),
        (lambda: Covariance()(torch.ones(4, 100, 8)), "put time in the last axis"),
        (lambda: Covariance(0.1)(torch.ones(4, 8, 1)), "2 time points or more"),
        (lambda: Covariance(2), "from 0 to 1"),
        (lambda: ExpEig(unflatten=True)(torch.ones(5)), "coordinates for some n"),
        (lambda: BiMap(3, 2)(torch.eye(4)), r"\(3, 3\)"),
        (lambda: ReEig(0), "eps must be positive"),
    ],
)
def test_mistakes_say_what_was_expected(call, message):
    with pytest.raises(ValueError, match=message):
        call()
