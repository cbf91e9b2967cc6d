"""Domain norm, against batch norm on each domain alone."""

import copy

import pytest
import torch
from library.points import MANIFOLDS, assert_close, gradcheck, points, randomised
from pyriemann.geometry.base import invsqrtm
from pyriemann.geometry.mean import mean_riemann
from torch import nn

from manifoldnorm.models import (
    SPD,
    ByDomain,
    Euclidean,
    ManifoldBatchNorm,
    ManifoldDomainNorm,
    adapting,
)

CASES = [(m, mean) for m in MANIFOLDS for mean in ("karcher", "recursive")]
CASES += [(SPD(3), mean) for mean in ("armagnac", "arithmetic", "harmonic", "gah")]
DOMAIN = torch.tensor([7, -2, 7, 2**40, 7, -2, 7, 2**40, -2, 7])
M = SPD(3)


def trained(manifold=M, **options):
    layer = ManifoldDomainNorm(manifold, 2, **options).double()
    layer(points(manifold, 10, 2), DOMAIN)
    return layer.eval()


@pytest.mark.parametrize("variance", [False, True])
@pytest.mark.parametrize(("manifold", "mean"), CASES, ids=str)
def test_each_domain_gets_what_batch_norm_would_give_it_alone(manifold, mean, variance):
    options = {"mean": mean, "normalize_variance": variance}
    layer = randomised(ManifoldDomainNorm(manifold, 2, prior=0, **options).double())
    alone = ManifoldBatchNorm(manifold, 2, **options).double()
    alone.load_state_dict(dict(layer.named_parameters()), strict=False)
    for _ in range(2):
        x = points(manifold, 10, 2, 3).requires_grad_()
        actual, seed = layer(x, DOMAIN), torch.randn_like(x)
        expected = torch.zeros_like(x)
        for number in DOMAIN.unique():
            expected[number == DOMAIN] = alone(x[number == DOMAIN])
        assert_close(actual, expected, 1e-9)
        if isinstance(manifold, SPD | Euclidean):  # off a surface, gradients are anyone's choice
            assert_close(*(torch.autograd.grad(y, x, seed)[0] for y in (actual, expected)), 1e-8)


def test_it_recentres_as_pyriemann_does():
    x = points(M, 10)
    actual = ManifoldDomainNorm(M, 1, prior=0).eval()(x, DOMAIN).detach()
    for number in DOMAIN.unique():
        own = x[number == DOMAIN].numpy()
        whitener = invsqrtm(mean_riemann(own, tol=1e-12, maxiter=200))
        assert_close(actual[number == DOMAIN], whitener @ own @ whitener, 1e-8)


@pytest.mark.parametrize("training", [True, False])
@pytest.mark.parametrize("mean", ["karcher", "armagnac"])
def test_the_gradient_is_true_where_it_leans_on_other_statistics(mean, training):
    layer = randomised(trained(mean=mean, normalize_variance=True)).train(training)
    domain = torch.tensor([7, 7, 1, 1, 1, -2])
    gradcheck(lambda x: copy.deepcopy(layer)((x + x.mT) / 2, domain), points(M, 6, 2))


@pytest.mark.parametrize("manifold", MANIFOLDS, ids=str)
def test_adapting_stores_what_a_batch_would_have_measured(manifold):
    layer, x = trained(manifold, normalize_variance=True), points(manifold, 6, 2)
    before = copy.deepcopy(layer.state_dict())
    measured = layer(x, 3)
    torch.testing.assert_close(layer.state_dict(), before, rtol=0, atol=0)
    assert_close(layer.adapt(x, 3), measured, 1e-10)
    assert_close(torch.cat([layer(one, 3) for one in x.split(1)]), measured, 1e-10)
    assert not layer.training


def test_one_sample_at_a_time_is_all_at_once_on_a_flat_space():
    x = points(Euclidean(), 9, 2)
    whole = trained(Euclidean(), normalize_variance=True)
    singly = copy.deepcopy(whole)
    whole.adapt(x, 3)
    for one in x.split(1):
        singly.adapt(one, 3)
    torch.testing.assert_close(singly.state_dict(), whole.state_dict())


@pytest.mark.parametrize("count", [1, 4, 400])
def test_a_new_domain_leans_on_the_training_domains_by_its_size(count):
    layer, x = trained(prior=4), 50 * points(M, count, 2)
    usual, own = M.mean(layer.running_mean), M.mean(x)
    layer.adapt(points(M, 30, 2) / 1000, 99)  # which is no training domain
    layer.adapt(x, 3)
    expected = M.geodesic(usual, own, count / (count + 4))
    assert_close(layer.running_mean[layer.domains == 3][0], expected, 1e-9)


@pytest.mark.parametrize(("momentum", "expected"), [(None, 2.5), (0.5, 19 / 7), (1, 3)])
def test_running_statistics_weigh_batches_by_their_size_and_age(momentum, expected):
    layer = ManifoldDomainNorm(Euclidean(), 1, momentum=momentum, prior=0)
    layer(torch.tensor([0.0, 2, 8, 8]), torch.tensor([5, 5, 6, 6]))
    layer(torch.full((6,), 3.0), 5)
    assert_close(layer.running_mean[:, 0], [expected, 8], 1e-6)


def test_a_lone_sample_of_a_known_domain_does_not_collapse_in_training():
    layer, x = trained().train(), 9 * points(M, 1, 2)
    assert M.dist(layer(x, 7), torch.eye(3).double()).min() > 1


def test_an_invalid_point_spoils_only_its_domain_and_no_statistics():
    layer, x = trained(normalize_variance=True).train(), points(M, 10, 2)
    before = layer.running_mean.clone()
    x[0, 0] *= -1
    assert layer(x, DOMAIN)[:, 0].isnan().flatten(1).all(1).equal(DOMAIN == 7)
    assert layer.running_mean.isfinite().all()
    assert (layer.running_mean == before).flatten(1).all(1).equal(layer.domains == 7)


def test_a_fresh_layer_loads_the_domains_and_their_precision():
    layer, fresh, x = trained(), ManifoldDomainNorm(M, 2).eval(), points(M, 10, 2)
    fresh.load_state_dict(layer.state_dict())
    assert fresh(x, DOMAIN).equal(layer(x, DOMAIN))


def test_a_network_hands_the_domains_to_every_layer():
    layers = [ManifoldDomainNorm(M, 2, normalize_variance=True) for _ in range(2)]
    network, x = ByDomain(nn.Sequential(*layers)), points(M, 10, 2)
    with adapting(network):
        adapted = network(x, DOMAIN)
    assert network.training
    network.eval()
    assert_close(layers[1](layers[0](x[:1], 7), 7), adapted[:1], 1e-10)
    assert network(x[:0], DOMAIN[:0]).shape == (0, 2, 3, 3)


@pytest.mark.parametrize("domain", [None, DOMAIN[:3], DOMAIN.double()])
def test_anything_but_a_whole_number_for_each_sample_is_refused(domain):
    with pytest.raises(ValueError, match="domain"):
        trained()(points(M, 10, 2), domain)
