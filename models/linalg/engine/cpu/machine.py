"""The one compiled kernel: it runs any program on one block of matrices after another.

A block stays in the cache from the first instruction to the last, so every formula is fused
without being compiled. Dispatch costs little: an instruction covers whole matrices in all lanes.
A block is as many small matrices as there are lanes, or a single large one; see `runs`.
"""

from numba import carray

from .arithmetic import entrywise, reduce_rows
from .compiler import inlined, spliced
from .dense import cholesky, copy, identity, matmul, row_products
from .eigen import eigh
from .instructions import WIDTH, Op
from .memory import (
    Matrix,
    Pointer,
    fetch_add,
    full_matrix,
    integers_at,
    matrix,
    numbers_at,
    single_matrix,
)
from .runs import run_count, runs, span
from .transfer import count_out, load, locate, look_ahead, store, store_sum
from .vectors import VECTOR_BYTES, lanes


def machine(job: Pointer) -> None:
    """Claims blocks until none is left. See `threads.launch` and `launch.Tiling` for its job."""
    words = integers_at(job, job)
    if integers_at(job, words[2])[0]:
        _work(words, single_matrix(job, 0, 0, 0))
    else:
        _work(words, full_matrix(job, 0, 0, 0))


@spliced
def _work(words: Pointer, like: Matrix) -> None:
    """`like` has the type of the layout's matrices."""
    layout = carray(integers_at(like, words[2] + 8), 15)
    blocks, claim, run, first_step, step_count, direction = layout[:6]
    memory, vectors, ndim, constant_count, length = layout[6:11]
    sizes, strides = integers_at(like, layout[11]), integers_at(like, layout[12])
    code, constants = layout[13:]

    first = fetch_add(words, 0, claim)
    if first >= blocks:
        return
    # A thread's memory: the registers, then each lane's address, then each lane's position.
    scratch = matrix(
        like, words[3] + memory * fetch_add(words, 1, 1), 0, VECTOR_BYTES // span(like)
    )
    width = lanes(scratch)
    addresses = integers_at(like, scratch.address + vectors * VECTOR_BYTES)
    index = integers_at(like, scratch.address + vectors * VECTOR_BYTES + 8 * width)
    for i in range(constant_count):
        runs(scratch)[0, i] = numbers_at(scratch, constants)[i]

    blocks_per_run = (run + width - 1) // width
    while first < blocks:
        for block in range(first, min(first + claim, blocks)):
            start = block % blocks_per_run * width
            used = min(width, run - start)
            count_out(index, block // blocks_per_run * run + start, used, sizes, ndim, scratch)
            for step in range(first_step, first_step + step_count * direction, direction):
                for at in range(length):
                    row = integers_at(like, code + 8 * WIDTH * at)
                    op, rows, columns, number = row[0], row[1], row[2], row[3]
                    out = _view(scratch, row, 4)
                    if op < Op.INPUT:
                        _compute(op, out, scratch, row, rows, columns, number)
                        continue
                    # A tensor's strides: for each step, for each block, and along each axis.
                    own = number * (ndim + 2)
                    origin = words[4 + number] + step * strides[own] + block * strides[own + 1]
                    if op == Op.OUTPUT_SUM:
                        store_sum(out, rows, columns, origin, used)
                        continue
                    locate(addresses, origin, index, strides, own + 2, ndim, out)
                    next_block = width * strides[own + 1 + ndim]
                    ahead = direction * strides[own] if step_count > 1 else next_block
                    look_ahead(out, rows * columns, addresses, ahead)
                    if op == Op.INPUT:
                        load(out, rows, columns, addresses)
                    else:
                        store(out, rows, columns, addresses)
        first = fetch_add(words, 0, claim)


@inlined
def _view(scratch: Matrix, row: Pointer, at: int) -> Matrix:
    return matrix(scratch, scratch.address + row[at], row[at + 1], row[at + 2])


@spliced
def _compute(
    op: int, out: Matrix, scratch: Matrix, row: Pointer, rows: int, columns: int, inner: int
) -> None:
    a, b = _view(scratch, row, 7), _view(scratch, row, 10)
    if op < Op.IDENTITY:
        c = _view(scratch, row, 13)
        entrywise(op, runs(out), runs(a), runs(b), runs(c), rows, run_count(out, columns))
    elif op == Op.IDENTITY:
        identity(out, columns)
    elif op <= Op.MAX:
        reduce_rows(op, out, a, b, rows, inner)
    elif op <= Op.SYMMETRIC_MATMUL:
        matmul(out, a, b, rows, columns, inner, op == Op.SYMMETRIC_MATMUL, row[14], row[15])
    elif op == Op.ROW_PRODUCTS:
        row_products(runs(out), runs(a), runs(b), rows, run_count(out, columns))
    elif op == Op.CHOLESKY:
        cholesky(out, a, columns)
    elif op == Op.EIGH:
        eigh(out, a, b, columns)
    else:
        copy(out, a, rows, columns)
