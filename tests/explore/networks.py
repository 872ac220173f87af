"""Small networks, and implementations that go wrong in them."""

import json
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from tests.graphs import F16, F32
from tosavec.explore.check.bench import Bench
from tosavec.explore.check.ledger import Ledger
from tosavec.explore.check.search import Search
from tosavec.explore.check.subject import Subject
from tosavec.generator import select_cases
from tosavec.generator.models import Model
from tosavec.operators.execution.evaluator import evaluate
from tosavec.runner.backends.builtin import Builtin, compute
from tosavec.runner.calls import call

EXAMPLE = Path(__file__).parents[2] / "examples" / "network.json"


@cache
def example():
    """16 layers of int8. Layers 4 and 5 are a PAD and a CONV2D; 2 and 11 are CLAMPs."""
    test = select_cases(EXAMPLE)[0].load()
    return Model(Path("network"), test.graph, test.inputs)


def network(dtype, *lines):
    """A model from the lines of a pattern, with normally distributed floats as its data."""
    with TemporaryDirectory() as folder:
        file = Path(folder, "net.json")
        file.write_text(json.dumps({"patterns": {"net": {"types": [dtype], "graph": lines}}}))
        test = select_cases(file)[0].load()
    random, main = np.random.default_rng(0), test.graph.main
    drawn = {
        name: main.tensors[name].dtype.store(random.normal(size=main.tensors[name].shape))
        for name in test.recipe.leaves
        if main.tensors[name].dtype.is_float
    }
    graph = test.graph.holding({n: x for n, x in drawn.items() if n not in main.inputs})
    return Model(Path("network"), graph, {n: drawn.get(n, test.inputs[n]) for n in main.inputs})


@cache
def half_precision():
    """Legal fusion skips the rounding of x * y, which the SUB then makes plain."""
    return network(F16, "x = input([4, 64])", "p = mul(x, input([4, 64]))", "tanh(sub(p, x))")


@cache
def long_convolution():
    conv = "conv2d(input([1, 6, 6, 1024]), const([32, 3, 3, 1024]), const([32]), pad=1)"
    return network(F32, f"clamp({conv}, min_val=0)")


class InProcess:
    def __init__(self, backend):
        self.backend = backend

    def run(self, test):
        return call(self.backend, test)


class Patched:
    """The reference, with `change` applied to the results of the calls that `where` picks."""

    def __init__(self, where, change=lambda result: result + 1):
        self.where, self.change = where, change

    def run(self, test):
        def changed(call, *operands):
            return self.change(call.operator.reference(call, *operands))

        return compute(test, lambda call: changed if self.where(call, test.graph) else None)


def searched(model, backend):
    """The ledger, and the number of runs. `backend` may be the name of a fault or a variant."""
    subject = Subject(model)
    device = InProcess(Builtin(backend) if isinstance(backend, str) else backend)
    bench, ledger = Bench(subject, device), Ledger(subject)
    Search(bench, ledger, lambda words: None).run()
    return ledger, bench.runs


def blamed(ledger):
    charges = ledger.charges.values()
    return sorted((c.blame.value, *sorted(place)) for c in charges for place in c.places)


def every_tensor(model, patch=None):
    """What a device would dump."""
    subject = Subject(model)
    exposed = subject.piece(subject.everything, expose=True).test
    return evaluate(exposed.graph, exposed.inputs, patch)
