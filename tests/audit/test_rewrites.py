"""Unsound rewrites: how they match, that each is unsound, and what `audit` says of them."""

import json
from collections import Counter
from dataclasses import replace
from itertools import pairwise

import pytest
from click.testing import CliRunner

from tests.audit.sketches import binary, clamp, counting, feed, graph_test, transpose
from tests.audit.witnesses import WITNESSES, WORDS
from tests.audit.witnesses2 import WITNESSES as SECOND_WITNESSES
from tests.audit.witnesses3 import WITNESSES as THIRD_WITNESSES
from tests.audit.witnesses4 import WITNESSES as FOURTH_WITNESSES
from tests.audit.witnesses5 import WITNESSES as FIFTH_WITNESSES
from tests.audit.witnesses6 import WITNESSES as SIXTH_WITNESSES
from tests.graphs import F32, I8, I32
from tosavec.audit.rewrites import REWRITES, Kind
from tosavec.cli.main import main
from tosavec.runner.backends import Rejected
from tosavec.runner.backends.builtin import Builtin, compute
from tosavec.schemas.errors import BadInput
from tosavec.schemas.suite.testcase import write_test
from tosavec.verify import grade
from tosavec.verify.variants.sequences.patterns import parse
from tosavec.verify.variants.sequences.terms import Term, new


def witness(name):
    known = WITNESSES | SECOND_WITNESSES | THIRD_WITNESSES | FOURTH_WITNESSES
    outputs = (known | FIFTH_WITNESSES | SIXTH_WITNESSES)[name]
    if not isinstance(outputs, Term | tuple):  # a whole test
        return outputs
    return graph_test(*outputs) if isinstance(outputs, tuple) else graph_test(outputs)


def suite_of(tmp_path, **tests):
    for name, test in tests.items():
        write_test(test, tmp_path / "suite" / name)
    return tmp_path / "suite"


def audit(suite, *words):
    report = suite.parent / "audit.json"
    words = ["audit", str(suite), "-j", "1", "--json", str(report), *words]
    done = CliRunner().invoke(main, words, catch_exceptions=False)
    return done, json.loads(report.read_text())


@pytest.mark.parametrize("name", REWRITES)
def test_each_rewrite_fails_its_witness(name):
    test = witness(name)
    assert len(test.graph.operations) >= 2
    assert grade(test, compute(test)).passed
    assert grade(test, Builtin(name).run(test)).failures


@pytest.mark.parametrize("number", [1, 2, 3, 4, 5, 6])
def test_a_batch_has_ten_of_each_compiler_and_every_kind(number):
    batch = [rewrite for rewrite in REWRITES.values() if rewrite.batch == number]
    assert list(Counter(rewrite.compiler for rewrite in batch).values()) == [10] * 5
    assert {rewrite.kind for rewrite in batch} == set(Kind)


def test_a_pattern_tries_both_orders_of_commutative_operands_only():
    size = new("ABS", WORDS)
    pattern = parse("(ADD | SUB)(x, inner := ABS(x))")
    assert list(pattern.matches(new("ADD", size, WORDS), {})) == [{"x": WORDS, "inner": size}]
    assert not list(pattern.matches(new("SUB", size, WORDS), {}))
    assert not list(pattern.matches(new("ADD", size, counting(I32, 3)), {}))


def test_a_misspelt_operator_is_no_wildcard():
    with pytest.raises(ValueError, match="CLAMPP is not a pattern"):
        parse("CLAMP(CLAMPP)")


def test_a_replacement_of_another_shape_is_not_made():
    test = graph_test(transpose(transpose(counting(I8, 2, 3, 4), 1, 0, 2), 0, 2, 1))
    assert REWRITES["transposes_composed_backwards"].outputs(test) is None


def test_an_overflow_that_a_rewrite_brings_wraps():
    size = new("ABS", feed(I32, [2**30 - 1]))
    test = graph_test(binary("ADD", binary("ADD", size, [1]), size))
    assert Builtin("output_overwrites_a_live_input").run(test)[0].tolist() == [-(2**31)]


def test_a_long_chain_is_rewritten():
    test = graph_test(new("ABS", WORDS))
    main_block = test.graph.main
    names = ["t0", *(f"step{index}" for index in range(1500)), "t1"]
    tensors = {name: replace(main_block.tensors["t1"], name=name) for name in names}
    links = pairwise(names)
    nodes = [replace(main_block.nodes[0], inputs=(a,), outputs=(b,)) for a, b in links]
    nodes.append(replace(nodes[-1], outputs=("again",)))
    tensors["again"] = replace(tensors["t1"], name="again")
    graph = test.graph.with_main(replace(main_block, tensors=tensors, nodes=tuple(nodes)))
    outputs = REWRITES["duplicate_readers_ignore_attributes"].outputs(replace(test, graph=graph))
    assert outputs[0].tolist() == [7, 9, 300]


def test_a_planted_rewrite_still_refuses_an_illegal_graph():
    test = witness("disjoint_clamps_merged")
    main_block = test.graph.main
    graph = test.graph.with_main(replace(main_block, nodes=main_block.nodes[1:]))
    with pytest.raises(Rejected):
        Builtin("disjoint_clamps_merged").run(replace(test, graph=graph))


def test_a_wrong_name_suggests_a_rewrite():
    with pytest.raises(BadInput, match="did you mean zero_minus_x_is_x"):
        Builtin("zero_minus_x_is")


def test_run_fails_a_graph_test_with_a_planted_rewrite(tmp_path):
    words = ["run", str(suite_of(tmp_path, mine=witness("zero_minus_x_is_x"))), "-j", "1"]
    assert CliRunner().invoke(main, words).exit_code == 0
    assert CliRunner().invoke(main, [*words, "--fault", "zero_minus_x_is_x"]).exit_code == 1


def test_the_witnesses_catch_every_rewrite_and_fail_no_legal_variant(tmp_path):
    suite = suite_of(tmp_path, **{name: witness(name) for name in REWRITES})
    _, found = audit(suite, "--kind", "graph")
    assert [r["name"] for r in found["rewrites"] if r["caught_by"]] == list(REWRITES)
    assert "edges_kept_in_fp64" in found["variants"]
    for key in ("faults", "untested_rows", "untested_rules", "unfair", "undecided", "errors"):
        assert not found[key], key


def test_a_survivor_is_reported_and_those_of_absent_operators_are_not_counted(tmp_path):
    suite = suite_of(tmp_path, mine=graph_test(clamp(clamp(counting(I8, 9), 2, 7), 3, 8)))
    done, found = audit(suite, "--kind", "graph", "--fault", "*clamps*", "--fault", "zero_minus*")
    assert done.exit_code == 1
    assert [(r["name"], r["caught_by"]) for r in found["rewrites"]] == [
        ("disjoint_clamps_merged", None)
    ]
    assert found["uncounted_rewrites"] == ["merged_clamps_propagate_nan", "zero_minus_x_is_x"]
    assert "Unsound rewrites that survive:\n  disjoint_clamps_merged: " in done.output
    assert "2 more are not counted" in done.output


def test_graph_tests_change_no_figure_of_single_operators(tmp_path):
    suite = suite_of(tmp_path, one=graph_test(new("ABS", WORDS)))
    _, alone = audit(suite, "--op", "abs,sub")
    assert not alone["rewrites"]
    assert not alone["uncounted_rewrites"]
    suite_of(tmp_path, two=witness("zero_minus_x_is_x"))
    assert audit(suite, "--op", "abs,sub", "--kind", "operator")[1] == alone
    _, both = audit(suite, "--op", "abs,sub")
    assert (both["faults"], both["untested_rows"]) == (alone["faults"], alone["untested_rows"])
    assert both["rewrites"]


def test_a_graph_test_that_allows_anything_is_undecided(tmp_path):
    vague = new("SIN", new("EXP", feed(F32, [60, 70, 80])))
    done, found = audit(suite_of(tmp_path, vague=graph_test(vague)), "--kind", "graph")
    assert [note["subject"] for note in found["undecided"]] == ["vague"]
    assert "Tests that are undecided:" in done.output
