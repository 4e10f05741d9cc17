"""Tuples of vectors that stay in registers, and the loops over them, unrolled.

A tuple's length is part of its type. ``like`` is any tuple of the length that is wanted.
"""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types

from swelter_plugins.architectures.convnext.tuned.lanes import (
    FLOAT,
    INT,
    LANES,
    REGISTER,
    Vector,
    add_products,
    address_of,
    broadcast,
    call_llvm,
    intrinsic,
)


def _weights(context: Any, builder: Any, signature: Any, arguments: Any, count: int) -> list[Any]:
    """Load some elements of the first argument, from the second onwards along the last axis."""
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    stride = cgutils.unpack_tuple(builder, array.strides)[-1]
    if signature.args[0].layout == "C":
        stride = stride.type(4)
    first = address_of(context, builder, signature, arguments, ir.IntType(8))
    addresses = (builder.gep(first, [builder.mul(stride, stride.type(k))]) for k in range(count))
    return [builder.load(builder.bitcast(each, FLOAT.as_pointer())) for each in addresses]


def _add_scaled(builder: Any, total: Any, number: Any, vector: Any) -> Any:
    return call_llvm(
        builder, "fmuladd", broadcast(builder, number, vector.type.count), vector, total
    )


@intrinsic
def copies(typing: Any, like: Any, vector: Any) -> Any:
    """Return a tuple that holds one vector several times."""
    result = types.UniTuple(vector, len(like))

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return context.make_tuple(builder, result, [arguments[1]] * len(like))

    return result(like, vector), generate


@intrinsic
def load_channels(typing: Any, array: Any, index: Any, like: Any) -> Any:
    """Return the vectors of consecutive channels, from ``(tile, channel)`` onwards."""
    result, kind = types.UniTuple(Vector(LANES), len(like)), ir.VectorType(FLOAT, LANES)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = address_of(context, builder, signature, arguments, kind)
        addresses = (builder.gep(first, [INT(k)]) for k in range(len(like)))
        return context.make_tuple(builder, result, [builder.load(a, align=4) for a in addresses])

    return result(array, index, like), generate


@intrinsic
def dot(typing: Any, matrix: Any, index: Any, vectors: Any, start: Any) -> Any:
    """Return ``start + sum(matrix[row, column + k] * vectors[k])``; ``start`` is a vector."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        weights, result = (
            _weights(context, builder, signature, arguments, len(vectors)),
            arguments[3],
        )
        for weight, vector in zip(
            weights, cgutils.unpack_tuple(builder, arguments[2]), strict=True
        ):
            result = _add_scaled(builder, result, weight, vector)
        return result

    return start(matrix, index, vectors, start), generate


@intrinsic
def add_outer(typing: Any, matrix: Any, index: Any, vector: Any, sums: Any) -> Any:
    """Return ``sums[k] + matrix[row, column + k] * vector`` for each ``k``."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        weights = _weights(context, builder, signature, arguments, len(sums))
        pairs = zip(cgutils.unpack_tuple(builder, arguments[3]), weights, strict=True)
        results = [_add_scaled(builder, total, weight, arguments[2]) for total, weight in pairs]
        return context.make_tuple(builder, sums, results)

    return sums(matrix, index, vector, sums), generate


@intrinsic
def fma_each(typing: Any, vectors: Any, vector: Any, sums: Any) -> Any:
    """Return ``vectors[k] * vector + sums[k]`` for each of the sums."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        factors, totals = (cgutils.unpack_tuple(builder, each) for each in arguments[::2])
        results = [
            call_llvm(builder, "fmuladd", factors[k], arguments[1], total)
            for k, total in enumerate(totals)
        ]
        return context.make_tuple(builder, sums, results)

    return sums(vectors, vector, sums), generate


@intrinsic
def accumulate_each(typing: Any, sums: Any, index: Any, vector: Any, vectors: Any) -> Any:
    """Add ``vector * vectors[k]`` to consecutive `accumulators`, from an element onwards."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        first = address_of(context, builder, signature, arguments, ir.VectorType(FLOAT, REGISTER))
        for k, factor in enumerate(cgutils.unpack_tuple(builder, arguments[3])):
            add_products(builder, builder.gep(first, [INT(k)]), arguments[2], factor)

    return types.void(sums, index, vector, vectors), generate


@intrinsic
def add_convolved(typing: Any, x: Any, index: Any, taps: Any, sums: Any) -> Any:
    """Return ``sums[k] + sum(taps[j] * x[group, row, column + k + j, channel])``.

    ``taps`` is a tuple of numbers. Each column is loaded once, or skipped if outside the grid.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        grid = context.make_array(x)(context, builder, arguments[0])
        columns = cgutils.unpack_tuple(builder, grid.shape)[2]
        weights = cgutils.unpack_tuple(builder, arguments[2])
        totals = [
            cgutils.alloca_once_value(builder, each)
            for each in cgutils.unpack_tuple(builder, arguments[3])
        ]
        for offset in range(len(sums) + len(taps) - 1):
            column = builder.add(builder.extract_value(arguments[1], 2), columns.type(offset))
            at = arguments[0], builder.insert_value(arguments[1], column, 2)
            with builder.if_then(builder.icmp_unsigned("<", column, columns), likely=True):
                address = address_of(context, builder, signature, at, ir.VectorType(FLOAT, LANES))
                vector = builder.load(address, align=4)
                for k, total in enumerate(totals):
                    if 0 <= offset - k < len(taps):
                        added = _add_scaled(
                            builder, builder.load(total), weights[offset - k], vector
                        )
                        builder.store(added, total)
        return context.make_tuple(builder, sums, [builder.load(each) for each in totals])

    return sums(x, index, taps, sums), generate


@intrinsic
def load_numbers(typing: Any, matrix: Any, index: Any, like: Any) -> Any:
    """Return a tuple of ``matrix[row, column + k]``."""
    result = types.UniTuple(types.float32, len(like))

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        weights = _weights(context, builder, signature, arguments, len(like))
        return context.make_tuple(builder, result, weights)

    return result(matrix, index, like), generate
