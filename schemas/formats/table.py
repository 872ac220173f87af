"""TOSA's number formats, one row each. It needs no NumPy, so that `tosavec --help` is quick."""

from dataclasses import dataclass, replace

from tosavec.schemas.spec import TOSA_1_0, TOSA_1_1, Version

BLOCK_SIZE = 32
"""How many elements of a block-scaled tensor's last axis share one scale."""


@dataclass(frozen=True, kw_only=True)
class Format:
    label: str
    short: str
    """The spelling in test names."""
    mlir: str
    iree: str
    """A member of IREE's HalElementType."""
    wire: int
    """Its number in the flatbuffer's DType."""
    numpy: str
    """The type of NumPy or ml_dtypes that holds one value. ONNX and XLA go by it too."""
    descr: str
    """What Arm's tools expect in an .npy header."""
    bits: int
    packed_bits: int
    """What each value takes in a constant, which is one stream of bits, the lowest first."""
    min: float
    max: float
    """The finite limits; integers for the integer types."""
    is_signed: bool = True
    is_int: bool = False
    is_float: bool = False
    fraction_bits: int = 0
    normal_min: float = 1.0
    has_infinity: bool = False
    has_nan: bool = False
    may_flush: bool = False
    """Whether an implementation may replace subnormal values by zero."""
    is_opaque: bool = False
    """Whether NumPy has no descr for it, so that writers give raw bytes or integers."""
    is_fixed_point: bool = False
    """Whether it is stored as an integer that counts steps of `normal_min`."""
    is_mx: bool = False
    """Whether only block scaling has it: as a tensor's type, an element's or the scale's."""
    element_label: str = ""
    """For a block-scaled type: the format of its elements."""
    since: Version = TOSA_1_0


# fmt: off
_PLAIN = (
    Format(label="bool", short="b", mlir="i1", iree="BOOL_8", wire=1, numpy="bool", descr="|b1",
           bits=1, packed_bits=8, min=0, max=1, is_signed=False),
    Format(label="int4", short="i4", mlir="i4", iree="INT_4", wire=2, numpy="int8", descr="|i1",
           bits=4, packed_bits=4, min=-7, max=7, is_int=True),  # TOSA's int4 has no -8
    Format(label="int8", short="i8", mlir="i8", iree="INT_8", wire=3, numpy="int8", descr="|i1",
           bits=8, packed_bits=8, min=-128, max=127, is_int=True),
    Format(label="int16", short="i16", mlir="i16", iree="INT_16", wire=4, numpy="int16",
           descr="<i2", bits=16, packed_bits=16, min=-32768, max=32767, is_int=True),
    Format(label="int32", short="i32", mlir="i32", iree="INT_32", wire=5, numpy="int32",
           descr="<i4", bits=32, packed_bits=32, min=-(2**31), max=2**31 - 1, is_int=True),
    Format(label="int48", short="i48", mlir="i48", iree="INT_64", wire=6, numpy="int64",
           descr="<i8", bits=48, packed_bits=48, min=-(2**47), max=2**47 - 1, is_int=True),
    Format(label="int64", short="i64", mlir="i64", iree="INT_64", wire=17, numpy="int64",
           descr="<i8", bits=64, packed_bits=64, min=-(2**63), max=2**63 - 1, is_int=True,
           since=TOSA_1_1),
    Format(label="fp8e4m3", short="f8e4m3", mlir="f8E4M3FN", iree="FLOAT_8_E4M3_FN", wire=11,
           numpy="float8_e4m3fn", descr="<V1", is_opaque=True, bits=8, packed_bits=8,
           min=-448.0, max=448.0, is_float=True, fraction_bits=3, normal_min=2.0**-6, has_nan=True),
    Format(label="fp8e5m2", short="f8e5m2", mlir="f8E5M2", iree="FLOAT_8_E5M2", wire=12,
           numpy="float8_e5m2", descr="|u1", is_opaque=True, bits=8, packed_bits=8,
           min=-57344.0, max=57344.0, is_float=True, fraction_bits=2, normal_min=2.0**-14,
           has_infinity=True, has_nan=True),
    Format(label="fp16", short="f16", mlir="f16", iree="FLOAT_16", wire=8, numpy="float16",
           descr="<f2", bits=16, packed_bits=16, min=-65504.0, max=65504.0, is_float=True,
           fraction_bits=10, normal_min=2.0**-14, has_infinity=True, has_nan=True, may_flush=True),
    Format(label="bf16", short="bf16", mlir="bf16", iree="BFLOAT_16", wire=9, numpy="bfloat16",
           descr="<V2", is_opaque=True, bits=16, packed_bits=16,
           min=2.0**120 - 2.0**128, max=2.0**128 - 2.0**120, is_float=True,
           fraction_bits=7, normal_min=2.0**-126, has_infinity=True, has_nan=True, may_flush=True),
    Format(label="fp32", short="f32", mlir="f32", iree="FLOAT_32", wire=7, numpy="float32",
           descr="<f4", bits=32, packed_bits=32,
           min=2.0**104 - 2.0**128, max=2.0**128 - 2.0**104, is_float=True,
           fraction_bits=23, normal_min=2.0**-126, has_infinity=True, has_nan=True, may_flush=True),
    Format(label="shape", short="shape", mlir="index", iree="INT_64", wire=10, numpy="int64",
           descr="<i8", bits=64, packed_bits=64, min=-(2**63), max=2**63 - 1, is_int=True),
)
_PARTS = (
    Format(label="fp6e3m2", short="f6e3m2", mlir="f6E3M2FN", iree="", wire=14,
           numpy="float6_e3m2fn", descr="|u1", is_opaque=True, bits=6, packed_bits=6,
           min=-28.0, max=28.0, is_float=True, fraction_bits=2, normal_min=0.25),
    Format(label="fp6e2m3", short="f6e2m3", mlir="f6E2M3FN", iree="", wire=13,
           numpy="float6_e2m3fn", descr="|u1", is_opaque=True, bits=6, packed_bits=6,
           min=-7.5, max=7.5, is_float=True, fraction_bits=3),
    Format(label="fp4e2m1", short="f4e2m1", mlir="f4E2M1FN", iree="", wire=15,
           numpy="float4_e2m1fn", descr="|u1", is_opaque=True, bits=4, packed_bits=4,
           min=-6.0, max=6.0, is_float=True, fraction_bits=1),
    Format(label="mxint8", short="mi8", mlir="mxi8", iree="", wire=18, numpy="int8",
           descr="|u1", is_opaque=True, bits=8, packed_bits=8,
           min=-2.0, max=127 / 64, is_float=True, is_fixed_point=True, normal_min=1 / 64),
    Format(label="fp8ue8m0", short="f8ue8m0", mlir="f8E8M0FNU", iree="", wire=16,
           numpy="float8_e8m0fnu", descr="<V1", is_opaque=True, bits=8, packed_bits=8,
           min=2.0**-127, max=2.0**127, is_signed=False, is_float=True, normal_min=2.0**-127,
           has_nan=True),
)
# fmt: on
_SCALE = _PARTS[-1]
_ELEMENTS = (*(row for row in _PLAIN if row.is_float and row.bits == 8), *_PARTS[:-1])


def _block_scaled(element: Format) -> Format:
    """Each element is held with a copy of its block's scale, so that it moves like any other.

    The limits and the precision are those of all the values that some scale gives.
    """
    fraction_bits = 6 if element.is_fixed_point else element.fraction_bits
    return replace(
        element,
        label=f"bs32_{element.label}",
        short=f"bs32{element.short}",
        mlir=f"!tosa.block_scaled<BLOCK_SHAPE_32:{_SCALE.mlir}:{element.mlir}>",
        iree="",
        bits=16,
        min=element.min * _SCALE.max,
        max=element.max * _SCALE.max,
        fraction_bits=fraction_bits,
        normal_min=element.normal_min * 2.0 ** (fraction_bits - element.fraction_bits) * _SCALE.min,
        has_nan=True,
        is_fixed_point=False,
        element_label=element.label,
    )


_MX = (*_PARTS, *map(_block_scaled, _ELEMENTS))
FORMATS = (*_PLAIN, *(replace(row, is_mx=True, since=TOSA_1_1) for row in _MX))
