"""Explicit SIMD for numba: a vector of floats as a value that kernels load, combine and store.

LLVM maps the vectors to whatever registers the processor has. Nothing is left to its
auto-vectoriser and no sum is reordered, so a lane's result never depends on its neighbours.
An index is a tuple, taken as padded with zeros, and is not checked.

numba renews a cached kernel only when the kernel's own file changes: after editing this one,
`blocks` or an `inlined` function, delete the ``__pycache__`` beside it.
"""

import functools
import operator
from collections.abc import Callable, Iterable
from typing import Any

import numba
import numpy as np
from llvmlite import binding, ir
from numba import extending
from numba.core import cgutils, types
from numba.extending import lower_builtin, models, register_model, type_callable

LANES = 32
"""The length of the last axis of every activation, and of every array of more than two axes."""
HALF, QUARTER = LANES // 2, LANES // 4

_FEATURES = numba.config.CPU_FEATURES  # type: ignore[attr-defined]
AVX512 = "+avx512f" in (
    binding.get_host_cpu_features().flatten() if _FEATURES is None else _FEATURES
)
"""Whether there are 32 registers of 16 floats. Otherwise kernels assume AVX2's 16 of 8."""
REGISTER = HALF if AVX512 else QUARTER
PART = LANES if AVX512 else QUARTER
"""The lanes to take at a time where fourteen vectors must stay in registers."""
SUMS = (0,) * (8 * REGISTER // LANES)
"""An item for each vector of sums that a loop must keep to fill eight registers. Two units that
each take four cycles for a multiply-add are idle with fewer."""

TILES, MATRIX, ROW = "f4[:, :, ::1]", "f4[:, :]", "f4[::1]"
"""For signatures: ``(tile, channel, lane)``, a matrix with any strides, and a vector."""

GRID = "f4[:, :, :, :, ::1]"
"""Tiles as ``(group, row, column, channel, lane)``."""
Width = tuple[int, ...]
"""The first argument of a `kernel_by_width`."""

CACHE_LINE = 64
FLOAT, INT = ir.FloatType(), ir.IntType(32)

# An intrinsic is called without its first argument, which numba's annotations do not say.
intrinsic: Any = extending.intrinsic


def kernel(*signatures: str) -> Callable[[Callable[..., None]], Any]:
    """Compile a function for some signatures, once for each installation and processor."""
    whole = [f"void({signature})" for signature in signatures]
    return numba.njit(whole, cache=True, nogil=True, error_model="numpy")


def kernel_by_width(signature: str, widths: Iterable[int]) -> Callable[[Callable[..., None]], Any]:
    """Compile a function for each number of channels, so that loops over them unroll.

    It takes a tuple with an item for each channel first: a tuple's length is part of its type.
    """
    return kernel(*(f"UniTuple(intp, {width}), {signature}" for width in sorted(set(widths))))


@functools.cache
def compiled_for(kernel: Any, width: Width | None) -> Any:
    """Return a kernel's machine code, which does not check its arguments' types.

    On a small grid that check takes a fifth of a step. ``width`` is for a `kernel_by_width`.
    """
    signatures = [each for each in kernel.signatures if not width or len(each[0]) == len(width)]
    return kernel.get_overload(*signatures)


inlined: Any = numba.njit(forceinline=True, _nrt=False, error_model="numpy")  # type: ignore[call-overload]
"""Make a function part of each kernel that calls it. It cannot allocate, and so counts no
references to its arrays, which in an inner loop can triple the time."""


class Vector(types.Type):
    """Some float32 values in registers."""

    def __init__(self, width: int) -> None:
        self.width = width
        super().__init__(f"Vector({width})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(FLOAT, vector.width))


def address_of(context: Any, builder: Any, signature: Any, arguments: Any, pointee: Any) -> Any:
    """Point at an element of the first argument, indexed by the second."""
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    strides = cgutils.unpack_tuple(builder, array.strides)
    if signature.args[0].layout == "C":  # constants save registers
        strides[-1] = context.get_constant(types.intp, 4)
        if len(strides) > 2:
            strides[-2] = context.get_constant(types.intp, 4 * LANES)
    offset = context.get_constant(types.intp, 0)
    positions = cgutils.unpack_tuple(builder, arguments[1])
    for position, kind, stride in zip(positions, signature.args[1], strides, strict=False):
        step = builder.mul(context.cast(builder, position, kind, types.intp), stride)
        offset = builder.add(offset, step)
    start = builder.bitcast(array.data, ir.IntType(8).as_pointer())
    return builder.bitcast(builder.gep(start, [offset]), pointee.as_pointer())


def _shuffle(builder: Any, first: Any, second: Any, picks: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(INT, len(picks)), picks))


def broadcast(builder: Any, number: Any, width: int) -> Any:
    """Emit code that puts a number in every lane."""
    one = builder.insert_element(ir.Constant(ir.VectorType(number.type, 1), None), number, INT(0))
    return _shuffle(builder, one, one, [0] * width)


def call_llvm(builder: Any, name: str, *vectors: Any) -> Any:
    """Emit a call of one of LLVM's functions of vectors."""
    kind = vectors[0].type
    declared = ir.FunctionType(kind, [kind] * len(vectors))
    name = f"llvm.{name}.v{kind.count}f32"
    return builder.call(cgutils.get_or_insert_function(builder.module, declared, name), vectors)


def _loader(width: int) -> Any:
    @intrinsic
    def load(typing: Any, array: Any, index: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            kind = ir.VectorType(FLOAT, width)
            return builder.load(address_of(context, builder, signature, arguments, kind), align=4)

        return Vector(width)(array, index), generate

    return load


def _zeros(width: int) -> Any:
    @intrinsic
    def zeros(typing: Any) -> Any:
        return Vector(width)(), lambda *_: ir.Constant(ir.VectorType(FLOAT, width), None)

    return zeros


load, load_half, load_quarter, load_register, load_part = map(
    _loader, (LANES, HALF, QUARTER, REGISTER, PART)
)
zeros, zeros_half, zeros_part = map(_zeros, (LANES, HALF, PART))


@intrinsic
def load_some(typing: Any, array: Any, index: Any, count: Any) -> Any:
    """Return a vector of at most ``count`` elements and then zeros. Nothing past them is read."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind, positions = ir.VectorType(FLOAT, LANES), ir.VectorType(INT, LANES)
        limit = broadcast(builder, builder.trunc(arguments[2], INT), LANES)
        wanted = builder.icmp_signed("<", positions([*range(LANES)]), limit)
        given = address_of(context, builder, signature, arguments, kind), INT(4), wanted, kind(None)
        declared = ir.FunctionType(kind, [each.type for each in given])
        name = f"llvm.masked.load.v{LANES}f32.p0"
        return builder.call(cgutils.get_or_insert_function(builder.module, declared, name), given)

    return Vector(LANES)(array, index, types.int64), generate


@intrinsic
def prefetch(typing: Any, array: Any, index: Any) -> Any:
    """Start bringing a vector into the cache. It may lie outside the array."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = address_of(context, builder, signature, arguments, ir.IntType(8))
        declared = ir.FunctionType(ir.VoidType(), [address.type, INT, INT, INT])
        function = cgutils.get_or_insert_function(builder.module, declared, "llvm.prefetch.p0")
        for line in range(0, 4 * LANES, CACHE_LINE):  # for reading, second-level cache, data
            builder.call(function, [builder.gep(address, [INT(line)]), INT(0), INT(2), INT(1)])

    return types.void(array, index), generate


@intrinsic
def store(typing: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write a vector from an element onwards."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = address_of(context, builder, signature, arguments, arguments[2].type)
        builder.store(arguments[2], address, align=4)

    return types.void(array, index, vector), generate


@intrinsic
def spread(typing: Any, array: Any, index: Any) -> Any:
    """Return one element in every lane."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        number = builder.load(address_of(context, builder, signature, arguments, FLOAT))
        return broadcast(builder, number, LANES)

    return Vector(LANES)(array, index), generate


@intrinsic
def total(typing: Any, vector: Any) -> Any:
    """Return the sum of the lanes, added half to half."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        rest = arguments[0]
        while (half := rest.type.count // 2) > 0:
            parts = (_shuffle(builder, rest, rest, [*range(at, at + half)]) for at in (0, half))
            rest = builder.fadd(*parts)
        return builder.extract_element(rest, INT(0))

    return types.float32(vector), generate


def _picker(width: int, picks: list[int]) -> Any:
    """Make a function that loads ``width`` elements and deals them out to the lanes."""

    @intrinsic
    def pick(typing: Any, array: Any, index: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            address = address_of(
                context, builder, signature, arguments, ir.VectorType(FLOAT, width)
            )
            loaded = builder.load(address, align=4)
            return _shuffle(builder, loaded, loaded, picks)

        return Vector(LANES)(array, index), generate

    return pick


cycle_four = _picker(4, [lane % 4 for lane in range(LANES)])
"""Four elements over and over."""
each_four_times = _picker(QUARTER, [lane // 4 for lane in range(LANES)])
"""Eight elements, each in four neighbouring lanes."""


@intrinsic
def sums_of_four(typing: Any, vector: Any) -> Any:
    """Return a quarter vector of the sums of four neighbouring lanes."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        rest = arguments[0]
        while (count := rest.type.count) > QUARTER:
            pairs = (_shuffle(builder, rest, rest, [*range(at, count, 2)]) for at in (0, 1))
            rest = builder.fadd(*pairs)
        return rest

    return Vector(QUARTER)(vector), generate


@numba.njit(forceinline=True)
def accumulators(rows: int, columns: int) -> Any:
    """Return a matrix of registers of zeros. None straddles two cache lines, which is slow."""
    size = rows * columns * REGISTER
    spare = np.zeros(size + CACHE_LINE // 4, np.float32)
    start = -np.intp(spare.ctypes.data) % CACHE_LINE // 4
    return spare[start : start + size].reshape(rows, columns * REGISTER)


def add_products(builder: Any, address: Any, first: Any, second: Any) -> None:
    """Emit code that adds two vectors' products, register by register, to one in memory."""
    result = builder.load(address, align=4)
    for at in range(0, first.type.count, REGISTER):
        parts = (
            _shuffle(builder, each, each, [*range(at, at + REGISTER)]) for each in (first, second)
        )
        result = call_llvm(builder, "fmuladd", *parts, result)
    builder.store(result, address, align=4)


@intrinsic
def _accumulate(typing: Any, sums: Any, index: Any, first: Any, second: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = address_of(context, builder, signature, arguments, ir.VectorType(FLOAT, REGISTER))
        add_products(builder, address, *arguments[2:])

    return types.void(sums, index, first, second), generate


@inlined
def accumulate(sums: Any, row: int, column: int, first: Any, second: Any) -> None:
    """Add two vectors' products to one of some `accumulators`, which `summed` reads."""
    _accumulate(sums, (row, column * REGISTER), first, second)


@inlined
def summed(sums: Any, row: int, column: int) -> Any:
    """Return the sum of all that `accumulate` has added at one place."""
    return total(load_register(sums, (row, column * REGISTER)))


@intrinsic
def transpose(typing: Any, rows: Any) -> Any:
    """Return the eight columns of a tuple of eight quarter vectors."""
    # Each round swaps one bit of the row with one of the column, in shuffles that x86 has.
    rounds = (
        (1, [0, 8, 1, 9, 4, 12, 5, 13], 2),
        (2, [0, 1, 8, 9, 4, 5, 12, 13], 2),
        (4, [0, 1, 2, 3, 8, 9, 10, 11], 4),
    )

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vectors = cgutils.unpack_tuple(builder, arguments[0])
        for bit, picks, shift in rounds:
            for low in (row for row in range(QUARTER) if not row & bit):
                pair = vectors[low], vectors[low | bit]
                vectors[low] = _shuffle(builder, *pair, picks)
                vectors[low | bit] = _shuffle(builder, *pair, [pick + shift for pick in picks])
        return context.make_tuple(builder, rows, [vectors[i] for i in (0, 2, 1, 3, 4, 6, 5, 7)])

    return rows(rows), generate


def _lanewise(function: Any, arity: int, emit: Callable[..., Any]) -> Any:
    """Teach numba a function of vectors, in which a number stands for itself in every lane."""

    def result(*kinds: Any) -> Vector | None:
        return next((kind for kind in kinds if isinstance(kind, Vector)), None)

    # numba reads a typer's signature, so there is one for each arity.
    typers = (lambda a: result(a), lambda a, b: result(a, b), lambda a, b, c: result(a, b, c))
    type_callable(function)(lambda context: typers[arity - 1])

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        width = signature.return_type.width
        vectors = [
            value
            if isinstance(kind, Vector)
            else broadcast(builder, context.cast(builder, value, kind, types.float32), width)
            for kind, value in zip(signature.args, arguments, strict=True)
        ]
        return emit(builder, *vectors)

    for position in range(arity):
        kinds = [types.Number] * position + [Vector] + [types.Any] * (arity - position - 1)
        lower_builtin(function, *kinds)(generate)
    return function


def _new(name: str, arity: int, emit: Callable[..., Any]) -> Any:
    def only_in_kernels(*vectors: Any) -> Any:
        raise TypeError(f"{name} exists only inside compiled kernels")

    return _lanewise(only_in_kernels, arity, emit)


_lanewise(operator.add, 2, ir.IRBuilder.fadd)
_lanewise(operator.sub, 2, ir.IRBuilder.fsub)
_lanewise(operator.mul, 2, ir.IRBuilder.fmul)
_lanewise(operator.truediv, 2, ir.IRBuilder.fdiv)

fma = _new("fma", 3, lambda builder, *abc: call_llvm(builder, "fmuladd", *abc))
"""``a * b + c``."""
sqrt = _new("sqrt", 1, lambda builder, a: call_llvm(builder, "sqrt", a))
# These two pass a NaN on, so that a diverged training is noticed.
at_least = _new("at_least", 2, lambda do, a, b: do.select(do.fcmp_ordered(">", b, a), b, a))
at_most = _new("at_most", 2, lambda do, a, b: do.select(do.fcmp_ordered("<", b, a), b, a))
step = _new("step", 1, lambda do, a: do.uitofp(do.fcmp_ordered(">", a, a.type(None)), a.type))
"""One where ``a`` is positive, and else zero."""
