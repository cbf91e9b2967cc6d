"""Runs a kernel on torch's own threads.

After each parallel operation torch's OpenMP workers spin for a while, and a second pool would
fight them for the cores. So kernels borrow those workers, which also makes them follow
`torch.set_num_threads`.
"""

import ctypes
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch

# Waking the other threads costs about as much as this many cycles of work.
_WORTH_SHARING = 40_000

_parallel = getattr(ctypes.CDLL(torch._C.__file__), "GOMP_parallel", None)
if _parallel is not None:
    _parallel.argtypes = [ctypes.c_void_p, ctypes.c_void_p, ctypes.c_uint, ctypes.c_uint]
    _parallel.restype = None


def _forget_openmp() -> None:
    """A forked child has none of the workers, and GNU OpenMP would wait for them for ever."""
    global _parallel
    _parallel = None


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_openmp)

_Kernel = ctypes.CFUNCTYPE(None, ctypes.c_void_p)


def launch(kernel: Any, words: Sequence[int], tasks: int, cycles: int) -> None:
    """Calls `kernel` on every thread, with a pointer to a shared counter followed by `words`.

    Args:
        kernel: A compiled function that claims tasks from the counter until none is left.
        words: Its arguments, as 64-bit integers.
        tasks: How many there are.
        cycles: A rough cost of all of them together.
    """
    job = (ctypes.c_int64 * (len(words) + 1))(0, *words)
    threads = torch.get_num_threads() if tasks > 1 and cycles > _WORTH_SHARING else 1
    if threads == 1:
        _Kernel(kernel.address)(job)
    elif _parallel is not None:
        _parallel(kernel.address, job, threads, 0)
    else:
        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(_Kernel(kernel.address), [job] * threads))
