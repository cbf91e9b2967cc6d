"""One unit for the whole matrix, as diffusion tensors have."""

import logging
import math

import torch
from torch import Tensor, nn

from .base import MARGIN, Batches, Standardiser

log = logging.getLogger(__name__)


class SizeStandardiser(Standardiser):
    """Divides by the training samples' median size, and makes empty matrices the identity.

    A sample's size is the mean eigenvalue of its matrices that are not empty. One divisor for all
    keeps the differences in size between samples, which may tell the class.

    Args:
        shrinkage: The α of (1 - α) X + α tr(X)/n I.
        prefix: The ratio of the matrices' neighbouring units.

    Attributes:
        sizes: The least, the median and the largest size of a training sample.

    Examples:
        >>> tensors = torch.tensor([1e-3, 2e-3, 3e-3]).view(3, 1, 1) * torch.eye(3)
        >>> standardiser = SizeStandardiser()
        >>> standardiser.fit(lambda: [tensors])
        >>> standardiser(tensors)[:, 0, 0]
        tensor([0.5000, 1.0000, 1.5000])
    """

    sizes: Tensor

    def __init__(
        self, network: nn.Module | None = None, *, shrinkage: float = 0.0, prefix: float = 1e3
    ) -> None:
        super().__init__(network)
        self.shrinkage, self.prefix = shrinkage, prefix
        self.register_buffer("sizes", torch.ones(3, dtype=torch.float64))

    @property
    def capturable(self) -> bool:
        """Whether its network is: it decides nothing in Python itself."""
        return type(self) is SizeStandardiser and getattr(self.network, "capturable", False)

    def fit(self, batches: Batches, classes: Tensor | None = None) -> None:
        sizes = _sample_sizes(batches)
        self.sizes.copy_(sizes.quantile(sizes.new_tensor([0, 0.5, 1])))

    def standardise(self, x: Tensor) -> Tensor:
        x = x / self.sizes[1]
        size = _matrix_sizes(x)
        added = torch.where(size > 0, self.shrinkage * size, 1)
        identity = torch.eye(x.shape[-1], dtype=x.dtype, device=x.device)
        return (1 - self.shrinkage) * x + added[..., None, None] * identity

    def other_units(self, batches: Batches) -> Tensor:
        least, median, largest = self.sizes.tolist()
        size = _sample_sizes(batches).quantile(0.5).item()
        factor = 1.0
        if not least / MARGIN <= size <= largest * MARGIN:
            nearest = self.prefix ** round(math.log(size / median, self.prefix))
            ratio = f"the samples' variances are {size / median:.2g} times the training samples'"
            if least / MARGIN <= size / nearest <= largest * MARGIN:
                factor = nearest
                log.warning("%s: taken to be in another unit, and divided by %g", ratio, factor)
            else:
                log.warning("%s: check their unit, or the predictions may mean nothing", ratio)
        return self.sizes.new_tensor(factor)


def _matrix_sizes(x: Tensor) -> Tensor:
    return x.diagonal(dim1=-2, dim2=-1).mean(-1)


def _sample_sizes(batches: Batches) -> Tensor:
    sizes = (_matrix_sizes(batch.double()).reshape(len(batch), -1) for batch in batches())
    return torch.cat([size.sum(1) / size.count_nonzero(1) for size in sizes])
