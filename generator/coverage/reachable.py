"""The classes, and pairs of classes, that a legal test of a type row can have.

Each one is found by building such a test's graph, so the rules of the operator, the level, the
selection and the device's limits all decide, and none is stated here again.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import combinations
from typing import Any

from tosavec.generator.building.builder import graph_of
from tosavec.generator.building.draft import Composite, Setting
from tosavec.generator.cases.factors import CONSTANTS, draft_of
from tosavec.generator.cases.origin import rows_of, support_of
from tosavec.generator.cases.shapes import legal_ranks
from tosavec.generator.coverage.facets import LONG, Class, Use, facets_of
from tosavec.generator.draw import Draw
from tosavec.generator.families import family_of
from tosavec.generator.limits.adapt import built_for
from tosavec.generator.limits.fit import misfit
from tosavec.generator.profiles.arguments import stem
from tosavec.operators import Call, Operator
from tosavec.operators.execution.evaluator import bind
from tosavec.operators.facts import data_types
from tosavec.operators.record import OperatorKind
from tosavec.operators.rules import first_broken
from tosavec.operators.support import BOTH, EXT_DYNAMIC, TypeRow
from tosavec.schemas.errors import BadInput
from tosavec.schemas.graph import NO_ATTRIBUTES, Graph
from tosavec.schemas.ops_info.generator_args import GeneratorArgs
from tosavec.schemas.selection import Facts, Selection

Pair = tuple[Class, Class]
Aims = tuple[int, ...]
"""For each facet of the operator, the position of one of its aims."""

_FIRST_ATTEMPTS, _ATTEMPTS = 60, 12
_ARGS = GeneratorArgs(tensor_dim_range=(3, 3))


def pairs_in(classes: Iterable[Class]) -> Iterator[Pair]:
    return combinations((one for one in classes if one[1] != LONG), 2)


def uses_in(graph: Graph, operator: Operator | None = None) -> list[Use]:
    """The main block's calls of that operator, or of any. A variable's tensor stands for its."""
    main = graph.main
    if operator and operator.kind is OperatorKind.VARIABLE:
        tensors = graph.variables.values()
        return [Use(operator, NO_ATTRIBUTES, (t,), (t,), spec=graph.spec) for t in tensors]
    constants = {name for node in main.nodes if node.is_constant for name in node.outputs}
    nodes = [node for node in main.nodes if not operator or node.op == operator.name]
    return [
        Use.of(bind(graph, node), [at for at, name in enumerate(node.inputs) if name in constants])
        for node in nodes
    ]


@dataclass
class Reachable:
    classes: list[Class] = field(default_factory=list)
    pairs: set[Pair] = field(default_factory=set)


def reachable(operator: Operator, selection: Selection) -> Iterator[tuple[TypeRow, Reachable]]:
    """For each type row that the selection allows a test of."""
    scope = Selection(selection.profile, selection.extension, selection.op, selection.dtype)
    scope = replace(
        scope, level=selection.level, limits=selection.limits, tosa_version=selection.tosa_version
    )
    known: dict[object, Reachable] = {}
    for row in operator.rows:
        # Control flow has one row for all types, and its tests have a row for each.
        for own in [row] if row in rows_of(operator) else rows_of(operator):
            search = _Search(operator, own, scope)
            if search.start():
                if search.likeness not in known:
                    known[search.likeness] = search.finish()
                yield row, known[search.likeness]
                break


def _order(name: str) -> tuple[int, str]:
    """By the number in it, if there is one."""
    return min(map(int, re.findall(r"\d+", name)), default=1 << 20), name


class _Search:
    """Changes the calls that it has found, one or two facets at a time."""

    def __init__(self, operator: Operator, row: TypeRow, selection: Selection) -> None:
        self.operator, self.row, self.selection = operator, row, selection
        self.spec = selection.spec
        self.facets, self.draw = facets_of(operator), Draw(0)
        self.tried: set[Aims] = set()
        self.having: dict[Class, list[Aims]] = defaultdict(list)
        self.pairs: set[Pair] = set()

    @property
    def likeness(self) -> object:
        """Equal for rows whose calls differ in nothing but their types."""
        has_signs = any(arg.unsigned_if for arg in self.operator.inputs)
        if has_signs or self.selection.limits:
            return self.row
        dtype, setting = self.row.dtype, self._setting({})
        ranges = family_of(self.operator).ranges(setting)
        return dtype.is_int, dtype.has_infinity, dtype.is_float, repr(ranges), tuple(self.having)

    def start(self) -> bool:
        """Whether the row has any legal test. The plainest may break a rule or a limit."""
        aims = (0,) * len(self.facets)
        for _ in range(_FIRST_ATTEMPTS):
            if self._try(aims):
                return True
            aims = tuple(self.draw.number(0, len(facet.aims) - 1) for facet in self.facets)
        return False

    def finish(self) -> Reachable:
        place = {facet.name: at for at, facet in enumerate(self.facets)}
        for at, facet in enumerate(self.facets):
            for aim in range(len(facet.aims)):
                for _ in range(_ATTEMPTS):
                    known = self.draw.one_of(self.draw.one_of(list(self.having.values())))
                    self._try((*known[:at], aim, *known[at + 1 :]))
        classes = sorted(self.having, key=lambda one: (place[one[0]], _order(one[1])))
        for pair in pairs_in(classes):
            for attempt in range(_ATTEMPTS if pair[0][0] != pair[1][0] else 0):
                if pair in self.pairs:
                    break
                kept, changed = pair[::-1] if attempt % 2 else pair
                aims, at = list(self.draw.one_of(self.having[kept])), place[changed[0]]
                aims[at] = self.draw.one_of(self.having[changed])[at]
                self._try(tuple(aims))
        return Reachable(classes, self.pairs)

    def _try(self, aims: Aims) -> bool:
        if aims in self.tried:
            return False
        self.tried.add(aims)
        try:
            use = self._built(aims)
        except BadInput:
            return False
        classes = use.classes if use else ()
        for one in classes:
            self.having[one].append(aims)
        self.pairs.update(pairs_in(classes))
        return bool(use)

    def _setting(self, values: Mapping[str, Any]) -> Setting:
        rank = values.get("input_rank", legal_ranks(self.operator)[0])
        shape = (*(3,) * (rank - 1), values.get("last_axis", 3))[:rank]
        return Setting(self.operator, self.row, _ARGS, shape, False, self.spec)

    def _built(self, aims: Aims) -> Use | None:
        chosen = [facet.aims[at] for facet, at in zip(self.facets, aims, strict=True)]
        values = {k: v for aim in chosen if not callable(aim) for k, v in aim.items()}
        setting = self._setting(values)
        for aim in chosen:
            if callable(aim):
                values |= aim(setting.shape)
        for name, choices in family_of(self.operator).ranges(setting).items():
            if choices and stem(name) not in values:
                values.setdefault(name, choices[0])
        adapted = built_for(self.selection.limits, draft_of(setting, values, Draw(0)))
        if not adapted:
            return None
        draft, built = adapted
        if isinstance(built, Composite):
            use = next(iter(uses_in(built.graph, self.operator)), None)
            return use if use and self._allows(use, built.graph, False) else None
        constants = built.data_positions[CONSTANTS[values.get("constants", "none")]]
        is_dynamic = draft.flag("dynamic")
        graph, _, names = graph_of(built, constants, is_dynamic)
        fixed = [at for at, name in enumerate(names) if name not in graph.main.inputs]
        return Use.of(built, fixed) if self._allows(built, graph, is_dynamic) else None

    def _allows(self, call: Call, graph: Graph, is_dynamic: bool) -> bool:
        if first_broken(call):
            return False
        needs = self.row.support & support_of(call) & (EXT_DYNAMIC if is_dynamic else BOTH)
        types, device = data_types(graph), self.selection.limits
        facts = Facts("", call.operator.name, types, needs.profiles, needs.extensions, False, "")
        is_too_much = device and misfit(device, graph, self.selection.allows_dynamic)
        return self.selection.matches(facts) and not is_too_much
