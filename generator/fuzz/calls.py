"""A random call of any operator. Most need only a shape, and each argument from its domain."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from tosavec.generator.building.changes import with_input
from tosavec.generator.building.draft import Composite, literal, with_inferred_outputs
from tosavec.generator.cases.shapes import dimension_names
from tosavec.generator.families.indexing import index_count
from tosavec.generator.fuzz.choices import Choices
from tosavec.generator.fuzz.windows import PRODUCTS_PER_ELEMENT, resize, sliding
from tosavec.operators import Call
from tosavec.operators.access import with_item
from tosavec.operators.lenient import resized
from tosavec.schemas.formats.dtypes import Shape


def random_call(choices: Choices) -> Call | Composite:
    """It may still break a rule."""
    operator = choices.operator
    return _SAMPLERS.get(operator.name, _SAMPLERS.get(operator.family or "", _plain))(choices)


def _plain(choices: Choices) -> Call | Composite:
    return choices.build(choices.shape(choices.room))


def _many_tensors(choices: Choices) -> Call | Composite:
    return choices.build(choices.shape(choices.room / 16))


def _with_shapes(call: Call, shapes: Sequence[Shape]) -> Call:
    """For its first inputs."""
    inputs = (*map(resized, call.inputs, shapes), *call.inputs[len(shapes) :])
    return with_inferred_outputs(replace(call, inputs=inputs))


def _broadcasting(choices: Choices) -> Call:
    shape = choices.shape(choices.room)
    call = choices.call(shape)
    if not choices.chance(15):
        return call
    shapes = [[size if choices.chance(65) else 1 for size in shape] for _ in call.data_positions]
    return _with_shapes(call, list(map(tuple, shapes)))


def _with_width(choices: Choices, room: float) -> Shape:
    """The first input's shape, for an operator that also has a dimension W."""
    *shape, choices.values["w"] = choices.sizes([*dimension_names(choices.operator, 0), "w"], room)
    return tuple(shape)


def _matrix_product(choices: Choices) -> Call:
    if "batch" in choices.domains and choices.chance(60):
        choices.values["batch"] = choices.pick("batch")
    return choices.call(_with_width(choices, choices.room * PRODUCTS_PER_ELEMENT / 2))


def _indexing(choices: Choices) -> Call:
    """Beside the family's indices come those that a kernel could treat as one copy."""
    choices.values["indices"] = "any"
    if "row_count" in choices.domains:
        choices.values["row_count"] = choices.between("row_count", 1, 64)
    call = choices.call(_with_width(choices, 4 * choices.room))
    indices, rows = call["indices"], index_count(call)
    if indices.size > 1024 or not choices.chance(30):
        return call
    width = indices.shape[1]
    may_repeat = len(call.data_positions) == 2
    step = choices.draw.one_of((1, 1, 2, 0 if may_repeat else 1))
    step = min(step, max(1, rows // width))
    first = choices.draw.number(0, max(0, rows - step * width - 1)) * choices.chance(50)
    run = (first + step * np.arange(width)).clip(max=rows - 1)
    run = np.broadcast_to(run[::-1] if choices.chance(25) else run, indices.shape)
    return with_input(call, 1, indices.holding(indices.dtype.store(run)))


def _rescale(choices: Choices) -> Call:
    """The family's own scales for each channel follow one pattern, so some tests get others."""
    call = choices.call(choices.shape(choices.room))
    count, one = call["multiplier"].size, 1 << call["multiplier"].dtype.bits - 2
    if not call.attributes.per_channel or count > 256 or choices.chance(40):
        return call
    draw = choices.draw
    multipliers = one + draw.integers((count,), 0, draw.one_of((0, one - 1, one - 1)))
    fitting = one.bit_length() + call.dtype.bits - call.output.dtype.bits
    spread = draw.one_of((0, 2, 2, 16))
    shifts = (fitting + draw.number(-4, 4) + draw.integers((count,), -spread, spread)).clip(2, 62)
    for position, values in ((1, multipliers), (2, shifts)):
        old = call.inputs[position]
        call = with_input(call, position, literal(old.name, old.dtype, values.tolist()))
    return call


def _concat(choices: Choices) -> Call:
    count = choices.values["count"] = choices.pick("count")
    room = choices.room / math.sqrt(count)
    call = choices.call(choices.shape(room))
    if choices.values["alike"] or choices.values["twice"]:
        return call
    shape, axis = call.inputs[0].shape, call.attributes.axis
    most = max(4, room * shape[axis] / math.prod(shape))
    others = [with_item(shape, axis, choices.between("dim", 1, most)) for _ in range(count - 1)]
    return _with_shapes(call, [shape, *others])


def _pad(choices: Choices) -> Call:
    shape = choices.shape(choices.room / 2)
    is_image, is_even = choices.chance(25) and len(shape) > 2, choices.chance(35)
    padding: list[int] = []
    for axis in range(len(shape)):
        is_padded = 0 < axis < len(shape) - 1 if is_image else choices.chance(55)
        before, after = (choices.between("padding", 0, math.inf if is_padded else 0) for _ in "ab")
        padding += [before, before if is_even else after]
    choices.values["padding"] = tuple(padding)
    return choices.call(shape)


def _tile(choices: Choices) -> Call:
    dimensions = dimension_names(choices.operator, choices.pick("input_rank"))
    rank = len(dimensions)
    sizes = choices.sizes(["multiples"] * rank + dimensions, choices.room)
    choices.values["multiples"] = tuple(sizes[:rank])
    return choices.call(tuple(sizes[rank:]))


def _slice(choices: Choices) -> Call:
    shape, starts, sizes = choices.shape(choices.room), [], []
    whole = choices.draw.one_of((20, 50, 80))
    for length in shape:
        size = length if choices.chance(whole) else choices.between("size", 1, length)
        spare = length - size
        places = 0, 0, spare, choices.between("start", 1, spare), choices.draw.number(0, spare)
        starts.append(min(spare, choices.draw.one_of(places)))
        sizes.append(size)
    choices.values |= {"start": tuple(starts), "size": tuple(sizes)}
    return choices.call(shape)


def _reshape(choices: Choices) -> Call:
    """The family shares the factors out at random. Networks merge, split and insert axes."""
    shape = choices.shape(choices.room)
    rank = choices.between("rank", 0 if math.prod(shape) == 1 else 1, math.inf)
    choices.values["rank"] = rank
    if rank and choices.chance(60):
        sizes = list(shape)
        while len(sizes) > rank:
            at = choices.draw.number(0, len(sizes) - 2)
            sizes[at : at + 2] = [sizes[at] * sizes[at + 1]]
        while len(sizes) < rank:
            at = choices.draw.number(0, len(sizes))
            factor = math.gcd(sizes[at], choices.pick("shape")) if at < len(sizes) else 1
            sizes[at : at + 1] = [factor, *(size // factor for size in sizes[at : at + 1])]
        choices.values["shape"] = tuple(sizes)
    return choices.call(shape)


def _transpose(choices: Choices) -> Call:
    shape = choices.shape(choices.room)
    if choices.chance(30):  # as between NHWC and NCHW
        choices.values["perms"] = (0, *choices.draw.shuffled(range(1, len(shape))))
    return choices.call(shape)


def _cast(choices: Choices) -> Call | Composite:
    if "input_unsigned" in choices.domains and choices.row.dtype.is_int:
        choices.values["input_unsigned"] = choices.pick("input_unsigned")
    return _plain(choices)


def _of_shapes(choices: Choices) -> Call | Composite:
    if "length" in choices.domains and choices.chance(30):
        choices.values["length"] = choices.draw.number(1, choices.spec.level.max_shape_len)
    if "count" in choices.domains:
        choices.values["count"] = choices.between("count", 1, choices.spec.level.max_shape_len)
    return _plain(choices)


_SAMPLERS: dict[str, Callable[[Choices], Call | Composite]] = {
    "binary": _broadcasting,
    "cast": _cast,
    "control_flow": _many_tensors,
    "convolution": sliding,
    "image": resize,
    "indexing": _indexing,
    "matrix_product": _matrix_product,
    "pooling": sliding,
    "rescale": _rescale,
    "shape": _of_shapes,
    "variable": _many_tensors,
    "CONCAT": _concat,
    "PAD": _pad,
    "RESHAPE": _reshape,
    "SLICE": _slice,
    "TILE": _tile,
    "TRANSPOSE": _transpose,
}
"""By the name of a family, or of an operator that differs from its kin."""
