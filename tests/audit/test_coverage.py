"""`tosavec coverage`. The counts are worked out by hand from small profiles."""

import json
import re
import shlex
from pathlib import Path

import jsonschema
import pytest

from tests.audit.test_audit import only
from tests.cli.commands import tosavec
from tests.graphs import I32, elementwise
from tosavec.schemas.results.coverage import SCHEMA_FILE, json_schema
from tosavec.schemas.suite.testcase import write_test

ROOT = Path(__file__).parents[2]
INT32 = ("--dtype", "int32")


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved(name, content):
    Path(name).write_text(json.dumps(content))
    return name


def coverage(*words, code=0):
    output = tosavec("coverage", "--json", "found.json", *words, code=code)
    return json.loads(Path("found.json").read_text()) | {"output": output}


def first_row(found):
    (operator,) = found["operators"]
    return operator["rows"][0]


def test_classes_pairs_and_recipes_are_counted():
    profile = only("abs", target_dtype=["int32"], target_shape=[[32], [2, 19]], data=["random"])
    found = coverage("--ops-info", saved("mine.json", profile), "--op", "abs", *INT32)
    row = first_row(found)
    assert row["shapes"] == {
        "rank": {"0": 0, "1": 1, "2": 1, "3": 0, "4": 0, "5": 0, "6": 0},
        "last axis": {
            "1": 0,
            "2 to 15": 0,
            "a multiple of 16": 1,
            "over 16, with a tail": 1,
            "over 65535": 0,
        },
    }
    assert row["attributes"] == {"constants": {"all": 0, "none": 2}}
    # Rank by size, where rank 0 has no size; rank by constants; size by constants.
    assert row["pairs"] == {"covered": 2 * 3, "of": 6 * 4 + 7 * 2 + 4 * 2}
    assert "last axis: over 16, with a tail" in row["missing_pairs"]["rank: 1"]
    assert "last axis: a multiple of 16" not in row["missing_pairs"]["rank: 1"]
    assert {name: count for name, count in row["recipes"].items() if count} == {"random": 2}
    assert found["totals"]["rules"]["covered"] == 0
    assert "ABS with rank: 3; in int32" in found["output"]
    jsonschema.validate(found, json.loads(SCHEMA_FILE.read_bytes()))


def test_every_measure_of_shapes_can_reach_100_percent():
    sizes = (1, 5, 32, 19)
    shapes = [[], [65541], *([1] * ones + [size] for ones in range(6) for size in sizes)]
    args = {"data": ["random"], "constants": ["none", "all"], "combine": "all"}
    profile = only("clz", target_shape=shapes, **args)
    output = coverage("--ops-info", saved("mine.json", profile), "--op", "clz")["output"]
    assert "100% of shapes, 100% of attributes, 100% of pairs" in output


def test_what_the_rules_forbid_is_no_hole():
    found = coverage("--op", "negate", "--tier", "smoke")
    rows = {row["types"]["in_out_t"]: row for row in found["operators"][0]["rows"]}
    assert set(rows["int8"]["attributes"]["input1_zp"]) == {"0", "min", "max", "other"}
    assert "input1_zp" not in rows["int16"]["attributes"]


def test_what_a_device_cannot_run_is_no_hole_even_in_its_stored_suite():
    limits = saved("npu.json", {"ops": ["clz"], "max_rank": 2, "max_dim": 64})
    tosavec("generate", "suite", "--limits", limits, "--kind", "operator", "-j1")
    for found in (coverage("--limits", limits), coverage("suite")):
        assert list(first_row(found)["shapes"]["rank"]) == ["0", "1", "2"]
        assert "over 65535" not in first_row(found)["shapes"]["last axis"]


@pytest.mark.parametrize("flags", [(), ("--lazy",)])
def test_a_stored_suite_covers_what_its_cases_do(flags):
    selection = ("--op", "mul", "--dtype", "int8", "--kind", "operator")
    tosavec("generate", "suite", *selection, *flags, "-j1")
    assert coverage("suite")["operators"] == coverage(*selection)["operators"]


def test_of_a_run_only_what_passed_counts():
    cases = [
        {"name": "exact", "dtypes": ["int32"], "inputs": {"input1": [6], "input2": [3]}},
        {"name": "negative", "dtypes": ["int32"], "inputs": {"input1": [[-8]], "input2": [[3]]}},
    ]
    profile = ("--ops-info", saved("mine.json", {"intdiv": {"cases": cases}}))
    tosavec("generate", "suite", *profile, "--op", "intdiv", "-j1")
    tosavec("run", "suite", "--fault", "intdiv_floors", "--json", "run.json", "-j1", code=1)
    found = coverage("run.json")
    assert (found["tests"], found["not_counted"]) == (1, {"did not pass": 1})
    assert [first_row(found)["shapes"]["rank"][rank] for rank in "12"] == [1, 0]

    Path("suite").rename("moved")
    assert "name that with --suite" in tosavec("coverage", "run.json", code=2)
    assert coverage("run.json", "--suite", "moved")["tests"] == 1
    assert "--json" in tosavec(
        "coverage", "run.json", "--suite", "moved", "--json", "run.json", code=2
    )


def test_graph_tests_are_counted_apart():
    tosavec("generate", "suite", "--op", "abs,negate", *INT32, "-j1")
    alone, graphs = coverage("suite"), coverage("suite", "--kind", "graph")
    assert graphs["tests"] == len(list(Path("suite", "graph").rglob("desc.json"))) > 0
    assert alone["not_counted"] == {"of several operators (see --kind graph)": graphs["tests"]}
    assert graphs["totals"]["rows"] == {"covered": 2, "of": 2}


def test_a_test_that_cannot_be_read_is_named_and_the_rest_are_counted():
    for name in ("good", "<img src=x>"):
        write_test(elementwise("ABS", I32, [-1, 2]), Path("suite", name))
    for file in Path("suite", "<img src=x>").glob("*.tosa"):
        file.write_bytes(b"junk")
    found = coverage("suite", "--op", "abs", "--html", "page.html", code=1)
    assert found["tests"] == 1
    assert [note["subject"] for note in found["errors"]] == ["<img src=x>"]
    assert "<code>&lt;img src=x&gt;</code>" in Path("page.html").read_text()


@pytest.mark.parametrize(("command", "code"), [("coverage", 0), ("audit", 1)])
def test_each_link_of_a_page_has_its_target_and_nothing_is_loaded(command, code):
    tosavec(command, "--op", "intdiv,clz", "--tier", "smoke", "--html", "page.html", code=code)
    page = Path("page.html").read_text()
    links = set(re.findall(r'href="(.*?)"', page))
    assert links
    assert links <= {f"#{name}" for name in re.findall(r' id="(.*?)"', page)}
    assert not re.search(r"<script|\bsrc=|url\(|@import", page)


def test_the_schema_is_current():
    assert SCHEMA_FILE.read_bytes() == json_schema(), "run make generated"


def test_the_example_in_the_docs_is_what_is_printed():
    page = (ROOT / "docs" / "coverage.md").read_text()
    command, output = re.search(r"\$ tosavec (.*?)\n(.*?)```", page, re.DOTALL).groups()
    assert tosavec(*shlex.split(command)) == output
