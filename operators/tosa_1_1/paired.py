"""The six *_BLOCK_SCALED operators. pairs.py makes each call one of an ordinary operator."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from tosavec.operators.call import Call
from tosavec.operators.families.shorthand import data_arg, shape_arg
from tosavec.operators.pairs import in_parts, joined
from tosavec.operators.record import Access, Arg, Role, Rule
from tosavec.operators.rules import WHOLE_BLOCKS
from tosavec.operators.support import (
    BF16,
    EXT_INT64,
    EXT_MX_COMMON,
    EXT_MXFP_CONV,
    F32,
    FLOATS,
    I32,
    I64,
    IN_1_1,
    MX_ELEMENTS,
    Support,
    TypeRow,
)
from tosavec.operators.tosa_1_1 import blocks, products  # noqa: F401  (these start from theirs)
from tosavec.operators.tosa_1_1.records import RECORDS
from tosavec.schemas.formats.dtypes import DType, Shape
from tosavec.schemas.formats.table import BLOCK_SIZE

_ELEMENTS = {dtype: needs & EXT_MX_COMMON for dtype, needs in MX_ELEMENTS.items()}


def _pair(name: str, type: str, dims: str = "") -> tuple[Arg, Arg]:
    any_sizes = ",".join("*" for _ in dims.split(",")) if dims else ""
    scales = Arg(f"{name}_scale", Role.DATA, "scale_t", any_sizes, holds_scales=True)
    return data_arg(f"{name}_data", type, dims), scales


def _list(name: str, dims: str = "") -> tuple[Arg, Arg]:
    """The specification's list of a plain tensor, or of elements and their scales."""
    elements, scales = _pair(name, "in_out_t", dims)
    return replace(elements, name=name), replace(scales, omittable=True)


def _row(needs: Support, **types: DType) -> TypeRow:
    return TypeRow({**types, "scale_t": DType.FP8UE8M0}, needs)


def _joined(call: Call) -> Call:
    return joined(call, with_data=False)


def _has_scales(call: Call) -> bool:
    return any(arg.holds_scales for arg, _ in call.operands)


def _scales_misfit(call: Call) -> bool:
    shapes = [tensor.shape for tensor in in_parts(_joined(call).inputs)]
    scales = ((at, tensor) for at, (arg, tensor) in enumerate(call.arguments) if arg.holds_scales)
    return any(tensor.shape != shapes[at] for at, tensor in scales)


def _scales_miscounted(call: Call) -> bool:
    """RESHAPE_BLOCK_SCALED lets the scales' outer dimensions differ from the elements'."""
    if not _has_scales(call):
        return False
    given, wanted = call.inputs[1], _joined(call).inputs[0].parts[1]
    return (given.rank, given.size, given.shape[-1:]) != (
        wanted.rank,
        wanted.size,
        wanted.shape[-1:],
    )


def _shapes(call: Call) -> list[Shape]:
    whole = _joined(call)
    assert whole.operator.shape
    (shape,) = whole.operator.shape(whole)
    return [tensor.shape for tensor in in_parts([replace(whole.output, shape=shape)])]


def _of_joined(rule: Rule) -> Rule:
    return replace(rule, broken=lambda call: rule.broken(_joined(call)))


_RULES = (
    Rule(
        "UnknownBlockSize",
        f"block_size is 1 or {BLOCK_SIZE}",
        lambda call: call.attributes.block_size not in (1, BLOCK_SIZE),
    ),
    Rule(
        "WrongBlockSize",
        "block_size is 1 if there are no scales, and only then",
        lambda call: (call.attributes.block_size == 1) == _has_scales(call),
    ),
    _of_joined(WHOLE_BLOCKS),
)
_SCALES_FIT = Rule("ScaleShapeMismatch", "there is one scale for each block", _scales_misfit)
_LISTS_ALIKE = Rule(
    "ListLengthMismatch",
    "the output has scales if the input has, and only then",
    lambda call: sum(arg.holds_scales for arg, _ in call.operands) == 1,
)
_NOT_THEIRS = ("ZeroPoint", "WrongAttributeLength", "UnsignedInput", "BroadcastShapes")
"""Parts of the names of rules about arguments that they lack."""


def _add(name: str, like: str, rows: list[TypeRow], *rules: Rule, **facts: Any) -> None:
    model = RECORDS[like]
    kept = [rule for rule in model.rules if not any(part in rule.name for part in _NOT_THEIRS)]
    kernel = (lambda call: _joined(call).kernel) if model.access and model.access.kernel else None
    RECORDS[name] = replace(
        model,
        name=name,
        like=like,
        is_paired=True,
        rows=tuple(rows),
        variables=tuple(rows[-1].types),
        rules=(*_RULES, *rules, *map(_of_joined, kept)),
        shape=_shapes,
        access=Access(lambda call, index: {}, kernel=kernel),
        products=lambda call: model.products(_joined(call)),
        dot=None,
        **facts,
    )


_CASTS = [(t, e, FLOATS[t] & needs) for t in (F32, BF16) for e, needs in _ELEMENTS.items()]
_add(
    "CAST_TO_BLOCK_SCALED",
    "CAST",
    [_row(needs, in_t=plain, out_t=element) for plain, element, needs in _CASTS],
    inputs=(data_arg("input_data", "in_t"),),
    outputs=_pair("output", "out_t"),
)
_add(
    "CAST_FROM_BLOCK_SCALED",
    "CAST",
    [_row(needs, in_t=element, out_t=plain) for plain, element, needs in _CASTS],
    _SCALES_FIT,
    inputs=_pair("input", "in_t"),
    outputs=(data_arg("output_data", "out_t"),),
)
_add(
    "MATMUL_T_BLOCK_SCALED",
    "MATMUL_T",
    [_row(needs, in_t=t, weight_t=t, out_t=F32) for t, needs in _ELEMENTS.items()],
    _SCALES_FIT,
    Rule(
        "BroadcastShapesMismatch",
        "B has A's batch size, or 1",
        lambda call: call["B_data"].shape[0] not in (1, call["A_data"].shape[0]),
    ),
    inputs=(*_pair("A", "in_t", "N,H,C"), *_pair("B", "weight_t", "D,W,C")),
    outputs=(data_arg("output_data", "out_t", "N,H,W"),),
)
_add(
    "CONV2D_BLOCK_SCALED",
    "CONV2D",
    [
        _row(needs & EXT_MXFP_CONV, in_t=t, weight_t=t, out_t=F32)
        for t, needs in _ELEMENTS.items()
        if t is not DType.MXINT8
    ],
    _SCALES_FIT,
    inputs=(
        *_pair("input", "in_t", "N,IH,IW,IC"),
        *_pair("weight", "weight_t", "OC,KH,KW,IC"),
        data_arg("bias", "out_t", "BC"),
        shape_arg("pad", "4"),
        shape_arg("stride", "2"),
        shape_arg("dilation", "2"),
    ),
)


def _plain_rows(op: str) -> list[TypeRow]:
    return [TypeRow(row.types, row.support & IN_1_1) for row in RECORDS[op].rows if not row.is_mx]


_add(
    "RESHAPE_BLOCK_SCALED",
    "RESHAPE",
    _plain_rows("RESHAPE") + [_row(needs, in_out_t=t) for t, needs in _ELEMENTS.items()],
    _LISTS_ALIKE,
    replace(_SCALES_FIT, broken=_scales_miscounted),
    inputs=(*_list("input"), shape_arg("new_value_shape")),
    outputs=_list("output"),
)
_INDICES: Mapping[DType, Support] = {I32: IN_1_1, I64: EXT_INT64}
_add(
    "ROW_GATHER_BLOCK_SCALED",
    "ROW_GATHER",
    _plain_rows("GATHER")
    + [
        _row(needs & its_needs, in_out_t=t, index_t=index_t)
        for index_t, its_needs in _INDICES.items()
        for t, needs in _ELEMENTS.items()
    ],
    _LISTS_ALIKE,
    _SCALES_FIT,
    inputs=(*_list("values", "N,K,C"), *RECORDS["ROW_GATHER"].inputs[1:]),
    outputs=_list("output", "N,*,C"),
)
