"""Rough running times in nanoseconds, to choose between the machine and torch and to share work.

The constants come from timing single operations on a core with AVX-512.
"""

from functools import lru_cache

from ..program import PRODUCTS, VIEWS, Program, Step
from .copies import readable_in_runs

_MACHINE_PER_ENTRY = {"input": 2.5, "log": 5, "exp": 5, "pow": 10, "sin": 6, "cos": 6, "atan2": 12}
_TORCH_PER_ENTRY = {"input": 0, "less": 1, "where": 1.5, "symmetric": 1.5, "log": 1, "pow": 4}


@lru_cache(maxsize=1024)
def machine_time(program: Program, span: int) -> int:
    """For one block on one thread, in the layout whose runs have `span` entries."""

    def runs(step: Step) -> int:
        return step.shape[0] * -(-step.shape[1] // span)

    program = readable_in_runs(program) if span > 1 else program
    total = 2.5 * sum(runs(program.steps[i]) for i in program.outputs)
    for step, inner in _work(program):
        n = step.shape[1]
        if step.op == "eigh":
            total += n * n * (22 + 1.5 * n / span)
        elif step.op == "cholesky":
            total += n * n * (3 + 0.2 * n / span)
        elif step.op in PRODUCTS:
            share = 1 if step.op == "matmul" else min(1, 0.55 + 2 * span / n)
            total += 25 + runs(step) * inner * 0.2 * share
        elif step.op in ("copy", "symmetric", "max"):
            total += 10 + _entries(step) * inner * 0.5
        else:
            total += 10 + runs(step) * -(-inner // span) * _MACHINE_PER_ENTRY.get(step.op, 0.9)
    return int(total)


@lru_cache(maxsize=1024)
def torch_time(program: Program) -> tuple[float, float, float]:
    """For a call, and for each matrix: the part that torch spreads over threads, and the rest."""
    call = shared = serial = 0.0
    for step, inner in _work(program):
        n = step.shape[1]
        call += {"eigh": 45_000, "cholesky": 30_000}.get(step.op, 5_500)
        if step.op == "eigh":
            serial += 500 + n * n * (38 + 0.06 * n)
        elif step.op == "cholesky":
            serial += 500 + n * n * (6 + 0.01 * n)
        elif step.op in PRODUCTS:
            shared += 60 + _entries(step) * (inner * 0.022 + 1.5 * (step.op != "matmul"))
        else:
            shared += 8 + _entries(step) * inner * _TORCH_PER_ENTRY.get(step.op, 0.5)
    return call, shared, serial


def _entries(step: Step) -> int:
    return step.shape[0] * step.shape[1]


def _work(program: Program) -> list[tuple[Step, int]]:
    """The steps that compute, each with the number of terms that it adds up for an entry."""
    steps = program.steps
    return [
        (step, steps[step.args[0]].shape[1] if step.op in (*PRODUCTS, "sum", "max") else 1)
        for step in steps
        if step.op not in (*VIEWS, "constant")
    ]
