"""Where the tests of a run come from: a folder, or the generator."""

import glob
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Protocol

from tosavec.schemas.errors import BadInput, blaming
from tosavec.schemas.profiles import TIERS
from tosavec.schemas.selection import Facts, Selection
from tosavec.schemas.spec import version_in_name
from tosavec.schemas.suite.manifest import Suite, folder_name, names_apart, open_suite, path_name
from tosavec.schemas.suite.testcase import RECIPE_FILE, Test, stored_checksum
from tosavec.verify.loading import read_facts, read_test


class Source(Protocol):
    """A small, picklable stand-in for a test. The generator's Case is one too."""

    @property
    def name(self) -> str: ...

    @property
    def path(self) -> str:
        """The test's folder, relative to its suite."""

    @property
    def facts(self) -> Facts:
        """Raises BadInput."""

    def load(self) -> Test:
        """The test with its data. Raises BadInput."""


@dataclass(frozen=True)
class Stored:
    root: Path
    path: str
    unique_name: str = ""
    """Its name in its suite, if that is not its folder's."""
    problem: str = ""
    """Why no test can be reached there."""
    is_generated: bool = False
    """Whether its suite lists it as a test of ours."""
    level: str | None = None
    """The level to hold it to, in place of its own."""
    checksum: int | None = None
    """What its suite recorded when it wrote the test."""

    @property
    def folder(self) -> Path:
        return self.root / self.path

    @property
    def name(self) -> str:
        if self.unique_name:
            return self.unique_name
        return folder_name(self.path) if self.path != "." else self.root.resolve().name

    @property
    def facts(self) -> Facts:
        return read_facts(self.folder, with_dtypes=True)

    def load(self) -> Test:
        if self.problem:
            raise BadInput(f"{self.folder}: {self.problem}")
        folder = self.folder
        test = read_test(folder)
        if self.level:
            graph = replace(test.graph, spec=test.graph.spec.at_level(self.level))
            test = replace(test, graph=graph)
        if self.is_generated and not test.recipe:
            raise BadInput(f"{folder / RECIPE_FILE}: no such file; generate the suite again")
        if not test.recipe:
            return test
        if self.checksum is not None and self.checksum == stored_checksum(test, folder):
            return test
        # Arm's tests, and ours that are as they were written, do not wait for these.
        from tosavec.generator.authenticity import check_data, marked_if_edited
        from tosavec.generator.output.lazy import completed

        if test.lazy:
            return marked_if_edited(completed(test, folder))
        with blaming(folder):
            check_data(test)
        return marked_if_edited(test)


def select(suite: Suite, selection: Selection) -> list[Stored]:
    folders = [(Stored(suite.root, path).name, path) for path in suite.tests]
    ours = set(suite.manifest.tests if suite.manifest else ())
    checksums = suite.manifest.checksums if suite.manifest else {}
    stored = [
        Stored(
            suite.root,
            path,
            unique_name=name,
            problem=suite.unreachable.get(path, ""),
            is_generated=path in ours,
            level=selection.level,
            checksum=checksums.get(name),
        )
        for name, path in zip(names_apart(folders), suite.tests, strict=True)
    ]
    chosen = _named(stored, folders, selection.k) if selection.k else stored
    by_facts = replace(selection, k=())
    if by_facts.needs_facts:
        chosen = [test for test in chosen if test.problem or _matches(test, by_facts)]
    if not chosen:
        raise selection.nothing_selected((test.name for test in stored), are_stored=True)
    return list(selection.take_shard(chosen))


def _named(tests: list[Stored], folders: list[tuple[str, str]], k: tuple[str, ...]) -> list[Stored]:
    """A pattern with a slash is for the test's path, and any other for its folder's name."""
    for_paths = [pattern for pattern in k if "/" in pattern]
    for_names = Selection(k=tuple(pattern for pattern in k if "/" not in pattern))
    matched = {
        test
        for test, (name, path) in zip(tests, folders, strict=True)
        if (for_names.k and for_names.matches_name(name))
        or any(fnmatchcase(path_name(path), pattern) for pattern in for_paths)
    }
    # Unless each pattern spells a test that was found, an unreachable place may hide a match.
    is_complete = set(k) <= {glob.escape(test.name) for test in matched}
    return [test for test in tests if test in matched or (test.problem and not is_complete)]


def _matches(test: Stored, selection: Selection) -> bool:
    try:
        facts = read_facts(test.folder, with_dtypes=bool(selection.dtype or selection.tosa_version))
    except BadInput:
        return True  # a damaged test must show up as an error, not vanish
    return selection.matches(facts)


def find_one(test: Path) -> Source:
    """The test in that folder, or the built-in test of that name."""
    if not test.exists() and len(test.parts) == 1:
        from tosavec.generator.planning import plan

        version = version_in_name(test.name)
        return plan(
            Selection(k=(glob.escape(test.name),), tier=TIERS[-1], tosa_version=version)
        ).cases[0]
    suite = open_suite(test)
    if len(suite.tests) > 1:
        example = suite.root / suite.tests[0]
        raise BadInput(f"{test} holds {len(suite.tests)} tests; name one, such as {example}")
    return select(suite, Selection())[0]
