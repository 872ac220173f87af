"""The array checks against scalar ones."""

import math

import numpy as np
import pytest

from tests.graphs import E4M3, E5M2, F16, F32, FLOATS, I8, I32, array, elementwise, with_rng
from tests.operators.compare import anything
from tests.verify.cases import halved, matmul, reduction, resize
from tosavec.verify import grade
from tosavec.verify.checks.allowed import Allowed
from tosavec.verify.oracles import expected

# The largest and the smallest normal value, and the count of fraction bits.
FORMATS = {
    "fp8e4m3": (448, 2**-6, 3),
    "fp8e5m2": (57344, 2**-14, 2),
    "fp16": (65504, 2**-14, 10),
    "bf16": (2.0**128 - 2.0**120, 2**-126, 7),
    "fp32": (2.0**128 - 2.0**104, 2**-126, 23),
}


def check_fp_bnd(dtype, got, reference, bound):
    """The specification's tosa_reference_check_fp_bnd, for one value."""
    largest, smallest, _ = FORMATS[dtype]
    if math.isnan(reference):
        return math.isnan(got)
    if not math.isfinite(bound):
        return True
    if reference < 0:
        reference, got = -reference, -got
    high = math.inf if reference + bound > largest else reference + bound
    low = reference - bound
    if abs(low) > largest:
        low = math.copysign(math.inf, low)
    if got == 0 and dtype not in (E4M3, E5M2):
        return low < smallest
    if dtype is E4M3 and math.isnan(got):
        return high == math.inf
    return low <= got <= high


def near(rng, dtype, stored):
    """Values a few steps from the stored ones, and now and then anything at all."""
    steps = np.reshape([rng.choice([0, 0, 0, -1, 1, -2, 2]) for _ in stored.flat], stored.shape)
    moved = (stored.view(dtype.raw) + steps).astype(dtype.raw)
    others = anything(rng, dtype, stored.shape).data.view(dtype.raw)
    is_other = np.reshape([rng.random() < 0.25 for _ in stored.flat], stored.shape)
    return np.where(is_other, others, moved).view(dtype.storage)


@pytest.mark.parametrize("dtype", FLOATS)
@with_rng(15)
def test_allowed_values_follow_the_specification_s_check(dtype, rng):
    largest, smallest, fraction_bits = FORMATS[dtype]
    references, bounds = [], []
    for _ in range(200):
        size = rng.choice([0, smallest / 4, smallest, 1, largest, 2 * largest, math.inf, math.nan])
        ulp = max(size if math.isfinite(size) else 1, smallest) * 2.0**-fraction_bits
        references.append(rng.choice([-1, 1]) * (size + rng.randint(-8, 8) * ulp / 4))
        bounds.append(rng.choice([0, ulp / 4, ulp / 2, ulp, 3 * ulp, 3 * largest, math.inf]))
    with np.errstate(all="ignore"):
        got = near(rng, dtype, array(dtype, references)).astype(float)
        allowed = Allowed.around(dtype, np.array(references), np.array(bounds), np.array(bounds))
        wrong = allowed.wrong(got).tolist()
        # Alone, a value that lies well within its bound takes the short way.
        alone = (
            Allowed.around(dtype, np.array([reference]), bound, bound).check(got[i : i + 1])[0]
            for i, (reference, bound) in enumerate(zip(references, bounds, strict=True))
        )
        assert [i for i, indices in enumerate(alone) if indices.size] == wrong
    cases = enumerate(zip(got.tolist(), references, bounds, strict=True))
    assert wrong == [i for i, case in cases if not check_fp_bnd(dtype, *case)]


def bench_passes(expectation, got):
    """What a bench in C does with an expectation's files."""
    with np.errstate(invalid="ignore"):
        low, high, value = (float(x.item()) for x in (expectation.low, expectation.high, got))
    flags = expectation.flags.item()
    if math.isnan(value):
        return bool(flags & expected.NAN_ALLOWED)
    if flags & expected.NAN_REQUIRED:
        return False
    if value == 0:
        is_negative = math.copysign(1, value) < 0
        zero = expected.MINUS_ZERO_ALLOWED if is_negative else expected.PLUS_ZERO_ALLOWED
        return bool(flags & zero)
    return low <= value <= high


def random_tests(rng):
    def value(dtype=F16):
        with np.errstate(invalid="ignore"):
            drawn = anything(rng, dtype, (1,)).data.astype(float)
        return drawn if rng.random() < 0.8 else [2**-20 * dtype.is_float]

    yield elementwise(rng.choice(["ADD", "MUL", "MAXIMUM"]), F16, value(), value())
    yield elementwise(rng.choice(["EXP", "SIN", "CEIL", "RECIPROCAL", "NEGATE"]), F16, value())
    yield elementwise("CAST", F16, value(), out=rng.choice([E4M3, E5M2, F32]))
    yield elementwise("BITWISE_NOT", I8, value(I8))
    yield elementwise("POW", F16, [rng.uniform(0.1, 9)], [rng.randint(-9, 9)])
    yield reduction("REDUCE_PRODUCT", F16, [*value(), *value()])
    yield matmul(F16, F16, value(), value())
    yield resize(F16, [rng.uniform(-9, 9)])
    yield halved(I32, I32, rng.randint(-(2**26), 2**26))


@with_rng(20)
def test_expected_files_give_the_verifier_s_verdict(rng):
    for test in random_tests(rng):
        choices = [output for (output,) in expected.expectations(test)]
        dtype = test.outputs[0].dtype
        for edge in (rng.choice(choices).low, rng.choice(choices).high, choices[0].reference):
            got = near(rng, dtype, edge)
            assert grade(test, [got]).passed == any(bench_passes(one, got) for one in choices)


def test_a_second_expectation_is_given_only_where_flushing_matters():
    assert len(expected.expectations(elementwise("CEIL", F16, [0.5]))) == 1
    plain, flushed = expected.expectations(elementwise("CEIL", F16, [2**-20]))
    assert (plain[0].reference, flushed[0].reference) == (1, 0)
