"""Runs a formula for one small matrix over a whole batch, in one pass, on any backend.

A formula is a Python function of `Expr` values. It is traced once, differentiated symbolically,
and the two resulting programs are handed to a backend: `plain` (torch), `cpu` (Numba, one matrix
to a vector lane) or `cuda` (Triton, one matrix to a thread). So the mathematics is written once,
and a backend knows only the operations in `ops`. Tensors that `door` turns away from the backends
get the same formula from `composite`, in operations that torch differentiates by itself.
"""

from .backends import has_cpu_kernels, numba_kernels, use_backend
from .constants import constant
from .door import Shortcut
from .expression import Expr
from .formula import Formula, common_tensors, formula
from .loops import Loop
from .verdicts import KernelWarning, Verdict, proving_anew
from .watch import ConvergenceWarning, reporting_later, uncovered

__all__ = [
    "ConvergenceWarning",
    "Expr",
    "Formula",
    "KernelWarning",
    "Loop",
    "Shortcut",
    "Verdict",
    "common_tensors",
    "constant",
    "formula",
    "has_cpu_kernels",
    "numba_kernels",
    "proving_anew",
    "reporting_later",
    "uncovered",
    "use_backend",
]
