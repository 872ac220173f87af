"""--from-model: a model's own calls and fused runs, with the directed data."""

import numpy as np
import pytest

from tests.cli.commands import tosavec
from tests.cli.test_models import any_batch
from tests.explore.networks import example, network
from tests.generator.limits.devices import limits
from tests.graphs import F16, F32, block, empty, node
from tosavec.generator import select_cases
from tosavec.schemas.graph import Graph
from tosavec.schemas.graph.file import encode_graph
from tosavec.verify.grading import Judge


@pytest.fixture
def model(tmp_path):
    return saved(tmp_path, example().graph)


def saved(folder, graph):
    (folder / "net.tosa").write_bytes(encode_graph(graph))
    return folder / "net.tosa"


def calls_of(graph):
    """Each operator with its attributes, types and shapes, and its constants of one element."""
    main = graph.main
    for one in graph.operations:
        tensors = [main.tensors[name] for name in one.inputs + one.outputs]
        scalars = [t.data.item() for t in tensors if t.data is not None and t.size == 1]
        yield one.op, one.attributes, *((t.dtype, t.shape) for t in tensors), *scalars


def test_each_call_is_tested_exactly_and_nothing_else_is(model):
    wanted = set(calls_of(example().graph))
    cases = select_cases(from_model=model, kind="operator")
    assert {call for case in cases for call in calls_of(case.graph)} == wanted
    assert len(cases) > 2 * len(wanted)


def test_weights_stay_constants_but_get_directed_data(model):
    stem = next(n for n in example().graph.operations if n.op == "CONV2D")
    own = example().graph.main.tensors[stem.inputs[1]].data
    for case in select_cases(from_model=model, k="conv2d_*_layer0"):
        main = case.load().graph.main
        weight = main.tensors[main.nodes[-1].inputs[1]].data
        assert len(main.inputs) == 1
        assert weight.shape == own.shape
        assert not np.array_equal(weight, own)


def test_fused_runs_hold_only_the_models_calls(model):
    cases = select_cases(from_model=model, kind="graph")
    runs = [[one.op for one in case.graph.operations] for case in cases]
    assert ["CONV2D", "RESCALE", "CLAMP"] in [run[:3] for run in runs]
    assert any(run[:2] == ["PAD", "CONV2D"] and "ADD" in run for run in runs)
    assert {call for c in cases for call in calls_of(c.graph)} <= set(calls_of(example().graph))


def test_a_repeated_layer_is_tested_once(tmp_path):
    graph = network(F32, "tanh(tanh(tanh(input([4, 9]))))").graph
    cases = select_cases(from_model=saved(tmp_path, graph), kind="operator")
    assert {case.name.rpartition("_")[2] for case in cases} == {"layer0"}


def test_a_stored_suite_passes_the_reference_and_finds_a_wrong_fusion(model, tmp_path):
    suite = tmp_path / "suite"
    tosavec("generate", suite, "--from-model", model, "-j", 1)
    assert "conforms to" not in tosavec("run", suite, "-j", 1)
    fault = ("--fault", "zero_pad_folded_despite_zero_point", "-j", 1)
    tosavec("run", suite, "--kind", "operator", *fault)
    assert "FAIL graph_layer4_pad_conv2d" in tosavec("run", "--from-model", model, *fault, code=1)


def test_a_long_float_sum_gets_no_test_that_would_pass_anything(tmp_path):
    total = node("REDUCE_SUM", "x", "y", axis=1)
    graph = Graph.of(block("main", "x", "y", total, x=empty(F16, 40, 700), y=empty(F16, 40, 1)))
    cases = select_cases(from_model=saved(tmp_path, graph), tier="thorough")
    for test in (case.load() for case in cases):
        assert not Judge(test).accepts([np.zeros((40, 1), np.float16)])


def test_an_unknown_dimension_needs_a_shape(tmp_path):
    model = saved(tmp_path, any_batch())
    assert "--shape x=" in tosavec("list", "--from-model", model, code=2)
    assert "add_7x6_f32_1x6_" in tosavec("list", "--from-model", model, "--shape", "x=7,2,3")


def test_limits_leave_out_what_does_not_fit_and_say_so(model, tmp_path):
    file = limits(tmp_path, arguments={"kernel": {"max": 8}})
    output = tosavec("list", "--from-model", model, "--limits", file)
    assert "left out, as the limits do not allow it: kernel_y of AVG_POOL2D is 12" in output
    assert "avg_pool2d_" not in output
