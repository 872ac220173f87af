"""Elementwise binary and ternary operators, comparisons, and TABLE."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from tosavec.generator.building.changes import LAST_AXIS_ONLY
from tosavec.generator.building.cuts import aligned_axes
from tosavec.generator.building.draft import Draft, Ranges, Setting, no_arguments
from tosavec.generator.data.filling import ANY_VALUES, DataRules, Filling, Operands
from tosavec.generator.data.legal import divided_toward_zero, make_finite
from tosavec.generator.data.ties import off_by_one, solving_ties
from tosavec.generator.data.values import (
    any_magnitude,
    crossed,
    every_value,
    landmarks,
    runs_of,
    uniform,
)
from tosavec.generator.draw import Draw
from tosavec.generator.families.record import Family, register
from tosavec.generator.numbers import exponents, from_ordinal, ordinal
from tosavec.operators import Call, Operator
from tosavec.operators.families.binary import TABLE_SIZES, round_shift
from tosavec.operators.record import Role
from tosavec.operators.support import I32
from tosavec.schemas.formats.dtypes import Array, DType, Shape
from tosavec.schemas.graph import Tensor

# For each pattern: which inputs have size 1 along axis `i` of `rank`. Of SELECT's three inputs,
# 0 and 1 are the values and 2 is the condition.
BROADCASTS: dict[str, Callable[[int, int], tuple[int, ...]]] = {
    "none": lambda i, rank: (),
    "first_inner": lambda i, rank: (0,) if i == rank - 1 else (),
    "second_inner": lambda i, rank: (1,) if i == rank - 1 else (),
    "first_outer": lambda i, rank: (0, 2) if i == 0 else (),
    "second_outer": lambda i, rank: (1,) if i == 0 else (),
    "first_middle": lambda i, rank: (0,) if 0 < i < rank - 1 else (),
    "second_middle": lambda i, rank: (1, 2) if 0 < i < rank - 1 else (),
    "first_channel": lambda i, rank: (0,) if i < rank - 1 else (),
    "second_channel": lambda i, rank: (1, 2) if i < rank - 1 else (),
    "first_scalar": lambda i, rank: (0,),
    "second_scalar": lambda i, rank: (1,),
    "both": lambda i, rank: (0,) if (rank - i) % 2 else (1, 2),
    "both_swapped": lambda i, rank: (1,) if (rank - i) % 2 else (0, 2),
    "condition_scalar": lambda i, rank: (2,),
    "values_scalar": lambda i, rank: (0, 1),
    "same": lambda i, rank: (),
}


def _ranges(setting: Setting) -> Ranges:
    ranges: Ranges = {"broadcast": ("none",) if setting.exact else ("none", "second_inner", "both")}
    return ranges | dict.fromkeys(_shape_names(setting), ()) | setting.attribute_ranges()


def _shape_names(setting: Setting) -> tuple[str, ...]:
    return (
        ("shape2", "shape3") if setting.operator.inputs[0].role is Role.CONDITION else ("shape2",)
    )


def _shapes_broadcast(setting: Setting, values: Mapping[str, Any]) -> bool:
    """Another operand's shape applies to the shapes that it broadcasts with."""
    if "shape2" not in values and "shape3" not in values:
        return True
    shapes = [values[name] for name in _shape_names(setting) if name in values]
    if any(len(shape) != len(setting.shape) for shape in shapes):
        return False
    if setting.exact:
        shapes.append(setting.shape)
    return all(len(set(sizes) - {1}) < 2 for sizes in zip(*shapes, strict=True))


def _given_shapes(draft: Draft) -> list[Shape]:
    """A random first shape takes the sizes that the others do not broadcast."""
    first, names = draft.shape, _shape_names(draft)
    if not draft.exact:
        largest = np.broadcast_shapes(*(draft[name] for name in names if name in draft.values))
        first = tuple(own if size == 1 else size for own, size in zip(first, largest, strict=True))
    return [first, *(draft.values.get(name, first) for name in names)]


def _mul_ranges(setting: Setting) -> Ranges:
    return _ranges(setting) | ({"shift": (0, 1, 31, 40)} if setting.dtype is I32 else {})


def broadcast_shapes(operator: Operator, pattern: str, output: Shape) -> list[Shape]:
    """Those of the data inputs."""
    ones = [BROADCASTS[pattern](axis, len(output)) for axis in range(len(output))]

    def shape(which: int) -> Shape:
        return tuple(1 if which in one else n for n, one in zip(output, ones, strict=True))

    return list(map(shape, (2, 0, 1) if operator.inputs[0].role is Role.CONDITION else (0, 1)))


def _binary(draft: Draft) -> Call:
    """The shape is the output's. With `same`, one tensor is both operands."""
    if any(name in draft.values for name in _shape_names(draft)):
        return draft.call(*_given_shapes(draft), round=draft.flag("round"))
    pattern = draft.word("broadcast", tuple(BROADCASTS))
    shapes = broadcast_shapes(draft.operator, pattern, draft.shape)
    params = {}
    if pattern == "same":
        names = [arg.name for arg in draft.operator.inputs[len(shapes) - 2 : len(shapes)]]
        params = dict.fromkeys(names, Tensor(names[0], draft.dtype, draft.shape))
    return draft.call(*shapes, params=params, round=draft.flag("round"))


def _halve_while(x: Operands, overflows: Callable[[Array, Array], Array]) -> None:
    for _ in range(x.filling.call.dtype.bits):
        if not np.any(where := overflows(x[0], x[1])):
            return
        for position in (0, 1):
            x.mend(position, where, divided_toward_zero(x[position], 2))


def _outside(dtype: DType, values: Array) -> Array:
    return (values < dtype.min) | (values > dtype.max)


def _fit_the_sum(sign: int, x: Operands) -> None:
    dtype = x.filling.call.dtype
    half = 1 << dtype.bits - 2
    operands = (x.stored[tensor.name] for tensor in x.filling.operands)
    if any(values.min() < -half or values.max() >= half for values in operands):
        _halve_while(
            x, lambda a, b: _outside(dtype, dtype.unbounded(a) + sign * dtype.unbounded(b))
        )


def _fit_the_product(x: Operands) -> None:
    def overflows(a: Array, b: Array) -> Array:
        # The square of the minimum, plus half a unit at shift 63, would overflow int64.
        return _outside(I32, round_shift(a * b, shift)) | ((a * b >> 62 > 0) & (shift == 63))

    if shift := x.filling.call.values("shift")[0]:
        _halve_while(x, overflows)


def _product_ties(f: Filling) -> list[Array]:
    """Odd multiples of half the shift's unit, split between the operands in every way."""
    shape, shift = f.call.output.shape, max(1, f.call.values("shift")[0])
    bits = f.operands[0].dtype.bits - 1
    low = f.draw.integers(shape, min(max(0, shift - 1 - bits), bits), min(bits, shift - 1))
    operands = []
    for tensor, zeros in zip(f.operands, (low, (shift - 1 - low).clip(0, bits)), strict=True):
        odd = 2 * f.draw.small(shape, (bits - 1 - zeros).clip(0, 15)) + 1
        nudged = (odd << zeros) + f.draw.picks(shape, (0, 0, 0, 0, -1, 1))
        operands.append(f.partner_values(nudged, tensor))
    return operands


def _define_the_quotient(x: Operands) -> None:
    lowest = x.filling.call.dtype.min
    x.mend(1, x[1] == 0, 1)
    x.mend(0, (x[0] == lowest) & (x[1] == -1), lowest + 1)
    x.mend(1, (x[0] == lowest) & (x[1] == -1), -2)


def _quotient_ties(f: Filling) -> list[Array]:
    """Exact quotients, half-way ones, and those one off."""
    first, second = f.operands
    bits = first.dtype.bits - 1
    b = f.draw.small(second.shape, bits - 1)
    divisor = f.partner_values(b, first)
    quotient = f.draw.small(first.shape, bits - np.frexp(divisor)[1].clip(max=bits))
    half = f.draw.picks(first.shape, (0, 0, 1)) * (divisor // 2)
    return [quotient * divisor + half + off_by_one(f, first.shape), b]


def _fit_the_shift(x: Operands) -> None:
    x.mend(1, True, x[1] % x.filling.call.dtype.bits)


def _shift_ties(f: Filling) -> list[Array]:
    first, second = f.operands
    bits = first.dtype.bits
    b = f.draw.integers(second.shape, 0, bits - 1)
    shift = f.partner_values(b, first)
    halves = (2 * f.draw.small(first.shape, bits - 1 - shift) + 1) << shift >> 1
    return [halves + off_by_one(f, first.shape), b]


def _at_every_shift(values: Callable[[DType], Array], f: Filling) -> list[Array]:
    dtype = f.operands[0].dtype
    return crossed(f, [values(dtype), np.arange(dtype.bits)])


def _define_the_power(x: Operands) -> None:
    make_finite(x)
    x.mend(0, x[0] < 0, -x[0])
    tiny = x.filling.call.dtype.normal_min  # a flushed operand must stay legal too
    x.mend(0, (x[0] < tiny) & (x[1] < tiny), 0.75)
    x.mend(1, (x[0] < tiny) & (x[1] < tiny), 0.75)
    # Further out the bound itself overflows, so that the element would test nothing.
    reach = np.abs(x[1]) * (np.abs(np.frexp(x[0])[1]) + 1)
    x.mend(1, reach > 2.0 ** (x.filling.call.dtype.fraction_bits + 6), 3 * np.sign(x[1]))


def _power_ties(f: Filling) -> list[Array]:
    """Bases of every magnitude and near 1, with exponents that spread the results over the type."""
    base, exponent = f.operands
    dtype = base.dtype
    steps = f.draw.small(base.shape, dtype.fraction_bits)
    near_one = from_ordinal(dtype, ordinal(dtype, 1.0) + steps)
    x = np.where(f.draw.signs(base.shape) > 0, np.abs(any_magnitude(f, base)), near_one)
    mantissa, power = np.frexp(f.partner_values(x, exponent))
    log2 = np.abs(power - 2 + 2 * mantissa).clip(dtype.subnormal_min)  # roughly
    most = exponents(dtype)[-1] + 2
    return [x, dtype.widen(uniform(f, exponent, (-most, most))) / log2]


def _lookup(draft: Draft) -> Call:
    table = Tensor("table", draft.dtype, (TABLE_SIZES[draft.dtype],))
    return draft.call(draft.shape, params={"table": table})


def _table_entries(draw: Draw, call: Call, tensor: Tensor) -> Array:
    """An int16 table's slopes must fit int16; many reach that limit."""
    if tensor.dtype is DType.INT8:
        return draw.permutation(256) - 128
    table = draw.integers(tensor.shape, -32767, 32767)
    before, after = table[:-1:2], table[2::2]
    low = np.maximum(np.maximum(before - 32768, after - 32767), -32768)
    high = np.minimum(np.minimum(before + 32767, after + 32768), 32767)
    choice = draw.integers(low.shape, 0, 5).clip(max=2)
    table[1::2] = np.choose(choice, [low, high, draw.integers(low.shape, low, high)])
    return table


_BINARY = Family(
    ranges=_ranges,
    allows=_shapes_broadcast,
    build=_binary,
    integers=ANY_VALUES,
    floats=ANY_VALUES,
    cuts=aligned_axes,
    negative=LAST_AXIS_ONLY,
)
_SHIFTS = {
    "special": partial(_at_every_shift, landmarks),
    "full_range": partial(_at_every_shift, every_value),
}
_PRODUCT = DataRules(_fit_the_product, solving_ties(_product_ties))
_POWER = DataRules(_define_the_power, solving_ties(_power_ties) | {"runs": partial(runs_of, 2)})
register("binary", _BINARY)
register("MUL", replace(_BINARY, ranges=_mul_ranges, integers=_PRODUCT))
register("POW", replace(_BINARY, floats=_POWER))
for _names, _rules in {
    "ADD": DataRules(partial(_fit_the_sum, 1), spare_bit=True),
    "SUB": DataRules(partial(_fit_the_sum, -1), spare_bit=True),
    "INTDIV": DataRules(_define_the_quotient, solving_ties(_quotient_ties)),
    "LOGICAL_LEFT_SHIFT LOGICAL_RIGHT_SHIFT": DataRules(_fit_the_shift, _SHIFTS),
    "ARITHMETIC_RIGHT_SHIFT": DataRules(_fit_the_shift, _SHIFTS | solving_ties(_shift_ties)),
}.items():
    register(_names, replace(_BINARY, integers=_rules))

_TABLE = DataRules(mend=None, steering={"table": _table_entries})
register("lookup", replace(_BINARY, ranges=no_arguments, build=_lookup, integers=_TABLE))
