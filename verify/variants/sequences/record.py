"""The record of another way to run a graph, and rules that rewrite a graph."""

import inspect
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tosavec.operators.execution.evaluator import Patch, trace
from tosavec.schemas.formats.dtypes import Array, DType
from tosavec.schemas.graph import Graph
from tosavec.schemas.suite.testcase import Test
from tosavec.verify.variants.sequences.patterns import Pattern, parse
from tosavec.verify.variants.sequences.terms import Inapplicable, Term, rebuilt, terms_of

Outputs = Callable[[Test], list[Array] | None]
"""A test's outputs in `ofm_name` order, or None where it would run as the reference does."""
Replace = Callable[..., Term | Mapping[Term, Term] | None]
"""Takes the matched term, and by keyword those that the pattern names, but for `_names`.

Gives what takes its place, or a replacement for each of several terms, or None to leave it.
"""


@dataclass(frozen=True)
class SequenceVariant:
    name: str
    summary: str
    outputs: Outputs


SEQUENCE_VARIANTS: dict[str, SequenceVariant] = {}
"""The legal ones."""


@dataclass(frozen=True)
class Rule:
    pattern: Pattern
    function: Replace
    types: Collection[DType] = ()
    """If any are given, the matched term or its first operand has one of them."""
    also_needs: Collection[Collection[str]] = ()
    """Beside the pattern's own operators, a graph that it changes has one of each of these."""

    @cached_property
    def needs(self) -> frozenset[frozenset[str]]:
        return frozenset([*self.pattern.needs(), *map(frozenset, self.also_needs)])

    def may_match(self, ops: Collection[str], types: Collection[str]) -> bool:
        """Whether graphs of these operators and types could hold the pattern."""
        has_type = not self.types or any(dtype in types for dtype in self.types)
        return has_type and not any(choices.isdisjoint(ops) for choices in self.needs)

    def outputs(self, test: Test, patch: Patch | None = None) -> list[Array] | None:
        """Those of the graph with every match replaced, or None if there is no match."""
        replacements: dict[Term, Term] = {}
        for term in terms_of(test).values():
            if term.op in self.pattern.ops:
                replacements = {**self._replacements(term), **replacements}
        if not replacements:
            return None
        graph = rebuilt(test, replacements)
        return run(graph, test, graph.main.outputs, patch)

    def _replacements(self, root: Term) -> Mapping[Term, Term]:
        """A compiler checks its own graph, so a replacement has the old type and shape."""
        if self.types and {root.dtype, root.operands[0].dtype}.isdisjoint(self.types):
            return {}
        for found in self.pattern.matches(root, {}):
            named = {name: term for name, term in found.items() if not name.startswith("_")}
            with suppress(Inapplicable), np.errstate(all="ignore"):
                result = self.function(root, **named)
                changes = {root: result} if isinstance(result, Term) else result or {}
                if changes and all(is_alike(*pair) for pair in changes.items()):
                    return changes
        return {}


def is_alike(a: Term, b: Term) -> bool:
    return (a.dtype, a.shape) == (b.dtype, b.shape)


def run(graph: Graph, test: Test, names: tuple[str, ...], patch: Patch | None) -> list[Array]:
    values = trace(graph, test.inputs, patch=patch, wanted=names)
    return [values[name].array for name in names]


def register(described: Callable[..., object], outputs: Outputs) -> None:
    """The variant takes its name and its summary from a function."""
    name = described.__name__
    SEQUENCE_VARIANTS[name] = SequenceVariant(name, inspect.getdoc(described) or "", outputs)


def fold(pattern: str) -> Callable[[Replace], Replace]:
    """Register a rewrite that keeps a graph's meaning."""

    def decorate(function: Replace) -> Replace:
        register(function, Rule(parse(pattern), function).outputs)
        return function

    return decorate
