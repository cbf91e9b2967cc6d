"""ManifoldNet and its norms, as the presets build them."""

import pytest
import torch
from library.points import assert_close, points, relative_error

from manifoldnorm.models import SPD, ManifoldConv1d, SPDLogEuclidean, Sphere, TangentReLU
from manifoldnorm.models.linalg import use_backend
from manifoldnorm.models.networks import ManifoldNet, NormSpec, Task

CLIPS = Task("clips", (20, 64, 64), 2)
ODFS = Task("sphere", (1, 32, 32, 32, 362), 2)


def count(network):
    return sum(parameter.numel() for parameter in network.parameters())


def test_parameter_counts_stay_within_the_papers():
    assert count(ManifoldNet(CLIPS)) == 208 + 492 + 34
    three = Task("clips", CLIPS.shape, 3)
    assert count(ManifoldNet(three, norm=NormSpec("gn"))) == 751 + 2 * (36 + 36) <= 1072
    assert count(ManifoldNet(three, norm=NormSpec("bn"))) <= 1052
    assert count(ManifoldNet(CLIPS, manifold="spd-le", norm=NormSpec("le-bn"))) == 734 + 2 * (
        1 + 36
    )
    for kind, limit in [("none", 100_000), ("bn", 158_000), ("gn", 160_000)]:
        assert count(ManifoldNet(ODFS, manifold="sphere", norm=NormSpec(kind), padding=1)) < limit


@pytest.mark.parametrize("kind", ["none", "bn", "gn", "ln", "in", "le-bn", "armagnac"])
def test_a_step_on_the_kernels_equals_one_on_the_plain_path(kind):
    network = ManifoldNet(Task("clips", (15, 20, 20), 3), norm=NormSpec(kind)).double()
    clips, gradients = torch.randint(0, 256, (4, 15, 20, 20), dtype=torch.uint8), []
    for backend in ("numba", "plain"):
        with use_backend(backend):
            loss = torch.nn.functional.cross_entropy(network(clips), torch.tensor([0, 1, 2, 0]))
        gradients.append(
            torch.cat([g.flatten() for g in torch.autograd.grad(loss, [*network.parameters()])])
        )
    assert relative_error(*gradients) < 1e-8


def test_staying_in_logarithms_changes_nothing():
    m, x = SPDLogEuclidean(3), points(SPD(3), 4, 1, 7)
    network = ManifoldNet(Task("spd", (1, 7, 3, 3), 2), manifold="spd-le", channels=(2, 2)).double()
    layers = torch.nn.Sequential(
        ManifoldConv1d(m, 1, 2, 3, 2),
        torch.nn.Identity(),
        TangentReLU(m),
        ManifoldConv1d(m, 2, 2, 3, 2),
    ).double()
    layers.load_state_dict(network.body.state_dict())
    assert_close(m.from_chart(network.body(m.to_chart(x))), layers(x), 1e-12)


def test_blank_clips_and_uniform_volumes_give_finite_gradients():
    blank = ManifoldNet(CLIPS, norm=NormSpec("gn")), torch.zeros(2, *CLIPS.shape, dtype=torch.uint8)
    task = Task("sphere", (1, 4, 4, 4, 20), 2)
    uniform = (
        ManifoldNet(task, manifold="sphere", norm=NormSpec("bn"), padding=1),
        Sphere(19).origin().expand(2, *task.shape),
    )
    for network, x in (blank, uniform):
        network(x).square().sum().backward()
        assert all(parameter.grad.isfinite().all() for parameter in network.parameters())


@pytest.mark.parametrize(
    ("task", "options", "message"),
    [
        (ODFS, {"manifold": "sphere", "norm": NormSpec("armagnac")}, "needs SPD matrices"),
        (ODFS, {"manifold": "sphere", "norm": NormSpec("le-bn")}, "needs SPD matrices"),
        (ODFS, {"manifold": "spd"}, "does not fit sphere data"),
        (CLIPS, {"norm": NormSpec("gn", group_size=3)}, "groups of 3 do not divide 4"),
        (CLIPS, {"channels": (4, 4, 4, 4)}, "too small for a kernel"),
        (Task("spd", (1, 5, 5), 2), {}, "1 to 3 spatial axes"),
    ],
)
def test_a_combination_without_meaning_is_refused(task, options, message):
    with pytest.raises(ValueError, match=message):
        ManifoldNet(task, **options)


def test_with_group_norm_and_a_layer_norm_in_the_head_nothing_depends_on_the_batch():
    network = ManifoldNet(Task("spd", (1, 20, 3, 3), 2), norm="gn", head_norm="ln").double()
    x = SPD(3).sample(torch.eye(3).double(), 0.3, 4, 1, 20)
    torch.testing.assert_close(network(x)[:1], network(x[:1]))


@pytest.mark.parametrize(("stride", "is_kept"), [(1, True), (2, False)])
def test_a_fresh_stride_over_a_field_averages_its_noise(stride, is_kept):
    x = SPD(3).sample(torch.eye(3), 0.1, 4, 1, 7, 7, 7)
    first = ManifoldNet(Task("spd", x.shape[1:], 2), channels=[1], stride=stride).body[0]
    before, after = (SPD(3).dist(each, torch.eye(3)).mean() for each in (x, first(x)))
    assert (after > before / 2) == is_kept
