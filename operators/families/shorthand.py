"""Short ways to write the common arguments and references of a record."""

import numpy as np

from tosavec.operators.record import Arg, Role, Traits, operator
from tosavec.operators.support import TypeTable
from tosavec.schemas.formats.dtypes import DType


def data_arg(name: str, type: str | DType = "in_out_t", dims: str = "", min_rank: int = 0) -> Arg:
    return Arg(name, Role.DATA, type, dims, min_rank)


def list_arg(name: str, type: str = "any", min_rank: int = 0) -> Arg:
    return Arg(name, Role.DATA, type, min_rank=min_rank, is_list=True)


def zero_point_arg(name: str, type: str = "in_out_t", unsigned_if: str = "") -> Arg:
    return Arg(name, Role.ZERO_POINT, type, "1", optional=True, unsigned_if=unsigned_if)


def shape_arg(name: str, length: str = "*", per_axis: int = 0) -> Arg:
    return Arg(name, Role.SHAPE, DType.SHAPE, length, per_axis=per_axis)


def ufunc_operator(name: str, ufunc: np.ufunc, traits: Traits, types: TypeTable) -> None:
    """Register an operator whose reference is one of NumPy's functions."""
    operator(traits, types, name)(lambda call, *operands: ufunc(*operands))
