"""Tests that a profile writes out in full."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from msgspec import structs

from tosavec.generator.building.builder import graph_of
from tosavec.generator.building.draft import outputs_in, with_inferred_outputs
from tosavec.generator.case import Case
from tosavec.generator.cases import naming
from tosavec.generator.cases.literal_values import attributes_of, by_name, tensor_of
from tosavec.generator.cases.origin import Origin, check_call, chosen_rows, fixed_values, support_of
from tosavec.generator.limits.fit import FITTED, with_constants
from tosavec.generator.numbers import BITS, stored_values
from tosavec.operators import Call, IllegalGraph, Operator, Unpredictable
from tosavec.operators.execution.step import Step
from tosavec.operators.families.conversion import as_read
from tosavec.operators.families.shorthand import data_arg
from tosavec.operators.record import Arg, OperatorKind
from tosavec.operators.support import BOTH, EXT_DYNAMIC, TypeRow
from tosavec.schemas.errors import BadInput, blaming, choose
from tosavec.schemas.formats.dtypes import DType
from tosavec.schemas.graph import Attributes, ResizeMode, Tensor
from tosavec.schemas.ops_info import LiteralCase, file_name
from tosavec.schemas.spec import Version
from tosavec.schemas.suite.compliance import Mode
from tosavec.verify.tolerances import tolerance_for


def literal_cases(origin: Origin, literal: LiteralCase) -> Iterator[Case]:
    """One case for each of its types, proved legal and checked against what it expects."""
    operator = origin.operator
    if operator.kind not in (OperatorKind.PLAIN, OperatorKind.CONSTANT):
        raise BadInput(f"a case is one operator on its inputs, which {operator.name} cannot be")
    if not literal.dtypes:
        raise BadInput("dtypes names no type")
    name = file_name(literal.name, "name")
    for text in literal.dtypes:
        with blaming("dtypes"):
            rows = chosen_rows(operator, [text])
        call, row = _first_legal(operator, literal, rows)
        call = replace(call, spec=origin.spec)
        with blaming(f"with {row.dtype}"):
            _check_result(origin, call, literal.expected)
        yield _case(origin, literal, name, call, row)


def _first_legal(
    operator: Operator, literal: LiteralCase, rows: list[TypeRow]
) -> tuple[Call, TypeRow]:
    """Of the rows that fit, the oldest, with the fewest extensions and then the widest types."""
    dtype, errors = rows[0].dtype, []
    with blaming(f"with {dtype}"):
        given = dict(literal.attributes)
        if operator.kind is OperatorKind.CONSTANT:  # its one attribute is a tensor
            literal, given = structs.replace(literal, inputs=literal.inputs | given), {}
        attributes = attributes_of(operator, dtype, given)
        for row in sorted(_rows_that_match(operator, literal, attributes, rows), key=_plainness):
            try:
                return _call(operator, literal, attributes, row), row
            except BadInput as error:
                errors.append(error)
        raise errors[0]


def _plainness(row: TypeRow) -> tuple[Version, int, int]:
    bits = sum(dtype.bits for dtype in row.types.values())
    return row.support.since, len(row.support.extensions), -bits


def _rows_that_match(
    operator: Operator, literal: LiteralCase, attributes: Attributes, rows: list[TypeRow]
) -> list[TypeRow]:
    variables = {a.name: a.type for a in operator.inputs + operator.outputs}
    variables = {name: t for name, t in variables.items() if t in operator.variables}
    with blaming("types"):
        named = by_name(literal.types, variables, "argument")
        wanted = [(name, variables[name], DType.parse(text)) for name, text in named.items()]
    if attributes.acc_type:
        wanted.append(("acc_type", "acc_t", attributes.acc_type))
    if attributes.mode and rows[0].dtype.is_int:
        keeps_type = attributes.mode is ResizeMode.NEAREST
        rows = [row for row in rows if (row.types["out_t"] is row.dtype) == keeps_type]
    for name, variable, dtype in wanted:
        have = dict.fromkeys(row.types[variable] for row in rows)
        if dtype not in have:
            raise BadInput(f"{name} cannot be {dtype}; choose from {', '.join(have)}")
        rows = [row for row in rows if row.types[variable] is dtype]
    return rows


def _call(operator: Operator, literal: LiteralCase, attributes: Attributes, row: TypeRow) -> Call:
    if "acc_type" in operator.attributes:
        attributes = replace(attributes, acc_type=row.types["acc_t"])
    types = {**operator.attribute_types(attributes), **row.types}
    args = operator.inputs or (data_arg("values", "out_t"),)
    with blaming("inputs"):
        given = by_name(literal.inputs, [arg.name for arg in args], "input")
    tensors: list[Tensor] = []
    for arg in args:
        if arg.omittable and not row.is_block_scaled and arg.name not in given:
            continue
        with blaming(f"inputs.{arg.name}"):
            tensors += _operands(operator, arg, arg.type_in(types), given, attributes)
    if not operator.inputs:
        call = Call(operator, attributes, (), tuple(tensors))
    else:
        outputs = outputs_in(operator, row, types, tensors[0].shape)
        call = with_inferred_outputs(Call(operator, attributes, tuple(tensors), outputs))
    check_call(call)
    return call


def _operands(
    operator: Operator, arg: Arg, dtype: DType, given: Mapping[str, Any], attributes: Attributes
) -> list[Tensor]:
    if arg.name not in given and not arg.optional:
        raise BadInput(f"{operator.name} needs this, but it is missing")
    value = given.get(arg.name, 0)
    if arg.is_list and not (isinstance(value, list | tuple) and value):
        raise BadInput("takes a list of one or more tensors")
    if arg.constant and not isinstance(value, list | tuple):
        value = [value]
    is_unsigned = arg.is_unsigned(attributes)
    values = value if arg.is_list else [value]
    tensors = [tensor_of(arg.name, dtype, one, is_unsigned) for one in values]
    if dtype is DType.SHAPE and tensors[0].rank != 1:
        raise BadInput("takes a flat list of whole numbers")
    return tensors


def _check_result(origin: Origin, call: Call, expected: Mapping[str, Any]) -> None:
    step = Step(call, tuple(tensor.data for tensor in call.inputs))
    try:
        results = step.outputs if call.inputs else (call.output.data,)
    except (IllegalGraph, Unpredictable) as error:
        raise BadInput(f"TOSA defines no result for these values: {error}") from None
    if (
        tolerance_for(call, origin.tolerance).mode is Mode.RELATIVE
        and not np.isfinite(step.wide[0]).all()
    ):
        raise BadInput(f"{call.operator.name} has no bound for infinite or NaN inputs")
    with blaming("expected"):
        expected = by_name(expected, [arg.name for arg in call.operator.outputs], "output")
    args = call.operator.output_args(len(call.outputs))
    for arg, tensor, result in zip(args, call.outputs, results, strict=True):
        if arg.name in expected:
            with blaming(f"expected.{arg.name}"):
                _compare(
                    tensor.holding(result), expected[arg.name], arg.is_unsigned(call.attributes)
                )


def _compare(reference: Tensor, expected: Any, is_unsigned: bool) -> None:
    """Both are rounded to the output's type. Any NaN equals any other, and so do the zeros."""
    dtype = reference.dtype
    given = tensor_of(reference.name, dtype, expected, is_unsigned)
    if given.shape != reference.shape:
        raise BadInput(f"has shape {list(given.shape)}, but the output is {reference}")
    ours, theirs = (as_read(dtype, is_unsigned, dtype.widen(t.data)) for t in (reference, given))
    differs = (ours != theirs) & ~(np.isnan(ours) & np.isnan(theirs))
    if differs.any():
        index = [int(i) for i in np.argwhere(differs)[0]]
        want, got = (dtype.show(np.asarray(side)[*index]) for side in (theirs, ours))
        raise BadInput(f"is {want} at {index}, but the reference gives {got}")


def _case(origin: Origin, literal: LiteralCase, name: str, call: Call, row: TypeRow) -> Case:
    """Data inputs stay out of the graph, even constant ones: their values go in the recipe."""
    data = {position: call.inputs[position].name for position in call.data_positions}
    with blaming("constants"):
        chosen = {choose(text, data.values(), "data input") for text in literal.constants}
    bare = tuple(t.holding(None) if i in data else t for i, t in enumerate(call.inputs))
    constants = [position for position in data if data[position] in chosen]
    graph, fixed, names = graph_of(replace(call, inputs=bare), constants, literal.dynamic)
    is_dynamic = bool(fixed)
    fixed |= {names[position]: call.inputs[position] for position in data}
    if not call.inputs:
        fixed[graph.main.outputs[0]] = call.output
    first = (call.inputs or call.outputs)[0]
    words = [naming.shape_word(first.shape), *naming.type_words(call.operator, row), name]
    support = support_of(call) & (EXT_DYNAMIC if is_dynamic else BOTH)
    if origin.device and (adapted := with_constants(origin.device, graph)).main != graph.main:
        graph, words = adapted, [*words, FITTED]
    return origin.case(words, support, graph, "literal", _texts(fixed))


def _texts(tensors: Mapping[str, Tensor]) -> dict[str, tuple[str, ...]]:
    """The values for the recipe. A NaN that "nan" would not bring back is given by its bits."""
    texts = fixed_values(tensors)
    for name, tensor in tensors.items():
        dtype = tensor.dtype
        if dtype.is_block_scaled:
            continue
        wanted = np.asarray(tensor.data).ravel().view(dtype.raw).tolist()
        plain = stored_values(dtype, texts[name]).view(dtype.raw).tolist()
        texts[name] = tuple(
            text if bits == given else f"{BITS}0x{bits:0{dtype.bits // 4}x}"
            for text, bits, given in zip(texts[name], wanted, plain, strict=True)
        )
    return texts
