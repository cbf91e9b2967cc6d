"""Moves a block of matrices between a tensor, where each is contiguous, and the lanes."""

from .compiler import routine
from .memory import Matrix, Pointer, numbers_at, read, transpose_tile, write
from .vectors import VECTOR_BYTES, full, lanes


@routine
def load(out: Matrix, rows: int, columns: int, addresses: Pointer, tile: Matrix) -> None:
    """Reads each lane's matrix from its address."""
    width, size = lanes(out), rows * columns
    shared = True
    for lane in range(width):
        shared &= addresses[lane] == addresses[0]
    if shared:
        source = numbers_at(out, addresses[0])
        for i in range(rows):
            for j in range(columns):
                out[i, j] = source[i * columns + j]
        return
    i = j = 0
    for start in range(0, size, width):
        offset = start // width * VECTOR_BYTES
        for lane in range(width):
            tile[0, lane] = read(out, addresses[lane] + offset, size - start)
        transpose_tile(tile)
        for k in range(min(width, size - start)):
            out[i, j] = tile[0, k]
            i, j = (i, j + 1) if j + 1 < columns else (i + 1, 0)


@routine
def store(
    x: Matrix, rows: int, columns: int, addresses: Pointer, tile: Matrix, used: int, summed: bool
) -> None:
    """Writes the first `used` lanes' matrices to their addresses, or their sum to the first."""
    width, size = lanes(x), rows * columns
    i = j = 0
    for start in range(0, size, width):
        offset = start // width * VECTOR_BYTES
        for k in range(min(width, size - start)):
            tile[0, k] = x[i, j]
            i, j = (i, j + 1) if j + 1 < columns else (i + 1, 0)
        transpose_tile(tile)
        if summed:
            total = full(x, 0.0)
            for lane in range(used):
                total += tile[0, lane]
            write(total, addresses[0] + offset, size - start)
        else:
            for lane in range(used):
                write(tile[0, lane], addresses[lane] + offset, size - start)
