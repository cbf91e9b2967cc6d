"""Timing copies of a network on the card and on the CPU, for ``trainer.device=auto``."""

import copy
import logging
import random
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

import numpy as np
import torch
from torch import nn

from manifoldnorm.models.linalg.engine import uncovered
from manifoldnorm.models.training import Callback, DivergenceError, Trainer

log = logging.getLogger(__name__)

_CPU = torch.device("cpu")
_LAPS = 4  # of which the first compiles
_ENOUGH_SECONDS = 1.0


def faster_device(
    network: nn.Module,
    trainer_on: Callable[[nn.Module, torch.device], Trainer],
    train: np.ndarray,
    card: torch.device,
) -> torch.device:
    """The card, unless no kernel covers the network there and the CPU takes its steps faster.

    Args:
        network: Is left untouched, as is every random state.
        trainer_on: Makes the trainer of a network on a device.
        train: The training samples.
        card: The GPU on offer.
    """
    try:
        first = copy.deepcopy(network)
    except (TypeError, RuntimeError):  # a user's network that holds a file, say
        return card
    with _global_generators_kept(), suppress(DivergenceError):  # which the training will report
        on_card = trainer_on(first, card)
        with uncovered() as in_torch:
            _step_seconds(on_card, train, laps=1)
        if not in_torch:
            return card
        there = _step_seconds(on_card, train)
        here = _step_seconds(trainer_on(copy.deepcopy(network), _CPU), train)
        faster = _CPU if here < there else card
        log.log(
            logging.WARNING if here < there else logging.INFO,
            "No GPU kernel covers this model. A step takes %.1f ms on %s and %.1f ms on the CPU, "
            "so it runs on %s; set the device to choose yourself",
            *(1e3 * there, card, 1e3 * here, "the CPU" if here < there else card),
        )
        return faster
    return card


class _EnoughError(Exception):
    """Ends a rehearsal."""


class _Stopwatch(Callback):
    def __init__(self, device: torch.device, laps: int) -> None:
        self.seconds: list[float] = []
        self._device, self._laps, self._last = device, laps, time.perf_counter()

    def on_step(self) -> None:
        if self._device.type == "cuda":
            torch.cuda.synchronize(self._device)
        before, self._last = self._last, time.perf_counter()
        self.seconds.append(self._last - before)
        if len(self.seconds) == self._laps or sum(self.seconds[1:]) > _ENOUGH_SECONDS:
            raise _EnoughError


def _step_seconds(trainer: Trainer, train: np.ndarray, laps: int = _LAPS) -> float:
    """The quickest of a few steps. A network with nothing to train scores a batch instead."""
    watch = _Stopwatch(trainer.loader.device, laps)
    with suppress(_EnoughError):
        while trainer.optimizer is None:
            trainer.evaluate(train[: trainer.batch_size])
            watch.on_step()
        plain = replace(trainer, epochs=max(laps, trainer.epochs), patience=None, plateau=None)
        plain.fit(train, None, [watch])
    return min(watch.seconds)


@contextmanager
def _global_generators_kept() -> Iterator[None]:
    """A user's network may draw from these. The trainer itself keeps the card's."""
    python, numpy = random.getstate(), np.random.get_state()
    try:
        with torch.random.fork_rng([]):
            yield
    finally:
        random.setstate(python)
        np.random.set_state(numpy)
