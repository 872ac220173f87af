"""`check` names the layers that an implementation gets wrong, and no others."""

import numpy as np
import pytest

from tests.explore.miscompiling import Pair
from tests.explore.networks import (
    Patched,
    blamed,
    every_tensor,
    example,
    half_precision,
    long_convolution,
    network,
    searched,
)
from tests.graphs import BF16, F32, I32
from tosavec.explore.check.dumps import grade_dumps
from tosavec.explore.check.ledger import Ledger
from tosavec.explore.check.narrowing import narrow
from tosavec.explore.check.subject import Subject
from tosavec.runner.backends import Unsupported
from tosavec.runner.backends.builtin import Builtin, compute
from tosavec.schemas.results import Status
from tosavec.verify.variants.sequences import SEQUENCE_VARIANTS
from tosavec.verify.variants.sequences.precision import edges_kept_in_fp64


def is_op(name):
    return lambda call, graph: call.operator.name == name


def test_a_right_implementation_passes_in_three_runs():
    ledger, runs = searched(example(), Builtin())
    assert (blamed(ledger), runs) == ([], 3)
    assert {layer.status for layer in ledger.layer_results()} == {Status.PASS}
    assert [(drift.distance, drift.spread) for drift in ledger.drifts] == [(0, 0)]


def test_every_guilty_layer_is_named_and_those_that_read_it_are_not():
    ledger, _ = searched(example(), Patched(is_op("CLAMP"), lambda result: result ^ 1))
    assert blamed(ledger) == [("alone", 2), ("alone", 11)]
    assert len(ledger.charges) == 1


def test_an_error_that_never_reaches_the_output_is_found():
    backend = Patched(is_op("ADD"), lambda result: result ^ 1)  # the RESCALE drops that bit
    ledger, _ = searched(example(), backend)
    assert blamed(ledger) == [("alone", 9)]
    assert ledger.drifts[0].distance == 0


@pytest.mark.parametrize("guard", ["always", "not_an_output"])
def test_a_wrong_fusion_is_cut_to_its_two_layers(guard):
    ledger, _ = searched(example(), Pair("PAD", "CONV2D", guard=guard))
    assert blamed(ledger) == [("fused", 4, 5)]


def test_a_fusion_that_needs_a_second_reader_is_hunted_by_its_drift():
    model = network(I32, "a = abs(input([9], range=[-99, 99]))", "negate(a)", "clz(a)")
    ledger, _ = searched(model, Pair("ABS", "NEGATE", guard="two_readers"))
    assert blamed(ledger) == [("fused", 0, 1, 2)]


def test_wrong_values_that_crash_a_later_layer_are_the_finding():
    ledger, _ = searched(example(), Patched(is_op("ADD"), lambda result: result * 0 - 2**31))
    assert ("alone", 9) in blamed(ledger)
    assert {blame for blame, *_ in blamed(ledger)} == {"alone"}


@pytest.mark.parametrize("variant", SEQUENCE_VARIANTS)
def test_no_legal_variant_is_blamed(variant):
    for model in (example(), half_precision()):
        ledger, _ = searched(model, variant)
        assert blamed(ledger) == []
        assert not any(drift.is_far for drift in ledger.drifts)


def test_a_layer_that_is_off_only_because_of_legal_fusion_says_so():
    ledger, _ = searched(half_precision(), "multiply_and_add_fused")
    assert "legal fusion" in ledger.layer_results()[1].note


def test_a_loose_bound_is_tried_again_with_sharper_data():
    model, fault = long_convolution(), "fp32_multiplied_as_bf16"
    subject = Subject(model)
    conv = subject.piece([0])
    assert subject.judge(conv, Builtin(fault).run(conv.test)).status is Status.PASS
    ledger, _ = searched(model, fault)
    (charge,) = ledger.charges.values()
    assert (charge.places, charge.result.status) == ([{0}], Status.FAIL)
    assert charge.piece.test.recipe


def test_a_drift_that_breaks_no_bound_is_undecided():
    model = long_convolution()
    weights = next(t.data for t in model.graph.tensors if t.rank == 4 and t.data is not None)

    def has_these_weights(call, graph):
        return call.operator.name == "CONV2D" and np.array_equal(call["weight"].data, weights)

    ledger, _ = searched(model, Patched(has_these_weights, BF16.held))
    assert blamed(ledger) == [("drift", 0)]
    assert ledger.drifts[0].is_far
    assert ledger.layer_results()[0].status is Status.UNDECIDED


def test_what_cannot_be_compiled_is_cut_out_and_the_rest_is_checked():
    class Refusing(Pair):
        def run(self, test):
            super().run(test)
            return Patched(is_op("AVG_POOL2D")).run(test)

    ledger, _ = searched(example(), Refusing("PAD", "CONV2D", "refuse"))
    assert blamed(ledger) == [("alone", 12), ("stops", 4, 5)]


def test_an_implementation_that_takes_few_outputs_is_still_checked():
    class OneOutput(Patched):
        def run(self, test):
            if len(test.outputs) > 3:
                raise Unsupported("too many outputs")
            return super().run(test)

    ledger, _ = searched(example(), OneOutput(is_op("MAX_POOL2D"), lambda result: result ^ 1))
    assert blamed(ledger) == [("alone", 3)]


def test_a_late_layer_of_a_thousand_is_found_in_a_few_runs():
    lines = ["x0 = input([8], range=[-99, 99])"]
    lines += [f"x{n + 1} = {('negate', 'bitwise_not')[n % 2]}(x{n})" for n in range(990)]
    model = network(I32, *lines, "negate(abs(x990))")
    ledger, runs = searched(model, Patched(is_op("ABS")))
    assert blamed(ledger) == [("alone", 990)]
    assert runs <= 12


@pytest.mark.parametrize("needed", [{0}, {999}, {499, 500}, {3, 500, 501, 998}, {620, 621, 640}])
def test_narrowing_keeps_only_what_is_needed(needed):
    tries = []

    def fails(positions):
        tries.append(positions)
        return needed <= set(positions)

    assert set(narrow(range(1000), fails)) == needed
    assert len(tries) <= 90


def dumped(model, dumps):
    subject = Subject(model)
    ledger = Ledger(subject)
    grade_dumps(subject, dumps, ledger)
    return ledger


def test_dumps_name_the_layer_or_the_layers_between_two_dumps():
    dumps = every_tensor(example())
    assert blamed(dumped(example(), dumps)) == []
    dumps["result-3"] = dumps["result-3"] ^ 1
    assert ("dumped", 3) in blamed(dumped(example(), dumps))
    right = every_tensor(example())
    some = {"result-0": right["result-0"], "result-3": right["result-3"] ^ 1}
    assert blamed(dumped(example(), some)) == [("dumped", 1, 2, 3)]


def test_dumps_of_legally_fused_layers_are_not_blamed():
    dumps = every_tensor(half_precision(), edges_kept_in_fp64())
    ledger = dumped(half_precision(), dumps)
    assert blamed(ledger) == []
    assert "wider values" in ledger.layer_results()[1].note
    dumps["result-1"] = dumps["result-1"] * np.float16(1.01)
    assert ("dumped", 1) in blamed(dumped(half_precision(), dumps))


def test_a_dump_that_drifts_within_its_bound_is_undecided():
    model = long_convolution()
    (output,) = compute(Subject(model).whole.test)
    ledger = dumped(model, {"result-1": F32.store(BF16.held(output))})
    assert blamed(ledger) == [("drift", 0, 1)]
