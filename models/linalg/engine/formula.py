"""Turns a formula into a differentiable function of batched tensors."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from .backends import current_backend
from .fold import fold
from .operators import forward_operator
from .plan import DEFINITIONS, Definition, Plan, plan_for, refuse_second_derivatives
from .program import Dims


class Formula:
    """A function of one matrix (or a few), mapped over leading axes that broadcast.

    Calls are computed in float32 or float64, whatever autocast and TF32 say, and can be
    differentiated once.
    """

    def __init__(self, function: Callable[..., Any], ranks: Dims, result_ranks: Dims) -> None:
        self.name = f"{function.__module__}.{function.__qualname__}"
        self.__doc__ = function.__doc__
        self.ranks, self.result_count = ranks, len(result_ranks)
        DEFINITIONS[self.name] = Definition(function, ranks, result_ranks)
        # A fold overwrites its running value, so its backward pass needs a copy from each step.
        DEFINITIONS[f"{self.name}/fold"] = Definition(
            lambda first, *items: function(first.kept(), *items), ranks, result_ranks
        )

    def __call__(self, *operands: Tensor | float) -> Any:
        """The result, or a tuple of them."""
        return self._apply(operands, summed=0)

    def summed(self, *operands: Tensor | float, count: int | None = None) -> Any:
        """Sums the results, or the first `count`, over the last leading axis, which is kept."""
        return self._apply(operands, summed=count or self.result_count)

    def fold(self, first: Tensor, *sequences: Tensor) -> Tensor:
        """Runs ``first = self(first, *items)`` over the last leading axis of `sequences`."""
        if not torch.compiler.is_compiling():
            first, *items = common_tensors([first, *sequences])
            return fold(f"{self.name}/fold", first, items)
        axes = zip(sequences, self.ranks[1:], strict=True)
        for item in zip(*[x.unbind(-rank - 1) for x, rank in axes], strict=True):
            first = self(first, *item)
        return first

    def _apply(self, operands: Sequence[Tensor | float], summed: int) -> Any:
        tensors = common_tensors(operands)
        wanted = [x.requires_grad and torch.is_grad_enabled() for x in tensors]
        if torch.compiler.is_compiling():
            results = forward_operator(self.name, tensors, wanted, summed)
        else:
            plan = plan_for(self.name, tuple([x.shape for x in tensors]), tuple(wanted), summed)
            if any(wanted):
                results = _Function.apply(plan, *tensors)
            else:
                results = plan.forward(current_backend(), tensors)
        return results[0] if self.result_count == 1 else tuple(results[: self.result_count])


def formula(*ranks: int, out: int | Dims = 2) -> Callable[[Callable[..., Any]], Formula]:
    """Decorates a function of `Expr` values.

    Args:
        ranks: For each operand, 0 for a scalar, 1 for a vector or 2 for a matrix.
        out: The same for the result, or for each of several.
    """
    return lambda function: Formula(function, ranks, (out,) if isinstance(out, int) else out)


def common_tensors(operands: Sequence[Tensor | float]) -> list[Tensor]:
    """The operands as tensors of one floating type, at least float32, on one device."""
    first = operands[0]
    if not isinstance(first, Tensor):
        raise TypeError(f"expected a tensor, got {type(first).__name__}")
    dtypes = {x.dtype for x in operands[1:] if isinstance(x, Tensor) and x.ndim} | {first.dtype}
    dtype = torch.float64 if torch.float64 in dtypes else torch.float32
    tensors = []
    for x in operands:
        if not isinstance(x, Tensor):
            x = torch.full((), x, dtype=dtype, device=first.device)
        elif x.device != first.device and x.ndim:
            raise ValueError(f"expected tensors on one device, got {first.device} and {x.device}")
        elif x.dtype != dtype or x.device != first.device:
            if x.is_complex():
                raise TypeError(f"expected real numbers, got {x.dtype}")
            x = x.to(first.device, dtype)
        tensors.append(x)
    return tensors


class _Function(torch.autograd.Function):
    """The eager way in: what `operators` does, without the dispatcher's cost for each call."""

    @staticmethod
    def forward(ctx: Any, plan: Plan, *operands: Tensor) -> tuple[Tensor, ...]:
        ctx.plan, ctx.backend = plan, current_backend()
        outputs = plan.forward(ctx.backend, operands)
        ctx.save_for_backward(*plan.to_save(operands, outputs))
        return tuple(outputs[: plan.result_count])

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        refuse_second_derivatives()
        return None, *ctx.plan.spread(ctx.plan.backward(ctx.backend, (*grads, *ctx.saved_tensors)))
