"""Faults in the approximations of the unary functions and the activations."""

import math

import numpy as np

from tosavec.audit.faults import changes
from tosavec.audit.faults.builders import on_input, on_result, replacing
from tosavec.audit.faults.record import Kind, fault, instead
from tosavec.operators import Call
from tosavec.operators.support import BF16, F16, F32
from tosavec.schemas.formats.dtypes import Array
from tosavec.verify.variants.groups import FUNCTIONS
from tosavec.verify.variants.record import right, rounded

on_input("angle_not_reduced", Kind.APPROXIMATION, "SIN COS", [F16, F32]).does(
    "The polynomial covers one turn either way, and larger angles are clamped to it.",
    lambda call, x: np.where(np.isfinite(x), np.clip(x, -2 * np.pi, 2 * np.pi), x),
)
on_input("angle_reduced_by_short_pi", Kind.APPROXIMATION, "SIN COS", [F32]).does(
    "Range reduction keeps only 5 bits of 2 pi, and subtracts multiples of 6.25.",
    lambda call, x: np.where(np.isfinite(x), np.fmod(x, 6.25), x),
)
on_input("cos_as_sine_shifted_by_short_half_pi", Kind.APPROXIMATION, "COS", [F32]).does(
    "The cosine is the sine of the angle plus 25/16.", lambda call, x: x + (25 / 16 - np.pi / 2)
)
on_result("sin_in_fixed_point", Kind.APPROXIMATION, "SIN", [BF16, F32]).does(
    "The result has 12 fixed fraction bits, so small angles lose theirs.", changes.fixed_point(12)
)
on_result("cos_from_sin_loses_sign", Kind.APPROXIMATION, "COS").does(
    "The cosine is the root of 1 - sin^2, and is never negative.", lambda call, y: np.abs(y)
)
replacing("turn_count_in_8_bits", Kind.APPROXIMATION, "SIN COS", [F32]).does(
    "Range reduction saturates its count of quarter turns at 127, and gives zero beyond.",
    lambda call, x: (np.abs(x) >= 127 * np.pi / 2, right(call, x) * 0),
)
replacing("sin_sign_restored_by_or", Kind.SIGNEDNESS, "SIN").does(
    "The input's sign is ORed into the sine of its magnitude, where it needs exclusive or.",
    lambda call, x: (np.signbit(x), -np.abs(np.sin(x))),
)
instead("negative_half_turn_count_never_odd", Kind.SIGNEDNESS, "SIN COS").does(
    "The sign flips where the count of half turns % 2 is 1, which in C no negative count is.",
    lambda call, x: right(call, x) * np.where(np.fmod(np.rint(x / np.pi), 2) == -1, -1, 1),
)

on_input("epsilon_added_to_input", Kind.APPROXIMATION, "LOG RSQRT RECIPROCAL").does(
    "A guard of 1e-6 is added to each non-zero input's magnitude.",
    lambda call, x: np.where(x == 0, x, x + np.copysign(1e-6, x)),
)
on_input("exp_reduction_drops_low_part", Kind.APPROXIMATION, "EXP", [F32]).does(
    "Range reduction subtracts multiples of only the leading 16 bits of log 2.",
    lambda call, x: x + np.rint(np.clip(x, -200, 200) / np.log(2)) * (np.log(2) % 2**-16),
)
on_result("function_keeps_18_bits", Kind.ACCUMULATOR, FUNCTIONS, [F32]).does(
    "The approximation is good for only 18 fraction bits.",
    lambda call, y: np.rint(y / (F32.spacing(y) * 2**5)) * (F32.spacing(y) * 2**5),
)
on_result("exp_input_clamped_early", Kind.APPROXIMATION, "EXP", [F16, F32]).does(
    "The input's clamp is too tight, so the top binade overflows.",
    lambda call, y: np.where(y > call.dtype.max / 2, np.inf, y),
)
on_result("underflow_starts_early", Kind.APPROXIMATION, "EXP SIGMOID", [F16, F32]).does(
    "Results in the two lowest normal binades become zero.",
    lambda call, result: np.where(result < 4 * call.dtype.normal_min, 0, result),
)
on_result("rsqrt_halves_exponent_toward_zero", Kind.ROUNDING, "RSQRT").does(
    "The exponent is halved by C's division, so an odd negative one halves the result.",
    lambda call, y: y / 2,
    only_where=lambda call, x: (np.frexp(x)[1] < 1) & (np.frexp(x)[1] % 2 == 0),
)
replacing("log_zero_test_has_tolerance", Kind.APPROXIMATION, "LOG").does(
    "Any magnitude below the type's epsilon counts as zero, and gives -inf.",
    lambda call, x: (np.abs(x) < 2.0**-call.dtype.fraction_bits, -np.inf),
)
replacing("log_cancels_near_one", Kind.APPROXIMATION, "LOG", [F32]).does(
    "Just below 1, the exponent's and the fraction's terms cancel and leave a small error.",
    lambda call, x: ((x > 0.99) & (x < 1), np.log(x) + 2.0**-21),
)
replacing("reciprocal_of_large_is_zero", Kind.APPROXIMATION, "RECIPROCAL", [BF16, F32]).does(
    "The estimate is zero from 2^125, two binades before the result is subnormal.",
    lambda call, x: (np.abs(x) >= 2.0**125, np.copysign(0.0, x)),
)
replacing("small_input_gives_one", Kind.APPROXIMATION, "EXP", [F32]).does(
    "The early exit for magnitudes below 2^-10 was chosen for fp16.",
    lambda call, x: (np.abs(x) < 2.0**-10, 1.0),
)
replacing("log_exponent_overflows", Kind.APPROXIMATION, "LOG").does(
    "Centring the fraction on 1 carries into the exponent, so the largest inputs give infinity.",
    lambda call, x: (x > call.dtype.max / np.sqrt(2), np.inf),
)
replacing("rsqrt_of_flushed_reciprocal", Kind.APPROXIMATION, "RSQRT").does(
    "The reciprocal is taken first and flushed, so the largest inputs give zero.",
    lambda call, x: (x * call.dtype.normal_min > 1, 0.0),
)
replacing("log_series_cut_near_one", Kind.APPROXIMATION, "LOG", [F32]).does(
    "Within 1/64 of 1, the series stops after its square term.",
    lambda call, x: (np.abs(x - 1) < 1 / 64, (x - 1) - (x - 1) ** 2 / 2),
)
replacing("seed_table_last_entry_wrong", Kind.APPROXIMATION, "RECIPROCAL RSQRT", [F32]).does(
    "The last of 256 seeds is poor, and leaves a relative error of 2^-18 after refinement.",
    lambda call, x: (np.abs(np.frexp(x)[0]) >= 1 - 2.0**-9, right(call, x) * (1 - 2.0**-18)),
)
replacing("exp_of_small_input_is_linear", Kind.APPROXIMATION, "EXP", [F32]).does(
    "Below 1/256 the result is 1 + x, up to 64 units in the last place away.",
    lambda call, x: (np.abs(x) < 1 / 256, 1 + x),
)
replacing("exp_constant_term_just_below_one", Kind.APPROXIMATION, "EXP").does(
    "The polynomial for magnitudes below 1/4 starts one step below 1, so exp(0) is inexact.",
    lambda call, x: (np.abs(x) < 0.25, np.exp(x) - 2.0 ** (-call.dtype.fraction_bits - 1)),
)

instead("fp16_function_through_bf16", Kind.ACCUMULATOR, FUNCTIONS, [F16]).does(
    "The function runs on a bf16 unit, three bits short.",
    lambda call, x: rounded(BF16, right(call, rounded(BF16, x))),
)
instead("reciprocal_of_power_of_two_halved", Kind.APPROXIMATION, "RECIPROCAL").does(
    "The exponent assumes that the fraction's reciprocal is below 1, though it may equal 1.",
    lambda call, x: right(call, x) / np.where(np.abs(np.frexp(x)[0]) == 0.5, 2, 1),
)
instead("log_of_two_has_five_digits", Kind.APPROXIMATION, "LOG", [F32]).does(
    "The exponent is multiplied by 0.69315, which is enough only for fp16.",
    lambda call, x: np.log(x) + np.frexp(x / np.sqrt(2))[1] * (0.69315 - np.log(2)),
)

on_input("sigmoid_input_clamped_at_80", Kind.APPROXIMATION, "SIGMOID", [BF16, F32]).does(
    "The input is clamped to keep exp finite, so the result never falls below 1e-35.",
    lambda call, x: np.clip(x, -80, 80),
)
on_input("tanh_clamped_input_never_reaches_one", Kind.APPROXIMATION, "TANH", [F32]).does(
    "Finite inputs are clamped at 4, which leaves the result 7e-4 short of 1.",
    lambda call, x: np.where(np.isfinite(x), x.clip(-4, 4), x),
)
on_input("activation_table_end_wraps", Kind.APPROXIMATION, "TANH SIGMOID ERF").does(
    "Only magnitudes above 8 saturate, so 8 itself wraps to the table's first entry.",
    lambda call, x: np.where(np.abs(x) == 8, x * 0, x),
)
on_input("tanh_input_rounded_to_20_places", Kind.APPROXIMATION, "TANH", [F32]).does(
    "The input is rounded to a fixed-point number with 20 fraction bits.", changes.fixed_point(20)
)

on_result("erf_rounded_to_31_places", Kind.APPROXIMATION, "ERF", [BF16, F32]).does(
    "The result passes through a Q31 register, so the smallest inputs lose their digits.",
    changes.fixed_point(31),
)
on_result("activation_clipped_to_q15_maximum", Kind.APPROXIMATION, "SIGMOID TANH ERF", [F32]).does(
    "The result keeps the int16 table's upper limit, 32767 / 32768.",
    lambda call, y: np.minimum(y, 1 - 2.0**-15),
)
on_result("sigmoid_kept_below_one", Kind.INFINITY, "SIGMOID").does(
    "The result is clipped to the last value below 1, even for +inf.",
    lambda call, y: np.minimum(y, 1 - 2.0 ** (-call.dtype.fraction_bits - 1)),
)
replacing("tanh_exponential_overflows", Kind.APPROXIMATION, "TANH").does(
    "The quotient of exponentials is NaN once exp(2x) overflows.",
    lambda call, x: (np.isfinite(x) & (np.exp(2 * x) > call.dtype.max), np.nan),
)
replacing("sigmoid_exponential_overflows", Kind.APPROXIMATION, "SIGMOID").does(
    "exp(x) / (1 + exp(x)) is NaN once exp(x) overflows.",
    lambda call, x: (np.isfinite(x) & (np.exp(x) > call.dtype.max), np.nan),
)
replacing("tanh_saturates_at_5", Kind.APPROXIMATION, "TANH", [F32]).does(
    "Magnitudes above 5 give exactly 1.", lambda call, x: (np.abs(x) > 5, np.sign(x))
)
replacing("erf_saturates_at_3", Kind.APPROXIMATION, "ERF", [F32]).does(
    "Magnitudes above 3 give exactly 1.", lambda call, x: (np.abs(x) > 3, np.sign(x))
)
replacing("linear_region_too_wide", Kind.APPROXIMATION, "TANH ERF").does(
    "Below a magnitude of 1/2 the function is taken as its tangent at zero.",
    lambda call, x: (np.abs(x) < 0.5, x * (1 if call.operator.name == "TANH" else 2 / np.pi**0.5)),
)
replacing("tanh_series_one_term_short", Kind.APPROXIMATION, "TANH", [F32]).does(
    "Below a magnitude of 1/4, the series stops after its cubic term.",
    lambda call, x: (np.abs(x) < 0.25, x * (1 - x * x / 3)),
)
replacing("erf_square_overflows", Kind.APPROXIMATION, "ERF").does(
    "A quotient of polynomials in x^2 is NaN once the square of a finite input overflows.",
    lambda call, x: (np.isfinite(x) & (x * x > call.dtype.max), np.nan),
)
replacing("sigmoid_saturates_at_12", Kind.APPROXIMATION, "SIGMOID", [F32]).does(
    "Inputs above 12 give 1, which is twice the bound away at first.", lambda call, x: (x > 12, 1.0)
)
replacing("saturated_branch_loses_sign", Kind.APPROXIMATION, "TANH ERF").does(
    "The early exit for finite magnitudes above 10 returns 1 before the sign is put back.",
    lambda call, x: (np.isfinite(x) & (np.abs(x) > 10), 1.0),
)
replacing("erf_shares_tanh_shortcut", Kind.APPROXIMATION, "ERF").does(
    "Magnitudes below 2^-12 are returned as they are, without the factor 2 / sqrt(pi).",
    lambda call, x: (np.abs(x) < 2.0**-12, x),
)
replacing("sigmoid_is_zero_below_its_table", Kind.APPROXIMATION, "SIGMOID", [BF16, F32]).does(
    "The range of the int16 table is kept for floats, so inputs below -16 give zero.",
    lambda call, x: (x < -16, 0.0),
)
replacing("tanh_boundary_in_neither_branch", Kind.APPROXIMATION, "TANH").does(
    "The masks for magnitudes below and above 0.625 are both strict, so 0.625 gives zero.",
    lambda call, x: (np.abs(x) == 0.625, 0.0),
)
replacing("erf_series_factor_has_six_digits", Kind.APPROXIMATION, "ERF", [F32]).does(
    "Below a magnitude of 1/2, the series is scaled by 1.12838 for 2 / sqrt(pi).",
    lambda call, x: (np.abs(x) < 0.5, right(call, x) * (1.12838 * np.sqrt(np.pi) / 2)),
)
replacing("sigmoid_of_tiny_input_is_half", Kind.APPROXIMATION, "SIGMOID", [F32]).does(
    "Magnitudes below 2^-16 exit early with 1/2, without the term x / 4.",
    lambda call, x: (np.abs(x) < 2**-16, 0.5),
)
replacing("tanh_cubic_coefficient_has_three_digits", Kind.APPROXIMATION, "TANH", [F32]).does(
    "Below a magnitude of 1/4, the series takes 0.333 for a third.",
    lambda call, x: (np.abs(x) < 0.25, np.tanh(x) + (1 / 3 - 0.333) * x**3),
)

instead("sigmoid_from_tanh", Kind.APPROXIMATION, "SIGMOID").does(
    "(1 + tanh(x / 2)) / 2 cancels for negative inputs.",
    lambda call, x: (1 + rounded(call.dtype, np.tanh(x / 2))) / 2,
)
instead("erf_from_its_complement", Kind.APPROXIMATION, "ERF").does(
    "1 - erfc(x) cancels for small inputs.",
    lambda call, x: np.copysign(1 - rounded(call.dtype, 1 - right(call, np.abs(x))), x),
)
instead("erf_by_gelu_tanh_formula", Kind.APPROXIMATION, "ERF", [F32]).does(
    "The tanh of a cubic, borrowed from GELU, is up to 4e-4 away.",
    lambda call, x: np.tanh(2 / np.sqrt(np.pi) * x * (1 + 2 * 0.044715 * x * x)),
)
instead("sigmoid_log2_e_has_five_digits", Kind.APPROXIMATION, "SIGMOID", [F32]).does(
    "The exponential is 2 to the power of -1.4427 x, which is enough only for 16-bit types.",
    lambda call, x: 1 / (1 + np.exp2(-1.4427 * x)),
)


@fault(Kind.APPROXIMATION, "EXP")
def exp_exponent_wraps(call: Call, x: Array) -> Array:
    """The power of two is kept in 16 bits, so inputs far out of range wrap back."""
    power = x / np.log(2)
    wrapped = np.exp2((power + 32768) % 65536 - 32768)
    return np.where(np.isfinite(x) & (np.abs(power) >= 32768), wrapped, np.exp(x))


@fault(Kind.APPROXIMATION, "RSQRT", [F32])
def rsqrt_two_newton_steps(call: Call, x: Array) -> Array:
    """The integer-subtraction estimate gets two Newton steps where it needs three."""
    y = (0x5F3759DF - (F32.store(x).view(np.int32) >> 1)).view(np.float32).astype(np.float64)
    for _ in range(2):
        y = y * (1.5 - 0.5 * x * y * y)
    return np.where(np.isfinite(x) & (x >= F32.normal_min), y, right(call, x))


@fault(Kind.ROUNDING, "EXP", [F32])
def exp_reduction_truncates_negative_power(call: Call, x: Array) -> Array:
    """The power of two is int(t + 0.5), which leaves a negative t outside the series' range."""
    power = np.trunc(x / np.log(2) + 0.5)
    series = np.polyval(1 / np.cumprod([1, *range(1, 9)])[::-1], x - power * np.log(2))
    return np.where((x < 0) & (x > -128), series * np.exp2(power), right(call, x))


@fault(Kind.APPROXIMATION, "EXP")
def exp_underflow_borrows_from_sign(call: Call, x: Array) -> Array:
    """The power of two is added to the exponent field, which wraps where results are subnormal."""
    result, least = right(call, x), call.dtype.normal_min
    wraps = (result < least / 4) & (result >= least / 2**call.dtype.fraction_bits)
    return np.where(wraps, -result * 16 / least**2, result)


@fault(Kind.APPROXIMATION, "ERF", [F32])
def erf_by_five_term_formula(call: Call, x: Array) -> Array:
    """A handbook formula's absolute error of 1e-7 swamps the results of small inputs."""
    t = 1 / (1 + 0.3275911 * np.abs(x))
    series = np.polyval([1.061405429, -1.453152027, 1.421413741, -0.284496736, 0.254829592, 0], t)
    return np.where(x == 0, x, np.copysign(1 - series * np.exp(-x * x), x))


@fault(Kind.APPROXIMATION, "ERF", [F32])
def erf_interpolated_between_64ths(call: Call, x: Array) -> Array:
    """Up to a magnitude of 4, the result lies on straight lines between steps of 1/64."""
    steps = np.arange(257) / 64
    lines = np.copysign(np.interp(np.abs(x), steps, right(call, steps)), x)
    return np.where(np.abs(x) < 4, lines, right(call, x))


@fault(Kind.APPROXIMATION, "ERF")
def erf_branch_chosen_by_signed_input(call: Call, x: Array) -> Array:
    """The series for small inputs is chosen by x < 1, not |x| < 1, down to where -4 saturates."""
    terms = ((-1) ** n * x ** (2 * n + 1) / (math.factorial(n) * (2 * n + 1)) for n in range(12))
    return np.where((x > -4) & (x < -1), sum(terms) * 2 / np.sqrt(np.pi), right(call, x))
