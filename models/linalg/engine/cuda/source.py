"""Translates a program into the source of a Triton kernel.

Small matrices become one variable for each entry. In a program of long vectors and numbers, a
vector is a single variable, which Triton spreads over the threads.
"""

from collections.abc import Callable
from functools import reduce
from itertools import combinations_with_replacement
from typing import Any

import numpy as np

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


def integer_names(program: Program, ndim: int) -> list[str]:
    """The kernel's arguments after its tensors: sizes, then each tensor's strides."""
    tensors = range(len(program.input_dims) + len(program.output_dims))
    sizes = [f"size{axis}" for axis in range(ndim)]
    strides = [f"stride{k}_{axis}" for k in tensors for axis in ("step", *range(ndim))]
    return ["count", "steps", "first", "direction", *sizes, *strides]


def kernel_source(program: Program, bits: int, ndim: int, scans: bool, interpreted: bool) -> str:
    """A function `kernel` for a batch with `ndim` axes. If it `scans`, see `backends.scan`."""
    translation = _Translation(
        program, Writer(bits, not (interpreted or holds_vectors(program))), ndim
    )
    if scans:
        translation.scan()
    else:
        translation.once()
    code, wide = translation.code, holds_vectors(program)
    tensors = [f"tensor{k}" for k in range(len(program.input_dims) + len(program.output_dims))]
    arguments = [
        *tensors,
        *integer_names(program, ndim),
        "BLOCK: tl.constexpr",
        "WIDTH: tl.constexpr",
    ]
    shape = "[BLOCK, 1]" if wide else "[BLOCK]"
    head = [
        f"lane = tl.arange(0, BLOCK){'[:, None]' * wide}",
        "position = tl.program_id(0).to(tl.int64) * BLOCK + lane",
        # Threads past the end repeat the last matrix, and so store the same numbers again.
        "rest = tl.minimum(position, count - 1)",
        *(["column = tl.arange(0, WIDTH)[None, :]", f"inside = column < {program.order}"] * wide),
        *(f"index{a}, rest = rest % size{a}, rest // size{a}" for a in reversed(range(ndim))),
        *(
            f"{name} = tl.full({shape}, float({value!r}), tl.float{bits})"
            for value, name in code.constants.items()
        ),
    ]
    return "\n".join(
        [f"def kernel({', '.join(arguments)}):", *(f"    {x}" for x in head), *code.lines, ""]
    )


class _Translation:
    def __init__(self, program: Program, code: Writer, ndim: int) -> None:
        self.program, self.ndim, self.code = program, ndim, code
        self.wide, self.inputs = holds_vectors(program), len(program.input_dims)

    def once(self) -> None:
        for k, value in enumerate(self.evaluate({}, None)):
            self.store(k, value, None)

    def scan(self) -> None:
        shape = self.program.steps[self.program.outputs[0]].shape
        carried = self.load(0, shape, None)
        with self.code.block("for repeat in range(steps)"):
            step = self.code.let("(first + repeat * direction).to(tl.int64)")
            following, *rest = self.evaluate({0: carried}, step)
            for k, value in enumerate(rest, 1):
                self.store(k, value, step)
            self.code.line(f"{', '.join(carried.flat)} = {', '.join(following.flat)}")
        self.store(0, carried, None)

    def evaluate(self, given: dict[int, np.ndarray], at: str | None) -> list[np.ndarray]:
        values: list[Any] = []
        for step in self.program.steps:
            if step.op == "input":
                k = step.payload
                values.append(given[k] if k in given else self.load(k, step.shape, at))
            else:
                values.append(self.compute(step, *(values[arg] for arg in step.args)))
        return [values[i] for i in self.program.outputs]

    def compute(self, step: Step, *args: Any) -> Any:
        code = self.code
        match step.op:
            case "constant":
                return np.array([[code.constant(step.payload)]], object)
            case "identity":
                return np.where(np.eye(step.payload), ONE, ZERO).astype(object)
            case "transpose":
                return args[0].T
            case "diagonal":
                return args[0].diagonal()[None]
            case "expand" if self.wide:
                return _each(lambda x: code.let(f"tl.broadcast_to({x}, [BLOCK, WIDTH])"), *args)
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
            return _each(lambda *x: code.let(_TEMPLATES[step.op].format(*x)), *args)
        return _each(getattr(code, step.op), *args)

    def reduce(self, op: str, row: np.ndarray) -> str:
        if self.wide:
            neutral = ZERO if op == "sum" else self.code.constant(-np.inf)
            return self.code.let(
                f"tl.{op}(tl.where(inside, {row[0]}, {neutral}), 1, keep_dims=True)"
            )
        return self.code.let(" + ".join(row)) if op == "sum" else reduce(self.code.maximum, row)

    def address(self, k: int, at: str | None) -> str:
        terms = [f"index{axis} * stride{k}_{axis}" for axis in range(self.ndim)]
        terms += [f"{at} * stride{k}_step"] if at else []
        return self.code.let(f"tensor{k} + ({' + '.join(terms)})")

    def load(self, k: int, shape: tuple[int, int], at: str | None) -> np.ndarray:
        address = self.address(k, at)
        if self.wide and shape[1] > 1:
            return np.array([[self.code.let(f"tl.load({address} + column, inside, 0)")]], object)
        names = [self.code.load(f"{address} + {i}") for i in range(shape[0] * shape[1])]
        return np.array(names, object).reshape(shape)

    def store(self, k: int, value: np.ndarray, at: str | None) -> None:
        address = self.address(self.inputs + k, at)
        if self.wide and self.program.steps[self.program.outputs[k]].shape[1] > 1:
            self.code.line(f"tl.store({address} + column, {value[0, 0]}, inside)")
            return
        for i, name in enumerate(value.flat):
            self.code.store(f"{address} + {i}", name)


def _each(function: Callable[..., str], *args: np.ndarray) -> np.ndarray:
    return np.frompyfunc(function, len(args), 1)(*args)


def _mirrored(n: int, entry: Callable[[int, int], str]) -> np.ndarray:
    result = np.empty((n, n), object)
    for j, i in combinations_with_replacement(range(n), 2):
        result[i, j] = result[j, i] = entry(i, j)
    return result
