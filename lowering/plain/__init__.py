"""A test as `key value` lines and arrays of bits, for C models and Verilog benches."""

from pathlib import Path

from tosavec.lowering.plain.files import hex_files
from tosavec.lowering.plain.lines import lines_of
from tosavec.schemas.suite.testcase import Test


def write_plain(test: Test, folder: Path) -> None:
    """The files that an implementation needs to run the test: all but the allowed values."""
    for name, content in hex_files(lines_of(test)):
        (folder / name).write_bytes(content)
