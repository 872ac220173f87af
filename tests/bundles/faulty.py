"""Python backends that are wrong in some calls of a bundle.

A fresh worker imports this file by itself, so it can import nothing from `tests`.
"""

from tosavec.runner.backends import Rejected
from tosavec.runner.backends.builtin import compute


class WrongFrom:
    """Each output with at least that many elements is one too high."""

    def __init__(self, size):
        self.size = int(size)

    def run(self, test):
        return [x + 1 if x.size >= self.size else x for x in compute(test)]

    def run_sizes(self, test):
        return [output for size in test.sizes for output in self.run(size)]


class RejectsSix:
    def run(self, test):
        if any(tensor.shape == (6,) for tensor in test.outputs):
            raise Rejected("no room")
        return compute(test)


class WrongInCompany:
    def run(self, test):
        *first, last = compute(test)
        return [*first, last + 1 if first else last]
