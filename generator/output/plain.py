"""A test's plain form with its allowed values, so that a bench can grade itself."""

from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

import numpy as np

from tosavec.generator.output.allowed import allowed_lines
from tosavec.lowering.plain.files import HEADER_FILE, header, hex_files
from tosavec.lowering.plain.lines import Lines, lines_of, under
from tosavec.operators.execution.races import racing_variable
from tosavec.schemas.files import write_file
from tosavec.schemas.suite.bundles import is_bundle
from tosavec.schemas.suite.compliance import Mode
from tosavec.schemas.suite.testcase import Test
from tosavec.verify.checks.statistics import Statistics
from tosavec.verify.oracles.oracle import readings
from tosavec.verify.oracles.record import Oracle

PLAIN_FORMS = ("c", "hex")


def write_plain_forms(test: Test, folder: Path, forms: Collection[str]) -> None:
    lines = lines_of(test) | _grading(test)
    if "c" in forms:
        write_file(folder / HEADER_FILE, *header(lines))
    if "hex" in forms:
        for name, content in hex_files(lines):
            write_file(folder / name, content)


def _grading(test: Test) -> Lines:
    """`undecided` says why a bench that finds nothing wrong still cannot call the test passed."""
    if test.negative:
        return {"sets": 0, "undecided": "a refusal counts only if a valid graph like it runs"}
    if racing_variable(test.graph):
        return {"sets": 0, "undecided": "the result depends on the order of the operators"}
    choices = list(readings(test))
    sets: list[Lines] = []
    for new in map(_one_set, choices):
        if not any(_are_same(new, known) for known in sets):
            sets.append(new)
    lines: Lines = {"sets": len(sets)}
    if reason := next(_reasons_for_no_pass(choices[0]), None):
        lines["undecided"] = reason
    if is_bundle(test):  # each call may flush subnormals or not, and so meet a set of its own
        lines["call_outputs"] = tuple(len(call.outputs) for call in test.graph.operations)
    for number, allowed in enumerate(sets):
        lines |= under(f"set{number}", allowed)
    return lines


def _one_set(oracles: Sequence[Oracle]) -> Lines:
    lines: Lines = {}
    for position, oracle in enumerate(oracles):
        lines |= under(f"output{position}", allowed_lines(oracle, oracles))
    return lines


def _are_same(first: Lines, second: Lines) -> bool:
    pairs = ((np.asarray(first[key]), np.asarray(second[key])) for key in first)
    return first.keys() == second.keys() and all(a.tobytes() == b.tobytes() for a, b in pairs)


def _reasons_for_no_pass(oracles: Sequence[Oracle]) -> Iterator[str]:
    for oracle in oracles:
        if oracle.bluntness():
            yield "the allowed values are too wide to tell a right result from a wrong one"
        info = oracle.compliance.dot_product_info
        if info and oracle.compliance.kind is Mode.DOT_PRODUCT:
            assert info.abs_bound is not None  # only the tests of other tools lack it
            count, error = oracle.tensor.size, float(info.abs_bound)
            # The limits matter only if the worst errors that the elements may have would break one.
            if Statistics(info, count, count * error, count * error**2).broken:
                yield "the variance and the bias of a dot product's errors have limits too"
