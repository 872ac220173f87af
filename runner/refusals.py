"""When the refusal of an illegal graph counts: only if a valid one just like it runs.

Otherwise an implementation that refuses everything, or all nesting, would pass.
"""

from collections.abc import Hashable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from tosavec.operators import OPERATORS
from tosavec.operators.facts import facts_of
from tosavec.runner.backends.protocol import Overwrote
from tosavec.runner.calls import Answer
from tosavec.runner.implementation import Died
from tosavec.runner.outputs import MissingOutput, read_outputs
from tosavec.runner.sources import Stored
from tosavec.schemas.errors import BadInput, Unsupported
from tosavec.schemas.graph import Block, Graph
from tosavec.schemas.graph.file import encode_graph
from tosavec.schemas.suite.testcase import REJECTED_FILE, Test, read_outline

if TYPE_CHECKING:
    from tosavec.generator.case import Planned


class Device(Hashable, Protocol):
    def run(self, test: Test) -> Answer:
        """One more test on the implementation, as while another is judged."""


_has_run: dict[tuple[Device, bytes], bool] = {}
"""Many negative tests share a twin, so each device is asked once."""


def problem_with_twin(test: Test, device: Device) -> Exception | None:
    """None if the device runs a valid twin of this negative test."""
    for twin in _twins(test):
        key = device, encode_graph(twin.graph)
        if key not in _has_run:
            answer = device.run(twin.load())
            if isinstance(answer, Died):
                return Died(f"{answer}\nthat was in {twin.name}, which a refusal needs to count")
            _has_run[key] = not isinstance(answer, Exception) or isinstance(answer, Overwrote)
        if _has_run[key]:
            return None
    return _unproven(test)


def _twins(test: Test) -> Sequence["Planned"]:
    from tosavec.generator.twins import twins_of  # a run with no refusal does not wait for it

    return twins_of(test)


def _unproven(test: Test) -> Unsupported:
    return Unsupported(f"it refuses this graph, but runs no valid {test.op} like it")


def check_control_ran(test: Test, others: Sequence[Stored], results: Path | None) -> None:
    """The same for output files. One of the `others` stands in for the twin."""
    twins = [_features(twin.lazy()) for twin in _twins(test)]
    controls = []
    for other in others:
        if any(wanted <= _features_if_valid(other) for wanted in twins):
            folder = (results or other.root) / other.path
            if _has_outputs(other, folder):
                return
            controls.append((other, folder))
    if any((folder / REJECTED_FILE).exists() for _, folder in controls):
        raise _unproven(test)
    which = f"such as {controls[0][0].name}" if controls else "and the suite holds none"
    raise MissingOutput(
        f"a refusal counts only beside the outputs of a valid test like it, {which}"
    )


@cache
def _features_if_valid(stored: Stored) -> set[object]:
    with suppress(BadInput):  # it gets an error of its own
        if not (test := read_outline(stored.folder)).negative:
            return _features(test)
    return set()


def _has_outputs(control: Stored, folder: Path) -> bool:
    with suppress(BadInput):
        return bool(read_outputs(read_outline(control.folder).first_invocation, folder))
    return False


def _features(test: Test) -> set[object]:
    """What an implementation shows that it has by running the test."""
    facts = facts_of(test)
    depths = range(_depth(test.graph, test.graph.main, set()))
    types = facts.dtypes if len(test.graph.blocks) == 1 else ()
    return {facts.op, types, *facts.extensions, *depths}


def _depth(graph: Graph, block: Block, enclosing: set[str]) -> int:
    """How deeply control flow nests in the block."""
    named = {getattr(n.attributes, name) for n in block.nodes for name in OPERATORS[n.op].subgraphs}
    names = named & graph.blocks.keys() - enclosing
    inner = (_depth(graph, graph.blocks[name], enclosing | {name}) for name in names)
    return max((depth + 1 for depth in inner), default=0)
