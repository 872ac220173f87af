"""From what happened to a test to its result record."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain

from msgspec import structs
from numpy.typing import ArrayLike

from tosavec.operators import OPERATORS
from tosavec.operators.facts import facts_of
from tosavec.operators.record import Role
from tosavec.runner.backends.protocol import Overwrote, Rejected
from tosavec.runner.calls import Answer, plain_error
from tosavec.runner.describe import call_heading, call_in_brief, graph_in_brief
from tosavec.runner.expectations import op_in_name
from tosavec.runner.outputs import MissingOutput
from tosavec.runner.sources import Source, Stored
from tosavec.runner.workers.work import Lost
from tosavec.schemas.errors import BadInput, Unsupported
from tosavec.schemas.graph import Graph
from tosavec.schemas.results import Failure, Result, Status
from tosavec.schemas.results.hints import worth_saying
from tosavec.schemas.selection import GRAPH
from tosavec.schemas.suite.bundles import failures_of, is_bundle, members_of
from tosavec.schemas.suite.testcase import EDITED_TAG, Test, read_outline
from tosavec.verify.grading import Verdict, check_defined, grade

_MAX_MESSAGE = 4000


def result(source: Source, test: Test | None, status: Status, message: str = "") -> Result:
    """`test` is None where it could not be read."""
    message = message[:_MAX_MESSAGE].encode(errors="backslashreplace").decode()
    if not test:
        return Result(source.name, op_in_name(source.name), status, message, source.path)
    facts = facts_of(test)
    record = Result(
        source.name,
        facts.op,
        status,
        message,
        source.path,
        facts.dtypes,
        facts.profiles,
        facts.extensions,
        facts.negative,
        edited_tolerance=EDITED_TAG in test.descriptor.tag,
        spec_version=facts.version,
    )
    if facts.op != GRAPH:
        return record
    return _with_graph(record, test)


def _with_graph(record: Result, test: Test) -> Result:
    return structs.replace(
        record,
        operators=_types_by_operator(test.graph),
        edges=_edges(test.graph),
        graph=() if record.status is Status.PASS else graph_in_brief(test),
    )


def _types_by_operator(graph: Graph) -> dict[str, tuple[str, ...]]:
    """A type is that of the first data input, as it is for a test of that operator alone."""
    types = defaultdict[str, set[str]](set)
    for block in graph.blocks.values():
        for node in block.nodes:
            if not node.is_constant:
                args = zip(OPERATORS[node.op].inputs, node.inputs, strict=False)
                data = [block.tensors.get(name) for arg, name in args if arg.role is Role.DATA]
                types[node.op].update(str(tensor.dtype) for tensor in data[:1] if tensor)
    return {op: tuple(sorted(names)) for op, names in types.items()}


def _edges(graph: Graph) -> tuple[tuple[str, str], ...]:
    edges = []
    for block in graph.blocks.values():
        nodes = [node for node in block.nodes if not node.is_constant]
        producers = {name: node.op for node in nodes for name in node.outputs}
        for node in nodes:
            edges += [(producers[name], node.op) for name in node.inputs if name in producers]
    return tuple(dict.fromkeys(edges))


def found(source: Source, answer: Result | Lost) -> Result:
    """An executor's answer as a result."""
    if not isinstance(answer, Lost):
        return answer
    test = None
    with suppress(Exception):  # the loss is the news; its name then has to describe the test
        test = read_outline(source.folder) if isinstance(source, Stored) else source.load()
    return result(source, test, Status.ERROR, answer.cause)


def raised(source: Source, test: Test | None, error: BaseException) -> Result:
    """What an exception means for the test that it arose in."""
    if isinstance(error, Unsupported):
        return result(source, test, Status.UNSUPPORTED, str(error))
    if isinstance(error, MissingOutput):
        return result(source, test, Status.MISSING, str(error))
    if isinstance(error, Overwrote):
        return result(source, test, Status.FAIL, f"the implementation overwrote its input {error}")
    return result(source, test, Status.ERROR, str(plain_error(error)))


def of_answer(source: Source, test: Test, answer: Answer, compile_only: bool = False) -> Result:
    if isinstance(answer, Rejected):
        record = rejected(source, test, str(answer))
    elif isinstance(answer, Exception):
        record = raised(source, test, answer)
    elif test.negative:
        record = accepted(source, test)
    elif compile_only:
        record = result(source, test, Status.PASS)
    elif test.sizes:
        record = _graded_at_each_size(source, test, answer)
    else:
        record = graded(source, test, answer)
    if test.sizes:
        record = _with_sizes(record, test)
    return structs.replace(record, compile_only=True) if compile_only else record


def rejected(source: Source, test: Test, reason: str = "") -> Result:
    if test.negative:
        return result(source, test, Status.PASS)
    try:
        check_defined(test)
    except BadInput as error:
        return result(source, test, Status.ERROR, f"the graph was rejected, and {error}")
    message = "a valid graph was rejected" + (f": {reason}" if reason else "")
    return result(source, test, Status.FAIL, message)


def graded(source: Source, test: Test, outputs: Sequence[ArrayLike]) -> Result:
    verdict = grade(test, outputs)
    if verdict.passed:
        used = round(verdict.bound_used, 4)
        passed = result(source, test, Status.PASS)
        return structs.replace(passed, bound_used=used, nearest=verdict.nearest)
    if not verdict.failures:
        return result(source, test, Status.UNDECIDED, verdict.undecided)
    if is_bundle(test):
        return _failed_bundle(source, test, verdict)
    failed = result(source, test, Status.FAIL, str(verdict))
    if test.recipe and test.recipe.leaves:  # a generated graph, which may have many parts
        wrong = {failure.output for failure in verdict.failures}
        failed = _with_graph(failed, _only_parts_with(wrong, test))
    return structs.replace(failed, failures=verdict.failures)


def _failed_bundle(source: Source, test: Test, verdict: Verdict) -> Result:
    """One wrong call stands for all: the first that has a hint, as failures are grouped by it."""
    members = members_of(test)
    failures = [failures_of(member, verdict.failures) for member in members]
    wrong = [position for position, own in enumerate(failures) if own]
    shown = next((position for position in wrong if _has_hint(failures[position][0])), wrong[0])
    heading = call_heading(members, shown)
    others = ", ".join(str(position + 1) for position in wrong if position != shown)
    heading += f"; also wrong: {others}" if others else "; the others are right"
    own = replace(verdict, failures=failures[shown])
    return structs.replace(
        result(source, test, Status.FAIL, str(own)),
        failures=own.failures,
        graph=(heading, *call_in_brief(members[shown])),
    )


def _has_hint(failure: Failure) -> bool:
    return bool(worth_saying(failure.hints, failure.wrong))


def _only_parts_with(outputs: set[str], test: Test) -> Test:
    from tosavec.generator.graphs.data import calls_of  # a run that passes does not wait for it
    from tosavec.generator.graphs.parts import cut_to, parts_having

    calls = chain.from_iterable(parts_having(calls_of(test.graph), outputs))
    return replace(test, graph=cut_to(test.graph, list(calls)))


def _graded_at_each_size(source: Source, test: Test, outputs: Sequence[ArrayLike]) -> Result:
    """The first size that goes wrong; or else the one that comes nearest to its bound."""
    count, records = len(test.outputs), []
    if len(outputs) != count * len(test.sizes):
        raise BadInput(f"expected {count} arrays for each of {len(test.sizes)} sizes, in one list")
    for position, size in enumerate(test.sizes):
        try:
            records.append(graded(source, size, outputs[position * count :][:count]))
        except BadInput as error:
            records.append(raised(source, size, error))
    wrong = [n for n, one in enumerate(records, 1) if one.status in (Status.FAIL, Status.ERROR)]
    if not wrong:
        return max(records, key=lambda one: (one.status is Status.UNDECIDED, one.bound_used or 0))
    first, *later = wrong
    others = f"also wrong: {', '.join(map(str, later))}" if later else "the others are right"
    record = records[first - 1]
    return structs.replace(
        record, message=f"{record.message}\n  that was at size {first}; {others}"
    )


def _with_sizes(record: Result, test: Test) -> Result:
    """A message ends with what was compiled, and what ran."""
    if record.status is Status.PASS:
        return structs.replace(record, dynamic=True)
    tensors = test.open_graph.main.tensors
    unknown = [tensors[name] for name in test.inputs if -1 in tensors[name].shape]
    for member in members_of(test):
        if failures_of(member, record.failures):  # of a bundle, only the call that is shown
            unknown = [tensor for tensor in unknown if tensor.name in member.inputs]
    if not unknown:
        return structs.replace(record, dynamic=True)
    lines = [record.message, "compiled for " + ", ".join(map(str, unknown)).replace("-1", "?")]
    for number, size in enumerate(test.sizes, 1):
        shapes = (str(list(size.inputs[tensor.name].shape)) for tensor in unknown)
        lines.append(f"size {number}: {', '.join(shapes)}")
    return structs.replace(record, message="\n  ".join(lines), dynamic=True)


def accepted(source: Source, test: Test) -> Result:
    why = test.descriptor.expected_failure_desc
    return result(
        source, test, Status.FAIL, "an illegal graph was accepted" + (f": {why}" if why else "")
    )
