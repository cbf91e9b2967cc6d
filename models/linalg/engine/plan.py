"""Works out, once for each set of shapes, what a call of a formula runs."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .backends import run
from .program import Dims, Trace, trace


class Definition(NamedTuple):
    """A function of `Expr` values, with the ranks of its operands and results."""

    function: Callable[..., Any]
    ranks: Dims
    result_ranks: Dims


DEFINITIONS: dict[str, Definition] = {}


class Plan(NamedTuple):
    """A formula's programs and leading shapes, for operands of given shapes."""

    trace: Trace
    wanted: tuple[bool, ...]
    batch: Dims
    targets: tuple[Dims, ...]
    gradient_targets: tuple[Dims, ...]
    result_count: int

    def forward(self, backend: str, operands: Sequence[Tensor]) -> list[Tensor]:
        """The results, followed by the kept values."""
        return run(backend, self.trace.forward, operands, self.batch, self.targets)

    def to_save(self, operands: Sequence[Tensor], outputs: Sequence[Tensor]) -> list[Tensor]:
        stored = [*operands, *outputs[self.result_count :]]
        return [stored[i] for i in self.trace.saved]

    def backward(self, backend: str, tensors: Sequence[Tensor]) -> list[Tensor]:
        """The wanted gradients, from the results' gradients followed by the saved tensors."""
        assert self.trace.backward is not None
        return run(backend, self.trace.backward, tensors, self.batch, self.gradient_targets)

    def spread(self, gradients: Sequence[Tensor]) -> list[Tensor | None]:
        """One entry for each operand."""
        remaining = iter(gradients)
        return [next(remaining) if want else None for want in self.wanted]


def make_plan(name: str, shapes: tuple[Dims, ...], wanted: tuple[bool, ...], summed: int) -> Plan:
    """Plans a call of the formula `name`, with gradients for the `wanted` operands.

    The first `summed` results are summed over the last leading axis.
    """
    this = DEFINITIONS[name]
    leading, trailing = [], []
    for shape, rank in zip(shapes, this.ranks, strict=True):
        if len(shape) < rank or 0 in shape[len(shape) - rank :]:
            kind = "(..., n)" if rank == 1 else "(..., n, n)"
            raise ValueError(f"expected a tensor of shape {kind}, got {tuple(shape)}")
        leading.append(tuple(shape[: len(shape) - rank]))
        trailing.append(tuple(shape[len(shape) - rank :]))
    try:
        batch = tuple(torch.broadcast_shapes(*leading))
    except RuntimeError:
        raise ValueError(f"leading shapes {leading} do not broadcast") from None
    traced = _trace(name, tuple(map(_fixed, trailing)), wanted)
    count = len(this.result_ranks)
    targets = ((*batch[:-1], 1),) * summed + (batch,) * (len(traced.forward.outputs) - summed)
    gradient_targets = tuple(shape for shape, want in zip(leading, wanted, strict=True) if want)
    return Plan(traced, wanted, batch, targets, gradient_targets, count)


plan_for = lru_cache(maxsize=1024)(make_plan)


def _fixed(dims: Dims) -> Dims:
    """Under `torch.compile`, specialises on the size of a matrix."""
    return tuple(map(int, dims))


@lru_cache(maxsize=1024)
def _trace(name: str, dims: tuple[Dims, ...], wanted: tuple[bool, ...]) -> Trace:
    return trace(DEFINITIONS[name].function, dims, DEFINITIONS[name].result_ranks, wanted)


def refuse_second_derivatives() -> None:
    """Call in a backward pass that autograd cannot see through."""
    if torch.is_grad_enabled():
        raise RuntimeError("manifoldnorm has first derivatives only: create_graph=True is refused")
