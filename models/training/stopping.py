"""What goes by the validation loss: early stopping, and lowering the rate."""

import copy
import math
from typing import Any

from torch import nn

from .callbacks import Metrics


def best_epoch(history: list[Metrics]) -> Metrics:
    """The first epoch with the least validation loss."""
    return min(history, key=lambda metrics: metrics["validation_loss"])


def plateaus(history: list[Metrics], patience: int) -> int:
    """How often the loss has stalled for over `patience` epochs, as `ReduceLROnPlateau` counts."""
    least, stalled, count = math.inf, 0, 0
    for loss in (metrics["validation_loss"] for metrics in history):
        least, stalled = min(least, loss), 0 if loss < least else stalled + 1
        if stalled > patience:
            count, stalled = count + 1, 0
    return count


class EarlyStopping:
    """Keeps the best epoch's weights. With no `patience` it never stops and keeps nothing.

    Attributes:
        weights: The network's state after the best epoch so far.
    """

    def __init__(self, patience: int | None) -> None:
        self.weights: dict[str, Any] | None = None
        self._patience = patience

    def observe(self, history: list[Metrics], network: nn.Module) -> None:
        """Takes note of the epoch that has just ended."""
        if self._patience is not None and best_epoch(history) is history[-1]:
            self.weights = copy.deepcopy(network.state_dict())

    def is_due(self, history: list[Metrics]) -> bool:
        """Whether `patience` epochs have passed since the best."""
        if self._patience is None or not history:
            return False
        return len(history) - best_epoch(history)["epoch"] >= self._patience
