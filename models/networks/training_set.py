"""What a network is shown of the training samples, before any is trained on."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor

_DRAWN_VALUES = 2**25
_BATCH_VALUES = 2**19


@dataclass(frozen=True)
class TrainingSet:
    """The argument of a module's ``initialise``. Its arrays have one value for each sample.

    Attributes:
        read: From some of `rows` to those samples, standardised and on the network's device.
        shape: One sample's.
        rows: In a random order, so that the first few are a fair draw.
        target: Class indices, or a quantity in the standard units of the network's output.
        weight: In the loss.
        groups: Numbers for what the split keeps whole, or all zero.
        domain: What a domain norm knows the domains by, or all zero.

    Examples:
        >>> x = torch.tensor([1.0, 4.0] * 10).view(20, 1, 1, 1) * torch.eye(2)
        >>> rows, target, none = np.arange(20), np.arange(20) % 2, np.zeros(20, int)
        >>> training = TrainingSet(x.__getitem__, (1, 2, 2), rows, target, np.ones(20), none, none)
        >>> network = MDM(Task("spd", (1, 2, 2), num_classes=2))
        >>> network.initialise(training)
        >>> network(x[:4]).argmax(1)
        tensor([0, 1, 0, 1])
    """

    read: Callable[[np.ndarray], Tensor]
    shape: tuple[int, ...]
    rows: np.ndarray
    target: np.ndarray
    weight: np.ndarray
    groups: np.ndarray
    domain: np.ndarray

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, some: np.ndarray | slice) -> Self:
        arrays = {field.name: getattr(self, field.name)[some] for field in fields(self)[2:]}
        return replace(self, **arrays)

    def batches(self) -> Iterator[Tensor]:
        """Streams the samples, in their order."""
        size = max(1, _BATCH_VALUES // math.prod(self.shape))
        return (self.read(self.rows[start : start + size]) for start in range(0, len(self), size))

    def draw(self) -> tuple[Tensor, Tensor]:
        """As many samples as are easily held at once, and their targets."""
        some = self[: max(64, _DRAWN_VALUES // math.prod(self.shape))]
        some = some[some.rows.argsort()]
        return self.read(some.rows), torch.from_numpy(some.target)
