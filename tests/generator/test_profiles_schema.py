"""The schema for editors, and the manual, against the code that reads profiles."""

import json
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

from tests.generator.profiles import entry, names
from tosavec import ops_info
from tosavec.generator.cases.factors import argument_names
from tosavec.generator.cases.shapes import dimension_names
from tosavec.generator.data.filling import RECIPES
from tosavec.generator.profiles.arguments import ARGUMENTS, stem
from tosavec.generator.profiles.files import profile_files, read_profiles
from tosavec.generator.profiles.groups import checked_groups, origin_of
from tosavec.generator.profiles.schema import schema_text
from tosavec.operators import OPERATORS
from tosavec.schemas.ops_info import SCHEMA_FILE
from tosavec.schemas.ops_info.findings import Findings
from tosavec.schemas.spec import DEFAULT_SPEC

SCHEMA = json.loads(SCHEMA_FILE.read_text())
VALIDATOR = Draft202012Validator(SCHEMA)
RECORDS = ("Entry", "Group", "GeneratorArgs", "Criteria", "LiteralCase", "Tolerance")


def test_the_schema_is_current():
    assert SCHEMA_FILE.read_text() == schema_text(), "python -m tosavec.generator.profiles.schema"


@pytest.mark.parametrize("file", profile_files(ops_info.FOLDER), ids=lambda file: file.stem)
def test_a_built_in_profile_is_valid(file):
    VALIDATOR.validate(json.loads(file.read_text()))


def test_the_built_in_profiles_pass_the_checks_that_edited_ones_get():
    findings = Findings()
    for profile in read_profiles(None, DEFAULT_SPEC, findings).entries:
        assert list(checked_groups(profile, origin_of(profile, 0)))
    assert not findings.mistakes


@pytest.mark.parametrize(
    "item",
    [
        {"target_shap": []},
        {"target_dtype": ["int8"]},
        {"data": ["set0"]},
        {"arguments": {"axis": [0]}},
        {"arguments": {"broadcast": ["bth"]}},
        ["--target-dtyp"],
    ],
)
def test_an_editor_sees_what_an_operator_lacks(item):
    assert not VALIDATOR.is_valid({"add": entry(item)})


def test_every_key_is_explained_in_the_schema_and_the_manual():
    manual = Path(__file__).parents[2].joinpath("docs", "ops_info.md").read_text()
    keys = {k: v for record in RECORDS for k, v in SCHEMA["$defs"][record]["properties"].items()}
    assert [key for key, value in keys.items() if "description" not in value] == []
    wanted = [*keys, *ARGUMENTS, *RECIPES.keys() - {"literal"}]
    assert [name for name in wanted if f"`{name}`" not in manual] == []


def test_every_argument_of_a_family_is_described():
    for operator in (op for op in OPERATORS.values() if op.family):
        own = {stem(name) for name in argument_names(operator)} - ARGUMENTS.keys()
        assert own <= {*dimension_names(operator, 6), "oc", "m", "w", "od", "oh", "ow"}


@pytest.mark.parametrize(
    ("op", "name"),
    [
        ("select", "broadcast"),
        ("slice", "region"),
        ("transpose", "perms"),
        ("resize", "offset"),
        ("resize", "border"),
        ("rescale", "multiplier"),
        ("conv2d", "bias"),
    ],
)
def test_a_family_takes_every_word_that_is_offered(tmp_path, op, name):
    words = ARGUMENTS[name].words.split()
    item = {"target_dtype": ["int8"], "target_rank": [4], "combine": "each"}
    assert len(names(tmp_path, {op: entry({**item, "arguments": {name: words}})})) >= len(words)
