"""What the assembler and the machine agree on.

An instruction is `WIDTH` integers: the operation, rows, columns, one more number, and then four
views (the result and three arguments), each an offset and two strides in bytes.
"""

from enum import IntEnum

WIDTH = 16


class Op(IntEnum):
    """Operations. Those that a formula can name have that name, in capitals."""

    ADD = 0
    SUB = 1
    MUL = 2
    DIV = 3
    MINIMUM = 4
    MAXIMUM = 5
    LESS = 6
    WHERE = 7
    SYMMETRIC = 8
    SQRT = 9
    LOG = 10
    EXP = 11
    POW = 12
    SIN = 13
    COS = 14
    ATAN2 = 15
    IDENTITY = 16
    SUM = 17
    MAX = 18
    MATMUL = 19
    SYMMETRIC_MATMUL = 20
    CHOLESKY = 21
    EIGH = 22
    INPUT = 23
    OUTPUT = 24
    OUTPUT_SUM = 25
