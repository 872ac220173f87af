"""The operators of EXT-SHAPE."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from typing import Any

from tosavec.generator.building.blocks import counted_in_blocks, in_elements
from tosavec.generator.building.changes import with_input
from tosavec.generator.building.draft import (
    BOTH_WAYS,
    Composite,
    Draft,
    Ranges,
    Setting,
    axis_exists,
    axis_of,
    literal,
    with_inferred_outputs,
)
from tosavec.generator.cases.naming import shape_word
from tosavec.generator.data.filling import RECIPES, DataRules
from tosavec.generator.draw import Draw
from tosavec.generator.families.record import Family
from tosavec.generator.families.tosa_1_1.steering import USES, shape_of, steered_graph
from tosavec.operators import Call, IllegalGraph, Operator, Unpredictable, operators_for
from tosavec.operators.lenient import resized
from tosavec.operators.rules import check
from tosavec.operators.support import I32
from tosavec.schemas.errors import BadInput
from tosavec.schemas.formats.dtypes import DType, Shape
from tosavec.schemas.formats.table import BLOCK_SIZE
from tosavec.schemas.graph import NO_ATTRIBUTES, Graph, Tensor
from tosavec.schemas.spec import Spec

_VALUES = ("dims", "wide", "edges", "few")
_GIVEN = ("first", "second")


def _ranges(setting: Setting) -> Ranges:
    operator = setting.operator
    ranges: Ranges = {"steers": USES[:1]}
    if operator.takes("axis"):
        return ranges | setting.attribute_ranges()
    ranges |= {"values": _VALUES[:1], "length": (), "first": ()}
    if operator.takes("input2"):
        ranges["second"] = ()
    if operator.takes("allow_broadcast"):
        ranges["allow_broadcast"] = BOTH_WAYS
    if operator.takes("start"):
        ranges |= {"start": (), "size": ()}
    return ranges | ({"count": (2, 1, 3)} if operator.inputs[0].is_list else {})


def _allows(setting: Setting, values: Mapping[str, Any]) -> bool:
    lengths = {len(values[name]) for name in _GIVEN if name in values}
    return len(lengths) < 2 and axis_exists(setting, values)


def _call(operator: Operator, spec: Spec, *inputs: Tensor, **attributes: Any) -> Call:
    outputs = tuple(Tensor("", DType.SHAPE, (1,)) for _ in operator.outputs)
    call = Call(operator, NO_ATTRIBUTES, inputs, outputs, spec=spec)
    return with_inferred_outputs(call.with_attributes(**attributes))


def _result(call: Call) -> Shape:
    """Raises as the evaluator does. An assertion hands on its first input."""
    check(call)
    values = call.operator.reference(call, *(tensor.data for tensor in call.inputs))
    return tuple(values.tolist()) if call.outputs else call.values("input1")


def _any_value(draw: Draw, kind: str, bits: int) -> int:
    if kind == "dims":
        return draw.number(1, 6)
    if kind == "few":
        return draw.one_of((0, 1, 1, 2, 2, 7))
    power = 1 << draw.number(0, bits)
    if kind == "edges":
        value = power + draw.number(-1, 1)
    else:  # one draw has too few bits for level none
        value = (draw.number(0, 1 << 32) << 32 | draw.number(0, 1 << 32)) % power
    return max(-(1 << bits), min(value * draw.one_of((1, 1, -1)), (1 << bits) - 1))


def _element(draft: Draft, kind: str, given: list[int | None]) -> list[int]:
    """One value for each input of an elementwise call, drawn until the call has a result."""
    draw, bits = draft.draw, draft.spec.level.max_log2_size
    for attempt in range(1000):
        drawn = [_any_value(draw, kind, bits) for _ in given]
        multiple = drawn[-1] * draw.number(1, 5) + draw.number(-1, 1)
        if len(given) == 2 and draw.number(0, 1) and abs(multiple) < 1 << bits:
            drawn[0] = multiple  # where a quotient steps, and where a comparison is close
        if not draft.operator.outputs:  # an assertion holds for few pairs
            same = drawn[0] if given[0] is None else given[0]
            drawn = [draw.one_of((same, same, 1)) for _ in given]
        # A given first value may itself be what has no result, such as 2 to the power of 40.
        fixed = given if attempt < 100 or "first" in draft.values else [None] * len(given)
        values = [own if old is None else old for own, old in zip(drawn, fixed, strict=True)]
        with suppress(IllegalGraph, Unpredictable):
            _result(_of_shapes(draft, [[value] for value in values]))
            return values
    raise BadInput(f"{draft.operator.name} has no result for {given}")


def _of_shapes(draft: Draft, shapes: list[list[int]]) -> Call:
    flag = draft.flag("allow_broadcast")
    return _call(draft.operator, draft.spec, *map(shape_of, shapes), allow_broadcast=flag)


def _first_values(draft: Draft, kind: str) -> list[int | None]:
    """None for each that is still to be drawn."""
    if "first" in draft.values:
        return list(draft["first"])
    length = len(draft["second"]) if "second" in draft.values else None
    length = draft.integer("length", len(draft.shape)) if length is None else length
    return [*(draft.shape if kind == "dims" else ()), *[None] * length][:length]


def _drawn_call(draft: Draft) -> Call:
    operator, draw = draft.operator, draft.draw
    if operator.takes("axis"):
        is_scaled = draft.dtype.is_block_scaled
        shape = in_elements(counted_in_blocks(draft.shape)) if is_scaled else draft.shape
        tensor = Tensor("", draft.dtype, shape)
        return _call(operator, draft.spec, tensor, axis=axis_of(draft))
    kind = draft.word("values", _VALUES)
    first = _first_values(draft, kind)
    if not operator.inputs[0].is_list and not operator.takes("start"):
        columns = [first, draft.values.get("second", [None] * len(first))][: len(operator.inputs)]
        elements = [_element(draft, kind, list(given)) for given in zip(*columns, strict=True)]
        return _of_shapes(draft, [[one[at] for one in elements] for at in range(len(columns))])
    bits = draft.spec.level.max_log2_size
    values = [_any_value(draw, kind, bits) if one is None else one for one in first or [None]]
    if operator.inputs[0].is_list:  # the values are the result, cut into that many inputs
        count = draft.integer("count")
        values += [_any_value(draw, kind, bits) for _ in range(count - len(values))]
        ends = [0, *sorted(draw.shuffled(range(1, len(values)))[: count - 1]), len(values)]
        return _of_shapes(draft, [values[a:b] for a, b in pairwise(ends)])
    start = _at_most(draft, "start", 0, len(values) - 1)
    size = _at_most(draft, "size", 1, len(values) - start)
    place = [literal("", I32, [number]) for number in (start, size)]
    return _call(operator, draft.spec, shape_of(values), *place)


def _at_most(draft: Draft, name: str, least: int, most: int) -> int:
    """It is given as for SLICE, in a list."""
    given = draft.values.get(name)
    if isinstance(given, tuple) and given:
        return int(max(least, min(given[0], most)))
    return draft.draw.number(least, most)


def _steering_test(draft: Draft) -> Composite:
    call, use = _drawn_call(draft), draft.word("steers", USES)
    try:
        result = _result(call)
    except (IllegalGraph, Unpredictable) as error:
        raise BadInput(str(error)) from None
    held = (tensor.data for tensor in call.inputs if tensor.data is not None)
    words = [shape_word(tuple(data.tolist())) for data in held] or [f"axis{call.attributes.axis}"]
    if call.attributes.allow_broadcast:
        words.append("broadcast")
    return Composite(steered_graph(call, result, use), (*words, use))


def _valid_call(operator: Operator, dtype: DType, spec: Spec) -> Call:
    """Its values are all alike, so that any lenient reading of a changed call gives the same."""
    if operator.takes("axis"):
        return _call(operator, spec, Tensor("", dtype, (BLOCK_SIZE if dtype.is_mx else 2,) * 2))
    if operator.takes("start"):
        return _call(
            operator, spec, shape_of([2, 2, 2]), literal("", I32, [2]), literal("", I32, [1])
        )
    count = 2 if operator.inputs[0].is_list else len(operator.inputs)
    return _call(operator, spec, *[shape_of([2, 2])] * count)


def _changes(call: Call) -> Iterator[tuple[str, Call]]:
    operator, first = call.operator, call.inputs[0]
    other_kind = literal("", I32, [2] * first.size) if first.data is not None else shape_of([2, 2])
    yield "in0_type", with_input(call, 0, other_kind)
    yield "extra_output", replace(call, outputs=(*call.outputs, shape_of([2]).holding(None)))
    if call.outputs:
        yield "out0_dim0", replace(call, outputs=(resized(call.output, (call.output.size + 1,)),))
    if operator.inputs[0].is_list:
        yield "no_inputs", replace(call, inputs=())
        yield "empty_input", replace(call, inputs=(*call.inputs, shape_of([])))
    else:
        yield "extra_input", replace(call, inputs=(*call.inputs, shape_of([2, 2])))
    if operator.takes("input2"):
        yield "in1_dim0", with_input(call, 1, shape_of([2, 2, 2]))
    if operator.takes("allow_broadcast"):
        yield "one", with_input(call, 1, shape_of([2, 1]))
        unequal = with_input(call, 1, shape_of([2, 3]))
        yield "unequal", unequal
        yield "unequal_broadcast", unequal.with_attributes(allow_broadcast=True)
    if operator.takes("axis"):
        yield "axis_low", call.with_attributes(axis=-1)
        yield "axis_high", call.with_attributes(axis=first.rank)
        if not first.dtype.is_mx:  # which has no file as a scalar
            yield "scalar", with_input(call, 0, resized(first, ()))
    if first.dtype.is_block_scaled:
        yield "half_block", with_input(call, 0, resized(first, (BLOCK_SIZE, 3 * BLOCK_SIZE // 2)))
    if operator.takes("start"):
        for name, position, value in (("start_low", 1, -1), ("start_high", 1, 3), ("size", 2, 0)):
            yield name, with_input(call, position, literal("", I32, [value]))
        yield "in1_dim0", with_input(call, 1, resized(call["start"], (2,)))
        yield "in1_rank", with_input(call, 1, resized(call["start"], (1, 1)))


def _broken_graphs(op: str, dtype: DType, spec: Spec) -> Iterator[tuple[str, Graph, Graph]]:
    valid = _valid_call(operators_for(spec)[op], dtype, spec)
    result = _result(valid)
    twin = steered_graph(valid, result, USES[0])
    for change, call in _changes(valid):
        if change != "in0_type" or call.outputs:
            yield change, steered_graph(call, result, USES[0]), twin
        else:  # an assertion's first input steers the output, so the second gets the wrong type
            swapped = replace(call, inputs=call.inputs[::-1])
            yield "in1_type", steered_graph(swapped, result, USES[0]), twin


_ONLY_RANDOM = DataRules(None, without=tuple(name for name in RECIPES if name != "random"))
SHAPE = Family(
    ranges=_ranges,
    allows=_allows,
    build=_steering_test,
    integers=_ONLY_RANDOM,
    floats=_ONLY_RANDOM,
    cuts=None,
    broken_graphs=_broken_graphs,
)
