"""The CPU kernel for convolution on a sphere, as a differentiable operator."""

from typing import Any

import torch
from torch import Tensor

from .engine import refuse_second_derivatives


def slerp_windows(x: Tensor, windows: Tensor, steps: Tensor) -> Tensor:
    """Recursive means ``(N, O, P, D)`` of the unit vectors `x`, ``(N, R, D)``, on the CPU.

    Args:
        x: Each sample's points.
        windows: ``(P, K)`` indices into them.
        steps: ``(O, K)``, the fraction of the way that a mean moves to each point.
    """
    return _forward(x.contiguous(), windows.contiguous(), steps.contiguous())[0]


@torch.library.custom_op("manifoldnorm::slerp_windows", mutates_args=(), device_types="cpu")
def _forward(x: Tensor, windows: Tensor, steps: Tensor) -> tuple[Tensor, Tensor]:
    from .engine.cpu import slerp_launch  # loads Numba

    return slerp_launch.forward(x, windows, steps)


@torch.library.custom_op(
    "manifoldnorm::slerp_windows_backward", mutates_args=(), device_types="cpu"
)
def _backward(
    x: Tensor, windows: Tensor, steps: Tensor, chords: Tensor, grad: Tensor, with_x: bool
) -> tuple[Tensor, Tensor]:
    from .engine.cpu import slerp_launch

    return slerp_launch.backward(x, windows, steps, chords, grad.contiguous(), with_x)


@_forward.register_fake
def _(x: Tensor, windows: Tensor, steps: Tensor) -> tuple[Tensor, Tensor]:
    chains = (x.shape[0], steps.shape[0], windows.shape[0])
    return x.new_empty((*chains, x.shape[2])), x.new_empty((*chains, 2, steps.shape[1]))


@_backward.register_fake
def _(
    x: Tensor, windows: Tensor, steps: Tensor, chords: Tensor, grad: Tensor, with_x: bool
) -> tuple[Tensor, Tensor]:
    return x.new_empty(x.shape if with_x else 0), torch.empty_like(steps)


def _setup(ctx: Any, inputs: tuple[Tensor, ...], output: tuple[Tensor, Tensor]) -> None:
    ctx.save_for_backward(*inputs, output[1])


def _gradients(ctx: Any, grad: Tensor, _: Tensor) -> tuple[Tensor | None, None, Tensor]:
    refuse_second_derivatives()
    with_x = ctx.needs_input_grad[0]
    grad_x, grad_steps = _backward(*ctx.saved_tensors, grad, with_x)
    return grad_x if with_x else None, None, grad_steps


_forward.register_autograd(_gradients, setup_context=_setup)
