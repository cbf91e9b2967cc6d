"""Applies a formula again and again along a sequence, in one pass."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .backends import current_backend, scan
from .plan import DEFINITIONS, plan_for, refuse_second_derivatives


def fold(name: str, first: Tensor, sequences: Sequence[Tensor]) -> Tensor:
    """Runs ``first = formula(first, *items)`` over the last leading axis of `sequences`."""
    rank, *ranks = DEFINITIONS[name].ranks
    shapes = [x.shape[: x.ndim - r - 1] for x, r in zip(sequences, ranks, strict=True)]
    batch = torch.broadcast_shapes(first.shape[: first.ndim - rank], *shapes)
    # The steps go first, ahead of all of the batch's axes.
    items = [
        x[(None,) * (len(batch) - len(shape))].movedim(len(batch), 0)
        for x, shape in zip(sequences, shapes, strict=True)
    ]
    first = first.expand((*batch, *first.shape[first.ndim - rank :]))
    wanted = [x.requires_grad and torch.is_grad_enabled() for x in (first, *items)]
    return _Fold.apply(name, (any(wanted), *wanted[1:]), first, *items)


class _Fold(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, name: str, wanted: tuple[bool, ...], first: Tensor, *items: Tensor
    ) -> Tensor:
        plan = plan_for(name, (first.shape, *(x.shape[1:] for x in items)), wanted, 0)
        ctx.plan, ctx.backend, ctx.steps = plan, current_backend(), range(len(items[0]))
        operands = (first, *items)
        outputs = scan(
            ctx.backend, plan.trace.forward, operands, plan.batch, plan.targets, ctx.steps
        )
        ctx.save_for_backward(*plan.to_save(operands, outputs))
        return outputs[0]

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        refuse_second_derivatives()
        plan, tensors = ctx.plan, (grad, *ctx.saved_tensors)
        grads = scan(
            ctx.backend,
            plan.trace.backward,
            tensors,
            plan.batch,
            plan.gradient_targets,
            ctx.steps[::-1],
        )
        return None, None, *plan.spread(grads)
