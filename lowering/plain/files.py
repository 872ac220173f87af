"""A test's lines as text with files for `$readmemh`, and as a C99 header."""

import binascii
import hashlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from tosavec.lowering.plain.lines import Lines, Value
from tosavec.schemas.formats.dtypes import Array

INCLUDE_FOLDER = Path(__file__).resolve().with_name("include")
"""The C headers that read these files, drive a model and grade it."""
TEXT_FILE = "plain.txt"
HEADER_FILE = "plain.h"
PLAIN_NAMES = (
    r"plain\.(txt|h)|((set|block|node|input|output)\d+\.)+"
    r"(\w+\.)?(data|reference|low|high|flags|table)\.hex"
)

_BYTES_IN_ROW = 16
_HEADER_START = """\
/* One TOSA test, written by tosavec. TOSAVEC(node0_op) is the value of its key node0.op. */
#include <stdint.h>

#ifndef TOSAVEC_LINE
#define TOSAVEC_LINE
struct tosavec_line { const char *key, *value; const void *data; };
#endif
"""


def hex_files(lines: Lines) -> Iterator[tuple[str, bytes]]:
    """Names and contents. The text comes last, so that it never names a file that is missing."""
    owners = _owners(lines)
    text = []
    for key, value in lines.items():
        if owners.get(key) == key:
            yield f"{key}.hex", _hex_lines(value)
        spelled = f"{owners[key]}.hex" if key in owners else _spelled(value, " ")
        text.append(f"{key} {spelled}\n" if spelled else f"{key}\n")
    yield TEXT_FILE, "".join(text).encode()


def header(lines: Lines) -> Iterator[bytes | memoryview]:
    """Its parts. Several headers can share a source file, as each has a prefix of its own."""
    # A test's name may be longer than the 63 characters that count in an identifier.
    prefix = "tosavec_" + hashlib.sha256(str(lines["name"]).encode()).hexdigest()[:12]
    names = {key: f"{prefix}_{key.replace('.', '_')}" for key in lines}
    owners = _owners(lines)
    yield f"{_HEADER_START}\n#undef TOSAVEC\n#define TOSAVEC(key) {prefix}_##key\n\n".encode()
    table = [f"\nstatic const struct tosavec_line {prefix}_lines[] = {{"]
    for key, value in lines.items():
        if key in owners:
            literal = names[owners[key]]
            table.append(f'    {{"{key}", "{owners[key]}.hex", {literal}}},')
        else:
            literal = f'"{value}"' if isinstance(value, str) else _spelled(value, ", ")
            table.append(f'    {{"{key}", "{_spelled(value, " ")}", 0}},')
        if owners.get(key) == key:
            yield from _c_array(names[key], value)
        else:
            yield f"#define {names[key]} {literal}\n".encode()
    yield "\n".join([*table, "    {0, 0, 0}", "};\n"]).encode()


def _owners(lines: Lines) -> dict[str, str]:
    """For each key that holds an array, the first key that holds it."""
    first: dict[int, str] = {}
    arrays = ((key, value) for key, value in lines.items() if isinstance(value, np.ndarray))
    return {key: first.setdefault(id(array), key) for key, array in arrays}


def _spelled(value: Value, separator: str) -> str:
    return separator.join(map(str, value)) if isinstance(value, tuple) else str(value)


def _hex_lines(stored: Array) -> bytes:
    """The bits of each value on a line, in as many bytes as its storage has."""
    width = stored.itemsize
    big_endian = stored.ravel().view(f"u{width}").astype(f">u{width}", copy=False)
    return binascii.hexlify(big_endian.data, "\n", width) + b"\n" if stored.size else b""


def _c_array(name: str, stored: Array) -> Iterator[bytes | memoryview]:
    """Unsigned bit patterns, because C has no literal for a NaN's payload or for most types."""
    width = stored.itemsize
    values = stored if stored.size else np.zeros(1, stored.dtype)  # C has no empty array
    digits = np.frombuffer(_hex_lines(values), np.uint8).reshape(values.size, -1)
    cells = np.tile(np.frombuffer(b" 0x" + b"00" * width + b",", np.uint8), (values.size, 1))
    cells[:, 3:-1] = digits[:, :-1]
    cells[:: _BYTES_IN_ROW // width, 0] = ord("\n")
    yield f"static const uint{8 * width}_t {name}[] = {{".encode()
    yield cells.data
    yield b"\n};\n"
