"""What the numbers of a failure can say about its cause."""

from __future__ import annotations

from collections.abc import Collection
from enum import StrEnum


class Hint(StrEnum):
    """A fact about all of an output's wrong elements. The most telling come first."""

    ZERO_SIGN = "zero_sign", "only the sign of zero is wrong"
    ALL_ZERO = "all_zero", "the output is all zero"
    UNCHANGED = "unchanged", "the output is an input, unchanged"
    ONE_VALUE = "one_value", "the whole output holds one value"
    NAN_SCALE_LOST = "nan_scale_lost", "a block's NaN scale is lost"
    PACKING_ORDER = "packing_order", "elements are packed in reverse order, as by swapped nibbles"
    OTHER_SCALE = "other_scale", "blocks have the scale of another block"
    SAME_FACTOR = "same_factor", "the wrong values are all off by the same power of two"
    BLOCK_FACTOR = "block_factor", "whole blocks are off by a power of two"
    NAN_INPUTS = "nan_inputs", "only results of NaN inputs are wrong"
    INFINITE_INPUTS = "infinite_inputs", "only results of infinite inputs are wrong"
    NONFINITE_INPUTS = "nonfinite_inputs", "only results of NaN or infinite inputs are wrong"
    ZERO_INPUTS = "zero_inputs", "only results of zero inputs are wrong"
    SUBNORMAL_INPUTS = "subnormal_inputs", "only results of subnormal inputs are wrong"
    BORDER = "border", "only the border is wrong"
    LAST_ELEMENTS = "last_elements", "only the last elements are wrong"
    SHIFTED = "shifted", "the right values lie one element early or late"
    REORDERED = "reordered", "the right values lie in the wrong places"
    NEGATED = "negated", "the magnitude is right and the sign is wrong"
    ROUNDED_TO_FP32 = "rounded_to_fp32", "the wrong integers look rounded to fp32"
    ONE_TOO_LOW = "one_too_low", "always one too low"
    ONE_TOO_HIGH = "one_too_high", "always one too high"
    OFF_BY_ONE = "off_by_one", "always off by one"
    JUST_OUTSIDE = "just_outside", "off by a little more than the bound"
    TOWARD_ZERO = "toward_zero", "the small errors all point toward zero"
    AWAY_FROM_ZERO = "away_from_zero", "the small errors all point away from zero"
    LARGE_INPUTS = "large_inputs", "only results of integers beyond 2^24 are wrong"
    NAN_LOST = "nan_lost", "a number stands where NaN is required"
    GOT_NAN = "got_nan", "the wrong elements are all NaN"
    INFINITY_LOST = "infinity_lost", "a finite value stands where infinity is required"
    GOT_INFINITY = "got_infinity", "the wrong elements are all infinite"
    GOT_ZERO = "got_zero", "the wrong elements are all zero"
    SATURATED = "saturated", "the wrong elements are stuck at the type's limits"
    NOT_SATURATED = "not_saturated", "only results at the type's limits are wrong"
    NEGATIVE_INPUTS = "negative_inputs", "only results of negative inputs are wrong"

    text: str

    def __new__(cls, code: str, text: str = "") -> Hint:
        self = str.__new__(cls, code)
        self._value_, self.text = code, text
        return self


_IMPLIES = {
    Hint.ZERO_SIGN: {Hint.GOT_ZERO, Hint.ALL_ZERO, Hint.ONE_VALUE, Hint.REORDERED},
    Hint.ALL_ZERO: {Hint.ONE_VALUE, Hint.GOT_ZERO},
    Hint.NAN_SCALE_LOST: {Hint.NAN_LOST, Hint.NAN_INPUTS, Hint.NONFINITE_INPUTS},
    Hint.PACKING_ORDER: {Hint.REORDERED},
    Hint.OTHER_SCALE: {Hint.BLOCK_FACTOR},
    Hint.SAME_FACTOR: {Hint.BLOCK_FACTOR},
    Hint.NAN_INPUTS: {Hint.NONFINITE_INPUTS},
    Hint.INFINITE_INPUTS: {Hint.NONFINITE_INPUTS},
    Hint.ROUNDED_TO_FP32: {Hint.OFF_BY_ONE, Hint.LARGE_INPUTS},
    Hint.SHIFTED: {Hint.REORDERED},
    Hint.ONE_TOO_LOW: {Hint.OFF_BY_ONE, Hint.TOWARD_ZERO, Hint.AWAY_FROM_ZERO},
    Hint.ONE_TOO_HIGH: {Hint.OFF_BY_ONE, Hint.TOWARD_ZERO, Hint.AWAY_FROM_ZERO},
}
_FEW = 2
_BEYOND_THE_VALUES = {
    *(hint for hint in Hint if hint.endswith("_inputs")),
    Hint.ZERO_SIGN,
    Hint.NAN_SCALE_LOST,
    Hint.BORDER,
    Hint.LAST_ELEMENTS,
    Hint.JUST_OUTSIDE,
}
"""What these say cannot be read off a wrong element and its expected value, or is easy to miss."""


def worth_saying(hints: Collection[Hint], wrong: int | None = None) -> list[Hint]:
    """The few most telling of `hints`, without those that follow from another.

    Of one or two `wrong` elements, "always one too high" is no pattern and only repeats them.
    """
    if wrong is not None and wrong <= _FEW:
        hints = _BEYOND_THE_VALUES.intersection(hints)
    implied = {weaker for hint in hints for weaker in _IMPLIES.get(hint, ())}
    return [hint for hint in Hint if hint in hints and hint not in implied][:3]
