"""The copies that a program needs when its matrices lie along the lanes.

There a transpose or a diagonal cannot be read in runs, and a lone column only if each of its
entries fills a vector. Across the lanes, any view can.
"""

from dataclasses import replace
from functools import lru_cache

from ..program import PRODUCTS, Program, Step

_SYMMETRIC = ("symmetric", "symmetric_matmul", "identity")
_BY_ENTRIES = ("transpose", "diagonal", "first", "second", "eigh")  # how they read their argument


@lru_cache(maxsize=1024)
def readable_in_runs(program: Program) -> Program:
    """`program`, with a ``"copy"`` step before each use of a value that cannot be read so."""
    steps: list[Step] = []
    known: dict[Step, int] = {}
    index: list[int] = []

    def added(step: Step) -> int:
        if step not in known:
            known[step] = len(steps)
            steps.append(step)
        return known[step]

    def readable(i: int) -> int:
        return i if _is_readable(steps[i]) else added(Step("copy", (i,), steps[i].shape, None))

    for step in program.steps:
        args = [index[arg] for arg in step.args]
        if step.op == "transpose" and (steps[args[0]].op in _SYMMETRIC or step.shape == (1, 1)):
            index.append(args[0])
            continue
        if step.op not in _BY_ENTRIES:
            first = int(step.op in PRODUCTS)  # the left factor goes entry by entry
            args[first:] = map(readable, args[first:])
        index.append(added(step._replace(args=tuple(args))))
    return replace(program, steps=tuple(steps), outputs=tuple(index[i] for i in program.outputs))


def _is_readable(step: Step) -> bool:
    if step.op == "constant":
        return step.shape[1] == 1
    if step.op in ("first", "second", "identity"):
        return step.shape[1] > 1
    return step.op not in ("transpose", "diagonal")
