"""COND_IF and WHILE_LOOP."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from operator import attrgetter

from tosavec.operators.call import Call
from tosavec.operators.families.shorthand import list_arg
from tosavec.operators.record import Arg, OperatorKind, Role, Rule, Traits, Zero, operator
from tosavec.operators.support import BOOL, EXT_CONTROLFLOW
from tosavec.schemas.formats.dtypes import Array
from tosavec.schemas.graph import Tensor

_List = Callable[[Call], Sequence[Tensor]]
_INPUTS, _OUTPUTS = attrgetter("inputs"), attrgetter("outputs")
_NESTING = Rule(
    "MaxNestingExceeded",
    "control flow nests at most {max_nesting} deep",
    lambda call: call.depth >= call.spec.level.max_nesting,
)


def _same_lists(name: str, text: str, first: _List, second: _List) -> Rule:
    def broken(call: Call) -> bool:
        ours, theirs = ([(t.dtype, t.shape) for t in of(call)] for of in (first, second))
        return ours != theirs

    return Rule(f"{name}Mismatch", f"{text} match", broken)


def _takes(name: str, role: str, index: int, given: _List = _INPUTS) -> Rule:
    text = f"the inputs and those of {role}_graph"
    return _same_lists(name, text, given, lambda call: call.graphs[index].inputs)


def _gives(name: str, text: str, index: int, wanted: _List = _OUTPUTS) -> Rule:
    return _same_lists(name, text, wanted, lambda call: call.graphs[index].outputs)


_BRANCH = Traits(
    group="control_flow",
    family="control_flow",
    kind=OperatorKind.CONTROL_FLOW,
    inputs=(Arg("condition", Role.CONDITION, BOOL), list_arg("input_list")),
    outputs=(list_arg("output_list"),),
    variables=(),
    shape=None,
    access=None,
    zero=Zero.FLUSHED,
    rules=(
        _NESTING,
        _takes("InputListThenGraph", "then", 0, lambda call: call.inputs[1:]),
        _gives("OutputListThenGraph", "the outputs and those of then_graph", 0),
        _takes("InputListElseGraph", "else", 1, lambda call: call.inputs[1:]),
        _gives("OutputListElseGraph", "the outputs and those of else_graph", 1),
        Rule("CondShapeNotSizeOne", "the condition is one value", lambda c: c.inputs[0].size != 1),
    ),
    moves_data=True,
)


@operator(_BRANCH, {(): EXT_CONTROLFLOW})
def cond_if(call: Call, condition: Array, *values: Array) -> tuple[Array, ...]:
    then_graph, else_graph = call.graphs
    return then_graph(*values) if condition.item() else else_graph(*values)


_LOOP = replace(
    _BRANCH,
    inputs=(list_arg("input_list"),),
    rules=(
        _NESTING,
        _same_lists("InputListOutputList", "inputs and outputs", _INPUTS, _OUTPUTS),
        _takes("InputListCondGraph", "cond", 0),
        _takes("InputListBodyGraphInput", "body", 1),
        _gives("InputListBodyGraphOutput", "the inputs and the outputs of body_graph", 1, _INPUTS),
        Rule(
            "CondGraphOutputNotSizeOne",
            "cond_graph gives one value",
            lambda call: [tensor.size for tensor in call.graphs[0].outputs] != [1],
        ),
        Rule(
            "CondGraphOutputNotBool",
            "cond_graph gives a bool",
            lambda call: call.graphs[0].outputs[0].dtype is not BOOL,
        ),
    ),
)


@operator(_LOOP, {(): EXT_CONTROLFLOW})
def while_loop(call: Call, *values: Array) -> tuple[Array, ...]:
    cond_graph, body_graph = call.graphs
    while cond_graph(*values)[0].item():
        values = body_graph(*values)
    return values
