"""A shrunk test as a literal case, or a literal graph, of an ops_info profile."""

import json
import math
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

import msgspec
import numpy as np

from tosavec.explore.shrink.network import Network
from tosavec.explore.shrink.single import Single
from tosavec.explore.shrink.specimen import Specimen
from tosavec.generator.bulk import is_plain
from tosavec.generator.case import Case
from tosavec.generator.cases.literal import literal_cases
from tosavec.generator.cases.origin import Origin
from tosavec.generator.graphs.case import GraphCase
from tosavec.generator.graphs.text import pattern_of, sketch_of
from tosavec.generator.numbers import texts_with_scales
from tosavec.generator.regrading import tolerance_of
from tosavec.operators import Call, Operator
from tosavec.operators.execution.evaluator import bind
from tosavec.operators.families.conversion import as_read
from tosavec.operators.record import Role
from tosavec.schemas.formats.dtypes import Array, DType
from tosavec.schemas.jsonfile import convert
from tosavec.schemas.ops_info import LiteralCase
from tosavec.schemas.profiles import DEFAULT_TIER
from tosavec.schemas.spec import DEFAULT_SPEC, Spec
from tosavec.schemas.suite.compliance import Compliance, Tolerance
from tosavec.schemas.suite.testcase import Test
from tosavec.verify.tolerances import builtin_tolerance

NAME = "shrunk"
_WIDTH = 100


@dataclass(frozen=True)
class OperatorEntry:
    operator: Operator
    case: dict[str, Any]
    tolerance: Tolerance | None
    """Where it was edited."""
    spec: Spec = DEFAULT_SPEC

    def regenerated(self) -> Case:
        """The test that a profile with this entry gives."""
        case = convert(json.loads(json.dumps(self.case)), LiteralCase)
        tolerance = self.tolerance or builtin_tolerance(self.operator)
        origin = Origin(self.operator, self.operator.group, case.tier, tolerance, 0, spec=self.spec)
        return next(literal_cases(origin, case))

    def __str__(self) -> str:
        """A whole profile, which `--ops-info` takes."""
        edited = {"compliance": msgspec.to_builtins(self.tolerance)} if self.tolerance else {}
        return _layout({self.operator.name.lower(): {**edited, "cases": [self.case]}})


@dataclass(frozen=True)
class GraphEntry:
    pattern: dict[str, Any]
    spec: Spec = DEFAULT_SPEC

    def regenerated(self) -> GraphCase:
        """The test that a profile with this entry gives."""
        lines, outputs = self.pattern["graph"], self.pattern["outputs"]
        make = partial(
            sketch_of, lines, DType(self.pattern["types"][0]), {}, outputs, spec=self.spec
        )
        return GraphCase(f"graph_{NAME}", NAME, DEFAULT_TIER, 0, (), make)

    def __str__(self) -> str:
        """A whole profile, which `--ops-info` takes."""
        return _layout({"patterns": {NAME: self.pattern}})


Entry: TypeAlias = OperatorEntry | GraphEntry


def entry_of(specimen: Specimen, test: Test, edited: Compliance | None) -> Entry | None:
    """None for control flow, variables and assertions, which no entry describes."""
    if isinstance(specimen, Single):
        call = specimen.call
        tolerance = tolerance_of(edited, call) if edited else None
        return OperatorEntry(call.operator, _case(specimen), tolerance, call.spec)
    if isinstance(specimen, Network):
        is_described = is_plain(test.graph) and all(call.outputs for call in specimen.calls)
        return GraphEntry(pattern_of(test), test.graph.spec) if is_described else None
    if [node.is_constant for node in specimen.graph.main.nodes] != [True]:
        return None
    call = bind(specimen.graph, specimen.graph.main.nodes[0])
    values = {"values": _numbers(call.dtype, call.output.data)}
    return OperatorEntry(
        call.operator, {"name": NAME, "dtypes": [call.dtype], "attributes": values}, None, call.spec
    )


def with_every_nan(specimen: Specimen) -> Specimen | None:
    """Each value three times in a row, since a case's "nan" is three different NaNs in turn."""
    tensors = specimen.operands
    if not any(np.isnan(t.dtype.widen(t.data)).any() for t in tensors):
        return None
    return specimen.with_data({t.name: np.array(t.data, ndmin=1).repeat(3, -1) for t in tensors})


def _case(specimen: Single) -> dict[str, Any]:
    call = specimen.call
    pairs = call.arguments
    inputs: dict[str, Any] = {}
    for arg, tensor in pairs:
        values = _numbers(tensor.dtype, tensor.data, arg.is_unsigned(call.attributes))
        if arg.is_list:
            inputs.setdefault(arg.name, []).append(values)
        elif not (arg.role is Role.ZERO_POINT and json.dumps(values) == "[0]"):
            inputs[arg.name] = values
    constants = [a.name for a, t in pairs if not a.constant and t.name in specimen.constants]
    case = {
        "name": NAME,
        "dtypes": [call.dtype],
        "types": _open_types(call),
        "attributes": {name: _attribute(call, name) for name in call.operator.attributes},
        "inputs": inputs,
        "constants": list(dict.fromkeys(constants)),
        "dynamic": specimen.is_dynamic,
    }
    return {key: value for key, value in case.items() if value}


def _open_types(call: Call) -> dict[str, DType]:
    """Those that the input's type does not settle, each under its first argument."""
    first = call.operator.variables[0]
    rows = [row for row in call.operator.rows if row.types[first] is call.dtype]
    types: dict[str, tuple[str, DType]] = {}
    for arg, tensor in call.operands:
        if len({row.types.get(arg.type) for row in rows}) > 1:
            types.setdefault(arg.type, (arg.name, tensor.dtype))
    return dict(types.values())


def _attribute(call: Call, name: str) -> Any:
    value = getattr(call.attributes, name)
    return _number(call.dtype, value) if name in call.operator.value_attributes else value


def _numbers(dtype: DType, stored: Array, is_unsigned: bool = False) -> Any:
    def nested(values: Any) -> Any:
        return list(map(nested, values)) if isinstance(values, list) else _number(dtype, values)

    if (scaled := texts_with_scales(dtype, stored)) is not None:
        return scaled.tolist()
    return nested(np.asarray(as_read(dtype, is_unsigned, dtype.widen(stored))).tolist())


def _number(dtype: DType, value: float) -> float | str:
    """The fewest digits that give the value back. JSON has no infinity or NaN."""
    if not dtype.is_float:
        return value
    if not math.isfinite(value):
        return str(float(value))
    if value == 0 and math.copysign(1, value) < 0:
        return "-0.0"  # a tool that rewrites the JSON could lose a number's sign
    if value == int(value) and abs(value) < 1e9:
        return int(value)
    if dtype.is_mx:
        return value  # it has few digits, but its precision depends on its block
    shortened = (float(f"{value:.{digits}g}") for digits in range(1, 18))
    return next(short for short in shortened if dtype.round(np.array(short)) == value)


def _layout(value: Any, indent: str = "") -> str:
    """JSON with a line for each key, but with tensors and short objects on one."""
    flat, inner = json.dumps(value), indent + "  "
    if isinstance(value, dict) and (len(inner + flat) > _WIDTH - 16 or "{" in flat[1:]):
        lines = (f"{inner}{json.dumps(key)}: {_layout(item, inner)}" for key, item in value.items())
        return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
    if isinstance(value, list) and value and isinstance(value[0], dict):
        return "[" + ", ".join(_layout(item, indent) for item in value) + "]"
    if isinstance(value, list) and "(" in flat:  # a graph's lines
        return "[\n" + ",\n".join(inner + json.dumps(line) for line in value) + f"\n{indent}]"
    return flat
