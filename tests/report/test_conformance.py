"""The closing line claims conformance only for a whole, unedited, passing run."""

import pytest

from tests.report.records import BF16, E4M3, INT16, report, result, run_of, suite
from tosavec.report.conformance import conformance
from tosavec.schemas.profiles import PRO_FP, PRO_INT
from tosavec.schemas.results import Claim

INT, FP = result("int"), result("fp", dtype="fp32")
WIDE = result("wide", dtype="int16", extensions=(INT16,))


def claims(run):
    found = conformance(run).items()
    return {name: each.claim.value for name, each in found if each.claim is not Claim.NOT_TESTED}


def test_a_whole_passing_run_conforms(tmp_path):
    assert report(tmp_path, run_of(INT, FP, WIDE)).output.splitlines()[-1] == (
        "TOSA 1.0.2, npu: conforms to tosa-pro-int, tosa-pro-fp, 1 extension; all at level 8k"
    )


def test_the_table_has_the_names_and_reasons_and_junit_the_whole_sentence(tmp_path):
    others = [
        result("b", "fail", dtype="bf16", extensions=(BF16,)),
        result("e", "error", dtype="fp8e4m3", extensions=(E4M3,)),
    ]
    junit = tmp_path / "r.xml"
    done = report(tmp_path, run_of(INT, FP, WIDE, *others), flags=["--junit", junit])
    assert done.output.splitlines()[-9:] == [
        "        conforms to tosa-pro-int",
        "        conforms to tosa-pro-fp",
        "        conforms to tosa-ext-int16",
        "does not conform to tosa-ext-bf16      1 fail",
        "       no claim for tosa-ext-fp8e4m3   1 error",
        "       did not test the rest",
        "",
        "5 tests: 3 pass, 1 fail, 1 error",
        "TOSA 1.0.2, npu: conforms to tosa-pro-int, tosa-pro-fp, 1 extension;"
        " does not conform to 1 extension; no claim for 1 extension; all at level 8k",
    ]
    assert (
        "TOSA 1.0.2, npu: conforms to tosa-pro-int, tosa-pro-fp, tosa-ext-int16;"
        " does not conform to tosa-ext-bf16 (1 fail); no claim for tosa-ext-fp8e4m3 (1 error);"
        " the rest was not tested; all at level 8k"
    ) in junit.read_text()


def test_one_profile_is_a_whole_selection_for_that_profile_only():
    shared = result("shared", profiles=(PRO_FP, PRO_INT))
    assert claims(run_of(INT, shared, select={"profile": PRO_INT})) == {PRO_INT: "conforms"}
    assert claims(run_of(INT, shared, suite=suite(profile=PRO_INT))) == {PRO_INT: "conforms"}


@pytest.mark.parametrize("tier", ["standard", "thorough"])
def test_the_standard_tier_or_more_is_enough(tier):
    assert claims(run_of(INT, select={"tier": tier})) == {PRO_INT: "conforms"}


@pytest.mark.parametrize(
    "flags",
    [
        {"op": "add"},
        {"kind": "operator"},
        {"dtype": "int32"},
        {"k": "i*"},
        {"tier": "smoke"},
        {"test_type": "positive"},
        {"shard": "1/2"},
    ],
)
def test_a_partial_run_or_suite_claims_nothing(flags):
    undecided = {PRO_INT: "undecided", INT16: "undecided"}
    assert claims(run_of(INT, WIDE, select=flags)) == undecided
    assert claims(run_of(INT, WIDE, suite=suite(**flags))) == undecided


@pytest.mark.parametrize(
    "run",
    [
        run_of(INT, interrupted=True),
        run_of(INT, suite=None),
        run_of(INT, suite=suite(builtin=False)),
        run_of(INT, result("loose", edited_tolerance=True)),
        run_of(INT, result("tight", "fail", edited_tolerance=True)),
        run_of(INT, result("a", "xfail", message="unsupported, as expected")),
        run_of(INT, result("a", "error")),
        run_of(INT, result("a", "missing")),
        run_of(INT, result("a", "unsupported")),
        run_of(INT, result("unreadable", "error", profiles=())),
    ],
)
def test_these_leave_conformance_open(run):
    assert claims(run) == {PRO_INT: "undecided"}


@pytest.mark.parametrize("status", ["fail", "flaky", "xfail"])
def test_a_failure_disproves_conformance_even_in_a_partial_run(status):
    run = run_of(result("a", status, message="fail, as expected"), select={"k": "a"}, suite=None)
    assert claims(run) == {PRO_INT: "does_not_conform"}


def test_an_extension_needs_its_profile_but_not_the_reverse():
    assert claims(run_of(result("a", "fail"), WIDE))[INT16] == "undecided"
    broken = result("wide", "fail", extensions=(INT16,))
    assert claims(run_of(INT, broken)) == {PRO_INT: "conforms", INT16: "does_not_conform"}


def test_an_absent_extension_is_not_held_against_another():
    tests = (
        result("bf16", dtype="bf16", extensions=(BF16,)),
        result("cast", "unsupported", dtype="bf16", extensions=(BF16, E4M3)),
    )
    assert claims(run_of(FP, *tests)) == {
        PRO_FP: "conforms",
        BF16: "conforms",
        E4M3: "not_supported",
    }


def test_one_unsupported_operator_does_not_make_its_profile_unsupported():
    run = run_of(result("a", "unsupported"), select={"op": "add"})
    assert claims(run) == {PRO_INT: "undecided"}


def test_the_builtin_backend_is_not_taken_for_a_product(tmp_path):
    output = report(tmp_path, run_of(INT, implementation="builtin")).output
    assert "not a product" in output.splitlines()[-1]


@pytest.mark.parametrize(
    ("floats", "mixed", "claim"),
    [
        ("pass", "pass", "conforms"),
        ("pass", "fail", "does_not_conform"),
        ("unsupported", "unsupported", "conforms"),
        ("fail", "fail", "conforms"),
    ],
)
def test_a_graph_that_needs_both_profiles_counts_only_where_both_are_there(floats, mixed, claim):
    both = result("both", mixed, "GRAPH", "fp32", extensions=(PRO_INT,))
    assert claims(run_of(INT, result("fp", floats, dtype="fp32"), both))[PRO_INT] == claim
