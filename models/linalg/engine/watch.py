"""What a caller can learn of the work on a card, without making each call wait for it."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor

_flags: dict[tuple[str, torch.dtype, torch.device], Tensor] = {}
_deferring: list[None] = []
_watchers: list[set[str]] = []


class ConvergenceWarning(RuntimeWarning):
    """The Karcher iteration stopped before it had found the mean.

    Examples:
        >>> import warnings
        >>> with warnings.catch_warnings(action="error", category=ConvergenceWarning):
        ...     mean = SPD(3).mean(SPD(3).sample(torch.eye(3), 1.0, 50))  # converged, or it raises
    """


@contextmanager
def reporting_later() -> Iterator[None]:
    """Holds back the `ConvergenceWarning` of kernels until the end, so that they never wait.

    Examples:
        >>> with reporting_later():
        ...     means = [SPD(3).mean(x) for x in SPD(3).sample(torch.eye(3), 0.3, 4, 50)]
    """
    _deferring.append(None)
    try:
        yield
    finally:
        _deferring.pop()
    report()


def flag(failure: str, like: Tensor) -> Tensor:
    """A number that a kernel sets to report `failure`. It never moves, so a graph can set it."""
    key = failure, like.dtype, like.device
    if key not in _flags:
        with torch.inference_mode(False):
            _flags[key] = torch.zeros((), dtype=like.dtype, device=like.device)
    return _flags[key]


def report() -> None:
    """Warns of the flags that are set, and clears them, unless nothing may wait now."""
    if _deferring or is_capturing():
        return
    for (failure, _, device), value in list(_flags.items()):
        if device.type != "meta" and value:
            value.zero_()
            warnings.warn(failure, ConvergenceWarning, 3)


def is_capturing() -> bool:
    """Whether operations are being recorded in a CUDA graph."""
    return torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing()


@contextmanager
def uncovered() -> Iterator[set[str]]:
    """Collects the names of what waits for a card because no kernel covers it."""
    _watchers.append(found := set[str]())
    try:
        yield found
    finally:
        _watchers.pop()


def note_uncovered(name: str, like: Tensor) -> None:
    """Tells every `uncovered` of work that waits, if `like` is on a card."""
    for found in () if like.is_cpu else _watchers:
        found.add(name)
