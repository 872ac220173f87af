"""Reading a limits file: its schema, its mistakes and its notes."""

import json

import pytest
from jsonschema import Draft202012Validator

from tests.cli.commands import tosavec
from tests.generator.limits.devices import EXAMPLE, limits
from tosavec.generator.limits.file import read_limits, schema_text
from tosavec.schemas.device import SCHEMA_FILE
from tosavec.schemas.errors import BadInput


def test_the_schema_is_current_and_knows_the_names():
    assert SCHEMA_FILE.read_text() == schema_text()
    validator = Draft202012Validator(json.loads(schema_text()))
    assert validator.is_valid(json.loads(EXAMPLE.read_text()))
    for wrong in ({"ops": ["conv"]}, {"arguments": {"kernal": [1]}}, {"boundaries": {"oc": 0}}):
        assert not validator.is_valid(wrong)


def test_letter_case_comments_and_windows_change_nothing(tmp_path):
    text = EXAMPLE.read_text().upper().replace("{", '{"$comment": "mine", ')
    (tmp_path / "loud.json").write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert read_limits(tmp_path / "loud.json") == read_limits(EXAMPLE)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"max_rnk": 4}, "$.max_rnk: unknown key 'max_rnk'; did you mean max_rank?"),
        ({"ops": ["conv2"]}, "$.ops[0]: unknown operator 'conv2'; did you mean conv2d"),
        ({"ops": []}, "$.ops: this names none"),
        ({"constants": ["weights"]}, "unknown operand 'weights'; did you mean weight"),
        ({"max_dim": 0}, "$.max_dim: 0 is less than the minimum of 1"),
        ({"arguments": {"n": []}}, "$.arguments.n: this lists no value"),
        ({"arguments": {"stride": {"min": 3, "max": 1}}}, "the range 3 to 1 is empty"),
        ({"arguments": {"kernel": {"max": 0}}}, "$.arguments.kernel.max: takes 1 to"),
        ({"arguments": {"nan_mode": {"max": 1}}}, "list its values, from PROPAGATE, IGNORE"),
        ({"arguments": {"layer": ["same3"]}}, "layer says how a test is made"),
        ({"arguments": {"pad": [0, [1, 1]]}}, "pad[1]: a whole pad has 4 or 6 numbers, not 2"),
        ({"arguments": {"ic": {"min": 64}}, "max_dim": 32}, "every value is above max_dim"),
        ({"boundaries": {"stride": 2}}, "$.boundaries.stride: unknown dimension"),
        (
            {"ops": ["conv2d"], "dtypes": ["int8"]},
            "conv2d needs a type that dtypes lacks, such as int32",
        ),
        ({"ops": ["conv3d"], "max_rank": 4}, "conv3d needs rank 5"),
    ],
)
def test_a_mistake_names_its_place_and_its_cause(tmp_path, keys, message):
    with pytest.raises(BadInput) as caught:
        read_limits(limits(tmp_path, **keys))
    assert message in str(caught.value)


def test_all_mistakes_are_told_at_once(tmp_path):
    file = limits(tmp_path, max_dim=0, dtypes=["int9"], arguments={"kernal": [1]})
    assert "3 mistakes" in tosavec("list", "--limits", file, code=2)


def test_a_device_may_name_every_kind_of_operator(tmp_path):
    ops = ["const", "const_shape", "custom", "cond_if", "variable", "identity"]
    assert len(read_limits(limits(tmp_path, ops=ops, dtypes=["int8", "bool"])).ops) == len(ops)


@pytest.mark.parametrize(
    ("keys", "note"),
    [
        ({"arguments": {"axis": [0]}}, "apply to none of the device's ops: arguments.axis"),
        ({"constants": ["weight"]}, "apply to none of the device's ops: constants.weight"),
        ({"boundaries": {"c": 64}, "max_dim": 64}, "no test can cross: c of MAX_POOL2D"),
        ({"arguments": {"kernel": [2], "pad": [2]}}, "have no test: max_pool2d"),
    ],
)
def test_what_reaches_no_test_gets_a_note(tmp_path, keys, note):
    file = limits(tmp_path, ops=["max_pool2d", "clz"], **keys)
    fewer = ("--kind", "operator") if "boundaries" in keys else ("--tier", "smoke")
    assert note in tosavec("list", "--limits", file, *fewer)
