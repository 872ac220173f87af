"""suite.json, and finding the tests in a folder."""

import os
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

from msgspec import Struct

from tosavec.schemas import TOOL_VERSION
from tosavec.schemas.errors import BadInput
from tosavec.schemas.jsonfile import read_record
from tosavec.schemas.spec import DEFAULT_SPEC
from tosavec.schemas.suite.descriptor import DESCRIPTOR_FILE

SUITE_FORMAT = 1
SUITE_FILE = "suite.json"
UNFINISHED_FILE = "suite.unfinished.json"
"""Stands in for suite.json while tests are being written, and after an interruption."""


class Provenance(Struct, frozen=True, kw_only=True):
    """Everything that decides a suite's bytes."""

    tool_version: str = TOOL_VERSION
    spec_version: str = str(DEFAULT_SPEC.version)
    seed: int
    selection: dict[str, tuple[str, ...]]
    ops_info_digest: str
    builtin_ops_info: bool
    """Whether the profiles are the built-in ones, unchanged by edits or generator flags."""


class Manifest(Provenance, frozen=True, kw_only=True):
    format: int = SUITE_FORMAT
    expected: bool = False
    emit: tuple[str, ...] = ()
    tests: tuple[str, ...]
    """The test folders, relative to the suite. Only in these are any files ours."""
    checksums: dict[str, int] = {}
    """By name, of each complete test. One that still matches needs no check against its recipe."""

    @property
    def provenance(self) -> Provenance:
        return Provenance(**{name: getattr(self, name) for name in Provenance.__struct_fields__})


def read_manifest(path: Path) -> Manifest:
    manifest = read_record(path, Manifest)
    if manifest.format > SUITE_FORMAT:
        raise BadInput(f"{path}: suite format {manifest.format} needs a newer tosavec")
    for test in manifest.tests:
        if ".." in test or ":" in test or test[:1] in "/\\":
            parts = PureWindowsPath(test)
            if parts.anchor or ".." in parts.parts or not test:
                raise BadInput(f"{path}: the test {test!r} lies outside the suite")
    return manifest


@dataclass(frozen=True)
class Suite:
    """A folder of tests, ours or Arm's, or a single test's folder."""

    root: Path
    tests: tuple[str, ...]
    """Relative to the root; "." for a single test."""
    manifest: Manifest | None
    unreachable: dict[str, str]
    """The places among `tests` that may hide some, each with the reason."""


def open_suite(path: Path) -> Suite:
    root = path.parent if path.name in (DESCRIPTOR_FILE, SUITE_FILE) else path
    if not root.is_dir():
        hint = "; for a model, use `check` or --from-model" if root.suffix == ".tosa" else ""
        raise BadInput(f"{root}: {'not a' if root.exists() else 'no such'} folder{hint}")
    found, listed, unreachable = set[str](), set[str](), dict[str, str]()
    manifest = None
    for relative, files in _walk(root, unreachable):
        if _is_test(files):
            found.add(relative)
        if UNFINISHED_FILE in files:
            raise BadInput(f"{root / relative}: this suite was not finished; generate it again")
        if SUITE_FILE in files:
            inner = read_manifest(root / relative / SUITE_FILE)
            listed.update(f"{relative}/{test}".removeprefix("./") for test in inner.tests)
            manifest = inner if relative == "." else manifest
    if "." in unreachable:
        raise BadInput(f"{root}: {unreachable['.']}")
    # A test that a suite lists keeps that path, though the walk came to it by another.
    elsewhere = {os.path.realpath(root / test) for test in listed - found}
    if elsewhere:
        found = {test for test in found - listed if os.path.realpath(root / test) not in elsewhere}
    tests = found | listed | unreachable.keys()
    if not tests:
        raise BadInput(f"{root}: no test here: no folder holds a {DESCRIPTOR_FILE}")
    ordered = sorted(tests, key=lambda test: (folder_name(test), test))
    return Suite(root, tuple(ordered), manifest, unreachable)


def folder_name(path: str) -> str:
    return path.rpartition("/")[2]


def names_apart(tests: Sequence[tuple[str, str]]) -> list[str]:
    """A name for each (folder's name, path). Tests that share theirs go by their paths.

    Those always have a slash. Letter case sets no names apart, because -k ignores it.
    """
    counts = Counter(name.lower() for name, _ in tests)
    return [name if counts[name.lower()] == 1 else path_name(path) for name, path in tests]


def path_name(path: str) -> str:
    return path if "/" in path else f"./{path}"


def _is_test(files: list[str]) -> bool:
    return any(file.lower().startswith(DESCRIPTOR_FILE) for file in files)  # misnamed: an error


def _walk(root: Path, unreachable: dict[str, str]) -> Iterator[tuple[str, list[str]]]:
    """Each folder once, with its files. Links come last, so a folder goes by its own path."""
    top = os.path.realpath(root)
    pending, seen = deque([(".", top)]), set[str]()
    while pending:
        relative, real = pending.popleft()
        if real in seen:
            continue
        seen.add(real)
        try:
            entries = sorted(os.scandir(real), key=lambda entry: entry.name)
        except OSError as error:
            unreachable[relative] = f"this folder cannot be read: {error.strerror}"
            continue
        files, broken = [], {}
        for entry in entries:
            inner = entry.name if relative == "." else f"{relative}/{entry.name}"
            if entry.name == "conformance_build":
                continue  # Arm's generator leaves its unselected candidates there
            if entry.is_dir(follow_symlinks=False):
                pending.appendleft((inner, entry.path))
            elif entry.is_symlink() and os.path.isdir(entry):
                target = os.path.realpath(entry)
                if any(Path(place).is_relative_to(target) for place in (real, top)):
                    unreachable[inner] = f"this link loops: it leads up to {target}"
                else:
                    pending.append((inner, target))
            else:
                files.append(entry.name)
                if entry.is_symlink() and not os.path.exists(entry):
                    broken[inner] = f"this link to {os.readlink(entry)} leads nowhere"
        if not _is_test(files):  # a test names its own missing files
            unreachable |= broken
        yield relative, files
