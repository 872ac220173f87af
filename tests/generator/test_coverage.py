"""The page of operators."""

import re
from itertools import product
from pathlib import Path

from tosavec.generator.coverage.compact_rows import NEEDS, SAME, compact
from tosavec.generator.coverage.operators import page
from tosavec.operators import operators_for
from tosavec.operators.pairs import joined_types
from tosavec.schemas.formats.dtypes import DType
from tosavec.schemas.graph.wire import OPS_1_1
from tosavec.schemas.profiles import PRO_FP, PROFILES
from tosavec.schemas.spec import DRAFT_SPEC


def test_the_page_is_current():
    stored = Path(__file__).parents[2] / "docs" / "operators.md"
    assert stored.read_text() == page(), "run make generated"


def test_it_has_the_counts_of_the_specification():
    assert "75 operators and 389 type rows" in page()


def test_the_draft_s_lines_stand_for_exactly_its_rows_and_their_needs():
    for operator in operators_for(DRAFT_SPEC).values():
        found = []
        for needs, lines in compact(operator.rows).items():
            for row in (row for line in lines for row in product(*line)):
                types = tuple(row[0] if name == SAME else name for name in row)
                implied = [NEEDS[name] for name in types if name in NEEDS]
                extensions = {name for support in implied for name in support.extensions}
                profiles = {PRO_FP} if any(DType(name).is_float for name in types) else {*PROFILES}
                profiles = {*needs} & {*PROFILES} or profiles
                found.append((types, profiles, extensions | {*needs} - {*PROFILES}))
        assert len(found) == len(operator.rows), operator.name
        for row in operator.rows:
            facts = (
                (*joined_types(row).values(),),
                {*row.support.profiles},
                {*row.support.extensions},
            )
            assert facts in found, (operator.name, facts)


def test_it_names_each_operator_that_the_draft_adds_and_a_changed_tolerance():
    new, changed = page().split("### New operators")[1].split("### Changed operators")
    named = re.findall(r"\w+", " ".join(line.split("|")[1] for line in new.strip().splitlines()))
    assert sorted(named) == sorted(["Operator", *OPS_1_1.split()])
    assert "| ADD, SUB |  | int64 | ULP, ulp 0.5<br>from bf16: ulp 1 |  |" in changed
