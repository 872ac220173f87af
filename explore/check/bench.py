"""Runs pieces on the implementation, many side by side in one graph, and counts the runs."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Protocol

from tosavec.explore.check.subject import Piece, Subject, as_test
from tosavec.generator.models import Layers
from tosavec.operators.facts import is_unsigned
from tosavec.runner.backends import BackendSpec, Crashed
from tosavec.runner.calls import Answer
from tosavec.runner.host import Host
from tosavec.runner.workers.work import LIMITS, Limits, Lost
from tosavec.schemas.errors import BadInput, blaming
from tosavec.schemas.formats.dtypes import Array
from tosavec.schemas.formats.npy import conform
from tosavec.schemas.graph import Block, Node, Tensor
from tosavec.schemas.suite.testcase import Test

_FEW_LAYERS = 256
_LITTLE_WORK = 1 << 26
"""A run may always hold so much, however small the model is."""


class OverLimit(Crashed):
    """The implementation took too much time or memory."""


class Device(Protocol):
    def run(self, test: Test) -> Answer: ...


class Hosted:
    """A backend in a process of its own."""

    def __init__(self, backend: BackendSpec, timeout: float, memory: int | None) -> None:
        LIMITS.set(Limits.of(timeout, memory, 1))
        self.host = Host(backend, compiles_once=False)

    def run(self, test: Test) -> Answer:
        reply = self.host.call([test])
        assert reply is not None
        if isinstance(reply, Lost):
            return Crashed(reply.cause) if reply.kind == "crash" else OverLimit(reply.cause)
        return reply[0]

    def close(self) -> None:
        self.host.stop()


class Bench:
    def __init__(self, subject: Subject, device: Device, compile_only: bool = False) -> None:
        self.subject, self.device, self.runs = subject, device, 0
        self.compile_only = compile_only
        # No run is much larger than the model, so a time limit that suits that suits them all.
        self.most_layers = max(len(subject.layers), _FEW_LAYERS)
        self.most_work = max(_work(subject.whole.test), _LITTLE_WORK)
        self.stopped: dict[object, Exception] = {}
        """The kinds of piece that did not run by themselves, and are not tried again."""

    def run(self, test: Test) -> Answer:
        self.runs += 1
        answer = self.device.run(test)
        if isinstance(answer, Exception) or self.compile_only:
            return answer
        try:
            if len(answer) != len(test.outputs):
                raise BadInput(f"{len(answer)} outputs came back, not {len(test.outputs)}")
            with blaming("an output"):
                return [
                    conform(output, tensor, is_unsigned(test.graph, tensor.name))
                    for tensor, output in zip(test.outputs, answer, strict=True)
                ]
        except BadInput as error:
            return error

    def run_all(self, pieces: Iterable[Piece]) -> Iterator[tuple[Piece, Answer]]:
        pack, layers, work = list[Piece](), 0, 0
        for piece in pieces:
            own_work = _work(piece.test)
            is_full = layers + len(piece.positions) > self.most_layers
            if pack and (is_full or work + own_work > self.most_work):
                yield from self._run_together(pack)
                pack, layers, work = [], 0, 0
            pack.append(piece)
            layers, work = layers + len(piece.positions), work + own_work
        yield from self._run_together(pack)

    def _kind(self, piece: Piece) -> object:
        return self.subject.kinds(piece.positions), frozenset(piece.shape_operators)

    def _run_together(self, pieces: Sequence[Piece]) -> Iterator[tuple[Piece, Answer]]:
        """A graph that does not run is halved."""
        hopeful = []
        for piece in pieces:
            if error := self.stopped.get(self._kind(piece)):
                yield piece, error
            else:
                hopeful.append(piece)
        if not hopeful:
            return
        tests = [piece.test for piece in hopeful]
        answer = self.run(side_by_side(tests) if len(tests) > 1 else tests[0])
        if not isinstance(answer, Exception):
            outputs = iter(answer)
            for piece in hopeful:
                yield piece, [next(outputs) for _ in piece.test.outputs]
        elif len(hopeful) == 1:
            self.stopped[self._kind(hopeful[0])] = answer
            yield hopeful[0], answer
        else:
            yield from self._run_together(hopeful[: len(hopeful) // 2])
            yield from self._run_together(hopeful[len(hopeful) // 2 :])


def side_by_side(tests: Sequence[Test]) -> Test:
    """One graph that holds them all. They share no tensor, so each can fuse as it would alone."""
    tensors, inputs, blocks = dict[str, Tensor](), dict[str, Array](), dict[str, Block]()
    nodes, outputs = list[Node](), list[str]()
    for number, test in enumerate(tests):
        main = test.graph.main
        new = {name: f"piece{number}-{index}" for index, name in enumerate(main.tensors)}
        tensors |= {new[name]: replace(t, name=new[name]) for name, t in main.tensors.items()}
        nodes += [node.renamed(new) for node in main.nodes]
        inputs |= {new[name]: value for name, value in test.inputs.items()}
        outputs += [new[name] for name in test.descriptor.ofm_name]
        blocks |= {name: block for name, block in test.graph.blocks.items() if block is not main}
    first = tests[0].graph
    block = Block(first.main.name, tensors, tuple(nodes), tuple(inputs), tuple(outputs))
    return as_test(replace(first, blocks={block.name: block, **blocks}), inputs, "pieces")


def _work(test: Test) -> int:
    """Products and elements, where an element counts as much as a few products."""
    calls = (layer.unpaired for layer in Layers(test.graph))
    return sum(tensor.size * (call.dot_length + 16) for call in calls for tensor in call.outputs)
