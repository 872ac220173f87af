"""The arguments that a call has, under the names that ops_info gives them."""

from collections import defaultdict
from contextlib import suppress
from functools import cache
from typing import Any

from tosavec.generator.building.windows import GEOMETRY
from tosavec.generator.cases.factors import argument_names, arguments_set_by
from tosavec.generator.families.binary import BROADCASTS, broadcast_shapes
from tosavec.generator.profiles.arguments import DIMENSION, argument, stem
from tosavec.operators import Call, Operator
from tosavec.operators.record import OperatorKind, Role
from tosavec.operators.rules import MEANINGLESS
from tosavec.verify.tolerances import ksb

UNMEASURED = frozenset(
    [
        "layer",
        "shape2",
        "shape3",
        "alike",
        "twice",
        "region",
        "indices",
        "nest",
        "constant_control",
        "last_result",
        "condition",
        "condition_rank",
        "side_effect",
        "iterations",
        "count_up",
        "accesses",
        "batch",
        "steers",
        "values",
        "length",
        "first",
        "second",
    ]
)
"""Arguments that say how a test is made, and that its graph does not show."""


class AnyOf(tuple[Any, ...]):
    """One value with several spellings, as an axis that may be counted from the last."""


def is_dimension(name: str) -> bool:
    return name != "acc_type" and argument(name) is DIMENSION


@cache
def measured_names(operator: Operator) -> list[str]:
    """Each argument, and the names that set several at once."""
    if not operator.family:
        return []
    names = [name for name in argument_names(operator) if name not in UNMEASURED]
    if "acc_type" in operator.attributes:
        names.append("acc_type")
    return list(dict.fromkeys([*map(stem, names), *names]))


def arguments_of(call: Call) -> dict[str, Any]:
    """A tuple is a list of numbers, and None a parameter whose data is yet to be made.

    An illegal call has those that can be read off it.
    """
    operator = call.operator
    found = _dimensions(call) | {
        name: getattr(call.attributes, name) for name in operator.attributes
    }
    for arg, tensor in call.arguments:
        if arg.constant:
            values = None if tensor.data is None else call.values(arg.name)
            is_number = values and len(values) == 1 and arg.role is not Role.SHAPE
            found[arg.name.lower()] = values[0] if values and is_number else values
    with suppress(*MEANINGLESS):
        _add_derived(call, found)
    names = measured_names(operator)
    return {name: found[name] for name in names if name in found}


def has_loose_sums(call: Call) -> bool:
    """Whether the bound of a sum comes near the size that terms of random signs give it."""
    if not (call.operator.dot and call.dtype.is_float):
        return False
    return bool(ksb(call) * call.dot_length**0.5 * 32 > 2**call.output.dtype.fraction_bits)


def _dimensions(call: Call) -> dict[str, Any]:
    sizes = defaultdict(set)
    for arg, tensor in call.operands:
        for name, size in zip(arg.axes_of(tensor, "N"), tensor.shape, strict=False):
            sizes[name.lower()].add(size)
    if call.operator.kind is not OperatorKind.CONTROL_FLOW:
        first = call.outputs[:1] if call.operator.elementwise else (call.inputs + call.outputs)[:1]
        sizes |= {f"dim{axis}": {size} for t in first for axis, size in enumerate(t.shape)}
    if "n" in sizes and any(arg.batched for arg in call.operator.inputs):
        sizes["n"] = {max(sizes["n"])}  # they broadcast, and a limit is on the largest
    # Dimensions of one name differ in a negative test alone.
    return {name: min(own) if len(own) == 1 else tuple(sorted(own)) for name, own in sizes.items()}


def _add_derived(call: Call, found: dict[str, Any]) -> None:
    operator, names = call.operator, measured_names(call.operator)
    if "scale" in names:
        scale = found.pop("scale")
        found |= {"scale_y": scale[:2], "scale_x": scale[2:]}
    if call.kernel:
        found["kernel"] = call.kernel
    for name in {*GEOMETRY, "offset", "border"}.intersection(names):
        found |= zip(arguments_set_by(operator, name), found[name], strict=False)
    if "axis" in names:
        found["axis"] = AnyOf((call.attributes.axis, call.attributes.axis - call.inputs[0].rank))
    if "count" in names and operator.kind is not OperatorKind.VARIABLE:
        found["count"] = len(call.outputs if call.graphs else call.inputs)
    if "m" in names:
        found["m"] = call["weight"].shape[-1]
    if "rank" in names:
        found["rank"] = call.output.rank
    if "bias" in names:
        sizes = {"each": call.output.shape[-1], "one": 1}
        found["bias"] = AnyOf(word for word, size in sizes.items() if call["bias"].size == size)
    if "broadcast" in names:
        shapes = [call.inputs[position].shape for position in call.data_positions]
        found["broadcast"] = AnyOf(
            word
            for word in BROADCASTS
            if broadcast_shapes(operator, word, call.output.shape) == shapes
        )
