"""Makes a specimen a test that every implementation which the specification allows can pass."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from msgspec import structs

from tosavec.explore.shrink.network import Network
from tosavec.explore.shrink.single import Single
from tosavec.explore.shrink.specimen import Specimen
from tosavec.explore.shrink.whole import Illegal
from tosavec.generator.building.cuts import data_of
from tosavec.generator.data.dot_product import DATA_SETS
from tosavec.generator.descriptors import descriptor_of, graph_compliance
from tosavec.generator.families import family_of
from tosavec.operators import Call, IllegalGraph, Unpredictable
from tosavec.operators.execution.evaluator import Patch, evaluate
from tosavec.operators.facts import data_types
from tosavec.operators.rules import check
from tosavec.runner.backends.builtin import compute
from tosavec.schemas.errors import BadInput
from tosavec.schemas.graph import Tensor
from tosavec.schemas.selection import GRAPH
from tosavec.schemas.suite.compliance import Compliance, Mode, Tolerance
from tosavec.schemas.suite.descriptor import (
    DESCRIPTOR_VERSION,
    ComplianceTable,
    Meta,
)
from tosavec.schemas.suite.testcase import Test
from tosavec.verify import grade
from tosavec.verify.tolerances import DotData, builtin_tolerance, compliance_of
from tosavec.verify.variants import VARIANTS, Variant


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
            return self._of_whole(test)
        except (IllegalGraph, Unpredictable, BadInput):
            return None

    def _of_operator(self, test: Test, specimen: Single) -> Test:
        graph, op, tags = test.graph, specimen.call.operator.name, test.descriptor.tag
        outputs = [graph.main.tensors[name] for name in graph.main.outputs]
        compliance = {tensor.name: _regraded(self.given, specimen, tensor) for tensor in outputs}
        descriptor = descriptor_of(graph, op, specimen.support, tags, compliance)
        return replace(test, descriptor=descriptor)

    def _of_network(self, test: Test, specimen: Network) -> Test:
        graph, tags = test.graph, test.descriptor.tag
        descriptor = descriptor_of(graph, GRAPH, specimen.support, tags, graph_compliance(graph))
        return replace(test, descriptor=descriptor)

    def _of_whole(self, test: Test) -> Test:
        old, tensors = test.descriptor, {}
        for tensor in test.outputs:
            if compliance := old.compliance(tensor.name):
                if compliance.kind not in _FOR_ANY_DATA:
                    raise BadInput(f"{compliance.mode} was worked out for the original's data")
                tensors[tensor.name] = structs.replace(compliance, shape=tensor.shape)
        meta = Meta(ComplianceTable(tensors, DESCRIPTOR_VERSION) if tensors else None)
        return _with_meta(test, meta)

    def _of_illegal(self, specimen: Illegal) -> Test | None:
        old = self.original
        if specimen.rules != Illegal(old.graph, old.inputs, old.graph).rules:
            return None
        return _with_meta(Test(old.name, specimen.graph, old.descriptor, specimen.inputs), Meta())

    def fails_a_legal_variant(self, test: Test) -> bool:
        """Whether a legal variant that passed the original does not pass this test."""
        ops = {node.op for block in test.graph.blocks.values() for node in block.nodes}
        return not test.negative and any(
            not _passes(variant.patch, test) and _passes_original(variant.name, self.original)
            for variant in VARIANTS.values()
            if _applies(variant, ops, test)
        )


_FOR_ANY_DATA = (Mode.EXACT, Mode.ULP, Mode.ABS_ERROR, Mode.PRECOMPUTED, Mode.RESCALE_INEXACT)


def _with_meta(test: Test, meta: Meta) -> Test:
    """The test with a descriptor that fits its graph's output shapes."""
    old, tensors = test.descriptor, test.graph.main.tensors
    shapes = tuple(tensors[name].shape for name in old.ofm_name if name in tensors)
    details = old.test_details and structs.replace(old.test_details, output_shapes=shapes)
    return replace(test, descriptor=structs.replace(old, test_details=details, meta=meta))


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
    return _passes(VARIANTS[variant].patch, original)


def _regraded(given: Compliance | None, specimen: Single, output: Tensor) -> Compliance:
    """What depends on shapes and data is worked out anew; the other numbers are the original's."""
    if given and given.kind in _FOR_ANY_DATA:
        return structs.replace(given, shape=output.shape)
    call = specimen.call
    operands = [tensor.dtype.widen(tensor.data) for tensor in call.inputs]
    data = DotData(
        specimen.data_set,
        has_nan=any(np.isnan(values).any() for values in operands),
        has_infinity=any(np.isinf(values).any() for values in operands),
    )
    return compliance_of(call, output, tolerance_of(given, call), lambda: data_of(call), data)


def tolerance_of(given: Compliance | None, call: Call) -> Tolerance:
    """The ops_info tolerance that gives an output this compliance."""
    builtin = builtin_tolerance(call.operator)
    if not given or not call.output.dtype.is_float or given.kind is Mode.FP_SPECIAL:
        return builtin
    if ulp := given.ulp_info:
        return Tolerance(given.kind, ulp.ulp, ulp.ulp_lower)
    if error := given.abs_error_info:
        numbers = structs.asdict(error)
        floor = numbers.pop("max_compare") / call.output.dtype.normal_min
        return Tolerance(given.kind, normal_min_floor=floor, **numbers)
    if relative := given.max_relative_info or given.relative_info:
        return Tolerance(given.kind, scale=relative.scale, ulp_bound=relative.ulp_bound or 0)
    tolerance = Tolerance(given.kind)
    if (dot := given.dot_product_info) and dot.abs_bound is not None:
        tolerance = structs.replace(tolerance, abs_bound=dot.abs_bound / dot.ksb)
    if dot and dot.s >= 0 and dot.variance_error_bound is not None:
        factor = round(dot.variance_error_bound / dot.ksb, 12)
        tolerance = structs.replace(tolerance, variance_bound=factor)
    return tolerance


def depends_on_method(specimen: Specimen) -> bool:
    """Whether a legal order or algorithm could give a result that the bound does not allow for."""
    if not isinstance(specimen, Single) or not specimen.call.dtype.is_float:
        return False
    call = specimen.call
    if family_of(call.operator).depends_on_order(call):
        return True
    # Without local_bound a fast algorithm is allowed, and may turn an infinity into NaN.
    is_fast = "local_bound" in call.operator.attributes and not call.attributes.local_bound
    return is_fast and any(np.isinf(t.dtype.widen(t.data)).any() for t in call.inputs)
