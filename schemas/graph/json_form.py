"""The JSON form of a graph, as flatc writes it, checked against the wire layout."""

from typing import Any

from tosavec.schemas.errors import BadInput
from tosavec.schemas.graph import wire
from tosavec.schemas.graph.flatbuffer import Fields

_TAGS = {f"{op.replace('_', '')}ATTRIBUTE": tag for tag, op in enumerate(wire.ENUMS["Op"])}
_TYPES = {"string": str, "bool": bool, "int32": int, "uint32": int, "uint64": int}
_BLOCK_SIZES = {"UNKNOWN": 0, "BLOCK_SIZE_1": 1, "BLOCK_SIZE_32": 32, "BLOCK_SHAPE_32": 32}
"""We hold these enumerations as the numbers that they stand for, and flatc writes their names."""


def fields_from_json(document: Any) -> Fields:
    """The same dicts that the binary reader gives."""
    return _table(wire.ROOT, document, "$")


def _expect(value: Any, kind: type, path: str) -> Any:
    if type(value) is not kind:
        raise BadInput(f"not a TOSA graph: expected {kind.__name__} at {path}")
    return value


def _table(name: str, document: Any, path: str) -> Fields:
    _expect(document, dict, path)
    values: Fields = {}
    for field in wire.TABLES[name]:
        value, at = document.get(field.name), f"{path}.{field.name}"
        kind = wire.ENUMS["Op"][values["attribute_type"]] if field.kind == "union" else field.kind
        if value is None:
            values[field.name] = field.default
        elif field.is_list:
            items = enumerate(_expect(value, list, at))
            values[field.name] = tuple(_value(kind, item, f"{at}[{i}]") for i, item in items)
        else:
            values[field.name] = _value(kind, value, at)
    return values


def _value(kind: str, value: Any, path: str) -> Any:
    if kind in wire.TABLES:
        return _table(kind, value, path)
    if kind in wire.ENUMS:
        return _expect(value, str, path).upper()
    if kind == "uint32" and isinstance(value, str):
        return _expect(_BLOCK_SIZES.get(value.upper()), int, path)
    if kind == "tag":
        return _TAGS.get(_expect(value, str, path).upper(), 0)
    if kind == "bytes":
        try:
            return bytes(_expect(value, list, path))
        except (TypeError, ValueError):
            raise BadInput(f"not a TOSA graph: expected bytes, 0 to 255, at {path}") from None
    return _expect(value, _TYPES[kind], path)
