"""Timing, peak memory and error, measured the same way for every row."""

import ctypes
import gc
import math
import re
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import deepcopy
from pathlib import Path
from statistics import median
from typing import Any

import torch
from torch import Tensor, nn

from manifoldnorm.models.linalg import use_backend

Job = Callable[[], Any]
Row = dict[str, Any]

# Ours, in float32, must be this close to the float64 result of the plain path.
TOLERANCE = 1e-3


def side_by_side(jobs: Mapping[str, Job], rounds: int = 5, least: float = 0.05) -> dict[str, float]:
    """Each job's median time in seconds.

    The jobs take turns, for `least` seconds at least, so that a slow spell hits them all.
    """
    times: dict[str, list[float]] = {name: [] for name in jobs}
    for job in jobs.values():
        job()
    for _ in range(rounds):
        for name, job in jobs.items():
            begun = now = time.perf_counter()
            while now - begun < least:
                job()
                if torch.cuda.is_initialized():
                    torch.cuda.synchronize()
                start, now = now, time.perf_counter()
                times[name].append(now - start)
    return {name: median(values) for name, values in times.items()}


def peak_megabytes(job: Job, device: torch.device | None = None) -> float:
    """How far `job` raises the memory in use: on CUDA torch's, and on Linux the resident set."""
    gc.collect()
    if device is not None and device.type == "cuda":
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        job()
        return (torch.cuda.max_memory_allocated() - before) / 1e6
    reset = Path("/proc/self/clear_refs")
    if not reset.exists():
        return math.nan
    ctypes.CDLL(None).malloc_trim(0)
    reset.write_text("5")
    before = _resident_peak()
    job()
    return (_resident_peak() - before) / 1e6


def _resident_peak() -> int:
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def training_step(
    function: Callable[[Tensor], Tensor], x: Tensor, backend: str | None = None
) -> Job:
    """A forward and a backward pass, which returns the output and the input's gradient."""
    x = x.detach().requires_grad_()
    seeds: list[Tensor] = []

    def step() -> tuple[Tensor, Tensor | None]:
        x.grad = None
        y = function(x)
        if not seeds:
            seed = torch.randn(
                y.shape, generator=torch.Generator().manual_seed(0), dtype=torch.float32
            )
            seeds.append(seed.to(y))
        y.backward(seeds[0])
        return y.detach(), x.grad

    return step if backend is None else use_backend(backend)(step)


def checked_error(function: Callable[[Tensor], Tensor], x: Tensor) -> float:
    """The relative error of the output against the plain path in float64. A wrong one stops all."""
    exact = deepcopy(function).double() if isinstance(function, nn.Module) else function
    with torch.no_grad():
        result = function(x)
        with use_backend("plain"):
            expected = exact(x.double())
    error = float((result - expected).norm() / expected.norm())
    if not error < TOLERANCE:
        raise AssertionError(f"{function} is off by {error:.1e} on an input of shape {x.shape}")
    return error


def wishart(count: int, n: int, device: torch.device) -> Tensor:
    """Matrices with 2n degrees of freedom and the identity as their expectation."""
    factors = torch.randn(count, n, 2 * n, dtype=torch.float64)
    return (factors @ factors.mT / (2 * n)).to(device, torch.float32)


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """A Markdown table."""
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def ms(seconds: float) -> str:
    """Milliseconds, to three digits."""
    return f"{seconds * 1e3:.3g}" if seconds < 0.1 else f"{seconds * 1e3:.0f}"
