"""The kernels for convolution on a sphere, as differentiable operators."""

from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any

import torch
from torch import Tensor

from .engine import Formula, Shortcut, numba_kernels
from .engine.backends import current_backend, triton_kernels
from .engine.door import are_ordinary, is_transformed

Recursion = Callable[[Tensor, Tensor, Tensor], Tensor]
_LAUNCHER = f"{__package__}.engine.cpu.slerp_launch"


def slerp_windows(
    x: Tensor, windows: Tensor, steps: Tensor, geodesic: Formula, general: Recursion
) -> Tensor:
    """Recursive means ``(N, O, P, D)`` of the unit vectors `x`, ``(N, R, D)``.

    Args:
        x: Each sample's points.
        windows: ``(P, K)`` indices into them.
        steps: ``(O, K)`` or ``(O, P, K)``, the fraction of the way that a mean moves to each point.
        geodesic: One such move.
        general: The same function of the three tensors, for wherever no kernel applies.
    """
    if x.dtype != steps.dtype or windows.dtype != torch.long:
        return general(x, windows, steps)
    if not _has_kernel(x):
        return _on_card(x, windows, steps, geodesic, general)
    operands = x.contiguous(), windows.contiguous(), steps.contiguous()
    if not torch.compiler.is_compiling():
        return _Call(general)(*operands)[0]
    return general(*operands) if is_transformed() else _forward(*operands)[0]


def _on_card(
    x: Tensor, windows: Tensor, steps: Tensor, geodesic: Formula, general: Recursion
) -> Tensor:
    operands = x, windows, steps
    if torch.compiler.is_compiling() or not are_ordinary(operands) or steps.shape[1] < 2:
        return general(*operands)
    launcher = triton_kernels(current_backend(), "windows", x.dtype, x.device)
    fits = x.ndim == 3 and steps.ndim == 2 and windows.shape[1:] == steps.shape[1:]
    if launcher is None or not fits or any(y.device != x.device for y in operands):
        return general(*operands)
    if (kernel := launcher.kernel_for(geodesic, general, x)) is None:
        return general(*operands)
    return _CardCall(general, launcher, kernel)(*(y.contiguous() for y in operands))[0]


def _has_kernel(x: Tensor) -> bool:
    return numba_kernels(_LAUNCHER, x) is not None


# All that `torch.compiler.assume_constant_result` does, after seconds spent importing the compiler.
_has_kernel._dynamo_marked_constant = True  # type: ignore[attr-defined]


class _Call(Shortcut):
    def __init__(self, general: Recursion) -> None:
        self._general = general

    def general(self, *operands: Tensor) -> Sequence[Tensor]:
        return [self._general(*operands)]

    def forward(
        self, operands: Sequence[Tensor], wanted: tuple[bool, ...]
    ) -> tuple[Sequence[Tensor], Sequence[Tensor]]:
        from .engine.cpu import slerp_launch

        self._with_x = wanted[0]
        means, chords = slerp_launch.forward(*operands)
        return [means], [chords]

    def backward(
        self, grads: Sequence[Tensor], operands: Sequence[Tensor], kept: Sequence[Tensor]
    ) -> Sequence[Tensor | None]:
        from .engine.cpu import slerp_launch

        x, windows, steps = operands
        found = slerp_launch.backward(x, windows, steps, kept[0], grads[0], self._with_x)
        return found[0] if self._with_x else None, None, found[1]


class _CardCall(_Call):
    def __init__(self, general: Recursion, launcher: ModuleType, kernel: object) -> None:
        super().__init__(general)
        self._launcher, self._kernel = launcher, kernel

    def forward(
        self, operands: Sequence[Tensor], wanted: tuple[bool, ...]
    ) -> tuple[Sequence[Tensor], Sequence[Tensor]]:
        self._with_x = wanted[0]
        return [self._launcher.forward(self._kernel, *operands)], []

    def backward(
        self, grads: Sequence[Tensor], operands: Sequence[Tensor], kept: Sequence[Tensor]
    ) -> Sequence[Tensor | None]:
        grad_x, grad_steps = self._launcher.backward(self._kernel, *operands, *grads, self._with_x)
        return grad_x, None, grad_steps


@torch.library.custom_op("manifoldnorm::slerp_windows", mutates_args=(), device_types="cpu")
def _forward(x: Tensor, windows: Tensor, steps: Tensor) -> tuple[Tensor, Tensor]:
    from .engine.cpu import slerp_launch

    return slerp_launch.forward(x, windows, steps)


@torch.library.custom_op(
    "manifoldnorm::slerp_windows_backward", mutates_args=(), device_types="cpu"
)
def _backward(
    x: Tensor, windows: Tensor, steps: Tensor, chords: Tensor, grad: Tensor, with_x: bool
) -> tuple[Tensor, Tensor]:
    from .engine.cpu import slerp_launch

    return slerp_launch.backward(x, windows, steps, chords, grad, with_x)


@_forward.register_fake
def _(x: Tensor, windows: Tensor, steps: Tensor) -> tuple[Tensor, Tensor]:
    chains = (x.shape[0], steps.shape[0], windows.shape[0])
    return x.new_empty((*chains, x.shape[2])), x.new_empty((*chains, 2, steps.shape[-1]))


@_backward.register_fake
def _(
    x: Tensor, windows: Tensor, steps: Tensor, chords: Tensor, grad: Tensor, with_x: bool
) -> tuple[Tensor, Tensor]:
    return x.new_empty(x.shape if with_x else 0), torch.empty_like(steps)


def _setup(ctx: Any, inputs: tuple[Tensor, ...], output: tuple[Tensor, Tensor]) -> None:
    ctx.save_for_backward(*inputs, output[1])


def _gradients(ctx: Any, grad: Tensor, _: Tensor) -> tuple[Tensor | None, None, Tensor]:
    with_x = ctx.needs_input_grad[0]
    grad_x, grad_steps = _backward(*ctx.saved_tensors, grad, with_x)
    return grad_x if with_x else None, None, grad_steps


_forward.register_autograd(_gradients, setup_context=_setup)
