"""The backend that runs anywhere: each step is a torch operation on the whole batch."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from ...constants import constant
from .program import Dims, Program

# cuSOLVER's batched eigensolver fails on more than about 32,000 matrices.
_SOLVER_BATCH = 16_384


def _symmetric(x: Tensor) -> Tensor:
    return (x + x.mT).mul_(0.5)


def _eigh(x: Tensor) -> tuple[Tensor, Tensor]:
    """Eigenvectors as rows, and eigenvalues as a row."""
    if x.is_cpu and math.isfinite(x.sum()):  # LAPACK does its own scaling
        values, vectors = torch.linalg.eigh(x)
        return vectors.mT, values.unsqueeze(-2)
    size = x.abs().amax((-2, -1), keepdim=True)
    # Dividing by a power of two is exact, and keeps the solver's squares in range. A matrix that
    # is not finite gets the scale NaN: the solver sees zeros, and its eigenvalues become NaN.
    scale = (size / torch.frexp(size).mantissa).masked_fill_(size == 0, 1)
    scaled = (x / scale).nan_to_num_(0).reshape(-1, *x.shape[-2:])
    parts = [torch.linalg.eigh(part) for part in scaled.split(_SOLVER_BATCH)]
    values, vectors = parts[0] if len(parts) == 1 else map(torch.cat, zip(*parts, strict=True))
    return vectors.mT.reshape(x.shape), values.view(*x.shape[:-2], 1, x.shape[-1]) * scale


def _cholesky(x: Tensor) -> tuple[Tensor, Tensor]:
    factor, info = torch.linalg.cholesky_ex(x)
    factor.masked_fill_((info != 0)[..., None, None], math.nan)
    eye = torch.eye(x.shape[-1], dtype=x.dtype, device=x.device)
    return factor.mT, torch.linalg.solve_triangular(factor, eye, upper=False)


_OPS: dict[str, Callable[..., Any]] = {
    **{name: getattr(torch, name) for name in ("add", "sub", "mul", "div", "less", "where")},
    **{name: getattr(torch, name) for name in ("minimum", "maximum", "sqrt", "log", "exp")},
    **{name: getattr(torch, name) for name in ("pow", "sin", "cos", "atan2", "matmul")},
    "sum": lambda x: x.sum(-1, keepdim=True),
    "max": lambda x: x.amax(-1, keepdim=True),
    "transpose": lambda x: x.mT,
    "diagonal": lambda x: x.diagonal(0, -2, -1).unsqueeze(-2),
    "symmetric": _symmetric,
    "symmetric_matmul": torch.matmul,
    "eigh": _eigh,
    "cholesky": _cholesky,
    "first": lambda both: both[0],
    "second": lambda both: both[1],
}


def run(
    program: Program, operands: Sequence[Tensor], batch: Dims, targets: Sequence[Dims]
) -> list[Tensor]:
    """Runs `program` over `batch`, and sums each result down to its leading shape in `targets`."""
    dtype, device = operands[0].dtype, operands[0].device
    if device.type != "meta" and torch.is_autocast_enabled(device.type):
        with torch.autocast(device.type, enabled=False):
            return run(program, operands, batch, targets)
    if dtype != torch.float64 and _products_are_rounded(device):
        return [y.to(dtype) for y in run(program, [x.double() for x in operands], batch, targets)]

    # Axes of size 1 are dropped: they only slow each operation down.
    axes = [axis - len(batch) for axis, size in enumerate(batch) if size != 1]

    def squeezed(leading: Sequence[int]) -> list[int]:
        return [leading[axis] for axis in axes if -axis <= len(leading)]

    values: list[Any] = []
    for (op, args, shape, payload), dead in zip(program.steps, program.dying, strict=True):
        if op == "input":
            x = operands[payload]
            leading = x.shape[: x.ndim - len(program.input_dims[payload])]
            values.append(x.view(*squeezed(leading), *shape))
        elif op == "constant":
            values.append(_number(payload, dtype, device))
        elif op == "identity":
            values.append(torch.eye(payload, dtype=dtype, device=device))
        elif op == "expand":
            values.append(values[args[0]].expand(*values[args[0]].shape[:-2], *shape))
        else:
            values.append(_OPS[op](*[values[arg] for arg in args]))
        for arg in dead:
            values[arg] = None
    results = []
    for i, dims, target in zip(program.outputs, program.output_dims, targets, strict=True):
        step, y = program.steps[i], values[i]
        y = y.expand(*squeezed(batch), *step.shape).sum_to_size(*squeezed(target), *step.shape)
        y = _symmetric(y) if step.op == "symmetric_matmul" else y
        results.append(y.contiguous().view((*target, *dims)))
    return results


@constant
def _number(value: float, dtype: torch.dtype, device: torch.device) -> Tensor:
    return torch.full((1, 1), value, dtype=dtype, device=device)


def _products_are_rounded(device: torch.device) -> bool:
    """Whether torch has been told to multiply float32 matrices in TF32 or bfloat16.

    The setting is global, so changing it here would race with other threads; float64 ignores it.
    """
    library = torch.backends.cuda if device.type == "cuda" else torch.backends.mkldnn
    return device.type in ("cpu", "cuda") and library.matmul.fp32_precision in ("tf32", "bf16")
