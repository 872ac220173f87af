"""Which dimensions are left unknown, and that a test stays fair at its other sizes."""

import numpy as np
import pytest

from tests.graphs import F32, I8, I32, array, as_test, block, data, elementwise, empty, node, single
from tests.lowered import choice, countdown, scalars, shapes
from tests.runner.harness import illegal
from tosavec.explore.shrink.fairness import Examiner
from tosavec.generator import select_cases
from tosavec.generator.dynamic_shapes import DynamicShapes
from tosavec.schemas.device import Device


def ones(dtype, *shape):
    return data(dtype, np.ones(shape))


def convolution(height=7, stride=2):
    operands = [ones(F32, 1, height, 4, 2), ones(F32, 5, 3, 1, 2), ones(F32, 5)]
    output = empty(F32, 1, (height - 3) // stride + 1, 4, 5)
    geometry = {"stride": (stride, 1), "dilation": (1, 1), "pad": (0, 0, 0, 0)}
    return single("CONV2D", operands + scalars(F32, 0, 0), output, acc_type=F32, **geometry)


def plus_a_constant():
    tensors = {"x": empty(I32, 4, 3), "c": data(I32, [[1, 2, 3]]), "y": empty(I32, 4, 3)}
    main = block("main", "x", "y", node("ADD", "x c", "y"), **tensors)
    return as_test(main, x=array(I32, np.ones((4, 3))))


def gather(*indices):
    values = data(I8, np.arange(12).reshape(1, 6, 2))
    return single("GATHER", [values, data(I32, [indices])], empty(I8, 1, len(indices), 2))


BROADCAST = single("ADD", [ones(I32, 4, 1, 4), ones(I32, 1, 3, 4)], empty(I32, 4, 3, 4))
MATMUL = single(
    "MATMUL", [ones(F32, 3, 3, 3), ones(F32, 3, 3, 3), *scalars(F32, 0, 0)], empty(F32, 3, 3, 3)
)
UNKNOWN = {
    "a broadcast stays one": (BROADCAST, [(-1, 1, -1), (1, -1, -1), (-1, -1, -1)]),
    "a constant holds its axis": (plus_a_constant(), [(-1, 3), (-1, 3)]),
    "weights hold channels": (
        convolution(),
        [(-1, -1, -1, 2), (5, 3, 1, 2), (5,), (-1, -1, -1, 5)],
    ),
    "a product's inner axes go together": (MATMUL, [(-1, -1, -1)] * 3),
    "indexed rows stay": (gather(5, 5, 5), [(-1, 6, -1), (-1, -1), (-1, -1, -1)]),
    "a branch follows its operands": (choice(True), [(1,), (-1,), (-1,)]),
    "a slice keeps its size": (
        single("SLICE", [ones(I8, 9), *shapes([1], [2])], empty(I8, 2)),
        [(-1,), (2,)],
    ),
}
KNOWN = {
    "a reshape": single("RESHAPE", [ones(I8, 2, 3), *shapes([6])], empty(I8, 6)),
    "a sum along a batch of 1": single("REDUCE_SUM", [ones(F32, 1)], empty(F32, 1), axis=0),
    "a scalar": elementwise("ABS", I32, -1),
    "a variable": countdown(2),
    "an illegal graph": illegal(),
}


def boundary(graph):
    return [graph.main.tensors[name].shape for name in graph.main.inputs + graph.main.outputs]


@pytest.mark.parametrize("name", UNKNOWN)
def test_the_rules_say_which_dimensions_are_unknown(name):
    test, expected = UNKNOWN[name]
    assert boundary(DynamicShapes().sized(test).open_graph) == expected


@pytest.mark.parametrize("name", KNOWN)
def test_some_tests_have_only_their_own_size(name):
    assert DynamicShapes().sized(KNOWN[name]) is KNOWN[name]


def test_lengths_keep_to_the_stride_and_the_test_s_own_runs_in_the_middle():
    sizes = DynamicShapes().sized(convolution(height=13, stride=5)).sizes
    assert [size.inputs["in0"].shape[:3] for size in sizes] == [(3, 3, 3), (1, 13, 4), (2, 3, 1)]


def test_a_dynamic_batch_leaves_the_other_axes_known():
    graph = DynamicShapes(batch_only=True).sized(convolution()).open_graph
    assert boundary(graph) == [(-1, 7, 4, 2), (5, 3, 1, 2), (5,), (-1, 3, 4, 5)]


def test_a_grown_batch_is_no_mere_repetition():
    first, *_ = DynamicShapes().sized(elementwise("ABS", F32, [1.5])).sizes
    assert first.inputs["in0"].tolist() == [1.5, -1.5, 1.5]


def test_no_size_goes_past_the_device_s_limits():
    sizes = DynamicShapes(limits=Device(max_dim=2)).sized(elementwise("ABS", F32, [1.5])).sizes
    assert [size.inputs["in0"].shape for size in sizes] == [(1,), (2,)]


@pytest.mark.parametrize("op", ["avg_pool2d", "matmul", "reduce_product", "resize"])
def test_legal_variants_pass_at_every_size(op):
    cases = select_cases(op=[op], dtype=["fp32"], test_type="positive", kind="operator")
    tests = [DynamicShapes().sized(case.load()) for case in cases[:: len(cases) // 3]]
    others = [(test, size) for test in tests for size in test.sizes]
    assert others
    assert not any(Examiner(test, None).fails_a_legal_variant(size) for test, size in others)
