"""Runs a program on tensors with the machine."""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..door import RECORDING
from ..program import Dims, Program
from ..strides import leading_strides, merge_axes, packed
from . import cost, threads
from .allocation import allocator, whole_pages
from .assembler import assemble
from .compiler import compiled
from .machine import machine
from .vectors import VECTOR_BYTES

# A thread claims about this many nanoseconds of work at a time.
_CLAIM = 10_000
_MOST_SCRATCH, _CACHE = 128 << 20, 16 << 20
_LEAST_ALONG = 10  # smaller matrices always lie across the lanes


class Tiling(NamedTuple):
    """Everything about a call but the tensors' addresses.

    Attributes:
        address: Of the integers that `machine` reads.
        arrays: The memory behind that address.
        outputs: Each makes one of the tensors that the machine fills.
        sums: For those that are then summed, the position and the final shape.
    """

    kernel: Any
    address: int
    arrays: tuple[np.ndarray, ...]
    work: threads.Work
    outputs: tuple[Callable[[], Tensor], ...]
    sums: tuple[tuple[int, Dims], ...]


def suits(program: Program, batch: Dims, dtype: torch.dtype, thread_count: int) -> bool:
    """Whether the machine is faster than torch, which it is unless the matrices are very large."""
    count = math.prod(batch)
    call, shared, serial = cost.torch_time(program)
    torch_time = call + count * (shared / thread_count + serial) * (dtype.itemsize / 4) ** 0.7
    # The estimates are rough, so a close call goes to torch.
    span = _span(program, count, dtype)
    return _time(program, count, dtype, span, thread_count) < 0.8 * torch_time


def _span(program: Program, count: int, dtype: torch.dtype) -> int:
    """The entries in a run of the faster layout.

    It is chosen for two threads however many there are, so that results do not depend on them.
    """
    if program.order < _LEAST_ALONG:
        return 1
    spans = 1, VECTOR_BYTES // dtype.itemsize
    return min(spans, key=lambda span: _time(program, count, dtype, span, 2))


def _time(program: Program, count: int, dtype: torch.dtype, span: int, thread_count: int) -> float:
    memory = assemble(program, (False,) * len(program.outputs), span).vectors * VECTOR_BYTES
    if memory > _MOST_SCRATCH:
        return math.inf
    rounds = math.ceil(count * span * dtype.itemsize / VECTOR_BYTES / thread_count)
    return rounds * cost.machine_time(program, span) * (1 + min(1, memory / _CACHE))


def prepare(dtype: torch.dtype) -> None:
    """Compiles or loads the kernel."""
    compiled(machine, dtype)


def run(
    program: Program,
    operands: Sequence[Tensor],
    batch: Dims,
    targets: Sequence[Dims],
    steps: range | None = None,
) -> list[Tensor]:
    """Does what `backends.run` does or, given `steps`, what `backends.scan` does."""
    dtype = operands[0].dtype
    operands = list(map(packed, operands, program.input_dims))
    if steps is not None:
        operands[0] = operands[0].clone(memory_format=torch.contiguous_format)
    geometry = tuple([(x.shape, x.stride()) for x in operands])
    layout = _layout(program, dtype, geometry, batch, tuple(targets), steps)
    outputs = [make() for make in layout.outputs]
    if steps is not None:
        outputs[0] = operands[0]
    threads.launch(layout.kernel, layout.address, operands + outputs, layout.work)
    if (tape := RECORDING.get()) is not None:
        tape.launch(layout, operands, outputs)
    for k, shape in layout.sums:
        # `detach` keeps a result from being a view, to which autograd would let nobody write.
        outputs[k] = outputs[k].sum_to_size(shape).detach()
    return outputs


@lru_cache(maxsize=2048)
def _layout(
    program: Program,
    dtype: torch.dtype,
    geometry: tuple[tuple[Dims, Dims], ...],
    batch: Dims,
    targets: tuple[Dims, ...],
    steps: range | None,
) -> Tiling:
    count = math.prod(batch)
    span = _span(program, count, dtype)
    width = VECTOR_BYTES // dtype.itemsize // span
    padded = [(1,) * (len(batch) - len(target)) + target for target in targets]
    # Trailing axes that an output sums over form a run. If blocks do not straddle runs, the
    # machine adds up each block's lanes and writes far less.
    kept_axes = [_kept_axes(target) for target in padded]
    runs = [(k, math.prod(batch[k:])) for k in kept_axes]
    split, run = max(
        ((k, run) for k, run in runs if run % width == 0 or run > 4 * width), default=(0, count)
    )
    summed = tuple(
        k <= split and min(run, width) > 1 and (steps is None or i > 0)
        for i, k in enumerate(kept_axes)
    )
    blocks_per_run = -(-run // width)
    blocks = count // run * blocks_per_run

    # Each tensor's stride for a step, for a block, and along each axis of the batch.
    table, shapes, finals = [], [], []
    for (shape, strides), dims in zip(geometry, program.input_dims, strict=True):
        step, *axes = leading_strides(shape, strides, len(dims), (1, *batch))
        table.append([step, 0, *axes])
    partial = (*batch[:split], blocks_per_run, *[1] * (len(batch) - split - 1))
    for k, (dims, target) in enumerate(zip(program.output_dims, targets, strict=True)):
        shape = (*(partial if summed[k] else batch), *dims)
        stacked = (len(steps),) if steps and k else ()
        dense = [0 if summed[k] else math.prod(shape[axis + 1 :]) for axis in range(len(batch))]
        table.append([math.prod(shape) * len(stacked), math.prod(dims) * summed[k], *dense])
        shapes.append((*stacked, *shape))
        finals.append((*stacked, *target, *dims))
    sizes, merged = merge_axes(batch, [row[2:] for row in table])
    table = [row[:2] + axes for row, axes in zip(table, merged, strict=True)]

    assembly, steps = assemble(program, summed, span), steps or range(1)
    arrays = (
        np.array(sizes, np.int64),
        np.array(table, np.int64) * dtype.itemsize,
        np.array(assembly.instructions, np.int64),
        np.array(assembly.constants, f"f{dtype.itemsize}"),
    )
    block_time = cost.machine_time(program, span) * len(steps)
    claim = max(1, _CLAIM // block_time)
    memory = whole_pages((assembly.vectors + 2 * len(sizes) + 2) * VECTOR_BYTES)
    words = [span > 1, blocks, claim, run, steps.start, len(steps), steps.step]
    words += [
        memory,
        assembly.vectors,
        len(sizes),
        len(assembly.constants),
        len(assembly.instructions),
    ]
    words += [array.ctypes.data for array in arrays]
    header = np.array(words, np.int64)
    return Tiling(
        compiled(machine, dtype),
        header.ctypes.data,
        (header, *arrays),
        threads.Work(blocks, blocks * block_time, memory),
        tuple(allocator(shape, dtype) for shape in shapes),
        tuple((k, final) for k, final in enumerate(finals) if final != shapes[k]),
    )


def _kept_axes(target: Dims) -> int:
    """The number of axes before the trailing ones of size 1."""
    return max((axis + 1 for axis, size in enumerate(target) if size != 1), default=0)
