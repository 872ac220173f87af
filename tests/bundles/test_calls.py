"""A group's `calls`: each line changes the group's options."""

import pytest

from tests.generator.profiles import entry, names
from tosavec.schemas.errors import BadInput

OPTIONS = {"target_dtype": ["int32"], "data": ["random"], "arguments": {"axis": [0]}}


def listing(*lines, options=(OPTIONS,)):
    return {"reverse": {"generation": {"mine": {"generator_args": options, "calls": lines}}}}


def test_a_line_gives_the_tests_of_the_options_that_it_stands_for(tmp_path):
    spelled_out = OPTIONS | {"target_shape": [[2, 3], [4, 5]], "data": ["special"]}
    spelled_out |= {"arguments": {"axis": [1]}, "constants": ["all"]}
    expected = names(tmp_path, {"reverse": entry(spelled_out)})
    assert names(tmp_path, listing("2x3 4x5 axis=1 data=special constants=all")) == expected


def test_a_line_keeps_what_it_does_not_set(tmp_path):
    assert names(tmp_path, listing("2x3 axis=1", "7")) == [
        "reverse_2x3_i32_axis1_random",
        "reverse_7_i32_axis0_random",
    ]


def test_each_set_of_options_meets_each_line(tmp_path):
    both = OPTIONS, OPTIONS | {"target_dtype": ["fp16"]}
    assert len(names(tmp_path, listing("2x3", "7", "9", options=both))) == 6


def test_letter_case_and_extra_spaces_change_nothing(tmp_path):
    plain = names(tmp_path, listing("2x3 axis=1 data=special"))
    assert names(tmp_path, listing("  2X3 \t AXIS=1  Data=Special ")) == plain


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("2,3", "'2,3' is neither a shape, such as 1x8x8x3"),
        ("2x3 axis = 1", "'axis' is neither a shape"),
        ("2x0", "a dimension below 1"),
        ("2x3 axes=1", "no argument 'axes'; did you mean"),
        ("2x3 data=randon", "did you mean"),
        ("2x3 axis=", "lists no value"),
        ("2x3 axis=0 axis=1", "sets axis twice"),
        (" ", "this line is empty"),
    ],
)
def test_a_mistake_names_its_line(tmp_path, line, cause):
    with pytest.raises(BadInput, match=r"mine\.calls\[1\]: ") as raised:
        names(tmp_path, listing("7", line))
    assert cause in str(raised.value)
