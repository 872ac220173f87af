"""Bundles, planned from small ops_info files or built by hand."""

import json
from dataclasses import replace

from msgspec import structs

from tests.generator.profiles import entry, planned
from tests.graphs import array, as_test, block, empty, node
from tosavec.schemas.suite.descriptor import Details

THREE_CALLS = {
    "target_dtype": ["int32"],
    "target_shape": [[5], [6], [7]],
    "data": ["random"],
    "arguments": {"broadcast": ["none"]},
}
"""Of a binary operator, such as INTDIV."""


def bundling(*items, **group):
    return entry(*items, group={"bundle": True, **group})


def cases_of(folder, op, *items, **selection):
    return planned(folder, {op: bundling(*items)}, **selection).cases


def ops_info(folder, **items):
    """A file with a bundled group for each operator."""
    path = folder / "bundles.json"
    path.write_text(json.dumps({op: bundling(item) for op, item in items.items()}))
    return path


def about(op, test):
    """The test, with a descriptor that names its operator."""
    details = Details(op, (), (), (), None)
    return replace(test, descriptor=structs.replace(test.descriptor, test_details=details))


def side_by_side(op, dtype, *operands):
    """A call of a unary operator on each list of values: from x0 to y0, and so on."""
    inputs = {f"x{n}": array(dtype, values) for n, values in enumerate(operands)}
    tensors = {
        f"{kind}{n}": empty(dtype, len(values))
        for n, values in enumerate(operands)
        for kind in "xy"
    }
    calls = [node(op, f"x{n}", f"y{n}") for n in range(len(operands))]
    outputs = " ".join(call.outputs[0] for call in calls)
    return about(op, as_test(block("main", " ".join(inputs), outputs, *calls, **tensors), **inputs))
