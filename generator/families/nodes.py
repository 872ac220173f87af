"""Constants, IDENTITY and variables."""

from dataclasses import replace
from itertools import product

from tosavec.generator.building.builder import Builder
from tosavec.generator.building.changes import Breaking
from tosavec.generator.building.draft import Composite, Draft, Ranges, Setting, full_of, literal
from tosavec.generator.data.filling import ANY_VALUES
from tosavec.generator.families.control_flow import in_branches
from tosavec.generator.families.record import register
from tosavec.generator.families.unary import UNARY
from tosavec.operators.support import BOOL
from tosavec.schemas.errors import BadInput
from tosavec.schemas.formats.dtypes import DType
from tosavec.schemas.graph import Tensor

_ACCESSES = {"VARIABLE": "r", "VARIABLE_WRITE": "wr", "VARIABLE_READ": "rwr"}


def _variable_ranges(setting: Setting) -> Ranges:
    return {"accesses": (_ACCESSES[setting.operator.name],), "count": (1, 2), "invocations": (1,)}


def _variables(draft: Draft) -> Composite:
    """`accesses` has a letter for each read, write, zeroing or write-back of `count` variables."""
    accesses = str(draft["accesses"]).lower()
    if "r" not in accesses or (accesses.strip("rwz") and accesses.strip("rb")):
        raise BadInput(
            "accesses takes letters r, w and z, or r and b, with an r, as in wzr or br, "
            f"not {accesses!r}"
        )
    builder, like = Builder(), Tensor("", draft.dtype, draft.shape)
    variables = [builder.add("variable", like) for _ in range(draft.integer("count"))]
    words = [accesses, f"count{len(variables)}"]
    if (invocations := draft.integer("invocations")) > 1:
        graph = builder.graph([_shifted(builder, one) for one in variables], draft.spec)
        return Composite(graph, (words[1], f"invoked{invocations}"), invocations=invocations)
    if accesses.strip("rb"):
        outputs = _ordered_accesses(builder, variables, accesses)
        words.append("ordered")
    else:
        outputs = _unchanging_accesses(builder, variables, accesses)
    return Composite(builder.graph(outputs, draft.spec), tuple(words))


def _shifted(builder: Builder, variable: Tensor) -> Tensor:
    """Read the variable, and write it back with a new last row in place of its first.

    The write depends on the read, so their order is fixed. Only a later invocation sees it.
    """
    if not variable.rank or variable.shape[0] < 2:
        raise BadInput("several invocations need a shape whose first dimension is 2 or more")
    (old,), (rows, *rest) = builder.apply("IDENTITY", [variable]), variable.shape
    start, size = (
        builder.constant(literal("", DType.SHAPE, values))
        for values in ((1, *[0] * len(rest)), (rows - 1, *rest))
    )
    kept = builder.apply("SLICE", [old, start, size], [Tensor("", old.dtype, (rows - 1, *rest))])
    row = builder.input(Tensor("", old.dtype, (1, *rest)))
    builder.node("IDENTITY", builder.apply("CONCAT", [*kept, row], [old]), [variable])
    return old


def _unchanging_accesses(builder: Builder, variables: list[Tensor], accesses: str) -> list[Tensor]:
    """Reads, and writes of what a variable already holds: their order cannot matter."""
    reads = []
    for access, variable in product(accesses, variables):
        value = builder.apply("IDENTITY", [variable])
        if access == "b":
            builder.node("IDENTITY", value, [variable])
        else:
            reads += value
    return reads


def _ordered_accesses(builder: Builder, variables: list[Tensor], accesses: str) -> list[Tensor]:
    """Operators run in any topological order, so each access depends on the one before it.

    A read has no input and a write no output, so each goes inside a COND_IF, which has both.
    Only a first read stands in the main block, where Arm's model needs every variable used.
    """
    true = builder.constant(full_of(BOOL, 1))
    if variables:  # a write to one more variable must not show in the others
        like = variables[0]
        builder.node("IDENTITY", [builder.input(like)], [builder.add("variable", like)])
    last = {variable: builder.apply("IDENTITY", [variable]) for variable in variables}
    reads = [read for (read,) in last.values()] if accesses.startswith("r") else []
    for access, variable in product(accesses.removeprefix("r"), variables):
        if access == "r":
            last[variable] = in_branches(builder, true, last[variable], variable, ("r", ""))
            reads += last[variable]
            continue
        if access == "z":
            value = builder.constant(full_of(variable.dtype, 0, variable.shape))
        else:
            value = builder.input(variable)
        operands = [value, *last[variable]]
        last[variable] = in_branches(builder, true, operands, variable, ("w", ""))[:1]
    return reads


_COPY = replace(UNARY, floats=ANY_VALUES)
register("node", _COPY)
register("CONST", replace(_COPY, cuts=None, negative=Breaking(takes_any_type=True)))
register("variable", replace(_COPY, ranges=_variable_ranges, build=_variables, cuts=None))
