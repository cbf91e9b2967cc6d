"""The backend that runs anywhere: each step is a torch operation on the whole batch."""

import math
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor

from .program import Dims, Program, as_matrix

# cuSOLVER's batched eigensolver fails on more than about 32,000 matrices.
_SOLVER_BATCH = 16_384


def _symmetric(x: Tensor) -> Tensor:
    return (x + x.mT).mul_(0.5)


def eigh(x: Tensor) -> tuple[Tensor, Tensor]:
    """Eigenvectors as rows, and eigenvalues as a row."""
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


OPS: dict[str, Callable[..., Any]] = {
    **{name: getattr(torch, name) for name in ("add", "sub", "mul", "div", "less", "where")},
    **{name: getattr(torch, name) for name in ("minimum", "maximum", "sqrt", "log", "exp")},
    **{name: getattr(torch, name) for name in ("pow", "sin", "cos", "atan2", "matmul")},
    "sum": lambda x: x.sum(-1, keepdim=True),
    "max": lambda x: x.amax(-1, keepdim=True),
    "transpose": lambda x: x.mT,
    "diagonal": lambda x: x.diagonal(0, -2, -1).unsqueeze(-2),
    "symmetric": _symmetric,
    "symmetric_matmul": lambda a, b: _symmetric(a @ b),
    "eigh": eigh,
    "cholesky": _cholesky,
    "first": lambda both: both[0],
    "second": lambda both: both[1],
}


def run(
    program: Program,
    operands: Sequence[Tensor],
    batch: Dims,
    targets: Sequence[Dims],
    ops: dict[str, Callable[..., Any]] = OPS,
) -> list[Tensor]:
    """Runs `program` over `batch`, and sums each result down to its leading shape in `targets`."""
    dtype, device = operands[0].dtype, operands[0].device
    exact = torch.float64 if _products_are_rounded(device) else dtype
    autocast = torch.amp.is_autocast_available(device.type) and torch.is_autocast_enabled(
        device.type
    )
    values: dict[int, Any] = {}
    with torch.autocast(device.type, enabled=False) if autocast else nullcontext():
        for i, (op, args, shape, payload) in enumerate(program.steps):
            if op == "input":
                x, dims = operands[payload].detach(), program.input_dims[payload]
                leading = x.shape[: x.ndim - len(dims)]
                values[i] = x.to(exact).view(*leading, *as_matrix(dims))
            elif op == "constant":
                values[i] = torch.full(shape, payload, dtype=exact, device=device)
            elif op == "identity":
                values[i] = torch.eye(payload, dtype=exact, device=device)
            elif op == "expand":
                values[i] = values[args[0]].expand(*values[args[0]].shape[:-2], *shape)
            else:
                values[i] = ops[op](*(values[arg] for arg in args))
            for arg in set(args):
                if program.last_use[arg] == i and arg not in program.outputs:
                    del values[arg]
    results = []
    for i, dims, target in zip(program.outputs, program.output_dims, targets, strict=True):
        shape = as_matrix(dims)
        result = values[i].expand(*batch, *shape).sum_to_size(*target, *shape)
        results.append(result.to(dtype).contiguous().view((*target, *dims)))
    return results


def _products_are_rounded(device: torch.device) -> bool:
    """Whether torch has been told to multiply float32 matrices in TF32 or bfloat16.

    The setting is global, so changing it here would race with other threads; float64 ignores it.
    """
    library = torch.backends.cuda if device.type == "cuda" else torch.backends.mkldnn
    return device.type in ("cpu", "cuda") and library.matmul.fp32_precision in ("tf32", "bf16")
