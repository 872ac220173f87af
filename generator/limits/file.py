"""Reads a limits file, and writes its JSON Schema. Run this module to write that again."""

import json
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

import msgspec
from msgspec import structs

from tosavec.generator.limits.measures import UNMEASURED, is_dimension, measured_names
from tosavec.generator.limits.sense import check_consistent
from tosavec.generator.profiles.arguments import Argument, argument, stem
from tosavec.operators import OPERATORS
from tosavec.schemas.device import SCHEMA_FILE, Allowed, Device, Range, Value
from tosavec.schemas.errors import BadInput, choose
from tosavec.schemas.formats.names import type_named
from tosavec.schemas.graph.wire import OPS_1_1
from tosavec.schemas.ops_info.findings import Findings, Place
from tosavec.schemas.ops_info.handwritten import COMMENT, read_as, read_document
from tosavec.schemas.profiles import TYPE_NAMES

_OPS = [name.lower() for name in (*OPERATORS, *OPS_1_1.split())]
_OPERANDS = sorted({arg.name.lower() for op in OPERATORS.values() for arg in op.inputs})
_ACC_TYPE = Argument("The accumulator's type.", " ".join(TYPE_NAMES))
_NUMBER = Argument("", form="value")


@cache
def _kinds() -> dict[str, Argument]:
    """What each argument takes here: words such as `random` name no value of a call."""
    kinds = {}
    for name in (name for op in OPERATORS.values() for name in measured_names(op)):
        kind = _ACC_TYPE if name == "acc_type" else argument(name)
        is_numeric = kind.numbers or kind.form
        kinds[name] = Argument(kind.text, "", kind.numbers, kind.form) if is_numeric else kind
    return kinds


def _dimensions() -> list[str]:
    return list(filter(is_dimension, _kinds()))


def read_limits(path: Path) -> Device:
    """With each name in one spelling. Raises BadInput with every mistake in the file."""
    place = Place(Findings(), str(path))
    document = read_document(path, place)
    if not isinstance(document, dict):
        raise BadInput(f"{path}: a limits file is an object, with keys such as ops and max_dim")
    document = {key: value for key, value in document.items() if key.lower() != "$schema"}
    for key in ("ops", "dtypes"):
        if any(name.lower() == key and value == [] for name, value in document.items()):
            (place / key).fail("this names none, so no test could fit; leave it out for all")
    given: Device = read_as(document, Device, place)
    arguments, boundaries = {}, {}
    for name, allowed in given.arguments.items():
        with (at := place / "arguments" / name).checking():
            arguments[_argument_name(name)] = _checked(_argument_name(name), allowed, at)
    for name, size in given.boundaries.items():
        boundaries[(place / "boundaries" / name).choose(name, _dimensions(), "dimension")] = size
    device = structs.replace(
        given,
        ops=tuple(op.upper() for op in _names(given.ops, _OPS, "operator", place / "ops")),
        dtypes=_types(given.dtypes, place / "dtypes"),
        constants=_names(given.constants, _OPERANDS, "operand", place / "constants"),
        arguments=arguments,
        boundaries=boundaries,
    )
    place.findings.raise_mistakes()
    check_consistent(device, place)
    place.findings.raise_mistakes()
    return device


def _names(given: Iterable[str], choices: Iterable[str], kind: str, at: Place) -> tuple[str, ...]:
    return tuple(sorted({(at / i).choose(name, choices, kind) for i, name in enumerate(given)}))


def _types(given: Iterable[str], at: Place) -> tuple[str, ...]:
    return tuple(sorted(set(map(type_named, at.check_each(given, type_named)))))


def _argument_name(name: str) -> str:
    if name.strip().lower() in UNMEASURED:
        raise BadInput(f"{name} says how a test is made, and is nothing that a device could limit")
    return choose(name, _kinds(), "argument")


def _checked(name: str, allowed: Allowed, place: Place) -> Allowed:
    kind = _kinds()[name]
    if not isinstance(allowed, Range):
        if not allowed:
            raise BadInput("this lists no value")
        values = place.check_each(allowed, lambda value: _check_value(name, value))
        return tuple(choose(v, kind.words.split(), "value") if kind.words else v for v in values)
    if kind.words or kind.form == "switch":
        raise BadInput(f"this has no min or max; list its values, from {kind.takes}")
    ends = {key: end for key, end in structs.asdict(allowed).items() if end is not None}
    if not ends:
        raise BadInput("this gives neither min nor max")
    for key, end in ends.items():
        with (place / key).checking():
            (kind if kind.numbers else _NUMBER).check(end)
    if len(ends) == 2 and ends["min"] > ends["max"]:
        raise BadInput(f"the range {ends['min']} to {ends['max']} is empty")
    return allowed


def _check_value(name: str, value: Value) -> None:
    kind = _kinds()[name]
    if kind.form == "value" and isinstance(value, str | tuple):
        raise BadInput(f"takes numbers; not {json.dumps(value)}")
    kind.check(value)
    if isinstance(value, tuple) and kind.numbers and name != stem(name):
        raise BadInput(f"takes numbers; a list of them goes under {stem(name)}")


def schema_text() -> str:
    _, defs = msgspec.json.schema_components([Device])
    schema = defs.pop("Device")
    keys = schema["properties"]
    for key, names in {"ops": _OPS, "dtypes": TYPE_NAMES, "constants": _OPERANDS}.items():
        keys[key]["items"] = {"enum": list(names)}
    for key, names in {"arguments": list(_kinds()), "boundaries": _dimensions()}.items():
        defs[key] = keys[key]["additionalProperties"]
        keys[key]["properties"] = {name: _property(key, _kinds()[name]) for name in names}
        keys[key]["additionalProperties"] = False
    keys["$schema"] = {"type": "string", "description": "Where an editor finds this schema."}
    keys[COMMENT] = {"type": "string", "description": "For the reader; tosavec skips it."}
    schema |= {"$schema": "https://json-schema.org/draft/2020-12/schema", "$defs": defs}
    return json.dumps(schema | {"title": "A tosavec limits file"}, indent=1) + "\n"


def _property(key: str, kind: Argument) -> dict[str, Any]:
    words = {"type": "array", "items": {"enum": kind.words.split()}}
    return {"description": kind.text} | (words if kind.words else {"$ref": f"#/$defs/{key}"})


if __name__ == "__main__":
    SCHEMA_FILE.write_text(schema_text())
