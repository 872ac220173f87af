"""A new number format is one row, and the type rows of the operators that take it."""

from tests.trials import Trial

ROWS = """
FORMATS += (
    Format(label="fp4e2m1", short="f4e2m1", mlir="f4E2M1FN", iree="FLOAT_4_E2M1_FN", wire=15,
           numpy="float4_e2m1fn", descr="|u1", is_opaque=True, bits=4, packed_bits=4,
           min=-6.0, max=6.0, is_float=True, fraction_bits=1, normal_min=1.0),
    Format(label="fp6e2m3", short="f6e2m3", mlir="f6E2M3FN", iree="FLOAT_6_E2M3_FN", wire=13,
           numpy="float6_e2m3fn", descr="|u1", is_opaque=True, bits=6, packed_bits=6,
           min=-7.5, max=7.5, is_float=True, fraction_bits=3, normal_min=1.0),
)
"""
TYPE_ROWS = """
from dataclasses import replace
from tosavec.operators.support import FP, TypeRow
from tosavec.schemas.formats.dtypes import DType

def _like(model, dtype, support, names):
    for name in names.split():
        old = OPERATORS[name]
        row = next(row for row in old.rows if row.dtype is model)
        types = {key: dtype if own is model else own for key, own in row.types.items()}
        rows = (*old.rows, TypeRow(types, support))
        OPERATORS[name] = REGISTRY[name] = replace(old, rows=rows)

_like(DType.FP32, DType.FP4E2M1, FP, "CONST IDENTITY PAD CEIL CLAMP MAXIMUM REDUCE_MAX MAX_POOL2D")
_like(DType.FP8E4M3, DType.FP4E2M1, FP, "CAST MATMUL")
"""


def test_fp4_and_fp6_work_from_a_row_each(tmp_path):
    trial = Trial(tmp_path)
    trial.append("schemas/formats/table.py", ROWS)
    trial.append("operators/__init__.py", TYPE_ROWS)
    report = trial.run("tests/schemas/trial_formats.py")
    assert not report, report
