"""Bulk data, made from a test's graph and its recipe alone."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
from msgspec import structs

from tosavec.generator.data.filling import ANY_VALUES, RECIPES, Filling, Operands
from tosavec.generator.data.tail import end_on_nonzero_result
from tosavec.generator.draw import Draw
from tosavec.generator.families import family_of
from tosavec.generator.graphs.data import graph_data
from tosavec.generator.graphs.values import GRAPH_RECIPES
from tosavec.generator.numbers import stored, stored_values
from tosavec.operators import Call, IllegalGraph, Unpredictable
from tosavec.operators.execution.evaluator import bind, evaluate
from tosavec.operators.pairs import joined, split
from tosavec.schemas.errors import BadInput, choose
from tosavec.schemas.formats.dtypes import Array
from tosavec.schemas.graph import Graph, Tensor
from tosavec.schemas.selection import GRAPH
from tosavec.schemas.suite.bundles import members_of
from tosavec.schemas.suite.testcase import Recipe, Test

_SCALAR_ATTEMPTS = 32
"""How often a test with one result is drawn again, for a result that is plainly not zero."""


def subject_of(test: Test) -> Call | None:
    """The operator under test, if the test is one legal operator on its inputs."""
    if test.negative or not is_plain(test.graph):
        return None
    nodes = test.graph.main.nodes
    computing = [node for node in nodes if not node.is_constant] or nodes
    return bind(test.graph, computing[0]) if len(computing) == 1 else None


def is_plain(graph: Graph) -> bool:
    """Whether it has neither control flow nor variables."""
    return len(graph.blocks) == 1 and not any(t.variable for t in graph.main.tensors.values())


def with_data(test: Test) -> Test:
    """A lazy test, complete. It no longer is what its folder holds."""
    return with_results(test)[0]


def with_results(test: Test) -> tuple[Test, Mapping[str, Array]]:
    """The same, with the values of its tensors; for a graph test, of the computed ones too."""
    assert test.recipe
    data: dict[str, Array] = {}
    for member in members_of(test):
        own, is_legal = _made(member)
        data |= own
        if not is_legal:
            with _proving():
                evaluate(*_filled(member.graph, own))
    graph, inputs = _filled(test.graph, data)
    done = structs.replace(test.recipe, lazy=False)
    return Test(test.name, graph, test.descriptor, inputs, done), data


def _filled(graph: Graph, data: Mapping[str, Array]) -> tuple[Graph, dict[str, Array]]:
    """The graph with its constants, and its inputs."""
    inputs = {name: data[name] for name in graph.main.inputs}
    constants = {t.name: data[t.name] for t in _without_data(graph) if t.name not in inputs}
    return graph.holding(constants), inputs


def _without_data(graph: Graph) -> list[Tensor]:
    """The inputs, constants and variables that a recipe has to fill."""
    main = graph.main
    constants = {name for node in main.nodes if node.is_constant for name in node.outputs}
    return [
        tensor
        for name, tensor in main.tensors.items()
        if tensor.data is None and (name in constants or name in main.inputs or tensor.variable)
    ]


def _made(test: Test) -> tuple[dict[str, Array], bool]:
    """The data of a test that is no bundle, and whether it is sure to break no REQUIRE."""
    recipe, empty = test.recipe, _without_data(test.graph)
    assert recipe
    if recipe.fp_range:
        recipe = structs.replace(recipe, fp_range=tuple(map(_in_decimal, recipe.fp_range)))
    data = {t.name: _repeated(t, recipe.fixed[t.name]) for t in empty if t.name in recipe.fixed}
    draw = Draw(recipe.seed)
    with np.errstate(all="ignore"):
        if test.op == GRAPH:
            recipe, is_legal = _among(GRAPH_RECIPES, recipe), True
            with _proving():
                data = graph_data(test.graph, recipe, data)
        else:
            recipe, call = _among(RECIPES, recipe), subject_of(test)
            is_legal = test.negative or bool(call and _is_mended(call, recipe))
            if call and call.inputs:
                data = data_for(call, recipe, draw, data)
        for tensor in sorted(empty, key=lambda tensor: tensor.name):
            if tensor.name not in data:
                (values,) = Filling(recipe, draw, (tensor,), ANY_VALUES).make(recipe.name)
                data[tensor.name] = stored(tensor.dtype, values)
    return data, is_legal


def _among(known: Iterable[str], recipe: Recipe) -> Recipe:
    return structs.replace(recipe, name=choose(recipe.name, known, "data recipe"))


def _is_mended(call: Call, recipe: Recipe) -> bool:
    """One operator's data is made legal, unless the profile has fixed some of it."""
    return not any(call.inputs[at].name in recipe.fixed for at in call.data_positions)


def _repeated(tensor: Tensor, texts: tuple[str, ...]) -> Array:
    return np.resize(stored_values(tensor.dtype, list(map(_in_decimal, texts))), tensor.shape)


def _in_decimal(text: str) -> str:
    """Bare hexadecimal in a recipe is a whole number, even where a case would take it for bits."""
    return str(int(text, 16)) if re.fullmatch("0x[0-9a-f]+", text) else text


def data_for(
    call: Call, recipe: Recipe, draw: Draw, given: Mapping[str, Array]
) -> dict[str, Array]:
    """The `given` data, which does not change, and data for the call's other inputs."""
    if call.operator.is_paired:
        return _for_pairs(call, recipe, draw) | dict(given)
    rules = family_of(call.operator).data_rules(call.dtype)
    data, operands = dict(given), []
    for arg, tensor in call.arguments:
        if arg.name in rules.steering:
            if tensor.data is None and tensor.name not in data:
                values = rules.steering[arg.name](draw, call, tensor)
                data[tensor.name] = stored(tensor.dtype, values)
        elif not arg.constant:
            operands.append(tensor)
    call = replace(call, inputs=tuple(t.holding(data.get(t.name, t.data)) for t in call.inputs))
    filling = Filling(recipe, draw, tuple(operands), rules, call, frozenset(given))
    for _ in range(_SCALAR_ATTEMPTS if call.output.size == 1 else 1):
        made = dict(data)
        for tensor, array in zip(operands, filling.make(recipe.name), strict=True):
            made.setdefault(tensor.name, stored(tensor.dtype, array))
        if rules.mend:
            rules.mend(Operands(filling, made))
        made = {name: np.asarray(array, order="C") for name, array in made.items()}
        if end_on_nonzero_result(filling, made):
            break
    return made


def _for_pairs(call: Call, recipe: Recipe, draw: Draw) -> dict[str, Array]:
    whole = joined(call)
    data = data_for(whole, recipe, draw, {})
    inputs = tuple(t.holding(data.get(t.name, t.data)) for t in whole.inputs)
    names = [tensor.name for tensor in call.inputs]
    filled = split(replace(whole, inputs=inputs), call.operator, names)
    return {tensor.name: tensor.data for tensor in filled.inputs}


@contextmanager
def _proving() -> Iterator[None]:
    try:
        yield
    except (IllegalGraph, Unpredictable) as error:
        raise BadInput(f"its values break a rule: {error}") from None
