"""Runs a formula for one small matrix over a whole batch, in one pass, on any backend.

A formula is a Python function of `Expr` values. It is traced once, differentiated symbolically,
and the two resulting programs are handed to a backend: `plain` (torch), `cpu` (Numba, one matrix
to a vector lane) or `cuda` (Triton, one matrix to a thread). So the mathematics is written once,
and a backend knows only products, factorisations and arithmetic.
"""

from .backends import numba_allowed, use_backend
from .expression import Expr
from .formula import Formula, common_tensors, formula
from .plan import refuse_second_derivatives

__all__ = [
    "Expr",
    "Formula",
    "common_tensors",
    "formula",
    "numba_allowed",
    "refuse_second_derivatives",
    "use_backend",
]
