"""Tests that a profile writes out in full."""

from collections.abc import Iterator

from tosavec.generator.case import Case
from tosavec.generator.cases import Origin
from tosavec.schemas.ops_info import LiteralCase


def literal_cases(origin: Origin, case: LiteralCase) -> Iterator[Case]:
    raise NotImplementedError
