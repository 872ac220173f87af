"""Tensors to and from files. The graph, never the file, says what the bytes mean."""

import ast
import math
import re
from functools import lru_cache
from io import FileIO
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy_format

from tosavec.schemas.errors import BadInput, blaming
from tosavec.schemas.files import write_file
from tosavec.schemas.formats.dtypes import Array, DType, Shape
from tosavec.schemas.graph import Tensor
from tosavec.schemas.jsonfile import read_json

_DESCR = re.compile(r"([<>|=]?)([biufVS])(1|2|4|8)")
_JSON_TYPE = re.compile(r"bool|u?int(8|16|32|64)|float(16|32|64)")
_MAX_HEADER = 10_000
_JSON_FLOATS = {dtype.numpy: dtype for dtype in DType if dtype.is_opaque}


def write_tensor(path: Path, dtype: DType, stored: Array) -> None:
    """Write as Arm's tools need it: version 1.0, C order, their descr."""
    header = f"{{'descr': '{dtype.descr}', 'fortran_order': False, 'shape': {stored.shape}, }}"
    header += " " * (-(len(header) + 11) % 64) + "\n"
    start = npy_format.magic(1, 0) + len(header).to_bytes(2, "little") + header.encode()
    write_file(path, start, np.ascontiguousarray(stored).view(dtype.raw).data)


def read_tensor(path: Path, tensor: Tensor, unsigned: bool = False) -> Array:
    """The values of `tensor` from an .npy file, a raw .bin dump or Arm's JSON form.

    A file that is too large for the tensor is refused before its data is read.
    """
    suffix = path.suffix.lower()
    with blaming(path):
        if min(tensor.shape, default=0) < 0:
            raise BadInput(f"{tensor.name} is {tensor}, which has a dimension of unknown size")
        size = path.stat().st_size
        if suffix != ".json":
            parse = _from_dump if suffix == ".bin" else _from_npy
            with path.open("rb", buffering=0) as file:
                return conform(parse(file, size, tensor), tensor, unsigned)
        _check_json_size(size, tensor)
    document = read_json(path)
    with blaming(path):
        return conform(_from_json(document, tensor), tensor, unsigned)


def _read(file: FileIO, dtype: np.dtype[Any], tensor: Tensor) -> Array:
    """Into NumPy's memory, whose huge pages spare a large file most of its page faults."""
    values = np.fromfile(file, dtype, tensor.size)
    values.flags.writeable = False
    return values


def _from_npy(file: FileIO, size: int, tensor: Tensor) -> Array:
    head = file.read(_MAX_HEADER)
    if not head.startswith(npy_format.MAGIC_PREFIX):
        cause = "not an .npy file; raw data needs the suffix .bin"
        raise BadInput(cause if head else "the file is empty")
    start = 10 if head[6:7] == b"\x01" else 12
    end = start + int.from_bytes(head[8:start], "little")
    if end > len(head):
        raise BadInput("the .npy header is truncated or damaged")
    dtype, shape, order = _header(head[start:end])
    length = math.prod(shape) * dtype.itemsize
    if size - end != length:
        state = "truncated" if size - end < length else "too long"
        raise BadInput(f"{state}: {size - end} bytes of data, but its header says {length}")
    _check_shape(shape, tensor)
    file.seek(end)
    return _read(file, dtype, tensor).reshape(shape, order=order)


@lru_cache(maxsize=4096)
def _header(text: bytes) -> tuple[np.dtype[Any], Shape, Any]:
    # NumPy's own reader refuses '<f1', which ml_dtypes writes for fp8e5m2.
    try:
        header = ast.literal_eval(text.decode().strip())
        descr, shape = str(header["descr"]), tuple(map(int, header["shape"]))
        order = "F" if header["fortran_order"] else "C"
    except (ValueError, SyntaxError, KeyError, TypeError, OverflowError, RecursionError):
        raise BadInput("the .npy header is damaged") from None
    match = _DESCR.fullmatch(descr)
    if not match or (match[2] == "b" and match[3] != "1"):
        raise BadInput(f"holds {descr} data, which is no TOSA type")
    endian, kind, width = match.groups()
    if kind + width == "f1":
        return DType.FP8E5M2.storage, shape, order
    if kind in "VS":
        return np.dtype([("bits", f"{endian}u{width}")]), shape, order
    return np.dtype(descr), shape, order


def _from_dump(file: FileIO, size: int, tensor: Tensor) -> Array:
    length = tensor.size * tensor.dtype.storage.itemsize
    if size != length:
        raise BadInput(f"holds {size} bytes, but a raw dump of {tensor} has {length}")
    return _read(file, tensor.dtype.storage, tensor).reshape(tensor.shape)


def _check_json_size(size: int, tensor: Tensor) -> None:
    """The limit leaves each value an indented line, and two more for each level of brackets."""
    limit = _MAX_HEADER + max(tensor.size, 1) * 128 * (tensor.rank + 1)
    if size > limit:
        raise BadInput(f"holds {size} bytes, but the JSON form of {tensor} has at most {limit}")


def _from_json(document: Any, tensor: Tensor) -> Array:
    try:
        kind, values = str(document["type"]), np.array(document["data"], np.float64)
    except (KeyError, TypeError, ValueError, OverflowError) as error:
        raise BadInput(f"not a tensor with a type and data: {error}") from None
    if kind in _JSON_FLOATS:
        return _JSON_FLOATS[kind].store(values)
    if not _JSON_TYPE.fullmatch(kind):
        raise BadInput(f"holds {kind} data, which is no TOSA type")
    if kind in ("int64", "uint64") and np.abs(values).max(initial=0) >= 2**53:
        return _exact_integers(document["data"], kind)
    with np.errstate(all="ignore"):
        array = values.astype(kind)
    if array.dtype.kind != "f" and (array != values).any():
        raise BadInput(f"holds {values[array != values][0]}, which is no {kind} value")
    return array


def _exact_integers(data: Any, kind: str) -> Array:
    """For numbers that fp64 would round."""
    values, limits = np.array(data, object), np.iinfo(kind)
    for value in values.flat:
        if type(value) is not int or not limits.min <= value <= limits.max:
            raise BadInput(f"holds {value}, which is no {kind} value")
    return values.astype(kind)


def _check_shape(shape: Shape, tensor: Tensor) -> None:
    if shape != tensor.shape:
        raise BadInput(f"has shape {list(shape)}, but {tensor.name} is {tensor}")


def _check_signs(stored: Array, dtype: DType) -> None:
    """Zeros above a negative value's bits could be right or wrong, so they are neither."""
    if not dtype.has_spare_bits:
        return
    if dtype.max < stored.max(initial=0) < 1 << dtype.bits and stored.min() >= 0:
        raise BadInput(f"holds {stored.max()}, which is no {dtype} value: extend each one's sign")


def conform(array: Array, tensor: Tensor, unsigned: bool = False) -> Array:
    """`array` in the tensor's storage, if it holds that type or, without loss, a wider one.

    With `unsigned`, widened integers may also hold the type's unsigned range.
    """
    _check_shape(array.shape, tensor)
    dtype = tensor.dtype
    given = "raw" if array.dtype.names == ("bits",) else array.dtype.name
    array = array["bits"] if given == "raw" else array
    if not array.dtype.isnative:
        array = array.astype(array.dtype.newbyteorder("="))
    if not (array.flags.c_contiguous and array.flags.aligned):
        array = array.copy(order="C")
    kind, extra_bytes = array.dtype.kind, array.itemsize - dtype.storage.itemsize
    is_integer = kind in "iu" and given != "raw"
    if dtype is DType.BOOL and kind in "biu" and not extra_bytes:
        return np.asarray(array.view(np.uint8) != 0)
    is_borrowed = dtype.is_opaque and (kind in "iuS" or array.dtype.type is np.void)
    is_own = array.dtype == dtype.storage or (dtype.is_int and is_integer)
    if not extra_bytes and (is_own or is_borrowed):
        _check_signs(stored := array.view(dtype.storage), dtype)
        return stored
    if extra_bytes > 0 and dtype.is_float and array.dtype == np.float32:
        stored = dtype.store(array)
        fits = (dtype.widen(stored) == array) | np.isnan(array)
    elif extra_bytes > 0 and not dtype.is_float and is_integer:
        stored = dtype.store(array)
        fits = (array >= dtype.min) & (array <= (2 * dtype.max + 1 if unsigned else dtype.max))
    else:
        raise BadInput(f"holds {array.itemsize}-byte {given} data, but {tensor.name} is {tensor}")
    if not fits.all():
        index = [int(i) for i in np.argwhere(~fits)[0]]
        raise BadInput(f"holds {given} {array[tuple(index)]} at {index}, which is no {dtype} value")
    return stored
