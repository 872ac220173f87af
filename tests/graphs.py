"""Small graphs and tests, built by hand."""

import importlib.util
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tosavec.operators import OPERATORS
from tosavec.operators.execution.evaluator import evaluate
from tosavec.schemas.formats.dtypes import DType
from tosavec.schemas.graph import Attributes, Block, Graph, Node, Tensor
from tosavec.schemas.suite.compliance import Compliance
from tosavec.schemas.suite.descriptor import ComplianceTable, Descriptor, Meta
from tosavec.schemas.suite.testcase import Test

BOOL, I4, I8, I16, I32, I48, E4M3, E5M2, F16, BF16, F32, SHAPE = map(
    DType,
    [
        "bool",
        "int4",
        "int8",
        "int16",
        "int32",
        "int48",
        "fp8e4m3",
        "fp8e5m2",
        "fp16",
        "bf16",
        "fp32",
        "shape",
    ],
)
I64 = DType.INT64
FLOATS = E4M3, E5M2, F16, BF16, F32


def seeded(examples):
    """Settings for a property test that runs the same examples every time."""
    return settings(
        max_examples=examples,
        derandomize=True,
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
    )


def with_rng(examples):
    """Run the test with that many seeded `rng` arguments, each a random.Random."""
    return lambda test: seeded(examples)(given(rng=st.randoms(use_true_random=True))(test))


def arm_tool(name):
    """A file among the binaries of tosa-tools. Skips the test where that is not installed."""
    spec = importlib.util.find_spec("tosa_tools")
    if not spec:
        pytest.skip("tosa-tools is not installed")
    return Path(spec.submodule_search_locations[0], "bin", name)


def array(dtype, values):
    if dtype.is_mx:
        return dtype.store(values)
    return np.array(values, float if dtype.is_float else np.int64).astype(dtype.storage)


def data(dtype, values, name=""):
    """A tensor that holds `values`."""
    stored = array(dtype, values)
    return Tensor(name, dtype, stored.shape, stored)


def empty(dtype, *shape, name=""):
    """A tensor that holds nothing."""
    return Tensor(name, dtype, shape)


def node(op, inputs, outputs, **attributes):
    return Node(op, tuple(inputs.split()), tuple(outputs.split()), Attributes(**attributes))


def block(name, inputs, outputs, *nodes, **tensors):
    """Tensors go by keyword. Each that holds data, variables aside, gets its constant node."""
    named = {key: replace(tensor, name=key) for key, tensor in tensors.items()}
    constants = [
        node("CONST_SHAPE" if tensor.dtype is SHAPE else "CONST", "", key)
        for key, tensor in named.items()
        if tensor.data is not None and not tensor.variable
    ]
    return Block(name, named, (*constants, *nodes), tuple(inputs.split()), tuple(outputs.split()))


def as_test(*blocks, **inputs):
    """A test of these blocks, the main one first, with no compliance metadata."""
    outputs = blocks[0].outputs
    descriptor = Descriptor(
        "test.tosa",
        tuple(inputs),
        tuple(f"{name}.npy" for name in inputs),
        outputs,
        tuple(f"result-{name}.npy" for name in outputs),
    )
    return Test("test", Graph.of(*blocks), descriptor, inputs)


def single(op, operands, *outputs, **attributes):
    """A test of one operator. Compile-time constants are constants; the rest are inputs."""
    args = OPERATORS[op].input_args(len(operands))
    constant = {position for position, arg in enumerate(args) if arg.constant}
    tensors, inputs = {}, {}
    for position, operand in enumerate(operands):
        name = f"in{position}"
        tensors[name] = operand if position in constant else operand.holding(None)
        if position not in constant:
            inputs[name] = operand.data
    results = {f"out{position}": output for position, output in enumerate(outputs)}
    call = node(op, " ".join(tensors), " ".join(results), **attributes)
    main = block("main", " ".join(inputs), " ".join(results), call, **tensors, **results)
    return as_test(main, **inputs)


def elementwise(op, dtype, *values, out=None, **attributes):
    """A test of an elementwise operator on lists of values; zero points and shifts are 0."""
    operands = [data(dtype, each) for each in values]
    operands += {"MUL": [data(I8, [0])], "NEGATE": [data(dtype, [0])] * 2}.get(op, [])
    return single(op, operands, empty(out or dtype, *operands[0].shape), **attributes)


def graded_by(test, mode, **info):
    """The test with compliance metadata for each output."""
    table = {t.name: Compliance(mode, t.dtype.name, t.shape, **info) for t in test.outputs}
    fields = {name: getattr(test.descriptor, name) for name in Descriptor.__struct_fields__}
    return replace(test, descriptor=Descriptor(**fields | {"meta": Meta(ComplianceTable(table))}))


def results(test):
    """The evaluator's outputs."""
    return list(evaluate(test.graph, test.inputs).values())
