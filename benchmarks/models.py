"""Plant faults in real models, and count how often `check` names the right layers.

    python benchmarks/models.py FOLDER... [--layers 200] [--fusions 30] [--seed 0]

Each folder holds model.tosa, and input.npy or a NAME.npy for each input. A fault from the audit's
catalogue is planted in one random layer, or in a chain of two or three only where they are fused.
It counts if it puts that tensor beyond its bound. Exits 1 if under 98% are named right.
"""

import random
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click
import numpy as np

from tosavec.audit.faults import Fault, faults_of
from tosavec.explore.check.bench import Bench
from tosavec.explore.check.drift import Yardstick
from tosavec.explore.check.ledger import Ledger
from tosavec.explore.check.search import Search
from tosavec.explore.check.subject import Subject
from tosavec.generator.models import Layer, Layers, read_model
from tosavec.operators import Call
from tosavec.operators.record import Reference
from tosavec.runner.backends.builtin import compute
from tosavec.runner.calls import Answer, call
from tosavec.schemas.formats.dtypes import Array
from tosavec.schemas.results.check import Blame
from tosavec.schemas.suite.testcase import Test

GOAL = 0.98


def form(layer_call: Call) -> object:
    operands = [(tensor.dtype, tensor.shape) for tensor in layer_call.inputs]
    return layer_call.operator, layer_call.attributes, operands, layer_call.output.dtype


def operands_of(subject: Subject, layer: Layer) -> list[Array]:
    inputs = layer.call.inputs
    return [t.dtype.widen(subject.reference.get(t.name, t.data)) for t in inputs]


def fused_chain(layers: Layers, first: int, length: int) -> list[int]:
    """That layer, and each next one for as long as it alone reads the one before."""
    chain = [first]
    while len(chain) < length:
        name = layers[chain[-1]].name
        if len(layers.readers.get(name, ())) != 1 or name in layers.graph.main.outputs:
            break
        chain += layers.readers[name]
    return chain


@dataclass
class Planted:
    """The reference, but for one fault in the first layer of a chain, if all of it is fused.

    It knows that layer, in whatever piece of the model, by its form and its operands' values.
    """

    subject: Subject
    chain: Sequence[int]
    fault: Fault
    cpu: float = 0

    def __post_init__(self) -> None:
        self.forms = [form(self.subject.layers[at].call) for at in self.chain]
        self.operands = operands_of(self.subject, self.subject.layers[self.chain[0]])

    def chains(self, layers: Layers) -> Iterator[list[int]]:
        for layer in layers:
            if form(layer.call) == self.forms[0]:
                chain = fused_chain(layers, layer.position, len(self.forms))
                if [form(layers[at].call) for at in chain] == self.forms:
                    yield chain

    def is_hit(self, operands: Sequence[Array]) -> bool:
        return all(map(np.array_equal, operands, self.operands))

    def places(self) -> set[frozenset[int]]:
        """A model may make the very same call twice."""
        layers = self.subject.layers
        chains = self.chains(layers)
        return {
            frozenset(c) for c in chains if self.is_hit(operands_of(self.subject, layers[c[0]]))
        }

    def run(self, test: Test) -> list[Array]:
        start, layers = time.process_time(), Layers(test.graph)
        armed = {layers[chain[0]].name for chain in self.chains(layers)}

        def wrong(layer_call: Call, *operands: Array) -> Any:
            function = (
                self.fault.function if self.is_hit(operands) else layer_call.operator.reference
            )
            return function(layer_call, *operands)

        def patch(layer_call: Call) -> Reference | None:
            return wrong if layer_call.output.name in armed else None

        try:
            return compute(test, patch)
        finally:
            self.cpu += time.process_time() - start


@dataclass
class InProcess:
    backend: Planted

    def run(self, test: Test) -> Answer:
        return call(self.backend, test)


def plant(subject: Subject, length: int, dice: random.Random) -> Planted:
    """Draw until a fault puts its chain's last tensor beyond the bound."""
    while True:
        chain = fused_chain(subject.layers, dice.randrange(len(subject.layers)), length)
        first = subject.layers[chain[0]].call
        faults = [fault for fault in faults_of(first.operator.name) if fault.patch(first)]
        if len(chain) < length or not faults:
            continue
        piece = subject.piece(chain)
        for fault in dice.sample(faults, min(len(faults), 12)):
            planted = Planted(subject, chain, fault)
            if subject.judge(piece, InProcess(planted).run(piece.test)).failures:
                planted.cpu = 0
                return planted


def allclose_catches(subject: Subject, answer: Answer) -> bool:
    if isinstance(answer, Exception):
        return True
    for tensor, output in zip(subject.whole.test.outputs, answer, strict=True):
        got, right = (tensor.dtype.widen(x) for x in (output, subject.reference[tensor.name]))
        if not np.allclose(got, right, rtol=1e-3, atol=1e-3):
            return True
    return False


def trial(planted: Planted, yardstick: Yardstick) -> Counter[str]:
    subject, start = planted.subject, time.process_time()
    bench, ledger = Bench(subject, InProcess(planted)), Ledger(subject)
    search = Search(bench, ledger, lambda words: None)
    search.yardstick = yardstick  # it is the same for every fault, and slow to make
    search.run()
    own_cpu = time.process_time() - start - planted.cpu
    blame = Blame.ALONE if len(planted.chain) == 1 else Blame.FUSED
    named = {(c.blame, place) for c in ledger.charges.values() for place in c.places}
    is_right = named == {(blame, place) for place in planted.places()}
    ops = "+".join(subject.layers[at].node.op for at in planted.chain)
    verdict = "right" if is_right else f"WRONG: {[(b.value, sorted(p)) for b, p in named]}"
    cost = f"{bench.runs} runs, {own_cpu:.1f} s"
    print(f"  {planted.chain} {ops} {planted.fault.name}: {cost}, {verdict}", flush=True)
    is_caught = allclose_catches(subject, search.answers[subject.everything])
    return Counter(planted=1, right=is_right, allclose=is_caught)


def subject_in(folder: Path) -> Subject:
    model = read_model(folder / "model.tosa")
    names = model.graph.main.inputs
    files = {name: folder / f"{name if len(names) > 1 else 'input'}.npy" for name in names}
    return Subject(model.bound(files=files))


@click.command(help=__doc__)
@click.argument("folders", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("--layers", default=200, help="Faults in one layer, in all.")
@click.option("--fusions", default=30, help="Faults in one fusion, in all.")
@click.option("--seed", default=0)
def main(folders: Sequence[Path], layers: int, fusions: int, seed: int) -> None:
    dice, totals = random.Random(seed), {"layer": Counter[str](), "fusion": Counter[str]()}
    for folder in folders:
        print(folder.name, flush=True)
        subject = subject_in(folder)
        yardstick = Yardstick(subject)
        for _ in range(-(-layers // len(folders))):
            totals["layer"] += trial(plant(subject, 1, dice), yardstick)
        for _ in range(-(-fusions // len(folders))):
            totals["fusion"] += trial(plant(subject, dice.choice((2, 3)), dice), yardstick)
    for kind, counts in totals.items():
        print(f"in one {kind}: {dict(counts)}")
    raise SystemExit(any(c["right"] < GOAL * c["planted"] for c in totals.values()))


if __name__ == "__main__":
    main()
