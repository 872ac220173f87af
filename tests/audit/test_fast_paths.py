"""The tests of tiles, folding, frameworks and dispatch limits each catch what no other does."""

import json

import pytest

from tests.audit.test_audit import audit, catchers
from tests.cli.commands import tosavec
from tosavec import ops_info
from tosavec.operators import OPERATORS


@pytest.mark.parametrize(
    ("group", "fault", "op", "dtype"),
    [
        ("tiles", "halo_column_lost", "conv2d", "int16"),
        ("tiles", "halo_column_lost", "max_pool2d", "int8"),
        ("folding", "clamp_to_finite_range_removed", "clamp", "fp32"),
        ("folding", "splat_true_cast_to_minus_one", "cast", "bool"),
        ("folding", "constant_moved_to_the_right", "sub", "int32"),
        ("frameworks", "aligned_upscale_repeats_last_column", "resize", "fp32"),
        ("dispatch", "dispatch_clamped", "max_pool2d", "int8"),
    ],
)
def test_a_fault_survives_without_its_group(tmp_path, group, fault, op, dtype):
    words = ("--op", op, "--dtype", dtype, "--fault", fault, "--kind", "operator")
    file = ops_info.FOLDER / f"{OPERATORS[op.upper()].group}.json"
    entry = json.loads(file.read_text())[op]
    del entry["generation"][group]
    assert all(catchers(audit(tmp_path, *words)[1], fault))
    assert not any(catchers(audit(tmp_path, *words, profile={op: entry})[1], fault))


def test_a_built_in_group_is_thinned_as_its_copy_is(tmp_path):
    entry = json.loads((ops_info.FOLDER / "tensor.json").read_text())["matmul"]
    (tmp_path / "mine.json").write_text(json.dumps({"matmul": entry}))
    words = ("list", "--op", "matmul", "--kind", "operator")
    names = tosavec(*words)
    assert names == tosavec(*words, "--ops-info", tmp_path / "mine.json")
    assert "matmul_262147x1x1_f16_outf32" in names
    assert "matmul_262147x1x1_f16_outf16" not in names
