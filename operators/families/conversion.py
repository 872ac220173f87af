"""CAST and RESCALE."""

import numpy as np

from tosavec.operators.access import ELEMENTWISE
from tosavec.operators.call import Call
from tosavec.operators.errors import in_range, require
from tosavec.operators.families.shorthand import data_arg, zero_point_arg
from tosavec.operators.record import Arg, Role, Rule, Traits, Trend, Zero, operator
from tosavec.operators.rules import same_shape
from tosavec.operators.support import (
    BF16,
    BOOL,
    BOTH,
    EXT_DOUBLEROUND,
    EXT_INEXACTROUND,
    EXT_INT16,
    F16,
    FLOATS,
    FP8S,
    I8,
    I16,
    I32,
    I48,
    INT,
    INTS,
    Support,
)
from tosavec.schemas.formats.dtypes import Array, DType, unsigned
from tosavec.schemas.graph import Attributes, RoundingMode


def _cast_types() -> dict[tuple[DType, DType], Support]:
    """Every cast has its reverse."""
    one_way = {(a, b): INT for a in (BOOL, *INTS) for b in INTS if a is not b}
    one_way |= {(a, b): needs for a in INTS for b, needs in FLOATS.items()}
    one_way |= {
        (a, b): needs_a & needs_b
        for a, needs_a in (FP8S | FLOATS).items()
        for b, needs_b in FLOATS.items()
        if a is not b and {a, b} != {F16, BF16}
    }
    return one_way | {(b, a): needs for (a, b), needs in one_way.items()}


def _cast_limits(call: Call, x: Array) -> tuple[Array, Array] | None:
    """Between floats the sign stays, and only a value beyond the output's range overflows."""
    out_t = call.output.dtype
    if not call.dtype.is_float or call.has_blocks:
        return None
    size = np.abs(x)
    least = np.where(np.isinf(out_t.round(size, np.trunc)), np.inf, 0)
    most = np.where(size <= out_t.max, out_t.max, np.inf)
    negative = np.signbit(x)
    return np.where(negative, -most, least), np.where(negative, -least, most)


_CAST = Traits(
    family="cast",
    trend=Trend.TURNS_AT_ZERO,
    group="type_conversion",
    inputs=(data_arg("input", "in_t"),),
    outputs=(data_arg("output", "out_t"),),
    variables=("in_t", "out_t"),
    shape=same_shape,
    access=ELEMENTWISE,
    zero=Zero.KEPT,
    limits=_cast_limits,
)


@operator(_CAST, _cast_types())
def cast(call: Call, x: Array) -> Array:
    out_t = call.output.dtype
    if out_t is BOOL:
        return x != 0
    x = as_read(call.dtype, call.attributes.input_unsigned, x)
    if out_t.is_float:
        return x.astype(np.float64)
    if call.dtype.is_float:
        require(~np.isnan(x), "no NaN is cast to an integer")
        x = np.clip(np.rint(x), out_t.min, out_t.max)
    return x.astype(np.int64)


def _check_scale(multiplier: Array, shift: Array) -> None:
    require(multiplier >= 0, "each multiplier is not negative")
    require((shift >= 2) & (shift <= 62), "each shift is within 2 to 62")


def apply_scale_32(value: Array, multiplier: Array, shift: Array, double: bool = False) -> Array:
    _check_scale(multiplier, shift)
    half = 1 << (shift - 1)
    require((value >= -half) & (value < half), "each value fits in as many bits as its shift")
    if double:
        second = np.where(shift > 31, 1 << 30, 0)
        half = half + np.where(value >= 0, second, -second)
    return (value * multiplier + half) >> shift


def apply_scale_16(value: Array, multiplier: Array, shift: Array) -> Array:
    _check_scale(multiplier, shift)
    return in_range(I32, (value * multiplier + (1 << (shift - 1))) >> shift)


def as_read(dtype: DType, is_unsigned: bool, values: Array) -> Array:
    return unsigned(dtype, values) if is_unsigned and dtype.is_int else values


def value_range(dtype: DType, is_unsigned: bool) -> tuple[int, int]:
    return (0, (1 << dtype.bits) - 1) if is_unsigned else (int(dtype.min), int(dtype.max))


def centred_input(call: Call, x: Array, input_zp: Array) -> Array:
    is_unsigned = call.attributes.input_unsigned
    return as_read(call.dtype, is_unsigned, x) - as_read(call.dtype, is_unsigned, input_zp)


def rounds_twice(call: Call) -> bool:
    return call.attributes.rounding_mode is RoundingMode.DOUBLE_ROUND


def _zero_point_rules(side: str) -> tuple[Rule, Rule]:
    name = f"{side}_zp"

    def is_u16(call: Call) -> bool:
        return call[name].dtype is I16 and getattr(call.attributes, f"{side}_unsigned")

    return (
        Rule(
            f"{side.title()}ZeroPointNotZero",
            f"{name} is zero unless its type is int8 or unsigned int16",
            lambda c: c[name].dtype is not I8 and not is_u16(c) and c.values(name)[0] != 0,
        ),
        Rule(
            f"U16{side.title()}ZeroPointNotValid",
            f"an unsigned int16 {name} is 0 or 32768",
            lambda call: is_u16(call) and call.values(name)[0] not in (0, I16.min),
        ),
    )


def _no_unsigned(dtype: DType, side: str, flag: str) -> Rule:
    def broken(call: Call) -> object:
        tensor = call["input"] if side == "input" else call.output
        return tensor.dtype is dtype and getattr(call.attributes, f"{flag}_unsigned")

    name = f"{dtype.short.upper()}{side.title()}With{flag.title()}Unsigned"
    return Rule(name, f"an {dtype} {side} excludes {flag}_unsigned", broken)


def _wrong_channel_count(call: Call) -> bool:
    return call["shift"].size != (call["input"].shape[-1] if call.attributes.per_channel else 1)


_RESCALE_RULES = (
    *_zero_point_rules("input"),
    *_zero_point_rules("output"),
    Rule(
        "Scale32WithI48", "int48 has no scale32", lambda c: c.dtype is I48 and c.attributes.scale32
    ),
    Rule(
        "DoubleRoundWithoutScale32",
        "DOUBLE_ROUND has scale32",
        lambda call: rounds_twice(call) and not call.attributes.scale32,
    ),
    Rule(
        "BothUnsigned",
        "input and output are not both unsigned",
        lambda call: call.attributes.input_unsigned and call.attributes.output_unsigned,
    ),
    *(
        _no_unsigned(dtype, side, flag)
        for dtype, side in ((I32, "input"), (I48, "input"), (I32, "output"))
        for flag in ("input", "output")
    ),
    Rule(
        "PerChannelRankZero",
        "per_channel has an axis",
        lambda call: call.attributes.per_channel and not call["input"].rank,
    ),
    Rule(
        "WrongMultiplierType",
        "the multiplier is int32 with scale32 and int16 without",
        lambda call: call["multiplier"].dtype is not _multiplier_type(call.attributes),
    ),
    Rule("WrongChannelCount", "there is one scale, or one for each channel", _wrong_channel_count),
)
_ROUNDING = {
    RoundingMode.SINGLE_ROUND: BOTH,
    RoundingMode.INEXACT_ROUND: EXT_INEXACTROUND,
    RoundingMode.DOUBLE_ROUND: EXT_DOUBLEROUND,
}


def _unrounded(
    call: Call, x: Array, multiplier: Array, shift: Array, input_zp: Array, _: Array
) -> Array:
    """The real number that INEXACT_ROUND approximates, before the output's zero point."""
    scaled = np.ldexp(centred_input(call, x, input_zp) * multiplier.astype(float), -shift)
    return scaled.reshape(x.shape)


def _multiplier_type(attributes: Attributes) -> DType:
    return I32 if attributes.scale32 else I16


_RESCALE = Traits(
    family="rescale",
    trend=Trend.TURNS_AT_ZERO,
    group="type_conversion",
    inputs=(
        Arg("input", Role.DATA, "in_t", unsigned_if="input_unsigned"),
        Arg("multiplier", Role.SCALE, "mul_t", "NC"),
        Arg("shift", Role.SCALE, I8, "NC"),
        zero_point_arg("input_zp", "in_t", "input_unsigned"),
        zero_point_arg("output_zp", "out_t", "output_unsigned"),
    ),
    outputs=(Arg("output", Role.DATA, "out_t", unsigned_if="output_unsigned"),),
    variables=("in_t", "out_t"),
    shape=same_shape,
    access=ELEMENTWISE,
    zero=Zero.FLUSHED,
    rules=_RESCALE_RULES,
    bound=_unrounded,
    attribute_types=lambda attributes: {"mul_t": _multiplier_type(attributes)},
    needs=lambda call: _ROUNDING[call.attributes.rounding_mode or RoundingMode.SINGLE_ROUND],
)


@operator(_RESCALE, {(a, b): needs for a, needs in (INTS | {I48: EXT_INT16}).items() for b in INTS})
def rescale(
    call: Call, x: Array, multiplier: Array, shift: Array, input_zp: Array, output_zp: Array
) -> Array:
    attributes, out_t = call.attributes, call.output.dtype
    value = centred_input(call, x, input_zp)
    if attributes.scale32:
        scaled = apply_scale_32(value, multiplier, shift, rounds_twice(call))
    else:
        scaled = apply_scale_16(value, multiplier, shift)
    result = in_range(I32, scaled + as_read(out_t, attributes.output_unsigned, output_zp))
    # A negative result clips to an unsigned 0; apply_clip_u, read to the letter, gives the maximum.
    return np.clip(result, *value_range(out_t, attributes.output_unsigned)).reshape(x.shape)
