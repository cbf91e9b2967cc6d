"""Formulas as straight-line programs, which is what backends run."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from .expression import Expr, Shape
from .gradient import gradients, in_order
from .ops import OPS

Dims = tuple[int, ...]

# Operations that only look at their argument another way.
VIEWS = ("transpose", "expand", "diagonal", "first", "second")
PRODUCTS = ("matmul", "symmetric_matmul")
_MARKS = ("kept", "custom", "expansion", "detach")


class Step(NamedTuple):
    """An operation on the results of earlier steps, which `args` name by position."""

    op: str
    args: tuple[int, ...]
    shape: Shape
    payload: Any


@dataclass(frozen=True, eq=False)
class Program:
    """Steps without repeats or dead ends.

    Attributes:
        name: The formula's, for messages.
        steps: The operations. An ``"input"`` step's payload is its position among the operands.
        outputs: The steps whose results are returned.
        input_dims: The trailing dimensions of each operand's tensor.
        output_dims: The same for the results.
    """

    name: str
    steps: tuple[Step, ...]
    outputs: tuple[int, ...]
    input_dims: tuple[Dims, ...]
    output_dims: tuple[Dims, ...]

    @cached_property
    def order(self) -> int:
        """The longest side of any matrix that goes in or out."""
        return max(max(dims, default=1) for dims in self.input_dims + self.output_dims)

    @cached_property
    def kernels(self) -> set[str]:
        """The backends besides torch that have every step."""
        return set.intersection(*(set(OPS[step.op].kernels) for step in self.steps))

    @cached_property
    def decomposes(self) -> bool:
        """Whether it finds eigenvalues, for which torch waits for the device."""
        return any(step.op == "eigh" for step in self.steps)

    @cached_property
    def last_use(self) -> dict[int, int]:
        """For each step, the last step that reads it, or itself."""
        return {arg: i for i, step in enumerate(self.steps) for arg in (i, *step.args)}

    @cached_property
    def dying(self) -> list[list[int]]:
        """For each step, the results that nothing needs after it."""
        found: list[list[int]] = [[] for _ in self.steps]
        for arg, last in self.last_use.items():
            if arg not in self.outputs:
                found[last].append(arg)
        return found


class Trace(NamedTuple):
    """A formula's two passes.

    Attributes:
        forward: Operands to results, followed by the values kept for `backward`.
        backward: The results' gradients and the `saved` tensors to the wanted gradients.
        saved: Positions among the operands followed by the kept values.
    """

    forward: Program
    backward: Program | None
    saved: tuple[int, ...]


def trace(
    name: str,
    function: Callable[..., Any],
    dims: Sequence[Dims],
    ranks: Sequence[int],
    wanted: Sequence[bool],
) -> Trace:
    """Traces `function` on operands with trailing dimensions `dims`, to results of `ranks`."""
    known, outputs, result_dims = _call(function, dims, ranks)
    inputs = list(known)
    if not any(wanted):
        return Trace(_program(name, known, outputs, result_dims), None, ())

    seeds = {Expr("input", (), y.shape): d for y, d in zip(outputs, result_dims, strict=True)}
    targets = [x for x, want in zip(inputs, wanted, strict=True) if want]
    grads = gradients(outputs, list(seeds), targets)
    reached = in_order(grads, lambda node: () if node.op == "kept" else node.args)
    read = [node for node in reached if node.op == "kept" or node in known]
    kept = [node for node in read if node.op == "kept"]
    stored = {node: i for i, node in enumerate([*inputs, *kept])}
    return Trace(
        _program(name, known, outputs + kept, result_dims + [node.shape for node in kept]),
        _program(
            f"{name} (backward)",
            seeds | {node: known.get(node, node.shape) for node in read},
            grads,
            [known[x] for x in targets],
        ),
        tuple(stored[node] for node in read),
    )


def expanded(
    name: str, function: Callable[..., Any], dims: Sequence[Dims], ranks: Sequence[int]
) -> Program:
    """Traces `function` for `composite`: with its expansions, and without its own gradients."""
    return _program(name, *_call(function, dims, ranks), expand=True)


def _call(
    function: Callable[..., Any], dims: Sequence[Dims], ranks: Sequence[int]
) -> tuple[dict[Expr, Dims], list[Expr], list[Dims]]:
    """The inputs with their dimensions, the outputs, and their dimensions."""
    inputs = {Expr("input", (), as_matrix(d)): d for d in dims}
    result = function(*inputs)
    outputs = list(result) if isinstance(result, tuple) else [result]
    return inputs, outputs, [y.shape[2 - rank :] for y, rank in zip(outputs, ranks, strict=True)]


def as_matrix(dims: Dims) -> Shape:
    """The shape that a scalar, vector or matrix has inside a formula."""
    rows, columns = (1, 1, *dims)[-2:]
    return rows, columns


def _program(
    name: str,
    inputs: dict[Expr, Dims],
    outputs: list[Expr],
    output_dims: list[Dims],
    expand: bool = False,
) -> Program:
    def parents(node: Expr) -> Sequence[Expr]:
        if expand and node.op == "expansion":
            return (node.payload(),)
        return () if node in inputs else node.args

    position = {node: i for i, node in enumerate(inputs)}
    steps: dict[Step, int] = {}
    index: dict[Expr, int] = {}
    for node in in_order(outputs, parents):
        if node in inputs:
            step = Step("input", (), node.shape, position[node])
        elif node.op not in OPS:
            raise NotImplementedError(f"{node.op} is not in the table of operations")
        elif node.op in _MARKS and not (expand and node.op == "detach"):
            index[node] = index[parents(node)[0]]
            continue
        else:
            step = Step(node.op, tuple(index[arg] for arg in node.args), node.shape, node.payload)
        index[node] = steps.setdefault(step, len(steps))
    return Program(
        name,
        tuple(steps),
        tuple(index[y] for y in outputs),
        tuple(inputs.values()),
        tuple(output_dims),
    )
