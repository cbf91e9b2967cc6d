"""The one compiled kernel: it runs any program on one block of matrices after another.

A block stays in the cache from the first instruction to the last, so every formula is fused
without being compiled. Dispatch costs little, as an instruction covers whole matrices in all lanes.
"""

import numpy as np

from .arithmetic import entrywise, reduce_rows
from .compiler import inlined, routine
from .dense import cholesky, matmul
from .eigen import eigh
from .instructions import WIDTH, Op
from .memory import Matrix, Pointer, fetch_add, integers_at, matrix, numbers_at
from .transfer import load, store
from .vectors import VECTOR_BYTES, lanes


def machine(job: Pointer) -> None:
    """Claims blocks until none is left.

    Args:
        job: The counter, the address of a layout (see `launch`), and the tensors' addresses.
    """
    words = integers_at(job, job)
    layout = integers_at(job, words[1])
    blocks, claim, run, repeats = layout[0], layout[1], layout[2], layout[3]
    first_repeat, direction = layout[12], layout[13]
    ndim, vectors, constant_count, length = layout[4], layout[5], layout[6], layout[7]
    sizes, strides, code = integers_at(job, layout[8]), integers_at(job, layout[9]), layout[10]

    width = lanes(matrix(job, 0, 0, 0))
    # Scratch memory, then a tile for transposing, each lane's address, and each lane's index.
    memory = np.empty((vectors + width + 1) * VECTOR_BYTES + 8 * width * (ndim + 1), np.uint8)
    base = (np.int64(memory.ctypes.data) + VECTOR_BYTES - 1) & -VECTOR_BYTES
    scratch = matrix(job, base, 0, VECTOR_BYTES)
    tile = matrix(job, base + vectors * VECTOR_BYTES, 0, VECTOR_BYTES)
    addresses = integers_at(job, tile.address + width * VECTOR_BYTES)
    index = integers_at(job, tile.address + width * VECTOR_BYTES + 8 * width)
    constants = numbers_at(scratch, layout[11])
    for i in range(constant_count):
        scratch[0, i] = constants[i]

    blocks_per_run = (run + width - 1) // width
    while True:
        first = fetch_add(words, claim)
        if first >= blocks:
            break
        for block in range(first, min(first + claim, blocks)):
            start = block % blocks_per_run * width
            used = min(width, run - start)
            _count_out(index, block // blocks_per_run * run + start, used, sizes, ndim, width)
            for repeat in range(first_repeat, first_repeat + repeats * direction, direction):
                for at in range(length):
                    row = integers_at(job, code + 8 * WIDTH * at)
                    op, rows, columns, number = row[0], row[1], row[2], row[3]
                    out = _view(scratch, row, 4)
                    if op < Op.INPUT:
                        _compute(op, out, scratch, row, rows, columns, number)
                        continue
                    # A tensor's strides: for each repeat, for each block, and along each axis.
                    own = number * (ndim + 2)
                    origin = words[2 + number] + repeat * strides[own] + block * strides[own + 1]
                    for lane in range(width):
                        addresses[lane] = origin
                    for axis in range(ndim):
                        stride = strides[own + 2 + axis]
                        for lane in range(width):
                            addresses[lane] += index[axis * width + lane] * stride
                    if op == Op.INPUT:
                        load(out, rows, columns, addresses, tile)
                    else:
                        store(out, rows, columns, addresses, tile, used, op == Op.OUTPUT_SUM)
    memory[0] = 0  # keeps the allocation alive up to here


@inlined
def _view(scratch: Matrix, row: Pointer, at: int) -> Matrix:
    return matrix(scratch, scratch.address + row[at], row[at + 1], row[at + 2])


@routine
def _count_out(
    index: Pointer, first: int, used: int, sizes: Pointer, ndim: int, width: int
) -> None:
    """Each lane's position in the batch. Unused lanes repeat the last one."""
    for axis in range(ndim - 1, -1, -1):
        first, index[axis * width] = first // sizes[axis], first % sizes[axis]
    for lane in range(1, width):
        carry = 1 if lane < used else 0
        for axis in range(ndim - 1, -1, -1):
            position = index[axis * width + lane - 1] + carry
            carry = 1 if position == sizes[axis] else 0
            index[axis * width + lane] = 0 if carry else position


@inlined
def _compute(
    op: int, out: Matrix, scratch: Matrix, row: Pointer, rows: int, columns: int, inner: int
) -> None:
    a, b = _view(scratch, row, 7), _view(scratch, row, 10)
    if op <= Op.IDENTITY:
        entrywise(op, out, a, b, _view(scratch, row, 13), rows, columns)
    elif op <= Op.MAX:
        reduce_rows(op, out, a, rows, inner)
    elif op <= Op.SYMMETRIC_MATMUL:
        matmul(out, a, b, rows, columns, inner, op == Op.SYMMETRIC_MATMUL)
    elif op == Op.CHOLESKY:
        cholesky(out, a, columns)
    else:
        eigh(out, a, b, columns)
