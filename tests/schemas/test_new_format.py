"""A new number format is one row, and the type rows of the operators that take it."""

from tests.trials import Trial

ROWS = """
FORMATS += (
    Format(label="fp8e3m4", short="f8e3m4", mlir="f8E3M4", iree="", wire=19,
           numpy="float8_e3m4", descr="|u1", is_opaque=True, bits=8, packed_bits=8,
           min=-15.5, max=15.5, is_float=True, fraction_bits=4, normal_min=0.25,
           has_infinity=True, has_nan=True),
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

_like(DType.FP32, DType.FP8E3M4, FP, "CONST IDENTITY PAD CEIL CLAMP MAXIMUM REDUCE_MAX MAX_POOL2D")
_like(DType.FP8E4M3, DType.FP8E3M4, FP, "CAST MATMUL")
"""


def test_fp8e3m4_works_from_its_row(tmp_path):
    trial = Trial(tmp_path)
    trial.append("schemas/formats/table.py", ROWS)
    trial.append("operators/__init__.py", TYPE_ROWS)
    report = trial.run("tests/schemas/trial_formats.py")
    assert not report, report
