"""Iterations on sets of points that run until each set has settled."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor

from . import watch
from .backends import current_backend, triton_kernels
from .constants import number
from .door import RECORDING, are_ordinary
from .program import Dims, Program, trace
from .strides import broadcast_shapes

Round = tuple[Any, Sequence[Any], Sequence[Any]]
"""For each set 1 if it needs another round and else 0, its next state, and its results."""


@dataclass(frozen=True)
class Loop:
    """Repeats ``step(*context, state, items)``, which returns a `Round`.

    The points of a set lie along the last leading axis of the items, where the state has size 1.
    A step that does nothing but call formulas is traced, and the whole loop becomes one kernel.
    It must then read the items only on the way to its sums over the set, and not after them.

    Attributes:
        state_ranks: 0 for a number, 1 for a vector or 2 for a matrix.
        item_ranks: Likewise, as are `result_ranks`. None if the step cannot be traced.
    """

    step: Callable[..., Round]
    context: tuple[Any, ...]
    state_ranks: Dims
    item_ranks: Dims | None
    result_ranks: Dims

    def __call__(
        self, state: Sequence[Tensor | float], items: Sequence[Tensor], rounds: int, failure: str
    ) -> Sequence[Tensor]:
        """Each set's results from its last round. Warns of `failure` if `rounds` are too few."""
        like = items[0]
        start = [x if isinstance(x, Tensor) else number(x, like.dtype, like.device) for x in state]
        if (tape := RECORDING.get()) is not None:
            return self._recorded(tape, start, items, rounds, failure)
        results = self._in_kernel(start, items, rounds, failure)
        if results is None:
            watch.note_uncovered(self.step.__name__, like)
            settled, results = self.in_rounds(start, items, rounds)
            if not settled:
                warnings.warn(failure, watch.ConvergenceWarning, 2)
        return results

    def in_rounds(
        self, state: Sequence[Tensor], items: Sequence[Tensor], rounds: int
    ) -> tuple[bool, Sequence[Tensor]]:
        """Whether every set settled, and the results. It waits for the device in each round."""
        for _ in range(rounds):
            busy, following, results = self.step(*self.context, state, items)
            if not (count := int(busy.count_nonzero())):
                break
            if count < busy.numel():
                # A settled set repeats its last round, so it does not depend on the others.
                following = [
                    torch.where(busy.bool()[(..., *[None] * rank)], new, old)
                    for new, old, rank in zip(following, state, self.state_ranks, strict=True)
                ]
            state = following
        return not count, results

    def _recorded(
        self, tape: Any, state: Sequence[Tensor], items: Sequence[Tensor], rounds: int, failure: str
    ) -> Sequence[Tensor]:
        """Takes one round on copies of the state, which a tape then overwrites in each."""
        cuts = [x.ndim - rank for x, rank in zip(state, self.state_ranks, strict=True)]
        sets = broadcast_shapes(*(x.shape[:cut] for x, cut in zip(state, cuts, strict=True)))
        state = [
            tape.copied(x.expand(*sets, *x.shape[cut:])) for x, cut in zip(state, cuts, strict=True)
        ]
        start = tape.position
        busy, following, results = self.step(*self.context, state, items)
        tape.repeat(start, rounds, busy, state, [x.contiguous() for x in following], failure)
        return results

    def _in_kernel(
        self, state: Sequence[Tensor], items: Sequence[Tensor], rounds: int, failure: str
    ) -> Sequence[Tensor] | None:
        like, operands = items[0], [*state, *items]
        launcher = triton_kernels(current_backend(), "loops", like.dtype, like.device)
        if launcher is None or self.item_ranks is None or not are_ordinary(operands):
            return None
        if any((x.dtype, x.device) != (like.dtype, like.device) for x in operands):
            return None
        ranks = self.state_ranks + self.item_ranks
        dims = tuple(tuple(x.shape[x.ndim - r :]) for x, r in zip(operands, ranks, strict=True))
        results = launcher.run(
            self, _traced(self, dims), operands, rounds, watch.flag(failure, like)
        )
        watch.report()
        return results


def has_loop_kernels(like: Tensor) -> bool:
    """Whether a traced `Loop` on such tensors could become a kernel."""
    return triton_kernels(current_backend(), "loops", like.dtype, like.device) is not None


@lru_cache(maxsize=256)
def _traced(loop: Loop, dims: tuple[Dims, ...]) -> Program:
    """One round: from the state and the items to `busy`, the next state and the results."""
    size = len(loop.state_ranks)

    def flat(*operands: Any) -> tuple[Any, ...]:
        busy, state, results = loop.step(*loop.context, operands[:size], operands[size:])
        return busy, *state, *results

    ranks = (0, *loop.state_ranks, *loop.result_ranks)
    name = f"{loop.step.__module__}.{loop.step.__name__}"
    return trace(name, flat, dims, ranks, [False] * len(dims)).forward
