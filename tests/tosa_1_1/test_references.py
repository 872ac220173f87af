"""The references of TOSA 1.1 against plain loops from the pseudocode, in Python's own numbers."""

import math

import numpy as np
import pytest

from tests.graphs import BOOL, F32, I8, I32, I64, SHAPE, data, elementwise, empty, results, single
from tests.tosa_1_1.draft import cases, in_draft
from tosavec.generator.bulk import subject_of
from tosavec.generator.families import recipes_for
from tosavec.generator.planning import plan
from tosavec.operators import OPERATORS, Call, Unpredictable, operators_for
from tosavec.operators.execution.step import Step
from tosavec.schemas.graph import NO_ATTRIBUTES, NanMode
from tosavec.schemas.ops_info.generator_args import GeneratorArgs
from tosavec.schemas.selection import Selection
from tosavec.schemas.spec import DRAFT_SPEC

LOWEST, HIGHEST = -(2**63), 2**63 - 1


def steps(op, **options):
    """Small calls: each with its operands as Python's numbers, and the reference's exact result."""
    args = GeneratorArgs(**{"tensor_dim_range": (2, 4), "combine": "each"} | options)
    for case in plan(Selection.of(op=op, tosa_version="1.1"), args=args).cases:
        test = case.load()
        call = subject_of(test)
        step = Step(call, tuple(test.inputs.get(t.name, t.data) for t in call.inputs))
        wide = call.output.dtype.widen
        result = step.exact[0] if call.operator.dot else wide(step.outputs[0])
        yield call, [np.asarray(values).astype(object) for values in step.wide], result


def signed(value, bits=64):
    return (value + 2 ** (bits - 1)) % 2**bits - 2 ** (bits - 1)


def shifted_right(a, b, call):
    rounds_up = call.attributes.round and b > 0 and (a >> b - 1) & 1
    return (a >> b) + rounds_up


INT64 = {
    "add": lambda a, b, call: a + b,
    "sub": lambda a, b, call: a - b,
    "mul": lambda a, b, call: signed(a * b),
    "intdiv": lambda a, b, call: abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1),
    "maximum": lambda a, b, call: max(a, b),
    "minimum": lambda a, b, call: min(a, b),
    "bitwise_xor": lambda a, b, call: a ^ b,
    "arithmetic_right_shift": shifted_right,
    "logical_left_shift": lambda a, b, call: signed(a << b),
    "logical_right_shift": lambda a, b, call: signed(a % 2**64 >> b),
    "equal": lambda a, b, call: a == b,
    "greater": lambda a, b, call: a > b,
    "abs": lambda a, call: abs(a),
    "negate": lambda a, call: -a,
    "clz": lambda a, call: 64 - (a % 2**64).bit_length(),
}


@pytest.mark.parametrize("op", INT64)
def test_int64_arithmetic_is_exact_over_the_whole_type(op):
    options = {"target_dtype": ("int64",), "target_shape": ((700,),), "data": ("special", "mixed")}
    for call, operands, result in steps(op, **options):
        columns = [operands[position] for position in call.data_positions]
        assert np.abs(columns[0]).max() > 2**62
        assert result.tolist() == [INT64[op](*row, call) for row in zip(*columns, strict=True)]


def test_an_int64_sum_is_exact():
    for call, (x,), result in steps("reduce_sum", target_dtype=("int64",), target_rank=(2,)):
        assert result.tolist() == x.sum(call.attributes.axis, keepdims=True).tolist()


@pytest.mark.parametrize(
    "test",
    [
        elementwise("ADD", I64, [0, HIGHEST], [0, 1]),
        elementwise("ADD", I64, LOWEST, LOWEST),
        elementwise("SUB", I64, [0], [LOWEST]),
        elementwise("INTDIV", I64, [LOWEST], [-1]),
        elementwise("ABS", I64, [LOWEST]),
        elementwise("NEGATE", I64, [LOWEST]),
        single("REDUCE_SUM", [data(I64, [HIGHEST, 1, -2])], empty(I64, 1)),
    ],
)
def test_an_int64_overflow_breaks_a_require(test):
    with pytest.raises(Unpredictable, match="fits int64"):
        results(in_draft(test))


def test_an_unsigned_cast_extends_with_zeros():
    types = ("int8", "int16", "int32", "int64")
    options = {"target_shape": ((99,),), "arguments": {"input_unsigned": (True,)}}
    for call, (x,), result in steps("cast", target_dtype=types, **options):
        out_t, values = call.output.dtype, [value % 2**call.dtype.bits for value in x]
        if out_t.is_int:
            assert result.tolist() == [signed(value, out_t.bits) for value in values]
        else:
            assert np.array_equal(result, out_t.held(np.array(values, float)))


def test_only_a_zero_is_false():
    values = [0.0, -0.0, 1e-30, -0.5, math.inf, math.nan]
    (result,) = results(in_draft(elementwise("CAST", F32, values, out=BOOL)))
    assert result.tolist() == [False, False, True, True, True, True]


@pytest.mark.parametrize("op", ["matmul", "matmul_t"])
def test_batch_dimensions_line_up_from_the_right_and_broadcast(op):
    patterns = ("none", "a_only", "b_only", "a_one", "b_one", "crossed", "a_deeper", "b_deeper")
    options = {"target_dtype": ("int8", "fp8e4m3"), "arguments": {"batch": patterns, "n": (2,)}}
    for call, (a, b, a_zp, b_zp), result in steps(op, data=("random",), **options):

        def element(x, batch, *index):
            own = batch[len(batch) - (x.ndim - 2) :]
            return x[
                (*(at if size > 1 else 0 for at, size in zip(own, x.shape, strict=False)), *index)
            ]

        for *batch, h, w in np.ndindex(call.output.shape):
            total = 0
            for c in range(a.shape[-1]):
                weight = element(b, batch, w, c) if op == "matmul_t" else element(b, batch, c, w)
                total += (element(a, batch, h, c) - a_zp[0]) * (weight - b_zp[0])
            assert result[(*batch, h, w)] == total


def test_a_partial_sum_that_overflows_in_one_batch_breaks_a_require():
    a = np.zeros((2, 1, 40000), int)
    a[1] = -128
    operands = [data(I8, a), data(I8, np.full((1, 40000), -128)), data(I8, [127]), data(I8, [127])]
    with pytest.raises(Unpredictable, match="fits int32"):
        results(in_draft(single("MATMUL_T", operands, empty(I32, 2, 1, 1))))


def test_a_convolution_of_mixed_types_sums_the_exact_products():
    geometry = {"kernel": (2,), "stride": (1,), "pad": (0,), "dilation": (1,), "bias": ("each",)}
    options = {"type_rows": ("mixed",), "data": ("random",), "arguments": geometry}
    for call, (x, weight, bias, *_), result in steps("conv2d", combine="cycle", **options):
        for n, y, at, oc in np.ndindex(call.output.shape):
            taps = np.ndindex(weight.shape[1:])
            terms = [x[n, y + i, at + j, c] * weight[oc, i, j, c] for i, j, c in taps]
            assert result[n, y, at, oc] == pytest.approx(math.fsum([*terms, bias[oc]]), abs=1e-12)


def test_argmin_gives_the_first_smallest():
    for call, (x,), result in steps("argmin", target_shape=((40, 5),), data=("planted",)):
        ignores_nan = call.attributes.nan_mode is NanMode.IGNORE
        for lane, got in zip(np.moveaxis(x, call.attributes.axis, -1), result, strict=True):
            best = 0
            for index, value in enumerate(lane):
                is_nan, best_is_nan = value != value, lane[best] != lane[best]
                if is_nan != best_is_nan:
                    best = index if is_nan != ignores_nan else best
                elif value < lane[best]:
                    best = index
            assert got == best


def test_row_gather_takes_consecutive_rows():
    options = {"data": ("random",), "arguments": {"row_count": (1, 2, 4)}}
    for _, (values, indices, (count,)), result in steps("row_gather", **options):
        assert result.shape == (len(values), indices.shape[1] * count, values.shape[2])
        for n, w, r in np.ndindex(*indices.shape, count):
            assert result[n, w * count + r].tolist() == values[n, indices[n, w] + r].tolist()


def test_row_gather_may_not_run_past_the_last_row():
    operands = [data(I8, [[[1], [2], [3]]]), data(I32, [[2]]), data(I32, [2])]
    with pytest.raises(Unpredictable, match="K - row_count"):
        results(in_draft(single("ROW_GATHER", operands, empty(I8, 1, 2, 1))))


@pytest.mark.parametrize("op", ["max_pool2d_adaptive", "avg_pool2d_adaptive"])
def test_an_adaptive_pool_reads_its_window_from_its_inputs(op):
    for _, (x, *_, kernel, stride, pad), result in steps(
        op, target_dtype=("fp32",), data=("random",)
    ):
        for n, oy, ox, c in np.ndindex(result.shape):
            top, left = oy * stride[0] - pad[0], ox * stride[1] - pad[2]
            places = ((top + ky, left + kx) for ky, kx in np.ndindex(*kernel))
            window = [
                x[n, y, i, c] for y, i in places if 0 <= y < x.shape[1] and 0 <= i < x.shape[2]
            ]
            expected = max(window) if op.startswith("max") else sum(window) / len(window)
            assert result[n, oy, ox, c] == pytest.approx(expected, abs=1e-12)


def of_shapes(op, *shapes, spec=DRAFT_SPEC):
    inputs = tuple(data(SHAPE, values) for values in shapes)
    call = Call(OPERATORS[op], NO_ATTRIBUTES, inputs, inputs[:1], spec=spec)
    return Step(call, tuple(tensor.data for tensor in inputs)).exact[0].tolist()


@pytest.mark.parametrize(
    ("op", "shapes", "expected"),
    [
        ("ADD_SHAPE", [[1, -5], [2, 3]], [3, -2]),
        ("SUB_SHAPE", [[1, -5], [2, 3]], [-1, -8]),
        ("MUL_SHAPE", [[4, -5], [2, 3]], [8, -15]),
        ("MAX_SHAPE", [[4, -5], [2, 3]], [4, 3]),
        ("MIN_SHAPE", [[4, -5], [2, 3]], [2, -5]),
        ("DIV_FLOOR_SHAPE", [[0, 6, 7, 8], [3, 3, 3, 3]], [0, 2, 2, 2]),
        ("DIV_CEIL_SHAPE", [[0, 6, 7, 8], [3, 3, 3, 3]], [0, 2, 3, 3]),
        ("MOD_SHAPE", [[0, 6, 7, 8], [3, 3, 3, 3]], [0, 0, 1, 2]),
        ("EXP2_SHAPE", [[0, 5, 30]], [1, 32, 2**30]),
        ("LOG2_FLOOR_SHAPE", [[1, 2, 3, 4, 5, 2**31 - 1]], [0, 1, 1, 2, 2, 30]),
        ("LOG2_CEIL_SHAPE", [[1, 2, 3, 4, 5, 2**31 - 1]], [0, 1, 2, 2, 3, 31]),
        ("CONCAT_SHAPE", [[1], [2, 3], [4]], [1, 2, 3, 4]),
        ("SLICE_SHAPE", [[5, 6, 7, 8], [1], [2]], [6, 7]),
    ],
)
def test_shape_arithmetic(op, shapes, expected):
    assert of_shapes(op, *shapes) == expected


@pytest.mark.parametrize(
    ("op", "shapes"),
    [
        ("DIV_FLOOR_SHAPE", [[1], [0]]),
        ("MOD_SHAPE", [[-1], [2]]),
        ("LOG2_CEIL_SHAPE", [[0]]),
        ("EXP2_SHAPE", [[-1]]),
        ("EXP2_SHAPE", [[31]]),
        ("ADD_SHAPE", [[2**31 - 1], [1]]),
        ("MUL_SHAPE", [[2**16], [2**15]]),
    ],
)
def test_shapes_with_no_defined_result(op, shapes):
    with pytest.raises(Unpredictable):
        of_shapes(op, *shapes)


def test_level_none_has_shapes_of_63_bits():
    assert of_shapes("EXP2_SHAPE", [62], spec=DRAFT_SPEC.at_level("none")) == [2**62]


def test_dim_starts_a_slice_at_the_size_of_its_axis():
    for case in cases(op="dim", test_type="positive", tier="smoke"):
        test = case.load()
        measured, bools = test.inputs.values()
        size = measured.shape[test.graph.operations[0].attributes.axis]
        assert results(test)[0].tolist() == bools[size : size + 64].tolist()


@pytest.mark.parametrize(
    "op", ["ADD", "MUL", "INTDIV", "NEGATE", "REDUCE_SUM", "PAD", "CAST", "ARGMIN"]
)
def test_every_recipe_gives_legal_int64_data(op):
    recipes = tuple(recipes_for(operators_for(DRAFT_SPEC)[op], I64))
    made = list(steps(op, target_dtype=("int64",), target_rank=(2,), data=recipes))
    assert len(made) >= len(recipes)  # each has been run, which raises if a REQUIRE is broken
