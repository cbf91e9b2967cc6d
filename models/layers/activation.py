"""The non-linearity."""

from torch import Tensor

from .base import ManifoldLayer


class TangentReLU(ManifoldLayer):
    """The paper's tReLU: a ReLU on the tangent coordinates at the origin.

    On SPD matrices those are the entries of the logarithm. It is not equivariant.

    Args:
        manifold: Where the points lie. Any leading shape is kept.

    Examples:
        >>> x = torch.diag(torch.tensor([0.5, 3.0]))
        >>> torch.allclose(TangentReLU(SPD(2))(x), torch.diag(torch.tensor([1.0, 3.0])))
        True
    """

    def forward(self, x: Tensor) -> Tensor:
        """Maps points to points, with any leading shape."""
        points = self.enter(*self.manifold.checked(x))
        return self.manifold.from_chart(self.space.relu(points))
