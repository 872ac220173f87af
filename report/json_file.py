"""The results as JSON, with one test on each line so that grep and diff work on it."""

import json
import re

import msgspec

from tosavec.report.text import visible
from tosavec.schemas.results import Run


def render(run: Run) -> str:
    fields = msgspec.to_builtins(run)
    tests = ",\n".join(f"    {_encode(test)}" for test in fields.pop("tests"))
    head = "".join(f'  "{name}": {_encode(value)},\n' for name, value in fields.items())
    return f'{{\n{head}  "tests": [\n{tests}\n  ]\n}}\n'


def _encode(value: object) -> str:
    """A lone surrogate, from a file name that is not UTF-8, is spelled out for strict parsers."""
    text = json.dumps(value, ensure_ascii=False)
    return re.sub("[\ud800-\udfff]", lambda match: "\\" + visible(match[0]), text)
