"""Faults in bringing an element times its scale to the output's type."""

import numpy as np

from tosavec.audit.faults import changes
from tosavec.audit.faults.mistakes import nan_as, only_first, whole_vectors
from tosavec.audit.faults.record import Kind
from tosavec.audit.faults.tosa_1_1.block_builders import fault, on_input, on_result
from tosavec.audit.faults.tosa_1_1.block_mistakes import blocks_of
from tosavec.audit.faults.tosa_1_1.from_blocks.rows import CASTS, out_of
from tosavec.audit.faults.tosa_1_1.rows import FLOAT_ELEMENTS, MXINT8, WIDE_RANGE, all_of, scaled
from tosavec.operators import Call
from tosavec.operators.pairs import from_blocks
from tosavec.operators.support import E4M3, F16, TypeRow
from tosavec.schemas.formats.dtypes import Array
from tosavec.schemas.formats.table import BLOCK_SIZE
from tosavec.verify.variants.groups import FLOATS, FP8S, WITH_INFINITY
from tosavec.verify.variants.record import flushed, gives, rounded


def _may_round(row: TypeRow) -> bool:
    return row.dtype.element.in_blocks.fraction_bits > row.types["out_t"].fraction_bits


def _overflows(row: TypeRow) -> bool:
    """No mxint8 block is more than an ulp beyond the range of bf16 and fp32."""
    return bool(from_blocks(row)) and not out_of([MXINT8], WIDE_RANGE)(row)


on_result(
    "blocks_are_unscaled_in_fp16", Kind.ACCUMULATOR, CASTS, when=out_of(outputs=WIDE_RANGE)
).does("The only decoder gives fp16, which is then widened.", changes.through(F16))
on_result(
    "mxint8_overflows_before_its_division", Kind.ACCUMULATOR, CASTS, when=out_of([MXINT8], FLOATS)
).does(
    "The integer is scaled in the output's type, and only then divided by 64.",
    lambda call, x: rounded(call.output.dtype, x * 64) / 64,
)
on_input(
    "mxint8_is_scaled_by_an_integer_shift",
    Kind.ROUNDING,
    CASTS,
    when=out_of([MXINT8], WITH_INFINITY),
).does(
    "A scale below 1 shifts the integer right before it is converted, and its low bits fall off.",
    lambda call, x: np.floor(x * 64) / 64,
)
on_result(
    "unscaled_value_loses_its_rounding_carry",
    Kind.ROUNDING,
    CASTS,
    when=all_of(from_blocks, _may_round),
).does("The exponents are added before the fraction is rounded.", changes.lose_rounding_carry)
on_result(
    "nan_from_blocks_is_clipped", Kind.NAN, CASTS, when=all_of(from_blocks, gives(*FP8S))
).does(
    "On the way to fp8, a minimum that ignores NaN gives the largest value.",
    lambda call, x: nan_as(call.output.dtype.max, x),
)


@fault(Kind.SIGNEDNESS, CASTS, when=out_of(outputs=WIDE_RANGE))
def scaled_exponent_wraps_below_zero(call: Call, x: Array) -> Array:
    """Scaling adds to the exponent's field, and an underflow comes back as a huge value."""
    return np.where(np.abs(x) < 2.0**-127, x * 2.0**256, x)


on_result("last_odd_block_is_not_unscaled", Kind.SIZE, CASTS, when=from_blocks).does(
    "A vector holds two blocks, and one that is left over is not written.",
    lambda call, x: only_first(whole_vectors(x.size, 2 * BLOCK_SIZE), x),
)
on_result("cast_from_blocks_saturates", Kind.INFINITY, CASTS, when=_overflows).does(
    "A finite product beyond the output's range becomes its largest value.",
    lambda call, x: np.where(np.isinf(x), x, x.clip(call.output.dtype.min, call.output.dtype.max)),
)
on_result(
    "unscaled_e4m3_overflows_a_binade_early",
    Kind.INFINITY,
    CASTS,
    when=all_of(from_blocks, gives(E4M3)),
).does(
    "A sum of exponents that is all ones counts as an overflow, as in IEEE 754.",
    lambda call, x: np.where(np.abs(x) >= 256, np.nan, x),
)
on_result(
    "unscaled_overflow_loses_its_sign",
    Kind.INFINITY,
    CASTS,
    when=all_of(from_blocks, gives(*WITH_INFINITY)),
).does(
    "The branch for too large an exponent returns the constant +inf.",
    lambda call, x: np.where(np.isinf(rounded(call.output.dtype, x)), np.inf, x),
)


@on_result.fault(Kind.INFINITY, CASTS, when=all_of(scaled("in_t", *FLOAT_ELEMENTS), gives(*FLOATS)))
def scaled_exponent_carries_into_the_sign(call: Call, x: Array) -> Array:
    """Scaling adds to the exponent's field, and an overflow comes back tiny and negated."""
    dtype = call.output.dtype
    exponents = 1 << dtype.bits - 1 - dtype.fraction_bits
    return np.where(np.abs(x) >= 2.0 ** (exponents // 2 + 1), -x / 2.0**exponents, x)


on_result(
    "unscaled_e4m3_overflows_to_the_code_of_infinity",
    Kind.INFINITY,
    CASTS,
    when=out_of(outputs=[E4M3]),
).does(
    "An overflow sets the exponent to all ones and clears the fraction, which here means 256.",
    lambda call, x: np.where(np.isinf(E4M3.round(x)), np.copysign(256, x), x),
)


@on_result.fault(Kind.ACCUMULATOR, CASTS, when=out_of(outputs=WIDE_RANGE))
def half_path_guard_ignores_elements(call: Call, x: Array) -> Array:
    """If every scale is a normal fp16, products are formed in fp16, and may leave its range."""
    scales = blocks_of(call.inputs[0]).scales
    fits = ((scales >= F16.normal_min) & (scales <= F16.max)).all()
    return flushed(F16, rounded(F16, x)) if fits else x


@on_result.fault(Kind.SIZE, CASTS, when=from_blocks)
def sparse_block_test_misses_last_word(call: Call, x: Array) -> Array:
    """The test for an empty block stops a word early, so values in its last four places vanish."""
    blocks = x.reshape(-1, BLOCK_SIZE)
    is_empty = ~blocks[:, :-4].any(axis=1, keepdims=True)
    return np.where(is_empty & (blocks != 0), 0, blocks).reshape(x.shape)
