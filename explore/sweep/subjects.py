"""What can be swept, and the graph that sweeps it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from tosavec.explore.sweep.space import Space
from tosavec.generator.building.builder import graph_of
from tosavec.generator.case import Case
from tosavec.generator.cases.literal_values import attributes_of, tensor_of
from tosavec.generator.cases.naming import version_suffix
from tosavec.generator.cases.origin import check_call, support_of
from tosavec.generator.numbers import number
from tosavec.operators import Call, Operator, Unpredictable, operators_for
from tosavec.operators.access import ELEMENTWISE, LOOKED_UP
from tosavec.operators.execution.step import Step
from tosavec.operators.pairs import split, to_blocks, unpaired
from tosavec.operators.record import Arg
from tosavec.operators.support import I32, TypeRow
from tosavec.schemas.errors import BadInput, blaming, choose
from tosavec.schemas.formats.dtypes import Array, DType, elements_and_scales
from tosavec.schemas.formats.table import BLOCK_SIZE
from tosavec.schemas.graph import Attributes, Tensor
from tosavec.schemas.profiles import TIERS
from tosavec.schemas.results.sweep import DEFAULT_CHUNK, Subject
from tosavec.schemas.selection import check_version
from tosavec.schemas.spec import DEFAULT_SPEC, Spec, spec_named
from tosavec.schemas.suite.testcase import Recipe, Test
from tosavec.verify.tolerances import builtin_tolerance

MAX_BITS = 32
MAX_CHUNKS = 1 << 18


@dataclass(frozen=True, eq=False)
class Sweep:
    call: Call
    space: Space
    case: Case
    template: Test
    """The test of one chunk, without its inputs."""

    def load(self, chunk: range) -> tuple[Test, Array | None]:
        """A chunk's test, and which of its inputs are defined, unless all are."""
        operands = self.space.operands(chunk)
        if (defined := _defined(self.call, operands)) is not None:
            raw, filler = self.space.dtype.raw, defined.argmax()  # legal, and not graded again
            bits = (x.view(raw) for x in operands)
            operands = [np.where(defined, x, x[filler]).view(operands[0].dtype) for x in bits]
        names = self.template.descriptor.ifm_name
        if len(names) > len(operands):  # a paired operator takes the scales apart
            operands = list(elements_and_scales(*operands))
        inputs = dict(zip(names, operands, strict=True))
        return replace(self.template, inputs=inputs), defined


def _step(call: Call, data: Sequence[Array]) -> Step:
    return Step(call, (*data, *(tensor.data for tensor in call.inputs[len(data) :])))


def _defined(call: Call, data: Sequence[Array]) -> Array | None:
    """Which inputs break no REQUIRE, unless all. A broken one tells which inputs keep it."""
    operator = call.operator
    # Without a domain, only an integer result can be undefined.
    check = operator.domain or (operator.reference if call.output.dtype.is_int else None)
    try:
        if check and data[0].size:
            _step(call, data).apply(check)
    except Unpredictable as error:
        defined = error.holds
        if (rest := _defined(call, [x[defined] for x in data])) is not None:
            defined[np.flatnonzero(defined)] = rest
        return defined
    return None


@cache
def sweep_of(subject: Subject) -> Sweep:
    """Raises BadInput."""
    operator = operators_for(spec_named(subject.spec_version))[subject.op]
    dtype = DType(subject.dtype).in_blocks if operator.is_paired else DType(subject.dtype)
    space = Space(dtype, _arity(operator), subject.shard, subject.chunk)
    if dtype.is_block_scaled and (subject.shard[1] > 1 or space.chunk_size % BLOCK_SIZE):
        raise BadInput(f"blocks stay whole: give no --shard, and a --chunk of {BLOCK_SIZE} times N")
    if not space.indices:
        raise BadInput("the shard is empty: there are fewer inputs than shards")
    if space.chunk_count > MAX_CHUNKS:
        raise BadInput(f"--chunk must be at least {-(-len(space.indices) // MAX_CHUNKS)}")
    call = _call(subject, space)
    name = f"{subject.op.lower()}_{call.dtype.short}_{call.output.dtype.short}_sweep"
    name += version_suffix(call.spec)
    written = split(call, operator) if operator.is_paired else call
    case = Case(
        name,
        subject.op,
        operator.group,
        TIERS[-1],
        support_of(written),
        graph_of(written)[0],
        Recipe("literal", 0),
        builtin_tolerance(operator),
    )
    return Sweep(call, space, case, replace(case.lazy(), recipe=None))


def _call(subject: Subject, space: Space) -> Call:
    spec = spec_named(subject.spec_version)
    operator = unpaired(operators_for(spec)[subject.op])
    dtype, shape = space.dtype, (space.chunk_size,)
    given = dict(subject.attributes)
    texts = {arg.name: given.pop(arg.name, None) for arg in operator.inputs}
    attributes = attributes_of(operator, dtype, given)
    types = {"out_t": DType(subject.output_dtype), **operator.attribute_types(attributes)}
    inputs = []
    for arg in operator.inputs:
        kind = arg.type if isinstance(arg.type, DType) else types.get(arg.type, dtype)
        with blaming(arg.name):
            if arg.constant:
                inputs.append(_constant(arg, kind, texts[arg.name], attributes))
            else:
                inputs.append(Tensor(arg.name, kind, shape))
    output = Tensor("output", types["out_t"], shape)
    call = Call(operator, attributes, tuple(inputs), (output,), spec=spec)
    check_call(call)
    ones = dtype.store([1, 1])
    try:
        _ = _step(call, [ones] * space.arity).exact
    except Unpredictable as error:
        if np.shape(error.holds) != ones.shape:  # a constant breaks it, whatever the input
            raise BadInput(f"TOSA defines no result: {error}") from None
    return call


def _constant(arg: Arg, dtype: DType, text: str | None, attributes: Attributes) -> Tensor:
    if text is None and not arg.optional:
        raise BadInput("the sweep needs this, but it is missing")
    words = (text or "0").replace(",", " ").split()
    is_unsigned = arg.is_unsigned(attributes)
    values = [number(I32, word) if is_unsigned else word for word in words]
    return tensor_of(arg.name, dtype, values, is_unsigned)


def _arity(operator: Operator) -> int:
    return sum(not arg.constant for arg in unpaired(operator).inputs)


def _rows(operator: Operator) -> list[TypeRow]:
    """Those with few enough inputs to try them all. A result in blocks depends on 32 of them."""
    if operator.moves_data or unpaired(operator).access not in (ELEMENTWISE, LOOKED_UP):
        return []
    rows = (row for row in operator.rows if not (row.is_block_scaled and to_blocks(row)))
    return [row for row in rows if row.dtype.bits * _arity(operator) <= MAX_BITS]


def _settings(operator: Operator) -> list[str]:
    """A chunk has no channels, and its type decides the size of a block."""
    names = [*operator.attributes, *(arg.name for arg in operator.inputs if arg.constant)]
    return [name for name in names if name not in ("per_channel", "block_size")]


def subjects(
    ops: Sequence[str],
    dtypes: Sequence[str],
    output_dtypes: Sequence[str] = (),
    attributes: Mapping[str, str] | None = None,
    shard: tuple[int, int] | None = None,
    chunk: int = DEFAULT_CHUNK,
    spec: Spec = DEFAULT_SPEC,
) -> list[Subject]:
    """One for each type row that these operators have among these types. Raises BadInput."""
    check_version(spec, [*ops, *dtypes, *output_dtypes])
    operators = [operators_for(spec)[op] for op in ops]
    known = [name for operator in operators for name in _settings(operator)]
    if attributes and not known:
        raise BadInput(f"--attribute: {', '.join(ops)} has no attributes")
    given = {choose(name, known, "attribute"): text for name, text in (attributes or {}).items()}
    found = [
        Subject(
            operator.name,
            dtype.value,
            output.value,
            tuple((name, given[name]) for name in _settings(operator) if name in given),
            shard or (1, 1),
            chunk,
            has_other_outputs=len(_types(operator, [dtype], ())) > 1,
            spec_version=str(spec.version),
        )
        for operator in operators
        for dtype, output in _types(operator, dtypes, output_dtypes)
    ]
    for flag, wanted, have in (
        ("--dtype", dtypes, {subject.dtype for subject in found}),
        ("--to", output_dtypes, {subject.output_dtype for subject in found}),
    ):
        if idle := [name for name in wanted if name not in have]:
            raise BadInput(f"{flag} {idle[0]} gives no sweep of {', '.join(ops)}")
    for subject in found:
        with blaming(str(subject)):
            sweep_of(subject)
    return found


def _types(
    operator: Operator, dtypes: Sequence[str], output_dtypes: Sequence[str]
) -> list[tuple[DType, DType]]:
    out_t = operator.outputs[0].type if operator.outputs else ""
    every = [(row.dtype, row.types[out_t]) for row in _rows(operator)]
    if not every:
        raise BadInput(
            f"{operator.name} cannot be swept: a sweep takes a unary operator, an activation,"
            " TABLE, CAST or RESCALE up to 32 bits, or a binary operator up to 16,"
            " whose result is not block-scaled"
        )
    chosen = [pair for pair in every if pair[0] in dtypes]
    if not chosen:
        have = ", ".join(dict.fromkeys(dtype for dtype, _ in every))
        raise BadInput(f"{operator.name} has no sweep for {', '.join(dtypes)}; choose from {have}")
    narrowed = [pair for pair in chosen if not output_dtypes or pair[1] in output_dtypes]
    if not narrowed:
        have = ", ".join(dict.fromkeys(dtype for _, dtype in chosen))
        raise BadInput(
            f"{operator.name} has no sweep to {', '.join(output_dtypes)}; choose from {have}"
        )
    return narrowed
