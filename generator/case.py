"""A resolved case: everything about one test but its bulk data."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Protocol

from msgspec import structs

from tosavec.generator.bulk import with_data
from tosavec.generator.descriptors import Broken, compliance_table, descriptor_of
from tosavec.operators import operators_for
from tosavec.operators.facts import facts_of
from tosavec.operators.support import Support
from tosavec.schemas.errors import blaming
from tosavec.schemas.frozen import frozen_object
from tosavec.schemas.graph import Graph
from tosavec.schemas.selection import Facts
from tosavec.schemas.spec import LEVEL_NONE
from tosavec.schemas.suite.compliance import Compliance, Tolerance
from tosavec.schemas.suite.descriptor import Descriptor
from tosavec.schemas.suite.testcase import (
    EDITED_TAG,
    INVOCATIONS_TAG,
    LEVEL_NONE_TAG,
    TIER_TAG,
    Recipe,
    Test,
)
from tosavec.verify.tolerances import builtin_tolerance


class Planned(Protocol):
    """A test that is yet to be made. It is small and picklable: a worker makes the test."""

    @property
    def name(self) -> str: ...
    @property
    def op(self) -> str: ...
    @property
    def tier(self) -> str: ...
    @property
    def path(self) -> str: ...
    @property
    def graph(self) -> Graph: ...
    @property
    def facts(self) -> Facts: ...
    def load(self) -> Test: ...
    def lazy(self) -> Test: ...


@frozen_object
class Case:
    """A planned test of one operator."""

    name: str
    op: str
    group: str
    tier: str
    support: Support
    graph: Graph
    recipe: Recipe
    tolerance: Tolerance
    broken: Broken | None = None
    invocations: int = 1
    calls: tuple[str, ...] = ()
    """Of a bundle: the names that its calls would have as tests of their own."""

    @property
    def path(self) -> str:
        return f"{self.group}/{self.op.lower()}/{self.name}"

    @property
    def facts(self) -> Facts:
        return facts_of(self._ungraded())

    def load(self) -> Test:
        """The complete test, in memory."""
        with blaming(self.name):
            return self._graded(with_data(self._ungraded()))

    def lazy(self) -> Test:
        """The test without its bulk data."""
        with blaming(self.name):
            return self._graded(self._ungraded())

    def __repr__(self) -> str:
        return self.name

    def _ungraded(self) -> Test:
        recipe = structs.replace(self.recipe, lazy=True)
        return Test(self.name, self.graph, self._descriptor({}), {}, recipe)

    def _graded(self, test: Test) -> Test:
        return replace(test, descriptor=self._descriptor(compliance_table(test, self.tolerance)))

    def _descriptor(self, compliance: Mapping[str, Compliance]) -> Descriptor:
        tags = [TIER_TAG + self.tier]
        if self.tolerance != builtin_tolerance(operators_for(self.graph.spec)[self.op]):
            tags.append(EDITED_TAG)
        if self.graph.spec.level == LEVEL_NONE:
            tags.append(LEVEL_NONE_TAG)
        if self.invocations > 1:
            tags.append(f"{INVOCATIONS_TAG}{self.invocations}")
        return descriptor_of(self.graph, self.op, self.support, tags, compliance, self.broken)
