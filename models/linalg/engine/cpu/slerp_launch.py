"""Runs the kernels of `slerp` on contiguous tensors."""

from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from ..door import expect
from . import slerp, threads
from .allocation import empty, whole_pages
from .compiler import compiled
from .vectors import VECTOR_BYTES

# The backward pass cuts a sample's windows into at most this many ranges.
_RANGES = 32


def prepare(dtype: torch.dtype) -> None:
    """Compiles or loads the first kernel."""
    compiled(slerp.forward, dtype)


def forward(x: Tensor, windows: Tensor, steps: Tensor) -> tuple[Tensor, Tensor]:
    """The means ``(N, O, P, D)``, and the chords ``(N, O, P, 2, K)`` that `backward` needs."""
    chains = _chains(x, windows, steps)
    means, chords = (
        empty((*chains, x.shape[2]), x.dtype),
        empty((*chains, 2, steps.shape[-1]), x.dtype),
    )
    chords[..., 0] = 1  # the first point has no step
    width = VECTOR_BYTES // x.itemsize
    tasks = -(-len(x) * len(steps) * len(windows) // width)
    vectors = width * _vectors(x.shape[2], x) + 5 + width
    _launch(slerp.forward, [x, windows, steps, means, chords], tasks, vectors, 0)
    return means, chords


def backward(
    x: Tensor, windows: Tensor, steps: Tensor, chords: Tensor, grad: Tensor, with_x: bool
) -> tuple[Tensor, Tensor]:
    """The gradients of `x`, or an empty tensor, and of `steps`."""
    chains, length, grad = _chains(x, windows, steps), steps.shape[-1], grad.contiguous()
    expect(chords, (*chains, 2, length), x.dtype)
    expect(grad, (*chains, x.shape[2]), x.dtype)
    grad_x = empty(x.shape if with_x else (0,), x.dtype).zero_()
    grad_steps = empty((*grad.shape[:3], length), x.dtype)
    vectors = 7 * _vectors(length, x) + length * _vectors(x.shape[2], x)
    for ranges in _disjoint_ranges(windows, x.shape[1]):
        tensors = [x, windows, steps, chords, grad, ranges, grad_steps, grad_x]
        _launch(slerp.backward, tensors, len(x) * len(ranges), vectors, len(ranges))
    return grad_x, grad_steps.sum(0 if steps.ndim == 3 else (0, 2))


def _chains(x: Tensor, windows: Tensor, steps: Tensor) -> tuple[int, int, int]:
    """Checks the operands, and returns the numbers of samples, outputs and windows."""
    (samples, points, _), (count, length) = x.shape, windows.shape
    expect(windows, (count, length), torch.long)
    expect(steps, (len(steps), *[count] * (steps.ndim == 3), length), x.dtype)
    indices = windows.numpy()
    if not 0 <= indices.min() <= indices.max() < points:
        raise IndexError(f"windows must hold indices from 0 to {points - 1}")
    return samples, len(steps), count


def _vectors(count: int, like: Tensor) -> int:
    return -(-count * like.itemsize // VECTOR_BYTES)


def _launch(kernel: object, tensors: list[Tensor], tasks: int, vectors: int, ranges: int) -> None:
    x, windows, steps = tensors[:3]
    memory = whole_pages(vectors * VECTOR_BYTES)
    layout = np.array(
        [*x.shape, *windows.shape, len(steps), memory, steps.ndim == 3, ranges], np.int64
    )
    nanoseconds = len(x) * len(steps) * windows.numel() * (20 + 2 * _vectors(x.shape[2], x))
    work = threads.Work(tasks, nanoseconds, memory)
    threads.launch(compiled(kernel, x.dtype), layout.ctypes.data, tensors, work)


@lru_cache(maxsize=64)
def _disjoint_ranges(windows: Tensor, points: int) -> list[Tensor]:
    """Rounds of ranges of windows. Within a round no two share a point, so threads cannot race."""
    rounds: list[tuple[list[tuple[int, int]], np.ndarray]] = []
    size = -(-len(windows) // _RANGES)
    for start in range(0, len(windows), size):
        touched = windows[start : start + size].numpy().ravel()
        fitting = next((found for found in rounds if not found[1][touched].any()), None)
        if fitting is None:
            rounds.append(fitting := ([], np.zeros(points, bool)))
        fitting[0].append((start, min(start + size, len(windows))))
        fitting[1][touched] = True
    return [torch.tensor(ranges, device="cpu") for ranges, _ in rounds]
