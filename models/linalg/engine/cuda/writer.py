"""Writes the lines of a Triton kernel, one number of every matrix in a block at a time."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import count

import numpy as np

ZERO, ONE = "zero", "one"


class Writer:
    """Source code under construction. Values are the names of its variables."""

    def __init__(self, bits: int, assembly: bool) -> None:
        self._assembly, self._register = assembly, "f" if bits == 32 else "d"
        self.bits, self.info = bits, np.finfo(f"float{bits}")
        self.lines: list[str] = []
        self.constants = {"0.0": ZERO, "1.0": ONE}
        self._names, self._depth = count(), 1

    def line(self, text: str) -> None:
        self.lines.append("    " * self._depth + text)

    @contextmanager
    def block(self, header: str) -> Iterator[None]:
        self.line(f"{header}:")
        self._depth += 1
        yield
        self._depth -= 1

    def let(self, expression: str) -> str:
        """A new variable that holds `expression`."""
        name = f"v{next(self._names)}"
        self.line(f"{name} = {expression}")
        return name

    def constant(self, value: float) -> str:
        """A variable, defined at the top of the kernel in its own precision."""
        return self.constants.setdefault(repr(float(value)), f"c{len(self.constants)}")

    def dot(self, pairs: Iterable[tuple[str, str]]) -> str:
        """A sum of products, without the terms that are known to be zero."""
        terms = [f"{a} * {b}" for a, b in pairs if ZERO not in (a, b)]
        return self.let(" + ".join(terms)) if terms else ZERO

    # Triton's search for coalesced accesses takes minutes on a kernel with hundreds of them, and
    # has nothing to find. So they are written in assembly, except for the interpreter.

    def load(self, address: str) -> str:
        if not self._assembly:
            return self.let(f"tl.load({address})")
        code = f'"ld.global.f{self.bits} $0, [$1];", "={self._register},l"'
        arguments = f"[({address}).to(tl.int64)], tl.float{self.bits}"
        return self.let(f"tl.inline_asm_elementwise({code}, {arguments}, is_pure=True, pack=1)")

    def store(self, address: str, value: str) -> None:
        if not self._assembly:
            self.line(f"tl.store({address}, {value})")
            return
        code = f'"st.global.f{self.bits} [$1], $2; mov.b32 $0, 0;", "=r,l,{self._register}"'
        arguments = f"[({address}).to(tl.int64), {value}], tl.int32"
        self.line(f"tl.inline_asm_elementwise({code}, {arguments}, is_pure=False, pack=1)")

    # In float32, Triton's own division, root and exponential are approximations.

    def div(self, a: str, b: str) -> str:
        return self.let(f"tl.div_rn({a}, {b})" if self.bits == 32 else f"{a} / {b}")

    def sqrt(self, a: str) -> str:
        return self.let(f"tl.sqrt_rn({a})" if self.bits == 32 else f"tl.sqrt({a})")

    def exp(self, a: str) -> str:
        return self.let(f"tl.exp({a}.to(tl.float64)).to(tl.float{self.bits})")

    def pow(self, a: str, p: str) -> str:
        return self.exp(f"({p}.to(tl.float64) * tl.log({a}.to(tl.float64)))")

    def maximum(self, a: str, b: str) -> str:
        return self.let(f"tl.where({a} > {b}, {a}, {b})")

    def atan2(self, y: str, x: str) -> str:
        """Triton has none. From a start within 0.08, each correction cubes the error."""
        height = self.let(f"tl.abs({y})")
        angle = self.let(f"{self.constant(np.pi / 2)} * (one - {x} / (tl.abs({x}) + {height}))")
        for _ in range(3):
            sin, cos = self.let(f"tl.sin({angle})"), self.let(f"tl.cos({angle})")
            error = self.div(
                f"({height} * {cos} - {x} * {sin})", f"({x} * {cos} + {height} * {sin})"
            )
            angle = self.let(f"{angle} + {error}")
        return self.let(f"tl.where({y} < 0, -{angle}, {angle})")
