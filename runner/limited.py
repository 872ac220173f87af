"""The tests of a stored suite that a device can run. They cannot be adapted any more."""

from dataclasses import replace

from tosavec.runner.sources import Stored, select
from tosavec.schemas.errors import BadInput
from tosavec.schemas.selection import Selection
from tosavec.schemas.suite.manifest import Suite
from tosavec.schemas.suite.testcase import read_outline


def select_within(suite: Suite, selection: Selection) -> list[Stored]:
    """`select`, with the selection's limits. A shard is a part of the tests that fit."""
    device = selection.limits
    if not device:
        return select(suite, selection)
    from tosavec.generator.limits.fit import misfit  # most runs need no generator

    def why_not(test: Stored) -> str:
        try:
            return misfit(device, read_outline(test.folder).graph, selection.allows_dynamic)
        except BadInput:
            return ""  # a damaged test must show up as an error, not vanish

    reasons = {test: why_not(test) for test in select(suite, replace(selection, shard=None))}
    if fitting := [test for test, reason in reasons.items() if not reason]:
        return list(selection.take_shard(fitting))
    test, reason = next(iter(reasons.items()))
    raise BadInput(
        f"no selected test of {suite.root} fits the limits; in {test.name}, {reason}. "
        "Stored tests can only be selected: `generate --limits` adapts them"
    )
