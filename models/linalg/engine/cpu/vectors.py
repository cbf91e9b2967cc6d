"""SIMD vectors as Numba values, so that code for one number runs on a register's worth of them.

LLVM does not vectorise branching numerical code across a batch by itself. With these types the
kernels read like scalar code and every operation is an explicit vector instruction.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from .compiler import CPU_FEATURES, intrinsic

VECTOR_BYTES = 64 if "+avx512f" in CPU_FEATURES else 32
_CONTRACT = ("contract",)  # fused multiply-adds, but no other liberty with rounding or NaN

Vector = Any
"""In annotations: a `VectorType` value."""


class VectorType(types.Type):
    """One float in each lane: of a whole register, or of a `single` lane."""

    def __init__(self, dtype: types.Float, single: bool = False) -> None:
        self.dtype, self.bits = dtype, dtype.bitwidth
        self.lanes = 1 if single else 8 * VECTOR_BYTES // self.bits
        super().__init__(f"Vector({dtype} x {self.lanes})")

    @property
    def scalar(self) -> ir.Type:
        return ir.FloatType() if self.bits == 32 else ir.DoubleType()

    @property
    def llvm(self) -> ir.VectorType:
        return ir.VectorType(self.scalar, self.lanes)

    @property
    def suffix(self) -> str:
        return f"v{self.lanes}f{self.bits}"

    def integers(self, value: int) -> ir.Constant:
        """An integer vector of the same width, filled with `value`."""
        return ir.Constant(ir.VectorType(ir.IntType(self.bits), self.lanes), [value] * self.lanes)


class MaskType(types.Type):
    """One truth value in each lane."""

    def __init__(self, lanes: int) -> None:
        self.lanes = lanes
        self.llvm = ir.VectorType(ir.IntType(1), lanes)
        super().__init__(f"Mask({lanes})")


@register_model(MaskType)
@register_model(VectorType)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: VectorType | MaskType) -> None:
        super().__init__(manager, kind, kind.llvm)


def call(builder: ir.IRBuilder, name: str, result: ir.Type, *args: ir.Value) -> ir.Value:
    """Calls an LLVM intrinsic."""
    kind = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args)


def splat(builder: ir.IRBuilder, value: ir.Value, lanes: int) -> ir.Value:
    """A vector with `value` in every lane."""
    empty = ir.Constant(ir.VectorType(value.type, lanes), ir.Undefined)
    first = builder.insert_element(empty, value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, empty, ir.VectorType(ir.IntType(32), lanes)([0] * lanes))


def as_vector(context: Any, builder: Any, kind: VectorType, given: Any, value: Any) -> ir.Value:
    """Lets a number, or a single lane, stand for a vector."""
    if given == kind:
        return value
    if isinstance(given, VectorType):
        assert given.lanes == 1
        given, value = given.dtype, builder.extract_element(value, ir.IntType(32)(0))
    return splat(builder, context.cast(builder, value, given, kind.dtype), kind.lanes)


def _widest(*kinds: Any) -> VectorType:
    return max((t for t in kinds if isinstance(t, VectorType)), key=lambda t: t.lanes)


def _binary(ops: tuple[Any, ...], emit: Callable[..., ir.Value], *, mask: bool = False) -> None:
    def infer(a: Any, b: Any) -> Any:
        others = [types.unliteral(t) for t in (a, b) if not isinstance(t, VectorType)]
        if len(others) < 2 and all(t in types.number_domain for t in others):
            return MaskType(_widest(a, b).lanes) if mask else _widest(a, b)
        return None

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> ir.Value:
        kind = _widest(*signature.args)
        pairs = zip(signature.args, args, strict=True)
        return emit(builder, *(as_vector(context, builder, kind, *pair) for pair in pairs))

    for op in ops:
        type_callable(op)(lambda context: infer)
        lower_builtin(op, VectorType, VectorType)(lower)
        lower_builtin(op, VectorType, types.Number)(lower)
        lower_builtin(op, types.Number, VectorType)(lower)


def minimum(a: Vector, b: Vector) -> Vector:
    """The smaller in each lane, or `b` where one is NaN. Only for compiled code."""


def maximum(a: Vector, b: Vector) -> Vector:
    """The larger in each lane, or `b` where one is NaN. Only for compiled code."""


def product(a: Vector, b: Vector) -> Vector:
    """``a * b``, rounded before anything is added to it. Only for compiled code."""


_binary((product,), lambda b, x, y: b.fmul(x, y))
_binary((operator.add, operator.iadd), lambda b, x, y: b.fadd(x, y, flags=_CONTRACT))
_binary((operator.sub, operator.isub), lambda b, x, y: b.fsub(x, y, flags=_CONTRACT))
_binary((operator.mul, operator.imul), lambda b, x, y: b.fmul(x, y, flags=_CONTRACT))
_binary((operator.truediv,), lambda b, x, y: b.fdiv(x, y))
_binary((operator.lt,), lambda b, x, y: b.fcmp_ordered("<", x, y), mask=True)
_binary((operator.gt,), lambda b, x, y: b.fcmp_ordered(">", x, y), mask=True)
_binary((minimum,), lambda b, x, y: b.select(b.fcmp_ordered("<", x, y), x, y))
_binary((maximum,), lambda b, x, y: b.select(b.fcmp_ordered(">", x, y), x, y))


def _llvm_function(name: str, arity: int) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> ir.Value:
        kind = signature.return_type
        return call(builder, f"llvm.{name}.{kind.suffix}", kind.llvm, *args)

    typers: dict[int, Callable[..., Any]] = {
        1: lambda _, a: (a(a), emit),
        2: lambda _, a, b: (a(a, b), emit),
        3: lambda _, a, b, c: (a(a, b, c), emit),
    }
    return intrinsic(typers[arity])


sqrt = _llvm_function("sqrt", 1)
fabs = _llvm_function("fabs", 1)
rint = _llvm_function("rint", 1)
copysign = _llvm_function("copysign", 2)
fma = _llvm_function("fma", 3)


@intrinsic
def where(_: Any, mask: Any, a: Any, b: Any) -> Any:
    """`a` in the lanes of `mask` and `b` in the others. One of them may be a number."""
    kind = a if isinstance(a, VectorType) else b

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> ir.Value:
        then = as_vector(context, builder, kind, a, args[1])
        return builder.select(args[0], then, as_vector(context, builder, kind, b, args[2]))

    return kind(mask, a, b), emit


@intrinsic
def any_lane(_: Any, mask: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> ir.Value:
        bits = builder.bitcast(args[0], ir.IntType(mask.lanes))
        return builder.icmp_unsigned("!=", bits, bits.type(0))

    return types.boolean(mask), emit


def _folded(builder: Any, value: ir.Value, lanes: int) -> ir.Value:
    """Adds a vector's halves until it has so many lanes."""
    while (half := value.type.count // 2) >= lanes:
        orders = [ir.VectorType(ir.IntType(32), half)([*range(k, k + half)]) for k in (0, half)]
        value = builder.fadd(*(builder.shuffle_vector(value, value, order) for order in orders))
    return value


@intrinsic
def lane_sum(_: Any, x: Any) -> Any:
    """The sum of all lanes, as a number."""
    first = ir.IntType(32)(0)
    return x.dtype(x), lambda c, b, s, args: b.extract_element(_folded(b, args[0], 1), first)


@intrinsic
def run_sum(_: Any, like: Any, run: Any) -> Any:
    """The sum of a run's entries, as an entry of the matrix `like`; see `runs`."""
    return like.vector(like, run), lambda c, b, s, args: _folded(b, args[1], like.vector.lanes)


@intrinsic
def full(_: Any, like: Any, value: Any) -> Any:
    """`value` in every lane of a vector of the type that `like` is or holds."""
    kind = getattr(like, "vector", like)
    return kind(like, value), lambda c, b, s, args: as_vector(c, b, kind, value, args[1])


def mask_of_first(builder: ir.IRBuilder, kind: VectorType, count: ir.Value) -> ir.Value:
    order = ir.VectorType(ir.IntType(32), kind.lanes)(list(range(kind.lanes)))
    limit = splat(builder, builder.trunc(count, ir.IntType(32)), kind.lanes)
    return builder.icmp_signed("<", order, limit)


@intrinsic
def first_lanes(_: Any, like: Any, count: Any) -> Any:
    """The mask of the first `count` lanes of a matrix's vectors."""
    signature = MaskType(like.vector.lanes)(like, types.int64)
    return signature, lambda c, builder, s, args: mask_of_first(builder, like.vector, args[1])


def _type_constant(result: types.Type, value: Callable[[VectorType], float]) -> Any:
    def typer(_: Any, like: Any) -> Any:
        number = value(getattr(like, "vector", like))
        return result(like), lambda context, *_: context.get_constant(result, number)

    return intrinsic(typer)


lanes = _type_constant(types.int64, lambda kind: kind.lanes)
itemsize = _type_constant(types.int64, lambda kind: kind.bits // 8)
is_double = _type_constant(types.boolean, lambda kind: kind.bits == 64)
epsilon = _type_constant(types.float64, lambda kind: float(np.finfo(str(kind.dtype)).eps))
tiny = _type_constant(types.float64, lambda kind: float(np.finfo(str(kind.dtype)).tiny))


def _exponent_field(kind: VectorType) -> tuple[ir.Constant, ir.Constant]:
    info = np.finfo(str(kind.dtype))
    return kind.integers(info.nmant), kind.integers(info.maxexp - 1)


@intrinsic
def exponent(_: Any, x: Any) -> Any:
    """The floor of the binary logarithm of a positive, normal number."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> ir.Value:
        shift, bias = _exponent_field(x)
        field = builder.lshr(builder.bitcast(args[0], shift.type), shift)
        return builder.sitofp(builder.sub(field, bias), x.llvm)

    return x(x), emit


@intrinsic
def power_of_two(_: Any, k: Any) -> Any:
    """Two to a whole power within the range of normal numbers."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> ir.Value:
        shift, bias = _exponent_field(k)
        field = builder.add(builder.fptosi(args[0], shift.type), bias)
        return builder.bitcast(builder.shl(field, shift), k.llvm)

    return k(k), emit
