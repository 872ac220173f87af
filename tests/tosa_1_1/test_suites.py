"""The version in stamps, selections, profiles, results and claims."""

import json
import subprocess
import sys

import numpy as np
import pytest
from msgspec import structs

from benchmarks.type_rows import digest, our_rows
from tests.cli.commands import tosavec
from tests.graphs import I64, empty
from tests.report.records import result, run_of
from tests.tosa_1_1.draft import VERSION, cases
from tosavec.audit.examination import rows_in
from tosavec.generator import random_cases, select_cases
from tosavec.generator.negative import error_rules
from tosavec.operators import OPERATORS, operators_for
from tosavec.report.conformance import conformance
from tosavec.runner.backends.builtin import compute
from tosavec.schemas.errors import BadInput
from tosavec.schemas.formats.npy import read_tensor
from tosavec.schemas.graph import flatbuffer
from tosavec.schemas.graph.file import decode_graph, encode_graph
from tosavec.schemas.results import Claim
from tosavec.schemas.spec import DEFAULT_SPEC, DRAFT_SPEC
from tosavec.verify import grade

RECORDS = operators_for(DRAFT_SPEC)
NEW = [name for name in RECORDS if name not in OPERATORS]


def test_the_rows_are_those_that_arm_s_tools_follow():
    """The digest is of the draft's tables with Arm's later changes."""
    rows = list(our_rows(DRAFT_SPEC))
    assert (len(RECORDS), len(rows), digest(rows)) == (101, 2331, "701a18796a21cb74")


def test_the_smoke_tier_has_every_row():
    tested = set().union(*map(rows_in, cases(tier="smoke", test_type="positive")))
    rows = {(name, str(row)) for name, operator in RECORDS.items() for row in operator.rows}
    assert rows - tested == {("CUSTOM", "any")}


@pytest.mark.parametrize("op", [*NEW, "CAST", "MATMUL", "COND_IF", "WHILE_LOOP"])
def test_each_error_if_has_a_negative_test(op):
    broken = {case.broken.rule for case in cases(op=op, test_type="negative")}
    assert broken == {rule.name for rule in error_rules(RECORDS[op])}


def test_an_older_test_keeps_its_data_under_a_name_that_gives_the_version():
    (old,) = select_cases(op="clz", tier="smoke", test_type="positive")
    (new,) = cases(op="clz", tier="smoke", test_type="positive", dtype="int32")
    assert new.name == f"{old.name}_v1.1"
    assert np.array_equal(*(case.load().inputs["input-0"] for case in (old, new)))
    assert "int64[3, 5, 7]" in tosavec("show", new.name.replace("i32", "i64"))


def without_absent(value):
    if isinstance(value, dict):
        return {key: without_absent(item) for key, item in value.items() if item is not None}
    if isinstance(value, memoryview):
        return bytes(value)
    return tuple(map(without_absent, value)) if isinstance(value, tuple) else value


def fields_of(buffer):
    return without_absent(flatbuffer.unpack(buffer))


def test_the_stamp_is_written_and_read():
    fields = fields_of(encode_graph(cases(op="argmin", tier="smoke")[0].graph))
    assert list(fields["version"].values()) == [1, 1, 0, True]
    assert decode_graph(flatbuffer.pack(fields)).spec == DRAFT_SPEC
    fields["version"]["_minor"] = 0
    with pytest.raises(BadInput, match=r"ARGMIN belongs to TOSA 1\.1, but .* stamped 1\.0"):
        decode_graph(flatbuffer.pack(fields))


@pytest.mark.parametrize("flags", [("--op", "argmin"), ("--dtype", "int64", "--op", "clz")])
def test_what_only_the_draft_has_asks_for_its_version(flags):
    assert "needs --tosa-version 1.1.0-draft" in tosavec("list", *flags, code=2)


def test_a_suite_and_its_results_name_their_version(tmp_path):
    selection = ("--op", "clz,dim", "--tier", "smoke", "--test-type", "positive", "-j", 1)
    tosavec("generate", tmp_path / "s", *VERSION, *selection)
    assert json.loads((tmp_path / "s/suite.json").read_text())["spec_version"] == "1.1.0-draft"
    assert "TOSA 1.1.0-draft" in tosavec("run", tmp_path / "s", "--json", tmp_path / "r.json")
    run = json.loads((tmp_path / "r.json").read_text())
    assert {run["spec_version"], *(test["spec_version"] for test in run["tests"])} == {VERSION[1]}
    assert run["conformance"]["tosa-ext-shape"]["claim"] == "undecided"
    assert "no test matches" in tosavec("run", tmp_path / "s", "--tosa-version", "1.0", code=2)


def test_a_whole_run_that_passes_conforms_to_the_draft():
    run = structs.replace(run_of(result("a")), spec_version=VERSION[1])
    assert conformance(run)["tosa-pro-int"].claim is Claim.CONFORMS
    assert conformance(run)["tosa-ext-mx-common"].claim is Claim.NOT_TESTED


def test_a_copy_of_the_profiles_gives_the_same_tests(tmp_path):
    tosavec("ops-info", "init", tmp_path)
    words = ("list", *VERSION, "--op", "argmin,mul,mod_shape,cast", "--tier", "smoke")
    assert tosavec(*words, "--ops-info", tmp_path).split() == tosavec(*words).split()


def test_a_mistake_in_an_addition_names_its_own_file(tmp_path):
    (tmp_path / "tosa-1.1").mkdir()
    (tmp_path / "a.json").write_text('{"clz": {"generation": {"g": {"generator_args": [{}]}}}}')
    (tmp_path / "tosa-1.1/b.json").write_text('{"clz": {"like": {"op": "abs"}}}')
    assert "clz_" in tosavec("list", "--ops-info", tmp_path)
    output = tosavec("list", *VERSION, "--ops-info", tmp_path, code=2)
    assert "b.json" in output
    assert "unknown operator with an entry 'abs'" in output


def test_a_json_tensor_keeps_every_bit_of_an_int64(tmp_path):
    values = [2**63 - 1, -(2**53) - 1]
    (tmp_path / "x.json").write_text(json.dumps({"type": "int64", "data": values}))
    assert read_tensor(tmp_path / "x.json", empty(I64, 2)).tolist() == values
    (tmp_path / "x.json").write_text(json.dumps({"type": "int64", "data": [2**63, 0]}))
    with pytest.raises(BadInput, match="no int64 value"):
        read_tensor(tmp_path / "x.json", empty(I64, 2))


@pytest.mark.parametrize("op", [*NEW, "CAST", "MATMUL", "CONV2D"])
def test_random_tests_are_legal_and_the_reference_passes_them(op):
    stream = random_cases(op=op, tosa_version=VERSION[1])
    for _ in range(6):
        test = next(stream).load()
        assert test.graph.spec == DRAFT_SPEC
        assert grade(test, compute(test))


def test_the_default_version_loads_nothing_of_the_draft():
    code = (
        "import sys; from tosavec.generator import select_cases\n"
        "print(select_cases(op='matmul', tier='smoke')[0].load().graph.spec.version,"
        " [name for name in sys.modules if 'tosa_1_1' in name])"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stdout.split() == [str(DEFAULT_SPEC.version), "[]"]


def test_a_copy_of_the_built_in_files_passes_the_check_that_they_are_spared(tmp_path):
    tosavec("ops-info", "init", tmp_path)
    total = tosavec("ops-info", "check", tmp_path, *VERSION).partition("\ntotal")[2].split()
    assert int(total[2]) <= 20_000  # the standard tier's tests
