"""Faults of COND_IF and WHILE_LOOP. Their operands and results are stored, not wide."""

from collections.abc import Callable
from copy import copy
from operator import is_

import numpy as np

from tosavec.audit.faults.builders import on_result
from tosavec.audit.faults.mistakes import only_first
from tosavec.audit.faults.record import Builder, Change, Kind, fault, instead
from tosavec.operators import Call, Unpredictable
from tosavec.operators.call import Subgraph
from tosavec.schemas.errors import BadInput
from tosavec.schemas.formats.dtypes import Array
from tosavec.verify.variants.record import right

Values = tuple[Array, ...]


def _run_anyway(graph: Subgraph, values: Values) -> Values:
    """A graph on values that it was never meant for; zeros if it then has no result."""
    try:
        return copy(graph)(*values)  # the original would keep a failed run's values
    except (Unpredictable, BadInput):
        return tuple(np.zeros(tensor.shape, tensor.dtype.storage) for tensor in graph.outputs)


def _alike_swapped(values: Values) -> Values:
    """The first two values of one type and shape change places."""
    seen: dict[object, int] = {}
    for position, value in enumerate(values):
        first = seen.setdefault((value.dtype, value.shape), position)
        if first != position:
            swapped = list(values)
            swapped[first], swapped[position] = value, values[first]
            return tuple(swapped)
    return values


def _taken(call: Call, condition: Array) -> Subgraph:
    return call.graphs[0 if condition.item() else 1]


def _goes_on(call: Call, values: Values) -> bool:
    return bool(call.graphs[0](*values)[0].item())


def _zeros_after(count: int) -> Change:
    return lambda call, results: (*results[:count], *map(np.zeros_like, results[count:]))


def _after_at_most(iterations: int) -> Change:
    return lambda call, states: states[min(iterations, len(states) - 1)]


@Builder
def keeping(choose: Callable[[Call, list[Values]], Values], call: Call, *values: Array) -> Values:
    """The step takes the loop's initial values and those after each iteration, as one list."""
    states = [values]
    while _goes_on(call, states[-1]):
        states.append(call.graphs[1](*states[-1]))
    return choose(call, states)


on_result("control_flow_results_swapped", Kind.GEOMETRY, "COND_IF WHILE_LOOP").does(
    "Two results of one type and shape change places.", lambda call, y: _alike_swapped(y)
)
on_result("control_flow_list_limited_to_32", Kind.SIZE, "COND_IF WHILE_LOOP").does(
    "Results after the 32nd stay zero.", _zeros_after(32)
)
on_result("control_flow_nests_4_deep", Kind.SIZE, "COND_IF WHILE_LOOP").does(
    "Control flow inside four others gives zeros.",
    _zeros_after(0),
    only_if=lambda call: call.depth >= 4,
)
on_result("control_flow_results_sized_like_first", Kind.SIZE, "COND_IF WHILE_LOOP").does(
    "Each result is copied out with the first one's element count, and the rest stays zero.",
    lambda call, results: tuple(only_first(results[0].size, x) for x in results),
)
on_result("cond_else_writes_only_first_result", Kind.GEOMETRY, "COND_IF").does(
    "The else branch is handed the first output, not the list, so the others stay zero.",
    _zeros_after(1),
    only_where=lambda call, condition, *values: not condition.item(),
)

instead("cond_of_higher_rank_is_true", Kind.GEOMETRY, "COND_IF").does(
    "A condition that is not of rank 0 counts as true, as a non-empty list does.",
    lambda call, cond, *values: _run_anyway(_taken(call, cond | (cond.ndim > 0)), values),
)
instead("cond_operands_swapped", Kind.GEOMETRY, "COND_IF").does(
    "The branch gets two operands of one type and shape in the wrong order.",
    lambda call, condition, *values: _run_anyway(_taken(call, condition), _alike_swapped(values)),
)
instead("cond_always_then", Kind.STATE, "COND_IF").does(
    "The then branch always runs.",
    lambda call, condition, *values: _run_anyway(call.graphs[0], values),
)
instead("cond_always_else", Kind.STATE, "COND_IF").does(
    "The else branch always runs.",
    lambda call, condition, *values: _run_anyway(call.graphs[1], values),
)

keeping("loop_stops_after_255", Kind.SIZE, "WHILE_LOOP").does(
    "The loop is unrolled to at most 255 iterations.", _after_at_most(255)
)
keeping("loop_returns_wrong_buffer", Kind.STATE, "WHILE_LOOP").does(
    "Of two alternating buffers the first is returned, which is stale after an odd count.",
    lambda call, states: states[::2][-1],
)
keeping("unrolled_loop_drops_remainder", Kind.STATE, "WHILE_LOOP").does(
    "After its first four iterations, the loop keeps only whole groups of four.",
    lambda call, states: states[::4][-1] if len(states) > 4 else states[-1],
)
keeping("loop_results_taken_from_first_iteration", Kind.STATE, "WHILE_LOOP").does(
    "The outputs are bound to the list that the first iteration wrote, not the last.",
    _after_at_most(1),
)
keeping("loop_returns_inputs_of_last_iteration", Kind.STATE, "WHILE_LOOP").does(
    "The results are the last values for which the condition held.",
    lambda call, states: states[-2] if len(states) > 1 else states[0],
)
keeping("loop_tests_after_every_second_iteration", Kind.STATE, "WHILE_LOOP").does(
    "The body is unrolled twice under one test, so an odd count runs once too often.",
    lambda call, xs: xs[-1] if len(xs) % 2 else _run_anyway(call.graphs[1], xs[-1]),
)

instead("loop_condition_of_higher_rank_is_false", Kind.GEOMETRY, "WHILE_LOOP").does(
    "The condition is compared with a scalar true, which one of higher rank never equals.",
    lambda call, *values: values if call.graphs[0].outputs[0].shape else right(call, *values),
)
instead("loop_tests_after_body", Kind.STATE, "WHILE_LOOP").does(
    "The body runs once even if the condition starts false.",
    lambda call, *xs: right(call, *xs) if _goes_on(call, xs) else _run_anyway(call.graphs[1], xs),
)
instead("loop_tests_stale_values", Kind.STATE, "WHILE_LOOP").does(
    "The condition lags one iteration behind, so a loop that starts runs once too often.",
    lambda call, *xs: _run_anyway(call.graphs[1], right(call, *xs)) if _goes_on(call, xs) else xs,
)
instead("loop_without_iterations_gives_zeros", Kind.STATE, "WHILE_LOOP").does(
    "Only the body writes the outputs.",
    lambda call, *xs: right(call, *xs) if _goes_on(call, xs) else tuple(map(np.zeros_like, xs)),
)
instead("loop_last_value_not_carried", Kind.STATE, "WHILE_LOOP").does(
    "The last of several values comes out as it went in.",
    lambda call, *xs: (*right(call, *xs)[:-1], xs[-1]) if len(xs) > 1 else right(call, *xs),
)


@fault(Kind.STATE, "COND_IF")
def cond_runs_both_branches(call: Call, condition: Array, *values: Array) -> Values:
    """Both branches run and one's results are selected, so the other's variable writes land."""
    _run_anyway(_taken(call, ~condition), values)
    return _run_anyway(_taken(call, condition), values)


@fault(Kind.STATE, "COND_IF")
def cond_passed_through_result_unwritten(call: Call, condition: Array, *values: Array) -> Values:
    """Only operators write the outputs, so an input that a branch returns as it is stays zero."""
    branch = _taken(call, condition)
    inputs = {tensor.name for tensor in branch.inputs}
    pairs = zip(branch.outputs, branch(*values), strict=True)
    return tuple(np.zeros_like(x) if tensor.name in inputs else x for tensor, x in pairs)


@fault(Kind.STATE, "COND_IF")
def cond_else_taken_as_pass_through(call: Call, condition: Array, *values: Array) -> Values:
    """Results like the operands in type and shape are matched as an if with no else branch."""
    inputs, outputs = ([(t.dtype, t.shape) for t in ts] for ts in (call.inputs[1:], call.outputs))
    is_skipped = inputs == outputs and not condition.item()
    return values if is_skipped else tuple(right(call, condition, *values))


@fault(Kind.STATE, "COND_IF")
def cond_repeated_result_written_once(call: Call, condition: Array, *values: Array) -> Values:
    """A branch computes straight into the outputs, so a tensor returned twice fills only one."""
    branch = _taken(call, condition)
    names = [tensor.name for tensor in branch.outputs]
    results = enumerate(branch(*values))
    return tuple(np.zeros_like(x) if names[place] in names[:place] else x for place, x in results)


@fault(Kind.GEOMETRY, "COND_IF")
def cond_operand_list_starts_at_condition(call: Call, condition: Array, *values: Array) -> Values:
    """Inputs are matched by type and shape, so the first one like the condition is given it."""
    bound = list(values)
    for place, x in enumerate(values):
        if (x.dtype, x.shape) == (condition.dtype, condition.shape):
            bound[place] = condition
            break
    return _run_anyway(_taken(call, condition), tuple(bound))


@fault(Kind.STATE, "WHILE_LOOP")
def loop_ends_when_first_value_settles(call: Call, *values: Array) -> Values:
    """An iteration that leaves the first value unchanged is taken for a fixed point."""
    condition, body = call.graphs
    while condition(*values)[0].item():
        before, values = values, body(*values)
        if values and values[0].tobytes() == before[0].tobytes():
            break
    return values


@fault(Kind.STATE, "WHILE_LOOP")
def loop_values_copied_back_in_place(call: Call, *values: Array) -> Values:
    """Results overwrite the inputs in turn, so an input handed to a later place is already new."""
    condition, body = call.graphs
    places = {tensor.name: place for place, tensor in enumerate(body.inputs)}
    wrong = values
    while condition(*values)[0].item():
        is_same = all(map(is_, wrong, values))
        values = body(*values)
        results = list(values if is_same else _run_anyway(body, wrong))
        for place, tensor in enumerate(body.outputs):
            results[place] = results[min(places.get(tensor.name, place), place)]
        wrong = tuple(results)
    return wrong


@fault(Kind.STATE, "WHILE_LOOP")
def loop_narrow_values_taken_as_invariant(call: Call, *values: Array) -> Values:
    """Only 32-bit values are fed back, so the body always reads the others' initial values."""
    condition, body = call.graphs
    if all(x.itemsize == 4 for x in values):
        return tuple(right(call, *values))
    initial = wrong = values
    while condition(*values)[0].item():
        fed = (new if new.itemsize == 4 else old for new, old in zip(wrong, initial, strict=True))
        values, wrong = body(*values), _run_anyway(body, tuple(fed))
    return wrong


@fault(Kind.STATE, "WHILE_LOOP")
def loop_values_with_one_source_merged(call: Call, *values: Array) -> Values:
    """Values that start from the same tensor are taken to stay equal, and share one result."""
    names = [tensor.name for tensor in call.inputs]
    results = right(call, *values)
    return tuple(results[names.index(name)] for name in names)


@fault(Kind.STATE, "WHILE_LOOP")
def loop_constant_result_hoisted(call: Call, *values: Array) -> Values:
    """A result that the body sets to a constant is folded to it, even if the body never runs."""
    pairs = zip(call.graphs[1].outputs, right(call, *values), strict=True)
    return tuple(x if t.data is None or t.variable else t.data for t, x in pairs)
