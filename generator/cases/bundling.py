"""Puts cases of one operator and type row side by side, in one test."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from msgspec import structs

from tosavec.generator.building.builder import Builder
from tosavec.generator.case import Case
from tosavec.generator.cases import naming
from tosavec.generator.cases.origin import Candidate
from tosavec.generator.draw import seed_of
from tosavec.schemas.graph import Tensor

MOST_CALLS = 32
"""In one bundle. A group with more gets several."""
MOST_ELEMENTS = 1 << 26
"""In all the tensors of one bundle, which are in memory together and may all be in its file."""

_Parameters = dict[object, Tensor]
"""Zero points and the like, by position and content. The calls share them, as a model's do."""


def bundled(candidates: Iterable[Candidate]) -> Iterator[Candidate]:
    """Those that cannot share a test, such as negative ones and control flow, stay as they are."""
    alike = defaultdict[object, dict[str, Candidate]](dict)
    for candidate in candidates:
        case = candidate.case
        if case.broken or not candidate.call or len(case.graph.operations) != 1:
            yield candidate
        else:
            needs = candidate.row, case.support, case.recipe.fp_range, case.recipe.int_range
            alike[needs][case.name] = candidate
    for by_name in alike.values():
        yield from map(_bundle, _batches(by_name.values()))


def _batches(candidates: Iterable[Candidate]) -> Iterator[list[Candidate]]:
    batch, elements = list[Candidate](), 0
    for candidate in candidates:
        size = sum(tensor.size for tensor in candidate.case.graph.tensors)
        if batch and (len(batch) == MOST_CALLS or elements + size > MOST_ELEMENTS):
            yield batch
            batch, elements = [], 0
        batch.append(candidate)
        elements += size
    yield batch


def _bundle(members: Sequence[Candidate]) -> Candidate:
    first, cases = members[0], [member.case for member in members]
    if len(members) == 1:
        return first
    builder, outputs = Builder(), list[Tensor]()
    fixed: dict[str, tuple[str, ...]] = {}
    parts = {}
    parameters: _Parameters = {}
    for case in cases:
        placed = _place(case, builder, parameters)
        results = [placed[name] for name in case.graph.main.outputs]
        outputs += results
        fixed |= {placed[name].name: values for name, values in case.recipe.fixed.items()}
        parts[results[0].name] = case.recipe.name, case.recipe.seed
    assert first.call
    spec = first.case.graph.spec
    digest = seed_of(*(case.name for case in cases)) % 16**6
    words = [*naming.type_words(first.call.operator, first.row), f"{len(cases)}calls_{digest:06x}"]
    words += naming.level_words(spec)
    whole = replace(
        first.case,
        name=naming.name_of(first.case.op, words) + naming.version_suffix(spec),
        calls=tuple(case.name for case in cases),
        graph=builder.graph(outputs, spec),
        recipe=structs.replace(first.case.recipe, fixed=fixed, parts=parts),
    )
    return Candidate(whole, first.row)


def _place(case: Case, builder: Builder, parameters: _Parameters) -> dict[str, Tensor]:
    """Adds the case's call. Gives each of its tensors as the bundle has it, by its old name."""
    main, (node,) = case.graph.main, case.graph.operations
    placed = {}
    for position, name in enumerate(dict.fromkeys(node.inputs)):
        tensor = main.tensors[name]
        if tensor.data is None:
            placed[name] = (
                builder.input(tensor) if name in main.inputs else builder.constant(tensor)
            )
            continue
        content = position, tensor.dtype, tensor.shape, tensor.data.tobytes()
        if content not in parameters:
            parameters[content] = builder.constant(tensor)
        placed[name] = parameters[content]
    operands = [placed[name] for name in node.inputs]
    like = [main.tensors[name] for name in node.outputs]
    results = builder.apply(node.op, operands, like, node.attributes)
    return placed | dict(zip(node.outputs, results, strict=True))
