"""The domains of a device: only what it allows, and often its limits and the ends of its tiles."""

from functools import cache
from typing import Any

from tosavec.generator.fuzz.domains import Domain, domains_of
from tosavec.generator.limits.fit import allowed_for, nearest
from tosavec.generator.profiles.arguments import DIMENSION, argument
from tosavec.operators import Operator
from tosavec.operators.support import TypeRow
from tosavec.schemas.device import Allowed, Device, Range
from tosavec.schemas.spec import Spec

_AT_LIMITS, _AT_BOUNDARIES = 0.1, 0.5
"""How much these values weigh, beside all the others."""


@cache
def domains_within(
    device: Device | None, operator: Operator, row: TypeRow, spec: Spec
) -> dict[str, Domain]:
    domains = domains_of(operator, row, spec)
    return {name: _narrowed(device, name, domains[name]) for name in domains} if device else domains


@cache
def _narrowed(device: Device, name: str, domain: Domain) -> Domain:
    if name in ("rank", "input_rank"):
        domain = domain.where(lambda rank: rank <= (device.max_rank or rank))
    if step := device.boundaries.get(name):
        ends = [tiles * step + more for tiles in (1, 2, 3, 4) for more in (-1, 0, 1)]
        domain = domain.leaning_to(filter(None, ends), _AT_BOUNDARIES)
    if argument(name) is DIMENSION and name != "input_rank" and device.max_dim:
        domain = _within(domain, Range(max=device.max_dim))
    allowed = allowed_for(device, name)
    return domain if allowed is None else _within(domain, allowed)


def _within(domain: Domain, allowed: Allowed) -> Domain:
    """A word such as `random` stays, as only the test that it leads to can tell."""
    listed = allowed if isinstance(allowed, tuple) else (allowed.min, allowed.max)
    has_words = any(isinstance(value, str) for value in listed)

    def keeps(value: Any) -> bool:
        return (isinstance(value, str) and not has_words) or nearest(allowed, value) == value

    ends = [value for value in listed if type(value) is type(domain.values[-1])]
    return domain.where(keeps).leaning_to(ends, _AT_LIMITS)
