"""Each operator has each facet of its record and of its family, or says that it has none."""

import math
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from tosavec.generator.bulk import subject_of
from tosavec.generator.cases.origin import rows_of
from tosavec.generator.families import family_of, recipes_for
from tosavec.generator.negative import error_rules
from tosavec.generator.planning import plan
from tosavec.operators import OPERATORS, Unpredictable
from tosavec.operators.execution.evaluator import evaluate
from tosavec.operators.execution.step import Step
from tosavec.operators.record import REGISTRY, OperatorKind, Role
from tosavec.operators.rules import first_broken
from tosavec.schemas.formats.dtypes import DType
from tosavec.schemas.ops_info.generator_args import GeneratorArgs
from tosavec.schemas.selection import Selection


def each_operator(has=lambda operator: True):
    chosen = {name: operator for name, operator in OPERATORS.items() if has(operator)}
    return pytest.mark.parametrize("operator", chosen.values(), ids=chosen)


each_plain_operator = each_operator(lambda operator: operator.kind is OperatorKind.PLAIN)


def cases_of(operator, recipes, dtypes=()):
    args = GeneratorArgs(target_dtype=dtypes, data=recipes, tensor_dim_range=(2, 3), combine="each")
    return plan(Selection.of(op=operator.name), args=args).cases


@cache
def sample_calls(operator):
    """A few small calls with different attributes, each input holding its data."""
    types = [row.dtype for row in operator.rows]
    dtype = DType.FP32 if DType.FP32 in types else types[0]
    calls = []
    for case in cases_of(operator, ("random",), (dtype,)):
        test = case.load()
        call = subject_of(test)
        inputs = tuple(t.holding(test.inputs.get(t.name, t.data)) for t in call.inputs)
        calls.append(replace(call, inputs=inputs))
    calls.sort(key=lambda call: sum(tensor.size for tensor in call.inputs + call.outputs))
    small = [call for call in calls if call.output.size > 1]
    return small[:: max(1, len(small) // 4)][:3]


def results_of(call):
    """[output, *index], before rounding."""
    exact = Step(call, tuple(tensor.data for tensor in call.inputs)).exact
    return np.stack([result.astype(float) for result in exact])


def test_each_record_has_an_opcode():
    assert set(REGISTRY) == set(OPERATORS)


@each_operator()
def test_only_a_plain_operator_has_an_access_and_only_two_have_no_family(operator):
    assert (operator.access is not None) == (operator.kind is OperatorKind.PLAIN)
    assert (operator.family is None) == (operator.name in ("CUSTOM", "CONST_SHAPE"))


@each_operator()
def test_each_argument_has_the_role_that_its_name_and_type_show(operator):
    by_name = {"multiplier": Role.SCALE, "shift": Role.SCALE, "indices": Role.INDEX}
    by_name |= {"table": Role.TABLE, "pad_const": Role.FILL}
    by_type = {DType.SHAPE: Role.SHAPE, DType.BOOL: Role.CONDITION}
    for arg in operator.inputs + operator.outputs:
        usual = Role.ZERO_POINT if arg.name.endswith("_zp") else Role.DATA
        assert arg.role is by_name.get(arg.name, by_type.get(arg.type, usual)), arg.name


def read_mask(call, index, position):
    mask = np.zeros(call.inputs[position].shape, bool)
    if position in (reads := call.reads(index)):
        mask[np.ix_(*map(np.atleast_1d, reads[position]))] = True
    return mask


def influence(call, position, at):
    """Which output elements change with this one element of an input."""
    tensor, before = call.inputs[position], results_of(call)
    changed = np.zeros(call.output.shape, bool)
    if tensor.dtype.is_float:
        others = (np.nan, 1000, -1000, 0.5)
    else:
        others = (0, 1, tensor.dtype.min, tensor.dtype.max)
    if call.operator.group == "comparison":
        others = call.inputs[1 - position].data.ravel()
    for value in others:
        data = tensor.data.copy()
        data[at] = value
        inputs = (*call.inputs[:position], tensor.holding(data), *call.inputs[position + 1 :])
        try:
            after = results_of(replace(call, inputs=inputs))
        except Unpredictable:
            continue
        changed |= ~np.isclose(before, after, rtol=1e-12, equal_nan=True).all(axis=0)
    return changed


def uses_all_that_it_reads(call):
    """A maximum or a choice need not."""
    operator = call.operator
    if operator.dot:
        return True
    return operator.moves_data and not operator.elementwise


@each_plain_operator
def test_an_input_element_changes_only_the_outputs_that_read_it(operator):
    rng, changes = np.random.default_rng(0), 0
    for call in sample_calls(operator):
        indices = list(np.ndindex(call.output.shape))
        for position in call.data_positions:
            if call.arguments[position][0].role is Role.INDEX:
                continue  # what an output reads is given for the indices as they are
            masks = {index: read_mask(call, index, position) for index in indices[-200:]}
            places = list(np.ndindex(call.inputs[position].shape))
            for at in [places[-1], *(places[i] for i in rng.integers(len(places), size=5))]:
                changed = influence(call, position, at)
                affected = {index for index in masks if changed[index]}
                readers = {index for index, mask in masks.items() if mask[at]}
                assert affected <= readers, (position, at)
                if uses_all_that_it_reads(call):
                    assert affected == readers, (position, at)
                changes += len(affected)
    assert changes


@each_operator(lambda operator: operator.dot)
def test_the_lanes_of_a_dot_product_are_the_axes_that_it_sums_over(operator):
    assert operator.bound
    for call in sample_calls(operator):
        factors = call.data_positions[:2]
        for position in factors:
            lanes = call.lanes(position)
            terms = math.prod(lanes.values())
            assert terms * (len(factors) if operator.dot.has_sines else 1) == call.dot_length
            for index in np.ndindex(call.output.shape):
                for axis, read in enumerate(call.reads(index)[position]):
                    assert np.size(read) <= lanes.get(axis, 1)


@each_operator(lambda operator: operator.family)
def test_each_type_has_recipes_and_its_extreme_values_break_no_require(operator):
    for dtype in {row.dtype for row in rows_of(operator)}:
        recipes = recipes_for(operator, dtype)
        assert "random" in recipes
        extreme = tuple(name for name in ("special", "one_sign") if name in recipes)
        cases = cases_of(operator, extreme, (dtype,)) if not dtype.is_float else ()
        for case in cases[:: 1 + len(cases) // 4]:
            test = case.load()
            assert evaluate(test.graph, test.inputs)


@each_operator(lambda operator: operator.family)
def test_each_error_if_has_a_negative_test(operator):
    if rules := {rule.name for rule in error_rules(operator)}:
        cases = plan(Selection.of(op=operator.name, test_type="negative")).cases
        assert {case.broken.rule for case in cases} == rules
    else:
        assert operator.kind is OperatorKind.VARIABLE


@each_operator(lambda operator: operator.family)
def test_a_family_has_cuts_where_its_tests_are_one_operator_on_its_inputs(operator):
    assert (family_of(operator).cuts is not None) == (operator.kind is OperatorKind.PLAIN)


@each_plain_operator
def test_a_cut_down_to_the_focus_keeps_the_wrong_element(operator):
    kept = 0
    for call in sample_calls(operator):
        index = tuple(size - 1 for size in call.output.shape)
        wanted = results_of(call)[(0, *index)]
        for dimension in family_of(operator).cuts(call, index):
            if dimension.focus is None or dimension.size == 1:
                continue
            smaller = dimension.cut(np.array([dimension.focus]))
            if smaller and not first_broken(smaller):
                assert np.isclose(results_of(smaller), wanted, equal_nan=True).any(), dimension.name
                kept += 1
    assert kept
