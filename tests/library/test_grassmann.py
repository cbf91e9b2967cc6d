"""Subspaces whose principal angles are known: tiny, repeated, or right angles."""

import math

import pytest
import torch
from library.points import assert_close, gradcheck, points, relative_error, rotations

from manifoldnorm.models import ManifoldBatchNorm
from manifoldnorm.models.geometry import Grassmann

M = Grassmann(5, 2)


def apart(angles, frames):
    """Two subspaces, and the logarithm of the second at the first."""
    angles = torch.tensor(angles, dtype=torch.float64)
    inside, outside = frames[..., :2], frames[..., 2:4]
    half = inside * angles @ outside.mT
    turned = inside * angles.cos() + outside * angles.sin()
    return inside @ inside.mT, turned @ turned.mT, half + half.mT


@pytest.mark.parametrize("angles", [(0, 1), (0.7, 0.7), (1e-4, 3e-4), (0.2, 1.55)], ids=str)
def test_distances_and_logarithms_are_the_principal_angles(angles, setting):
    x, y, log = (z.to(setting.dtype) for z in apart(angles, rotations(5, 10)))
    assert_close(M.dist(x, y), math.sqrt(2) * math.hypot(*angles), 20 * setting.eps)
    assert_close(M.logmap(x, y), log, 20 * setting.eps)


def test_tiny_angles_keep_their_relative_accuracy(setting):
    x, y, log = apart((1e-6, 3e-6), torch.eye(5, dtype=torch.float64))
    assert relative_error(M.logmap(x.to(setting.dtype), y.to(setting.dtype)), log) < 9 * setting.eps


def test_gradients_at_repeated_angles(path):
    x, y, _ = apart((0.7, 0.7), rotations(5, 2))
    gradcheck(M.logmap, x, y)
    gradcheck(M.dist, x, y)


@pytest.mark.parametrize("gap", [0, 1e-12, 1e-5])
def test_a_right_angle_gets_one_of_its_geodesics(gap, setting):
    frames = torch.cat([rotations(5, 50), torch.eye(5)[None]])
    x, y, _ = (z.to(setting.dtype) for z in apart((0.3, math.pi / 2 - gap), frames))
    tolerance = 10 * setting.eps ** (2 / 3)
    assert_close(M.expmap(x, M.logmap(x, y)), y, tolerance)
    assert_close(M.dist(x, M.mean(torch.stack([x, y]))), M.dist(x, y) / 2, tolerance)
    assert_close(M.translate(y, y, None), M.origin(), tolerance)


def test_several_right_angles_give_a_geodesic_or_rarely_nan(setting):
    x, y, _ = (z.to(setting.dtype) for z in apart([math.pi / 2] * 2, rotations(5, 200)))
    errors = (M.expmap(x, M.logmap(x, y)) - y).abs().amax((1, 2))
    assert errors.isnan().sum() < 20
    assert errors.nan_to_num().max() < setting.eps ** (1 / 3)


def test_the_mean_of_subspaces_from_everywhere_converges(setting):
    x = M.from_basis(torch.randn(30, 4, 5, 2, dtype=setting.dtype))
    assert_close(M.logmap(M.mean(x), x).mean(0), 0, 100 * setting.eps)


def test_scaling_stops_short_of_a_right_angle(setting):
    x, origin = points(M, 6, dtype=setting.dtype), M.origin(setting.dtype)
    scaled = M.affine(x, origin, torch.tensor([50.0], dtype=x.dtype), None)
    before, after = (M.to_coordinates(M.log_origin(z)) for z in (x, scaled))
    assert_close(torch.cosine_similarity(before, after, -1), 1, 1e-4)


@pytest.mark.parametrize("scale", [1e-20, 1, 1e20])
def test_any_basis_gives_the_projector(scale, setting):
    frames = rotations(5, 4)[..., :2]
    basis = frames @ torch.tensor([[1, 1], [0, 0.02]], dtype=torch.float64) * scale
    assert_close(M.from_basis(basis.to(setting.dtype)), frames @ frames.mT, 200 * setting.eps)
    gradcheck(M.from_basis, basis / scale)


def test_dependent_columns_give_nan(setting):
    lines = torch.randn(200, 5, 1, dtype=setting.dtype)
    assert M.from_basis(lines * lines.new_tensor([1, 3.3])).isnan().all()


def test_what_is_no_projector_of_this_rank_gives_nan(setting):
    x = points(M, 4, dtype=setting.dtype)
    for wrong in (2 * x, torch.eye(5) - x, 0.5 * x + 0.2 * torch.eye(5)):
        assert M.dist(x, wrong).isnan().all()
        assert M.mean(wrong).isnan().all()
        for scale in (False, True):
            assert ManifoldBatchNorm(M, 1, scale=scale).eval()(wrong).isnan().all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Grassmann(3, 3), "p from 1 to n - 1 = 2"),
        (lambda: Grassmann(3, 0), "p from 1"),
        (lambda: M.from_basis(torch.ones(2, 5)), r"bases of shape \(5, 2\)"),
        (lambda: M.dist(M.origin(), torch.ones(5, 2)), "from_basis"),
    ],
)
def test_mistakes_say_what_was_expected(call, message):
    with pytest.raises(ValueError, match=message):
        call()
