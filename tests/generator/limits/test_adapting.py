"""Under limits, the built-in tests are made to fit, and more are added at the edges."""

import json
from functools import cache
from itertools import islice

import pytest

from tests.cli.commands import tosavec
from tests.generator.limits.devices import (
    BYTES,
    EXAMPLE,
    assert_fits_the_example,
    limits,
    operands,
    positive,
)
from tosavec.generator import random_cases, select_cases
from tosavec.verify import load_test


@cache
def standard(op):
    return positive(EXAMPLE, op=op)


def test_every_test_fits_the_example():
    cases = select_cases(limits=EXAMPLE, tier="thorough", kind="operator")
    cases = [*cases, *select_cases(limits=EXAMPLE, kind="graph")]
    assert {case.op for case in cases} == {"CONV2D", "MAX_POOL2D", "RESCALE", "ADD", "GRAPH"}
    assert {case.facts.negative for case in cases} == {True, False}
    for case in cases:
        assert_fits_the_example(case.graph)


def test_random_tests_fit_the_example():
    for case in islice(random_cases(limits=EXAMPLE), 300):
        assert_fits_the_example(case.graph)


def test_the_check_of_the_example_refuses_the_tests_that_were_not_adapted():
    def fits(case):
        try:
            assert_fits_the_example(case.graph)
        except AssertionError:
            return False
        return True

    plain = select_cases(op="conv2d", dtype="int8", kind="operator", test_type="positive")
    assert sum(map(fits, plain)) < len(plain) / 5
    assert len(standard("conv2d")) > len(plain) / 2


def test_a_test_that_fits_keeps_its_name_and_its_data():
    plain = {case.name: case for case in select_cases(op="add", dtype="int32", tier="smoke")}
    same = [case for case in standard("add") if case.name in plain]
    assert same
    for case in same:
        ours, theirs = case.load().inputs, plain[case.name].load().inputs
        assert [x.tobytes() for x in ours.values()] == [x.tobytes() for x in theirs.values()]


def test_a_users_test_is_adapted_and_not_dropped(tmp_path):
    flags = ("--op", "conv2d", "--target-dtype", "int8", "--target-shape", "3,4,9000,2")
    arguments = ("kernel=1x11", "stride=1", "pad=0", "dilation=1", "oc=5", "bias=each")
    words = [word for one in arguments for word in ("--arguments", one)]
    tosavec("generate", tmp_path, *flags, *words, "--limits", EXAMPLE, "-j", 1)
    folders = [file.parent for file in tmp_path.rglob("desc.json")]
    assert folders
    for test in map(load_test, folders):
        assert [array.shape for array in test.inputs.values()] == [(1, 4, 4096, 2)]
        assert operands(test)[1] == (5, 1, 8, 2)


def graphs(folder, lines, **keys):
    profile = folder / "mine.json"
    profile.write_text(json.dumps({"patterns": {"p": {"types": ["int8"], "graph": lines}}}))
    return [case.load().graph for case in select_cases(profile, limits=limits(folder, **keys))]


CONVOLUTION = "conv2d(input([2, 5, 5, 3]), input([4, 2, 2, 3]), const([4], range=[-9, 9]))"
SCALED = f"rescale({CONVOLUTION}, to=int8, multiplier=2**30, shift=39)"


def test_a_graph_gets_the_batch_and_the_constants_and_loses_other_operators(tmp_path):
    keys = json.loads(EXAMPLE.read_text())
    (graph,) = graphs(tmp_path, [f"transpose({SCALED}, perms=[0, 2, 1, 3])"], **keys)
    assert_fits_the_example(graph)
    assert [node.op for node in graph.operations] == ["CONV2D", "RESCALE", "RESCALE"]
    assert [graph.main.tensors[name].shape for name in graph.main.inputs] == [(1, 5, 5, 3)]


def test_a_graph_keeps_the_parts_that_max_bytes_has_room_for(tmp_path):
    lines = [f"clamp(negate(input([{size}])), min_val=-99)" for size in (100, 900, 200)]
    (graph,) = graphs(tmp_path, lines, max_bytes=1000)
    assert [graph.main.tensors[name].shape for name in graph.main.inputs] == [(100,), (200,)]


@pytest.mark.parametrize("op", ["add", "clamp", "pad", "tile", "reshape", "transpose", "conv2d"])
def test_max_batch_holds_for_images_alone_and_costs_few_tests(tmp_path, op):
    def images(**keys):
        shapes = map(operands, positive(limits(tmp_path, **keys), op=op, dtype="int8,int32"))
        data = [[own[0], own[-1]] for own in shapes]
        return [own for own in data if max(map(len, own)) >= 4], data

    (before, _), (after, every) = images(), images(max_batch=1)
    assert max(own[-1][0] for own in before if len(own[-1]) >= 4) > 1
    assert {shape[0] for own in after for shape in own if len(shape) >= 4} == {1}
    assert len(after) >= 0.9 * len(before)
    assert op == "conv2d" or max(own[0][0] for own in every if len(own[0]) in (1, 2, 3)) > 1


def test_max_batch_holds_in_a_graph_but_not_for_its_weights(tmp_path):
    lines = [SCALED, "negate(clamp(input([3, 2, 2, 2]), min_val=-99))"]
    (graph,) = graphs(tmp_path, lines, max_batch=1)
    shapes = {graph.main.tensors[name].shape for name in graph.main.inputs}
    assert shapes == {(1, 5, 5, 3), (4, 2, 2, 3), (1, 2, 2, 2)}


def test_each_boundary_is_tested_on_both_sides_in_the_outputs_space():
    shapes = [operands(case) for case in standard("conv2d")]
    lanes, tiles = {15, 16, 17, 32, 33}, {7, 8, 9, 16, 17}
    assert lanes <= {own[0][3] for own in shapes}
    assert {(a, b) for a in tiles for b in tiles} <= {own[-1][1:3] for own in shapes}
    assert {(a, b) for a in lanes for b in lanes} <= {(own[0][3], own[-1][3]) for own in shapes}
    for op in ("conv2d", "max_pool2d"):
        strides = [case.graph.main.nodes[-1].attributes.stride[1] for case in standard(op)]
        found = set(zip(strides, (operands(case)[-1][2] for case in standard(op)), strict=True))
        assert {(stride, width) for stride in (1, 2, 3) for width in tiles} <= found


@pytest.mark.parametrize("op", ["conv2d", "max_pool2d", "rescale", "add"])
def test_each_limit_is_reached(op):
    outputs = [operands(case)[-1] for case in standard(op)]
    for axis in (1, 2, 3):
        assert {4095, 4096} <= {shape[axis] for shape in outputs if len(shape) == 4}
    tensors = [case.graph.main.tensors.values() for case in standard(op)]
    assert max(sum(t.size * BYTES[t.dtype] for t in own) for own in tensors) > 1_800_000


def test_the_largest_kernel_meets_the_largest_stride():
    attributes = [case.graph.main.nodes[-1].attributes for case in standard("max_pool2d")]
    for axis in (0, 1):
        assert (8, 3) in {(own.kernel[axis], own.stride[axis]) for own in attributes}


@pytest.mark.parametrize("keys", [{}, {"max_bytes": 100_000}])
def test_tiles_too_large_to_cross_are_tested_one_at_a_time(tmp_path, keys):
    file = limits(tmp_path, boundaries={"ic": 2048, "oc": 2048, "oh": 512, "ow": 512}, **keys)
    shapes = [operands(case) for case in positive(file, op="conv2d", dtype="int8")]
    assert {2047, 2048, 2049} <= {own[0][3] for own in shapes} & {own[-1][3] for own in shapes}
    assert {511, 512, 513} <= {own[-1][1] for own in shapes} & {own[-1][2] for own in shapes}


def test_a_list_of_lists_gives_whole_attributes(tmp_path):
    file = limits(tmp_path, arguments={"kernel": [[1, 1], [3, 3], [1, 7]]})
    kernels = {c.graph.main.nodes[-1].attributes.kernel for c in positive(file, op="max_pool2d")}
    assert kernels == {(1, 1), (3, 3), (1, 7)}


def test_zero_points_arrive_at_run_time_only_if_that_extension_is_named(tmp_path):
    def input_counts(**selection):
        cases = positive(limits(tmp_path), op="negate", dtype="int8", **selection)
        return {len(case.graph.main.inputs) for case in cases}

    assert max(input_counts()) == max(input_counts(extension="all")) == 1
    assert max(input_counts(extension="dynamic")) == 3


def test_the_claim_says_that_limits_were_set(tmp_path):
    selection = ("--tier", "smoke", "--op", "add", "-j", 1)
    tosavec("generate", tmp_path, "--limits", EXAMPLE, *selection)
    for words in (("--limits", EXAMPLE, *selection), (tmp_path, "-j", 1)):
        claim = tosavec("run", *words).splitlines()[-1]
        assert claim.endswith("within the limits that were set")
        assert "conforms to" not in claim


def test_a_stored_suite_is_only_filtered(tmp_path):
    suite = tmp_path / "suite"
    tosavec("generate", suite, "--op", "clz", "--target-shape", 5, "--target-shape", 50, "-j", 1)
    report = tmp_path / "report.json"
    tosavec("run", suite, "--limits", limits(tmp_path, max_dim=9), "-j", 1, "--json", report)
    output = report.read_text()
    assert "clz_5_" in output
    assert "clz_50_" not in output
    output = tosavec("run", suite, "--limits", limits(tmp_path, max_dim=4), code=2)
    assert "`generate --limits` adapts them" in output
