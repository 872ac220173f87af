"""Python backends for tests of the draft."""

from tosavec.runner.backends import Rejected
from tosavec.runner.backends.builtin import compute


class WithoutAssertions:
    def run(self, test):
        if any(node.op == "ASSERT_EQUAL_SHAPE" for node in test.graph.main.nodes):
            raise Rejected("no assertions")
        return compute(test)
