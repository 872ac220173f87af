"""From a model to the plan of its suite."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from threadpoolctl import threadpool_limits

from tosavec.generator.case import Case, Planned
from tosavec.generator.from_model.calls import call_cases, check_testable, is_kept
from tosavec.generator.from_model.runs import fused_runs, run_cases
from tosavec.generator.limits.fit import bytes_of, misfit
from tosavec.generator.models.layers import Layers
from tosavec.generator.models.reading import Model, read_model
from tosavec.generator.models.values import reference_values, with_drawn_inputs
from tosavec.generator.planning import Plan
from tosavec.operators import Call
from tosavec.operators.facts import feature_of_1_1
from tosavec.schemas.errors import BadInput
from tosavec.schemas.formats.dtypes import Array
from tosavec.schemas.ops_info.findings import Findings, Place
from tosavec.schemas.profiles import DEFAULT_TIER, TIERS
from tosavec.schemas.selection import Selection
from tosavec.schemas.spec import DRAFT_SPEC, TOSA_1_1
from tosavec.schemas.suite.manifest import Provenance

_NO_TEST = "layers that get no test"
_BYTES_EACH = 4 << 20
"""The standard tier's tests of one shape of call take about this much, but are two at least."""


def plan_model(path: Path, shapes: Sequence[str], selection: Selection, seed: int = 0) -> Plan:
    """`shapes` are those of the model's inputs, as for --shape."""
    selection = replace(selection, tier=selection.tier or DEFAULT_TIER)
    model = read_model(path).bound(shapes)
    if not selection.spec.has(TOSA_1_1) and (feature := feature_of_1_1(model.graph)):
        raise BadInput(f"{path}: {feature} needs --tosa-version {DRAFT_SPEC.version}")
    model = replace(model, graph=replace(model.graph, spec=selection.spec))
    planner = _Planner(model, Layers(model.graph), selection, seed, Place(Findings(), ""))
    with threadpool_limits(1):  # at these sizes, more threads only spin
        cases: list[Planned] = [*planner.operator_cases(), *planner.graph_cases()]
    chosen = sorted(filter(planner.is_selected, cases), key=lambda case: case.name)
    notes = planner.notes.findings.notes()
    if not chosen:
        cause = selection.nothing_selected(case.name for case in cases)
        raise BadInput("\n".join([f"{path}: {cause}", *notes]))
    digest = hashlib.sha256(repr(list(map(_identity, planner.calls.values()))).encode()).hexdigest()
    provenance = Provenance(
        spec_version=str(selection.spec.version),
        seed=seed,
        selection=selection.flags(),
        ops_info_digest=digest[:16],
        builtin_ops_info=False,
    )
    return Plan(selection.take_shard(chosen), provenance, notes)


@dataclass
class _Planner:
    model: Model
    layers: Layers
    selection: Selection
    seed: int
    notes: Place

    @cached_property
    def values(self) -> Mapping[str, Array]:
        """Of every tensor that the model is given or computes; none if it cannot be run."""
        model = self.model if self.model.inputs else with_drawn_inputs(self.model, 0)
        try:
            written = self.layers.written(range(len(self.layers)))
            return {**model.inputs, **reference_values(model, self.layers, written)}
        except BadInput as error:
            self.notes.skip("graph tests use no ranges of the model's, because", str(error))
            return {}

    @cached_property
    def calls(self) -> dict[int, Call]:
        """By position: those that can have tests."""
        found = {}
        for layer in self.layers:
            try:
                check_testable(call := self._with_parameters(layer.call))
                found[layer.position] = call
            except BadInput as error:
                self.notes.skip(_NO_TEST, f"{layer.position} ({layer.node.op}: {error})")
        return found

    def _with_parameters(self, call: Call) -> Call:
        """A model may compute a zero point or the like from constants."""
        inputs = list(call.inputs)
        for at, (arg, tensor) in enumerate(call.arguments):
            if arg.constant and tensor.data is None and tensor.name in self.layers.constants:
                inputs[at] = tensor.holding(self.values.get(tensor.name))
        return replace(call, inputs=tuple(inputs))

    def operator_cases(self) -> Iterator[Case]:
        """Calls that differ in their parameters alone share the recipes beyond the sharpest."""
        calls, outlines, types = set[object](), set[object](), set[object]()
        for position, call in self.calls.items() if self.selection.kind != "graph" else ():
            outline = self._outline([call])
            if (outline, _identity(call)) in calls:
                continue
            calls.add((outline, _identity(call)))
            count = max(2, _BYTES_EACH // bytes_of(call.inputs)) if outline not in outlines else 1
            outlines.add(outline)
            if not self.selection.includes_operators([call.operator.name]):
                continue
            cases = call_cases(call, self.layers.constants, self.seed, f"layer{position}")
            index = None
            for index, case in enumerate(cases):
                row = case.op, call.dtype, call.output.dtype
                tier = TIERS[-1] if index >= count else DEFAULT_TIER
                if not self.selection.includes_tier(tier) and row in types:
                    break
                yield replace(case, tier=tier if row in types else TIERS[0])
                types.add(row)
            if index is None:
                why = f"{position} ({call.operator.name}: no recipe gives it legal, sharp data)"
                self.notes.skip(_NO_TEST, why)

    def graph_cases(self) -> Iterator[Planned]:
        selection, seen = self.selection, set[object]()
        if selection.kind == "operator" or not selection.includes_tier(DEFAULT_TIER):
            return
        for run in fused_runs(self.layers, self.calls):
            run = [replace(layer, call=self.calls[layer.position]) for layer in run]
            calls = [layer.call for layer in run]
            key = self._outline(calls), tuple(map(_identity, calls))
            names = (f"graph_layer{layer.position}_" for layer in run)
            if key not in seen and any(map(selection.may_start_with, names)):
                cases = list(run_cases(run, self.layers, self.values, self.seed))
                if not cases:
                    kind = "fused layers with no graph test, as a wrong result could pass it"
                    self.notes.skip(kind, f"from layer {run[0].position}")
                yield from cases
            seen.add(key)

    def _outline(self, calls: Sequence[Call]) -> object:
        """What some calls are and how they are joined, but for the values of their constants."""
        parts: list[object] = []
        places = dict[str, int]()
        for call in calls:
            parts += [call.operator, repr(call.attributes)]  # as text, -0 differs from 0
            for tensor in call.inputs + call.outputs:
                is_constant = tensor.name in self.layers.constants
                place = None if is_constant else places.setdefault(tensor.name, len(places))
                parts.append((tensor.dtype, tensor.shape, place))
        return tuple(parts)

    def is_selected(self, case: Planned) -> bool:
        limits = self.selection.limits
        if not self.selection.matches(case.facts):
            return False
        if why := limits and misfit(limits, case.graph):
            self.notes.skip("left out, as the limits do not allow it", why)
        return not why


def _identity(call: Call) -> object:
    """The values that its tests keep."""
    kept = [t for arg, t in call.arguments if arg.constant or is_kept(call, t)]
    shapes = [str(tensor) for tensor in call.inputs]
    return call.operator.name, *shapes, *(t.data.tobytes() for t in kept if t.data is not None)
