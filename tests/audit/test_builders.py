"""A builder puts a fault's one wrong step in its place, and leaves the rest right."""

import numpy as np
import pytest

from tosavec.audit.faults import CATALOGUE, Kind
from tosavec.audit.faults.record import instead
from tosavec.operators import OPERATORS, Call
from tosavec.operators.support import F32, I32
from tosavec.schemas.graph import Attributes, Tensor


def result(name, op, a, b, **attributes):
    a, b = np.array(a), np.array(b)
    inputs = Tensor("a", I32, a.shape), Tensor("b", I32, b.shape)
    call = Call(OPERATORS[op], Attributes(**attributes), inputs, (Tensor("y", I32, a.shape),))
    return CATALOGUE[name].patch(call)(call, a, b).tolist()


@pytest.mark.parametrize(
    ("name", "op", "a", "b", "expected"),
    [
        ("intdiv_floors", "INTDIV", [-7, 7], [2, 2], [-4, 3]),
        ("intdiv_overflow_guard_tests_divisor_alone", "INTDIV", [6, 6], [-1, -2], [6, -3]),
        ("single_operand_immediate_in_24_bits", "ADD", [2**24, 0], [2**24 + 1], [2**24 + 1, 1]),
        ("comparison_unsigned", "MINIMUM", [-1, 2], [1, 3], [1, 2]),
        ("int32_maximum_taken_as_overflow", "ADD", [2**31 - 2, 0], [1, 1], [2**31 - 2, 1]),
    ],
)
def test_a_step_changes_its_own_part(name, op, a, b, expected):
    assert result(name, op, a, b) == expected


def test_a_fault_on_a_special_path_leaves_other_calls_right():
    shift = "shift_as_division", "ARITHMETIC_RIGHT_SHIFT", [-7], [2]
    assert result(*shift, round=False) == [-1]
    assert result(*shift, round=True) == [-2]


def test_a_path_that_depends_on_the_operands_leaves_other_operands_right():
    shift = "intdiv_by_power_of_two_shifts", "INTDIV", [-7, -7]
    assert result(*shift, [2, 2]) == [-4, -4]
    assert result(*shift, [2, 4]) == [-3, -1]


def test_a_taken_name_and_an_empty_choice_of_rows_are_refused():
    taken = CATALOGUE["intdiv_floors"].name
    with pytest.raises(AssertionError, match="two faults are named intdiv_floors"):
        instead(taken, Kind.ROUNDING, "INTDIV").does("A copy.", np.floor_divide)
    with pytest.raises(AssertionError, match="new is planted nowhere"):
        instead("new", Kind.ROUNDING, "INTDIV", [F32]).does("No such row.", np.floor_divide)
