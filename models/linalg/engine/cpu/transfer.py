"""Moves a block of matrices between a tensor, where each is contiguous, and the lanes.

A matrix in the lanes is `rows` rows of `columns` consecutive entries, with room after each row up
to a whole tile, or along the lanes up to a whole run.
"""

from .compiler import inlined, routine
from .memory import Matrix, Pointer, gather, numbers_at, prefetch, read, scatter, write
from .runs import runs, span
from .vectors import first_lanes, itemsize, lane_sum, lanes, where


@routine
def count_out(
    index: Pointer, first: int, used: int, sizes: Pointer, ndim: int, like: Matrix
) -> None:
    """Each lane's position along each axis of the batch. Unused lanes repeat the last one."""
    width, wraps = lanes(like), False
    for axis in range(ndim - 1, -1, -1):
        first, position = divmod(first, sizes[axis]) if axis else (0, first)
        last_step = used - 1 if axis == ndim - 1 else 0
        wraps |= position + last_step >= sizes[axis]
        for lane in range(width):
            index[axis * width + lane] = position + min(lane, last_step)
    for lane in range(1, width if wraps else 0):
        carry = 1 if lane < used else 0
        for axis in range(ndim - 1, -1, -1):
            position = index[axis * width + lane - 1] + carry
            carry = 1 if position == sizes[axis] else 0
            index[axis * width + lane] = 0 if carry else position


@routine
def locate(
    addresses: Pointer,
    origin: int,
    index: Pointer,
    strides: Pointer,
    own: int,
    ndim: int,
    like: Matrix,
) -> None:
    """Each lane's address in the tensor whose strides start at `own`."""
    width = lanes(like)
    for lane in range(width):
        addresses[lane] = origin
    for axis in range(ndim):
        stride = strides[own + axis]
        for lane in range(width if stride else 0):
            addresses[lane] += index[axis * width + lane] * stride


@routine
def look_ahead(like: Matrix, entries: int, addresses: Pointer, distance: int) -> None:
    """Prefetches the small matrices at `distance` from these. The CPU foresees only long runs."""
    size = entries * itemsize(like)
    for offset in range(distance, distance + size if distance and size <= 1024 else distance, 64):
        for lane in range(lanes(like)):
            prefetch(addresses[lane] + offset)


@routine
def load(out: Matrix, rows: int, columns: int, addresses: Pointer) -> None:
    """Reads each lane's matrix from its address."""
    if span(out) > 1:
        _load_along(out, rows, columns, addresses[0])
        return
    width, differences = lanes(out), 0
    for lane in range(width):
        differences |= addresses[lane] ^ addresses[0]
    shared = numbers_at(out, addresses[0])
    for i in range(rows):
        if differences:
            for j in range(0, columns, width):
                offset = (i * columns + j) * itemsize(out)
                gather(out, (i, j), addresses, offset, columns - j)
        else:
            for j in range(columns):
                out[i, j] = shared[i * columns + j]


@inlined
def _load_along(out: Matrix, rows: int, columns: int, address: int) -> None:
    into = runs(out)
    for i in range(rows):
        if columns == 1:
            into[i, 0] = numbers_at(out, address)[i]
            continue
        for j in range(0, columns, span(out)):
            start = address + (i * columns + j) * itemsize(out)
            into[i, j // span(out)] = read(into, start, columns - j)


@routine
def store(x: Matrix, rows: int, columns: int, addresses: Pointer) -> None:
    """Writes each lane's matrix to its address."""
    for i in range(rows):
        for j in range(0, columns, lanes(runs(x))):
            offset = (i * columns + j) * itemsize(x)
            if span(x) > 1:
                write(runs(x)[i, j // span(x)], addresses[0] + offset, columns - j)
            else:
                scatter(x, (i, j), addresses, offset, columns - j)


@routine
def store_sum(x: Matrix, rows: int, columns: int, address: int, used: int) -> None:
    """Writes the sum of the first `used` lanes' matrices."""
    target, mask = numbers_at(x, address), first_lanes(x, used)
    for i in range(rows):
        for j in range(columns):
            target[i * columns + j] = lane_sum(where(mask, x[i, j], 0.0))
