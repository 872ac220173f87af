"""Faults of TABLE."""

from collections.abc import Callable

import numpy as np

from tosavec.audit.faults import changes
from tosavec.audit.faults.builders import on_input, on_result, on_second_input, replacing
from tosavec.audit.faults.record import Builder, Kind, fault
from tosavec.operators import Call
from tosavec.operators.support import I16
from tosavec.schemas.formats.dtypes import Array, unsigned
from tosavec.verify.variants.record import rounded


@Builder
def interpolating(
    rise: Callable[[Array, Array, Array], Array], call: Call, x: Array, table: Array
) -> Array:
    """The step takes the segment's first entry, its slope and the input, and gives the rise."""
    index = (x + 32768) >> 7
    return (table[index] << 7) + rise(table[index], np.diff(table)[index], x)


@Builder
def in_segment(segment: Callable[[Array], Array], call: Call, x: Array, table: Array) -> Array:
    """The step takes the input and picks the segment, whose line goes on as far as the input."""
    index = segment(x)
    return (table[index] << 7) + np.diff(table)[index] * (x + 32768 - (index << 7))


in_segment("table_segment_clipped_to_510", Kind.GEOMETRY, "TABLE", [I16]).does(
    "The index stops one segment early, whose line goes on over the last 128 inputs.",
    lambda x: np.minimum((x + 32768) >> 7, 510),
)
in_segment("table_index_divides_toward_zero", Kind.ROUNDING, "TABLE", [I16]).does(
    "A negative input takes the segment above its own, with a negative fraction.",
    lambda x: 256 + np.sign(x) * (np.abs(x) >> 7),
)
in_segment("table_index_rounds_to_nearest", Kind.ROUNDING, "TABLE", [I16]).does(
    "The nearest entry is the base, so the upper half of a segment takes the next one's slope.",
    lambda x: np.minimum((x + 32768 + 64) >> 7, 511),
)
interpolating("table_step_in_16_bits", Kind.ACCUMULATOR, "TABLE", [I16]).does(
    "The slope times the fraction wraps to 16 bits.",
    lambda base, slope, x: rounded(I16, slope * (x & 127)),
)
interpolating("table_slope_in_15_bits", Kind.ACCUMULATOR, "TABLE", [I16]).does(
    "The slopes are stored ahead of time, and saturate at 15 bits.",
    lambda base, slope, x: np.clip(slope, -(2**14), 2**14 - 1) * (x & 127),
)
interpolating("table_base_weight_in_8_bits", Kind.ACCUMULATOR, "TABLE", [I16]).does(
    "The two entries are blended with int8 weights, so a weight of 128 saturates at 127.",
    lambda base, slope, x: np.where(x & 127, slope * (x & 127), -base),
)
interpolating("table_slope_zero_extended", Kind.SIGNEDNESS, "TABLE", [I16]).does(
    "The slope is unsigned, so a falling segment rises.",
    lambda base, slope, x: unsigned(I16, slope) * (x & 127),
)
interpolating("table_fraction_of_magnitude", Kind.SIGNEDNESS, "TABLE", [I16]).does(
    "The fraction is taken from the input's magnitude, not from its low bits.",
    lambda base, slope, x: slope * (np.abs(x) & 127),
)
interpolating("table_packed_base_borrows_from_slope", Kind.SIGNEDNESS, "TABLE", [I16]).does(
    "Each entry is packed as (slope << 16) + base, so a negative base lowers its slope by 1.",
    lambda base, slope, x: np.where(base < 0, slope - 1, slope) * (x & 127),
)

on_input("table_fraction_in_6_bits", Kind.ROUNDING, "TABLE", [I16]).does(
    "Interpolation drops the input's lowest bit.", lambda call, x: x & ~1
)
on_input("table_index_not_biased", Kind.SIGNEDNESS, "TABLE").does(
    "The input's bits index the table as unsigned, so its halves change places.",
    lambda call, x: x ^ int(call.dtype.min),
)
on_input("table_input_clipped_symmetrically", Kind.SIGNEDNESS, "TABLE").does(
    "The input is clipped at minus the maximum, so the minimum is looked up one step high.",
    changes.raise_minimum,
)
on_second_input("table_last_entry_missing", Kind.SIZE, "TABLE").does(
    "The table is loaded one entry short, and the one before stands in.",
    lambda call, table: np.append(table[:-1], table[-2]),
)
on_result("table_result_rounded_to_16_bits", Kind.ACCUMULATOR, "TABLE", [I16]).does(
    "An int16 to int16 lookup is shifted back up, so the seven fraction bits are zero.",
    lambda call, y: (y + 64) >> 7 << 7,
)
replacing("table_next_entry_wraps_within_bank", Kind.GEOMETRY, "TABLE", [I16]).does(
    "Negative inputs have their own bank of 256 entries, whose last is followed by its first.",
    lambda call, x, table: (x >> 7 == -1, (table[255] << 7) + (table[0] - table[255]) * (x & 127)),
)


@fault(Kind.SIGNEDNESS, "TABLE")
def table_index_biased_by_maximum(call: Call, x: Array, table: Array) -> Array:
    """The index is biased by 127 or 32767, one too few, and stops at the first entry."""
    biased = np.maximum(x + int(call.dtype.max), 0)
    if call.dtype is not I16:
        return table[biased]
    return (table[biased >> 7] << 7) + np.diff(table)[biased >> 7] * (x & 127)
