"""The groups of operators and types that variants and faults apply to."""

from tosavec.operators import OPERATORS
from tosavec.operators.support import BF16, E4M3, E5M2, F16, F32, I8, I16, I32

INTS = (I8, I16, I32)
FLOATS = (F16, BF16, F32)
FP8S = (E4M3, E5M2)
ALL_FLOATS = FLOATS + FP8S
WITH_INFINITY = (*FLOATS, E5M2)
UP_TO_16_BITS = (I8, I16, F16, BF16, *FP8S)


def _groups(*groups: str) -> str:
    return " ".join(name for name, operator in OPERATORS.items() if operator.group in groups)


BROADCASTING = _groups("ew_binary", "ew_ternary", "comparison").replace(" TABLE", "")
ELEMENTWISE = f"{BROADCASTING} TABLE {_groups('ew_unary', 'activation', 'type_conversion')}"
COMPARISONS = _groups("comparison")
REDUCTIONS = _groups("reduction")
LAYOUT = _groups("data_layout")
EXTREMES = "REDUCE_MAX REDUCE_MIN"
SHIFTS = "ARITHMETIC_RIGHT_SHIFT LOGICAL_LEFT_SHIFT LOGICAL_RIGHT_SHIFT"
FUNCTIONS = "EXP LOG RECIPROCAL RSQRT ERF SIGMOID TANH"
POOLS = "AVG_POOL2D MAX_POOL2D"
FORWARD_CONVOLUTIONS = "CONV2D CONV3D DEPTHWISE_CONV2D"
CONVOLUTIONS = f"{FORWARD_CONVOLUTIONS} TRANSPOSE_CONV2D"
CONTRACTIONS = f"{CONVOLUTIONS} MATMUL"
ACCUMULATING = f"{CONTRACTIONS} AVG_POOL2D REDUCE_SUM REDUCE_PRODUCT"
FFTS = "FFT2D RFFT2D"
VARIABLES = "VARIABLE_WRITE VARIABLE_READ"
MOVING = f"{LAYOUT} GATHER SCATTER IDENTITY {VARIABLES}"
COMPUTING = f"{ELEMENTWISE} {REDUCTIONS} {_groups('tensor', 'image')}"
