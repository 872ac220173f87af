"""What `run --results` keeps of a test: the answer, and a receipt for `verify` to check it by."""

import zlib
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from tosavec.runner.backends.protocol import Rejected
from tosavec.runner.outputs import RECEIPT_FILE, answer_files, write_outputs
from tosavec.schemas.errors import BadInput, blaming
from tosavec.schemas.files import write_file
from tosavec.schemas.formats.dtypes import Array
from tosavec.schemas.jsonfile import read_record, to_json
from tosavec.schemas.results import Result, Status
from tosavec.schemas.suite.testcase import REJECTED_FILE, Test, data_checksum


class Receipt(Struct, frozen=True):
    test: int
    """A checksum of the graph and the inputs that ran."""
    answer: int
    """A checksum of the files that `run` kept."""
    status: Status
    message: str


def keep(test: Test, folder: Path, answer: list[Array] | Exception, result: Result) -> None:
    """Write the outputs or the refusal, if the answer is either, and the receipt."""
    with blaming(folder):
        folder.mkdir(parents=True, exist_ok=True)
        if isinstance(answer, Rejected):
            write_file(folder / REJECTED_FILE, f"{answer}\n".encode(errors="replace"))
        elif isinstance(answer, list) and not test.negative:
            write_outputs(test, folder, answer)
        ran, kept = data_checksum(test), _checksum(answer_files(test, folder))
        write_file(
            folder / RECEIPT_FILE, to_json(Receipt(ran, kept, result.status, result.message))
        )


def read_receipt(test: Test, folder: Path, answers: Sequence[Path]) -> Receipt | None:
    """The receipt, where it and not the outputs must say how the test went.

    It is void once the files of the answer have been replaced. Raises BadInput if they belong to
    another test of the same name.
    """
    if not (folder / RECEIPT_FILE).exists():
        return None
    receipt = read_record(folder / RECEIPT_FILE, Receipt)
    has_outputs = any(path.name != REJECTED_FILE for path in answers)
    is_for_test = receipt.test == data_checksum(test)
    if (is_for_test and has_outputs) or receipt.answer != _checksum(answers):
        return None
    if not is_for_test:
        raise BadInput(
            f"{folder}: `tosavec run` wrote this for another graph or other inputs, as from "
            "another seed or suite; run this suite again"
        )
    return receipt


def _checksum(paths: Sequence[Path]) -> int:
    checksum = 0
    for path in paths:
        with blaming(path), path.open("rb", buffering=0) as file:
            while piece := file.read(1 << 20):
                checksum = zlib.crc32(piece, checksum)
    return checksum
