"""Chooses the backend that runs a program."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from types import ModuleType

import torch
from torch import Tensor

from . import plain
from .program import Dims, Program

BACKENDS = ("auto", "plain", "numba", "triton")
_WITH_NUMBA = ("auto", "numba")
_chosen: list[str] = []


def current_backend() -> str:
    """The innermost `use_backend`, else the ``MNORM_BACKEND`` variable, else ``"auto"``."""
    return _chosen[-1] if _chosen else _checked(os.environ.get("MNORM_BACKEND") or "auto")


@contextmanager
def use_backend(name: str) -> Iterator[None]:
    """Selects, for the whole process, how batches of small matrices are computed.

    Args:
        name: ``"auto"`` takes the Numba kernels on the CPU wherever they are faster, and torch
            otherwise. ``"plain"`` always takes torch, and ``"numba"`` the kernels on the CPU
            at any size. ``"triton"`` takes the Triton kernels for small matrices on CUDA, and
            torch otherwise.
    """
    _chosen.append(_checked(name))
    try:
        yield
    finally:
        _chosen.pop()


def run(
    backend: str, program: Program, operands: Sequence[Tensor], batch: Dims, targets: Sequence[Dims]
) -> list[Tensor]:
    """Runs `program` over `batch`, and sums each result down to its leading shape in `targets`."""
    launcher = _launcher(backend, program, operands[0], batch) or plain
    return launcher.run(program, operands, batch, targets)


def scan(
    backend: str,
    program: Program,
    operands: Sequence[Tensor],
    batch: Dims,
    targets: Sequence[Dims],
    steps: range,
) -> list[Tensor]:
    """Runs `program` for each of `steps`, feeding its first result back as its first operand.

    The other operands and results have one more axis in front, which `steps` index.
    """
    if launcher := _launcher(backend, program, operands[0], batch):
        return launcher.run(program, operands, batch, targets, steps)
    carried, *sequences = operands
    shapes = zip(targets[1:], program.output_dims[1:], strict=True)
    results = [carried.new_empty((len(steps), *target, *dims)) for target, dims in shapes]
    for k in steps:
        carried, *rest = run(
            backend, program, [carried, *(x[k] for x in sequences)], batch, targets
        )
        for result, part in zip(results, rest, strict=True):
            result[k] = part
    return [carried, *results]


def numba_allowed(x: Tensor) -> bool:
    """Whether the current backend allows the Numba kernels on `x`."""
    return x.device.type == "cpu" and current_backend() in _WITH_NUMBA


def _launcher(backend: str, program: Program, x: Tensor, batch: Dims) -> ModuleType | None:
    """The kernels that should run `program`, or None for torch."""
    if 0 in batch:
        return None
    if backend in _WITH_NUMBA and x.is_cpu:
        cpu = kernels("cpu")
        faster = backend == "numba" or cpu.suits(program, batch, x.dtype, torch.get_num_threads())
        return cpu if faster else None
    return kernels("cuda") if backend == "triton" and kernels("cuda").suits(program, x) else None


@cache
def kernels(device: str) -> ModuleType:
    """A device's launcher. Importing it loads Numba or Triton, so that waits for first use."""
    return import_module(f"{__package__}.{device}.launch")


def _checked(name: str) -> str:
    if name not in BACKENDS:
        raise ValueError(f"unknown backend {name!r}; choose from {', '.join(BACKENDS)}")
    return name
