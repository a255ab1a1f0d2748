"""What compiled code uses in place of `np.empty`, `max` and `min`.

Numba compiles each of those anew for every type of argument, and adds code that counts the
references to every array. These are a few instructions each, and their arrays are not counted.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array


def _empty(memory: Callable[[Any, ir.IRBuilder, ir.Value], ir.Value]) -> Any:
    """Make `empty(shape, dtype)`, given the code that finds so many bytes."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> Any:
        kind = signature.return_type
        shape = cgutils.unpack_tuple(builder, values[0]) if kind.ndim > 1 else [values[0]]
        strides = [cgutils.intp_t(kind.dtype.bitwidth // 8)]
        for length in reversed(shape):
            strides.insert(0, builder.mul(strides[0], length))
        array = context.make_array(kind)(context, builder)
        data = builder.bitcast(memory(context, builder, strides[0]), array.data.type)
        populate_array(array, data, shape, strides[1:], itemsize=strides[-1], meminfo=None)
        return array._getvalue()

    def empty(typing: Any, shape: Any, dtype: Any) -> Any:
        if isinstance(shape, types.BaseTuple):
            lengths = types.UniTuple(types.intp, len(shape))
            return types.Array(dtype.dtype, len(shape), "C")(lengths, dtype), generate
        return types.Array(dtype.dtype, 1, "C")(types.intp, dtype), generate

    return intrinsic(empty)


def _stack(context: Any, builder: ir.IRBuilder, size: ir.Value) -> ir.Value:
    memory = builder.alloca(cgutils.int8_t, size)
    memory.align = 64
    return memory


def _heap(context: Any, builder: ir.IRBuilder, size: ir.Value) -> ir.Value:
    memory = _call(builder, "PyMem_RawMalloc", cgutils.voidptr_t, size)
    with cgutils.if_unlikely(builder, cgutils.is_null(builder, memory)):
        context.call_conv.return_user_exc(builder, MemoryError, ("The SVM ran out of memory.",))
    return memory


def _release(typing: Any, array: Any) -> Any:
    """Give back the memory of an array from `allocate`."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> None:
        data = context.make_array(array)(context, builder, values[0]).data
        _call(builder, "PyMem_RawFree", ir.VoidType(), builder.bitcast(data, cgutils.voidptr_t))

    return types.void(array), generate


def _call(builder: ir.IRBuilder, name: str, result: ir.Type, argument: ir.Value) -> ir.Value:
    kind = ir.FunctionType(result, [argument.type])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), [argument])


def _choice(comparison: str) -> Any:
    """Make `choose(a, b)` for floats or signed integers: b if it beats a, so a if b is NaN."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> Any:
        a, b = values
        compare = builder.icmp_signed if isinstance(a.type, ir.IntType) else builder.fcmp_ordered
        return builder.select(compare(comparison, b, a), b, a)

    def choose(typing: Any, a: Any, b: Any) -> Any:
        kind = typing.unify_types(types.unliteral(a), types.unliteral(b))
        return kind(kind, kind), generate

    return intrinsic(choose)


# A few kilobytes on the stack, until the function returns. Never call it in a loop.
scratch = _empty(_stack)
# Any size, until `release`.
allocate = _empty(_heap)
release: Any = intrinsic(_release)
larger, smaller = _choice(">"), _choice("<")
