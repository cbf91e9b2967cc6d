"""What a network's outputs mean. A new kind of target is one `Objective`."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from manifoldnorm.errors import UserError


class Objective(ABC):
    """The loss, the metrics and the decoding of outputs ``(N, width)`` for a target ``(N,)``.

    Examples:
        >>> class Counts(Objective):  # Poisson's likelihood
        ...     def losses(self, outputs, target):
        ...         return outputs[:, 0].exp() - target * outputs[:, 0]
        ...     def metrics(self, outputs, target):
        ...         return {"mae": (self.decode(outputs) - target).abs().mean().item()}
        ...     def decode(self, outputs):
        ...         return outputs[:, 0].exp()
        >>> Counts().metrics(torch.zeros(2, 1), torch.tensor([1, 4]))
        {'mae': 1.5}
    """

    @abstractmethod
    def losses(self, outputs: Tensor, target: Tensor) -> Tensor:
        """Each sample's loss."""

    @abstractmethod
    def metrics(self, outputs: Tensor, target: Tensor) -> dict[str, float]:
        """What to show beside the loss after each epoch."""

    @abstractmethod
    def decode(self, outputs: Tensor) -> Tensor:
        """The predictions, in the target's terms."""


@dataclass(frozen=True)
class Classification(Objective):
    """A logit for each class, under the cross-entropy. The target is the class's index.

    Examples:
        >>> always_first = torch.tensor([2.0, 0.0]).expand(4, 2)
        >>> Classification().metrics(always_first, torch.tensor([0, 0, 0, 1]))
        {'accuracy': 0.75, 'balanced_accuracy': 0.5}
    """

    def losses(self, outputs: Tensor, target: Tensor) -> Tensor:
        if target.is_floating_point() and target.ndim == 1:
            raise UserError(f"classes are whole numbers, and the target holds {target.dtype}")
        return cross_entropy(outputs, target, reduction="none")

    def metrics(self, outputs: Tensor, target: Tensor) -> dict[str, float]:
        right = (self.decode(outputs) == target).double()
        recalls = torch.bincount(target, right) / torch.bincount(target)
        return {"accuracy": right.mean().item(), "balanced_accuracy": recalls.nanmean().item()}

    def decode(self, outputs: Tensor) -> Tensor:
        return outputs.argmax(1)


@dataclass(frozen=True)
class Regression(Objective):
    """One output, the standardised target, under the squared error. So its unit changes nothing.

    Attributes:
        mean: Of the training samples' targets, like `deviation`.

    Examples:
        >>> Regression(mean=50, deviation=10).decode(torch.tensor([[-1.0], [2.0]])).tolist()
        [40.0, 70.0]
    """

    mean: float
    deviation: float

    def losses(self, outputs: Tensor, target: Tensor) -> Tensor:
        standardised = (target - self.mean) / self.deviation
        return (outputs[:, 0] - standardised.to(outputs.dtype)).square()

    def metrics(self, outputs: Tensor, target: Tensor) -> dict[str, float]:
        return {"mae": (self.decode(outputs) - target).abs().mean().item()}

    def decode(self, outputs: Tensor) -> Tensor:
        return outputs[:, 0].double() * self.deviation + self.mean
