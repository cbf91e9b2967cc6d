"""Making a network indifferent to the unit of the user's matrices."""

import logging
import math
from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor, nn

from manifoldnorm.data_prep import PreparedSet

from .batches import cut

log = logging.getLogger(__name__)

_PREFIX = 1e6  # volts to millivolts, or millivolts to microvolts, squared
_MARGIN = 100  # how far beyond the training samples' sizes new ones may lie unremarked


def sizes_of(matrices: np.ndarray) -> np.ndarray:
    """Each sample's mean eigenvalue."""
    return matrices.diagonal(axis1=-2, axis2=-1).reshape(len(matrices), -1).mean(1)


class InTrainingUnits(nn.Module):
    """Divides matrices by the median size of the training samples, and passes them on.

    One divisor for all keeps the differences in power between samples, which may tell the class.

    Attributes:
        sizes: The least, the median and the largest size of a training sample.
    """

    sizes: Tensor

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network
        self.register_buffer("sizes", torch.ones(3, dtype=torch.float64))

    def fit(self, data: PreparedSet, train: np.ndarray) -> None:
        """Measures the training samples."""
        chunks = cut(train, max(1, 2**21 // math.prod(data.manifest.shape)))
        sizes = np.concatenate([sizes_of(data.read(chunk)) for chunk in chunks])
        self.sizes.copy_(torch.from_numpy(np.quantile(sizes, [0, 0.5, 1])))

    def other_unit(self, batches: Iterable[np.ndarray]) -> float:
        """What to divide new matrices by: 1, unless their unit plainly has another SI prefix."""
        least, median, largest = self.sizes.tolist()
        size = float(np.median(np.concatenate([sizes_of(batch) for batch in batches])))
        if least / _MARGIN <= size <= largest * _MARGIN:
            return 1.0
        factor = _PREFIX ** round(math.log(size / median, _PREFIX))
        ratio = f"the samples' variances are {size / median:.2g} times the training samples'"
        if least / _MARGIN <= size / factor <= largest * _MARGIN:
            log.warning("%s: taken to be in another unit, and divided by %g", ratio, factor)
            return factor
        log.warning("%s: check their unit, or the predictions may mean nothing", ratio)
        return 1.0

    def forward(self, x: Tensor) -> Tensor:
        """The network's logits."""
        return self.network(x / self.sizes[1])
