"""The rules that every operator shares, and the check of a call against all of its rules."""

from collections.abc import Callable, Iterable
from functools import cache

from tosavec.operators.call import Call
from tosavec.operators.errors import BeyondLevel, IllegalGraph
from tosavec.operators.record import Arg, Operator, Role, Rule
from tosavec.operators.support import I8, TypeRow
from tosavec.schemas.formats.dtypes import DType, Shape
from tosavec.schemas.formats.table import BLOCK_SIZE

MEANINGLESS = (ArithmeticError, AssertionError, LookupError, TypeError, ValueError)
"""What a rule or a shape function may raise for a call that breaks an earlier rule."""

_ACCUMULATOR = Arg("acc_type", Role.DATA, "acc_t")


def type_row(call: Call) -> TypeRow | None:
    """The supported row that the call's types match."""
    types = tuple([tensor.dtype for _, tensor in call.operands])
    counts = len(call.inputs), len(call.outputs)
    return _matching_row(call.operator, counts, types, call.attributes.acc_type)


def accumulator_type(call: Call) -> DType:
    """What a legal call computes its results in."""
    row = type_row(call)
    assert row
    return row.types.get("acc_t", call.output.dtype)


@cache
def _matching_row(
    operator: Operator, counts: tuple[int, int], types: tuple[DType, ...], acc_type: DType | None
) -> TypeRow | None:
    inputs, outputs = counts
    args = operator.input_args(inputs)[:inputs] + operator.output_args(outputs)[:outputs]
    given: list[tuple[Arg, DType | None]] = list(zip(args, types, strict=True))
    if "acc_type" in operator.attributes:
        given.append((_ACCUMULATOR, acc_type))
    has_scales = any(arg.holds_scales for arg in args)

    def allows(row: TypeRow, arg: Arg, dtype: DType | None) -> bool:
        if isinstance(arg.type, DType) or arg.type in row.types:
            return dtype is arg.type_in(row.types)
        return dtype is not DType.SHAPE

    rows = (row for row in operator.rows if ("scale_t" in row.types) == has_scales)
    return next((row for row in rows if all(allows(row, *pair) for pair in given)), None)


def _wrong_rank(call: Call) -> bool:
    for arg, tensor in call.operands:
        rank = len(tensor.shape)
        if rank != len(arg.axes_of(tensor)) if arg.dims else rank < arg.min_rank:
            return True
    return False


def _dimension_mismatch(call: Call) -> bool:
    sizes: dict[str, int] = {}
    for arg, tensor in call.operands:
        if arg.dims:
            for name, size in zip(arg.axes_of(tensor), tensor.shape, strict=True):
                wanted = int(name) if name.isdigit() else sizes.setdefault(name, size)
                if size != wanted and name != "*":
                    return True
    return False


def _has_empty_tensor(call: Call) -> bool:
    for tensor in call.inputs + call.outputs:
        for size in tensor.shape:
            if size < 1 and tensor.dtype is not DType.SHAPE:
                return True
    return False


def _wrong_output_shape(call: Call) -> bool:
    assert call.operator.shape
    return [tensor.shape for tensor in call.outputs] != list(call.operator.shape(call))


def _longest_list(call: Call) -> int:
    fixed = sum(not arg.is_list for arg in call.operator.inputs)
    return max(len(call.inputs) - fixed, len(call.outputs))


def level(name: str, text: str, values: Callable[[Call], Iterable[int]], limit: str) -> Rule:
    """`limit` names a field of the level."""

    def broken(call: Call) -> object:
        return max(values(call), default=0) > getattr(call.spec.level, limit)

    return Rule(name, f"{text} is at most {{{limit}}}", broken, is_level=True)


def at_least(name: str, attribute: str, least: int) -> Rule:
    return Rule(
        name,
        f"{attribute} is at least {least}",
        lambda call: min(getattr(call.geometry, attribute)) < least,
    )


def lengths(**expected: int) -> Rule:
    return Rule(
        "WrongAttributeLength",
        ", ".join(f"{name} has {count} values" for name, count in expected.items()),
        lambda call: any(len(getattr(call.attributes, k)) != n for k, n in expected.items()),
    )


def zero_point(rule: str, name: str) -> Rule:
    return Rule(
        rule,
        f"{name} is zero unless its type is int8",
        lambda call: call[name].dtype is not I8 and call.values(name)[0] != 0,
    )


def same_shape(call: Call) -> list[Shape]:
    return [call.inputs[0].shape]


AXIS_RULES = (
    Rule("AxisSmallerZero", "axis is not negative", lambda call: call.attributes.axis < 0),
    Rule(
        "AxisLargerRank",
        "axis is below the input's rank",
        lambda call: call.attributes.axis >= call.inputs[0].rank,
    ),
)
_INPUT_LIST = Rule(
    "WrongInputList",
    "the operator has its number of inputs",
    lambda call: len(call.inputs) != len(call.operator.input_args(len(call.inputs))),
)
_OUTPUT_LIST = Rule(
    "WrongOutputList",
    "the operator has its number of outputs",
    lambda call: len(call.outputs) != len(call.operator.output_args(len(call.outputs))),
)
_TYPES = Rule("WrongType", "the types form a supported row", lambda call: not type_row(call))
_RANKS = Rule("WrongRank", "each operand has a rank that its argument allows", _wrong_rank)
_DIMENSIONS = Rule("DimensionMismatch", "dimensions of one name agree", _dimension_mismatch)
WHOLE_BLOCKS = Rule(
    "PartialBlock",
    f"a block-scaled tensor's last dimension is a multiple of {BLOCK_SIZE}",
    lambda call: any(t.dtype.is_block_scaled and not t.has_whole_blocks for _, t in call.operands),
)
_ENUMS = Rule(
    "UnknownEnumValue",
    "each enumerated attribute has one of its values",
    lambda call: any(getattr(call.attributes, name) is None for name in call.operator.attributes),
)
_OUTPUT_SHAPE = Rule(
    "OutputShapeMismatch", "the output has the shape that the inputs give", _wrong_output_shape
)
_EMPTY = Rule(
    "EmptyTensor",
    "every dimension is at least 1: TOSA forbids empty tensors",
    _has_empty_tensor,
    is_level=True,
)
_MAX_RANK = level("MaxRank", "rank", lambda c: [t.rank for t in c.inputs + c.outputs], "max_rank")
_MAX_LIST = level(
    "MaxTensorListSize", "a list's length", lambda c: [_longest_list(c)], "max_tensor_list_size"
)


@cache
def rules_of(operator: Operator) -> tuple[Rule, ...]:
    """Every rule that a call of this operator can break, in the order of checking."""
    args = operator.inputs + operator.outputs
    named = [name for arg in args for name in arg.axes if name != "*"]
    rules = {
        _EMPTY: True,
        _MAX_RANK: True,
        _MAX_LIST: any(arg.is_list for arg in args),
        _INPUT_LIST: not any(arg.is_list and not i for i, arg in enumerate(operator.inputs)),
        _OUTPUT_LIST: not any(arg.is_list for arg in operator.outputs),
        _TYPES: True,
        _RANKS: any(arg.min_rank or (arg.dims and arg.type is not DType.SHAPE) for arg in args),
        _DIMENSIONS: len(set(named)) < len(named) or any(map(str.isdigit, named)),
        WHOLE_BLOCKS: operator.has_blocks and not operator.is_paired,
        _ENUMS: any(name.endswith("mode") for name in operator.attributes),
        **dict.fromkeys(operator.rules, True),
        _OUTPUT_SHAPE: operator.shape is not None and not _inputs_name_the_outputs(operator),
    }
    return tuple(rule for rule, applies in rules.items() if applies)


def _inputs_name_the_outputs(operator: Operator) -> bool:
    """Then the agreement of named dimensions already fixes the outputs' shapes."""
    given = {name for arg in operator.inputs for name in arg.axes} - {"*"}
    return all(
        arg.axes and not arg.batched and given.issuperset(arg.axes) for arg in operator.outputs
    )


def first_broken(call: Call) -> Rule | None:
    for rule in rules_of(call.operator):
        if rule.broken(call):
            return rule
    return None


def check(call: Call) -> None:
    """Raise IllegalGraph or Unpredictable if the call breaks a rule that needs no bulk data."""
    if rule := first_broken(call):
        text = f"{call.operator.name} needs that {rule.worded(call.spec)}"
        raise BeyondLevel(text) if rule.is_level else IllegalGraph(rule.name, text)
