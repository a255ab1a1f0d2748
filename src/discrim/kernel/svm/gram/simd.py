"""The innermost loop: 6 rows against a panel of 16, with every sum held in a register.

Numba does not keep a block of sums in registers or vectorise `exp`, so this loop is written in
LLVM's portable vector types. LLVM maps them to whatever the processor has (NEON, AVX2, AVX-512).
"""

import math
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

HEIGHT, LANES = 6, 16


def _tile(gaussian: bool) -> Any:
    """Make `tile(X, rows, panels, panel, out, column, degree)`, for C-contiguous arrays.

    It sets out[r, column + l] from x = X[rows[r]] and z = panels[panel, :, l]: to (x.z)^degree,
    or if `gaussian` to 2^(x.z) in float32 and to 2^(-|x - z|^2) in float64.
    """

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> None:
        def array(i: int) -> Any:
            return context.make_array(signature.args[i])(context, builder, values[i])

        X, rows, panels, out = array(0), array(1), array(2), array(4)
        panel, column, degree = values[3], values[5], values[6]
        bits = signature.args[4].dtype.bitwidth
        lanes = 512 // bits  # float64 takes two passes, to need no more registers than float32
        vector = ir.VectorType(context.get_value_type(signature.args[4].dtype), lanes)
        distance = gaussian and bits == 64
        p, out_width = builder.extract_value(X.shape, 1), builder.extract_value(out.shape, 1)
        index = p.type

        def at(data: ir.Value, row: ir.Value, width: ir.Value, offset: ir.Value) -> ir.Value:
            pointer = builder.gep(data, [builder.add(builder.mul(row, width), offset)])
            return builder.bitcast(pointer, vector.as_pointer())

        starts = [
            builder.gep(X.data, [builder.mul(builder.load(builder.gep(rows.data, [index(r)])), p)])
            for r in range(HEIGHT)
        ]
        sums = [cgutils.alloca_once(builder, vector) for _ in range(HEIGHT)]
        with cgutils.for_range_slice(builder, index(0), index(LANES), index(lanes)) as (lane, _):
            for total in sums:
                builder.store(vector(0.0), total)
            with cgutils.for_range(builder, p) as feature:
                line = builder.add(builder.mul(panel, p), feature.index)
                z = builder.load(at(panels.data, line, index(LANES), lane), align=1)
                for start, total in zip(starts, sums, strict=True):
                    x = _splat(builder, builder.load(builder.gep(start, [feature.index])), vector)
                    a, b = [builder.fsub(x, z)] * 2 if distance else (x, z)
                    builder.store(_multiply_add(builder, a, b, builder.load(total)), total)
            if not gaussian:
                _raise(builder, sums, degree)
            for r, total in enumerate(sums):
                value = builder.fneg(builder.load(total)) if distance else builder.load(total)
                value = _exp2(builder, value, bits) if gaussian else value
                target = at(out.data, index(r), out_width, builder.add(column, lane))
                builder.store(value, target, align=1)

    def tile(
        typing: Any, X: Any, rows: Any, panels: Any, panel: Any, out: Any, column: Any, degree: Any
    ) -> Any:
        return types.void(X, rows, panels, types.intp, out, types.intp, types.intp), generate

    return intrinsic(tile)


def _raise(builder: ir.IRBuilder, variables: list[ir.Value], degree: ir.Value) -> None:
    bases = [builder.load(variable) for variable in variables]
    for variable, base in zip(variables, bases, strict=True):
        builder.store(base.type(1.0), variable)
    with cgutils.for_range(builder, degree):
        for variable, base in zip(variables, bases, strict=True):
            builder.store(builder.fmul(builder.load(variable), base), variable)


def _splat(builder: ir.IRBuilder, scalar: ir.Value, vector: ir.VectorType) -> ir.Value:
    first = builder.insert_element(vector(ir.Undefined), scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), vector.count)(0))


def _multiply_add(builder: ir.IRBuilder, a: ir.Value, b: ir.Value, c: ir.Value) -> ir.Value:
    return builder.fadd(builder.fmul(a, b, flags=["contract"]), c, flags=["contract"])


def _exp2(builder: ir.IRBuilder, t: ir.Value, bits: int) -> ir.Value:
    """Emit 2^t = 2^n 2^f: n = round(t) goes in the exponent, and 2^f is a Taylor polynomial."""
    mantissa, bias, degree = (23, 127, 7) if bits == 32 else (52, 1023, 13)
    vector, integers = t.type, ir.IntType(bits)
    if isinstance(vector, ir.VectorType):
        integers = ir.VectorType(integers, vector.count)
    floor = vector(float(mantissa - bias))  # stops short of the denormals, which are slow
    t = builder.select(builder.fcmp_ordered("<", t, floor), floor, t)
    magic = vector(1.5 * 2.0**mantissa + bias)  # adding it leaves n + bias in the low bits
    rounded = builder.fadd(t, magic)
    f = builder.fsub(t, builder.fsub(rounded, magic))
    *terms, series = [vector(math.log(2) ** k / math.factorial(k)) for k in range(degree + 1)]
    for term in reversed(terms):
        series = _multiply_add(builder, series, f, term)
    power = builder.shl(builder.bitcast(rounded, integers), integers(mantissa))
    return builder.fmul(series, builder.bitcast(power, vector))


def _scalar_exp2(typing: Any, t: Any) -> Any:
    """Return 2^t for t <= 0, in a form that LLVM can vectorise."""
    return t(t), lambda context, builder, signature, values: _exp2(builder, values[0], t.bitwidth)


exp2: Any = intrinsic(_scalar_exp2)
product_tile, gaussian_tile = _tile(gaussian=False), _tile(gaussian=True)
