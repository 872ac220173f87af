"""The hints that point at block scaling: from outputs spoiled by hand, and from planted faults."""

from dataclasses import replace

import numpy as np
import pytest

from tests.cli.commands import tosavec
from tests.graphs import F32, empty
from tests.tosa_1_1.blocks.tensors import ZERO, Blocks, cast, one, scaled
from tests.tosa_1_1.draft import VERSION, cases
from tosavec.audit.planting import planted
from tosavec.schemas.results.hints import Hint
from tosavec.verify import grade

NAN_LOST, PACKING, OTHER = Hint.NAN_SCALE_LOST, Hint.PACKING_ORDER, Hint.OTHER_SCALE
SAME, BLOCK = Hint.SAME_FACTOR, Hint.BLOCK_FACTOR
NAN_CODE = 255
SCALES = np.uint8([[100, 120], [135, 110], [127, 140], [115, 105]])
X = replace(Blocks.modest("fp4e2m1", 4, 64), scale_codes=SCALES)
NEAR = replace(X, scale_codes=np.uint8([[125, 128], [129, 126], [127, 130], [128, 124]]))
WEIGHTS = Blocks.modest("fp6e2m3", 3, 64)


def hints(test, outputs):
    failures = grade(test, outputs).failures
    assert failures
    found = {hint for failure in failures for hint in failure.hints}
    return found & {NAN_LOST, PACKING, OTHER, SAME, BLOCK}


def of_copy(x, taken):
    return hints(one("IDENTITY", [x.tensor], empty(scaled(x.name), *x.codes.shape)), [taken.arrays])


def of_cast(x, taken):
    return hints(cast(x.tensor, F32), [np.float32(taken.values)])


def of_product(x, taken):
    test = one("MATMUL_T", [x.tensor, WEIGHTS.tensor, ZERO, ZERO], empty(F32, 4, 3))
    return hints(test, [np.float32(taken.values @ WEIGHTS.values.T)])


def under(x, scale_codes):
    return replace(x, scale_codes=np.uint8(scale_codes))


@pytest.mark.parametrize("of", [of_copy, of_cast, of_product])
@pytest.mark.parametrize(("name", "count"), [("fp4e2m1", 2), ("fp6e3m2", 4)])
def test_elements_in_reverse_order_within_their_bytes(of, name, count):
    x = Blocks.modest(name, 4, 64)
    turned = x.codes.reshape(-1, count)[:, ::-1].reshape(4, 64)
    assert of(x, replace(x, codes=turned)) == {PACKING}


@pytest.mark.parametrize("of", [of_copy, of_cast, of_product])
def test_a_nan_scale_read_as_a_number(of):
    assert of(under(X, np.where(SCALES == 110, NAN_CODE, SCALES)), X) == {NAN_LOST}


@pytest.mark.parametrize("of", [of_cast, of_product])
def test_a_lost_nan_element_is_no_lost_scale(of):
    finite = Blocks.modest("fp8e4m3", 4, 64)
    codes = finite.codes.copy()
    codes[1, 3] = 0x7F
    assert of(replace(finite, codes=codes), finite) == set()


@pytest.mark.parametrize(
    ("of", "x", "found"),
    [(of_copy, X, {OTHER}), (of_cast, X, {OTHER, BLOCK}), (of_product, NEAR, {OTHER})],
)
def test_each_row_under_its_first_scale(of, x, found):
    assert of(x, under(x, x.scale_codes[:, [0, 0]])) == found


@pytest.mark.parametrize(
    ("of", "found"), [(of_copy, {SAME}), (of_cast, {SAME, BLOCK}), (of_product, {SAME})]
)
def test_scales_with_another_bias(of, found):
    assert of(NEAR, under(NEAR, NEAR.scale_codes + 1)) == found


@pytest.mark.parametrize(("of", "found"), [(of_copy, set()), (of_cast, {BLOCK})])
def test_scales_that_no_block_has(of, found):
    assert of(X, under(X, SCALES + np.uint8([1, 2]))) == found


def test_elements_that_were_made_for_another_scale_than_the_one_written():
    x = Blocks.modest("fp4e2m1", 2, 64)
    test = cast(replace(empty(F32, 2, 64), data=np.float32(x.values)), scaled(x.name))
    assert hints(test, [under(x, x.scale_codes + np.uint8([[1, 0], [0, 1]])).arrays]) == {BLOCK}


def test_one_value_in_a_block_is_no_evidence_of_its_scale():
    x = Blocks.of("fp4e2m1", *[([1], 2.0**exponent) for exponent in range(8)])
    doubled = Blocks.of("fp4e2m1", *[([2], 2.0**exponent) for exponent in range(8)])
    assert of_cast(x, doubled) == set()


@pytest.mark.parametrize("of", [of_copy, of_cast, of_product])
@pytest.mark.parametrize(
    "spoil",
    [lambda codes: codes ^ 8, lambda codes: codes & 14, lambda codes: np.roll(codes, 1)],
    ids=["negated", "truncated", "shifted"],
)
def test_other_mistakes_in_the_elements_get_none(of, spoil):
    assert of(NEAR, replace(NEAR, codes=spoil(NEAR.codes))) == set()


def hints_of_fault(fault, op):
    """Of some tests of fp4 that fail."""
    found, some = [], {"k": "*f4e2m1*uneven_blocks*"} if op == "matmul_t" else {"tier": "smoke"}
    for case in cases(op=op, test_type="positive", dtype="bs32_fp4e2m1,fp4e2m1", **some):
        test = case.load()
        if grade(test, outputs := planted(fault)(test)).failures:
            found.append(hints(test, outputs))
    assert found
    return set().union(*found)


@pytest.mark.parametrize(
    ("fault", "op", "hint"),
    [
        ("reverse_moves_whole_bytes", "reverse", PACKING),
        ("elements_are_packed_from_the_top", "cast_to_block_scaled", PACKING),
        ("packed_weights_start_at_the_top", "conv2d", PACKING),
        ("moved_nan_scale_is_clipped", "identity", NAN_LOST),
        ("nan_scale_leaves_its_block_unscaled", "cast", NAN_LOST),
        ("weights_have_one_scale_a_row", "matmul_t", OTHER),
        ("scale_ignores_the_range_of_the_elements", "cast", SAME),
        ("mxint8_weights_take_the_shift_of_a_pair", "matmul_t", SAME),
        ("scale_is_a_32_bit_shift", "cast_from_block_scaled", BLOCK),
    ],
)
def test_a_planted_fault_gets_its_hint(fault, op, hint):
    assert hint in hints_of_fault(fault, op)


@pytest.mark.parametrize(
    ("fault", "op"),
    [
        ("block_maximum_is_signed", "cast"),
        ("cast_from_blocks_saturates", "cast"),
        ("fp4_pair_takes_the_sign_of_its_byte", "cast"),
        ("fp4_bytes_pair_the_halves_of_a_block", "cast"),
        ("fp6_weight_sign_is_sought_in_bit_7", "matmul_t"),
    ],
)
def test_an_unrelated_fault_gets_none(fault, op):
    assert hints_of_fault(fault, op) == set()


def test_the_console_names_the_cause():
    words = "--op", "reverse", "--dtype", "bs32_fp4e2m1", "--tier", "smoke", "-j", 1
    output = tosavec("run", *VERSION, *words, "--fault", "reverse_moves_whole_bytes", code=1)
    assert "hint: elements are packed in reverse order, as by swapped nibbles" in output
