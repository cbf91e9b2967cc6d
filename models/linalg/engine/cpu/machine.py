"""The one compiled kernel: it runs any program on one block of matrices after another.

A block stays in the cache from the first instruction to the last, so every formula is fused
without being compiled. Dispatch costs little, as an instruction covers whole matrices in all lanes.
"""

from .arithmetic import entrywise, reduce_rows
from .compiler import inlined
from .dense import cholesky, matmul
from .eigen import eigh
from .instructions import WIDTH, Op
from .memory import Matrix, Pointer, fetch_add, integers_at, matrix, numbers_at
from .transfer import count_out, load, locate, store, store_sum
from .vectors import VECTOR_BYTES, lanes


def machine(job: Pointer) -> None:
    """Claims blocks until none is left.

    Args:
        job: Counters for blocks and for threads, the addresses of a layout (see `launch`) and of
            the scratch memory, and the tensors' addresses.
    """
    words = integers_at(job, job)
    layout = integers_at(job, words[2])
    blocks, claim, run, repeats = layout[0], layout[1], layout[2], layout[3]
    first_repeat, direction = layout[12], layout[13]
    ndim, vectors, constant_count, length = layout[4], layout[5], layout[6], layout[7]
    sizes, strides, code = integers_at(job, layout[8]), integers_at(job, layout[9]), layout[10]

    first = fetch_add(words, 0, claim)
    if first >= blocks:
        return
    # A thread's memory: the registers, then each lane's address and index.
    width = lanes(matrix(job, 0, 0, 0))
    base = words[3] + layout[14] * fetch_add(words, 1, 1)
    scratch = matrix(job, base, 0, VECTOR_BYTES)
    addresses = integers_at(job, base + vectors * VECTOR_BYTES)
    index = integers_at(job, base + vectors * VECTOR_BYTES + 8 * width)
    constants = numbers_at(scratch, layout[11])
    for i in range(constant_count):
        scratch[0, i] = constants[i]

    blocks_per_run = (run + width - 1) // width
    while first < blocks:
        for block in range(first, min(first + claim, blocks)):
            start = block % blocks_per_run * width
            used = min(width, run - start)
            count_out(index, block // blocks_per_run * run + start, used, sizes, ndim, scratch)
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
                    origin = words[4 + number] + repeat * strides[own] + block * strides[own + 1]
                    if op == Op.OUTPUT_SUM:
                        store_sum(out, rows, columns, origin, used)
                        continue
                    locate(addresses, origin, index, strides, own + 2, ndim, out)
                    if op == Op.INPUT:
                        load(out, rows, columns, addresses)
                    else:
                        store(out, rows, columns, addresses)
        first = fetch_add(words, 0, claim)


@inlined
def _view(scratch: Matrix, row: Pointer, at: int) -> Matrix:
    return matrix(scratch, scratch.address + row[at], row[at + 1], row[at + 2])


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
        matmul(out, a, b, rows, columns, inner, op == Op.SYMMETRIC_MATMUL, row[14], row[15])
    elif op == Op.CHOLESKY:
        cholesky(out, a, columns)
    else:
        eigh(out, a, b, columns)
