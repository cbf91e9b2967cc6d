"""Dropout."""

from torch import Tensor
from torch.nn.functional import dropout

from ..geometry import Manifold
from .base import ManifoldLayer


class ManifoldDropout(ManifoldLayer):
    """In training, moves points to the origin at random, and the others 1 / (1 - p) as far from it.

    A point's expected logarithm stays the same, and on `Euclidean` this is `torch.nn.Dropout`.
    The origin stands in for zero, so put the layer after a norm. Any leading shape is kept.
    On a compact manifold a point stops short of the cut locus, which a large `p` may reach.

    Args:
        manifold: Where the points lie.
        p: The probability that a point is dropped.
        whole_channels: Whether a sample's channel is dropped at all positions at once, as in
            `torch.nn.Dropout2d`. The input is then ``(N, C, *spatial, *point)``.

    Examples:
        >>> x = SPD(3).sample(torch.eye(3), 0.3, 16, 4)
        >>> torch.allclose(ManifoldDropout(SPD(3), p=1)(x), torch.eye(3))
        True
        >>> ManifoldDropout(SPD(3), p=0.2).eval()(x) is x
        True
    """

    def __init__(self, manifold: Manifold, p: float = 0.5, *, whole_channels: bool = False) -> None:
        super().__init__(manifold)
        if not 0 <= p <= 1:
            raise ValueError(f"p must be a probability from 0 to 1, got {p}")
        self.p, self.whole_channels = p, whole_channels

    def forward(self, x: Tensor) -> Tensor:
        """Maps points to points."""
        leading = self.manifold.leading_shape(x)
        if not (self.training and self.p):
            return x
        points, drawn = self.enter(x), leading[:2] if self.whole_channels else leading
        ones = points.new_ones(*drawn, *[1] * (len(leading) - len(drawn) + 1))
        origin = self.space.origin(points.dtype, points.device)
        return self.manifold.affine_from_chart(points, origin, dropout(ones, self.p), None)

    def extra_repr(self) -> str:
        return f"{self.manifold}, p={self.p}, whole_channels={self.whole_channels}"
