"""Chooses the backend that runs a program."""

import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache, lru_cache
from importlib import import_module
from types import ModuleType

import torch
from torch import Tensor

from . import plain
from .door import RECORDING
from .program import Dims, Program
from .verdicts import Verdict, ledger
from .watch import note_uncovered

BACKENDS = ("auto", "plain", "numba", "triton")
_MACHINE = f"{__package__}.cpu.launch"
_PRECISIONS = (torch.float32, torch.float64)
_Layout = tuple[Dims, torch.dtype, torch.device]
_chosen: list[str] = []
_failures: list[str] = []


def current_backend() -> str:
    """The innermost `use_backend`, else the ``MNORM_BACKEND`` variable, else ``"auto"``."""
    if RECORDING.get() is not None:
        return "numba"
    return _chosen[-1] if _chosen else _checked(os.environ.get("MNORM_BACKEND") or "auto")


@contextmanager
def use_backend(name: str) -> Iterator[None]:
    """Selects, for the whole process, how batches of small matrices are computed.

    Args:
        name: ``"auto"`` takes the Numba kernels on the CPU wherever they work and are faster, the
            Triton kernels on CUDA wherever they cover the sizes and have proved themselves, and
            torch otherwise. ``"plain"`` always takes torch, and ``"numba"`` the kernels on the CPU
            at any size. ``"triton"`` is ``"auto"`` on CUDA, and Triton's interpreter, if that is
            switched on, elsewhere.

    Examples:
        >>> x = SPD(3).sample(torch.eye(3), 0.3, 100)
        >>> with use_backend("plain"):
        ...     in_torch = logm(x)
        >>> torch.allclose(logm(x), in_torch, atol=1e-5)
        True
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
    launcher = _launcher(backend, program, operands, batch)
    if results := launcher and launcher.run(program, operands, batch, targets):
        return results
    if program.decomposes:
        note_uncovered(program.name, operands[0])
    return plain.run(program, operands, batch, targets)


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
    launcher = _launcher(backend, program, operands, batch, (len(steps),))
    if outputs := launcher and launcher.run(program, operands, batch, targets, steps):
        return outputs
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


def numba_kernels(module: str, x: Tensor) -> ModuleType | None:
    """The launcher `module`, ready for the type of `x`, if the current backend allows it."""
    return _numba(current_backend(), module, x.dtype, x.device)


def has_cpu_kernels(x: Tensor) -> bool:
    """Whether the current backend may run a formula of `x` on the CPU's machine."""
    return not torch.compiler.is_compiling() and numba_kernels(_MACHINE, x) is not None


def triton_kernels(
    backend: str, module: str, dtype: torch.dtype, device: torch.device
) -> ModuleType | None:
    """That launcher of `cuda`, if the backend allows it. It returns None for what it cannot run."""
    is_wanted = backend == "triton" or (backend == "auto" and device.type == "cuda")
    return _load_triton(module, backend == "triton") if is_wanted and dtype in _PRECISIONS else None


@cache
def _load_triton(module: str, required: bool) -> ModuleType | None:
    try:
        return import_module(f"{__package__}.cuda.{module}")
    except Exception as error:  # torch brings Triton only on Linux
        if required:
            raise
        ledger().record(Verdict("compiler", f"cannot be imported ({error})"))
        return None


def _launcher(
    backend: str, program: Program, operands: Sequence[Tensor], batch: Dims, steps: Dims = ()
) -> ModuleType | None:
    """The kernels that should run `program`, or None for torch."""
    layouts = tuple([(x.shape, x.dtype, x.device) for x in operands])
    return _choose(backend, program, layouts, batch, steps, torch.get_num_threads())


@lru_cache(maxsize=4096)
def _choose(
    backend: str,
    program: Program,
    operands: tuple[_Layout, ...],
    batch: Dims,
    steps: Dims,
    threads: int,
) -> ModuleType | None:
    _check(program, (*steps, *batch), operands)
    _, dtype, device = operands[0]
    if 0 in batch or 0 in steps:
        return None
    if "numba" in program.kernels and (cpu := _numba(backend, _MACHINE, dtype, device, False)):
        faster = backend == "numba" or cpu.suits(program, batch, dtype, threads)
        return _numba(backend, _MACHINE, dtype, device) if faster else None
    return triton_kernels(backend, "launch", dtype, device)


def _numba(
    backend: str, module: str, dtype: torch.dtype, device: torch.device, prepared: bool = True
) -> ModuleType | None:
    if backend not in ("auto", "numba") or device.type != "cpu" or dtype not in _PRECISIONS:
        return None
    return _load(module, dtype if prepared else None, backend == "numba")


@cache
def _load(module: str, dtype: torch.dtype | None, required: bool) -> ModuleType | None:
    """Imports a launcher, which loads Numba, and given `dtype` readies its kernels."""
    if _failures and not required:
        return None
    try:
        launcher = import_module(module)
        if dtype is not None:
            launcher.prepare(dtype)
    except Exception as error:  # a broken Numba or LLVM fails in many ways
        cause = f"the Numba kernels are unusable ({type(error).__name__}: {error})"
        if required:
            raise RuntimeError(f"{cause}, and the backend 'numba' was asked for") from error
        _failures.append(cause)
        warnings.warn(f"{cause}, so torch computes instead, more slowly", RuntimeWarning, 2)
        return None
    return launcher


def _check(program: Program, batch: Dims, operands: tuple[_Layout, ...]) -> None:
    """Refuses operands that a kernel would misread. Those of a forward pass always fit."""
    for (shape, *kind), dims in zip(operands, program.input_dims, strict=True):
        whole = (*batch, *dims)
        fits = len(dims) <= len(shape) <= len(whole) and shape[len(shape) - len(dims) :] == dims
        fits = fits and all(a in (1, b) for a, b in zip(shape[::-1], whole[::-1], strict=False))
        if not fits or tuple(kind) != operands[0][1:] or kind[0] not in _PRECISIONS:
            raise RuntimeError(
                f"a tensor has become {kind[0]} of shape {tuple(shape)} on {kind[1]} "
                "since the forward pass that saved it"
            )


def _checked(name: str) -> str:
    if name not in BACKENDS:
        raise ValueError(f"unknown backend {name!r}; choose from {', '.join(BACKENDS)}")
    return name
