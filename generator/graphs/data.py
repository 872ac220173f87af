"""Fills a graph in topological order, with data that is legal at every operator."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import permutations

import numpy as np
from msgspec import structs

from tosavec.generator.data.filling import Filling, Operands
from tosavec.generator.data.legal import divided_toward_zero
from tosavec.generator.draw import Draw, seed_of
from tosavec.generator.families import family_of
from tosavec.generator.graphs.parts import parts_of
from tosavec.generator.graphs.values import (
    GRAPH_RECIPES,
    RECIPES_FOR_SUMS,
    beside,
    leaf_values,
)
from tosavec.generator.numbers import stored
from tosavec.operators import Call, Unpredictable
from tosavec.operators.execution.evaluator import bind, in_order
from tosavec.operators.execution.step import Step
from tosavec.operators.pairs import joined
from tosavec.operators.record import Role
from tosavec.schemas.errors import choose
from tosavec.schemas.formats.dtypes import Array, DType
from tosavec.schemas.graph import Graph, Tensor
from tosavec.schemas.suite.testcase import Recipe

_REPAIR_SHIFTS = (1, 1, 2, 4, 4, 8, 8, 16)
"""How many bits the integers that break a REQUIRE lose, in each round of repair."""


def graph_data(graph: Graph, recipe: Recipe, fixed: Mapping[str, Array]) -> dict[str, Array]:
    """The value of every tensor. Raises Unpredictable if no repair makes the data legal.

    Each part gets the data that it would get alone.
    """
    tensors = graph.main.tensors
    values = {name: t.data for name, t in tensors.items() if t.data is not None} | dict(fixed)
    for calls in parts_of(calls_of(graph)):
        name, seed = recipe.parts.get(calls[0].output.name, (recipe.name, recipe.seed))
        fill_part(calls, structs.replace(recipe, name=name, seed=seed), values)
    return values


def _sums_floats(call: Call) -> bool:
    """Then one huge value would hide all the others."""
    whole = joined(call, with_data=False)
    operator, dtype = whole.operator, whole.inputs[0].dtype
    return dtype.is_float and not family_of(operator).floats.suits("mixed", operator, dtype)


def fill_part(calls: Sequence[Call], recipe: Recipe, values: dict[str, Array]) -> None:
    """Add the leaves and the results of connected calls to `values`."""
    if recipe.name in RECIPES_FOR_SUMS and any(map(_sums_floats, calls)):
        recipe = structs.replace(recipe, name=RECIPES_FOR_SUMS[recipe.name])
    # A leaf may be the result of an operator that undoes itself, whose input is then derived.
    feeders = [call for call in calls if call.output.name in recipe.leaves]
    calls = [call for call in calls if call.output.name not in recipe.leaves]
    marks = marks_of(calls, values)
    for shift in (*_REPAIR_SHIFTS, 0):
        unread = set(recipe.leaves)
        for call in calls:
            try:
                run_call(call, recipe, values, unread, marks)
            except Unpredictable as error:
                if not shift:
                    raise
                leaves = _leaves_behind(call, calls, recipe.leaves)
                _repair(leaves, values, np.asarray(error.holds), shift)
                break
        else:
            break
    for call in feeders:
        operands = (values[tensor.name] for tensor in (call.output, *call.inputs[1:]))
        (values[call.inputs[0].name],) = Step(call, tuple(operands)).outputs


def calls_of(graph: Graph) -> list[Call]:
    """Those of the main block in topological order, constants aside."""
    return [bind(graph, node) for node in in_order(graph.main) if not node.is_constant]


def run_call(
    call: Call, recipe: Recipe, values: dict[str, Array], unread: set[str], marks: Array
) -> None:
    """Add the call's new leaves and its results to `values`.

    Leaves that are `unread` so far are mended to suit the call's other operands.
    """
    rules = family_of(call.operator).data_rules(call.dtype)
    kind = GRAPH_RECIPES[choose(recipe.name, GRAPH_RECIPES, "data recipe")]
    for arg, tensor in call.arguments:
        if tensor.name not in values:
            draw = Draw(seed_of(recipe.seed, tensor.name))
            if arg.name in rules.steering:
                whole = joined(call, with_data=False)
                made = stored(tensor.dtype, rules.steering[arg.name](draw, whole, tensor))
            else:
                near = beside(tensor.dtype, marks) if kind.hard else marks
                made = leaf_values(tensor, kind, recipe.leaves[tensor.name], near, draw)
            values[tensor.name] = made
    names = [tensor.name for tensor in call.inputs]
    if call.output.dtype is DType.BOOL and call.dtype is not DType.BOOL:
        _make_ties(call, values, unread)
    call = replace(call, inputs=tuple(t.holding(values[t.name]) for t in call.inputs))
    if rules.mend and unread.intersection(names):
        like = Recipe("non_finite" if kind.non_finite else "random", 0)
        operands = tuple(call.inputs[position] for position in call.data_positions)
        filling = Filling(like, Draw(0), operands, rules, call, frozenset(names) - unread)
        rules.mend(Operands(filling, values))
    unread.difference_update(names)
    results = Step(call, tuple(values[name] for name in names)).outputs
    values.update(zip((tensor.name for tensor in call.outputs), results, strict=True))


def _make_ties(comparison: Call, values: dict[str, Array], unread: Collection[str]) -> None:
    """A leaf that is compared with a computed tensor copies a part of it."""
    for leaf, other in permutations(comparison.inputs, 2):
        if leaf.name in unread and other.name not in unread and leaf.shape == other.shape:
            is_copied = np.arange(leaf.size).reshape(leaf.shape) % 5 == 1
            values[leaf.name] = np.where(is_copied, values[other.name], values[leaf.name])


def marks_of(calls: Sequence[Call], values: Mapping[str, Array]) -> Array:
    """The numbers that the graph spells out: bounds, zero points and scalars."""
    found = []
    for call in calls:
        found += [getattr(call.attributes, name) for name in call.operator.value_attributes]
        for tensor in call.inputs:
            if tensor.size == 1 and tensor.dtype is not DType.SHAPE and tensor.name in values:
                found.append(tensor.dtype.widen(values[tensor.name]).item())
    return np.unique(np.array(found, np.float64))


def _leaves_behind(call: Call, calls: Sequence[Call], leaves: Collection[str]) -> list[Tensor]:
    """The numbers that the call's operands are computed from."""
    behind = {call.inputs[position].name: call.inputs[position] for position in call.data_positions}
    for earlier in reversed(calls):
        if any(tensor.name in behind for tensor in earlier.outputs):
            behind |= {t.name: t for arg, t in earlier.arguments if arg.role is Role.DATA}
    return [t for name, t in behind.items() if name in leaves and t.dtype is not DType.BOOL]


def _repair(leaves: Sequence[Tensor], values: dict[str, Array], holds: Array, shift: int) -> None:
    """Where the REQUIRE does not hold, integers get smaller, and floats copy a place where it does.

    A leaf of another shape than the REQUIRE's has no such places, so all of it gets smaller. So
    does every leaf in the last rounds, as a layout operator may have moved the culprits.
    """
    for tensor in leaves:
        old, is_aligned = values[tensor.name], tensor.shape == holds.shape
        if not tensor.dtype.is_float:
            smaller = tensor.dtype.store(divided_toward_zero(tensor.dtype.widen(old), 1 << shift))
            values[tensor.name] = (
                np.where(holds, old, smaller) if is_aligned and shift < 8 else smaller
            )
        elif is_aligned and holds.any():
            new = np.where(holds, old, np.resize(old[holds], old.shape))
            if tensor.dtype.is_block_scaled:  # the copies came with scales of their own
                new = tensor.dtype.store(tensor.dtype.widen(new))
            values[tensor.name] = new


def is_monotonous(dtype: DType, stored_values: Array) -> bool:
    """Whether so many of the values are one value, or not finite, that they show little."""
    values = dtype.widen(stored_values).ravel()
    if values.size < 8:
        return not values.any()
    if dtype.is_float and np.count_nonzero(np.isfinite(values)) * 3 < values.size:
        return True
    ordered = np.sort(values)
    span = values.size * 15 // 16
    return bool((ordered[span:] == ordered[: values.size - span]).any())
