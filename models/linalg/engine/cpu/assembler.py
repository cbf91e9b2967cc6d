"""Lays a program out in a thread's scratch memory, as instructions for the machine."""

from collections import defaultdict
from functools import lru_cache
from typing import NamedTuple

from ..expression import Shape
from ..program import VIEWS, Program, Step
from .copies import readable_in_runs
from .fusion import fused
from .instructions import Op, Triangle
from .vectors import VECTOR_BYTES

_TILE = VECTOR_BYTES // 4  # the most vectors that one transfer touches


class View(NamedTuple):
    """Where a matrix lies in scratch memory, counted in entries."""

    offset: int
    down: int
    across: int
    triangle: Triangle = Triangle.FULL

    @property
    def T(self) -> "View":
        return View(self.offset, self.across, self.down, Triangle(-self.triangle))

    def is_dense(self, shape: Shape) -> bool:
        rows, columns = shape
        return (rows == 1 or self.down == columns) and (columns == 1 or self.across == 1)


class Assembly(NamedTuple):
    """A program as the machine takes it.

    Attributes:
        instructions: Rows of integers; see `instructions`. Outputs are numbered after inputs.
        constants: The numbers in the first vectors of scratch memory.
        vectors: The size of scratch memory.
    """

    instructions: list[list[int]]
    constants: list[float]
    vectors: int


class _Scratch:
    """Hands out matrices, most recently freed first, as those are still in the cache."""

    def __init__(self, start: int, span: int) -> None:
        self.size, self.span = start, span
        self.free: dict[int, list[int]] = defaultdict(list)
        self.lengths: dict[int, int] = {}

    def take(self, shape: Shape) -> View:
        rows, columns = shape
        runs = -(-columns // self.span)
        down = runs + (runs % 16 == 0)  # padding keeps a column from falling into a few cache sets
        length = -(-rows * down // _TILE) * _TILE
        if self.free[length]:
            offset = self.free[length].pop()
        else:
            offset, self.size = self.size * self.span, self.size + length
        self.lengths[offset] = length
        return View(offset, down * self.span if rows > 1 else 0, 1 if columns > 1 else 0)

    def give_back(self, view: View) -> None:
        self.free[self.lengths[view.offset]].append(view.offset)


@lru_cache(maxsize=1024)
def assemble(program: Program, summed: tuple[bool, ...], span: int) -> Assembly:
    """Assembles `program` for runs of `span` entries, adding up the lanes of `summed` outputs."""
    program = fused(readable_in_runs(program) if span > 1 else program)
    steps = program.steps
    constants: dict[int, View] = {}
    numbers: list[float] = []
    for i, step in enumerate(steps):
        if step.op == "constant":
            rows, columns = step.shape
            constants[i] = View(
                len(numbers) * span, columns * (rows > 1) * span, (columns > 1) * span
            )
            numbers += step.payload
    scratch = _Scratch(len(numbers), span)
    owner: list[int] = []
    last_use: dict[int, int] = {}
    for i, step in enumerate(steps):
        owner.append(owner[step.args[0]] if step.op in VIEWS else i)
        last_use[owner[i]] = max(last_use.get(owner[i], 0), program.last_use[i])

    views: list[View] = []
    code: list[list[int]] = []
    for i, step in enumerate(steps):
        args = [views[arg] for arg in step.args]
        dying = [j for j, last in last_use.items() if last == i and j not in constants]
        if step.op == "constant":
            views.append(constants[i])
        elif step.op in VIEWS:
            views.append(_view(step, steps[step.args[0]], args[0]))
        else:
            for j in [j for j in dying if j != i and _may_overwrite(step, j, steps, owner)]:
                scratch.give_back(views[j])
                dying.remove(j)
            views.append(scratch.take(step.shape))
            code += _instructions(step, steps, views[i], args, scratch)
        for k in (k for k, output in enumerate(program.outputs) if output == i):
            op = Op.OUTPUT_SUM if summed[k] else Op.OUTPUT
            code += _output(op, step.shape, len(program.input_dims) + k, views[i], scratch)
        for j in dying:
            scratch.give_back(views[j])
    return Assembly(code, numbers, scratch.size + _TILE)


def _may_overwrite(step: Step, j: int, steps: tuple[Step, ...], owner: list[int]) -> bool:
    """Whether `step` reads each entry of step j's result only to write that same entry."""
    return (
        Op[step.op.upper()] < Op.SYMMETRIC
        and steps[j].shape == step.shape
        and all(arg == j for arg in step.args if owner[arg] == j)
    )


def _view(step: Step, source: Step, of: View) -> View:
    if step.op == "transpose":
        return of.T
    if step.op == "diagonal":
        return View(of.offset, 0, (of.down + of.across) * (step.shape[1] > 1))
    if step.op == "expand":
        return of._replace(triangle=Triangle.FULL)
    rows, columns = step.shape
    second = step.op == "second"
    view = View(of.offset + second * columns * of.down, of.down if rows > 1 else 0, of.across)
    if source.op == "cholesky":
        return view._replace(triangle=Triangle.LOWER if second else Triangle.UPPER)
    return view


def _instructions(
    step: Step, steps: tuple[Step, ...], out: View, args: list[View], scratch: _Scratch
) -> list[list[int]]:
    op, (rows, columns), span = Op[step.op.upper()], step.shape, scratch.span
    if op == Op.INPUT:
        return [_transfer(op, step.shape, step.payload, out, span)]
    if op == Op.EIGH:
        work = scratch.take((rows + 2, columns))
        scratch.give_back(work)
        args = [*args, work]
    if op == Op.SYMMETRIC and span > 1:
        transpose = _encode(span, Op.COPY, step.shape, 0, out, args[0].T)
        return [transpose, _entrywise(op, step.shape, [out, out, args[0]], span)]
    if op < Op.IDENTITY:
        args = [args[0], args[0].T] if op == Op.SYMMETRIC else args
        return [_entrywise(op, step.shape, [out, *args], span)]
    inner = steps[step.args[0]].shape[1] if step.args else 0
    if op == Op.PRODUCT_SUM:
        inner = max(inner, steps[step.args[1]].shape[1])
    words = _encode(span, op, step.shape, inner, out, *args)
    if op in (Op.MATMUL, Op.SYMMETRIC_MATMUL):
        words[-2:] = args[0].triangle, args[1].triangle
    return [words]


def _entrywise(op: Op, shape: Shape, views: list[View], span: int) -> list[int]:
    """With one long inner loop, if the views allow it."""
    rows, columns = shape
    if columns == 1:
        turned = [View(x.offset, 0, x.down // span) for x in views]
        return _encode(span, op, (1, rows * span), 0, *turned)
    length = -(-columns // span) * span
    if all(x.down == x.across * length for x in views):
        shape = (1, rows * length)
    return _encode(span, op, shape, 0, *views)


def _output(op: Op, shape: Shape, number: int, view: View, scratch: _Scratch) -> list[list[int]]:
    span = scratch.span
    has_room = shape[1] % _TILE == 0 or span > 1
    if (view.across == 1 and has_room) or (span == 1 and view.is_dense(shape)):
        return [_transfer(op, shape, number, view, span)]
    copy = scratch.take(shape)
    scratch.give_back(copy)
    return [_encode(span, Op.COPY, shape, 0, copy, view), _transfer(op, shape, number, copy, span)]


def _transfer(op: Op, shape: Shape, number: int, view: View, span: int) -> list[int]:
    if view.is_dense(shape):
        return _encode(span, op, (1, shape[0] * shape[1]), number, View(view.offset, 0, 1))
    return _encode(span, op, shape, number, view)


def _encode(span: int, op: Op, shape: Shape, number: int, *views: View) -> list[int]:
    padded, size = (*views, *[View(0, 0, 0)] * (4 - len(views))), VECTOR_BYTES // span
    return [op, *shape, number, *(size * word for view in padded for word in view[:3])]
