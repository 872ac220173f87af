"""Whole graphs: no mix of precisions fails, and no more is allowed than the rule gives."""

from math import inf, nan

import numpy as np
import pytest

from tests.graphs import BF16, BOOL, E4M3, F16, F32, I8, I16, I32, array, as_test, data, results
from tosavec.generator.building.builder import Builder
from tosavec.operators import Unpredictable
from tosavec.operators.execution.evaluator import bind
from tosavec.schemas.graph import Attributes, NanMode, Tensor
from tosavec.verify import grade
from tosavec.verify.grading import Judge
from tosavec.verify.oracles import expected
from tosavec.verify.ranges import bluntness
from tosavec.verify.variants.record import flushed


class Chain:
    """Builds a graph. An operand is an earlier result, or a list of values for a new input."""

    def __init__(self, dtype):
        self.dtype, self.builder = dtype, Builder()

    def __call__(self, op, *operands, to=None, shape=None, **attributes):
        builder = self.builder
        inputs = [
            x if isinstance(x, Tensor) else builder.input(data(self.dtype, x)) for x in operands
        ]
        dtype = inputs[-1].dtype
        zeros = {"MUL": [I8], "NEGATE": [dtype] * 2, "MATMUL": [dtype] * 2}.get(op, [])
        if shape is None:
            shape = np.broadcast_shapes(*(x.shape for x in inputs))
        inputs += [builder.constant(data(zero_t, [0])) for zero_t in zeros]
        like = Tensor("", to or dtype, shape)
        return builder.apply(op, inputs, [like], Attributes(**attributes))[0]

    def test(self, *outputs):
        self.builder.finish(outputs)
        inputs = {name: tensor.data for name, tensor in self.builder.fixed.items()}
        return as_test(*self.builder.blocks, **inputs)


def built(dtype, build):
    chain = Chain(dtype)
    return chain.test(build(chain))


def verdict_of(test, values):
    (tensor,) = test.outputs
    return grade(test, [array(tensor.dtype, values).reshape(tensor.shape)])


def down_and_up(dtype, values):
    return lambda g: g("CAST", g("CAST", values, to=dtype), to=g.dtype)


TINY = 2.0**-20
BY_HAND = {
    "exact": (F16, lambda g: g("MUL", g("ADD", [1.5], [2.5]), [0.5]), [2], [2 - 2**-10, 2 + 2**-9]),
    "skipped overflow": (
        F16,
        lambda g: g("MUL", g("MUL", [300], [300]), [0.125]),
        [inf, 11250],
        [8000, nan, -inf],
    ),
    "new overflow": (F16, lambda g: g("MUL", g("MUL", [2**-8], [256]), [256]), [256], [inf]),
    "fused multiply-add": (
        F32,
        lambda g: g("SUB", g("MUL", [1 + 2**-12], [1 + 2**-12]), [1 + 2**-11]),
        [0, 2**-24],
        [2**-22, -(2**-23)],
    ),
    "lost term": (F32, lambda g: g("ADD", g("SUB", [2**30], [2**30]), [1]), [1], [0]),
    "exp of log": (F32, lambda g: g("EXP", g("LOG", [-2])), [nan], [-2, 0]),
    "zero times infinity": (F32, lambda g: g("MUL", g("ABS", [inf]), [0]), [nan], [0, inf]),
    "infinity": (F32, lambda g: g("ABS", g("RECIPROCAL", g("SUB", [1], [1]))), [inf], [F32.max]),
    "dropped casts": (F32, down_and_up(F16, [2049.5]), [2048, 2049.5, 2050], [2047, 2051]),
    "fp8 overflow": (F32, down_and_up(E4M3, [1000]), [nan, 1000], [448, inf]),
    "cast to an integer": (F32, down_and_up(I8, [2.5]), [2], [2.5, 3]),
    "saturation": (F32, down_and_up(I8, [300]), [127], [300, 44]),
    "wrapping": (
        F32,
        lambda g: g("CAST", g("CAST", g("CAST", [70000], to=I32), to=I16), to=F32),
        [4464],
        [70000, 32767],
    ),
    "one flush": (F16, lambda g: g("NEGATE", g("ABS", [TINY])), [-TINY, -0.0], [-TINY / 2, 0.0]),
    "sign of zero": (F16, lambda g: g("RECIPROCAL", g("NEGATE", [0.0])), [-inf], [inf]),
    "floor on its edge": (F16, lambda g: g("FLOOR", g("SUB", [9], [2**-12])), [8, 9], [7, 10]),
    "ignored NaN": (
        F32,
        lambda g: g("MAXIMUM", g("LOG", [-1]), [3], nan_mode=NanMode.IGNORE),
        [3],
        [nan],
    ),
    "NaN in a sum": (
        F32,
        lambda g: g("REDUCE_SUM", g("LOG", [-1, 2]), shape=(1,)),
        [nan],
        [0.69, inf],
    ),
    "argmax on a tie": (
        F32,
        lambda g: g("ARGMAX", g("EXP", [1, 0.5, 1, 0.5]), to=I32, shape=()),
        [0, 2],
        [1, 3],
    ),
}


@pytest.mark.parametrize(("dtype", "build", "legal", "wrong"), BY_HAND.values(), ids=BY_HAND)
def test_allowed_values_worked_out_by_hand(dtype, build, legal, wrong):
    test = built(dtype, build)
    assert [value for value in legal if verdict_of(test, value).failures] == []
    assert [value for value in wrong if not verdict_of(test, value).failures] == []


def test_a_failure_shows_the_only_two_values_allowed():
    test = built(F16, BY_HAND["floor on its edge"][1])
    assert "got 7.0, expected 9.0, allowed [8.0, 9.0]" in str(verdict_of(test, 7))
    test = built(F32, BY_HAND["argmax on a tie"][1])
    assert "got 1, expected 0, allowed 0 or 2" in str(verdict_of(test, 1))


def cancelling(large_count):
    """(x + y) - y, which may lose x where y is large."""
    x = np.arange(1, 17) / 32 + 0.5
    y = [4096] * large_count + [0] * (16 - large_count)
    return built(F16, lambda g: g("SUB", g("ADD", x, y), y))


def test_a_few_wide_elements_leave_an_output_decided():
    test = cancelling(6)
    assert grade(test, results(test)).passed
    assert bluntness(test.graph, test.inputs) == ""


def test_an_output_that_is_mostly_wide_is_undecided_but_can_fail():
    test = cancelling(12)
    verdict = grade(test, results(test))
    assert not verdict.passed
    assert verdict.undecided.startswith("12 of 16 elements of result-1 have a wide range")
    assert bluntness(test.graph, test.inputs) == verdict.undecided
    assert grade(test, [results(test)[0] + np.float16(2)]).failures


def test_an_output_that_would_pass_rolled_is_undecided():
    test = built(F32, lambda g: g("ABS", g("EXP", [1, 1 + 2**-23, 1])))
    assert "would also pass rolled by one" in grade(test, results(test)).undecided


def test_a_uniform_output_is_decided_but_too_blunt_to_generate():
    test = built(F32, lambda g: g("ABS", g("SUB", [1, 2], [1, 2])))
    assert grade(test, results(test)).passed
    assert "would also pass as zeros" in bluntness(test.graph, test.inputs)
    assert bluntness(test.graph, test.inputs, may_be_uniform=True) == ""


def test_a_range_that_reaches_an_undefined_input_is_undecided():
    """Kept wide, the first difference is below zero, and its root is NaN."""

    def build(g):
        small = g("SUB", g("SUB", [9, 5, 17], [2**-12, 0, 0]), [9, 1, 1])
        return g("CAST", g("MUL", g("RSQRT", small), [1, 8, 8]), to=I8)

    test = built(F16, build)
    assert "no NaN is cast to an integer" in verdict_of(test, [0, 4, 2]).undecided
    assert verdict_of(test, [0, 4, 3]).failures


def test_expectations_hold_the_carried_ends_and_flags():
    test = built(F16, lambda g: g("SUB", g("ADD", [2048, 1, inf], [0.5, 1, 1]), [2047, 2, inf]))
    ((output,),) = expected.expectations(test)
    assert output.low.tolist()[:2] == [1, 0]
    assert output.high.tolist()[:2] == [1.5, 0]
    zeros = expected.PLUS_ZERO_ALLOWED | expected.MINUS_ZERO_ALLOWED
    assert output.flags.tolist() == [0, zeros, expected.NAN_REQUIRED | expected.NAN_ALLOWED]


UNARY = "ABS NEGATE CEIL FLOOR EXP LOG RECIPROCAL RSQRT SIN COS ERF SIGMOID TANH REVERSE"
BINARY = "ADD ADD SUB MUL MUL MAXIMUM MINIMUM"
REDUCING = "REDUCE_SUM REDUCE_MAX REDUCE_MIN"
SHAPE = (1, 6, 6)


def random_graph(rng, dtype):
    specials = [0, -0.0, dtype.normal_min / 2, 1, -1, dtype.max**0.5, -dtype.max, inf, nan]

    def values():
        is_special = rng.random(SHAPE) < rng.choice([0, 0.2])
        return np.where(is_special, rng.choice(specials, SHAPE), rng.normal(size=SHAPE) * 3)

    g = Chain(dtype)
    edges = [g("IDENTITY", values()) for _ in range(2)]
    for _ in range(8):
        a, b, kind = edges[-1], edges[rng.integers(len(edges))], rng.integers(10)
        if kind < 3:
            edge = g(rng.choice(UNARY.split()), a)
        elif kind < 6:
            edge = g(rng.choice(BINARY.split()), a, b)
        elif kind == 6:
            edge = g("SUB", b, g(rng.choice(REDUCING.split()), a, axis=2, shape=(1, 6, 1)))
        elif kind == 7:
            edge = g("SELECT", g(rng.choice(["GREATER", "EQUAL"]), a, b, to=BOOL), a, values())
        elif kind == 8 and dtype is not BF16:
            edge = g("MATMUL", a, b)
        else:
            others = [E4M3, I16, F16 if dtype is F32 else F32]
            edge = down_and_up(others[rng.integers(3)], a)(g)
        edges.append(edge)
    return g.test(*edges[2:])


def with_mixed_precision(rng, test):
    """Each edge is kept in fp64, in fp32 or in its type, and each reader may round or flush it."""
    graph = test.graph
    values = {name: graph.main.tensors[name].dtype.widen(x) for name, x in test.inputs.items()}

    def read(tensor):
        value, dtype = values[tensor.name], tensor.dtype
        if dtype.is_float and rng.random() < 0.2:
            value = dtype.held(value)
        return flushed(dtype, value) if dtype.may_flush and rng.random() < 0.3 else value

    for node in graph.main.nodes:
        call = bind(graph, node)
        dtype, result = call.output.dtype, call.operator.reference(call, *map(read, call.inputs))
        result = dtype.widen(result) if node.is_constant else result
        steps = [[], [F32], [F32, dtype], [dtype]][rng.integers(4)] if dtype.is_float else [dtype]
        for step in steps:
            result = step.held(result)
        values[call.output.name] = result
    return [tensor.dtype.store(values[tensor.name]) for tensor in test.outputs]


@pytest.mark.parametrize("dtype", [F16, BF16, F32])
def test_no_mix_of_precisions_fails(dtype):
    rng, graded = np.random.default_rng(dtype.fraction_bits), 0
    for _ in range(40):
        test = random_graph(rng, dtype)
        try:
            with np.errstate(all="ignore"):
                judge = Judge(test)
                mixes = [with_mixed_precision(rng, test) for _ in range(4)]
        except Unpredictable:  # a NaN is cast to an integer
            continue
        for outputs in mixes:
            assert judge.accepts(outputs), grade(test, outputs)
        graded += 1
    assert graded >= 20
