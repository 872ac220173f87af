"""RESIZE."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from tosavec.generator.building.changes import Breaking, Change, with_input
from tosavec.generator.building.cuts import (
    Dimension,
    Dimensions,
    count,
    edited,
    named_axes,
    put,
    taken,
)
from tosavec.generator.building.draft import Draft, Ranges, Setting
from tosavec.generator.building.windows import OUTPUT_SIZES, output_ranges
from tosavec.generator.data.filling import ANY_VALUES, DataRules, Operands
from tosavec.generator.data.legal import make_finite
from tosavec.generator.families.record import Family, register
from tosavec.operators import Call
from tosavec.operators.access import with_item
from tosavec.operators.families.image import MAX_DIMENSION, Sampling, samplings
from tosavec.operators.lenient import resized
from tosavec.schemas.errors import BadInput
from tosavec.schemas.formats.dtypes import Array, Shape
from tosavec.schemas.graph import ResizeMode
from tosavec.schemas.spec import LEVEL_8K

_OFFSETS = ("zero", "centred", "min", "max", "random")
_BORDERS = ("zero", "max", "min", "random")


def _resize_ranges(setting: Setting) -> Ranges:
    scales = [(2, 1), (4, 2), (3, 2), (2, 3), (1, 1)]
    if setting.args.level_8k_sizes:
        scales = [(1, 1), (LEVEL_8K.max_scale, 1), (2048, 2048 // LEVEL_8K.max_scale)]
    per_axis = {"scale": scales, "offset": _OFFSETS[:2], "border": _BORDERS[:2]}
    ranges: Ranges = {f"{name}_{axis}": v for name, v in per_axis.items() for axis in "yx"}
    return ranges | output_ranges(setting) | setting.for_floats(mode=tuple(ResizeMode)[::-1])


def _resize(draft: Draft) -> Call:
    if draft.dtype.is_float:
        mode = ResizeMode(draft.word("mode", tuple(ResizeMode)))
    else:
        is_widened = draft.row.types["out_t"] is not draft.dtype
        mode = ResizeMode.BILINEAR if is_widened else ResizeMode.NEAREST
    y, x = _sampling(draft, "y", draft.shape[1]), _sampling(draft, "x", draft.shape[2])
    params = {
        "scale": (y.n, y.d, x.n, x.d),
        "offset": (y.offset, x.offset),
        "border": (y.border, x.border),
    }
    return draft.call((draft.shape[0], y.size, x.size, draft.shape[3]), params=params, mode=mode)


def _number_or_word(draft: Draft, name: str, words: tuple[str, ...], meanings: Shape) -> int:
    value = draft[name]
    return value if isinstance(value, int) else meanings[words.index(draft.word(name, words))]


def _sampling(draft: Draft, axis: str, size: int) -> Sampling:
    """The nearest to the chosen scale, offset and border that gives a whole, legal output size."""
    scale = draft[f"scale_{axis}"]
    if not isinstance(scale, tuple) or len(scale) != 2 or min(scale) < 1:
        raise BadInput(f"scale takes pairs of a numerator and a denominator, not {scale!r}")
    n, d = scale
    most = min(draft.args.max_resize_output_dim or MAX_DIMENSION, MAX_DIMENSION)
    if OUTPUT_SIZES[axis] not in draft.values:
        d = max(d, min(-(-(size + 1) * n // most), 16 * n - 1))
    offsets = (0, (d - n) // 2, -n, 16 * n - 1, draft.draw.number(-n, n))
    borders = (0, n - 1, -16 * n, draft.draw.number(-n, n - 1))
    offset = _number_or_word(draft, f"offset_{axis}", _OFFSETS, offsets)
    border = _number_or_word(draft, f"border_{axis}", _BORDERS, borders)
    sampling = Sampling(size, n, d, offset, border)
    if OUTPUT_SIZES[axis] in draft.values:
        sampling = _with_outputs(sampling, draft.integer(OUTPUT_SIZES[axis]))
    elif sampling.travel < 2 * d and not draft.exact:
        sampling = replace(sampling, size=size + -(-(2 * d - sampling.travel) // n))
    if sampling.travel < 0:
        sampling = replace(sampling, offset=0, border=0)
    border = sampling.border - sampling.travel % d
    sampling = replace(sampling, border=border + d if border < -16 * n else border)
    draft.record_final(**{f"offset_{axis}": sampling.offset, f"border_{axis}": sampling.border})
    return sampling


def _with_outputs(sampling: Sampling, outputs: int) -> Sampling:
    """The input's size follows, and the border takes up the rest."""
    reach = (outputs - 1) * sampling.d + sampling.offset
    steps = max(0, -(-(reach - sampling.border) // sampling.n))
    if reach - steps * sampling.n < -16 * sampling.n:
        steps -= 1
    border = reach - steps * sampling.n
    return replace(sampling, size=steps + 1, border=border)


def _finite_if_bounded(x: Operands) -> None:
    """One infinity leaves every result without a bound, unless the values only move."""
    if not x.filling.call.operator.moves_data_if(x.filling.call):
        make_finite(x)
    if x.filling.call.has_blocks:  # they may be resized in fp32, but can round up to 2^128
        x.mend(0, np.abs(x[0]) == 2.0**128, x[0] / 2)


def _changes(call: Call) -> Iterator[Change]:
    def scaled(axis: int, numerator: int, denominator: int) -> Call:
        scale = np.array(call.values("scale"))
        scale[2 * axis - 2 : 2 * axis] = numerator, denominator
        return with_input(call, 1, call["scale"].holding(scale))

    def sized(base: Call, axis: int, size: int) -> Call:
        shape = with_item((1, 2, 2, 1), axis, size)
        return with_input(base, 0, resized(base.inputs[0], shape))

    for axis in (1, 2):
        yield Change(f"scale_dim{axis}", scaled(axis, 2049, 2049), scaled(axis, 2048, 2048))
        longest = sized(scaled(axis, 1, 1), axis, MAX_DIMENSION)
        yield Change(f"in0_dim{axis}", sized(call, axis, MAX_DIMENSION + 1), longest)
        too_small, smallest = (sized(scaled(axis, 1, d), axis, 2 * d + 1) for d in (16, 15))
        yield Change(f"sixteenth_dim{axis}", too_small, smallest)


def _limits(call: Call) -> list[int]:
    """Those of the offset, the border and the denominator, and their neighbours."""
    return [k * s.n + step for s in samplings(call) for k in (-16, -1, 1, 16) for step in (-1, 0)]


def _cuts(call: Call, index: Shape) -> Dimensions:
    yield from named_axes(call, index, "N C")
    for axis, old in enumerate(samplings(call)):
        outputs, crop = partial(_resize_outputs, call, axis, old), partial(_crop, call, axis, old)
        yield Dimension(f"output {axis}", old.outputs, outputs, index[1 + axis])
        yield Dimension(f"input {axis}", old.size, crop)
        yield count(f"step {axis}", old.d, partial(_resize_step, call, axis, old, index[1 + axis]))


def _resampled(call: Call, axis: int, new: Sampling, inputs: Array, outputs: int) -> Call:
    """RESIZE of these inputs, with the border that gives so many outputs."""
    border = (outputs - 1) * new.d + new.offset - (len(inputs) - 1) * new.n
    geometry = {
        1: put(call.values("scale"), 2 * axis, new.n, new.d),
        2: put(call.values("offset"), axis, new.offset),
        3: put(call.values("border"), axis, border),
    }
    return edited(call, taken(call, {0: 1 + axis}, inputs) | geometry)


def _resize_outputs(call: Call, axis: int, old: Sampling, keep: Array) -> Call:
    """Everything from the first kept output to the last, and their neighbours in the input."""
    inputs, new = old.piece(slice(int(keep[0]), int(keep[-1]) + 1))
    return _resampled(call, axis, new, np.arange(old.size)[inputs], new.outputs)


def _resize_step(call: Call, axis: int, old: Sampling, focus: int, d: int) -> Call:
    """As many outputs over fewer inputs. The focus keeps its place between its neighbours."""
    first, offset = divmod(focus * (old.d - d) + old.offset, old.n)
    span = -(-((old.outputs - 1) * d + offset) // old.n)
    inputs = np.arange(first, first + span + 1).clip(0, old.size - 1)
    return _resampled(call, axis, replace(old, d=d, offset=offset), inputs, old.outputs)


def _crop(call: Call, axis: int, old: Sampling, keep: Array) -> Call:
    """The output loses its share too, so that one of the input's size stays so."""
    return _resampled(call, axis, old, keep, max(1, old.outputs * len(keep) // old.size))


def _plain_scales(call: Call) -> Iterator[Call]:
    for axis, old in enumerate(samplings(call)):
        factor = math.gcd(old.n, old.d, old.offset)
        simpler = [(1, 1, 0), (2, 1, 0), (2, 1, 1), (2, 1, -1), (4, 1, 1)]
        simpler += [(old.n // factor, old.d // factor, old.offset // factor)]
        simpler += [(old.n, old.d, 0), (old.n, 1, old.offset)]
        for n, d, offset in simpler:
            if (n, d, abs(offset)) < (old.n, old.d, abs(old.offset)):
                new = replace(old, n=n, d=d, offset=offset)
                yield _resampled(call, axis, new, np.arange(old.size), old.outputs)


register(
    "image",
    Family(
        ranges=_resize_ranges,
        options=("max_resize_output_dim", "level_8k_sizes"),
        build=_resize,
        integers=ANY_VALUES,
        floats=DataRules(_finite_if_bounded, without=("mixed",)),
        cuts=_cuts,
        simplifications=_plain_scales,
        negative=Breaking(shape=(1, 40, 37, 2), values=_limits, changes=_changes),
    ),
)
