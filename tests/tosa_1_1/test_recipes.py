"""The recipes for fast paths and for block-scaled products, and the arguments that go with them."""

import numpy as np
import pytest

from tests.generator.profiles import entry, planned
from tests.graphs import results
from tosavec.generator.cases.origin import of_kinds
from tosavec.operators import operators_for
from tosavec.schemas.spec import DRAFT_SPEC
from tosavec.verify import grade

BLOCKS = "bs32_fp8e4m3"


@pytest.fixture
def made(tmp_path):
    """Gives the tests of one option set."""

    def tests(op, dtype, data, *shapes, **more):
        item = {"target_dtype": [dtype], "data": [data], "target_shape": shapes, **more}
        cases = planned(tmp_path, {op: entry(item)}, tosa_version="1.1.0-draft").cases
        return [case.load() for case in cases]

    return tests


def operands(test):
    tensors = test.graph.main.tensors
    return [tensors[name].dtype.widen(values) for name, values in test.inputs.items()]


def product(made, data, rows=16, length=64, filters=16):
    """A MATMUL_T of two block-scaled tensors, summed in fp32."""
    arguments = {"w": [filters]}
    more = {"output_dtype": ["fp32"], "type_rows": ["unmixed"], "combine": "cycle"}
    return made("matmul_t", BLOCKS, data, [1, rows, length], arguments=arguments, **more)[0]


def test_few_terms_leaves_a_long_sum_only_a_few_terms(made):
    (a,), (b,) = operands(product(made, "few_terms", length=256))
    terms = (a != 0).astype(int) @ (b != 0).T
    assert 2 <= np.median(terms) <= 6
    assert (terms == 1).any()


def test_few_terms_keeps_scaled_values_within_an_fp16_accumulator(made):
    arguments = {"layer": ["pointwise"], "oc": [67]}
    more = {"output_dtype": ["fp16"], "type_rows": ["mx", "long_sums"], "arguments": arguments}
    for test in made("conv2d", "bs32_fp8e5m2", "few_terms", [1, 9, 9, 128], **more):
        assert all(np.abs(values).max() < 65504 for values in operands(test))


def test_plain_blocks_has_stretches_that_invite_a_shortcut(made):
    (test,) = made("identity", BLOCKS, "plain_blocks", [9, 96])
    (values,), (stored,) = operands(test), test.inputs.values()
    blocks = values.reshape(27, 32)
    assert "z" * 5 in "".join("." if block.any() else "z" for block in blocks)
    assert bytes([127] * 4) in stored["scale"].ravel()[::32].tobytes()
    assert any(block.any() and set(block) == {block[0], -block[0]} for block in blocks)
    assert (blocks[-1] < 0).all()
    assert np.isnan(blocks[-2]).all()


def test_extreme_products_are_within_fp32_though_the_product_of_their_scales_is_not(made):
    test = product(made, "extreme_products")
    (a,), (b,) = operands(test)
    assert (np.count_nonzero(a, axis=1) == 1).all()
    first, second = (2.0 ** (x["scale"].view(np.uint8) - 127.0) for x in test.inputs.values())
    assert first.min() * second.min() >= 2.0**128
    assert 0 < np.abs(a @ b.T).min() <= np.abs(a @ b.T).max() < 2.0**128


def test_special_rows_gives_each_factor_rows_with_nan_and_rows_of_zeros(made):
    for (factor,) in operands(product(made, "special_rows")):
        assert np.isnan(factor[:, 1]).any()
        assert np.isnan(factor[:, -1]).any()
        assert (factor == 0).all(axis=1).any()
        assert np.isfinite(factor).all(axis=1).sum() > 4


@pytest.mark.parametrize("data", ["few_terms", "extreme_products", "special_rows"])
def test_a_sum_in_fp64_passes_and_its_negative_fails(made, data):
    test = product(made, data)
    a, b = operands(test)
    with np.errstate(all="ignore"):
        sums = (a[:, :, None] * b[:, None]).sum(axis=-1).astype(np.float32)
    assert grade(test, [sums]).passed
    assert grade(test, [-sums]).failures


@pytest.mark.parametrize("channels", [1, 2])
@pytest.mark.parametrize("data", ["nan_blocks", "special_rows"])
def test_a_plain_product_of_few_channels_gets_its_nan_too(made, data, channels):
    more = {"output_dtype": ["fp32"], "type_rows": ["unmixed"], "arguments": {"w": [3]}}
    test, *_ = made("matmul_t", "fp32", data, [1, 99, channels], **more)
    assert np.isnan(operands(test)[0]).any()


def test_one_scale_gives_a_tensor_one_scale_and_many_elements(made):
    (stored,) = made("reverse", BLOCKS, "one_scale", [4, 64])[0].inputs.values()
    assert len(np.unique(stored["scale"].view(np.uint8))) == 1
    assert len(np.unique(stored["element"].view(np.uint8))) > 16


def test_unit_diagonal_looks_like_an_identity_and_is_none(made):
    test = made("matmul", "fp32", "unit_diagonal", [2, 4, 4], arguments={"w": [4]})[0]
    for matrices in operands(test):
        assert (matrices.diagonal(axis1=1, axis2=2) == 1).all()
        assert (matrices[:, 0] == [1, 0, 0, 0]).all()
        assert (matrices[:, 1:, 0] != 0).all()


@pytest.mark.parametrize(("dtype", "axes"), [("int64", (0, 1)), (BLOCKS, (0,))])
def test_like_ends_looks_like_a_splat_and_is_none(made, dtype, axes):
    (values,) = operands(made("reverse", dtype, "like_ends", [5, 32])[0])
    for axis in axes:
        first, second, third, *_, last = np.moveaxis(values, axis, 0)
        np.testing.assert_array_equal([second, last], [first, first])
        assert not np.array_equal(third, first, equal_nan=True)


@pytest.mark.parametrize(
    ("data", "low", "high"),
    [
        ("signed_words", -(2**31), 2**31 - 1),
        ("unsigned_words", 0, 2**32 - 1),
        ("high_words", -(2**63), 2**63 - 2**32),
    ],
)
def test_words_reach_both_ends_of_their_range(made, data, low, high):
    (values,) = made("bitwise_not", "int64", data, [200])[0].inputs.values()
    assert (values.min(), values.max()) == (low, high)


def test_high_words_have_no_low_bits(made):
    (values,) = made("bitwise_not", "int64", "high_words", [200])[0].inputs.values()
    assert not (values & 0xFFFFFFFF).any()


@pytest.mark.parametrize("op", ["add", "sub", "mul"])
@pytest.mark.parametrize("data", ["signed_words", "unsigned_words", "high_words"])
def test_words_keep_the_requires_of_arithmetic(made, op, data):
    test = made(op, "int64", data, [200], arguments={"broadcast": ["none"]})[0]
    assert grade(test, results(test)).passed


def test_a_pointwise_layer_has_one_tap_and_no_padding(made):
    test = made("conv2d", "fp32", "random", [1, 5, 6, 3], arguments={"layer": ["pointwise"]})[0]
    (call,) = test.graph.operations
    assert operands(test)[1].shape[1:3] == (1, 1)
    geometry = call.attributes.stride, call.attributes.dilation, call.attributes.pad
    assert geometry == ((1, 1), (1, 1), (0, 0, 0, 0))


def test_bounded_sums_are_the_long_and_the_short_ones():
    every = operators_for(DRAFT_SPEC)["CONV2D"].rows
    bounded, unbounded, long, short = (
        set(of_kinds(every, [f"{kind}_sums"])) for kind in ("bounded", "unbounded", "long", "short")
    )
    assert bounded == long | short
    assert bounded.isdisjoint(unbounded)
    assert unbounded


def test_few_values_are_small_and_repeat(tmp_path):
    item = {"arguments": {"values": ["few"], "length": [16]}}
    cases = planned(tmp_path, {"max_shape": entry(item)}, tosa_version="1.1.0-draft").cases
    main = cases[0].load().graph.main
    (call,) = (node for node in main.nodes if node.op == "MAX_SHAPE")
    values = set(main.tensors[call.inputs[1]].data.tolist())  # the first may be a multiple of it
    assert 1 < len(values) <= 4
    assert values <= set(range(8))
