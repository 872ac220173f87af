"""desc.json, which names a test's files and says how its outputs are graded."""

import re
from functools import lru_cache
from pathlib import Path, PureWindowsPath
from typing import Any, get_args, get_origin

from msgspec import structs

from tosavec.schemas.errors import BadInput, blaming
from tosavec.schemas.jsonfile import read_record, without_duplicates
from tosavec.schemas.suite.compliance import Compliance, Record

DESCRIPTOR_FILE = "desc.json"
DESCRIPTOR_VERSION = "1.2"


class Requirements(Record, frozen=True):
    profiles_supported: tuple[str, ...]
    """Any one of these suffices."""
    extensions_required: tuple[str, ...] = ()
    bounds_file_required: bool | None = None


class Details(Record, frozen=True):
    operator: str
    output_types: tuple[str, ...]
    output_shapes: tuple[tuple[int, ...], ...]
    accumulator_types: tuple[str, ...] = ()
    ERRORIF: str | None = None
    """The rule that a negative test breaks."""
    oversize: object = None


class ComplianceTable(Record, frozen=True):
    tensors: dict[str, Compliance]
    version: str = ""


class Meta(Record, frozen=True):
    compliance: ComplianceTable | None = None
    data_gen: dict[str, object] | None = None


class Descriptor(Record, frozen=True):
    tosa_file: str
    ifm_name: tuple[str, ...]
    ifm_file: tuple[str, ...]
    ofm_name: tuple[str, ...]
    ofm_file: tuple[str, ...]
    version: str = ""
    expected_failure: bool | None = None
    expected_failure_desc: str | None = None
    tag: tuple[str, ...] = ()
    test_requirements: Requirements | None = None
    test_details: Details | None = None
    meta: Meta = Meta()

    def compliance(self, output: str) -> Compliance | None:
        return self.meta.compliance.tensors.get(output) if self.meta.compliance else None


def read_descriptor(path: Path) -> Descriptor:
    descriptor = read_record(path, Descriptor, _known_keys)
    if descriptor.meta.data_gen and descriptor.ofm_file == descriptor.ifm_file == ("const-0.npy",):
        # A lazy CONST test of Arm's. Its data must not be taken for an implementation's output.
        descriptor = structs.replace(descriptor, ofm_file=("result-0.npy",))
    with blaming(path):
        _check(descriptor)
    return descriptor


def _known_keys(value: Any, kind: Any = Descriptor) -> Any:
    """Keys in any letter case count. Those that other tools add do not."""
    if not isinstance(value, dict):
        return value
    for option in (kind, *get_args(kind)):
        if get_origin(option) is dict:
            return {key: _known_keys(item, get_args(option)[1]) for key, item in value.items()}
        if isinstance(option, type) and issubclass(option, Record):
            fields = {field.name.lower(): field for field in structs.fields(option)}
            known = [(fields[k.lower()], item) for k, item in value.items() if k.lower() in fields]
            pairs = [(field.name, _known_keys(item, field.type)) for field, item in known]
            return without_duplicates(pairs)
    return value


def _check(descriptor: Descriptor) -> None:
    for side, names, files in (
        ("ifm", descriptor.ifm_name, descriptor.ifm_file),
        ("ofm", descriptor.ofm_name, descriptor.ofm_file),
    ):
        if len(names) != len(files):
            raise BadInput(f"{side}_name has {len(names)} entries, but {side}_file {len(files)}")
    if not descriptor.ofm_name and not descriptor.expected_failure:
        raise BadInput("ofm_name is empty, so there is nothing to grade")
    own = (DESCRIPTOR_FILE, descriptor.tosa_file, *descriptor.ifm_file)
    _check_files(own, descriptor.ofm_file)
    for name in descriptor.ofm_name:
        if compliance := descriptor.compliance(name):
            _ = compliance.kind


@lru_cache(maxsize=256)  # the tests of a suite share a few sets of names
def _check_files(own: tuple[str, ...], ofm_file: tuple[str, ...]) -> None:
    for file in own + ofm_file:
        if re.search("[\0\ud800-\udfff]", file):
            raise BadInput(f"{file!r} holds a character that no file name has")
    # A Windows path splits at either slash and ignores case, so a suite is safe on any system.
    outputs = [PureWindowsPath(file) for file in ofm_file]
    for file, path in zip(ofm_file, outputs, strict=True):
        if path.anchor or ".." in path.parts or not path.name:
            raise BadInput(f"ofm_file {file!r} is not a file inside the test's folder")
    if len(set(outputs)) < len(outputs):
        raise BadInput("ofm_file names one file twice")
    if set(outputs) & set(map(PureWindowsPath, own)):
        raise BadInput("ofm_file names one of the test's own files")
