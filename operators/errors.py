"""Why a graph has no result: it is illegal, or its values break a REQUIRE."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from tosavec.schemas import limits
from tosavec.schemas.errors import BadInput
from tosavec.schemas.formats.dtypes import Array, DType


class IllegalGraph(Exception):
    """The graph breaks an ERROR_IF: an implementation must refuse it."""

    def __init__(self, rule: str, text: str) -> None:
        super().__init__(rule, text)
        self.rule, self.text = rule, text

    def __str__(self) -> str:
        return f"ERROR_IF {self.rule}: {self.text}"


class Unpredictable(Exception):
    """The graph or its data breaks a REQUIRE or a LEVEL_CHECK: no result is defined."""

    def __init__(self, text: str, holds: Array = False) -> None:
        super().__init__(text)
        self.holds = holds
        """For a REQUIRE on each element: those that keep it."""


class BeyondLevel(Unpredictable):
    """Unpredictable for a reason that shows without any bulk data, such as a rank of 7."""


def require(holds: Array | np.bool_ | bool, text: str) -> None:
    if not np.all(holds):
        raise Unpredictable(f"REQUIRE that {text}", holds)


def in_range(dtype: DType, values: Array) -> Array:
    """`values`, which must not overflow an integer type."""
    if dtype.is_int and not (dtype.min <= values.min() and values.max() <= dtype.max):
        require((values >= dtype.min) & (values <= dtype.max), f"the result fits {dtype}")
    return values


def checked(dtype: DType, compute: Callable[..., Array], *operands: Array) -> Array:
    """The result of adding or subtracting integers that must not overflow; or of floats."""
    operands = tuple(map(dtype.unbounded, operands))
    result = in_range(dtype, np.asarray(compute(*operands), operands[0].dtype))
    return result.astype(np.int64) if result.dtype == object else result


def check_products(products: int) -> None:
    """Refuse a legal call that would take us too long."""
    if products > limits.MAX_PRODUCTS:
        raise BadInput(f"needs {products:,} multiplications; the limit is {limits.MAX_PRODUCTS:,}")
