"""Which graph tests a device gets."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import replace
from functools import partial

from msgspec import structs

from tosavec.generator.cases.naming import version_suffix
from tosavec.generator.graphs.case import GraphCase
from tosavec.generator.graphs.data import calls_of
from tosavec.generator.graphs.growth import rows_reading
from tosavec.generator.graphs.parts import cut_to, parts_of
from tosavec.generator.graphs.proof import Choice, Proof, proofs_of
from tosavec.generator.graphs.sketch import Sketch
from tosavec.generator.limits.cutting import Cut, cut_for
from tosavec.generator.limits.fit import FITTED, bytes_of, has_types, misfit
from tosavec.generator.profiles.files import GraphProfile
from tosavec.operators import OPERATORS
from tosavec.operators.support import FP, INT
from tosavec.schemas.device import Device
from tosavec.schemas.errors import BadInput
from tosavec.schemas.formats.dtypes import DType
from tosavec.schemas.ops_info.graphs import RandomGraphs
from tosavec.schemas.selection import Selection

Rounds = Sequence[Sequence[Choice]]


def adapted_case(case: GraphCase, selection: Selection) -> GraphCase | None:
    """Itself if it fits. None if too little is left of it, or no data makes that a sharp test."""
    device, suffix = selection.limits, version_suffix(selection.spec)
    name = f"{case.name.removesuffix(suffix)}_{FITTED}{suffix}"
    if not device or not (selection.matches_name(case.name) or selection.matches_name(name)):
        return None
    if _is_foreign(device, case):
        return None
    rounds = replace(case, name=name, seed=0).rounds()
    with suppress(BadInput):
        sketch = (case.stand_in or case.make)()
        if not case.stand_in and not misfit(device, sketch.graph()):
            return replace(case, make=partial(copy, sketch))
        sketch = _proved(device, cut_for(device, sketch), rounds)
        make = partial(copy, sketch)
        if not case.stand_in:
            return GraphCase(name, case.group, case.tier, case.seed, (), make)
        # It is slow to make, so its stand-in has decided that it exists, and what it needs.
        whole = partial(_adapted_like, sketch, device, case, rounds)
        return GraphCase(name, case.group, case.tier, case.seed, (), whole, stand_in=make)
    return None


def _is_foreign(device: Device, case: GraphCase) -> bool:
    """Whether it is plain without its graph that the device has no use for it."""
    if device.ops and set(device.ops).isdisjoint(case.some_operators):
        return True
    kinds = {DType(name).is_float for name in device.dtypes if name != DType.BOOL}
    support = case.foresee() if len(kinds) == 1 else None
    return bool(support and support.profiles == (INT if True in kinds else FP).profiles)


def _adapted_like(stand_in: Sketch, device: Device, case: GraphCase, rounds: Rounds) -> Sketch:
    with suppress(BadInput):
        cut, support = cut_for(device, case.make()), stand_in.support
        parts = [part for part in cut.parts if support & cut.sketch([part]).support == support]
        sketch = _proved(device, replace(cut, parts=parts), rounds)
        return replace(sketch, support=support)
    return stand_in


def _proved(device: Device, cut: Cut, rounds: Rounds) -> Sketch:
    """Of the parts that have sharp data, as many as max_bytes allows. Raises BadInput if none."""
    parts, proofs = list(cut.parts), list[Proof]()
    while parts:
        sketch = cut.sketch(parts)
        graph, size = sketch.graph(), 0
        try:
            for index, calls in enumerate(parts_of(calls_of(graph))):
                part = cut_to(graph, calls)
                size += bytes_of(part.tensors)
                if size > (device.max_bytes or size):
                    raise BadInput("it is too large")
                if index == len(proofs):
                    proofs += proofs_of(part, sketch.leaves, sketch.builder.fixed, rounds)
        except BadInput:
            del parts[len(proofs)]  # the tensors of those before it keep their names and their data
        else:
            return replace(sketch, proofs=proofs)
    raise BadInput("nothing of it fits the limits")


def with_own_random_graphs(device: Device, profile: GraphProfile) -> GraphProfile:
    """Little would be left of a random graph of other operators, so it grows from the device's."""
    if not (device.ops or device.dtypes):
        return profile
    entries = dict(_own_entries(device, profile.content.random))
    return replace(profile, content=structs.replace(profile.content, random=entries))


def _own_entries(
    device: Device, entries: dict[str, RandomGraphs]
) -> Iterator[tuple[str, RandomGraphs]]:
    for word, entry in entries.items():
        if not OPERATORS.keys() >= set(map(str.upper, entry.operators)):
            yield word, entry  # planning tells of the misspelt name
            continue
        ops = device.ops or OPERATORS
        own = {op: times for op, times in entry.operators.items() if op.upper() in ops}
        types = tuple(name for name in entry.types if _has_reader(device, own, DType.parse(name)))
        if types and own == entry.operators:
            yield word, entry
        elif types:
            arguments = {op: given for op, given in entry.arguments.items() if op.upper() in ops}
            own_entry = structs.replace(entry, operators=own, types=types, arguments=arguments)
            yield f"own{word}", own_entry


def _has_reader(device: Device, ops: Iterable[str], dtype: DType) -> bool:
    operators = (OPERATORS[op.upper()] for op in ops)
    return any(has_types(device, op, row) for op in operators for row in rows_reading(op, dtype))
