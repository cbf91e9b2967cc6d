"""Optimisers and learning-rate schedules."""

import math
from collections.abc import Iterable
from typing import Any

from torch import Tensor, optim

from ..config.settings import TrainerSettings


def make_optimizer(parameters: Iterable[Tensor], settings: TrainerSettings) -> optim.Optimizer:
    """The configured optimiser. Fused steps matter: these networks have many tiny tensors."""
    common: dict[str, Any] = {"lr": settings.lr, "weight_decay": settings.weight_decay}
    momentum = settings.momentum
    match settings.optimizer:
        case "adam":
            return optim.Adam(parameters, betas=(momentum, 0.999), fused=True, **common)
        case "adamw":
            return optim.AdamW(parameters, betas=(momentum, 0.999), fused=True, **common)
        case "sgd":
            return optim.SGD(parameters, momentum=momentum, nesterov=momentum > 0, **common)
        # The baselines' authors used TensorFlow, whose defaults for these two are not torch's.
        case "adadelta":
            return optim.Adadelta(parameters, rho=0.95, eps=1e-8, **common)
        case "adagrad":
            return optim.Adagrad(parameters, initial_accumulator_value=0.1, **common)


def learning_rate(step: int, steps: int, settings: TrainerSettings) -> float:
    """The rate for `step` of `steps`, counted from 0. A schedule has no state to checkpoint."""
    match settings.schedule:
        case "constant":
            return settings.lr
        case "ramp":
            rise = min(1.0, step / max(1.0, settings.warmup * steps))
            return rise * settings.lr + (1 - rise) * min(1e-6, settings.lr)
        case "exponential":
            return settings.lr * 0.99 ** (step / 1000)
        case "one-cycle":  # the curve of torch's OneCycleLR
            peak, start = max(0.0, settings.warmup * steps - 1), settings.lr / 25
            if step < peak:
                return _cosine(start, settings.lr, step / peak)
            return _cosine(settings.lr, start / 1e4, (step - peak) / max(1.0, steps - 1 - peak))


def _cosine(start: float, end: float, progress: float) -> float:
    return end + (start - end) * (1 + math.cos(math.pi * progress)) / 2
