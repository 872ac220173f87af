"""Elementwise binary and ternary operators, and comparisons."""

from dataclasses import replace

import numpy as np

from tosavec.operators.access import ELEMENTWISE, LOOKED_UP
from tosavec.operators.call import Call
from tosavec.operators.errors import checked, in_range, require
from tosavec.operators.families.shorthand import data_arg, ufunc_operator
from tosavec.operators.families.unary import maximum_of, minimum_of
from tosavec.operators.maths.accuracy import abs_error_bound, pinned
from tosavec.operators.record import Arg, Role, Rule, Traits, Trend, Zero, operator
from tosavec.operators.rules import same_shape
from tosavec.operators.support import BOOL, BOTH, EXT_INT16, F32, FLOATS, I8, I16, I32, INT, INTS
from tosavec.schemas.formats.dtypes import Array, Shape, unsigned


def _data_shapes(call: Call) -> list[Shape]:
    return [call.inputs[position].shape for position in call.data_positions]


_BINARY = Traits(
    group="ew_binary",
    family="binary",
    trend=Trend.MONOTONIC,
    inputs=(data_arg("input1"), data_arg("input2")),
    outputs=(data_arg("output"),),
    shape=lambda call: [tuple(map(max, *_data_shapes(call)))],
    access=ELEMENTWISE,
    zero=Zero.FLUSHED,
    rules=(
        Rule(
            "RankMismatch",
            "the inputs have one rank",
            lambda call: len(set(map(len, _data_shapes(call)))) > 1,
        ),
        Rule(
            "BroadcastShapesMismatch",
            "the inputs' dimensions are equal or 1",
            lambda call: any(len({1, *dims}) > 2 for dims in zip(*_data_shapes(call), strict=True)),
        ),
    ),
)
_CHOOSING = replace(_BINARY, zero=Zero.EITHER)
_SUM = replace(_BINARY, trend=Trend.SUM)
_BITWISE = replace(_BINARY, trend=Trend.UNORDERED)
_SIGNED = replace(_BINARY, trend=Trend.TURNS_AT_ZERO)
_CONVERTING = replace(
    _BINARY,
    inputs=(data_arg("input1", "in_t"), data_arg("input2", "in_t")),
    outputs=(data_arg("output", "out_t"),),
    variables=("in_t", "out_t"),
)


def _shift_amount(call: Call, b: Array) -> Array:
    require((b >= 0) & (b < call.dtype.bits), f"each shift is within 0 to {call.dtype.bits - 1}")
    return b


def round_shift(values: Array, shift: Array) -> Array:
    """(values + half) >> shift, without the sum that could overflow."""
    halves = values >> np.maximum(shift - 1, 0)
    return np.where(shift > 0, (halves >> 1) + (halves & 1), values)


ufunc_operator("BITWISE_AND", np.bitwise_and, _BITWISE, INTS)
ufunc_operator("BITWISE_OR", np.bitwise_or, _BITWISE, INTS)
ufunc_operator("BITWISE_XOR", np.bitwise_xor, _BITWISE, INTS)
ufunc_operator("LOGICAL_AND", np.logical_and, _BINARY, {BOOL: BOTH})
ufunc_operator("LOGICAL_OR", np.logical_or, _BINARY, {BOOL: BOTH})
ufunc_operator("LOGICAL_XOR", np.logical_xor, _BINARY, {BOOL: BOTH})


@operator(_SUM, {I32: BOTH, **FLOATS})
def add(call: Call, a: Array, b: Array) -> Array:
    return checked(call.dtype, np.add, a, b)


@operator(_BINARY, INTS)
def arithmetic_right_shift(call: Call, a: Array, b: Array) -> Array:
    shift = _shift_amount(call, b)
    return round_shift(a, shift) if call.attributes.round else a >> shift


@operator(_SIGNED, {I32: BOTH})
def intdiv(call: Call, a: Array, b: Array) -> Array:
    require(b != 0, "the divisor is not zero")
    require((a != call.dtype.min) | (b != -1), f"the result fits {call.dtype}")
    return (a - np.fmod(a, b)) // b  # toward zero, as in C


@operator(replace(_BINARY, wraps=True), dict.fromkeys(INTS, BOTH))
def logical_left_shift(call: Call, a: Array, b: Array) -> Array:
    return a << _shift_amount(call, b)


@operator(_SIGNED, dict.fromkeys(INTS, BOTH))
def logical_right_shift(call: Call, a: Array, b: Array) -> Array:
    bits = unsigned(call.dtype, a)
    return np.asarray(bits >> _shift_amount(call, b).astype(bits.dtype, copy=False)).view(np.int64)


@operator(_CHOOSING, {I32: INT, **FLOATS})
def maximum(call: Call, a: Array, b: Array) -> Array:
    return maximum_of(call)(a, b)


@operator(_CHOOSING, {I32: INT, **FLOATS})
def minimum(call: Call, a: Array, b: Array) -> Array:
    return minimum_of(call)(a, b)


_SHIFT = Arg("shift", Role.SCALE, I8, "1", optional=True)


@operator(
    replace(
        _CONVERTING, inputs=(*_CONVERTING.inputs, _SHIFT), trend=Trend.TURNS_AT_ZERO, wraps=True
    ),
    {(I8, I32): INT, (I16, I32): INT, (I32, I32): BOTH} | {(t, t): s for t, s in FLOATS.items()},
)
def mul(call: Call, a: Array, b: Array, shift: Array) -> Array:
    if shift[0] == 0:
        return a * b  # int32 and int64 keep their low bits
    require(call.dtype is I32, "only int32 has a shift")
    require(0 < shift[0] <= 63, "the shift is within 0 to 63")
    return in_range(I32, round_shift(a * b, shift[0]))


def _pow_bound(call: Call, x: Array, y: Array) -> Array:
    """The error of exp(y * log(x)), with each of the three at the limit of its own bound."""
    exponent, result = y * np.log(x), np.power(x, y)
    mul_error = abs_error_bound(call.dtype, exponent, 5.5, np.abs(0.55 * y))
    ulps = (3 if call.dtype is F32 else 1) + 2 * np.abs(exponent + mul_error)
    return result * np.expm1(mul_error) + abs_error_bound(call.dtype, result, ulps)


def _pow_limits(call: Call, x: Array, y: Array) -> tuple[Array, Array]:
    return pinned(((x == 0) & (y > 0)) | ((x > 0) & (y == 0)), y == 0)


def _pow_domain(call: Call, x: Array, y: Array) -> None:
    require(np.isfinite(x) & np.isfinite(y), "the base and the exponent are finite")
    require(x >= 0, "the base is not negative")
    require((x > 0) | (y > 0), "a zero base has a positive exponent")


@operator(replace(_BINARY, domain=_pow_domain, bound=_pow_bound, limits=_pow_limits), FLOATS)
def pow_(call: Call, x: Array, y: Array) -> Array:
    return np.power(np.abs(x), y)


@operator(_SUM, {I32: BOTH, **FLOATS})
def sub(call: Call, a: Array, b: Array) -> Array:
    return checked(call.dtype, np.subtract, a, b)


TABLE_SIZES = {I8: 256, I16: 513}

_TABLE_SIZE = Rule(
    "TableSize",
    "the table has 256 entries for int8 and 513 for int16",
    lambda call: call["table"].size != TABLE_SIZES[call.dtype],
    is_level=True,  # a REQUIRE, which like a level makes the result unpredictable
)
_LOOKUP = replace(
    _CONVERTING,
    trend=Trend.UNORDERED,
    inputs=(data_arg("input1", "in_t"), Arg("table", Role.TABLE, "table_t", "*")),
    variables=("in_t", "table_t", "out_t"),
    family="lookup",
    shape=same_shape,
    access=LOOKED_UP,
    rules=(_TABLE_SIZE,),
)


@operator(_LOOKUP, {(I8, I8, I8): INT, (I16, I16, I32): EXT_INT16})
def table(call: Call, x: Array, table: Array) -> Array:
    if call.dtype is I8:
        return table[x + 128]
    index, fraction = (x + 32768) >> 7, x & 0x7F
    slope = in_range(I16, table[index + 1] - table[index])
    return (table[index] << 7) + slope * fraction


_TERNARY = replace(
    _BINARY,
    group="ew_ternary",
    trend=None,
    inputs=(Arg("input1", Role.CONDITION, BOOL), data_arg("input2"), data_arg("input3")),
    zero=Zero.KEPT,
    moves_data=True,
)


@operator(_TERNARY, {BOOL: BOTH, **INTS, **FLOATS})
def select(call: Call, condition: Array, a: Array, b: Array) -> Array:
    return np.where(condition, a, b)


_COMPARISON = replace(_CONVERTING, group="comparison")
_COMPARED = {(t, BOOL): needs for t, needs in {I32: INT, **FLOATS}.items()}
ufunc_operator("EQUAL", np.equal, replace(_COMPARISON, trend=Trend.EQUALITY), _COMPARED)
ufunc_operator("GREATER", np.greater, _COMPARISON, _COMPARED)
ufunc_operator("GREATER_EQUAL", np.greater_equal, _COMPARISON, _COMPARED)
