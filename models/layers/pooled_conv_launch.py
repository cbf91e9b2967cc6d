"""The kernels of `pooled_conv_kernel` as a differentiable function. Importing this loads Numba."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ..linalg.engine import refuse_second_derivatives
from ..linalg.engine.cpu import threads
from ..linalg.engine.cpu.allocation import empty, whole_pages
from ..linalg.engine.cpu.compiler import compiled
from ..linalg.engine.cpu.vectors import VECTOR_BYTES
from . import pooled_conv_kernel as kernels


def convolve_and_pool(
    x: Tensor, scale: Tensor, shift: Tensor, weight: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """What `PooledConv` computes before its norm, for stride 1 and a 5 x 5 kernel."""
    width, outputs = VECTOR_BYTES // x.itemsize, len(weight)
    # An input reaches the outputs around it through the mirrored kernel.
    padded = nn.functional.pad(weight.flip(2, 3), (0, 0, 0, 0, 0, 0, 0, -outputs % width))
    taps = padded.unflatten(0, (-1, width)).movedim(1, -1).contiguous()
    scale, shift = (v.expand(x.shape[1], x.shape[4]).contiguous() for v in (scale, shift))
    return _Function.apply(x if x.stride(4) == 1 else x.contiguous(), scale, shift, taps, outputs)


class _Function(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, x: Tensor, scale: Tensor, shift: Tensor, taps: Tensor, outputs: int
    ) -> tuple[Tensor, ...]:
        samples, steps, height, width, _ = x.shape
        pooled = empty((samples, steps, height // 2, width // 2, outputs), x.dtype)
        results = pooled, *(x.new_empty(samples, steps, outputs) for _ in range(2))
        _launch(kernels.forward, [x, scale, shift, taps, *results])
        ctx.save_for_backward(x, scale, shift, taps)
        return results

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        refuse_second_derivatives()
        x, _, _, taps = operands = ctx.saved_tensors
        wanted = any(ctx.needs_input_grad[:3])
        samples = len(x) if wanted else 0
        # Samples add to gradients of their own, so the threads' number cannot change a result.
        grad_taps = x.new_zeros(len(x), *taps.shape)
        grad_x = empty((samples, *x.shape[1:]), x.dtype).zero_()
        affine = [x.new_zeros(samples, x.shape[1], x.shape[4]) for _ in range(2)]
        given = [grad.contiguous() for grad in grads]
        _launch(kernels.backward, [*operands, *given, grad_taps, grad_x, *affine])
        inputs = (grad_x, *(grad.sum(0) for grad in affine)) if wanted else (None,) * 3
        return *inputs, grad_taps.sum(0), None


def _launch(kernel: Any, tensors: list[Tensor]) -> None:
    x, outputs = tensors[0], tensors[4].shape[-1]
    samples, _, height, width, channels = x.shape
    canvas = (height + 4) * (width + 4) * VECTOR_BYTES
    memory = whole_pages(canvas + height * width * (16 + channels * x.itemsize))
    layout = np.array([*x.shape, outputs, *x.stride()[:4], memory], np.int64)
    work = threads.Work(samples, 10 * x.numel(), memory)
    threads.launch(compiled(kernel, x.dtype), layout.ctypes.data, tensors, work)
