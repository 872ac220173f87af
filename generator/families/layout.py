"""The data layout operators."""

import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from tosavec.generator.building.changes import LAST_AXIS_ONLY, Breaking, Change
from tosavec.generator.building.cuts import (
    Dimension,
    Dimensions,
    aligned_axes,
    count,
    data_of,
    edited,
    holding,
    input_axes,
    put,
    taken,
)
from tosavec.generator.building.draft import (
    Draft,
    Ranges,
    Setting,
    axis_exists,
    axis_of,
    of_one_input,
    with_inferred_outputs,
)
from tosavec.generator.data.filling import ANY_VALUES
from tosavec.generator.families.record import Family, register
from tosavec.operators import Call
from tosavec.operators.access import with_item
from tosavec.operators.lenient import resized
from tosavec.schemas.formats.dtypes import Array, Shape


def _concat(draft: Draft) -> Call:
    axis, shape = axis_of(draft), draft.shape
    sizes = [draft.draw.number(1, 4) for _ in range(draft.integer("count") - 1)]
    sizes = [shape[axis]] * len(sizes) if draft.flag("alike") else sizes
    others = [with_item(shape, axis, size) for size in sizes]
    if second := draft.values.get("shape2"):
        shape, others = with_item(second, axis, shape[axis]), [second] * len(others)
    call = draft.call(shape, *others, axis=axis)
    if draft.flag("twice"):
        return with_inferred_outputs(replace(call, inputs=(*call.inputs[:-1], call.inputs[0])))
    return call


def _reverse(draft: Draft) -> Call:
    return draft.call(draft.shape, axis=axis_of(draft))


def _each_axis(draft: Draft, name: str, count: int, least: int) -> Shape:
    """A list as given; or from a number, values up to it that differ from axis to axis."""
    if isinstance(draft[name], tuple):
        return tuple(draft[name])
    most = draft.integer(name)
    choices = draft.draw.shuffled(range(least, most)) if least < most <= 8 else [least]
    if most <= 8:  # a larger one is used once, to keep the tensor small
        choices.append(most)
    values = [most, *itertools.islice(itertools.cycle(choices), count - 1)]
    return tuple(draft.draw.shuffled(values))


def _fits_rank(setting: Setting, values: Mapping[str, Any]) -> bool:
    """A list of values applies to the shapes of its rank."""
    per_axis = {arg.name: arg.per_axis for arg in setting.operator.inputs} | {"perms": 1}
    lists = {name: v for name, v in values.items() if isinstance(v, tuple) and per_axis.get(name)}
    return all(len(v) == per_axis[name] * len(setting.shape) for name, v in lists.items())


def _pad_ranges(setting: Setting) -> Ranges:
    return {"padding": (2, 0, 9) if setting.args.oversize else (2, 0), "pad_const": ("random", 0)}


def _pad(draft: Draft) -> Call:
    padding = _each_axis(draft, "padding", 2 * len(draft.shape), 0)
    return draft.call(draft.shape, params={"padding": padding})


def _tile(draft: Draft) -> Call:
    multiples = _each_axis(draft, "multiples", len(draft.shape), 1)
    return draft.call(draft.shape, params={"multiples": multiples})


def _reshape_ranges(setting: Setting) -> Ranges:
    return {"rank": (2, 1, 4, 0), "shape": ()}


def _reshape_allows(setting: Setting, values: Mapping[str, Any]) -> bool:
    return values.get("rank") != 0 or math.prod(setting.shape) == 1


def _reshape(draft: Draft) -> Call:
    """To the given shape, or to one of the given rank that shares the factors out at random."""
    if isinstance(draft.values.get("shape"), tuple):
        return draft.call(draft.shape, params={"shape": draft["shape"]})
    shape = [1] * draft.integer("rank")
    factors = draft.draw.shuffled([f for size in draft.shape for f in _prime_factors(size)])
    for axis, factor in zip(itertools.cycle(draft.draw.shuffled(range(len(shape)))), factors):
        shape[axis] *= factor
    return draft.call(draft.shape, params={"shape": shape})


def _prime_factors(size: int) -> list[int]:
    factor = next((f for f in range(2, math.isqrt(size) + 1) if size % f == 0), size)
    return [factor, *_prime_factors(size // factor)] if size > 1 else []


_REGIONS = ("inside", "head", "tail", "end", "whole")


def _slice_ranges(setting: Setting) -> Ranges:
    return {"region": _REGIONS[:3], "start": (), "size": ()}


def _slice(draft: Draft) -> Call:
    """`tail` drops the first few elements of each axis, and `end` keeps only the last few."""
    region, starts, sizes = draft.word("region", _REGIONS), [], []
    for length in draft.shape:
        spare = max(0, length - 2)  # two elements show the order
        before, after = min(draft.draw.number(1, 2), spare), 0
        if region == "end":
            before = max(0, length - draft.draw.number(2, 3))
        elif region in ("head", "whole"):
            before = 0
        dropped = draft.draw.number(1, 3)  # drawn for every region, as in released tests
        if region in ("inside", "head"):
            after = min(dropped, spare - before)
        starts.append(before)
        sizes.append(length - before - after)
    params = {"start": draft.values.get("start", starts), "size": draft.values.get("size", sizes)}
    return draft.call(draft.shape, params=params)


def _transpose_ranges(setting: Setting) -> Ranges:
    axes = range(len(setting.shape))
    if len(axes) <= 3:
        return {"perms": list(itertools.permutations(axes))[::-1]}
    return {"perms": ("rotate", "reverse", "random")}


def _transpose(draft: Draft) -> Call:
    axes = list(range(len(draft.shape)))
    named = {
        "rotate": axes[1:] + axes[:1],
        "reverse": axes[::-1],
        "swap_last": axes[:-2] + axes[-2:][::-1],
        "keep_last": [*axes[1:-1], *axes[:-1][:1], axes[-1]],
        "identity": axes,
        "random": draft.draw.shuffled(axes),
    }
    perms = draft["perms"]
    perms = perms if isinstance(perms, tuple) else named[draft.word("perms", tuple(named))]
    return draft.call(draft.shape, perms=tuple(perms))


def _concat_ranges(setting: Setting) -> Ranges:
    ranges: Ranges = {"count": (2, 3, 1), "alike": (False,), "twice": (False,), "shape2": ()}
    if "shape2" in map(str.lower, setting.args.arguments):
        ranges["count"] = (2,)
    return setting.attribute_ranges() | ranges


def _concat_allows(setting: Setting, values: Mapping[str, Any]) -> bool:
    """The other inputs' shape applies to the shapes that differ from it along the axis alone."""
    shape, second = setting.shape, values.get("shape2", setting.shape)
    if len(second) != len(shape) or not axis_exists(setting, values):
        return False
    differing = {at for at in range(len(shape)) if setting.exact and shape[at] != second[at]}
    return differing <= {values["axis"] % len(shape)} if "axis" in values else len(differing) < 2


def _repeated_axis(call: Call) -> Iterator[Change]:
    """Only with equal dimensions does a repeated axis keep the number of elements."""
    rank = call.inputs[0].rank
    cube = replace(call, inputs=(resized(call.inputs[0], (2,) * rank),))
    yield Change("cube_perms", cube.with_attributes(perms=(0,) * rank), cube)


def _concat_cuts(call: Call, index: Shape) -> Dimensions:
    joined = call.attributes.axis
    lengths = [tensor.shape[joined] for tensor in call.inputs]
    owner = np.repeat(np.arange(len(lengths)), lengths)
    starts = np.cumsum([0, *lengths])

    def cut(keep: Array) -> Call:
        parts = []
        for i in np.unique(owner[keep]):
            own = keep[owner[keep] == i] - starts[i]
            parts.append(holding(call.inputs[i], data_of(call, i).take(own, joined)))
        return with_inferred_outputs(replace(call, inputs=tuple(parts)))

    for axis, dimension in enumerate(aligned_axes(call, index)):
        yield replace(dimension, size=len(owner), cut=cut) if axis == joined else dimension


def _pad_cuts(call: Call, index: Shape) -> Dimensions:
    padding, shape = call.values("padding"), call.inputs[0].shape

    def cut(axis: int, keep: Array) -> Call:
        source = keep - padding[2 * axis]
        before, after = np.sum(source < 0), np.sum(source >= shape[axis])
        inside = source[before : len(source) - after]
        data = taken(call, {0: axis}, inside if inside.size else np.array([0]))
        return edited(call, data | {1: put(padding, 2 * axis, before, after)})

    for axis, focus in enumerate(index):
        yield Dimension(f"axis {axis}", call.output.shape[axis], partial(cut, axis), focus)


def _slice_cuts(call: Call, index: Shape) -> Dimensions:
    start, size = call.values("start"), call.values("size")

    def cut(axis: int, keep: Array) -> Call:
        first, end = np.searchsorted(keep, [start[axis], start[axis] + size[axis]])
        box = {1: put(start, axis, first), 2: put(size, axis, end - first)}
        return edited(call, taken(call, {0: axis}, keep) | box)

    for axis, length in enumerate(call.inputs[0].shape):
        yield Dimension(f"axis {axis}", length, partial(cut, axis), start[axis] + index[axis])


def _tile_cuts(call: Call, index: Shape) -> Dimensions:
    multiples = call.values("multiples")

    def repeat(axis: int, times: int) -> Call:
        return edited(call, {1: put(multiples, axis, times)})

    yield from input_axes(call, index)
    for axis, times in enumerate(multiples):
        yield count(f"multiple {axis}", times, partial(repeat, axis))


def _reshape_cuts(call: Call, index: Shape) -> Dimensions:
    """A cut on one side leaves the other flat, at its old rank; or an axis of each loses alike."""
    x, shape = data_of(call), call.output.shape

    def flat(rank: int, size: int) -> Shape:
        return (*[1] * (rank - 1), size) if rank else ()

    def cut_input(axis: int, keep: Array) -> Call:
        part = x.take(keep, axis)
        return edited(call, {0: part, 1: flat(len(shape), part.size)})

    def cut_output(axis: int, keep: Array) -> Call:
        part = x.reshape(shape).take(keep, axis)
        return edited(call, {0: part.reshape(flat(x.ndim, part.size)), 1: part.shape})

    def scale(axis: int, output_axis: int, factor: int, kept: int) -> Call:
        part = x.take(np.arange(x.shape[axis] // factor * kept), axis)
        sizes = put(shape, output_axis, shape[output_axis] // factor * kept)
        return edited(call, {0: part, 1: sizes})

    source = np.array(call.reads(index)[0])
    for axis, size in enumerate(x.shape):
        yield Dimension(f"axis {axis}", size, partial(cut_input, axis), int(source[axis]))
    for axis, size in enumerate(shape):
        yield Dimension(f"output {axis}", size, partial(cut_output, axis), index[axis])
    for one, other in itertools.product(range(x.ndim), range(len(shape))):
        factor = math.gcd(x.shape[one], shape[other])
        yield count(f"factor {one} {other}", factor, partial(scale, one, other, factor))


def _flattened(call: Call) -> Iterator[Call]:
    if call.output.rank > 1:
        yield edited(call, {1: [call.output.size]})


_LAYOUT = Family(
    ranges=Setting.attribute_ranges,
    allows=_fits_rank,
    build=of_one_input,
    integers=ANY_VALUES,
    floats=ANY_VALUES,
    cuts=input_axes,
)
_PAD = replace(_LAYOUT, ranges=_pad_ranges, options=("oversize",), build=_pad, cuts=_pad_cuts)
_TILE = replace(_LAYOUT, ranges=lambda setting: {"multiples": (2, 3)}, build=_tile, cuts=_tile_cuts)
_CONCAT = replace(_LAYOUT, ranges=_concat_ranges, allows=_concat_allows, build=_concat)
_RESHAPE = replace(_LAYOUT, ranges=_reshape_ranges, allows=_reshape_allows, build=_reshape)
_TRANSPOSE = replace(_LAYOUT, ranges=_transpose_ranges, build=_transpose)
register("layout", _LAYOUT)
register("REVERSE", replace(_LAYOUT, allows=axis_exists, build=_reverse, negative=LAST_AXIS_ONLY))
register("PAD", _PAD)
register("TILE", _TILE)
register("CONCAT", replace(_CONCAT, options=("num_const_inputs_concat",), cuts=_concat_cuts))
register("RESHAPE", replace(_RESHAPE, cuts=_reshape_cuts, simplifications=_flattened))
register("SLICE", replace(_LAYOUT, ranges=_slice_ranges, build=_slice, cuts=_slice_cuts))
register("TRANSPOSE", replace(_TRANSPOSE, negative=Breaking(changes=_repeated_axis)))
