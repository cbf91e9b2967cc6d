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
    PRODUCT_ADD = 15
    PRODUCT_SUB = 16
    SYMMETRIC = 17
    IDENTITY = 18
    SUM = 19
    PRODUCT_SUM = 20
    MAX = 21
    MATMUL = 22
    SYMMETRIC_MATMUL = 23
    ROW_PRODUCTS = 24
    CHOLESKY = 25
    EIGH = 26
    COPY = 27
    INPUT = 28
    OUTPUT = 29
    OUTPUT_SUM = 30


class Triangle(IntEnum):
    """Where a factor of a product can be other than zero."""

    LOWER = -1
    FULL = 0
    UPPER = 1
