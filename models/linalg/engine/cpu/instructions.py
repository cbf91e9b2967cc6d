"""What the assembler and the machine agree on.

An instruction is `WIDTH` integers: the operation, rows, columns, one more number, and then four
views (the result and three arguments), each an offset and two strides in bytes. A product
has no third argument, and ends with its factors' triangles.
"""

from enum import IntEnum

WIDTH = 16


class Op(IntEnum):
    """Operations. Those that a formula can name have that name. Their order groups them."""

    ADD = 0
    SUB = 1
    MUL = 2
    DIV = 3
    MINIMUM = 4
    MAXIMUM = 5
    LESS = 6
    WHERE = 7
    SQRT = 8
    LOG = 9
    EXP = 10
    POW = 11
    SIN = 12
    COS = 13
    ATAN2 = 14
    SYMMETRIC = 15
    IDENTITY = 16
    SUM = 17
    MAX = 18
    MATMUL = 19
    SYMMETRIC_MATMUL = 20
    CHOLESKY = 21
    EIGH = 22
    COPY = 23
    INPUT = 24
    OUTPUT = 25
    OUTPUT_SUM = 26


class Triangle(IntEnum):
    """Where a factor of a product can be other than zero."""

    LOWER = -1
    FULL = 0
    UPPER = 1
