"""The record of an unsound rewrite."""

import inspect
from collections.abc import Callable, Collection
from dataclasses import dataclass
from enum import StrEnum

from tosavec.audit.rewrites.wrapping import wrapping
from tosavec.schemas.formats.dtypes import Array, DType
from tosavec.schemas.suite.testcase import Test
from tosavec.verify.variants.sequences.patterns import parse
from tosavec.verify.variants.sequences.record import Replace, Rule


class Kind(StrEnum):
    ALGEBRA = "an operator twice, inverses and algebra"
    FUSION = "fusion"
    QUANTIZED = "quantized blocks"
    LAYOUT = "layout moved through other operators"
    SHARING = "sharing"
    FOLDING = "folding"
    NETWORKS = "what networks hold"


@dataclass(frozen=True)
class Rewrite:
    """A compiler's rewrite with one guard or detail missing or wrong."""

    name: str
    summary: str
    kind: Kind
    compiler: str
    modelled_on: str
    """The pass or pattern of that compiler. The mistake is ours, and need not be in it."""
    batch: int
    rule: Rule

    def outputs(self, test: Test) -> list[Array] | None:
        return self.rule.outputs(test, wrapping)


REGISTRY: dict[str, Rewrite] = {}


@dataclass(frozen=True)
class Compiler:
    """Registers the rewrites that one batch models on one compiler."""

    name: str
    batch: int

    def rewrite(
        self,
        kind: Kind,
        modelled_on: str,
        pattern: str,
        types: Collection[DType] = (),
        also_needs: Collection[Collection[str]] = (),
    ) -> Callable[[Replace], Replace]:
        """The function's docstring says what goes wrong."""

        def register(function: Replace) -> Replace:
            name, summary = function.__name__, inspect.getdoc(function) or ""
            assert name not in REGISTRY, f"two rewrites are named {name}"
            rule = Rule(parse(pattern), function, types, also_needs)
            REGISTRY[name] = Rewrite(name, summary, kind, self.name, modelled_on, self.batch, rule)
            return function

        return register
