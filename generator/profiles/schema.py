"""The JSON Schema of profiles, for editors. Run this module to write it again."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

import msgspec

from tosavec.generator.cases.covering import STRENGTHS
from tosavec.generator.cases.factors import CONSTANTS, argument_names, data_inputs
from tosavec.generator.cases.literal_values import ENUMS
from tosavec.generator.cases.origin import ROW_KINDS, types_of
from tosavec.generator.data.filling import RECIPES
from tosavec.generator.negative import DEPTHS
from tosavec.generator.profiles.arguments import ARGUMENTS, DIMENSION, Argument, stem
from tosavec.generator.profiles.arm import SUPPORT_FOR, parameters_with_aliases
from tosavec.generator.profiles.options import suited_recipes
from tosavec.generator.profiles.tolerance import modes_of
from tosavec.operators import Operator, operators_for
from tosavec.operators.record import Arg
from tosavec.schemas.formats.dtypes import DType
from tosavec.schemas.ops_info import SCHEMA_FILE, Entry
from tosavec.schemas.ops_info.generator_args import FLAGS
from tosavec.schemas.ops_info.graphs import GraphFile
from tosavec.schemas.ops_info.handwritten import COMMENT
from tosavec.schemas.profiles import PROFILE_NAMES, TYPE_NAMES, extensions_of
from tosavec.schemas.spec import DRAFT_SPEC, LEVELS, SPECS

Schema = dict[str, Any]
_TIERS = {
    "smoke": "A few small tests of each operator and type.",
    "standard": "The default. It contains smoke.",
    "thorough": "Everything. It contains standard.",
}
_COMMENT = {COMMENT: {"type": "string", "description": "For the reader; tosavec skips it."}}


def profile_schema() -> Schema:
    """The records give the keys and their types; the operators add what each key may name."""
    _, defs = msgspec.json.schema_components([Entry, GraphFile])
    about_graphs = defs.pop("GraphFile")["properties"]
    _add_choices(defs)
    defs["Tier"] = _explained(_TIERS)
    defs["Recipe"] = _explained({name: recipe.summary for name, recipe in RECIPES.items()})
    defs["Type"] = _explained({name: _about_type(DType(name)) for name in TYPE_NAMES})
    defs |= {f"Argument.{k}": _argument(v) for k, v in {**ARGUMENTS, "size_of": DIMENSION}.items()}
    operators = [operator for operator in operators_for(DRAFT_SPEC).values() if operator.family]
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": f"A tosavec profile: tests and tolerances of TOSA {' and '.join(SPECS)}",
        "type": "object",
        "additionalProperties": False,
        "properties": {
            "$schema": {"type": "string", "description": "Where an editor finds this schema."},
            **_COMMENT,
            **about_graphs,
            **{operator.name.lower(): _entry(operator) for operator in operators},
        },
        "$defs": defs,
    }


def _ref(name: str) -> Schema:
    return {"$ref": f"#/$defs/{name}"}


def _one_of(names: Iterable[str]) -> Schema:
    return {"enum": list(map(str, names))}


def _explained(texts: Mapping[str, str]) -> Schema:
    return {"anyOf": [{"const": name, "description": text} for name, text in texts.items()]}


def _about_type(dtype: DType) -> str:
    kind = "floating-point numbers" if dtype.is_float else "integers"
    if dtype is DType.BOOL:
        return "True or false."
    return f"{dtype.bits}-bit {kind} from {dtype.min:.15g} to {dtype.max:.15g}."


def _add_choices(defs: Schema) -> None:
    own = {name: record["properties"] for name, record in defs.items() if "properties" in record}
    for name, properties in own.items():
        properties |= _COMMENT
        defs[name].pop("title")
    needs = _one_of([*PROFILE_NAMES, *extensions_of(DRAFT_SPEC)])
    lists = {
        ("Entry", "support_for"): _one_of(SUPPORT_FOR),
        ("Entry", "profile"): _one_of(PROFILE_NAMES),
        ("Group", "supports_all"): needs,
        ("Group", "supports_any"): needs,
        ("GeneratorArgs", "target_dtype"): _ref("Type"),
        ("GeneratorArgs", "output_dtype"): _ref("Type"),
        ("GeneratorArgs", "type_rows"): _one_of(ROW_KINDS),
        ("Like", "type_rows"): _one_of(ROW_KINDS),
        ("SpecialCase", "input"): _ref("Type"),
        ("SpecialCase", "accumulator"): _ref("Type"),
        ("GeneratorArgs", "data"): _ref("Recipe"),
        ("GeneratorArgs", "constants"): _one_of(CONSTANTS),
        ("LiteralCase", "dtypes"): _ref("Type"),
        ("Pattern", "types"): _ref("Type"),
        ("Pattern", "thorough_types"): _ref("Type"),
        ("RandomGraphs", "types"): _ref("Type"),
    }
    for (record, key), item in lists.items():
        own[record][key]["items"] = item
    for record in ("Group", "LiteralCase", "Pattern", "Pairs", "RandomGraphs"):
        own[record]["tier"]["allOf"] = [_ref("Tier")]
    own["Group"]["level"] |= _one_of(LEVELS)
    own["GeneratorArgs"]["combine"] |= _one_of(STRENGTHS)
    own["GeneratorArgs"]["negative_tests"] |= _one_of(DEPTHS)
    own["LiteralCase"]["types"]["additionalProperties"] = _ref("Type")
    flags = {spelling: flag.help for flag in FLAGS.values() for spelling in flag.spellings}
    word = {"anyOf": [*_explained(flags)["anyOf"], {"type": "string", "pattern": "^(?!--[^=]*$)"}]}
    forms = [_ref("GeneratorArgs"), {"type": "array", "items": word}]
    own["Group"]["generator_args"]["items"] = {"anyOf": forms}


def _argument(argument: Argument) -> Schema:
    forms: dict[str, Schema] = {
        "switch": {"type": "boolean"},
        "list": {"type": "array", "items": {"type": "integer"}},
        "value": {"type": ["number", "string", "boolean"]},
        "letters": {"type": "string"},
    }
    values = [_one_of(argument.words.split())] if argument.words else []
    if argument.numbers:
        low, high = argument.numbers
        values.append({"type": "integer", "minimum": low, "maximum": high})
    if argument.form:
        values.append(forms[argument.form])
    return {"description": argument.text, "minItems": 1, "items": {"anyOf": values}}


def _having(**properties: Schema) -> Schema:
    return {"properties": properties}


def _only(properties: Mapping[str, Schema]) -> Schema:
    return {"properties": dict(properties), "additionalProperties": False}


def _entry(operator: Operator) -> Schema:
    types = {"items": _one_of(types_of(operator))}
    names = _short_names(operator)
    kinds = {name: stem(name) if stem(name) in ARGUMENTS else "size_of" for name in names}
    options = _having(
        target_dtype=types,
        data={"items": _one_of(suited_recipes(operator, types_of(operator)))},
        long_roles={"items": _one_of(names)},
        arguments=_only({name: _ref(f"Argument.{kind}") for name, kind in kinds.items()}),
        splat=_only({name: {} for name in data_inputs(operator)}),
    )
    parameters = {"items": _one_of(sorted(parameters_with_aliases(operator)))}
    own = _having(
        compliance=_having(mode=_one_of(modes_of(operator))),
        generation={"additionalProperties": _having(generator_args={"items": options})},
        selection={"additionalProperties": _having(permutes=parameters, full_params=parameters)},
        cases={"items": _case(operator, types)},
    )
    inputs = ", ".join(arg.name for arg in operator.inputs)
    description = f"{operator.name}({inputs}), of {', '.join(types_of(operator))}."
    return {"description": description, "allOf": [_ref("Entry"), own]}


def _short_names(operator: Operator) -> list[str]:
    """Each argument, after the name that sets it on every axis."""
    return list(dict.fromkeys(n for name in argument_names(operator) for n in (stem(name), name)))


def _case(operator: Operator, types: Schema) -> Schema:
    def tensors(args: Iterable[Arg]) -> Schema:
        return _only({arg.name: {"description": _about_tensor(arg)} for arg in args})

    attributes: dict[str, Schema] = {
        name: _one_of(ENUMS[name]) if name in ENUMS else {} for name in operator.attributes
    }
    for name in attributes.keys() & ARGUMENTS.keys():
        attributes[name]["description"] = ARGUMENTS[name].text
    if not operator.inputs:
        attributes["values"] = {"description": "The constant, as nested lists."}
    return _having(
        dtypes=types,
        inputs=tensors(operator.inputs),
        attributes=_only(attributes),
        expected=tensors(operator.outputs),
    )


def _about_tensor(arg: Arg) -> str:
    kind = "A list of tensors" if arg.is_list else "A tensor"
    return f"{kind} of {arg.type}" + (f", shaped [{arg.dims}]." if arg.dims else ".")


def schema_text() -> str:
    """One line for each operator and definition, so that a change shows as what it touches."""
    parts = []
    for key, value in profile_schema().items():
        text = json.dumps(value)
        if isinstance(value, dict):
            lines = (f"    {json.dumps(k)}: {json.dumps(v)}" for k, v in value.items())
            text = "{\n" + ",\n".join(lines) + "\n  }"
        parts.append(f"  {json.dumps(key)}: {text}")
    return "{\n" + ",\n".join(parts) + "\n}\n"


if __name__ == "__main__":
    SCHEMA_FILE.write_text(schema_text())
