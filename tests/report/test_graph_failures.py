"""Graph tests in the reports: their text, their groups, and who is to blame."""

import json
from itertools import pairwise
from xml.etree import ElementTree

import numpy as np
import pytest
from msgspec import structs

from tests.graphs import I8, array, as_test, block, data, empty, node
from tests.report.records import failed, report, result, run_of, tosavec
from tosavec.report.groups.causes import causes
from tosavec.schemas.results import Status
from tosavec.schemas.suite.testcase import write_test

TEXT = """graph main(a: int8[2]) -> c
  b: int8[2] = NEGATE(a, input1_zp=[0], output_zp=[0])
  c: int8[2] = NEGATE(b, input1_zp=[0], output_zp=[0])"""


@pytest.fixture
def suite(tmp_path):
    """Two negations of -128, with the right result and with the input as it came."""
    nodes = node("NEGATE", "a zero zero", "b"), node("NEGATE", "b zero zero", "c")
    main = block("main", "a", "c", *nodes, zero=data(I8, [0]), **dict.fromkeys("abc", empty(I8, 2)))
    for name, first in (("right", -127), ("wrong", -128)):
        folder = tmp_path / "suite" / "graph" / "twice" / name
        write_test(as_test(main, a=array(I8, [-128, 5])), folder)
        np.save(folder / "result-c.npy", array(I8, [first, 5]))
    return tmp_path / "suite"


def test_every_report_shows_the_graph_of_a_failure(suite, tmp_path):
    flags = [f"--{kind}={tmp_path / kind}" for kind in ("json", "junit", "html")]
    output = tosavec("verify", suite, "-j1", *flags).output
    assert TEXT.replace("\n", "\n  ") in output
    case = ElementTree.parse(tmp_path / "junit").find(".//failure/..")
    assert case.get("classname") == "GRAPH.twice"
    assert TEXT in case.find("failure").text
    assert TEXT.splitlines()[1] in (tmp_path / "html").read_text("utf-8")
    right, wrong = json.loads((tmp_path / "json").read_text())["tests"]
    assert right["operators"] == wrong["operators"] == {"NEGATE": ["int8"]}
    assert right["edges"] == [["NEGATE", "NEGATE"]]
    assert ("graph" in right, wrong["graph"]) == (False, TEXT.splitlines())


def test_show_puts_parameters_where_they_are_used(suite):
    output = tosavec("show", suite / "graph" / "twice" / "right").output
    assert "right: positive graph test of 2 operators" in output
    assert "  input a: int8[2] = [-128, 5]\n" + TEXT.partition("\n")[2] in output


def chain(ops, folder="random", wrong=True, dtype="int32"):
    ops = ops.split()
    test = (failed if wrong else result)("_".join(ops), op="GRAPH", dtype=dtype)
    return structs.replace(
        test,
        path=f"graph/{folder}/{test.name}",
        operators=dict.fromkeys(ops, (dtype,)),
        edges=tuple(pairwise(ops)),
        graph=tuple(ops) if wrong else (),
    )


def summary(tests):
    return [(len(cause.tests), cause.scope, cause.title) for cause in causes(tests)]


ALONE = [result(op, op=op) for op in ("ABS", "ADD", "CAST", "CLZ", "SUB")]
PASSING = [chain(ops, wrong=False) for ops in ("ABS CAST", "CAST ADD", "ADD ABS CLZ", "CLZ SUB")]
IN_COMPANY = "wrong only in company: each operator passes alone"


def test_graphs_are_grouped_by_the_edge_or_the_pattern_that_they_share():
    casts = [chain("ABS CAST CAST ADD"), chain("CAST CAST", "pair"), chain("CAST CAST", "twice")]
    norms = [chain("SUB ABS ADD", "norm"), chain("SUB ADD", "norm")]
    tests = ALONE + PASSING + casts + norms
    assert summary(tests) == [
        (3, "graphs with CAST -> CAST (int32)", IN_COMPANY),
        (2, "the pattern norm (int32)", IN_COMPANY),
    ]
    assert causes(tests)[0].tests[0].name == "CAST_CAST"


def test_an_operator_that_is_wrong_alone_takes_the_graphs_that_hold_it_in_that_type():
    graphs = [chain("ABS CLZ"), chain("ADD ABS"), chain("ABS ABS", dtype="fp32")]
    tests = [*graphs, *ALONE, failed("abs", op="ABS"), result("abs", op="ABS", dtype="fp32")]
    assert summary(tests) == [
        (3, "ABS (int32), alone and in 2 graphs", "wrong values"),
        (1, "graphs with ABS -> ABS (fp32)", IN_COMPANY),
    ]
    assert causes(tests)[0].tests[0].name == "abs"


def test_company_is_not_blamed_without_a_pass_alone():
    ((_, _, title),) = summary([chain("ABS MUL"), *ALONE])
    assert title == "wrong values; not every operator was tested alone"


def test_an_expected_failure_alone_explains_its_graphs():
    known = structs.replace(failed("abs", op="ABS"), status=Status.XFAIL)
    assert summary([known, *ALONE, chain("ABS CLZ"), chain("ADD ABS")]) == [
        (2, "graphs with ABS (int32)", "they hold ABS, which is known to be wrong alone")
    ]


def test_a_graph_joins_the_operator_that_gives_the_same_message():
    message = "a valid graph was rejected: no kernel for ABS"
    graph = structs.replace(chain("ABS CLZ"), failures=(), message=message)
    ((count, scope, _),) = summary([graph, result("abs", "fail", "ABS", message=message)])
    assert (count, scope) == (2, "ABS (int32), alone and in 1 graph")


def test_the_table_ends_with_one_row_for_graphs(tmp_path):
    run = run_of(chain("ABS CLZ"), *PASSING, result("sub", op="SUB"))
    assert report(tmp_path, run).output.splitlines()[1:3] == [
        "SUB           1/1",
        "GRAPH        !4/5",
    ]


@pytest.mark.parametrize("kind", ["operator", "graph"])
def test_one_kind_of_test_is_a_partial_selection(tmp_path, kind):
    output = report(tmp_path, run_of(*ALONE, select={"kind": kind})).output
    assert "no claim for tosa-pro-int   the tests that ran passed, but --kind made" in output
