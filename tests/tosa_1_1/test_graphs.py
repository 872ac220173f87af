"""Graph tests of the draft, and patterns that compute shapes."""

import json

import pytest

from tests.cli.commands import tosavec
from tests.tosa_1_1.draft import VERSION, cases
from tosavec.audit.examination import Chosen, Findings, examine
from tosavec.generator.graphs.text import sketch_of
from tosavec.schemas.errors import BadInput
from tosavec.schemas.formats.dtypes import DType
from tosavec.schemas.spec import DEFAULT_SPEC, DRAFT_SPEC
from tosavec.verify.variants import variants_for


def sketch(*lines, spec=DRAFT_SPEC):
    return sketch_of(["x = input([3, 10])", *lines], DType.INT8, {}, (), spec=spec)


def test_a_sample_of_the_graph_tests_is_fair_and_sharp():
    found, chosen = Findings(), Chosen((), (), variants_for(DRAFT_SPEC))
    for case in cases(kind="graph")[::7]:
        assert case.name.endswith("_v1.1")
        assert case.graph.spec == DRAFT_SPEC
        examine(case.load(), chosen, found)
    assert found.graph_types > {DType.INT64, DType.SHAPE}
    assert found.unfair | found.lenient | found.undecided == set()


def test_a_computed_shape_gives_its_reader_s_shape_and_is_no_output():
    made = sketch(
        "half = div_ceil_shape(dim(x, axis=1), 4)", "tile(x, multiples=concat_shape(1, half))"
    )
    main = made.graph().main
    assert [main.tensors[name].shape for name in main.outputs] == [(3, 30)]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("reshape(x, shape=add_shape([1, 2], 3))", "the inputs have one length"),
        ("reshape(x, shape=div_floor_shape(30, 0))", "reshape"),
        ("reshape(x, shape=add_shape(input([1]), 3))", "input1 is a list of numbers"),
        ("reshape(x, shape=add_shape(x, 3))", "add_shape"),
        ("reverse(x, axis=dim(x, axis=0))", "axis is given a tensor"),
        ("reshape(x, shape=dim(x))", "axis"),
        ("assert_equal_shape([1], [1])", "unknown operator"),
    ],
)
def test_a_mistake_with_shapes_is_named(line, cause):
    with pytest.raises(BadInput, match=cause):
        sketch(line)


def test_the_released_version_has_no_such_operators():
    with pytest.raises(BadInput, match="DIM needs --tosa-version"):
        sketch("reshape(x, shape=dim(x, axis=0))", spec=DEFAULT_SPEC)


def test_graph_files_serve_both_versions_unless_the_draft_has_its_own(tmp_path):
    def write(folder, name):
        (tmp_path / folder).mkdir(parents=True)
        pattern = {"types": ["int32"], "graph": ["clz(clz(input()))"]}
        (tmp_path / folder / "a.json").write_text(json.dumps({"patterns": {name: pattern}}))

    write("graphs", "old")
    assert tosavec("list", *VERSION, "--ops-info", tmp_path).split() == ["graph_old_i32_v1.1"]
    write("tosa-1.1/graphs", "new")
    assert tosavec("list", *VERSION, "--ops-info", tmp_path).split() == ["graph_new_i32_v1.1"]
    assert tosavec("list", "--ops-info", tmp_path).split() == ["graph_old_i32"]
