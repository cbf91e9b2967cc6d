"""A network that sees only a region."""

import torch
from torch import Tensor, nn

from ..geometry import Manifold
from .base import ManifoldLayer
from .masks import MASKS, Masks, blanked


class Masked(nn.Module):
    """Leaves the positions outside ``forward(x, mask)``'s mask out of a network's means and norms.

    Windows, the sets of every norm and the heads give them no weight. What they hold, even NaN,
    changes no output and no gradient, and other layers find the origin there.

    Where a convolution or pooling changes the spatial shape, an output is inside if any of its
    window is. Where it keeps the shape, it keeps the region. `ManifoldFC` gives zeros outside, and
    a batch norm after it leaves those out.

    Args:
        manifold: Where the input's points lie.
        network: Any module made of these layers.

    Examples:
        >>> norm = Masked(SPD(3), ManifoldInstanceNorm(SPD(3), 1))
        >>> x, mask = SPD(3).sample(100 * torch.eye(3), 0.3, 2, 1, 8), torch.arange(8) < 5
        >>> torch.allclose(norm(x, mask)[:, :, :5], norm.network(x[:, :, :5]), atol=1e-4)
        True
    """

    def __init__(self, manifold: Manifold, network: nn.Module) -> None:
        super().__init__()
        self.manifold, self.network = manifold, network
        self.columns = getattr(network, "columns", ())
        for layer in network.modules():
            if isinstance(layer, ManifoldLayer):
                layer.is_masked = True

    def forward(self, x: Tensor, mask: Tensor, **columns: Tensor) -> Tensor:
        """The network's output.

        Args:
            x: ``(N, C, *spatial, *point)``.
            mask: True inside, ``(N, *spatial)`` or for all samples ``spatial``.
            **columns: Passed on, such as `ByDomain`'s ``domain``.
        """
        leading = self.manifold.leading_shape(x)
        shape = (*leading[:1], *leading[2:])
        if mask.dtype != torch.bool or len(shape) < 2 or mask.shape not in (shape, shape[1:]):
            raise ValueError(
                f"expected points (N, C, *spatial) and a boolean mask (N, *spatial), got "
                f"{tuple(leading)} and {mask.dtype} of shape {tuple(mask.shape)}"
            )
        mask = mask.to(x.device).expand(shape).unsqueeze(1)
        token = MASKS.set(Masks(mask))
        try:
            return self.network(blanked(self.manifold, x, mask), **columns)
        finally:
            MASKS.reset(token)
