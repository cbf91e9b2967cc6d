"""Translates the steps of a program into lines of a Triton kernel.

Small matrices become one variable for each entry. In a program of long vectors and numbers, a
vector is a single variable, which Triton spreads over the threads.
"""

from collections.abc import Callable, Sequence
from functools import cache, lru_cache, reduce
from itertools import combinations_with_replacement
from typing import Any

import numpy as np

from ..expression import Shape
from ..program import Program, Step
from .factorisations import cholesky, eigh
from .writer import ONE, ZERO, Writer

# Beyond this, the entries of a few matrices no longer fit a thread's registers.
LARGEST_MATRIX = 8
LONGEST_VECTOR = 4096

_TEMPLATES = {
    "add": "{} + {}",
    "sub": "{} - {}",
    "mul": "{} * {}",
    "less": "{} < {}",
    "where": "tl.where({}, {}, {})",
    "minimum": "tl.where({0} < {1}, {0}, {1})",
    "log": "tl.log({})",
    "sin": "tl.sin({})",
    "cos": "tl.cos({})",
}


def holds_vectors(program: Program) -> bool:
    """Whether `program` has only numbers and vectors of one length, too long to unroll."""
    shapes = {step.shape for step in program.steps}
    return program.order > LARGEST_MATRIX and shapes <= {(1, 1), (1, program.order)}


@lru_cache(maxsize=1024)
def covers(program: Program) -> bool:
    """Whether `program` can become a kernel."""
    limit = LONGEST_VECTOR if holds_vectors(program) else LARGEST_MATRIX
    sides = [step.shape[1] for step in program.steps]
    return "triton" in program.kernels and max(program.order, *sides) <= limit


class Translation:
    """The body of a kernel for a batch with `ndim` axes, whose programs are shaped like `program`.

    The body may read ``lane``, the place in its block. It must `place` the lanes before it loads.
    """

    def __init__(self, program: Program, bits: int, ndim: int, interpreted: bool) -> None:
        self.order, self.wide, self.ndim = program.order, holds_vectors(program), ndim
        self.code = Writer(bits, not (interpreted or self.wide))

    def source(self, arguments: Sequence[str]) -> str:
        """The function `kernel`, of these `arguments` and the block's shape."""
        shape = "[BLOCK, 1]" if self.wide else "[BLOCK]"
        head = [f"lane = tl.arange(0, BLOCK){'[:, None]' * self.wide}"]
        if self.wide:
            head += ["column = tl.arange(0, WIDTH)[None, :]", f"inside = column < {self.order}"]
        head += [
            f"{name} = tl.full({shape}, float({value!r}), tl.float{self.code.bits})"
            for value, name in self.code.constants.items()
        ]
        signature = ", ".join([*arguments, "BLOCK: tl.constexpr", "WIDTH: tl.constexpr"])
        return "\n".join(
            [f"def kernel({signature}):", *(f"    {x}" for x in head), *self.code.lines, ""]
        )

    def place(self, position: str) -> None:
        """Finds each lane's index along each axis, from its `position` in the batch."""
        self.code.line(f"index0 = {position}")
        for axis in range(self.ndim - 1, 0, -1):
            self.code.line(f"index{axis}, index0 = index0 % size{axis}, index0 // size{axis}")

    def evaluate(
        self,
        program: Program,
        wanted: Sequence[int],
        values: dict[int, Any],
        at: str | None = None,
    ) -> list[np.ndarray]:
        """The steps that are `wanted`. It adds what it has to compute to the known `values`."""
        needed = set(wanted)
        for i in reversed(range(len(program.steps))):
            if i in needed and i not in values:
                needed.update(program.steps[i].args)
        for i in sorted(needed - values.keys()):
            step = program.steps[i]
            if step.op == "input":
                values[i] = self.load(step.payload, step.shape, at)
            else:
                values[i] = self.compute(step, *(values[arg] for arg in step.args))
        return [values[i] for i in wanted]

    def assign(self, targets: Sequence[np.ndarray], values: Sequence[np.ndarray]) -> None:
        """Gives variables that a loop carries their next values, all at once."""
        left, right = (
            ", ".join(name for x in side for name in x.flat) for side in (targets, values)
        )
        self.code.line(f"{left} = {right}")

    def compute(self, step: Step, *args: Any) -> Any:
        code = self.code
        match step.op:
            case "constant" if self.wide and step.shape[1] > 1:
                return np.array([[self._constant_row(step.payload)]], object)
            case "constant":
                return np.array([*map(code.constant, step.payload)], object).reshape(step.shape)
            case "identity":
                return np.where(np.eye(step.payload), ONE, ZERO).astype(object)
            case "transpose":
                return args[0].T
            case "diagonal":
                return args[0].diagonal()[None]
            case "expand" if self.wide:
                return each(lambda x: code.let(f"tl.broadcast_to({x}, [BLOCK, WIDTH])"), *args)
            case "expand":
                return np.broadcast_to(args[0], step.shape)
            case "first" | "second":
                return args[0][step.op == "second"]
            case "eigh":
                return eigh(code, *args)
            case "cholesky":
                return cholesky(code, *args)
            case "sum" | "max":
                return np.array([[self.reduce(step.op, row)] for row in args[0]], object)
            case "symmetric":
                x = args[0]
                return _mirrored(
                    len(x),
                    lambda i, j: x[i, i] if i == j else code.let(f"({x[i, j]} + {x[j, i]}) * 0.5"),
                )
            case "symmetric_matmul":
                a, b = args
                return _mirrored(len(a), lambda i, j: code.dot(zip(a[i], b[:, j], strict=True)))
            case "matmul":
                a, b = args
                return np.array(
                    [[code.dot(zip(r, c, strict=True)) for c in b.T] for r in a], object
                )
        if step.op in _TEMPLATES:
            return each(lambda *x: code.let(_TEMPLATES[step.op].format(*x)), *args)
        return each(getattr(code, step.op), *args)

    def _constant_row(self, entries: Sequence[float]) -> str:
        """A long vector: its last entry everywhere, and then those that differ."""
        code = self.code
        row = code.let(f"tl.broadcast_to({code.constant(entries[-1])}, [BLOCK, WIDTH])")
        for k, entry in enumerate(entries):
            if entry != entries[-1]:
                row = code.let(f"tl.where(column == {k}, {code.constant(entry)}, {row})")
        return row

    def reduce(self, op: str, row: np.ndarray) -> str:
        if self.wide:
            neutral = ZERO if op == "sum" else self.code.constant(-np.inf)
            return self.code.let(
                f"tl.{op}(tl.where(inside, {row[0]}, {neutral}), 1, keep_dims=True)"
            )
        return self.code.let(" + ".join(row)) if op == "sum" else reduce(self.code.maximum, row)

    def load(self, k: int, shape: Shape, at: str | None = None) -> np.ndarray:
        """The lanes' matrices of the tensor `k`, `at` so many steps along its extra axis."""
        address = self._address(k, at)
        if self.wide and shape[1] > 1:
            return np.array([[self.code.let(f"tl.load({address} + column, inside, 0)")]], object)
        names = [self.code.load(f"{address} + {i}") for i in range(shape[0] * shape[1])]
        return np.array(names, object).reshape(shape)

    def store(self, k: int, shape: Shape, value: np.ndarray, at: str | None = None) -> None:
        """The reverse of `load`."""
        address = self._address(k, at)
        if self.wide and shape[1] > 1:
            self.code.line(f"tl.store({address} + column, {value[0, 0]}, inside)")
            return
        for i, name in enumerate(value.flat):
            self.code.store(f"{address} + {i}", name)

    def _address(self, k: int, at: str | None) -> str:
        terms = [f"index{axis} * stride{k}_{axis}" for axis in range(self.ndim)]
        terms += [f"{at} * stride{k}_step"] if at else []
        return self.code.let(f"tensor{k} + ({' + '.join(terms)})")


def known_inputs(program: Program, operands: Sequence[np.ndarray]) -> dict[int, Any]:
    """The `values` for `Translation.evaluate`, if these are the first operands."""
    inputs = [(i, step.payload) for i, step in enumerate(program.steps) if step.op == "input"]
    return {i: operands[k] for i, k in inputs if k < len(operands)}


def each(function: Callable[..., str], *args: np.ndarray) -> np.ndarray:
    """Applies `function` to each entry's names. Entries that share theirs share the result."""
    return np.frompyfunc(cache(function), len(args), 1)(*args)


def _mirrored(n: int, entry: Callable[[int, int], str]) -> np.ndarray:
    result = np.empty((n, n), object)
    for j, i in combinations_with_replacement(range(n), 2):
        result[i, j] = result[j, i] = entry(i, j)
    return result
