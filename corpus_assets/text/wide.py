"""Many bytes at once, for kernels. LLVM picks the instructions, on any processor.

Neither load is checked against its array's end: use them on what `scan.padded` allocates.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

BLOCK = 64

_BYTE, _WORD = ir.IntType(8), ir.IntType(64)


def _address(context: Any, builder: Any, signature: Any, arguments: Any, shape: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.bitcast(builder.gep(data, [arguments[1]]), shape.as_pointer())


def _load(context: Any, builder: Any, signature: Any, arguments: Any, shape: Any) -> Any:
    return builder.load(_address(context, builder, signature, arguments, shape), align=1)


def _eight_bytes(typing_context: Any, array: Any, at: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _load(context, builder, signature, arguments, _WORD)

    return types.uint64(array, types.int64), generate


def _matching(typing_context: Any, array: Any, at: Any, mask: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        block = ir.VectorType(_BYTE, BLOCK)
        zeros = ir.VectorType(ir.IntType(32), BLOCK)(None)

        def repeated(byte: Any) -> Any:
            first = builder.insert_element(block(None), builder.trunc(byte, _BYTE), _WORD(0))
            return builder.shuffle_vector(first, first, zeros)

        loaded = _load(context, builder, signature, arguments, block)
        masked = builder.and_(loaded, repeated(arguments[2]))
        return builder.bitcast(builder.icmp_unsigned("==", masked, repeated(arguments[3])), _WORD)

    return types.int64(array, types.int64, types.int64, types.int64), generate


def _lowest_bit(typing_context: Any, bits: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], ir.IntType(1)(0))

    return types.int64(types.int64), generate


def _count_bits(typing_context: Any, bits: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return types.int64(types.int64), generate


def _prefetch(typing_context: Any, array: Any, at: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments, _BYTE)
        flag = ir.IntType(32)
        shape = ir.FunctionType(ir.VoidType(), [address.type, flag, flag, flag])
        hint = builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=shape)
        builder.call(hint, [address, flag(0), flag(3), flag(1)])  # to read, to keep, data
        return context.get_dummy_value()

    return types.void(array, types.int64), generate


eight_bytes = intrinsic(_eight_bytes)
"""`(array, at)`: the bytes from `at` as one number, the first lowest."""
matching = intrinsic(_matching)
"""`(array, at, mask, value)`: bit `i` says whether `array[at + i] & mask == value`, for a block."""
lowest_bit = intrinsic(_lowest_bit)
count_bits = intrinsic(_count_bits)
prefetch = intrinsic(_prefetch)
"""`(array, at)`: starts bringing the array's flat element `at` into the cache."""
