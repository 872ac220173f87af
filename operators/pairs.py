"""The *_BLOCK_SCALED operators, which take a tensor's elements and its scales as two operands.

Each is another operator in all but that. `joined` gives the call of that other one, which has the
rules, the reference and the tolerance; `split` goes back.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from tosavec.operators import operators_for
from tosavec.operators.call import Call
from tosavec.operators.record import Arg, Operator
from tosavec.operators.support import MX_ELEMENTS, TypeRow
from tosavec.schemas.formats.dtypes import DType
from tosavec.schemas.formats.table import BLOCK_SIZE
from tosavec.schemas.graph import NO_ATTRIBUTES, Tensor
from tosavec.schemas.spec import DRAFT_SPEC


def unpaired(operator: Operator) -> Operator:
    """The operator that does the same with block-scaled tensors. Any other is its own."""
    return operators_for(DRAFT_SPEC)[operator.like] if operator.is_paired else operator


def joined(call: Call, with_data: bool = True) -> Call:
    """A joined tensor has its elements' name. Any other call stays as it is."""
    paired = call.operator
    if not paired.is_paired:
        return call
    operator, count = unpaired(paired), len(call.arguments)
    operands = ((arg, t) for arg, t in call.arguments if arg.name not in paired.window_inputs)
    inputs = _joined(operands, with_data)
    zero = np.zeros(1, np.float32)
    inputs += [Tensor(arg.name, DType.FP32, (1,), zero) for arg in operator.inputs[len(inputs) :]]
    attributes = replace(call.geometry, block_size=0)
    if "acc_type" in operator.attributes:
        attributes = replace(attributes, acc_type=DType.FP32, local_bound=True)
    outputs = tuple(_joined(call.operands[count:], with_data=False))
    return replace(
        call, operator=operator, attributes=attributes, inputs=tuple(inputs), outputs=outputs
    )


def _joined(operands: Iterable[tuple[Arg, Tensor]], with_data: bool) -> list[Tensor]:
    tensors: list[Tensor] = []
    for arg, tensor in operands:
        if arg.holds_scales:
            elements = tensors.pop()
            tensor = (elements if with_data else elements.holding(None)).with_scales(tensor.data)
        tensors.append(tensor)
    return tensors


def split(call: Call, paired: Operator, names: Sequence[str] = ()) -> Call:
    """The inverse of `joined`. Its inputs get those names, or else their arguments'."""
    inputs = [tensor for arg, tensor in call.arguments if not arg.optional]  # zero points
    for name in paired.window_inputs:
        values = np.array(getattr(call.attributes, name), np.int64)
        inputs.append(Tensor(name, DType.SHAPE, values.shape, values))
    inputs = list(in_parts(inputs))
    names = names or [arg.name for arg in paired.input_args(len(inputs))]
    named = (replace(tensor, name=name) for tensor, name in zip(inputs, names, strict=True))
    attributes = replace(NO_ATTRIBUTES, block_size=BLOCK_SIZE if call.has_blocks else 1)
    return Call(paired, attributes, tuple(named), tuple(in_parts(call.outputs)), spec=call.spec)


def joined_types(row: TypeRow) -> dict[str, DType]:
    """Those of the row that `joined` gives a call of this one."""
    if "scale_t" not in row.types:
        return dict(row.types)
    types = {name: t.in_blocks if t in MX_ELEMENTS else t for name, t in row.types.items()}
    del types["scale_t"]
    return types


def to_blocks(row: TypeRow) -> bool:
    """Whether the result is block-scaled."""
    return joined_types(row)["out_t"].is_block_scaled


def from_blocks(row: TypeRow) -> bool:
    """Whether the first input is block-scaled."""
    return joined_types(row)["in_t"].is_block_scaled


def in_parts(tensors: Iterable[Tensor]) -> Iterator[Tensor]:
    """Each block-scaled one as its elements and its scales."""
    for tensor in tensors:
        yield from tensor.parts if tensor.dtype.is_block_scaled else [tensor]
