"""Matrix functions against mpmath and pyriemann."""

from functools import partial

import pytest
import torch
from library import exact
from library.points import assert_close, gradcheck, relative_error, with_spectrum
from pyriemann.geometry import base as pyriemann

from manifoldnorm.models import linalg

pytestmark = pytest.mark.interpreted

FUNCTIONS = {name: getattr(linalg, name) for name in exact.SCALARS}
FUNCTIONS["powm"] = partial(linalg.powm, exponent=0.25)
every_function = pytest.mark.parametrize("name", FUNCTIONS)
definite_only = pytest.mark.parametrize("name", [name for name in FUNCTIONS if name != "expm"])


def errors(name, x):
    """The relative errors of each matrix's value and gradient."""
    x = x.detach().requires_grad_()
    seed = torch.randn_like(x)
    y = FUNCTIONS[name](x)
    (grad,) = torch.autograd.grad(y, x, seed)
    for point, value, direction, slope in zip(x, y, seed, grad, strict=True):
        point, scalar = exact.matrix(point), exact.SCALARS[name]
        expected = exact.tensor(exact.function(scalar, point))
        yield relative_error(value, expected) if expected.any() else value.abs().max().item()
        yield relative_error(
            slope, exact.tensor(exact.derivative(scalar, point, exact.matrix(direction)))
        )


@every_function
def test_right_at_repeated_and_nearly_repeated_eigenvalues(name, setting):
    spectra = [[1, 1, 2, 5], [2, 2, 2, 5], [3, 3, 0.5, 0.5]]
    spectra += [
        [1, 1 + gap, 2, 2 + gap] for gap in (setting.eps, 30 * setting.eps, setting.eps**0.5, 1e-2)
    ]
    x = torch.cat([with_spectrum(spectra), torch.eye(4)[None], 2 * torch.eye(4)[None]])
    if name != "expm":
        x = torch.cat([x, 1e3 * x[:1]])
    assert max(errors(name, x.to(setting.dtype))) < 60 * setting.eps


@definite_only
def test_right_at_every_scale(name, setting):
    # The gradient of an inverse, at 1e20, would itself leave the range of float32.
    largest = 1e15 if (name, setting.dtype) == ("invm", torch.float32) else 1e20
    scales = torch.tensor([1 / largest, 1e-10, 1e-6, 1e10, largest], dtype=torch.float64)
    x = with_spectrum([1, 2, 5]) * scales[:, None, None]
    assert max(errors(name, x.to(setting.dtype))) < 30 * setting.eps


@definite_only
def test_error_is_a_small_multiple_of_condition_times_epsilon(name, setting):
    for condition in (1e3, setting.condition_limit):
        x = with_spectrum([1, condition**-0.3, 1 / condition], 6).to(setting.dtype)
        assert max(errors(name, x)) < 3 * condition * setting.eps


def test_exponential_of_a_wide_spectrum(setting):
    x = with_spectrum([[-60, 0, 60], [-200, -150, 1]]).to(setting.dtype)
    assert max(errors("expm", x)) < 5 * 200 * setting.eps


@every_function
def test_no_matrix_depends_on_its_neighbours(name, setting):
    x = with_spectrum(torch.rand(20, 3) + 0.1).to(setting.dtype)
    crowded = x.clone()
    crowded[1], crowded[2], crowded[3], crowded[4] = 1e20 * x[1], 1e-20 * x[2], torch.nan, -x[4]
    kept = [0, *range(5, 20)]
    assert torch.equal(FUNCTIONS[name](crowded)[kept], FUNCTIONS[name](x)[kept])


@definite_only
def test_invalid_matrices_give_nan(name, setting):
    valid = with_spectrum([1, 2, 3])
    x = torch.stack(
        [
            with_spectrum([1, 2, -1e-3]),
            torch.diag(torch.tensor([1.0, 0, 1])),
            0 * valid,
            -valid,
            *[valid] * 4,
        ]
    )
    x[4, 0, 1], x[5, 2, 2], x[6, 2, 0] = torch.nan, torch.inf, torch.nan
    y = FUNCTIONS[name](x.to(setting.dtype))
    assert y.isnan().flatten(1).all(1).tolist() == [True] * 7 + [False]


@every_function
def test_gradcheck_also_at_the_identity(name, path):
    gradcheck(
        FUNCTIONS[name], torch.cat([with_spectrum(torch.rand(2, 3) + 0.2), torch.eye(3)[None]])
    )


def test_gradcheck_of_the_exponent_and_the_floor(path):
    x = with_spectrum([[0.01, 1, 3], [2, 2, 0.02], [-1, -1, 4]])
    gradcheck(linalg.powm, x[:2], torch.tensor([-0.7, 0.0]))
    gradcheck(partial(linalg.clamp_spectrum, floor=0.1), x)


def test_agrees_with_pyriemann(path):
    x = with_spectrum(torch.rand(5, 4) + 0.05)
    for name in ("logm", "expm", "sqrtm", "invsqrtm"):
        assert_close(FUNCTIONS[name](x), getattr(pyriemann, name)(x.cpu().numpy()), 1e-12)
    assert_close(linalg.powm(x, -1.5), pyriemann.powm(x.cpu().numpy(), -1.5), 1e-11)


@every_function
def test_an_empty_batch_passes_through(name, setting):
    x = torch.empty(0, 2, 3, 3, dtype=setting.dtype, requires_grad=True)
    FUNCTIONS[name](x).sum().backward()
    assert x.grad.shape == x.shape
