"""Reads ops_info profiles: the built-in ones, a file, or a folder of files."""

import hashlib
import json
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from tosavec import ops_info
from tosavec.generator.profiles import arm
from tosavec.generator.profiles.additions import with_additions
from tosavec.operators import Operator, operators_for
from tosavec.ops_info import FOLDER_1_1
from tosavec.schemas.errors import BadInput, choose
from tosavec.schemas.files import write_file
from tosavec.schemas.ops_info import SCHEMA_FILE, Entry, admits
from tosavec.schemas.ops_info.findings import Findings, Place
from tosavec.schemas.ops_info.graphs import GRAPHS_FOLDER, GraphFile
from tosavec.schemas.ops_info.handwritten import read_as, read_document
from tosavec.schemas.spec import TOSA_1_1, Spec
from tosavec.schemas.suite.manifest import SUITE_FILE, UNFINISHED_FILE, read_manifest

SCHEMA_SUFFIX = ".schema.json"
_GRAPH_KEYS = GraphFile.__struct_fields__


@dataclass(frozen=True)
class OperatorEntry:
    """What a profile says about one operator, and the specification that it is read for."""

    operator: Operator
    record: Entry
    place: Place
    spec: Spec


@dataclass(frozen=True)
class GraphProfile:
    """What a file says about graph tests."""

    content: GraphFile
    place: Place
    spec: Spec


@dataclass(frozen=True)
class Profiles:
    entries: Sequence[OperatorEntry]
    graphs: Sequence[GraphProfile]

    def digest(self) -> str:
        """Depends on what the profiles say, not on their layout, their files or letter case."""
        records = [[entry.operator.name, entry.record] for entry in self.entries]
        records += [[graphs.content] for graphs in self.graphs]
        texts = [json.dumps(msgspec.to_builtins(record)) for record in records]
        return hashlib.sha256("".join(sorted(texts)).lower().encode()).hexdigest()[:16]

    def is_builtin(self, spec: Spec) -> bool:
        described = {entry.operator for entry in self.entries}
        is_complete = len(described) == sum(1 for op in operators_for(spec).values() if op.family)
        return is_complete and self.digest() == read_profiles(None, spec, Findings()).digest()


def profile_files(path: Path) -> list[Path]:
    """In a folder, hidden files, schemas and the list of a suite made there are no profiles."""
    if not path.is_dir():
        return [path]
    graphs = path / GRAPHS_FOLDER
    files = [*path.iterdir(), *(graphs.iterdir() if graphs.is_dir() else ())]
    names = {file: file.name.lower() for file in sorted(files)}
    return [
        file
        for file, name in names.items()
        if name.endswith(".json") and not name.endswith(SCHEMA_SUFFIX) and name[0] != "."
        if not (name in (SUITE_FILE, UNFINISHED_FILE) and _is_manifest(file))
    ]


def _is_manifest(file: Path) -> bool:
    with suppress(BadInput):
        return bool(read_manifest(file))
    return False


def read_profiles(path: Path | None, spec: Spec, findings: Findings) -> Profiles:
    """What can be read. What is wrong with the files goes to `findings`."""
    path = path or ops_info.FOLDER
    entries, graphs = _read_files(profile_files(path), spec, findings)
    for entry in entries:
        if entry.record.like is not None:
            (entry.place / "like").fail(f"only an entry in the folder {FOLDER_1_1} can have this")
    if spec.has(TOSA_1_1) and (path / FOLDER_1_1).is_dir():
        additions, own_graphs = _read_files(profile_files(path / FOLDER_1_1), spec, findings)
        entries, graphs = with_additions(entries, additions), own_graphs or graphs
    if not (entries or graphs or findings.mistakes):
        cause = f"{path}: no operator of TOSA {spec.version} is described here"
        raise BadInput("\n".join([cause, *findings.notes()]))
    return Profiles(entries, graphs)


def _read_files(
    files: Sequence[Path], spec: Spec, findings: Findings
) -> tuple[list[OperatorEntry], list[GraphProfile]]:
    entries: dict[Operator, OperatorEntry] = {}
    graphs = []
    for file in files:
        place = Place(findings, str(file))
        document = {k: v for k, v in _read_file(file, place).items() if k.lower() != "$schema"}
        if about_graphs := {k: document.pop(k) for k in list(document) if k.lower() in _GRAPH_KEYS}:
            graphs.append(GraphProfile(read_as(about_graphs, GraphFile, place), place, spec))
        for key, value in document.items():
            if entry := _read_entry(key, value, place / key, spec):
                first = entries.setdefault(entry.operator, entry)
                if first.place.file != place.file:
                    entry.place.give_up(f"{first.place.file} describes this operator too")
    return list(entries.values()), graphs


def _read_file(file: Path, place: Place) -> dict[str, Any]:
    with Place(place.findings, "").checking():  # the error names the file
        document = read_document(file, place)
        if isinstance(document, dict):
            return document
        place.give_up("a profile is an object with an entry for each operator")
    return {}


def _read_entry(key: str, value: Any, place: Place, spec: Spec) -> OperatorEntry | None:
    record = None if arm.is_other_operator(key.upper(), spec) else read_as(value, Entry, place)
    try:
        if not record or not admits(spec, record.from_version, record.to_version):
            place.skip(f"skipped operators outside TOSA {spec.version}", key.lower())
            return None
        names = [
            *map(str.lower, operators_for(spec)),
            *_GRAPH_KEYS,
        ]  # the latter only to suggest one
        operator = operators_for(spec)[choose(key, names, "operator").upper()]
    except BadInput as error:
        place.give_up(str(error))
        return None
    if operator.family:
        return OperatorEntry(operator, record, place, spec)
    if record.generation and arm.wrote(record.generation.values()):
        place.skip("skipped operators that have no tests of their own", key.lower())
    else:
        place.fail(f"{operator.name} has no tests of its own")
    return None


def copy_builtin(folder: Path) -> int:
    """Copy the built-in profiles and their schema. Returns how many profiles there are."""
    files = profile_files(ops_info.FOLDER) + profile_files(ops_info.FOLDER / FOLDER_1_1)
    copies = {
        folder / file.relative_to(ops_info.FOLDER): _beside_its_schema(file.read_bytes())
        for file in files
    }
    copies[folder / SCHEMA_FILE.name] = SCHEMA_FILE.read_bytes()
    taken = [path for path in copies if os.path.lexists(path)]
    # An init that stopped half way left some exact copies, which the next one completes.
    edited = [path for path in taken if not path.is_file() or path.read_bytes() != copies[path]]
    if edited or len(taken) == len(copies):
        first = (edited or taken)[0]
        raise BadInput(f"{first} exists, and init overwrites nothing; choose another folder")
    for inner in {path.parent for path in copies}:
        inner.mkdir(parents=True, exist_ok=True)
    for path in copies.keys() - taken:
        write_file(path, copies[path])
    return len(files)


def _beside_its_schema(profile: bytes) -> bytes:
    """A copy has its schema in its own top folder."""
    return profile.replace(b"../../schemas/", b"../").replace(b'"../schemas/', b'"./')
