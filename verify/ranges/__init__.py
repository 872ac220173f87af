"""The values that a graph of several operators may give, carried along each of its edges."""

from collections.abc import Mapping

from tosavec.operators.execution.evaluator import evaluate
from tosavec.schemas.formats.dtypes import Array
from tosavec.schemas.graph import Graph
from tosavec.verify.ranges.outputs import outputs_around


def bluntness(
    graph: Graph,
    inputs: Mapping[str, Array],
    may_be_uniform: bool = False,
    results: Mapping[str, Array] | None = None,
) -> str:
    """Empty if each output is decided and fails when zeroed, negated or rolled; else the reason.

    With `may_be_uniform`, a change that leaves an output's values as they are does not count.
    Without the reference's `results`, it runs the evaluator, and raises what that raises.
    """
    outputs = outputs_around(results or evaluate(graph, inputs), graph, inputs, graph.main.outputs)
    return next(filter(None, (output.bluntness(may_be_uniform) for output in outputs)), "")
