"""Reverse-mode differentiation of formulas."""

from collections.abc import Callable, Iterable, Sequence

from .expression import Expr, identity, where

# Each rule takes the result's gradient, the result and the arguments.
_RULES: dict[str, Callable[..., Sequence[Expr | None]]] = {
    "add": lambda g, y, a, b: (g, g),
    "sub": lambda g, y, a, b: (g, -g),
    "mul": lambda g, y, a, b: (g * b, g * a),
    "div": lambda g, y, a, b: (g / b, -_fit(g * y, b) / b),
    "minimum": lambda g, y, a, b: (where(b < a, 0, g), where(b < a, g, 0)),
    "maximum": lambda g, y, a, b: (where(a < b, 0, g), where(a < b, g, 0)),
    "where": lambda g, y, c, a, b: (None, where(c, g, 0), where(c, 0, g)),
    # Lengths are roots, and the length of a zero vector gets the subgradient zero.
    "sqrt": lambda g, y, a: (where(y > 0, g / (2 * y), 0),),
    "log": lambda g, y, a: (g / a,),
    "exp": lambda g, y, a: (g * y,),
    "pow": lambda g, y, a, p: (g * p * y / a, g * y * a.log()),
    "sin": lambda g, y, a: (g * a.cos(),),
    "cos": lambda g, y, a: (-g * a.sin(),),
    "atan2": lambda g, y, a, b: (g * b / (a * a + b * b), -g * a / (a * a + b * b)),
    "matmul": lambda g, y, a, b: (g @ b.T, a.T @ g),
    "symmetric_matmul": lambda g, y, a, b: (g.symmetric() @ b.T, a.T @ g.symmetric()),
    "symmetric": lambda g, y, a: (g.symmetric(),),
    "transpose": lambda g, y, a: (g.T,),
    "diagonal": lambda g, y, a: (identity(a.order) * g,),
    "sum": lambda g, y, a: (g,),
    "expand": lambda g, y, a: (g,),
    "kept": lambda g, y, a: (g,),
}


def in_order(roots: Iterable[Expr], parents: Callable[[Expr], Sequence[Expr]]) -> list[Expr]:
    """Everything that `roots` depend on, each node after its `parents`."""
    ordered: list[Expr] = []
    seen: set[Expr] = set()
    stack = [(root, False) for root in reversed(list(roots))]
    while stack:
        node, ready = stack.pop()
        if ready:
            ordered.append(node)
        elif node not in seen:
            seen.add(node)
            stack += [(node, True), *((parent, False) for parent in reversed(parents(node)))]
    return ordered


def gradients(outputs: Sequence[Expr], seeds: Sequence[Expr], inputs: Sequence[Expr]) -> list[Expr]:
    """The gradients of `inputs`, given the gradients `seeds` of `outputs`."""
    found: dict[Expr, Expr] = {}

    def deposit(nodes: Sequence[Expr], parts: Sequence[Expr | None]) -> None:
        for node, part in zip(nodes, parts, strict=True):
            if part is not None:
                found[node] = found[node] + _fit(part, node) if node in found else _fit(part, node)

    deposit(outputs, seeds)
    for node in reversed(in_order(outputs, _sources)):
        if node in found and node.op == "custom":
            deposit(_sources(node), node.payload[1](found[node]))
        elif node in found and node.op in _RULES:
            deposit(node.args, _RULES[node.op](found[node], node, *node.args))
    return [found[x] if x in found else x * 0 for x in inputs]


def _sources(node: Expr) -> Sequence[Expr]:
    if node.op == "custom":
        return node.payload[0]
    return node.args if node.op in _RULES else ()


def _fit(gradient: Expr, node: Expr) -> Expr:
    """Undoes broadcasting and summation."""
    for axis in (1, 0):
        if node.shape[axis] == 1:
            gradient = gradient.sum(axis)
    return gradient.expand(node.shape)
