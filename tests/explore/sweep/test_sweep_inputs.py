"""Which inputs a sweep tries, and which it leaves out."""

import numpy as np
import pytest

from tests.explore.sweeping import EVERY_INT16, NOT, attributes, backend, rescale, seen
from tosavec.explore.sweep import subjects
from tosavec.explore.sweep.space import Space, binade_starts, value_at
from tosavec.explore.sweep.subjects import sweep_of
from tosavec.operators import Unpredictable
from tosavec.operators.execution.step import Step
from tosavec.schemas.formats.dtypes import DType


def test_the_backend_gets_every_value_once(sweep, tmp_path):
    code, _, found = sweep(*NOT, *backend("Inverter", log=tmp_path / "log"))
    assert (code, found["status"], found["checked"]) == (0, "pass", 65536)
    assert seen(tmp_path / "log") == EVERY_INT16


def test_shards_are_even_and_do_not_overlap(sweep, tmp_path):
    counts, values = [], []
    for index in (1, 2, 3):
        log = tmp_path / str(index)
        counts.append(sweep(*NOT, *backend("Inverter", log=log), "--shard", f"{index}/3")[2])
        values += set(seen(log))
    assert [found["checked"] for found in counts] == [21846, 21845, 21845]
    assert sorted(values) == EVERY_INT16


def test_a_binary_sweep_has_every_pair():
    space = Space(DType.INT8, 2, (1, 1), 1 << 14)
    chunks = (space.operands(space.chunk(number)) for number in range(space.chunk_count))
    pairs = [pair for a, b in chunks for pair in zip(a.tolist(), b.tolist(), strict=True)]
    assert pairs == [(a, b) for a in range(-128, 128) for b in range(-128, 128)]


def test_fp32_runs_from_one_end_to_the_other():
    space = Space(DType.FP32, 1, (1, 1), 1 << 20)
    bits = [space.operands(space.chunk(n))[0].view(np.uint32) for n in (0, 2047, 2048, 4095)]
    assert [(x[0], x[-1]) for x in bits] == [
        (0xFFFFFFFF, 0xFFF00000),
        (0x800FFFFF, 0x80000000),
        (0x00000000, 0x000FFFFF),
        (0x7FF00000, 0x7FFFFFFF),
    ]


def test_binades_start_at_powers_of_two():
    starts = [value_at(DType.FP16, rank) for rank in binade_starts(DType.FP16)[:-1]]
    upper = starts[len(starts) // 2 :]
    assert upper[:-1] == [0, *(2.0**n for n in range(-24, 16)), np.inf]
    assert np.isnan(upper[-1])


@pytest.mark.parametrize(
    ("flags", "left_out"),
    [
        ("--op cast --dtype fp16 --to int8", 2 * 1023),
        ("--op logical_left_shift --dtype int8", 256 * 248),
        ("--op arithmetic_right_shift --dtype int8 --attribute round=true --chunk 100", 256 * 248),
        ("--op abs --dtype int32 --shard 1/65537", 1),
        ("--op negate --dtype int16", 0),
    ],
)
def test_inputs_that_break_a_require_are_left_out(sweep, flags, left_out):
    code, _, found = sweep(*flags.split())
    assert (code, found["left_out"], found["checked"]) == (0, left_out, 65536 - left_out)


@pytest.mark.parametrize(
    ("op", "dtype", "shard"),
    [
        ("POW", "fp16", (1, 1 << 26)),
        ("POW", "bf16", (32769, 1 << 26)),
        ("POW", "fp16", (0x80000001 % 4000037, 4000037)),
        ("LOGICAL_RIGHT_SHIFT", "int8", (1, 255)),
        ("NEGATE", "int32", (1, 1 << 26)),
        ("CAST", "bf16", (1, 127)),
    ],
)
def test_exactly_what_the_reference_refuses_is_left_out(op, dtype, shard):
    def is_defined(*values):
        constants = [t.data for t in whole.call.inputs if t.data is not None]
        try:
            return bool(Step(whole.call, (*(np.array([v]) for v in values), *constants)).exact)
        except Unpredictable:
            return False

    outputs = ["int8"] if op == "CAST" else []
    whole = sweep_of(*subjects([op], [dtype], outputs, shard=shard))
    _, defined = whole.load(whole.space.indices)
    assert defined.tolist() == list(map(is_defined, *whole.space.operands(whole.space.indices)))


def test_rescale_leaves_out_values_too_wide_for_the_shift(sweep):
    # A shift of 4 allows -8 to 7 around the zero point, which 1 lies outside.
    code, _, found = sweep(*rescale("int8", "int32", shift=4, input_zp=-100), "--chunk", 50)
    assert (code, found["checked"], found["left_out"]) == (0, 16, 240)


def test_table_leaves_out_a_slope_that_overflows(sweep):
    entries = [-20000] * 257 + [20000] * 256  # the step lies at the 128 inputs from 0
    flags = "--op", "table", "--dtype", "int16", *attributes(table=",".join(map(str, entries)))
    code, _, found = sweep(*flags)
    assert (code, found["left_out"], found["checked"]) == (0, 128, 65536 - 128)
    assert len(found["name"]) < 40


def test_a_shard_with_nothing_to_grade_is_no_pass(sweep):
    code, _, found = sweep("--op", "logical_left_shift", "--dtype", "int8", "--shard", "1/256")
    assert (code, found["status"], found["left_out"]) == (1, "missing", 256)
