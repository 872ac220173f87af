"""What can be swept, and the graph that sweeps it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from tosavec.generator.builder import graph_of
from tosavec.generator.case import Case
from tosavec.generator.cases import check_call, data_type, support_of
from tosavec.generator.literal_values import attributes_of, tensor_of
from tosavec.operators import OPERATORS, Call, Operator, Unpredictable
from tosavec.operators.step import Step
from tosavec.operators.support import TypeRow
from tosavec.runner.sweep.space import Space
from tosavec.schemas.dtypes import Array, DType
from tosavec.schemas.errors import BadInput, blaming, choose
from tosavec.schemas.graph import Tensor
from tosavec.schemas.profiles import TIERS
from tosavec.schemas.sweep import DEFAULT_CHUNK, Subject
from tosavec.schemas.testcase import Recipe, Test
from tosavec.verify.tolerances import builtin_tolerance

MAX_BITS = 32
MAX_CHUNKS = 1 << 18


def _shift_fits(dtype: DType, a: Array, b: Array) -> Array:
    return (b >= 0) & (b < dtype.bits)


def _has_power(dtype: DType, x: Array, y: Array) -> Array:
    return np.isfinite(x) & np.isfinite(y) & ((x > 0) | ((x == 0) & (y > 0)))


def _has_negation(dtype: DType, x: Array) -> Array:
    return x != dtype.min


def _is_number(dtype: DType, x: Array) -> Array:
    return ~np.isnan(x)


def _domain(call: Call) -> Callable[..., Array] | None:
    """Which wide inputs break no REQUIRE. The reference says only whether all of them do."""
    name = call.operator.name
    if name.endswith("_SHIFT"):
        return _shift_fits
    if name in ("ABS", "NEGATE") and call.dtype is DType.INT32:
        return _has_negation
    if name == "CAST" and call.dtype.is_float and call.output.dtype.is_int:
        return _is_number
    return _has_power if name == "POW" else None


@dataclass(frozen=True, eq=False)
class Sweep:
    call: Call
    space: Space
    case: Case
    template: Test
    """The test of one chunk, without its inputs."""

    def load(self, chunk: range) -> tuple[Test, Array | None]:
        """A chunk's test, and which of its inputs are defined, unless all are."""
        dtype, operands, defined = self.space.dtype, self.space.operands(chunk), None
        if domain := _domain(self.call):
            defined = domain(dtype, *map(dtype.widen, operands))
            one = dtype.store(1).view(dtype.raw)  # legal everywhere, and not graded
            operands = [np.where(defined, x.view(dtype.raw), one).view(x.dtype) for x in operands]
        inputs = dict(zip(self.template.descriptor.ifm_name, operands, strict=True))
        return replace(self.template, inputs=inputs), defined


@cache
def sweep_of(subject: Subject) -> Sweep:
    """Raises BadInput."""
    operator = OPERATORS[subject.op]
    space = Space(DType(subject.dtype), _arity(operator), subject.shard, subject.chunk)
    if not space.indices:
        raise BadInput("the shard is empty: there are fewer inputs than shards")
    if space.chunk_count > MAX_CHUNKS:
        raise BadInput(f"--chunk must be at least {-(-len(space.indices) // MAX_CHUNKS)}")
    call = _call(subject, space)
    name = f"{subject.op.lower()}_{call.dtype.short}_{call.output.dtype.short}_sweep"
    case = Case(
        name,
        subject.op,
        operator.group,
        TIERS[-1],
        support_of(call),
        graph_of(call)[0],
        Recipe("literal", 0),
        builtin_tolerance(operator),
    )
    return Sweep(call, space, case, replace(case.lazy(), recipe=None))


def _call(subject: Subject, space: Space) -> Call:
    operator, dtype, shape = OPERATORS[subject.op], space.dtype, (space.chunk_size,)
    given, inputs = dict(subject.attributes), []
    for arg in operator.inputs:
        kind = arg.type if isinstance(arg.type, DType) else dtype
        with blaming(arg.name):
            if arg.constant:
                inputs.append(tensor_of(arg.name, kind, [given.pop(arg.name, "0")]))
            else:
                inputs.append(Tensor(arg.name, kind, shape))
    output = Tensor("output", DType(subject.output_dtype), shape)
    call = Call(operator, attributes_of(operator, dtype, given), tuple(inputs), (output,))
    check_call(call)
    try:  # a constant, such as MUL's shift, may break a REQUIRE for every input
        _ = Step(call, tuple(dtype.store([1]) if t.data is None else t.data for t in inputs)).exact
    except Unpredictable as error:
        raise BadInput(f"TOSA defines no result: {error}") from None
    return call


def _arity(operator: Operator) -> int:
    return sum(not arg.constant for arg in operator.inputs)


def _rows(operator: Operator) -> list[TypeRow]:
    """Those with few enough inputs to try them all."""
    if not operator.elementwise or operator.name in ("RESCALE", "SELECT"):
        return []
    return [row for row in operator.rows if data_type(row).bits * _arity(operator) <= MAX_BITS]


def _settings(operator: Operator) -> list[str]:
    return [*operator.attributes, *(arg.name for arg in operator.inputs if arg.constant)]


def subjects(
    ops: Sequence[str],
    dtypes: Sequence[str],
    output_dtypes: Sequence[str] = (),
    attributes: Mapping[str, str] | None = None,
    shard: tuple[int, int] | None = None,
    chunk: int = DEFAULT_CHUNK,
) -> list[Subject]:
    """One for each type row that these operators have among these types. Raises BadInput."""
    operators = [OPERATORS[op] for op in ops]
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
    every = [(data_type(row), row.types[out_t]) for row in _rows(operator)]
    if not every:
        raise BadInput(
            f"{operator.name} cannot be swept: a sweep takes a unary operator, an activation or"
            " CAST up to 32 bits, or a binary operator up to 16"
        )
    chosen = [pair for pair in every if pair[0] in dtypes]
    if not chosen:
        have = ", ".join(dict.fromkeys(dtype for dtype, _ in every))
        raise BadInput(f"{operator.name} has no sweep for {', '.join(dtypes)}; choose from {have}")
    narrowed = [pair for pair in chosen if not output_dtypes or pair[1] in output_dtypes]
    if not narrowed:
        have = ", ".join(dict.fromkeys(dtype for _, dtype in chosen))
        raise BadInput(f"{operator.name} gives no {', '.join(output_dtypes)}; choose from {have}")
    return narrowed
