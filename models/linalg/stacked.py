"""Formulas of short vectors, run on several of them at once.

The CPU's machine spends longer on fetching an instruction than on one short vector. Stacked as the
rows of a matrix, many vectors share each fetch.
"""

from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from math import prod
from typing import Any

import torch
from torch import Tensor

from .engine import Expr, Formula, common_tensors
from .engine.binding import DEFINITIONS
from .engine.door import is_watched
from .engine.program import Dims
from .engine.strides import broadcast_shapes

_LEAST_POINTS = 2048  # for fewer, reshaping takes longer than it saves
_MOST_ROWS, _MOST_ENTRIES = 16, 136  # a larger stack leaves the first-level cache


class StackedFormula(Formula):
    """A `Formula` of vectors and numbers, whose first operand is a vector.

    Its function must treat each row of its operands by itself: it sums with ``sum(1)``.
    """

    def _apply(self, operands: Sequence[Tensor | float], summed: int) -> Any:
        if isinstance(operands[0], Expr) or torch.compiler.is_compiling() or is_watched():
            return super()._apply(operands, summed)
        tensors = common_tensors(operands)
        plan = _plan(tuple([x.shape for x in tensors]), self.ranks, bool(summed))
        if plan is None or not tensors[0].is_cpu:
            return super()._apply(tensors, summed)
        batch, rows, shapes = plan
        tensors = [x.reshape(shape) for x, shape in zip(tensors, shapes, strict=True)]
        pairs = zip(
            self._in_stacks(tensors, rows, summed), DEFINITIONS[self.name].result_ranks, strict=True
        )
        results = [
            y.reshape((*batch[:-1], 1 if k < summed else batch[-1], *y.shape[y.ndim - rank :]))
            for k, (y, rank) in enumerate(pairs)
        ]
        return results[0] if self.result_count == 1 else tuple(results)

    def _in_stacks(self, tensors: Sequence[Tensor], rows: int, summed: int) -> Sequence[Tensor]:
        """For operands and results ``(..., points or 1, entries or 1)``."""
        length = max(x.shape[-2] for x in tensors)
        if rest := length % rows:
            parts = [
                x.split([length - rest, rest], -2) if x.shape[-2] > 1 else (x, x) for x in tensors
            ]
            most, last = zip(*parts, strict=True)
            pairs = zip(
                self._in_stacks(most, rows, summed),
                self._in_stacks(last, rest, summed),
                strict=True,
            )
            return [
                a + b if k < summed else torch.cat([a, b], -2) for k, (a, b) in enumerate(pairs)
            ]
        stacks = [x.unflatten(-2, (-1, min(rows, x.shape[-2]))) for x in tensors]
        results = _twin(self, summed)._apply(stacks, summed)
        return [y.flatten(-3, -2) for y in (results if self.result_count > 1 else [results])]


def stacked(*ranks: int, out: int | Dims = 1) -> Callable[[Callable[..., Any]], Formula]:
    """Like `formula`, for a `StackedFormula`."""
    return lambda function: StackedFormula(function, ranks, (out,) if isinstance(out, int) else out)


@cache
def _twin(formula: Formula, summed: int) -> Formula:
    """The same function of matrices, with a point in each row."""

    def on_rows(*operands: Expr) -> tuple[Expr, ...]:
        rows = max(x.shape[0] for x in operands)
        results = formula.function(*(x.expand((rows, x.shape[1])) for x in operands))
        results = results if formula.result_count > 1 else [results]
        return tuple(y.sum(0) if k < summed else y for k, y in enumerate(results))

    return Formula(on_rows, (2,) * len(formula.ranks), (2,) * formula.result_count)


@lru_cache(maxsize=1024)
def _plan(
    shapes: tuple[Dims, ...], ranks: Dims, summed: bool
) -> tuple[Dims, int, list[Dims]] | None:
    """The batch, a stack's rows, and each operand's shape with the points to stack on one axis."""
    if any(len(shape) < rank for shape, rank in zip(shapes, ranks, strict=True)):
        return None
    leading = [shape[: len(shape) - rank] for shape, rank in zip(shapes, ranks, strict=True)]
    try:
        batch = broadcast_shapes(*leading)
    except RuntimeError:
        return None
    most = min(_MOST_ROWS, _MOST_ENTRIES // max(shapes[0][-1], 1))
    if prod(batch) < _LEAST_POINTS or most < 2:
        return None
    leading = [(1,) * (len(batch) - len(shape)) + tuple(shape) for shape in leading]
    # Trailing axes merge as long as each operand runs along all of them, or none.
    cut = len(batch) - 1
    while cut and not summed:
        if any(prod(shape[cut - 1 :]) not in (1, prod(batch[cut - 1 :])) for shape in leading):
            break
        cut -= 1
    length = prod(batch[cut:])
    rows = next((k for k in range(most, max(most // 4, 1), -1) if length % k == 0), most)
    if length % rows and length < 8 * rows:
        return None
    sizes = [shape[-1] if rank else 1 for shape, rank in zip(shapes, ranks, strict=True)]
    return batch, rows, [(*x[:cut], prod(x[cut:]), n) for x, n in zip(leading, sizes, strict=True)]
