"""The flatbuffer layout of a TOSA graph: one table for the binary and the JSON form.

Fields and enum values stand in wire order.
"""

from dataclasses import dataclass, replace
from typing import Any

from tosavec.schemas.formats.table import FORMATS
from tosavec.schemas.spec import TOSA_1_0, Version

FILE_IDENTIFIER = b"TOSA"
ROOT = "TosaGraph"

# In wire order, from 1.
_OPCODES = """
    ARGMAX AVG_POOL2D CONV2D CONV3D DEPTHWISE_CONV2D FFT2D MATMUL MAX_POOL2D RFFT2D
    TRANSPOSE_CONV2D CLAMP ERF SIGMOID TANH ADD ARITHMETIC_RIGHT_SHIFT BITWISE_AND BITWISE_OR
    BITWISE_XOR INTDIV LOGICAL_AND LOGICAL_LEFT_SHIFT LOGICAL_RIGHT_SHIFT LOGICAL_OR LOGICAL_XOR
    MAXIMUM MINIMUM MUL POW SUB TABLE ABS BITWISE_NOT CEIL CLZ COS EXP FLOOR LOG LOGICAL_NOT NEGATE
    RECIPROCAL RSQRT SIN SELECT EQUAL GREATER GREATER_EQUAL REDUCE_ALL REDUCE_ANY REDUCE_MAX
    REDUCE_MIN REDUCE_PRODUCT REDUCE_SUM CONCAT PAD RESHAPE REVERSE SLICE TILE TRANSPOSE GATHER
    SCATTER RESIZE CAST RESCALE CONST IDENTITY CUSTOM COND_IF WHILE_LOOP VARIABLE VARIABLE_WRITE
    VARIABLE_READ CONST_SHAPE
"""
_OPCODES_1_1 = """
    MATMUL_T_BLOCK_SCALED CAST_FROM_BLOCK_SCALED CAST_TO_BLOCK_SCALED DIM CONCAT_SHAPE
    ADD_SHAPE SUB_SHAPE MUL_SHAPE SLICE_SHAPE EXP2_SHAPE LOG2_CEIL_SHAPE LOG2_FLOOR_SHAPE
    MAX_SHAPE MIN_SHAPE MOD_SHAPE DIV_CEIL_SHAPE DIV_FLOOR_SHAPE ASSERT_EQUAL_SHAPE
    CONV2D_BLOCK_SCALED MAX_POOL2D_ADAPTIVE AVG_POOL2D_ADAPTIVE RESHAPE_BLOCK_SCALED
    ROW_GATHER_BLOCK_SCALED ROW_GATHER MATMUL_T ARGMIN
"""
OPS_1_0 = " ".join(_OPCODES.split())
OPS_1_1 = " ".join(_OPCODES_1_1.split())
"""Those that TOSA 1.1 adds."""

# A block-scaled tensor has its elements' type, and a scale_type.
_TYPES = {row.wire: row.label.upper() for row in FORMATS if not row.element_label}

UNKNOWN = "UNKNOWN"
ENUMS = {
    "Op": (UNKNOWN, *(_OPCODES + _OPCODES_1_1).split()),
    "DType": (UNKNOWN, *(_TYPES[number] for number in sorted(_TYPES))),
    "ResizeMode": (UNKNOWN, "NEAREST", "BILINEAR"),
    "NanMode": (UNKNOWN, "PROPAGATE", "IGNORE"),
    "RoundingMode": (UNKNOWN, "SINGLE_ROUND", "INEXACT_ROUND", "DOUBLE_ROUND"),
}

SCALARS = {"bool": "<?", "tag": "<B", "int32": "<i", "uint32": "<I", "uint64": "<Q"}
"""Struct formats. Enums are uint32; a tag numbers the operator whose attributes follow it."""

_CONVOLUTION = "pad:[int32] stride:[int32] dilation:[int32] local_bound:bool acc_type:DType"
_WINDOW = "kernel:[int32] stride:[int32] pad:[int32]"
_AXIS = "axis:int32"
_NAN = "nan_mode:NanMode"

# An operator's attribute table goes by the operator's name; one that is not listed is empty.
_LAYOUT = {
    ROOT: "version:Version regions:[Region]",
    "Version": "_major:int32=-1 _minor:int32=-1 _patch:int32=-1 _draft:bool=1",
    "Region": "name:string blocks:[Block]",
    "Block": "name:string operators:[Operator] tensors:[Tensor] inputs:[string] outputs:[string]"
    " shapes:[Shape]",
    "Operator": "op:Op attribute_type:tag attribute:union inputs:[string] outputs:[string]"
    " location:Location",
    "Location": "text:string",
    "Tensor": "name:string shape:[int32] type:DType data:bytes variable:bool is_unranked:bool"
    " variable_name:string offset:uint64 size:uint64 scale_type:DType scale_data:bytes"
    " block_shape:uint32 scale_offset:uint64 scale_size:uint64",
    "Shape": "name:string rank:uint32 data:bytes",
    **dict.fromkeys(("ARGMAX", "ARGMIN", "REDUCE_MAX", "REDUCE_MIN"), f"{_AXIS} {_NAN}"),
    "AVG_POOL2D": f"{_WINDOW} acc_type:DType",
    **dict.fromkeys(("CONV2D", "CONV3D", "DEPTHWISE_CONV2D"), _CONVOLUTION),
    "FFT2D": "inverse:bool local_bound:bool",
    "MAX_POOL2D": f"{_WINDOW} {_NAN}",
    "AVG_POOL2D_ADAPTIVE": "acc_type:DType",
    "MAX_POOL2D_ADAPTIVE": _NAN,
    "ASSERT_EQUAL_SHAPE": "allow_broadcast:bool",
    **{op: "block_size:uint32" for op in OPS_1_1.split() if op.endswith("_BLOCK_SCALED")},
    "RFFT2D": "local_bound:bool",
    "TRANSPOSE_CONV2D": "out_pad:[int32] stride:[int32] local_bound:bool acc_type:DType",
    "CLAMP": f"min_val:bytes max_val:bytes {_NAN}",
    "ARITHMETIC_RIGHT_SHIFT": "round:bool",
    **dict.fromkeys(("MAXIMUM", "MINIMUM"), _NAN),
    **dict.fromkeys(("REDUCE_ALL", "REDUCE_ANY", "REDUCE_PRODUCT", "REDUCE_SUM"), _AXIS),
    **dict.fromkeys(("CONCAT", "REVERSE", "DIM"), _AXIS),
    "TRANSPOSE": "perms:[int32]",
    "RESIZE": "mode:ResizeMode",
    "CAST": "input_unsigned:bool@1.1",
    "RESCALE": "scale32:bool rounding_mode:RoundingMode per_channel:bool input_unsigned:bool"
    " output_unsigned:bool",
    "CUSTOM": "operator_name:string domain_name:string implementation_attrs:bytes",
    "COND_IF": "then_graph:string else_graph:string",
    "WHILE_LOOP": "cond_graph:string body_graph:string",
}


@dataclass(frozen=True)
class Field:
    name: str
    kind: str
    """A scalar, an enum, a table, string, bytes or union."""
    is_list: bool
    default: Any
    """What an absent field means."""
    since: Version = TOSA_1_0


def _field(text: str) -> Field:
    """From name:kind, which =default and @version may follow."""
    text, _, since = text.partition("@")
    if since:
        major, minor = since.split(".")
        return replace(_field(text), since=Version(int(major), int(minor)))
    name, _, rest = text.partition(":")
    kind, _, default = rest.partition("=")
    if kind.startswith("["):
        return Field(name, kind[1:-1], True, ())
    if kind in SCALARS:
        number = int(default or 0)
        return Field(name, kind, False, bool(number) if kind == "bool" else number)
    absent = UNKNOWN if kind in ENUMS else {"string": "", "bytes": b""}.get(kind)
    return Field(name, kind, False, absent)


TABLES: dict[str, tuple[Field, ...]] = {
    name: tuple(map(_field, _LAYOUT.get(name, "").split())) for name in (*ENUMS["Op"], *_LAYOUT)
}


def attribute_fields(op: str, version: Version) -> tuple[Field, ...]:
    return tuple(field for field in TABLES[op] if version >= field.since)
