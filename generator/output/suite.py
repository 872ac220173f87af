"""Writes a suite's folder, and touches nothing there that is not its own."""

import contextlib
import os
import re
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from msgspec import structs

from tosavec.generator.authenticity import check_data, marked_if_edited
from tosavec.generator.case import Case, Planned
from tosavec.generator.output.extras import EXPECTED_FOLDER, write_extras
from tosavec.generator.output.lazy import LAZY_GRAPH_FILE, completed, is_lazy, write_data
from tosavec.generator.planning import Plan
from tosavec.lowering.forms import check_form
from tosavec.lowering.plain.files import PLAIN_NAMES
from tosavec.schemas import TOOL_VERSION
from tosavec.schemas.errors import BadInput, blaming
from tosavec.schemas.files import locked, nearest_existing, remove_drafts, write_file
from tosavec.schemas.jsonfile import to_json
from tosavec.schemas.suite.manifest import (
    SUITE_FILE,
    UNFINISHED_FILE,
    Manifest,
    folder_name,
    open_suite,
    read_manifest,
)
from tosavec.schemas.suite.testcase import read_outline, stored_checksum, write_test
from tosavec.verify.arm_lazy import write_absent_inputs
from tosavec.verify.loading import read_test

ForEach = Callable[[Callable[[Any], Any], Sequence[Any]], list[Any]]
"""Calls a picklable function on each item, in any order and any process, for its answers."""
Checksums = dict[str, int]

_OURS = re.compile(
    r"desc\.json|recipe\.json|lazy\.tosa|test\.(tosa|mlir|onnx)|input-\d+(_scale)?\.npy"
    f"|{PLAIN_NAMES}"
)
_OURS_EXPECTED = re.compile(r"result-\d+(_scale)?(\.flushed2?)?(\.low|\.high|\.flags)?\.npy")


def _in_turn(work: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
    return list(map(work, items))


def write_suite(
    plan: Plan,
    out: Path,
    lazy: bool = False,
    expected: bool = False,
    emit: tuple[str, ...] = (),
    for_each: ForEach = _in_turn,
) -> None:
    """suite.json appears last. Until then another file lists the folders that are ours."""
    tests = tuple(case.path for case in plan.cases)
    manifest = Manifest(
        **structs.asdict(plan.provenance), expected=expected, emit=emit, tests=tests
    )
    for form in () if lazy else emit:
        check_form(form)
    with contextlib.ExitStack() as stack:
        with blaming(out):
            out.mkdir(parents=True, exist_ok=True)
            stack.enter_context(locked(out, wait=False))
            old = _replaceable_tests(out, manifest)
        if old and not lazy and not manifest.builtin_ops_info:
            # Values that a profile fixes may break a rule, and planning tries only the small tests.
            for_each(
                _try_making, [c for c in plan.cases if not isinstance(c, Case) or c.recipe.fixed]
            )
        with blaming(out):
            both = structs.replace(manifest, tests=tuple(sorted(old.union(tests))))
            for name in (UNFINISHED_FILE, SUITE_FILE):
                remove_drafts(out, name)
            write_file(out / UNFINISHED_FILE, to_json(both))
            (out / SUITE_FILE).unlink(missing_ok=True)
            for path in old:
                _remove(out, path)
        checksums = for_each(_Writer(out, expected, emit, lazy).generate, plan.cases)
        with blaming(out):
            write_file(out / SUITE_FILE, to_json(_with_checksums(manifest, checksums)))
            (out / UNFINISHED_FILE).unlink()


def _with_checksums(manifest: Manifest, new: Iterable[Checksums]) -> Manifest:
    """They are in the order of the tests, whichever was written first."""
    known = manifest.checksums | {name: value for some in new for name, value in some.items()}
    names = (name for name in map(folder_name, manifest.tests) if name in known)
    return structs.replace(manifest, checksums={name: known[name] for name in names})


def _try_making(case: Planned) -> None:
    case.load()


def _replaceable_tests(out: Path, new: Manifest) -> set[str]:
    """The tests that are there now. Raises BadInput if anything is in the new suite's way."""
    before = _manifests(out)
    old = {test for manifest in before for test in manifest.tests}
    for manifest in before:
        _refuse_stale_outputs(out, manifest, new)
    groups = set(os.listdir(out))  # in a new folder, no test needs a look
    for path in sorted(path for path in set(new.tests) - old if path.partition("/")[0] in groups):
        for file in _our_names(out / path):
            raise BadInput(f"{file} is in the way, and tosavec did not write it")
    for path in sorted(old.union(new.tests)) if old else ():
        folder = nearest_existing(out / path / EXPECTED_FOLDER)
        if not os.access(folder, os.W_OK):
            raise BadInput(f"{folder} cannot be written")
    return old


def _manifests(out: Path) -> list[Manifest]:
    try:
        lists = [out / name for name in (SUITE_FILE, UNFINISHED_FILE) if (out / name).exists()]
        return [read_manifest(path) for path in lists]
    except BadInput as error:
        raise BadInput(f"holds a list of tests that tosavec cannot replace: {error}") from None


def _refuse_stale_outputs(out: Path, old: Manifest, new: Manifest) -> None:
    """Outputs that are left beside new inputs would be graded against them."""
    if len({(m.seed, m.ops_info_digest, m.tool_version) for m in (old, new)}) > 1:
        for path in sorted(set(old.tests) & set(new.tests)):
            for file in sorted((out / path).glob("result-*")):
                raise BadInput(
                    f"{file} is an output for another seed, ops_info or version of this suite; "
                    "move the outputs away, or generate into a new folder"
                )


def _places(folder: Path) -> list[Path]:
    """Where we write a test's files, the innermost folders first."""
    expected = folder / EXPECTED_FOLDER
    return [*expected.glob("invocation-*/"), expected, folder]


def _our_names(folder: Path) -> Iterator[Path]:
    """The files in a test's folder that have the names which we write."""
    for place in _places(folder):
        pattern = _OURS if place == folder else _OURS_EXPECTED
        with contextlib.suppress(FileNotFoundError):
            yield from (place / name for name in os.listdir(place) if pattern.fullmatch(name))


def _remove(out: Path, path: str) -> None:
    """An old test's files, and the folders that this leaves empty."""
    for file in list(_our_names(out / path)):
        file.unlink()
    _remove_drafts(out / path)
    for folder in (*_places(out / path), *(out / above for above in Path(path).parents[:-1])):
        with contextlib.suppress(OSError):
            folder.rmdir()


def _remove_drafts(folder: Path) -> None:
    for place in _places(folder):
        remove_drafts(place)


@dataclass(frozen=True)
class _Writer:
    root: Path
    expected: bool = False
    emit: tuple[str, ...] = ()
    lazy: bool = False

    def generate(self, case: Planned) -> Checksums:
        test, folder = case.lazy() if self.lazy else case.load(), self.root / case.path
        with blaming(folder):
            if not test.lazy:
                write_extras(test, folder, self.expected, self.emit)
            checksum = write_test(test, folder)
        return {} if test.lazy else {folder.name: checksum}

    def materialize(self, path: str, unchecked: Container[str] = ()) -> Checksums:
        """`unchecked` has the names of the tests that lack a checksum."""
        folder = self.root / path
        test = complete = read_outline(folder)
        with blaming(folder):
            _remove_drafts(folder)
            if test.lazy:
                complete = completed(test, folder)
                write_extras(complete, folder, self.expected, self.emit)
                write_data(test, complete, folder)
            write_absent_inputs(test, folder)
            if (folder / LAZY_GRAPH_FILE).exists():
                (folder / LAZY_GRAPH_FILE).unlink()
        if test.name in unchecked:
            with contextlib.suppress(BadInput):  # grading says what is wrong with it
                if not test.lazy:  # an interrupted `materialize` wrote it
                    complete = read_test(folder)
                    check_data(complete)
                if marked_if_edited(complete) is complete:
                    return {test.name: stored_checksum(complete, folder)}
        return {}


def materialize_suite(path: Path, for_each: ForEach = _in_turn) -> int:
    """Give every lazy test its data. Returns how many tests there are."""
    suite = open_suite(path)
    by_home = defaultdict(list)
    for test in suite.tests:
        if test not in suite.unreachable:
            by_home[_home(suite.root / test)].append(test)
    for home, tests in by_home.items():
        with locked(home or suite.root, wait=True):
            if home:
                _materialize_in(home, suite.root, tests, for_each)
            else:
                for_each(_Writer(suite.root).materialize, tests)
    if suite.unreachable:
        problems = (f"{suite.root / place}: {why}" for place, why in suite.unreachable.items())
        raise BadInput("\n".join(problems))
    return len(suite.tests)


def _materialize_in(home: Path, root: Path, tests: Sequence[str], for_each: ForEach) -> None:
    manifest = read_manifest(home / SUITE_FILE)
    if manifest.emit and any(is_lazy(root / test) for test in tests):
        for form in manifest.emit:
            check_form(form)
    unchecked = set[str]()
    if manifest.tool_version == TOOL_VERSION:  # an older suite stays as its version wrote it
        unchecked = set(map(folder_name, manifest.tests)) - manifest.checksums.keys()
    writer = _Writer(root, manifest.expected, manifest.emit)
    checksums = for_each(partial(writer.materialize, unchecked=unchecked), tests)
    if any(checksums):
        with blaming(home):
            remove_drafts(home, SUITE_FILE)
            write_file(home / SUITE_FILE, to_json(_with_checksums(manifest, checksums)))


def _home(folder: Path) -> Path | None:
    """The suite that a test was generated into, which says what else to write with its data."""
    for spell in (os.path.realpath, os.path.abspath):
        place = spell(folder)
        for _ in ("operator", "group", "suite"):
            place = os.path.dirname(place)
            if any(os.path.exists(f"{place}/{name}") for name in (SUITE_FILE, UNFINISHED_FILE)):
                return Path(place)
    return None
