"""The usual builders, for the type rows of TOSA 1.1."""

from dataclasses import replace
from typing import Any

from tosavec.audit.faults import builders, record
from tosavec.audit.faults.record import Builder
from tosavec.schemas.spec import DRAFT_SPEC


def in_draft(builder: Builder[Any]) -> Builder[Any]:
    return replace(builder, spec=DRAFT_SPEC)


def in_blocks(builder: Builder[Any]) -> Builder[Any]:
    """Its steps get the call with its data, which has the scales, and never a paired operator.

    Operands are wide, but as stored where the operator only moves them. A block-scaled result is
    wide values, which get the specification's scales, or as stored.
    """
    return replace(builder, spec=DRAFT_SPEC, mx=True)


instead = in_draft(record.instead)
fault = instead.fault
on_input = in_draft(builders.on_input)
on_second_input = in_draft(builders.on_second_input)
on_bias = in_draft(builders.on_operand(2))
on_inputs = in_draft(builders.on_inputs)
on_result = in_draft(builders.on_result)
on_nan_mode = in_draft(builders.on_nan_mode)
