"""The desc.json of a test that we write."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from tosavec.generator.bulk import subject_of, with_data
from tosavec.generator.data.filling import RECIPES
from tosavec.operators import Call
from tosavec.operators.pairs import joined
from tosavec.operators.support import Support
from tosavec.schemas.errors import choose
from tosavec.schemas.formats.dtypes import Array
from tosavec.schemas.graph import Graph
from tosavec.schemas.selection import GRAPH
from tosavec.schemas.suite.bundles import is_bundle, members_of
from tosavec.schemas.suite.compliance import Compliance, Mode, Tolerance
from tosavec.schemas.suite.descriptor import (
    DESCRIPTOR_VERSION,
    ComplianceTable,
    Descriptor,
    Details,
    Meta,
    Requirements,
)
from tosavec.schemas.suite.testcase import GRAPH_FILE, Recipe, Test
from tosavec.verify.ranges.outputs import is_exact
from tosavec.verify.tolerances import DotData, compliance_entries, compliance_of


@dataclass(frozen=True)
class Broken:
    """The rule that a negative test breaks."""

    rule: str
    text: str


def descriptor_of(
    graph: Graph,
    op: str,
    support: Support,
    tags: Sequence[str],
    compliance: Mapping[str, Compliance] = {},
    broken: Broken | None = None,
) -> Descriptor:
    main = graph.main
    outputs = [main.tensors[name] for name in main.outputs]
    acc_types = [node.attributes.acc_type for node in main.nodes if node.op == op]
    needs_bounds = any(one.kind.needs_bounds_file for one in compliance.values())
    return Descriptor(
        GRAPH_FILE,
        main.inputs,
        tuple(f"{name}.npy" for name in main.inputs),
        main.outputs,
        tuple(f"{name}.npy" for name in main.outputs),
        DESCRIPTOR_VERSION,
        expected_failure=bool(broken),
        expected_failure_desc=f"{op} needs that {broken.text}" if broken else None,
        tag=tuple(tags),
        test_requirements=Requirements(support.profiles, support.extensions, needs_bounds),
        test_details=Details(
            op,
            tuple(tensor.dtype.element.name for tensor in outputs),
            tuple(tensor.shape for tensor in outputs),
            tuple(acc_type.name for acc_type in acc_types if acc_type),
            broken.rule if broken else None,
        ),
        meta=Meta(ComplianceTable(dict(compliance), DESCRIPTOR_VERSION) if compliance else None),
    )


def compliance_table(test: Test, tolerance: Tolerance) -> dict[str, Compliance]:
    """How each output of a generated test is graded. The test may be lazy."""
    if test.negative:
        return {}
    if test.op == GRAPH:
        return graph_compliance(test.graph)
    if is_bundle(test):
        tables = (compliance_table(member, tolerance) for member in members_of(test))
        return {name: entry for table in tables for name, entry in table.items()}
    call = subject_of(test)
    if not call:
        return _exact(test.graph)

    def first_input() -> Array:
        full, name = with_data(test) if test.lazy else test, call.inputs[0].name
        return full.inputs[name] if name in full.inputs else full.graph.main.tensors[name].data

    assert test.recipe
    data = dot_data(joined(call), test.recipe)
    return compliance_entries(call, lambda c, t: compliance_of(c, t, tolerance, first_input, data))


def graph_compliance(graph: Graph) -> dict[str, Compliance]:
    """No mode of desc.json describes a sequence of inexact operators, so that has none."""
    return _exact(graph) if is_exact(graph) else {}


def _exact(graph: Graph) -> dict[str, Compliance]:
    outputs = (graph.main.tensors[name] for name in graph.main.outputs)
    return {t.name: Compliance(Mode.EXACT, t.dtype.name, t.shape) for t in outputs}


def dot_data(call: Call, recipe: Recipe) -> DotData:
    """What the recipe's data is like, once its fixed values have replaced some."""
    data = RECIPES[choose(recipe.name, RECIPES, "data recipe")].data
    if data.has_infinity and not any(tensor.dtype.has_infinity for tensor in call.inputs):
        data = replace(data, has_infinity=False)
    terms = [*call.inputs[:2], *(call.inputs[at] for at in call.data_positions)]  # and the bias
    if any(tensor.name in recipe.fixed for tensor in terms):
        data = replace(data, data_set=-1, exact=False)
    fixed = {text.lstrip("+-") for texts in recipe.fixed.values() for text in texts}
    if "nan" in fixed:
        data = replace(data, has_nan=True)
    return replace(data, has_infinity=True) if "inf" in fixed else data
