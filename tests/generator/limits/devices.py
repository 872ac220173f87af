"""Limits files, and a check of the example's limits that shares no code with the adapter."""

import json
import math
from pathlib import Path

from tosavec.generator import select_cases

EXAMPLE = Path(__file__).parents[3] / "examples" / "limits.json"
BYTES = {"int8": 1, "int16": 2, "int32": 4}
CONSTANT_FROM = {"CONV2D": 1, "MAX_POOL2D": 1, "RESCALE": 1, "ADD": 2}
"""The position of the first operand that the device needs as a constant."""


def limits(folder, **keys):
    file = folder / "limits.json"
    file.write_text(json.dumps(keys))
    return file


def positive(file, **selection):
    return select_cases(limits=file, kind="operator", test_type="positive", **selection)


def operands(case):
    """The shapes of the inputs and then the output of the operator under test."""
    main = case.graph.main
    node = main.nodes[-1]
    return [main.tensors[name].shape for name in node.inputs + node.outputs]


def assert_fits_the_example(graph):
    (main,) = graph.blocks.values()
    tensors = main.tensors.values()
    assert all(t.dtype in BYTES for t in tensors)
    assert all(len(t.shape) <= 4 and max(t.shape, default=1) <= 4096 for t in tensors)
    assert sum(math.prod(t.shape) * BYTES[t.dtype] for t in tensors) <= 2_000_000
    constants = {node.outputs[0] for node in main.nodes if node.op == "CONST"}
    for node in main.nodes:
        if node.op == "CONST":
            continue
        assert node.op in CONSTANT_FROM
        shapes = [main.tensors[name].shape for name in node.inputs]
        most = {"ADD": 2, "MAX_POOL2D": 1}.get(node.op, 5)  # a negative test may have one more
        assert constants.issuperset(node.inputs[CONSTANT_FROM[node.op] : most])
        if node.op in ("CONV2D", "MAX_POOL2D"):
            kernel = shapes[1][1:3] if node.op == "CONV2D" else node.attributes.kernel
            assert shapes[0][0] == 1
            assert max(kernel) <= 8
            assert max(node.attributes.stride) <= 3
