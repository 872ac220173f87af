"""Flatbuffer bytes to and from nested dicts, as the wire layout describes them."""

import struct
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import flatbuffers
import numpy as np
from flatbuffers import number_types

from tosavec.schemas.errors import BadInput
from tosavec.schemas.graph import wire

Fields = dict[str, Any]

_FLAGS = {
    "bool": number_types.BoolFlags,
    "tag": number_types.Uint8Flags,
    "int32": number_types.Int32Flags,
    "uint32": number_types.Uint32Flags,
    "uint64": number_types.Uint64Flags,
}
_DATA_ALIGNMENT = 8
_uoffset = flatbuffers.packer.uoffset.unpack_from
_soffset = flatbuffers.packer.soffset.unpack_from
_voffset = flatbuffers.packer.voffset.unpack_from


def unpack(buffer: bytes) -> Fields:
    if buffer[4:8] != wire.FILE_IDENTIFIER:
        raise BadInput("not a TOSA flatbuffer: it lacks the TOSA file identifier")
    try:
        return _Reader(buffer).table(wire.ROOT, 0)
    except (struct.error, IndexError, UnicodeDecodeError):
        raise BadInput("the flatbuffer is truncated or damaged") from None


class _Reader:
    """Each method takes the position of the offset that leads to its object."""

    def __init__(self, buffer: bytes) -> None:
        self.buffer = memoryview(buffer)
        self.budget = len(buffer)  # damaged offsets can make a small file look endless

    def table(self, name: str, at: int) -> Fields:
        buffer = self.buffer
        start = at + _uoffset(buffer, at)[0]
        vtable = start - _soffset(buffer, start)[0]
        if vtable < 0:
            raise IndexError
        fields = _field_readers(name)
        count = min(len(fields), (_voffset(buffer, vtable)[0] - 4) // 2)
        values = _defaults(name).copy()
        for (key, read), offset in zip(
            fields, struct.unpack_from(f"<{count}H", buffer, vtable + 4), strict=False
        ):
            if offset and read:
                values[key] = read(self, start + offset)
            elif offset:  # the union, whose tag came just before it
                values[key] = self.table(wire.ENUMS["Op"][values["attribute_type"]], start + offset)
        return values

    def span(self, at: int, width: int) -> range:
        start = at + _uoffset(self.buffer, at)[0] + 4
        end = start + _uoffset(self.buffer, start - 4)[0] * width
        if end > len(self.buffer):
            raise IndexError
        return range(start, end, width)

    def bytes(self, at: int) -> memoryview:
        span = self.span(at, 1)
        return self.buffer[span.start : span.stop]

    def string(self, at: int) -> str:
        return str(self.bytes(at), "utf-8")

    def list(self, at: int, read: Callable[["_Reader", int], Any]) -> tuple[Any, ...]:
        span = self.span(at, 4)
        self.budget -= len(span)
        if self.budget < 0:
            raise IndexError
        return tuple([read(self, item) for item in span])


def _reader_of(kind: str) -> Callable[[_Reader, int], Any]:
    if kind in wire.SCALARS:
        scalar = struct.Struct(wire.SCALARS[kind]).unpack_from
        return lambda reader, at: scalar(reader.buffer, at)[0]
    if kind in wire.ENUMS:
        names = dict(enumerate(wire.ENUMS[kind]))
        return lambda reader, at: names.get(n := _uoffset(reader.buffer, at)[0], f"number {n}")
    if kind in wire.TABLES:
        return lambda reader, at: reader.table(kind, at)
    return _Reader.string if kind == "string" else _Reader.bytes


@cache
def _field_readers(table: str) -> list[tuple[str, Callable[[_Reader, int], Any] | None]]:
    def reader(field: wire.Field) -> Callable[[_Reader, int], Any]:
        read = _reader_of(field.kind)
        return partial(_Reader.list, read=read) if field.is_list else read

    return [(f.name, None if f.kind == "union" else reader(f)) for f in wire.TABLES[table]]


@cache
def _defaults(table: str) -> Fields:
    return {field.name: field.default for field in wire.TABLES[table]}


def pack(root: Fields) -> bytes:
    builder = flatbuffers.Builder(2048)
    builder.Finish(_write_table(builder, wire.ROOT, root), wire.FILE_IDENTIFIER)
    return bytes(memoryview(builder.Bytes)[builder.Head() :])


def _write_table(builder: Any, name: str, values: Fields) -> int:
    offsets, scalars = [], []
    for slot, field in enumerate(wire.TABLES[name]):
        if values.get(field.name) is None:
            continue
        value, kind = values[field.name], field.kind
        if field.is_list:
            offsets.append((slot, _write_list(builder, kind, value)))
        elif kind in wire.ENUMS:
            scalars.append((_FLAGS["uint32"], slot, wire.ENUMS[kind].index(value), 0))
        elif kind in wire.SCALARS:
            scalars.append((_FLAGS[kind], slot, value, field.default))
        else:
            kind = wire.ENUMS["Op"][values["attribute_type"]] if kind == "union" else kind
            offsets.append((slot, _write_object(builder, kind, value)))
    # Releases of flatbuffers differ on whether tables that begin with padding share a vtable.
    builder.Prep(4, 0)
    builder.StartObject(len(wire.TABLES[name]))
    for slot, offset in offsets:
        builder.PrependUOffsetTRelativeSlot(slot, offset, 0)
    for scalar in scalars:
        builder.PrependSlot(*scalar)
    return int(builder.EndObject())


def _write_object(builder: Any, kind: str, value: Any) -> int:
    if kind == "string":
        return int(builder.CreateSharedString(value))
    if kind == "bytes":
        builder.Prep(_DATA_ALIGNMENT, len(value))
        return int(builder.CreateByteVector(value))
    return _write_table(builder, kind, value)


def _write_list(builder: Any, kind: str, values: Any) -> int:
    if kind == "int32":
        return int(builder.CreateNumpyVector(np.array(values, "<i4")))
    offsets = [_write_object(builder, kind, value) for value in values]
    builder.StartVector(4, len(offsets), 4)
    for offset in reversed(offsets):
        builder.PrependUOffsetTRelative(offset)
    return int(builder.EndVector())
