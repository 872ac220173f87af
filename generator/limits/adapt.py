"""Changes a test of one operator, as little as it can, until a device can run it."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from msgspec import structs

from tosavec.generator.building.draft import Composite, Draft, literal
from tosavec.generator.building.windows import GEOMETRY, OUTPUT_SIZES
from tosavec.generator.cases.blocks import blocked_dimension
from tosavec.generator.cases.factors import arguments_set_by
from tosavec.generator.cases.shapes import dimension_names, legal_ranks
from tosavec.generator.draw import Draw
from tosavec.generator.families import family_of
from tosavec.generator.limits.fit import (
    IMAGE_RANK,
    allowed_for,
    broken_arguments,
    bytes_of,
    large_batches,
    nearest,
)
from tosavec.generator.limits.measures import arguments_of, has_loose_sums, is_dimension
from tosavec.generator.profiles.arguments import stem
from tosavec.operators import OPERATORS, Call
from tosavec.operators.rules import first_broken
from tosavec.schemas.device import Device
from tosavec.schemas.errors import BadInput
from tosavec.schemas.formats.dtypes import DType
from tosavec.schemas.formats.table import BLOCK_SIZE
from tosavec.schemas.graph import Tensor
from tosavec.schemas.selection import Selection

Built = Call | Composite
Changes = dict[str, Any]
"""New values of arguments and dimensions. None takes an argument away."""

_ROUNDS = 40
_PARAMETERS = sorted({a.name.lower() for op in OPERATORS.values() for a in op.inputs if a.constant})
_INPUT_AXES = {"id": "d", "ih": "y", "iw": "x"}
_SIZING = (*GEOMETRY, "padding", "multiples", "count")
"""The arguments that make tensors larger, dimensions aside."""
_SPELLED_OUT = ("start", "size", "shape", "shape2", "shape3")
"""These lists suit only the shape that they were written for."""


def device_to_adapt_to(selection: Selection) -> Device | None:
    """A test of run-time parameters is worth having with constant ones too."""
    device = selection.limits
    if not device or selection.allows_dynamic:
        return device
    return structs.replace(device, constants=(*device.constants, *_PARAMETERS))


def built_for(device: Device | None, draft: Draft) -> tuple[Draft, Built] | None:
    """The draft as adapted, and what it builds. One that fits stays as it is."""
    if not device:
        return draft, family_of(draft.operator).build(draft)
    if legal_ranks(draft.operator)[0] > (device.max_rank or draft.spec.level.max_rank):
        return None
    if any(arg.constant and arg.name.lower() in device.constants for arg in draft.operator.inputs):
        draft = replace(draft, values={**draft.values, "dynamic": False})
    seed, results, terms = draft.draw.seed, 0, 0
    for turn in range(_ROUNDS):
        draft = replace(draft, draw=Draw(seed), changed=set())
        try:
            built = family_of(draft.operator).build(draft)
        except BadInput:
            if not turn:
                raise
            return None
        if isinstance(built, Call):
            if first_broken(built):
                return None if turn else (draft, built)  # the caller says what is wrong with it
            built = _with_limited_scales(device, built, draft.draw)
            if not turn:
                results, terms = _results_to_keep(draft, built), built.dot_length or 0
        pinned = _pinned(draft, built) if isinstance(built, Call) else draft
        if device.max_rank and max(t.rank for t in _tensors(built)) > device.max_rank:
            draft = _of_lower_rank(pinned, device.max_rank)
            continue
        changes = (
            _for_arguments(device, pinned, built)
            or _for_batch(device, pinned, built)
            or _for_sizes(device, pinned, built)
        )
        if not changes and isinstance(built, Call) and built.output.size < results:
            draft, results = _grown(device, pinned, results / built.output.size), 0
            continue
        if not changes:
            return _with_exact_sums(draft, built, terms), built
        draft = _changed(pinned, changes)
        if (draft.shape, draft.values) == (pinned.shape, pinned.values):
            return None
    return None


def _with_exact_sums(draft: Draft, built: Built, terms: int) -> Draft:
    """If the sums have grown beyond `terms`, their bound might let any result pass."""
    if isinstance(built, Call) and has_loose_sums(built) and built.dot_length > terms:
        return replace(draft, values={**draft.values, "data": "sparse"})
    return draft


def _tensors(built: Built) -> list[Tensor]:
    """Parameters aside."""
    if isinstance(built, Composite):
        return [tensor for tensor in built.graph.tensors if tensor.dtype is not DType.SHAPE]
    return [tensor for arg, tensor in built.operands if not arg.constant]


def _with_limited_scales(device: Device, call: Call, draw: Draw) -> Call:
    """The recipe would choose each channel's scale, and it knows of no limits."""
    steering, inputs = family_of(call.operator).data_rules(call.dtype).steering, []
    for arg, tensor in call.arguments:
        allowed = allowed_for(device, arg.name.lower())
        if allowed and tensor.data is None and arg.name in steering:
            values = tuple(np.ravel(steering[arg.name](draw, call, tensor)).tolist())
            tensor = literal(tensor.name, tensor.dtype, nearest(allowed, values))
        inputs.append(tensor)
    return replace(call, inputs=tuple(inputs))


def _pinned(draft: Draft, call: Call) -> Draft:
    """The draft with the sizes that were drawn or grown, so that they survive a change of others.

    A window is held by its output, since any geometry has an input for that.
    """
    found, names = arguments_of(call), dimension_names(draft.operator, len(draft.shape))
    shape = tuple(found.get(name, size) for name, size in zip(names, draft.shape, strict=True))
    values = {k: v for k, v in draft.values.items() if k not in (*GEOMETRY, "layer", *names)}
    for name, value in found.items():
        is_size = is_dimension(name) and name not in names
        is_of_resize = name in OUTPUT_SIZES.values() and not call.kernel
        if (is_size and not is_of_resize) or (stem(name) in GEOMETRY and name != stem(name)):
            values[name] = value
    return replace(draft, shape=shape, exact=True, values=values)


def _changed(draft: Draft, changes: Changes) -> Draft:
    names = dimension_names(draft.operator, len(draft.shape))
    shape = tuple(changes.get(name, size) for name, size in zip(names, draft.shape, strict=True))
    values = {**draft.values, **changes}
    gone = (*names, *_SPELLED_OUT) if shape != draft.shape else names
    gone = (*gone, *(name for name, value in changes.items() if value is None))
    kept = {name: value for name, value in values.items() if name not in gone}
    return replace(draft, shape=shape, values=kept)


def _of_lower_rank(draft: Draft, most: int) -> Draft:
    """The shortest axes go, but never the one that the operator works along."""
    rank, values = len(draft.shape), dict(draft.values)
    axis = values["axis"] % rank if "axis" in values else None
    by_worth = sorted(range(rank), key=lambda at: (at == axis, draft.shape[at]))
    kept = sorted(by_worth[-most:])
    if axis is not None:
        values["axis"] = kept.index(axis)
    for name in values.keys() & {"rank", "condition_rank"}:
        values[name] = min(values[name], most)
    for name in values.keys() & {"padding", "multiples", "perms"}:
        if isinstance(values[name], tuple):
            values[name] = "random" if name == "perms" else max(values[name])
    gone = (*dimension_names(draft.operator, rank), *_SPELLED_OUT)
    values = {name: value for name, value in values.items() if name not in gone}
    return replace(draft, shape=tuple(draft.shape[at] for at in kept), values=values)


def _for_arguments(device: Device, draft: Draft, built: Built) -> Changes:
    """Each takes the nearest value that is allowed. A long dimension becomes the longest."""
    if isinstance(built, Composite):
        return {}
    found, changes = arguments_of(built), {}
    for name, value in found.items():
        if device.max_dim and is_dimension(name) and value > device.max_dim:
            changes[name] = _longest(draft, name, device.max_dim)
    for name, _, wanted in broken_arguments(device, built):
        if name in GEOMETRY and wanted:
            changes |= zip(arguments_set_by(draft.operator, name), wanted, strict=True)
        else:
            changes[name] = min(wanted, changes[name]) if name in changes else wanted
    sizes = {name: changes.pop(name) for name in _INPUT_AXES if name in changes}
    if changes or not sizes:
        return changes  # a window's input follows from the rest, so it comes last
    for name, size in sizes.items():
        changes |= _for_input_size(draft, name, size)
    return changes


def _longest(draft: Draft, name: str, most: int) -> int:
    """The dimension that blocks lie along keeps whole ones, and at least one."""
    if name != blocked_dimension(draft):
        return most
    return max(most - most % BLOCK_SIZE, BLOCK_SIZE)


def _for_input_size(draft: Draft, name: str, size: int) -> Changes:
    axis = _INPUT_AXES[name]
    outputs = OUTPUT_SIZES[axis]
    if not draft.operator.takes("pad"):  # any input suits one that enlarges it
        return {name: size, outputs: None}
    more = size - draft.shape[dimension_names(draft.operator, 0).index(name)]
    stride = draft[f"stride_{axis}"]
    steps = more // stride if more < 0 else -(-more // stride)
    if draft[outputs] + steps >= 1:
        return {outputs: draft[outputs] + steps}
    return {outputs: 1} | _smaller(draft, 0.5, [f"kernel_{axis}", f"dilation_{axis}"])


def _for_batch(device: Device, draft: Draft, built: Built) -> Changes:
    """First the input's batch, and then the argument that gives the output a larger one."""
    if not device.max_batch or isinstance(built, Composite) or not large_batches(device, built):
        return {}
    most, found = device.max_batch, arguments_of(built)
    names = dimension_names(draft.operator, len(draft.shape))
    if len(names) >= IMAGE_RANK and draft.shape[0] > most:
        return {names[0]: most}
    if "perms" in found:
        return {names[found["perms"][0]]: most, "perms": found["perms"]}
    if "padding" in found:
        return {"padding": (0, 0, *found["padding"][2:])}
    if "multiples" in found:
        return {"multiples": (1, *found["multiples"][1:])}
    if "rank" in found:
        batch, second, *others = built.output.shape
        return {"shape": (1, batch * second, *others)}
    return {}


def _for_sizes(device: Device, draft: Draft, built: Built) -> Changes:
    """For a tensor whose size no single argument gives, and for all of them together."""
    tensors = _tensors(built)
    longest = max(max(tensor.shape, default=1) for tensor in tensors)
    every = built.graph.tensors if isinstance(built, Composite) else built.inputs + built.outputs
    size = bytes_of(every)
    share = min((device.max_dim or longest) / longest, (device.max_bytes or size) / size)
    if share >= 1:
        return {}
    sizing = [name for name in _numbers(draft) if is_dimension(name) or stem(name) in _SIZING]
    return _smaller(draft, max(share, 0.5), sizing)


def _numbers(draft: Draft) -> dict[str, int]:
    """The dimensions and the arguments that are numbers, without the sizes that follow."""
    sizes = dict(zip(dimension_names(draft.operator, len(draft.shape)), draft.shape, strict=True))
    for name, axis in _INPUT_AXES.items():
        if OUTPUT_SIZES[axis] in draft.values:
            del sizes[name]
    numbers = {name: value for name, value in draft.values.items() if type(value) is int}
    return sizes | numbers


def _smaller(draft: Draft, share: float, names: list[str]) -> Changes:
    """The largest of those, cut to that share."""
    numbers = {name: value for name, value in _numbers(draft).items() if name in names}
    largest = max(numbers, key=numbers.__getitem__, default="dim0")
    return {largest: max(1, int(numbers.get(largest, 1) * share))}


def _results_to_keep(draft: Draft, call: Call) -> int:
    """Appendix A's limits need many results, and an elementwise test a place for each value."""
    size = call.output.size
    return size if call.operator.elementwise else min(size, draft.min_outputs)


def _grown(device: Device, draft: Draft, factor: float) -> Draft:
    """Other axes give the results that were lost with the batch, or with a long dimension."""
    numbers, rank = _numbers(draft), len(draft.shape)
    if not draft.operator.elementwise:
        names = [name for name in ("oh", "ow") if name in numbers] or list(numbers)[1:2]
        for _ in range(math.ceil(math.log2(factor)) if names else 0):
            numbers[min(names, key=numbers.__getitem__)] *= 2  # an FFT takes powers of two
        return _changed(draft, {name: numbers[name] for name in names})
    is_open = not device.max_batch or rank + 1 < IMAGE_RANK
    if is_open and rank < min(device.max_rank or rank + 1, draft.spec.level.max_rank):
        return _changed(replace(draft, shape=(1, *draft.shape)), {"dim0": math.ceil(factor)})
    names = dimension_names(draft.operator, rank)
    if device.max_batch and rank >= IMAGE_RANK:
        names = names[1:]
    shortest = min(names, key=numbers.__getitem__)
    return _changed(draft, {shortest: math.ceil(numbers[shortest] * factor)})
