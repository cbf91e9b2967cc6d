"""Writes the instructions that `cpu.player` follows, and plays them."""

import ctypes
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..cpu import threads
from ..cpu.allocation import scratch
from ..cpu.compiler import compiled
from ..cpu.launch import Tiling
from ..cpu.player import BASE_BITS, HEADER, TURNS, Cue, Kind, player
from ..watch import ConvergenceWarning

_KINDS = {
    torch.float32: Kind.FLOAT32,
    torch.float64: Kind.FLOAT64,
    torch.int64: Kind.INT64,
    torch.bool: Kind.BOOL,
}
_ALIGNMENT = 64
_JOB_BYTES = TURNS + 16  # of scratch memory, for the job of each launch in turn

Terms = Sequence[tuple[Tensor, Tensor, Tensor]]
"""Each is a tensor, `offsets` of its entries, and those of the output that they go to."""


class UnrecordableError(Exception):
    """The function does something that a tape cannot."""


def offsets(x: Tensor) -> Tensor:
    """How many entries after its first each of `x`'s entries lies in memory."""
    span = 1 + sum((size - 1) * stride for size, stride in zip(x.shape, x.stride(), strict=True))
    return torch.arange(span, device="cpu").as_strided(x.shape, x.stride())


class Memory:
    """Which base each tensor of a recording lies at. Base 0 is the address 0, for constants."""

    def __init__(self) -> None:
        self.bases = 1
        self._places: dict[int, tuple[int, int, Tensor]] = {}  # a live tensor keeps its address

    def new_base(self, x: Tensor | None = None) -> int:
        """One more base: the start of `x`'s memory, if that is given."""
        if self.bases == 2**BASE_BITS:
            raise UnrecordableError("too many tensors")
        self.bases += 1
        if x is not None:
            self.put(x, self.bases - 1, 0)
        return self.bases - 1

    def put(self, x: Tensor, base: int, offset: int) -> None:
        self._places[x.untyped_storage().data_ptr()] = base, offset, x

    def varies(self, x: Tensor) -> bool:
        """Whether `x` is no constant."""
        return x.untyped_storage().data_ptr() in self._places

    def place(self, x: Tensor) -> int:
        start = x.untyped_storage().data_ptr()
        base, offset, _ = self._places.get(start, (0, start, x))
        return (offset + x.data_ptr() - start) << BASE_BITS | base


class Tape:
    """One pass. What it computes on the way lies in a workspace of `size` bytes, at a new base."""

    def __init__(self, memory: Memory) -> None:
        self.memory, self.size = memory, 0
        self._base, self._scratch = memory.new_base(), 0
        self._words: list[int] = []
        self._held: list[Any] = []  # all that the instructions point to
        self._failures: dict[int, str] = {}

    @property
    def position(self) -> int:
        """Where the next instruction goes."""
        return len(self._words)

    def own(self, x: Tensor) -> Tensor:
        """Gives a new tensor room in the workspace."""
        if not self.memory.varies(x):
            self.memory.put(x, self._base, self.size)
            self.size += -(-x.untyped_storage().nbytes() // _ALIGNMENT) * _ALIGNMENT
        return x

    def launch(self, layout: Tiling, operands: Sequence[Tensor], outputs: Sequence[Tensor]) -> None:
        """Adds a launch of the machine."""
        self._held.append(layout)
        self._scratch = max(self._scratch, layout.work.bytes)
        tensors = [*operands, *map(self.own, outputs)]
        self._add(
            Cue.LAUNCH, layout.kernel.address, layout.address, layout.work.is_shared, *tensors
        )

    def copied(self, x: Tensor, dtype: torch.dtype | None = None) -> Tensor:
        """A contiguous copy, which the tape may overwrite."""
        with torch._C._DisableTorchDispatch():
            copy = x.detach().to(dtype or x.dtype, copy=True, memory_format=torch.contiguous_format)
            self.assign(self.own(copy), x)
        return copy

    def assign(self, out: Tensor, x: Tensor) -> None:
        """Adds ``out.copy_(x)``."""
        self.fill(out, [(x, offsets(x).expand(out.shape), offsets(out))])

    def fill(self, out: Tensor, terms: Terms, is_sum: bool = False) -> None:
        """Makes each entry of `out` the sum of the `terms` that go to it, which may be none."""
        span = int(offsets(out).max()) + 1
        if span != out.numel() or any(x.dtype not in _KINDS for x in [out, *(t[0] for t in terms)]):
            raise UnrecordableError("a tensor with gaps, or of another type")
        if not is_sum and all(x.dtype == out.dtype for x, _, _ in terms):
            if sum(to.numel() for _, _, to in terms) < span:
                self._add(Cue.ZERO, out, span * out.itemsize)
            for x, start, to in terms:
                self._add(Cue.COPY, out, x, *self._runs(to, start, out.itemsize))
            return
        sums = out if out.dtype == torch.float64 else self.own(out.new_empty(span).double())
        self._add(Cue.ZERO, sums, 8 * span)
        for x, start, to in terms:
            self._add(Cue.ADD, sums, x, *self._runs(to, start, 1), _KINDS[x.dtype])
        if sums is not out:
            self._add(Cue.NARROW, out, sums, span, _KINDS[out.dtype])

    def repeat(
        self,
        start: int,
        rounds: int,
        busy: Tensor,
        state: Sequence[Tensor],
        following: Sequence[Tensor],
        failure: str,
    ) -> None:
        """Ends the round of a `Loop` that began at `start`."""
        words: list[Tensor | int] = []
        for old, new in zip(state, following, strict=True):
            if old.shape != new.shape or old.shape[: busy.ndim] != busy.shape:
                raise UnrecordableError("a loop's state changes its shape")
            words += [old, new, old.nbytes // busy.numel()]
        inner_loops = sum(end > start for end in self._failures)
        if inner_loops > 1:
            raise UnrecordableError("a loop with several inside it")
        self._failures[self.position] = failure
        sets = busy, _KINDS[busy.dtype], busy.numel()
        self._add(Cue.REPEAT, start, rounds, *sets, inner_loops, *words)

    def finish(self, dtype: torch.dtype) -> None:
        """Makes it ready to play, and lets go of the recording's tensors."""
        self._add(Cue.END)
        self._held.append(code := np.array(self._words, np.int64))
        self._code, self._player = code.ctypes.data, compiled(player, dtype).address
        self.nbytes = sum(getattr(x, "nbytes", 0) for x in self._held)
        del self.memory, self._words

    def play(self, addresses: Sequence[int]) -> None:
        """Runs it, given the address of each base after the first."""
        openmp = threads.openmp()
        count = torch.get_num_threads() if openmp else 1
        size = count * self._scratch
        memory = scratch(size + _JOB_BYTES)
        job = (ctypes.c_int64 * (HEADER + 1 + len(addresses)))(
            self._code, openmp, count, memory, memory + size, -1, 0, *addresses
        )
        threads.as_function(self._player)(job)
        if job[HEADER - 1] >= 0:
            warnings.warn(self._failures[job[HEADER - 1]], ConvergenceWarning, 2)

    def _add(self, cue: Cue, *arguments: Tensor | int) -> None:
        self._words += [cue, 2 + len(arguments)]
        for x in arguments:
            if isinstance(x, Tensor) and not self.memory.varies(x):
                self._held.append(x)
            self._words.append(self.memory.place(x) if isinstance(x, Tensor) else x)

    def _runs(self, to: Tensor, start: Tensor, unit: int) -> tuple[int, int]:
        """Joins the entries that are neighbours on both sides."""
        pairs = np.stack([to.numpy().ravel(), start.numpy().ravel()])
        firsts = np.flatnonzero(np.r_[True, (np.diff(pairs) != 1).any(0)])
        counts = np.diff(firsts, append=pairs.shape[1])
        self._held.append(runs := np.column_stack([*pairs[:, firsts], counts]) * unit)
        return runs.ctypes.data, len(runs)
