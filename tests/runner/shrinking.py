"""Python backends whose failures depend on the data, and tests for `shrink` to cut."""

import json
import os
import time

import numpy as np

from tests.graphs import I32, elementwise
from tests.runner.harness import identity
from tosavec.generator import select_cases
from tosavec.runner.backends import BackendSpec, Rejected, Unsupported
from tosavec.runner.backends.builtin import compute
from tosavec.runner.run import Runner
from tosavec.schemas.results import Status


def planted(fault):
    return BackendSpec("builtin", (("fault", fault),))


def first_failing(cases, fault):
    return next(c for c in cases if Runner(planted(fault)).run_one(c).status is Status.FAIL)


def values(test):
    return [x.tolist() for x in test.inputs.values()]


def with_77():
    return identity([*range(40), 77, *range(20)])


def generated(tmp_path, op, **generator_args):
    profile = {op: {"generation": {"own": {"generator_args": [generator_args]}}}}
    (tmp_path / "profile.json").write_text(json.dumps(profile))
    return select_cases(tmp_path / "profile.json", test_type="positive")


def division():
    return elementwise("INTDIV", I32, [*range(99), 2**31 - 3, 5], [3] * 99 + [1, 2])


class Misbehaving:
    """The reference, but for what it does when an input holds 77."""

    def __init__(self, deed, log=os.devnull):
        self.deed, self.log, self.runs = deed, log, 0

    def run(self, test):
        with open(self.log, "a") as file:
            print(os.getpid(), file=file)
        self.runs += 1
        outputs = compute(test)
        if any((x == 77).any() for x in test.inputs.values()):
            return getattr(self, self.deed)(outputs)
        return outputs

    def wrong(self, outputs):
        return [output + 1 for output in outputs]

    def once(self, outputs):
        return self.wrong(outputs) if self.runs == 1 else outputs

    def crash(self, outputs):
        os._exit(7)

    def hang(self, outputs):
        time.sleep(600)

    def unsupported(self, outputs):
        raise Unsupported("no such unit")

    def reject(self, outputs):
        raise Rejected("tiling is impossible" if outputs[0].size > 2 else "too short a vector")

    def crash_when_small(self, outputs):
        return self.wrong(outputs) if outputs[0].size > 2 else self.crash(outputs)


class Biased:
    """Sums are high by half of what their absolute bound allows."""

    def run(self, test):
        (x,) = test.inputs.values()
        sums, sizes = x.sum(1, float, keepdims=True), np.abs(x).sum(1, float, keepdims=True)
        return [(sums + sizes * x.shape[1] * 2.0**-24).astype(np.float32)]


class Lenient:
    def run(self, test):
        return [] if test.negative else compute(test)


class AlwaysWrong:
    def run(self, test):
        return [~x if x.dtype == bool else np.where(x == 0, 1, -x) for x in compute(test)]


class BadFolder:
    def run(self, test):
        return [x + any(node.is_constant for node in test.graph.main.nodes) for x in compute(test)]
