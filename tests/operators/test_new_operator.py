"""A new operator of an existing family is its record, its opcode and its ops_info entry."""

import json

from tests.trials import Trial

RECORD = """
from dataclasses import replace

_A, _B, *_ZERO_POINTS = _MATRIX_PRODUCT.inputs
_TRANSPOSED = replace(
    _MATRIX_PRODUCT,
    inputs=(_A, replace(_B, dims="N,W,C"), *_ZERO_POINTS),
    bound=lambda call, a, b, *_: magnitude(call, a) @ magnitude(call, b).swapaxes(1, 2),
)


@operator(_TRANSPOSED, _PRODUCT_TYPES)
def matmul_t(call, a, b, a_zp, b_zp):
    return matmul(call, a, b.swapaxes(1, 2), a_zp, b_zp)
"""


def test_matmul_t_needs_nothing_else(tmp_path):
    trial = Trial(tmp_path)
    trial.append("operators/families/convolution.py", RECORD)
    # It is taken out of TOSA 1.1 and added to 1.0, whose records each version starts from.
    wire = "schemas/graph/wire.py"
    trial.replace(wire, "(_OPCODES.split())", '([*_OPCODES.split(), "MATMUL_T"])')
    trial.replace(
        wire, "(_OPCODES_1_1.split())", '(sorted({*_OPCODES_1_1.split()} - {"MATMUL_T"}))'
    )
    profiles = json.loads(trial.read("ops_info/tensor.json"))
    trial.write("ops_info/tensor.json", json.dumps(profiles | {"matmul_t": profiles["matmul"]}))
    files = ("tests/operators/trial_matmul_t.py", "tests/operators/test_facets.py")
    report = trial.run(*files, "-k", "matmul_t or opcode")
    assert not report, report
