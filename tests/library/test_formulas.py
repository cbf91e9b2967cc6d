"""The language of formulas: a mistake is an error at tracing, never a wrong number."""

import pytest
import torch
from library.points import assert_close, gradcheck, points
from torch import func

from manifoldnorm.models import SPD
from manifoldnorm.models.linalg import logm, use_backend
from manifoldnorm.models.linalg.calculus import spectrum
from manifoldnorm.models.linalg.engine import formula
from manifoldnorm.models.linalg.engine.cpu.instructions import Op
from manifoldnorm.models.linalg.engine.expression import cholesky, entrywise
from manifoldnorm.models.linalg.engine.ops import OPS, Primitive
from manifoldnorm.models.linalg.engine.program import VIEWS


@formula(2, 0, out=0)
def log_determinant(x, factor):
    return cholesky(x.symmetric())[0].diagonal().log().sum() * factor


def test_an_operation_without_a_derivative_refuses_only_the_gradients_that_pass_it(path):
    x, factor = points(SPD(3), 4), torch.tensor(2.0, dtype=torch.float64, requires_grad=True)
    assert_close(log_determinant(x, factor), x.logdet(), 1e-12)
    gradcheck(lambda factor: log_determinant(x, factor), factor)
    with pytest.raises(NotImplementedError, match="cholesky has no derivative"):
        log_determinant(x.requires_grad_(), 2.0)


def test_bare_eigenvalues_have_no_derivative_by_any_route():
    total, x = formula(2, out=0)(lambda x: spectrum(x).values.sum()), torch.eye(2)
    assert func.vmap(total)(x[None]) == 2
    for derive in (func.grad(total), func.jacfwd(total), lambda x: total(x.requires_grad_())):
        with pytest.raises(RuntimeError, match="eigh has no derivative"):
            derive(x)


def test_the_operations_without_a_derivative_are_these():
    leaves, factorisations = {"input", "constant", "identity"}, {"eigh", "cholesky"}
    lacking = {name for name, op in OPS.items() if op.derivative is None}
    assert lacking == leaves | factorisations | {"first", "second", "total"}


def test_the_table_and_the_machine_list_the_same_operations():
    listed = {name for name, op in OPS.items() if "numba" in op.kernels} - {"constant", *VIEWS}
    its_own = {"output", "output_sum", "copy", "product_add", "product_sub", "product_sum"}
    assert listed == {op.name.lower() for op in Op} - its_own


def test_the_largest_entry_has_a_gradient(path):
    gradcheck(formula(2, out=0)(lambda x: (x * x).max()), torch.randn(5, 2, 3))


@pytest.mark.interpreted
def test_a_new_operation_needs_only_a_row_in_the_table(monkeypatch, path):
    x = torch.randn(40, 2, 2, dtype=torch.float64)
    with pytest.raises(NotImplementedError, match="tanh is not in the table"):
        formula(2)(lambda x: entrywise("tanh", x))(x)
    monkeypatch.setitem(OPS, "tanh", Primitive(torch.tanh, lambda g, y, a: (g * (1 - y * y),)))
    squashed = formula(2)(lambda x: entrywise("tanh", x) @ x)
    assert_close(squashed(x), x.tanh() @ x, 1e-12)
    gradcheck(squashed, x)
    assert torch.autograd.gradgradcheck(squashed, [x[:1].requires_grad_()], fast_mode=True)


def test_formulas_of_one_name_stay_apart():
    def scaling(factor):
        return formula(2)(lambda x: x * factor)

    double, triple, x = scaling(2), scaling(3), torch.ones(2, 2)
    with use_backend("plain"):
        both = torch.compile(lambda x: (double(x), triple(x)), backend="eager", fullgraph=True)
        assert [y.sum() for y in (double(x), triple(x), *both(x))] == [8, 12, 8, 12]


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: x if x > 0 else -x, r"where\(...\), not if"),
        (lambda x: x * (x == 0), "only with < and >"),
        (lambda x: spectrum(x).map(lambda v: v.sin()), "cannot use sin"),
        (lambda x: spectrum(x).map(lambda v: v * x.diagonal()), "every eigenvalue alike"),
    ],
)
def test_a_mistake_is_refused_with_or_without_gradients(function, message):
    for x in (torch.eye(2), torch.eye(2, requires_grad=True)):
        with pytest.raises((TypeError, ValueError, AttributeError), match=message):
            formula(2)(function)(x)


@pytest.mark.parametrize(
    ("scalar", "matrix"),
    [
        (lambda v, t: 2 * v.log(), lambda x, t, eye: 2 * logm(x)),
        (lambda v, t: v, lambda x, t, eye: x),
        (lambda v, t: t - t * v + v * v / 3, lambda x, t, eye: t * eye - t * x + x @ x / 3),
        (lambda v, t: (v - 1) / (t + v), lambda x, t, eye: (x - eye) @ (t * eye + x).inverse()),
        (lambda v, t: t / -v - v / t, lambda x, t, eye: -t * x.inverse() - x / t),
    ],
)
def test_a_spectral_function_may_use_any_arithmetic(scalar, matrix, path):
    mapped = formula(2, 0)(lambda x, t: spectrum(x).map(lambda v: scalar(v, t)))
    x, t = points(SPD(3), 2), torch.tensor(1.7, dtype=torch.float64)
    assert_close(mapped(x, t), matrix(x, t, torch.eye(3).double()), 1e-11)
    gradcheck(mapped, x, t)
    assert torch.autograd.gradgradcheck(
        mapped, [x.requires_grad_(), t.requires_grad_()], fast_mode=True
    )
