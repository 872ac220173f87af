"""What each TOSA operator means: signature, type rows, rules, output shape and reference."""

from collections.abc import Mapping

from tosavec.operators.call import Call
from tosavec.operators.errors import IllegalGraph, Unpredictable
from tosavec.operators.families import (  # noqa: F401  (each module registers its family)
    binary,
    control_flow,
    conversion,
    convolution,
    fft,
    image,
    indexing,
    layout,
    nodes,
    pooling,
    reduction,
    unary,
)
from tosavec.operators.record import REGISTRY, Operator
from tosavec.schemas.graph.wire import OPS_1_0, OPS_1_1
from tosavec.schemas.spec import DRAFT_SPEC, TOSA_1_1, Spec


class _Operators(dict[str, Operator]):
    def __missing__(self, name: str) -> Operator:
        if name not in OPS_1_1.split():
            raise KeyError(name)
        return operators_for(DRAFT_SPEC)[name]


OPERATORS: dict[str, Operator] = _Operators({name: REGISTRY[name] for name in OPS_1_0.split()})
"""Those of TOSA 1.0 by upper-case name, in the specification's order.

Indexing also finds an operator that only 1.1 has, so any node's arguments and kind can be looked up
here. Types, rules, attributes and tolerances differ between versions: those need `operators_for`.
"""


def operators_for(spec: Spec) -> Mapping[str, Operator]:
    """That version's records. Those of TOSA 1.1 are loaded only for a graph that needs them."""
    if not spec.has(TOSA_1_1):
        return OPERATORS
    from tosavec.operators.tosa_1_1 import RECORDS

    return RECORDS


__all__ = ["OPERATORS", "Call", "IllegalGraph", "Operator", "Unpredictable", "operators_for"]
