"""Makes a specimen a test that every implementation which the specification allows can pass."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache, partial

from tosavec.explore.shrink.network import Network
from tosavec.explore.shrink.single import Single
from tosavec.explore.shrink.specimen import Specimen
from tosavec.explore.shrink.whole import Illegal
from tosavec.generator.data.dot_product import DATA_SETS
from tosavec.generator.descriptors import descriptor_of, graph_compliance
from tosavec.generator.regrading import (
    regraded,
    regraded_whole,
    result_depends_on_method,
    with_compliance,
)
from tosavec.operators import IllegalGraph, Unpredictable
from tosavec.operators.execution.evaluator import Patch, evaluate
from tosavec.operators.facts import data_types
from tosavec.operators.rules import check
from tosavec.runner.backends.builtin import compute
from tosavec.schemas.errors import BadInput
from tosavec.schemas.selection import GRAPH
from tosavec.schemas.suite.compliance import Compliance
from tosavec.schemas.suite.testcase import Test
from tosavec.verify import grade
from tosavec.verify.tolerances import compliance_entries
from tosavec.verify.variants import Variant, variants_for


@dataclass(frozen=True, eq=False)
class Examiner:
    """Grades specimens as the original test was graded."""

    original: Test
    given: Compliance | None
    """The original's, if that is one operator. One taken from a graph gets the specification's."""

    @property
    def data_set(self) -> int:
        """Appendix A's data set that the original holds, or -1."""
        info = self.given and self.given.dot_product_info
        return info.s if info and 0 <= info.s < len(DATA_SETS) else -1

    def test_of(self, specimen: Specimen) -> Test | None:
        """None if the specimen breaks a REQUIRE, or other rules than the original does."""
        if isinstance(specimen, Illegal):
            return self._of_illegal(specimen)
        if isinstance(specimen, Single) and specimen.has_too_few_results:
            return None
        graph, inputs = specimen.build()
        try:
            if isinstance(specimen, Single):
                check(specimen.call)
            evaluate(graph, inputs)
            test = Test(self.original.name, graph, self.original.descriptor, inputs)
            if isinstance(specimen, Single):
                return self._of_operator(test, specimen)
            if isinstance(specimen, Network):
                return self._of_network(test, specimen)
            return regraded_whole(test)
        except (IllegalGraph, Unpredictable, BadInput):
            return None

    def _of_operator(self, test: Test, specimen: Single) -> Test:
        graph, call, tags = test.graph, specimen.call, test.descriptor.tag
        call = replace(call, outputs=tuple(graph.main.tensors[name] for name in graph.main.outputs))
        compliance = compliance_entries(
            call, partial(regraded, self.given, data_set=specimen.data_set)
        )
        descriptor = descriptor_of(graph, call.operator.name, specimen.support, tags, compliance)
        return replace(test, descriptor=descriptor)

    def _of_network(self, test: Test, specimen: Network) -> Test:
        graph, tags = test.graph, test.descriptor.tag
        descriptor = descriptor_of(graph, GRAPH, specimen.support, tags, graph_compliance(graph))
        return replace(test, descriptor=descriptor)

    def _of_illegal(self, specimen: Illegal) -> Test | None:
        old = self.original
        if specimen.rules != Illegal(old.graph, old.inputs, old.graph).rules:
            return None
        return with_compliance(Test(old.name, specimen.graph, old.descriptor, specimen.inputs), {})

    def fails_a_legal_variant(self, test: Test) -> bool:
        """Whether a legal variant that passed the original does not pass this test."""
        ops = {node.op for block in test.graph.blocks.values() for node in block.nodes}
        return not test.negative and any(
            not _passes(variant.patch, test) and _passes_original(variant.name, self.original)
            for variant in variants_for(self.original.graph.spec).values()
            if _applies(variant, ops, test)
        )


def _applies(variant: Variant, ops: set[str], test: Test) -> bool:
    dtypes = set(data_types(test.graph))
    return any(
        op in ops and (not row.types or dtypes & {*row.types.values()}) for op, row in variant.rows
    )


@lru_cache(maxsize=2)
def can_be_passed(test: Test) -> bool:
    """Not so for a graph where even the reference's outputs are undecided."""
    return _passes(None, test)


def _passes(patch: Patch | None, test: Test) -> bool:
    with suppress(BadInput):  # outputs that cannot be graded are no pass
        return grade(test, compute(test, patch)).passed
    return False


@lru_cache(maxsize=64)
def _passes_original(variant: str, original: Test) -> bool:
    return _passes(variants_for(original.graph.spec)[variant].patch, original)


def depends_on_method(specimen: Specimen) -> bool:
    """Whether a legal order or algorithm could give a result that the bound does not allow for."""
    return isinstance(specimen, Single) and result_depends_on_method(specimen.call)
