"""Deep networks, plain and residual."""

import doctest

import pytest
import torch
from networks.small import CLIPS, ODFS, TENSORS, arguments

from manifoldnorm.models import SPD, ByDomain, ManifoldConv1d, ManifoldResidual
from manifoldnorm.models.geometry.registry import names_for
from manifoldnorm.models.networks import ManifoldNet, ManifoldResNet, NormSpec, Task

SEQUENCES = Task("spd", (1, 8, 3, 3), 2)


def layers_of(network, kind):
    return [layer for layer in network.modules() if isinstance(layer, kind)]


@pytest.mark.parametrize("kind", [ManifoldNet, ManifoldResNet])
def test_depth_counts_convolutions_and_deals_them_out_to_the_stages(kind):
    network = kind(SEQUENCES, channels=(2, 3), depth=7, padding=1)
    found = [(conv.out_channels, *conv.stride) for conv in layers_of(network, ManifoldConv1d)]
    assert found == [(2, 2), (2, 1), (2, 1), (2, 1), (3, 2), (3, 1), (3, 1)]
    assert len(layers_of(network, ManifoldResidual)) == 5 * (kind is ManifoldResNet)
    with pytest.raises(ValueError, match="depth=1 is too few"):
        kind(SEQUENCES, channels=(2, 3), depth=1)


def gradients(network, task):
    torch.manual_seed(1)
    logits = network(*arguments(network, task, 4, torch.float32))
    loss = torch.nn.functional.cross_entropy(logits, torch.tensor([0, 1, 1, 0]))
    return torch.autograd.grad(loss, [*network.parameters()])


@pytest.mark.parametrize(
    ("task", "manifold", "norm"),
    [(SEQUENCES, "spd", norm) for norm in ("none", "bn", "ln", "in", "le-bn", "armagnac", "domain")]
    + [(SEQUENCES, name, "gn") for name in names_for("spd")]
    + [(CLIPS, "spd-le", "bn"), (TENSORS, "spd-le", "gn"), (ODFS, "sphere", "bn")],
)
def test_any_norm_and_manifold_trains_alike_with_checkpointing(task, manifold, norm):
    found = []
    for checkpoint in (False, True):
        torch.manual_seed(0)
        options = {"manifold": manifold, "norm": NormSpec(norm), "checkpoint": checkpoint}
        network = ManifoldResNet(task, depth=3, **options)
        assert network.capturable == (norm != "domain" and not checkpoint)
        network = ByDomain(network) if norm == "domain" else network
        found.append([*gradients(network, task), *network.buffers()])
    assert all(x.isfinite().all() for x in found[0])
    torch.testing.assert_close(*found)


@pytest.mark.parametrize("norm", ["none", "gn", "bn"])
def test_a_hundred_layers_pass_gradients_as_three_do(norm):
    def first_gradient(depth):
        torch.manual_seed(0)
        network = ManifoldResNet(SEQUENCES, manifold="spd-le", norm=NormSpec(norm), depth=depth)
        return gradients(network, SEQUENCES)[0].norm()

    assert 0.2 < first_gradient(100) / first_gradient(3) < 5


@pytest.mark.parametrize(("head", "is_invariant"), [("distances", True), ("tangent", False)])
def test_only_the_tangent_head_sees_where_a_sample_lies(head, is_invariant):
    network = ManifoldResNet(TENSORS, depth=1, head=head).eval()
    (x,) = arguments(network, TENSORS, 2, torch.float32)
    assert torch.allclose(network(2 * x), network(x), atol=1e-4) == is_invariant


def test_the_docstrings_example_runs():
    scope = globals() | {"SPD": SPD}
    example = doctest.DocTestParser().get_doctest(ManifoldResNet.__doc__, scope, "", None, 0)
    assert doctest.DocTestRunner().run(example) == (0, 2)
