"""Lays a program out in a thread's scratch memory, as instructions for the machine."""

from collections import defaultdict
from functools import lru_cache
from typing import NamedTuple

from ..expression import Shape
from ..program import Program, Step
from .instructions import Op
from .vectors import VECTOR_BYTES

_TILE = VECTOR_BYTES // 4  # the most vectors that one transfer touches
_VIEWS = ("transpose", "expand", "diagonal", "first", "second")
_CYCLES_PER_ENTRY = {"input": 4, "div": 4, "sqrt": 5, "log": 15, "exp": 12, "pow": 30}


class View(NamedTuple):
    """Where a matrix lies in scratch memory, counted in vectors."""

    offset: int
    down: int
    across: int

    @property
    def T(self) -> "View":
        return View(self.offset, self.across, self.down)


class Assembly(NamedTuple):
    """A program as the machine takes it.

    Attributes:
        instructions: Rows of integers; see `instructions`. Outputs are numbered after inputs.
        constants: The numbers in the first vectors of scratch memory.
        vectors: The size of scratch memory.
        cycles: A rough cost of one run.
    """

    instructions: list[list[int]]
    constants: list[float]
    vectors: int
    cycles: int


class _Scratch:
    """Hands out matrices, most recently freed first, as those are still in the cache."""

    def __init__(self, start: int) -> None:
        self.size = start
        self.free: dict[int, list[int]] = defaultdict(list)
        self.lengths: dict[int, int] = {}

    def take(self, shape: Shape, whole_tiles: bool = False) -> View:
        rows, columns = shape
        # Padding keeps a column from falling into a few cache sets.
        down = columns + (columns % 16 == 0)
        length = -(-rows * down // _TILE) * _TILE if whole_tiles or rows > 1 else down
        if self.free[length]:
            offset = self.free[length].pop()
        else:
            offset, self.size = self.size, self.size + length
        self.lengths[offset] = length
        return View(offset, down if rows > 1 else 0, 1 if columns > 1 else 0)

    def give_back(self, view: View) -> None:
        self.free[self.lengths[view.offset]].append(view.offset)


@lru_cache(maxsize=1024)
def assemble(program: Program, summed: tuple[bool, ...]) -> Assembly:
    """Assembles `program`. An output that is `summed` is added up over the lanes."""
    steps = program.steps
    constants = [i for i, step in enumerate(steps) if step.op == "constant"]
    scratch = _Scratch(len(constants))
    owner: list[int] = []
    for i, step in enumerate(steps):
        owner.append(owner[step.args[0]] if step.op in _VIEWS else i)
    dies = {owner[i]: 0 for i in range(len(steps)) if i not in constants}
    for i in range(len(steps)):
        dies[owner[i]] = max(dies.get(owner[i], 0), program.last_use[i])

    views: list[View] = []
    code: list[list[int]] = []
    for i, step in enumerate(steps):
        args = [views[arg] for arg in step.args]
        if step.op == "constant":
            views.append(View(constants.index(i), 0, 0))
        elif step.op in _VIEWS:
            views.append(_view(step, args[0]))
        else:
            views.append(scratch.take(step.shape, whole_tiles=step.op == "input"))
            code.append(_instruction(step, steps, views[i], args, scratch))
        for k in (k for k, output in enumerate(program.outputs) if output == i):
            op = Op.OUTPUT_SUM if summed[k] else Op.OUTPUT
            code += _output(op, step.shape, len(program.input_dims) + k, views[i], scratch)
        for dead in (j for j, last in dies.items() if last == i and j not in constants):
            scratch.give_back(views[dead])
    cycles = sum(_cycles(step, steps) for step in steps)
    return Assembly(code, [steps[i].payload for i in constants], scratch.size + _TILE, cycles)


def _view(step: Step, of: View) -> View:
    if step.op == "transpose":
        return of.T
    if step.op == "diagonal":
        return View(of.offset, 0, of.down + of.across)
    if step.op == "expand":
        return of
    rows, columns = step.shape
    skipped = columns if step.op == "second" else 0
    return View(of.offset + skipped * of.down, of.down if rows > 1 else 0, of.across)


def _instruction(
    step: Step, steps: tuple[Step, ...], out: View, args: list[View], scratch: _Scratch
) -> list[int]:
    op = Op[step.op.upper()]
    if op == Op.INPUT:
        return _transfer(op, step.shape, step.payload, out)
    if op == Op.EIGH:
        work = scratch.take((step.shape[0] + 1, step.shape[1]))
        scratch.give_back(work)
        args = [*args, work]
    if op == Op.SYMMETRIC:
        args = [args[0], args[0].T]
    if op <= Op.ATAN2 and step.shape[1] == 1:  # the inner loop should be the long one
        return _encode(op, (1, step.shape[0]), 0, out.T, *(arg.T for arg in args))
    if op <= Op.ATAN2 and all(x.down == x.across * step.shape[1] for x in (out, *args)):
        return _encode(op, (1, step.shape[0] * step.shape[1]), 0, out, *args)
    inner = steps[step.args[0]].shape[1] if step.args else 0
    return _encode(op, step.shape, inner, out, *args)


def _output(op: Op, shape: Shape, number: int, view: View, scratch: _Scratch) -> list[list[int]]:
    if (view.across == 1 and shape[1] % _TILE == 0) or _is_dense(view, shape):
        return [_transfer(op, shape, number, view)]
    copy = scratch.take(shape)
    scratch.give_back(copy)
    return [_encode(Op.MAXIMUM, shape, 0, copy, view, view), _transfer(op, shape, number, copy)]


def _transfer(op: Op, shape: Shape, number: int, view: View) -> list[int]:
    if _is_dense(view, shape):
        return _encode(op, (1, shape[0] * shape[1]), number, View(view.offset, 0, 1))
    return _encode(op, shape, number, view._replace(across=1))


def _is_dense(view: View, shape: Shape) -> bool:
    rows, columns = shape
    return (rows == 1 or view.down == columns) and (columns == 1 or view.across == 1)


def _encode(op: Op, shape: Shape, number: int, *views: View) -> list[int]:
    padded = (*views, *[View(0, 0, 0)] * (4 - len(views)))
    return [op, *shape, number, *(VECTOR_BYTES * word for view in padded for word in view)]


def _cycles(step: Step, steps: tuple[Step, ...]) -> int:
    rows, columns = step.shape
    if step.op in _VIEWS or step.op == "constant":
        return 0
    if step.op == "eigh":
        return columns**2 * (60 + 3 * columns)
    if step.op in ("matmul", "symmetric_matmul", "cholesky", "sum", "max"):
        return rows * columns * steps[step.args[0]].shape[1] // 2
    return 20 + rows * columns * _CYCLES_PER_ENTRY.get(step.op, 1)
