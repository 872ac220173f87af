"""Graphs for control flow and variables. Their values only move, or are small whole numbers."""

from collections.abc import Sequence

import numpy as np

from tosavec.generator.builder import Builder
from tosavec.generator.families.draft import BOTH_WAYS, Composite, Draft, Ranges, Setting, family
from tosavec.operators.support import BOOL, F32, I32
from tosavec.schemas.dtypes import DType, Shape
from tosavec.schemas.errors import BadInput
from tosavec.schemas.graph import Attributes, Tensor

State = list[Tensor]
"""A trail, which sums a mark from each branch and iteration, and then the payload."""


def scalar(dtype: DType, value: float, shape: Shape = ()) -> Tensor:
    return Tensor("", dtype, shape, dtype.store(np.full(shape, value)))


def _marked(builder: Builder, state: State, mark: Tensor, op: str = "ADD") -> State:
    """The payload moves round by one and the last is reversed, so that any mix-up shows."""
    trail, *payload = state
    moved = builder.apply("REVERSE", payload[:1]) if payload else []
    return [*builder.apply(op, [trail, mark]), *payload[1:], *moved]


def _cond_if(builder: Builder, state: State, condition: Tensor, value: bool, nest: str) -> State:
    """What `nest` names goes inside the branch that is taken."""
    names = {}
    operands = [*state, *[condition] * nest.startswith("i")]
    for branch, is_taken in (("then", value), ("else", not value)):
        inner, inputs = builder.subgraph(branch, operands)
        mark = inner.constant(scalar(state[0].dtype, 3 ** len(nest)))
        if branch == "then":
            results = _marked(inner, inputs[: len(state)], mark)
        else:
            results = [*inner.apply("SUB", [inputs[0], mark]), *inputs[1 : len(state)]]
        if is_taken and nest.startswith("i"):
            opposite = inner.apply("LOGICAL_NOT", inputs[-1:])[0]
            results = _cond_if(inner, results, opposite, not value, nest[1:])
        elif is_taken and nest:
            results = _while_loop(inner, results, inner.constant(scalar(mark.dtype, 2)), nest[1:])[
                1:
            ]
        names[f"{branch}_graph"] = inner.finish(results)
    attributes = Attributes(then_graph=names["then_graph"], else_graph=names["else_graph"])
    return builder.apply("COND_IF", [condition, *operands], state, attributes)


def _while_loop(
    builder: Builder, state: State, count: Tensor, nest: str, up: bool = False
) -> State:
    """Counts down to zero, or `up` to a limit that it carries first. Gives all that it carries."""
    dtype = count.dtype
    operands = [count, *([builder.constant(scalar(dtype, 0))] if up else []), *state]
    cond, (first, *rest) = builder.subgraph("cond", operands)
    end = rest[0] if up else cond.constant(scalar(dtype, 0))
    going = cond.apply("GREATER", [first, end], [scalar(BOOL, 0)])
    body, inputs = builder.subgraph("body", operands)
    limit, counter, carried = inputs[:up], inputs[up], inputs[up + 1 :]
    carried = _marked(body, carried, counter)
    one = body.constant(scalar(dtype, 1))
    if nest.startswith("i"):  # true in some iterations only
        more = body.apply("GREATER", [counter, one], [scalar(BOOL, 0)])[0]
        carried = _cond_if(body, carried, more, True, nest[1:])
    elif nest:
        carried = _while_loop(body, carried, body.constant(scalar(dtype, 2)), nest[1:])[1:]
    results = [*limit, *body.apply("ADD" if up else "SUB", [counter, one]), *carried]
    attributes = Attributes(cond_graph=cond.finish(going), body_graph=body.finish(results))
    return builder.apply("WHILE_LOOP", operands, operands, attributes)


def _control_ranges(setting: Setting) -> Ranges:
    ranges: Ranges = {"count": (3,), "nest": ("none",), "constant_control": BOTH_WAYS}
    if setting.operator.name == "COND_IF":
        return ranges | {
            "condition": BOTH_WAYS[::-1],
            "condition_rank": (0, 1),
            "side_effect": (False,),
        }
    return ranges | {"iterations": (3, 0, 1), "count_up": (False,)}


@family("COND_IF WHILE_LOOP", _control_ranges)
def _control_flow(draft: Draft) -> Composite:
    """`count` is the length of the lists. `nest` has a letter for each inner level: if or while."""
    nest = str(draft["nest"]).lower().replace("none", "")
    if nest.strip("iw"):
        raise BadInput(f"nest takes none, or letters i and w such as iwi, not {nest!r}")
    builder, count = Builder(), draft.integer("count")
    counter_t = F32 if draft.dtype.is_float else I32  # the floating-point profile compares no int32
    place = builder.constant if draft.flag("constant_control") else builder.input
    payload = Tensor("", draft.dtype, draft.shape or (1,))
    words = [
        f"list{count}",
        *[f"nest{nest}"] * bool(nest),
        *["const"] * draft.flag("constant_control"),
    ]

    def state(length: int) -> State:
        return [builder.input(t) for t in [scalar(counter_t, 5), *[payload] * (length - 1)]]

    if draft.operator.name == "WHILE_LOOP":
        iterations = draft.integer("iterations")
        up = draft.flag("count_up")
        outputs = _while_loop(
            builder, state(count - 1 - up), place(scalar(counter_t, iterations)), nest, up
        )
        words.append(f"{'upto' if up else 'iter'}{iterations}")
    else:
        value, rank = draft.flag("condition"), draft.integer("condition_rank")
        condition = place(scalar(BOOL, value, (1,) * rank))
        if draft.flag("side_effect"):
            outputs = _branch_writes(builder, condition, payload)
            words.append("writes")
        elif count:
            outputs = _cond_if(builder, state(count), condition, value, nest)
        else:
            outputs = _constant_branches(builder, condition, payload)
        words.append(f"{str(value).lower()}{rank}")
    return Composite(builder.graph(outputs), tuple(words), builder.fixed)


def _constant_branches(builder: Builder, condition: Tensor, like: Tensor) -> State:
    names = []
    for branch, first in (("then", 1), ("else", 0)):
        inner, _ = builder.subgraph(branch, [])
        values = np.arange(first, first + like.size).reshape(like.shape) % (
            2 if like.dtype is BOOL else 7
        )
        names.append(inner.finish([inner.constant(like.holding(like.dtype.store(values)))]))
    return builder.apply(
        "COND_IF", [condition], [like], Attributes(then_graph=names[0], else_graph=names[1])
    )


def _branch_writes(builder: Builder, condition: Tensor, like: Tensor) -> State:
    """Only the then branch writes a variable. A second COND_IF, which needs the first, reads it."""
    variable = builder.add("variable", like)
    results = [builder.input(like), *builder.apply("IDENTITY", [variable])]
    for accesses in (("w", ""), ("r", "r")):
        names = []
        for branch, access in zip(("then", "else"), accesses, strict=True):
            inner, (x, before) = builder.subgraph(branch, results)
            if access:
                inner.tensors[variable.name] = variable
            if access == "w":
                inner.node("IDENTITY", [x], [variable])
            value = inner.apply("IDENTITY", [variable if access == "r" else x])
            names.append(inner.finish([*value, before]))
        attributes = Attributes(then_graph=names[0], else_graph=names[1])
        results = builder.apply("COND_IF", [condition, *results], results, attributes)
    return results


_ACCESSES = {"VARIABLE": "r", "VARIABLE_WRITE": "wr", "VARIABLE_READ": "rwr"}


def _variable_ranges(setting: Setting) -> Ranges:
    return {"accesses": (_ACCESSES[setting.operator.name],), "count": (1, 2)}


@family(" ".join(_ACCESSES), _variable_ranges)
def _variables(draft: Draft) -> Composite:
    """`accesses` has a letter for each read and write of each of the `count` variables."""
    accesses = str(draft["accesses"]).lower()
    if accesses.strip("rw") or "r" not in accesses:
        raise BadInput(f"accesses takes letters r and w, with an r, such as wwr, not {accesses!r}")
    builder, like = Builder(), Tensor("", draft.dtype, draft.shape)
    variables = [builder.add("variable", like) for _ in range(draft.integer("count"))]
    outputs: Sequence[Tensor] = []
    for access in accesses:
        for variable in variables:
            if access == "w":
                builder.node("IDENTITY", [builder.input(like)], [variable])
            else:
                outputs = [*outputs, *builder.apply("IDENTITY", [variable])]
    return Composite(builder.graph(outputs), (accesses, f"count{len(variables)}"))
