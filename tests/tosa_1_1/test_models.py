"""`show`, `eval` and `check` on models with shape operators and block-scaled tensors."""

import json

import numpy as np
import pytest

from tests.cli.commands import tosavec
from tests.explore.networks import Patched, blamed, every_tensor, searched
from tests.explore.test_check import dumped, is_op
from tests.tosa_1_1 import exported
from tests.tosa_1_1.exported import paired, pooled, scaled
from tosavec.generator.models import Layers
from tosavec.runner.backends import Unsupported
from tosavec.runner.backends.builtin import Builtin, compute
from tosavec.schemas.formats.dtypes import block_scales
from tosavec.schemas.graph.file import encode_graph
from tosavec.schemas.results import Status
from tosavec.verify.variants.blocks import under

ELEMENTS = ("fp8e4m3", "fp8e5m2", "fp6e3m2", "fp6e2m3", "fp4e2m1", "mxint8")
CAST, PRODUCT = "CAST_TO_BLOCK_SCALED", "MATMUL_T_BLOCK_SCALED"


class WhenFused:
    """Changes the results of `second` where it reads one of `first` that is no output."""

    def __init__(self, first, second, change):
        self.first, self.second, self.change = first, second, change

    def run(self, test):
        layers = Layers(test.graph)
        hidden = {x.name for x in layers if x.node.op == self.first} - {*test.graph.main.outputs}
        fused = {x.name for x in layers if x.node.op == self.second and hidden & {*x.node.inputs}}

        def changed(call, *operands):
            return self.change(call, call.operator.reference(call, *operands))

        return compute(test, lambda call: changed if call.output.name in fused else None)


@pytest.mark.parametrize("element", ELEMENTS)
@pytest.mark.parametrize(
    "variant",
    [
        "block_scale_one_step_higher",
        "block_scale_from_the_exponent",
        "block_elements_truncated",
        "fp8_sums_keep_14_bits",
        "edges_kept_in_fp64",
    ],
)
def test_no_legal_cast_or_sum_is_blamed(element, variant):
    for model in (paired(element), scaled(element)):
        ledger, _ = searched(model, variant)
        assert blamed(ledger) == []
        assert {layer.status for layer in ledger.layer_results()} == {Status.PASS}
        assert not any(drift.is_far for drift in ledger.drifts)


@pytest.mark.parametrize("element", ["fp6e2m3", "fp4e2m1", "mxint8"])
def test_a_scale_that_is_always_a_step_lower_never_fails(element):
    def saturating(call, x):
        return under(call, x, block_scales(call.output.dtype.element, x) / 2)

    class Lower:
        def run(self, test):
            return compute(test, lambda call: saturating if call.operator.name == CAST else None)

    ledger, _ = searched(paired(element), Lower())
    assert ledger.drifts[0].distance > 0.05
    assert {blame for blame, *_ in blamed(ledger)} <= {"drift"}


@pytest.mark.parametrize("element", ["fp8e4m3", "fp6e3m2", "fp4e2m1"])
@pytest.mark.parametrize(
    ("fault", "at"), [("scales_are_written_column_major", 1), ("weights_have_one_scale_a_row", 2)]
)
def test_a_wrong_cast_or_product_is_named_alone(element, fault, at):
    ledger, _ = searched(paired(element), fault)
    assert blamed(ledger) == [("alone", at)]


def test_the_bound_of_a_cast_does_not_hide_a_wrong_fusion_after_it():
    ledger, _ = searched(paired(), WhenFused(PRODUCT, "ADD", lambda call, sums: sums * 1.05))
    assert blamed(ledger) == [("fused", 2, 3)]


def test_a_fused_cast_s_elements_are_graded_under_its_own_scales():
    def with_doubled_scales(call, x):
        scales = block_scales(call.output.dtype.element, x)
        return call.output.dtype.joined(x / scales, 2 * scales)  # each is legal by itself

    ledger, _ = searched(paired("fp8e4m3"), WhenFused("MUL", CAST, with_doubled_scales))
    assert blamed(ledger) == [("fused", 0, 1)]


def test_a_product_of_a_fused_cast_is_bounded_by_its_values_and_not_by_their_parts():
    ledger, _ = searched(paired("fp6e2m3"), WhenFused(CAST, PRODUCT, lambda call, sums: 3 * sums))
    assert blamed(ledger) == [("fused", 1, 2)]


@pytest.mark.parametrize("element", ["fp8e4m3", "fp4e2m1"])
def test_zeros_from_a_fused_cast_and_product_break_no_bound_but_are_no_pass(element):
    ledger, _ = searched(paired(element), WhenFused(CAST, PRODUCT, lambda call, sums: 0 * sums))
    assert blamed(ledger) == [("drift", 1, 2)]


def test_a_paired_product_also_runs_on_sharper_data():
    ledger, _ = searched(paired("fp8e4m3"), Builtin())
    assert "sharper data" in ledger.layer_results()[2].note


def test_a_wrong_shape_operator_is_named_with_the_layer_that_shows_it():
    ledger, _ = searched(pooled(), Patched(is_op("DIV_FLOOR_SHAPE"), lambda top: top - 1))
    (charge,) = ledger.charges.values()
    assert blamed(ledger) == [("shapes", 0), ("shapes", 1)]
    assert "the cause is DIV_FLOOR_SHAPE top, whose right result is [3]" in charge.result.message
    assert "DIM" not in charge.piece.shape_operators


def test_a_layer_that_is_wrong_with_constant_shapes_too_is_wrong_alone():
    ledger, _ = searched(pooled(), Patched(is_op("AVG_POOL2D_ADAPTIVE")))
    assert blamed(ledger) == [("alone", 1)]


def test_a_missing_shape_operator_leaves_the_other_layers_to_be_checked():
    class WithoutAssertions(Patched):
        def run(self, test):
            if any(node.op == "ASSERT_EQUAL_SHAPE" for node in test.graph.operations):
                raise Unsupported("no assertions")
            return super().run(test)

    ledger, _ = searched(pooled(), WithoutAssertions(is_op("SLICE")))
    assert blamed(ledger) == [("alone", 0), ("shapes", 1)]
    assert ledger.layer_results()[1].note == "the cause is ASSERT_EQUAL_SHAPE"


def test_a_dump_that_needs_wider_values_than_the_dumped_blocks_is_no_pass():
    dumps = every_tensor(paired())
    assert blamed(dumped(paired(), dumps)) == []
    some = {name: dumps[name] for name in ("gained", "a", "a_scales")}
    assert blamed(dumped(paired(), some | {"sums": dumps["sums"] * 1.1})) == [("drift", 2)]
    assert blamed(dumped(paired(), some | {"sums": dumps["sums"] + 9})) == [("dumped", 2)]


@pytest.fixture
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    graphs = {
        "paired": exported.paired_layer("fp4e2m1"),
        "scaled": exported.scaled_layers("fp6e2m3"),
        "pool": exported.adaptive_pool(),
    }
    for name, graph in graphs.items():
        (tmp_path / f"{name}.tosa").write_bytes(encode_graph(graph))


@pytest.mark.usefixtures("_files")
def test_show_gives_computed_shapes_their_values_at_a_size_that_is_legal():
    output = tosavec("show", "pool.tosa")
    assert "SLICE(x, start=[0, 16, 0, 0], size=[1, 16, 32, 2])" in output
    assert "needs: tosa-pro-fp and tosa-ext-shape" in output
    assert "as for --shape x=1,32,32,2" in output


@pytest.mark.usefixtures("_files")
def test_sizes_that_break_an_assertion_are_refused_with_its_values():
    output = tosavec("check", "pool.tosa", "--shape", "1,6,8,2", "--backend", "builtin", code=2)
    assert "a shape operator is illegal at these sizes" in output
    assert "ASSERT_EQUAL_SHAPE([6], [8])" in output


@pytest.mark.usefixtures("_files")
def test_eval_follows_the_shape_operators():
    image = np.arange(50, dtype=np.float32).reshape(1, 5, 5, 2)
    np.save("image.npy", image)
    tosavec("eval", "pool.tosa", "--input", "image.npy", "--out", "out")
    means = [image[0, 2:, left : left + 3].mean(axis=(0, 1)) for left in range(3)]
    assert np.array_equal(np.load("out/y.npy")[0, 0], means)


@pytest.mark.usefixtures("_files")
def test_eval_s_files_of_block_scaled_tensors_serve_as_inputs_and_as_dumps(tmp_path):
    shapes = ("--shape", "x=2,128", "--shape", "b=1,32,64")
    tosavec("eval", "scaled.tosa", *shapes, "--all-tensors", "--out", "out")
    assert np.load("out/b.npy").shape == (1, 32, 48)
    index = json.loads((tmp_path / "out" / "tensors.json").read_text())
    assert np.load(f"out/{index['q_scale']}").dtype == np.float32
    output = tosavec("check", "scaled.tosa", "--dumps", "out")
    assert "5 layers: 5 right" in output
    assert "name no tensor" not in output
    inputs = ("--input", "x=out/x.npy", "--input", "b=out/b.npy")
    tosavec("eval", "scaled.tosa", *inputs, "--out", "out")
    left = {path.name for path in (tmp_path / "out").iterdir()}
    assert left == {"tensors.json", "x.npy", "b.npy", "b_scale.npy", "y.npy"}


@pytest.mark.usefixtures("_files")
@pytest.mark.parametrize(
    ("model", "fault", "proof"),
    [
        (("paired.tosa", "--shape", "1,5,64"), "packed_weights_start_at_the_top", "layer2_"),
        (("paired.tosa", "--shape", "1,5,64"), "dim_reads_a_squeezed_shape", "layer4_"),
        (
            ("scaled.tosa", "--shape", "x=2,128", "--shape", "b=1,32,64"),
            "weights_have_one_scale_a_row",
            "layer2_matmul_t",
        ),
    ],
)
def test_a_proof_fails_with_the_fault_and_passes_without(tmp_path, model, fault, proof):
    reports = ("--out", "bugs", "--html", "page.html", "--max-runs", 10)
    tosavec("check", *model, "--fault", fault, *reports, code=1)
    (folder,) = (tmp_path / "bugs").iterdir()
    assert folder.name.startswith(proof)
    assert folder.name in (tmp_path / "page.html").read_text()
    assert "1 fail" in tosavec("run", folder, "--fault", fault, "-j", 1, code=1)
    assert "1 pass" in tosavec("run", folder, "--backend", "builtin", "-j", 1)
