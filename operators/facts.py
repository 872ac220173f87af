"""What the operator records say about a whole test."""

import math

from tosavec.operators import OPERATORS, operators_for
from tosavec.operators.record import Role
from tosavec.schemas.formats.dtypes import DType
from tosavec.schemas.graph import Graph, wire
from tosavec.schemas.profiles import DEFAULT_TIER, PROFILES, TIERS
from tosavec.schemas.selection import GRAPH, Facts
from tosavec.schemas.spec import LEVEL_8K, LEVEL_NONE, TOSA_1_1
from tosavec.schemas.suite.descriptor import Requirements
from tosavec.schemas.suite.testcase import LEVEL_NONE_TAG, TIER_TAG, Test


def facts_of(test: Test) -> Facts:
    """A test that states no requirements or tier belongs to both profiles, and is standard."""
    needs = test.descriptor.test_requirements or Requirements(PROFILES)
    tags, details = [tag.lower() for tag in test.descriptor.tag], test.descriptor.test_details
    return Facts(
        test.name,
        test.op,
        tuple(map(str, data_types(test.graph))),
        tuple(map(str.lower, needs.profiles_supported)),
        tuple(map(str.lower, needs.extensions_required)),
        test.negative,
        next((tier for tier in TIERS if TIER_TAG + tier in tags), DEFAULT_TIER),
        size=sum(map(math.prod, details.output_shapes)) if details else 0,
        level=_only_level(test),
        operators=operators_of(test.graph) if test.op == GRAPH else (),
        version=str(test.graph.spec.version),
    )


def _only_level(test: Test) -> str | None:
    """A graph that breaks a limit of level 8K may be valid at level none."""
    if LEVEL_NONE_TAG in test.descriptor.tag:
        return LEVEL_NONE.name
    details = test.descriptor.test_details
    operator = operators_for(test.graph.spec).get(test.op)
    rules = operator.rules if test.negative and operator else ()
    broken = [rule for rule in rules if details and rule.name == details.ERRORIF]
    return LEVEL_8K.name if any(rule.depends_on_level for rule in broken) else None


def operators_of(graph: Graph) -> tuple[str, ...]:
    return tuple(dict.fromkeys(node.op for node in graph.operations))


def feature_of_1_1(graph: Graph) -> str:
    """An operator, a type or an attribute in it that TOSA 1.0 has no name for; if there is one."""
    found = [node.op for node in graph.operations if node.op not in OPERATORS]
    found += [str(tensor.dtype) for tensor in graph.tensors if tensor.dtype.since >= TOSA_1_1]
    for node in graph.operations:
        later = (field.name for field in wire.TABLES[node.op] if field.since >= TOSA_1_1)
        found += [f"{node.op} with {name}" for name in later if getattr(node.attributes, name)]
    return found[0] if found else ""


def data_types(graph: Graph) -> tuple[DType, ...]:
    """The types of the main block's data inputs and outputs, each once."""
    main, names = graph.main, []
    for node in main.nodes:
        args = OPERATORS[node.op].input_args(len(node.inputs))
        names += [n for arg, n in zip(args, node.inputs, strict=False) if arg.role is Role.DATA]
    tensors = (main.tensors.get(name) for name in (*names, *main.outputs))
    return tuple(dict.fromkeys(t.dtype for t in tensors if t and t.dtype is not DType.SHAPE))


def is_unsigned(graph: Graph, name: str) -> bool:
    """Whether an operator reads or writes this tensor of the main block as unsigned."""
    for node in graph.main.uses.get(name, ()):
        operator = operators_for(graph.spec)[node.op]
        for args, names in ((operator.inputs, node.inputs), (operator.outputs, node.outputs)):
            for arg, own in zip(args, names, strict=False):
                if own == name and arg.is_unsigned(node.attributes):
                    return True
    return False
