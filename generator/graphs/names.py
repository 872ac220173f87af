"""The names of operators and of tests, as a profile of graphs gives them."""

import fnmatch
import re
from collections.abc import Callable, Iterable
from functools import cache

from tosavec.operators import Operator, operators_for
from tosavec.operators.record import OperatorKind
from tosavec.schemas.errors import choose
from tosavec.schemas.spec import Spec


@cache
def operators_of(spec: Spec, kind: OperatorKind = OperatorKind.PLAIN) -> dict[str, Operator]:
    """The plain ones are those whose results depend on their inputs alone."""
    return {name: op for name, op in operators_for(spec).items() if op.kind is kind}


def plain_operators(names: Iterable[str], spec: Spec) -> list[str]:
    known = operators_of(spec)
    return [choose(name, known, "operator") for name in names]


def any_of(patterns: Iterable[str]) -> Callable[[str], object]:
    """A test of whether a name matches one of the patterns."""
    return re.compile("|".join(fnmatch.translate(text) for text in ("", *patterns)), re.I).match
