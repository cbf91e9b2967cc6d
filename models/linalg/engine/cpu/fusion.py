"""Joins a product with the sum that alone reads it, which saves a pass over memory.

The product is still rounded first, so that no result changes.
"""

from collections import Counter
from dataclasses import replace

from ..program import Program, Step

# By the reader and the product's place among its arguments.
_FUSED = {
    ("add", 0): "product_add",
    ("add", 1): "product_add",
    ("sub", 1): "product_sub",
    ("sum", 0): "product_sum",
}


def fused(program: Program) -> Program:
    """`program`, with steps whose first two arguments are the factors of such a product."""
    old = program.steps
    readers = Counter([*(arg for step in old for arg in step.args), *program.outputs])
    changed: dict[int, Step | None] = {}
    for i, step in enumerate(old):
        for place, arg in enumerate(step.args):
            name, product = _FUSED.get((step.op, place)), old[arg]
            # A product that broadcasts in the sum would be worked out again and again.
            is_whole = product.shape == step.shape or step.op == "sum"
            if name and product.op == "mul" and readers[arg] == 1 and is_whole:
                args = *product.args, *step.args[:place], *step.args[place + 1 :]
                changed |= {arg: None, i: step._replace(op=name, args=args)}
                break
    index: dict[int, int] = {}
    steps: list[Step] = []
    for i, step in enumerate(old):
        if (new := changed.get(i, step)) is not None:
            index[i] = len(steps)
            steps.append(new._replace(args=tuple(index[arg] for arg in new.args)))
    return replace(program, steps=tuple(steps), outputs=tuple(index[i] for i in program.outputs))
