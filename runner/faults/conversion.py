"""Faults of CAST and RESCALE."""

from collections.abc import Callable

import numpy as np

from tosavec.operators import Call
from tosavec.operators.binary import round_shift
from tosavec.operators.conversion import as_read, centred_input, value_range
from tosavec.operators.support import BF16, BOOL, E4M3, E5M2, F16, F32, I8, I16, I32, I48, TypeRow
from tosavec.runner.faults.families import ALL_FLOATS, FLOATS, FP8S, INTS, WITH_INFINITY, gives
from tosavec.runner.faults.mistakes import (
    altered,
    flushed,
    nan_as,
    positive_zeros,
    rint_away,
    saturated,
    shift_away,
    through_fp32,
)
from tosavec.runner.faults.record import Kind, fault, right, rounded
from tosavec.schemas.dtypes import Array, DType, unsigned
from tosavec.schemas.graph import RoundingMode

_TO_INT, _TO_FLOAT = gives(*INTS), gives(*ALL_FLOATS)


def _drops_integer_bits(row: TypeRow) -> bool:
    in_t, out_t = row.types.values()
    return out_t.is_float and in_t.bits - 1 > out_t.fraction_bits + 1


def _lacks_integer_maximum(row: TypeRow) -> bool:
    in_t, out_t = row.types.values()
    return out_t.is_int and out_t.bits - 1 > in_t.fraction_bits + 1


def _overflows(row: TypeRow) -> bool:
    in_t, out_t = row.types.values()
    return out_t is not BOOL and in_t.max > out_t.max


def _overflows_to(*types: DType) -> Callable[[TypeRow], bool]:
    return lambda row: _overflows(row) and row.types["out_t"] in types


@fault(Kind.ROUNDING, "CAST", FLOATS, _TO_INT)
def cast_to_integer_truncates(call: Call, x: Array) -> Array:
    """The fraction is dropped, as in C."""
    return right(call, np.trunc(x))


@fault(Kind.ROUNDING, "CAST", FLOATS, _TO_INT)
def cast_to_integer_ties_away(call: Call, x: Array) -> Array:
    """Ties go away from zero, not to even."""
    return right(call, rint_away(x))


@fault(Kind.ROUNDING, "CAST", FLOATS, _TO_INT)
def cast_to_integer_negative_ties_up(call: Call, x: Array) -> Array:
    """Ties go to even only above zero; below it they go up."""
    return right(call, np.where(x < 0, np.floor(x + 0.5), x))


@fault(Kind.ROUNDING, "CAST", [F32], gives(I32))
def cast_rounds_by_magic_number(call: Call, x: Array) -> Array:
    """Adding and subtracting 1.5 * 2^23 rounds well only below 2^22."""
    magic = 1.5 * 2**23
    return right(call, rounded(F32, rounded(F32, x + magic) - magic))


@fault(Kind.SIGNEDNESS, "CAST", FLOATS, _overflows_to(I8, I16))
def cast_from_float_wraps(call: Call, x: Array) -> Array:
    """The value saturates to int32 and is then cut to its low bits."""
    return saturated(I32, np.rint(x)).astype(np.int64)


@fault(Kind.SIGNEDNESS, "CAST", FLOATS, gives(I32))
def cast_overflow_gives_minimum(call: Call, x: Array) -> Array:
    """Positive overflow gives the minimum integer, as on x86."""
    return np.where(x > I32.max, I32.min, right(call, x))


@fault(Kind.SIGNEDNESS, "CAST", FLOATS, _lacks_integer_maximum)
def cast_limit_held_as_float(call: Call, x: Array) -> Array:
    """The upper limit is the input type's last value below the integer maximum."""
    limit = call.dtype.round(np.array(min(call.output.dtype.max, call.dtype.max), float), np.floor)
    return right(call, np.minimum(x, limit))


@fault(Kind.SIGNEDNESS, "CAST", FLOATS, _TO_INT)
def cast_saturates_symmetrically(call: Call, x: Array) -> Array:
    """The lower limit is minus the maximum."""
    return np.maximum(right(call, x), -call.output.dtype.max)


@fault(Kind.INFINITY, "CAST", FLOATS, _TO_INT)
def cast_of_infinity_is_zero(call: Call, x: Array) -> Array:
    """An infinity takes the path of NaN and gives zero."""
    return right(call, np.where(np.isinf(x), 0, x))


@fault(Kind.ROUNDING, "CAST", INTS, _drops_integer_bits)
def cast_from_integer_truncates(call: Call, x: Array) -> Array:
    """An integer rounds toward zero."""
    return call.output.dtype.round(right(call, x), np.trunc)


@fault(Kind.ROUNDING, "CAST", [I32], gives(BF16))
def cast_from_integer_rounds_twice(call: Call, x: Array) -> Array:
    """int32 rounds to fp32 and then again to bf16."""
    return rounded(F32, x)


@fault(Kind.SIGNEDNESS, "CAST", INTS, lambda row: row.types["out_t"].max > row.types["in_t"].max)
def cast_zero_extends(call: Call, x: Array) -> Array:
    """The input is read as unsigned."""
    return right(call, unsigned(call.dtype, x))


@fault(Kind.SIGNEDNESS, "CAST", INTS, _overflows_to(I8, I16))
def cast_between_integers_saturates(call: Call, x: Array) -> Array:
    """Narrowing saturates in place of keeping the low bits."""
    return saturated(call.output.dtype, x)


@fault(Kind.THROUGH_FLOAT, "CAST", [I32], _TO_INT)
def cast_between_integers_through_fp32(call: Call, x: Array) -> Array:
    """The low bits are taken after a trip through fp32."""
    return through_fp32(x)


@fault(Kind.SIGNEDNESS, "CAST", [I16, I32], gives(BOOL))
def cast_to_bool_tests_low_byte(call: Call, x: Array) -> Array:
    """Only the low byte is compared with zero."""
    return rounded(I8, x) != 0


@fault(Kind.SIGNEDNESS, "CAST", INTS, gives(BOOL))
def cast_to_bool_tests_positive(call: Call, x: Array) -> Array:
    """Negative values give false."""
    return x > 0


@fault(Kind.SIGNEDNESS, "CAST", [BOOL])
def cast_of_true_is_minus_one(call: Call, x: Array) -> Array:
    """The one bit is sign-extended."""
    return -right(call, x)


@fault(Kind.INFINITY, "CAST", FLOATS, _overflows_to(F16, *FP8S))
def cast_overflow_saturates(call: Call, x: Array) -> Array:
    """A finite value beyond the output's range becomes its largest."""
    return np.where(np.isfinite(x), saturated(call.output.dtype, x), x)


@fault(Kind.INFINITY, "CAST", WITH_INFINITY, _TO_FLOAT)
def cast_of_infinity_saturates(call: Call, x: Array) -> Array:
    """An infinity becomes the output's largest finite value."""
    return np.where(np.isinf(x), saturated(call.output.dtype, x), x)


@fault(Kind.NAN, "CAST", ALL_FLOATS, gives(*WITH_INFINITY))
def cast_of_nan_is_infinity(call: Call, x: Array) -> Array:
    """A NaN's fraction is cleared, which leaves an infinity."""
    return nan_as(np.inf, x)


@fault(Kind.ZERO, "CAST", ALL_FLOATS, _TO_FLOAT)
def cast_loses_negative_zero(call: Call, x: Array) -> Array:
    """-0 becomes +0."""
    return positive_zeros(x)


@fault(Kind.ZERO, "CAST", FLOATS, gives(F16, *FP8S))
def cast_underflow_loses_sign(call: Call, x: Array) -> Array:
    """A negative value that rounds to zero gives +0."""
    return np.where((x != 0) & (rounded(call.output.dtype, x) == 0), 0.0, x)


@fault(Kind.ZERO, "CAST", FLOATS, gives(*FP8S))
def cast_flushes_fp8_results(call: Call, x: Array) -> Array:
    """A subnormal fp8 result becomes zero."""
    return flushed(call.output.dtype, rounded(call.output.dtype, x))


# Every e5m2 subnormal is an fp16 subnormal too, which may be flushed.
@fault(Kind.ZERO, "CAST", FP8S, lambda row: tuple(row.types.values()) != (E5M2, F16))
def cast_flushes_fp8_inputs(call: Call, x: Array) -> Array:
    """A subnormal fp8 input is read as zero."""
    return flushed(call.dtype, x)


@fault(Kind.INFINITY, "CAST", [E4M3])
def e4m3_top_binade_read_as_special(call: Call, x: Array) -> Array:
    """The highest exponent is decoded as in IEEE 754, so 256 to 448 are lost."""
    return np.where(np.abs(x) >= 256, x * np.inf, x)


@fault(Kind.ROUNDING, "CAST", FLOATS, _overflows_to(*ALL_FLOATS))
def cast_narrowing_rounds_down(call: Call, x: Array) -> Array:
    """Narrowing rounds toward -inf, so negative values grow."""
    return call.output.dtype.round(x, np.floor)


_Scale = Callable[[Array, Array, Array], Array]


def _scaled(call: Call, value: Array, multiplier: Array, shift: Array) -> Array:
    """The specification's scaling, with none of its REQUIREs."""
    double = (call.attributes.rounding_mode is RoundingMode.DOUBLE_ROUND) & (shift > 31)
    return round_shift(value * multiplier + double * np.where(value >= 0, 2**30, -(2**30)), shift)


def _output(call: Call, scaled: Array, output_zp: Array) -> Array:
    out_t, is_unsigned = call.output.dtype, call.attributes.output_unsigned
    result = scaled + as_read(out_t, is_unsigned, output_zp)
    return np.clip(result, *value_range(out_t, is_unsigned)).reshape(call.output.shape)


def _rescale(call: Call, *operands: Array, scale: _Scale | None = None) -> Array:
    x, multiplier, shift, input_zp, output_zp = operands
    terms = centred_input(call, x, input_zp), multiplier, shift
    return _output(call, scale(*terms) if scale else _scaled(call, *terms), output_zp)


def rescale_with(
    mode: RoundingMode, call: Call, operands: tuple[Array, ...], scale: _Scale
) -> Array:
    """RESCALE with another way to scale in one of its rounding modes."""
    return _rescale(call, *operands, scale=scale if call.attributes.rounding_mode is mode else None)


@fault(Kind.ROUNDING, "RESCALE", INTS)
def rescale_rounds_once(call: Call, *operands: Array) -> Array:
    """DOUBLE_ROUND acts as SINGLE_ROUND."""
    return _rescale(altered(call, rounding_mode=RoundingMode.SINGLE_ROUND), *operands)


@fault(Kind.ROUNDING, "RESCALE", INTS)
def rescale_always_rounds_twice(call: Call, *operands: Array) -> Array:
    """With scale32, every mode acts as DOUBLE_ROUND."""
    mode = RoundingMode.DOUBLE_ROUND if call.attributes.scale32 else RoundingMode.SINGLE_ROUND
    return _rescale(altered(call, rounding_mode=mode), *operands)


@fault(Kind.ROUNDING, "RESCALE", INTS)
def double_round_ignores_sign(call: Call, *operands: Array) -> Array:
    """The second rounding constant is added for negative values too."""

    def scale(value: Array, multiplier: Array, shift: Array) -> Array:
        return round_shift(value * multiplier + (shift > 31) * 2**30, shift)

    return rescale_with(RoundingMode.DOUBLE_ROUND, call, operands, scale)


@fault(Kind.ROUNDING, "RESCALE", INTS)
def double_round_starts_at_31(call: Call, *operands: Array) -> Array:
    """The second rounding applies from a shift of 31, not 32."""

    def scale(value: Array, multiplier: Array, shift: Array) -> Array:
        extra = (shift >= 31) * np.where(value >= 0, 2**30, -(2**30))
        return round_shift(value * multiplier + extra, shift)

    return rescale_with(RoundingMode.DOUBLE_ROUND, call, operands, scale)


@fault(Kind.ROUNDING, "RESCALE")
def rescale_ties_away_from_zero(call: Call, *operands: Array) -> Array:
    """With SINGLE_ROUND, negative ties round down."""
    return rescale_with(
        RoundingMode.SINGLE_ROUND, call, operands, lambda v, m, s: shift_away(v * m, s)
    )


@fault(Kind.ROUNDING, "RESCALE")
def inexact_round_truncates(call: Call, *operands: Array) -> Array:
    """INEXACT_ROUND is taken as leave to round down."""
    return rescale_with(RoundingMode.INEXACT_ROUND, call, operands, lambda v, m, s: (v * m) >> s)


@fault(Kind.THROUGH_FLOAT, "RESCALE")
def single_round_through_fp32(call: Call, *operands: Array) -> Array:
    """With SINGLE_ROUND, the product passes through fp32."""
    return rescale_with(
        RoundingMode.SINGLE_ROUND,
        call,
        operands,
        lambda v, m, s: round_shift(through_fp32(v * m), s),
    )


@fault(Kind.ACCUMULATOR, "RESCALE", INTS)
def rescale_multiplier_keeps_16_bits(
    call: Call, x: Array, multiplier: Array, *rest: Array
) -> Array:
    """A 32-bit multiplier loses its low half."""
    return _rescale(call, x, multiplier & ~0xFFFF if call.attributes.scale32 else multiplier, *rest)


@fault(Kind.ACCUMULATOR, "RESCALE", [I32, I48])
def rescale_product_in_48_bits(call: Call, *operands: Array) -> Array:
    """A product beyond 48 bits saturates."""

    def scale(value: Array, multiplier: Array, shift: Array) -> Array:
        product = value * multiplier
        narrow = saturated(I48, product)
        return np.where(narrow == product, _scaled(call, value, multiplier, shift), narrow >> shift)

    return _rescale(call, *operands, scale=scale)


@fault(Kind.ACCUMULATOR, "RESCALE", [I48])
def rescale_int48_input_in_32_bits(call: Call, x: Array, *rest: Array) -> Array:
    """The input keeps its low 32 bits."""
    return _rescale(call, rounded(I32, x), *rest)


@fault(Kind.ACCUMULATOR, "RESCALE", [I8])
def rescale_centred_input_in_8_bits(call: Call, *operands: Array) -> Array:
    """The input less its zero point wraps to 8 bits."""
    return _rescale(call, *operands, scale=lambda v, m, s: _scaled(call, rounded(I8, v), m, s))


@fault(Kind.SIGNEDNESS, "RESCALE")
def rescale_shift_modulo_32(call: Call, x: Array, multiplier: Array, *rest: Array) -> Array:
    """Only the shift's low five bits count."""
    return _rescale(call, x, multiplier, rest[0] % 32, *rest[1:])


@fault(Kind.SIGNEDNESS, "RESCALE", [I32, I48])
def rescale_shift_limited_to_47(call: Call, x: Array, multiplier: Array, *rest: Array) -> Array:
    """The shifter stops at 47."""
    return _rescale(call, x, multiplier, np.minimum(rest[0], 47), *rest[1:])


@fault(Kind.SIGNEDNESS, "RESCALE", [I8, I16], gives(I8, I16))
def rescale_input_unsigned_ignored(call: Call, *operands: Array) -> Array:
    """An unsigned input is sign-extended."""
    return _rescale(altered(call, input_unsigned=False), *operands)


@fault(Kind.SIGNEDNESS, "RESCALE", [I8, I16], gives(I8, I16))
def rescale_output_unsigned_ignored(call: Call, *operands: Array) -> Array:
    """An unsigned output is clipped to the signed range."""
    return _rescale(altered(call, output_unsigned=False), *operands)


@fault(Kind.SIGNEDNESS, "RESCALE", when=gives(I8))
def rescale_clips_before_zero_point(call: Call, *operands: Array) -> Array:
    """The scaled value is clipped to int8 before the output's zero point is added."""
    return _rescale(call, *operands, scale=lambda *terms: saturated(I8, _scaled(call, *terms)))


@fault(Kind.ACCUMULATOR, "RESCALE", when=gives(I8, I16))
def rescale_wraps_before_clip(call: Call, *operands: Array) -> Array:
    """The scaled value wraps at 18 bits before it is clipped."""
    return _rescale(
        call, *operands, scale=lambda *terms: (_scaled(call, *terms) + 2**17) % 2**18 - 2**17
    )


@fault(Kind.GEOMETRY, "RESCALE")
def rescale_shares_first_shift(call: Call, x: Array, multiplier: Array, *rest: Array) -> Array:
    """With per_channel, every channel takes the first one's shift."""
    return _rescale(call, x, multiplier, rest[0][:1], *rest[1:])


@fault(Kind.SIZE, "RESCALE")
def rescale_channel_in_8_bits(call: Call, x: Array, multiplier: Array, *rest: Array) -> Array:
    """The index of a channel's multiplier and shift wraps at 256."""
    channels = np.arange(multiplier.size) % 256
    return _rescale(call, x, multiplier[channels], rest[0][channels], *rest[1:])
