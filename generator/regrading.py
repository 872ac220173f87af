"""How a test is graded once its shapes or its data have changed."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from msgspec import structs

from tosavec.generator.building.cuts import data_of
from tosavec.generator.families import family_of
from tosavec.operators import Call
from tosavec.operators.pairs import in_parts
from tosavec.schemas.errors import BadInput
from tosavec.schemas.graph import Tensor
from tosavec.schemas.suite.compliance import Compliance, Mode, Tolerance
from tosavec.schemas.suite.descriptor import DESCRIPTOR_VERSION, ComplianceTable, Meta
from tosavec.schemas.suite.testcase import Test
from tosavec.verify.tolerances import DotData, abs_limit, builtin_tolerance, compliance_of

_FOR_ANY_DATA = (
    Mode.EXACT,
    Mode.ULP,
    Mode.ABS_ERROR,
    Mode.PRECOMPUTED,
    Mode.RESCALE_INEXACT,
    Mode.FROM_BLOCK,
)


def with_compliance(test: Test, table: Mapping[str, Compliance]) -> Test:
    """The test with that, and with a descriptor that fits its graph's output shapes."""
    old, tensors = test.descriptor, test.graph.main.tensors
    shapes = tuple(tensors[name].shape for name in old.ofm_name if name in tensors)
    details = old.test_details and structs.replace(old.test_details, output_shapes=shapes)
    meta = Meta(ComplianceTable(dict(table), DESCRIPTOR_VERSION) if table else None)
    return replace(test, descriptor=structs.replace(old, test_details=details, meta=meta))


def regraded_whole(test: Test) -> Test:
    """For any graph. Raises BadInput if a bound cannot follow the change."""
    table = {}
    for tensor in in_parts(test.outputs):
        if compliance := test.descriptor.compliance(tensor.name):
            if compliance.kind not in _FOR_ANY_DATA:
                raise BadInput(f"{compliance.mode} was worked out for the original's data")
            table[tensor.name] = structs.replace(compliance, shape=tensor.shape)
    return with_compliance(test, table)


def regraded(
    given: Compliance | None, call: Call, output: Tensor, data_set: int = -1
) -> Compliance:
    """What depends on shapes and data is worked out anew; the other numbers are as given."""
    if given and given.kind in _FOR_ANY_DATA:
        return structs.replace(given, shape=output.shape)
    operands = [tensor.dtype.widen(tensor.data) for tensor in call.inputs]
    data = DotData(
        data_set,
        has_nan=any(np.isnan(values).any() for values in operands),
        has_infinity=any(np.isinf(values).any() for values in operands),
    )
    return compliance_of(call, output, tolerance_of(given, call), lambda: data_of(call), data)


def tolerance_of(given: Compliance | None, call: Call) -> Tolerance:
    """The ops_info tolerance that gives an output this compliance."""
    builtin = builtin_tolerance(call.operator)
    if not given or not call.output.dtype.is_float or given.kind is Mode.FP_SPECIAL:
        return builtin
    dot = given.dot_product_info
    if builtin.special_cases and dot and dot.abs_bound == abs_limit(call):
        return builtin  # whose limits need not be in proportion to a sum's length
    if ulp := given.ulp_info:
        return Tolerance(given.kind, ulp.ulp, ulp.ulp_lower)
    if error := given.abs_error_info:
        numbers = structs.asdict(error)
        floor = numbers.pop("max_compare") / call.output.dtype.normal_min
        return Tolerance(given.kind, normal_min_floor=floor, **numbers)
    if relative := given.max_relative_info or given.relative_info:
        return Tolerance(given.kind, scale=relative.scale, ulp_bound=relative.ulp_bound or 0)
    tolerance = Tolerance(given.kind)
    if dot and dot.abs_bound is not None:
        tolerance = structs.replace(tolerance, abs_bound=dot.abs_bound / dot.ksb)
    if dot and dot.s >= 0 and dot.variance_error_bound is not None:
        factor = round(dot.variance_error_bound / dot.ksb, 12)
        tolerance = structs.replace(tolerance, variance_bound=factor)
    return tolerance


def result_depends_on_method(call: Call) -> bool:
    """Whether a legal order or algorithm could give a result that the bound does not allow for."""
    if not call.dtype.is_float:
        return False
    if family_of(call.operator).depends_on_order(call):
        return True
    # Without local_bound a fast algorithm is allowed, and may turn an infinity into NaN.
    is_fast = "local_bound" in call.operator.attributes and not call.attributes.local_bound
    return is_fast and any(np.isinf(t.dtype.widen(t.data)).any() for t in call.inputs)
