"""The C checker in tosavec_check.h gives the verifier's verdicts."""

import random
import subprocess
from collections import Counter
from dataclasses import replace
from math import inf, nan

import numpy as np
import pytest
from msgspec import structs

from tests.bundles.bundles import cases_of, side_by_side
from tests.examples.compiler import FAIL, PASS, UNDECIDED, compiled
from tests.graphs import (
    BOOL,
    E4M3,
    F16,
    F32,
    I8,
    I16,
    SHAPE,
    array,
    as_test,
    block,
    data,
    elementwise,
    empty,
    node,
    results,
)
from tests.verify.cases import halved
from tests.verify.test_ranges import built
from tosavec.generator import select_cases
from tosavec.generator.output.plain import write_plain_forms
from tosavec.verify import grade
from tosavec.verify.oracles.expected import expectations


def padded(values, fill):
    """A PAD of a run-time input by a constant."""
    tensors = {"x": empty(F16, 1), "fill": data(F16, [fill]), "y": empty(F16, 2)}
    padding = data(SHAPE, [0, 1])
    main = block("main", "x", "y", node("PAD", "x padding fill", "y"), padding=padding, **tensors)
    return as_test(main, x=array(F16, values))


def near_a_tie(g):
    """2048.5 may round to 2048 or not, so the first result is either 10 or 20."""
    is_above = g("GREATER", g("ADD", [2048, 1, 9], [0.5, 1, 1]), [2048, 5, 5], to=BOOL)
    return g("SELECT", is_above, [10, 30, 50], [20, 40, 60])


TINY = 2.0**-20
BY_HAND = {
    "NaN is required": (elementwise("LOG", F16, [-1]), [[nan], [-nan]], [[0], [inf], [1]]),
    "NaN is no result": (elementwise("ABS", F32, [inf]), [[inf]], [[nan], [-inf]]),
    "fp8 overflows to NaN": (elementwise("CAST", F16, [9000], out=E4M3), [[nan]], [[448]]),
    "a zero keeps its sign": (elementwise("NEGATE", F16, [0]), [[-0.0]], [[0.0], [-(2**-24)]]),
    "either zero": (elementwise("SUB", F16, [1], [1]), [[0.0], [-0.0]], [[2**-24]]),
    "all inputs flush, or none": (
        elementwise("CEIL", F16, [TINY, TINY]),
        [[1, 1], [0, 0]],
        [[1, 0], [0, 1]],
    ),
    "constants alone flush": (
        padded([TINY], TINY),
        [[TINY, TINY], [0, 0], [TINY, 0]],
        [[0, TINY]],
    ),
    "one of two values": (
        built(F16, near_a_tie),
        [[10, 40, 50], [20, 40, 50]],
        [[15, 40, 50], [21, 40, 50]],
    ),
    "a signed range around zero": (halved(I16, I8, -1), [[-1], [0]], [[-2], [1]]),
    "an unsigned range around 128": (
        halved(I16, I8, 255, output_unsigned=True),
        [[127], [-128]],
        [[126], [-127], [0]],
    ),
}


@pytest.mark.parametrize(("test", "right", "wrong"), BY_HAND.values(), ids=BY_HAND)
def test_special_values_are_graded_as_the_specification_says(bench, test, right, wrong):
    verdict, dtype = bench(test), test.outputs[0].dtype
    assert FAIL not in [verdict([array(dtype, values)]) for values in right]
    assert {verdict([array(dtype, values)]) for values in wrong} == {FAIL}


def test_each_call_of_a_bundle_flushes_by_itself(bench):
    verdict = bench(side_by_side("CEIL", F16, [TINY, TINY], [TINY, TINY]))
    kept, flushed, mixed = (array(F16, values) for values in ([1, 1], [0, 0], [0, 1]))
    assert verdict([kept, flushed]) == verdict([flushed, kept]) == PASS
    assert verdict([kept, mixed]) == verdict([mixed, flushed]) == FAIL


def test_each_call_of_a_bundle_has_its_own_scales(bench, tmp_path):
    item = {"target_dtype": ["fp32"], "target_shape": [[32], [2, 64]], "data": ["random"]}
    test = cases_of(tmp_path, "cast_to_block_scaled", item, tosa_version="1.1.0-draft")[0].load()
    verdict, right = bench(test), results(test)
    assert verdict(right) == PASS
    assert verdict([*right[:3], np.zeros_like(right[3])]) == FAIL


def spoiled(rng, test, expectation):
    """Outputs with one element at, or just beside, an end of its range or a special value."""
    outputs = [np.array(output.reference) for output in expectation]
    which = rng.randrange(len(outputs))
    dtype, index = test.outputs[which].dtype, rng.randrange(outputs[which].size)
    values = [end.ravel()[index] for end in (expectation[which].low, expectation[which].high)]
    if dtype.is_float:
        values.append(dtype.store(np.array(rng.choice([0.0, -0.0, nan, inf, -inf]))))
    bits = np.array([rng.choice(values)], dtype.storage).view(dtype.raw)
    bits += np.array(rng.choice([-1, 0, 1])).astype(dtype.raw)
    outputs[which].reshape(-1)[index] = dtype.sign_extended(bits.view(dtype.storage))[0]
    return outputs


def outputs_to_try(rng, test, count):
    """Those that are right, or as wrong as each element may be, and then `count` spoiled ones."""
    sets = expectations(test)
    for end in ("reference", "low", "high"):
        yield [np.array(getattr(output, end)) for output in rng.choice(sets)]
    for _ in range(count):
        yield spoiled(rng, test, rng.choice(sets))


def agreed_verdicts(bench, test, rng, count):
    verdict = bench(test)
    for outputs in outputs_to_try(rng, test, count):
        ours, theirs = grade(test, outputs), verdict(outputs)
        if theirs != UNDECIDED or "the errors' " not in str(ours):  # their bias or variance
            assert (theirs == FAIL) == bool(ours.failures), (test.name, str(ours))
        assert theirs != PASS or ours.passed, test.name
        yield theirs


def test_the_checker_agrees_with_the_verifier_on_the_smoke_tier(bench):
    rng, seen = random.Random(0), Counter()
    for case in select_cases(tier="smoke", test_type="positive"):
        seen.update(agreed_verdicts(bench, case.load(), rng, count=4))
    assert min(seen[PASS], seen[FAIL]) > 500


def test_it_agrees_on_every_invocation(bench):
    rng, seen = random.Random(0), set()
    for case in select_cases(op="variable_write", k="*invoked*"):
        seen.update(agreed_verdicts(bench, case.load(), rng, count=20))
    assert seen == {PASS, FAIL}


def test_a_dot_product_with_statistical_limits_is_never_a_pass(bench):
    cases = select_cases(op="matmul", dtype="fp32", test_type="positive", kind="operator")
    verdicts = {}
    for recipe in ("set3", "special"):
        test = next(case for case in cases if recipe in case.name).load()
        verdicts[recipe] = bench(test)(results(test))
    assert verdicts == {"set3": UNDECIDED, "special": PASS}


def test_a_graph_that_allows_too_much_is_never_a_pass(bench):
    test = built(F16, lambda g: g("SUB", g("ADD", [2048, 2048], [0.5, 0.75]), [2048, 2048]))
    assert bench(test)(results(test)) == UNDECIDED


def test_headers_hold_what_the_files_hold_and_share_one_source_file(tmp_path):
    odd = replace(elementwise("CLAMP", F32, [1.5, -2], min_val=-1, max_val=1), name='2 "*/ ??/\n')
    illegal = elementwise("IDENTITY", I8, [])
    descriptor = structs.replace(illegal.descriptor, expected_failure=True)
    for name, test in (("a", odd), ("b", replace(illegal, descriptor=descriptor))):
        (tmp_path / name).mkdir()
        write_plain_forms(test, tmp_path / name, ["c"])
    source = """
        #include <stdio.h>
        #include "b/plain.h"
        static const struct tosavec_line *const first = TOSAVEC(lines);
        #include "a/plain.h"
        static const int shape[] = {TOSAVEC(node0_input_shape)};
        int main(void) {
            printf("%s %s %s %d", first[2].value, TOSAVEC(op), TOSAVEC(name), shape[0]);
            printf(" %x %x", TOSAVEC(node0_input_data)[1], TOSAVEC(set0_output0_low)[0]);
        }
    """
    printed = subprocess.check_output(compiled(source, tmp_path / "main"), text=True)
    assert printed == "IDENTITY CLAMP 2%20%22%2A/%20%3F%3F/%0A 2 c0000000 3f800000"
