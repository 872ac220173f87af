"""Each call of a bundle is graded by itself, and a test that only looks like one is not split."""

import numpy as np
import pytest

from tests.bundles.bundles import about, cases_of, side_by_side
from tests.graphs import F16, I8, I32, array, as_test, block, data, empty, node, results
from tests.runner.harness import described
from tosavec.generator.dynamic_shapes import DynamicShapes
from tosavec.schemas.errors import BadInput
from tosavec.schemas.suite.bundles import is_bundle
from tosavec.verify.grading import Judge, grade
from tosavec.verify.oracles.record import Oracle

MAGNITUDES = side_by_side("ABS", I32, [-1, 2], [-3], [4, -5, 6])
RIGHT = [1, 2], [3], [4, 5, 6]
TINY = 2.0**-20
"""A subnormal of fp16."""


def arrays(dtype, outputs):
    return [array(dtype, values) for values in outputs]


def test_right_outputs_pass():
    assert is_bundle(MAGNITUDES)
    assert grade(MAGNITUDES, arrays(I32, RIGHT)).passed


@pytest.mark.parametrize("call", range(3))
def test_one_wrong_element_of_any_call_fails(call):
    outputs = arrays(I32, RIGHT)
    outputs[call][-1] += 1
    assert [failure.output for failure in grade(MAGNITUDES, outputs).failures] == [f"y{call}"]
    assert not Judge(MAGNITUDES).accepts(outputs)


SEVERAL_OUTPUTS = {
    "fft2d": {"target_dtype": ["fp32"], "target_shape": [[1, 2, 2], [1, 4, 2]]},
    "cast_to_block_scaled": {"target_dtype": ["fp32"], "target_shape": [[32], [2, 64]]},
}


@pytest.mark.parametrize(("op", "item"), SEVERAL_OUTPUTS.items(), ids=SEVERAL_OUTPUTS)
def test_each_output_of_a_call_with_two_is_graded(tmp_path, op, item):
    item = item | {"data": ["random"], "combine": "cycle"}
    test = cases_of(tmp_path, op, item, tosa_version="1.1.0-draft")[0].load()
    right = results(test)
    assert len(right) == 4
    assert grade(test, right).passed
    for position, tensor in enumerate(test.outputs):
        outputs = [*right[:position], np.zeros_like(right[position]), *right[position + 1 :]]
        assert tensor.name in [failure.output for failure in grade(test, outputs).failures]


@pytest.mark.parametrize(
    ("outputs", "is_legal"),
    [
        (([1, 1], [1, 1]), True),
        (([0, 0], [0, 0]), True),
        (([0, 0], [1, 1]), True),
        (([1, 1], [0, 0]), True),
        (([1, 1], [0, 1]), False),
    ],
)
def test_each_call_flushes_all_its_subnormals_or_none(outputs, is_legal):
    test = side_by_side("CEIL", F16, [TINY, TINY], [TINY, TINY])
    assert grade(test, arrays(F16, outputs)).passed is is_legal
    assert Judge(test).accepts(arrays(F16, outputs)) is is_legal


def test_a_pass_reports_the_call_that_uses_most_of_its_bound():
    test = side_by_side("RECIPROCAL", F16, [1], [1], [1])
    verdict = grade(test, arrays(F16, [[1], [1 + 2**-10], [1]]))  # the bound is one ulp
    assert verdict.passed
    assert verdict.bound_used == 1


def test_one_undecided_call_leaves_the_bundle_undecided(monkeypatch):
    monkeypatch.setattr(Oracle, "bluntness", lambda self: "wide" * (self.tensor.name == "y1"))
    verdict = grade(MAGNITUDES, arrays(I32, RIGHT))
    assert (verdict.passed, verdict.undecided) == (False, "wide")


def magnitudes(inputs, outputs, *calls, **more):
    """A test that says it is about ABS. A call is its operand's name and then its result's."""
    tensors = {name: empty(I32, 1) for name in {*inputs, *"".join(calls)}} | more
    nodes = (node("ABS", *call) for call in calls)
    main = block("main", " ".join(inputs), " ".join(outputs), *nodes, **tensors)
    return about("ABS", as_test(main, **{name: array(I32, [-7]) for name in inputs}))


LOOKALIKES = {
    "a chain": magnitudes("a", "xy", "ax", "xy"),
    "a shared input": magnitudes("a", "xy", "ax", "ay"),
    "an input that nothing reads": magnitudes("abc", "xy", "ax", "by"),
    "a constant that nothing reads": magnitudes("ab", "xy", "ax", "by", c=data(I8, [1])),
    "a result that is no output": magnitudes("ab", "x", "ax", "by"),
    "outputs in another order": magnitudes("ab", "yx", "ax", "by"),
    "no operator is named": described(magnitudes("ab", "xy", "ax", "by"), test_details=None),
}


@pytest.mark.parametrize("test", LOOKALIKES.values(), ids=LOOKALIKES)
def test_a_lookalike_is_graded_as_a_whole(test):
    right = [[7]] * len(test.outputs)
    assert not is_bundle(test)
    assert grade(test, arrays(I32, right)).passed
    assert grade(test, arrays(I32, [*right[:-1], [8]])).failures


def test_calls_that_write_one_tensor_are_no_bundle():
    with pytest.raises(BadInput, match="the test itself is illegal"):
        grade(magnitudes("ab", "xx", "ax", "bx"), arrays(I32, [[7], [7]]))


def test_outputs_come_for_one_invocation_after_the_other():
    test = described(side_by_side("ABS", I32, [-1], [-2]), tag=("tosavec-invocations-2",))
    assert grade(test, arrays(I32, [[1], [2], [1], [2]])).passed


def test_each_call_takes_other_sizes_by_itself():
    sizes = DynamicShapes().sized(side_by_side("ABS", I32, [-1], [-2] * 8)).sizes
    lengths = [[tensor.size for tensor in size.outputs] for size in sizes]
    assert lengths == [[3, 5], [1, 8], [2, 1]]
    assert grade(sizes[0], arrays(I32, [[1, 0, 1], [2] * 5])).passed  # ~-1 varies the batch


def test_a_call_whose_sizes_are_fixed_stays_beside_the_others():
    test = magnitudes("a", "xy", "ax", "cy", c=data(I32, [-2]))
    sizes = DynamicShapes().sized(test).sizes
    assert [[tensor.size for tensor in size.outputs] for size in sizes] == [[3, 1], [1, 1], [2, 1]]
