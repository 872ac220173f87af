"""Tensors to and from files. The graph, never the file, says what the bytes mean."""

import ast
import math
import re
from collections.abc import Sequence
from functools import lru_cache
from io import FileIO
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy_format

from tosavec.schemas.errors import BadInput, blaming
from tosavec.schemas.files import Writer, write_file
from tosavec.schemas.formats.dtypes import Array, DType, Shape
from tosavec.schemas.graph import SCALE_SUFFIX, Tensor
from tosavec.schemas.jsonfile import read_json

_DESCR = re.compile(r"([<>|=]?)([biufVS])(1|2|4|8)")
_JSON_TYPE = re.compile(r"bool|u?int(8|16|32|64)|float(16|32|64)")
_MAX_HEADER = 10_000
_JSON_FLOATS = {t.numpy: t.element for t in DType if t.is_opaque and t.element is not DType.MXINT8}


def scale_file(path: Path) -> Path:
    """The second file of a block-scaled tensor."""
    return path.with_stem(path.stem + SCALE_SUFFIX)


def _is_packed(dtype: DType) -> bool:
    """Whether its files hold several values in a byte. Those of int4 do not."""
    return dtype.is_float and dtype.bits < 8


def _packed_shape(dtype: DType, shape: Shape) -> Shape:
    """The last axis counts bytes. Rows that would end inside a byte become one row."""
    if shape and shape[-1] * dtype.bits % 8 == 0:
        return (*shape[:-1], dtype.packed_size(shape[-1]))
    return (dtype.packed_size(math.prod(shape)),)


def write_tensor(path: Path, dtype: DType, stored: Array, write: Writer = write_file) -> None:
    """Write as Arm's tools need it: version 1.0, C order, their descr. A .bin has no header."""
    if dtype.is_block_scaled:
        parts = Tensor("", dtype, stored.shape, stored).parts
        for file, part in zip((path, scale_file(path)), parts, strict=True):
            write_tensor(file, part.dtype, part.data, write)
        return
    if _is_packed(dtype):
        octets = np.frombuffer(dtype.pack(stored), np.uint8)
        stored = octets.reshape(_packed_shape(dtype, stored.shape))
    if path.suffix.lower() == ".bin":
        write(path, stored.tobytes())
        return
    write_npy(path, dtype.descr, np.asarray(stored, order="C").view(dtype.raw), write)


def write_npy(path: Path, descr: str, values: Array, write: Writer = write_file) -> None:
    """The bytes of `values`, under that descr."""
    header = f"{{'descr': '{descr}', 'fortran_order': False, 'shape': {values.shape}, }}"
    header += " " * (-(len(header) + 11) % 64) + "\n"
    start = npy_format.magic(1, 0) + len(header).to_bytes(2, "little") + header.encode()
    write(path, start, np.ascontiguousarray(values).data)


def read_tensor(path: Path, tensor: Tensor, unsigned: bool = False) -> Array:
    """The values of `tensor` from an .npy file, a raw .bin dump or Arm's JSON form.

    A file that is too large for the tensor is refused before its data is read.
    """
    suffix = path.suffix.lower()
    if tensor.dtype.is_block_scaled and not _is_interleaved(path, tensor):
        files = zip((path, scale_file(path)), tensor.parts, strict=True)
        return _joined([read_tensor(file, part) for file, part in files], tensor)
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


def _is_interleaved(path: Path, tensor: Tensor) -> bool:
    """A block-scaled tensor's raw dump may be one file, with each element's scale beside it."""
    if path.suffix.lower() != ".bin" or scale_file(path).exists():
        return False
    with blaming(path):
        return path.stat().st_size > tensor.size  # the elements alone are never larger


def _joined(parts: Sequence[Array], tensor: Tensor) -> Array:
    elements, scales = parts
    return tensor.parts[0].holding(elements).with_scales(scales).data


def _read(file: FileIO, dtype: np.dtype[Any], count: int) -> Array:
    """Into NumPy's memory, whose huge pages spare a large file most of its page faults."""
    values = np.fromfile(file, dtype, count)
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
    if not _holds_packed(dtype, shape, tensor):
        _check_shape(shape, tensor)
    file.seek(end)
    return _read(file, dtype, math.prod(shape)).reshape(shape, order=order)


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
    dtype, shape = tensor.dtype.storage, tensor.shape
    if _is_packed(tensor.dtype) and (size != tensor.size or size == tensor.dtype.packed_size(size)):
        dtype, shape = np.dtype(np.uint8), _packed_shape(tensor.dtype, shape)
    length = math.prod(shape) * dtype.itemsize
    if size != length:
        raise BadInput(f"holds {size} bytes, but a raw dump of {tensor} has {length}")
    return _read(file, dtype, math.prod(shape)).reshape(shape)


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


def _has_no_format(dtype: np.dtype[Any]) -> bool:
    """Whether it is one of the types that carry the bits of a format that NumPy lacks."""
    return dtype.kind in "iuS" or dtype.type is np.void


def _holds_packed(dtype: np.dtype[Any], shape: Shape, tensor: Tensor) -> bool:
    """Plain bytes in the packed shape do, even where that is the tensor's own, as for fp6[3]."""
    if not _is_packed(tensor.dtype) or dtype.itemsize > 1 or not _has_no_format(dtype):
        return False
    return shape == _packed_shape(tensor.dtype, tensor.shape)


def _check_shape(shape: Shape, tensor: Tensor) -> None:
    if shape == tensor.shape:
        return
    wanted = str(tensor)
    if _is_packed(tensor.dtype):
        wanted += (
            f", which packs into bytes of shape {list(_packed_shape(tensor.dtype, tensor.shape))}"
        )
    raise BadInput(f"has shape {list(shape)}, but {tensor.name} is {wanted}")


def _check_signs(stored: Array, dtype: DType) -> None:
    """Zeros above a negative value's bits could be right or wrong, so they are neither."""
    if not dtype.has_spare_bits:
        return
    if dtype.max < stored.max(initial=0) < 1 << dtype.bits and stored.min() >= 0:
        raise BadInput(f"holds {stored.max()}, which is no {dtype} value: extend each one's sign")


def _check_spare_bits(stored: Array, dtype: DType) -> None:
    if _is_packed(dtype) and (largest := stored.view(np.uint8).max(initial=0)) >> dtype.bits:
        raise BadInput(f"holds the byte {largest:#x}, which is more than one {dtype} value")


def _conform_blocks(given: Any, tensor: Tensor) -> Array:
    if isinstance(given, tuple) and len(given) == 2:
        return _joined(list(map(conform, given, tensor.parts)), tensor)
    array = np.asarray(given)
    if array.dtype != tensor.dtype.storage:
        needs = f"an array of {tensor.dtype.storage}, or a tuple of its elements and its scales"
        raise BadInput(f"holds {array.dtype} data, but {tensor} needs {needs}")
    _check_shape(array.shape, tensor)
    parts = tensor.holding(array).parts
    stored = _joined([conform(part.data, part) for part in parts], tensor)
    if stored.tobytes() != array.tobytes():
        raise BadInput(f"holds a block of {tensor.name} whose elements differ in their scale")
    return stored


def conform(values: Any, tensor: Tensor, unsigned: bool = False) -> Array:
    """`values` in the tensor's storage, if they are of that type or, without loss, a wider one.

    With `unsigned`, widened integers may also hold the type's unsigned range. A block-scaled
    tensor may be a tuple of its elements and its scales.
    """
    dtype = tensor.dtype
    if dtype.is_block_scaled:
        return _conform_blocks(values, tensor)
    array = np.asarray(values)
    if _holds_packed(array.dtype, array.shape, tensor):
        return dtype.unpack(array.tobytes(), tensor.size).reshape(tensor.shape)
    _check_shape(array.shape, tensor)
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
    is_borrowed = dtype.is_opaque and _has_no_format(array.dtype)
    is_own = array.dtype == dtype.storage or (dtype.is_int and is_integer)
    if not extra_bytes and (is_own or is_borrowed):
        _check_signs(stored := array.view(dtype.storage), dtype)
        _check_spare_bits(stored, dtype)
        return stored
    if extra_bytes > 0 and dtype.is_float and array.dtype == np.float32:
        stored = dtype.store(array)
        fits = (dtype.widen(stored) == array) | (np.isnan(array) & dtype.has_nan)
    elif extra_bytes > 0 and not dtype.is_float and is_integer:
        stored = dtype.store(array)
        fits = (array >= dtype.min) & (array <= (2 * dtype.max + 1 if unsigned else dtype.max))
    else:
        raise BadInput(f"holds {array.itemsize}-byte {given} data, but {tensor.name} is {tensor}")
    if not fits.all():
        index = [int(i) for i in np.argwhere(~fits)[0]]
        raise BadInput(f"holds {given} {array[tuple(index)]} at {index}, which is no {dtype} value")
    return stored
