"""A region's outside counts in no mean and no norm."""

import copy

import pytest
import torch
from torch import nn

from manifoldnorm.models import (
    SPD,
    ByDomain,
    Euclidean,
    ManifoldAvgPool1d,
    ManifoldBatchNorm,
    ManifoldConv1d,
    ManifoldDomainNorm,
    ManifoldFC,
    ManifoldGroupNorm,
    ManifoldResidual,
    Masked,
    SPDLogEuclidean,
    Sphere,
    TangentLinear,
    TangentReLU,
)
from manifoldnorm.models.networks.mean_tangents import MeanTangents

every_manifold = pytest.mark.parametrize(
    "manifold", [SPD(3), SPDLogEuclidean(3), Sphere(5)], ids=str
)
MASK = torch.tensor([[0, 0, 0, 0, 1, 1, 1, 1, 0], [0, 1, 0, 0, 0, 1, 1, 0, 1]] * 2).bool()
DOMAIN = torch.tensor([3, 3, 5, 3])


def field(manifold, channels=2):
    torch.manual_seed(0)
    return manifold.sample(manifold.origin(), 0.3, 4, channels, 9)


def inside(x):
    """The four points that each sample has inside `MASK`."""
    return x.transpose(1, 2)[MASK].unflatten(0, (4, 4)).transpose(1, 2)


def assert_close(found, expected):
    torch.testing.assert_close(found, expected, rtol=1e-3, atol=1e-4)


@every_manifold
@pytest.mark.parametrize("kind", ["batch", "group", "domain"])
def test_a_norm_gives_what_it_would_for_the_inside_alone(manifold, kind):
    options = {"normalize_variance": True}
    norm = {
        "batch": ManifoldBatchNorm(manifold, 2, **options),
        "group": ManifoldGroupNorm(manifold, 1, 2, **options),
        "domain": ByDomain(ManifoldDomainNorm(manifold, 2, **options)),
    }[kind]
    x, masked = field(manifold), Masked(manifold, copy.deepcopy(norm))
    columns = {"domain": DOMAIN} if kind == "domain" else {}
    for training in (True, True, True, False):
        found = masked.train(training)(x, MASK, **columns)
        assert_close(inside(found), norm.train(training)(inside(x), **columns))
        assert_close(masked.network.state_dict(), norm.state_dict())


@every_manifold
@pytest.mark.parametrize("stride", [1, 2])
def test_a_window_is_the_weighted_mean_of_its_inside(manifold, stride):
    x, conv = field(manifold), ManifoldConv1d(manifold, 2, 3, 3, stride, padding=1, start="uniform")
    found, compared = Masked(manifold, conv)(x.requires_grad_(), MASK), []
    for sample in range(4):
        for place, middle in enumerate(range(0, 9, stride)):
            window = torch.arange(middle - 1, middle + 2).clamp(0, 8)
            kept = MASK[sample, window]
            if kept.any() if stride == 2 else kept[1]:
                points = x[sample][:, window[kept]].flatten(0, 1).expand(3, -1, *x.shape[3:])
                weights = conv.weight[..., kept].flatten(1) ** 2
                mean = manifold.mean(points, dim=1, weights=weights, method="recursive")
                compared.append((found[sample, :, place], mean))
    assert len(compared) == 16
    ours, expected = map(torch.stack, zip(*compared, strict=True))
    assert_close(ours, expected)
    losses = (manifold.squared_dist(y, manifold.origin()).sum() for y in (ours, expected))
    grads = [torch.autograd.grad(loss, [x, conv.weight]) for loss in losses]
    if isinstance(manifold, Sphere):  # a gradient's part along the radius means nothing
        grads = [(g - x * (g * x).sum(-1, keepdim=True), w) for g, w in grads]
    assert_close(*grads)


@every_manifold
def test_pooling_and_the_heads_take_only_the_inside(manifold):
    x = field(manifold)
    pooled = Masked(manifold, ManifoldAvgPool1d(manifold, 9))(x, MASK)
    assert_close(pooled[:, :, 0], manifold.mean(inside(x), dim=2))
    distances = Masked(manifold, ManifoldFC(manifold))(x, MASK).view(4, 2, 9)
    assert_close(inside(distances).flatten(1), ManifoldFC(manifold)(inside(x)))
    assert distances.count_nonzero() == 32
    tangents = MeanTangents(manifold)
    assert_close(Masked(manifold, tangents)(x, MASK), tangents(inside(x)))


def test_a_feature_is_standardised_over_the_samples_that_have_it():
    x, norm = field(SPD(3), 1), ManifoldBatchNorm(Euclidean(), 9, normalize_variance=True)
    distances = Masked(SPD(3), ManifoldFC(SPD(3)))(x, MASK)
    found = Masked(SPD(3), nn.Sequential(ManifoldFC(SPD(3)), norm))(x, MASK)
    own = distances[::2, 4]
    assert_close(found[::2, 4], (own - own.mean()) / (own.var(correction=0) + norm.eps).sqrt())
    assert_close((norm.running_mean[4], norm.running_var[4]), (own.mean(), own.var()))
    assert not found[~MASK].any()
    assert norm.num_batches_tracked.tolist() == MASK.any(0).tolist()
    assert (norm.running_var[~MASK.any(0)] == 1).all()


@every_manifold
@pytest.mark.parametrize("checkpoint", [False, True])
def test_neither_the_outsides_values_nor_its_extent_matter(manifold, checkpoint):
    x = field(manifold)
    block = nn.Sequential(
        ManifoldBatchNorm(manifold, 2),
        TangentReLU(manifold),
        ManifoldConv1d(manifold, 2, 2, 3, padding=1, start="uniform"),
    )
    body = nn.Sequential(
        ManifoldResidual(manifold, block, 0.5, checkpoint=checkpoint),
        ManifoldConv1d(manifold, 2, 2, 3, 2, padding=1, start="uniform"),
        ManifoldGroupNorm(manifold, 1, 2),
    )
    network = Masked(manifold, nn.Sequential(body, ManifoldFC(manifold)))

    def results(x, mask):
        y = network(x := x.clone().requires_grad_(), mask).view(4, 2, -1)[..., :5]
        grad, *others = torch.autograd.grad(y.square().sum(), [x, *network.parameters()])
        assert not grad.transpose(1, 2)[~mask].any()
        return y, grad[:, :, :9], others

    mask = MASK & (torch.arange(9) < 7)
    expected = results(x, mask)
    x.transpose(1, 2)[~mask] = torch.nan
    torch.testing.assert_close(results(x, mask), expected, rtol=0, atol=0)
    assert_close(results(torch.cat([x, x], 2), torch.cat([mask, ~mask & mask], 1)), expected)


def test_a_tangent_head_learns_nothing_outside():
    head = TangentLinear(SPD(3), 9, 1)
    Masked(SPD(3), head)(field(SPD(3), 1), MASK[0]).sum().backward()
    assert head.weight.grad.view(9, 6).any(1).tolist() == MASK[0].tolist()


def test_a_mask_that_does_not_fit_is_refused():
    x, norm = field(SPD(3)), ManifoldGroupNorm(SPD(3), 1, 2)
    for mask in (MASK.float(), MASK[:, 1:]):
        with pytest.raises(ValueError, match="a boolean mask"):
            Masked(SPD(3), norm)(x, mask)
    with pytest.raises(ValueError, match=r"no mask has the spatial shape \(3, 3\)"):
        Masked(SPD(3), nn.Sequential(nn.Unflatten(2, (3, 3)), norm))(x, MASK)
