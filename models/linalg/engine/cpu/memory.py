"""Matrices of vectors, and moving numbers between them and tensors."""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import (
    intrinsic,
    lower_builtin,
    make_attribute_wrapper,
    models,
    register_model,
    type_callable,
)

from .vectors import VectorType, as_vector, call, splat

Matrix = Any
"""In annotations: a `MatrixType` value."""
Pointer = Any
"""In annotations: a pointer to numbers."""


class MatrixType(types.Type):
    """A strided view of aligned vectors: ``a[i, j]`` is entry (i, j) of every lane's matrix."""

    def __init__(self, vector: VectorType) -> None:
        self.vector = vector
        super().__init__(f"Matrix({vector})")


@register_model(MatrixType)
class _Model(models.StructModel):
    def __init__(self, manager: Any, kind: MatrixType) -> None:
        members = [(name, types.int64) for name in ("address", "down", "across")]
        super().__init__(manager, kind, members)


make_attribute_wrapper(MatrixType, "address", "address")


@intrinsic
def matrix(_: Any, like: Any, address: Any, down: Any, across: Any) -> Any:
    """A view with strides in bytes, of the precision that the pointer or matrix `like` has."""
    kind = like if isinstance(like, MatrixType) else MatrixType(VectorType(like.dtype))

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> ir.Value:
        return cgutils.make_anonymous_struct(builder, args[1:])

    return kind(like, types.int64, types.int64, types.int64), emit


def _entry(builder: Any, kind: MatrixType, view: ir.Value, index: ir.Value) -> ir.Value:
    address, down, across = cgutils.unpack_tuple(builder, view, 3)
    i, j = cgutils.unpack_tuple(builder, index, 2)
    offset = builder.add(builder.mul(i, down), builder.mul(j, across))
    entry = builder.gep(builder.inttoptr(address, cgutils.voidptr_t), [offset])
    return builder.bitcast(entry, kind.vector.llvm.as_pointer())


@type_callable(operator.getitem)
def _type_getitem(context: Any) -> Any:
    return lambda view, index: view.vector if isinstance(view, MatrixType) else None


@type_callable(operator.setitem)
def _type_setitem(context: Any) -> Any:
    return lambda view, index, value: types.none if isinstance(view, MatrixType) else None


@lower_builtin(operator.getitem, MatrixType, types.BaseTuple)
def _getitem(context: Any, builder: Any, signature: Any, args: Any) -> ir.Value:
    return builder.load(_entry(builder, signature.args[0], *args))


@lower_builtin(operator.setitem, MatrixType, types.BaseTuple, types.Any)
def _setitem(context: Any, builder: Any, signature: Any, args: Any) -> ir.Value:
    kind, _, given = signature.args
    value = as_vector(context, builder, kind.vector, given, args[2])
    builder.store(value, _entry(builder, kind, *args[:2]))
    return context.get_dummy_value()


def _pointer_cast(target: Any) -> Any:
    def typer(_: Any, like: Any, address: Any) -> Any:
        kind = types.CPointer(target(like))

        def emit(context: Any, builder: Any, signature: Any, args: Any) -> ir.Value:
            cast = builder.bitcast if isinstance(address, types.CPointer) else builder.inttoptr
            return cast(args[1], context.get_value_type(kind))

        return kind(like, address), emit

    return intrinsic(typer)


numbers_at = _pointer_cast(lambda like: like.vector.dtype)
integers_at = _pointer_cast(lambda like: types.int64)


@intrinsic
def fetch_add(_: Any, counter: Any, amount: Any) -> Any:
    """Adds to ``counter[0]`` atomically, and returns its earlier value."""
    signature = types.int64(counter, types.int64)
    return signature, lambda c, builder, s, args: builder.atomic_rmw("add", *args, "monotonic")


def _masked(builder: Any, kind: VectorType, address: ir.Value, count: ir.Value) -> list[ir.Value]:
    """The pointer, alignment and mask of an access to the first `count` lanes."""
    order = ir.VectorType(ir.IntType(32), kind.lanes)(list(range(kind.lanes)))
    limit = splat(builder, builder.trunc(count, ir.IntType(32)), kind.lanes)
    pointer = builder.inttoptr(address, kind.llvm.as_pointer())
    return [pointer, ir.IntType(32)(kind.bits // 8), builder.icmp_signed("<", order, limit)]


@intrinsic
def read(_: Any, like: Any, address: Any, count: Any) -> Any:
    """Up to `count` consecutive numbers as a vector, filled up with zeros."""
    kind = like.vector

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> ir.Value:
        access = _masked(builder, kind, *args[1:])
        name = f"llvm.masked.load.{kind.suffix}.p0"
        return call(builder, name, kind.llvm, *access, kind.llvm(None))

    return kind(like, types.int64, types.int64), emit


@intrinsic
def write(_: Any, value: Any, address: Any, count: Any) -> Any:
    """Stores up to `count` lanes as consecutive numbers."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> ir.Value:
        access = _masked(builder, value, *args[1:])
        call(builder, f"llvm.masked.store.{value.suffix}.p0", ir.VoidType(), args[0], *access)
        return context.get_dummy_value()

    return types.none(value, types.int64, types.int64), emit


@intrinsic
def transpose_tile(_: Any, tile: Any) -> Any:
    """Exchanges lanes and columns in a row of as many vectors as there are lanes."""
    width = tile.vector.lanes
    half = width // 2

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> ir.Value:
        index = ir.ArrayType(cgutils.intp_t, 2)
        slots = [_entry(builder, tile, args[0], index([0, j])) for j in range(width)]
        rows = [builder.load(slot) for slot in slots]
        zips = [[s + k // 2 + k % 2 * width for k in range(width)] for s in (0, half)]
        masks = [ir.VectorType(ir.IntType(32), width)(order) for order in zips]
        # Each perfect shuffle rotates the bits of (column, lane) by one place.
        for _ in range(half.bit_length()):
            pairs = zip(rows[:half], rows[half:], strict=True)
            rows = [builder.shuffle_vector(a, b, mask) for a, b in pairs for mask in masks]
        for row, slot in zip(rows, slots, strict=True):
            builder.store(row, slot)
        return context.get_dummy_value()

    return types.none(tile), emit
