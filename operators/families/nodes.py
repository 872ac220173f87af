"""Constants, IDENTITY, variables and CUSTOM."""

from dataclasses import replace

from tosavec.operators.access import SAME_PLACE
from tosavec.operators.call import Call
from tosavec.operators.families.shorthand import data_arg, list_arg
from tosavec.operators.record import Arg, OperatorKind, Role, Rule, Traits, Zero, operator
from tosavec.operators.rules import same_shape
from tosavec.operators.support import (
    BOOL,
    BOTH,
    EXT_INT4,
    EXT_INT16,
    EXT_VARIABLE,
    F16,
    F32,
    FLOATS,
    FP,
    FP8S,
    I4,
    I8,
    I48,
    INT,
    INTS,
)
from tosavec.schemas.errors import BadInput
from tosavec.schemas.formats.dtypes import Array, DType

EVERY_TYPE = {BOOL: BOTH, I4: EXT_INT4, **dict.fromkeys(INTS, BOTH), I48: EXT_INT16}
EVERY_TYPE |= FP8S | FLOATS


def _values(call: Call) -> Array:
    if call.output.data is None:
        raise BadInput(f"the constant {call.output.name} has no data")
    return call.output.data


_COPY = Traits(
    group="data_nodes",
    family="node",
    inputs=(data_arg("input1"),),
    outputs=(data_arg("output"),),
    shape=same_shape,
    access=SAME_PLACE,
    zero=Zero.KEPT,
    moves_data=True,
)
_SOURCE = replace(_COPY, inputs=(), shape=None, access=None, variables=())
_CONSTANT = replace(
    _SOURCE,
    kind=OperatorKind.CONSTANT,
    outputs=(data_arg("output", "out_t"),),
    variables=("out_t",),
)
_CONSTANT_SHAPE = replace(
    _SOURCE,
    kind=OperatorKind.CONSTANT,
    group="shape",
    family=None,
    outputs=(Arg("output", Role.SHAPE, DType.SHAPE),),
)
operator(_CONSTANT, EVERY_TYPE, "CONST")(_values)
operator(_CONSTANT_SHAPE, {(): BOTH}, "CONST_SHAPE")(_values)


@operator(_COPY, EVERY_TYPE)
def identity(call: Call, x: Array) -> Array:
    return x


# On the wire a variable is a tensor: the output of a write and the input of a read. The
# evaluator keeps its value, so that both are copies.
_VARIABLE_TYPES = {I8: INT & EXT_VARIABLE, F16: FP & EXT_VARIABLE, F32: FP & EXT_VARIABLE}
_MATCHES = Rule(
    "VariableMismatch",
    "the value has the shape of its variable",
    lambda call: call.inputs[0].shape != call.output.shape,
    is_level=True,  # a REQUIRE
)

_DECLARED = (list_arg("declared", "in_t"),)
_VARIABLE = replace(
    _SOURCE, group="variable", family="variable", kind=OperatorKind.VARIABLE, variables=("in_t",)
)


@operator(replace(_VARIABLE, inputs=_DECLARED, outputs=_DECLARED, declares=True), _VARIABLE_TYPES)
def variable(call: Call) -> tuple[()]:
    return ()


def _variable_access(name: str, source: str, target: str, type_variable: str) -> None:
    traits = replace(
        _VARIABLE,
        inputs=(data_arg(source, type_variable),),
        outputs=(data_arg(target, type_variable),),
        variables=(type_variable,),
        rules=(_MATCHES,),
    )
    operator(traits, _VARIABLE_TYPES, name)(identity)


_variable_access("VARIABLE_WRITE", "input1", "variable", "in_t")
_variable_access("VARIABLE_READ", "variable", "output1", "out_t")
_CUSTOM = replace(
    _SOURCE,
    group="custom",
    family=None,
    kind=OperatorKind.CUSTOM,
    inputs=(list_arg("input_list"),),
    outputs=(list_arg("output_list"),),
    moves_data=False,
)


@operator(_CUSTOM, {(): BOTH})
def custom(call: Call, *inputs: Array) -> Array:
    name = f"{call.attributes.domain_name}.{call.attributes.operator_name}"
    raise BadInput(f"CUSTOM operator {name} has no defined result, so it cannot be graded")
