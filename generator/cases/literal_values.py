"""The tensors and attributes of a literal case, from their JSON values."""

import math
from collections.abc import Collection, Mapping
from enum import StrEnum
from functools import partial
from typing import Any, TypeVar

import numpy as np

from tosavec.generator.cases.shapes import EMPTY
from tosavec.generator.numbers import number, stored_values
from tosavec.operators import Operator
from tosavec.operators.support import I32
from tosavec.schemas.errors import BadInput, blaming, choose
from tosavec.schemas.formats.dtypes import DType, Shape
from tosavec.schemas.graph import (
    NO_ATTRIBUTES,
    Attributes,
    NanMode,
    ResizeMode,
    RoundingMode,
    Tensor,
)
from tosavec.schemas.spec import LEVEL_8K

T = TypeVar("T")
ENUMS: dict[str, type[StrEnum]] = {
    "nan_mode": NanMode,
    "mode": ResizeMode,
    "rounding_mode": RoundingMode,
    "acc_type": DType,
}


def by_name(given: Mapping[str, T], names: Collection[str], kind: str) -> dict[str, T]:
    """`given` under the specification's spelling of each name."""
    named = {choose(key, names, kind): value for key, value in given.items()}
    if len(named) < len(given):
        raise BadInput(f"one {kind} is given twice")
    return named


def tensor_of(name: str, dtype: DType, value: Any, is_unsigned: bool = False) -> Tensor:
    """Nested lists; a bare number has rank 0."""
    shape, items = _flattened(value)
    if not items and dtype is not DType.SHAPE:
        raise BadInput(EMPTY)
    values = stored_values(dtype, items, partial(_element, is_unsigned=is_unsigned))
    return Tensor(name, dtype, shape, values.reshape(shape))


def _flattened(value: Any) -> tuple[Shape, list[Any]]:
    shape, items = list[int](), [value]
    while any(is_list := [isinstance(item, list | tuple) for item in items]):
        if not all(is_list) or len(set(map(len, items))) > 1:
            raise BadInput(f"the lists of dimension {len(shape)} differ in length or depth")
        if len(shape) == LEVEL_8K.max_rank:
            raise BadInput(f"a tensor's rank is at most {LEVEL_8K.max_rank}")
        shape.append(len(items[0]))
        items = [inner for item in items for inner in item]
    return tuple(shape), items


def _element(dtype: DType, item: Any, is_unsigned: bool = False) -> float:
    if is_unsigned and type(item) is int and dtype.max < item < 1 << dtype.bits:
        return item
    value = number(dtype, item)
    if dtype.is_float and abs(value) > dtype.largest:
        is_beyond = np.isinf(dtype.round(np.array(value))) and math.isfinite(value)
        if is_beyond or (math.isinf(value) and not dtype.has_infinity):
            raise BadInput(f"{item!r} is beyond the range of {dtype}")
    return value


def attributes_of(operator: Operator, dtype: DType, given: Mapping[str, Any]) -> Attributes:
    """Switches other than scale32 default to false, and nan_mode to PROPAGATE."""
    for key in given:
        if key.lower() in operator.position:
            raise BadInput(f"attributes.{key}: in TOSA 1.0 this is an input; move it to inputs")
    with blaming("attributes"):
        named = by_name(given, operator.attributes, "attribute")
    values = {}
    for name in operator.attributes:
        with blaming(f"attributes.{name}"):
            if name in named:
                values[name] = _attribute(operator, name, dtype, named[name])
            elif not _is_optional(name):
                raise BadInput(f"{operator.name} needs this, but it is missing")
    return Attributes(**values)


def _is_optional(name: str) -> bool:
    is_switch = getattr(NO_ATTRIBUTES, name) is False and name != "scale32"
    return is_switch or name in ("nan_mode", "acc_type")


def _attribute(operator: Operator, name: str, dtype: DType, value: Any) -> Any:
    default = getattr(NO_ATTRIBUTES, name)
    if name in ENUMS:
        return ENUMS[name](choose(str(value), ENUMS[name], name))
    if name in operator.value_attributes:
        return dtype.widen(stored_values(dtype, [value], _element)).item()
    if isinstance(default, bool):
        return bool(number(DType.BOOL, value))
    if not isinstance(default, tuple):
        return number(I32, value)
    if not isinstance(value, list | tuple):
        raise BadInput(f"takes a list of whole numbers, not {value!r}")
    return tuple(number(I32, item) for item in value)
