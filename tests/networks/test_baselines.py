"""The baselines of Table 1 as whole networks."""

from functools import partial

import pytest
import torch
from torch.nn.functional import cross_entropy
from torch.testing import assert_close

from manifoldnorm.models.linalg import use_backend
from manifoldnorm.models.networks import (
    LSTM,
    SPDSRU,
    SRU,
    TTGRU,
    TTLSTM,
    ManifoldDCNN,
    MVCNet,
    NormSpec,
    Task,
)

PAPER = Task("clips", (20, 64, 64), 2)
SMALL = Task("clips", (15, 12, 14), 3)
NETWORKS = {
    "mvc-net": MVCNet,
    "manifold-dcnn": ManifoldDCNN,
    "spd-sru": SPDSRU,
    "tt-gru": TTGRU,
    "tt-lstm": TTLSTM,
    "sru": SRU,
    "lstm": LSTM,
}
VARIANTS = NETWORKS | {
    "mvc-net-le-bn": partial(MVCNet, manifold="spd-le", norm=NormSpec("bn")),
    "dcnn-arithmetic": partial(ManifoldDCNN, mean="arithmetic"),
    "dcnn-le": partial(ManifoldDCNN, manifold="spd-le"),
    "spd-sru-arithmetic": partial(SPDSRU, mean="arithmetic", rectify=False),
    "spd-sru-recursive": partial(SPDSRU, mean="recursive"),
}


def each(networks):
    return pytest.mark.parametrize("build", networks.values(), ids=networks)


def clips(count):
    return torch.randint(256, (count, *SMALL.shape), dtype=torch.uint8)


def count(network, *prefixes):
    named = network.named_parameters()
    return sum(p.numel() for name, p in named if name.startswith(prefixes or ""))


@pytest.mark.parametrize(
    ("build", "total", "counted", "printed"),
    [
        (SPDSRU, 1713, ("front_end.conv.conv", "body", "head.1.weight"), 1559),
        (ManifoldDCNN, 2067, ("front_end.conv.conv", "body"), 1517),
        (SRU, 252_342, (), 252_342),  # Table 1 swaps these two
        (LSTM, 159_862, (), 159_862),
    ],
)
def test_parameter_counts(build, total, counted, printed):
    network = build(PAPER)
    assert (count(network), count(network, *counted)) == (total, printed)


@pytest.mark.parametrize(
    ("build", "total", "printed"), [(TTGRU, 199_362, 2240), (TTLSTM, 265_218, 2304)]
)
def test_tensor_train_parameter_counts(build, total, printed):
    assert count(build(PAPER)) == total
    # The printed figure is for three classes, and leaves out the recurrent matrix and the biases.
    assert count(build(Task("clips", PAPER.shape, 3)), "projection.cores", "head.weight") == printed


@each(VARIANTS)
def test_every_parameter_learns_and_the_loss_falls(build):
    network, x, labels = build(SMALL), clips(6), torch.arange(6) % 3
    optimizer, losses = torch.optim.Adam(network.parameters(), 1e-4), []
    for _ in range(2):
        torch.manual_seed(1)  # the same dropout
        losses.append(cross_entropy(network(x), labels))
        losses[-1].backward()
        optimizer.step()
    assert losses[1] < losses[0]
    assert all(0 < p.grad.norm() < torch.inf for p in network.parameters())


@each(VARIANTS)
@pytest.mark.parametrize("training", [True, False])
def test_an_empty_batch_passes_both_ways(build, training):
    network = build(SMALL).train(training)
    before = [buffer.clone() for buffer in network.buffers()]
    logits = network(clips(0))
    logits.sum().backward()
    assert logits.shape == (0, 3)
    assert all(not p.grad.any() for p in network.parameters())
    assert_close(list(network.buffers()), before)


@each(NETWORKS)
def test_blank_clips_and_a_lone_one_stay_finite(build):
    network = build(SMALL)
    for x in (0 * clips(2), clips(1)):
        network(x).square().sum().backward()
    assert all(p.grad.isfinite().all() for p in network.parameters())
    assert network.eval()(clips(1)).isfinite().all()


@each(NETWORKS)
def test_a_prediction_depends_on_neither_its_batch_nor_the_backend(build):
    network, x = build(SMALL).double(), clips(4)
    network(x)
    together = network.eval()(x)
    with use_backend("plain"):
        assert_close(network(x[1:2]), together[1:2], rtol=1e-5, atol=1e-5)


@each(NETWORKS)
def test_other_data_is_refused(build):
    with pytest.raises(ValueError, match="needs video clips, not spd data"):
        build(Task("spd", (1, 20, 3, 3), 2))
    with pytest.raises(ValueError, match=r"expected clips of shape \(15, 12, 14\)"):
        build(SMALL)(clips(2).mT)
