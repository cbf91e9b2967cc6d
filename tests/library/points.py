"""Random points, and comparisons, for the library's tests."""

from dataclasses import dataclass

import torch

from manifoldnorm.models import SPD, Euclidean, SPDLogEuclidean, SpecialOrthogonal, Sphere
from manifoldnorm.models.geometry import Correlation, Grassmann, Hyperbolic, Product, SPDLogCholesky
from manifoldnorm.models.linalg import use_backend

THINNED = [  # see conftest.py
    SPDLogCholesky(3),
    Correlation(3),
    Hyperbolic(3),
    Grassmann(4, 2),
    Product(SPDLogCholesky(2), Sphere(2), Euclidean()),
]
MANIFOLDS = [
    SPD(3),
    SPDLogEuclidean(3),
    Sphere(2),
    Sphere(19),
    SpecialOrthogonal(3),
    SpecialOrthogonal(4),
    Euclidean(),
    *THINNED,
]


@dataclass(frozen=True)
class Setting:
    dtype: torch.dtype

    @property
    def eps(self):
        return torch.finfo(self.dtype).eps

    @property
    def condition_limit(self):
        return 1e6 if self.dtype == torch.float32 else 1e12


@use_backend("plain")
def points(manifold, *shape, spread=0.6, dtype=torch.float64):
    """Points about `spread` from a centre, which is about as far from the origin."""
    std = spread / manifold.dim**0.5
    centre = manifold.sample(manifold.origin(torch.float64), std)
    return manifold.sample(centre, std, *shape).to(dtype)


@use_backend("plain")
def tangents(manifold, x, length=0.7):
    coordinates = torch.randn(*manifold.leading_shape(x), manifold.dim, dtype=torch.float64)
    u = manifold.from_coordinates(coordinates * length / manifold.dim**0.5)
    return manifold.transp(manifold.origin(torch.float64), x.double(), u).to(x.dtype)


def group_element(manifold):
    """A random isometry, as `act` takes it."""
    if isinstance(manifold, SPD):
        return torch.eye(manifold.n, dtype=torch.float64) + 0.3 * torch.randn(manifold.point_shape)
    if isinstance(manifold, Sphere):
        return rotations(manifold.n + 1)
    if isinstance(manifold, Grassmann):
        return rotations(manifold.n)
    if isinstance(manifold, Hyperbolic):
        generator = 0.3 * torch.randn(manifold.n + 1, manifold.n + 1, dtype=torch.float64)
        generator = generator - generator.T
        generator[0] *= -1
        return torch.matrix_exp(generator)
    if isinstance(manifold, Product):
        return Elements(map(group_element, manifold.factors))
    return points(manifold)


class Elements(tuple):
    """One for each factor of a product."""

    def to(self, dtype):
        return Elements(g.to(dtype) for g in self)


def rotations(n, *shape):
    q = torch.linalg.qr(torch.randn(*shape, n, n, dtype=torch.float64)).Q
    q[..., 0] *= q.det().unsqueeze(-1)
    return q


def with_spectrum(values, *shape):
    """Symmetric float64 matrices with the eigenvalues `values` and random eigenvectors."""
    values = torch.as_tensor(values, dtype=torch.float64)
    q = rotations(values.shape[-1], *(shape or values.shape[:-1]))
    x = q * values.unsqueeze(-2) @ q.mT
    return (x + x.mT) / 2


def relative_error(actual, expected):
    expected = torch.as_tensor(expected, dtype=torch.float64).detach().to(actual.device)
    assert actual.shape == expected.shape
    size = expected.abs().max()
    return float(((actual.detach().double() - expected) / size).norm() / (expected / size).norm())


def assert_close(actual, expected, tolerance):
    """Entrywise, for quantities of size about one."""
    expected = torch.as_tensor(expected, dtype=torch.float64).to(actual).expand_as(actual)
    torch.testing.assert_close(actual, expected, atol=tolerance, rtol=tolerance)


def value_and_gradients(function, *inputs):
    """The output, and the gradients of a fixed random projection of it."""
    inputs = [x.detach().requires_grad_() for x in inputs]
    y = function(*inputs)
    generator = torch.Generator("cpu").manual_seed(1)
    seed = torch.randn(y.shape, generator=generator, dtype=torch.float32, device="cpu").to(y)
    return y.detach(), *torch.autograd.grad(y, inputs, seed)


def gradcheck(function, *inputs):
    inputs = [x.detach().double().requires_grad_() for x in inputs]
    assert torch.autograd.gradcheck(function, inputs, atol=1e-7, rtol=1e-5, fast_mode=True)


def randomised(layer, std=0.2):
    """The layer, with parameters that do something."""
    with torch.no_grad():
        for parameter in layer.parameters():
            parameter += std * torch.randn_like(parameter) / parameter.shape[-1] ** 0.25
    return layer
