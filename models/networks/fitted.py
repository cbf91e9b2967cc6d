"""What the networks share that `initialise` fits wholly."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import nn

from manifoldnorm.errors import UserError

from .training_set import TrainingSet


class FittedNetwork(nn.Module):
    """Ends in a `linear` layer that is never trained, so it refuses to run until that is set.

    Attributes:
        is_fitted: Whether `initialise` has run, or a state was loaded.
    """

    linear: nn.Linear
    is_fitted = True  # of earlier pickles

    def _add_linear(self, features: int, outputs: int, dtype: torch.dtype | None = None) -> None:
        """Zeros, which draw no random numbers."""
        self.linear = nn.utils.skip_init(nn.Linear, features, outputs, dtype=dtype)
        for parameter in self.linear.parameters():
            parameter.requires_grad_(False).zero_()
        self.is_fitted = False

    def _check_fitted(self) -> None:
        if not self.is_fitted:
            raise UserError(
                f"this {type(self).__name__} is not fitted: call its initialise with a "
                "TrainingSet, or load a state_dict"
            )

    @staticmethod
    def _check_target(training: TrainingSet) -> None:
        if len(np.unique(training.target)) < 2:
            raise UserError("every training sample has the same target, so nothing can be fitted")

    @staticmethod
    def _sorted_penalties(penalties: Sequence[float]) -> list[float]:
        """The largest first."""
        if not penalties or not all(0 < penalty < math.inf for penalty in penalties):
            raise ValueError(f"model.penalties={list(penalties)}: give numbers above 0")
        return sorted(penalties, reverse=True)

    def _load_from_state_dict(self, state: dict[str, Any], prefix: str, *rest: Any) -> None:
        self.is_fitted |= f"{prefix}linear.weight" in state
        super()._load_from_state_dict(state, prefix, *rest)
