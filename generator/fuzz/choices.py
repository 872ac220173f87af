"""The random choices of one test of one operator."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from tosavec.generator.building.draft import Composite, Draft
from tosavec.generator.cases.shapes import dimension_names
from tosavec.generator.draw import Draw
from tosavec.generator.families import family_of
from tosavec.generator.fuzz.domains import Domain
from tosavec.operators import Call, Operator
from tosavec.operators.support import TypeRow
from tosavec.schemas.formats.dtypes import Shape
from tosavec.schemas.ops_info.generator_args import GeneratorArgs
from tosavec.schemas.spec import Spec

_NO_OPTIONS = GeneratorArgs()
_LARGE = 50_000
"""Elements. Dimensions that are drawn freely seldom fill more room than this."""


@dataclass
class Choices:
    operator: Operator
    row: TypeRow
    spec: Spec
    domains: Mapping[str, Domain]
    draw: Draw
    room: int
    """About the most elements that a tensor should have."""
    values: dict[str, Any] = field(default_factory=dict)
    """The arguments so far. `build` draws the rest."""
    drafted: Draft = field(init=False)

    def chance(self, percent: int) -> bool:
        return self.draw.number(0, 99) < percent

    def pick(self, name: str) -> Any:
        return self._domain(name).sample(self.draw)

    def between(self, name: str, low: float, high: float) -> int:
        return self._domain(name).between(self.draw, low, high)

    def nearest(self, name: str, value: int) -> int:
        """The value, unless the domain lacks it."""
        return self.between(name, value, value)

    def sizes(self, names: Sequence[str], room: float) -> list[int]:
        """Their product is at most `room`. They take turns in any order, so any may be large."""
        order = self.draw.shuffled(range(len(names)))
        if self.chance(30):  # kernels care most about the innermost dimension
            order.sort(key=lambda at: at != len(names) - 1)
        fills_room = self.room > _LARGE and self.chance(40)
        sizes: dict[int, int] = {}
        for at in order:
            least, most = room / 3 if fills_room and at == order[-1] else 1, room
            if twin := self._twin(names, at, sizes):
                least = most = min(twin, room)
            sizes[at] = self.between(names[at], least, most)
            room /= sizes[at]
        return [sizes[at] for at in range(len(names))]

    def shape(self, room: float) -> Shape:
        """Of the first input."""
        names = dimension_names(self.operator, self.pick("input_rank"))
        sizes = self.sizes(names, room)
        if len(sizes) > 2 and self.chance(20):
            sizes[0] = self.nearest(names[0], 1)
        return tuple(sizes)

    def build(self, shape: Shape) -> Call | Composite:
        """As the operator's family builds it for a profile that gives the shape."""
        operator, family = self.operator, family_of(self.operator)
        draft = Draft(
            operator, self.row, _NO_OPTIONS, shape, True, self.spec, self.values, self.draw
        )
        self.drafted = draft
        for name, usual in family.ranges(draft).items():
            if name == "axis":
                self.values[name] = self.between(name, -math.inf, len(shape) - 1)
            elif usual and name not in self.values:
                self.values[name] = self.pick(name)
        return family.build(draft)

    def call(self, shape: Shape) -> Call:
        call = self.build(shape)
        assert isinstance(call, Call)
        return call

    def _domain(self, name: str) -> Domain:
        return self.domains.get(name) or self.domains["dim"]  # beyond rank 6

    def _twin(self, names: Sequence[str], at: int, sizes: Mapping[int, int]) -> int | None:
        """A size to repeat. Square images and equal channels would be rare by chance alone."""
        partner = _PARTNERS.get(names[at])
        if partner in names and self.chance(35):
            return sizes.get(names.index(partner))
        others = [size for other, size in sizes.items() if size > 1]
        return self.draw.one_of(others) if others and self.chance(14) else None


_PAIRS = {"ih": "iw", "oh": "ow", "h": "w", "ic": "oc"}
_PARTNERS = _PAIRS | {second: first for first, second in _PAIRS.items()}
