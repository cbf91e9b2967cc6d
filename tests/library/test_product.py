"""A product is its factors, side by side."""

import pytest
import torch
from library.points import assert_close, points, randomised
from library.torus import Torus

from manifoldnorm.models import (
    SPD,
    Euclidean,
    ManifoldBatchNorm,
    ManifoldConv1d,
    SpecialOrthogonal,
    Sphere,
    synchronize_batch_norms,
)
from manifoldnorm.models.geometry import Correlation, Hyperbolic, Product

M = Product(SPD(2), Hyperbolic(2), Correlation(3), Torus(2))


def test_a_norm_and_a_convolution_act_on_each_factor(path):
    x, norm, conv = points(M, 4, 2, 3), ManifoldBatchNorm(M, 2), ManifoldConv1d(M, 2, 2, 2)
    bias = randomised(norm.double()).bias.split([m.dim for m in M.factors], -1)
    scales = norm.log_scale.split([m.dim for m in M.factors], -1)
    found = M.unpack(conv.double()(norm(x)))
    for k, (m, part) in enumerate(zip(M.factors, M.unpack(x), strict=True)):
        parameters = {"bias": bias[k], "log_scale": scales[k]}
        y = torch.func.functional_call(ManifoldBatchNorm(m, 2).double(), parameters, part)
        y = torch.func.functional_call(ManifoldConv1d(m, 2, 2, 2), {"weight": conv.weight}, y)
        assert_close(found[k], y, 1e-12)


def test_packing_broadcasts_and_unpacking_undoes_it():
    m, matrices, number = Product(SPD(2), Euclidean()), points(SPD(2), 3), torch.tensor(5.0)
    first, second = m.unpack(m.pack(matrices, number))
    assert torch.equal(first, matrices) and second.tolist() == [5] * 3


def test_products_nest_and_lie_groups_make_one():
    rigid = Product(SpecialOrthogonal(3), Euclidean())
    assert Product(rigid, Sphere(2)) == Product(SpecialOrthogonal(3), Euclidean(), Sphere(2))
    assert rigid.is_lie_group and not Product(rigid, Sphere(2)).is_lie_group


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (Product, "expected manifolds"),
        (lambda: Product([SPD(2), Sphere(2)]), "expected manifolds"),
        (lambda: M.pack(torch.eye(2)), "4 tensors, one for each factor"),
        (lambda: M.act(M.origin(), M.origin()), "4 tensors, one for each factor"),
        (lambda: synchronize_batch_norms(ManifoldBatchNorm(M, 1, mean="recursive")), "in order"),
    ],
)
def test_mistakes_say_what_was_expected(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()
