"""Many failures become few groups."""

import pytest

from tests.report.records import failed, result
from tosavec.report.groups.causes import causes
from tosavec.schemas.results.hints import Hint


def sizes(tests):
    return [len(cause.tests) for cause in causes(tests)]


def test_three_bugs_make_three_groups():
    tails = [failed("t", Hint.LAST_ELEMENTS, op=op) for op in ("ABS", "EXP", "MUL")] * 50
    floors = [failed("f", Hint.ONE_TOO_LOW, Hint.OFF_BY_ONE, op="INTDIV")] * 100
    strides = [failed("s", op=op) for op in ("CONV2D", "CONV3D")] * 24
    strays = [failed("s", hint, op="CONV2D") for hint in (Hint.BORDER, Hint.GOT_ZERO)]
    found = causes(tails + floors + strides + strays)
    assert [(len(cause.tests), cause.title) for cause in found] == [
        (150, "only the last elements are wrong"),
        (100, "always one too low"),
        (50, "wrong values"),
    ]


def test_one_or_two_wrong_elements_give_no_title():
    tests = [failed("f", Hint.ONE_TOO_HIGH, Hint.GOT_ZERO) for _ in range(3)]
    assert causes(tests[:2])[0].title == "wrong values"
    assert causes(tests)[0].title.startswith("always one too high")


def test_two_bugs_of_one_operator_stay_apart():
    nans = [failed("n", Hint.NAN_INPUTS, dtype="fp32")] * 9
    assert sizes(nans + [failed("i", Hint.ONE_TOO_LOW)] * 4) == [9, 4]


def test_a_bug_of_floats_is_not_lost_among_more_failures_of_integers():
    roundings = [failed("r", Hint.JUST_OUTSIDE, dtype="bf16")] * 4
    assert sizes(roundings + [failed("i")] * 20) == [20, 4]


def test_the_rounding_of_unrelated_operators_stays_apart():
    assert sizes(failed("a", Hint.ONE_TOO_LOW, op=op) for op in ("INTDIV", "RESCALE")) == [1, 1]


def test_failures_of_scalars_alone_are_one_group():
    (cause,) = causes(failed("a", op=op, shape=()) for op in ("ABS", "EXP", "MUL"))
    assert cause.title == "only outputs of rank 0 are wrong"


def test_the_example_is_the_smallest_test_that_shows_the_pattern():
    showing = [failed(f"size_{size}", Hint.BORDER, shape=(size,)) for size in (90, 20)]
    (cause,) = causes([*showing, failed("size_1", shape=(1,))])
    assert cause.tests[0].name == "size_20"
    assert cause.title == "only the border is wrong (in 2 of them)"


def test_a_small_output_of_a_huge_input_is_no_example():
    (cause,) = causes([failed("add_9x900_i8", shape=(1,)), failed("add_4x5_i8", shape=(20,))])
    assert cause.tests[0].name == "add_4x5_i8"


def test_a_pattern_in_a_third_of_the_tests_is_better_than_none():
    (cause,) = causes([failed("plain", shape=(2,))] * 8 + [failed("edge", Hint.BORDER)] * 4)
    assert (cause.title, cause.tests[0].name) == ("only the border is wrong (in 4 of them)", "edge")


@pytest.mark.parametrize(("passing", "groups"), [(9, [3, 1]), (0, [1, 1, 1, 1])])
def test_operators_that_fail_only_on_the_same_shapes_are_one_group(passing, groups):
    shapes = {"ADD": (3, 4), "MUL": (3, 4), "SELECT": (3, 4), "POW": (5, 2)}
    tests = [failed("f", op=op, shape=shape) for op, shape in shapes.items()]
    assert sizes(tests + [result("p", op=op) for op in shapes] * passing) == groups


def test_the_name_of_a_lowered_value_does_not_split_a_group():
    tests = [result(f"t{n}", "error", message=f"v{n} is not in scope") for n in (37, 40)]
    assert len(causes(tests)) == 1


def test_messages_that_differ_only_in_particulars_are_one_group():
    tests = [
        result("a_1", "unsupported", "ABS", message="no kernel for ABS on int32 in /x/a_1/t.mlir"),
        result("b_2", "unsupported", "EXP", message="no kernel for EXP on fp16 in /x/b_2/t.mlir"),
        result("c", "error", message="killed by signal 11"),
        result("d", "error", message="killed by signal 9"),
        result("e", "xfail"),
    ]
    assert [cause.title for cause in causes(tests)] == [
        "killed by signal 11",
        "killed by signal 9",
        "messages like: no kernel for ABS on int32 in /x/a_1/t.mlir",
    ]
