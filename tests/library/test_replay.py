"""A layer that is replayed from a recording does what it does call by call."""

import copy
import gc
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import pytest
import torch
from library.points import assert_close, points
from torch.nn.utils import prune
from torch.utils._python_dispatch import is_in_torch_dispatch_mode
from torch.utils.checkpoint import checkpoint

from manifoldnorm.models import (
    SPD,
    ConvergenceWarning,
    Hyperbolic,
    ManifoldBatchNorm,
    ManifoldDomainNorm,
    ManifoldFC,
    ManifoldGroupNorm,
    ManifoldInstanceNorm,
    ManifoldLayerNorm,
    SPDLogEuclidean,
    SpecialOrthogonal,
    Sphere,
)
from manifoldnorm.models.geometry.means import solvers
from manifoldnorm.models.linalg import use_backend
from manifoldnorm.models.linalg.engine.cpu import threads
from manifoldnorm.models.linalg.engine.replay import call

LAYERS = {
    "batch": lambda m, **options: ManifoldBatchNorm(m, 2, momentum=None, **options),
    "group": lambda m, **options: ManifoldGroupNorm(m, 2, 2, **options),
    "layer": lambda m, **options: ManifoldLayerNorm(m, 2, **options),
    "instance": lambda m, **options: ManifoldInstanceNorm(m, 2, **options),
    "domain": lambda m, **options: ManifoldDomainNorm(m, 2, **options),
}
MEANS = [(SPD(3), mean) for mean in SPD.estimators if mean != "recursive"]
MEANS += [(m, "karcher") for m in (SPDLogEuclidean(3), Sphere(4), SpecialOrthogonal(3))]


@pytest.fixture(autouse=True)
def recordings(monkeypatch):
    monkeypatch.setattr(call, "_recordings", fresh := {})
    return fresh


def step(layer, x):
    x = x.clone().requires_grad_()
    layer.zero_grad()
    y = layer(x, torch.tensor([4, 4, 1, 1, 1])) if hasattr(layer, "domains") else layer(x)
    y.backward(torch.arange(y.numel()).view(y.shape).to(y).sin())
    grads = [p.grad for p in layer.parameters() if p.grad is not None]
    return [y, x.grad, *grads, *(buffer.double() for buffer in layer.buffers())]


def assert_as_plain(layer, twin, x):
    found = step(layer, x)
    with use_backend("plain"):
        for ours, expected in zip(found, step(twin, x), strict=True):
            assert_close(ours, expected, 1e-8)


@pytest.mark.parametrize("kind", LAYERS)
@pytest.mark.parametrize(("m", "mean"), MEANS, ids=str)
def test_every_norm_is_replayed_and_equals_the_plain_path(m, mean, kind, recordings):
    layer = LAYERS[kind](m, mean=mean, normalize_variance=kind in ("batch", "domain")).double()
    for parameter in layer.parameters():
        parameter.data.normal_(0, 0.2)
    twin = copy.deepcopy(layer)
    for training, spread in [(True, 0.1), (True, 0.6), (False, 0.3)]:
        x = points(m, 5, 2, 3, spread=spread)
        assert_as_plain(layer.train(training), twin.train(training), x)
    assert recordings and None not in recordings.values()


@pytest.mark.parametrize("m", [SPD(3), Sphere(4), Hyperbolic(3)], ids=str)
def test_a_mean_is_replayed_with_new_points_and_weights(m, recordings):
    def measured(*operands):
        x, weights = (each.clone().requires_grad_() for each in operands)
        mean = m.mean(x, weights=weights)
        return [mean, *torch.autograd.grad(mean.sin().sum(), [x, weights])]

    for spread in (0.1, 0.6):
        operands = points(m, 5, spread=spread), torch.rand(5, dtype=torch.float64) + 0.1
        found = measured(*operands)
        with use_backend("plain"):
            for ours, expected in zip(found, measured(*operands), strict=True):
                assert_close(ours, expected, 1e-8)
    assert recordings and None not in recordings.values()


@pytest.mark.parametrize("layer", [ManifoldBatchNorm(SPD(3), 2), ManifoldFC(SPD(3))], ids=str)
def test_a_later_call_launches_nothing_from_python(layer, monkeypatch):
    step(layer, points(SPD(3), 5, 2).float())
    monkeypatch.setattr(threads, "launch", None)
    assert step(layer, points(SPD(3), 5, 2).float())[1].isfinite().all()


def test_a_changed_setting_is_followed():
    layer, twin = (ManifoldBatchNorm(SPD(2), 1, normalize_variance=True).double() for _ in "ab")
    shared = torch.tensor(0.3, dtype=torch.float64)
    for name, value in [("eps", 1e-5), ("eps", 1), ("momentum", 0.5), *[("momentum", shared)] * 2]:
        for each in (layer, twin):
            setattr(each, name, value)
        shared *= 2**0.5
        assert_as_plain(layer, twin, points(SPD(2), 4))


def test_a_schedule_or_a_copy_is_not_recorded_again(recordings):
    layer = ManifoldBatchNorm(SPD(2), 1)
    for layer.momentum in (0.1, 0.2, 0.3):
        copy.deepcopy(layer)(points(SPD(2), 4))
    assert len(recordings) == 1


def test_a_pruned_parameter_keeps_its_gradient():
    layer, twin = (prune.identity(ManifoldBatchNorm(SPD(2), 1).double(), "bias") for _ in "ab")
    assert_as_plain(layer, twin, points(SPD(2), 4))
    assert layer.bias_orig.grad.abs().max() > 0


def test_calls_do_not_share_what_they_keep():
    layer, (x, y) = ManifoldBatchNorm(SPD(2), 1).double(), points(SPD(2), 2, 4)
    expected = torch.autograd.grad(layer(x.requires_grad_()).square().sum(), x)[0]
    loss = layer(x).square().sum()
    layer(y).zero_()
    for _ in range(2):
        assert torch.equal(torch.autograd.grad(loss, x, retain_graph=True)[0], expected)


def test_the_first_call_may_be_checkpointed_or_in_inference_mode():
    layer, x = ManifoldLayerNorm(SPD(2), 2).double(), points(SPD(2), 3, 2).requires_grad_()
    with torch.inference_mode():
        expected = layer(x)
    y = checkpoint(layer, x, use_reentrant=False)
    assert torch.equal(y, expected)
    assert torch.equal(*(torch.autograd.grad(z.square().sum(), x)[0] for z in (y, layer(x))))


def test_a_mean_that_stops_short_is_reported(monkeypatch):
    monkeypatch.setattr(solvers, "MAX_ITERATIONS", 2)
    with pytest.warns(ConvergenceWarning, match="in 2 iterations"):
        ManifoldBatchNorm(SPD(3), 1)(points(SPD(3), 6, spread=2))


def test_threads_change_nothing():
    layer, x, before = (
        ManifoldLayerNorm(SPD(8), 2),
        points(SPD(8), 9, 2, 70),
        torch.get_num_threads(),
    )
    found = []
    try:
        for count in (1, 2):
            torch.set_num_threads(count)
            found.append(step(layer, x))
    finally:
        torch.set_num_threads(before)
    assert all(map(torch.equal, *found))


def test_a_gradient_of_another_layout_is_refused():
    y = ManifoldLayerNorm(SPD(2), 2)(points(SPD(2), 3, 2))
    y.grad_fn.register_prehook(lambda grads: setattr(grads[0], "data", grads[0].float()))
    with pytest.raises(RuntimeError, match=r"expected a torch\.float64 tensor"):
        y.backward(torch.ones_like(y))


@pytest.mark.parametrize("tracks", [True, False])
def test_autograd_learns_of_overwritten_statistics(tracks):
    layer, x = ManifoldBatchNorm(SPD(2), 1).double(), points(SPD(2), 4)
    layer.track_running_stats = tracks
    loss = (x.requires_grad_() * layer.running_statistics).sum()
    layer(x)
    with pytest.raises(RuntimeError, match="inplace") if tracks else nullcontext():
        loss.backward()


def test_a_recording_that_fails_keeps_no_tensor():
    made = []

    def unrecordable(x):
        y = x.exp()
        made.append(weakref.ref(y))
        return [y.cumsum(0)]

    assert call.replayed(unrecordable, "key", [torch.ones(3, requires_grad=True)]) is None
    gc.collect()
    assert made[0]() is None


def test_threads_that_record_leave_torch_as_it_was():
    """Unless they take turns, the first to start is the first to end."""
    inside = [threading.Event(), threading.Event()]

    def record(k):
        def function(x):
            inside[k].set()
            inside[1].wait(0.3) if k == 0 else first.result()
            return [x.exp()]

        return call.replayed(function, k, [torch.zeros(3)])[0]

    with ThreadPoolExecutor(2) as pool:
        first = pool.submit(record, 0)
        inside[0].wait(60)
        assert pool.submit(record, 1).result().tolist() == [1, 1, 1]
    assert not is_in_torch_dispatch_mode()


def test_the_recordings_memory_is_bounded(recordings, monkeypatch):
    layer = ManifoldBatchNorm(SPD(2), 1)
    layer(points(SPD(2), 4))
    monkeypatch.setattr(call, "_MOST_BYTES", 2.5 * next(iter(recordings.values())).nbytes)
    for count in range(5, 10):
        layer(points(SPD(2), count))
        assert 1 <= len(recordings) <= 3


def test_a_bad_input_has_one_error():
    with pytest.raises(ValueError, match="expects") as caught:
        ManifoldBatchNorm(SPD(2), 2)(points(SPD(2), 4, 3))
    assert caught.value.__context__ is None


def test_a_batch_norm_may_be_made_and_trained_in_inference_mode():
    with torch.inference_mode():
        layer = ManifoldBatchNorm(SPD(2), 1)
        layer(points(SPD(2), 4))
    assert layer.num_batches_tracked == 1
