"""Optimisers and learning-rate schedules."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from torch import Tensor, optim

from . import eager


def make_optimizer(
    name: str,
    parameters: Iterable[Tensor],
    *,
    lr: float,
    momentum: float = 0.9,
    weight_decay: float = 0.0,
) -> optim.Optimizer:
    """An optimiser by name. Fused steps matter: these networks have many tiny tensors.

    Args:
        name: ``"adam"``, ``"adamw"``, ``"sgd"``, ``"adadelta"`` or ``"adagrad"``.
        momentum: Nesterov's in SGD, and β₁ in Adam.

    Examples:
        >>> weights = torch.nn.Linear(3, 2).parameters()
        >>> optimizer = make_optimizer("adam", weights, lr=0.01, momentum=0.8)
        >>> optimizer.defaults["betas"]
        (0.8, 0.999)
    """
    common: dict[str, Any] = {"lr": lr, "weight_decay": weight_decay}
    match name:
        case "adam":
            return eager.Adam(parameters, betas=(momentum, 0.999), fused=True, **common)
        case "adamw":
            return eager.AdamW(parameters, betas=(momentum, 0.999), fused=True, **common)
        case "sgd":
            return eager.SGD(parameters, momentum=momentum, nesterov=momentum > 0, **common)
        # The baselines' authors used TensorFlow, whose defaults for these two are not torch's.
        case "adadelta":
            return eager.Adadelta(parameters, rho=0.95, eps=1e-8, **common)
        case "adagrad":
            return eager.Adagrad(parameters, initial_accumulator_value=0.1, **common)
    raise ValueError(f"unknown optimiser {name!r}")


@dataclass(frozen=True)
class Schedule:
    """The learning rate as a function of the step, so that it has no state to checkpoint.

    Attributes:
        curve: ``"constant"``, ``"ramp"``, ``"exponential"`` or ``"one-cycle"``.
        lr: The highest rate.
        warmup: The share of the steps that a ramp or a cycle spends rising.

    Examples:
        >>> schedule = Schedule("one-cycle", lr=0.1, warmup=0.3)
        >>> [round(schedule(step, 100), 3) for step in (0, 29, 64, 99)]
        [0.004, 0.1, 0.05, 0.0]
    """

    curve: str
    lr: float
    warmup: float

    def __call__(self, step: int, steps: int) -> float:
        """The rate for `step` of `steps`, counted from 0."""
        match self.curve:
            case "constant":
                return self.lr
            case "ramp":
                rise = min(1.0, step / max(1.0, self.warmup * steps))
                return rise * self.lr + (1 - rise) * min(1e-6, self.lr)
            case "exponential":
                return self.lr * 0.99 ** (step / 1000)
            case "one-cycle":  # the curve of torch's OneCycleLR
                peak, start = max(0.0, self.warmup * steps - 1), self.lr / 25
                if step < peak:
                    return _cosine(start, self.lr, step / peak)
                return _cosine(self.lr, start / 1e4, (step - peak) / max(1.0, steps - 1 - peak))
        raise ValueError(f"unknown schedule {self.curve!r}")


def _cosine(start: float, end: float, progress: float) -> float:
    return end + (start - end) * (1 + math.cos(math.pi * progress)) / 2
