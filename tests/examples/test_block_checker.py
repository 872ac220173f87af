"""The C checker gives the verifier's verdicts on block-scaled outputs too."""

import json
import random
import re
from collections import Counter
from math import inf, nan

import numpy as np
import pytest

from tests.cli.commands import tosavec
from tests.examples.compiler import FAIL, PASS, UNDECIDED
from tests.graphs import F32, array, as_test, block, empty, node
from tests.tosa_1_1.blocks.tensors import (
    FP4,
    UE8M0,
    Blocks,
    cast,
    empty_pair,
    one,
    paired,
    rows,
    scaled,
)
from tests.tosa_1_1.draft import VERSION, cases, in_draft
from tosavec.generator import select_cases
from tosavec.lowering.plain.files import PLAIN_NAMES
from tosavec.runner.backends.builtin import compute
from tosavec.schemas.errors import BadInput
from tosavec.verify import grade

CASTS = {
    "the specification's scale": ([6, 1], 1, PASS),
    "an element one ulp off": ([4, 1.5], 1, PASS),
    "an element two ulps off": ([6, 2], 1, FAIL),
    "a scale one step up": ([3, 0.5], 2, PASS),
    "that scale, and the same elements": ([6, 1], 2, FAIL),
    "a scale one step down, and saturation": ([6, 2], 0.5, PASS),
    "a scale two steps up": ([1.5, 0.5], 4, FAIL),
    "a NaN scale": ([6, 1], nan, FAIL),
}


@pytest.mark.parametrize(("elements", "scale", "verdict"), CASTS.values(), ids=CASTS)
def test_the_elements_of_a_cast_are_held_to_the_scale_that_they_have(
    bench, elements, scale, verdict
):
    got = Blocks.of("fp4e2m1", (elements, scale))
    assert bench(cast(rows([6, 1]), scaled("fp4e2m1")))([got.tensor.data]) == verdict
    pair = paired("CAST_TO", [rows([6, 1])], *empty_pair("fp4e2m1", 1, 32))
    assert bench(pair)(got.arrays) == verdict


def test_a_block_with_an_infinity_may_be_anything_that_its_type_holds(bench):
    verdict = bench(cast(rows([inf, 1]), scaled("fp4e2m1")))
    for scale in (2.0**-127, 8, nan):
        got = Blocks.of("fp4e2m1", ([-3, 4], scale))
        assert verdict([got.tensor.data]) == PASS
    got.codes[0, 0] = 0x17
    assert verdict([got.tensor.data]) == FAIL


def test_moved_blocks_keep_their_encoding_but_for_the_sign_of_a_nan(bench):
    given = Blocks.of("fp8e4m3", ([nan, 2], 2.0**-127), ([4], nan))
    verdict = bench(one("IDENTITY", [given.tensor], given.tensor.holding(None)))
    assert verdict([given.tensor.data]) == PASS
    same_values = Blocks.of("fp8e4m3", ([nan, 1], 2.0**-126), ([4], nan))
    assert verdict([same_values.tensor.data]) == FAIL
    assert verdict([Blocks.of("fp8e4m3", ([nan, 2], 2.0**-127), ([3], nan)).tensor.data]) == FAIL
    other_nan = Blocks("fp8e4m3", given.codes.copy(), given.scale_codes)
    other_nan.codes[0, 0] ^= 0x80
    assert verdict([other_nan.tensor.data]) == PASS


def test_the_copies_of_a_scale_must_agree(bench):
    got = Blocks.of("fp4e2m1", ([6, 1], 1)).tensor.data
    got["scale"][0, 31] = UE8M0.store(2)  # a zero, under a scale that would be allowed
    assert bench(cast(rows([6, 1]), scaled("fp4e2m1")))([got]) == FAIL


def pattern_file(tmp_path, types, *lines):
    pattern = {"types": types, "graph": lines}
    (tmp_path / "mine.json").write_text(json.dumps({"patterns": {"mine": pattern}}))
    return tmp_path / "mine.json"


def pattern_tests(*words):
    chosen = select_cases(ops_info=pattern_file(*words), tosa_version=VERSION[1])
    return [case.load() for case in chosen]


def test_a_graph_s_output_is_graded_by_its_values(bench, tmp_path):
    line = f"identity(identity(input(value={[[4, -1] + [0] * 30]})))"
    (test,) = pattern_tests(tmp_path, ["bs32_fp4e2m1"], line)
    verdict = bench(test)
    for elements, scale, wanted in (
        ([4, -1], 1, PASS),
        ([2, -0.5], 2, PASS),
        ([4, -1], 2, FAIL),
        ([4, -0.5], 1, FAIL),
        ([4, -1], nan, FAIL),
    ):
        assert verdict([Blocks.of("fp4e2m1", (elements, scale)).tensor.data]) == wanted


def test_the_expected_limits_of_a_graph_s_output_hold_a_legal_result(tmp_path):
    line = f"cast(identity(input(value={[[6, 0.25] + [4] * 30]})), to=bs32_mxint8)"
    words = "--ops-info", pattern_file(tmp_path, ["fp32"], line), "--expected"
    tosavec("generate", tmp_path / "suite", *VERSION, *words)
    low, high = (np.load(*tmp_path.rglob(f"result-*.{end}.npy")) for end in ("low", "high"))
    # The scale is 2, 4 or 8. So an ulp is at most 8 / 64, and 6 may saturate to 2 * 127 / 64.
    assert (low[0, :2].tolist(), high[0, :2].tolist()) == ([127 / 32, 0.125], [6.125, 0.375])


def rescaled(rng, element, elements, scales):
    """Gives one block another scale, and most often the elements that suit it. Both are flat."""
    at = rng.randrange(scales.size)
    old, lanes = UE8M0.widen(scales[at]), slice(32 * at, 32 * at + 32)
    codes = scales.view(np.uint8)
    codes[at] = (int(codes[at]) + rng.choice([-2, -1, -1, 1, 1, 2, 128])) % 256
    if rng.random() < 0.8:
        values = element.widen(elements[lanes]) * old / UE8M0.widen(scales[at])
        elements[lanes] = element.store(values)
    return 32 * at + rng.randrange(32)


def spoiled(rng, test, right):
    """With another scale for one block, another code for one element, or both."""
    outputs = [np.array(output) for output in right]
    at = rng.choice([at for at, tensor in enumerate(test.outputs) if tensor.dtype.is_mx])
    tensor, scales = test.outputs[at], None
    if tensor.dtype.is_block_scaled:
        elements, scales = (part.data for part in tensor.holding(outputs[at]).parts)
    elif [tensor.dtype for tensor in test.outputs[1:]] == [UE8M0]:
        (elements, scales), tensor = outputs, test.outputs[0]
    else:
        elements = outputs[at]
    place = rng.randrange(elements.size)
    if scales is not None and rng.random() < 0.6:
        place = rescaled(rng, tensor.dtype.element, elements.reshape(-1), scales.reshape(-1))
    codes = elements.reshape(-1).view(np.uint8)
    codes[place] = (int(codes[place]) + rng.choice([0, 0, -1, 1, -2, 2, 3, 8, 32, 128])) % 256
    if tensor.dtype.is_block_scaled:
        outputs[at] = tensor.parts[0].holding(elements).with_scales(scales).data
    return outputs


def agreed_verdicts(bench, test, rng, count):
    verdict, right = bench(test), compute(test)
    for outputs in [right, *(spoiled(rng, test, right) for _ in range(count))]:
        try:
            graded = grade(test, outputs)
            wanted = FAIL if graded.failures else UNDECIDED if graded.undecided else PASS
        except BadInput:  # a byte that is no element
            wanted = FAIL
        assert verdict(outputs) == wanted, test.name
        yield wanted


def with_mx_outputs(chosen):
    for case in chosen:
        main = case.graph.main
        if any(main.tensors[name].dtype.is_mx for name in main.outputs):
            yield case.load()


def test_it_agrees_with_the_verifier_on_the_smoke_tier(bench, tmp_path):
    rng, seen, ops = random.Random(0), Counter(), set()
    for test in with_mx_outputs(cases(tier="smoke", test_type="positive")):
        seen.update(agreed_verdicts(bench, test, rng, count=8))
        ops.add(test.op)
    assert ops > {"CONST", "SLICE", "CAST", "RESIZE", "CAST_TO_BLOCK_SCALED"}
    assert min(seen[PASS], seen[FAIL]) > 200
    assert all(re.fullmatch(PLAIN_NAMES, file.name) for file in tmp_path.iterdir())


GRAPHS = {
    "moved": ("reverse(reverse(input([3, 64]), axis=0), axis=1)", "bs32_fp8e5m2 bs32_fp4e2m1"),
    "cast": ("cast(exp(input([3, 64], type=fp32)), to=T)", "bs32_mxint8"),
    "a moved pair": (
        "a, b = reshape_block_scaled(input([4, 64]), input([4, 2]), new_value_shape=[2, 128]);"
        "c, d = reshape_block_scaled(a, b, new_value_shape=[8, 32])",
        f"{FP4} fp8e4m3 mxint8",
    ),
}


@pytest.mark.parametrize(("lines", "types"), GRAPHS.values(), ids=GRAPHS)
def test_it_agrees_with_the_verifier_on_graphs(bench, tmp_path, lines, types):
    for test in pattern_tests(tmp_path, types.split(), *lines.split(";")):
        assert set(agreed_verdicts(bench, test, random.Random(0), count=60)) == {PASS, FAIL}


@pytest.mark.parametrize("name", ["fp8e4m3", "fp8e5m2", "fp6e2m3", "fp4e2m1", "mxint8"])
def test_it_agrees_on_a_graph_that_ends_in_a_paired_cast(bench, name):
    elements, scales = empty_pair(name, 3, 32)
    tensors = {"x": empty(F32, 3, 32), "y": empty(F32, 3, 32), "a": elements, "b": scales}
    nodes = node("EXP", "x", "y"), node("CAST_TO_BLOCK_SCALED", "y", "a b", block_size=32)
    values = np.linspace(-3, 2, 96).reshape(3, 32)
    values[0, 0] = inf
    test = in_draft(as_test(block("main", "x", "a b", *nodes, **tensors), x=array(F32, values)))
    seen = set(agreed_verdicts(bench, test, random.Random(0), count=60))
    assert seen in ({FAIL, UNDECIDED}, {FAIL, PASS})
