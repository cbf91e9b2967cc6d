"""Matrices of vectors, and moving numbers between them and tensors."""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import (
    lower_builtin,
    make_attribute_wrapper,
    models,
    register_model,
    type_callable,
)

from .compiler import intrinsic
from .vectors import VectorType, as_vector, call, mask_of_first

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
make_attribute_wrapper(MatrixType, "down", "down")
make_attribute_wrapper(MatrixType, "across", "across")


def _view_maker(kind_for: Callable[[Any], MatrixType]) -> Any:
    def typer(_: Any, like: Any, address: Any, down: Any, across: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> ir.Value:
            return cgutils.make_anonymous_struct(builder, args[1:])

        return kind_for(like)(like, types.int64, types.int64, types.int64), emit

    return intrinsic(typer)


def _in_precision_of(like: Any, single: bool) -> MatrixType:
    return MatrixType(VectorType(getattr(like, "vector", like).dtype, single))


# Each makes a view with strides in bytes, of the precision of a pointer or a matrix. That of
# `matrix` also has the matrix's lanes.
full_matrix = _view_maker(lambda like: _in_precision_of(like, single=False))
single_matrix = _view_maker(lambda like: _in_precision_of(like, single=True))
matrix = _view_maker(
    lambda like: like if isinstance(like, MatrixType) else _in_precision_of(like, single=False)
)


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
singles_at = _pointer_cast(lambda like: types.float32)
doubles_at = _pointer_cast(lambda like: types.float64)
bytes_at = _pointer_cast(lambda like: types.uint8)


@intrinsic
def call_kernel(_: Any, kernel: Any, job: Any, parallel: Any, threads: Any) -> Any:
    """Calls the function at `kernel`: directly, or on several threads by ``GOMP_parallel``."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        kernel, job, parallel, threads = args
        word = ir.IntType(32)

        def invoke(address: ir.Value, *values: ir.Value) -> None:
            kind = ir.FunctionType(ir.VoidType(), [value.type for value in values])
            builder.call(builder.inttoptr(address, kind.as_pointer()), values)

        with builder.if_else(builder.icmp_signed(">", threads, threads.type(1))) as (several, one):
            with several:
                invoke(parallel, kernel, job, builder.trunc(threads, word), word(0))
            with one:
                invoke(kernel, job)

    return types.none(*[types.int64] * 4), emit


@intrinsic
def fetch_add(_: Any, counters: Any, index: Any, amount: Any) -> Any:
    """Adds to ``counters[index]`` atomically, and returns its earlier value."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> ir.Value:
        return builder.atomic_rmw("add", builder.gep(args[0], [args[1]]), args[2], "monotonic")

    return types.int64(counters, types.int64, types.int64), emit


@intrinsic
def prefetch(_: Any, address: Any) -> Any:
    """Asks for a cache line, which need not exist."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pointer = builder.inttoptr(args[0], cgutils.voidptr_t)
        options = [ir.IntType(32)(value) for value in (0, 2, 1)]  # to read, second level, data
        call(builder, "llvm.prefetch.p0", ir.VoidType(), pointer, *options)

    return types.none(types.int64), emit


def _read(builder: Any, kind: VectorType, address: ir.Value, count: ir.Value) -> ir.Value:
    name = f"llvm.masked.load.{kind.suffix}.p0"
    return call(builder, name, kind.llvm, *_access(builder, kind, address, count), kind.llvm(None))


def _write(builder: Any, kind: VectorType, value: Any, address: ir.Value, count: ir.Value) -> None:
    name = f"llvm.masked.store.{kind.suffix}.p0"
    call(builder, name, ir.VoidType(), value, *_access(builder, kind, address, count))


def _access(builder: Any, kind: VectorType, address: ir.Value, count: ir.Value) -> list[ir.Value]:
    """The pointer, alignment and mask of an access to the first `count` lanes."""
    pointer = builder.inttoptr(address, kind.llvm.as_pointer())
    return [pointer, ir.IntType(32)(kind.bits // 8), mask_of_first(builder, kind, count)]


@intrinsic
def read(_: Any, like: Any, address: Any, count: Any) -> Any:
    """Up to `count` consecutive numbers as a vector, filled up with zeros."""
    signature = like.vector(like, types.int64, types.int64)
    return signature, lambda c, builder, s, args: _read(builder, like.vector, *args[1:])


@intrinsic
def write(_: Any, value: Any, address: Any, count: Any) -> Any:
    """Stores up to `count` lanes as consecutive numbers."""
    signature = types.none(value, types.int64, types.int64)
    return signature, lambda c, builder, s, args: _write(builder, value, *args)


def _transposed(builder: Any, rows: list[ir.Value]) -> list[ir.Value]:
    width = len(rows)
    half = width // 2
    zips = [[start + k // 2 + k % 2 * width for k in range(width)] for start in (0, half)]
    masks = [ir.VectorType(ir.IntType(32), width)(order) for order in zips]
    # Each perfect shuffle rotates the bits of (row, lane) by one place.
    for _ in range(half.bit_length()):
        pairs = zip(rows[:half], rows[half:], strict=True)
        rows = [builder.shuffle_vector(a, b, mask) for a, b in pairs for mask in masks]
    return rows


def _tile_transfer(into_lanes: bool) -> Any:
    """Moves `count` numbers at `offset` from each lane's address, to or from ``view[index]`` on."""

    def typer(_: Any, view: Any, index: Any, addresses: Any, offset: Any, count: Any) -> Any:
        kind = view.vector

        def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
            first = _entry(builder, view, *args[:2])
            lanes = [[cgutils.intp_t(lane)] for lane in range(kind.lanes)]
            slots = [builder.gep(first, lane) for lane in lanes]
            places = [builder.add(builder.load(builder.gep(args[2], i)), args[3]) for i in lanes]
            if into_lanes:
                rows = [_read(builder, kind, place, args[4]) for place in places]
                for row, slot in zip(_transposed(builder, rows), slots, strict=True):
                    builder.store(row, slot)
            else:
                rows = _transposed(builder, [builder.load(slot) for slot in slots])
                for row, place in zip(rows, places, strict=True):
                    _write(builder, kind, row, place, args[4])

        return types.none(view, index, addresses, types.int64, types.int64), emit

    return intrinsic(typer)


gather = _tile_transfer(into_lanes=True)
scatter = _tile_transfer(into_lanes=False)
