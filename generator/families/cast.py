"""CAST."""

from dataclasses import replace

import numpy as np

from tosavec.generator.building.draft import Draft, Ranges, Setting
from tosavec.generator.data.filling import DataRules, Filling, Operands
from tosavec.generator.data.ties import off_by_one, solving_ties
from tosavec.generator.families.record import register
from tosavec.generator.families.unary import UNARY
from tosavec.generator.numbers import from_ordinal, ordinal
from tosavec.operators import Call
from tosavec.schemas.formats.dtypes import Array


def _no_nan_to_integer(x: Operands) -> None:
    if x.filling.call.output.dtype.is_int:
        x.mend(0, np.isnan(x[0]), 0)


def _between_large_outputs(f: Filling) -> Array:
    """Unsigned values with the top bit set, half-way between two outputs or beside that."""
    (tensor,), out_t = f.operands, f.call.output.dtype
    top_bit = tensor.dtype.sign_bit
    values = f.draw.integers(tensor.shape, top_bit, 2 * top_bit - 1)
    step = max(1, top_bit >> out_t.fraction_bits)
    return tensor.dtype.held(values - values % step + step // 2 + off_by_one(f, tensor.shape))


def _between_outputs(f: Filling) -> list[Array]:
    """Half-way between neighbouring outputs, up to and beyond the output's range."""
    (tensor,), out_t = f.operands, f.call.output.dtype
    in_t, shape = tensor.dtype, tensor.shape
    if f.call.attributes.input_unsigned and out_t.is_float:
        return [_between_large_outputs(f)]
    if out_t.is_float:
        top = int(ordinal(out_t, min(out_t.max, in_t.max)))
        bottom = int(ordinal(out_t, 0.0 if in_t.is_float else 1.0))
        places = f.draw.integers(shape, bottom, top)
        last_subnormal = int(ordinal(out_t, out_t.normal_min)) - 1
        ends = f.draw.picks(shape, (bottom, bottom + 1, last_subnormal, top - 1, top))
        below = from_ordinal(out_t, np.where(f.draw.integers(shape, 0, 7) == 0, ends, places))
        points = below + out_t.spacing(below) * f.draw.picks(shape, (0.5, 0.5, 0.5, 0, 1))
    else:
        whole = np.abs(f.draw.small(shape, out_t.bits + 1))
        whole = np.where(f.draw.integers(shape, 0, 7) == 0, out_t.max + off_by_one(f, shape), whole)
        points = whole + 0.5
    points = (points * f.draw.signs(shape)).clip(in_t.min, in_t.max)
    return [from_ordinal(in_t, ordinal(in_t, points) + off_by_one(f, shape))]


def _ranges(setting: Setting) -> Ranges:
    is_optional = setting.operator.takes("input_unsigned") and setting.dtype.is_int
    return {"input_unsigned": ()} if is_optional else {}


def _cast(draft: Draft) -> Call:
    return draft.call(draft.shape, input_unsigned=draft.flag("input_unsigned"))


_TIES = solving_ties(_between_outputs)
_INTEGERS, _FLOATS = DataRules(None, _TIES), DataRules(_no_nan_to_integer, _TIES)
register("cast", replace(UNARY, ranges=_ranges, build=_cast, integers=_INTEGERS, floats=_FLOATS))
